"""Group nodes that no module groups, so that opening any block adds only a few boxes."""

import itertools
import math
from collections.abc import Mapping, Sequence

from sphinx_onnx.folding.blocks import Block, Wiring, nodes_of
from sphinx_onnx.folding.stages import split_into_stages
from sphinx_onnx.folding.units import Unit
from sphinx_onnx.layers.net import Trait
from sphinx_onnx.selection.parameters import could_be_weight

_FEW, _MANY = 4, 12
_MAX_LEVELS = 16
_FEWEST_PLAIN = 3
_MANY_LAYERS, _MOST_LAYERS = 16, 26


def group_spans(blocks: Sequence[Block], wiring: Wiring, units: Mapping[int, Unit]) -> list[Block]:
    """`blocks` are in reading order, and spans are stretches of it, so none makes a cycle."""
    if not units:
        return _by_structure(blocks, wiring)
    grouped: list[Block] = []
    for is_plain, group in itertools.groupby(blocks, lambda b: _is_plain(b, wiring, units)):
        run = list(group)
        if not is_plain or len(run) == len(blocks) or len(run) < _FEWEST_PLAIN:
            grouped += run
        else:
            is_at_an_end = run[0] is blocks[0] or run[-1] is blocks[-1]
            groups = [run] if is_at_an_end else wiring.components(run)
            grouped += (_span(each, _chunk(each, wiring)) for each in groups)
    if len(grouped) > _MANY_LAYERS:
        runs = split_into_stages(grouped, wiring, units, roles=("",))
        grouped = [_span(run, _chunk(run, wiring)) for run in runs]
    return grouped if len(grouped) <= _MOST_LAYERS else _chunk(grouped, wiring)


def _is_plain(block: Block, wiring: Wiring, units: Mapping[int, Unit]) -> bool:
    """Tell the operators between and around the layers, which close first."""
    named = (units[node] for node in block.nodes if node in units)
    is_named = any(
        unit.residual or any(not x.has(Trait.MINOR) for x in unit.layers) for unit in named
    )
    return not (is_named or wiring.is_heavy(block.nodes))


def _by_structure(blocks: Sequence[Block], wiring: Wiring, level: int = 0) -> list[Block]:
    if len(blocks) <= _FEW or level > _MAX_LEVELS:
        return _chunk(blocks, wiring)
    grouped: list[Block] = []
    for loose, run in itertools.groupby(blocks, lambda block: _is_loose(block, wiring)):
        if not loose:
            grouped += run
            continue
        for component in wiring.components(list(run)):
            units = _stretches(component, wiring)
            if len(units[0]) == len(blocks):
                units = _branches(component, wiring)
            grouped += (_span(unit, _by_structure(unit, wiring, level + 1)) for unit in units)
    return _chunk(grouped, wiring)


def _is_loose(block: Block, wiring: Wiring) -> bool:
    """A layer that is a module of its own keeps its name in sight."""
    if block.kind != "op" or not block.path:
        return block.kind == "op"
    flow = wiring.part.flow
    stored = (flow.stored(*operand) for operand in flow.operands(block.nodes[0]))
    return not (
        wiring.is_heavy(block.nodes) or any(t and t.size > 1 and could_be_weight(t) for t in stored)
    )


def _span(blocks: Sequence[Block], children: list[Block]) -> Block:
    return blocks[0] if len(blocks) == 1 else Block("span", nodes_of(blocks), children=children)


def _stretches(blocks: Sequence[Block], wiring: Wiring) -> list[list[Block]]:
    """Cut where one value flows. A stretch with no heavy operator joins the one before."""
    crossings = wiring.crossings(blocks)
    cuts = [position for position in range(1, len(blocks)) if crossings[position] <= 1]
    units: list[list[Block]] = []
    for start, stop in itertools.pairwise([0, *cuts, len(blocks)]):
        stretch = blocks[start:stop]
        if units and not wiring.is_heavy(nodes_of(stretch)):
            units[-1] += stretch
        else:
            units.append(list(stretch))
    return units


def _branches(blocks: Sequence[Block], wiring: Wiring) -> list[list[Block]]:
    """Take off the chains before the fork and from the join on; what is left falls apart."""
    crossings = wiring.crossings(blocks)
    inside = [position for position in range(1, len(blocks)) if crossings[position] > 1]
    if not inside:
        return [[block] for block in blocks]
    start, stop = inside[0] - 1, inside[-1]
    middle = [
        unit
        for branch in wiring.components(blocks[start:stop])
        for unit in _stretches(branch, wiring)
    ]
    return [unit for unit in (list(blocks[:start]), *middle, list(blocks[stop:])) if unit]


def _chunk(blocks: Sequence[Block], wiring: Wiring) -> list[Block]:
    """The last resort: a few stretches of similar length, cut where the fewest values cross."""
    if len(blocks) <= _MANY:
        return list(blocks)
    count = min(6, math.ceil(len(blocks) / 6))
    crossings, step = wiring.crossings(blocks), len(blocks) / count

    def best_cut(ideal: float) -> int:
        window = range(math.ceil(ideal - step / 3), math.floor(ideal + step / 3) + 1)
        return min(
            window,
            key=lambda i: (crossings[i], not wiring.is_heavy(blocks[i].nodes), abs(i - ideal)),
        )

    cuts = [0, *(best_cut(step * k) for k in range(1, count)), len(blocks)]
    chunks = (blocks[start:stop] for start, stop in itertools.pairwise(cuts))
    return [_span(chunk, _chunk(chunk, wiring)) for chunk in chunks]
