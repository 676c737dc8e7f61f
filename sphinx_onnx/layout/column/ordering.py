"""The order of each row, with few crossings. Shortcuts go left and side inputs right."""

import bisect
import random
from collections.abc import Sequence

from sphinx_onnx.layout.column.ranks import Level, Line, Slot

# The slot at the other end, the share of its width at which the line meets it, and at this end.
_Links = dict[Slot, list[tuple[Slot, float, float]]]
_EFFORT = 2_500  # slots times trials
_MOST_TRIALS, _SWEEPS = 24, 4


def _share(slot: Slot, dx: float) -> float:
    return dx / (2 * (slot.left + slot.right) + 1)


class _Sorter:
    def __init__(self, level: Level) -> None:
        self.level = level
        lanes = [lane for line in level.lines for lane in line.lanes.values()]
        self.slots = [*level.entries, *level.slots, *lanes, *level.exits]
        self.up: _Links = {slot: [] for slot in self.slots}
        self.down: _Links = {slot: [] for slot in self.slots}
        self.first_lanes: dict[Slot, Line] = {}
        self.weights: dict[Slot, int] = {}
        for line in level.lines:
            if line.lanes:
                self.first_lanes[line.lanes[min(line.lanes)]] = line
            for row, lane in line.lanes.items():
                if row > line.origin.row:
                    self._link(*line.at(row - 1), lane, 0)
                    self.weights[lane] = line.weight_past(row)
            if line.is_return and line.origin.row + 1 in line.lanes:
                self._link(line.origin, 0, line.lanes[line.origin.row + 1], 0)
            for sink in line.sinks:
                self._link(*line.at(sink.slot.row - 1), sink.slot, sink.dx)
                self.weights[sink.slot] = max(self.weights.get(sink.slot, 0), sink.weight)
            if not line.origin.box:
                self.weights[line.origin] = max(sink.weight for sink in line.sinks)
        for line in level.lines:
            weight = max(sink.weight for sink in line.sinks)
            self.weights[line.origin] = max(self.weights.get(line.origin, 0), weight)
        gaps: list[list[tuple[Slot, Slot, float, float]]] = [[] for _ in level.rows]
        for slot, links in self.down.items():
            gaps[slot.row] += ((slot, *link) for link in links)
        self.gaps = [gap for gap in gaps if len(gap) > 1]  # between rows, where lines may cross

    def _link(self, upper: Slot, upper_dx: float, lower: Slot, lower_dx: float) -> None:
        shares = _share(upper, upper_dx), _share(lower, lower_dx)
        self.up[lower].append((upper, *shares))
        self.down[upper].append((lower, *shares[::-1]))

    def start(self, chance: random.Random | None, keeps_order: bool) -> None:
        rows: list[list[Slot]] = [[] for _ in self.level.rows]
        for slot in self.slots:
            rows[slot.row].append(slot)

        def side(slot: Slot) -> float:
            if chance:
                return chance.random()
            line = self.first_lanes.get(slot)
            is_shortcut = (
                line
                and not line.is_return
                and any(sink.slot.row == slot.row and sink.slot.box for sink in line.sinks)
            )
            return -99 if is_shortcut else 0 if keeps_order else -self.weights.get(slot, 0)

        for row in rows:
            row.sort(key=lambda slot: (_mean(self.up[slot], len(self.slots)), side(slot)))
            _number(row)
        self.level.rows = rows

    def sweep(self, links: _Links, rows: Sequence[list[Slot]]) -> None:
        for row in rows:
            if len(row) < 2:
                continue
            linked = iter(sorted((s for s in row if links[s]), key=lambda s: _mean(links[s], 0)))
            row[:] = [next(linked) if links[slot] else slot for slot in row]
            _number(row)

    def crossings(self) -> int:
        count = 0
        for gap in self.gaps:
            ends = [(upper.place + own, lower.place + share) for upper, lower, share, own in gap]
            ends.sort()
            seen: list[float] = []
            for _, end in ends:
                count += len(seen) - bisect.bisect_right(seen, end)
                bisect.insort(seen, end)
        return count


def _mean(links: Sequence[tuple[Slot, float, float]], otherwise: float) -> float:
    total = 0.0
    for slot, share, _ in links:
        total += slot.place + share
    return total / len(links) if links else otherwise


def _number(row: Sequence[Slot]) -> None:
    for place, slot in enumerate(row):
        slot.place = place


def order_rows(level: Level, keeps_order: bool) -> None:
    sorter = _Sorter(level)
    best: tuple[float, list[list[Slot]]] = float("inf"), []
    chance = random.Random(0)
    for trial in range(
        1 if keeps_order else max(1, min(_MOST_TRIALS, _EFFORT // len(sorter.slots)))
    ):
        sorter.start(chance if trial else None, keeps_order)
        for sweep in range(_SWEEPS + 1):
            if (count := sorter.crossings()) < best[0]:
                best = count, [list(row) for row in level.rows]
            if not count or sweep == _SWEEPS:
                break
            if sweep % 2:
                sorter.sweep(sorter.up, level.rows)
            else:
                sorter.sweep(sorter.down, level.rows[::-1])
        if not best[0]:
            break
    level.set_rows(best[1])
