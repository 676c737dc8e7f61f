"""Changes of resolution without weights."""

from sphinx_onnx.layers.net import Kind, Layer, Net, Step, Trait
from sphinx_onnx.layers.tiles import tilings
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.operators.windows import resize_scales
from sphinx_onnx.wording.phrases import Number, Phrase, phrase

_SHUFFLES = {"DepthToSpace": "shuffle", "SpaceToDepth": "unshuffle"}


def _factors(step: Step) -> list[object]:
    """Return each axis's factor."""
    source, result = step.input(0), step.output
    try:
        if (given := resize_scales(step.call())) and not step.wholes("axes"):
            return given
    except Unknown:
        pass
    pairs = enumerate(zip(source.shape or (), result.shape or ()))
    lengths = ((1, 1) if a == b else (source.size(k), result.size(k)) for k, (a, b) in pairs)
    return [new / old if old and new else None for old, new in lengths]


def _scale(step: Step) -> float | None:
    """Return the factor, if all axes but the batch and the channels have it."""
    factors = _factors(step)
    changed = [factor for factor in factors if factor != 1]
    # Exporters give a sequence a height of 1.
    flat = sum(f == 1 and step.input(0).size(k) == 1 for k, f in enumerate(factors) if k > 1)
    is_uniform = len(set(changed)) == 1 and len(changed) + flat >= len(factors) - 2
    return float(changed[0]) if is_uniform and isinstance(changed[0], int | float) else None


def _shuffle(net: Net, steps: list[Step], name: str, side: float | None) -> None:
    scale = 1 / side if side and name == "unshuffle" else side
    net.replace(steps, KIND, steps[0].output, {"type": name, "scale": scale})


def _find(net: Net) -> None:
    for step in net.each("Resize", "Upsample", *_SHUFFLES):
        mode = str(step.node.attribute("mode", "nearest"))
        if step.op in _SHUFFLES:
            _shuffle(net, [step], _SHUFFLES[step.op], step.number("blocksize"))
        elif step.input(0).is_data and mode in ("nearest", "linear", "bilinear", "cubic"):
            net.replace([step], KIND, step.output, {"type": mode, "scale": _scale(step)})
    for steps, name, sides in tilings(net, *_SHUFFLES.values()):
        _shuffle(net, steps, name, float(sides[0]) if len(set(sides)) == 1 else None)


def _title(layer: Layer) -> Phrase:
    scale = layer.facts["scale"]
    if layer.type == "unshuffle":
        side = phrase(" ÷", Number(f"{1 / scale:.3g}", 1 / scale)) if scale else ""
        return phrase("Pixel unshuffle", side)
    name = (
        "Pixel shuffle" if layer.type == "shuffle" else "Upsample" if (scale or 0) > 1 else "Resize"
    )
    return phrase(name, " ×", Number(f"{scale:.3g}", scale)) if scale else phrase(name)


def _details(layer: Layer) -> list[Phrase]:
    return [] if layer.type in _SHUFFLES.values() else [phrase(layer.type)]


KIND = Kind("resize", _find, _title, _details, "resize", "pooling", traits=Trait.RESIZE)
