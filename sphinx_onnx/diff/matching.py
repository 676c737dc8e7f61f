"""Pair the nodes of two graphs. A poor pairing makes a diff longer, never false."""

import collections
import functools
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from sphinx_onnx.diff.sides import CAPTURE, Side, Wire
from sphinx_onnx.operators.layout import is_constant
from sphinx_onnx.operators.table import category

T = TypeVar("T")
Pair = tuple[int, int]
Key = Callable[[int, int], Hashable]  # of a side (0 or 1) and a node; None matches nothing
_GAP = 16  # unpaired nodes that a search looks through
Veto = Callable[[int, int], bool]


def _any(old: int, new: int) -> bool:
    return True


def _key(by_side: Sequence[Sequence[Hashable]]) -> Key:
    return lambda side, node: by_side[side][node]


class Evidence:
    """Keys on which the nodes of two graphs can agree. `anchors` pairs the inputs and outputs.

    `up` is a hash of a node and all before it, `down` of it and all after it, and `both` is the
    two.
    """

    def __init__(self, sides: tuple[Side, Side], anchors: Mapping[int, int]) -> None:
        self.sides, self.anchors = sides, anchors
        self._marks = ({a: a for a in anchors}, {b: a for a, b in anchors.items()})
        ups, downs = (
            [side.hashes(side.labels, marks, forward) for side, marks in zip(sides, self._marks)]
            for forward in (True, False)
        )
        self.up, self.down = _key(ups), _key(downs)
        self.both = _key([list(zip(*hashes)) for hashes in zip(ups, downs)])
        self.label = _key([side.labels for side in sides])
        self.op = _key([side.ops for side in sides])
        self.weights = _key([side.weights for side in sides])

    def name(self, side: int, node: int) -> Hashable:
        return self.sides[side].names[node], self.sides[side].families[node]

    def unlikeness(self, a: int, b: int) -> int:
        """Count which of two things differ between two nodes: labels, and weight shapes."""
        before, after = self.sides
        return (before.labels[a] != after.labels[b]) + (before.sizes[a] != after.sizes[b])

    def _wiring(self) -> Key:
        """Return a key that sums up a node's connections, whatever the operators are."""
        hashes = [
            list(zip(*(side.hashes([1] * len(side.nodes), marks, way) for way in (True, False))))
            for side, marks in zip(self.sides, self._marks)
        ]
        return _key(hashes)

    def pairings(self, fixed: Mapping[int, int], may_pair: Veto = _any) -> Iterator[dict[int, int]]:
        """Yield pairings that trust different evidence first; each suits some kind of edit.

        All of them have the `fixed` pairs, and no others that `may_pair` refuses.
        """
        before, after = self.sides
        places = [self.both, self.up, self.down]
        matcher = functools.partial(Matcher, self, fixed, may_pair)
        yield matcher().match([places])
        if not set(before.names).isdisjoint(after.names):
            yield matcher().match([[self.name, *places]])
        if len(before.nodes) == len(after.nodes):
            yield matcher().match([[self._wiring(), *places]])
        if set(before.weights).intersection(after.weights) - {None}:
            yield matcher().match([[self.weights], places])
        # Names that are only numbers shift when a node comes or goes.
        yield matcher().match([[self.both, self.down, self.up]], trusts_names=False)


def _grouped(
    nodes: Sequence[Iterable[T]], key: Callable[[int, T], Hashable]
) -> Iterator[tuple[list[T], list[T]]]:
    """Group the items of both sides by a key, and yield the groups that have both."""
    groups: dict[Hashable, tuple[list[T], list[T]]] = {}
    for side, members in enumerate(nodes):
        for node in members:
            if (found := key(side, node)) is not None:
                groups.setdefault(found, ([], []))[side].append(node)
    return (group for group in groups.values() if all(group))


def unique_pairs(nodes: Sequence[Iterable[T]], key: Callable[[int, T], Hashable]) -> dict[T, T]:
    """Pair the items whose key occurs exactly once on each side. A key of None pairs nothing."""
    return {a[0]: b[0] for a, b in _grouped(nodes, key) if len(a) == len(b) == 1}


def one_to_one(pairs: Iterable[tuple[T, T]]) -> dict[T, T]:
    """Keep each pair of which neither item is in a pair that was kept before it."""
    found: dict[T, T] = {}
    taken: set[T] = set()
    for old, new in pairs:
        if old not in found and new not in taken:
            found[old] = new
            taken.add(new)
    return found


class Matcher:
    """Grows a pairing of nodes outwards from the anchors and the `fixed` pairs.

    Pairs spread to their neighbours, by the strictest rule that still finds one.
    """

    def __init__(self, evidence: Evidence, fixed: Mapping[int, int], may_pair: Veto = _any) -> None:
        self._evidence, self._sides = evidence, evidence.sides
        self._partners: tuple[dict[int, int], dict[int, int]] = {}, {}
        self._pairs: list[Pair] = []
        self._rules = (self._equal, self._twins, self._across_gaps, self._replaced)
        self._done = [0] * len(self._rules)  # pairs that each rule has seen
        self._may_pair: Veto = _any
        self._pair([*evidence.anchors.items(), *fixed.items()])
        self._may_pair = may_pair

    def match(self, stages: Sequence[Sequence[Key]], trusts_names: bool = True) -> dict[int, int]:
        """Return the pairing. Each stage pairs the nodes that its keys single out, then spreads."""
        evidence = self._evidence
        if len(self._pairs) > len(evidence.anchors):  # what stands beside them goes before hashes
            self._spread(2)
        for keys in (*stages, [evidence.weights, *[evidence.name] * trusts_names]):
            for key in keys:
                self._pair(unique_pairs(self._all_free(), key).items())
            self._spread(2)
        self._spread(len(self._rules))
        for key in (evidence.both, self._in_place(evidence.label), self._in_place(evidence.op)):
            for group in _grouped(self._all_free(), key):
                for pair in self._one_by_one(group):
                    self._pair([pair])
                    self._spread(len(self._rules))
        return {a: b for a, b in self._partners[0].items() if not self._is_chance(a, b)}

    def _is_chance(self, a: int, b: int) -> bool:
        """Tell whether a pair is of two unlike constants that no pair of nodes reads."""
        before, after = self._sides
        if a >= len(before.nodes) or not is_constant(before.nodes[a]):
            return False
        if (before.labels[a], before.weights[a]) == (after.labels[b], after.weights[b]):
            return False
        partners = {self._partners[0].get(wire.other) for wire in before.readers[a]}
        return bool(partners) and partners.isdisjoint(wire.other for wire in after.readers[b])

    def _pair(self, pairs: Iterable[Pair]) -> None:
        left, right = self._partners
        for a, b in pairs:
            if a not in left and b not in right and self._may_pair(a, b):
                left[a], right[b] = b, a
                self._pairs.append((a, b))

    def _spread(self, rules: int) -> None:
        """Apply the first so many `rules` to every pair, until they find no new one."""
        rule = 0
        while rule < rules:
            if self._done[rule] == len(self._pairs):
                rule += 1
                continue
            pair = self._pairs[self._done[rule]]
            self._done[rule] += 1
            for found in self._rules[rule](pair):
                self._pair([found])
                self._spread(rule)  # stricter rules settle what follows from it first

    def _is_free(self, side: int, item: int) -> bool:
        return item < len(self._sides[side].nodes) and item not in self._partners[side]

    def _all_free(self) -> list[list[int]]:
        return [
            [node for node in side.flow.order if node not in partners]
            for side, partners in zip(self._sides, self._partners)
        ]

    def _neighbours(self, pair: Pair) -> Iterator[tuple[list[int], list[int]]]:
        """Yield the free nodes that stand in the same place beside both of a pair."""
        for wires in ([s.sources for s in self._sides], [s.readers for s in self._sides]):
            places: dict[Hashable, tuple[list[int], list[int]]] = {}
            for side, item in enumerate(pair):
                for other, slot, output in wires[side][item]:
                    if self._is_free(side, other):
                        places.setdefault((slot, output), ([], []))[side].append(other)
            yield from (place for place in places.values() if all(place))

    def _surroundings(self, side: int, wires: Sequence[Wire]) -> tuple[tuple[int, ...], ...]:
        """Describe the wires that lead to paired items, in terms that both sides share."""
        partners = self._partners[side]
        paired = (w for w in wires if w.other in partners)
        return tuple(sorted((partners[w.other] if side else w.other, *w[1:]) for w in paired))

    def _in_place(self, key: Key) -> Key:
        """Add the paired neighbours to a key."""

        def placed(side: int, node: int) -> Hashable:
            wires = self._sides[side].sources[node], self._sides[side].readers[node]
            near = tuple(self._surroundings(side, each) for each in wires)
            return (key(side, node), near) if any(near) else None

        return placed

    def _equal(self, pair: Pair) -> Iterator[Pair]:
        """Pair the neighbours of a pair that have equal labels and can be told apart."""
        evidence = self._evidence
        for place in self._neighbours(pair):
            for group in _grouped(place, evidence.label):
                if len(group[0]) == len(group[1]) == 1:
                    yield group[0][0], group[1][0]
                    continue
                keys = evidence.down, evidence.up, evidence.weights, self._in_place(evidence.label)
                for key in keys:
                    free = [[n for n in group[side] if self._is_free(side, n)] for side in (0, 1)]
                    yield from unique_pairs(free, key).items()

    def _one_by_one(self, group: tuple[list[int], list[int]]) -> Iterator[Pair]:
        """Pair nodes that nothing tells apart but, maybe, their names."""
        yield from unique_pairs(group, self._evidence.name).items()
        left, right = (collections.deque(nodes) for nodes in group)
        while left and right:
            if not self._is_free(0, left[0]):
                left.popleft()
            elif not self._is_free(1, right[0]):
                right.popleft()
            else:
                yield left.popleft(), right.popleft()

    def _twins(self, pair: Pair) -> Iterator[Pair]:
        """Pair the neighbours of a pair that are alike in everything, by name or else in order."""
        for place in self._neighbours(pair):
            for group in _grouped(place, self._in_place(self._evidence.both)):
                yield from self._one_by_one(group)

    def _free_beyond(self, side: int, starts: Iterable[int], forward: bool) -> list[int]:
        """List free nodes by their distance, passing only through free ones."""
        wires = self._sides[side].readers if forward else self._sides[side].sources
        found = list(itertools.islice((n for n in starts if self._is_free(side, n)), _GAP))
        for node in found:
            for other, _, _ in wires[node][:_GAP]:
                if len(found) < _GAP and other not in found and self._is_free(side, other):
                    found.append(other)
        return found

    def _across_gaps(self, pair: Pair) -> Iterator[Pair]:
        """Pair the nearest nodes of one kind, though others were put in between or taken out."""
        before, after = self._sides
        near = (*before.sources[pair[0]], *before.readers[pair[0]])
        if not any(self._is_free(0, wire.other) for wire in near):
            return
        sources = [side.sources[item] for side, item in zip(self._sides, pair)]
        searches = [
            ([[w.other for w in wires if w.slot == slot] for wires in sources], False)
            for slot in sorted({wire.slot for wire in sources[0][:_GAP]})
        ]
        readers = [[w.other for w in side.readers[item]] for side, item in zip(self._sides, pair)]
        for starts, forward in (*searches, (readers, True)):
            for _ in range(_GAP):
                left, right = (self._free_beyond(side, starts[side], forward) for side in (0, 1))
                candidates = [
                    (i + j + 3 * self._evidence.unlikeness(a, b), a, b)
                    for i, a in enumerate(left)
                    for j, b in enumerate(right)
                    if before.families[a] == after.families[b] and self._may_pair(a, b)
                ]
                if not candidates:
                    break
                yield min(candidates)[1:]

    def _replaced(self, pair: Pair) -> Iterator[Pair]:
        """Pair another operator that has taken exactly a node's place."""

        def place(side: int, node: int) -> Hashable:
            sources, readers = self._sides[side].sources[node], self._sides[side].readers[node]
            first = [wire for wire in sources if wire.slot != CAPTURE][:1]
            if any(self._is_free(side, wire.other) for wire in (*first, *readers)):
                return None
            quantises = category(self._sides[side].nodes[node]) == "quantization"
            return quantises, self._surroundings(side, first), self._surroundings(side, readers)

        for near in self._neighbours(pair):
            yield from unique_pairs(near, place).items()
