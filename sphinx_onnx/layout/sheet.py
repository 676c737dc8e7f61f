"""What has been laid out so far, in the coordinates of one frame."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

Point = tuple[float, float]


class Rect(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def moved(self, dx: float, dy: float) -> Rect:
        return Rect(self.left + dx, self.top + dy, self.right + dx, self.bottom + dy)

    def meets(self, other: Rect) -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom


def around(rects: Iterable[Rect]) -> Rect:
    lefts, tops, rights, bottoms = zip(*rects)
    return Rect(min(lefts), min(tops), max(rights), max(bottoms))


@dataclass
class Sheet:
    rects: dict[str, Rect] = field(default_factory=dict)
    routes: dict[int, list[Point]] = field(default_factory=dict)  # by edge; the corners, in order
    # Texts outside boxes: ("caption", box), ("note", box), ("head", edge) or ("tail", edge).
    labels: dict[tuple[str, Hashable], Rect] = field(default_factory=dict)

    def insert(self, other: Sheet, dx: float, dy: float) -> None:
        self.rects |= {box: rect.moved(dx, dy) for box, rect in other.rects.items()}
        self.labels |= {key: rect.moved(dx, dy) for key, rect in other.labels.items()}
        self.routes |= {edge: moved(points, dx, dy) for edge, points in other.routes.items()}

    def transposed(self) -> Sheet:
        def turned(rect: Rect) -> Rect:
            return Rect(rect.top, rect.left, rect.bottom, rect.right)

        return Sheet(
            {box: turned(rect) for box, rect in self.rects.items()},
            {edge: [(y, x) for x, y in points] for edge, points in self.routes.items()},
            {key: turned(rect) for key, rect in self.labels.items()},
        )

    def extent(self) -> Rect:
        corners = (Rect(*point, *point) for points in self.routes.values() for point in points)
        return around([*self.rects.values(), *self.labels.values(), *corners])


def moved(points: Iterable[Point], dx: float, dy: float) -> list[Point]:
    return [(x + dx, y + dy) for x, y in points]


def corners_of(points: Iterable[Point]) -> list[Point]:
    """Drop the points that lie on a straight stretch."""
    kept: list[Point] = []
    for x, y in points:
        while len(kept) > 1 and (
            abs(kept[-2][0] - x) + abs(kept[-1][0] - x) < 0.7
            or abs(kept[-2][1] - y) + abs(kept[-1][1] - y) < 0.01
        ):
            kept.pop()
        if not kept or abs(kept[-1][0] - x) + abs(kept[-1][1] - y) > 0.01:
            kept.append((x, y))
    return kept
