"""The two sides of a file that git hands to a diff driver."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from sphinx_onnx.git import lfs, trees
from sphinx_onnx.git.repository import Repository
from sphinx_onnx.git.trees import GitTree
from sphinx_onnx.reading import committed, files
from sphinx_onnx.reading.source import NO_MODEL, Source

_BLOB, _MODE = re.compile(r"[0-9a-f]{40,64}|\."), re.compile(r"[0-7]{6}|\.")


class GitSide(NamedTuple):
    path: str  # from the repository's root
    file: str  # the working file, or a temporary one
    blob: str
    mode: str

    @property
    def is_link(self) -> bool:
        return self.mode == "120000"


def split(words: Sequence[str]) -> tuple[Sequence[str], tuple[GitSide, GitSide] | None]:
    """Return the words before git's own, and the sides. Those are None if git gave no sides."""
    for count in (7, 9):
        given = words[-count:]
        if len(given) == count and all(
            _BLOB.fullmatch(given[k]) and _MODE.fullmatch(given[k + 1]) for k in (2, 5)
        ):
            new_path = given[7 if count == 9 else 0]
            return words[:-count], (GitSide(given[0], *given[1:4]), GitSide(new_path, *given[4:7]))
    return words, None


def source_of(side: GitSide, label: str) -> Source:
    """Read one side's model, with its external data if only one version of that can be meant."""
    file = Path(side.file)
    if files.is_null(side.file):
        return NO_MODEL
    with committed.reading(label):
        file = lfs.content_of(file, Repository(Path())) if lfs.is_pointer(file) else file
    if not side.blob.strip("0"):  # the working file
        return files.read(file, side.path, label, files.beside(Path(side.file), {}))
    named = sorted(files.locations(file, side.path, label))
    found = list(_trees_with(side, named)) if named else []
    if found and all(
        _is_same_data(found[0], t, side.path, name) for t in found[1:] for name in named
    ):
        return committed.with_data(file, side.path, label, found[0])
    source = files.read(file, side.path, label, files.nowhere)
    if not found:
        return source
    cause = f"the external data of {files.quoted(label)} has several versions"
    cause += ", and git does not tell a diff driver which is meant"
    remedy = "compare the weights with 'sphinx-onnx review' or with git:REVISION:PATH"
    return dataclasses.replace(source, troubles=(f"{cause}; {remedy}",))


def _trees_with(side: GitSide, named: Sequence[str]) -> Iterator[GitTree]:
    """Yield each commit, index or working tree that has this side's model and some of its data.

    Git gives a diff driver a blob and no revision, so any of them may be meant.
    """
    repository = Repository(Path())
    data = (committed.data_name(side.path, location) for location in named)
    paths = [side.path, *(path for path in data if not re.match(r"/|\.\.(/|$)|.*\0", path))]
    commits = repository.output("rev-list", "--all", "--full-history", "--", *paths).split()
    found = [trees.committed(repository, commit, paths) for commit in commits]
    if repository.has_working_tree:
        found += trees.staged(repository), trees.WorkingTree(repository)
    for tree in found:
        has_data = any(committed.data_path(tree, side.path, location) for location in named)
        if side.path in tree.files and has_data and side.blob in tree.blobs(side.path):
            yield tree


def _is_same_data(first: GitTree, second: GitTree, model: str, location: str) -> bool:
    old, new = (committed.data_path(tree, model, location) for tree in (first, second))
    return trees.is_same_file(first, old, second, new)


def link_text(side: GitSide) -> str:
    """Describe a side where one is a link. For that, git's file holds the link's target."""
    if side.is_link:
        return f"a link to {files.quoted(Path(side.file).read_text(errors='replace'))}"
    return "no file" if files.is_null(side.file) else "a file"
