"""Where the boxes and edges of a diagram lie, in points from the top left."""

from dataclasses import dataclass

from sphinx_onnx.drawing.diagram import (
    FRAME_MARGIN,
    Diagram,
    Row,
    heading_rows,
    note_rows,
    text_size,
)
from sphinx_onnx.layout import staircase
from sphinx_onnx.layout.alignment import levelled
from sphinx_onnx.layout.column import side_terminals
from sphinx_onnx.layout.column.frames import FrameArranger
from sphinx_onnx.layout.column.graph import ColumnGraph
from sphinx_onnx.layout.sheet import Rect, Sheet

MARGIN = 5.0
NOTES_GAP = 8.0
_STACK = 2.5  # how far the card behind a repeat sticks out


@dataclass
class Geometry:
    width: float
    height: float
    sheet: Sheet


def lay_out(diagram: Diagram) -> Geometry:
    if diagram.panels:
        return _abreast(diagram, [lay_out(panel) for panel in diagram.panels])
    if diagram.layout is None:
        diagram.layout = _arranged(diagram)
    geometry: Geometry = diagram.layout
    return geometry


def _arranged(diagram: Diagram) -> Geometry:
    if diagram.is_staircase:
        steps = staircase.arrange(diagram)
        return Geometry(*steps.extent()[2:], steps)
    beside = {} if diagram.is_tight else side_terminals.find_satellites(diagram)
    while True:
        apart = {
            side_terminals.terminal_of(diagram, h, n)
            for h, numbers in beside.items()
            for n in numbers
        }
        survey = ColumnGraph(diagram, apart)
        sheet = FrameArranger(survey).arrange()
        placed = {
            h: ns
            for h, ns in beside.items()
            if side_terminals.place_satellites(survey, sheet, h, ns)
        }
        if len(placed) == len(beside):
            break
        beside = placed if len(placed) < 4 else {}
    sheet = sheet.transposed() if survey.is_turned else sheet
    extent, whole = sheet.extent(), Sheet()
    whole.insert(sheet, -extent.left, -extent.top)
    return Geometry(extent.right - extent.left + _STACK, extent.bottom - extent.top + _STACK, whole)


def measure(diagram: Diagram) -> tuple[float, float]:
    return page_size(diagram, lay_out(diagram))


def page_size(diagram: Diagram, geometry: Geometry) -> tuple[float, float]:
    width, height = text_size(note_rows(diagram.notes, geometry.width))
    under = height + NOTES_GAP if height else 0
    heading = heading_rows(diagram.heading, geometry.width)
    width = max(geometry.width, width, text_size(heading)[0])
    return width + 2 * MARGIN, room_above(heading) + geometry.height + under + 2 * MARGIN


def room_above(heading: list[Row]) -> float:
    return text_size(heading)[1] + NOTES_GAP if heading else 0


def _abreast(diagram: Diagram, parts: list[Geometry]) -> Geometry:
    """Frame each panel, beside the last or under it."""
    frames = [box for box in diagram.boxes if box.parent is None]
    titles = [text_size(frame.rows) for frame in frames]
    heading = max(height for _, height in titles) + FRAME_MARGIN
    width = max(*(part.width for part in parts), *(w for w, _ in titles)) + 2 * FRAME_MARGIN
    is_beside = diagram.direction == "down" and not diagram.stacked
    if is_beside and diagram.level:
        sheets = levelled(diagram.panels, [part.sheet for part in parts], diagram.level)
        parts = [Geometry(p.width, s.extent().bottom + _STACK, s) for p, s in zip(parts, sheets)]
    height = max(part.height for part in parts) + heading + FRAME_MARGIN
    whole = Geometry(0, 0, Sheet())
    left = top = 0.0
    first_edge = 0
    for frame, (title_width, _), panel, part in zip(frames, titles, diagram.panels, parts):
        if is_beside:
            width = max(part.width, title_width) + 2 * FRAME_MARGIN
        else:
            height = part.height + heading + FRAME_MARGIN
        whole.width, whole.height = left + width, top + height
        whole.sheet.rects[frame.id] = Rect(left, top, whole.width, whole.height)
        renumbered = Sheet(
            part.sheet.rects,
            {first_edge + number: points for number, points in part.sheet.routes.items()},
            {
                (kind, first_edge + key if isinstance(key, int) else key): rect
                for (kind, key), rect in part.sheet.labels.items()
            },
        )
        whole.sheet.insert(renumbered, left + (width - part.width) / 2, top + heading)
        first_edge += len(panel.edges)
        left, top = (whole.width + MARGIN, top) if is_beside else (left, whole.height + MARGIN)
    return whole
