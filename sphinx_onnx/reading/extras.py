"""Read what the `extra` option gives: a table with a row for each model."""

from pathlib import Path

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.model import limits
from sphinx_onnx.reading import paths
from sphinx_onnx.reading.option_files import check_size, explained, table_text
from sphinx_onnx.reading.spreadsheets import MODELS, Spreadsheet, read_sheet


def from_file(path: Path, spelt: str) -> Spreadsheet:
    with explained("extra", path):
        paths.require_file(path, spelt, (".csv", ".tsv"))
        check_size(path, limits.MAX_TABLE_BYTES, "rows")
        return read_sheet(table_text(path), shorten(path.name, 80), MODELS)
