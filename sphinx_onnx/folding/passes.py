"""Passes: the runs of a network down through its resolutions and up again."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

from sphinx_onnx.analysis.resolution import Resolution
from sphinx_onnx.folding.blocks import Block, Wiring
from sphinx_onnx.folding.units import Unit
from sphinx_onnx.model.walks import reach


@functools.lru_cache(maxsize=256)  # fractions are slow, and a network has few resolutions
def coarseness(resolution: Resolution) -> Fraction:
    """Return how many positions of the input there are for each one at this resolution."""
    return Fraction(math.prod(resolution.strides))


class Passes:
    """The resolution and the pass of each block. Blocks go by their position in `leaves`.

    Even passes run down, to coarser resolutions, and odd ones up. A *step* is a block that changes
    the resolution. The *trunk* of a pass is what leads on to the next; `heads` lead to none. Blocks
    with no resolution, and those `after` several resolutions were flattened into one list, have no
    `level`.
    """

    def __init__(self, blocks: Sequence[Block], wiring: Wiring, units: Mapping[int, Unit]) -> None:
        self._wiring = wiring
        self.leaves = wiring.in_reading_order(list(self._within_one_step(blocks)))
        self.before, self.after = wiring.between(self.leaves)
        self.layers = [
            sum(n in units and units[n].has_weights for n in b.nodes) for b in self.leaves
        ]
        self.resolutions: dict[int, Resolution] = {}
        self.level: dict[int, Fraction] = {}
        self.steps: dict[int, Fraction] = {}  # each with the level that it starts from
        self.merged: set[int] = set()
        self.number: dict[int, int] = {}  # of each block's pass
        self.depth: list[int] = []  # the most layers with weights on a way to each block's end
        for item in range(len(self.leaves)):
            self.depth.append(
                self.layers[item] + max((self.depth[b] for b in self.before[item]), default=0)
            )
            self._follow(item)
        self.count = 1 + max(self.number.values(), default=0)
        self.heads: set[int] = set()
        if self.steps:
            self._find_heads()

    def _levels(self, names: Iterator[str]) -> set[Fraction]:
        found = self._wiring.resolutions
        return {coarseness(found[name]) for name in names if name in found}

    def _change(self, nodes: Sequence[int]) -> tuple[set[Fraction], Resolution | None]:
        """Return the levels that these nodes are given, and the resolution of their result."""
        links, inside = self._wiring.links, set(nodes)
        given = (k for n in nodes for k in links[n] if k.source not in inside and k.via != "shape")
        made = "".join(self._wiring.part.flow.nodes[nodes[-1]].outputs[:1])
        return self._levels(link.value for link in given), self._wiring.resolutions.get(made)

    def _within_one_step(self, blocks: Sequence[Block]) -> Iterator[Block]:
        """Open stages, and blocks that go both down and up, as a U with sums for skips does."""
        for block in blocks:
            changes = (self._change([node]) for node in (block.nodes if block.children else ()))
            ways = {
                coarseness(r) > max(g) for g, r in changes if g and r and coarseness(r) not in g
            }
            if block.role == "stage" or (len(ways) > 1 and block.role != "pyramid"):
                yield from self._within_one_step(block.children)
            else:
                yield block

    def _follow(self, item: int) -> None:
        """Work out a block's level and the earliest pass that it can be in."""
        given, resolution = self._change(self.leaves[item].nodes)
        sources = [source for source in self.before[item] if source in self.level]
        is_list = resolution and not resolution.axes and len({self.level[s] for s in sources}) > 1
        if is_list or not self.merged.isdisjoint(self.before[item]):
            self.merged.add(item)
        elif resolution:
            self.resolutions[item] = resolution
            level = self.level[item] = coarseness(resolution)
            number = max((self.number[source] for source in sources), default=0)
            if given and level not in given:
                is_up = level < min(given)
                self.steps[item] = min(given) if is_up else max(given)
                number += (number + is_up) % 2
            self.number[item] = number

    def _extreme_step(self, number: int, is_first: bool) -> int | None:
        """Return the step that a pass starts with, or else the one that it ends with."""
        steps = [step for step in self.steps if self.number[step] == number]
        way = 1 if number % 2 == is_first else -1
        levels = self.steps if is_first else self.level
        return max(steps, key=lambda step: (way * levels[step], self.depth[step]), default=None)

    def _find_heads(self) -> None:
        """Move what is on no trunk to the pass that reads it or, if none does, to the heads."""
        trunk: set[int] = set()
        for number in range(1, self.count):
            turn = self._extreme_step(number, is_first=True)
            leading = reach([turn] if turn is not None else [], self.before.__getitem__)
            trunk |= {item for item in leading if self.number.get(item) == number - 1}
        last = self._extreme_step(self.count - 1, is_first=False)
        assert last is not None
        leading = reach([last], self.before.__getitem__)
        trunk |= {item for item in leading if self.number.get(item) == self.count - 1}
        end = reach(
            [last], lambda i: (a for a in self.after[i] if a in self.level and a not in self.steps)
        )
        loose = [item for item in self.level if item not in trunk | end]
        working = reach(
            [*end, *(item for item in self.level if self.layers[item])], self.before.__getitem__
        )
        for item in reversed(loose):
            if item not in working:  # with no weights ahead of it, it stays with what makes it
                continue
            readers = (
                r
                for r in self.after[item]
                if r in self.level and r in working and r not in self.heads
            )
            self.number[item] = min((self.number[r] for r in readers), default=self.count)
            self.heads |= {item} if self.number[item] == self.count else set()
        for item in (item for item in loose if item not in working):
            self.number[item] = max(
                self.number.get(source, 0) for source in (item, *self.before[item])
            )
            self.heads |= {item} if self.number[item] == self.count else set()
        self._split_last_head(sorted(end))
        # Levels that are made from the coarsest, as RetinaNet's are, belong to the pyramid.
        coarsest = max(self.level[item] for item in trunk)
        extra = (
            step for step in self.heads if self.steps.get(step, 0) >= coarsest < self.level[step]
        )
        feeding = reach(extra, lambda item: self.heads.intersection(self.before[item]))
        self.heads -= feeding
        self.number |= dict.fromkeys(feeding, self.count - 1)

    def _split_last_head(self, end: Sequence[int]) -> None:
        """Take from the end of the last pass a head with as many layers as the other heads have."""
        sizes = {self.level[head]: 0 for head in self.heads}
        for item in self.heads:
            sizes[self.level[item]] += self.layers[item]
        for position, item in enumerate(end):
            head = end[position + 1 :]
            entering = {b for each in head for b in self.before[each] if b in self.level} - {*head}
            size = sum(self.layers[each] for each in head)
            if entering == {item} and 0 < size <= max(sizes.values(), default=0):
                self.heads.update(head)
                self.number |= dict.fromkeys(head, self.count)
                return
