"""Read what the `overlay` option gives: a profile, a table or a dict."""

import contextlib
import functools
import hashlib
import math
import numbers
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

from sphinx_onnx.diagnostics import Error, Subtype, shorten
from sphinx_onnx.model import limits
from sphinx_onnx.model.overlay import LARGEST, Datum, Overlay, Record
from sphinx_onnx.reading import paths
from sphinx_onnx.reading.decoding import decoded
from sphinx_onnx.reading.option_files import check_size, explained, table_text
from sphinx_onnx.reading.profiles import read_profile
from sphinx_onnx.reading.spreadsheets import read_table


def from_file(path: Path, spelt: str) -> Overlay:
    with explained("overlay", path):
        paths.require_file(path, spelt, (".csv", ".tsv", ".json"))
        if path.suffix.lower() == ".json":
            check_size(path, limits.MAX_PROFILE_BYTES, "runs")
        else:
            check_size(path, limits.MAX_TABLE_BYTES, "rows")
        return _parsed(path, shorten(path.name, 80), hashlib.sha256(path.read_bytes()).digest())


@functools.lru_cache(maxsize=256)
def _parsed(path: Path, name: str, digest: bytes) -> Overlay:
    """Parse a file once for each content, however many figures show it."""
    if path.suffix.lower() == ".json":
        return read_profile(decoded(path.read_bytes()), name)
    text = table_text(path)
    if '"cat"' in text[:1000] and text.lstrip().startswith(("[", "{")):
        raise ValueError("looks like a profile; end its name in .json")
    return read_table(text, name)


def _name(key: object) -> str:
    try:
        return str(key)
    except ValueError:  # Python refuses to write a number of thousands of digits
        message = "overlay: a key is a huge number; give a node's name or a selector"
        raise Error(Subtype.OPTION, message) from None


def _cell(key: object, value: Any) -> Datum:
    if value is None or isinstance(value, str):
        return value and str(value)
    if isinstance(value, numbers.Real | Decimal):
        with contextlib.suppress(OverflowError, ValueError):
            if not abs(number := float(value)) > LARGEST or value in (math.inf, -math.inf):
                return number
    told = "a huge number"
    with contextlib.suppress(ValueError):  # it holds one
        told = told if isinstance(value, int) else shorten(repr(value), 30)
    remedy = f"give a number below {LARGEST:g}, a text, or a dict of those"
    raise Error(Subtype.OPTION, f"overlay: '{shorten(_name(key), 60)}' has {told}; {remedy}")


def _column(cells: list[Datum]) -> list[Datum]:
    """Among texts, NaN is how pandas gives an empty cell."""
    if not any(isinstance(cell, str) for cell in cells):
        return cells
    return [None if isinstance(cell, float) and math.isnan(cell) else cell for cell in cells]


def from_mapping(given: Mapping[Any, Any]) -> Overlay:
    rows = {k: row if isinstance(row, Mapping) else {"value": row} for k, row in given.items()}
    columns = tuple(dict.fromkeys(name for row in rows.values() for name in row))
    cells = [_column([_cell(key, row.get(name)) for key, row in rows.items()]) for name in columns]
    records = tuple(Record(_name(key), own) for key, own in zip(rows, zip(*cells)))
    if not columns or any({float, str} <= set(map(type, each)) for each in cells):
        raise Error(Subtype.OPTION, "overlay: give a number for each selector, or a text for each")
    return Overlay("the dict", tuple(map(_name, columns)), ("",) * len(columns), records)
