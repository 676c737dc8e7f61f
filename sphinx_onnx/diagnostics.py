"""Errors and warnings, as data."""

import contextlib
import difflib
import enum
import pickle
import re
import traceback
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# A quoted text is the user's own, and stays as it is.
_LONG_OPTION = re.compile(
    r"(?<!\w)'[^']*'|(?<![\w./-])(color-by|max-(?:lines|depth)|(?:feature|class)-names"
    r"|context-nodes|line-width)(?![\w./-])"
)
Place = Literal["page", "command", "python"]


class Subtype(enum.Enum):
    """What a warning is about. The lower-case name follows ``onnx.`` in ``suppress_warnings``."""

    LOAD = "The file is missing, damaged or holds no model."
    OPTION = "An option, a setting or the directive's own syntax is wrong."
    SNIPPET = "A snippet raised, hung, crashed, gave no model or is not allowed."
    SELECT = "A selector or a dimension name matches nothing, or a group cannot be drawn."
    TREE = "The model has no tree ensemble, or a malformed one."
    LAYOUT = "A figure does not meet its ``fit``, or Graphviz failed to draw or to paint it."
    LIMIT = "The model or the request is past a documented limit."
    OUTPUT = "A result could not be written."
    SHAPES = "Shape inference was killed or ran out of time; only the file's own shapes are shown."
    INTERNAL = "A bug in sphinx-onnx. With ``-v`` the build prints its traceback."


class Error(Exception):
    """A model cannot be shown as asked. The message gives the cause and the remedy."""

    def __init__(
        self,
        subtype: Subtype,
        message: str,
        line: int | None = None,
        *,
        endings: Mapping[Place, str] | None = None,
    ) -> None:
        super().__init__(subtype, message, line)
        self.subtype = subtype
        self.line = line  # within the snippet's file, where one is to blame
        self._endings = endings or {}  # of the message, where the remedy differs by place

    def told(self, place: Place) -> str:
        """Return the message for the readers of a build's log, of the command, or in Python."""
        return spelt_for(place, printable(self.args[1] + self._endings.get(place, "")))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"

    def __str__(self) -> str:
        return self.told("python")


class Bug(Error):
    """An exception in our own code. That exception is its cause, in another process too."""

    def __init__(self, cause: Exception, message: str, trace: str) -> None:
        verbose = " that -v prints"
        super().__init__(Subtype.INTERNAL, message, endings={"page": verbose, "command": verbose})
        self.__cause__ = cause
        self.trace = trace

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            cause = pickle.loads(pickle.dumps(self.__cause__))
        except Exception:  # any class may refuse, and in any way
            cause = RuntimeError(repr(self.__cause__))
        return _arrived, (cause, self.args[1], self.trace)


class WorkerTraceback(Exception):
    """Shows where an exception was raised, as pickling drops its traceback."""


def _arrived(cause: Exception, message: str, trace: str) -> Bug:
    cause.__cause__ = WorkerTraceback(f"\n{trace}")
    return Bug(cause, message, trace)


@contextlib.contextmanager
def own_bugs() -> Iterator[None]:
    """Turn any exception that is not an `Error` into one that says whose fault it is."""
    try:
        yield
    except Error:
        raise
    except MemoryError:
        raise Error(Subtype.LIMIT, "memory ran out; free some, or show a smaller model") from None
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        text = shorten(" ".join(str(error).split()), 200)
        message = (
            f"this is a bug in sphinx-onnx: {type(error).__name__}: {text} "
            f"(at {Path(frame.filename).name}:{frame.lineno}); "
            "please report it, with the traceback"
        )
        raise Bug(error, message, traceback.format_exc()) from error


class Notice(NamedTuple):
    """A warning that comes with a result."""

    subtype: Literal["select", "option", "shapes", "layout", "load"]
    message: str
    topic: str = ""  # the same for the same complaint about another model


def spelt_for(place: Place, message: str) -> str:
    """Respell the option names in a message as keywords, if its `place` is Python."""
    if place != "python":
        return message
    return _LONG_OPTION.sub(lambda m: m[1].replace("-", "_") if m[1] else m[0], message)


def printable(text: str) -> str:
    """Spell out control characters, which break DOT and XML and can drive a terminal."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def shorten(text: str, width: int) -> str:
    """Cut a text to `width` characters, then make it printable.

    The middle goes, as names differ at both ends.
    """
    if len(text) > width:
        tail = (width - 1) // 2
        text = f"{text[: width - 1 - tail]}…{text[-tail:]}"
    return printable(text)


def suggest(word: str, known: Iterable[str]) -> str:
    """Name the nearest of the known words, as the end of a sentence."""
    names = {name.lower(): name for name in reversed(list(known)) if name and len(name) < 300}
    nearest = difflib.get_close_matches(word.lower(), names, n=3, cutoff=0.6)
    nearest = nearest or difflib.get_close_matches(word.lower(), list(names)[-500:], cutoff=0)
    if not nearest:
        return "the model has none"
    return "nearest: " + ", ".join(shorten(names[name], 80) for name in nearest)
