"""One use of an operator, as its rules see it. Whatever is missing or malformed is `Unknown`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sphinx_onnx.model.graph import Dim, Node, Tensor, Type
from sphinx_onnx.model.knowledge import Knowledge, Unknown
from sphinx_onnx.model.sizes import Extent, Size

MOST_VALUES = 128  # of a tensor that is worked out
MOST_AXES = 64
NUMPY_TYPES = {"bool", "float16", "float32", "float64"}
NUMPY_TYPES |= {f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)}
Values = NDArray[Any]  # of objects, where some are a Size or None
Extents = tuple[Extent, ...]


class Fact(NamedTuple):
    """What is known of a value. A tensor's sizes are never None here: each has a symbol."""

    type: Type = Type()
    values: Values | None = None
    items: tuple[Fact, ...] | None = None  # of a sequence


def fact_of(tensor: Tensor) -> Fact:
    count = tensor.size
    if tensor.values is None or count > MOST_VALUES or count != len(tensor.values):
        return Fact(tensor.type)
    if tensor.dtype not in NUMPY_TYPES or not 0 <= max(tensor.shape, default=0) <= MOST_VALUES:
        return Fact(tensor.type)
    return Fact(tensor.type, np.array(tensor.values, tensor.dtype).reshape(tensor.shape))


def inferred_fact(found: Type | None, values: Sequence[Any] | None, known: Knowledge) -> Fact:
    """Return a value's fact, from its type and its flat values in a typed graph."""
    found = found or Type()
    if found.shape and None in found.shape:
        shape = tuple(known.fresh() if size is None else size for size in found.shape)
        found = Type(found.kind, found.dtype, shape)
    return Fact(found, None if values is None else np.array(values, object))


def require(condition: object) -> None:
    if not condition:
        raise Unknown


def axis_of(axis: int, rank: int) -> int:
    require(-rank <= axis < rank)
    return axis % rank


def axes_of(axes: Sequence[int], rank: int) -> list[int]:
    found = [axis_of(axis, rank) for axis in axes]
    require(len(set(found)) == len(found))
    return found


def with_size(shape: Sequence[Dim], axis: int, size: Dim) -> tuple[Dim, ...]:
    return (*shape[:axis], size, *shape[axis + 1 :])


class Call:
    """`facts` are in the order of the plain operator that the node is a form of."""

    __slots__ = ("facts", "known", "node")

    def __init__(self, node: Node, facts: Sequence[Fact | None], known: Knowledge) -> None:
        self.node, self.facts, self.known = node, facts, known

    def has(self, slot: int) -> bool:
        return slot < len(self.facts) and self.facts[slot] is not None

    def fact(self, slot: int) -> Fact:
        found = self.facts[slot] if slot < len(self.facts) else None
        if found is None:
            raise Unknown
        return found

    def shape(self, slot: int = 0, rank: int | None = None, least: int = 0) -> Extents:
        shape: Any = self.fact(slot).type.shape
        if shape is None or len(shape) < least or rank not in (None, len(shape)):
            raise Unknown
        return shape  # type: ignore[no-any-return]

    def shapes(self) -> list[Extents]:
        require(self.facts)
        return [self.shape(slot) for slot in range(len(self.facts))]

    def values(self, slot: int = 0) -> Values:
        if (values := self.fact(slot).values) is None:
            raise Unknown
        return values

    def array(self, slot: int = 0) -> Values:
        """Return an input's values, if all of them are numbers."""
        require((values := self.values(slot)).dtype != object)
        return values

    def numbers(self, slot: int) -> list[Any]:
        """Return an input's elements: numbers, sizes, and None for each that is not known."""
        if (values := self.fact(slot).values) is not None:
            found: list[Any] = values.ravel().tolist()
            return [None if isinstance(v, float) and not math.isfinite(v) else v for v in found]
        count = math.prod(self.shape(slot))
        if not isinstance(count, int) or count > 2 * MOST_AXES:
            raise Unknown
        return [None] * count

    def scalar(self, slot: int) -> Dim:
        """Return an input that is one whole number, or None if its value is not known."""
        found = self.numbers(slot) if self.fact(slot).values is not None else [None]
        require(len(found) == 1)
        return _whole(found[0])

    def whole(self, name: str, default: int | None = None, least: float = -math.inf) -> int:
        found = self.node.attribute(name, default)
        if not isinstance(found, int) or found < least:
            raise Unknown
        return found

    def text(self, name: str, default: str) -> str:
        return str(self.node.attribute(name, default))

    def wholes(self, name: str, default: Sequence[int] | None = None) -> list[int]:
        found = self.node.attribute(name, default)
        require(isinstance(found, Sequence) and all(isinstance(each, int) for each in found))
        return list(found)

    def count(self, *names: str) -> int:
        """Return the length of the first of these list attributes that the node has, or 0."""
        found = next(filter(None, map(self.node.attribute, names)), ())
        require(isinstance(found, Sequence))
        return len(found)

    def gives(self, name: str, slot: int) -> bool:
        return self.has(slot) or self.node.attribute(name) is not None

    def sizes(self, name: str, slot: int) -> list[Dim]:
        """Return a list that old versions have as an attribute, and new ones as an input."""
        return list(map(_whole, self.numbers(slot)) if self.has(slot) else self.wholes(name))

    def fixed(self, name: str, slot: int) -> list[int]:
        """Return such a list, all of which must be numbers."""
        found = self.sizes(name, slot)
        numbers = [size for size in found if isinstance(size, int)]
        require(len(numbers) == len(found))
        return numbers

    def axis(self, rank: int, default: int | None = 0) -> int:
        return axis_of(self.whole("axis", default), rank)

    def broadcast(self, *shapes: Sequence[Extent]) -> Extents:
        result = tuple(shapes[0])
        for shape in shapes[1:]:
            if shape and shape != result:
                spare = len(shape) - len(result)
                pairs = zip((1,) * spare + result, (1,) * -spare + tuple(shape))
                result = tuple(self.known.broadcast(a, b) for a, b in pairs)
        return result

    def some(self, dims: Sequence[Dim]) -> Extents:
        """Give each unknown size a symbol."""
        return tuple(self.known.fresh() if dim is None else dim for dim in dims)


def _whole(value: Any) -> Dim:
    return value if value is None or isinstance(value, Size) else int(value)
