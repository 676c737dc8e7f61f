"""Give each value its layout, by following the axes from the inputs through every step."""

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
    if shape is None or None in shape:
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
    filled = [axis for axis in axes if axis]
    known = (axis for axis in filled if any(f.role not in ("", "copies") for f in axis))
    return next(known, filled[0]) if filled else new_axis(size)


def _main_first(step: Step) -> list[Value]:
    return sorted((v for v in step.data if v.layout is not None), key=lambda v: not v.is_learned)


def _as_batch(axis: Axis) -> Axis:
    return tuple(factor._replace(role=factor.role or "batch") for factor in axis)


def _product(step: Step, shape: Extents) -> Layout:
    product = product_of(step)
    if product is None or len(product.result) != len(shape):
        raise Unknown
    given: dict[object, list[Axis]] = {}
    tensors = step.data or step.inputs[:1]  # stored queries are projected too
    for value, labels in zip(step.inputs, product.operands):
        for label, axis in zip(labels, layout_of(value) if value in tensors else ()):
            given.setdefault(label, []).append(axis)
    kept, summed = (
        {f.role for x, axes in given.items() if (x in product.result) == stays for f in axes[0]}
        for stays in (True, False)
    )
    # Weights that leave the channels alone mix positions, as in a token-mixing MLP.
    role: AxisRole = "positions" if "channels" in kept - summed else "channels"
    sizes = (
        zip(labels, v.shape or ())
        for v, labels in zip(step.inputs, product.operands)
        if v not in tensors
    )
    if any(x in given and x in product.result and size != 1 for each in sizes for x, size in each):
        role = ""  # a stack of matrices may as well be stored keys
    return tuple(
        _best_known(given[label], size) if label in given else new_axis(size, role)
        for label, size in zip(product.result, shape)
    )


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
    is_known = table.category(step.node) not in ("other", "control")
    if not is_known or table.category(step.node) == "attention":
        operands = [value for value in operands[:1] if is_known or value.shape == shape]
    if len(operands) == 1 and operands[0].shape == shape:
        return layout_of(operands[0])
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


def trace_axes(net: Net) -> None:
    """The first axis of an input is taken for its batch; every other role comes from a step."""
    for step in net.steps:
        for value in (*step.data, *step.outputs):
            try:
                if value.maker is step:
                    layout = _traced(step, _extents(value))
                    value.layout = layout if len(layout) == len(_extents(value)) else None
                elif value.layout is None and value.maker is None and len(layout_of(value)) > 1:
                    first, *rest = layout_of(value)
                    value.layout = (_as_batch(first), *rest)
            except Unknown:
                continue
