"""What attention is handed from the side: its mask, its position bias and its rotary angles."""

from collections.abc import Iterable

from sphinx_onnx.analysis.flow import components
from sphinx_onnx.layers import rope
from sphinx_onnx.layers.net import Kind, Layer, Net, Step, Trait, Value
from sphinx_onnx.layers.walks import after, before
from sphinx_onnx.model.walks import postorder
from sphinx_onnx.wording.phrases import phrase


def _attentions(net: Net) -> list[Layer]:
    return [step.layer for step in net.each("attention") if step.layer]


def _making(net: Net, values: Iterable[Value]) -> list[Step]:
    """Return the steps that make these values from the inputs, and serve nothing else."""
    makers = [v.maker for v in values if v.maker in net.steps and v.maker and not v.is_learned]
    kept: dict[Step, None] = {}
    for step in reversed(postorder(makers, before)):
        readers = after(step)
        serves = all(reader in kept or reader.op in ("attention", "rope") for reader in readers)
        if serves and not step.layer and not step.node.inner:
            kept[step] = None
    return list(kept)


def _replace(net: Net, values: list[Value], kind: Kind, facts: dict[str, object]) -> None:
    steps = _making(net, values)
    inside = set(steps)
    for group in components(steps, lambda s: (n for n in before(s) + after(s) if n in inside)):
        net.replace(group, kind, max(group, key=lambda step: step.last).output, dict(facts))


def _find(net: Net) -> None:
    layers = _attentions(net)
    _replace(net, [mask for layer in layers for mask in layer.masks], KIND, {})
    _replace(net, [bias for layer in layers for bias in layer.biases], _BIAS, {})
    rotations = (step for layer in layers for step in layer.parts if step.op == "rope")
    _replace(
        net, [value for step in rotations for value in step.data], rope.KIND, {"type": "angles"}
    )


_TRAITS = Trait.SIDE_INPUT | Trait.OPAQUE
_BIAS = Kind(
    "position_bias",
    _find,
    lambda _: phrase("Position bias"),
    noun="bias",
    hue="neutral",
    traits=_TRAITS | Trait.MINOR,
)
KIND = Kind(
    "mask", _find, lambda _: phrase("Mask"), noun="mask", hue="neutral", traits=_TRAITS | Trait.MASK
)
