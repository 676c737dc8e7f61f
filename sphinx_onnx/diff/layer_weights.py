"""Compare the weights of two layers, however each of them stores them."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.layers.linear import later_bias, width_of
from sphinx_onnx.layers.net import Layer, Step, Trait, Value
from sphinx_onnx.layers.products import is_packed, product_of
from sphinx_onnx.layers.walks import RESHAPING
from sphinx_onnx.model.graph import Tensor
from sphinx_onnx.model.sketches import Lines, are_close, lines_of
from sphinx_onnx.operators import table
from sphinx_onnx.operators.windows import is_channels_last

Sameness = Literal["same", "unknown", "other values", "another order"]
_WeightKind = Literal["weights", "biases"]


class _Held(NamedTuple):
    """A weight, with a line for each output of its layer. They are None if they are unknown."""

    lines: Lines | None
    dtype: str = "float32"


def _held(flow: Flow, name: str, axis: int | None = None) -> _Held:
    """Return the weight `name`, looking through casts, transposes and reshapes.

    `axis` is the one that has the layer's outputs; with None the weight is taken as flat.
    """
    while not (tensor := flow.tensor_named(name)):
        found, numbers = flow.graph.types.get(name), flow.graph.constants.get(name)
        if found and numbers and axis is None and all(type(n) is float for n in numbers):
            return _Held(lines_of(Tensor(found.dtype, (len(numbers),), 0, numbers)), found.dtype)
        node = flow.node_making(name)
        op = table.plain_name(node) if node and node.inputs else ""
        is_turned = op == "Transpose" and node and node.attribute("perm", (1, 0)) == (1, 0)
        if not node or not (op == "Cast" or is_turned or (op in RESHAPING and axis is None)):
            return _Held(None)
        name, axis = node.inputs[0], 1 - axis if is_turned and axis is not None else axis
    if axis is None:
        tensor = dataclasses.replace(tensor, shape=(tensor.size,)) if tensor.values else tensor
    is_known = axis is None or axis < len(tensor.shape)
    return _Held(lines_of(tensor, axis) if is_known else None, tensor.dtype)


def _fixed(step: Step) -> list[Value]:
    return [value for value in step.inputs if value.name and not value.is_data]


def _output_axis(product: Step) -> int | None:
    """Return the axis of a linear layer's matrix that has its outputs."""
    slot, axes = int(product.input(0).is_data), product_of(product)
    is_plain = product.number("alpha", 1) == 1 == product.number("beta", 1)
    if not (axes and is_plain and len(axes.operands[slot]) == 2) or is_packed(product):
        return None
    return 1 if axes.summed(slot) == [-2] else 0


def _of_product(flow: Flow, layer: Layer) -> Iterator[tuple[_WeightKind, _Held]]:
    first, *rest = layer.parts
    is_reordered = first.node.domain == "com.microsoft.nchwc" or is_channels_last(first.node)
    axis = None if is_reordered else 0 if layer.has(Trait.CONVOLUTION) else _output_axis(first)
    count = width_of(layer)
    matrix = first.input(int(first.input(0).is_data)).name
    yield "weights", _Held(None) if axis is None else _held(flow, matrix, axis)
    names = [first.input(2).name, *(v.name for s in rest if s.op == "Add" for v in _fixed(s))]
    names = list(filter(None, names))
    if len(names) == 1:
        yield "biases", _held(flow, names[0])
    elif names or not layer.facts["bias"]:  # or else a later node has it
        yield "biases", _Held(np.zeros((2, count)) if count and not names else None)


def _of_norm(flow: Flow, layer: Layer) -> Iterator[tuple[_WeightKind, _Held]]:
    for step in layer.parts:
        is_operator = step.op.endswith("Normalization")
        for value in _fixed(step) if is_operator or step.op in ("Mul", "Add", "Sub") else ():
            is_scale = value is step.input(1) if is_operator else step.op == "Mul"
            found = _held(flow, value.name)
            is_neutral = found.lines is not None and bool(np.all(found.lines[0] == is_scale))
            if not is_neutral and (is_operator or value.scalar is None):
                yield "weights" if is_scale else "biases", found


def _of_attention(flow: Flow, layer: Layer) -> Iterator[tuple[_WeightKind, _Held]]:
    for step in (step for step in layer.parts if not step.layer):
        named = dict(zip(step.node.slots, step.node.inputs))
        if table.operator_of(step.node).heads:
            if matrix := named.get("weights") or named.get("weight"):
                yield "weights", _held(flow, matrix, 1)
            if bias := named.get("bias"):
                yield "biases", _held(flow, bias)


def _of_others(flow: Flow, layer: Layer) -> Iterator[tuple[_WeightKind, _Held]]:
    tables = (v for step in layer.parts if not step.layer for v in _fixed(step))
    for value in tables if layer.kind.has_weights or layer.type == "prelu" else ():
        if value.scalar is None and not (value.type and value.type.dtype == "int64"):
            yield "weights", _held(flow, value.name, 0)


_READERS = {Trait.PRODUCT: _of_product, Trait.NORM: _of_norm, Trait.ATTENTION: _of_attention}


def _all_of(flow: Flow, step: Step) -> dict[_WeightKind, list[_Held]]:
    """Collect the weights and the biases of a step's layer and of the layers inside it."""
    assert step.layer
    found: dict[_WeightKind, list[_Held]] = {"weights": [], "biases": []}
    for layer in step.layer.in_order():
        read = next((_READERS[trait] for trait in _READERS if layer.has(trait)), _of_others)
        for role, held in read(flow, layer):
            found[role].append(held)
    if step.layer.kind.has_weights and (name := later_bias(flow, step.output)):
        found["biases"].append(_held(flow, name))
    return found


def _joined(held: Sequence[_Held]) -> Lines | None:
    known = [each.lines for each in held if each.lines is not None]
    return np.concatenate([np.zeros((2, 0)), *known], 1) if len(known) == len(held) else None


def _verdict(olds: Sequence[_Held], news: Sequence[_Held]) -> Sameness:
    """Say whether two lists of weights hold the same values, up to rounding."""
    old, new = _joined(olds), _joined(news)
    if old is None or new is None:
        return "unknown"
    dtypes = ["float32", *(each.dtype for each in (*olds, *news))]
    if are_close(old, new, dtypes):
        return "same"
    old, new = (lines[:, np.argsort(lines[0])] for lines in (old, new))
    return "another order" if are_close(old, new, dtypes) else "other values"


def compare_weights(flows: Sequence[Flow], old: Step, new: Step) -> dict[_WeightKind, Sameness]:
    """Return a verdict on the weights of two paired layers, and one on their biases."""
    olds, news = _all_of(flows[0], old), _all_of(flows[1], new)
    return {role: _verdict(olds[role], news[role]) for role in olds}


def is_folded(flows: Sequence[Flow], old: Step, norm: Step, new: Step) -> bool | None:
    """Tell whether a layer's new weights are the old ones with a batch norm. None if unknown."""
    assert old.layer and norm.layer
    plain = norm.layer.parts[0]
    olds, news = _all_of(flows[0], old), _all_of(flows[1], new)
    statistics = [_held(flows[0], plain.input(slot).name) for slot in range(1, 5)]
    held = [*statistics, *olds["weights"], *olds["biases"], *news["weights"], *news["biases"]]
    lines = [each.lines for each in held if each.lines is not None]
    epsilon = plain.setting("epsilon")
    if len(lines) != 8 or len({x.shape for x in lines}) > 1 or old.layer.facts.get("transposed"):
        return None
    (scale, _), (shift, _), (mean, _), (variance, _), weights, (bias, _), *made = lines
    with np.errstate(all="ignore"):
        factor = scale / np.sqrt(variance + (epsilon if isinstance(epsilon, float) else 0))
        # The bias is a difference, so it is only as exact as its terms are.
        terms = (np.abs(bias) + np.abs(mean)) * np.abs(factor) + np.abs(shift)
        biases = np.array([(bias - mean) * factor + shift, terms]), np.array([made[1][0], terms])
        dtypes = [each.dtype for each in held]
        scaled = weights * [factor, np.abs(factor)]
        return are_close(scaled, made[0], dtypes) and are_close(*biases, dtypes)
