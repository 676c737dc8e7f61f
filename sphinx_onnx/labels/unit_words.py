"""Words for units, and for the operators between them."""

from collections.abc import Iterable, Sequence

from sphinx_onnx.folding.layered import Layered
from sphinx_onnx.folding.units import JOINS, Unit
from sphinx_onnx.layers.net import Layer, Step, Trait
from sphinx_onnx.layers.words import number
from sphinx_onnx.operators import table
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
    kept = 1 if tables or steps[0].has(Trait.CONVOLUTION) else len(steps)
    rest = phrase("+ ", joined(" + ", titles[kept:])) if titles[kept:] else phrase()
    return joined(" + ", titles[:kept]), rest, details


def words_in_rounds(units: Iterable[Unit]) -> tuple[Phrase, Phrase, list[Phrase]]:
    """Return words that are true of the same unit in each round of a repeat."""
    titles, followers, details = zip(*map(unit_words, units))
    return merge(titles), merge(followers), merge_lists(details)


def _purpose(nodes: Sequence[int], layered: Layered) -> str:
    """Name nodes that hold no weighted layer by their work or their place: "Pre-processing"."""
    part = layered.part
    if any(table.is_heavy(part.flow.nodes[node]) for node in nodes):
        has_control = any(part.flow.nodes[node].inner for node in nodes)
        return "Control flow" if has_control else "Matrix products"
    after_weights, before_weights = layered.around_weights
    if after_weights.isdisjoint(nodes) and before_weights:
        return "Pre-processing"
    if before_weights.isdisjoint(nodes) and after_weights:
        return "Post-processing"
    categories = {table.category(part.flow.nodes[node]) for node in nodes}
    return "Rearranging" if categories == {"layout"} else "Arithmetic"
