"""Changes of resolution without weights."""

from sphinx_onnx.layers.net import Kind, Layer, Net, Step
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.operators.windows import resize_scales
from sphinx_onnx.wording.phrases import Number, Phrase, phrase


def _scale(net: Net, step: Step) -> float | None:
    """Return the factor, if it is the same on each axis that changes."""
    if step.op == "DepthToSpace":
        factors = [step.node.attribute("blocksize")]
    else:
        try:
            factors = resize_scales(net.call(step))
        except Unknown:
            factors = []
    source, result = step.input(0), step.output
    pairs = enumerate(zip(source.shape or (), result.shape or ()))
    changed = [(source.size(axis), result.size(axis)) for axis, (old, new) in pairs if old != new]
    found = set(factors or [new / old if old and new else None for old, new in changed]) - {1}
    factor = found.pop() if len(found) == 1 else None
    return float(factor) if isinstance(factor, int | float) else None


def _find(net: Net) -> None:
    for step in net.each("Resize", "Upsample", "DepthToSpace"):
        mode = (
            "shuffle" if step.op == "DepthToSpace" else str(step.node.attribute("mode", "nearest"))
        )
        if step.input(0).is_data and mode in ("shuffle", "nearest", "linear", "bilinear", "cubic"):
            net.replace([step], KIND, step.output, {"type": mode, "scale": _scale(net, step)})


def _title(layer: Layer) -> Phrase:
    scale = layer.facts["scale"]
    name = (
        "Pixel shuffle" if layer.type == "shuffle" else "Upsample" if (scale or 0) > 1 else "Resize"
    )
    return phrase(name, " ×", Number(f"{scale:.3g}", scale)) if scale else phrase(name)


def _details(layer: Layer) -> list[Phrase]:
    return [] if layer.type == "shuffle" else [phrase(layer.type)]


KIND = Kind("resize", _find, _title, _details, "resize", "pooling")
