"""The columns that every table can have. They are also the fields of `onnx-value`."""

from collections.abc import Iterable
from typing import NamedTuple

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.wording.tables import CellKind

METADATA = "metadata:"


class TableColumn(NamedTuple):
    key: str  # in options and in data
    heading: str
    kind: CellKind


STANDARD = (
    TableColumn("name", "Model", "code"),
    TableColumn("parameters", "Parameters", "number"),
    TableColumn("macs", "MACs", "number"),
    TableColumn("flops", "FLOPs", "number"),
    TableColumn("size", "Weight bytes", "number"),
    TableColumn("precision", "Precision", "text"),
    TableColumn("opset", "Opset", "text"),
    TableColumn("nodes", "Nodes", "number"),
    TableColumn("inputs", "Inputs", "code"),
    TableColumn("outputs", "Outputs", "code"),
    TableColumn("producer", "Producer", "text"),
)


def of_models(keys: Iterable[str]) -> list[TableColumn]:
    """Return the standard columns, and one for each key of a row that is for metadata."""
    found = (key for key in dict.fromkeys(keys) if key.startswith(METADATA))
    return [
        *STANDARD,
        *(TableColumn(k, shorten(k.removeprefix(METADATA), 60), "text") for k in found),
    ]


def find(typed: str, columns: Iterable[TableColumn]) -> TableColumn | None:
    """Return the column with that key or, failing that, one that differs in case or in spaces."""
    alike = [column for column in columns if _plain(column.key) == _plain(typed)]
    return next((column for column in alike if column.key == typed), alike[0] if alike else None)


def _plain(key: str) -> str:
    return "".join(key.lower().split())
