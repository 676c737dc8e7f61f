"""Choose, order and spell the cells of a table of models."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from sphinx_onnx.diagnostics import Notice, printable, shorten, suggest
from sphinx_onnx.jobs.products import Index, ModelRow
from sphinx_onnx.jobs.tabling import columns, joining
from sphinx_onnx.jobs.tabling.columns import TableColumn
from sphinx_onnx.options import Offer, Options, specs
from sphinx_onnx.wording.tables import Table, tables_text

if TYPE_CHECKING:
    from sphinx_onnx.reading.spreadsheets import Spreadsheet

_NOTHING = "–"
_FOR_CARDS = ("sections", "depth", "fold", "overlay", "aggregate")
_WIDE = ("inputs", "outputs")
_SHAPES = TableColumn("", "At input shapes", "code")


class TableMember(NamedTuple):
    """A model of a table."""

    name: str
    path: Path
    row: ModelRow | None  # None if it could not be read, which its reader has said


def row_options(options: Options) -> Options:
    """Return the options for each model's job. They hold nothing of how the table looks."""
    own = [Offer(options.dims, options.inputs)] if options.dims or options.inputs else []
    operators = options.common_operators
    if options.operators:  # as common ones, since no model need have them all
        from sphinx_onnx.operators import declaring  # imports NumPy

        operators = declaring.checked(options.operators, "operators") + operators
    return Options(offers=(*own, *options.offers), common_operators=operators)


def part_options(options: Options) -> Options:
    """Return the options for the row of what another command shows: its part, at its sizes."""
    names = [name for name in specs("summary") if name not in _FOR_CARDS]
    kept = (*names, "offers", "common_operators")
    return Options(**{name: getattr(options, name) for name in kept})


def about(name: str) -> str:
    """Return the start of a warning about one of a table's models."""
    return f"model '{shorten(name, 80)}': "


def make_table(
    members: Sequence[TableMember], options: Options, sheet: Spreadsheet | None
) -> Index:
    """Put the rows together. One of the members must have a row."""
    rows = {k: _named(each.row, each.name) for k, each in enumerate(members) if each.row}
    known = columns.of_models(key for row in rows.values() for key in row.data)
    notices = list(_unused_sizes(options, list(rows.values()))) if len(rows) == len(members) else []
    extra = _extra_columns(sheet, known) if sheet else []
    if sheet:
        joined, said = joining.join(sheet, [(m.name, m.path.as_posix()) for m in members])
        notices += said
        for k in joined.keys() & rows.keys():
            rows[k].data |= zip((c.key for c in extra), sheet.values.records[joined[k]].cells)
            rows[k].texts |= zip((c.key for c in extra), map(printable, sheet.texts[joined[k]]))

    def column(option: str, typed: str) -> TableColumn | None:
        """A column that is missing costs only itself."""
        if not (found := columns.find(typed, [*known, *extra])):
            nearest = suggest(typed, (each.key for each in (*known, *extra)))
            message = f"{option}: no model has '{shorten(typed, 60)}'; {nearest}"
            if sheet or not options.extra:  # or it may be in the file that could not be read
                notices.append(Notice("select", message))
        return found

    chosen = list(dict.fromkeys(filter(None, (column("columns", c) for c in options.columns))))
    chosen = chosen or known[:1]
    if set(extra).isdisjoint(chosen):
        wide = next((k for k, each in enumerate(chosen) if k and each.key in _WIDE), len(chosen))
        chosen[wide:wide] = extra
    ordered = list(rows.values())
    if options.sort and (by := column("sort", options.sort.lstrip("-−"))):
        ordered = _sorted(ordered, by.key, descending=options.sort[0] in "-−")
    left_out = [member.name for member in members if not member.row]
    tables = [_table(ordered, chosen), *([_left_out(left_out)] if left_out else [])]
    data = {
        "schema": 1,
        "columns": [each.key for each in chosen],
        "rows": [{each.key: row.data.get(each.key) for each in chosen} for row in ordered],
        "left_out": left_out,
    }
    links = _links(options.link, ordered, _shown(chosen))
    return Index(tables_text(tables), tables=tables, data=data, notices=notices, links=links)


def _named(row: ModelRow, name: str) -> ModelRow:
    data, texts = row.data | {"name": name}, row.texts | {"name": shorten(name, 120)}
    return dataclasses.replace(row, data=data, texts=texts)


def _unused_sizes(options: Options, rows: Sequence[ModelRow]) -> Iterator[Notice]:
    given = {"dims": ("a dimension", options.dims), "inputs": ("an input", options.inputs)}
    for option, (noun, sizes) in given.items():
        used = {name for row in rows for name in row.sized[option]}
        for name in (name for name, _ in sizes if name not in used):
            cause = f"no model has {noun} named '{shorten(name, 80)}'"
            yield Notice("select", f"{option}: {cause}; the inputs column shows the names")


def _extra_columns(sheet: Spreadsheet, known: Sequence[TableColumn]) -> list[TableColumn]:
    """An author's column that has the name of another gets a key of its own."""
    extra: list[TableColumn] = []
    for position, heading in enumerate(sheet.values.columns):
        key = heading = " ".join(heading.split())
        while columns.find(key, [*known, *extra]):
            key = f"extra:{key}"
        is_text = any(isinstance(record.cells[position], str) for record in sheet.values.records)
        extra.append(TableColumn(key, shorten(heading, 60), "text" if is_text else "number"))
    return extra


def _sorted(rows: Sequence[ModelRow], key: str, descending: bool) -> list[ModelRow]:
    """Rows without an exact value come last. Numbers in a text count as numbers."""

    def rank(row: ModelRow) -> Any:
        if isinstance(value := row.data[key], int | float):
            return value
        parts = re.split(r"(\d+(?:\.\d+)?)", row.texts[key].lower())
        return [float(part) if k % 2 else part for k, part in enumerate(parts)]

    valued = [row for row in rows if row.data.get(key) is not None]
    others = [row for row in rows if row.data.get(key) is None]
    return [*sorted(valued, key=rank, reverse=descending), *others]


def _shown(chosen: Sequence[TableColumn]) -> list[TableColumn]:
    """Work holds only at some sizes, so they follow it unless the inputs are shown."""
    keys = [column.key for column in chosen]
    work = [position for position, key in enumerate(keys) if key in ("macs", "flops")]
    if not work or "inputs" in keys:
        return list(chosen)
    return [*chosen[: work[-1] + 1], _SHAPES, *chosen[work[-1] + 1 :]]


def _table(rows: Sequence[ModelRow], chosen: Sequence[TableColumn]) -> Table:
    shown = _shown(chosen)
    cells = [
        [(row.shapes if c is _SHAPES else row.texts.get(c.key)) or _NOTHING for c in shown]
        for row in rows
    ]
    headings, kinds = [column.heading for column in shown], [column.kind for column in shown]
    return Table(title="Models", columns=headings, kinds=kinds, rows=cells, levels=[], bars=[])


def _left_out(names: Sequence[str]) -> Table:
    rows = [[shorten(name, 120)] for name in names]
    return Table(title="Left out", columns=[], kinds=["code"], rows=rows, levels=[], bars=[])


def _links(
    pattern: str, rows: Sequence[ModelRow], shown: Sequence[TableColumn]
) -> dict[tuple[int, int], str]:
    named = [position for position, column in enumerate(shown) if column.key == "name" and pattern]
    targets = (pattern.replace("{name}", row.data["name"]) for row in rows)
    return {(k, position): target for k, target in enumerate(targets) for position in named}
