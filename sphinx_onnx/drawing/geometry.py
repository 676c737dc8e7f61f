"""Where Graphviz put the boxes and edges, in points from the top left."""

import json
import math
from dataclasses import dataclass, field
from typing import NamedTuple

from sphinx_onnx.diagnostics import Error, Subtype
from sphinx_onnx.drawing.diagram import FRAME_MARGIN, Diagram, note_rows, text_size
from sphinx_onnx.drawing.dot import bare_dot
from sphinx_onnx.drawing.engine import Engine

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

    def insert(self, other: "Geometry", dx: float, dy: float, first_edge: int) -> None:
        def moved(point: Point) -> Point:
            return point[0] + dx, point[1] + dy

        for box, rect in other.rects.items():
            self.rects[box] = Rect(*moved(rect[:2]), *moved(rect[2:]))
        for number, route in other.routes.items():
            label = route.label and moved(route.label)
            self.routes[first_edge + number] = Route(
                list(map(moved, route.curve)), moved(route.tip), label
            )


class Surveyor:
    """Lays diagrams out. A planner tries many, and equal blocks give equal DOT."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._known: dict[str, Geometry] = {}

    def geometry(self, diagram: Diagram) -> Geometry:
        if diagram.panels:
            return _abreast(diagram, [self.geometry(panel) for panel in diagram.panels])
        dot = bare_dot(diagram)
        if dot not in self._known:
            try:
                self._known[dot] = _parse(self._engine.run(dot, "json0"))
            except (ValueError, KeyError, TypeError):
                message = (
                    "Graphviz gave no layout; check that onnx_dot_command is dot 2.40 or later"
                )
                raise Error(Subtype.LAYOUT, message) from None
        return self._known[dot]

    def measure(self, diagram: Diagram) -> tuple[float, float]:
        return page_size(diagram, self.geometry(diagram))


def page_size(diagram: Diagram, geometry: Geometry) -> tuple[float, float]:
    width, height = text_size(note_rows(diagram.notes, geometry.width))
    return max(geometry.width, width) + 2 * MARGIN, geometry.height + 2 * MARGIN + (
        height and height + NOTES_GAP
    )


def _abreast(diagram: Diagram, parts: list[Geometry]) -> Geometry:
    """Frame each panel, beside the last or, when they run to the right, under it."""
    frames = [box for box in diagram.boxes if box.parent is None]
    titles = [text_size(frame.rows) for frame in frames]
    heading = max(height for _, height in titles) + FRAME_MARGIN
    width = max(*(part.width for part in parts), *(w for w, _ in titles)) + 2 * FRAME_MARGIN
    height = max(part.height for part in parts) + heading + FRAME_MARGIN
    whole = Geometry(0, 0)
    left = top = 0.0
    first_edge = 0
    for frame, (title_width, _), panel, part in zip(frames, titles, diagram.panels, parts):
        if diagram.direction == "down":
            width = max(part.width, title_width) + 2 * FRAME_MARGIN
        else:
            height = part.height + heading + FRAME_MARGIN
        whole.width, whole.height = left + width, top + height
        whole.rects[frame.id] = Rect(left, top, whole.width, whole.height)
        whole.insert(part, left + (width - part.width) / 2, top + heading, first_edge)
        first_edge += len(panel.edges)
        left, top = (
            (whole.width + MARGIN, top)
            if diagram.direction == "down"
            else (left, whole.height + MARGIN)
        )
    return whole


def _parse(output: bytes) -> Geometry:
    graph = json.loads(output)
    left, bottom, right, top = map(float, graph["bb"].split(","))
    geometry = Geometry(right - left, top - bottom)

    def point(text: str) -> Point:
        x, y = text.split(",")[-2:]
        return float(x) - left, top - float(y)

    for item in graph.get("objects", ()):
        if "pos" in item:
            (x, y), across, down = (
                point(item["pos"]),
                float(item["width"]) * 36,
                float(item["height"]) * 36,
            )
            geometry.rects[item["name"]] = Rect(x - across, y - down, x + across, y + down)
        elif item.get("bb"):
            x1, y1, x2, y2 = map(float, item["bb"].split(","))
            geometry.rects[item["name"].removeprefix("cluster_")] = Rect(
                x1 - left, top - y2, x2 - left, top - y1
            )
    routes = {}
    for edge in graph.get("edges", ()):
        if edge.get("id") and edge.get("pos"):
            parts = edge["pos"].replace(";", " ").split()
            curve = [point(part) for part in parts if part[0] not in "es"]
            if edge.get("dir") == "back":
                curve.reverse()
            tip = next((point(part) for part in parts if part[0] in "es"), curve[-1])
            routes[edge["id"]] = Route(curve, tip, point(edge["lp"]) if edge.get("lp") else None)
    for name, route in routes.items():
        if name.startswith("e"):
            if lead := routes.get(f"g{name[1:]}"):
                route.curve = _spliced(lead.curve, route.curve)
            geometry.routes[int(name[1:])] = route
    return geometry


def _spliced(first: list[Point], second: list[Point]) -> list[Point]:
    """Join the two halves of an edge through a gate, with one tangent where they meet."""
    (x, y), start, end = second[0], first[-4], second[3]
    back, on = math.dist(start, (x, y)) or 1, math.dist((x, y), end) or 1
    dx, dy = (x - start[0]) / back + (end[0] - x) / on, (y - start[1]) / back + (end[1] - y) / on
    if abs(end[0] - x) < abs(end[1] - y) / 4:  # or the curve would swing out over the frame
        dx, dy = 0, 1
    length = math.hypot(dx, dy) or 1
    before, after = ((x + dx / length * far, y + dy / length * far) for far in (-back / 3, on / 3))
    return [*first[:-2], before, (x, y), after, *second[2:]]
