"""What the models of one table are called."""

import collections
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from sphinx_onnx.git.repository import Repository
from sphinx_onnx.reading import file_states, files
from sphinx_onnx.reading.committed import Address


def working_path(address: Address) -> Path:
    """Return where the working tree has a committed file, or would have it."""
    folder = address.folder
    if not address.path.startswith(("./", "../")):
        folder = folder.joinpath(*[".."] * Repository(folder).prefix.count("/"))
    return Path(file_states.full_path(folder / address.path))


def at_revision(path: Path, revision: str) -> Path:
    """Return a path that tells a committed file from its other versions."""
    return path.parent / (revision or "staged") / path.name


def names_of(paths: Sequence[Path]) -> list[str]:
    """Name each model after its file or, where files are named alike, after what tells them apart.

    So `a/model.onnx` and `b/model.onnx` are `a` and `b`. Only twins keep their suffixes.
    """
    names = [files.name_of([path]) for path in paths]
    if len({(name, path.parent) for name, path in zip(names, paths)}) > len(set(names)):
        names = _distinctive([(*path.parent.parts, name) for name, path in zip(names, paths)])
    counts = collections.Counter(names)
    suffixes = (path.name.removeprefix(files.name_of([path])) for path in paths)
    return [name + suffix * (counts[name] > 1) for name, suffix in zip(names, suffixes)]


def _distinctive(paths: Sequence[tuple[str, ...]]) -> list[str]:
    """Leave out the parts that all start or end with, but keep one of each."""
    room = min(map(len, paths)) - 1
    start = min(room, _shared(paths))
    end = min(room - start, _shared([parts[::-1] for parts in paths]))
    return [str(PurePosixPath(*parts[start : len(parts) - end])) for parts in paths]


def _shared(paths: Sequence[tuple[str, ...]]) -> int:
    """Count the first parts that are the same in all."""
    return [*(len(set(parts)) > 1 for parts in zip(*paths)), True].index(True)
