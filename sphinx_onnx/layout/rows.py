"""Cut a figure that runs right into rows, as text is cut into lines. A frame is never cut."""

import bisect
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sphinx_onnx.diagram.arrangement import WrappedRows
from sphinx_onnx.diagram.diagram import Diagram
from sphinx_onnx.layout.sheet import (
    STACK,
    Geometry,
    Point,
    Rect,
    Sheet,
    around,
    corners_of,
    spanning,
)

_MOST_ROWS, _MOST_LINES = 4, 3  # lines that lead from one row to the next
_MOST_CUTS = 28  # that are tried
_TRACK, _CLEARANCE = 6.0, 8.0  # between those lines, and beside them
_HAIRPIN = 40.0  # the widest turn that is one
_COST = 0.06  # of each such line, as a share of the figure's size


class _RowBreak(NamedTuple):
    """A place to cut, with the heights of the lines that pass it, from the top."""

    x: float
    lines: Sequence[float] = ()

    @property
    def breadth(self) -> float:
        """Return the room that its lines take beside a row."""
        return _TRACK * len(self.lines)


def arrange(diagram: Diagram, rows: WrappedRows, whole: Geometry) -> Geometry:
    """Return the geometry `whole`, of one row, in as many as let it be shown largest."""
    cuts = list(_cuts(diagram, whole.sheet))
    cuts = [_RowBreak(0), *cuts[:: len(cuts) // _MOST_CUTS + 1], _RowBreak(whole.width)]
    pieces = [_extent(whole.sheet, *pair) for pair in itertools.pairwise(cuts)]

    @functools.cache
    def row(start: int, stop: int) -> Rect:
        return around(pieces[start:stop])

    def split(chosen: Sequence[int]) -> list[Rect]:
        return [row(*ends) for ends in itertools.pairwise((0, *chosen, len(pieces)))]

    def cost(chosen: Sequence[int]) -> tuple[bool, float]:
        """Return whether it is too large, and its share of the room with the cost of its cuts."""
        rects, breadths = split(chosen), [cuts[at].breadth for at in chosen]
        width = max(rect.right - rect.left for rect in rects) + 2 * max(breadths, default=0)
        height = sum(r.bottom - r.top for r in rects) + sum(b + 2 * _CLEARANCE for b in breadths)
        share = max(width / rows.width, height / rows.height, rows.least_share)
        return share > 1, share * (1 + _COST * sum(breadths) / _TRACK)

    places = range(1, len(pieces))
    best = min((c for n in range(_MOST_ROWS) for c in itertools.combinations(places, n)), key=cost)
    return _stacked(whole.sheet, [cuts[at] for at in best], split(best)) if best else whole


def _cuts(diagram: Diagram, sheet: Sheet) -> Iterator[_RowBreak]:
    """Yield the places just beside boxes that only a few lines pass, between layers."""
    solid = [*sheet.rects.values(), *sheet.labels.values()]
    inner = [sheet.rects[box.id] for box in diagram.boxes if box.nodes]
    steps = [step for route in sheet.routes.values() for step in itertools.pairwise(route)]
    pointers = (n for n, edge in enumerate(diagram.edges) if edge.kind == "pointer")
    solid += (spanning(sheet.routes[n][0], sheet.routes[n][-1]) for n in pointers)
    for x in sorted({round(x) for r in solid for x in (r.left - _CLEARANCE, r.right + STACK + 1)}):
        is_between = any(r.right < x for r in inner) and any(x < r.left for r in inner)
        passing = [(a, b) for a, b in steps if (a[0] < x) != (b[0] < x)]
        lines = sorted({round(a[1], 1) for a, _ in passing})
        is_clear = not any(rect.left <= x <= rect.right for rect in solid)
        is_forward = all(a[0] < b[0] for a, b in passing)
        if is_between and is_clear and is_forward and 0 < len(lines) <= _MOST_LINES:
            yield _RowBreak(x, lines)


def _extent(sheet: Sheet, start: _RowBreak, stop: _RowBreak) -> Rect:
    """Return the rectangle around all that lies between two cuts."""
    corners = (Rect(*point, *point) for route in sheet.routes.values() for point in route)
    every = (*sheet.rects.values(), *sheet.labels.values(), *corners)
    ends = (Rect(cut.x, y, cut.x, y) for cut in (start, stop) for y in cut.lines)
    found = around([*ends, *(rect for rect in every if start.x <= rect.left < stop.x)])
    return found._replace(left=start.x, right=stop.x)


def _stacked(sheet: Sheet, cuts: Sequence[_RowBreak], rows: Sequence[Rect]) -> Geometry:
    """Put the rows under each other, and lead each line that is cut back to the next row."""
    indent, places = max(cut.breadth for cut in cuts), [cut.x for cut in cuts]
    shifts, top = list[Point](), 0.0
    for row, cut in zip(rows, (*cuts, _RowBreak(0))):
        shifts.append((indent - row.left, top - row.top))
        top += row.bottom - row.top + cut.breadth + 2 * _CLEARANCE

    def moved(rect: Rect) -> Rect:
        return rect.moved(*shifts[bisect.bisect(places, rect.left)])

    def way_back(number: int, y: float) -> list[Point]:
        """Return the corners of a line to the next row. The top one goes outside, so none cross."""
        cut, (dx, dy), (_, next_dy) = cuts[number], *shifts[number : number + 2]
        inner = _TRACK * (cut.lines.index(round(y, 1)) + 1)
        outer = cut.breadth + _TRACK - inner
        right, left = cut.x + dx + outer, indent - inner
        under = rows[number].bottom + dy + _CLEARANCE + outer - _TRACK / 2
        return [(right, y + dy), (right, under), (left, under), (left, y + next_dy)]

    def route(points: Sequence[Point]) -> Iterator[Point]:
        at = bisect.bisect(places, points[0][0])
        for (_, before), (x, y) in itertools.pairwise((points[0], *points)):
            while at < bisect.bisect(places, x):
                yield from way_back(at, before)
                at += 1
            yield x + shifts[at][0], y + shifts[at][1]

    stacked = Sheet({box: moved(rect) for box, rect in sheet.rects.items()})
    stacked.labels = {key: moved(rect) for key, rect in sheet.labels.items()}
    solid = [*stacked.rects.values(), *stacked.labels.values()]
    for edge, points in sheet.routes.items():
        stacked.routes[edge] = _without_hairpins(corners_of(route(points)), solid)
    left, top, right, bottom = stacked.extent()
    return Geometry(right - left + STACK, bottom - top + STACK, stacked.shifted(-left, -top))


def _without_hairpins(points: list[Point], solid: Sequence[Rect]) -> list[Point]:
    """Take out each turn where a line goes down and straight back up, or up and back down."""
    for at in range(1, len(points) - 4):
        (x, before), (_, turn), _, (next_x, after) = points[at : at + 4]
        is_hairpin = (turn - before) * (after - turn) < 0 and 0 < next_x - x < _HAIRPIN
        y = min(before, after, key=lambda height: abs(height - turn))
        if is_hairpin and not any(rect.meets(Rect(x, y, next_x, y)) for rect in solid):
            shorter = corners_of([*points[: at + 1], (x, y), (next_x, y), *points[at + 3 :]])
            return _without_hairpins(shorter, solid)
    return points
