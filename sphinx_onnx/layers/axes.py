"""What each axis of a tensor is made of, so that it can be followed through reshapes."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from sphinx_onnx.model import sizes
from sphinx_onnx.model.sizes import Extent, Size

# channels: weights made them. positions: a window or a recurrence ran along them.
# copies: they repeat the same elements. mixed: a reshape cut across channels and more.
# With no role, nothing is known.
AxisRole = Literal["", "batch", "channels", "positions", "copies", "mixed"]


class Factor(NamedTuple):
    """`size` steps, each `stride` long, along the axis that was first seen as `source`."""

    source: object
    size: Extent
    stride: Extent = 1
    role: AxisRole = ""


Axis = tuple[Factor, ...]  # the outermost first; an axis of size 1 has none
Layout = tuple[Axis, ...]


def new_axis(size: Extent, role: AxisRole = "") -> Axis:
    return () if size == 1 else (Factor(object(), size, 1, role),)


def factors_of(axes: Iterable[Axis]) -> list[Factor]:
    return list(itertools.chain.from_iterable(axes))


def size_of(factors: Iterable[Factor]) -> Extent:
    return sizes.product(factor.size for factor in factors)


def common_role(factors: Iterable[Factor]) -> AxisRole:
    roles = {factor.role for factor in factors}
    return roles.pop() if len(roles) == 1 else "mixed" if roles & {"channels", "mixed"} else ""


def sources_of(factors: Iterable[Factor]) -> set[object]:
    return {factor.source for factor in factors}


def resized(factors: Sequence[Factor], size: Extent) -> Axis:
    """Return an axis that was cut from, or joined of, these factors."""
    if size != 1 and len(sources_of(factors)) == 1:
        return (factors[-1]._replace(size=size),)
    return new_axis(size, common_role(factors))


def _quotient(whole: Extent, part: Extent) -> Extent | None:
    if isinstance(whole, int) and isinstance(part, int):
        return whole // part if part and whole % part == 0 else None
    found = sizes.exact_quotient(whole, part)
    return found if isinstance(found, int | Size) else None


def _take_last(factors: list[Factor], size: Extent, is_reversed: bool) -> Axis | None:
    """Take one axis off the end of the list. If they do not divide, the list stays as it is."""
    taken: list[Factor] = []
    left = list(factors)
    while size != 1:
        if not left:
            return None
        factor = left.pop()
        if (rest := _quotient(size, factor.size)) is None:
            if (rest := _quotient(factor.size, size)) is None:
                return None
            inner = rest if is_reversed else size
            halves = [factor._replace(size=size), factor._replace(size=rest)]
            outer = 0 if is_reversed else 1
            halves[outer] = halves[outer]._replace(stride=factor.stride * inner)
            factor, rest = halves[0], 1
            left.append(halves[1])
        taken.append(factor)
        size = rest
    factors[:] = left
    return _joined(taken if is_reversed else taken[::-1])


def _joined(factors: Sequence[Factor]) -> Axis:
    """Undo splits, so that a reshape there and back gives an equal layout."""
    axis: list[Factor] = []
    for factor in factors:
        outer = axis[-1] if axis else None
        if outer and outer.source is factor.source and outer.stride == factor.stride * factor.size:
            axis[-1] = factor._replace(size=outer.size * factor.size)
        else:
            axis.append(factor)
    return tuple(axis)


def reshaped(layout: Layout, shape: Sequence[Extent]) -> Layout:
    """Match from both ends. Axes in the middle that cut across factors are new ones."""
    factors, waiting = factors_of(layout), list(shape)
    ends: list[list[Axis]] = [[], []]
    for is_reversed, found in zip((False, True), ends):
        while waiting and (axis := _take_last(factors, waiting[-1], is_reversed)) is not None:
            found.append(axis)
            waiting.pop()
        factors.reverse()
        waiting.reverse()
    middle = [new_axis(size, common_role(factors)) for size in waiting]
    if len(waiting) == 1:
        middle = [_joined(factors)]
    return (*ends[1], *middle, *reversed(ends[0]))


def padded(layout: Layout, rank: int) -> Layout:
    """Add leading axes, as broadcasting does."""
    return ((),) * (rank - len(layout)) + layout
