"""Turn a diagram's boxes into the cells of a grid, as a floor plan says."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator, Sequence

from sphinx_onnx.analysis.resolution import Resolution
from sphinx_onnx.diagram.arrangement import Band, Cell, Column, Grid
from sphinx_onnx.diagram.diagram import Box, Diagram, Edge, text_size
from sphinx_onnx.figure.canvas import Canvas
from sphinx_onnx.folding.floor_plan import FloorPlan, Spot
from sphinx_onnx.operators import table


def arrange(diagram: Diagram, canvas: Canvas, plan: FloorPlan) -> None:
    """Replace a diagram's column by a grid. Each cell keeps that column's style."""
    column = diagram.arrangement
    assert isinstance(column, Column)
    spots = _spots(diagram, canvas, plan)
    members: dict[Spot, list[Box]] = collections.defaultdict(list)
    for box in (box for box in diagram.boxes if box.id in spots):
        members[spots[box.id]].append(box)
    cells = (
        Cell(
            spot.row,
            spot.column,
            frozenset(box.id for box in boxes),
            dataclasses.replace(column, direction=spot.direction),
            columns=spot.columns,
        )
        for spot, boxes in sorted(members.items())
    )
    for edge in diagram.edges if plan.bands else ():
        start, stop = spots[edge.source], spots[edge.target]
        if start.row == stop.row in plan.bands and start.column < stop.column and not edge.tag:
            edge.noun = "skip" if _are_joined(canvas, edge) else edge.noun
    if plan.bands:
        _equalise(members, plan)
    rows = {spot.row for spot in members}  # a closed group may have taken a whole band
    frames = tuple(box.id for box in diagram.boxes if box.id not in spots)
    bands = tuple(
        Band(row, tuple(_band_words(each))) for row, each in plan.bands.items() if row in rows
    )
    diagram.arrangement = Grid(tuple(cells), bands=bands, frames=frames)


def _are_joined(canvas: Canvas, edge: Edge) -> bool:
    """Tell whether all that an edge brings goes straight into sums or concatenations."""
    makers = {twin.at for twin in canvas.twins.get(edge.source, ())}
    readers = (
        t for t in canvas.twins.get(edge.target, ()) if any(k.source in makers for k in t.links)
    )
    return all(table.plain_name(twin.node) in ("Concat", "Add", "Sum") for twin in readers)


def _spots(diagram: Diagram, canvas: Canvas, plan: FloorPlan) -> dict[str, Spot]:
    """Return each box's spot: that of its nodes or, for a terminal, one near its neighbours.

    The frame of a group that covers several cells has none.
    """
    of_node, parents = plan.spots(), {box.id: box.parent for box in diagram.boxes}
    wide = {piece.group for piece in plan.pieces}
    over = {None} | {box for box, title in canvas.groups.items() if title in wide}

    def outermost(box: str) -> str:
        return box if (parent := parents[box]) in over else outermost(parent or "")

    found: dict[str, Spot] = {}
    for held, twins in canvas.twins.items():  # a frame's own nodes come before those inside it
        found.setdefault(outermost(held), of_node.get(twins[0].at, Spot(0, 0)))
    taken = list(found.values())
    for box in (
        box for box in diagram.boxes if box.parent in over and box.id not in {*found, *over}
    ):
        leaving = [edge for edge in diagram.edges if edge.source == box.id]
        sources = (edge.source for edge in diagram.edges if edge.target == box.id)
        ends = map(outermost, [edge.target for edge in leaving] or sources)
        near = sorted({found[end] for end in ends if end in found} or {min(taken)})
        if box.kind == "input":
            found[box.id] = _input_spot(near, any(edge.tag for edge in leaving), taken, plan)
        else:
            found[box.id] = (
                _output_spot(near[-1], taken, plan) if box.kind == "output" else near[-1]
            )
        if found[box.id] in {piece.spot for piece in plan.pieces if piece.group} and not box.parent:
            found[box.id] = Spot(-1 if box.kind == "input" else max(taken).row + 1, near[0].column)
    return {box.id: found[outermost(box.id)] for box in diagram.boxes if box.id not in over}


def _input_spot(
    readers: Sequence[Spot], is_tagged: bool, taken: Iterable[Spot], plan: FloorPlan
) -> Spot:
    """Put the main input on top, one that cells share aside, and others with their reader."""
    if not (plan.entry and plan.side) or plan.side in readers:
        return readers[0]
    is_main = not is_tagged and readers[0] == min(spot for spot in taken if spot != plan.side)
    return plan.entry if is_main else plan.side if readers[1:] else readers[0]


def _output_spot(source: Spot, taken: Iterable[Spot], plan: FloorPlan) -> Spot:
    """Put an output above the top of a U, right of a band's last cell, or else with its source."""
    others = [spot for spot in taken if spot not in (plan.side, plan.exit)]
    if plan.exit:
        is_top = not any(s.column == source.column and s.row < source.row for s in others)
        is_last = source.column == plan.exit.column
        return (
            source
            if not is_last
            else plan.exit
            if is_top
            else Spot(source.row, source.column + 1, "right")
        )
    last = max(spot.column for spot in others)
    return (
        Spot(source.row, last + 1, "right")
        if source.row in plan.bands and source.column == last
        else source
    )


def _equalise(members: dict[Spot, list[Box]], plan: FloorPlan) -> None:
    """Give the boxes of a column's bands one width."""
    columns: dict[tuple[int, int], list[Box]] = collections.defaultdict(list)
    for spot, boxes in members.items():
        for box in (box for box in boxes if box.kind in ("op", "group") and not box.sign):
            columns[spot.column, spot.columns] += [box] * (spot.row in plan.bands)
    for boxes in filter(None, columns.values()):
        width = max(box.size[0] for box in boxes)
        for box in boxes:
            box.least_text = text_size(box.rows)[0] + width - box.size[0], 0


def _band_words(resolution: Resolution) -> Iterator[str]:
    """Yield the lines of a band's label: its share of the input's lengths, and its own if known."""
    shares = dict.fromkeys(str(1 / stride) for stride in resolution.strides)
    if list(shares) == ["1"]:
        shares = {"full": None}
    yield " × ".join(shares if len(shares) == 1 else (str(1 / s) for s in resolution.strides))
    if all(isinstance(length, int) for length in resolution.lengths):
        yield "×".join(map(str, resolution.lengths))
