"""Write a laid-out Diagram as SVG.

Each text states its length, so it stays in its box whatever font the reader has. There are
no ids, so a page can hold the same figure twice.
"""

import functools
import html
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

from sphinx_onnx.diagnostics import printable
from sphinx_onnx.drawing import diagram as shapes
from sphinx_onnx.drawing import metrics, palette
from sphinx_onnx.drawing.diagram import Box, Diagram, Edge, Row, Text
from sphinx_onnx.layout.column.frames import TITLE_INSET
from sphinx_onnx.layout.geometry import MARGIN, NOTES_GAP, Geometry, page_size, room_above
from sphinx_onnx.layout.sheet import Point, Rect

_CORNER = 5.0
_ARROW, _ARROW_HALF = 5.5, 2.3


@functools.lru_cache(maxsize=20_000)
def _n(value: float) -> str:
    return f"{value + 0.0:.1f}".removesuffix(".0")  # -0.0 and 0.0 share a cache entry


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


def _text(
    theme: str,
    rows: Sequence[Row],
    left: float,
    top: float,
    box: Box | None = None,
    right: float = 0,
) -> Iterator[str]:
    """An aside ends at `right`, if that leaves it room."""
    for row in rows:
        top += shapes.row_height(row)
        x = left
        for run in _runs(row):
            if run.role == "aside":
                x = max(x, right - shapes.text_width(run))
            core = run.saying(run.text.strip(" "))
            indent = shapes.text_width(
                run.saying(" " * (len(run.text) - len(run.text.lstrip(" "))))
            )
            colour = palette.text_colour(run, box)
            if run.length and run.hue:
                end, high, low = x + run.length, top - 9.3, top - 3.1
                corners = _points([(x, high), (end, high), (end, low), (x, low)])
                fill = palette.colour(colour, theme)
                yield _tag("polygon", class_=f"ox-{colour}", points=corners, fill=fill)
            elif core.text:
                yield _tag(
                    "text",
                    _escaped(core.text).replace("  ", "&#160; "),
                    class_=f"ox-{colour}",
                    x=x + indent,
                    y=top - 3.1,
                    font_size=shapes.font_size(run),
                    font_weight="bold" if shapes.is_bold(run) else None,
                    fill=palette.colour(colour, theme),
                    textLength=shapes.text_width(core),
                    lengthAdjust="spacingAndGlyphs",
                )
            x += shapes.text_width(run)


def _outline(theme: str, box: Box, rect: Rect) -> Iterator[str]:
    hue = palette.colour(palette.hue_of(box), theme)
    pill = min(11, (rect.bottom - rect.top) / 2)
    radii = {"input": pill, "output": pill, "weight": 0, "frame": 7}
    look: dict[str, str | float] = {
        "rx": pill if box.sign else 7 if box.is_card else radii.get(box.kind, 4),
        "fill": palette.fill(box, theme),
        "stroke": palette.colour("highlight", theme) if box.mark == "highlight" else hue,
    }
    if box.repeat > 1 and box.kind != "frame":  # a stack of cards
        yield _rect(Rect(*(side + 2.5 for side in rect)), stroke_width=0.8, **look)
    is_faint = box.kind == "frame" and box.repeat == 1 and not (box.mark or box.dashed)
    is_faint &= not box.is_firm
    yield _rect(
        rect,
        stroke_width=2.2 if box.mark else 1.5 if box.opens or box.is_firm else 0.9,
        stroke_dasharray="4 2.5" if box.dashed else None,
        stroke_opacity=0.5 if is_faint else None,
        **look,
    )
    if box.sign:
        x, y = (rect.left + rect.right) / 2, (rect.top + rect.bottom) / 2
        arms = [(4, 0), (0, 4)] if box.sign == "⊕" else [(3, 3), (3, -3)]
        ends = [(x + way * dx, y + way * dy) for dx, dy in arms for way in (-1, 1, 0)]
        ink = palette.colour("ink", theme)
        yield _tag(
            "path",
            class_="ox-sign",
            d=f"M{_points(ends[:1])}L{_points(ends[1:])}",
            fill="none",
            stroke=ink,
        )
    elif box.opens:
        x, y = rect.right - 8.5, rect.top + 9.5
        plus = f"M{_points([(x - 3, y)])}L{_points([(x + 3, y), (x, y), (x, y - 3), (x, y + 3)])}"
        yield _tag("path", class_="ox-more", d=plus, fill="none", stroke=hue, stroke_width=1.3)


def _box(theme: str, box: Box, rect: Rect, with_text: bool) -> str:
    classes = f"ox-box ox-is-{box.kind} ox-{palette.hue_of(box)}"
    if box.mark == "highlight":
        classes += " ox-marked"
    if (tint := round(100 * palette.tint_of(box))) != 10:
        classes += f" ox-tint-{tint}"
    parts = list(_outline(theme, box, rect))
    if with_text and not box.sign:
        right = rect.right - shapes.PADDING_X - (shapes.OPENER if box.opens else 0)
        top = rect.top + shapes.PADDING_Y
        if box.kind in ("input", "output") and not box.is_card:
            top = (rect.top + rect.bottom - shapes.text_size(box.rows)[1]) / 2
            for row in box.rows:
                parts += _text(
                    theme, [row], (rect.left + rect.right - shapes.row_width(row)) / 2, top, box
                )
                top += shapes.row_height(row)
        else:
            parts += _text(theme, box.rows, rect.left + shapes.PADDING_X, top, box, right)
    return _tag("g", *parts, class_=classes, data_id=box.id)


def _leader(theme: str, box: Rect, note: Rect) -> str:
    """Join a note to its box, which is on its left or above it."""
    x, y = (box.left + box.right) / 2, (box.top + box.bottom) / 2
    if note.left > box.right:
        line = Rect(box.right, y - 0.5, note.left - 1, y + 0.5)
    else:
        line = Rect(x - 0.5, box.bottom, x + 0.5, note.top)
    corners = [line[:2], (line.right, line.top), line[2:], (line.left, line.bottom)]
    fill = palette.colour("note", theme)
    return _tag("polygon", class_="ox-note", points=_points(corners), fill=fill)


def _towards(start: Point, end: Point, distance: float) -> Point:
    share = distance / (math.dist(start, end) or 1)
    return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share


def _rounded(corners: Sequence[Point]) -> str:
    path = f"M{_points(corners[:1])}"
    for before, corner, after in zip(corners, corners[1:], corners[2:]):
        radius = min(_CORNER, math.dist(before, corner) / 2, math.dist(corner, after) / 2)
        enters, leaves = (_towards(corner, end, radius) for end in (before, after))
        path += f"L{_points([enters])}Q{_points([corner, leaves])}"
    return f"{path}L{_points(corners[-1:])}"


def _edge(theme: str, edge: Edge, corners: Sequence[Point], labels: Iterable[str]) -> str:
    colour = palette.colour(edge.mark or "line", theme)
    tip = corners[-1]
    x, y = _towards(tip, corners[-2], _ARROW)
    dx, dy = ((tip[1] - y) * _ARROW_HALF / _ARROW, (x - tip[0]) * _ARROW_HALF / _ARROW)
    line = _tag(
        "path",
        d=_rounded(
            [*corners[:-1], _towards(tip, corners[-2], min(_ARROW, math.dist(*corners[-2:])))]
        ),
        fill="none",
        stroke=colour,
        stroke_width=2 if edge.mark == "highlight" else None,
        stroke_dasharray="1 2.5" if edge.dotted else "4 2.5" if edge.kind == "carry" else None,
    )
    head = _tag("polygon", points=_points([tip, (x + dx, y + dy), (x - dx, y - dy)]), fill=colour)
    classes = f"ox-edge ox-{edge.mark or 'line'}"
    return _tag(
        "g", line, head, *labels, class_=classes, data_from=edge.source, data_to=edge.target
    )


def write_svg(diagram: Diagram, geometry: Geometry, theme: str = "light", scale: float = 1) -> str:
    sheet = geometry.sheet
    frames = [box for box in diagram.boxes if box.kind == "frame"]
    solid = [box for box in diagram.boxes if box.kind != "frame"]
    parts = [_box(theme, frame, sheet.rects[frame.id], with_text=False) for frame in frames]
    for number, corners in sorted(
        sheet.routes.items(), key=lambda r: (bool(diagram.edges[r[0]].mark), r[0])
    ):
        edge = diagram.edges[number]
        labels = (
            _text(theme, [(Text(text),)], place.left + 1, place.top)
            for end, text in (("head", edge.head), ("tail", edge.tail))
            if (place := sheet.labels.get((end, number)))
        )
        parts.append(_edge(theme, edge, corners, itertools.chain(*labels)))
    for frame in frames:
        left, top, *_ = sheet.rects[frame.id]
        text = _text(theme, frame.rows, left + TITLE_INSET[0], top + TITLE_INSET[1], frame)
        parts.append(
            _tag("g", *text, class_=f"ox-title ox-{palette.hue_of(frame)}", data_id=frame.id)
        )
    for box in solid:
        parts.append(_box(theme, box, sheet.rects[box.id], with_text=True))
        if place := sheet.labels.get(("caption", box.id)):
            parts += _text(theme, box.caption, place.left + 1, place.top)
        if place := sheet.labels.get(("note", box.id)):
            parts.append(_leader(theme, sheet.rects[box.id], place))
            parts += _text(theme, box.beside, place.left + 1, place.top)
    top = geometry.height + NOTES_GAP
    for row in shapes.note_rows(diagram.notes, geometry.width):
        parts += _text(theme, [row], (geometry.width - shapes.row_width(row)) / 2, top)
        top += shapes.row_height(row)
    width, height = page_size(diagram, geometry)
    left = (geometry.width - width) / 2
    heading = shapes.heading_rows(diagram.heading, geometry.width)
    top = -MARGIN - room_above(heading)
    parts[:0] = _text(theme, heading, left + MARGIN, top + MARGIN)
    page = Rect(left, top, left + width, top + height)
    return _tag(
        "svg",
        _tag("style", _escaped(palette.system_stylesheet())) if theme == "auto" else "",
        _rect(page, class_="ox-page", fill=palette.colour("paper", theme)),
        *parts,
        xmlns="http://www.w3.org/2000/svg",
        class_="ox-svg",
        data_least=palette.least_width(width),
        width=f"{_n(width * scale)}pt",
        height=f"{_n(height * scale)}pt",
        viewBox=" ".join(map(_n, (left, top, width, height))),
        direction="ltr",
        role="img",
        font_family=",".join((*metrics.FONTS, "sans-serif")),
    )
