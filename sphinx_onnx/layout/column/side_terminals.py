"""Side inputs and outputs, such as a cache, stand beside the one box that they belong to."""

import collections
import itertools

from sphinx_onnx.diagram.diagram import Diagram
from sphinx_onnx.layout.column.graph import ColumnGraph
from sphinx_onnx.layout.sheet import Point, Rect, Sheet, corners_of, spanning

_MOST = 4  # beside one box
_GAP, _BETWEEN, _TRACK = 16.0, 5.0, 5.0


def find(diagram: Diagram) -> dict[str, list[int]]:
    """Return, by box, its edges to and from the terminals that can stand beside it."""
    boxes = {box.id: box for box in diagram.boxes}
    edges = {number: edge for number, edge in enumerate(diagram.edges) if edge.drawn}
    degree = collections.Counter(
        end for edge in edges.values() for end in (edge.source, edge.target)
    )
    found: dict[str, list[int]] = collections.defaultdict(list)
    flow = [edge for edge in edges.values() if edge.kind != "carry"]
    fed = {e.target for e in flow if boxes[e.source].kind != "input"}
    read = {e.source for e in flow if boxes[e.target].kind != "output"}
    for number, edge in edges.items():
        for terminal, host, busy in (
            (edge.source, edge.target, fed),
            (edge.target, edge.source, read),
        ):
            is_lone = boxes[terminal].kind in ("input", "output") and degree[terminal] == 1
            is_lone &= not boxes[terminal].beside
            is_framed = boxes[host].parent and not boxes[terminal].parent
            is_plain = not (edge.head or edge.tail or boxes[host].sign)
            if is_lone and is_framed and is_plain and host in busy and boxes[host].kind != "frame":
                found[host].append(number)
    return {host: numbers for host, numbers in found.items() if len(numbers) <= _MOST}


def terminal_of(diagram: Diagram, host: str, number: int) -> str:
    """Return the box at the other end of an edge of `host`."""
    edge = diagram.edges[number]
    return edge.target if edge.source == host else edge.source


def place(graph: ColumnGraph, sheet: Sheet, host: str, numbers: list[int]) -> bool:
    """Put the terminals of these edges at the right of their box, if the way there is free.

    Return whether it was. Otherwise the sheet is unchanged.
    """
    diagram, rect = graph.diagram, sheet.rects[host]
    boxes = {box.id: box for box in diagram.boxes}
    ends = [points[end] for points in sheet.routes.values() for end in (0, -1)]
    top = max(
        [rect.top, *(y for x, y in ends if abs(x - rect.right) < 1 and rect.top < y < rect.bottom)]
    )
    solid = [r for box, r in sheet.rects.items() if box not in graph.lineage[host]]
    way = Rect(rect.right, top, float("inf"), rect.bottom)
    if any(way.meets(other) for other in (*solid, *sheet.labels.values())):
        return False
    names = [terminal_of(diagram, host, number) for number in numbers]
    extents = [graph.extent(boxes[name].size) for name in names]
    heights = [top + (rect.bottom - top) * (k + 1) / (len(names) + 1) for k in range(len(names))]
    first = heights[0] - extents[0][1] / 2
    band = Rect(
        rect.right, first - _BETWEEN, float("inf"), first + sum(e[1] + _BETWEEN for e in extents)
    )
    pieces = (spanning(*two) for way in sheet.routes.values() for two in itertools.pairwise(way))
    lines = (Rect(piece.left, piece.top - 1, piece.right, piece.bottom + 1) for piece in pieces)
    others = (*sheet.rects.values(), *sheet.labels.values(), *lines)
    clear = max([rect.right, *(other.right for other in others if band.meets(other))])
    left = clear + _GAP + _TRACK * (len(names) - 1)
    for position, (name, number, (across, along), y) in enumerate(
        zip(names, numbers, extents, heights)
    ):
        sheet.rects[name] = Rect(left, first, left + across, first + along)
        x, middle = left - _GAP / 2 - _TRACK * position, first + along / 2
        points: list[Point] = [(rect.right, y), (x, y), (x, middle), (left, middle)]
        sheet.routes[number] = corners_of(
            points if diagram.edges[number].source == host else points[::-1]
        )
        first += along + _BETWEEN
    return True
