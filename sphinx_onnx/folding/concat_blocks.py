"""Blocks whose branches meet in a Concat: split blocks, pyramids, Inception and DenseNet."""

from collections.abc import Sequence

from sphinx_onnx.folding.blocks import Block, BlockRole
from sphinx_onnx.folding.grouper import Grouper, is_pointwise
from sphinx_onnx.layers.net import Trait
from sphinx_onnx.operators import table

_MOST_SPLIT_UNITS, _MOST_BRANCH_UNITS, _MOST_DENSE_UNITS = 120, 20, 5
_FEWEST_LEVELS = 3  # of a pyramid
_CUTS = ("Split", "Slice")


def group_concatenations(grouper: Grouper) -> None:
    """Group what lies between a fork and a Concat, if it has a name."""
    part = grouper.wiring.part
    for join in (node for node in part.shown if len(grouper.wiring.before[node]) > 1):
        if _operator(grouper, join) != "Concat" or not (region := _fork(grouper, join)):
            continue
        fork, nodes = region
        if _is_pyramid(grouper, fork, nodes):
            _group_with_ends(grouper, "pyramid", nodes, fork)
        elif _is_split(grouper, fork, nodes):
            if _operator(grouper, fork) == "Split" and fork in grouper.wiring.before[join]:
                fork, nodes = next(iter(grouper.wiring.before[fork]), fork), [*nodes, fork]
            is_cut = any(_operator(grouper, node) in _CUTS for node in grouper.wiring.after[fork])
            _group_with_ends(grouper, "split", nodes, fork if is_cut else None)
        elif len(nodes) <= _MOST_BRANCH_UNITS + 1:
            _group_branches(grouper, fork, nodes)


def _fork(grouper: Grouper, join: int) -> tuple[int, list[int]] | None:
    """Return the one node that all ways to a join start from, and the nodes after it."""
    inside, waiting = [join], set(grouper.wiring.before[join])
    while len(waiting) > 1 and len(inside) <= _MOST_SPLIT_UNITS:
        node = max(waiting, key=grouper.wiring.position.__getitem__)
        if any(link.source is None for link in grouper.wiring.links[node]):
            return None
        inside.append(node)
        waiting = (waiting - {node}).union(grouper.wiring.before[node])
    return (waiting.pop(), inside) if len(waiting) == 1 and len(inside) > 1 else None


def _operator(grouper: Grouper, node: int) -> str:
    """Return the name of a node that is no layer, or the one way in which a unit cuts."""
    if node not in grouper.units:
        return table.plain_name(grouper.wiring.part.flow.nodes[node])
    return next((op for op in grouper.units[node].moves if op in _CUTS), "")


def _is_pyramid(grouper: Grouper, fork: int, nodes: Sequence[int]) -> bool:
    """Tell whether branches pool at several sizes, as in SPP, or dilate by several, as in ASPP."""
    firsts = grouper.steps([node for node in nodes if fork in grouper.wiring.before[node]])
    dilations = {
        str(step.layer.facts["dilation"])
        for step in firsts
        if step.layer and step.has(Trait.CONVOLUTION)
    }
    pools = sum(step.has(Trait.POOL) for step in grouper.steps(nodes))
    only_mixes = all(
        is_pointwise(grouper.units.get(node)) for node in nodes if grouper.wiring.is_heavy([node])
    )
    levels = max(len(dilations), pools + 1 if only_mixes else 0)
    return min(levels, len(grouper.wiring.before[nodes[0]])) >= _FEWEST_LEVELS


def _is_split(grouper: Grouper, fork: int, nodes: Sequence[int]) -> bool:
    """Tell whether channels are parted in two, and one part goes straight to the join.

    A cut parts them, or two pointwise convolutions do. A convolution mixes them again.
    """
    before, join = grouper.wiring.before, nodes[0]
    halves = [node for node in nodes if fork in before[node]]
    if not (_operator(grouper, fork) == "Split" and join in halves):
        are_cuts = all(_operator(grouper, node) in _CUTS for node in halves)
        are_mixes = all(is_pointwise(grouper.units.get(node)) for node in halves)
        passes_by = not set(halves).isdisjoint(before[join])
        if not (passes_by and (are_cuts or (are_mixes and len(halves) == 2))):
            return False
        nodes = [node for node in nodes if node not in halves]
    is_level = not any(map(grouper.wiring.resampling, nodes))
    return is_level and grouper.has(nodes, Trait.CONVOLUTION) and bool(_mixer(grouper, join))


def _mixer(grouper: Grouper, join: int) -> list[Block]:
    """Return the convolution that alone reads a join and keeps its resolution, if one does."""
    follower = grouper.follower(grouper.top[join])
    if not follower or follower.kind != "op" or grouper.wiring.resampling(follower.nodes[0]):
        return []
    return [follower] if grouper.has(follower.nodes, Trait.CONVOLUTION) else []


def _group_with_ends(
    grouper: Grouper, role: BlockRole, nodes: Sequence[int], first: int | None
) -> None:
    """Group a join and its branches with their mixer, and with `first` if that only mixes."""
    blocks = [*dict.fromkeys(grouper.top[node] for node in nodes), *_mixer(grouper, nodes[0])]
    if first is not None and is_pointwise(grouper.units.get(first)):
        blocks += grouper.feeders(blocks, lambda node: node == first)
    if grouper.is_convex(blocks):
        grouper.group(role, blocks)


def _group_branches(grouper: Grouper, fork: int, nodes: list[int]) -> None:
    """Group branches side by side, as in Inception, or beside their input, as in DenseNet."""
    layers = [x for n in nodes[1:] if n in grouper.units for x in grouper.units[n].layers]
    is_dense = fork in grouper.wiring.before[nodes[0]]
    resizes = any(x.facts.get("scale") or x.facts.get("transposed") for x in layers)
    is_too_long = is_dense and len(nodes) > _MOST_DENSE_UNITS
    if resizes or is_too_long or not grouper.has(nodes, Trait.CONVOLUTION):
        return
    squeezes = is_pointwise(grouper.units.get(fork)) and not is_dense
    if squeezes and {*nodes} >= {*grouper.wiring.after[fork]} and not grouper.top[fork].role:
        nodes.append(fork)
    blocks = [grouper.top[node] for node in nodes]
    is_plain = all(n in grouper.units or len(grouper.wiring.before[n]) > 1 for n in nodes)
    if is_plain and not any(block.role for block in blocks) and grouper.is_convex(blocks):
        grouper.group("dense" if is_dense else "branches", blocks)
