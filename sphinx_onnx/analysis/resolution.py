"""Each value's resolution: the lengths of its spatial axes, and how coarse they are.

Convolutions, pools and resizes show which axes are spatial. From there they are followed forward
through the dataflow, so the place of the channels and the names in the file make no difference.
"""

from fractions import Fraction
from typing import NamedTuple

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.model.graph import Dim, Node, Shape
from sphinx_onnx.model.sizes import atoms_in
from sphinx_onnx.operators import table
from sphinx_onnx.operators.windows import is_channels_last
from sphinx_onnx.shapes.stored import substituted

_SLIDING = ("Conv", "ConvTranspose", "DeformConv", "MaxPool", "AveragePool", "LpPool")
_RESIZING = ("Resize", "Upsample", "DepthToSpace", "SpaceToDepth", "MaxUnpool")
_BY_ROWS = ("MatMul", "Attention", "MultiHeadAttention")  # a row for each query, whatever the keys
_LARGE = 2**24  # stands for a symbol, so that padding and rounding do not show in a ratio


class Resolution(NamedTuple):
    """The spatial axes of a value, with a length and a stride for each.

    A stride is the number of positions of the input for each one here: 8 after three halvings, and
    1/2 after one doubling. Padding and cropping change a length and leave the stride.

    A value that is flattened or pooled has no `axes`, and keeps the rest from its feature map.
    """

    lengths: Shape = ()
    strides: tuple[Fraction, ...] = ()
    axes: tuple[int, ...] = ()


def _ratio(old: Dim, new: Dim) -> Fraction:
    """Return how many times shorter an axis became, as n or 1/n; 1 if the lengths are unrelated."""
    symbols = [{a.name: _LARGE for a in atoms_in(each) if not a.args} for each in (old, new)]
    first, second = (substituted(each, symbols[0]) for each in (old, new))
    if symbols[0] != symbols[1] or not (isinstance(first, int) and isinstance(second, int)):
        return Fraction(1)
    ratio = Fraction(max(1, first), max(1, second))
    return Fraction(round(ratio)) if ratio >= 1 else Fraction(1, round(1 / ratio))


def _at(axes: tuple[int, ...], shape: Shape, given: Resolution, resamples: bool) -> Resolution:
    """Return the resolution of these axes of a shape, whose value is made from one of `given`."""
    lengths, strides = tuple(shape[axis] for axis in axes), given.strides
    if len(lengths) != len(strides):  # as when an exporter gives a sequence a height of 1
        known = dict(zip(given.lengths, strides))
        strides = tuple(known.get(length, Fraction(1)) for length in lengths)
    elif resamples and lengths != given.lengths:
        strides = tuple(s * _ratio(a, b) for s, a, b in zip(strides, given.lengths, lengths))
    return Resolution(lengths, strides, axes)


def _window_axes(node: Node, given: Resolution, old: Shape, new: Shape) -> tuple[int, ...]:
    """Return the axes that a node slides along or resizes, but no new one of length 1."""
    op = table.plain_name(node)
    if len(old) != len(new) or len(new) < 3 or op not in (*_SLIDING, *_RESIZING):
        return ()
    if op in ("Resize", "Upsample") and given.axes:
        return tuple(k for k in range(len(new)) if k in given.axes or old[k] != new[k])
    is_last = old[1] != new[1] if op in ("Resize", "Upsample") else is_channels_last(node)
    axes = range(2 - is_last, len(new) - is_last)
    return tuple(axis for axis in axes if axis in given.axes or (old[axis], new[axis]) != (1, 1))


def _after_window(node: Node, given: Resolution, new: Shape) -> Resolution:
    """Return the resolution of the result of a sliding window or a resize.

    A window states its strides; those of a resize follow from the lengths.
    """
    op, stated = table.plain_name(node), node.attribute("strides")
    found = _at(given.axes, new, given, op in _RESIZING)
    if op in _RESIZING or not isinstance(stated, tuple) or len(stated) != len(new) - 2:
        return found
    steps = (stated[axis - 2 + is_channels_last(node)] for axis in given.axes)
    factors = (Fraction(step if type(step) is int and step > 0 else 1) for step in steps)
    power = -1 if op == "ConvTranspose" else 1
    return found._replace(strides=tuple(s * f**power for s, f in zip(given.strides, factors)))


def _followed(flow: Flow, node: Node, given: Resolution, old: Shape, new: Shape) -> Resolution:
    """Find an operand's spatial axes in the result of a node that has no window."""
    op, count = table.plain_name(node), len(given.lengths)
    if op == "Transpose" and given.axes:
        order = node.attribute("perm", tuple(range(len(old))[::-1]))
        order = order[: len(new)] if isinstance(order, tuple) else ()
        moved = {k: given.axes.index(axis) for k, axis in enumerate(order) if axis in given.axes}
        strides = tuple(given.strides[k] for k in moved.values())
        return Resolution(tuple(new[axis] for axis in moved), strides, tuple(moved))
    if old == new:
        return given
    axes = tuple(axis + len(new) - len(old) for axis in given.axes)  # broadcasting aligns the ends
    if axes and axes[0] >= 0:
        steps = flow.graph.constants.get("".join(node.inputs[4:5]), ()) if op == "Slice" else ()
        found = _at(axes, new, given, any(step not in (1, -1) for step in steps))
        if found.lengths == given.lengths or op in ("Pad", "Slice", "Split", "Concat"):
            return found
    had, starts = (
        [k for k in range(1, len(s)) if s[k : k + count] == given.lengths] for s in (old, new)
    )
    # A pooled value may have those lengths by chance, as its number of channels.
    is_found = len(starts) == 1 and table.only_moves(node) and (given.axes or not had)
    return given._replace(axes=tuple(range(starts[0], starts[0] + count)) if is_found else ())


def find_resolutions(flow: Flow) -> dict[str, Resolution]:
    """Return the resolution of each value that a window reads, or that is made from such a value.

    Where operands differ, the result has the coarsest of those whose axes it keeps.
    """
    kinds = {(node.op, node.domain, node.function): node for node in flow.nodes}.values()
    if not any(table.plain_name(node) in (*_SLIDING, *_RESIZING) for node in kinds):
        return {}
    shapes = {name: each.shape for name, each in flow.graph.types.items() if each.shape}
    found: dict[str, Resolution] = {}
    for node in map(flow.nodes.__getitem__, flow.order):
        source = "".join(node.inputs[:1])
        for name in node.outputs if table.operator_of(node).value_inputs != 0 else ():
            given, new = found.get(source, Resolution()), shapes.get(name, ())
            old = shapes.get(source, (None,) * len(new))
            if source and name and (axes := _window_axes(node, given, old, new)):
                shapes[source] = old
                found[source] = given = _at(axes, old, given, not given.axes)
                found[name] = _after_window(node, given, new)
            elif name and (known := [read for read in node.reads if read in found]):
                known = known[:1] if table.plain_name(node) in _BY_ROWS else known
                ways = (_followed(flow, node, found[n], shapes.get(n, ()), new) for n in known)
                found[name] = max(ways, key=lambda way: (bool(way.axes), way.strides))
    return found
