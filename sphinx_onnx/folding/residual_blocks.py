"""Blocks around a shortcut: residual blocks, transformer layers and rows of them side by side."""

import functools
import itertools
from collections.abc import Hashable, Iterable, Sequence, Set

from sphinx_onnx.folding.blocks import Block, nodes_of
from sphinx_onnx.folding.grouper import Grouper, is_pointwise, starts_with_sum
from sphinx_onnx.layers.net import Trait

_FINISHING = Trait.NORM, Trait.ACTIVATION


def group_residuals(grouper: Grouper) -> None:
    """Make a block of each residual connection, inner ones first."""
    part, units = grouper.wiring.part, grouper.units
    holder = {node: index for index in grouper.top for node in part.members.get(index, (index,))}
    for total in part.shown:
        residual = grouper.units[total].residual if total in grouper.units else None
        if not residual or not all(map(holder.__contains__, residual.nodes)):
            continue
        start = min([step.first for step in residual.parts])
        nodes = set(map(holder.__getitem__, residual.nodes))
        # A fused node that starts before the fork stays outside.
        nodes -= {n for n in nodes if n in units for step in units[n].steps if step.last < start}
        nodes.add(total)
        inside = list(dict.fromkeys(map(grouper.top.__getitem__, sorted(nodes))))
        starts_bare = not any(map(residual.parts[0].has, _FINISHING))
        first = min(nodes, key=grouper.wiring.position.__getitem__)
        is_fused = len(part.flow.nodes[total].outputs) > 1
        if not starts_bare and is_fused and grouper.is_only([first], Trait.NORM):
            # Its sum is fused with the next block's norm, so its own norm is the last one's.
            inside = [block for block in inside if block.nodes != [first]]
        follower = grouper.follower(grouper.top[total])
        is_bare = starts_bare and len(grouper.units[total].steps) == 1
        if follower and is_bare and _is_finished_by(grouper, follower, inside):
            inside.append(follower)
        if len(inside) > 1 and grouper.is_convex(inside) and not _is_u(grouper, nodes):
            bypass = {total, *(holder[n] for step in residual.shortcut for n in step.nodes)}
            fork = {s for node in bypass for s in grouper.wiring.before[node]} - nodes
            block = grouper.group("residual", inside + _conditioning(grouper, inside, fork))
            grouper.forks[block] = fork
            if _is_innermost_residual(grouper, block):
                _finish_transformer(grouper, block)


def _is_finished_by(grouper: Grouper, follower: Block, inside: Sequence[Block]) -> bool:
    """Tell whether a norm or an activation after a sum is the block's own, not the next one's.

    It is not if the branch has a norm already, or if a like block just before ends in its sum.
    """
    if grouper.is_only(follower.nodes, Trait.NORM):
        if grouper.has(nodes_of([block for block in inside if not block.role]), Trait.NORM):
            return False
    elif not grouper.is_only(follower.nodes, Trait.ACTIVATION):
        return False
    nodes = grouper.wiring.in_order(nodes_of(inside))
    sources = {grouper.top[source] for source in grouper.wiring.before[nodes[-1]]} - {*inside}
    return _operators(grouper, nodes) not in [_operators(grouper, block.nodes) for block in sources]


def _operators(grouper: Grouper, nodes: Sequence[int]) -> list[str]:
    return sorted([step.op for step in grouper.steps(nodes)])


def _is_u(grouper: Grouper, nodes: Iterable[int]) -> bool:
    """Tell whether nodes go down in resolution and up again, so that their sum ends a skip."""
    factors = [factor for node in nodes for factor in grouper.wiring.resampling(node)]
    return bool(factors) and min(factors) < 1 < max(factors)


def _conditioning(grouper: Grouper, blocks: Sequence[Block], fork: Set[int]) -> list[Block]:
    """Return the linear layers that fit a time step or a style to a block of convolutions."""

    def may_join(node: int) -> bool:
        is_linear = grouper.has([node], Trait.PRODUCT) and not grouper.has([node], Trait.SPATIAL)
        return node not in fork and (is_linear or not grouper.wiring.is_heavy([node]))

    if not grouper.has(nodes_of(blocks), Trait.SPATIAL):
        return []
    side = grouper.feeders(blocks, may_join)
    return side if grouper.wiring.is_heavy(nodes_of(side)) else []


def _is_innermost_residual(grouper: Grouper, block: Block) -> bool:
    """Tell whether a block is a residual that holds no other block with a role."""
    return block.role == "residual" and not any(child.role for child in block.children)


def _finish_transformer(grouper: Grouper, last: Block) -> None:
    """Make a transformer layer that ends with the residual `last`, if there is one.

    That is one or two residuals of attention and one that feeds forward, or one that does both.
    """
    if not grouper.holders(Trait.ATTENTION):
        return
    attends, run = grouper.has(last.nodes, Trait.ATTENTION), [last]
    feeding = [step for step in grouper.steps(last.nodes) if step.has(Trait.FEED_FORWARD)]
    # A convolutional block may have a linear layer too, for a time step or a style.
    layers = (step.layer for step in grouper.steps(last.nodes) if step.has(Trait.CONVOLUTION))
    slides = any(
        x and not x.facts["depthwise"] and {*(x.facts["kernel"] or ())} != {1} for x in layers
    )
    if feeding and not (attends or slides):
        while len(run) < 3 and (earlier := _attending_before(grouper, run[0])):
            run.insert(0, earlier)
    if len(run) > 1 or (attends and not all(step.has(Trait.PRODUCT) for step in feeding)):
        grouper.group("transformer", [child for block in run for child in block.children])


def _attending_before(grouper: Grouper, block: Block) -> Block | None:
    """Return a residual with attention whose only reader is `block`."""
    sources = {
        grouper.top[source] for node in block.nodes for source in grouper.wiring.before[node]
    }
    residuals = filter(functools.partial(_is_innermost_residual, grouper), sources)
    feeding = (s for s in residuals if grouper.follower(s) is block)
    return next((s for s in feeding if grouper.has(s.nodes, Trait.ATTENTION)), None)


def group_parallel_residuals(grouper: Grouper) -> None:
    """Make a block of rows of residual blocks that start from one value and are summed.

    HiFi-GAN has them. The block takes in the activations at its two ends.
    """
    for total in reversed(grouper.wiring.part.shown):
        if grouper.top[total].kind != "op":
            continue
        sums, rows = _summed_rows(grouper, total)
        if len(rows) < 2:
            continue
        fork, *others = (grouper.forks[row[0]] for row in rows)
        blocks = [*itertools.chain(*rows), *sums]
        if fork and all(other == fork for other in others) and grouper.is_convex(blocks):
            ends, follower = _shared(grouper, blocks, fork), grouper.follower(sums[0])
            if follower and grouper.is_only(follower.nodes, Trait.ACTIVATION):
                ends.append(follower)
            branches = [grouper.group("stage", row) if row[1:] else row[0] for row in rows]
            grouper.group("parallel", [*branches, *sums, *ends])


def _summed_rows(grouper: Grouper, total: int) -> tuple[list[Block], list[list[Block]]]:
    """Return the sums that end in a node, and the rows that they add up; none if they add more."""
    sums, rows = [total] if _is_plain_sum(grouper, total) else [], []
    for source in (source for node in sums for source in grouper.wiring.before[node]):
        if _is_plain_sum(grouper, source) and len(grouper.wiring.after[source]) == 1:
            sums.append(source)
        elif row := _residual_row(grouper, source):
            rows.append(row)
        else:
            return [], []
    return [grouper.top[node] for node in sums], rows


def _is_plain_sum(grouper: Grouper, node: int) -> bool:
    """Tell whether a node adds up the results of other nodes, and is in no block yet."""
    is_loose = grouper.top[node].kind == "op" and len(grouper.wiring.before[node]) > 1
    return is_loose and node in grouper.units and starts_with_sum(grouper.units[node])


def _residual_row(grouper: Grouper, last: int) -> list[Block]:
    """Return the residual blocks that lead up to a node, each read only by the next."""
    row = [grouper.top[last]] if grouper.top[last] in grouper.forks else []
    while row and len(fork := grouper.forks[row[0]]) == 1:
        earlier = grouper.top[min(fork)]
        if earlier not in grouper.forks or grouper.follower(earlier) is not row[0]:
            break
        row.insert(0, earlier)
    return row


def _shared(grouper: Grouper, blocks: Sequence[Block], fork: Set[int]) -> list[Block]:
    """Return the activation or norm with which several branches start."""
    return grouper.feeders(blocks, lambda n: n not in fork and not grouper.wiring.is_heavy([n]))


def group_plain_blocks(grouper: Grouper) -> None:
    """Make a block of each chain with the layers of some residual block, but no shortcut."""
    blocks = grouper.outermost()
    deep = (block for block in blocks if len(grouper.weighted.intersection(block.nodes)) > 1)
    known = {_signature(grouper, [b]) for b in deep if _is_innermost_residual(grouper, b)}
    if not (known := {signature for signature in known if len(set(signature)) > 1}):
        return
    order = grouper.wiring.in_reading_order(blocks)
    lengths = sorted(set(map(len, known)), reverse=True)
    for end in range(len(order), 0, -1):
        for length in lengths:
            run = order[max(0, end - length) : end]
            is_loose = all(b.kind == "op" and grouper.top[b.nodes[0]] is b for b in run)
            if not is_loose or any(
                grouper.follower(a) is not b for a, b in itertools.pairwise(run)
            ):
                continue
            if len(signature := _signature(grouper, run)) == length and signature in known:
                grouper.group("block", run)
                break


def _signature(grouper: Grouper, blocks: Sequence[Block]) -> tuple[Hashable, ...]:
    """Describe each weighted unit by its operator, and if it is pointwise or depthwise."""
    units = (grouper.units.get(node) for node in nodes_of(blocks))
    return tuple(
        (unit.steps[0].op, is_pointwise(unit), unit.layers[0].facts.get("depthwise"))
        for unit in units
        if unit and unit.has_weights
    )
