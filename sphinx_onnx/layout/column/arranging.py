"""Lay a diagram out as one column."""

from sphinx_onnx.diagram.arrangement import Column
from sphinx_onnx.diagram.diagram import Diagram
from sphinx_onnx.layout.column import side_terminals
from sphinx_onnx.layout.column.frames import FrameArranger
from sphinx_onnx.layout.column.graph import ColumnGraph
from sphinx_onnx.layout.sheet import STACK, Geometry

# The phases always work downwards.
_TURNS = {"right": lambda x, y: (y, x), "up": lambda x, y: (x, -y)}


def arrange(diagram: Diagram, column: Column) -> Geometry:
    """Return the geometry. Inputs and outputs that find no room at a side join the ranks."""
    beside = {} if column.is_tight else side_terminals.find(diagram)
    while True:
        apart = {side_terminals.terminal_of(diagram, h, n) for h, ns in beside.items() for n in ns}
        graph = ColumnGraph(diagram, column, apart)
        sheet = FrameArranger(graph).arrange()
        placed = {h: ns for h, ns in beside.items() if side_terminals.place(graph, sheet, h, ns)}
        if len(placed) == len(beside):
            break
        beside = placed if len(placed) < 4 else {}
    sheet = sheet.mapped(_TURNS[column.direction]) if column.direction in _TURNS else sheet
    left, top, right, bottom = sheet.extent()
    return Geometry(right - left + STACK, bottom - top + STACK, sheet.shifted(-left, -top))
