"""Find runs of equal blocks. A run is reported only when its wiring is the same throughout."""

import collections
import heapq
import itertools
import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sphinx_onnx.folding.blocks import Block, nodes_of
from sphinx_onnx.folding.likeness import Likeness, NodeSet
from sphinx_onnx.model.walks import reach

_PERIODS_TRIED = 24
_ROTATIONS_TRIED = 3


def fold_repeats(blocks: Sequence[Block], likeness: Likeness) -> list[Block]:
    """Replace each run by one repeat, whose children are the blocks of its first round."""
    while len(folded := _fold_once(blocks, likeness)) < len(blocks):  # runs of runs
        blocks = folded
    return folded


def _fold_once(blocks: Sequence[Block], likeness: Likeness) -> list[Block]:
    """Replace runs by repeats, but not yet runs of those repeats.

    The run with the most rounds goes first, or two halves of a network could break it.
    """
    if len(blocks) < 2:
        return list(blocks)
    keys = [likeness.fingerprint(block.nodes) for block in blocks]
    if len(set(keys)) == len(keys):
        return list(blocks)
    wiring = likeness.wiring
    crossings = wiring.crossings(blocks)

    def candidate(start: int, stop: int, period: int) -> tuple[int, int, int, int]:
        """Return a stretch's entry in the heap, which sorts the most rounds first."""
        return -((stop - start) // period), period, start, stop

    heap = [candidate(*stretch) for stretch in periodic_stretches(keys)]
    heapq.heapify(heap)
    taken = [False] * len(blocks)
    repeats: dict[int, tuple[int, Block]] = {}
    # A long uniform stretch that fails has many periods; do not try them all.
    budget = 8 * len(blocks) + 10_000
    while heap and budget > 0:
        _, period, start, stop = heapq.heappop(heap)
        if any(taken[start:stop]):
            for is_taken, group in itertools.groupby(range(start, stop), taken.__getitem__):
                free = list(group)
                if not is_taken and len(free) >= 2 * period:
                    heapq.heappush(heap, candidate(free[0], free[-1] + 1, period))
            continue
        count, slack = divmod(stop - start, period)
        # A round best starts where few values cross, and with the operator it is built around.
        firsts = sorted(
            range(start, start + slack + 1),
            key=lambda i: (crossings[i + period], not wiring.is_heavy(blocks[i].nodes), -i),
        )
        for first in firsts[:_ROTATIONS_TRIED]:
            budget -= stop - start
            rounds = [blocks[i : i + period] for i in range(first, first + count * period, period)]
            runs = list(_true_runs(rounds, likeness))
            for offset, repeat in runs:
                begin, length = first + offset * period, len(repeat.rounds) * period
                repeats[begin] = length, repeat
                taken[begin : begin + length] = [True] * length
            if runs:
                heapq.heappush(heap, candidate(start, stop, period))  # for what is left of it
                break
    folded, position = [], 0
    while position < len(blocks):
        length, block = repeats.get(position, (1, blocks[position]))
        folded.append(block)
        position += length
    return folded


def _size(block: Block, likeness: Likeness) -> int:
    """Count a block's operators, with those directly in their subgraphs and functions."""
    nodes, members = likeness.flow.nodes, likeness.wiring.part.spelt_out(block.nodes)
    return sum(1 + sum(len(graph.nodes) for _, graph in nodes[i].inner) for i in members)


def periodic_stretches(keys: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """Yield the start, stop and period of each stretch in which the keys repeat at least twice.

    Only short periods and common gaps between equal keys are tried.
    """
    seen: dict[int, int] = {}
    covered: collections.Counter[int] = collections.Counter()
    for position, key in enumerate(keys):
        if key in seen:
            covered[position - seen[key]] += 1
        seen[key] = position
    ranked = sorted(covered, key=lambda gap: -gap * (covered[gap] - 0.9))
    for period in {*ranked[:_PERIODS_TRIED], *range(1, 9)}:
        equal, stop = bytes(map(operator.eq, keys, keys[period:])) + b"\0", 0
        while (start := equal.find(b"\1" * period, stop)) >= 0:
            stop = equal.index(b"\0", start)
            yield start, stop + period, period


def _true_runs(
    rounds: Sequence[Sequence[Block]], likeness: Likeness
) -> Iterator[tuple[int, Block]]:
    """Yield a repeat for each run of rounds that are wired alike, after its first round's index."""
    forms = [likeness.canonical(nodes_of(blocks)) for blocks in rounds]
    joints = [_joint(a, b, likeness) for a, b in itertools.pairwise(forms)]
    lends = len(joints) > 1 and joints[0] != joints[1] and _only_lends(forms, joints, likeness)
    joints[:lends] = joints[1 : 1 + lends]
    first = 0
    while first < len(joints):
        last = first
        while last < len(joints) and joints[last] is not None and joints[last] == joints[first]:
            last += 1
        repeat = _repeat(rounds[first : last + 1], forms[first : last + 1], likeness)
        if repeat:
            repeat.first_lends = lends and not first
            yield first, repeat
        first = last + 1 if repeat or last == first else last


def _side_exits(a: NodeSet, b: NodeSet, likeness: Likeness) -> list[int]:
    """Return the positions in round `a` of the nodes that are read outside both rounds."""
    both = {*a.nodes, *b.nodes}
    return [k for k, node in enumerate(a.nodes) if not both.issuperset(likeness.wiring.after[node])]


class _Joint(NamedTuple):
    feeds: list[
        object
    ]  # for each entry of a round: the exit that feeds it, or whether it is shared
    finals: list[bool]
    side_exits: list[int]


def _only_lends(
    forms: Sequence[NodeSet], joints: Sequence[_Joint | None], likeness: Likeness
) -> bool:
    """Tell whether the first round differs only in that others read what it makes of side inputs.

    The last layer of a diffusion transformer reads the first block's embedding of the time step.
    """
    own, usual = joints[:2]
    if not (own and usual and own[:2] == usual[:2] and set(own.side_exits) > set(usual.side_exits)):
        return False
    first, links = forms[0], likeness.wiring.links
    handed_on = {entry for entry, feed in zip(first.entries, own.feeds) if isinstance(feed, tuple)}
    inside = set(first.nodes)
    starts = (node for node in inside if any(link[:2] in handed_on for link in links[node]))
    main = reach(starts, lambda node: inside.intersection(likeness.wiring.after[node]))
    lent = (first.nodes[k] for k in own.side_exits if k not in usual.side_exits)
    return bool(main) and main.isdisjoint(lent)


def _joint(a: NodeSet, b: NodeSet, likeness: Likeness) -> _Joint | None:
    """Describe how round `b` is wired to round `a`; None if they differ."""
    if a.form != b.form:
        return None
    feeds: list[object] = [a.exits.get(new) or new == old for old, new in zip(a.entries, b.entries)]
    finals = [node in likeness.wiring.final for node in a.nodes]
    return _Joint(feeds, finals, _side_exits(a, b, likeness))


def _repeat(
    rounds: Sequence[Sequence[Block]], forms: Sequence[NodeSet], likeness: Likeness
) -> Block | None:
    """Make a repeat of equal rounds, or return None if they are too few or it would mislead."""
    if len(forms) < 2:
        return None
    first, second = forms[:2]
    # In layers each counts once, however many nodes the exporter spent on it.
    size = len(first.nodes) if likeness.units else sum(_size(b, likeness) for b in rounds[0])
    is_module = len(rounds[0]) == 1 and size > 1
    parallel = not any(entry in first.exits for entry in second.entries)
    fewest = 4 if parallel or size == 1 else 2 if size >= (3 if is_module else 6) else 3
    if likeness.units and likeness.wiring.is_heavy(first.nodes):
        fewest = 2 if rounds[0][0].role else min(fewest, 3)
    if len(forms) < fewest:
        return None
    # A few rounds that cut across the branches of a network are a coincidence.
    side_exits = _side_exits(forms[-2], forms[-1], likeness)
    if len(forms) < 4 and not is_module and side_exits:
        return None
    if len(forms) < 4 and len(likeness.wiring.components(rounds[0])) > 1:
        return None
    nodes = [form.nodes for form in forms]
    if varies := likeness.varying(nodes):
        are_resized = likeness.units and "sizes" in varies and not parallel
        if are_resized and any(map(likeness.wiring.changes_resolution, first.nodes)):
            return None  # they are stages, and each has its own resolution to show
        # A U-Net's levels are alike, but folding them would hide which skip goes where.
        skips_in = any(
            new[0] is not None and new != old and new not in first.exits
            for old, new in zip(first.entries, second.entries)
        )
        if not parallel and len(forms) <= 8 and (skips_in or side_exits):
            return None
    return Block(
        "repeat",
        list(itertools.chain(*nodes)),
        children=list(rounds[0]),
        rounds=nodes,
        path=_round_path(rounds[0]),
        last_path=_round_path(rounds[-1]),
        varies=varies,
        parallel=parallel,
    )


def _round_path(blocks: Sequence[Block]) -> tuple[str, ...]:
    """Return the module path of a round that is one block, and else the empty path."""
    return blocks[0].path if len(blocks) == 1 else ()
