"""Tables as data, and as plain text."""

from collections.abc import Sequence
from typing import Literal, TypedDict

BAR_CHARACTERS = 10
CellKind = Literal["text", "code", "number"]


class Table(TypedDict):
    title: str
    columns: list[str]  # empty for a table of names and values
    kinds: list[CellKind]  # by column
    rows: list[list[str]]
    levels: list[int]  # how far each row's first cell is indented; or empty
    bars: list[float]  # a share for each row, drawn after its last cell; or empty


def bar_text(share: float) -> str:
    return "#" * round(share * BAR_CHARACTERS)


def _table_text(table: Table) -> str:
    rows = [list(row) for row in table["rows"]]
    for row, level in zip(rows, table["levels"]):
        row[0] = "  " * level + row[0]
    bars = [bar_text(share) for share in table["bars"] or [0] * len(rows)]
    if table["columns"]:
        rows, bars = [table["columns"], *rows], ["", *bars]
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = [table["title"]]
    for row, bar in zip(rows, bars):
        cells = (
            text.rjust(width) if kind == "number" else text.ljust(width)
            for text, width, kind in zip(row, widths, table["kinds"])
        )
        lines.append("  ".join(["", *cells, bar]).rstrip())
    return "\n".join(lines)


def tables_text(tables: Sequence[Table]) -> str:
    return "\n\n".join(map(_table_text, tables))
