"""What the Python calls return."""

import contextlib
import dataclasses
import functools
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sphinx_onnx.cache import write_atomically
from sphinx_onnx.diagnostics import Error, Subtype, own_bugs
from sphinx_onnx.jobs import producer
from sphinx_onnx.jobs.formats import FORMATS, JobResult
from sphinx_onnx.jobs.products import Listing
from sphinx_onnx.jobs.request import Request
from sphinx_onnx.output.engine import GraphvizMissing
from sphinx_onnx.reading.paths import user_path
from sphinx_onnx.viewer import markup
from sphinx_onnx.viewer.listings import listing_html
from sphinx_onnx.viewer.tables import tables_html
from sphinx_onnx.wording.tables import Table


def write_file(path: Path, content: str | bytes) -> None:
    try:
        write_atomically(path, content.encode() if isinstance(content, str) else content)
    except (OSError, ValueError) as error:  # the latter is for a NUL in its name
        cause = f"'{path}' cannot be written ({getattr(error, 'strerror', error)})"
        remedy = "check the name, and that its folder exists and has room"
        raise Error(Subtype.OUTPUT, f"{cause}; {remedy}") from None


@own_bugs()
def save(result: JobResult, path: Path) -> None:
    """Write a file in the format of its suffix."""
    if (suffix := path.suffix.lower()) not in FORMATS:
        cause = f"'{path.stem}{suffix}' names no format of a figure"
        raise Error(Subtype.OUTPUT, f"{cause}; end it in one of {', '.join(FORMATS)}")
    write_file(path, FORMATS[suffix].write(result, path.stem))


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
        """Write a file in the format of its suffix: svg, png, pdf, dot, html, json or txt."""
        if not isinstance(path, str | os.PathLike):
            raise Error(Subtype.OUTPUT, f"a {type(path).__name__} is no path; give a file's name")
        save(self._result, user_path(path))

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

    def _repr_html_(self) -> str:
        return _in_page(self, lambda: tables_html(self._tables))

    def __repr__(self) -> str:
        return self.text


class Comparison:
    """What differs between two models."""

    def __init__(self, request: Request, listed: JobResult) -> None:
        product = listed.product.of_kind(Listing)
        self._request, self._listed, self._wraps = request, listed, product.wraps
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
        request = self._request if self._request.draws else self._request.with_view("side-by-side")
        return Figure(self._listed.varied(request))

    @own_bugs()
    def _repr_html_(self) -> str:
        if self._request.draws:
            return _in_page(self, self.figure._result.html)
        return _in_page(self, lambda: listing_html(self.text, self._wraps))

    def _repr_pdf_(self) -> bytes | None:
        return self.figure._repr_pdf_() if self._request.draws else None

    def __repr__(self) -> str:
        return self.text
