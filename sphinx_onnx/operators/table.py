"""All that is known of each operator, by domain and name.

For the standard's operators, onnx's schemas add the names of inputs and the defaults, by version.
"""

from collections.abc import Sequence
from typing import TypeVar

from sphinx_onnx.model.graph import Node
from sphinx_onnx.operators import (
    attention,
    classical,
    containers,
    elementwise,
    indexing,
    layout,
    packed,
    products,
    qonnx,
    quantisers,
    reductions,
    runtime,
    windows,
)
from sphinx_onnx.operators.entry import UNKNOWN, Category, Entries, Operator, each, no_shape

T = TypeVar("T")
_FAMILIES = (attention, containers, elementwise, indexing, layout, products, quantisers)
_STANDARD = {
    name: entry
    for family in (*_FAMILIES, reductions, windows)
    for name, entry in family.ENTRIES.items()
}
TABLE: dict[str, Entries] = {
    "": _STANDARD | classical.TEXT_ENTRIES | runtime.UNDOCUMENTED,
    "ai.onnx.ml": classical.ENTRIES,
    "ai.onnx.preview": {"FlexAttention": UNKNOWN},
    "ai.onnx.preview.training": each("Adagrad Adam Gradient Momentum", UNKNOWN),
    "com.microsoft": runtime.MICROSOFT | attention.RUNTIME_ENTRIES | packed.ENTRIES,
    "com.microsoft.nchwc": runtime.NCHWC,
    **qonnx.DOMAINS,
}
_CALL = Operator("control", no_shape, ("",))
# An operator that is declared as Identity keeps its input's shape, but not its values.
_SHAPE_KEEPING = Operator("other")
_NAMELESS = {UNKNOWN, _CALL, _SHAPE_KEEPING}
_NO_ENTRIES: Entries = {}


def entry_for(domain: str, op: str) -> Operator:
    return TABLE.get(domain, _NO_ENTRIES).get(op, UNKNOWN)


def operator_of(node: Node) -> Operator:
    if node.declared:
        return _SHAPE_KEEPING if node.declared == "Identity" else entry_for("", node.declared)
    return _CALL if node.function else TABLE.get(node.domain, _NO_ENTRIES).get(node.op, UNKNOWN)


def is_unknown(node: Node) -> bool:
    return operator_of(node) is UNKNOWN


def plain_name(node: Node) -> str:
    """Name the operator that a node is, or is a form of. One that we do not know has no name."""
    entry = operator_of(node)
    return "" if entry in _NAMELESS else entry.plain or node.declared or node.op


def in_plain_order(node: Node, inputs: Sequence[T]) -> Sequence[T]:
    """Pick, from a list with an item for each input, those of the plain operator."""
    operands = operator_of(node).operands
    return inputs if operands is None else [inputs[k] for k in operands if k < len(inputs)]


def values_read(node: Node) -> Sequence[str]:
    """Return the inputs whose elements a node reads, and not only their shape or type."""
    return node.inputs[: operator_of(node).value_inputs]


def category(node: Node) -> Category:
    return "control" if node.graphs else operator_of(node).category


def only_moves(node: Node) -> bool:
    """Tell the operators that rearrange numbers or store them in another way."""
    return category(node) in ("layout", "quantization")


def is_heavy(node: Node) -> bool:
    """Tell the operators that a block is built around from those that follow them."""
    return bool(node.graphs) or operator_of(node).category in ("linear", "attention", "control")
