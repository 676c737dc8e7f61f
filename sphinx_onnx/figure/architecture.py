"""What an arrangement and its tags say, as values from which alt text and outlines are written."""

from collections.abc import Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from sphinx_onnx.diagram.arrangement import Grid
from sphinx_onnx.diagram.diagram import Box, Diagram
from sphinx_onnx.figure.canvas import Canvas
from sphinx_onnx.folding.floor_plan import FloorPlan, Spot
from sphinx_onnx.wording import spelling


class Stop(NamedTuple):
    """One cell of an arrangement."""

    stage: str  # its pass or tower
    band: str  # its resolution and its skips, such as "at 1/4, with 2 skips from pass 1"; or ""
    boxes: Sequence[Box]
    nodes: frozenset[int]


_Arrivals = Mapping[Spot, Set[tuple[str, str]]]  # the values that reach a cell, by their source


def stops(diagram: Diagram, canvas: Canvas, plan: FloorPlan | None) -> list[Stop]:
    """Return the cells of a diagram with no insets, in running order. A column has none."""
    if not (plan and isinstance(diagram.arrangement, Grid)):
        return []
    of_node, spots = plan.spots(), dict[str, Spot]()
    for cell in diagram.arrangement.cells:  # a frame's own nodes come before those inside it
        held = (twins[0].at for box, twins in canvas.twins.items() if box in cell.boxes)
        if (node := next(held, None)) is not None:
            spots |= dict.fromkeys(cell.boxes, of_node[node])
    order = sorted(set(of_node.values()), key=lambda spot: _rank(spot, plan))
    arriving: dict[Spot, dict[Spot, set[tuple[str, str]]]] = {spot: {} for spot in order}
    inputs = {box.id for box in diagram.boxes if box.kind == "input" and not box.parent}
    for edge in (edge for edge in diagram.edges if edge.is_wired and edge.source not in inputs):
        start, stop = spots.get(edge.source), spots.get(edge.target)
        if start and stop and start != stop:
            arriving[stop].setdefault(start, set()).update(p.value for p in edge.passages())
    bands = {band.row: band.words for band in diagram.arrangement.bands}
    return [
        Stop(
            _pass_words(spot, plan) if bands else _tower_words(spot, arriving[spot]),
            ", ".join(_band_words(spot, bands[spot.row], arriving[spot], plan))
            if spot.row in bands
            else "",
            [box for box in diagram.boxes if spots.get(box.id) == spot],
            frozenset(node for node, at in of_node.items() if at == spot),
        )
        for spot in order
    ]


def _rank(spot: Spot, plan: FloorPlan) -> tuple[float, int]:
    """Return a key that sorts cells in running order."""
    if not plan.bands:
        return spot.row, spot.column
    column = -1 if spot == plan.side else spot.column + (spot.columns - 1) / 2
    return column, -spot.row if spot.direction == "up" else spot.row


def _tower_words(spot: Spot, arriving: _Arrivals) -> str:
    """Name a tower, or what follows their meeting, and the towers that feed it."""
    name = "joined" if spot.row else f"tower {spot.column + 1}"
    feeding = " and ".join(f"tower {start.column + 1}" for start in sorted(arriving))
    return f"{name}, fed by {feeding}" if feeding else name


def _stage(spot: Spot, plan: FloorPlan) -> str:
    """Name the part of a figure with bands that a cell is in."""
    if spot == plan.side:
        return "side inputs"
    if spot.columns > 1:
        return "bottom"
    if spot.row > max(plan.bands) and spot.column:
        return "joined"
    is_head = any(piece.is_head for piece in plan.pieces if piece.spot.column == spot.column)
    return "heads" if is_head else f"pass {spot.column + 1}"


def _pass_words(spot: Spot, plan: FloorPlan) -> str:
    """Name a cell's stage and, for a pass, its way. The first pass of a decoder has none."""
    name = _stage(spot, plan)
    own = (piece.spot for piece in plan.pieces if _stage(piece.spot, plan) == name)
    rows = {each.row for each in own if each.row >= min(plan.bands)}
    has_way = name.startswith("pass") and (spot.column or len(rows) > 1)
    return f"{name}, {spot.direction}" if has_way else name


def _band_words(
    spot: Spot, label: Sequence[str], arriving: _Arrivals, plan: FloorPlan
) -> Iterator[str]:
    """Yield a cell's resolution, and what reaches it along its band.

    That is a skip unless it is all that the cell gets, or the cell is a head.
    """
    yield " ".join([f"at {label[0]}", *(f"({lengths})" for lengths in label[1:])])
    is_skip = len(arriving) > 1 and _stage(spot, plan) != "heads"
    for start, values in sorted(arriving.items()):
        if start.row == spot.row and start.column < spot.column:
            skips = f"with {spelling.counted(len(values), 'skip')} " * is_skip
            yield f"{skips}from {_stage(start, plan)}"
