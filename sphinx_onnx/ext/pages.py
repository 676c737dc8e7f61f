"""What the directives of each page ask for. It is kept in Sphinx's environment."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment

from sphinx_onnx.options import Options
from sphinx_onnx.reading.files import Source, stamp_of
from sphinx_onnx.snippets.client import Cell, installed_packages


class ModelFile(NamedTuple):
    path: Path
    label: str  # as the page spells it


Origin = ModelFile | Source


@dataclass(eq=False)
class Job:
    command: str
    options: Options
    origins: tuple[Origin, ...]
    location: str
    borrows: bool  # it shows another directive's model, which that one warns about
    settled: set[str] = field(default_factory=set)  # the forms that came out with no warning


@dataclass
class Page:
    jobs: list[Job] = field(default_factory=list)
    named: dict[str, Origin | None] = field(default_factory=dict)  # None: that directive failed
    cells: list[Cell] = field(default_factory=list)
    packages: str = ""  # that were installed when its snippets ran
    watched: dict[Path, object] = field(default_factory=dict)  # each with its stamp when read

    def watch(self, paths: Iterable[Path]) -> None:
        for path in paths:
            self.watched.setdefault(path, stamp_of(path))

    @property
    def has_changed_files(self) -> bool:
        """Sphinx misses a file that is replaced by an older one, and a link that is redirected."""
        return any(stamp_of(path) != stamp for path, stamp in self.watched.items())


def pages_of(env: BuildEnvironment) -> dict[str, Page]:
    pages: dict[str, Page] = vars(env).setdefault("onnx_pages", {})
    return pages


def outdated(
    app: Sphinx, env: BuildEnvironment, added: set[str], changed: set[str], removed: set[str]
) -> list[str]:
    """Name the pages that are stale for a reason that Sphinx cannot see."""
    pages = {docname: page for docname, page in pages_of(env).items() if docname not in removed}
    packages = installed_packages() if any(page.packages for page in pages.values()) else ""
    return [
        name
        for name, page in pages.items()
        if page.packages not in ("", packages) or page.has_changed_files
    ]


def purge(app: Sphinx, env: BuildEnvironment, docname: str) -> None:
    pages_of(env).pop(docname, None)


def merge(
    app: Sphinx, env: BuildEnvironment, docnames: Iterable[str], other: BuildEnvironment
) -> None:
    read = pages_of(other)
    pages_of(env).update((docname, read[docname]) for docname in docnames if docname in read)
