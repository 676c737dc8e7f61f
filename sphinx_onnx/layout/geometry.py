"""Lay a diagram out by its arrangement, and measure the page around it."""

import functools
import weakref
from collections.abc import Hashable

from sphinx_onnx.diagram.arrangement import Column, Grid, Staircase, WrappedRows
from sphinx_onnx.diagram.diagram import Diagram, Row, heading_rows, note_rows, text_size
from sphinx_onnx.layout import grid, rows, staircase
from sphinx_onnx.layout.column import arranging
from sphinx_onnx.layout.sheet import Geometry
from sphinx_onnx.layout.tags import with_tags

MARGIN = 5.0
NOTES_GAP = 8.0
_FORMS_KEPT = 256
_KNOWN: weakref.WeakKeyDictionary[Diagram, Geometry] = weakref.WeakKeyDictionary()


def lay_out(diagram: Diagram) -> Geometry:
    """Return a diagram's geometry. It is worked out once, so a chosen trial costs no more."""
    if diagram not in _KNOWN:
        _KNOWN[diagram] = with_tags(diagram, _arranged(diagram))
    return _KNOWN[diagram]


def _form(diagram: Diagram) -> Hashable:
    """Return all that a column or a grid reads of a diagram. The words in its boxes are not."""
    boxes = tuple(
        (b.id, b.parent, b.kind, b.weight, b.sign, bool(b.nodes), tuple(b.caption), tuple(b.beside))
        + ((*b.title_size, len(b.keys)) if b.kind == "frame" else b.size)
        for b in diagram.boxes
    )
    edges = tuple(
        (e.bundle(True), e.target, e.kind, e.head, e.head_label, e.drawn, e.length, e.tag)
        for e in diagram.edges
    )
    return diagram.arrangement, boxes, edges


@functools.lru_cache(maxsize=_FORMS_KEPT)
def _place_for(form: Hashable) -> list[Geometry]:
    return []


def _arranged(diagram: Diagram) -> Geometry:
    """Lay each distinct form out once: the insides of a network's layers are much alike."""
    if isinstance(diagram.arrangement, Staircase):
        return staircase.arrange(diagram)
    if not (kept := _place_for(_form(diagram))):
        kept.append(_newly_arranged(diagram, diagram.arrangement))
    return kept[0]


def _newly_arranged(diagram: Diagram, arrangement: Column | Grid) -> Geometry:
    match arrangement:
        case WrappedRows() as room:
            return rows.arrange(diagram, room, arranging.arrange(diagram, room))
        case Column() as column:
            return arranging.arrange(diagram, column)
        case Grid() as cells:
            return grid.arrange(diagram, cells, _arranged)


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
