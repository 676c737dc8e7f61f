"""Give each value its layout, by following the axes from the inputs through every step."""

import contextlib
from collections.abc import Sequence

from sphinx_onnx.layers.axes import (
    Axis,
    AxisRole,
    Factor,
    Layout,
    factors_of,
    new_axis,
    padded,
    reshaped,
    resized,
    sources_of,
)
from sphinx_onnx.layers.net import Net, Step, Value
from sphinx_onnx.layers.products import PRODUCTS, product_of
from sphinx_onnx.layers.walks import REARRANGING
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.model.sizes import Extent
from sphinx_onnx.operators import table
from sphinx_onnx.operators.call import Extents, axis_of, require
from sphinx_onnx.operators.layout import permutation
from sphinx_onnx.operators.reductions import reduced_axes
from sphinx_onnx.operators.windows import is_channels_last


def _extents(value: Value) -> Extents:
    shape = value.shape
    if shape is None:
        raise Unknown
    for size in shape:  # `in` would ask each symbolic size whether it equals None
        if size is None:
            raise Unknown
    return shape  # type: ignore[return-value]


def layout_of(value: Value) -> Layout:
    """Return a value's layout, which is of new axes if it has not been followed."""
    if value.layout is None:
        value.layout = tuple(map(new_axis, _extents(value)))
    return value.layout


def factors_under(weight: Value, layout: Layout) -> list[Factor]:
    """Return the factors along which a weight varies, when it is broadcast over a layout."""
    shape = _extents(weight)
    require(len(shape) <= len(layout))
    return factors_of(axis for size, axis in zip(shape[::-1], layout[::-1]) if size != 1)


def rearranged(step: Step, layout: Layout) -> Layout:
    """Return the layout after a step of `REARRANGING`."""
    if step.op != "Transpose":
        return reshaped(layout, _extents(step.output))
    return tuple(layout[axis] for axis in permutation(step.call()))


def reduced(step: Step, layout: Layout) -> Layout:
    axes = reduced_axes(step.call())
    if len(_extents(step.output)) == len(layout):
        return tuple(() if k in axes else axis for k, axis in enumerate(layout))
    return tuple(axis for k, axis in enumerate(layout) if k not in axes)


def _best_known(axes: Sequence[Axis], size: Extent) -> Axis:
    """Of axes that a step lines up, return the one that tells most."""
    for axis in axes:
        for factor in axis:
            if factor.role not in ("", "copies"):
                return axis
    return next(filter(None, axes), None) or new_axis(size)


def _main_first(step: Step) -> list[Value]:
    traced = [value for value in step.data if value.layout is not None]
    return sorted(traced, key=lambda value: not value.is_learned) if traced[1:] else traced


def _as_batch(axis: Axis) -> Axis:
    return tuple(factor._replace(role=factor.role or "batch") for factor in axis)


def _product(step: Step, shape: Extents) -> Layout:
    product = product_of(step)
    if product is None or len(product.result) != len(shape):
        raise Unknown
    given: dict[object, list[Axis]] = {}
    tensors = step.data or step.inputs[:1]  # stored queries are projected too
    wide: list[object] = []  # the labels of a weight's axes that are longer than 1
    for value, labels in zip(step.inputs, product.operands):
        if value in tensors:
            for label, axis in zip(labels, layout_of(value)):
                given.setdefault(label, []).append(axis)
        else:
            wide += [label for label, size in zip(labels, value.shape or ()) if size != 1]
    kept = [x for x in given if x in product.result]
    channels = [x for x, axes in given.items() for f in axes[0] if f.role == "channels"]
    # Weights that leave the channels alone mix positions, as in a token-mixing MLP.
    role: AxisRole = "positions" if channels and {*channels} <= {*kept} else "channels"
    if not {*kept}.isdisjoint(wide):
        role = ""  # a stack of matrices may as well be stored keys
    pairs = zip(product.result, shape)
    return tuple([_best_known(given[x], n) if x in given else new_axis(n, role) for x, n in pairs])


def _windowed(step: Step, shape: Extents) -> Layout:
    given = layout_of(step.input(0))
    require(len(given) == len(shape) > 2)
    channels = len(shape) - 1 if is_channels_last(step.node) else 1
    layout = [_as_batch(given[0]), *(new_axis(size, "positions") for size in shape[1:])]
    layout[channels] = new_axis(shape[channels], "channels")
    return tuple(layout)


def _recurrent(step: Step, shape: Extents) -> Layout:
    is_batch_first = bool(step.node.attribute("layout"))
    roles: list[AxisRole] = ["positions", "channels", "batch", "channels"]
    if len(shape) == 4 and is_batch_first:
        roles = ["batch", "positions", "channels", "channels"]
    elif len(shape) == 3:
        roles = ["batch", "channels", "channels"] if is_batch_first else roles[1:]
    require(len(roles) == len(shape))
    given = layout_of(step.input(0))
    require(len(given) == 3)
    batch = given[not is_batch_first]
    return tuple(batch if role == "batch" else new_axis(n, role) for n, role in zip(shape, roles))


def _gathered(step: Step, shape: Extents) -> Layout:
    rows, places = layout_of(step.input(0)), layout_of(step.input(1))
    axis = step.node.attribute("axis") or step.node.attribute("gather_axis") or 0
    require(isinstance(axis, int) and len(rows) + len(places) - 1 == len(shape))
    axis = axis_of(axis, len(rows))
    if not step.input(0).is_data and step.output.is_learned:
        rows = (*rows[: axis + 1], *(new_axis(n, "channels") for n in shape[axis + len(places) :]))
    return (*rows[:axis], *places, *rows[axis + 1 :])


def _copied(step: Step, shape: Extents) -> Layout:
    given = padded(layout_of(step.input(0)), len(shape))
    old = (1,) * len(shape) + _extents(step.input(0))
    counts = (new // size if size else 1 for new, size in zip(shape, old[len(old) - len(shape) :]))
    return tuple((*new_axis(count, "copies"), *axis) for count, axis in zip(counts, given))


def _in_place(step: Step, shape: Extents) -> Layout:
    """Most operators leave each axis where it is, though they may cut, join or broadcast it."""
    operands = [value for value in _main_first(step) if len(layout_of(value)) <= len(shape)]
    category = table.category(step.node)
    is_known = category not in ("other", "control")
    if not is_known or category == "attention":
        operands = [value for value in operands[:1] if is_known or value.shape == shape]
    if operands and all(value.shape == shape for value in operands):
        if len(operands) == 1:
            return layout_of(operands[0])
        return tuple(map(_best_known, zip(*map(layout_of, operands)), shape))
    require(any(len(layout_of(value)) == len(shape) for value in operands) or is_known)
    layout = []
    for back, size in enumerate(shape, -len(shape)):
        reaching = [value for value in operands if len(layout_of(value)) >= -back]
        axes = [layout_of(value)[back] for value in reaching]
        same = [axis for axis, value in zip(axes, reaching) if _extents(value)[back] == size]
        if same:
            layout.append(_best_known(same, size))
        elif step.op == "Concat" and len(set(step.inputs)) == 1 and axes:
            layout.append((*new_axis(len(step.inputs), "copies"), *axes[0]))
        else:
            factors = factors_of(axes)
            layout.append(resized([f for f in factors if f.role] or factors, size))
    return tuple(layout)


def _traced(step: Step, shape: Extents) -> Layout:
    if step.op in REARRANGING:
        return rearranged(step, layout_of(step.input(0)))
    if step.op.startswith("Reduce"):
        return reduced(step, layout_of(step.input(0)))
    return _RULES.get(step.op, _in_place)(step, shape)


_RULES = {
    **dict.fromkeys(PRODUCTS, _product),
    **dict.fromkeys(("Conv", "ConvTranspose", "DeformConv"), _windowed),
    **dict.fromkeys(("LSTM", "GRU", "RNN"), _recurrent),
    **dict.fromkeys(("Expand", "Tile"), _copied),
    "Gather": _gathered,
}


def _follow(net: Net) -> list[Value]:
    """Give each value its layout, and return the inputs, whose first axis is taken for a batch."""
    inputs = []
    for step in net.steps:
        for value in step.data:
            if value.layout is None and value.maker is None:
                with contextlib.suppress(Unknown):
                    if len(layout := layout_of(value)) > 1:
                        value.layout = (_as_batch(layout[0]), *layout[1:])
                        inputs.append(value)
        for value in step.outputs:
            try:
                if value.maker is step:
                    layout = _traced(step, shape := _extents(value))
                    value.layout = layout if len(layout) == len(shape) else None
            except Unknown:
                continue
    return inputs


def _attended(step: Step) -> Layout:
    """Return the layout of attention's queries or scores. Tokens are its last axis but one."""
    if step.op in PRODUCTS and len(step.data) == 2:
        layout = step.output.layout or ()
        return layout if len(layout) > 2 and layout[-1] == layout[-2] else ()
    layout = step.input(0).layout or ()
    return layout if len(layout) in (3, 4) and table.operator_of(step.node).heads else ()


def trace_axes(net: Net) -> None:
    """The first axis of an input is taken for its batch; every other role comes from a step.

    If attention runs along that axis, it is time. The next is then the batch, if it is kept apart.
    """
    inputs = _follow(net)
    attended = list(filter(None, map(_attended, net.steps)))
    timed = sources_of(f for layout in attended for f in layout[-2] if f.role == "batch")
    if not timed:
        return
    kept = sources_of(f for layout in attended for f in factors_of(layout[:-2]))
    for value in inputs:
        first, second, *rest = layout_of(value)
        if sources_of(first) & timed:
            first = tuple(factor._replace(role="") for factor in first)
            value.layout = (
                first,
                _as_batch(second) if sources_of(second) & kept else second,
                *rest,
            )
    for step in net.steps:
        for value in (value for value in step.outputs if value.maker is step):
            value.layout = None
    _follow(net)
