"""The call that the snippet worker answers."""

import contextlib
import importlib
import io
import linecache
import os
import sys
import time
import traceback
import types
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sphinx_onnx.diagnostics import Error, Subtype, shorten
from sphinx_onnx.reading import files, objects
from sphinx_onnx.snippets.client import Cell, Outcome, Run
from sphinx_onnx.snippets.tracking import SNIPPET_MODULE, Tracker

sys.dont_write_bytecode = True  # stale within a second of an edit, and litter beside the pages
_CLOCK_SLACK = 20_000_000  # nanoseconds by which a file's time may lag


def _new_module() -> types.ModuleType:
    return types.ModuleType(SNIPPET_MODULE)


@dataclass
class _Page:
    """What the cells that ran last left behind."""

    cells: list[tuple[object, ...]] = field(default_factory=list)
    module: types.ModuleType = field(default_factory=_new_module)
    read: set[Path] = field(default_factory=set)


_tracker = Tracker()
_page = _Page()
_sources: dict[str, Cell] = {}  # by the file name that the code was compiled under


def run(request: Run) -> Outcome:
    global _page
    *earlier, cell = request.cells
    started = time.time_ns()
    page, _page = _page, _Page()  # a failure leaves no half-run state
    if page.cells != [c.identity for c in earlier]:
        page = _Page()
        for replayed in earlier if cell.continues else ():  # the cache had answered for them
            with _entered(replayed, page, request.pre_code):
                pass
    with _entered(cell, page, request.pre_code) as (variables, read):
        values = [_value(variables, name, request.calls, started) for name in request.variables]
    _page = page
    used = sorted(page.read if cell.continues else read)
    return Outcome(values, [p for p in used if p.exists()], [p for p in used if not p.exists()])


@contextlib.contextmanager
def _entered(cell: Cell, page: _Page, pre_code: str) -> Iterator[tuple[dict[str, Any], set[Path]]]:
    """Run a cell, and keep its folder and module in place while its variables are read."""
    search_path = sys.path[:]
    sys.path.insert(0 if cell.is_script else len(sys.path), cell.folder)
    sys.argv = [cell.filename]
    importlib.invalidate_caches()
    module = page.module if cell.continues else _new_module()
    sys.modules[module.__name__] = module  # where dataclasses and ONNX Script look for globals
    module.__file__ = cell.filename
    variables = vars(module)
    try:
        os.chdir(cell.folder)
        with _tracker.watch(cell.folder) as read, contextlib.redirect_stdout(io.StringIO()):
            if pre_code and not (cell.continues and page.cells):
                exec(_compile(Cell(pre_code, "", "onnx_pre_code")), variables)
            exec(_compile(cell), variables)
            yield variables, read
    except Error:
        raise
    except BaseException as error:
        raise _failure(error, cell) from None
    finally:
        sys.path[:] = search_path
    read.update(map(Path, cell.depends))
    page.cells.append(cell.identity)
    vars(page.module).update(variables)
    page.read |= read


def _compile(cell: Cell) -> types.CodeType:
    """Register the text under a name of its own: ONNX Script reads a function's source."""
    name = f"<snippet {len(_sources)}>"
    _sources[name] = cell
    linecache.cache[name] = (len(cell.code), None, cell.code.splitlines(keepends=True), name)
    return compile(cell.code, name, "exec", dont_inherit=True)


def _failure(error: BaseException, cell: Cell) -> Error:
    frames = [(f.filename, f.lineno or 1) for f in traceback.extract_tb(error.__traceback__)]
    text = str(error)
    if isinstance(error, SyntaxError) and error.filename in _sources:
        frames.append((error.filename or "", error.lineno or 1))
        text = error.msg
    ours = [(_sources[name], number) for name, number in frames if name in _sources]
    places = [(c, c.first_line + number - 1) for c, number in ours]
    trail = ", then ".join(f"{Path(c.filename).name}:{line}" for c, line in places[-3:])
    lines = [line for c, line in places if c is cell and not c.is_script]
    cause = f"{type(error).__name__}: {shorten(' '.join(text.split()), 400)}"
    message = f"the snippet raised {cause}{f' (at {trail})' if trail else ''}; fix the code"
    return Error(Subtype.SNIPPET, message, lines[-1] if lines else None)


def _value(variables: dict[str, Any], name: str, calls: bool, started: int) -> files.Source | Path:
    if name not in variables:
        remedy = "check the name after the colon" if calls else "assign it, or set :variable:"
        raise Error(Subtype.SNIPPET, f"the code does not define '{name}'; {remedy}")
    value = variables[name]
    if calls and callable(value) and not hasattr(value, "to_model_proto"):
        value = value()
    if files.is_path(value):
        path = Path(value).absolute()
        # A later snippet may save another model under the same name.
        is_fresh = files.stamp_of(path)[:1] > (started - _CLOCK_SLACK,)
        return files.from_file(path, os.fspath(value), hash_weights=True) if is_fresh else path
    return files.from_bytes(objects.serialize(value), hash_weights=True)
