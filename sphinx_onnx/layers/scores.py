"""The core of attention, spelt out: softmax(queries × keys) × values."""

from typing import NamedTuple

from sphinx_onnx.layers.net import Net, Step, Value
from sphinx_onnx.model.graph import Dim
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.operators.products import einsum_axes, factor_shape

_FARTHEST = 10
_ADJUSTING = ("Add", "Sub", "Mul", "Div", "Where", "Reshape", "Clip", "Max", "Min", "activation")
_FOLLOWING = ("Reshape", "Transpose", "Where", "Mul")


class Core(NamedTuple):
    steps: list[Step]
    queries: Value
    keys: Value
    values: Value
    result: Value
    masks: list[Value]
    heads: Dim
    head_size: Dim


def _is_product(step: Step) -> bool:
    return step.op in ("MatMul", "Einsum") and len(step.data) == 2


def _path_to_product(value: Value, room: int) -> list[Step] | None:
    """Go back through scales, masks and caps. The product comes first in the result."""
    step = value.maker
    if step is None or not room:
        return None
    if _is_product(step):
        return [step]
    if step.op not in _ADJUSTING or (step.layer and step.layer.type != "tanh"):
        return None
    if step.op == "Reshape" and (step.input(0).shape or ())[-2:] != (value.shape or ())[-2:]:
        return None
    operands = step.data[:1] if step.op == "Div" else step.data
    paths = (_path_to_product(operand, room - 1) for operand in operands)
    path = min(filter(None, paths), key=len, default=None)
    return path and [*path, step]


def _softmax_axis(step: Step) -> int | None:
    """Return the axis, counted from the end."""
    assert step.layer
    rank = len(step.output.shape or ())
    if "axis" in step.layer.facts:
        axis = step.layer.facts["axis"]
    else:
        axis = step.node.attribute("axis", -1 if step.node.opset >= 13 or step.node.domain else 1)
    if not isinstance(axis, int):
        return None
    axis = axis - rank if axis >= 0 else axis
    flattens = step.node.op == "Softmax" and step.node.opset < 13
    return axis if axis == -1 or (axis == -2 and not flattens) else None


def _summed_axis(net: Net, product: Step, slot: int) -> int | None:
    """Return the axis of an operand that a product sums over, counted from the end."""
    if product.op == "MatMul":
        return (
            -1 if bool(product.node.attribute("transB" if slot else "transA")) == bool(slot) else -2
        )
    operands, result = einsum_axes(net.call(product))
    summed = [k for k, axis in enumerate(operands[slot]) if axis not in result]
    return summed[0] - len(operands[slot]) if len(summed) == 1 else None


def _path_to_mixing(net: Net, value: Value, axis: int) -> list[Step] | None:
    """Go on to the product that takes the weighted sum along `axis`."""
    steps: list[Step] = []
    while len(steps) < _FARTHEST:
        guards = [reader for reader in value.readers if reader.op == "IsNaN"]
        readers = [reader for reader in value.readers if reader not in guards]
        if len(readers) != 1:
            return None
        step = readers[0]
        steps += (*guards, step)
        if _is_product(step):
            return steps if _summed_axis(net, step, step.inputs.index(value)) == axis else None
        if step.op not in _FOLLOWING:
            return None
        if step.op == "Transpose":
            order = step.node.attribute("perm")
            if not isinstance(order, tuple) or len(order) + axis not in order:
                return None
            axis = order.index(len(order) + axis) - len(order)
        elif step.op == "Reshape" and (value.shape or ())[-2:] != (step.output.shape or ())[-2:]:
            return None
        value = step.output
    return None


def find_core(net: Net, softmax: Step) -> Core | None:
    axis = _softmax_axis(softmax)
    try:
        leading = _path_to_product(softmax.input(0), _FARTHEST)
        trailing = axis and leading and _path_to_mixing(net, softmax.output, axis)
    except Unknown:
        return None
    if not (leading and trailing):
        return None
    scoring, mixing = leading[0], trailing[-1]
    steps = [*leading, softmax, *trailing]
    inside = set(steps)
    queries, keys = scoring.data if axis == -1 else scoring.data[::-1]
    values = [value for value in mixing.data if value.maker not in inside]
    others = (v for step in leading[1:] if step.op in ("Add", "Where") for v in step.inputs)
    masks = [value for value in others if value.maker not in inside and value.scalar is None]
    scores = scoring.output.shape or ()
    heads: Dim = scores[1] if len(scores) == 4 else None
    if not values:
        return None
    return Core(steps, queries, keys, values[0], mixing.output, masks, heads, _depth(net, scoring))


def _depth(net: Net, product: Step) -> Dim:
    try:
        if product.op == "MatMul":
            return factor_shape(net.call(product), 0)[-1]
        axis = _summed_axis(net, product, 0)
    except Unknown:
        return None
    return None if axis is None else product.input(0).size(axis)
