"""The core of attention, spelt out: softmax(queries × keys) × values."""

import math
from collections.abc import Callable
from typing import NamedTuple

from sphinx_onnx.layers.net import Step, Value
from sphinx_onnx.layers.products import Contraction, product_of
from sphinx_onnx.layers.walks import REARRANGING, downstream

_FARTHEST = 10
_ADJUSTING = ("Add", "Sub", "Mul", "Div", "Where", "Reshape", "Clip", "Max", "Min", "activation")
SKEWING = REARRANGING | {"Pad", "Slice"}  # turn places into distances, or back
_FOLLOWING = ("Reshape", "Transpose", "Where", "Mul")


class Core(NamedTuple):
    steps: list[Step]
    queries: Value
    keys: Value
    values: Value
    result: Value


class Scores(NamedTuple):
    """The product of queries and keys, and the steps from there to the softmax."""

    step: Step
    product: Contraction
    slot: int  # of the queries
    adjusting: list[Step]
    axis: int  # of the keys: -1 or -2
    mixing: Step  # the product with the values


def _is_product(step: Step) -> bool:
    return step.op in ("MatMul", "Einsum") and len(step.data) == 2


def _has_stored_side(step: Step) -> bool:
    is_bare = step.layer is not None and step.op == "linear" and len(step.layer.parts) == 1
    return is_bare or step.op in ("MatMul", "Einsum")


def _plain(step: Step) -> Step:
    return step.layer.parts[0] if step.layer else step


def _path_back(value: Value, is_start: Callable[[Step], bool], room: int) -> list[Step] | None:
    """Go back through scales, masks and caps. The product comes first in the result."""
    step = value.maker
    if step is None or not room:
        return None
    if is_start(step):
        return [step]
    if step.op not in _ADJUSTING or (step.layer and step.layer.type != "tanh"):
        return None
    if step.op == "Reshape" and (step.input(0).shape or ())[-2:] != (value.shape or ())[-2:]:
        return None
    operands = step.data[:1] if step.op == "Div" else step.data
    paths = (_path_back(operand, is_start, room - 1) for operand in operands)
    path = min(filter(None, paths), key=len, default=None)
    return path and [*path, step]


def _softmax_axis(step: Step) -> int | None:
    """Return the axis, if it is one of the last two, counted from the end."""
    assert step.layer
    axis, rank = step.layer.facts["axis"], len(step.output.shape or ())
    axis = axis - rank if axis is not None and axis >= 0 else axis
    return axis if axis in (-1, -2) else None


def _relative_values(reader: Step, mixing: Step) -> list[Step]:
    """Match the shares times a stored vector for each distance, which is added to the result."""
    if reader.op not in SKEWING or not _is_product(mixing):
        return []
    value, skewing = downstream(reader.output, SKEWING)
    product, total = value.only_reader, mixing.output.only_reader
    if not (product and total and _has_stored_side(product) and len(product.data) == 1):
        return []
    is_added = total.op == "Add" and product.output.only_reader is total
    return [reader, *skewing, product, total] if is_added else []


def _path_to_mixing(value: Value, axis: int) -> list[Step] | None:
    """Go on to the product that takes the weighted sum along `axis`."""
    steps: list[Step] = []
    while len(steps) < _FARTHEST:
        guards = [reader for reader in value.readers if reader.op == "IsNaN"]
        readers = [reader for reader in value.readers if reader not in guards]
        for pair in (readers, readers[::-1]) if len(readers) == 2 else ():
            if _relative_values(*pair):
                readers = pair[1:]
        if len(readers) != 1:
            return None
        step = readers[0]
        steps += (*guards, step)
        if _has_stored_side(step):
            product, slot = product_of(_plain(step)), _plain(step).inputs.index(value)
            return steps if product and slot < 2 and product.summed(slot) == [axis] else None
        if step.op not in _FOLLOWING:
            return None
        if step.op == "Transpose":
            order = step.wholes("perm") or []
            if len(order) + axis not in order:
                return None
            axis = order.index(len(order) + axis) - len(order)
        elif step.op == "Reshape" and (value.shape or ())[-2:] != (step.output.shape or ())[-2:]:
            return None
        value = step.output
    return None


def _is_memory(scores: Scores, keys: Value) -> bool:
    """Tell stored keys from a classifier's weights: they come in heads, or scores are scaled."""
    depth = math.prod(keys.size(k) or 0 for k in scores.product.summed(1 - scores.slot))
    scalars = [(s.op, s.other(s.data[0]).scalar) for s in scores.adjusting]
    scale = math.prod(
        k if op == "Mul" else 1 / k for op, k in scalars if k and op in ("Mul", "Div")
    )
    has_heads = sum(size != 1 for size in keys.shape or ()) > 2
    return has_heads or (depth > 1 and math.isclose(scale**2 * depth, 1, rel_tol=1e-2))


def find_core(softmax: Step) -> tuple[Core, Scores] | None:
    """The queries may be stored, or else the keys and the values."""
    axis = _softmax_axis(softmax)
    trailing = axis and _path_to_mixing(softmax.output, axis)
    starts = (_is_product, _has_stored_side) if trailing else ()
    leading = next(filter(None, (_path_back(softmax.input(0), s, _FARTHEST) for s in starts)), None)
    if not (axis and leading and trailing):
        return None
    scoring = _plain(leading[0])
    product = product_of(scoring)
    if not product or len(product.result) < -axis:
        return None
    slots = [slot for slot in (0, 1) if product.result[axis] in product.own(1 - slot)]
    steps = [*leading, softmax, *trailing]
    mixing, shares = _plain(trailing[-1]), {step.output for step in steps}
    values = [value for value in mixing.inputs[:2] if value not in shares]
    if not (slots and values):
        return None
    queries, keys = scoring.input(slots[0]), scoring.input(1 - slots[0])
    scores = Scores(scoring, product, slots[0], leading[1:], axis, mixing)
    if keys.is_data != values[0].is_data or not (keys.is_data or _is_memory(scores, keys)):
        return None
    readers = (reader for value in mixing.data if value in shares for reader in value.readers)
    relative = [step for reader in readers for step in _relative_values(reader, mixing)]
    result = (relative or trailing)[-1].output
    return Core([*steps, *relative], queries, keys, values[0], result), scores
