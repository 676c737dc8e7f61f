"""Where each slot stands across the flow. Slots on one straight line form a column."""

import bisect
import collections
import itertools
import math
import statistics
from dataclasses import dataclass, field

from sphinx_onnx.layout.column.graph import SIDE, SPINE
from sphinx_onnx.layout.column.ranks import Ranking, Segment, Slot
from sphinx_onnx.model.walks import postorder

_GAP, _DUMMY_GAP = 13.0, 7.0
_ROUNDS = 6


@dataclass(eq=False)
class _Chain:
    """Slots that lie on one straight line and move together. `shifts` are from its x."""

    shifts: dict[Slot, float]
    x: float = 0
    limits: tuple[float, float] = 0, 0  # how far it reaches on each side of x
    lefts: dict["_Chain", float] = field(default_factory=dict)  # each with its least distance
    rights: dict["_Chain", float] = field(default_factory=dict)
    pulls: list[tuple["_Chain", float]] = field(default_factory=list)


def _weight(segment: Segment) -> int:
    """Return the weight of the heaviest edge that runs along a segment."""
    return segment.sink.weight if segment.sink else segment.line.weight_past(segment.lower.rank)


def _priority(
    segment: Segment, fans: collections.Counter[Slot], joins: collections.Counter[Slot]
) -> int:
    """Return how much a segment should be straight: the spine most, then chains and dummies."""
    weight = _weight(segment)
    is_chain = fans[segment.upper] == joins[segment.lower] == 1
    is_dummy = not segment.lower.box
    return 8 * (weight == SPINE) + 4 * is_chain + 2 * (weight > SIDE) + is_dummy


def _aligned(segments: list[Segment], is_tree: bool) -> dict[Slot, Segment]:
    """Choose straight segments, of which no two cross or share an end. Return them by lower end."""
    fans = collections.Counter(segment.upper for segment in segments)
    joins = collections.Counter(segment.lower for segment in segments)
    chosen: dict[Slot, Segment] = {}
    taken: dict[int, list[tuple[int, int]]] = collections.defaultdict(list)
    for segment in sorted(segments, key=lambda segment: -_priority(segment, fans, joins)):
        pair, rank = (segment.upper.order, segment.lower.order), taken[segment.upper.rank]
        at = bisect.bisect_left(rank, pair)
        is_clear = all(a < pair[0] and b < pair[1] for a, b in rank[max(0, at - 1) : at]) and all(
            a > pair[0] and b > pair[1] for a, b in rank[at : at + 1]
        )
        if is_clear and not (is_tree and fans[segment.upper] > 1):
            rank.insert(at, pair)
            chosen[segment.lower] = segment
    return chosen


def _may_bend(segment: Segment) -> bool:
    """Tell whether a segment may bend to save width: at a frame, or from a box to a dummy."""
    is_spine = _weight(segment) == SPINE and (segment.upper.box or not segment.lower.is_frame)
    return not is_spine and (
        segment.lower.is_frame or bool(segment.upper.box) != bool(segment.lower.box)
    )


def place_across(ranking: Ranking, is_tree: bool, is_tight: bool, is_packed: bool) -> None:
    """Set each slot's x, with straight lines where they matter most.

    `is_tree` centres a box over its readers. `is_tight` and `is_packed` trade straight lines for
    width.
    """
    segments = list(ranking.segments())
    firm = [segment for segment in segments if not (is_tight and _may_bend(segment))]
    if is_packed:  # straight dummies would push each box further aside than the last
        firm = [segment for segment in firm if segment.upper.box and segment.lower.box]
    straight = _aligned(firm, is_tree)
    column: dict[Slot, _Chain] = {}
    for slot in (slot for rank in ranking.ranks for slot in rank):
        if segment := straight.get(slot):
            upper, lower = segment.shifts
            column[slot] = column[segment.upper]
            column[slot].shifts[slot] = column[slot].shifts[segment.upper] + upper - lower
        else:
            column[slot] = _Chain({slot: 0})

    def pull(first: Slot, second: Slot, offset: float) -> None:
        a, b = column[first], column[second]
        if a is not b:
            offset += a.shifts[first] - b.shifts[second]
            b.pulls.append((a, offset))
            a.pulls.append((b, -offset))

    for segment in segments:
        pull(segment.upper, segment.lower, segment.shifts[0] - segment.shifts[1])
    for line in ranking.lines:
        for sink in (sink for sink in line.sinks if sink.is_sideways):
            pull(line.dummies[sink.slot.rank], sink.slot, 0)
    for first, second in ranking.stacked:
        pull(first, second, 0)
    for left, right in (pair for rank in ranking.ranks for pair in itertools.pairwise(rank)):
        a, b = column[left], column[right]
        gap = left.right + right.left + (_GAP if left.box or right.box else _DUMMY_GAP)
        distance = max(a.shifts[left] + gap - b.shifts[right], b.lefts.get(a, -1e9))
        a.rights[b] = b.lefts[a] = distance
    order = postorder(dict.fromkeys(column.values()), lambda each: each.lefts)
    for each in order:
        least = max(slot.left - shift for slot, shift in each.shifts.items())
        each.x = max([least, *(other.x + distance for other, distance in each.lefts.items())])
        each.limits = least, max(slot.right + shift for slot, shift in each.shifts.items())
    _relax(order, is_tree)
    for slot, each in column.items():
        slot.x = each.x + each.shifts[slot]


def _relax(order: list[_Chain], is_tree: bool) -> None:
    """Move each chain towards those that it is joined to, as far as its neighbours allow."""
    width = max((each.x + each.limits[1] for each in order), default=0)
    slack = math.inf if is_tree else 0
    for turn in range(_ROUNDS * (5 if is_tree else 1)):
        places = [each.x for each in order]
        for each in order if turn % 2 else reversed(order):
            low = max((other.x + distance for other, distance in each.lefts.items()), default=-1e9)
            high = min((other.x - distance for other, distance in each.rights.items()), default=1e9)
            low, high = max(low, each.limits[0] - slack), min(high, width - each.limits[1] + slack)
            wishes = [other.x + offset for other, offset in each.pulls]
            if not wishes:
                wish = low if each.lefts else high if each.rights else each.x
            elif is_tree:
                wish = statistics.fmean(wishes)
            else:
                ends = statistics.median_low(wishes), statistics.median_high(wishes)
                wish = min(max(each.x, ends[0]), ends[1])
            each.x = min(max(wish, low), max(low, high))
        if places == [each.x for each in order]:
            break
