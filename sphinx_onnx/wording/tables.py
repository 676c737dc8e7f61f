"""Tables as data, and as plain text."""

from collections.abc import Sequence
from typing import TypedDict

BAR_CHARACTERS = 10


class Table(TypedDict):
    """Each letter of `kinds` is one column's: t for text, c for code, n for a number."""

    title: str
    columns: list[str]  # empty for a table of names and values
    kinds: str
    rows: list[list[str]]
    bars: list[float]  # a share for each row, drawn after its last cell; or empty


def bar_text(share: float) -> str:
    return "#" * round(share * BAR_CHARACTERS)


def _table_text(table: Table) -> str:
    rows = [table["columns"]] * bool(table["columns"]) + table["rows"]
    widths = [max(map(len, column)) for column in zip(*rows)]
    bars = [""] * bool(table["columns"]) + [
        bar_text(share) for share in table["bars"] or [0] * len(rows)
    ]
    lines = [table["title"]]
    for row, bar in zip(rows, bars):
        cells = (
            text.rjust(w) if kind == "n" else text.ljust(w)
            for text, w, kind in zip(row, widths, table["kinds"])
        )
        lines.append("  ".join(["", *cells, bar]).rstrip())
    return "\n".join(lines)


def tables_text(tables: Sequence[Table]) -> str:
    return "\n\n".join(map(_table_text, tables))
