"""A figure as shapes and text, with all of its look decided. Every writer starts from this.

Lengths are in points, and y runs down. Colours are names in the palette.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sphinx_onnx.diagram.shades import Shades, shades_of
from sphinx_onnx.layout.sheet import Point, Rect


class Rectangle(NamedTuple):
    """A box. It is filled with the paper's colour, into which `tint` of `hue` is mixed."""

    rect: Rect
    radius: float
    hue: str
    tint: float
    stroke: str
    width: float
    dashes: str = "solid"  # or dashed, or dotted
    opacity: float = 1  # of the stroke
    role: str = ""


class Polyline(NamedTuple):
    """An open line through points, with corners that are rounded by up to `radius`."""

    points: Sequence[Point]
    stroke: str
    width: float = 1
    dashes: str = "solid"
    radius: float = 0
    role: str = ""  # by which a page's stylesheet colours it


class Circle(NamedTuple):
    """An outlined circle, filled with the paper's colour."""

    centre: Point
    radius: float
    stroke: str


class Polygon(NamedTuple):
    """A filled shape with no outline."""

    points: Sequence[Point]
    fill: str
    role: str = ""


class TextSpan(NamedTuple):
    """Text in one style, stretched or squeezed to `length`. `y` is its baseline."""

    text: str
    x: float
    y: float
    length: float
    size: float
    is_bold: bool
    fill: str
    is_centred: bool = False  # so other text in its place would share its middle


Graphic = Rectangle | Circle | Polyline | Polygon | TextSpan
_SHAPES = {shape.__name__: shape for shape in (Rectangle, Circle, Polyline, Polygon, TextSpan)}


class Group(NamedTuple):
    """Shapes in painting order. Those of a box, title or edge have the viewer's roles and data."""

    shapes: Sequence[Graphic]
    roles: Sequence[str] = ()
    data: Sequence[tuple[str, str]] = ()
    name: str = ""  # for a drawing program


class Picture(NamedTuple):
    """Groups of shapes on a page. `scale` is how much larger than `page` it is shown."""

    groups: Sequence[Group]
    page: Rect
    alt: str
    theme: str = "light"
    scale: float = 1
    colours: Sequence[tuple[str, str]] = ()  # the hues that the author sets, each as `#rrggbb`
    is_true_size: bool = False  # it is to be printed at its size
    is_editable: bool = False
    written: str = ""  # SVG that stands in for `groups`, if no other writer will get the picture

    @property
    def shades(self) -> Shades:
        return shades_of(self.theme, self.colours)

    @property
    def size(self) -> tuple[float, float]:
        """Return the width and height at which it is shown."""
        left, top, right, bottom = self.page
        return (right - left) * self.scale, (bottom - top) * self.scale

    def packed(self) -> list[Any]:
        """Return it in a form that survives JSON, for `unpacked`."""
        groups = [[[(type(s).__name__, s) for s in shapes], *rest] for shapes, *rest in self.groups]
        return [groups, *self[1:]]

    @classmethod
    def unpacked(cls, groups: list[Any], *rest: Any) -> "Picture":
        """Undo `packed`, given its items."""
        return cls([Group([_SHAPES[n](*s) for n, s in shapes], *r) for shapes, *r in groups], *rest)


def towards(start: Point, end: Point, distance: float) -> Point:
    """Return the point at a distance from `start`, on the way to `end`."""
    share = distance / (math.dist(start, end) or 1)
    return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share


def bends(line: Polyline) -> Iterator[tuple[Point, Point, Point]]:
    """Yield each inner corner, between the points where its rounding starts and ends."""
    for before, corner, after in zip(line.points, line.points[1:], line.points[2:]):
        radius = min(line.radius, math.dist(before, corner) / 2, math.dist(corner, after) / 2)
        yield towards(corner, before, radius), corner, towards(corner, after, radius)


def curve_of(line: Polyline) -> list[Point]:
    """Return a line as cubic Bézier pieces: its start, and then three points for each."""
    curve = [line.points[0]]
    for enters, corner, leaves in bends(line):
        curve += curve[-1], enters, enters, corner, corner, leaves
    return [*curve, curve[-1], line.points[-1], line.points[-1]]
