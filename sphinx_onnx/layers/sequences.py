"""A split into a sequence whose pieces are taken by number, spelt as slices of the whole.

PyTorch writes `chunk` and `split` in this way, unless its export is optimised.
"""

from sphinx_onnx.layers.lowering import Lowering
from sphinx_onnx.layers.net import Value
from sphinx_onnx.model.graph import Node, Type
from sphinx_onnx.operators.table import plain_name

_ONE_INDEX = Type("tensor", "int64", (1,))


def _bounds(net: Lowering, split: Node, reader: Node) -> tuple[int, int, int] | None:
    """Return the start, the end and the axis of the piece that a node takes, if they are known."""
    if plain_name(reader) != "SequenceAt" or not any(reader.outputs[:1]):
        return None
    lengths, position = net.operands(split, 2)[1], net.operands(reader, 2)[1].scalar
    axis = split.attribute("axis", 0)
    if position is None or position < 0 or not isinstance(axis, int):
        return None
    length = net.value(reader.outputs[0]).size(axis)
    if lengths.is_data or lengths.numbers is None or length is None:
        return None
    earlier = lengths.numbers[: int(position)] if lengths.shape else lengths.numbers
    if not all(isinstance(each, int) for each in earlier):
        return None
    start = sum(earlier) * (1 if lengths.shape else int(position))
    return start, start + length, axis


def split_to_sequence(net: Lowering, node: Node) -> None:
    """Hand the whole tensor on, if each reader can be a slice of it."""
    readers = map(net.flow.nodes.__getitem__, net.flow.after[net.index])
    whole = net.operands(node, 1)[0]
    is_inner = whole.is_data and node.outputs[0] not in net.flow.outputs
    if is_inner and all(_bounds(net, node, reader) for reader in readers):
        net.carry(node, whole)
    else:
        net.keep(node, "SplitToSequence")


def sequence_at(net: Lowering, node: Node) -> None:
    """Add a slice, if the sequence stands for the tensor that it was split from."""
    whole, split = net.operands(node, 1)[0], net.flow.node_making("".join(node.inputs[:1]))
    is_split = split and plain_name(split) == "SplitToSequence"
    if split and is_split and whole is net.operands(split, 1)[0]:
        bounds = (Value("", _ONE_INDEX, False, True, [n]) for n in _bounds(net, split, node) or ())
        net.step("Slice", whole, *bounds, into=[net.value(node.outputs[0])])
    else:
        net.keep(node, "SequenceAt")
