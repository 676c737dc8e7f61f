"""The model files that a pattern or a folder stands for."""

import os
import re
from pathlib import Path

from sphinx_onnx.diagnostics import Error, Subtype
from sphinx_onnx.reading import file_states, files, paths
from sphinx_onnx.reading.file_states import FileQuery

_WILDCARD = re.compile(r"[*?[]")


def has_wildcard(text: str) -> bool:
    return bool(_WILDCARD.search(text))


def query_of(path: Path) -> FileQuery | None:
    """Return the question whose answer is a pattern's matches; None for the path of one file."""
    # Path's own tests raise on too long a name.
    if os.path.isdir(path):  # noqa: PTH112
        return FileQuery("matches", str(path), "*")
    if os.path.lexists(path) or not has_wildcard(str(path)):
        return None
    folder = next((parent for parent in path.parents if os.path.isdir(parent)), path.parent)  # noqa: PTH112
    pattern = path.relative_to(folder).as_posix()
    return FileQuery("matches", str(folder), pattern) if has_wildcard(pattern) else None


def models_in(query: FileQuery, spelt: str) -> list[Path]:
    """Return the files that match, and raise if there is none. `spelt` is the pattern as typed.

    Hidden files are passed over, as in a shell. So is all but models, unless an ending is given.
    """
    paths.refuse_url(spelt)
    folder, pattern = Path(query.path), query.detail
    try:
        matches = file_states.matches(folder, pattern)
    except (OSError, ValueError):
        matches = []
    found = [
        path
        for path in matches
        if files.is_model_name(path.name) or not pattern.endswith("*")
        if "/." in f"/{pattern}" or "/." not in f"/{path.relative_to(folder).as_posix()}"
        if not path.is_dir()
    ]
    if not found:
        sought = files.quoted(file_states.full_path(folder / pattern))
        cause = f"no model matches {files.quoted(spelt)}"
        raise Error(Subtype.LOAD, f"{cause}; check the pattern (looked for {sought})")
    return found
