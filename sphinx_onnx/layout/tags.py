"""Where the circle of each tag sits on its reader's outline."""

import collections
import itertools

from sphinx_onnx.diagram.diagram import TAG_RADIUS, Diagram
from sphinx_onnx.layout.sheet import Geometry, Rect, Sheet, around, spanning

_POINTER = 20.0  # at most, from a tag's source to its letter
_OUTSIDE = 2.0  # how far a circle's centre is from the outline, so that it covers no text


def _pull_close(sheet: Sheet, pointer: int, letter: str) -> None:
    """Move a tag's letter up its line to its source, if a tall neighbour has pushed it away."""
    start, *_, stop = way = sheet.routes[pointer]
    if len(way) == 2 and (spare := stop[1] - start[1] - _POINTER) > 0:
        sheet.rects[letter] = sheet.rects[letter].moved(0, -spare)
        sheet.routes[pointer] = [start, (stop[0], stop[1] - spare)]


def with_tags(diagram: Diagram, geometry: Geometry) -> Geometry:
    """Return the geometry with a label for each tag, on the freest side of its box."""
    readers: dict[str, list[int]] = collections.defaultdict(list)
    for number, edge in enumerate(diagram.edges):
        if edge.tag:
            readers[edge.target].append(number)
    if not readers:
        return geometry
    sheet = geometry.sheet.shifted(0, 0)  # a copy, as equal diagrams share a geometry
    for number, edge in enumerate(diagram.edges):
        if edge.kind == "pointer":
            _pull_close(sheet, number, edge.target)
    pieces = (piece for route in sheet.routes.values() for piece in itertools.pairwise(route))
    taken = [*(spanning(*piece).grown(2.5) for piece in pieces), *sheet.labels.values()]
    signs = {box.id for box in diagram.boxes if box.sign}
    for box, numbers in readers.items():
        rect = sheet.rects[box].grown(3 * (box in signs))
        steps = [2 * TAG_RADIUS * k - TAG_RADIUS * (len(numbers) - 1) for k in range(len(numbers))]
        rows = (
            *(
                [(x, rect.middle[1] + step) for step in steps]
                for x in (rect.left - _OUTSIDE, rect.right + _OUTSIDE)
            ),
            *(
                [(rect.left + 8 - steps[0] + step, y) for step in steps]
                for y in (rect.bottom + _OUTSIDE, rect.top - _OUTSIDE)
            ),
        )
        sides = ([spanning(centre, centre).grown(TAG_RADIUS) for centre in row] for row in rows)
        circles = min(sides, key=lambda side: sum(map(around(side).meets, taken)))
        sheet.labels |= {("tag", number): circle for number, circle in zip(numbers, circles)}
        taken += circles
    left, top, right, bottom = around([sheet.extent(), Rect(0, 0, *geometry[:2])])
    return Geometry(right - left, bottom - top, sheet.shifted(-left, -top))
