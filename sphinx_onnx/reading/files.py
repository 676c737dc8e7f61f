"""Files and bytes become a Source, without onnx."""

import contextlib
import dataclasses
import functools
import gzip
import io
import mmap
import os
import re
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, TypeGuard, cast

from sphinx_onnx.cache import Cache, key_of
from sphinx_onnx.diagnostics import Error, Subtype, own_bugs, shorten
from sphinx_onnx.git import lfs
from sphinx_onnx.model import limits
from sphinx_onnx.reading import file_states, paths, wire
from sphinx_onnx.reading.file_states import FileQuery, Seen
from sphinx_onnx.reading.fingerprints import fingerprints
from sphinx_onnx.reading.source import Source
from sphinx_onnx.version import code_digest

_EXPORT = "export the model with torch.onnx.export"
# How other files start, what they are, and what to do.
_OTHER_FORMATS = (
    (rb".{,3}version https://git-lfs", "a Git LFS pointer, not the model", "run 'git lfs pull'"),
    (
        rb".{4}TFL3",
        "a TensorFlow Lite model",
        "convert it with 'python -m tf2onnx.convert --tflite'",
    ),
    (rb"PK\x03\x04", "a zip archive, such as a PyTorch or Keras file", f"unpack it, or {_EXPORT}"),
    (rb"\x80[\x02-\x05]", "a pickle, such as a PyTorch checkpoint", _EXPORT),
    (rb'.{4}\0{4}\{\s*"', "a safetensors file, which has weights but no graph", _EXPORT),
    (rb"GGUF", "a GGUF file, which has weights but no graph", "export the model to ONNX"),
    (rb"\x89HDF", "an HDF5 file, such as a Keras model", "convert it with tf2onnx"),
)
_TEXT_FORMATS = {
    **dict.fromkeys((".txtpb", ".textproto", ".prototxt", ".pbtxt"), "textproto"),
    **dict.fromkeys((".json", ".onnxjson"), "json"),
    **dict.fromkeys((".onnxtxt", ".onnxtext"), "onnxtxt"),
}
_ENDINGS = (".onnx", ".onnx.gz", ".onnxtxt", ".onnxtext", ".onnxjson", ".ort")
_ORT = re.compile(rb"..\0\0ORTM", re.DOTALL)  # in protobuf, a producer's name may stand there
Locate = Callable[[str], Path | None]  # from a model's name for its external data to that file


def is_null(path: "str | os.PathLike[str]") -> bool:
    return os.fsdecode(path) in ("/dev/null", os.devnull)


def is_model_name(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(_ENDINGS)


def quoted(spelt: str) -> str:
    return f"'{shorten(spelt, 200)}'"


def is_path(value: object) -> "TypeGuard[str | os.PathLike[str]]":
    """Tell a path from a model, which may be a string of ONNX text."""
    return isinstance(value, os.PathLike) or (isinstance(value, str) and "=>" not in value)


def name_of(files: Iterable[Path]) -> str:
    """Name a model, or a pair of them, after its file."""
    stems = (Path(path.name.removesuffix(".gz")).stem for path in files)
    return "-".join(stems) or "model"


@own_bugs()
def from_file(path: Path, label: str = "", hash_weights: bool = False) -> Source:
    spelt = label or str(path)
    seen: Seen = {}
    with _explained(quoted(spelt)):
        paths.require_file(path, spelt, _ENDINGS)
    source = read(path, path.name, spelt, beside(path, seen) if hash_weights else None)
    return dataclasses.replace(source, seen=seen)


def read(file: Path, name: str, spelt: str, locate: Locate | None) -> Source:
    """`name` gives the format, and `spelt` is for messages. With `locate`, weights are hashed."""
    label = quoted(spelt)
    with _opened(file, name, label) as (stream, size):
        if text_format := _text_format(name):
            return _read_text(stream, text_format, label)
        return _strip(stream, size, label, locate)


def locations(file: Path, name: str, spelt: str) -> set[str]:
    """Return the names that a model has for its external data files, without reading weights."""
    with _opened(file, name, quoted(spelt)) as (stream, size):
        return set() if _text_format(name) or _is_ort(stream) else wire.locations(stream, size)


def _text_format(name: str) -> str | None:
    return _TEXT_FORMATS.get(Path(name.lower().removesuffix(".gz")).suffix)


@contextlib.contextmanager
def _opened(file: Path, name: str, label: str) -> Iterator[tuple[IO[bytes], int | None]]:
    """Yield the unpacked content, and its size if that is known."""
    with _explained(label), file.open("rb") as raw:
        _refuse_other_formats(raw.read(64), label)
        raw.seek(0)
        if name.lower().endswith(".gz"):
            yield cast(IO[bytes], gzip.GzipFile(fileobj=raw)), None
        else:
            yield raw, file.stat().st_size


@contextlib.contextmanager
def _explained(label: str) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        message = f"{label} is not a whole gzip file ({error}); compress the model again"
        raise Error(Subtype.LOAD, message) from None
    except OSError as error:
        message = f"{label} cannot be read ({error.strerror}); check the path and its permissions"
        raise Error(Subtype.LOAD, message) from None
    except wire.Truncated:
        message = f"{label} is truncated, or holds no ONNX model; copy or export it again"
        raise Error(Subtype.LOAD, message) from None
    except wire.Malformed:
        message = (
            f"{label} holds no ONNX model; export it again or, if it is text, "
            "name it .onnxtxt, .json or .textproto"
        )
        raise Error(Subtype.LOAD, message) from None


def _refuse_other_formats(start: bytes, label: str) -> None:
    for pattern, what, remedy in _OTHER_FORMATS:
        if re.match(pattern, start, re.DOTALL):
            raise Error(Subtype.LOAD, f"{label} is {what}; {remedy}")


def from_file_cached(cache: Cache, path: Path, label: str, hash_weights: bool) -> Source:
    """Spare the walk through a protobuf file that has not been touched since the last one."""
    stamp = file_states.stamp_of(path)
    key = key_of("file", str(path), stamp, hash_weights, code_digest())
    if (data := cache.get(key)) is not None:
        return Source(data, label=f"'{label}'")
    is_settled = stamp and stamp.is_settled
    source = from_file(path, label, hash_weights)
    if is_settled and source.format == "protobuf" and not source.seen:
        cache.put(key, source.data)
    return source


@own_bugs()
def from_bytes(data: bytes, hash_weights: bool = False) -> Source:
    with _explained(label := "the value"):
        return _strip(io.BytesIO(data), len(data), label, nowhere if hash_weights else None)


def nowhere(location: str) -> None:
    """Locate no external data."""


def _read_text(stream: IO[bytes], text_format: str, label: str) -> Source:
    data = stream.read(limits.MAX_TEXT_BYTES + 1)
    if len(data) > limits.MAX_TEXT_BYTES:
        raise limits.refusal(f"the text of {label}", limits.MAX_TEXT_BYTES, "bytes")
    return Source(data, text_format, label)


def beside(model: Path, seen: Seen) -> Locate:
    """Locate external data in a model's folder, and note in `seen` what was looked at."""
    return functools.cache(functools.partial(_beside, model, seen))  # tensors share files


def _beside(model: Path, seen: Seen, location: str) -> Path | None:
    folder = model.parent
    path = (folder / location).resolve()
    named = Path(os.path.normpath(folder / location))
    if named.is_relative_to(os.path.normpath(folder)):
        look = FileQuery("stamp", str(named))
        seen.setdefault(look, file_states.state_of(look))
        # In Hugging Face's cache, the model and its data are both links into one folder.
        if model.is_symlink() and path.parent == model.resolve().parent and path.is_file():
            return path
    return path if path.is_relative_to(folder.resolve()) and path.is_file() else None


def _strip(stream: IO[bytes], size: int | None, label: str, locate: Locate | None) -> Source:
    digest = functools.partial(_hash_external, locate) if locate else None
    if _is_ort(stream):
        return Source(_strip_ort(stream, size, label, digest), label=label)
    data, effort = wire.strip(stream, size, digest)
    return Source(data, label=label, effort=effort)


def _is_ort(stream: IO[bytes]) -> bool:
    start = stream.read(8)
    stream.seek(0)
    return bool(_ORT.match(start))


def _strip_ort(
    stream: IO[bytes], size: int | None, label: str, digest: wire.ExternalDigest | None
) -> bytes:
    from sphinx_onnx.reading import flat, ort  # flatbuffers imports NumPy

    try:
        with _in_any_order(stream, size) as (content, seekable):
            return ort.strip(content, seekable, digest)
    except flat.Damaged:
        message = f"{label} is a truncated or damaged .ort file; copy or convert it again"
    except ort.TooNew:
        message = f"{label} is in a newer .ort format; name the .onnx file that it was made from"
    raise Error(Subtype.LOAD, message)


@contextlib.contextmanager
def _in_any_order(
    stream: IO[bytes], size: int | None
) -> Iterator[tuple[bytes | mmap.mmap, IO[bytes]]]:
    """Yield the content without loading it, and a stream of it that is quick to seek in."""
    if isinstance(stream, io.BytesIO):
        yield stream.getvalue(), stream
    elif size is not None:
        with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
            yield content, stream
    else:
        with tempfile.TemporaryFile() as unpacked:
            while chunk := stream.read(2**20):
                if unpacked.tell() + len(chunk) > (most := limits.MAX_DECOMPRESSED_BYTES):
                    raise limits.refusal("the unpacked file", most, "bytes")
                unpacked.write(chunk)
            unpacked.flush()
            with _in_any_order(unpacked, unpacked.tell()) as both:
                yield both


def _hash_external(
    locate: Locate, entry: dict[str, str], dims: list[int], data_type: int
) -> dict[str, str]:
    try:
        if not (path := locate(entry["location"])) or lfs.is_pointer(path):
            return {}
        with path.open("rb") as file:
            offset = file.seek(int(entry.get("offset", 0)))
            length = int(entry.get("length", path.stat().st_size - offset))
            return fingerprints(file, length, dims, data_type) if length >= 0 else {}
    except (OSError, ValueError, OverflowError, EOFError):
        return {}  # the diff then says that these values were not compared
