"""Scales: a band for each resolution, the finest on top, and a column for each pass."""

import bisect
import collections
import itertools
from collections.abc import Iterator, Mapping, Sequence

from sphinx_onnx.analysis.flow import components
from sphinx_onnx.analysis.resolution import Resolution
from sphinx_onnx.folding.blocks import Block, Wiring
from sphinx_onnx.folding.floor_plan import FloorPlan, Inapplicable, Plot, Spot, check_acyclic
from sphinx_onnx.folding.passes import Passes
from sphinx_onnx.folding.units import Unit
from sphinx_onnx.model.walks import reach

_SIDE_ROW, _ENTRY_ROW, _FIRST_BAND = 0, 1, 3  # each band has a row above it for the steps
_LEAST_BANDED = 0.7  # of the layers with weights, in a figure that is worth its bands
_MOST_PIECES, _MOST_AFTER_STEP = 3, 2


def plan_scales(
    leaves: Sequence[Block], wiring: Wiring, units: Mapping[int, Unit], is_low: bool
) -> FloorPlan:
    """Place blocks by their resolution and their pass.

    With `is_low`, the steps into a band join its boxes, and each cell is one box.
    Raise Inapplicable if there are not two resolutions, or if the bands would form a cycle.
    """
    if not wiring.resolutions or not (passes := Passes(leaves, wiring, units)).steps:
        raise Inapplicable("it has only one resolution, or the sizes of its values are not known")
    placer = _Placer(passes, wiring, is_low)
    pieces = list(placer.pieces())
    check_acyclic((p.leaves for p in pieces), wiring, "it goes up and down within one pass")
    # A step's result has a band's true lengths, where others may be slices of it.
    rows = {passes.level[i]: placer.spots[i].row for i in placer.banded if placer.spots[i].row % 2}
    landing = [
        item for item in (*reversed(placer.banded), *passes.steps) if passes.resolutions[item].axes
    ]
    # Strides of 4 × 2 and of 8 have one level, so the band's own blocks decide which it states.
    held = collections.Counter(passes.resolutions[item].strides for item in placer.banded)
    bands: dict[int, Resolution] = {}
    for item in (item for item in landing if passes.level[item] in rows):
        row, own = rows[passes.level[item]], passes.resolutions[item]
        bands[row] = max(own, bands.get(row, own), key=lambda each: held[each.strides])
    is_banded = sum(passes.layers[i] for i in passes.level) >= _LEAST_BANDED * sum(passes.layers)
    entry, exit_spot = Spot(_ENTRY_ROW, 0), Spot(_ENTRY_ROW, passes.count - 1, "up")
    is_telling = is_banded and placer.has_shape()
    return FloorPlan(
        pieces, is_telling, bands, placer.side, entry, exit_spot if placer.ends_on_top else None
    )


class _Placer:
    """Gives each block of the passes its spot."""

    def __init__(self, passes: Passes, wiring: Wiring, is_low: bool) -> None:
        self._passes, self._wiring, self._is_low = passes, wiring, is_low
        self._width = passes.count + bool(passes.heads)
        self.ends_on_top = passes.count % 2 == 0 and not passes.heads
        self.side = Spot(_SIDE_ROW, 0, "right", self._width)
        self._between = self._steps_between_bands()
        self.banded = [item for item in passes.level if item not in self._between]
        self._levels = sorted({passes.level[item] for item in self.banded})
        self.spots = {item: self._spot(item) for item in passes.level}
        self._mirror_laterals()
        if passes.count == 2 and not passes.heads:
            self._fold_bottom()
        for step in reversed(self._between):
            spots = [self.spots[r] for r in passes.after[step] if r in self.spots]
            is_skip = len({spot.column for spot in spots}) > 1  # which starts in a band
            if (is_low or is_skip) and {spot.row % 2 for spot in spots} == {_FIRST_BAND % 2}:
                self.spots[step] = (
                    min(spots) if len({s.row for s in spots}) == 1 else self.spots[step]
                )
        self._place_the_rest()

    def _steps_between_bands(self) -> dict[int, int]:
        """Return the blocks that stand between two bands, each with the step that it goes with.

        Those are the single layers that change the resolution, with a convolution or two between an
        upsampling and the join of its skip. A step whose result is itself a skip is in a band.
        """
        passes, found = self._passes, dict[int, int]()
        for step in passes.steps:
            readers = tuple(reader for reader in passes.after[step] if reader in passes.level)
            numbers = {passes.number[r] for r in readers if r not in passes.steps}
            if passes.leaves[step].children or not numbers <= {passes.number[step]}:
                continue
            chain = [step]
            while (
                len(chain) <= _MOST_AFTER_STEP + 1 and len(readers := passes.after[chain[-1]]) == 1
            ):
                if len(passes.before[readers[0]]) > 1:
                    found |= dict.fromkeys(chain, step)
                    break
                if (
                    passes.leaves[readers[0]].children
                    or readers[0] in passes.steps
                    or passes.number[step] % 2 == 0
                ):
                    break
                chain.append(readers[0])
            found[step] = step
        return found

    def _spot(self, item: int) -> Spot:
        passes, step = self._passes, self._between.get(item)
        number = passes.number[item if step is None else step]
        direction = "up" if number % 2 and number < passes.count else "down"
        if step is None:
            return Spot(_FIRST_BAND + 2 * self._levels.index(passes.level[item]), number, direction)
        coarser = bisect.bisect_left(self._levels, max(passes.level[step], passes.steps[step]))
        # One that leaps over bands stands aside, so that its edge crosses no skip.
        is_last = self.ends_on_top and number == passes.count - 1
        is_beside = is_last and any(
            passes.number[i] == number and passes.level[step] < passes.level[i] < passes.steps[step]
            for i in self.banded
        )
        return Spot(_FIRST_BAND + 2 * coarser - 1, number + is_beside, direction)

    def _lateral_layers(self) -> list[int]:
        """Return the layers, by block, that the lowest skip of the first pass has to itself."""
        passes, laterals = self._passes, self._laterals()
        source = max(
            (a for a, b in laterals if (self.spots[a].column, self.spots[b].column) == (0, 1)),
            default=None,
        )
        readers, chain = tuple(b for a, b in laterals if a == source), []
        while len(readers) == len(passes.before[readers[0]] if readers else ()) == 1:
            if readers[0] not in self.banded or self.spots[readers[0]].column != 1:
                break
            chain.append(passes.layers[readers[0]])
            readers = passes.after[readers[0]]
        return chain

    def _mirror_laterals(self) -> None:
        """Move the end of the first pass to the second, if it is what the skips go through."""
        passes, chain = self._passes, self._lateral_layers()
        if passes.count < 2 or not any(chain):
            return
        turn = max(self.spots[item] for item in self.banded if self.spots[item].column == 0)
        items = [item for item in self.banded if self.spots[item] == turn][-len(chain) - 1 :]
        is_chain = all(passes.after[a] == (b,) for a, b in itertools.pairwise(items))
        if is_chain and [passes.layers[item] for item in items[1:]] == chain:
            self.spots |= dict.fromkeys(items[1:], Spot(turn.row, 1, "up"))

    def _fold_bottom(self) -> None:
        """Put the bottom of a U under both arms. Skips within its band carry the arms on."""
        passes, row = self._passes, _FIRST_BAND + 2 * len(self._levels) - 2
        bottom = {item for item, spot in self.spots.items() if spot == Spot(row, 0)}
        if any(spot == Spot(row, 1, "up") for spot in self.spots.values()):
            return
        if skip := self._innermost_skip(bottom):
            bottom -= reach(skip[:1], passes.before.__getitem__)
            up = bottom - reach(passes.before[skip[1]], passes.before.__getitem__)
            self.spots |= dict.fromkeys(up, Spot(row, 1, "up"))
            bottom, row = bottom - up, row + 1
        self.spots |= dict.fromkeys(bottom, Spot(row, 0, columns=2))

    def _innermost_skip(self, band: set[int]) -> tuple[int, int] | None:
        """Return the last of the nested skips in a band, if the first spans most of it."""
        passes, nodes = self._passes, self._wiring.part.flow.nodes
        ops = [nodes[leaf.nodes[-1]].op for leaf in passes.leaves]
        joins = {ops[b] for a, b in self._laterals()}
        skips = [
            (a, b)
            for b in band
            for a in passes.before[b]
            if a in band and (ops[b] in joins or not joins)
        ]
        depths = [passes.depth[item] for item in band]
        low, high, found = min(depths, default=0) - 1, max(depths, default=0) + 1, []
        for a, b in sorted(skips, key=lambda skip: passes.depth[skip[0]] - passes.depth[skip[1]]):
            start, stop = passes.depth[a], passes.depth[b]
            if (
                low < start
                and stop < high
                and stop - start > (high - low) / 3
                and passes.before[b][1:]
            ):
                low, high = start, stop
                found.append((a, b))
        return found[-1] if found[1:] else None

    def _laterals(self) -> list[tuple[int, int]]:
        """Return the links that run along a band, from one pass to a later one."""
        spots, passes = self.spots, self._passes
        pairs = ((a, b) for b in self.banded for a in passes.before[b] if a in passes.level)
        return [
            (a, b)
            for a, b in pairs
            if spots[a].row == spots[b].row and spots[a].column < spots[b].column
        ]

    def has_shape(self) -> bool:
        """Tell whether it is more than a chain: it has a skip, or heads at two resolutions."""
        heads = self._passes.heads
        rows = {self.spots[head].row for head in heads if self._passes.layers[head]}
        return len(rows) > 1 or any(b not in heads for _, b in self._laterals())

    def _place_the_rest(self) -> None:
        """Place what has no level: before or after the bands, with its readers, or aside."""
        passes, spots = self._passes, self.spots
        last = Spot(_FIRST_BAND + 2 * len(self._levels), self._width - 1)
        spots |= dict.fromkeys(
            passes.merged, Spot(_ENTRY_ROW, self._width - 1, "up") if self.ends_on_top else last
        )
        starts = [i for i in passes.level if not any(b in passes.level for b in passes.before[i])]
        heaviest = max(starts, key=lambda i: len(reach([i], passes.after.__getitem__)))
        leading = reach([heaviest], passes.before.__getitem__)
        for item in (item for item in reversed(range(len(passes.leaves))) if item not in spots):
            fed = {spots[reader] for reader in passes.after[item]}
            is_own = len(fed) == 1 and item not in leading
            spots[item] = (
                fed.pop() if is_own else Spot(_ENTRY_ROW, 0) if item in leading else self.side
            )

    def pieces(self) -> Iterator[Plot]:
        """Yield the blocks of each spot, in as many pieces as it should have boxes."""
        passes = self._passes
        for spot in sorted(set(self.spots.values())):
            items = [item for item in range(len(passes.leaves)) if self.spots[item] == spot]
            is_head = not passes.heads.isdisjoint(items) and spot.row % 2 == _FIRST_BAND % 2
            is_head &= any(passes.layers[item] for item in items)
            if spot == self.side or (spot.row % 2 == 0 and items[0] in self._between):
                runs = self._apart(items)
            elif is_head or self._is_low or passes.level.keys().isdisjoint(items):
                runs = [items]
            else:
                runs = self._runs(items)
            for run in runs:
                yield Plot(spot, [passes.leaves[item] for item in run], True, is_head)

    def _apart(self, items: Sequence[int]) -> list[list[int]]:
        """Split blocks into groups that are not linked to each other."""
        passes, own = self._passes, set(items)
        groups = components(items, lambda i: own.intersection(passes.before[i] + passes.after[i]))
        return list(map(sorted, groups))

    def _runs(self, items: Sequence[int]) -> list[list[int]]:
        """Cut a cell between a few kinds of block that do not alternate, and after its last block.

        Nothing is cut where a skip has left, so that all skips of a cell are one edge.
        """
        passes = self._passes
        roles = {k: role for k, item in enumerate(items) if (role := passes.leaves[item].role)}
        runs = [list(run) for _, run in itertools.groupby(roles, roles.__getitem__)]
        is_varied = len(runs) == len(set(roles.values())) <= _MOST_PIECES
        starts, cut = [run[-1] + 1 for run in runs[0 if is_varied else -1 :]], [0]
        for start in starts:
            inside = {*items[: start + 1]}
            is_closed = all(inside.issuperset(passes.after[item]) for item in items[:start])
            if is_closed and any(passes.layers[item] for item in items[start:]):
                cut.append(start)
        return [list(items[a:b]) for a, b in itertools.pairwise([*cut, len(items)])]
