"""The files of a commit, of the index, or of the working tree."""

import hashlib
import os
import posixpath
import re
import stat
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sphinx_onnx.diagnostics import Error, Subtype
from sphinx_onnx.git import lfs
from sphinx_onnx.git.repository import Repository

_LINK, _SUBMODULE = "120000", "160000"
_MOST_LINKS = 40
_CHUNK_BYTES = 2**20
_COMMITTED = re.compile(r"(\d+) \w+ (\w+)\t([^\0]*)\0")
# A flag, the mode, the blob, the stage of a merge, the path, and what git last saw of the file.
_STAGED = re.compile(r"(\S) (\d+) (\w+) (\d)\t([^\0]*)\0((?:  .*\n)*)")
_TIMES = re.compile(r"[cm]time: (\d+):(\d+)")


class TreeEntry(NamedTuple):
    blob: str  # empty for a working file that git has not seen as it is
    is_link: bool = False


@dataclass(eq=False)
class GitTree:
    """Files that git stores, by their paths from the root. `commit` is empty for the index."""

    repository: Repository
    files: dict[str, TreeEntry]
    commit: str = ""

    def resolve(self, path: str) -> str | None:
        """Follow links to a file. Return None if there is none, or it is outside the tree."""
        done, waiting, links = "", path.split("/")[::-1], 0
        while waiting:
            step = posixpath.normpath(posixpath.join(done, waiting.pop()))
            if step in self.files and self.files[step].is_link:
                target, links = self._target(step), links + 1
                if links > _MOST_LINKS or posixpath.isabs(target):
                    return None
                waiting += target.split("/")[::-1]
            else:
                done = step
        return done if done in self.files else None

    def _target(self, link: str) -> str:
        return self.repository.output("cat-file", "blob", self.files[link].blob)

    def content(self, path: str, scratch: Path) -> Path:
        """Return a file with that content: a Git LFS object, or a copy in the folder `scratch`."""
        with tempfile.NamedTemporaryFile(dir=scratch, delete=False) as copy:
            self.repository.copy(self.files[path].blob, copy.file)
        return lfs.content_of(Path(copy.name), self.repository, self.commit)

    def blobs(self, path: str) -> Iterator[str]:
        """Yield the ids that the file has, or may have once it is added."""
        yield self.files[path].blob


def is_same_file(stored: GitTree, path: str | None, other: GitTree, other_path: str | None) -> bool:
    """Tell whether two trees have the same content at these paths.

    Only `other` may be a working tree. None, for no file, is the same only as None.
    """
    if path is None or other_path is None:
        return path == other_path
    return stored.files[path].blob in other.blobs(other_path)


def committed(repository: Repository, commit: str, only: Sequence[str] = ()) -> GitTree:
    """List the files of a commit, or just those under the paths `only`."""
    listed = repository.output("ls-tree", "-r", "-z", "--full-tree", commit, "--", *only)
    files = {
        path: TreeEntry(blob, mode == _LINK)
        for mode, blob, path in _COMMITTED.findall(listed)
        if mode != _SUBMODULE
    }
    return GitTree(repository, files, commit)


def _index(repository: Repository) -> list[tuple[str, ...]]:
    listed = repository.output("ls-files", "-z", "-t", "--stage", "--debug")
    return [row for row in _STAGED.findall(listed) if row[1] != _SUBMODULE]


def staged(repository: Repository) -> GitTree:
    """List the files of the index, leaving out those with merge conflicts."""
    rows = (row for row in _index(repository) if row[3] == "0")
    files = {path: TreeEntry(blob, mode == _LINK) for _, mode, blob, _, path, _ in rows}
    return GitTree(repository, files)


class WorkingTree(GitTree):
    """The files on disk that are not ignored, and those that a sparse checkout leaves out.

    Asked what is modified, git would run filters. So its record of each file's times is read here.
    """

    def __init__(self, repository: Repository) -> None:
        if not repository.has_working_tree:
            raise Error(Subtype.LOAD, "this repository has no working tree; name two revisions")
        super().__init__(repository, {})
        index = _status(repository.path_of("index"))
        for flag, mode, blob, stage, path, seen in _index(repository):
            if status := _status(repository.root / path):
                is_seen = index and stage == "0" and _is_untouched(status, seen, index)
                self._add(path, status, blob if is_seen else "")
            elif flag == "S":
                self.files[path] = TreeEntry(blob, mode == _LINK)
        others = repository.output("ls-files", "-z", "--others", "--exclude-standard")
        for path in filter(None, others.split("\0")):
            if status := _status(repository.root / path):
                self._add(path, status, "")

    def _add(self, path: str, status: os.stat_result, blob: str) -> None:
        if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            self.files[path] = TreeEntry(blob, stat.S_ISLNK(status.st_mode))

    def _target(self, link: str) -> str:
        if self.files[link].blob:
            return super()._target(link)
        return (self.repository.root / link).readlink().as_posix()

    def content(self, path: str, scratch: Path) -> Path:
        file = self.repository.root / path
        if not file.exists():
            return super().content(path, scratch)
        return lfs.content_of(file, self.repository)

    def blobs(self, path: str) -> Iterator[str]:
        file, name = self.repository.root / path, self.repository.hash_name
        if self.files[path].blob:
            yield self.files[path].blob
        elif self.files[path].is_link:
            yield _blob_of(os.fsencode(self._target(path)), name)
        elif os.access(file, os.R_OK):
            size = file.stat().st_size
            yield _digest(file, name, b"blob %d\0" % size)
            if self.repository.lfs_objects.is_dir():
                yield _blob_of(lfs.pointer_to(_digest(file, "sha256"), size), name)


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.lstat()
    except OSError:
        return None


def _is_untouched(status: os.stat_result, seen: str, index: os.stat_result) -> bool:
    """Tell whether a file still has the times and size that the index has `seen`.

    A file that is no older than the index may have changed again within one tick, so it fails.
    """
    times = [int(seconds) * 10**9 + int(rest) for seconds, rest in _TIMES.findall(seen)]
    return (
        times == [status.st_ctime_ns, status.st_mtime_ns]
        and f"size: {status.st_size % 2**32}\t" in seen
        and status.st_mtime_ns < index.st_mtime_ns
    )


def _blob_of(data: bytes, hash_name: str) -> str:
    return hashlib.new(hash_name, b"blob %d\0%s" % (len(data), data)).hexdigest()


def _digest(file: Path, hash_name: str, start: bytes = b"") -> str:
    digest = hashlib.new(hash_name, start)
    with file.open("rb") as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            digest.update(chunk)
    return digest.hexdigest()
