"""Write a laid-out Diagram as SVG.

Each text states its length, so it stays in its box whatever font the reader has. There are
no ids, so a page can hold the same figure twice.
"""

import html
import math
from collections.abc import Iterator, Sequence

from sphinx_onnx.diagnostics import printable
from sphinx_onnx.drawing import diagram as shapes
from sphinx_onnx.drawing import metrics, palette
from sphinx_onnx.drawing.diagram import Box, Diagram, Edge, Row, Text
from sphinx_onnx.drawing.geometry import MARGIN, NOTES_GAP, Geometry, Point, Rect, Route, page_size
from sphinx_onnx.drawing.placement import LabelPlacer


def _n(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0")


def _points(points: Sequence[Point]) -> str:
    return " ".join(f"{_n(x)},{_n(y)}" for x, y in points)


def _tag(name: str, *content: str, **attributes: str | float | None) -> str:
    """Write an element. An attribute that is None is left out; `_` in a name stands for `-`."""
    written = "".join(
        f' {key.strip("_").replace("_", "-")}="{value if isinstance(value, str) else _n(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return f"<{name}{written}>{''.join(content)}</{name}>" if content else f"<{name}{written}/>"


def _escaped(text: str) -> str:
    return html.escape(printable(text))


def _rect(rect: Rect, **look: str | float | None) -> str:
    width, height = rect.right - rect.left, rect.bottom - rect.top
    return _tag("rect", x=rect.left, y=rect.top, width=width, height=height, **look)


def _runs(row: Row) -> list[Text]:
    runs: list[Text] = []
    for run in row:
        joins = runs and runs[-1].looks_like(run)
        runs.append(run.saying(runs.pop().text + run.text) if joins else run)
    return runs


def _text(rows: Sequence[Row], left: float, top: float, box: Box | None = None) -> Iterator[str]:
    for row in rows:
        top += shapes.row_height(row)
        x = left
        for run in _runs(row):
            core = run.saying(run.text.strip(" "))
            indent = shapes.text_width(
                run.saying(" " * (len(run.text) - len(run.text.lstrip(" "))))
            )
            if core.text:
                colour = palette.text_colour(run, box)
                yield _tag(
                    "text",
                    _escaped(core.text).replace("  ", "&#160; "),
                    class_=f"ox-{colour}",
                    x=x + indent,
                    y=top - 3.1,
                    font_size=shapes.font_size(run),
                    font_weight="bold" if shapes.is_bold(run) else None,
                    fill=palette.light(colour),
                    textLength=shapes.text_width(core),
                    lengthAdjust="spacingAndGlyphs",
                )
            x += shapes.text_width(run)


def _outline(box: Box, rect: Rect) -> Iterator[str]:
    hue = palette.light(palette.hue_of(box))
    pill = min(11, (rect.bottom - rect.top) / 2)
    look: dict[str, str | float] = {
        "rx": {"input": pill, "output": pill, "weight": 0, "frame": 7}.get(box.kind, 4),
        "fill": palette.fill(box),
        "stroke": palette.light("highlight") if box.mark == "highlight" else hue,
    }
    if box.repeat > 1 and box.kind != "frame":  # a stack of cards
        yield _rect(Rect(*(side + 2.5 for side in rect)), stroke_width=0.8, **look)
    is_faint = box.kind == "frame" and box.repeat == 1 and not (box.mark or box.dashed)
    yield _rect(
        rect,
        stroke_width=2.2 if box.mark else 1.5 if box.opens else 0.9,
        stroke_dasharray="4 2.5" if box.dashed else None,
        stroke_opacity=0.5 if is_faint else None,
        **look,
    )
    if box.opens:
        x, y = rect.right - 8.5, rect.top + 9.5
        plus = f"M{_points([(x - 3, y), (x + 3, y), (x, y), (x, y - 3), (x, y + 3)])}"
        yield _tag("path", class_="ox-more", d=plus, fill="none", stroke=hue, stroke_width=1.3)


def _box(box: Box, rect: Rect, with_text: bool) -> str:
    classes = f"ox-box ox-is-{box.kind} ox-{palette.hue_of(box)}"
    if box.mark == "highlight":
        classes += " ox-marked"
    tint = round(100 * palette.tint_of(box))
    parts = list(_outline(box, rect))
    if with_text:
        spare = rect.right - rect.left - 11 * box.opens - shapes.text_size(box.rows)[0]
        parts += _text(box.rows, rect.left + spare / 2, rect.top + shapes.PADDING_Y, box)
    style = None if tint == 10 else f"--ox-tint:{tint}%"
    return _tag("g", *parts, class_=classes, data_id=box.id, style=style)


def _straight(source: Rect, target: Rect) -> Route:
    """Graphviz now and then finds no route. A missing edge would be a false picture."""
    start = ((source.left + source.right) / 2, source.bottom)
    tip = ((target.left + target.right) / 2, target.top)
    back = 6 / (math.dist(start, tip) or 1)
    end = (tip[0] + (start[0] - tip[0]) * back, tip[1] + (start[1] - tip[1]) * back)
    return Route([start, start, end, end], tip, None)


def _edge(edge: Edge, route: Route, placer: LabelPlacer) -> str:
    colour = palette.light(edge.mark or "line")
    (x, y), (tip_x, tip_y) = route.curve[-1], route.tip
    scale = 2.4 / (math.dist((x, y), route.tip) or 1)
    dx, dy = (tip_y - y) * scale, (x - tip_x) * scale
    parts = [
        _tag(
            "path",
            d=f"M{_points(route.curve[:1])}C{_points(route.curve[1:])}",
            fill="none",
            stroke=colour,
            stroke_width=2 if edge.mark == "highlight" else None,
            stroke_dasharray="1 2.5" if edge.dotted else "4 2.5" if edge.kind == "carry" else None,
        ),
        _tag(
            "polygon", points=_points([route.tip, (x + dx, y + dy), (x - dx, y - dy)]), fill=colour
        ),
    ]
    for text, end, towards in (
        (edge.head, route.tip, (x, y)),
        (edge.tail, route.curve[0], route.curve[2]),
    ):
        if text:
            place = placer.port(end, towards, shapes.text_width(Text(text)))
            parts += _text([(Text(text),)], place.left, place.top - 1.3)
    if edge.label and route.label:
        width, height = shapes.text_size(rows := [(Text(edge.label),)])
        parts += _text(rows, route.label[0] - width / 2 + 1, route.label[1] - height / 2)
    elif edge.label:
        rows = [(Text(word),) for word in edge.label.split()]
        place = placer.branch(route, *shapes.text_size(rows))
        for number, row in enumerate(rows):
            is_left = place.right < route.curve[0][0]
            left = place.right - shapes.row_width(row) if is_left else place.left
            parts += _text([row], left, place.top - 2 + 9.5 * number)
    classes = f"ox-edge ox-{edge.mark or 'line'}"
    return _tag("g", *parts, class_=classes, data_from=edge.source, data_to=edge.target)


def write_svg(diagram: Diagram, geometry: Geometry) -> str:
    rects = geometry.rects
    frames = [box for box in diagram.boxes if box.kind == "frame" and box.id in rects]
    solid = [box for box in diagram.boxes if box.kind != "frame"]
    placer = LabelPlacer(geometry, (box.id for box in solid))
    parts = [_box(frame, rects[frame.id], with_text=False) for frame in frames]
    titles = []
    for frame in frames:
        place = placer.title(rects[frame.id], *shapes.text_size(frame.rows))
        text = "".join(_text(frame.rows, place.left + 2, place.top, frame))
        backing = _rect(place, fill=palette.fill(frame), fill_opacity=0.8)
        classes = f"ox-title ox-{palette.hue_of(frame)}"
        titles.append(_tag("g", backing, text, class_=classes, data_id=frame.id))
    for number, edge in enumerate(diagram.edges):
        if edge.drawn:
            route = geometry.routes.get(number) or _straight(rects[edge.source], rects[edge.target])
            parts.append(_edge(edge, route, placer))
    parts += (*titles, *(_box(box, rects[box.id], with_text=True) for box in solid))
    top = geometry.height + NOTES_GAP
    for row in shapes.note_rows(diagram.notes, geometry.width):
        parts += _text([row], (geometry.width - shapes.row_width(row)) / 2, top)
        top += shapes.row_height(row)
    width, height = page_size(diagram, geometry)
    left = (geometry.width - width) / 2
    return _tag(
        "svg",
        _rect(Rect(left, -MARGIN, left + width, height - MARGIN), class_="ox-page", fill="#ffffff"),
        *parts,
        xmlns="http://www.w3.org/2000/svg",
        class_="ox-svg",
        width=f"{_n(width)}pt",
        height=f"{_n(height)}pt",
        viewBox=" ".join(map(_n, (left, -MARGIN, width, height))),
        role="img",
        font_family=",".join((*metrics.FONTS, "sans-serif")),
    )
