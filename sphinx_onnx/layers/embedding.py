"""Rows that are looked up in a learned table."""

from sphinx_onnx.layers.linear import precision_of
from sphinx_onnx.layers.net import Kind, Layer, Net, Trait
from sphinx_onnx.layers.words import number
from sphinx_onnx.wording.phrases import Phrase, phrase


def _find(net: Net) -> None:
    for step in net.each("Gather"):
        rows, axis = (
            step.input(0),
            step.node.attribute("axis") or step.node.attribute("gather_axis"),
        )
        if rows.is_fixed and len(rows.shape or ()) == 2 and not axis and step.output.is_learned:
            facts = {"rows": rows.size(0), "size": step.output.size(-1) or rows.size(1)}
            net.replace([step], KIND, step.output, facts, precision=precision_of(step, rows))


def _details(layer: Layer) -> list[Phrase]:
    return [phrase(number(layer.facts["rows"]), " rows → ", number(layer.facts["size"]))]


KIND = Kind(
    "embedding",
    _find,
    lambda layer: phrase("Embedding"),
    _details,
    "embedding",
    "embedding",
    has_weights=True,
    sizes=("rows", "size"),
    traits=Trait.LOOKUP | Trait.NAMED_BY_TITLE,
)
