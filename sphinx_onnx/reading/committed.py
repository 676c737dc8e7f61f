"""Models as git has them, with their external data: `git:REVISION:PATH`."""

import contextlib
import dataclasses
import functools
import posixpath
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sphinx_onnx.cache import Cache, key_of
from sphinx_onnx.diagnostics import Error, Subtype, own_bugs, shorten, suggest
from sphinx_onnx.git import trees
from sphinx_onnx.git.repository import NotFetched, Repository
from sphinx_onnx.git.trees import GitTree
from sphinx_onnx.reading import files
from sphinx_onnx.reading.file_states import FileQuery
from sphinx_onnx.reading.source import Source
from sphinx_onnx.version import code_digest

_ADDRESS = re.compile(r"git:((?:\{[^{}]*\}|[^:{])*):(.+)", re.DOTALL)  # braces may hold a colon


class Address(NamedTuple):
    folder: Path  # where git is asked, and where a path with ./ starts
    revision: str  # empty for the index
    path: str

    @property
    def look(self) -> FileQuery:
        return FileQuery("revision", str(self.folder), self.revision)

    def __str__(self) -> str:
        return f"git:{self.revision}:{self.path}"


def address_of(model: object, folder: Path = Path()) -> Address | None:
    """Return None for any other kind of source."""
    if not (isinstance(model, str) and re.match("git:(?!//)", model)):
        return None
    if not (found := _ADDRESS.fullmatch(model)):
        cause = f"'{shorten(model, 200)}' names no file"
        raise Error(Subtype.LOAD, f"{cause}; write git:REVISION:PATH, as in git:HEAD:net.onnx")
    return Address(folder, found[1].strip(), found[2])


@own_bugs()
def from_address(cache: Cache, address: Address, hash_weights: bool) -> Source:
    repository, label = Repository(address.folder), str(address)
    commit = address.revision and repository.commit(address.revision)
    start = repository.prefix if address.path.startswith(("./", "../")) else ""
    path = posixpath.normpath(start + address.path)
    key = key_of("committed", commit, path, hash_weights, code_digest())
    if (data := cache.get(key)) is not None:
        return Source(data, label=files.quoted(label))
    with reading(label):
        tree = trees.committed(repository, commit) if commit else trees.staged(repository)
        is_absent = path not in tree.files and not tree.resolve(path)
    if is_absent:
        models = [name for name in tree.files if files.is_model_name(name)]
        remedy = "give its path from the repository's root, or from here with ./"
        remedy += f"; {suggest(repository.prefix + path, models)}" if models else ""
        raise Error(Subtype.LOAD, f"{files.quoted(label)} is no file of that revision; {remedy}")
    source = from_tree(tree, path, label, hash_weights)
    if commit and source.format == "protobuf" and not source.troubles:
        cache.put(key, source.data)
    return source


@contextlib.contextmanager
def reading(label: str) -> Iterator[None]:
    """Say which file git's trouble is about."""
    try:
        yield
    except NotFetched as error:
        raise NotFetched(f"{files.quoted(label)} cannot be read: {error}") from None
    except OSError as error:
        cause = f"{files.quoted(label)} cannot be read ({error.strerror})"
        raise Error(Subtype.LOAD, f"{cause}; check it, and the temporary folder") from None


@contextlib.contextmanager
def _on_disk(tree: GitTree, path: str, label: str) -> Iterator[Path]:
    with reading(label), tempfile.TemporaryDirectory() as scratch:
        if not (found := tree.resolve(path)):
            cause = f"{files.quoted(label)} is a link to no file of the repository"
            raise Error(Subtype.LOAD, f"{cause}; commit the model itself")
        yield tree.content(found, Path(scratch))


def from_tree(tree: GitTree, path: str, label: str, hash_weights: bool) -> Source:
    with _on_disk(tree, path, label) as file:
        if not hash_weights:
            return files.read(file, path, label, None)
        return with_data(file, path, label, tree)


def locations(tree: GitTree, path: str, label: str) -> set[str]:
    """Return the names that a model has for its external data files."""
    with _on_disk(tree, path, label) as file:
        return files.locations(file, path, label)


def data_path(tree: GitTree, model: str, location: str) -> str | None:
    """Find a model's external data, which must be in its own folder."""
    found = None if posixpath.isabs(location) else tree.resolve(data_name(model, location))
    folders = (posixpath.dirname(each) for each in (model, tree.resolve(model) or model))
    return found if found and any(Path(found).is_relative_to(each) for each in folders) else None


def data_name(model: str, location: str) -> str:
    """Return the path in a tree that a model means by `location`."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(model), location))


def with_data(file: Path, path: str, label: str, tree: GitTree) -> Source:
    """Read the model in `file`, and hash the weights that it has at `path` of a tree."""
    troubles, absent = [], []
    with reading(label), tempfile.TemporaryDirectory() as scratch:

        @functools.cache  # thousands of tensors may share one file
        def locate(location: str) -> Path | None:
            data = f"{files.quoted(location)}, the external data of {files.quoted(label)},"
            try:
                if found := data_path(tree, path, location):
                    return tree.content(found, Path(scratch))
                absent.append(location)
            except (Error, OSError) as error:
                troubles.append(f"{data} cannot be read: {error}")
            return None

        source = files.read(file, path, label, locate)
    return dataclasses.replace(source, troubles=tuple(troubles[:1]), absent=tuple(absent))
