"""Words for units, and for the operators between them."""

from collections.abc import Iterable, Sequence

from sphinx_onnx.folding.layered import Layered
from sphinx_onnx.folding.units import JOINS, Unit
from sphinx_onnx.labels.block_names import rank_of, weightiest
from sphinx_onnx.layers.declared import declared_names
from sphinx_onnx.layers.narrowing import activation_widths
from sphinx_onnx.layers.net import Layer, Step, Trait
from sphinx_onnx.layers.words import number
from sphinx_onnx.model.graph import Node
from sphinx_onnx.wording import spelling
from sphinx_onnx.wording.phrases import Phrase, joined, merge, merge_lists, phrase

SIGN_WORDS = {"⊕": "Add", "⊗": "Multiply"}  # for text, which may have no glyph for the signs


def _step_title(step: Step) -> Phrase:
    return step.layer.kind.title(step.layer) if step.layer else phrase(JOINS.get(step.op, step.op))


def _named_steps(unit: Unit) -> list[Step]:
    """Return the steps that a unit's title names, which leaves out a fused node's bias."""
    return [s for s in unit.steps if s.layer or len(s.data) > 1 or len(unit.steps) == 1]


def main_layer(unit: Unit) -> Layer | None:
    """Return a unit's first layer with weights, or else its residual, or else its first layer."""
    weighted = (layer for layer in unit.layers if layer.kind.has_weights)
    return next(filter(None, (*weighted, unit.residual, *unit.layers)), None)


def unit_words(unit: Unit) -> tuple[Phrase, Phrase, list[Phrase]]:
    """Return a unit's title, what follows its main layer, and its details."""
    steps = _named_steps(unit)
    if not steps:
        return phrase("Rearrange"), phrase(), []
    tables = [layer for layer in unit.layers if layer.has(Trait.LOOKUP)]
    details = [text for layer in unit.layers for text in layer.kind.details(layer)]
    if tables:
        largest_first = sorted(tables, key=lambda x: -(x.facts["rows"] or 0))
        rows = joined(" + ", (number(x.facts["rows"]) for x in largest_first))
        details = [phrase(rows, " rows → ", number(tables[0].facts["size"]))]
        steps = [unit.main_steps[0], *(step for step in steps if step.has(Trait.NORM))]
    titles = [_step_title(step) for step in steps]
    if unit.factors and unit.layers and not unit.has(Trait.NORM):
        words = ("scaled" if op in ("Mul", "Div") else "shifted" for op, _ in unit.factors)
        details.append(joined(" and ", dict.fromkeys(words)))
    details += activation_widths(unit.steps) + declared_names(unit.steps)
    kept = 1 if tables or steps[0].has(Trait.CONVOLUTION) else len(steps)
    rest = phrase("+ ", joined(" + ", titles[kept:])) if titles[kept:] else phrase()
    return joined(" + ", titles[:kept]), rest, details


def words_in_rounds(units: Iterable[Unit]) -> tuple[Phrase, Phrase, list[Phrase]]:
    """Return words that are true of the same unit in each round of a repeat."""
    titles, followers, details = zip(*map(unit_words, units))
    return merge(titles), merge(followers), merge_lists(details)


def purpose(nodes: Sequence[int], layered: Layered) -> str:
    """Name nodes that hold no weighted layer by their place, "Pre-processing", or their work."""
    part = layered.part
    if not layered.wiring.is_heavy(nodes) and not layered.parameters.of(nodes).parameters:
        after_weights, before_weights = layered.around_weights
        if after_weights.isdisjoint(nodes) and before_weights:
            return "Pre-processing"
        if before_weights.isdisjoint(nodes) and after_weights:
            return "Post-processing"
    work = [each for node in part.flow.in_order(nodes) for each in _work_of(node, layered)]
    return weightiest(work) or "Rearranging"


def _work_of(node: int, layered: Layered) -> list[tuple[str, Node]]:
    """Name each step that a node stands for, beside an operator that is as weighty as that step."""
    if not (unit := layered.units.get(node)):
        own = layered.part.flow.nodes[node]
        return [(spelling.short_name(own), own)]
    return [
        (str(_step_title(step)), _main_operator(step.layer)) if step.layer else (step.op, step.node)
        for step in _named_steps(unit)
    ]


def _main_operator(layer: Layer) -> Node:
    return min((part.node for part in layer.parts), key=rank_of)
