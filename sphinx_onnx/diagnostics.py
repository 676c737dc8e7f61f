"""Errors and warnings, as data."""

import difflib
import enum
import re
from collections.abc import Iterable
from typing import NamedTuple

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class Subtype(enum.Enum):
    """What a warning is about. The lower-case name follows ``onnx.`` in ``suppress_warnings``."""

    LOAD = "The file is missing, damaged or holds no model."
    OPTION = "An option, a setting or the directive's own syntax is wrong."
    SNIPPET = "A snippet raised, hung, crashed, gave no model or is not allowed."
    SELECT = "A selector or a dimension name matches nothing."
    TREE = "The model has no tree ensemble, or a malformed one."
    LAYOUT = "Graphviz is missing, failed or ran out of time; the page shows the text plot."
    LIMIT = "The model or the request is past a documented limit."
    OUTPUT = "A result could not be written."


class Error(Exception):
    """A model cannot be shown as asked. The message gives the cause and the remedy."""

    def __init__(self, subtype: Subtype, message: str, line: int | None = None) -> None:
        super().__init__(subtype, message, line)
        self.subtype = subtype
        self.line = line  # within the snippet's file, where one is to blame

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"

    def __str__(self) -> str:
        return printable(self.args[1])


class Notice(NamedTuple):
    """A warning that comes with a result."""

    subtype: str
    message: str


def printable(text: str) -> str:
    """Spell out control characters, which break DOT and XML and can drive a terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def shorten(text: str, width: int) -> str:
    """Cut the middle, as names differ at both ends."""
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
