"""Routes for the edges between the cells of a grid: level and upright lines that avoid boxes."""

import collections
import functools
import heapq
import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from sphinx_onnx.diagram.diagram import Diagram, Text, text_size
from sphinx_onnx.layout.column.frames import TITLE_INSET
from sphinx_onnx.layout.sheet import Point, Rect, Sheet, corners_of, spanning

STUB = 8.0  # a route runs straight for this long at each end
TRACK = 5.0  # between routes in a gutter
_NEAR = 150.0  # a route turns only this near to its ends, or in a gutter; that bounds the search
_CLEAR = 3.9  # from a box, a text or another line
# What a route pays beside its length: for a bend, and for each point of length in a zone.
_BEND, _SOLID, _ALONG_LINE, _ACROSS_LINE, _IN_FRAME = 25, 10_000, 200, 4, 50
_MOVES = (0, -1), (0, 1), (1, -1), (1, 1)  # along an axis, back or on


class _Zone(NamedTuple):
    """A place to keep out of, with the toll for running level through it, and upright."""

    rect: Rect
    tolls: tuple[float, float]


def route(
    diagram: Diagram, sheet: Sheet, numbers: Sequence[int], spans: Sequence[Sequence[Point]]
) -> None:
    """Add these edges' routes and labels to the sheet. `spans` are those of columns and of rows."""
    if not numbers:
        return
    solids = list(sheet.labels.values())
    frames = [sheet.rects[box.id] for box in diagram.boxes if box.kind == "frame"]
    for box in diagram.boxes:
        rect = sheet.rects[box.id]
        if box.kind == "frame":  # only its title is solid
            rect = Rect(0, 0, *box.title_size).moved(*rect[:2]).moved(*TITLE_INSET)
        solids.append(rect)
    sides = [
        {
            rect[axis + far] + (STUB if far else -STUB)
            for rect in (*solids, *frames)
            for far in (0, 2)
        }
        for axis in (0, 1)
    ]
    tracks = [
        {
            before[1] + STUB + TRACK * track
            for before, after in itertools.pairwise(spans[axis])
            for track in range(int((after[0] - before[1] - 2 * STUB) / TRACK) + 1)
        }
        | {min(sides[axis]), max(sides[axis])}
        for axis in (0, 1)
    ]
    borders = [[(a, b), (c, b), (c, d), (a, d), (a, b)] for a, b, c, d in frames]

    def slant(number: int) -> float:
        edge = diagram.edges[number]
        (x, y), (far_x, far_y) = sheet.rects[edge.source].middle, sheet.rects[edge.target].middle
        return min(abs(x - far_x), abs(y - far_y))

    leaving = collections.Counter(
        diagram.edges[number].source for number in sheet.routes.keys() | numbers
    )

    def line_of(number: int) -> Hashable:
        """Edges may share a line if they fork from one box, or else if they only join at one."""
        edge = diagram.edges[number]
        may_join = leaving[edge.source] == 1 and not (edge.head or edge.mark or edge.dotted)
        return edge.target if may_join else edge.bundle(True)

    wall, line_zone = functools.cache(_wall), functools.cache(_line_zone)

    def zones_for(line: Hashable) -> list[_Zone]:
        others = [way for number, way in sheet.routes.items() if line_of(number) != line]
        pieces = (piece for way in (*others, *borders) for piece in itertools.pairwise(way))
        return [*map(wall, solids), *itertools.starmap(line_zone, pieces)]

    for number in sorted(numbers, key=slant):  # what can be straight has first choice
        edge = diagram.edges[number]
        ends = sheet.rects[edge.source], sheet.rects[edge.target]
        zones = zones_for(line_of(number))
        zones += (_Zone(f, (_IN_FRAME, _IN_FRAME)) for f in frames if not any(map(f.meets, ends)))
        near = [rect.grown(_NEAR) for rect in ends]
        lines = [
            tracks[k] | {at for at in sides[k] if any(rect[k] < at < rect[k + 2] for rect in near)}
            for k in (0, 1)
        ]
        sheet.routes[number] = corners_of(_cheapest_way(*ends, lines, zones))
    for number in numbers:
        edge, way = diagram.edges[number], sheet.routes[number]
        # A count stands where its edge is still alone.
        ends_first = way[::-1] if edge.head or len(way) == 2 else way
        for end, text, points in (("head", edge.head_label, ends_first), ("tail", edge.tail, way)):
            if text:
                solids.append(_label_place(text, points, zones_for(None)))
                sheet.labels[end, number] = solids[-1]


def _wall(rect: Rect) -> _Zone:
    return _Zone(rect.grown(_CLEAR), (_SOLID, _SOLID))


def _line_zone(start: Point, stop: Point) -> _Zone:
    """Return the zone of a piece of line, which is cheap to cross and dear to run along."""
    tolls = (_ALONG_LINE, _ACROSS_LINE) if start[1] == stop[1] else (_ACROSS_LINE, _ALONG_LINE)
    return _Zone(spanning(start, stop).grown(_CLEAR), tolls)


def _ports(box: Rect, other: Rect) -> Iterator[tuple[Point, Point, int]]:
    """Yield each point where a route may meet a box, the end of its stub, and the stub's axis."""
    for axis, far in itertools.product((0, 1), (0, 2)):
        middle, low, high = box.middle[1 - axis], box[1 - axis] + STUB, box[3 - axis] - STUB
        wishes = other.middle[1 - axis], middle - TRACK, middle + TRACK
        side, out = box[axis + far], box[axis + far] + (STUB if far else -STUB)
        for at in (middle, *(wish for wish in wishes if low <= wish <= high)):
            yield ((at, side), (at, out), 1) if axis else ((side, at), (out, at), 0)


def _cheapest_way(
    source: Rect, target: Rect, lines: Sequence[set[float]], zones: Sequence[_Zone]
) -> list[Point]:
    """Search with A* along the given upright and level lines, and those through the ports."""
    starts, stops = list(_ports(source, target)), list(_ports(target, source))
    grid = [sorted(lines[k] | {stub[k] for _, stub, _ in starts + stops}) for k in (0, 1)]
    places = [{at: k for k, at in enumerate(each)} for each in grid]

    @functools.cache
    def met(axis: int, at: float) -> list[tuple[float, float, float]]:
        return [(r[axis], r[axis + 2], t[axis]) for r, t in zones if r[1 - axis] < at < r[3 - axis]]

    def price(start: Point, stop: Point, axis: int) -> float:
        low, high = start[axis], stop[axis]
        if low > high:
            low, high = high, low
        tolls = 0.0
        for a, b, toll in met(axis, start[1 - axis]):
            if a < high and low < b:
                tolls += (min(high, b) - max(low, a)) * toll
        return high - low + tolls

    def port_price(box: Rect, port: Point, stub: Point, axis: int) -> float:
        clear = (port[0] + stub[0]) / 2, (port[1] + stub[1]) / 2  # of the box's own zone
        # A side needs more room, or arrows into two neighbours would read as one.
        return (
            price(clear, stub if axis else (2 * stub[0] - clear[0], stub[1]), axis)
            + 2 * abs(port[1 - axis] - box.middle[1 - axis])
            + _BEND / 3 * (not axis)
        )

    goal, ends = target.grown(STUB), {stub: (port, axis) for port, stub, axis in stops}
    gaps = [  # from each line to the goal
        {
            at: max(goal[k] - at, at - goal[k + 2], 0)
            for at in (*grid[k], *(p[k] for p, _, _ in stops))
        }
        for k in (0, 1)
    ]
    waiting: list[tuple[float, float, int, tuple[Point, ...]]] = []
    seen: set[tuple[Point, int]] = set()

    def push(cost: float, axis: int, way: tuple[Point, ...]) -> None:
        x, y = way[-1]
        across, down = gaps[0][x], gaps[1][y]
        must_bend = axis >= 0 and (across if axis else down) > 0
        heapq.heappush(waiting, (cost + (across + down) + _BEND * must_bend, cost, axis, way))

    for port, stub, axis in starts:
        push(port_price(source, port, stub, axis), axis, (port, stub))
    while (best := heapq.heappop(waiting))[2] >= 0:  # an axis of -1 marks a whole way
        _, cost, heading, way = best
        if (here := way[-1], heading) in seen:
            continue
        seen.add((here, heading))
        if here in ends:
            port, axis = ends[here]
            last = port_price(target, port, here, axis) + _BEND * (axis != heading)
            push(cost + last, -1, (*way, port))
        for axis, step in _MOVES:
            if 0 <= (k := places[axis][here[axis]] + step) < len(grid[axis]):
                there = (here[0], grid[1][k]) if axis else (grid[0][k], here[1])
                if (there, axis) not in seen:
                    onward = (*way[:-1], there) if axis == heading else (*way, there)
                    push(cost + price(here, there, axis) + _BEND * (axis != heading), axis, onward)
    return list(best[3])


def _label_place(text: str, way: Sequence[Point], zones: Sequence[_Zone]) -> Rect:
    """Return the first place beside a route that is free for a text, or else the freest."""
    width, height = text_size([(Text(text),)])
    middles = [spanning(*piece).middle for piece in itertools.pairwise(way)]
    places = [
        Rect(0, 0, width + 2, height).moved(x + dx, y + dy)
        for x, y in (way[0], *itertools.chain(*zip(middles, way[1:])))
        for dx in (_CLEAR + 1, -_CLEAR - 3 - width, -width / 2)
        for dy in (-_CLEAR - 0.1 - height, _CLEAR + 0.1, -height / 2)
    ]

    def price(place: Rect) -> float:
        return sum(max(tolls) for rect, tolls in zones if rect.meets(place))

    return next(itertools.filterfalse(price, places), None) or min(places, key=price)
