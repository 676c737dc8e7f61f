"""The inside of one frame: its boxes in ranks, and the lines that join them."""

from __future__ import annotations

import collections
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from sphinx_onnx.model.walks import postorder

Span = tuple[float, float]  # across and along


@dataclass(eq=False, slots=True)
class Slot:
    """A vertex of the layout: a box, a frame, or a dummy node where a line passes a rank.

    `x` is that of its main line, and `y` that of its top.
    """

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
    rank: int = 0
    order: int = 0  # its position in its rank
    x: float = 0
    y: float = 0


@dataclass(eq=False, slots=True)
class Sink:
    """Where a line ends in this frame."""

    slot: Slot
    edges: list[int]
    weight: int  # the heaviest line into a box is straight
    dx: float = 0
    label: Span = (0, 0)
    length: int = 1  # in ranks, at least
    is_sideways: bool = False  # it enters the box from the side


@dataclass(eq=False, slots=True)
class Line:
    """A hyperedge: one value's way to all its readers, with a dummy in each rank that it passes."""

    key: Hashable
    origin: Slot
    dx: float = 0
    label: Span = (0, 0)
    is_return: bool = False  # it runs against the flow, so it leaves by the side too
    sinks: list[Sink] = field(default_factory=list)
    dummies: dict[int, Slot] = field(default_factory=dict)

    def at(self, rank: int) -> tuple[Slot, float]:
        """Return the line's slot in a rank, and its offset from that slot's x."""
        return (self.dummies[rank], 0) if rank in self.dummies else (self.origin, self.dx)

    def weight_past(self, rank: int) -> int:
        """Return the weight of the heaviest reader that the dummy in a rank leads to."""
        return max((s.weight for s in self.sinks if s.slot.rank + s.is_sideways > rank), default=0)

    def x_at(self, rank: int) -> float:
        """Return where the line is across the flow, in a rank."""
        slot, dx = self.at(rank)
        return slot.x + dx


@dataclass(eq=False, slots=True)
class Segment:
    """A piece of a line, from one rank to the next."""

    line: Line
    upper: Slot
    lower: Slot
    sink: Sink | None = None

    @property
    def shifts(self) -> tuple[float, float]:
        """Return the offsets of its two ends from the x of their slots."""
        return (
            self.line.dx if self.upper is self.line.origin else 0,
            self.sink.dx if self.sink else 0,
        )


@dataclass
class Ranking:
    """The slots and lines of one frame. Each phase of the layout fills in more of them."""

    slots: list[Slot]
    lines: list[Line]
    entries: list[Slot]  # on the frame's upper border
    exits: list[Slot]
    stacked: list[tuple[Slot, Slot]]
    ranks: list[list[Slot]] = field(default_factory=list)

    def segments(self) -> Iterator[Segment]:
        """Yield each piece of each line, but for entries into a box's side."""
        for line in self.lines:
            for rank, dummy in line.dummies.items():
                if rank > line.origin.rank:
                    yield Segment(line, line.at(rank - 1)[0], dummy)
            for sink in line.sinks:
                if not sink.is_sideways:
                    yield Segment(line, line.at(sink.slot.rank - 1)[0], sink.slot, sink)

    def assign_ranks(self, most_abreast: float) -> None:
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
            slot.rank = max((upper.rank + length for upper, length in before[slot]), default=1)
            while filled[slot.rank] >= most_abreast:
                slot.rank += 1
            filled[slot.rank] += 1
        last = max((slot.rank for slot in order), default=0)
        for slot in self.exits:
            slot.rank = last + 1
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
                filled[slot.rank] -= 1
                slot.rank = min(lower.rank - length for lower, length in readers)
                while filled[slot.rank] >= most_abreast:
                    slot.rank -= 1
                filled[slot.rank] += 1
        self.ranks = [[] for _ in range(last + 2)]

    def open_dummies(self) -> None:
        """Give each line a dummy in the ranks that it passes, or enters a box from the side in."""
        heaviest: dict[Slot, Sink] = {}
        for sink in (sink for line in self.lines for sink in line.sinks):
            if sink.slot not in heaviest or sink.weight > heaviest[sink.slot].weight:
                heaviest[sink.slot] = sink
        for line in self.lines:
            first, last = line.origin.rank + 1, 0
            for sink in line.sinks:
                slot = sink.slot
                is_far = slot.rank > first or slot.is_join or not line.origin.box
                is_second = heaviest[slot] is not sink and is_far and sink.label == (0, 0)
                sink.is_sideways = (
                    bool(slot.box) and not slot.is_frame and (is_second or line.is_return)
                )
                last = max(last, slot.rank if sink.is_sideways else slot.rank - 1)
            line.is_return = line.is_return and bool(line.origin.box) and not line.origin.is_frame
            ranks = range(first - 1 if line.is_return else first, last + 1)
            line.dummies = {rank: Slot(rank=rank) for rank in ranks}

    def close_blocked_sides(self) -> None:
        """Enter from above after all, where a box or another's entry is in the way of a side."""
        entered: dict[tuple[int, int], Slot] = {}  # the box that a gap in a rank leads to
        for line in self.lines:
            for sink in (sink for sink in line.sinks if sink.is_sideways):
                slot, dummy = sink.slot, line.dummies[sink.slot.rank]
                gaps = [(slot.rank, k) for k in range(*sorted((dummy.order, slot.order)))]
                others = {entered[gap] for gap in gaps if gap in entered}
                is_free = not others or (others == {slot} and not slot.is_join)
                sink.is_sideways = is_free and self._is_clear(dummy, slot)
                entered |= dict.fromkeys(gaps * sink.is_sideways, slot)
            last = max(sink.slot.rank - (not sink.is_sideways) for sink in line.sinks)
            if line.is_return and not self._is_clear(line.dummies[line.origin.rank], line.origin):
                line.is_return = False
            first = line.origin.rank + (not line.is_return)
            line.dummies = {
                rank: dummy for rank, dummy in line.dummies.items() if first <= rank <= last
            }
        kept = {dummy for line in self.lines for dummy in line.dummies.values()}.union(
            self.entries, self.exits
        )
        self.set_ranks([[slot for slot in rank if slot.box or slot in kept] for rank in self.ranks])

    def _is_clear(self, first: Slot, second: Slot) -> bool:
        """Tell whether a level line from the first slot reaches the second past no box."""
        if second.has_note and first.order > second.order:
            return False
        low, high = sorted((first.order, second.order))
        return high - low < 8 and not any(
            slot.box for slot in self.ranks[first.rank][low + 1 : high]
        )

    def set_ranks(self, ranks: list[list[Slot]]) -> None:
        """Take these ranks, and number the slots in each."""
        self.ranks = ranks
        for rank in ranks:
            for place, slot in enumerate(rank):
                slot.order = place
