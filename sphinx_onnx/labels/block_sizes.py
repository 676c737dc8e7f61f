"""The sizes that a closed block states: its channels, its change of resolution, its widths."""

import itertools
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

from sphinx_onnx.folding.grouper import starts_with_sum
from sphinx_onnx.folding.layered import Layered
from sphinx_onnx.layers.linear import width_of
from sphinx_onnx.layers.net import Trait
from sphinx_onnx.layers.words import arrows, number, sides
from sphinx_onnx.model.walks import reach
from sphinx_onnx.operators import table
from sphinx_onnx.selection.part import Part
from sphinx_onnx.wording.phrases import Phrase, joined, phrase

_FEW_WIDTHS, _MOST_WIDTHS = 4, 8
_Factors = tuple[Fraction, ...]  # for each axis; empty if nothing changes


class Join(NamedTuple):
    """Where a block takes in a skip."""

    op: str
    tail: set[int]  # it and the nodes after it, if the block's last layers do not follow it


def _last_with_weights(nodes: Sequence[int], layered: Layered) -> list[int]:
    """Return the layers with weights from which no other among the nodes follows."""
    inside, units, wiring = set(nodes), layered.units, layered.wiring
    weighted = [
        node for node in wiring.in_order(nodes) if node in units and units[node].has_weights
    ]
    sources = (source for node in weighted for source in wiring.before[node] if source in inside)
    earlier = reach(sources, lambda node: inside.intersection(wiring.before[node]))
    return [node for node in weighted if node not in earlier]


def _channels_of(node: int, layered: Layered) -> int | None:
    """Return the channels of a node's result, if that is a batch of feature maps."""
    name = "".join(layered.part.flow.nodes[node].outputs[:1])
    found, made = layered.wiring.resolutions.get(name), layered.part.graph.types.get(name)
    if not (found and found.axes and made and made.shape):
        return None
    others = [size for axis, size in enumerate(made.shape) if axis and axis not in found.axes]
    return others[0] if len(others) == 1 and isinstance(others[0], int) else None


def _made_channels(node: int, layered: Layered) -> int | None:
    """Return the channels that a unit's convolution makes, whatever is then done to them."""
    convolutions = (x for x in layered.units[node].layers if x.has(Trait.CONVOLUTION))
    return next(map(width_of, convolutions), None) or _channels_of(node, layered)


def _ends(nodes: Sequence[int], layered: Layered) -> list[int]:
    """Return the nodes in which a block's last layers with weights end; with none, all its ends."""
    inside, after = set(nodes), layered.wiring.after
    later = reach(_last_with_weights(nodes, layered), lambda n: inside.intersection(after[n]))
    return [node for node in later or nodes if inside.isdisjoint(after[node])]


def channels(nodes: Sequence[int], layered: Layered, least: int = 0) -> Phrase:
    """State the channels of a block's results, if they agree and `least` layers make as many."""
    if not layered.has_maps:
        return phrase()
    counts = {_channels_of(node, layered) for node in _ends(nodes, layered)}
    if counts == {None}:  # they are flattened or pooled on their way out
        counts = {_made_channels(node, layered) for node in _last_with_weights(nodes, layered)}
    count = counts.pop() if len(counts) == 1 else None
    weighted = (node for node in nodes if node in layered.units and layered.units[node].has_weights)
    made = {node: _made_channels(node, layered) for node in weighted}
    is_cut = any((made[node] or 0) > (count or 0) for node in _last_with_weights(nodes, layered))
    if not count or is_cut or list(made.values()).count(count) < least:
        return phrase()
    return phrase(number(count), " channel" if count == 1 else " channels")


def _factors(node: int, layered: Layered) -> _Factors | None:
    """Return by how much a node makes each axis coarser; None if that is not known."""
    layers = layered.units[node].layers if node in layered.units else []
    for facts in (x.facts for x in layers if x.has(Trait.CONVOLUTION) or x.has(Trait.POOL)):
        if min(strides := facts["stride"] or [1]) < 1:
            return None
        power = -1 if facts.get("transposed") else 1
        return tuple(Fraction(step) ** power for step in strides) if max(strides) > 1 else ()
    found = tuple(layered.wiring.resampling(node))
    return found if found or not any(layer.has(Trait.RESIZE) for layer in layers) else None


def _product(first: _Factors | None, second: _Factors | None) -> _Factors | None:
    if first is None or second is None or (first and second and len(first) != len(second)):
        return None
    return tuple(a * b for a, b in zip(first, second)) or first or second


def change_of_resolution(nodes: Sequence[int], layered: Layered) -> Phrase:
    """State by how much a block makes its maps coarser, "↓ 2", or finer, "↑ 2".

    Say nothing if that depends on the way that one takes through it.
    """
    if not layered.has_maps:
        return phrase()
    change: dict[int, _Factors | None] = {}

    def agreed(sources: Iterable[int]) -> _Factors | None:
        found = {change[source] for source in sources if source in change} - {()}
        return None if len(found) > 1 else next(iter(found), ())

    for node in layered.wiring.in_order(nodes):
        change[node] = _product(agreed(layered.wiring.before[node]), _factors(node, layered))
    found = {change[node] for node in _ends(nodes, layered)}
    factors = found.pop() if len(found) == 1 else None
    if not factors or min(factors) < 1 < max(factors) or set(factors) == {1}:
        return phrase()
    steps = [max(factor, 1 / factor) for factor in factors]
    if any(step.denominator > 1 for step in steps):
        return phrase()
    shown = steps[:1] if len(set(steps)) == 1 else steps
    return phrase("↓ " if max(factors) > 1 else "↑ ", sides(map(int, shown)))


def skip_join(nodes: Sequence[int], layered: Layered) -> Join | None:
    """Find the first Concat or sum that takes in a feature map which nothing else here reads."""
    if not layered.has_maps:
        return None
    wiring, inside = layered.wiring, set(nodes)
    for node in wiring.in_order(nodes):
        unit, sources = layered.units.get(node), wiring.before[node]
        op = table.plain_name(layered.part.flow.nodes[node])
        if unit:
            op = "Add" if starts_with_sum(unit) and not unit.residual else ""
        skips = (s for s in sources if s not in inside and _channels_of(s, layered))
        is_own = any(inside.intersection(wiring.after[skip]) == {node} for skip in skips)
        if op in ("Concat", "Add") and len(sources) > 1 and is_own:
            later = reach([node], lambda each: inside.intersection(wiring.after[each]))
            last = _last_with_weights(nodes, layered)
            return Join(op, later if last and later.isdisjoint(last) else set())
    return None


def outputs(nodes: Sequence[int], layered: Layered) -> Phrase:
    """State how many numbers each of a head's last layers predicts: "64 + 80 outputs"."""
    widths = []
    for node in _last_with_weights(nodes, layered):
        layers = (inner for layer in layered.units[node].layers for inner in layer.nested())
        widths += [width_of(layer) for layer in layers if layer.has(Trait.PRODUCT)][-1:] or [None]
    if not widths or not all(widths):
        return phrase()
    return phrase(joined(" + ", map(number, widths)), " output" if widths == [1] else " outputs")


def widths(nodes: Sequence[int], part: Part) -> Phrase:
    """State each width of a short row of linear layers: "10 → 96 → 72".

    Say nothing if the nodes have other products, or if the widths hardly differ.
    """
    operators, inside = (part.base or part).flow.nodes, set(part.spelt_out(nodes))
    found = (node for node in inside if table.is_heavy(operators[node]))
    heavy = set(itertools.islice(found, _MOST_WIDTHS + 1))
    if not 1 < len(heavy) <= _MOST_WIDTHS:
        return phrase()
    own = part.analysis.linear_layers(heavy)
    given, made = ([x.facts[name] for x in own] for name in ("in_features", "out_features"))
    is_dull = len({*given, *made}) == 1 or (len(set(made)) == 1 and len(made) > _FEW_WIDTHS)
    if len(own) != len(heavy) or given[1:] != made[:-1] or is_dull:
        return phrase()
    firsts = [min(heavy.intersection(layer.nodes)) for layer in own]
    after = (part.base or part).flow.after
    is_row = all(
        second in reach([first], lambda node: inside.intersection(after[node]))
        for first, second in itertools.pairwise(firsts)
    )
    return phrase(*arrows([given[0], *made])) if is_row else phrase()
