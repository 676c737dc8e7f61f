"""Join the author's own table to the models, by their names."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from sphinx_onnx.diagnostics import Notice, shorten, suggest

if TYPE_CHECKING:
    from sphinx_onnx.reading.spreadsheets import Spreadsheet

_MOST_NAMED = 10


def join(
    sheet: Spreadsheet, models: Sequence[tuple[str, str]]
) -> tuple[dict[int, int], list[Notice]]:
    """Return the sheet's row for each model that has one. A model is a name and a path."""
    names = [name for name, _ in models]
    spellings = [_spellings(*model) for model in models]
    rows: dict[int, int] = {}
    lost, repeated = [], []
    for row, record in enumerate(sheet.values.records):
        key = record.key.lower().replace("\\", "/").removeprefix("./")
        found = [k for k, name in enumerate(names) if name == record.key]
        found = found or [k for k, each in enumerate(spellings) if key in each]
        if len(found) != 1:
            lost.append(record.key)
        elif rows.setdefault(found[0], row) != row:
            repeated.append(record.key)
    notices, label = [], sheet.values.label
    if lost:
        cause = f"no model is named {_quoted(lost)}, as in '{label}'"
        notices.append(Notice("select", f"extra: {cause}; {suggest(lost[0], names)}"))
    if repeated:
        cause = f"'{label}' has several rows for {_quoted(repeated)}, and the first is shown"
        notices.append(Notice("option", f"extra: {cause}; keep one"))
    return rows, notices


def _spellings(name: str, path: str) -> set[str]:
    """Return what an author may call a model: its name, or any tail of its path."""
    parts = PurePosixPath(path.lower()).parts
    return {name.lower(), *(str(PurePosixPath(*parts[k:])) for k in range(len(parts)))}


def _quoted(keys: Sequence[str]) -> str:
    named = ", ".join(f"'{shorten(key, 60)}'" for key in keys[:_MOST_NAMED])
    return named + (f" and {len(keys) - _MOST_NAMED:,} more" if keys[_MOST_NAMED:] else "")
