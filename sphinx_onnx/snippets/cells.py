"""What the snippet worker is asked, and what it answers."""

import ast
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sphinx_onnx.diagnostics import Error, Subtype
from sphinx_onnx.reading import paths
from sphinx_onnx.reading.decoding import decoded
from sphinx_onnx.reading.file_states import FileQuery, Seen
from sphinx_onnx.reading.source import Source

_PROMPT = re.compile(r"^ *>>>", re.MULTILINE)


class Snippet(NamedTuple):
    """A piece of code, and where it was written."""

    code: str
    folder: str  # its working directory
    filename: str
    first_line: int = 1
    is_script: bool = False
    continues: bool = False  # it sees the variables of the cells before it
    is_cached: bool = True
    depends: tuple[FileQuery, ...] = ()

    @property
    def identity(self) -> tuple[object, ...]:
        """Return all about the cell that its code can see, as a key for the cache.

        Its line is left out, since prose shifts it.
        """
        return self.code, self.folder, self.filename, self.is_script, self.continues, self.depends


class Run(NamedTuple):
    """A request to run the last of `cells` and return the models in `variables`.

    The cells before it are its page's earlier snippets.
    """

    cells: tuple[Snippet, ...]
    variables: tuple[str, ...]
    calls: bool = False  # the variable is a function that returns the model
    pre_code: str = ""
    alone: bool = False  # in a process of its own
    context: str = ""  # the same for the runs that share their earlier cells; empty for none

    @property
    def needed_cells(self) -> tuple[Snippet, ...]:
        return self.cells if self.cells[-1].continues else self.cells[-1:]


class RunResult(NamedTuple):
    values: Sequence[Source | Path]  # for each variable: a model without its weights, or a path
    seen: Seen  # all that it depends on
    left: Seen  # the files that it wrote


def without_prompts(body: str) -> str:
    """Take the code out of a session with `>>>`. Each line keeps its number.

    What doctest would skip, or expect to raise, is left out.
    """
    if not _PROMPT.search(body) or is_python(body):
        return body
    import doctest  # slow to import, and seldom needed

    try:
        examples = doctest.DocTestParser().get_examples(body, "the body")
    except ValueError as error:
        raise Error(Subtype.SNIPPET, f"{error}; write it as doctest takes it") from None
    code = ""
    for example in examples:
        if not (example.exc_msg or example.options.get(doctest.SKIP)):
            code += "\n" * (example.lineno - code.count("\n")) + example.source
    return code


def is_python(body: str) -> bool:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ast.parse(body)
    except (SyntaxError, ValueError, RecursionError):
        return False
    return True


def script_cell(path: Path, label: str) -> Snippet:
    try:
        paths.require_file(path, label, (".py",))
        code = decoded(path.read_bytes()).replace("\r\n", "\n")
    except OSError as error:
        message = f"'{label}' cannot be read ({error.strerror}); check the path and its permissions"
        raise Error(Subtype.LOAD, message) from None
    return Snippet(code, str(path.parent), str(path), is_script=True)


def split_script(argument: str) -> tuple[str, str] | None:
    """Return the path and the function of ``build.py`` or ``build.py:function``."""
    if argument.lower().endswith(".py"):
        return argument, ""
    path, _, function = (part.strip() for part in argument.rpartition(":"))
    return (path, function) if path.lower().endswith(".py") else None
