"""Read a FlatBuffer that may be damaged. The flatbuffers package checks nothing itself."""

import mmap
import struct
from collections.abc import Iterator
from typing import Any

import flatbuffers.table

from sphinx_onnx.model import limits

_WORD = 4  # the bytes of an offset or a length
_MOST_REPETITION = 256  # of a file's bytes in its strings, which tables may share


class Damaged(Exception):
    """An offset or a length leads where it cannot."""


class Buffer:
    """Counts what is read, as parts that overlap could make a small file endless."""

    def __init__(self, content: bytes | mmap.mmap) -> None:
        self.content, self.size = content, len(content)
        self._claimed = self._copied = 0

    def root(self) -> "FlatTable":
        return FlatTable(self, self.follow(0))

    def number(self, code: str, position: int) -> Any:
        """`code` is the letter that `struct` has for the type."""
        if not 0 <= position <= self.size - struct.calcsize(code):
            raise Damaged
        return struct.unpack_from(f"<{code}", self.content, position)[0]

    def follow(self, position: int) -> int:
        """Return where the offset at a position leads, which is always onward."""
        if (offset := self.number("I", position)) < _WORD or (position + offset) % _WORD:
            raise Damaged
        return int(position + offset)

    def claim(self, span: range) -> range:
        """Note bytes that belong to one table or list alone."""
        self._claimed += span.stop - span.start
        if span.stop > self.size or self._claimed > self.size:
            raise Damaged
        return span

    def count_copy(self, length: int) -> None:
        self._copied += length
        if self._copied > _MOST_REPETITION * self.size:
            raise Damaged
        if self._copied > limits.MAX_STRUCTURE_BYTES:
            raise limits.refusal("the model's structure", limits.MAX_STRUCTURE_BYTES, "bytes")

    def copy(self, span: range) -> bytes:
        self.count_copy(span.stop - span.start)
        return self.content[span.start : span.stop]

    def items(self, position: int, width: int) -> range:
        """Return the position of each item of the list that starts at a position."""
        start = position + _WORD
        return range(start, start + width * self.number("I", position), width)

    def string(self, position: int, is_binary: bool) -> bytes:
        """A zero ends it. One before that means a damaged length, unless it may hold any bytes."""
        span = self.items(position, 1)
        if self.number("B", span.stop):
            raise Damaged
        if self.content.find(b"\0", span.start, span.stop) < 0:
            return self.copy(span)
        if not is_binary:
            raise Damaged
        return self.copy(self.claim(span))


class FlatTable:
    """Its fields go by number. One that is absent is zero, or empty."""

    def __init__(self, buffer: Buffer, position: int) -> None:
        index = position - buffer.number("i", position)  # where it lists its fields' places
        index_size, own_size = buffer.number("H", index), buffer.number("H", index + 2)
        if min(index_size, own_size) < _WORD or index_size % 2 or index + index_size > buffer.size:
            raise Damaged
        buffer.claim(range(position, position + _WORD))
        self.buffer, self._size = buffer, own_size
        self._table = flatbuffers.table.Table(buffer.content, position)

    def _position(self, field: int) -> int:
        if (offset := self._table.Offset(4 + 2 * field)) >= self._size:
            raise Damaged
        return int(offset and self._table.Pos + offset)

    def _target(self, field: int) -> int:
        return (position := self._position(field)) and self.buffer.follow(position)

    def number(self, field: int, code: str) -> Any:
        return (position := self._position(field)) and self.buffer.number(code, position)

    def string(self, field: int, is_binary: bool = False) -> bytes:
        return self.buffer.string(target, is_binary) if (target := self._target(field)) else b""

    def table(self, field: int) -> "FlatTable | None":
        return FlatTable(self.buffer, target) if (target := self._target(field)) else None

    def items(self, field: int, width: int) -> range:
        """Return the positions of a list's items, without reading them. Ask once for each list."""
        target = self._target(field)
        return self.buffer.claim(self.buffer.items(target, width)) if target else range(0)

    def strings(self, field: int, is_binary: bool = False) -> list[bytes]:
        targets = map(self.buffer.follow, self.items(field, _WORD))
        return [self.buffer.string(target, is_binary) for target in targets]

    def tables(self, field: int) -> Iterator["FlatTable"]:
        return (FlatTable(self.buffer, self.buffer.follow(at)) for at in self.items(field, _WORD))
