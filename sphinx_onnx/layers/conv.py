"""Convolutions."""

from typing import Any

from sphinx_onnx.analysis.fillers import is_repeated_zero
from sphinx_onnx.layers.linear import with_bias
from sphinx_onnx.layers.net import NOTHING, Kind, Layer, Net, Step, Trait
from sphinx_onnx.layers.words import number, per_axis, sides, stride
from sphinx_onnx.operators.table import operator_of
from sphinx_onnx.operators.windows import is_channels_last
from sphinx_onnx.wording.phrases import Phrase, joined, phrase


def window_facts(step: Step, kernel: list[Any]) -> dict[str, Any]:
    """Pads that the runtime works out from the input are unknown."""
    is_stated = step.node.attribute("auto_pad", "NOTSET") in ("NOTSET", "VALID")
    return {
        "kernel": kernel or None,
        "stride": step.wholes("strides") or [1] * len(kernel) or None,
        "dilation": step.wholes("dilations") or [1] * len(kernel) or None,
        "pads": (step.wholes("pads") or [0, 0] * len(kernel) or None) if is_stated else None,
    }


def _facts(step: Step) -> dict[str, Any]:
    weight, is_transposed = step.input(1), step.op == "ConvTranspose"
    lengths = [weight.size(axis) for axis in range(len(weight.shape or ()))] or [None, None]
    if operator_of(step.node).has_turned_weights:
        lengths.insert(1, lengths.pop())
    groups = step.node.attribute("group", 1)
    groups = groups if isinstance(groups, int) else None
    first, second, *kernel = (*lengths, None)[: max(2, len(lengths))]
    second = second and groups and second * groups
    entering, leaving = (first, second) if is_transposed else (second, first)
    return window_facts(step, step.wholes("kernel_shape") or kernel) | {
        "in_channels": entering,
        "channels": leaving,
        "groups": groups,
        "depthwise": groups == entering and (groups or 0) > 1,
        "transposed": is_transposed,
        **({"deformable": True} if step.op == "DeformConv" else {}),
    }


def _find(net: Net) -> None:
    for step in net.each("Conv", "ConvTranspose", "DeformConv"):
        if step.input(0).is_data:
            result, bias = with_bias(step, [-1 if is_channels_last(step.node) else 1])
            own_bias = step.input(3 if step.op == "DeformConv" else 2)
            is_filler = is_repeated_zero(net.flow, own_bias.name)
            facts = _facts(step) | {"bias": bool(bias) or not (own_bias is NOTHING or is_filler)}
            net.replace([step, *bias], KIND, result, facts, precision=step.input(1).stored_as)


def _short_title(layer: Layer) -> Phrase:
    facts = layer.facts
    name = (
        "Transposed conv"
        if facts["transposed"]
        else "Deformable conv"
        if facts.get("deformable")
        else "Depthwise conv"
        if facts["depthwise"]
        else "Conv"
    )
    kernel = facts["kernel"] or ()
    return joined(" ", [name + "1D" * (len(kernel) == 1), sides(kernel)])


def _title(layer: Layer) -> Phrase:
    facts, head = layer.facts, _short_title(layer)
    return joined(
        ", ",
        [head, number(facts["channels"]) if facts["channels"] else "", stride(facts["stride"])],
    )


def _details(layer: Layer) -> list[Phrase]:
    facts, details = layer.facts, []
    if (facts["groups"] or 1) > 1 and not facts["depthwise"]:
        details.append(phrase(number(facts["groups"]), " groups"))
    return details + list(filter(None, [per_axis("dilation", facts["dilation"])]))


KIND = Kind(
    "conv",
    _find,
    _title,
    _details,
    "convolution",
    has_weights=True,
    short_title=_short_title,
    sizes=("in_channels", "channels", "groups"),
    settings={"dilation": "dilations", "pads": "pads", "bias": "biases"},
    traits=Trait.CONVOLUTION,
)
