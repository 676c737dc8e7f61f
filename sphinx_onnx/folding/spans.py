"""Group nodes that no module groups, so that opening any block adds only a few boxes."""

import itertools
import math
from collections.abc import Mapping, Sequence

from sphinx_onnx.folding.blocks import Block, Wiring, nodes_of
from sphinx_onnx.folding.stages import split_into_stages
from sphinx_onnx.folding.units import Unit
from sphinx_onnx.layers.net import Trait
from sphinx_onnx.operators import table
from sphinx_onnx.selection.parameters import could_be_weight

_FEW, _MANY = 4, 12
_MAX_LEVELS = 16
_FEWEST_PLAIN = 3
_MANY_LAYERS, _MOST_LAYERS = 16, 26


def group_spans(blocks: Sequence[Block], wiring: Wiring, units: Mapping[int, Unit]) -> list[Block]:
    """Return the blocks of one level, with stretches of them grouped into spans.

    `blocks` must be in reading order, so that no span makes a cycle.
    """
    if not units:
        return _by_structure(blocks, wiring)
    if len(blocks) <= _FEWEST_PLAIN:
        return list(blocks)
    grouped: list[Block] = []
    glue = _glue(blocks, wiring, units)
    for is_plain, group in itertools.groupby(blocks, glue.__contains__):
        run = list(group)
        if not is_plain or len(run) == len(blocks) or len(run) < _FEWEST_PLAIN:
            grouped += run
        else:
            is_at_an_end = run[0] is blocks[0] or run[-1] is blocks[-1]
            groups = [run] if is_at_an_end else wiring.components(run)
            grouped += (_span(each, _chunk(each, wiring)) for each in groups)
    if len(grouped) > _MANY_LAYERS and wiring.resolutions:
        runs = split_into_stages(grouped, wiring, units, roles=("",))
        grouped = [_span(run, _chunk(run, wiring)) for run in runs]
    return grouped if len(grouped) <= _MOST_LAYERS else _chunk(grouped, wiring)


def _glue(blocks: Sequence[Block], wiring: Wiring, units: Mapping[int, Unit]) -> set[Block]:
    """Return the blocks that only link layers. A product in a long stretch of them is one too."""
    found = {block for block in blocks if _is_plain(block, wiring, units)}
    runs = itertools.groupby(blocks, lambda b: b in found or _is_product(b, wiring, units))
    stretches = [list(run) for is_glue, run in runs if is_glue]
    return found.union(*(run for run in stretches if _MANY_LAYERS < len(run) < len(blocks)))


def _is_plain(block: Block, wiring: Wiring, units: Mapping[int, Unit]) -> bool:
    """Tell whether a block has no heavy operator, no residual sum and only minor layers."""
    if wiring.is_heavy(block.nodes):
        return False
    named = (units[node] for node in block.nodes if node in units)
    return not any(u.residual or any(not x.has(Trait.MINOR) for x in u.layers) for u in named)


def _is_product(block: Block, wiring: Wiring, units: Mapping[int, Unit]) -> bool:
    """Tell whether a block is one product of data with data that belongs to no layer."""
    node = block.nodes[0]
    if block.kind != "op" or node in units:
        return False
    is_product = table.category(wiring.part.flow.nodes[node]) == "linear"
    return is_product and sum(not link.via for link in wiring.links[node]) > 1


def _by_structure(blocks: Sequence[Block], wiring: Wiring, level: int = 0) -> list[Block]:
    """Group operators into nested spans by their chains and branches, where no layers are known."""
    if len(blocks) <= _FEW or level > _MAX_LEVELS:
        return _chunk(blocks, wiring)
    grouped: list[Block] = []
    for loose, run in itertools.groupby(blocks, lambda block: _may_join_span(block, wiring)):
        if not loose:
            grouped += run
            continue
        for component in wiring.components(list(run)):
            units = _stretches(component, wiring)
            if len(units[0]) == len(blocks):
                units = _branches(component, wiring)
            grouped += (_span(unit, _by_structure(unit, wiring, level + 1)) for unit in units)
    return _chunk(grouped, wiring)


def _may_join_span(block: Block, wiring: Wiring) -> bool:
    """Tell whether a block is one operator, and not a heavy or weighted one with a module path.

    Those stay outside spans to keep their names in sight.
    """
    if block.kind != "op" or not block.path:
        return block.kind == "op"
    flow = wiring.part.flow
    stored = (flow.stored(*operand) for operand in flow.operands(block.nodes[0]))
    weights = (t for t in stored if t and t.size > 1 and could_be_weight(t))
    return not (wiring.is_heavy(block.nodes) or any(weights))


def _span(blocks: Sequence[Block], children: list[Block]) -> Block:
    """Return a span of `blocks` with these children, or the block itself if there is only one."""
    return blocks[0] if len(blocks) == 1 else Block("span", nodes_of(blocks), children=children)


def _stretches(blocks: Sequence[Block], wiring: Wiring) -> list[list[Block]]:
    """Split blocks wherever at most one value crosses.

    A stretch with no heavy operator joins the one before.
    """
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
    """Split blocks into the chain before their fork, their branches' stretches, and the rest."""
    crossings = wiring.crossings(blocks)
    inside = [position for position in range(1, len(blocks)) if crossings[position] > 1]
    if not inside:
        return [[block] for block in blocks]
    start, stop = inside[0] - 1, inside[-1]
    branches = wiring.components(blocks[start:stop])
    middle = [unit for branch in branches for unit in _stretches(branch, wiring)]
    return [unit for unit in (list(blocks[:start]), *middle, list(blocks[stop:])) if unit]


def _chunk(blocks: Sequence[Block], wiring: Wiring) -> list[Block]:
    """Return few blocks as they are, and many as at most six spans of similar length.

    The cuts fall where the fewest values cross.
    """
    if len(blocks) <= _MANY:
        return list(blocks)
    count = min(6, math.ceil(len(blocks) / 6))
    crossings, step = wiring.crossings(blocks), len(blocks) / count

    def best_cut(ideal: float) -> int:
        window = range(math.ceil(ideal - step / 3), math.floor(ideal + step / 3) + 1)
        fewest = min(crossings[window.start : window.stop])
        cuts = sorted([i for i in window if crossings[i] == fewest], key=lambda i: abs(i - ideal))
        return next((i for i in cuts if wiring.is_heavy(blocks[i].nodes)), cuts[0])

    cuts = [0, *(best_cut(step * k) for k in range(1, count)), len(blocks)]
    chunks = (blocks[start:stop] for start, stop in itertools.pairwise(cuts))
    return [_span(chunk, _chunk(chunk, wiring)) for chunk in chunks]
