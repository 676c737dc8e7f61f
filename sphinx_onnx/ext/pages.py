"""What the directives of each page ask for, and what it depends on. Kept in the environment."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment

from sphinx_onnx.options import Options
from sphinx_onnx.reading.committed import Address
from sphinx_onnx.reading.file_states import FileQuery, Seen
from sphinx_onnx.reading.source import Source
from sphinx_onnx.snippets.cells import Snippet
from sphinx_onnx.snippets.history import Writer, left_by

if TYPE_CHECKING:
    from sphinx_onnx.reading.spreadsheets import Spreadsheet


class ModelFile(NamedTuple):
    path: Path
    label: str  # as the page spells it


Origin = ModelFile | Address | Source


@dataclass(eq=False)
class Job:
    """What one directive asks for."""

    command: str
    options: Options
    origins: tuple[Origin, ...]
    location: str
    borrows: bool  # it shows another directive's model, which that one warns about
    label: str = ""  # its `name`
    member: str = ""  # what its table calls the model


class TableRequest(NamedTuple):
    """What one `onnx-table` asks for."""

    options: Options
    members: list[tuple[str, Path, int]]  # each model's name, its path and its job's position
    sheet: Spreadsheet | None
    location: str


class Shown(NamedTuple):
    """A model as one directive or role shows it."""

    origin: Origin | None  # None: it could not be found
    paths: list[Path]  # by which `onnx_models` knows it
    options: Options | None = None  # for its values; None if they could not be read
    is_alone: bool = True  # or its options may be meant for the other model of a diff


class NodeLink(NamedTuple):
    """An `onnx-node` role."""

    label: str
    selector: str
    location: str


def new_token() -> str:
    return uuid.uuid4().hex


@dataclass
class Page:
    """All that is recorded while one page is read."""

    edition: str = field(default_factory=new_token)  # another each time that it is read
    jobs: list[Job] = field(default_factory=list)
    tables: list[TableRequest] = field(default_factory=list)
    linked: list[str] = field(default_factory=list)  # the pages that those link to
    links: list[NodeLink] = field(default_factory=list)
    models: set[Path] = field(default_factory=set)  # the files that it names, even if in git alone
    failed: list[str] = field(default_factory=list)  # the labels of directives that have no job
    named: dict[str, Shown] = field(default_factory=dict)  # by `id`
    quoted: list[str] = field(default_factory=list)  # its values that other pages may copy
    cells: list[Snippet] = field(default_factory=list)  # since the last reset
    context: str = field(default_factory=new_token)  # of those cells
    writers: list[Writer] = field(default_factory=list)
    interpreter: str = ""  # that its snippets ran in
    seen: Seen = field(default_factory=dict)

    def watch(self, seen: Mapping[FileQuery, str]) -> None:
        """Record the files that this page depends on, keeping the first state seen of each.

        Skip files that its own snippets wrote.
        """
        own = left_by(self.writers)
        for look, state in seen.items():
            if look not in own:
                self.seen.setdefault(look, state)


def pages_of(env: BuildEnvironment) -> dict[str, Page]:
    pages: dict[str, Page] = vars(env).setdefault("onnx_pages", {})
    return pages


def writers_of(env: BuildEnvironment, last: str | None = None) -> list[Writer]:
    """Return the snippets that write files, up to those of the page `last`."""
    pages = pages_of(env)
    names = sorted(n for n, page in pages.items() if page.writers and (last is None or n <= last))
    return [writer for name in names for writer in pages[name].writers]


def purge(app: Sphinx, env: BuildEnvironment, docname: str) -> None:
    pages_of(env).pop(docname, None)


def merge(
    app: Sphinx, env: BuildEnvironment, docnames: Iterable[str], other: BuildEnvironment
) -> None:
    read = pages_of(other)
    pages_of(env).update((docname, read[docname]) for docname in docnames if docname in read)
