"""A table as spreadsheets save it. Each ValueError gives the row, the cause and the remedy."""

import csv
import io
import re
from collections.abc import Sequence
from typing import NamedTuple

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.model.overlay import Cell, Overlay, Record

_NUMBER = re.compile(r"([-+−]?[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d{1,2})?)\s*(%|[^\W\d]{0,3})")
_FORMS = {  # by the decimal mark
    mark: re.compile(rf"[-+]?([1-9]\d{{0,2}}([{other}]\d{{3}})+|\d*)([{mark}]\d*)?(e[-+]?\d+)?")
    for mark, other in (".,", ",.")
}
_BLANKS = ("", "-", "–", "—", "n/a", "#n/a", "na", "nan", "none", "null")
_KEY_HEADINGS = ("node", "name", "node name", "node_name", "layer", "module", "selector", "scope")
_SUMS = ("total", "totals", "grand total")


class _Row(NamedTuple):
    number: int
    cells: list[str]

    @property
    def width(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def has_numbers(self) -> bool:
        return any(map(_NUMBER.fullmatch, self.cells[1:]))


def read_table(text: str, label: str) -> Overlay:
    delimiter, rows = _split(text)
    header, rows = _header(rows)
    rows = [row for row in rows if row.cells[0].lower().rstrip(":") not in _SUMS]
    if not rows or len(header) < 2:
        raise ValueError("has no values; give a column of nodes, and one or more of values")
    if header[2:] and not any(row.cells[0] for row in rows):
        header, rows = header[1:], [_Row(number, cells[1:]) for number, cells in rows]
    for row in rows:
        if len(row.cells) > len(header) or not row.cells[0]:
            cause = "has more cells than the header" if row.cells[0] else "names no node"
            remedy = "quote any cell that holds the separator" if row.cells[0] else "remove it"
            raise ValueError(f"row {row.number} {cause}; {remedy}")
        row.cells.extend([""] * (len(header) - len(row.cells)))
    numeric = [k for k in range(1, len(header)) if _is_numeric(rows, k)]
    mark = _decimal_mark(rows, numeric, delimiter)

    def cell(text: str, column: int) -> Cell:
        if text.lower() in _BLANKS:
            return None
        return _value(_digits(text), mark) if column in numeric else text

    columns = range(1, len(header))
    units = tuple(_unit(rows, k) if k in numeric else "" for k in columns)
    records = (Record(r.cells[0], tuple(cell(r.cells[k], k) for k in columns)) for r in rows)
    return Overlay(label, tuple(header[1:]), units, tuple(records))


def _split(text: str) -> tuple[str, list[_Row]]:
    """Take the first separator that most rows have. Commas may be decimal, so they come last."""
    for delimiter in "\t;,":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        try:
            read = [_Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise ValueError(f"row {reader.line_num} cannot be read ({error}); mend it") from None
        rows = [row for row in read if row.width]
        if rows and (len(rows[-1].cells) > 1 or 2 * sum(r.width > 1 for r in rows) > len(rows)):
            break
    starts = (next(k for k, cell in enumerate(r.cells) if cell) for r in rows if r.width > 1)
    margin = min(starts, default=0)
    for row in rows:
        del row.cells[:margin]
        while row.cells and not row.cells[-1]:
            row.cells.pop()
    return delimiter, [row for row in rows if row.cells]


def _header(rows: list[_Row]) -> tuple[list[str], list[_Row]]:
    """Return the headings and the rows below them. Titles above them are passed over."""
    wide = [k for k, row in enumerate(rows) if len(row.cells) > 1]
    if not wide:
        return [], []
    numbers = next((k for k in wide if rows[k].has_numbers), None)
    above = [k for k in wide if k < numbers] if numbers is not None else wide[:1]
    named = [k for k in wide if rows[k].cells[0].lower() in _KEY_HEADINGS and k < 20]
    if not (named or above):
        count = max(len(row.cells) for row in rows)
        if count > 2:
            raise ValueError(f"row {rows[wide[0]].number} is no header; name each column")
        return ["", "value"], rows[wide[0] :]
    at = named[0] if named else max(above, key=lambda k: (_told(rows[k]), k))
    header, below = rows[at].cells, rows[at + 1 :]
    if not header[0] and header[2:] and all(row.cells[0].isdigit() for row in below):
        return header[1:], [_Row(n, cells[1:] or [""]) for n, cells in below]  # pandas' index
    return header, below


def _told(row: _Row) -> int:
    return sum(cell.lower() not in _BLANKS for cell in row.cells[1:])


def _filled(rows: Sequence[_Row], column: int) -> list[tuple[int, str]]:
    return [(n, cells[column]) for n, cells in rows if cells[column].lower() not in _BLANKS]


def _is_numeric(rows: Sequence[_Row], column: int) -> bool:
    filled = _filled(rows, column)
    texts = [(number, text) for number, text in filled if not _NUMBER.fullmatch(text)]
    if texts and 2 * len(texts) <= len(filled):
        number, text = texts[0]
        raise ValueError(f"row {number} has '{shorten(text, 30)}' among numbers; give a number")
    return not texts


def _parts(text: str) -> tuple[str, ...]:
    match = _NUMBER.fullmatch(text)
    return match.groups() if match else ("", "")


def _digits(text: str) -> str:
    return re.sub(r"['’\s]", "", _parts(text)[0]).replace("−", "-").lower()


def _unit(rows: Sequence[_Row], column: int) -> str:
    units = {_parts(text)[1]: number for number, text in reversed(_filled(rows, column))}
    if len(units) > 1:
        unit, number = max(units.items(), key=lambda pair: pair[1])
        raise ValueError(f"row {number} has another unit ('{unit}'); use one for each column")
    return next(iter(units), "")


def _value(digits: str, mark: str) -> float:
    return float(digits.replace("," if mark == "." else ".", "").replace(",", "."))


def _decimal_mark(rows: Sequence[_Row], columns: Sequence[int], delimiter: str) -> str:
    """One cell that can be read in only one way decides for the table."""
    cells = sorted((n, _digits(text)) for k in columns for n, text in _filled(rows, k))
    marks = list(_FORMS)
    for number, digits in cells:
        if not (marks := [mark for mark in marks if _FORMS[mark].fullmatch(digits)]):
            cause = f"row {number} has '{shorten(digits, 30)}', unlike the numbers above it"
            raise ValueError(f"{cause}; write them all in one way")
    for number, digits in cells if len(marks) > 1 else ():
        if "," in digits or ("." in digits and delimiter == ";"):
            cause = f"row {number} has '{digits}', whose mark may be for decimals or thousands"
            raise ValueError(f"{cause}; leave out separators of thousands, or give four decimals")
    return marks[0]
