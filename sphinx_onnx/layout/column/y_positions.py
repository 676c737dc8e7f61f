"""Where ranks stand along the flow, and the tracks on which lines move across between them."""

import collections
import functools
from collections.abc import Sequence
from dataclasses import dataclass

from sphinx_onnx.layout.column.ranks import Line, Ranking, Slot

_STRAIGHT_GAP = 13.0
_BEFORE_TRACKS, _BETWEEN_TRACKS, _AFTER_TRACKS = 7.0, 5.0, 11.0
_BORDER = 7.0
_MOST_COMPARED = 24


@dataclass(eq=False)
class _Crossbar:
    """A level piece of line between two ranks, with the x of each upright that meets it."""

    lines: list[Line]
    tops: set[float]
    bottoms: set[float]

    def __post_init__(self) -> None:
        self.low, self.high = min(self.tops | self.bottoms), max(self.tops | self.bottoms)

    def cost_above(self, other: "_Crossbar") -> int:
        """Count the crossings that come of putting this one above the other."""
        crossed = sum(other.low <= x <= other.high for x in self.bottoms)
        crossed += sum(self.low <= x <= self.high for x in other.tops)
        # Two upright pieces on one line would read as one.
        return crossed + 9 * sum(abs(x - top) < 2 for x in self.bottoms for top in other.tops)


def _regret(upper: _Crossbar, lower: _Crossbar) -> int:
    """Count the crossings that the other order would save."""
    return max(0, upper.cost_above(lower) - lower.cost_above(upper))


def _tracks(bars: Sequence[_Crossbar]) -> dict[_Crossbar, int]:
    """Number a track for each crossbar, from the top, so that those that overlap are apart."""
    waiting = sorted(bars, key=lambda bar: -bar.low if bar.low in bar.tops else bar.low)
    tracks: dict[_Crossbar, int] = {}
    regret = functools.cache(_regret) if bars[2:] else _regret
    while waiting:
        bar = waiting[0]
        if 1 < len(waiting) <= _MOST_COMPARED:
            bar = min(waiting, key=lambda a: sum(regret(a, b) for b in waiting if b is not a))
        waiting.remove(bar)
        under = (t for b, t in tracks.items() if b.low - 4 < bar.high and bar.low - 4 < b.high)
        tracks[bar] = 1 + max(under, default=-1)
    return tracks


def place_along(ranking: Ranking, is_framed: bool) -> tuple[dict[tuple[Line, int], float], float]:
    """Set each slot's y. Return that of each line's track under each rank, and the length."""
    ends: dict[int, dict[Line, set[float]]] = collections.defaultdict(dict)
    targets: dict[tuple[Line, int], set[Slot]] = collections.defaultdict(set)
    for segment in ranking.segments():
        ends[segment.upper.rank].setdefault(segment.line, set()).add(
            round(segment.lower.x + segment.shifts[1], 1)
        )
        targets[segment.line, segment.upper.rank].add(segment.lower)
    found: dict[tuple[Line, int], float] = {}
    y = 0.0
    for number, rank in enumerate(ranking.ranks):
        above = max((slot.above for slot in rank), default=0)
        tallest = max((slot.height for slot in rank), default=0)
        has_frame = any(slot.is_frame for slot in rank)
        for slot in rank:
            slot.y = y + above + (0 if has_frame else (tallest - slot.height) / 2)
        y = max((slot.y + slot.height + slot.below for slot in rank), default=y)
        bars: dict[object, _Crossbar] = {}
        for line, bottoms in ends[number].items():
            top = round(line.x_at(number), 1)
            if any(abs(x - top) > 0.3 for x in bottoms):
                # Lines that only meet at one point share a track.
                key = (*bottoms, *targets[line, number]) if len(bottoms) == 1 else line
                other = bars.get(key, _Crossbar([], {top}, bottoms))
                bars[key] = _Crossbar([*other.lines, line], other.tops | {top}, bottoms)
        tracks = _tracks(list(bars.values())) if bars else {}
        is_labelled = any(slot.below and slot.y + slot.height + slot.below >= y for slot in rank)
        start = y + (2 if is_labelled or number == 0 else _BEFORE_TRACKS)
        for bar, track in tracks.items():
            found |= {(line, number): start + _BETWEEN_TRACKS * track for line in bar.lines}
        is_border = number == 0 or number >= len(ranking.ranks) - 2
        if tracks:
            y = (
                start
                + _BETWEEN_TRACKS * max(tracks.values())
                + (_BORDER if is_border and number else _AFTER_TRACKS)
            )
        elif not is_border:
            y += _STRAIGHT_GAP / 2 if is_labelled else _STRAIGHT_GAP
        elif is_framed and number < len(ranking.ranks) - 1:
            y += _BORDER if number else _BORDER / 2
    return found, y
