"""Words for units, and for blocks that are made of them."""

import collections
from collections.abc import Callable, Iterable, Mapping, Sequence

from sphinx_onnx.folding.blocks import Block, BlockRole
from sphinx_onnx.folding.layered import Layered
from sphinx_onnx.folding.units import JOINS, Unit
from sphinx_onnx.labels.block_names import rank_of, weightiest
from sphinx_onnx.layers.declared import declared_names
from sphinx_onnx.layers.narrowing import activation_widths
from sphinx_onnx.layers.net import Layer, Step, Trait
from sphinx_onnx.layers.words import number, sides, stride
from sphinx_onnx.model.graph import Node
from sphinx_onnx.operators import table
from sphinx_onnx.wording import spelling
from sphinx_onnx.wording.phrases import Phrase, joined, merge, merge_lists, phrase
from sphinx_onnx.wording.spelling import counted

_NOUNS: dict[BlockRole, str] = {
    "residual": "residual block",
    "transformer": "transformer layer",
    "block": "convolution block",
    "dense": "dense layer",
    "branches": "branching block",
}
SIGN_WORDS = {"⊕": "Add", "⊗": "Multiply"}  # for text, which may have no glyph for the signs
_MOST_KINDS, _MOST_KERNELS, _MOST_SPELT = 3, 4, 2
_Units = Mapping[int, Unit]
_Describer = Callable[[Block, _Units], list[Phrase]]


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


def _layers(nodes: Iterable[int], units: _Units) -> list[Layer]:
    return [layer for node in nodes if node in units for layer in units[node].layers]


def _is_main(layer: Layer) -> bool:
    """Tell whether a closed block names a layer: one with weights, or with a product of data."""
    has_product = any(table.is_heavy(part.node) for part in layer.parts)
    return layer.kind.has_weights or (has_product and not layer.has(Trait.SIDE_INPUT))


def inventory(nodes: Iterable[int], units: _Units) -> str:
    """Count layers by kind: "4 convolutions and 1 attention layer".

    Only the main ones count, if there are any.
    """
    layers = _layers(nodes, units)
    main = list(filter(_is_main, layers)) or layers
    counts = collections.Counter(layer.kind.noun for layer in main)
    listed = [counted(count, noun) for noun, count in counts.most_common(_MOST_KINDS)]
    if len(counts) > _MOST_KINDS:
        listed.append("more")
    return " and ".join(filter(None, (", ".join(listed[:-1]), "".join(listed[-1:]))))


def _named_blocks(blocks: Sequence[Block]) -> list[tuple[Block, int]]:
    """Return the outermost blocks that have a noun, each with its number of rounds."""
    found = []
    for block in blocks:
        rounds = len(block.rounds) or 1
        if block.role in _NOUNS:
            found.append((block, rounds))
        else:
            found += ((inner, count * rounds) for inner, count in _named_blocks(block.children))
    return found


def _describe_all(
    describe: _Describer, blocks: Sequence[Block], views: Sequence[_Units]
) -> list[Phrase]:
    """Describe every round of every block, and merge that into phrases that are true of all."""
    return merge_lists([describe(b, units) for b in blocks for units in b.in_rounds(views)])


def _residuals(block: Block, units: _Units) -> Iterable[Layer]:
    return filter(None, (units[node].residual for node in block.first_round if node in units))


def _convolutions(block: Block, units: _Units) -> list[Layer]:
    """Return the convolutions of a block's first round in running order, shortcuts aside."""
    shortcuts = {step.layer for each in _residuals(block, units) for step in each.shortcut}
    layers = _layers(block.first_round, units)
    found = [x for x in layers if x.has(Trait.CONVOLUTION) and x not in shortcuts]
    return sorted(found, key=lambda layer: layer.parts[0].last)


def _contents(block: Block, units: _Units) -> list[Phrase]:
    """Describe the layers in one round of a block with a role, as in "3×3, 3×3 → 64"."""
    layers, convolutions = _layers(block.first_round, units), _convolutions(block, units)
    others = [x for x in layers if _is_main(x) and not x.has(Trait.CONVOLUTION)]
    attends = not convolutions and any(layer.has(Trait.ATTENTION) for layer in others)
    if (block.role == "transformer" or attends) and len(others) <= _MOST_KERNELS:
        return [joined(", ", [x.kind.title(x), x.kind.gist(x)]) for x in others]
    if block.role == "branches":
        kernels = sorted({tuple(x.facts["kernel"] or ()) for x in convolutions})
        listed = joined(", ", map(sides, kernels[:_MOST_KERNELS]))
        return [phrase(counted(len(convolutions), "convolution"), ": ", listed)]
    if not 0 < len(convolutions) <= _MOST_KERNELS or any(child.role for child in block.children):
        return [phrase(inventory(block.first_round, units))]
    steps = (
        phrase(sides(x.facts["kernel"] or ()), " depthwise" if x.facts["depthwise"] else "")
        for x in convolutions
    )
    path = phrase(joined(", ", steps), " → ", number(convolutions[-1].facts["channels"]))
    return [path, *dict.fromkeys(phrase(layer.kind.title(layer)) for layer in others)]


def _stride_and_shortcut(block: Block, units: _Units) -> list[Phrase]:
    """Describe a block's first stride, and its shortcut if that is projected or missing."""
    strides = [text for x in _convolutions(block, units) if (text := stride(x.facts["stride"]))]
    is_projected = any(each.facts["projected"] for each in _residuals(block, units))
    shortcut = "no shortcut" if block.role == "block" else "projected" if is_projected else ""
    return [text for text in (*strides[:1], phrase(shortcut)) if text]


def role_title(block: Block) -> str:
    """Name one round of a block by its structure; nothing if that has no name."""
    if block.role in _NOUNS:
        return _NOUNS[block.role].capitalize()
    named = _named_blocks(block.children)
    inside = sum(len(each.first_round) * count for each, count in named)
    if not named or inside < len(block.first_round):
        return ""
    nouns = {_NOUNS[each.role] for each, _ in named}
    return counted(sum(count for _, count in named), nouns.pop() if len(nouns) == 1 else "block")


def _stage_words(block: Block, views: Sequence[_Units]) -> list[Phrase]:
    """Describe the blocks of a stage. If the first differs, it has a phrase of its own."""
    first, *rest = (each for each, _ in _named_blocks(block.children))
    if first.rounds:
        return _describe_all(_contents, [first, *rest], views)
    recipe = _describe_all(_contents, rest or [first], views)
    unlike = joined(", ", _describe_all(_stride_and_shortcut, [first], views))
    if not unlike and (rest[0].rounds or _describe_all(_contents, [first], views) != recipe):
        unlike = phrase("unlike the rest")
    return [*recipe, phrase("first: ", unlike)] if unlike else recipe


def block_words(
    block: Block, layered: Layered, views: Sequence[_Units] = ()
) -> tuple[str, list[Phrase]]:
    """Return a title for one round of a closed block, and details that are true of all.

    `views` has its units in each round of the repeats around it.
    """
    units, title = layered.units, role_title(block)
    views = views or [units]
    if block.role in _NOUNS:
        contents = _describe_all(_contents, [block], views)
        return title, contents + _describe_all(_stride_and_shortcut, [block], views)
    if block.role == "stage":
        return title, _stage_words(block, block.in_rounds(views))
    nodes = block.first_round
    if title:
        return title, []

    def words(node: int) -> tuple[Phrase, Phrase, list[Phrase]]:
        return words_in_rounds(each[node] for each in block.in_rounds(views))

    if len(nodes) == 1 and nodes[0] in units:
        head, rest_of_it, details = words(nodes[0])
        return str(head), [text for text in (rest_of_it, *details) if text]
    part = layered.part
    layers = _layers(nodes, units)
    is_one = len(layers) == 1 or [x.has(Trait.NORM) for x in layers] == [True, False]
    if len(nodes) <= _MOST_SPELT and is_one:
        order = part.flow.in_order(nodes)
        titles = (words(n)[0] if n in units else part.flow.nodes[n].op for n in order)
        return str(joined(" and ", titles)), []
    if any(layer.kind.has_weights for layer in layers):
        return inventory(nodes, units), []
    if len(nodes) == 1:
        return spelling.short_name(part.flow.nodes[nodes[0]]), []
    return _purpose(nodes, layered), [phrase(counted(len(part.spelt_out(nodes)), "operator"))]


def _purpose(nodes: Sequence[int], layered: Layered) -> str:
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
