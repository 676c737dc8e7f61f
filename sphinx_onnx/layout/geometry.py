"""Lay a diagram out by its arrangement, and measure the page around it."""

import weakref

from sphinx_onnx.diagram.arrangement import Column, Grid, Staircase
from sphinx_onnx.diagram.diagram import Diagram, Row, heading_rows, note_rows, text_size
from sphinx_onnx.layout import grid, staircase
from sphinx_onnx.layout.column import arranging
from sphinx_onnx.layout.sheet import Geometry

MARGIN = 5.0
NOTES_GAP = 8.0
_KNOWN: weakref.WeakKeyDictionary[Diagram, Geometry] = weakref.WeakKeyDictionary()


def lay_out(diagram: Diagram) -> Geometry:
    """Return a diagram's geometry. It is worked out once, so a chosen trial costs no more."""
    if diagram not in _KNOWN:
        match diagram.arrangement:
            case Column() as column:
                _KNOWN[diagram] = arranging.arrange(diagram, column)
            case Grid() as cells:
                _KNOWN[diagram] = grid.arrange(diagram, cells, lay_out)
            case Staircase():
                _KNOWN[diagram] = staircase.arrange(diagram)
    return _KNOWN[diagram]


def measure(diagram: Diagram) -> tuple[float, float]:
    """Return the width and height of a diagram's page, with its heading, notes and margins."""
    geometry = lay_out(diagram)
    width, height = text_size(note_rows(diagram.notes, geometry.width))
    under = height + NOTES_GAP if height else 0
    heading = heading_rows(diagram.heading, geometry.width)
    width = max(geometry.width, width, text_size(heading)[0])
    return width + 2 * MARGIN, room_above(heading) + geometry.height + under + 2 * MARGIN


def room_above(heading: list[Row]) -> float:
    """Return the height that a heading takes, with the gap under it."""
    return text_size(heading)[1] + NOTES_GAP if heading else 0
