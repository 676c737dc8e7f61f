"""Run Graphviz, embedded or the system's, with a time limit and through the cache."""

import functools
import importlib.metadata
import importlib.util
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field

from sphinx_onnx import workers
from sphinx_onnx.cache import Cache, key_of
from sphinx_onnx.diagnostics import Error, Place, Subtype, shorten

_WORKER = "sphinx_onnx.output.embedded_graphviz"
_PDF_DATE = re.compile(rb"/CreationDate \(D:[^)]{,30}\)")
DEFAULT_TIMEOUT = 60.0


@functools.cache
def _embedded_version() -> str:
    """Return the version of pygraphviz, or "" if it is not installed."""
    return (
        importlib.metadata.version("pygraphviz") if importlib.util.find_spec("pygraphviz") else ""
    )


def _other_program(verb: str) -> dict[Place, str]:
    """Return the end of a message that advises another Graphviz, for each kind of user."""
    return {"page": f", or {verb} onnx_dot_command", "command": f", or {verb} --dot-command"}


class GraphvizMissing(Error):
    """Graphviz cannot be run. A build warns of that only once."""


@dataclass(frozen=True)
class Engine:
    """A Graphviz to run: `command`, else the embedded one, else `dot` on the path."""

    command: str | None = None
    timeout: float = DEFAULT_TIMEOUT
    cache: Cache = field(default_factory=Cache)

    @property
    def _program(self) -> str | None:
        """Return the program to start, or None for the embedded Graphviz."""
        return self.command or (None if _embedded_version() else "dot")

    @property
    def identity(self) -> object:
        """Tell one Graphviz from another without starting it."""
        if self._program is None:
            return _embedded_version()
        found = shutil.which(self._program)
        return found and (os.stat(found).st_size, os.stat(found).st_mtime_ns)  # noqa: PTH116

    def render(self, dot: str, file_format: str) -> bytes:
        """Return DOT source as a file of this format, from the cache if it is there."""
        key = key_of("layout", dot, file_format, self.identity)
        if (data := self.cache.get(key)) is None:
            data = self._run(dot, file_format)
            if file_format == "pdf":  # blanks keep its offsets, and make it the same on every run
                data = _PDF_DATE.sub(lambda date: b" " * len(date[0]), data)
            self.cache.put(key, data)
        return data

    def _run(self, dot: str, file_format: str) -> bytes:
        try:
            if self._program is None:
                return bytes(
                    workers.call(_WORKER, "render", dot, file_format, timeout=self.timeout)
                )
            return self._run_program(self._program, dot, file_format)
        except workers.Stopped as stop:
            message = f"Graphviz {stop}; show less"
            endings = _other_program("give another as")
            if isinstance(stop, workers.Expired):
                endings = {
                    "page": ", or raise onnx_layout_timeout",
                    "command": ", or raise --layout-timeout",
                }
            raise Error(Subtype.LAYOUT, message, endings=endings) from None

    def _run_program(self, program: str, dot: str, file_format: str) -> bytes:
        """Run a Graphviz executable on DOT source, and return what it writes."""
        try:
            done = subprocess.run(
                [program, f"-T{file_format}"],
                input=dot.encode(),
                capture_output=True,
                timeout=self.timeout,
                env={**os.environ, "SOURCE_DATE_EPOCH": "0"},
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise workers.Expired(self.timeout) from None
        except OSError as error:
            message = f"Graphviz '{program}' cannot be run ({error.strerror})"
            raise GraphvizMissing(
                Subtype.LAYOUT, f"{message}; install it", endings=_other_program("correct")
            ) from None
        if done.returncode or not done.stdout:
            cause = shorten(" ".join(done.stderr.decode(errors="replace").split()), 200)
            raise workers.Stopped(f"failed with status {done.returncode} ({cause})")
        return done.stdout
