"""The call that the snippet worker answers."""

import contextlib
import importlib
import linecache
import os
import sys
import time
import traceback
import types
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sphinx_onnx.cache import key_of
from sphinx_onnx.diagnostics import Error, Subtype, shorten
from sphinx_onnx.reading import file_states, files, objects
from sphinx_onnx.reading.file_states import Seen
from sphinx_onnx.reading.source import Source
from sphinx_onnx.snippets.cells import Run, RunResult, Snippet
from sphinx_onnx.snippets.modules import Modules
from sphinx_onnx.snippets.tracking import Tracker

sys.dont_write_bytecode = True  # litter beside the pages
_CLOCK_SLACK = 20_000_000  # nanoseconds by which a file's time may lag
_MODULE = "__sphinx_onnx__"


@dataclass
class _Legacy:
    """What a cell hands on to the cells that continue it."""

    variables: dict[str, Any] = field(default_factory=dict)
    modules: dict[str, types.ModuleType] = field(default_factory=dict)
    search_path: list[str] = field(default_factory=list)  # what it added
    seen: Seen = field(default_factory=dict)
    left: Seen = field(default_factory=dict)


@dataclass
class _Context:
    """The cells of a page. They run in one module, so their functions share their globals."""

    name: str = ""
    module: types.ModuleType = field(default_factory=lambda: types.ModuleType(_MODULE))
    legacies: dict[int, _Legacy] = field(default_factory=dict)  # of the cells that ran here

    def inherited(self, cells: Sequence[Snippet]) -> _Legacy:
        """Return what the last of these cells starts with."""
        total = _Legacy()
        for position, cell in enumerate(cells[:-1] if cells[-1].continues else ()):
            legacy = self.legacies[position]
            total = _Legacy(
                legacy.variables if cell.continues else total.variables | legacy.variables,
                total.modules | legacy.modules,
                list(dict.fromkeys(legacy.search_path + total.search_path)),
                {k: state for k, state in legacy.seen.items() if k not in total.left} | total.seen,
                total.left | legacy.left,
            )
        return total


_context = _Context()
sys.modules[_MODULE] = _context.module
_tracker, _modules = Tracker(), Modules()
_surroundings: set[str] = set()
_sources: dict[str, Snippet] = {}  # by the file name that the code was compiled under


def run(request: Run, surroundings: str) -> RunResult | None:
    """Run a snippet, after any earlier cells that it continues and that have not run here.

    Return None, and run nothing, if a new process would not behave as this one.
    """
    global _context
    _surroundings.add(surroundings)
    if len(_surroundings) > 1 or _modules.are_outdated:
        return None
    if not request.context or request.context != _context.name:
        _context = _Context(request.context)
    cells, legacies = request.cells, _context.legacies
    try:
        for position in range(len(cells) - 1) if cells[-1].continues else ():
            if position not in legacies:  # the cache, or another process, answered for it
                _run_cell(Run(cells[: position + 1], (), pre_code=request.pre_code))
                if legacies[position].left:  # it may have written over a later cell's files
                    for later in range(position + 1, len(cells)):
                        legacies.pop(later, None)
        return _run_cell(request)
    except Error:
        if cells[-1].continues:  # it may have changed any earlier object
            legacies.clear()
        raise


def _run_cell(request: Run) -> RunResult:
    """Run the last cell of a request, and record what it read, wrote and hands on."""
    cell, inherited = request.cells[-1], _context.inherited(request.cells)
    started, search_path = time.time_ns(), sys.path[:]
    declared = file_states.see(cell.depends)
    variables = _enter(cell, inherited)
    try:
        with _tracker.watch() as record:
            with _blaming(cell):
                os.chdir(cell.folder)
                if request.pre_code and not (cell.continues and len(request.cells) > 1):
                    exec(_compile(Snippet(request.pre_code, "", "onnx_pre_code")), variables)
                exec(_compile(cell), variables)
                given = [_given(variables, name, request.calls) for name in request.variables]
            values = [_value(model, started) for model in given]
    finally:
        modules = _modules.sort_out(record, cell.folder)
        added = [entry for entry in sys.path if entry not in (*search_path, cell.folder)]
        sys.path[:] = search_path
    seen = _modules.seen | record.imports() | record.seen | declared
    legacy = _Legacy(dict(variables), modules, added, seen, record.left())
    _context.legacies[len(request.cells) - 1] = legacy
    own = {look: state for look, state in seen.items() if look not in inherited.left}
    return RunResult(values, own | inherited.seen, legacy.left)


def _enter(cell: Snippet, inherited: _Legacy) -> dict[str, Any]:
    """Set the process up for a cell, and return its globals."""
    sys.path[:0] = inherited.search_path
    sys.path.insert(0 if cell.is_script else len(sys.path), cell.folder)
    sys.argv = [cell.filename]
    sys.stdout = open(1, "w", encoding="utf-8", closefd=False)  # noqa: SIM115
    importlib.invalidate_caches()
    # Dataclasses and ONNX Script look for a function's globals in sys.modules.
    sys.modules.update(inherited.modules | {_MODULE: _context.module})
    variables = vars(_context.module)
    variables.clear()
    variables.update(vars(types.ModuleType(_MODULE)) | inherited.variables, __file__=cell.filename)
    return variables


@contextlib.contextmanager
def _blaming(cell: Snippet) -> Iterator[None]:
    """Turn what the block raises into an `Error` that points into the snippet."""
    try:
        yield
    except Error:
        raise
    except BaseException as error:
        raise _failure(error, cell) from None


def _compile(cell: Snippet) -> types.CodeType:
    """Compile a cell, and register its text under a file name of its own.

    ONNX Script needs that, as it reads a function's source.
    """
    name = f"<snippet {key_of(cell.identity)[:12]}>"
    _sources[name] = cell
    linecache.cache[name] = (len(cell.code), None, cell.code.splitlines(keepends=True), name)
    return compile(cell.code, name, "exec", dont_inherit=True)


def _failure(error: BaseException, cell: Snippet) -> Error:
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


def _given(variables: dict[str, Any], name: str, calls: bool) -> Path | bytes:
    """Return the model in the variable `name`, as a path or serialised."""
    if name not in variables:
        remedy = "check the name after the colon" if calls else "assign it"
        message = f"the code does not define '{name}'; {remedy}"
        raise Error(
            Subtype.SNIPPET, message, endings=None if calls else {"page": ", or set :variable:"}
        )
    value = variables[name]
    if calls and callable(value) and not hasattr(value, "to_model_proto"):
        value = value()
    if files.is_path(value):
        return Path(file_states.full_path(Path(value)))
    return objects.serialize(value)


def _value(model: Path | bytes, started: int) -> Source | Path:
    """Read a model that is bytes or a file saved since `started`. Leave an older file a path."""
    if isinstance(model, bytes):
        return files.from_bytes(model, hash_weights=True)
    # Read what was just saved: a later snippet may save another model under the same name.
    stamp = file_states.stamp_of(model)
    is_fresh = stamp and stamp.changed > started - _CLOCK_SLACK
    return files.from_file(model, model.name, hash_weights=True) if is_fresh else model
