"""Pools."""

from sphinx_onnx.layers.conv import whole_numbers
from sphinx_onnx.layers.net import Kind, Layer, Net, Step
from sphinx_onnx.layers.words import sides, stride
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.operators.reductions import reduced_axes
from sphinx_onnx.wording.phrases import Phrase, joined, phrase

_WINDOWS = {"MaxPool": "max", "AveragePool": "average", "LpPool": "lp"}
_GLOBAL = {f"Global{op}": name for op, name in _WINDOWS.items()}
_REDUCTIONS = {"ReduceMean": "average", "ReduceMax": "max"}
_POSITIONS = {3: ([1],), 4: ([2, 3], [1, 2]), 5: ([2, 3, 4], [1, 2, 3])}  # by rank


def _covers_all(net: Net, step: Step) -> bool:
    shape = step.input(0).shape or ()
    if step.op in _WINDOWS:
        is_unpadded = not any(whole_numbers(step, "pads") or ())
        is_point = set((step.output.shape or ())[2:]) == {1}
        return is_unpadded and is_point and whole_numbers(step, "kernel_shape") == list(shape[2:])
    try:
        return step.op in _GLOBAL or reduced_axes(net.call(step)) in _POSITIONS.get(len(shape), ())
    except Unknown:
        return False


def _find(net: Net) -> None:
    names = _WINDOWS | _GLOBAL | _REDUCTIONS
    for step in net.each(*names):
        is_global = _covers_all(net, step)
        if step.op not in _REDUCTIONS or (is_global and step.input(0).is_learned):
            kernel, strides = (whole_numbers(step, name) for name in ("kernel_shape", "strides"))
            window = {"kernel": kernel, "stride": strides or (kernel and [1] * len(kernel))}
            facts = {"type": names[step.op], "global": is_global}
            net.replace(
                [step], KIND, step.output, facts | (dict.fromkeys(window) if is_global else window)
            )


def _title(layer: Layer) -> Phrase:
    facts = layer.facts
    if facts["global"]:
        return phrase(f"Global {layer.type} pool")
    head = joined(" ", [f"{layer.type.capitalize()} pool", sides(facts["kernel"] or ())])
    return joined(", ", [head, stride(facts["stride"])])


KIND = Kind("pool", _find, _title, noun="pool", hue="pooling")
