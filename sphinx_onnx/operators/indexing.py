"""Operators that pick elements."""

import numpy as np

from sphinx_onnx.model import sizes
from sphinx_onnx.model.graph import Dim
from sphinx_onnx.model.knowledge import Knowledge
from sphinx_onnx.model.sizes import Extent
from sphinx_onnx.operators.call import Call, Values, axes_of, axis_of, require, with_size
from sphinx_onnx.operators.entry import Entries, Operator, Result, each

_ENDLESS = 2**31 - 1  # exporters write this or more for "to the end"


def _forward_length(known: Knowledge, size: Extent, start: Extent, end: Extent) -> Dim:
    if isinstance(end, int) and end >= _ENDLESS:
        stop = size
    elif known.at_least(end, 0):
        stop = known.min(end, size)
    elif known.at_least(-1, end):
        stop = size + end
    else:
        return None
    if isinstance(start, int) and start <= -_ENDLESS:
        return stop
    if known.at_least(start, 0):
        return stop - start
    return known.min(stop, stop - size - start) if known.at_least(-1, start) else None


def _slice_length(known: Knowledge, size: Extent, start: Dim, end: Dim, step: Dim) -> Dim:
    if start is None or end is None or not isinstance(step, int) or step == 0:
        return None
    if step < 0:
        is_in_range = known.at_least(start, 0) or known.at_least(size + start, 0)
        if not is_in_range or (isinstance(end, int) and end >= _ENDLESS):
            return None  # runtimes differ here
        start, end = -1 - start, -1 - end  # the same elements, counted from the other end
    length = _forward_length(known, size, start, end)
    return None if length is None else known.max(sizes.ceil_of(length, abs(step)), 0)


def slice_ranges(call: Call) -> list[tuple[int, Dim, Dim, Dim]]:
    """Return the axis, start, end and step of each cut."""
    starts, ends = call.sizes("starts", 1), call.sizes("ends", 2)
    axes = call.fixed("axes", 3) if call.gives("axes", 3) else range(len(starts))
    steps = call.sizes("steps", 4) if call.has(4) else [1] * len(starts)
    require(len(starts) == len(ends) == len(axes) == len(steps))
    return list(zip(axes_of(axes, len(call.shape())), starts, ends, steps))


def _slice(call: Call) -> Result:
    before = call.shape()
    if call.has(3) and call.fact(3).values is None:
        return (None,) * len(before)
    shape: list[Dim] = list(before)
    for axis, *ends in slice_ranges(call):
        shape[axis] = _slice_length(call.known, before[axis], *ends)
    return tuple(shape)


def _slice_values(call: Call) -> Values:
    values = call.values()
    cuts = [slice(None)] * values.ndim
    for axis, *ends in slice_ranges(call):
        require(all(isinstance(end, int) for end in ends))
        cuts[axis] = slice(*ends)
    return values[tuple(cuts)] if cuts else values


def gathered(call: Call, axis: int) -> tuple[Dim, ...]:
    shape = call.shape()
    axis = axis_of(axis, len(shape))
    return (*shape[:axis], *call.shape(1), *shape[axis + 1 :])


def _are_within(places: Values, size: int) -> bool:
    return bool(np.all((-size <= places) & (places < size)))


def _coordinates(values: Values, places: Values) -> tuple[Values, ...]:
    """Turn the indices of GatherND or ScatterND into NumPy's."""
    require(places.dtype.kind == "i" and places.ndim and 0 < places.shape[-1] <= values.ndim)
    found = tuple(np.moveaxis(places, -1, 0))
    require(all(map(_are_within, found, values.shape)))
    return found


def _gather_nd_values(call: Call) -> Values:
    require(not call.whole("batch_dims", 0))
    return np.asarray(call.array()[_coordinates(call.array(), call.array(1))])


def _scatter_nd_values(call: Call) -> Values:
    values, updates = call.array().copy(), call.array(2)
    places = _coordinates(values, call.array(1))
    require(call.text("reduction", "none") == "none" and values[places].shape == updates.shape)
    values[places] = updates
    return values


def _gather_values(call: Call) -> Values:
    values, places = call.values(), call.values(1)
    axis = call.axis(values.ndim)
    require(places.dtype.kind == "i" and values.size)
    require(_are_within(places, values.shape[axis]))
    return np.asarray(values.take(places, axis), values.dtype)


def _gather_nd(call: Call) -> Result:
    *outer, depth = call.shape(1, least=1)
    if not isinstance(depth, int):
        return None
    return (*outer, *call.shape()[call.whole("batch_dims", 0) + depth :])


def _one_hot(call: Call) -> Result:
    shape = call.shape()
    axis = call.axis(len(shape) + 1, -1)
    return (*shape[:axis], call.scalar(1), *shape[axis:])


def _top(call: Call) -> list[Result]:
    shape = call.shape()
    count = call.scalar(1) if call.has(1) else call.whole("k")
    return [call.some(with_size(shape, call.axis(len(shape), -1), count))] * 2


def _non_zero(call: Call) -> Result:
    shape = call.fact(0).type.shape
    return len(shape) if shape else None, call.known.fresh("data")


def _kept(call: Call, count: Dim) -> tuple[Dim, ...]:
    if call.node.attribute("axis") is None:
        return (count,)
    return with_size(call.shape(), call.axis(len(call.shape())), count)


def _unique(call: Call) -> list[Result]:
    count, shape = call.known.fresh("data"), call.shape()
    is_flat = call.node.attribute("axis") is None
    length = sizes.product(shape) if is_flat else shape[call.axis(len(shape))]
    return [_kept(call, count), (count,), (length,), (count,)]


ENTRIES: Entries = {
    "Slice": Operator("layout", _slice, fold=_slice_values),
    "Gather": Operator(
        "layout",
        lambda call: gathered(call, call.whole("axis", 0)),
        fold=_gather_values,
        weights=(0,),
    ),
    "GatherElements": Operator("layout", lambda call: call.shape(1)),
    "GatherND": Operator("layout", _gather_nd, fold=_gather_nd_values),
    "ScatterND": Operator("layout", fold=_scatter_nd_values),
    **each("Scatter ScatterElements", Operator("layout")),
    "TensorScatter": Operator("layout", weights=(1,)),
    "OneHot": Operator("layout", _one_hot, (2,), weights=()),
    "Compress": Operator("layout", lambda call: _kept(call, call.known.fresh("data"))),
    "TopK": Operator("pooling", _top, (0, "int64")),
    "NonZero": Operator("other", _non_zero, ("int64",)),
    "Unique": Operator("other", _unique, (0, "int64")),
    "NonMaxSuppression": Operator(
        "other", lambda call: (call.known.fresh("data"), 3), ("int64",), weights=(0, 1)
    ),
}
