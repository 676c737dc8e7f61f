"""The order of each rank, with few crossings. Shortcuts go left and side inputs right."""

import bisect
import random
from collections.abc import Sequence

from sphinx_onnx.layout.column.ranks import Line, Ranking, Slot

# The slot at the other end, the share of its width at which the line meets it, and at this end.
_Neighbours = dict[Slot, list[tuple[Slot, float, float]]]
_EFFORT = 2_500  # slots times trials
_MOST_TRIALS, _SWEEPS = 24, 4


def _share(slot: Slot, dx: float) -> float:
    """Return a port's offset as a fraction of a position in the rank, to break ties."""
    return dx / (2 * (slot.left + slot.right) + 1)


class _Sorter:
    """Reduces crossings by barycentres: each slot moves to the mean of its neighbours."""

    def __init__(self, ranking: Ranking) -> None:
        self.ranking = ranking
        self.slots = [slot for rank in ranking.ranks for slot in rank]
        self._unsorted = ranking.ranks
        self.up: _Neighbours = {slot: [] for slot in self.slots}
        self.down: _Neighbours = {slot: [] for slot in self.slots}
        self.first_dummies: dict[Slot, Line] = {}
        self.weights: dict[Slot, int] = {}
        for line in ranking.lines:
            if line.dummies:
                self.first_dummies[line.dummies[min(line.dummies)]] = line
            for rank, dummy in line.dummies.items():
                if rank > line.origin.rank:
                    self._link(*line.at(rank - 1), dummy, 0)
                    self.weights[dummy] = line.weight_past(rank)
            if line.is_return and line.origin.rank + 1 in line.dummies:
                self._link(line.origin, 0, line.dummies[line.origin.rank + 1], 0)
            for sink in line.sinks:
                self._link(*line.at(sink.slot.rank - 1), sink.slot, sink.dx)
                self.weights[sink.slot] = max(self.weights.get(sink.slot, 0), sink.weight)
            if not line.origin.box:
                self.weights[line.origin] = max(sink.weight for sink in line.sinks)
        for line in ranking.lines:
            weight = max(sink.weight for sink in line.sinks)
            self.weights[line.origin] = max(self.weights.get(line.origin, 0), weight)
        gaps: list[list[tuple[Slot, Slot, float, float]]] = [[] for _ in ranking.ranks]
        for slot, links in self.down.items():
            gaps[slot.rank] += ((slot, *link) for link in links)
        self.gaps = [gap for gap in gaps if len(gap) > 1]  # between ranks, where lines may cross

    def _link(self, upper: Slot, upper_dx: float, lower: Slot, lower_dx: float) -> None:
        """Note that two slots of successive ranks are joined, at these offsets."""
        shares = _share(upper, upper_dx), _share(lower, lower_dx)
        self.up[lower].append((upper, *shares))
        self.down[upper].append((lower, *shares[::-1]))

    def start(self, chance: random.Random | None, keeps_order: bool) -> None:
        """Give the ranks a first order, from the top down. With `chance`, ties fall at random."""
        ranks = [list(rank) for rank in self._unsorted]

        def side(slot: Slot) -> float:
            if chance:
                return chance.random()
            line = self.first_dummies.get(slot)
            is_shortcut = (
                line
                and not line.is_return
                and any(sink.slot.rank == slot.rank and sink.slot.box for sink in line.sinks)
            )
            return -99 if is_shortcut else 0 if keeps_order else -self.weights.get(slot, 0)

        for rank in ranks:
            rank.sort(key=lambda slot: (_mean(self.up[slot], len(self.slots)), side(slot)))
            _number(rank)
        self.ranking.ranks = ranks

    def sweep(self, links: _Neighbours, ranks: Sequence[list[Slot]]) -> None:
        """Sort each rank by its neighbours in `links`. A slot that has none stays in place."""
        for rank in ranks:
            if len(rank) < 2:
                continue
            linked = iter(sorted((s for s in rank if links[s]), key=lambda s: _mean(links[s], 0)))
            rank[:] = [next(linked) if links[slot] else slot for slot in rank]
            _number(rank)

    def crossings(self) -> int:
        """Count the crossings of the present order."""
        count = 0
        for gap in self.gaps:
            ends = [(upper.order + own, lower.order + share) for upper, lower, share, own in gap]
            ends.sort()
            seen: list[float] = []
            for _, end in ends:
                count += len(seen) - bisect.bisect_right(seen, end)
                bisect.insort(seen, end)
        return count


def _mean(links: Sequence[tuple[Slot, float, float]], otherwise: float) -> float:
    """Return the mean position of the neighbours, or `otherwise` if there are none."""
    total = 0.0
    for slot, share, _ in links:
        total += slot.order + share
    return total / len(links) if links else otherwise


def _number(rank: Sequence[Slot]) -> None:
    """Set each slot's `order` to its position in the rank."""
    for place, slot in enumerate(rank):
        slot.order = place


def order_ranks(ranking: Ranking, keeps_order: bool) -> None:
    """Set the order with the fewest crossings that several seeded trials find."""
    dummies = [dummy for line in ranking.lines for dummy in line.dummies.values()]
    for slot in (*ranking.entries, *ranking.slots, *dummies, *ranking.exits):
        ranking.ranks[slot.rank].append(slot)
    if max(map(len, ranking.ranks)) < 2:
        return
    sorter = _Sorter(ranking)
    best: tuple[float, list[list[Slot]]] = float("inf"), []
    chance = random.Random(0)
    trials = 1 if keeps_order else max(1, min(_MOST_TRIALS, _EFFORT // len(sorter.slots)))
    for trial in range(trials):
        sorter.start(chance if trial else None, keeps_order)
        for sweep in range(_SWEEPS + 1):
            if (count := sorter.crossings()) < best[0]:
                best = count, [list(rank) for rank in ranking.ranks]
            if not count or sweep == _SWEEPS:
                break
            if sweep % 2:
                sorter.sweep(sorter.up, ranking.ranks)
            else:
                sorter.sweep(sorter.down, ranking.ranks[::-1])
        if not best[0]:
            break
    ranking.set_ranks(best[1])
