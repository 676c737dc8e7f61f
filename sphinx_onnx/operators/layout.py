"""Operators that make tensors, or arrange their elements in another way."""

import array
import collections
import hashlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sphinx_onnx.model import sizes
from sphinx_onnx.model.graph import Dim, Node, Tensor
from sphinx_onnx.model.knowledge import Mismatch, Unknown
from sphinx_onnx.model.sizes import Extent, Size
from sphinx_onnx.operators.call import (
    MOST_AXES,
    Call,
    Extents,
    Values,
    axes_of,
    fact_of,
    require,
    with_size,
)
from sphinx_onnx.operators.entry import Entries, Operator, Result, each, named_type

_LITERALS = {"value_float": "float32", "value_int": "int64", "value_string": "string"}
_LITERALS |= {f"{name}s": dtype for name, dtype in _LITERALS.items()}


def is_constant(node: Node) -> bool:
    return node.op == "Constant" and not node.domain


def constant_value(node: Node) -> Tensor | None:
    """Return the tensor of a Constant, whichever attribute holds it."""
    if not is_constant(node) or not node.attributes:
        return None
    value = node.attributes[0].value
    if isinstance(value, Tensor) or value is None:
        return value
    listed = isinstance(value, Sequence) and not isinstance(value, str | bytes)
    values = tuple(value) if listed else (value,)
    dtype = _LITERALS.get(node.attributes[0].name, "")
    try:
        raw = array.array("q" if dtype == "int64" else "f", values).tobytes()
    except TypeError:  # strings, or an attribute of the wrong kind
        dtype, raw = dtype if dtype == "string" else "", repr(values).encode()
    shape = (len(values),) if listed else ()
    return Tensor(dtype, shape, len(raw), values, hashlib.sha256(raw).hexdigest())


def _constant(call: Call) -> Result:
    tensor = constant_value(call.node)
    if tensor and tensor.sparse:
        tensor = Tensor(tensor.dtype, tensor.shape, tensor.nbytes)
    return fact_of(tensor) if tensor else None


def divided(total: Sequence[Extent], parts: Sequence[Extent]) -> Dim:
    """Divide one product by another that must go into it."""
    top, bottom = collections.Counter(total), collections.Counter(parts)
    whole, part = (sizes.product(c.elements()) for c in (top - bottom, bottom - top))
    if 0 in parts:
        return None
    if isinstance(whole, int) and isinstance(part, int) and whole % part:
        raise Mismatch
    quotient = sizes.exact_quotient(whole, part)
    return quotient if isinstance(quotient, int | Size) else whole // part


def _reshape(call: Call) -> Result:
    before, target = call.fact(0).type.shape, call.sizes("shape", 1)
    # A size that may be 0 would then copy the input's, and a -1 would make up for it.
    least = 1 if -1 in target and not call.whole("allowzero", 0) else 0
    for axis, size in enumerate(target):
        if size == 0 and not call.whole("allowzero", 0):
            target[axis] = before[axis] if before and axis < len(before) else None
        elif size is not None and not (call.known.at_least(size, least) or size in call.known.seen):
            target[axis] = None
    stated = [size for size in target if size is not None]
    if before is not None and len(stated) == len(target) - 1:
        target[target.index(None)] = divided(call.shape(), stated)
    elif before is not None and len(stated) == len(target):
        counts = sizes.product(call.shape()), sizes.product(stated)
        if isinstance(counts[0], int) and isinstance(counts[1], int) and counts[0] != counts[1]:
            raise Mismatch
    return tuple(target)


def _flatten(call: Call) -> Result:
    if call.fact(0).type.shape is None:
        return None, None
    shape, axis = call.shape(), call.whole("axis", 1)
    return sizes.product(shape[:axis]), sizes.product(shape[axis:])


def _squeeze(call: Call) -> Result:
    shape = call.shape()
    axes = axes_of(call.fixed("axes", 1), len(shape)) if call.gives("axes", 1) else []
    if not axes:
        require(all(size == 1 or call.known.is_never_one(size) for size in shape))
        return tuple(size for size in shape if size != 1)
    for axis in axes:
        call.known.equal(shape[axis], 1)
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def unsqueeze(call: Call) -> Result:
    shape, axes = list(call.shape()), call.fixed("axes", 1)
    for axis in sorted(axes_of(axes, len(shape) + len(axes))):
        shape.insert(axis, 1)
    return tuple(shape)


def permutation(call: Call) -> list[int]:
    rank = len(call.shape())
    order = call.wholes("perm", range(rank)[::-1])
    require(sorted(order) == list(range(rank)))
    return order


def concatenated(call: Call, shapes: Sequence[Extents], axis: int) -> tuple[Dim, ...]:
    result = shapes[0]
    require(all(len(shape) == len(result) for shape in shapes))
    for shape in dict.fromkeys(shapes[1:]):
        pairs = enumerate(zip(result, shape))
        result = tuple(a if k == axis else call.known.equal(a, b) for k, (a, b) in pairs)
    total = sizes.from_terms(term for shape in shapes for term in sizes.terms_of(shape[axis]))
    return with_size(result, axis, total)


def _concat_axis(call: Call, rank: int) -> int:
    return call.axis(rank, 1 if call.node.opset < 4 else None)


def _concat(call: Call) -> Result:
    slots = [slot for slot, fact in enumerate(call.facts) if fact and fact.type.shape is not None]
    # Runtimes pass over an empty input of another rank.
    shapes = [call.shape(slot) for slot in slots if call.shape(slot) != (0,)]
    shapes = shapes or [call.shape(slot) for slot in slots]
    require(shapes)
    axis = _concat_axis(call, len(shapes[0]))
    shape = concatenated(call, shapes, axis)
    return shape if len(slots) == len(call.facts) else with_size(shape, axis, None)


def _values_or_blanks(call: Call, slot: int) -> Values:
    if call.fact(slot).values is not None:
        return call.values(slot)
    return np.array(call.numbers(slot), object).reshape(call.shape(slot))  # type: ignore[arg-type]


def _concat_values(call: Call) -> Values:
    require(any(fact and fact.values is not None for fact in call.facts))
    parts = [_values_or_blanks(call, slot) for slot in range(len(call.facts))]
    require(len({part.ndim for part in parts}) == 1)
    return np.concatenate(parts, _concat_axis(call, parts[0].ndim))


def _split_sizes(call: Call) -> tuple[int, list[Dim]]:
    shape, count = call.shape(), len(call.node.outputs)
    axis = call.axis(len(shape))
    if call.gives("split", 1) and (parts := call.sizes("split", 1)):
        require(len(parts) == count)
        return axis, parts
    require(count)
    if call.node.attribute("num_outputs"):
        most = sizes.ceil_of(shape[axis], count)
        return axis, [*[most] * (count - 1), shape[axis] - most * (count - 1)]
    return axis, [divided([shape[axis]], [count])] * count


def _split(call: Call) -> list[Result]:
    axis, parts = _split_sizes(call)
    return [with_size(call.shape(), axis, part) for part in parts]


def _split_values(call: Call) -> list[Values]:
    axis, parts = _split_sizes(call)
    return np.split(call.values(), np.cumsum(np.array(parts[:-1], int)), axis)


def _target(call: Call, slot: int) -> Extents:
    return call.some(call.sizes("shape", slot))


def _tile(call: Call) -> Result:
    require(call.node.opset >= 6)
    shape = call.shape()
    repeats = call.sizes("repeats", 1)
    require(len(repeats) == len(shape))
    return tuple(None if times is None else size * times for size, times in zip(shape, repeats))


def _pad(call: Call) -> Result:
    shape: list[Dim] = list(call.shape())
    axes = axes_of(call.fixed("axes", 3), len(shape)) if call.has(3) else list(range(len(shape)))
    pads = call.sizes("paddings" if call.node.attribute("paddings") else "pads", 1)
    require(len(pads) == 2 * len(axes))
    for axis, before, after in zip(axes, pads, pads[len(axes) :]):
        is_lost = before is None or after is None
        shape[axis] = None if is_lost else call.shape()[axis] + (before or 0) + (after or 0)
    return tuple(shape)


def _crop(call: Call) -> Result:
    shape: list[Dim] = list(call.shape())
    for axis, size in zip(
        axes_of(call.wholes("axes", range(len(shape))), len(shape)), _target(call, 1)
    ):
        shape[axis] = size
    return tuple(shape)


def _depth_to_space(call: Call) -> Result:
    (batch, channels, height, width), side = call.shape(0, 4), call.whole("blocksize", least=1)
    return batch, divided([channels], [side * side]), height * side, width * side


def _space_to_depth(call: Call) -> Result:
    (batch, channels, height, width), side = call.shape(0, 4), call.whole("blocksize", least=1)
    return batch, channels * side * side, divided([height], [side]), divided([width], [side])


def _shape_values(call: Call) -> Values:
    return np.array(call.shape()[call.whole("start", 0) : call.whole("end", MOST_AXES)], object)


def _shape(call: Call) -> Result:
    return (None,) if call.fact(0).type.shape is None else _shape_values(call).shape


def _fill(call: Call) -> Tensor:
    found = call.node.attribute("value", Tensor("float32", (1,), 4, (0.0,)))
    if not isinstance(found, Tensor) or found.size != 1:
        raise Unknown
    return found


def _filled(call: Call) -> Values:
    values = fact_of(_fill(call)).values
    if values is None:
        raise Unknown
    return np.full(call.fixed("shape", 0), values.item(), values.dtype)


def _range_operands(call: Call) -> list[Any]:
    found = [number for slot in range(3) for number in call.numbers(slot)]
    require(len(found) == 3)
    return found


def _range(call: Call) -> Result:
    if any(call.fact(slot).values is None for slot in range(3)):
        return (None,)
    start, stop, step = operands = _range_operands(call)
    if None in operands or isinstance(step, Size) or step == 0:
        return (None,)
    if any(isinstance(number, float) and not number.is_integer() for number in operands):
        is_fixed = not any(isinstance(number, Size) for number in operands)
        return (max(math.ceil((stop - start) / step), 0) if is_fixed else None,)
    start, stop, step = (n if isinstance(n, Size) else int(n) for n in operands)
    return (call.known.max(-sizes.floor_of(start - stop, step), 0),)


def _range_values(call: Call) -> Values:
    start, stop, step = _range_operands(call)
    require(all(isinstance(n, int | float) and n == int(n) for n in (start, stop, step)))
    return np.arange(int(start), int(stop), int(step))


def _triangle(call: Call) -> Values:
    values, shift = call.array(), call.scalar(1) if call.has(1) else 0
    if values.ndim < 2 or not isinstance(shift, int):
        raise Unknown
    shift = max(-values.shape[-2], min(shift, values.shape[-1]))
    return (np.triu if call.whole("upper", 1) else np.tril)(values, shift)


def _padded(call: Call) -> Values:
    values, pads = call.array(), call.fixed("pads", 1)
    require(call.text("mode", "constant") == "constant" and not call.has(3))
    require(min(pads, default=-1) >= 0 and call.node.opset >= 11)
    fill = call.array(2) if call.has(2) else np.zeros(())
    require(fill.size == 1)
    return np.pad(values, list(zip(pads, pads[values.ndim :])), constant_values=fill.item())


def _arranging(rule: Any, fold: Any = Call.values) -> Operator:
    """Values are given their new shape afterwards, so most need no rule."""
    return Operator("layout", rule, fold=fold, weights=(0,))


_RANDOM = Operator("other", dtypes=(named_type("dtype", 0),), weights=(), is_random=True)

ENTRIES: Entries = {
    "Constant": Operator("layout", _constant, ("",)),
    "Identity": Operator("layout", lambda call: call.fact(0)),
    "Reshape": _arranging(_reshape),
    "Flatten": _arranging(_flatten),
    "Squeeze": _arranging(_squeeze),
    "Unsqueeze": _arranging(unsqueeze),
    "Transpose": _arranging(
        lambda call: tuple(call.shape()[axis] for axis in permutation(call)),
        lambda call: call.values().transpose(permutation(call)),
    ),
    "Concat": Operator("layout", _concat, fold=_concat_values),
    "Split": _arranging(_split, _split_values),
    "Expand": _arranging(
        lambda call: call.broadcast(call.shape(), _target(call, 1)),
        lambda call: np.broadcast_arrays(call.values(), np.empty(call.fixed("shape", 1)))[0],
    ),
    "Tile": _arranging(_tile, lambda call: np.tile(call.values(), call.fixed("repeats", 1))),
    "Pad": _arranging(_pad, _padded),
    "CenterCropPad": _arranging(_crop, None),
    "DepthToSpace": _arranging(_depth_to_space, None),
    "SpaceToDepth": _arranging(_space_to_depth, None),
    "Trilu": Operator("layout", fold=_triangle),
    "ReverseSequence": Operator("layout"),
    "Shape": Operator("layout", _shape, ("int64",), fold=_shape_values, value_inputs=0),
    "Size": Operator(
        "layout",
        lambda call: (),
        ("int64",),
        fold=lambda call: np.array(sizes.product(call.shape()), object),
        value_inputs=0,
    ),
    "ConstantOfShape": Operator(
        "layout",
        lambda call: _target(call, 0),
        (lambda call: _fill(call).dtype,),
        fold=_filled,
        weights=(),
    ),
    "Range": Operator("layout", _range, fold=_range_values, weights=()),
    "EyeLike": Operator("layout", dtypes=(named_type("dtype", 0),), weights=()),
    **each("RandomNormalLike RandomUniformLike", _RANDOM),
    "Bernoulli": _RANDOM.but(weights=(0,)),
    **each(
        "RandomNormal RandomUniform",
        _RANDOM.but(
            shape=lambda call: tuple(call.wholes("shape")), dtypes=(named_type("dtype", "float32"),)
        ),
    ),
    "Multinomial": _RANDOM.but(
        shape=lambda call: (call.shape(0, 2)[0], call.whole("sample_size", 1)),
        dtypes=(named_type("dtype", "int32"),),
        weights=(0,),
    ),
}
