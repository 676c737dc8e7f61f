"""The table of file formats, and how a job's result is written in each."""

import dataclasses
import functools
import json
import re
import urllib.parse
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from sphinx_onnx import commands
from sphinx_onnx.diagnostics import Error, Place, spelt_for
from sphinx_onnx.jobs import producer
from sphinx_onnx.jobs.products import Card, Drawing, Index, Listing, Product
from sphinx_onnx.jobs.request import Request
from sphinx_onnx.output.engine import Engine
from sphinx_onnx.output.svg import write_svg
from sphinx_onnx.viewer import markup
from sphinx_onnx.viewer.tables import tables_html

_SVG_SIZE = re.compile(r'<svg width="([\d.]+)pt" height="([\d.]+)pt"')


@dataclass
class JobResult:
    """A request that has been done, with what it takes to write it in any format."""

    request: Request
    product: Product
    engine: Engine
    warn: Callable[[Error], None]  # called if Graphviz fails or lacks a font

    @classmethod
    def done(
        cls, request: Request, engine: Engine, place: Place = "python", repeats: bool = False
    ) -> "JobResult":
        """Do a request and issue its warnings, but with `repeats` none about input or options."""
        product, _ = producer.produce(request, engine.cache)
        for notice in product.notices:
            if not (repeats and notice.subtype in ("select", "option", "load")):
                warnings.warn(spelt_for(place, notice.message), stacklevel=3)
        return cls(request, product, engine, lambda e: warnings.warn(e.told(place), stacklevel=2))

    def varied(self, request: Request) -> "JobResult":
        """Do a variant of the request, unless it is the same."""
        return (
            self if request == self.request else JobResult.done(request, self.engine, repeats=True)
        )

    @property
    def drawing(self) -> Drawing:
        return self.product.of_kind(Drawing)

    @property
    def text(self) -> str:
        """Return the result as text; for a figure, the listing that stands in for it."""
        return self.varied(self.request.as_text("graph")).product.of_kind(Listing).text

    @property
    def addresses(self) -> dict[tuple[int, int], str]:
        """Return where a table's cells lead. A model's name brings no sign of a URL."""
        cells = self.product.links if isinstance(self.product, Index) else {}
        quoted = functools.partial(urllib.parse.quote, errors="replace")
        pattern = quoted(self.request.options.link, safe="/:#?=&%+@{}")
        names = {at: self.product.data["rows"][at[0]]["name"] for at in cells}
        return {at: pattern.replace("{name}", quoted(name)) for at, name in names.items()}

    @functools.cached_property
    def _by_graphviz(self) -> str:
        """Return Graphviz's own SVG if that is asked for. If it fails, warn and return ""."""
        if self.request.options.arrange != "graphviz":
            return ""
        try:
            return self.engine.render(self.drawing.dot, "svg").decode()
        except Error as error:
            self.warn(error)
            return ""

    @property
    def svg(self) -> str:
        return self._by_graphviz or write_svg(self.drawing.picture)

    @property
    def size(self) -> tuple[float, float]:
        """Return the figure's width and height in points."""
        found = _SVG_SIZE.search(self._by_graphviz)
        return (float(found[1]), float(found[2])) if found else self.drawing.picture.size

    @functools.cached_property
    def _with_viewer(self) -> Drawing:
        if not self.request.options.has_viewer:
            return self.drawing
        return self.varied(dataclasses.replace(self.request, medium="viewer")).drawing

    def html(self, key: str = "") -> str:
        """Return the tables, or the figure. With a `key`, the address holds the reader's place."""
        if isinstance(self.product, Card):
            return tables_html(self.product.tables, self.addresses)
        drawing = self._with_viewer
        if self._by_graphviz:
            return markup.embed_image(self._by_graphviz, drawing.picture.alt)
        return markup.embed(
            drawing.picture, drawing.viewer, markup.Embedding(self.request.name, key)
        )

    def painted(self, file_format: str) -> bytes:
        """Return the figure as a `png` or a `pdf`."""
        from sphinx_onnx.output import fonts, printing  # HTML builds are spared their imports

        engine = self.engine
        if error := fonts.missing_font(self.drawing.picture, engine):
            self.warn(error)
            # No cache, which a new font would outdate.
            engine = Engine(engine.command, engine.timeout)
        if self._by_graphviz:
            return printing.render_dot(self.drawing.dot, self.size, file_format, engine)
        return printing.render(self.drawing.picture, file_format, engine)


class Format(NamedTuple):
    """How a file is written, and what the result must have for it."""

    write: Callable[[JobResult, str], bytes]  # given the file's title
    needs: str = "figure"  # or page (a figure or tables), data, or text
    mime_type: str = ""  # by which a builder asks for it


def _json(data: object) -> str:
    """JSON has no word for infinity, but its readers take a number that is too large for one."""
    return re.sub(r"(?m)Infinity(?=,?$)", "1e999", json.dumps(data, indent=1)) + "\n"


MARKDOWN = ".md"  # any result has it, and it may take several files
FORMATS = {
    ".svg": Format(lambda result, _: result.svg.encode(), mime_type="image/svg+xml"),
    ".png": Format(lambda result, _: result.painted("png"), mime_type="image/png"),
    ".pdf": Format(lambda result, _: result.painted("pdf"), mime_type="application/pdf"),
    ".dot": Format(lambda result, _: result.drawing.dot.encode()),
    ".html": Format(
        lambda result, title: markup.standalone(result.html(result.request.name), title).encode(),
        "page",
    ),
    ".json": Format(lambda result, _: _json(result.product.data).encode(), "data"),
    ".txt": Format(lambda result, _: result.text.encode() + b"\n", "text"),
}


def suffixes_of(name: str, view: str = "") -> tuple[str, ...]:
    """Return the formats that a command can write. With no view, the file chooses one."""
    command = commands.TABLE[name]
    may_draw = view in command.figures or bool(command.figures and not view)
    has = {"figure": may_draw, "data": may_draw or command.has_data, "text": True}
    has["page"] = may_draw or (command.has_data and not command.figures)
    return *(suffix for suffix, each in FORMATS.items() if has[each.needs]), MARKDOWN
