"""A table as spreadsheets save it. Each ValueError gives the row, the cause and the remedy."""

import csv
import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from sphinx_onnx.model.overlay import Datum, Overlay, Record
from sphinx_onnx.reading import numerals

_NANS = ("nan", "-nan", "+nan")
_BLANKS = ("", "-", "–", "—", "n/a", "#n/a", "na", "<na>", "none", "null", *_NANS)
_INDEX_HEADING = re.compile(r"|#|index|unnamed: [\d.]+|level_0", re.IGNORECASE)
_TOTAL = re.compile(r"(.+ |sub)?totals?|total .+", re.IGNORECASE)
# These may also be nodes, so their numbers must bear them out.
_SUMS = {"", "sum", "all", "overall", "summe", "gesamt", "gesamtergebnis", "ergebnis", "somme"}
_SUMS |= {"suma", "soma", "totale", "totaal", "итого", "合计", "总计", "合計", "σ", "∑"}
_MEANS = ("mean", "average", "avg", "mittelwert", "moyenne")
_ROUNDING = 0.01
# PowerShell names its objects' type, and Excel may be told the separator.
_PREAMBLE = re.compile(r'(#TYPE [^\r\n]*\s*)?("?sep=(?P<separator>[^\w"\r\n])[^\r\n]*)?', re.I)
_UNDERLINE = re.compile(r"^ *-+( +-+)+ *\r?$", re.MULTILINE)  # of a table that PowerShell printed


class Subject(NamedTuple):
    """What the rows of a table are about, and how the column that names them may be headed."""

    noun: str
    anywhere: tuple[str, ...]  # wherever that column stands
    others: tuple[str, ...] = ()
    is_only_shown: bool = False  # so a column that is not plainly of numbers may be text

    @property
    def headings(self) -> tuple[str, ...]:
        return self.anywhere + self.others


NODES = Subject(
    "node", ("node", "node name", "node_name", "selector"), ("name", "layer", "module", "scope")
)
MODELS = Subject("model", ("model", "model name", "model_name", "name", "file", "path"), (), True)


class Spreadsheet(NamedTuple):
    values: Overlay
    texts: list[list[str]]  # the same cells with the author's digits, and a point for decimals


class _TableRow(NamedTuple):
    number: int
    cells: list[str]

    @property
    def width(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def has_numbers(self) -> bool:
        return any(map(numerals.is_number, self.cells[1:]))

    @property
    def word(self) -> str:
        return self.cells[0].lower().rstrip(": ")


def read_table(text: str, label: str) -> Overlay:
    return read_sheet(text, label, NODES).values


def read_sheet(text: str, label: str, subject: Subject) -> Spreadsheet:
    delimiter, rows = _split(text)
    header, rows = _header(rows, subject)
    for row in rows:
        if len(row.cells) > len(header) or (delimiter == " " and len(row.cells) < len(header)):
            cause = f"has {'more' if len(row.cells) > len(header) else 'fewer'} cells"
            remedy = "use Export-Csv" if delimiter == " " else f"quote any that holds {delimiter!r}"
            raise ValueError(f"row {row.number} {cause} than the header; {remedy}")
        row.cells.extend([""] * (len(header) - len(row.cells)))
    order = _column_order(header, rows, subject)
    header = [header[k] for k in order]
    rows = [_TableRow(number, [cells[k] for k in order]) for number, cells in rows]
    empty = tuple(row.cells[0] for row in rows if row.cells[0] and not any(row.cells[1:]))
    rows = [row for row in rows if any(row.cells[1:]) and not _TOTAL.fullmatch(row.word)]
    if not rows or len(header) < 2:
        cause = "has no values" if len(text.split()) < 2 or header else "has only one column"
        remedy = f"give a column of {subject.noun}s and one of values"
        raise ValueError(f"{cause}; {remedy}, with commas, semicolons or tabs between")
    columns = {k: _filled(rows, k) for k in range(1, len(header))}
    try:
        units, records, mark = _records(rows, columns, delimiter)
    except ValueError:
        if not subject.is_only_shown:
            raise
        plain = {k: cells for k, cells in columns.items() if _is_plain(rows, k, delimiter)}
        units, records, mark = _records(rows, plain, delimiter)
    while len(records) > 1 and _sums_up(rows[len(records) - 1].word, records):
        records.pop()
    if not subject.is_only_shown:
        records = _with_nans(rows, records)
    for row in rows[: len(records)]:
        if not row.cells[0]:
            cause = f"row {row.number} names no {subject.noun}"
            raise ValueError(f"{cause}; name one, or remove the row")
    texts = [
        [_spelt(typed, value, mark) for typed, value in zip(row.cells[1:], record.cells)]
        for row, record in zip(rows, records)
    ]
    headings = tuple(name or "value" for name in header[1:])
    return Spreadsheet(Overlay(label, headings, units, tuple(records), empty=empty), texts)


def _with_nans(rows: Sequence[_TableRow], records: Sequence[Record]) -> list[Record]:
    """Among measured numbers, NaN is a result. Among texts it is an empty cell."""
    columns = zip(*(record.cells for record in records))
    are_texts = [any(isinstance(cell, str) for cell in column) for column in columns]

    def cells(row: _TableRow, record: Record) -> Iterator[Datum]:
        for typed, value, is_text in zip(row.cells[1:], record.cells, are_texts):
            yield math.nan if typed.lower() in _NANS and not is_text else value

    return [Record(record.key, tuple(cells(row, record))) for row, record in zip(rows, records)]


def _spelt(typed: str, value: Datum, mark: str) -> str:
    if isinstance(value, float) and mark == ",":
        return typed.translate(str.maketrans(",.", ".,"))
    return "" if value is None else " ".join(typed.split())


def _is_plain(rows: Sequence[_TableRow], column: int, delimiter: str) -> bool:
    try:
        _records(rows, {column: _filled(rows, column)}, delimiter)
    except ValueError:
        return False
    return True


def _records(
    rows: Sequence[_TableRow], candidates: Mapping[int, numerals.Cells], delimiter: str
) -> tuple[tuple[str, ...], list[Record], str]:
    """Return each column's unit and the decimal mark too. Only `candidates` may be numbers."""
    columns = range(1, len(rows[0].cells))
    numeric = {k: cells for k, cells in candidates.items() if numerals.are_numbers(cells)}
    mark = numerals.decimal_mark([cell for cells in numeric.values() for cell in cells], delimiter)

    def cell(row: _TableRow, column: int) -> Datum:
        if (text := row.cells[column]).lower() in _BLANKS:
            return None
        return numerals.value_of(row.number, text, mark) if column in numeric else text

    units = tuple(numerals.unit_of(numeric.get(k, ())) for k in columns)
    records = [Record(row.cells[0], tuple(cell(row, k) for k in columns)) for row in rows]
    return units, records, mark


def _sums_up(word: str, records: Sequence[Record]) -> bool:
    """Tell whether the last row has the sum or the mean of a column above it."""
    *above, last = records
    above = [record for record in above if record.key.lower() not in (*_SUMS, *_MEANS)]
    for column, value in enumerate(last.cells if word in (*_SUMS, *_MEANS) else ()):
        others = [cell for record in above if isinstance(cell := record.cells[column], float)]
        if isinstance(value, float) and others:
            expected = math.fsum(others) / (len(others) if word in _MEANS else 1)
            if math.isclose(value, expected, rel_tol=_ROUNDING):
                return True
    return False


def _split(text: str) -> tuple[str, list[_TableRow]]:
    """Take the first separator that most rows have. Commas may be decimal, so they come last."""
    preamble = _PREAMBLE.match(text)
    assert preamble
    text = "\n" * preamble[0].count("\n") + text[preamble.end() :]  # rows keep their numbers
    text, is_printed = _UNDERLINE.subn("", text, 1)
    for delimiter in preamble["separator"] or (" " if is_printed else "\t;|,"):
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        try:
            read = [
                _TableRow(reader.line_num, [cell.strip() for cell in cells]) for cells in reader
            ]
        except csv.Error as error:
            raise ValueError(f"row {reader.line_num} cannot be read ({error}); mend it") from None
        rows = [row for row in read if row.width]
        if rows and _is_split(rows, delimiter):
            break
    starts = (next(k for k, cell in enumerate(r.cells) if cell) for r in rows if r.width > 1)
    margin = min(starts, default=0)
    for row in rows:
        del row.cells[:margin]
        while row.cells and not row.cells[-1]:
            row.cells.pop()
    return delimiter, [row for row in rows if row.cells]


def _is_split(rows: Sequence[_TableRow], delimiter: str) -> bool:
    """A converter may join names with a semicolon or a bar, but seldom in every row."""
    split = [len(row.cells) > 1 for row in rows]
    commas = ["," in row.cells[0] + row.cells[-1] for row in rows]
    if delimiter != "\t" and all(commas) and not all(split):
        return False
    return split[-1] or 2 * sum(row.width > 1 for row in rows) > len(rows)


def _header(rows: list[_TableRow], subject: Subject) -> tuple[list[str], list[_TableRow]]:
    """Return the headings and the rows below them. Titles above them are passed over."""
    wide = [k for k, row in enumerate(rows) if len(row.cells) > 1]
    if not wide:
        return [], []
    numbers = next((k for k in wide if rows[k].has_numbers), None)
    above = [k for k in wide if k < numbers] if numbers is not None else wide[:1]
    named = [k for k in wide[:20] if rows[k].word in subject.headings]
    if named or above:
        at = named[0] if named else max(above, key=lambda k: (_told(rows[k]), k))
        return rows[at].cells, rows[at + 1 :]
    first = rows[wide[0]]
    if not first.cells[0]:  # pandas numbers the columns that have no names
        return ["", ""] if first.cells == ["", "0"] else first.cells, rows[wide[0] + 1 :]
    if any(len(row.cells) > 2 for row in rows):
        raise ValueError(f"row {first.number} is no header; add one that names each column")
    return ["", ""], rows[wide[0] :]


def _column_order(header: Sequence[str], rows: Sequence[_TableRow], subject: Subject) -> list[int]:
    """Put the column of names first, and leave out those that only number the rows."""
    order = list(range(len(header)))
    while order[2:]:
        texts = [text for _, text in _filled(rows, order[0]) if not _TOTAL.fullmatch(text)]
        if texts and not (
            _INDEX_HEADING.fullmatch(header[order[0]]) and all(map(str.isdigit, texts))
        ):
            break
        del order[0]
    if not order or header[order[0]].lower() in subject.headings:
        return order
    is_numeric = all(numerals.is_number(text) for _, text in _filled(rows, order[0]))
    headings = subject.headings if is_numeric else subject.anywhere
    named = [k for k in order if header[k].lower() in headings][:1]
    return [*named, *(k for k in order if k not in named)]


def _told(row: _TableRow) -> int:
    return sum(cell.lower() not in _BLANKS for cell in row.cells[1:])


def _filled(rows: Sequence[_TableRow], column: int) -> list[tuple[int, str]]:
    return [(n, cells[column]) for n, cells in rows if cells[column].lower() not in _BLANKS]
