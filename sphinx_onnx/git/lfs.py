"""Git LFS pointers, and the objects that they stand for. The git-lfs program is never run."""

import re
from pathlib import Path

from sphinx_onnx.git.repository import NotFetched, Repository

_VERSION = "version https://git-lfs.github.com/spec/v1"
_POINTER = re.compile(rb"version \S+\s+oid sha256:([0-9a-f]{64})\s+size (\d+)\s*")
_LONGEST_POINTER = 1024


def pointer_to(digest: str, size: int) -> bytes:
    return f"{_VERSION}\noid sha256:{digest}\nsize {size}\n".encode()


def _pointer_in(file: Path) -> re.Match[bytes] | None:
    with file.open("rb") as stream:
        return _POINTER.fullmatch(stream.read(_LONGEST_POINTER))


def is_pointer(file: Path) -> bool:
    return bool(_pointer_in(file))


def content_of(file: Path, repository: Repository, revision: str = "") -> Path:
    """Return the file itself or, if it is a pointer, its object. `revision` is for the remedy."""
    if not (pointer := _pointer_in(file)):
        return file
    digest = pointer[1].decode()
    stored = repository.lfs_objects / digest[:2] / digest[2:4] / digest
    if stored.is_file() and stored.stat().st_size == int(pointer[2]):
        return stored
    command = f"git lfs fetch origin {revision}" if revision else "git lfs pull"
    raise NotFetched(f"its Git LFS object is not on disk, and nothing is fetched; run '{command}'")
