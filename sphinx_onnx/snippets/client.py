"""Get models from Python code: from the cache, or from the snippet worker."""

import contextlib
import functools
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import cast

from sphinx_onnx import workers
from sphinx_onnx.cache import Cache, key_of
from sphinx_onnx.diagnostics import Error, Place, Subtype
from sphinx_onnx.reading import file_states
from sphinx_onnx.reading.file_states import FileQuery
from sphinx_onnx.reading.source import Source
from sphinx_onnx.snippets.cells import Run, RunResult
from sphinx_onnx.version import code_digest

RUNNER = "sphinx_onnx.snippets.runner"
_IF_SLOW: dict[Place, str] = {
    "page": " or, if it is only slow, raise onnx_snippet_timeout",
    "command": " or, if it is only slow, run it yourself and save the model",
    "python": " or, if it is only slow, run it yourself and pass the model",
}
DEFAULT_TIMEOUT = 300.0


def interpreter_key() -> str:
    """Identify this Python, its path and its packages, down to two builds of one version."""
    folders = workers.search_path()
    records: list[FileQuery] = []
    for folder in folders:
        with contextlib.suppress(OSError):
            names = sorted(n for n in os.listdir(folder) if n.endswith("-info"))  # noqa: PTH208
            records += (FileQuery("content", f"{folder}/{name}/RECORD") for name in names)
    return key_of(sys.version, folders, list(file_states.see(records).items()), code_digest())


def execute(run: Run, interpreter: str, timeout: float) -> RunResult:
    """Run a snippet in a worker, with no cache.

    A worker whose modules or surroundings are out of date answers None, and is replaced.
    """
    surroundings = key_of(interpreter, dict(os.environ))
    call = functools.partial(workers.call, RUNNER, "run", timeout=timeout, alone=run.alone)
    try:
        while (outcome := call(run, surroundings)) is None:
            workers.retire(RUNNER)
    except workers.Stopped as stop:
        endings = _IF_SLOW if isinstance(stop, workers.Expired) else None
        raise Error(Subtype.SNIPPET, f"the snippet {stop}; fix it", endings=endings) from None
    return cast(RunResult, outcome)


def _key(run: Run, interpreter: str) -> str | None:
    """Return the cache key of a run, or None if a cell that it needs must not be cached."""
    if not all(cell.is_cached for cell in run.needed_cells):
        return None
    identities = [cell.identity for cell in run.needed_cells]
    return key_of(identities, run.variables, run.calls, run.pre_code, run.alone, interpreter)


def remember(run: Run, interpreter: str, cache: Cache, outcome: RunResult) -> None:
    if (key := _key(run, interpreter)) is None:
        return
    values = []
    for value in outcome.values:
        if isinstance(value, Source):
            cache.put(key_of(value.digest), value.data)
            values.append({"model": value.digest, "format": value.format})
        else:
            values.append({"path": str(value)})
    seen, left = list(outcome.seen.items()), list(outcome.left.items())
    cache.put_json(key, {"values": values, "seen": seen, "left": left})


def recall(
    run: Run, interpreter: str, cache: Cache, assumed: Mapping[FileQuery, str]
) -> RunResult | None:
    """Return the stored outcome if the code would see the same again."""
    key = _key(run, interpreter)
    if key is None or (entry := cache.get_json(key)) is None:
        return None
    seen, left = (
        {FileQuery(*look): state for look, state in entry[part]} for part in ("seen", "left")
    )
    if any(file_states.changes(seen, assumed)):
        return None
    values: list[Source | Path] = []
    for value in entry["values"]:
        if "path" in value:
            values.append(Path(value["path"]))
        elif (data := cache.get(key_of(value["model"]))) is not None:
            values.append(Source(data, value["format"], "the value"))
        else:
            return None
    return RunResult(values, seen, left)
