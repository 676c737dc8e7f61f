"""Copy a serialized model without its weights, by seeking through the protobuf fields."""

import functools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import IO, NamedTuple

from sphinx_onnx.model import limits
from sphinx_onnx.reading.fingerprints import fingerprints

SKIPPED_KEY, FILLING_KEY = "sphinx_onnx.skipped", "sphinx_onnx.filling"
_SMALL_BYTES = 1024
_INDEX_BYTES = 2**20  # shape inference reads 1-D integer tensors
_MASK_BYTES, _BIAS_BYTES, _ALL_MASKS_BYTES = 2**24, 2**20, 2**26
_LENGTH_DELIMITED = 2
_FIXED_BYTES = {1: 8, 5: 4}  # by wire type
_LAST_SHIFT = 63  # of the ten bytes that a varint may have

# The fields that lead to tensors, by message and number, as in onnx.proto.
_CHILDREN = {
    "model": {7: "graph", 20: "training", 25: "function"},
    "training": {1: "graph", 2: "graph"},
    "function": {7: "node"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 11: "graph", 22: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
}
_ATTRIBUTE_NAME, _ATTRIBUTE_TENSOR, _ATTRIBUTE_LISTS = 1, 5, (7, 8, 9)
_DIMS, _DATA_TYPE, _EXTERNAL_DATA, _DATA_LOCATION = 1, 2, 13, 14
_RAW_PAYLOADS = (4, 9, 10)  # their bytes are the values, so they hash alike
_VARINT_PAYLOADS = (5, 7, 11)
_INDEX_TYPES = (6, 7)
_RAW_DATA, _BOOL = 9, 9
_SHORTEST_MASK = 8
_LEADING_DIMS = re.compile(rb"(?:\x08[\x80-\xff]{,9}[\0-\x7f]){,8}")
_NODES_PER_SHAPE = 10  # layers of equal shapes fold, and each other one costs pictures
_ONES = {1: b"\0\0\x80?", 10: b"\0<", 11: b"\0\0\0\0\0\0\xf0?", 16: b"\x80?"}  # by float type

# From a tensor's external entries, its sizes and its type to its fingerprints.
ExternalDigest = Callable[[dict[str, str], list[int], int], dict[str, str]]


class Malformed(Exception):
    """The bytes are not a protobuf message."""


class Truncated(Malformed):
    """The bytes end inside a field."""


class Stripped(NamedTuple):
    data: bytes
    effort: int  # a guess at the work of drawing it, in nodes


def strip(stream: IO[bytes], size: int | None, digest: ExternalDigest | None = None) -> Stripped:
    """Return the model with large payloads marked as external.

    `size` is None for a decompressing stream. With `digest`, which hashes external data,
    each payload leaves its fingerprints behind.
    """
    walker = Walker(stream, size, digest)
    data = walker.message("model", size, 0)
    return Stripped(data, walker.nodes + _NODES_PER_SHAPE * len(walker.shapes))


def locations(stream: IO[bytes], size: int | None) -> set[str]:
    """Return the files that the model's tensors name as their external data."""
    walker = Walker(stream, size, None)
    walker.enters_all = True
    walker.message("model", size, 0)
    return walker.locations


@functools.lru_cache(maxsize=4096)  # tags and the lengths of nodes recur
def _varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def field(number: int, payload: bytes) -> bytes:
    return _varint(number << 3 | _LENGTH_DELIMITED) + _varint(len(payload)) + payload


def whole(number: int, value: int) -> bytes:
    return _varint(number << 3) + _varint(value % 2**64)


def packed(number: int, values: Sequence[int]) -> bytes:
    encoded = {value: _varint(value % 2**64) for value in set(values)}  # a forest repeats them
    return field(number, b"".join(map(encoded.__getitem__, values)))


def _is_large(length: int, dims: list[int], data_type: int) -> bool:
    is_index = len(dims) == 1 and data_type in _INDEX_TYPES
    return length > (_INDEX_BYTES if is_index else _SMALL_BYTES)


def _filling(head: bytes, data_type: int) -> bytes:
    """Return the entry that says what a payload's start is filled with."""
    one = _ONES[data_type]
    uniform = {bytes(_SMALL_BYTES): "zeros", one * (_SMALL_BYTES // len(one)): "ones"}
    return _external_entry(FILLING_KEY, uniform.get(head[:_SMALL_BYTES], "other"))


def _as_external(marks: bytes) -> bytes:
    return marks and marks + whole(_DATA_LOCATION, 1)


def _external_entry(key: str, value: str) -> bytes:
    return field(_EXTERNAL_DATA, field(1, key.encode()) + field(2, value.encode()))


class Walker:
    def __init__(self, stream: IO[bytes], size: int | None, digest: ExternalDigest | None) -> None:
        self.stream, self.size, self.digest = stream, size, digest
        self.position = self.kept = self.nodes = self.masks = 0
        self.enters_all = digest is not None  # or small messages are copied unread
        self.locations: set[str] = set()
        self.shapes: set[bytes] = set()  # of tensors, as they are encoded

    def read(self, length: int) -> bytes:
        self.kept += length
        if self.kept > limits.MAX_STRUCTURE_BYTES:
            raise limits.refusal("the model's structure", limits.MAX_STRUCTURE_BYTES, "bytes")
        data = self.stream.read(length)
        if len(data) < length:
            raise Truncated
        self.position += length
        return data

    def varint(self, first: bytes = b"") -> int:
        number = shift = 0
        while byte := first or self.stream.read(1):
            self.position += 1
            if byte[0] < 0x80:
                return number | byte[0] << shift
            if shift == _LAST_SHIFT:
                raise Malformed
            number, shift, first = number | (byte[0] & 0x7F) << shift, shift + 7, b""
        raise Truncated

    def fields(self, end: int | None) -> Iterator[tuple[int, int, int]]:
        """Yield number, wire type and value or length. The caller consumes that length."""
        while end is None or self.position < end:
            first = self.stream.read(1)
            if not first and end is None:
                return
            tag = self.varint(first)
            number, wire_type = tag >> 3, tag & 7
            if number == 0 or wire_type not in (0, 1, 2, 5):
                raise Malformed
            value = _FIXED_BYTES.get(wire_type) or self.varint()
            stop = self.position + (value if wire_type else 0)
            if end is not None and stop > end:
                raise Truncated if end == self.size else Malformed
            if self.size is None and stop > limits.MAX_DECOMPRESSED_BYTES:
                raise limits.refusal("the unpacked file", limits.MAX_DECOMPRESSED_BYTES, "bytes")
            yield number, wire_type, value

    def copy(self, number: int, wire_type: int, value: int) -> bytes:
        if wire_type == _LENGTH_DELIMITED:
            return field(number, self.read(value))
        return _varint(number << 3 | wire_type) + (
            self.read(value) if wire_type else _varint(value)
        )

    def message(self, kind: str, end: int | None, nesting: int) -> bytes:
        if nesting > limits.MAX_NESTING + 1:
            raise limits.refusal("the nesting of subgraphs", limits.MAX_NESTING, "levels")
        kept = bytearray()
        holds_weights = True
        for number, wire_type, value in self.fields(end):
            child = _CHILDREN[kind].get(number) if wire_type == _LENGTH_DELIMITED else None
            if child == "node":
                self.nodes += 1
                if self.nodes > limits.MAX_NODES:
                    raise limits.refusal("the model", limits.MAX_NODES, "nodes")
            if kind == "attribute" and number == _ATTRIBUTE_TENSOR and not holds_weights:
                child = None  # a tree's thresholds, say, which are shown
            if child is None or (value <= _SMALL_BYTES and not self.enters_all):
                copied = self.copy(number, wire_type, value)
                kept += copied
                if kind == "attribute" and number == _ATTRIBUTE_NAME:
                    holds_weights = copied[2:] == b"value"
                if kind == "attribute" and number in _ATTRIBUTE_LISTS and end is not None:
                    kept += self.read(end - self.position)
                inner = copied[len(copied) - value :] if child else b""
            elif child == "tensor":
                kept += field(number, inner := self.tensor(self.position + value))
            else:
                inner = self.message(child, self.position + value, nesting + (child == "graph"))
                kept += field(number, inner)
            if child == "tensor" and (dims := _LEADING_DIMS.match(inner)):
                self.shapes.add(dims[0])
        return bytes(kept)

    def mask_or_head(self, dims: list[int], data_type: int, length: int) -> bytes:
        """Read all of a payload if it may be a mask or a bias of attention, or else its start.

        Those are square. A mask has two values in its first row, and a bias has a batch of one.
        """
        is_square = len(dims) > 1 and dims[-1] == dims[-2] >= _SHORTEST_MASK
        width = is_square and length // max(1, math.prod(dims))
        if not width or length > min(_MASK_BYTES, _ALL_MASKS_BYTES - self.masks):
            return b""
        head = self.stream.read(width * _SHORTEST_MASK)
        self.position += len(head)
        is_mask = len({head[k : k + width] for k in range(0, len(head), width)}) == 2
        if is_mask or data_type == _BOOL or (dims[0] == 1 and length <= _BIAS_BYTES):
            self.masks += length
            return head + self.read(length - len(head))
        return head

    def large_payload(
        self, number: int, length: int, dims: list[int], data_type: int
    ) -> tuple[bytes, bytes]:
        """Return the field if it is kept, and else the entries that stand in for it."""
        head = self.mask_or_head(dims, data_type, length) if number == _RAW_DATA else b""
        if len(head) == length:
            return field(number, head), b""
        marks = b""
        # A norm's weights are vectors, and a state leads with a batch or with its directions.
        if number in _RAW_PAYLOADS and data_type in _ONES and (len(dims) < 2 or dims[0] <= 2):
            head += self.read(max(0, _SMALL_BYTES - len(head)))
            marks = _filling(head, data_type)
        rest = length - len(head)
        if not self.digest:
            self.stream.seek(rest - 1, 1)
            self.position += rest - 1
            self.read(1)  # a seek past the end succeeds; a read does not
            return b"", marks + _external_entry(SKIPPED_KEY, str(length))
        try:
            found = fingerprints(self.stream, length, dims, data_type, head)
        except EOFError:
            raise Truncated from None
        self.position += rest
        return b"", marks + b"".join(_external_entry(*entry) for entry in found.items())

    def raw_data(self, span: range, dims: list[int], data_type: int) -> bytes:
        """Return the fields of a tensor for its values, which lie anywhere in the stream."""
        self.position = self.stream.seek(span.start)
        if not _is_large(len(span), dims, data_type):
            return field(_RAW_DATA, self.read(len(span)))
        kept, marks = self.large_payload(_RAW_DATA, len(span), dims, data_type)
        return kept + _as_external(marks)

    def tensor(self, end: int) -> bytes:
        kept, marks = bytearray(), bytearray()
        dims: list[int] = []
        data_type = 0
        external: dict[str, str] = {}
        for number, wire_type, value in self.fields(end):
            dims += [value] * (number == _DIMS)
            data_type = value if number == _DATA_TYPE else data_type
            is_payload = number in _RAW_PAYLOADS or (number in _VARINT_PAYLOADS and not self.digest)
            if is_payload and wire_type and _is_large(value, dims, data_type):
                values, entries = self.large_payload(number, value, dims, data_type)
                kept += values
                marks += entries
            elif number == _EXTERNAL_DATA and wire_type == _LENGTH_DELIMITED:
                entry = {
                    n: self.read(length)
                    for n, kind, length in self.fields(self.position + value)
                    if kind
                }
                key, text = (entry.get(n, b"").decode(errors="replace") for n in (1, 2))
                external[key] = text
                if not key.startswith("sphinx_onnx."):  # a file cannot vouch for its own values
                    kept += _external_entry(key, text)
            else:
                kept += self.copy(number, wire_type, value)
        if "location" in external:
            self.locations.add(external["location"])
            found = self.digest(external, dims, data_type) if self.digest else {}
            marks += b"".join(_external_entry(*entry) for entry in found.items())
        return bytes(kept) + _as_external(bytes(marks))
