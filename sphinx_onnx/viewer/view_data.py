"""What the viewer needs: the inside of each closed box, and where each node is drawn."""

import collections
import itertools
import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from sphinx_onnx.diagnostics import printable
from sphinx_onnx.diagram.diagram import Box, Diagram, Edge, Row, is_bold, row_width
from sphinx_onnx.figure.canvas import Terminal
from sphinx_onnx.figure.diagram_maker import TracedDiagram
from sphinx_onnx.folding.likeness import Interner
from sphinx_onnx.model import limits
from sphinx_onnx.output.shaping import picture_of
from sphinx_onnx.output.svg import write_svg
from sphinx_onnx.scene.views import round_number
from sphinx_onnx.viewer.node_tables import NodeTables

if TYPE_CHECKING:
    from sphinx_onnx.trees.figure import TreePicture

_TWO_SPACES = "\N{NO-BREAK SPACE}" * 2  # SVG would make them one
Traced: TypeAlias = "TracedDiagram | TreePicture"


class _Location(NamedTuple):
    """The innermost box that holds a node. `round` counts through all the repeats around it."""

    view: int = -1
    box: int = -1
    round: int = 0


def _positions(diagram: Diagram) -> dict[str, int]:
    """Return the row of each box that the viewer knows. A tag's letter is only decoration."""
    return {box.id: k for k, box in enumerate(b for b in diagram.boxes if b.kind != "tag")}


def _places_in(
    picture: TracedDiagram, view: int, positions: dict[str, int]
) -> dict[str, _Location]:
    """Return the box that holds each node. A later view, being further in, overrides it."""
    places: dict[str, _Location] = {}
    for box, twins in picture.canvas.twins.items():
        for twin in twins:
            place = _Location(view, positions[box], round_number(twin.rounds))
            places |= dict.fromkeys(twin.refs, place)
    return places


class ViewData:
    """Draws the inside of each closed box, and writes the viewer's data.

    View 0 is the figure itself, with its insets. Others are made breadth first, until the budget
    is spent. A node has its home in the figure, and may have a copy in each inset.
    """

    def __init__(self, figure: Diagram, pictures: Sequence[Traced]) -> None:
        self._tables = NodeTables()
        for picture in pictures:
            if isinstance(picture, TracedDiagram):
                self._tables.add(picture.scene)
                self._tables.measure(picture.maker.measures)
        self._lines = Interner()  # of the inputs and outputs that read otherwise in each round
        self._places: dict[str, _Location] = {}  # by reference
        insets = [i for p in pictures if isinstance(p, TracedDiagram) for i in p.insets]
        self._copies: list[dict[str, _Location]] = [{} for _ in insets]
        self._views = [self._view(figure, [*pictures, *insets])]
        waiting = collections.deque((0, figure, picture, self._places) for picture in pictures)
        waiting += ((0, figure, *each) for each in zip(insets, self._copies))
        size = 0
        while waiting:
            number, diagram, picture, places = waiting.popleft()
            positions = _positions(diagram)
            if isinstance(picture, TracedDiagram):
                places |= _places_in(picture, number, positions)
            for box, draw_inside in picture.insides.items():
                if len(self._views) <= limits.MAX_VIEWS and size < limits.MAX_VIEW_BYTES:
                    inside = draw_inside()
                    svg = write_svg(picture_of(inside.diagram)._replace(colours=figure.colours))
                    size += len(svg) * (svg not in self._tables.strings)
                    waiting.append((len(self._views), inside.diagram, inside, places))
                    origin = {"parent": number, "box": positions[box]}
                    origin["svg"] = self._tables.strings[svg]
                    self._views.append(self._view(inside.diagram, [inside]) | origin)
                    size += len(json.dumps(self._views[-1]["edges"]))

    def _view(self, diagram: Diagram, pictures: Sequence[Traced]) -> dict[str, Any]:
        """Return the boxes and edges of one view, as rows."""
        text, first = self._tables.text, pictures[0]
        positions = _positions(diagram)
        traced = [picture for picture in pictures if isinstance(picture, TracedDiagram)]
        terminals = {box: each for p in traced for box, each in p.canvas.terminals.items()}

        def row(box: Box) -> list[Any]:
            parent = positions.get(box.parent or "", -1)
            facts = [box.id, box.kind, text(box.title), text(box.words), parent, box.repeat]
            facts += text(box.real_title), len(box.note)
            return (
                [*facts, self._terminal(box, terminals[box.id])] if box.id in terminals else facts
            )

        edges = [
            [positions[edge.source], positions[edge.target], *self._passages(edge)]
            for edge in (diagram.edges if traced else ())
            if edge.drawn and edge.kind != "pointer"
        ]
        branch = {} if isinstance(first, TracedDiagram) else {"branch": first.path}
        boxes = [row(box) for box in diagram.boxes if box.id in positions]
        return {"boxes": boxes, "edges": edges, **branch}

    def _terminal(self, box: Box, by_round: Mapping[int, Terminal]) -> list[Any]:
        """Return each round's number and values, and its lines unless all have the same."""
        is_same = box.sign or len({tuple(each.rows) for each in by_round.values()}) == 1
        rounds = []
        for number, each in by_round.items():
            values = [row for row in map(self._tables.row_of, each.values) if row is not None]
            rounds.append([number, values, *(() if is_same else map(self._line, each.rows))])
        return rounds[:1] if all(each[1:] == rounds[0][1:] for each in rounds) else rounds

    def _line(self, row: Row) -> int:
        """Return the number of a line of text, stored as its bold part and the rest with widths."""
        line: list[float] = []
        for bold in (True, False):
            runs = tuple(run for run in row if is_bold(run) == bold)
            text = printable("".join(run.text for run in runs)).replace("  ", _TWO_SPACES)
            line += self._tables.strings[text], round(row_width(runs))
        return self._lines[tuple(line)]

    def _passages(self, edge: Edge) -> list[int]:
        """Return an edge's passages, each as its difference from the last, to compress well."""
        found = ((self._tables.row_of(p.value), p.start, p.stop) for p in edge.passages())
        listed = sorted({(row, start, stop) for row, start, stop in found if row is not None})
        pairs = itertools.pairwise([(0, 0, 0), *listed])
        return [new - old for before, now in pairs for old, new in zip(before, now)]

    def json(self) -> str:
        """Return the viewer's data."""
        tables = self._tables
        places = [self._places.get(ref, _Location()) for ref in tables.refs]
        data: dict[str, Any] = tables.tables() | {
            "views": self._views,
            "copies": [
                [row, *copies[ref]]
                for copies in self._copies
                for row, ref in enumerate(tables.refs)
                if ref in copies
            ],
            "lines": list(self._lines),
            "strings": list(tables.strings),
        }
        data["nodes"] |= {
            name: [place[k] for place in places] for k, name in enumerate(_Location._fields)
        }
        # With no "<", nothing in it can end the element that holds it.
        return json.dumps(data, separators=(",", ":"), check_circular=False).replace("<", "\\u003c")
