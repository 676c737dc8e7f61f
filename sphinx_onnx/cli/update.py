"""The command `update`, which keeps the marked regions of Markdown files current."""

import argparse
import collections
import contextlib
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from sphinx_onnx.cli import console, parsing, views
from sphinx_onnx.cli.regions import MarkedFile
from sphinx_onnx.commands import COMMANDS
from sphinx_onnx.diagnostics import Bug, Error, Subtype, printable, shorten
from sphinx_onnx.jobs.documents import Document, document_of
from sphinx_onnx.output.engine import Engine
from sphinx_onnx.output.markdown import Site
from sphinx_onnx.reading import committed, paths
from sphinx_onnx.results import content_of, write_files
from sphinx_onnx.snippets.cells import split_script

_SUFFIXES = (".md", ".markdown")
_ALLOWED = (*COMMANDS, "table")
_CONTINUED = re.compile(r"(?<!\\)\\[ \t]*$", re.MULTILINE)  # a line that goes on, as in a shell


def run(arguments: argparse.Namespace) -> int:
    """Write whatever is out of date, or with `--check` name it and return 1.

    Nothing is written until every region of every file has been made.
    """
    wanted: dict[Path, bytes] = {}
    read: dict[Path, bytes] = {}
    for typed in arguments.files:
        path, data = _read(paths.user_path(typed))
        read[path] = data
        for each, content in _current(path, data, typed, arguments.site).items():
            if wanted.setdefault(each, content) != content:
                raise _taken(_spelt(each))
    if edited := [path for path, data in read.items() if content_of(path) != data]:
        raise Error(Subtype.OUTPUT, f"'{_spelt(edited[0])}' changed meanwhile; run this again")
    stale = {path: content for path, content in wanted.items() if content_of(path) != content}
    if not arguments.check:
        write_files(stale, makes_folders=True)
    for path in stale:
        console.show(f"{'out of date' if arguments.check else 'wrote'}: {_spelt(path)}\n")
    if not (arguments.check and stale):
        return 0
    console.say("note", "run this command without --check, and commit what it writes")
    return 1


def _spelt(path: Path) -> str:
    return printable(str(path.relative_to(Path.cwd()) if Path.cwd() in path.parents else path))


def _taken(name: str) -> Error:
    return Error(Subtype.OUTPUT, f"two figures would be saved as '{name}'; give one another -o")


def _read(typed: Path) -> tuple[Path, bytes]:
    """Return a file's real path, so that a link to it stays one, and its content."""
    try:
        paths.require_file(typed, str(typed), _SUFFIXES)
        if typed.suffix.lower() not in _SUFFIXES:
            raise Error(Subtype.OPTION, f"'{typed}' is not Markdown; give a file that ends in .md")
        return typed.resolve(), typed.read_bytes()
    except OSError as error:
        message = f"'{typed}' cannot be read ({error.strerror}); check its permissions"
        raise Error(Subtype.LOAD, message) from None


@contextlib.contextmanager
def _located(label: str) -> Iterator[None]:
    """Start an error's message with its file, and its line if it knows one."""
    try:
        yield
    except Bug:
        raise
    except Error as error:
        line = f":{error.line}" if error.line else ""
        raise Error(error.subtype, f"{label}{line}: {error.told('command')}") from None


@contextlib.contextmanager
def _inside(folder: Path) -> Iterator[None]:
    before = Path.cwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)


def _current(path: Path, data: bytes, label: str, site: Site) -> dict[Path, bytes]:
    """Return what a file's pictures and then the file itself should hold."""
    with _located(label):
        marked = MarkedFile(data)
    if not marked.regions:
        example = "<!-- sphinx-onnx dot model.onnx --> and <!-- /sphinx-onnx -->"
        console.say("warning", f"{printable(label)} has no region; mark one with {example}")
    texts, files = [], dict[Path, bytes]()
    stems = _Stems(path)
    for opening, _ in marked.regions:
        place = f"{label}:{opening.first + 1}"
        with _located(place), _inside(path.parent):
            text, pictures = _document(_parsed(opening.words), stems, site, place)
            for name, content in pictures.items():
                if files.setdefault(path.parent / name, content) != content:
                    raise _taken(name)
        texts.append(text)
    with _located(label):
        return files | {path: marked.filled(texts)}


def _parsed(typed: str) -> argparse.Namespace:
    """Return the command of a marker. Raise if it asks for more than a picture or a text."""
    try:
        words = shlex.split(_CONTINUED.sub(" ", typed))
    except ValueError as error:
        cause = f"the marker cannot be read ({str(error).lower()})"
        raise Error(Subtype.OPTION, f"{cause}; quote its words as in a shell") from None
    if not words or words[0] not in _ALLOWED:
        cause = f"a marker cannot run '{shorten(words[0], 60)}'" if words else "the marker is empty"
        raise Error(Subtype.OPTION, f"{cause}; start it with one of {', '.join(_ALLOWED)}")
    arguments = argparse.Namespace()
    parsing.parse(words, arguments, in_marker=True)
    for model in arguments.models:
        if split_script(model) and not committed.address_of(model):
            cause = f"'{shorten(model, 200)}' is a script, and update runs none"
            raise Error(Subtype.SNIPPET, f"{cause}; save its model, and name that file")
    return arguments


class _Stems:
    """Names the pictures of one file, by paths from its folder and without their endings."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._counts: collections.Counter[str] = collections.Counter()

    def default(self, subject: str) -> str:
        """Name a figure after its models, so that other regions may come and go."""
        name = re.sub(r"[\W_]+", "-", subject.lower())[:60].strip("-") or "model"
        self._counts[name] += 1
        number = f".{self._counts[name]}" if self._counts[name] > 1 else ""
        return f"{self._path.stem}-{name}{number}"

    def given(self, output: Path) -> str:
        if output.suffix.lower() != ".svg":
            raise Error(Subtype.OUTPUT, "in a marker, -o names the pictures; end the name in .svg")
        folder, root = Path(os.path.realpath(output.parent)), self._path.parent
        if not folder.is_relative_to(root):
            cause = f"'{shorten(str(output), 200)}' is not below the folder of {self._path.name}"
            raise Error(Subtype.OUTPUT, f"{cause}; give -o a path that is")
        return (folder / output.stem).relative_to(root).as_posix()


def _document(arguments: argparse.Namespace, stems: _Stems, site: Site, place: str) -> Document:
    stem = stems.given(arguments.output) if arguments.output else ""
    with views.working(arguments.command, arguments.models, f"{place}: "):
        result = views.result_of(arguments, arguments.models, ".svg" if stem else ".md", Engine())
        if lost := result.product.data.get("left_out"):
            cause = f"model '{shorten(lost[0], 80)}' cannot be read, and would lose its row"
            raise Error(Subtype.LOAD, f"{cause}; mend it, or leave it out of the marker")
        if not result.request.draws and stem:
            raise Error(Subtype.OUTPUT, "-o names pictures, and this region has none; leave it out")
        if result.request.draws:
            stem = stem or stems.default(result.request.name)
        return document_of(result, stem, site)
