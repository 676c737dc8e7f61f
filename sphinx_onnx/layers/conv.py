"""Convolutions."""

from typing import Any

from sphinx_onnx.layers.net import Kind, Layer, Net, Step
from sphinx_onnx.layers.norm import with_affine
from sphinx_onnx.layers.words import number, sides, stride
from sphinx_onnx.wording.phrases import Phrase, joined, phrase


def whole_numbers(step: Step, name: str) -> list[int] | None:
    found = step.node.attribute(name)
    return list(found) if isinstance(found, tuple) and all(type(n) is int for n in found) else None


def _facts(step: Step) -> dict[str, Any]:
    weight, is_transposed = step.input(1), step.op == "ConvTranspose"
    lengths = [weight.size(axis) for axis in range(len(weight.shape or ()))] or [None, None]
    if step.node.op.startswith("Nhwc"):
        lengths.insert(1, lengths.pop())
    groups = step.node.attribute("group", 1)
    groups = groups if isinstance(groups, int) else None
    first, second, *kernel = (*lengths, None)[: max(2, len(lengths))]
    second = second and groups and second * groups
    entering, leaving = (first, second) if is_transposed else (second, first)
    kernel = kernel or list(whole_numbers(step, "kernel_shape") or ())
    return {
        "kernel": kernel or None,
        "in_channels": entering,
        "channels": leaving,
        "stride": whole_numbers(step, "strides") or [1] * len(kernel) or None,
        "dilation": whole_numbers(step, "dilations") or [1] * len(kernel) or None,
        "groups": groups,
        "depthwise": groups == entering and (groups or 0) > 1,
        "transposed": is_transposed,
    }


def _find(net: Net) -> None:
    for step in net.each("Conv", "ConvTranspose"):
        if step.input(0).is_data:
            result, bias = with_affine(step.output, ["Add"])
            net.replace(
                [step, *bias], KIND, result, _facts(step), precision=step.input(1).stored_as
            )


def _title(layer: Layer) -> Phrase:
    facts = layer.facts
    name = (
        "Transposed conv"
        if facts["transposed"]
        else "Depthwise conv"
        if facts["depthwise"]
        else "Conv"
    )
    kernel = facts["kernel"] or ()
    head = joined(" ", [name + "1D" * (len(kernel) == 1), sides(kernel)])
    return joined(
        ", ",
        [head, number(facts["channels"]) if facts["channels"] else "", stride(facts["stride"])],
    )


def _details(layer: Layer) -> list[Phrase]:
    facts, details = layer.facts, []
    if (facts["groups"] or 1) > 1 and not facts["depthwise"]:
        details.append(phrase(number(facts["groups"]), " groups"))
    if (gap := max(facts["dilation"] or [1])) > 1:
        details.append(phrase("dilation ", number(gap)))
    return details


KIND = Kind("conv", _find, _title, _details, "convolution", has_weights=True)
