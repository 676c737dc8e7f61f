"""Read what the `overlay` option gives: a profile, a table or a dict."""

import math
import numbers
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sphinx_onnx.diagnostics import Error, Subtype, shorten
from sphinx_onnx.model import limits
from sphinx_onnx.model.overlay import Cell, Overlay, Record
from sphinx_onnx.reading.profiles import read_profile
from sphinx_onnx.reading.spreadsheets import read_table


def from_file(path: Path) -> Overlay:
    is_profile, name = path.suffix.lower() == ".json", shorten(path.name, 80)
    limit = limits.MAX_PROFILE_BYTES if is_profile else limits.MAX_TABLE_BYTES
    try:
        if not path.is_file():
            raise ValueError("is no file; check the path")
        if path.stat().st_size > limit:
            cause = f"overlay: '{name}' is past the limit of {limit // 2**20:,} MiB"
            raise Error(Subtype.LIMIT, f"{cause}; keep fewer {'runs' if is_profile else 'rows'}")
        return (read_profile if is_profile else read_table)(path.read_text("utf-8-sig"), name)
    except OSError as error:
        cause = f"cannot be read ({error.strerror}); check its permissions"
    except UnicodeDecodeError:
        cause = "is not UTF-8 text; save it as CSV in UTF-8"
    except ValueError as error:
        cause = str(error)
    raise Error(Subtype.LOAD, f"overlay: '{name}' {cause}")


def _cell(key: object, value: object) -> Cell:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, numbers.Real) and not math.isinf(value):
        return None if math.isnan(value) else float(value)
    cause = f"overlay: '{shorten(str(key), 60)}' has {shorten(repr(value), 30)}"
    raise Error(Subtype.OPTION, f"{cause}; give a finite number, a text, or a dict of those")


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
