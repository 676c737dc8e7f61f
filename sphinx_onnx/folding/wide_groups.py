"""The author's groups that cover several cells of a floor plan."""

import collections
import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Set

from sphinx_onnx.folding.blocks import Block, nodes_of
from sphinx_onnx.folding.floor_plan import FloorPlan, Inapplicable, Plot, Spot
from sphinx_onnx.selection.grouping import Nesting

_REFUSAL = "a frame around the group '{}' would hold other boxes too"


def with_wide_groups(plan: FloorPlan, groups: Mapping[int, Nesting]) -> FloorPlan:
    """Return the plan with each piece that is in such a group marked with its title.

    What shares a band's cell with the group moves to the row before or after. Raise Inapplicable
    unless each of these groups then fills a rectangle of cells, and has no group inside.
    """
    homes = collections.defaultdict(set)
    for position, piece in enumerate(plan.pieces):
        for node in (node for node in nodes_of(piece.leaves) if groups.get(node)):
            homes[groups[node][0]].add(position)
    wide = {title for title, positions in homes.items() if len(positions) > 1}
    if not wide:
        return plan
    pieces = [part for piece in plan.pieces for part in _split(piece, groups, wide, plan)]
    for title in sorted(wide):
        own = [piece.spot for piece in pieces if piece.group == title]
        if columns := {spot.column for spot in own if spot.columns == 1}:  # the foot of a U joins
            foot = Spot(0, min(columns), own[-1].direction, max(columns) - min(columns) + 1)
            pieces = [
                p._replace(spot=foot._replace(row=p.spot.row))
                if p.group == title and p.spot.columns > 1
                else p
                for p in pieces
            ]
    for title in sorted(wide):
        rows, covered = zip(
            *(place for p in pieces if p.group == title for place in _places(p.spot))
        )
        for row, column in (place for p in pieces if p.group != title for place in _places(p.spot)):
            if min(rows) <= row <= max(rows) and min(covered) <= column <= max(covered):
                raise Inapplicable(_REFUSAL.format(title))
    return dataclasses.replace(plan, pieces=pieces)


def _places(spot: Spot) -> list[tuple[int, int]]:
    return [(spot.row, spot.column + k) for k in range(spot.columns)]


def _split(
    piece: Plot, groups: Mapping[int, Nesting], wide: Set[str], plan: FloorPlan
) -> Iterator[Plot]:
    """Yield the part of a piece that is in a wide group, and what comes before and after it."""

    def group_of(leaf: Block) -> str:
        nestings = {groups.get(node, ()) for node in leaf.nodes}
        titles = sorted(wide & {nesting[0] for nesting in nestings if nesting})
        if titles and nestings != {(titles[0],)}:
            raise Inapplicable(
                f"the group '{titles[0]}' cuts through a block, or has groups inside"
            )
        return "".join(titles)

    runs = [(title, list(run)) for title, run in itertools.groupby(piece.leaves, group_of)]
    inside = next((position for position, (title, _) in enumerate(runs) if title), 0)
    onward = -1 if piece.spot.direction == "up" else 1
    for position, (title, leaves) in enumerate(runs):
        shift = (
            onward * ((position > inside) - (position < inside)) * (piece.spot.row in plan.bands)
        )
        spot = piece.spot._replace(row=piece.spot.row + shift)
        yield Plot(spot, leaves, piece.is_one, piece.is_head and position == len(runs) - 1, title)
