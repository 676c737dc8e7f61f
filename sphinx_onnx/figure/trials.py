"""Lay plans out to see whether they fit, each only once."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from sphinx_onnx.diagram.arrangement import Column
from sphinx_onnx.diagram.diagram import RANK_GAP, Diagram, Room
from sphinx_onnx.figure.plans import Plan
from sphinx_onnx.model.walks import postorder

MOST_BOXES = 64  # more never fit a page


class Trial(NamedTuple):
    """How a plan came out. `height` may be a lower bound where it is too tall."""

    height: float
    is_too_tall: bool
    is_too_wide: bool = False

    @property
    def fits(self) -> bool:
        return not (self.is_too_tall or self.is_too_wide)


class Trials:
    """Tries plans in a room. `draw` makes a plan's diagram, and `measure` gives its size."""

    def __init__(
        self,
        draw: Callable[[Plan], Diagram],
        measure: Callable[[Diagram], tuple[float, float]],
        room: Room,
    ) -> None:
        self._draw, self._measure, self._room = draw, measure, room
        self._known: dict[Plan, Trial] = {}
        self.layouts = 0  # made so far

    def of(self, plan: Plan) -> Trial:
        """Return how a plan comes out. It is laid out only if it could fit."""
        if plan not in self._known:
            diagram, room = self._draw(plan), self._room
            least = _least_height(diagram)
            if len(diagram.boxes) > 2 * MOST_BOXES or least > room.height:
                self._known[plan] = Trial(least, is_too_tall=True)
            else:
                self.layouts += 1
                width, height = self._measure(diagram)
                self._known[plan] = Trial(height, height > room.height, width > room.width)
        return self._known[plan]


def _least_height(diagram: Diagram) -> float:
    """Return a lower bound on a diagram's height, from its longest chain, without a layout."""
    if not isinstance(diagram.arrangement, Column) or diagram.arrangement.direction == "right":
        return 0
    heights = {box.id: box.size[1] + RANK_GAP for box in diagram.boxes if box.kind != "frame"}
    before: dict[str, list[str]] = {box: [] for box in heights}
    for edge in diagram.edges:
        if edge.kind != "carry" and edge.source in heights and edge.target in heights:
            before[edge.target].append(edge.source)
    bottom: dict[str, float] = {}
    for box in postorder(heights, before.__getitem__):
        bottom[box] = heights[box] + max((bottom.get(other, 0) for other in before[box]), default=0)
    return max(bottom.values(), default=0) - RANK_GAP
