"""Turn ONNX Runtime's .ort format into a serialized model without its weights.

Numbers given to a `FlatTable` are those of the runtime's ort.fbs; all others are onnx.proto's.
What the runtime writes in no fixed order is sorted, so that equal models give equal bytes.
"""

import mmap
import struct
from collections.abc import Iterable, Sequence
from typing import IO, NamedTuple

from sphinx_onnx.model import limits
from sphinx_onnx.model.walks import postorder
from sphinx_onnx.reading import wire
from sphinx_onnx.reading.flat import Buffer, Damaged, FlatTable

_NEWEST_VERSION = 6
_MOST_AXES = 1024
_AT_ONCE = 2**16  # of a long list's numbers
_FLOAT, _INT, _STRING, _TENSOR, _GRAPH, _FLOATS, _INTS, _STRINGS, _TENSORS, _GRAPHS = range(1, 11)
_FLOAT_TAG = bytes([2 << 3 | 5])


class TooNew(Exception):
    """The file is of a later version of the format."""


class _OrtNode(NamedTuple):
    message: bytes
    reads: list[bytes]  # with what its subgraphs capture
    outputs: list[bytes]


def strip(
    content: bytes | mmap.mmap, stream: IO[bytes], digest: wire.ExternalDigest | None = None
) -> bytes:
    """Return what `wire.strip` would of the same model. `stream` has the same `content`."""
    root = Buffer(content).root()
    if not (version := root.string(0)).isdigit() or len(version) > 3:
        raise Damaged
    if int(version) > _NEWEST_VERSION:
        raise TooNew
    walker = wire.Walker(stream, len(content), digest)
    return _Translator(walker).model(_needed(root.table(1)))


def _needed(table: FlatTable | None) -> FlatTable:
    if table is None:
        raise Damaged
    return table


def _each(number: int, payloads: Iterable[bytes]) -> bytes:
    return b"".join(wire.field(number, payload) for payload in payloads)


def _texts(table: FlatTable, numbers: dict[int, int]) -> bytes:
    """Copy the strings of these fields to those of a message."""
    found = ((number, table.string(field)) for field, number in numbers.items())
    return b"".join(wire.field(number, text) for number, text in found if text)


def _metadata(entry: FlatTable) -> bytes:
    return _texts(entry, {0: 1}) + wire.field(2, entry.string(1, is_binary=True))


def _wholes(table: FlatTable, items: range) -> tuple[int, ...]:
    return struct.unpack(f"<{len(items)}q", table.buffer.copy(items))


def _dims(table: FlatTable) -> tuple[int, ...]:
    if len(items := table.items(2, 8)) > _MOST_AXES:
        raise Damaged
    return _wholes(table, items)


def _size(dimension: FlatTable) -> bytes:
    size = dimension.table(0)
    match size and size.number(0, "b"):
        case 1:
            return wire.whole(1, _needed(size).number(1, "q"))
        case 2:
            return _texts(_needed(size), {2: 2})
    return b""


def _type(table: FlatTable | None, nesting: int = 0) -> bytes:
    if nesting > limits.MAX_NESTING:
        raise Damaged
    if table is None or (inner := table.table(2)) is None:
        return b""
    match table.number(1, "B"):
        case 1:
            tensor = wire.whole(1, inner.number(0, "i"))
            if shape := inner.table(1):
                tensor += wire.field(2, _each(1, map(_size, shape.tables(0))))
            return wire.field(1, tensor)
        case 2:
            return wire.field(4, wire.field(1, _type(inner.table(0), nesting + 1)))
        case 3:
            values = wire.field(2, _type(inner.table(1), nesting + 1))
            return wire.field(5, wire.whole(1, inner.number(0, "i")) + values)
    raise Damaged


def _in_running_order(nodes: Sequence[_OrtNode]) -> list[_OrtNode]:
    """The file has them in the order in which they were made, so fused ones come last."""
    makers = {name: k for k, node in enumerate(nodes) for name in node.outputs if name}
    order = postorder(
        range(len(nodes)), lambda k: (makers[name] for name in nodes[k].reads if name in makers)
    )
    return [nodes[k] for k in order]


class _Translator:
    def __init__(self, walker: wire.Walker) -> None:
        self.walker = walker
        self.nodes = 0

    def model(self, table: FlatTable) -> bytes:
        graph = _texts(table, {8: 10}) + self.graph(_needed(table.table(7)), 0)
        opsets = sorted((opset.string(0), opset.number(1, "q")) for opset in table.tables(1))
        imports = (wire.field(1, domain) + wire.whole(2, version) for domain, version in opsets)
        return b"".join(
            (
                wire.whole(1, table.number(0, "q")),
                _texts(table, {2: 2, 3: 3, 4: 4, 6: 6}),
                wire.whole(5, table.number(5, "q")),
                wire.field(7, graph),
                _each(8, imports),
                _each(14, sorted(map(_metadata, table.tables(9)))),
            )
        )

    def graph(self, table: FlatTable, nesting: int) -> bytes:
        if nesting > limits.MAX_NESTING:
            raise limits.refusal("the nesting of subgraphs", limits.MAX_NESTING, "levels")
        # Weights first: what they leave of the file bounds a list whose length is damaged.
        weights = _each(5, sorted(map(self.tensor, table.tables(0))))
        nodes = _in_running_order([self.node(node, nesting) for node in table.tables(2)])
        values = {value.string(0): value for value in table.tables(1)}
        inputs, outputs = table.strings(5), table.strings(6)
        made = dict.fromkeys(name for node in nodes for name in node.outputs if name in values)
        described: dict[bytes, bytes] = {}

        def value(name: bytes) -> bytes:
            if name not in values:
                raise Damaged
            if name not in described:
                found = _type(values[name].table(2))
                described[name] = _texts(values[name], {0: 1, 1: 3}) + _each(
                    2, filter(None, [found])
                )
            table.buffer.count_copy(len(described[name]))
            return described[name]

        ports = {b"", *inputs, *outputs}
        return b"".join(
            (
                _each(1, (node.message for node in nodes)),
                weights,
                _each(11, map(value, inputs)),
                _each(12, map(value, outputs)),
                _each(13, (value(name) for name in made if name not in ports)),
                _each(15, map(self.sparse, table.tables(7))),
            )
        )

    def node(self, table: FlatTable, nesting: int) -> _OrtNode:
        self.nodes += 1
        if self.nodes > limits.MAX_NODES:
            raise limits.refusal("the model", limits.MAX_NODES, "nodes")
        inputs, outputs = table.strings(8), table.strings(9)
        attributes = sorted(table.tables(10), key=lambda attribute: attribute.string(0))
        message = _each(1, inputs) + _each(2, outputs) + _texts(table, {0: 3, 5: 4, 2: 7, 1: 6})
        message += _each(5, (self.attribute(each, nesting) for each in attributes))
        return _OrtNode(message, inputs + table.strings(12), outputs)

    def attribute(self, table: FlatTable, nesting: int) -> bytes:
        kind = table.number(2, "i")
        return _texts(table, {0: 1}) + self.setting(table, kind, nesting) + wire.whole(20, kind)

    def setting(self, table: FlatTable, kind: int, nesting: int) -> bytes:
        """Return the field that holds an attribute's value."""
        if kind == _FLOAT:
            return _FLOAT_TAG + struct.pack("<f", table.number(3, "f"))
        if kind == _INT:
            return wire.whole(3, table.number(4, "q"))
        if kind == _STRING:
            return wire.field(4, table.string(5, is_binary=True))
        if kind == _TENSOR:  # any but a constant's are shown: a tree's thresholds, say
            return wire.field(5, self.tensor(_needed(table.table(6)), table.string(0) != b"value"))
        if kind == _GRAPH:
            return wire.field(6, self.graph(_needed(table.table(7)), nesting + 1))
        if kind == _FLOATS:
            return wire.field(7, table.buffer.copy(table.items(8, 4)))
        if kind == _INTS:
            items = table.items(9, 8)
            parts = (items[k : k + _AT_ONCE] for k in range(0, len(items), _AT_ONCE))
            return b"".join(wire.packed(8, _wholes(table, part)) for part in parts)
        if kind == _STRINGS:
            return _each(9, table.strings(10, is_binary=True))
        if kind == _TENSORS:
            return _each(10, (self.tensor(each, is_kept=True) for each in table.tables(11)))
        if kind == _GRAPHS:
            return _each(11, (self.graph(each, nesting + 1) for each in table.tables(12)))
        raise Damaged

    def tensor(self, table: FlatTable, is_kept: bool = False) -> bytes:
        dims, data_type, raw = _dims(table), table.number(3, "i"), table.items(4, 1)
        head = _texts(table, {0: 8}) + wire.packed(1, dims) + wire.whole(2, data_type)
        if not raw:
            return head + _each(6, table.strings(5, is_binary=True))
        if is_kept:
            return head + wire.field(9, table.buffer.copy(raw))
        return head + self.walker.raw_data(raw, list(dims), data_type)

    def sparse(self, table: FlatTable) -> bytes:
        values, indices = (self.tensor(_needed(table.table(field))) for field in (0, 1))
        return wire.field(1, values) + wire.field(2, indices) + wire.packed(3, _dims(table))
