"""Read what the `overlay` option gives: a profile, a table or a dict."""

import contextlib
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
from sphinx_onnx.reading.profiles import read_profile
from sphinx_onnx.reading.spreadsheets import read_table


def from_file(path: Path, spelt: str) -> Overlay:
    try:
        paths.require_file(path, spelt, (".csv", ".tsv", ".json"))
        return _read(path)
    except Error as error:
        raise Error(error.subtype, f"overlay: {error.told('page')}") from None
    except OSError as error:
        cause = f"cannot be read ({error.strerror}); check the path and its permissions"
    except ValueError as error:
        cause = str(error)
    raise Error(Subtype.LOAD, f"overlay: '{shorten(path.name, 80)}' {cause}")


def _read(path: Path) -> Overlay:
    is_profile, name = path.suffix.lower() == ".json", shorten(path.name, 80)
    limit = limits.MAX_PROFILE_BYTES if is_profile else limits.MAX_TABLE_BYTES
    if path.stat().st_size > limit:
        cause = f"'{name}' is past the limit of {limit // 2**20:,} MiB"
        raise Error(Subtype.LIMIT, f"{cause}; keep fewer {'runs' if is_profile else 'rows'}")
    text = decoded(path.read_bytes())
    if is_profile:
        return read_profile(text, name)
    if "\0" in text:
        raise ValueError("is not text; if it is a workbook, save its sheet as CSV")
    if '"cat"' in text[:1000] and text.lstrip().startswith(("[", "{")):
        raise ValueError("looks like a profile; end its name in .json")
    return read_table(text, name)


def _cell(key: object, value: Any) -> Datum:
    if value is None or isinstance(value, str):
        return value and str(value)
    if isinstance(value, numbers.Real | Decimal):
        with contextlib.suppress(OverflowError, ValueError):
            if not abs(number := float(value)) > LARGEST:
                return None if math.isnan(number) else number
    told = "a huge number" if isinstance(value, int) else shorten(repr(value), 30)
    remedy = f"give a number below {LARGEST:g}, a text, or a dict of those"
    raise Error(Subtype.OPTION, f"overlay: '{shorten(str(key), 60)}' has {told}; {remedy}")


def from_mapping(given: Mapping[Any, Any]) -> Overlay:
    rows = {k: row if isinstance(row, Mapping) else {"value": row} for k, row in given.items()}
    columns = tuple(dict.fromkeys(name for row in rows.values() for name in row))
    records = tuple(
        Record(str(key), tuple(_cell(key, row.get(name)) for name in columns))
        for key, row in rows.items()
    )
    kinds = (set(map(type, cells)) for cells in zip(*(record.cells for record in records)))
    if not columns or any({float, str} <= each for each in kinds):
        raise Error(Subtype.OPTION, "overlay: give a number for each selector, or a text for each")
    return Overlay("the dict", tuple(map(str, columns)), ("",) * len(columns), records)
