"""Group nodes that no module groups, so that opening any block adds only a few boxes."""

import itertools
import math
from collections.abc import Sequence

from sphinx_onnx.folding.blocks import Block, Wiring, nodes_of
from sphinx_onnx.operators import table
from sphinx_onnx.parts.parameters import could_be_weight

_FEW, _MANY = 4, 12
_MAX_LEVELS = 16


def group_spans(blocks: Sequence[Block], wiring: Wiring, level: int = 0) -> list[Block]:
    """`blocks` are in reading order, and spans are stretches of it, so none makes a cycle."""
    if len(blocks) <= _FEW or level > _MAX_LEVELS:
        return _chunk(blocks, wiring)
    grouped: list[Block] = []
    for loose, run in itertools.groupby(blocks, lambda block: _is_loose(block, wiring)):
        if not loose:
            grouped += run
            continue
        for component in wiring.components(list(run)):
            units = _units(component, wiring)
            if len(units[0]) == len(blocks):
                units = _branches(component, wiring)
            grouped += (_span(unit, group_spans(unit, wiring, level + 1)) for unit in units)
    return _chunk(grouped, wiring)


def _is_heavy(block: Block, wiring: Wiring) -> bool:
    return any(table.is_heavy(wiring.part.flow.nodes[node]) for node in block.nodes)


def _is_loose(block: Block, wiring: Wiring) -> bool:
    """A layer that is a module of its own keeps its name in sight."""
    if block.kind != "op" or not block.path:
        return block.kind == "op"
    flow = wiring.part.flow
    stored = (flow.stored(*operand) for operand in flow.operands(block.nodes[0]))
    return not (
        _is_heavy(block, wiring) or any(t and t.size > 1 and could_be_weight(t) for t in stored)
    )


def _span(blocks: Sequence[Block], children: list[Block]) -> Block:
    return blocks[0] if len(blocks) == 1 else Block("span", nodes_of(blocks), children=children)


def _units(blocks: Sequence[Block], wiring: Wiring) -> list[list[Block]]:
    """Cut where one value flows. A stretch with no heavy operator joins the one before."""
    crossings = wiring.crossings(blocks)
    cuts = [position for position in range(1, len(blocks)) if crossings[position] <= 1]
    units: list[list[Block]] = []
    for start, stop in itertools.pairwise([0, *cuts, len(blocks)]):
        stretch = blocks[start:stop]
        if units and not any(_is_heavy(block, wiring) for block in stretch):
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
        unit for branch in wiring.components(blocks[start:stop]) for unit in _units(branch, wiring)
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
            key=lambda i: (crossings[i], not _is_heavy(blocks[i], wiring), abs(i - ideal)),
        )

    cuts = [0, *(best_cut(step * k) for k in range(1, count)), len(blocks)]
    chunks = (blocks[start:stop] for start, stop in itertools.pairwise(cuts))
    return [_span(chunk, _chunk(chunk, wiring)) for chunk in chunks]
