"""The corners of each line in one frame, joined to its pieces in the frames inside."""

import collections
from collections.abc import Hashable
from dataclasses import dataclass, field

from sphinx_onnx.layout.column import ports
from sphinx_onnx.layout.column.ranks import Line, Ranking, Sink, Slot
from sphinx_onnx.layout.sheet import Point, Rect, Sheet, moved


@dataclass
class FrameLayout:
    """A frame's inside. Its main line is at x = 0, and its upper border at y = 0."""

    sheet: Sheet = field(default_factory=Sheet)
    left: float = 0
    right: float = 0
    height: float = 0
    entries: dict[Hashable, float] = field(default_factory=dict)  # by line
    exits: dict[Hashable, float] = field(default_factory=dict)
    heads: dict[int, list[Point]] = field(default_factory=dict)  # from the border to the target
    tails: dict[Hashable, list[Point]] = field(default_factory=dict)  # from the source to it


@dataclass
class Router:
    """Turns the placed lines of one frame into routes. `tracks` has the y of each level piece."""

    ranking: Ranking
    tracks: dict[tuple[Line, int], float]
    inner: dict[str, FrameLayout]
    laid: FrameLayout

    def route(self) -> None:
        """Add each edge's route to `laid`, or its part so far if it crosses the frame's border."""
        heights = self._side_heights()
        for line in self.ranking.lines:
            for sink in line.sinks:
                points = self._start(line, heights)
                self._finish(line, sink, points + self._way(line, sink, heights))

    def _side_heights(self) -> dict[object, float]:
        """Return the y at which each line meets a box's side; the nearest dummy's is highest."""
        sides: dict[tuple[Slot, bool], list[tuple[float, object]]] = collections.defaultdict(list)
        for line in self.ranking.lines:
            ends: list[tuple[Slot, object]] = [(s.slot, s) for s in line.sinks if s.is_sideways]
            for slot, end in (*ends, *([(line.origin, line)] if line.is_return else [])):
                gap = line.dummies[slot.rank].x - slot.x
                sides[slot, gap < 0].append((abs(gap) + (1e6 if end is line else 0), end))
        heights = {}
        for (slot, _), found in sides.items():
            for position, (_, end) in enumerate(sorted(found, key=lambda pair: pair[0])):
                heights[end] = slot.y + slot.height * (position + 1) / (len(found) + 1)
        return heights

    def _start(self, line: Line, heights: dict[object, float]) -> list[Point]:
        """Return a line's first points, up to where it leaves its source, and place its label."""
        slot = line.origin
        if line.is_return:
            dummy = line.dummies[slot.rank]
            return [
                (slot.x + (slot.half if dummy.x > slot.x else -slot.half), heights[line]),
                (dummy.x, heights[line]),
            ]
        x, bottom = slot.x + line.dx, slot.y + slot.height
        if line.label[0]:
            label = Rect(0, 0, *line.label).moved(x + ports.LABEL_GAP, bottom)
            self.laid.sheet.labels["tail", line.sinks[0].edges[0]] = label
        inside = self.inner[slot.box].tails.get(line.key, []) if slot.is_frame else []
        return [*moved(inside, slot.x, slot.y), (x, bottom)]

    def _way(self, line: Line, sink: Sink, heights: dict[object, float]) -> list[Point]:
        """Return a line's corners from its source's rank to one of its ends."""
        slot, points = sink.slot, []
        x = line.x_at(line.origin.rank)
        for rank in range(line.origin.rank, slot.rank):
            is_last = rank + 1 == slot.rank and not sink.is_sideways
            ahead = slot.x + sink.dx if is_last else line.x_at(rank + 1)
            if abs(ahead - x) > 0.3 and (line, rank) in self.tracks:
                points += [(x, self.tracks[line, rank]), (ahead, self.tracks[line, rank])]
                x = ahead
        if sink.is_sideways:
            side = slot.x + (slot.half if x > slot.x else -slot.half)
            return [*points, (x, heights[sink]), (side, heights[sink])]
        return [*points, (x, slot.y)]

    def _finish(self, line: Line, sink: Sink, points: list[Point]) -> None:
        """Store the points as routes of the sink's edges, joined to their rest inside a frame."""
        laid, slot = self.laid, sink.slot
        if not line.origin.box:
            laid.entries[line.key] = line.origin.x
        if not slot.box:
            laid.exits[line.key], laid.tails[line.key] = slot.x, points
            return
        inside = self.inner[slot.box].heads if slot.is_frame else {}
        for number in sink.edges:
            if sink.label[0] and number not in inside:
                label = Rect(0, -sink.label[1], sink.label[0], 0)
                laid.sheet.labels["head", number] = label.moved(
                    points[-1][0] + ports.LABEL_GAP, slot.y - 0.5
                )
            whole = [*points, *moved(inside.get(number, ()), slot.x, slot.y)]
            (laid.sheet.routes if line.origin.box else laid.heads)[number] = whole
