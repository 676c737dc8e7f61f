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
    wraps: bool = False  # the text has no columns, so a page may break its long lines


@dataclass(kw_only=True)
class Card(Listing):
    tables: list[Table]


@dataclass(kw_only=True)
class Review(Listing):
    """A comparison's listing, with its sentences and maybe its picture."""

    headline: str
    caveats: list[str]  # what was not compared
    events: list[str]
    outside: list[str]  # changes outside the nodes
    picture: Picture | None


_KINDS = {kind.__name__: kind for kind in (Product, Drawing, Listing, Card, Review)}


def unpack(packed: bytes) -> Product:
    """Undo `Product.pack`."""
    line, _, viewer = packed.partition(b"\n")
    kind, fields = json.loads(line)
    fields["notices"] = [Notice(*notice) for notice in fields["notices"]]
    if fields.get("picture"):
        fields["picture"] = Picture.unpacked(*fields["picture"])
    return _KINDS[kind](**fields | ({"viewer": viewer.decode()} if viewer else {}))
