"""What jobs give back, a type for each kind. Every field but a picture is plain JSON."""

import json
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sphinx_onnx.diagnostics import Notice
from sphinx_onnx.output.picture import Picture
from sphinx_onnx.wording.tables import Table

_Wanted = TypeVar("_Wanted")


@dataclass(kw_only=True)
class Product:
    """What every job gives: its data, and its warnings."""

    data: dict[str, Any] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)
    idle: list[str] = field(default_factory=list)  # about options that had no effect

    def of_kind(self, kind: type[_Wanted]) -> _Wanted:
        """Return it as the type that its request is known to give."""
        assert isinstance(self, kind)
        return self

    def pack(self) -> bytes:
        """Return it as a cache entry. The viewer's data has its own line, to be escaped once."""
        fields = dict(vars(self))
        if picture := fields.get("picture"):
            fields["picture"] = picture.packed()
        viewer = fields.pop("viewer", "")
        return f"{json.dumps([type(self).__name__, fields])}\n{viewer}".encode()


@dataclass
class Drawing(Product):
    picture: Picture
    dot: str = ""
    viewer: str = ""  # JSON, kept as text because it goes into the page as it is


@dataclass
class Listing(Product):
    text: str
    wrap_past: int | None = None  # the width of its columns, or 0; a page may break a longer line


@dataclass(kw_only=True)
class Card(Listing):
    tables: list[Table]


@dataclass(kw_only=True)
class ModelRow(Product):
    """One model's facts. `data` has their values, by column."""

    texts: dict[str, str]  # by column; empty where the model has no such fact
    shapes: str  # of the inputs, at which its work is counted
    sized: dict[str, list[str]]  # the names that it took of `dims` and of `inputs`


@dataclass(kw_only=True)
class Index(Card):
    """A table of models. It is put together from their rows, and never cached."""

    links: dict[tuple[int, int], str]  # where cells of the first table lead, by row and column


@dataclass(kw_only=True)
class Review(Listing):
    """A comparison's listing, with its sentences and maybe its picture."""

    headline: str
    caveats: list[str]  # what was not compared
    events: list[str]
    outside: list[str]  # changes outside the nodes
    picture: Picture | None


_KINDS = {kind.__name__: kind for kind in (Product, Drawing, Listing, Card, ModelRow, Review)}


def unpack(packed: bytes) -> Product:
    """Undo `Product.pack`."""
    line, _, viewer = packed.partition(b"\n")
    kind, fields = json.loads(line)
    fields["notices"] = [Notice(*notice) for notice in fields["notices"]]
    if fields.get("picture"):
        fields["picture"] = Picture.unpacked(*fields["picture"])
    return _KINDS[kind](**fields | ({"viewer": viewer.decode()} if viewer else {}))
