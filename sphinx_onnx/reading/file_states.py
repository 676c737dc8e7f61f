"""Ways of looking at the file system, and what each one saw: all that a result depends on."""

import functools
import hashlib
import importlib.machinery
import os
import re
import stat
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from sphinx_onnx.cache import key_of
from sphinx_onnx.diagnostics import Error
from sphinx_onnx.git.repository import Repository

ABSENT = "absent"
_HASHED_BYTES = 2**22  # a larger file is known by its stamp
_CLOCK_GRAIN = 2 * 10**9  # nanoseconds in which a file can change again and keep its times


class FileQuery(NamedTuple):
    """One question about a path.

    - `stamp`: has it been touched?
    - `content`: a file's bytes, or a folder's names.
    - `presence`: is it there, as what, and how large?
    - `matches`: what in this folder matches the pattern `detail`?
    - `modules`: which of the modules named in `detail` can be imported from this folder?
    - `revision`: which commit is `detail` in this folder's repository? If empty: what is staged?
    """

    how: Literal["stamp", "content", "presence", "matches", "modules", "revision"]
    path: str
    detail: str = ""


Seen = dict[FileQuery, str]


class Stamp(NamedTuple):
    """What changes whenever a file does."""

    modified: int
    changed: int
    size: int
    inode: int

    @property
    def is_settled(self) -> bool:
        """Tell whether any further change must give another stamp."""
        return time.time_ns() - max(self.modified, self.changed) > _CLOCK_GRAIN


def stamp_of(path: str | Path) -> Stamp | None:
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return Stamp(status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)


def full_path(path: str | Path) -> str:
    """Spell a path in one way. Links stay in it, as they may be redirected."""
    if ".." in Path(path).parts:  # after a link, it is not the folder that the spelling suggests
        folder, name = os.path.split(path)
        path = Path(os.path.realpath(folder), name)
    return os.path.abspath(path)  # noqa: PTH100


def see(looks: Iterable[FileQuery]) -> Seen:
    return {look: state_of(look) for look in looks}


def changes(seen: Mapping[FileQuery, str], assumed: Mapping[FileQuery, str]) -> Iterable[FileQuery]:
    """Yield the looks that would see something else now. `assumed` goes before the disk."""
    return (look for look, state in seen.items() if state != (assumed.get(look) or state_of(look)))


def state_of(look: FileQuery) -> str:
    path = Path(look.path)
    try:
        match look.how:
            case "stamp":
                return repr(stamp_of(path))
            case "content":
                return _content(path)
            case "presence":
                return _presence(path)
            case "matches":
                return key_of([str(found) for found in matches(path, look.detail)])
            case "modules":
                return modules_state(importable(path), look.detail.split())
            case "revision" if look.detail:
                return Repository(path).commit(look.detail)
            case "revision":
                return repr(stamp_of(Repository(path).path_of("index")))
    except (OSError, ValueError, Error):
        return ABSENT


def _presence(path: Path) -> str:
    link = f"link to {path.readlink()}: " if path.is_symlink() else ""
    if path.is_file():
        return f"{link}{path.stat().st_size} bytes"
    return link + ("folder" if path.is_dir() else "special" if path.exists() else ABSENT)


def _content(path: Path) -> str:
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        return key_of(sorted(entry.name for entry in path.iterdir() if entry.name != "__pycache__"))
    stamp = Stamp(status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)
    if not stat.S_ISREG(status.st_mode) or stamp.size > _HASHED_BYTES:
        return repr(stamp)
    return _digest(path, stamp) if stamp.is_settled else _digest.__wrapped__(path, stamp)


@functools.lru_cache(maxsize=20_000)
def _digest(path: Path, stamp: Stamp) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def with_ending_in_any_case(pattern: str) -> str:
    """Rewrite a pattern so that `*.onnx` also matches `NET.ONNX`."""

    def classes(ending: re.Match[str]) -> str:
        return "".join(f"[{c.lower()}{c.upper()}]" if c.isalpha() else c for c in ending[0])

    return re.sub(r"(?i)\.[a-z0-9]+(\.gz)?$", classes, pattern)


def matches(folder: Path, pattern: str) -> list[Path]:
    """`**` goes into folders wherever it stands: `**.bin` is `**/*.bin`."""
    parts = (
        "**/" + re.sub(r"\*+", "*", part) if "**" in part else part for part in Path(pattern).parts
    )
    spelt = with_ending_in_any_case("/".join(parts).replace("**/*/", "**/"))
    return sorted(path for path in folder.glob(spelt) if "__pycache__" not in path.parts)


def importable(folder: Path) -> list[str]:
    """List the files and folders that an import could find in a folder."""
    suffixes = tuple(importlib.machinery.all_suffixes())
    try:
        entries = [entry.name for entry in folder.iterdir()]
    except OSError:
        return []
    packages = (name for name in entries if name.isidentifier())
    return sorted(
        [name for name in entries if name.endswith(suffixes)]
        + [f"{name}.{Path(folder, name, '__init__.py').is_file()}" for name in packages]
    )


def modules_state(entries: Iterable[str], names: Iterable[str]) -> str:
    wanted = set(names)
    return key_of([entry for entry in entries if entry.partition(".")[0] in wanted])
