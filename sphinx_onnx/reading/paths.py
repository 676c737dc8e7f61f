"""Say why a path names no file, and which file may be meant."""

import difflib
import itertools
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from sphinx_onnx.diagnostics import Error, Subtype, shorten

_URL = re.compile(r"[a-z][a-z0-9+.-]+:[/\\]", re.IGNORECASE)  # a Path keeps one of its slashes
_MOST_SEEN = 5_000  # entries of a folder
_MOST_NAMED = 3
_LEVELS_UP = 3


def user_path(typed: "str | os.PathLike[str]") -> Path:
    """Python leaves a tilde alone, and so does a shell in `--output=~/a.svg`."""
    text = os.fsdecode(typed)
    return Path(text if "\0" in text else os.path.expanduser(text))  # noqa: PTH111


def refuse_url(spelt: str) -> None:
    if _URL.match(spelt):
        cause = f"'{shorten(spelt, 200)}' is a URL, and nothing is downloaded"
        raise Error(Subtype.LOAD, f"{cause}; save the file and give its path")


def require_file(path: Path, spelt: str, endings: Sequence[str]) -> None:
    """Raise unless it is a file. `spelt` is the path as typed; `endings` mark the wanted kind.

    An OSError other than absence is left to the caller.
    """
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError, ValueError):  # the last is for a NUL
        refuse_url(spelt)
        raise Error(Subtype.LOAD, absence(path, spelt, endings)) from None
    if path.is_file():
        return
    label = f"'{shorten(spelt, 200)}'"
    if not path.is_dir():
        raise Error(Subtype.LOAD, f"{label} is a pipe or a device; save its content to a file")
    inside = (*_entries(path), *(each for inner in _entries(path) for each in _entries(inner)))
    if named := _listed([each for each in inside if _is_wanted(each, endings)], path, spelt):
        raise Error(Subtype.LOAD, f"{label} is a folder; name a file in it: {named}")
    raise Error(
        Subtype.LOAD, f"{label} is a folder with no {endings[0]} file; name the file itself"
    )


def absence(path: Path, spelt: str, endings: Sequence[str]) -> str:
    """Say where it was looked for, and name the files that may be meant."""
    full = _full(path)
    typed, sought = (f"'{shorten(text, 200)}'" for text in (spelt, str(full)))
    message = f"{typed} does not exist; check the path"
    if spelt.startswith("/") and full != _full(spelt):
        message = f"a leading / starts at the source folder, so {typed} means {sought}"
        message += ", which does not exist; check the path"
    elif sought != typed:
        message += f" (looked for {sought})"
    named = _listed([each for each in _near(full, spelt, endings) if _is_file(each)], full, spelt)
    return f"{message}; nearest: {named}" if named else message


def _near(full: Path, spelt: str, endings: Sequence[str]) -> Iterator[Path]:
    """Yield the path as meant from elsewhere, with its typing mended, and its namesakes nearby."""
    yield Path(spelt).absolute()
    tail = [part for part in Path(spelt).parts if part not in ("..", os.sep)]
    above = full.parents[: len(tail) + _LEVELS_UP]
    yield from (folder.joinpath(*tail) for folder in (*above, Path.cwd()))
    folder = Path(full.anchor)
    for part in full.parts[1:-1]:
        folder = folder / part if os.path.isdir(folder / part) else _mended(folder, part)  # noqa: PTH112
    beside = [each for each in _entries(folder) if _is_wanted(each, (*endings, full.suffix or "/"))]
    yield from (folder / name for name in _alike(full.name, beside))
    yield from (each / full.name for each in (*above[:_LEVELS_UP], *_entries(folder)))
    yield from beside if len(beside) == 1 else ()


def _mended(folder: Path, part: str) -> Path:
    folders = [each for each in _entries(folder) if os.path.isdir(each)]  # noqa: PTH112
    return folder / next(iter(_alike(part, folders)), part)


def _alike(name: str, paths: Sequence[Path]) -> list[str]:
    names = {path.name.lower(): path.name for path in paths}
    return [names[each] for each in difflib.get_close_matches(name.lower()[:300], names)]


def _entries(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as found:
            return sorted(Path(each) for each in itertools.islice(found, _MOST_SEEN))
    except (OSError, ValueError):
        return []


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (Path.is_file may raise)


def _is_wanted(path: Path, endings: Sequence[str]) -> bool:
    return path.name.lower().endswith(tuple(endings)) and _is_file(path)


def _listed(found: Sequence[Path], path: Path, spelt: str) -> str:
    reachable = (each for each in found if each.absolute().drive == path.absolute().drive)
    names = list(dict.fromkeys(_in_place_of(spelt, path, each) for each in reachable))
    listed = ", ".join(f"'{shorten(name, 200)}'" for name in names[:_MOST_NAMED])
    return listed + (f" and {len(names) - _MOST_NAMED:,} more" if names[_MOST_NAMED:] else "")


def _in_place_of(spelt: str, path: Path, other: Path) -> str:
    """Spell `other` so that it works where `spelt` leads to `path`."""
    if not Path(spelt).is_absolute() and _full(spelt) == _full(path):
        return Path(os.path.relpath(other)).as_posix()
    root, typed = "/" * spelt.startswith("/"), spelt.replace("\\", "/").lstrip("/")
    way = Path(os.path.relpath(other, path)).as_posix()
    return root + posixpath.normpath(posixpath.join(typed, way))


def _full(path: Path | str) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (links stay as they are)
