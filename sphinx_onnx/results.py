"""What the Python calls return."""

import contextlib
import dataclasses
import functools
import json
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sphinx_onnx.cache import write_atomically
from sphinx_onnx.diagnostics import Error, Place, Subtype, own_bugs, spelt_for
from sphinx_onnx.jobs import producer
from sphinx_onnx.jobs.request import Product, Request
from sphinx_onnx.output import printing
from sphinx_onnx.output.alt import described
from sphinx_onnx.output.engine import Engine, GraphvizMissing
from sphinx_onnx.reading.paths import user_path
from sphinx_onnx.viewer import markup
from sphinx_onnx.viewer.listings import listing_html
from sphinx_onnx.viewer.tables import tables_html
from sphinx_onnx.wording.tables import Table

SUFFIXES = (".svg", ".png", ".pdf", ".dot", ".html", ".json", ".txt")


def write_file(path: Path, content: str | bytes) -> None:
    try:
        write_atomically(path, content.encode() if isinstance(content, str) else content)
    except (OSError, ValueError) as error:  # the latter is for a NUL in its name
        cause = f"'{path}' cannot be written ({getattr(error, 'strerror', error)})"
        remedy = "check the name, and that its folder exists and has room"
        raise Error(Subtype.OUTPUT, f"{cause}; {remedy}") from None


def produce(
    request: Request, engine: Engine, only_new: bool = False, place: Place = "python"
) -> Product:
    """Do a job and pass on its warnings; with `only_new`, not those that its options have had."""
    product, _ = producer.produce(request, engine.cache)
    for notice in product.notices:
        if not (only_new and notice.subtype in ("select", "option", "load")):
            warnings.warn(spelt_for(place, notice.message), stacklevel=3)
    return product


def json_text(data: dict[str, Any]) -> str:
    return json.dumps(data, indent=1) + "\n"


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

    def __init__(self, request: Request, product: Product, engine: Engine) -> None:
        self._request, self._product, self._engine = request, product, engine
        if "sphinx_gallery.gen_rst" in sys.modules:
            scraping.drawn.append(self)

    @property
    def svg(self) -> str:
        """The picture, as an SVG document."""
        return described(self._product.svg, self._product.alt)

    @property
    def dot(self) -> str:
        """The picture, as Graphviz source."""
        return self._product.dot

    @property
    def data(self) -> dict[str, Any]:
        """The boxes and edges that the picture shows."""
        return self._product.data

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file in the format of its suffix: svg, png, pdf, dot, html, json or txt."""
        if not isinstance(path, str | os.PathLike):
            raise Error(Subtype.OUTPUT, f"a {type(path).__name__} is no path; give a file's name")
        target = user_path(path)
        write_file(target, self._content(target.suffix.lower(), target.stem))

    @own_bugs()
    def _content(self, suffix: str, title: str) -> str | bytes:
        match suffix:
            case ".svg":
                return self.svg
            case ".dot":
                return self.dot
            case ".png" | ".pdf":
                return printing.render(self.svg, suffix[1:], self._engine)
            case ".html":
                return markup.standalone(self._html(key=self._request.name), title)
            case ".json":
                return json_text(self.data)
            case ".txt":
                return (
                    produce(self._request.as_text("graph"), self._engine, only_new=True).text + "\n"
                )
        cause = f"'{title}{suffix}' names no format of a figure"
        raise Error(Subtype.OUTPUT, f"{cause}; end it in one of {', '.join(SUFFIXES)}")

    @functools.cached_property
    def _with_viewer(self) -> Product:
        if not self._request.options.interactive:
            return self._product
        request = dataclasses.replace(self._request, medium="viewer")
        return produce(request, self._engine, only_new=True)

    def _html(self, key: str = "") -> str:
        product, look = self._with_viewer, markup.Look(self._request.name, key)
        return markup.embed(described(product.svg, product.alt), product.viewer, look)

    @own_bugs()
    def _repr_html_(self) -> str:
        return _in_page(self, self._html)  # a notebook's address is not ours to change

    @own_bugs()
    def _repr_pdf_(self) -> bytes | None:
        """A notebook keeps this for LaTeX. Without Graphviz it still has the HTML."""
        with contextlib.suppress(GraphvizMissing):
            return self._for_paper()
        return None

    def _for_paper(self) -> bytes:
        return self._painted("pdf", dataclasses.replace(self._request, medium="paper"))

    def _painted(self, file_format: str, request: Request) -> bytes:
        product, _ = producer.produce(request, self._engine.cache)
        return printing.render(product.svg, file_format, self._engine)

    def __repr__(self) -> str:
        return f"<sphinx_onnx.Figure: {self._product.alt}>"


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

    def __init__(self, request: Request, product: Product, engine: Engine) -> None:
        self._request, self._engine, self._wraps = request, engine, product.wraps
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
        request = self._request
        if not request.draws:
            options = dataclasses.replace(request.options, view="side-by-side")
            request = dataclasses.replace(request, options=options)
        return Figure(request, produce(request, self._engine, only_new=True), self._engine)

    @own_bugs()
    def _repr_html_(self) -> str:
        if self._request.draws:
            return _in_page(self, self.figure._html)
        return _in_page(self, lambda: listing_html(self.text, self._wraps))

    def _repr_pdf_(self) -> bytes | None:
        return self.figure._repr_pdf_() if self._request.draws else None

    def __repr__(self) -> str:
        return self.text
