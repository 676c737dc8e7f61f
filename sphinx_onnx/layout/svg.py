"""Write a laid-out Diagram as SVG.

Each text states its length, so it stays in its box whatever font the reader has. There are
no ids, so a page can hold the same figure twice.
"""

import html
import math
from collections.abc import Iterator, Sequence

from sphinx_onnx.diagnostics import printable
from sphinx_onnx.figures import diagram as shapes
from sphinx_onnx.figures import metrics
from sphinx_onnx.figures.diagram import Box, Diagram, Edge, Row, Span
from sphinx_onnx.layout import palette
from sphinx_onnx.layout.dot import note_rows
from sphinx_onnx.layout.geometry import MARGIN, NOTES_GAP, Geometry, Point, Rect, Route, page_size
from sphinx_onnx.layout.placement import Placer


def _n(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0")


def _points(points: Sequence[Point]) -> str:
    return " ".join(f"{_n(x)},{_n(y)}" for x, y in points)


def _escaped(text: str) -> str:
    return html.escape(printable(text))


def _rect(rect: Rect, attributes: str) -> str:
    size = f'width="{_n(rect.right - rect.left)}" height="{_n(rect.bottom - rect.top)}"'
    return f'<rect x="{_n(rect.left)}" y="{_n(rect.top)}" {size} {attributes}/>'


def _runs(row: Row) -> list[Span]:
    runs: list[Span] = []
    for span in row:
        joins = runs and runs[-1].role == span.role
        runs.append(Span(runs.pop().text + span.text, span.role) if joins else span)
    return runs


def _text(rows: Sequence[Row], left: float, top: float, box: Box | None = None) -> Iterator[str]:
    for row in rows:
        top += shapes.row_height(row)
        x = left
        for span in _runs(row):
            core = Span(span.text.strip(" "), span.role)
            indent = shapes.span_width(Span(" " * (len(span.text) - len(span.text.lstrip(" "))), span.role))
            if core.text:
                colour = palette.text_colour(span, box)
                bold = ' font-weight="bold"' * shapes.is_bold(span)
                yield (
                    f'<text class="ox-{colour}" x="{_n(x + indent)}" y="{_n(top - 3.1)}" '
                    f'font-size="{_n(shapes.font_size(span))}"{bold} fill="{palette.light(colour)}" '
                    f'textLength="{_n(shapes.span_width(core))}" lengthAdjust="spacingAndGlyphs">'
                    f"{_escaped(core.text).replace('  ', '&#160; ')}</text>"
                )
            x += shapes.span_width(span)


def _outline(box: Box, rect: Rect) -> Iterator[str]:
    hue = palette.hue_of(box)
    stroke = palette.light("highlight" if box.mark == "highlight" else hue)
    height = rect.bottom - rect.top
    radius = min(11, height / 2) if box.kind in ("input", "output") else 0 if box.kind == "weight" else 4
    look = f'rx="{_n(7 if box.kind == "frame" else radius)}" fill="{palette.fill(box)}" stroke="{stroke}"'
    if box.repeat > 1 and box.kind != "frame":  # a stack of cards
        yield _rect(Rect(*(side + 2.5 for side in rect)), f'{look} stroke-width=".8"')
    look += f' stroke-width="{2.2 if box.mark else 1.5 if box.opens else 0.9}"'
    if box.dashed:
        look += ' stroke-dasharray="4 2.5"'
    elif box.kind == "frame" and box.repeat == 1 and not box.mark:
        look += ' stroke-opacity=".45"'
    yield _rect(rect, look)
    if box.opens:
        corner = _points([(rect.right - 11.5, rect.top + 9.5)])
        yield f'<path class="ox-more" d="M{corner}h6m-3,-3v6" stroke="{palette.light(hue)}" stroke-width="1.3"/>'


def _box(box: Box, rect: Rect, with_text: bool) -> str:
    classes = f"ox-box ox-is-{box.kind} ox-{palette.hue_of(box)}" + " ox-marked" * (box.mark == "highlight")
    tint = round(100 * palette.tint_of(box))
    style = f' style="--ox-tint:{tint}%"' * (tint != 10)
    parts = list(_outline(box, rect))
    if with_text:
        spare = rect.right - rect.left - 11 * box.opens - shapes.text_size(box.rows)[0]
        parts += _text(box.rows, rect.left + spare / 2, rect.top + shapes.PADDING_Y, box)
    return f'<g class="{classes}" data-id="{box.id}"{style}>{"".join(parts)}</g>'


def _straight(source: Rect, target: Rect) -> Route:
    """Graphviz now and then finds no route. A missing edge would be a false picture."""
    start = ((source.left + source.right) / 2, source.bottom)
    tip = ((target.left + target.right) / 2, target.top)
    back = 6 / (math.dist(start, tip) or 1)
    end = (tip[0] + (start[0] - tip[0]) * back, tip[1] + (start[1] - tip[1]) * back)
    return Route([start, start, end, end], tip, None)


def _edge(edge: Edge, route: Route, placer: Placer) -> str:
    colour = palette.light(edge.mark or "line")
    dashes = "1 2.5" if edge.dotted else "4 2.5" if edge.kind == "carry" else ""
    look = f'stroke="{colour}" stroke-width="{2 if edge.mark == "highlight" else 1}"'
    look += f' stroke-dasharray="{dashes}"' * bool(dashes)
    (x, y), (tip_x, tip_y) = route.curve[-1], route.tip
    scale = 2.4 / (math.dist((x, y), route.tip) or 1)
    dx, dy = (tip_y - y) * scale, (x - tip_x) * scale
    parts = [
        f'<path d="M{_points(route.curve[:1])}C{_points(route.curve[1:])}" fill="none" {look}/>',
        f'<polygon points="{_points([route.tip, (x + dx, y + dy), (x - dx, y - dy)])}" fill="{colour}"/>',
    ]
    for text, end, towards in ((edge.head, route.tip, (x, y)), (edge.tail, route.curve[0], route.curve[2])):
        if text:
            place = placer.port(end, towards, shapes.span_width(Span(text)))
            parts += _text([(Span(text),)], place.left, place.top - 1.3)
    if edge.label:
        width, height = shapes.text_size(rows := [(Span(edge.label),)])
        x, y = route.label or route.curve[len(route.curve) // 2]
        parts += _text(rows, x - width / 2 + 1, y - height / 2)
    ends = f'data-from="{edge.source}" data-to="{edge.target}"'
    return f'<g class="ox-edge ox-{edge.mark or "line"}" {ends}>{"".join(parts)}</g>'


def write_svg(diagram: Diagram, geometry: Geometry) -> str:
    rects = geometry.rects
    frames = [box for box in diagram.boxes if box.kind == "frame" and box.id in rects]
    solid = [box for box in diagram.boxes if box.kind != "frame"]
    placer = Placer(geometry, (box.id for box in solid))
    parts = [_box(frame, rects[frame.id], with_text=False) for frame in frames]
    titles = []
    for frame in frames:
        place = placer.title(rects[frame.id], *shapes.text_size(frame.rows))
        text = "".join(_text(frame.rows, place.left + 2, place.top, frame))
        backing = _rect(place, f'fill="{palette.fill(frame)}" fill-opacity=".8"')
        titles.append(f'<g class="ox-title ox-{palette.hue_of(frame)}" data-id="{frame.id}">{backing}{text}</g>')
    for number, edge in enumerate(diagram.edges):
        if edge.drawn:
            route = geometry.routes.get(number) or _straight(rects[edge.source], rects[edge.target])
            parts.append(_edge(edge, route, placer))
    parts += (*titles, *(_box(box, rects[box.id], with_text=True) for box in solid))
    top = geometry.height + NOTES_GAP
    for row in note_rows(diagram, geometry.width):
        parts += _text([row], (geometry.width - shapes.row_width(row)) / 2, top)
        top += shapes.row_height(row)
    width, height = page_size(diagram, geometry)
    left = (geometry.width - width) / 2
    paper = _rect(Rect(left, -MARGIN, left + width, height - MARGIN), 'class="ox-page" fill="#ffffff"')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="ox-svg" width="{_n(width)}pt" height="{_n(height)}pt" '
        f'viewBox="{_n(left)} {_n(-MARGIN)} {_n(width)} {_n(height)}" role="img" aria-label="{_escaped(diagram.alt)}" '
        f'font-family="{",".join(metrics.FONTS)},sans-serif">{paper}{"".join(parts)}</svg>'
    )
