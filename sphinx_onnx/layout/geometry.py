"""Where Graphviz put the boxes and edges, in points from the top left."""

import json
from dataclasses import dataclass, field
from typing import NamedTuple

from sphinx_onnx.diagnostics import Error, Subtype
from sphinx_onnx.figures.diagram import Diagram, text_size
from sphinx_onnx.layout.dot import bare_dot, note_rows
from sphinx_onnx.layout.engine import Engine

MARGIN = 5.0
NOTES_GAP = 8.0
Point = tuple[float, float]


class Rect(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def holds(self, point: Point) -> bool:
        return self.left <= point[0] <= self.right and self.top <= point[1] <= self.bottom

    def meets(self, other: "Rect") -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom


@dataclass
class Route:
    curve: list[Point]  # cubic Bézier pieces, from source to target
    tip: Point
    label: Point | None


@dataclass
class Geometry:
    width: float
    height: float
    rects: dict[str, Rect] = field(default_factory=dict)
    routes: dict[int, Route] = field(default_factory=dict)  # by the edge's position


class Surveyor:
    """Lays diagrams out. A planner tries many, and equal blocks give equal DOT."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._known: dict[str, Geometry] = {}

    def geometry(self, diagram: Diagram) -> Geometry:
        dot = bare_dot(diagram)
        if dot not in self._known:
            try:
                self._known[dot] = _parse(self._engine.run(dot, "json0"))
            except (ValueError, KeyError, TypeError):
                message = "Graphviz gave no layout; check that onnx_dot_command is dot 2.40 or later"
                raise Error(Subtype.LAYOUT, message) from None
        return self._known[dot]

    def measure(self, diagram: Diagram) -> tuple[float, float]:
        return page_size(diagram, self.geometry(diagram))


def page_size(diagram: Diagram, geometry: Geometry) -> tuple[float, float]:
    width, height = text_size(note_rows(diagram, geometry.width))
    return max(geometry.width, width) + 2 * MARGIN, geometry.height + 2 * MARGIN + (height and height + NOTES_GAP)


def _parse(output: bytes) -> Geometry:
    graph = json.loads(output)
    left, bottom, right, top = map(float, graph["bb"].split(","))
    geometry = Geometry(right - left, top - bottom)

    def point(text: str) -> Point:
        x, y = text.split(",")[-2:]
        return float(x) - left, top - float(y)

    for item in graph.get("objects", ()):
        if "pos" in item:
            (x, y), across, down = point(item["pos"]), float(item["width"]) * 36, float(item["height"]) * 36
            geometry.rects[item["name"]] = Rect(x - across, y - down, x + across, y + down)
        elif item.get("bb"):
            x1, y1, x2, y2 = map(float, item["bb"].split(","))
            geometry.rects[item["name"].removeprefix("cluster_")] = Rect(x1 - left, top - y2, x2 - left, top - y1)
    for edge in graph.get("edges", ()):
        if edge.get("id") and edge.get("pos"):
            parts = edge["pos"].replace(";", " ").split()
            curve = [point(part) for part in parts if part[0] not in "es"]
            if edge.get("dir") == "back":
                curve.reverse()
            tip = next((point(part) for part in parts if part[0] in "es"), curve[-1])
            geometry.routes[int(edge["id"][1:])] = Route(curve, tip, point(edge["lp"]) if edge.get("lp") else None)
    return geometry
