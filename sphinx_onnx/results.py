"""What the Python calls return."""

import contextlib
import dataclasses
import functools
import os
import stat
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from sphinx_onnx.cache import write_atomically
from sphinx_onnx.diagnostics import Error, Subtype, own_bugs
from sphinx_onnx.jobs import producer
from sphinx_onnx.jobs.documents import files_of
from sphinx_onnx.jobs.formats import JobResult, suffixes_of
from sphinx_onnx.jobs.products import Card, Listing
from sphinx_onnx.jobs.request import Request
from sphinx_onnx.options import Options
from sphinx_onnx.output.engine import Engine, GraphvizMissing
from sphinx_onnx.reading.paths import user_path
from sphinx_onnx.viewer import markup
from sphinx_onnx.viewer.listings import listing_html
from sphinx_onnx.viewer.tables import tables_html
from sphinx_onnx.wording.tables import Table


def content_of(path: Path) -> bytes | None:
    """Return a file's bytes, or None if it is no file that can be read."""
    with contextlib.suppress(OSError, ValueError):
        return path.read_bytes() if path.is_file() else None
    return None


def write_file(path: Path, content: str | bytes, makes_folders: bool = False) -> None:
    """Write a whole file or nothing. One that is replaced keeps its permissions."""
    try:
        mode = stat.S_IMODE(path.stat().st_mode) if path.is_file() else None
        if makes_folders:
            path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content.encode() if isinstance(content, str) else content)
        with contextlib.suppress(OSError):  # not every file system has them
            if mode is not None:
                path.chmod(mode)
    except (OSError, ValueError) as error:  # the latter is for a NUL in its name
        cause = f"'{path}' cannot be written ({getattr(error, 'strerror', error)})"
        remedy = "check the name, and that its folder exists and has room"
        raise Error(Subtype.OUTPUT, f"{cause}; {remedy}") from None


def write_files(files: Mapping[Path, str | bytes], makes_folders: bool = False) -> None:
    """Write all of these files. If one fails, put the others back as they were."""
    written: dict[Path, bytes | None] = {}
    try:
        for path, content in files.items():
            before = content_of(path)
            write_file(path, content, makes_folders)
            written[path] = before
    except BaseException:  # Ctrl-C too
        for path, before in written.items():
            with contextlib.suppress(Error, OSError):
                path.unlink() if before is None else write_file(path, before)
        raise


@own_bugs()
def _save(path: object, command: str, result_for: Callable[[str], JobResult]) -> None:
    """Write a file in the format of its suffix, given the result for each suffix."""
    if not isinstance(path, str | os.PathLike):
        raise Error(Subtype.OUTPUT, f"a {type(path).__name__} is no path; give a file's name")
    file, known = user_path(path), suffixes_of(command)
    if (suffix := file.suffix.lower()) not in known:
        cause = (
            f"'{file.stem}{suffix}' names no format of a {'figure' if '.svg' in known else command}"
        )
        raise Error(Subtype.OUTPUT, f"{cause}; end it in one of {', '.join(known)}")
    write_files(files_of(result_for(suffix), file))


@dataclasses.dataclass
class _Scraping:
    """What Sphinx-Gallery's scraper has yet to show, and what it has just shown."""

    drawn: list["Figure"] = dataclasses.field(default_factory=list)
    shown: list[object] = dataclasses.field(default_factory=list)


scraping = _Scraping()


def _in_page(result: object, body: Callable[[], str]) -> str:
    return "" if any(result is each for each in scraping.shown) else markup.self_contained(body())


class Figure:
    """A drawing. It shows itself, with the viewer, in Jupyter and Sphinx-Gallery."""

    def __init__(self, result: JobResult) -> None:
        self._result, self._drawing = result, result.drawing
        if "sphinx_gallery.gen_rst" in sys.modules:
            scraping.drawn.append(self)

    @property
    def svg(self) -> str:
        """The picture, as an SVG document."""
        return self._result.svg

    @property
    def dot(self) -> str:
        """The picture, as Graphviz source."""
        return self._drawing.dot

    @property
    def data(self) -> dict[str, Any]:
        """The boxes and edges that the picture shows."""
        return self._drawing.data

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file in the format of its suffix: svg, png, pdf, dot, html, json, txt or md.

        Markdown links to a light and a dark picture, which are saved beside it.
        """
        _save(path, self._result.request.command, lambda _: self._result)

    @own_bugs()
    def _repr_html_(self) -> str:
        return _in_page(self, self._result.html)  # a notebook's address is not ours to change

    @own_bugs()
    def _repr_pdf_(self) -> bytes | None:
        """A notebook keeps this for LaTeX. Without Graphviz it still has the HTML."""
        with contextlib.suppress(GraphvizMissing):
            return self._for_paper()
        return None

    def _for_paper(self) -> bytes:
        return self._painted("pdf", dataclasses.replace(self._result.request, medium="paper"))

    def _painted(self, file_format: str, request: Request) -> bytes:
        product, _ = producer.produce(request, self._result.engine.cache)
        variant = dataclasses.replace(self._result, request=request, product=product)
        return variant.painted(file_format)

    def __repr__(self) -> str:
        return f"<sphinx_onnx.Figure: {self._drawing.picture.alt}>"


@dataclasses.dataclass(frozen=True, repr=False)
class Summary:
    """A model card."""

    parameters: int  #: The elements of the weight tensors.
    weight_bytes: int  #: Their size as stored.
    macs: int | None  #: Multiply-accumulates; None if symbolic or not all counted.
    text: str  #: The tables, as plain text.
    data: dict[str, Any]  #: The counts behind the tables.
    _tables: Sequence[Table] = dataclasses.field(default=(), compare=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file in the format of its suffix: md, html, json or txt."""
        card = Card(self.text, tables=list(self._tables), data=self.data)
        result = JobResult(Request("summary", Options(), ()), card, Engine(), lambda _: None)
        _save(path, "summary", lambda _: result)

    def _repr_html_(self) -> str:
        return _in_page(self, lambda: tables_html(self._tables))

    def __repr__(self) -> str:
        return self.text


class ModelTable:
    """A table with one row for each model."""

    def __init__(self, result: JobResult) -> None:
        self._result = result
        #: The table, as plain text.
        self.text: str = result.text
        #: Its values. ``rows`` has a dict for each model, by column.
        self.data: dict[str, Any] = result.product.data

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file in the format of its suffix: md, html, json or txt."""
        _save(path, "table", lambda _: self._result)

    def _repr_html_(self) -> str:
        return _in_page(self, self._result.html)

    def __repr__(self) -> str:
        return self.text


class Comparison:
    """What differs between two models."""

    def __init__(self, request: Request, listed: JobResult) -> None:
        product = listed.product.of_kind(Listing)
        self._request, self._listed, self._wrap_past = request, listed, product.wrap_past
        #: References to the nodes that only the second model has.
        self.added: list[str] = product.data["added"]
        #: References to the nodes that only the first model has.
        self.removed: list[str] = product.data["removed"]
        #: Pairs of references, one into each model.
        self.changed: list[tuple[str, str]] = [(old, new) for old, new in product.data["changed"]]
        #: The number of added, removed and changed nodes.
        self.distance: int = product.data["distance"]
        #: The changes that can fail a caller of the first model, each with ``what``, ``name`` and
        #: ``reason``.
        self.breaking: list[dict[str, str]] = product.data["breaking"]
        #: The aligned listing or, with ``view="summary"``, the summary.
        self.text: str = product.text

    @functools.cached_property
    def figure(self) -> Figure:
        """The drawing: side by side or, with ``view="merged"``, as one graph."""
        return Figure(self._drawn)

    @functools.cached_property
    def _drawn(self) -> JobResult:
        request = self._request if self._request.draws else self._request.with_view("side-by-side")
        return self._listed.varied(request)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file in the format of its suffix: md, txt, json, or any of a figure.

        Markdown has the changes, the figure and the listing, or what ``view`` chose of them.
        """

        def result_for(suffix: str) -> JobResult:
            is_text = suffix == ".txt" or (suffix in (".md", ".json") and not self._request.draws)
            return self._listed if is_text else self._drawn

        _save(path, "diff", result_for)

    @own_bugs()
    def _repr_html_(self) -> str:
        if self._request.draws:
            return _in_page(self, self.figure._result.html)
        return _in_page(self, lambda: listing_html(self.text, self._wrap_past))

    def _repr_pdf_(self) -> bytes | None:
        return self.figure._repr_pdf_() if self._request.draws else None

    def __repr__(self) -> str:
        return self.text
