"""Which models may differ between two trees."""

import functools
import posixpath
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sphinx_onnx.diagnostics import Error
from sphinx_onnx.git import trees
from sphinx_onnx.git.repository import NotFetched, Repository
from sphinx_onnx.git.trees import GitTree
from sphinx_onnx.reading import committed, files

_LIKENED_BYTES = 2**28  # git loads files to see whether they are alike
_MOST_LIKENED = 1_000  # paths, which must fit a command line
_SNIFFED_BYTES = 8_000


class PathPair(NamedTuple):
    """A model's path in each tree; empty where it has none."""

    old: str
    new: str


class RevisionPair:
    """The two trees of a review: `old`, where `base` and `head` parted, and `new`, at `head`.

    With no `head`, `new` is the working tree.
    """

    def __init__(self, repository: Repository, base: str, head: str | None) -> None:
        self.old = trees.committed(repository, repository.parting(base, head or "HEAD"))
        self.new = (
            trees.committed(repository, repository.commit(head))
            if head
            else trees.WorkingTree(repository)
        )
        olds, news = self.old.files, self.new.files
        self._touched = [path for path in olds | news if olds.get(path) != news.get(path)]
        self._folders = {folder for path in self._touched for folder in Path(path).parents}

    def label(self, tree: GitTree, path: str) -> str:
        """Spell a file so that the other commands take it."""
        return f"git:{tree.commit[:10]}:{path}" if tree.commit else path

    def candidates(self) -> list[PathPair]:
        """Return the models that are touched, or have a touched file in their folder."""
        olds, news = ({*filter(files.is_model_name, t.files)} for t in (self.old, self.new))
        moved = self._renames(sorted(olds - news), sorted(news - olds))
        kept = (
            path
            for path in olds & news
            if Path(path).parent in self._folders or self.new.files[path].is_link
        )
        return [
            *(PathPair(path, path) for path in kept),
            *(PathPair(path, moved.get(path, "")) for path in olds - news),
            *(PathPair("", path) for path in news - olds - set(moved.values())),
        ]

    def _renames(self, gone: list[str], come: list[str]) -> dict[str, str]:
        """Pair equal files, namesakes first, and then those that git finds alike."""
        by_blob: dict[str, list[str]] = {}
        for path in gone:
            by_blob.setdefault(self.old.files[path].blob, []).append(path)
        moved: dict[str, str] = {}
        for path in come if gone else ():
            if equal := next(filter(None, map(by_blob.get, self.new.blobs(path))), None):
                name = posixpath.basename(path)
                moved[min(equal, key=lambda old: posixpath.basename(old) != name)] = path
                equal[:] = (old for old in equal if old not in moved)
        taken = set(moved.values())
        gone, come = [p for p in gone if p not in moved], [p for p in come if p not in taken]
        if gone and come and len(gone + come) <= _MOST_LIKENED:
            moved.update(self._alike(gone, come))
        return moved

    def _alike(self, gone: list[str], come: list[str]) -> Iterator[tuple[str, str]]:
        """Yield the old and new paths of the files that git finds alike enough to be renames."""
        ask = self.old.repository.answer
        new = self.new if self.new.commit else trees.staged(self.old.repository)
        small = [
            path
            for tree, paths in ((self.old, gone), (new, come))
            for path in paths
            if path in tree.files
            and 0 < int(ask("cat-file", "-s", tree.files[path].blob) or 0) <= _LIKENED_BYTES
        ]
        command = ("diff-tree", "-r") if new.commit else ("diff-index", "--cached")
        flags = "-z", "--name-status", "-M", "--diff-filter=R"
        sides = filter(None, (self.old.commit, new.commit))
        words = ask(*command, *flags, *sides, "--", *small).split("\0")
        return ((a, b) for a, b in zip(words[1::3], words[2::3]) if a in gone and b in come)

    def _is_same_file(self, old: str | None, new: str | None) -> bool:
        return trees.is_same_file(self.old, old, self.new, new)

    def is_same_model(self, pair: PathPair) -> bool:
        """Tell whether the model's own file is the same, whatever its external data is."""
        old, new = self.old.resolve(pair.old), self.new.resolve(pair.new)
        return self._is_same_file(old, new) if old or new else self._is_same_file(*pair)

    def changed_data(self, pair: PathPair) -> list[str]:
        """Name the external data files that differ, of a model whose own file is the same."""
        try:
            named = committed.locations(self.new, pair.new, self.label(self.new, pair.new))
        except NotFetched:
            if self._may_have_other_data(pair):
                raise
            return []
        except Error:  # it was as damaged before
            return []
        sides = (self.old, pair.old), (self.new, pair.new)
        return [
            location
            for location in sorted(named)
            if not self._is_same_file(*(committed.data_path(*side, location) for side in sides))
        ]

    def _may_have_other_data(self, pair: PathPair) -> bool:
        """Guess, for a model that cannot be read, whether its external data differs.

        It may if the model has moved, or a binary file in or below its folder has changed.
        """
        folder = Path(pair.new).parent
        return folder != Path(pair.old).parent or any(
            folder in Path(path).parents and self._is_other_binary(path)
            for path in self._touched
            if not files.is_model_name(path)
        )

    @functools.cache  # noqa: B019 (it lives as long as the command)
    def _is_other_binary(self, path: str) -> bool:
        """Tell whether a file has changed, and is binary or cannot be read."""
        if self._is_same_file(self.old.resolve(path), self.new.resolve(path)):
            return False
        tree = self.new if path in self.new.files else self.old
        with tempfile.TemporaryDirectory() as scratch:
            try:
                with tree.content(tree.resolve(path) or path, Path(scratch)).open("rb") as file:
                    start = file.read(_SNIFFED_BYTES)
            except (Error, OSError):
                return True
        return b"\0" in start or start.decode(errors="replace").count("\ufffd") > len(start) / 10
