"""Non-maximum suppression."""

from sphinx_onnx.layers.net import Kind, Layer, Net, Trait, rounded
from sphinx_onnx.wording.phrases import Number, Phrase, phrase


def _find(net: Net) -> None:
    for step in net.each("NonMaxSuppression"):
        overlap = step.input(3).scalar
        net.replace([step], KIND, step.output, {"iou": rounded(overlap)})


def _details(layer: Layer) -> list[Phrase]:
    overlap = layer.facts["iou"]
    return [phrase("IoU ", Number(f"{overlap:g}", overlap))] if overlap else []


KIND = Kind(
    "nms",
    _find,
    lambda layer: phrase("Non-max suppression"),
    _details,
    "NMS step",
    "other",
    traits=Trait.MINOR,
)
