"""Lay each cell of a grid out alone, set the cells in rows and columns, and join them."""

import dataclasses
from collections.abc import Callable, Sequence

from sphinx_onnx.diagram.arrangement import Cell, Grid
from sphinx_onnx.diagram.diagram import FRAME_MARGIN, Diagram, Text, text_size, text_width
from sphinx_onnx.layout import gutters
from sphinx_onnx.layout.alignment import levelled
from sphinx_onnx.layout.sheet import Geometry, Rect, Sheet, around

_GAP = 5.0  # between cells that no edge leaves
_MOST_TRACKS = 4  # in a gutter, for the edges that must turn


def arrange(diagram: Diagram, grid: Grid, lay_out: Callable[[Diagram], Geometry]) -> Geometry:
    """Return the geometry. Each cell's content is centred across it, and starts at its top."""
    cells, edges = grid.cells, diagram.edges
    home = {box: cell for cell in cells for box in cell.boxes}
    if len(home) + sum(bool(cell.frame) for cell in cells) != len(diagram.boxes):
        raise ValueError("each box needs an id of its own, and one cell")
    owners = [home[e.source] if home[e.source] is home[e.target] else None for e in edges]
    numbers = [[n for n, owner in enumerate(owners) if owner is cell] for cell in cells]
    panels = [_panel(diagram, *each) for each in zip(cells, numbers)]
    parts = levelled(panels, list(map(lay_out, panels)), grid.level)
    titles = {box.id: text_size(box.rows) for box in diagram.boxes if box.parent is None}
    heading = max((titles[c.frame][1] + FRAME_MARGIN for c in cells if c.frame), default=0)
    sizes = [
        (max(width, titles[cell.frame][0]) + 2 * FRAME_MARGIN, height + heading + FRAME_MARGIN)
        if cell.frame
        else (width, height)
        for cell, (width, height, _) in zip(cells, parts)
    ]
    crossing = [n for n, owner in enumerate(owners) if owner is None and edges[n].drawn]
    label = max((text_width(Text(edges[n].head + edges[n].tail)) for n in crossing), default=0)
    ends = [(home[edges[n].source], home[edges[n].target]) for n in crossing]
    tracks = min(_MOST_TRACKS, sum(a.row != b.row and a.column != b.column for a, b in ends))
    gap = 2 * gutters.STUB + gutters.TRACK * (tracks + 1) if crossing else _GAP
    xs = _spans([(cell.column, size[0]) for cell, size in zip(cells, sizes)], gap + label)
    ys = _spans([(cell.row, size[1]) for cell, size in zip(cells, sizes)], gap)
    whole = Sheet()
    for cell, part, own in zip(cells, parts, numbers):
        (left, right), (top, bottom) = xs[cell.column], ys[cell.row]
        if cell.frame:
            whole.rects[cell.frame] = Rect(left, top, right, bottom)
        start = left + (right - left - part.width) / 2
        whole.insert(part.sheet.renumbered(own), start, top + heading * bool(cell.frame))
    gutters.route(diagram, whole, crossing, (xs, ys))
    # An edge may go around the outside.
    left, top, right, bottom = around([whole.extent(), Rect(0, 0, xs[-1][1], ys[-1][1])])
    return Geometry(right - left, bottom - top, whole.shifted(-left, -top))


def _panel(diagram: Diagram, cell: Cell, edges: Sequence[int]) -> Diagram:
    """Return a cell's boxes and the given edges as a diagram of their own."""
    boxes = [
        dataclasses.replace(box, parent=None) if box.parent == cell.frame else box
        for box in diagram.boxes
        if box.id in cell.boxes
    ]
    return Diagram(boxes, [diagram.edges[n] for n in edges], arrangement=cell.arrangement)


def _spans(sizes: Sequence[tuple[int, float]], gap: float) -> list[tuple[float, float]]:
    """Return where each column or row starts and stops, given each cell's place and size."""
    spans = [(0.0, -gap)]
    for at in range(1 + max(at for at, _ in sizes)):
        start = spans[-1][1] + gap
        spans.append((start, start + max((size for own, size in sizes if own == at), default=0)))
    return spans[1:]
