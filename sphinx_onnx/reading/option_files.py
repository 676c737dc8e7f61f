"""What the files that options name have in common: a limit, and how their faults are told."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from sphinx_onnx.diagnostics import Error, Subtype, shorten
from sphinx_onnx.reading.decoding import decoded


@contextlib.contextmanager
def explained(option: str, path: Path) -> Iterator[None]:
    """Blame the option for any fault. A ValueError's text follows the file's name."""
    try:
        yield
        return
    except Error as error:
        raise Error(error.subtype, f"{option}: {error.told('page')}") from None
    except OSError as error:
        cause = f"cannot be read ({error.strerror}); check the path and its permissions"
    except ValueError as error:
        cause = str(error)
    raise Error(Subtype.LOAD, f"{option}: '{shorten(path.name, 80)}' {cause}")


def check_size(path: Path, limit: int, parts: str) -> None:
    """Refuse a file of more than `limit` bytes. `parts` is what it has too many of."""
    if path.stat().st_size > limit:
        cause = f"'{shorten(path.name, 80)}' is past the limit of {limit // 2**20:,} MiB"
        raise Error(Subtype.LIMIT, f"{cause}; keep fewer {parts}")


def table_text(path: Path) -> str:
    """Return a table's text. Raise ValueError if it has none."""
    if "\0" in (text := decoded(path.read_bytes())):
        raise ValueError("is not text; if it is a workbook, save its sheet as CSV")
    return text
