"""What is asked for and what comes back. Both pass between processes, and need no onnx."""

import dataclasses
import json
from dataclasses import dataclass, field
from typing import Any, Literal

from sphinx_onnx.diagnostics import Notice
from sphinx_onnx.options import Options
from sphinx_onnx.reading.files import Source
from sphinx_onnx.wording.tables import Table

# With the viewer's data; for a shorter page; in light and dark, and with its listing.
Medium = Literal["screen", "viewer", "paper", "markdown"]
_FIGURE_VIEWS = ("figure", "side-by-side", "merged")


def draws(command: str, options: Options) -> bool:
    return command == "dot" or options.view in _FIGURE_VIEWS


@dataclass(frozen=True)
class Request:
    command: str
    options: Options
    sources: tuple[Source, ...]
    medium: Medium = "screen"
    name: str = "model"

    @property
    def draws(self) -> bool:
        return draws(self.command, self.options)

    def as_text(self, view: str = "outline") -> "Request":
        """Return the listing that stands in for a figure. `view` is that for `onnx-dot`."""
        if not self.draws:
            return self
        command, view = ("text", view) if self.command == "dot" else (self.command, "text")
        return Request(command, dataclasses.replace(self.options, view=view), self.sources)


@dataclass
class Product:
    """Every field is JSON. A figure has `svg`; a summary has `tables`; all else has `text`."""

    text: str = ""
    wraps: bool = False  # the text has no columns, so a page may break its long lines
    svg: str = ""  # with no accessible name yet
    dark_svg: str = ""  # for Markdown, where `svg` is the light one
    dot: str = ""
    alt: str = ""
    size: list[float] = field(default_factory=list)  # in points
    data: dict[str, Any] = field(default_factory=dict)
    viewer: str = ""  # JSON, kept as text because it goes into the page as it is
    tables: list[Table] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    idle: list[str] = field(default_factory=list)  # about options that had no effect
    told: dict[str, list[str]] = field(default_factory=dict)  # a comparison's sentences, by kind

    def pack(self) -> bytes:
        """The viewer's data gets a line of its own, or it would be escaped a second time."""
        return f"{json.dumps(vars(self) | {'viewer': ''})}\n{self.viewer}".encode()

    @classmethod
    def unpack(cls, packed: bytes) -> "Product":
        fields, _, viewer = packed.partition(b"\n")
        product = cls(**json.loads(fields))
        product.viewer = viewer.decode()
        product.notices = [Notice(*notice) for notice in product.notices]
        return product
