"""LSTMs, GRUs and plain recurrent layers."""

from sphinx_onnx.layers.net import Kind, Layer, Net
from sphinx_onnx.layers.words import arrows
from sphinx_onnx.wording.phrases import Phrase, phrase


def _find(net: Net) -> None:
    for step in net.each("LSTM", "GRU", "RNN"):
        hidden, direction = step.node.attribute("hidden_size"), step.node.attribute("direction")
        facts = {
            "type": step.op.lower(),
            "in_features": step.input(0).size(-1),
            "hidden_size": hidden if isinstance(hidden, int) else step.output.size(-1),
            "direction": direction if direction in ("reverse", "bidirectional") else "forward",
        }
        net.replace([step], KIND, step.output, facts, precision=step.input(1).stored_as)


def _title(layer: Layer) -> Phrase:
    way = {"reverse": "Reversed ", "bidirectional": "Bidirectional "}.get(
        layer.facts["direction"], ""
    )
    return phrase(way + layer.type.upper())


def _details(layer: Layer) -> list[Phrase]:
    found = arrows([layer.facts["in_features"], layer.facts["hidden_size"]])
    is_double = layer.facts["direction"] == "bidirectional"
    return [phrase(text, " each way") for text in found] if is_double else found


KIND = Kind(
    "recurrent",
    _find,
    _title,
    _details,
    "recurrent layer",
    "control",
    has_weights=True,
    sizes=("in_features", "hidden_size"),
)
