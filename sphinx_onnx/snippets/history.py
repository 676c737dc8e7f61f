"""Run snippets as a clean build would, though the cache answered for some before them.

A snippet that the cache answers for writes no file. What it would have left is assumed, until
something is about to read the disk; then it runs again if its files are not as it left them.
"""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sphinx_onnx.cache import Cache
from sphinx_onnx.diagnostics import Error, Subtype
from sphinx_onnx.reading import file_states
from sphinx_onnx.reading.file_states import Seen
from sphinx_onnx.snippets import client
from sphinx_onnx.snippets.cells import Run, RunResult


@dataclass
class Writer:
    """A snippet that leaves files."""

    run: Run
    seen: Seen
    left: Seen


def left_by(writers: Iterable[Writer]) -> Seen:
    """Return the state in which these snippets, run in order, leave their files."""
    return {look: state for writer in writers for look, state in writer.left.items()}


class History(NamedTuple):
    """Runs snippets after the earlier ones that write files, restoring those files as needed."""

    writers: Sequence[Writer]  # so far, in the order of a clean build
    interpreter: str
    cache: Cache
    timeout: float

    def run(self, run: Run, on_miss: Callable[[], None]) -> RunResult:
        """Return a run's result from the cache, or else call `on_miss` and execute it."""
        if recalled := client.recall(run, self.interpreter, self.cache, left_by(self.writers)):
            return recalled
        on_miss()
        self.restore()
        return self._execute(run)

    def restore(self, paths: Container[str] | None = None) -> None:
        """Bring back these files, or all, as their last writers left them."""
        last = {look: writer for writer in self.writers for look in writer.left}
        for position, writer in enumerate(self.writers):
            owed = {
                look: state
                for look, state in writer.left.items()
                if last[look] is writer and (paths is None or look.path in paths)
            }
            if any(file_states.changes(owed, {})):
                earlier = self._replace(writers=self.writers[:position])
                earlier.restore({look.path for look in writer.seen})
                try:
                    writer.left = self._execute(writer.run._replace(context="")).left
                except Error as error:
                    if error.subtype is not Subtype.SNIPPET:
                        raise
                    cause = error.told("page")
                    message = f"an earlier snippet had to write its files again, and {cause}"
                    raise Error(Subtype.SNIPPET, message) from None

    def _execute(self, run: Run) -> RunResult:
        outcome = client.execute(run, self.interpreter, self.timeout)
        client.remember(run, self.interpreter, self.cache, outcome)
        return outcome
