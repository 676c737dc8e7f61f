"""Binary trees with a test to a row, and their ends in a column on the right.

Only the lesser side of a test is indented, so a tree stays narrow however deep it is.
"""

import collections
from typing import NamedTuple

from sphinx_onnx.diagram.diagram import FRAME_MARGIN, Diagram, Text, text_size
from sphinx_onnx.layout.sheet import Geometry, Point, Rect, Sheet

_INDENT, _STEM = 18.0, 9.0  # a stem leaves a test this far from its left side
_DROP, _END_GAP = 15.0, 3.5  # above a test, and between two ends
_ARROW_ROOM = 8.0


class _Turn(NamedTuple):
    """A test that waits to be placed, at this indent."""

    box: str
    left: float
    edge: int | None = None  # that leads to it


class _Arranger:
    """Places the tests of each tree row by row, and then all ends: leaves and cut branches."""

    def __init__(self, diagram: Diagram) -> None:
        self.diagram, self.sheet = diagram, Sheet()
        self.sizes = {box.id: box.size for box in diagram.boxes}
        self.leaving: dict[str, list[int]] = collections.defaultdict(list)
        self.weight = dict.fromkeys(self.sizes, 1)
        for number, edge in enumerate(diagram.edges):
            self.leaving[edge.source].append(number)
        for edge in reversed(diagram.edges):  # they are listed from the root down
            self.weight[edge.source] += self.weight[edge.target]
        self.to_ends: list[tuple[int, float]] = []  # an edge, and the top of its end

    def _target(self, edge: int) -> str:
        return self.diagram.edges[edge].target

    def _label_size(self, edge: int) -> tuple[float, float]:
        width, height = text_size([(Text(self.diagram.edges[edge].head),)])
        return width + 2, height

    def _route(
        self, edge: int, points: list[Point], label_left: float, label_bottom: float
    ) -> None:
        """Store an edge's route, and the place of its label."""
        width, height = self._label_size(edge)
        self.sheet.routes[edge] = points
        place = Rect(label_left, label_bottom - height, label_left + width, label_bottom)
        self.sheet.labels["head", edge] = place

    def place_tests(self, root: str, left: float, top: float) -> float:
        """Place one tree's tests from a top left corner, and return the tree's bottom."""
        waiting = [_Turn(root, left)]
        ends_bottom = bottom = top - _DROP
        while waiting:
            box, left, entry = waiting.pop()
            edges = sorted(self.leaving[box], key=lambda edge: self.weight[self._target(edge)])
            ends = [edge for edge in edges if not self.leaving[self._target(edge)]]
            width, height = self.sizes[box]
            overhang = (self.sizes[self._target(ends[0])][1] - height) / 2 if ends else 0
            top = max(bottom + _DROP, ends_bottom + _END_GAP + overhang)
            self.sheet.rects[box] = Rect(left, top, left + width, bottom := top + height)
            if entry is not None:
                x, start = left + _STEM, self.sheet.rects[self.diagram.edges[entry].source].bottom
                self._route(entry, [(x, start), (x, top)], x + 3, top - 1.5)
            end_top = top - overhang
            for edge in ends:
                self.to_ends.append((edge, end_top))
                ends_bottom = end_top + self.sizes[self._target(edge)][1]
                end_top = max(ends_bottom, bottom) + _END_GAP
            if len(ends) > 1:
                bottom = ends_bottom - _DROP / 2
            for rank, edge in enumerate(reversed(edges[len(ends) :])):
                waiting.append(_Turn(self._target(edge), left + rank * _INDENT, edge))
        return max(bottom, ends_bottom)

    def place_ends(self) -> None:
        """Place all ends in one column, right of the tests, and route their edges."""
        rects, edges = self.sheet.rects, self.diagram.edges
        needs = (rects[edges[e].source].right + self._label_size(e)[0] for e, _ in self.to_ends)
        left = max(needs, default=0) + 2 * _ARROW_ROOM
        width = max((self.sizes[self._target(edge)][0] for edge, _ in self.to_ends), default=0)
        for edge, top in self.to_ends:
            test, height = rects[edges[edge].source], self.sizes[self._target(edge)][1]
            rects[self._target(edge)] = Rect(left, top, left + width, top + height)
            x, y = test.left + _STEM, top + height / 2
            start = [(test.right, y)] if y < test.bottom else [(x, test.bottom), (x, y)]
            label_left = left - _ARROW_ROOM - self._label_size(edge)[0]
            self._route(edge, [*start, (left, y)], label_left, y - 0.5)


def arrange(diagram: Diagram) -> Geometry:
    """Return the geometry, with each tree under the last."""
    arranger = _Arranger(diagram)
    frames = {box.id: box for box in diagram.boxes if box.kind == "frame"}
    targets = {edge.target for edge in diagram.edges}
    spans, top = {}, 0.0
    for root in (box for box in diagram.boxes if box.id not in targets and box.id not in frames):
        title = text_size(frames[root.parent].rows)[1] + FRAME_MARGIN if root.parent else 4
        bottom = arranger.place_tests(root.id, FRAME_MARGIN * bool(frames), top + title)
        spans[root.parent] = top, bottom + FRAME_MARGIN
        top = bottom + 2 * FRAME_MARGIN
    arranger.place_ends()
    right = arranger.sheet.extent().right + FRAME_MARGIN
    for frame in frames:
        arranger.sheet.rects[frame] = Rect(0, spans[frame][0], right, spans[frame][1])
    return Geometry(*arranger.sheet.extent()[2:], arranger.sheet)
