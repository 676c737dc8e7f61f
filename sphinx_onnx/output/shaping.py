"""Decide how a diagram looks: its boxes, edges and text become the shapes of a `Picture`."""

import math
from collections.abc import Iterator, Sequence

from sphinx_onnx.diagram import diagram as sizes
from sphinx_onnx.diagram import palette
from sphinx_onnx.diagram.arrangement import Band
from sphinx_onnx.diagram.diagram import Box, Diagram, Row, Text
from sphinx_onnx.layout.column.frames import TITLE_INSET
from sphinx_onnx.layout.geometry import MARGIN, NOTES_GAP, lay_out, measure, room_above
from sphinx_onnx.layout.grid import BAND_MARGIN
from sphinx_onnx.layout.sheet import STACK, Point, Rect, Sheet
from sphinx_onnx.output.picture import (
    Circle,
    Graphic,
    Group,
    Picture,
    Polygon,
    Polyline,
    Rectangle,
    TextSpan,
    towards,
)

_CORNER = 5.0
_ARROW, _ARROW_HALF = 5.5, 2.3


def picture_of(diagram: Diagram) -> Picture:
    """Lay a diagram out and return its picture: frames, then edges, then titles and boxes."""
    inner_width, inner_height, sheet = lay_out(diagram)
    width, height = measure(diagram)
    heading = sizes.heading_rows(diagram.heading, inner_width)
    left, top = (inner_width - width) / 2, -MARGIN - room_above(heading)
    frames = [box for box in diagram.boxes if box.kind == "frame"]
    groups = [Group(list(_text(heading, left + MARGIN, top + MARGIN)))]
    groups += (Group(list(_band(*each))) for each in sheet.bands.items())
    groups += (_box(frame, sheet.rects[frame.id]) for frame in frames)
    for number in sorted(sheet.routes, key=lambda n: (bool(diagram.edges[n].mark), n)):
        groups.append(_edge(diagram, sheet, number))
    for frame in frames:
        x, y, *_ = sheet.rects[frame.id].moved(*TITLE_INSET)
        title = [
            *(shape for key in _keys(frame, x, y + 1.5) for shape in key),
            *_text(frame.rows, x + sizes.KEY_ROOM * len(frame.keys), y, frame),
        ]
        roles = "title", palette.hue_of(frame)
        groups.append(Group(title, roles, [("id", frame.id)], f"{frame.title}: title"))
    for box in (box for box in diagram.boxes if box.kind != "frame"):
        groups += _box(box, sheet.rects[box.id]), Group(list(_around(box, sheet)))
        rect = sheet.rects[box.id]  # keys sit on the outline, so that they need no room
        keys = _keys(box, rect.right - 1 - sizes.KEY_ROOM * len(box.keys), rect.top - 6.5)
        groups += (Group(s, ("key",), [("key", k), ("of", box.id)]) for k, s in zip(box.keys, keys))
    for number, edge in enumerate(diagram.edges):
        if place := sheet.labels.get(("tag", number)):
            ends = ("from", edge.source), ("to", edge.target), ("tag", edge.tag)
            groups.append(Group(_tag(edge.tag, place), ("edge", "is-tag", "tag"), ends))
    notes = sizes.note_rows(diagram.notes, inner_width)
    groups.append(Group(list(_centred(notes, inner_width, inner_height + NOTES_GAP))))
    page = Rect(left, top, left + width, top + height)
    return Picture(groups, page, diagram.alt, colours=diagram.colours)


def _band(band: Band, rect: Rect) -> Iterator[Graphic]:
    """Yield a band's shading and its label."""
    yield Rectangle(rect, 4, "neutral", 0.07, "paper", 0, opacity=0, role="band")
    yield from _text([(Text(word),) for word in band.words], rect.left + BAND_MARGIN, rect.top + 3)


def _letter(letter: str, centre: Point, colour: str) -> TextSpan:
    """Return a bold letter that is centred on a point."""
    length = sizes.text_width(Text(letter, "strong"))
    rise = 3.2 if letter.isupper() else 2.7
    return TextSpan(letter, centre[0] - length / 2, centre[1] + rise, length, 9, True, colour)


def _tag(letter: str, place: Rect) -> list[Graphic]:
    """Return a tag: its letter in a circle."""
    return [
        Circle(place.middle, (place.right - place.left) / 2, "tag"),
        _letter(letter, place.middle, "tag"),
    ]


def _keys(box: Box, left: float, top: float) -> Iterator[list[Graphic]]:
    """Yield a dark square with each letter of a box's insets, in a row from this corner."""
    for position, key in enumerate(box.keys):
        square = Rect(0, 0, sizes.KEY_SIZE, sizes.KEY_SIZE).moved(
            left + position * sizes.KEY_ROOM, top
        )
        yield [_bar(square, "ink"), _letter(key, square.middle, "paper")]


def _runs(row: Row) -> list[Text]:
    """Join neighbouring runs of one style."""
    runs: list[Text] = []
    for run in row:
        joins = runs and runs[-1].looks_like(run)
        runs.append(run.saying(runs.pop().text + run.text) if joins else run)
    return runs


def _text(
    rows: Sequence[Row], left: float, top: float, box: Box | None = None, right: float = 0
) -> Iterator[Graphic]:
    """Set rows from a top left corner. An aside ends at `right`, if that leaves it room."""
    for row in rows:
        top += sizes.row_height(row)
        x, y = left, top - 3.1
        for run in _runs(row):
            if run.role == "aside":
                x = max(x, right - sizes.text_width(run))
            colour = palette.text_colour(run, box)
            if run.length and run.hue:
                yield _bar(Rect(x, top - 9.3, x + run.length, y), colour)
            elif core := run.text.strip(" "):
                indent = sizes.text_width(run.saying(" " * run.text.index(core)))
                style = sizes.font_size(run), sizes.is_bold(run), colour
                yield TextSpan(core, x + indent, y, sizes.text_width(run.saying(core)), *style)
            x += sizes.text_width(run)


def _centred(
    rows: Sequence[Row], span: float, top: float, box: Box | None = None
) -> Iterator[Graphic]:
    """Set each row in the middle between 0 and `span`."""
    for row in rows:
        match list(_text([row], (span - sizes.row_width(row)) / 2, top, box)):
            case [TextSpan() as alone]:
                yield alone._replace(is_centred=True)
            case shapes:
                yield from shapes
        top += sizes.row_height(row)


def _bar(rect: Rect, colour: str) -> Polygon:
    """Return a filled rectangle."""
    left, top, right, bottom = rect
    return Polygon([(left, top), (right, top), (right, bottom), (left, bottom)], colour, colour)


def _outline(box: Box, rect: Rect) -> Iterator[Graphic]:
    """Yield a box's shape, and the sign in it or the plus that says it opens."""
    hue, pill = palette.hue_of(box), min(11, (rect.bottom - rect.top) / 2)
    radii = {"input": pill, "output": pill, "weight": 0, "frame": 7}
    radius = pill if box.sign else 7 if box.is_card else radii.get(box.kind, 4)
    look = radius, hue, palette.tint_of(box), "highlight" if box.mark == "highlight" else hue
    if box.repeat > 1 and box.kind != "frame":  # a stack of cards
        yield Rectangle(rect.moved(STACK, STACK), *look, 0.8)
    is_faint = box.kind == "frame" and not (box.repeat > 1 or box.mark or box.dashed or box.is_firm)
    width = 2.2 if box.mark else 1.5 if box.opens or box.is_firm else 0.9
    yield Rectangle(rect, *look, width, "dashed" if box.dashed else "solid", 0.5 if is_faint else 1)
    if box.sign.isalpha():
        yield _letter(box.sign, rect.middle, "tag")
    elif box.sign.strip():
        x, y = rect.middle
        arms = [(4, 0), (0, 4)] if box.sign == "⊕" else [(3, 3), (3, -3)]
        ends = [(x + way * dx, y + way * dy) for dx, dy in arms for way in (-1, 1, 0)]
        yield Polyline(ends, "ink", role="sign")
    elif box.opens:
        x, y = rect.right - 8.5, rect.top + 9.5
        yield Polyline(
            [(x - 3, y), (x + 3, y), (x, y), (x, y - 3), (x, y + 3)], hue, 1.3, role="more"
        )


def _box(box: Box, rect: Rect) -> Group:
    """Return a box with its text, or a frame without: edges are painted between the two."""
    if box.kind == "tag":
        return Group(_tag(box.sign, rect), ("tag",), [("tag", box.sign)])
    roles = ["box", f"is-{box.kind}", palette.hue_of(box), *["marked"] * (box.mark == "highlight")]
    if (tint := round(100 * palette.tint_of(box))) != 10:
        roles.append(f"tint-{tint}")
    shapes = list(_outline(box, rect))
    if box.kind in ("input", "output") and not (box.is_card or box.sign):
        top = (rect.top + rect.bottom - sizes.text_size(box.rows)[1]) / 2
        shapes += _centred(box.rows, rect.left + rect.right, top, box)
    elif box.kind != "frame" and not box.sign:
        right = rect.right - sizes.PADDING_X - (sizes.OPENER if box.opens else 0)
        shapes += _text(
            box.rows, rect.left + sizes.PADDING_X, rect.top + sizes.PADDING_Y, box, right
        )
    letters = ("tag", box.sign * box.sign.isalpha()), ("inset", box.inset * (not box.parent))
    return Group(shapes, roles, [("id", box.id), *(each for each in letters if each[1])], box.title)


def _around(box: Box, sheet: Sheet) -> Iterator[Graphic]:
    """Yield a box's caption, and its note with the line that leads there."""
    if place := sheet.labels.get(("caption", box.id)):
        yield from _text(box.caption, place.left + 1, place.top)
    if place := sheet.labels.get(("note", box.id)):
        rect = sheet.rects[box.id]
        x, y = rect.middle
        beside = Rect(rect.right, y - 0.5, place.left - 1, y + 0.5)
        under = Rect(x - 0.5, rect.bottom, x + 0.5, place.top)
        yield _bar(beside if place.left > rect.right else under, "note")
        yield from _text(box.beside, place.left + 1, place.top)


def _edge(diagram: Diagram, sheet: Sheet, number: int) -> Group:
    """Return an edge's line, arrowhead and labels."""
    edge, (*corners, tip) = diagram.edges[number], sheet.routes[number]
    colour, (x, y) = edge.mark or "line", towards(tip, corners[-1], _ARROW)
    dx, dy = (tip[1] - y) * _ARROW_HALF / _ARROW, (x - tip[0]) * _ARROW_HALF / _ARROW
    corners.append(towards(tip, corners[-1], min(_ARROW, math.dist(corners[-1], tip))))
    dashes = "dotted" if edge.dotted else "dashed" if edge.kind == "carry" else "solid"
    shapes: list[Graphic] = [
        Polyline(corners, colour, 2 if edge.mark == "highlight" else 1, dashes, _CORNER),
        Polygon([tip, (x + dx, y + dy), (x - dx, y - dy)], colour),
    ]
    for end, text in (("head", edge.head_label), ("tail", edge.tail)):
        if place := sheet.labels.get((end, number)):
            shapes += _text([(Text(text),)], place.left + 1, place.top)
    if edge.kind == "pointer":
        return Group(shapes, ("pointer", colour))
    return Group(shapes, ("edge", colour), [("from", edge.source), ("to", edge.target)])
