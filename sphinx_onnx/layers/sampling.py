"""Drawing from a distribution that the network computes."""

import numpy as np

from sphinx_onnx.layers.formulas import elementwise, follow
from sphinx_onnx.layers.net import Kind, Net, Step, Trait, Value
from sphinx_onnx.layers.walks import REARRANGING, SCALING, downstream, serving, upstream
from sphinx_onnx.wording.phrases import phrase

_SPREAD = REARRANGING | SCALING | {"Exp", "Sqrt", "Pow", "Clip", "Expand", "activation"}
_UNIFORM = np.linspace(0.05, 0.95, 10)
_GUMBEL = -np.log(-np.log(_UNIFORM))
_MOST_STEPS = 8


def _added_to(noise: Value) -> Step | None:
    """Return the sum in which each element of what the network computes gets noise of its own."""
    total = noise.only_reader
    if not (total and total.op in ("Add", "Sub") and total.other(noise) is not noise):
        return None
    return total if total.other(noise).is_learned and total.output.shape == noise.shape else None


def _keeps_normal(step: Step, noise: Value) -> bool:
    other = step.other(noise)
    is_affine = step.op == "Mul" or (step.op == "Add" and not other.is_data)
    return is_affine and other is not noise and step.output.shape == noise.shape


def _normal(draw: Step) -> list[Step]:
    """Match `mean + noise * deviation`. The last step comes first."""
    noise, steps = downstream(draw.output)
    while (step := noise.only_reader) and _keeps_normal(step, noise):
        steps += (step, *upstream(step.other(noise), _SPREAD)[1])
        noise = step.output
    total = _added_to(noise)
    return serving(total, [draw, *steps]) if total else []


def _by_gumbel_noise(draw: Step) -> list[Step]:
    """Match `argmax(logits - log(-log(noise)))`."""
    if (draw.number("low", 0), draw.number("high", 1)) != (0, 1):
        return []
    steps = [draw]
    for step, result in follow(draw.output, {draw.output: _UNIFORM}, elementwise, _MOST_STEPS):
        steps.append(step)
        total = _added_to(step.output)
        choice = total and total.output.only_reader
        if total and choice and choice.op == "ArgMax":
            is_taken_off = total.op == "Sub" and total.input(1) is step.output
            if np.allclose(-result if is_taken_off else result, _GUMBEL, atol=1e-3):
                return serving(choice, [total, *steps])
    return []


def _find(net: Net) -> None:
    for draw in net.each(*_DRAWS):
        name, match = _DRAWS[draw.op]
        if steps := match(draw):
            net.replace(steps, KIND, steps[0].output, {"type": name})


def _multinomial(draw: Step) -> list[Step]:
    logits = draw.input(0)
    return serving(draw, upstream(logits, ("Log",))[1]) if logits.is_data else []


_DRAWS = {
    **dict.fromkeys(("RandomNormal", "RandomNormalLike"), ("normal", _normal)),
    **dict.fromkeys(("RandomUniform", "RandomUniformLike"), ("categorical", _by_gumbel_noise)),
    "Multinomial": ("categorical", _multinomial),
}
KIND = Kind(
    "sampling",
    _find,
    lambda layer: phrase(f"Sample, {layer.type}"),
    noun="sampling step",
    hue="other",
    traits=Trait.OPAQUE,
)
