"""Get models from Python code: through the cache, else from the snippet worker."""

import contextlib
import hashlib
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sphinx_onnx import workers
from sphinx_onnx.cache import Cache, key_of
from sphinx_onnx.diagnostics import Error, Subtype
from sphinx_onnx.reading.files import Source, stamp_of
from sphinx_onnx.version import code_digest

RUNNER = "sphinx_onnx.snippets.runner"
DEFAULT_TIMEOUT = 300.0


@dataclass(frozen=True)
class Cell:
    """A piece of code, and where it was written."""

    code: str
    folder: str  # its working directory
    filename: str
    first_line: int = 1
    is_script: bool = False
    continues: bool = False  # it sees the variables of the cells before it
    depends: tuple[str, ...] = ()

    @property
    def identity(self) -> tuple[object, ...]:
        """Leave the line out, so that editing the prose above does not run it again."""
        script = self.filename if self.is_script else ""
        return self.code, self.folder, script, self.continues, self.depends


@dataclass(frozen=True)
class Run:
    """The last cell gives the models; the cells before it are its page's earlier snippets."""

    cells: tuple[Cell, ...]
    variables: tuple[str, ...]
    calls: bool = False  # the variable is a function that returns the model
    pre_code: str = ""


@dataclass(frozen=True)
class Outcome:
    """`values` holds a stripped model, or a path, for each variable."""

    values: Sequence[Source | Path]
    files: Sequence[Path]  # what the code read or imported
    absent: Sequence[Path] = ()  # what it looked for in vain


def script_cell(path: Path, label: str) -> Cell:
    try:
        code = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        message = f"'{label}' cannot be read ({error.strerror}); check the path"
        raise Error(Subtype.LOAD, message) from None
    except UnicodeDecodeError:
        raise Error(Subtype.LOAD, f"'{label}' is not UTF-8 text; save it as UTF-8") from None
    return Cell(code, str(path.parent), str(path), is_script=True)


def split_script(argument: str) -> tuple[str, str] | None:
    """Return the path and the function of ``build.py`` or ``build.py:function``."""
    if argument.lower().endswith(".py"):
        return argument, ""
    path, _, function = (part.strip() for part in argument.rpartition(":"))
    return (path, function) if path.lower().endswith(".py") else None


def installed_packages() -> str:
    """Identify every installed version by the names of the metadata folders."""
    names: list[str] = []
    for folder in sys.path:
        with contextlib.suppress(OSError):
            names += (n for n in os.listdir(folder or ".") if n.endswith("-info"))  # noqa: PTH208
    return key_of(sys.version, sorted(names))


def run(
    request: Run,
    cache: Cache,
    timeout: float,
    fresh_process: bool = False,
    on_miss: Callable[[], None] = lambda: None,
) -> Outcome:
    last = request.cells[-1]
    cells = request.cells if last.continues else (last,)
    key = key_of(
        "snippet",
        [cell.identity for cell in cells],
        (request.variables, request.calls, request.pre_code, fresh_process),
        (sys.path, installed_packages(), code_digest()),
    )
    if recalled := _recall(cache, key):
        return recalled
    on_miss()
    try:
        answer = workers.call(RUNNER, "run", request, timeout=timeout, alone=fresh_process)
    except workers.Stopped as stop:
        message = f"the snippet {stop}; fix it or, if it is only slow, raise onnx_snippet_timeout"
        raise Error(Subtype.SNIPPET, message) from None
    outcome: Outcome = answer
    if cache.folder:
        _remember(cache, key, outcome)
    return outcome


def _states(paths: Iterable[Path]) -> dict[str, str]:
    return {str(path): _state(path) for path in paths}


def _state(path: Path) -> str:
    """Identify a small file by its content and a large one by its size and time."""
    try:
        status = path.stat()
        if path.is_dir():
            return key_of(sorted(p.name for p in path.iterdir()))
        if status.st_size > 2**22:
            return repr(stamp_of(path))
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        return "absent"


def _remember(cache: Cache, key: str, outcome: Outcome) -> None:
    values = []
    for value in outcome.values:
        if isinstance(value, Source):
            cache.put(key_of(value.digest), value.data)
        values.append(
            {"path": str(value)}
            if isinstance(value, Path)
            else {"model": value.digest, "format": value.format}
        )
    states = {"files": _states(outcome.files), "absent": _states(outcome.absent)}
    cache.put_json(key, {"values": values, **states})


def _recall(cache: Cache, key: str) -> Outcome | None:
    entry = cache.get_json(key)
    if entry is None:
        return None
    files, absent = ([Path(path) for path in entry[part]] for part in ("files", "absent"))
    if _states(files) != entry["files"] or _states(absent) != entry["absent"]:
        return None
    values: list[Source | Path] = []
    for value in entry["values"]:
        if "path" in value:
            values.append(Path(value["path"]))
        elif (data := cache.get(key_of(value["model"]))) is not None:
            values.append(Source(data, value["format"], "the value"))
        else:
            return None
    paths = [value for value in values if isinstance(value, Path)]
    return Outcome(values, files, absent) if all(map(Path.exists, paths)) else None
