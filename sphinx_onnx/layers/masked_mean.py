"""The mean of a sequence's vectors, without those that a mask leaves out."""

from sphinx_onnx.layers.axes import Factor, factors_of, padded, sources_of
from sphinx_onnx.layers.net import Kind, Net, Step, Value
from sphinx_onnx.layers.tracing import layout_of
from sphinx_onnx.layers.walks import REARRANGING, RESHAPING, serving, upstream
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.operators.reductions import reduced_axes
from sphinx_onnx.wording.phrases import phrase

_SPREADING = REARRANGING | {"Expand", "Cast"}
_GUARDS = ("Add", "Max", "Clip")
_LARGEST_TERM = 1e-3


def _is_guard(step: Step) -> bool:
    """Tell whether a step only keeps a count from being 0."""
    floor = step.input(1) if step.op == "Clip" else step.other(step.data[0])
    least = step.number("min") if floor.scalar is None else floor.scalar
    cap = step.input(2).scalar or step.number("max") or 1e9
    return (
        least is not None and 0 <= least <= (_LARGEST_TERM if step.op == "Add" else 1) < cap / 1e6
    )


def _summed(total: Step, value: Value) -> list[Factor]:
    """Return the factors of a value that lie on the axes of a sum."""
    layout = padded(layout_of(value), len(layout_of(total.input(0))))
    return factors_of(layout[axis] for axis in reduced_axes(total.call()))


def _replace(net: Net, quotient: Step) -> None:
    top, shaping = upstream(quotient.input(0), RESHAPING)
    total = top.made_by("ReduceSum")
    product = total and total.input(0).made_by("Mul")
    if not (total and product and len(set(product.data)) == 2):
        return
    bottom, guards = upstream(quotient.input(1), {*_SPREADING, *_GUARDS})
    count = bottom.made_by("ReduceSum")
    if not count or not all(_is_guard(step) for step in guards if step.op in _GUARDS):
        return
    counted, more = upstream(count.input(0), _SPREADING)
    for vectors, weights in (product.data, product.data[::-1]):
        mask, spreading = upstream(weights, _SPREADING)
        if mask is not counted or not vectors.is_learned or quotient.output.shape is None:
            continue
        along = sources_of(_summed(total, weights))
        is_over_tokens = {f.role for f in _summed(total, vectors)} <= {"", "positions"}
        if along and along == sources_of(_summed(count, count.input(0))) and is_over_tokens:
            steps = [total, product, count, *shaping, *guards, *more, *spreading]
            is_mask = mask.type is not None and "float" not in mask.type.dtype
            parts = serving(quotient, steps)
            if product in parts:
                facts = {"type": "masked" if is_mask else "weighted"}
                net.replace(parts, KIND, quotient.output, facts)
            return


def _find(net: Net) -> None:
    for step in net.each("Div"):
        try:
            if len(step.data) == 2:
                _replace(net, step)
        except Unknown:
            continue


KIND = Kind(
    "masked_mean",
    _find,
    lambda layer: phrase(f"{layer.type.capitalize()} mean"),
    noun="mean",
    hue="pooling",
)
