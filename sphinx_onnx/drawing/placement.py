"""Put frame titles and the labels at edge ends where no edge runs through them."""

import collections
import math
from collections.abc import Iterable, Iterator

from sphinx_onnx.drawing.diagram import FRAME_MARGIN
from sphinx_onnx.drawing.geometry import Geometry, Point, Rect, Route

_CELL = 32


def _samples(route: Route) -> Iterator[Point]:
    curve = route.curve
    for a, b, c, d in zip(curve[::3], curve[1::3], curve[2::3], curve[3::3]):
        steps = max(2, min(200, int(math.dist(a, d) / 3)))
        for step in range(steps + 1):
            t = step / steps
            p, q, r, s = (1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t**3
            yield (
                p * a[0] + q * b[0] + r * c[0] + s * d[0],
                p * a[1] + q * b[1] + r * c[1] + s * d[1],
            )
    yield (curve[-1][0] + route.tip[0]) / 2, (curve[-1][1] + route.tip[1]) / 2
    yield route.tip


def _cells(rect: Rect) -> Iterator[tuple[int, int]]:
    for x in range(int(rect.left // _CELL), int(rect.right // _CELL) + 1):
        for y in range(int(rect.top // _CELL), int(rect.bottom // _CELL) + 1):
            yield x, y


class LabelPlacer:
    def __init__(self, geometry: Geometry, solid: Iterable[str]) -> None:
        self._page = Rect(-4, -4, geometry.width + 4, geometry.height + 4)
        self._points: dict[tuple[int, int], list[Point]] = collections.defaultdict(list)
        self._rects: dict[tuple[int, int], list[Rect]] = collections.defaultdict(list)
        for route in geometry.routes.values():
            for x, y in _samples(route):
                self._points[int(x // _CELL), int(y // _CELL)].append((x, y))
        for box in solid:
            self._occupy(geometry.rects[box])

    def _occupy(self, rect: Rect) -> Rect:
        for cell in _cells(rect):
            self._rects[cell].append(rect)
        return rect

    def _clutter(self, rect: Rect) -> int:
        cells = list(_cells(rect))
        crossed = sum(rect.holds(point) for cell in cells for point in self._points.get(cell, ()))
        covered = any(rect.meets(other) for cell in cells for other in self._rects.get(cell, ()))
        outside = not (self._page.holds(rect[:2]) and self._page.holds(rect[2:]))
        return crossed + 20 * (covered + outside)

    def title(self, frame: Rect, width: float, height: float) -> Rect:
        first, last = frame.left + FRAME_MARGIN, frame.right - FRAME_MARGIN - width
        lefts = [
            first,
            *(first + (last - first) * k / 6 for k in (6, 1, 2, 3, 4, 5) if last > first),
        ]
        places = (
            Rect(left - 2, frame.top + 4, left + width + 2, frame.top + 4 + height)
            for left in lefts
        )
        return self._occupy(min(places, key=self._clutter))

    def branch(self, route: Route, width: float, height: float) -> Rect:
        """Place a label beside the middle of an edge, on the outer side if that is free."""
        points = list(_samples(route))
        outward = 1 if route.tip[0] > route.curve[0][0] else -1
        places, half = [], 0.4 * height
        for side in (outward, -outward):
            for share in (0.5, 0.65, 0.35):
                y = route.curve[0][1] + share * (route.tip[1] - route.curve[0][1])
                near = [px for px, py in points if abs(py - y) <= half] or [route.tip[0]]
                left = max(near) + 3 if side > 0 else min(near) - 3 - width
                places.append(Rect(left, y - half, left + width, y + half))
        return self._occupy(min(places, key=self._clutter))

    def port(self, end: Point, towards: Point, width: float) -> Rect:
        """Place a label beside an edge, near its `end`."""
        length = math.dist(end, towards) or 1
        dx, dy = (towards[0] - end[0]) / length, (towards[1] - end[1]) / length
        places = []
        for along in (7, 12, 18, 26):
            for side in (1, -1):
                away = abs(dy) * (width / 2 + 3.5) + abs(dx) * 7.5
                x = end[0] + dx * along + side * abs(dy) * away
                y = end[1] + dy * along - side * dx * math.copysign(away, dy or 1)
                places.append(Rect(x - width / 2, y - 4, x + width / 2, y + 4))
        return self._occupy(min(places, key=self._clutter))
