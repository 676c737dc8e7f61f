"""The inside of one frame: its boxes in rows, and the lines that join them."""

from __future__ import annotations

import collections
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from sphinx_onnx.model.walks import postorder

Extent = tuple[float, float]  # across and along


@dataclass(eq=False, slots=True)
class Slot:
    """A box, a frame, or a place where a line passes a row. `x` is that of its main line."""

    box: str = ""
    left: float = 0  # how far it reaches on each side of x, with its labels
    right: float = 0
    height: float = 0
    half: float = 0  # of the box's own width
    above: float = 0  # room for labels
    below: float = 0
    is_join: bool = False
    is_frame: bool = False
    has_note: bool = False  # on its right, where no line may enter
    row: int = 0
    place: int = 0  # in its row
    x: float = 0
    y: float = 0


@dataclass(eq=False, slots=True)
class Sink:
    """Where a line ends in this frame."""

    slot: Slot
    edges: list[int]
    weight: int  # the heaviest line into a box is straight
    dx: float = 0
    label: Extent = (0, 0)
    length: int = 1  # in rows, at least
    is_sideways: bool = False  # it enters the box from the side


@dataclass(eq=False, slots=True)
class Line:
    """One value's way to all of its readers. Past a row, it takes a lane."""

    key: Hashable
    origin: Slot
    dx: float = 0
    label: Extent = (0, 0)
    is_return: bool = False  # it runs against the flow, so it leaves by the side too
    sinks: list[Sink] = field(default_factory=list)
    lanes: dict[int, Slot] = field(default_factory=dict)

    def at(self, row: int) -> tuple[Slot, float]:
        return (self.lanes[row], 0) if row in self.lanes else (self.origin, self.dx)

    def weight_past(self, row: int) -> int:
        """Return the weight of the heaviest reader that the lane in a row leads to."""
        return max((s.weight for s in self.sinks if s.slot.row + s.is_sideways > row), default=0)

    def x_at(self, row: int) -> float:
        slot, dx = self.at(row)
        return slot.x + dx


@dataclass(eq=False, slots=True)
class Step:
    """A piece of a line, from one row to the next."""

    line: Line
    upper: Slot
    lower: Slot
    sink: Sink | None = None

    @property
    def shifts(self) -> tuple[float, float]:
        return (
            self.line.dx if self.upper is self.line.origin else 0,
            self.sink.dx if self.sink else 0,
        )


@dataclass
class Level:
    slots: list[Slot]
    lines: list[Line]
    entries: list[Slot]  # on the frame's upper border
    exits: list[Slot]
    stacked: list[tuple[Slot, Slot]]
    rows: list[list[Slot]] = field(default_factory=list)

    def steps(self) -> Iterator[Step]:
        for line in self.lines:
            for row, lane in line.lanes.items():
                if row > line.origin.row:
                    yield Step(line, line.at(row - 1)[0], lane)
            for sink in line.sinks:
                if not sink.is_sideways:
                    yield Step(line, line.at(sink.slot.row - 1)[0], sink.slot, sink)

    def assign_rows(self, most_abreast: float) -> None:
        """Put each box as early as it can be; then pull what feeds little down to its readers."""
        before: dict[Slot, list[tuple[Slot, int]]] = {
            s: [] for s in (*self.slots, *self.entries, *self.exits)
        }
        after: dict[Slot, list[tuple[Slot, int]]] = {slot: [] for slot in before}
        links = [(k.origin, sink.slot, sink.length) for k in self.lines for sink in k.sinks]
        for upper, lower, length in (*links, *((a, b, 1) for a, b in self.stacked)):
            before[lower].append((upper, length))
            after[upper].append((lower, length))
        order = postorder(self.slots, lambda slot: (upper for upper, _ in before[slot]))
        order = [slot for slot in order if slot.box]
        filled: collections.Counter[int] = collections.Counter()
        for slot in order:
            slot.row = max((upper.row + length for upper, length in before[slot]), default=1)
            while filled[slot.row] >= most_abreast:
                slot.row += 1
            filled[slot.row] += 1
        last = max((slot.row for slot in order), default=0)
        for slot in self.exits:
            slot.row = last + 1
        for slot in reversed(order):
            readers = [(lower, length) for lower, length in after[slot] if lower.box]
            if (
                readers
                and len(readers) >= len(before[slot])
                and not any(
                    len(after[upper]) == 1 and before[upper] and upper.box and len(after[slot]) > 1
                    for upper, _ in before[slot]
                )
            ):
                filled[slot.row] -= 1
                slot.row = min(lower.row - length for lower, length in readers)
                while filled[slot.row] >= most_abreast:
                    slot.row -= 1
                filled[slot.row] += 1
        self.rows = [[] for _ in range(last + 2)]

    def open_lanes(self) -> None:
        """A line that may enter a box from the side gets a lane in that box's row too."""
        heaviest: dict[Slot, Sink] = {}
        for sink in (sink for line in self.lines for sink in line.sinks):
            if sink.slot not in heaviest or sink.weight > heaviest[sink.slot].weight:
                heaviest[sink.slot] = sink
        for line in self.lines:
            first, last = line.origin.row + 1, 0
            for sink in line.sinks:
                slot = sink.slot
                is_far = slot.row > first or slot.is_join or not line.origin.box
                is_second = heaviest[slot] is not sink and is_far and sink.label == (0, 0)
                sink.is_sideways = (
                    bool(slot.box) and not slot.is_frame and (is_second or line.is_return)
                )
                last = max(last, slot.row if sink.is_sideways else slot.row - 1)
            line.is_return = line.is_return and bool(line.origin.box) and not line.origin.is_frame
            rows = range(first - 1 if line.is_return else first, last + 1)
            line.lanes = {row: Slot(row=row) for row in rows}

    def close_blocked_sides(self) -> None:
        """Where a box stands between a lane and its reader, enter from above after all."""
        taken: set[tuple[Slot, bool]] = set()
        for line in self.lines:
            for sink in (sink for sink in line.sinks if sink.is_sideways):
                lane = line.lanes[sink.slot.row]
                side = sink.slot, lane.place < sink.slot.place
                sink.is_sideways = self._is_clear(lane, sink.slot) and not (
                    sink.slot.is_join and side in taken
                )
                taken.add(side)
            last = max(sink.slot.row - (not sink.is_sideways) for sink in line.sinks)
            if line.is_return and not self._is_clear(line.lanes[line.origin.row], line.origin):
                line.is_return = False
            first = line.origin.row + (not line.is_return)
            line.lanes = {row: lane for row, lane in line.lanes.items() if first <= row <= last}
        kept = {lane for line in self.lines for lane in line.lanes.values()}.union(
            self.entries, self.exits
        )
        self.set_rows([[slot for slot in row if slot.box or slot in kept] for row in self.rows])

    def _is_clear(self, first: Slot, second: Slot) -> bool:
        if second.has_note and first.place > second.place:
            return False
        low, high = sorted((first.place, second.place))
        return high - low < 8 and not any(slot.box for slot in self.rows[first.row][low + 1 : high])

    def set_rows(self, rows: list[list[Slot]]) -> None:
        self.rows = rows
        for row in rows:
            for place, slot in enumerate(row):
                slot.place = place
