"""Sequences, optionals and control flow. `shapes` itself goes into subgraphs."""

import functools
from collections.abc import Sequence

import numpy as np

from sphinx_onnx.model.graph import Dim, Type
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.operators.call import MOST_VALUES, Call, Fact, axis_of, require, with_size
from sphinx_onnx.operators.entry import Entries, Operator, Result, each, named_type, no_shape
from sphinx_onnx.operators.layout import concatenated


def either(first: Type | None, second: Type | None) -> Type | None:
    """Return what two types have in common."""
    if first is None or second is None or first.kind != second.kind:
        return None
    shape = None
    if (
        first.shape is not None
        and second.shape is not None
        and len(first.shape) == len(second.shape)
    ):
        shape = tuple(a if a == b else None for a, b in zip(first.shape, second.shape))
    return Type(first.kind, first.dtype or second.dtype, shape, either(first.inner, second.inner))


def _sequence(items: Sequence[Fact]) -> Fact:
    types: list[Type | None] = [item.type for item in items]
    inner = functools.reduce(either, types) if types else None
    return Fact(
        Type("sequence", inner=inner), items=tuple(items) if len(items) <= MOST_VALUES else None
    )


def _inner(call: Call) -> Type:
    if (inner := call.fact(0).type.inner) is None:
        raise Unknown
    return inner


def _place(call: Call, slot: int, count: int, default: int) -> int | None:
    place = call.scalar(slot) if call.has(slot) else default
    return place if isinstance(place, int) and -count <= place <= count else None


def _at(call: Call) -> Result:
    items, place = call.fact(0).items, call.scalar(1)
    if items and isinstance(place, int):
        return items[axis_of(place, len(items))]
    return Fact(_inner(call))


def _insert(call: Call) -> Result:
    items, new = call.fact(0).items, call.fact(1)
    if items is not None and (place := _place(call, 2, len(items), len(items))) is not None:
        return _sequence([*items[:place], new, *items[place:]])
    inner = either(call.fact(0).type.inner, new.type)
    return Fact(Type("sequence", inner=inner or Type(dtype=new.type.dtype)))


def _length(call: Call) -> Result:
    items = call.fact(0).items
    return Fact(Type("tensor", "int64", ()), None if items is None else np.array(len(items)))


def _split(call: Call) -> Result:
    dtype = call.fact(0).type.dtype
    if call.fact(0).type.shape is None:
        return Fact(Type("sequence", inner=Type(dtype=dtype)))
    shape = call.shape()
    axis = call.axis(len(shape))
    length = shape[axis]
    step: Dim = None
    parts: list[Dim] | None = None
    if call.has(1) and call.shape(1):
        parts = call.sizes("split", 1)
    else:
        step = call.scalar(1) if call.has(1) else 1
        if isinstance(step, int) and isinstance(length, int) and 0 < length <= step * MOST_VALUES:
            parts = [min(step, length - start) for start in range(0, length, step)]

    def piece(size: Dim) -> Type:
        keeps = call.has(1) or call.whole("keepdims", 1)
        rest = (*shape[:axis], *shape[axis + 1 :])
        return Type("tensor", dtype, with_size(shape, axis, size) if keeps else rest)

    if not parts:
        return Fact(Type("sequence", inner=piece(1 if step == 1 else None)))
    return _sequence([Fact(piece(size)) for size in call.some(parts)])


def _join(call: Call) -> Result:
    items, inner, stacks = call.fact(0).items, _inner(call), call.whole("new_axis", 0)
    if inner.shape is None:
        return None
    axis = call.axis(len(inner.shape) + bool(stacks), None)
    if stacks:
        return (*inner.shape[:axis], len(items) if items else None, *inner.shape[axis:])
    if not items:
        return with_size(inner.shape, axis, None)
    return concatenated(call, Call(call.node, items, call.known).shapes(), axis)


def _optional(call: Call) -> Result:
    inner = call.fact(0).type if call.has(0) else call.node.attribute("type")
    require(isinstance(inner, Type))
    return Fact(Type("optional", inner=inner))


def _empty(call: Call) -> Result:
    return Fact(Type("sequence", inner=Type(dtype=named_type("dtype", "float32")(call))), items=())


ENTRIES: Entries = {
    **each("If Loop Scan SequenceMap", Operator("control", no_shape, ("",))),
    "SequenceConstruct": Operator(
        "layout", lambda call: _sequence([call.fact(k) for k in range(len(call.facts))])
    ),
    "SequenceEmpty": Operator("layout", _empty, ("",)),
    "SequenceAt": Operator("layout", _at, ("",)),
    "SequenceInsert": Operator("layout", _insert, ("",)),
    "SequenceErase": Operator("layout", lambda call: Fact(call.fact(0).type), ("",)),
    "SequenceLength": Operator("layout", _length, ("int64",)),
    "SplitToSequence": Operator("layout", _split, ("",)),
    "ConcatFromSequence": Operator("layout", _join, (lambda call: _inner(call).dtype,)),
    "Optional": Operator("layout", _optional, ("",)),
    "OptionalHasElement": Operator("layout", lambda call: (), ("bool",)),
    "OptionalGetElement": Operator(
        "layout",
        lambda call: Fact(_inner(call)) if call.fact(0).type.kind == "optional" else call.fact(0),
        ("",),
    ),
}
