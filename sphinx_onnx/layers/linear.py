"""A product with a weight matrix, and its bias."""

import math

from sphinx_onnx.layers.lowering import narrow_name
from sphinx_onnx.layers.net import Kind, Net, Step, Value
from sphinx_onnx.layers.norm import with_affine
from sphinx_onnx.layers.words import arrows
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.operators.products import einsum_axes
from sphinx_onnx.operators.table import operator_of
from sphinx_onnx.wording.phrases import phrase


def precision_of(step: Step, weight: Value) -> str:
    """Name the type that a step's weights are stored in."""
    node = step.node
    if operator_of(node).unpacked and weight.stored_as == "int8":
        bits = node.attribute("bits") or node.attribute("expert_weight_bits") or 4
        return narrow_name(f"int{bits}", node.attribute("block_size"))
    return weight.stored_as


def _einsum_sizes(net: Net, step: Step, slot: int) -> tuple[int | None, int | None] | None:
    try:
        operands, result = einsum_axes(net.call(step))
    except Unknown:
        return None
    lengths = {axis: step.inputs[slot].size(k) or 0 for k, axis in enumerate(operands[slot])}
    summed = [size for axis, size in lengths.items() if axis not in result]
    made = [size for axis, size in lengths.items() if axis not in operands[1 - slot]]
    if not summed or len(summed) + len(made) != len(lengths):
        return None
    return math.prod(summed) or None, math.prod(made) or None


def _sizes(net: Net, step: Step, slot: int) -> tuple[int | None, int | None] | None:
    node, weight = step.node, step.inputs[slot]
    if step.op == "Einsum":
        return _einsum_sizes(net, step, slot) if len(step.inputs) == 2 else None
    if operator_of(node).unpacked or operator_of(node).defaults.get("block_size"):
        stated = node.attribute("N")
        return step.input(0).size(-1), stated if isinstance(stated, int) else step.output.size(-1)
    if any(size != 1 for size in (weight.shape or ())[:-2]):
        return None  # a stack of matrices
    if len(weight.shape or (0, 0)) == 1:
        return weight.size(0), 1
    rows, columns = weight.size(-2), weight.size(-1)
    is_turned = bool(node.attribute("transB" if slot else "transA")) == bool(slot)
    return (columns, rows) if is_turned else (rows, columns)


def _find(net: Net) -> None:
    for step in net.each("MatMul", "Gemm", "Einsum"):
        fixed = [slot for slot in (0, 1) if step.input(slot).is_weight]
        if len(fixed) != 1 or not step.input(1 - fixed[0]).is_data:
            continue
        if sizes := _sizes(net, step, fixed[0]):
            result, bias = with_affine(step.output, ["Add"])
            facts = dict(zip(("in_features", "out_features"), sizes))
            precision = precision_of(step, step.inputs[fixed[0]])
            net.replace([step, *bias], KIND, result, facts, precision=precision)


KIND = Kind(
    "linear",
    _find,
    lambda layer: phrase("Linear"),
    lambda layer: arrows([layer.facts["in_features"], layer.facts["out_features"]]),
    "linear layer",
    has_weights=True,
)
