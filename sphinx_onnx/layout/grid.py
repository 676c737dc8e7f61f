"""Lay each cell of a grid out alone, set the cells in rows and columns, and join them."""

import collections
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from sphinx_onnx.diagram.arrangement import Cell, Grid
from sphinx_onnx.diagram.diagram import FRAME_MARGIN, TAG_RADIUS, Diagram, Text, text_width
from sphinx_onnx.layout import gutters
from sphinx_onnx.layout.alignment import levelled
from sphinx_onnx.layout.sheet import STACK, Geometry, Point, Rect, Sheet, around

_MOST_TRACKS = 3  # in a gutter, for the edges that must turn
BAND_MARGIN = 5.0
_FRAME_GAP = 7.0  # from a frame around several cells to their boxes


@dataclass(eq=False)
class _Tile:
    """A cell that is laid out. `axis` is the x that stands on its column's middle."""

    cell: Cell
    sheet: Sheet
    content: Point  # the width and height of the sheet
    size: Point  # with its frame
    axis: float
    drop: float = 0  # from its row's top


def arrange(diagram: Diagram, grid: Grid, lay_out: Callable[[Diagram], Geometry]) -> Geometry:
    """Return the geometry. The cells of a column share an axis; rows with no cell take no room."""
    cells, edges = grid.cells, diagram.edges
    home = {box: cell for cell in cells for box in cell.boxes}
    if len(home) + sum(bool(cell.frame) for cell in cells) + len(grid.frames) != len(diagram.boxes):
        raise ValueError("each box needs an id of its own, and one cell")
    owners = [home[e.source] if home[e.source] is home[e.target] else None for e in edges]
    numbers = [[n for n, owner in enumerate(owners) if owner is cell] for cell in cells]
    panels = [_panel(diagram, *each) for each in zip(cells, numbers)]
    parts = levelled(panels, list(map(lay_out, panels)), grid.level)
    titles = {box.id: box.title_size for box in diagram.boxes if box.parent is None}
    heading = max((titles[c.frame][1] + FRAME_MARGIN for c in cells if c.frame), default=0)
    crossing = [n for n, owner in enumerate(owners) if owner is None and edges[n].is_wired]
    tiles = {}
    for cell, panel, (width, height, sheet), own in zip(cells, panels, parts, numbers):
        size, axis = (width, height), width / 2
        if cell.frame:
            size = (
                max(width, titles[cell.frame][0]) + 2 * FRAME_MARGIN,
                height + heading + FRAME_MARGIN,
            )
        elif crossing and cell.columns == 1 and (panel.edges or not panel.boxes[1:]):
            main = max((b for b in panel.boxes if b.kind != "frame"), key=lambda box: box.weight)
            axis = sheet.rects[main.id].middle[0]
        axis += (size[0] - width) / 2
        tiles[cell] = _Tile(cell, sheet.renumbered(own), (width, height), size, axis)
    ends = [(tiles[home[edges[n].source]], tiles[home[edges[n].target]]) for n in crossing]
    _level_bands([(edges[n].source, edges[n].target) for n in crossing], ends, grid)
    gaps = _gaps(diagram, crossing, ends, grid)
    xs, axes = _columns(list(tiles.values()), gaps)
    framed = {frame: [b.id for b in diagram.boxes if b.parent == frame] for frame in grid.frames}
    above = {
        min(home[b].row for b in held): titles[f][1] + _FRAME_GAP for f, held in framed.items()
    }
    for cell, panel in zip(cells, panels):  # edges fork to boxes that stand abreast, and join after
        if crossing and not panel.edges and panel.boxes[1:]:
            rows = cell.row, min((c.row for c in cells if c.row > cell.row), default=cell.row)
            above = dict.fromkeys(rows, 2 * gutters.TRACK) | above
    ys = _rows(list(tiles.values()), 2 * gutters.STUB + 2 if crossing else grid.gap, above)
    whole = Sheet()
    for cell, tile in tiles.items():
        left, right = xs[cell.column][0], xs[cell.column + cell.columns - 1][1]
        top, bottom = ys[cell.row]
        axis = axes[cell.column] if cell.columns == 1 and not cell.frame else (left + right) / 2
        if cell.frame:
            whole.rects[cell.frame] = Rect(left, top, right, bottom)
        start = axis - tile.axis + (tile.size[0] - tile.content[0]) / 2
        whole.insert(tile.sheet, start, top + tile.drop + heading * bool(cell.frame))
    for frame, held in framed.items():
        notes = (rect for (_, box), rect in whole.labels.items() if box in held)
        rect = around([*map(whole.rects.__getitem__, held), *notes]).grown(_FRAME_GAP)
        # The title stands left of the edge that enters in the middle.
        left = min(rect.left, whole.rects[held[0]].middle[0] - titles[frame][0] - 2 * _FRAME_GAP)
        whole.rects[frame] = rect._replace(left=left, top=rect.top - titles[frame][1])
    gutters.route(diagram, whole, crossing, (list(xs.values()), list(ys.values())))
    # An edge may go around the outside.
    page = around([whole.extent(), Rect(0, 0, max(xs.values())[1], max(ys.values())[1])])
    label = max((text_width(Text(word)) for band in grid.bands for word in band.words), default=0)
    label += TAG_RADIUS * any(edge.tag for edge in edges)
    for band in grid.bands:
        top, bottom = ys[band.row]
        whole.bands[band] = Rect(
            page.left - label - BAND_MARGIN, top, page.right, bottom - STACK
        ).grown(BAND_MARGIN)
    left, top, right, bottom = around([page, *whole.bands.values()])
    return Geometry(right - left, bottom - top, whole.shifted(-left, -top))


def _panel(diagram: Diagram, cell: Cell, edges: Sequence[int]) -> Diagram:
    """Return a cell's boxes and the given edges as a diagram of their own."""
    boxes = [
        dataclasses.replace(box, parent=None) if box.parent not in cell.boxes else box
        for box in diagram.boxes
        if box.id in cell.boxes
    ]
    return Diagram(boxes, [diagram.edges[n] for n in edges], arrangement=cell.arrangement)


def _level_bands(
    edges: Sequence[tuple[str, str]], ends: Sequence[tuple[_Tile, _Tile]], grid: Grid
) -> None:
    """Set each tile's drop so that the first edge that joins it along a band runs level.

    A cell of several boxes does not hang a far one on its last.
    """
    settled: dict[int, list[_Tile]] = collections.defaultdict(list)
    for (source, target), (a, b) in sorted(
        zip(edges, ends), key=lambda e: [t.cell.column for t in e[1]]
    ):
        is_near = b.cell.column - a.cell.column == 1 or len(a.sheet.rects) == 1
        if is_near and a.cell.row == b.cell.row in grid.rows_of_bands:
            row = settled[a.cell.row]
            rise = a.sheet.rects[source].middle[1] - b.sheet.rects[target].middle[1]
            if b not in row:
                b.drop = a.drop + rise
            elif a not in row:
                a.drop = b.drop - rise
            row += (tile for tile in (a, b) if tile not in row)
    for row in settled.values():
        highest = min(tile.drop for tile in row)
        for tile in row:
            tile.drop -= highest


def _gaps(
    diagram: Diagram, crossing: Sequence[int], ends: Sequence[tuple[_Tile, _Tile]], grid: Grid
) -> Callable[[int], float]:
    """Return the width of the gutter after each column, with room for tracks and labels."""

    def gap(column: int) -> float:
        passing = [
            (diagram.edges[n], a.cell.row != b.cell.row or not grid.bands)
            for n, (a, b) in zip(crossing, ends)
            if min(a.cell.column, b.cell.column) <= column < max(a.cell.column, b.cell.column)
        ]
        label = max((text_width(Text(e.head_label + e.tail)) for e, _ in passing), default=0)
        frames = 2 * _FRAME_GAP * bool(grid.frames)
        tracks = min(_MOST_TRACKS, sum(turns for _, turns in passing))
        return (
            2 * gutters.STUB + gutters.TRACK * (tracks + 1) + label + frames
            if crossing
            else grid.gap
        )

    return gap


def _columns(
    tiles: Sequence[_Tile], gap: Callable[[int], float]
) -> tuple[dict[int, Point], dict[int, float]]:
    """Return where each column starts and stops, and where its axis is."""
    spans: dict[int, Point] = {}
    axes, start = {}, 0.0
    for column in range(max(tile.cell.column + tile.cell.columns for tile in tiles)):
        own = [t for t in tiles if (t.cell.column, t.cell.columns) == (column, 1)]
        axes[column] = start + max((tile.axis for tile in own), default=0)
        stop = axes[column] + max((tile.size[0] - tile.axis for tile in own), default=0)
        spans[column], start = (start, stop), stop + gap(column) * bool(own)
    return spans, axes


def _rows(tiles: Sequence[_Tile], gap: float, above: Mapping[int, float]) -> dict[int, Point]:
    """Return where each row that has a tile starts and stops. Some have more room `above`."""
    spans, start = {}, 0.0
    for row in sorted({tile.cell.row for tile in tiles}):
        start += above.get(row, 0)
        stop = start + max(tile.drop + tile.size[1] for tile in tiles if tile.cell.row == row)
        spans[row], start = (start, stop), stop + gap
    return spans
