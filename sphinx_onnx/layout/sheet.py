"""What has been laid out so far, in the coordinates of one frame."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from sphinx_onnx.diagram.arrangement import Band


Point = tuple[float, float]
STACK = 2.5  # how far the card behind a repeat sticks out


class Rect(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def moved(self, dx: float, dy: float) -> Rect:
        return Rect(self.left + dx, self.top + dy, self.right + dx, self.bottom + dy)

    def grown(self, by: float) -> Rect:
        return Rect(self.left - by, self.top - by, self.right + by, self.bottom + by)

    @property
    def middle(self) -> Point:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def meets(self, other: Rect) -> bool:
        """Tell whether the two overlap. Touching is not enough."""
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom


def spanning(first: Point, second: Point) -> Rect:
    """Return the rectangle that has two points as opposite corners."""
    return Rect(*map(min, first, second), *map(max, first, second))


def around(rects: Iterable[Rect]) -> Rect:
    """Return the least rectangle that holds them all."""
    lefts, tops, rights, bottoms = zip(*rects)
    return Rect(min(lefts), min(tops), max(rights), max(bottoms))


@dataclass
class Sheet:
    """The places of boxes, by id, and of edges and labels."""

    rects: dict[str, Rect] = field(default_factory=dict)
    routes: dict[int, list[Point]] = field(default_factory=dict)  # by edge; the corners, in order
    # Texts outside boxes: "caption" or "note" with a box; "head", "tail" or "tag" with an edge.
    labels: dict[tuple[str, str | int], Rect] = field(default_factory=dict)
    bands: dict[Band, Rect] = field(default_factory=dict)

    def insert(self, other: Sheet, dx: float, dy: float) -> None:
        """Add all that another sheet has, moved by this much."""
        self.rects |= {box: rect.moved(dx, dy) for box, rect in other.rects.items()}
        self.labels |= {key: rect.moved(dx, dy) for key, rect in other.labels.items()}
        self.bands |= {band: rect.moved(dx, dy) for band, rect in other.bands.items()}
        self.routes |= {edge: moved(points, dx, dy) for edge, points in other.routes.items()}

    def shifted(self, dx: float, dy: float) -> Sheet:
        sheet = Sheet()
        sheet.insert(self, dx, dy)
        return sheet

    def mapped(self, move: Callable[[float, float], Point]) -> Sheet:
        """Return a copy with every point moved. Upright lines must stay upright or level."""
        return Sheet(
            {box: spanning(move(*r[:2]), move(*r[2:])) for box, r in self.rects.items()},
            {edge: [move(*point) for point in points] for edge, points in self.routes.items()},
            {key: spanning(move(*r[:2]), move(*r[2:])) for key, r in self.labels.items()},
        )

    def renumbered(self, numbers: Sequence[int]) -> Sheet:
        """Return a copy in which edge k is edge `numbers[k]`."""
        labels = self.labels.items()
        return Sheet(
            self.rects,
            {numbers[edge]: points for edge, points in self.routes.items()},
            {(kind, numbers[k] if isinstance(k, int) else k): rect for (kind, k), rect in labels},
            self.bands,
        )

    def extent(self) -> Rect:
        """Return the least rectangle that holds everything."""
        corners = (Rect(*point, *point) for points in self.routes.values() for point in points)
        return around([*self.rects.values(), *self.labels.values(), *corners])


class Geometry(NamedTuple):
    """Where a diagram's boxes, edges and labels lie, in points from the top left."""

    width: float
    height: float
    sheet: Sheet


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
