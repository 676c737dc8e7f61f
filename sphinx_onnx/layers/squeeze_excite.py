"""Squeeze and excite: a tensor's channels are weighted by a small network on their means."""

from sphinx_onnx.layers.axes import common_role, padded, size_of
from sphinx_onnx.layers.linear import width_of
from sphinx_onnx.layers.net import Kind, Net, Step, Trait, Value
from sphinx_onnx.layers.tracing import layout_of
from sphinx_onnx.layers.walks import REARRANGING, is_closed, upstream
from sphinx_onnx.layers.words import arrows
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.wording.phrases import phrase

_BETWEEN = REARRANGING | {"Expand", "linear", "conv", "activation", "norm"}


def _lines_up(tensor: Value, means: Value, gate: Value) -> bool:
    """Tell whether the gate has one number for each channel that has a mean."""
    try:
        whole = layout_of(tensor)
        gates = padded(layout_of(gate), len(whole))
        kept = [size_of(axis) for axis in layout_of(means) if axis]
    except Unknown:
        return True
    own = [[factor for factor in axis if factor.role != "copies"] for axis in gates]
    pairs = [(size_of(a), common_role(b)) for a, b in zip(own, whole) if a]
    return [size for size, _ in pairs] == kept and all(role != "positions" for _, role in pairs)


def _match(tensor: Value, gate: Value) -> list[Step] | None:
    means, steps = upstream(gate, _BETWEEN)
    pool, layers = means.made_by("pool"), [step for step in steps if step.layer]
    if not (pool and pool.layer and pool.layer.facts["global"] and pool.data == (tensor,)):
        return None
    products = sum(step.has(Trait.PRODUCT) for step in layers)
    is_gate = layers and layers[0].has(Trait.ACTIVATION, "sigmoid", "hardsigmoid")
    if is_gate and products == 2 and _lines_up(tensor, pool.output, gate):
        return [pool, *steps[::-1]]
    return None


def _find(net: Net) -> None:
    for step in net.each("Mul"):
        if len(operands := step.data) != 2:
            continue
        steps = _match(*operands) or _match(*operands[::-1])
        if steps and is_closed([*steps, step], step.output):
            first, second = (s.layer for s in steps if s.layer and s.has(Trait.PRODUCT))
            facts = {"channels": width_of(second), "squeezed": width_of(first)}
            net.replace([*steps, step], KIND, step.output, facts, precision=first.precision)


KIND = Kind(
    "squeeze_excite",
    _find,
    lambda layer: phrase("Squeeze and excite"),
    lambda layer: arrows(layer.facts[name] for name in ("channels", "squeezed", "channels")),
    "squeeze-and-excite block",
    "other",
    has_weights=True,
    sizes=("channels", "squeezed"),
    traits=Trait.SPATIAL | Trait.WRAPPER,
)
