"""Squeeze and excite: a tensor's channels are weighted by a small network on their means."""

from sphinx_onnx.layers.net import REARRANGING, Kind, Layer, Net, Step, Value, is_closed, upstream
from sphinx_onnx.layers.words import arrows
from sphinx_onnx.wording.phrases import phrase

_BETWEEN = REARRANGING | {"Expand", "linear", "conv", "activation", "norm"}


def _widths(layer: Layer) -> list[int | None]:
    names = (
        ("in_channels", "channels")
        if layer.kind.name == "conv"
        else ("in_features", "out_features")
    )
    return [layer.facts[name] for name in names]


def _match(tensor: Value, gate: Value) -> list[Step] | None:
    means, steps = upstream(gate, _BETWEEN)
    pool, layers = means.made_by("pool"), [step for step in steps if step.layer]
    if not (pool and pool.layer and pool.layer.facts["global"] and pool.data == [tensor]):
        return None
    products = sum(step.op in ("linear", "conv") for step in layers)
    is_gate = layers and layers[0].is_layer("activation", "sigmoid", "hardsigmoid")
    return [pool, *steps[::-1]] if is_gate and products == 2 else None


def _find(net: Net) -> None:
    for step in net.each("Mul"):
        if len(operands := step.data) != 2:
            continue
        steps = _match(*operands) or _match(*operands[::-1])
        if steps and is_closed([*steps, step], step.output):
            first, second = (s.layer for s in steps if s.layer and s.op in ("linear", "conv"))
            facts = {"channels": _widths(second)[1], "squeezed": _widths(first)[1]}
            net.replace([*steps, step], KIND, step.output, facts, precision=first.precision)


KIND = Kind(
    "squeeze_excite",
    _find,
    lambda layer: phrase("Squeeze and excite"),
    lambda layer: arrows(layer.facts[name] for name in ("channels", "squeezed", "channels")),
    "squeeze-and-excite block",
    "other",
    has_weights=True,
)
