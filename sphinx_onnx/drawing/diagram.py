"""A picture before layout: boxes with their text, and edges."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sphinx_onnx.drawing import metrics

# In points. At 4/3 px a point, 600 pt shrink to a 736 px column with 9 pt text at 11 px.
PAGE_WIDTH, PAGE_HEIGHT = 600.0, 1190.0
PADDING_X, PADDING_Y = 7.0, 3.5
RANK_GAP = 19.0
FRAME_MARGIN = 9.0
SERIES = 8  # hues that tell classes, scopes or tags apart


class Room(NamedTuple):
    """What a picture may take: points, and trial layouts."""

    width: float = PAGE_WIDTH
    height: float = PAGE_HEIGHT
    layouts: int = 40


class Span(NamedTuple):
    """A run of text. Roles: title, strong, plain, muted, accent, or `swatch:HUE`."""

    text: str
    role: str = "muted"


Row = tuple[Span, ...]


def swatch(hue: str, text: str) -> Row:
    return Span("■ ", f"swatch:{hue}"), Span(text)


def font_size(span: Span) -> float:
    return 10.5 if span.role == "title" else 9.0


def is_bold(span: Span) -> bool:
    return span.role in ("title", "strong")


def span_width(span: Span) -> float:
    return metrics.width(span.text, is_bold(span)) * font_size(span)


def row_width(row: Row) -> float:
    return sum(map(span_width, row))


def row_height(row: Row) -> float:
    return max(map(font_size, row)) + 2.5


def text_size(rows: Sequence[Row]) -> tuple[float, float]:
    return max(map(row_width, rows), default=0), sum(map(row_height, rows))


def pack(phrases: Iterable[Row], width: float, separator: str = " · ") -> list[Row]:
    """Put phrases side by side while they fit, and break a long one between its words."""
    rows: list[Row] = []
    for phrase in phrases:
        if rows and row_width(joined := (*rows[-1], Span(separator), *phrase)) <= width:
            rows[-1] = joined
        else:
            rows += _wrap(phrase, width)
    return rows


def _wrap(phrase: Row, width: float) -> list[Row]:
    if row_width(phrase) <= width:
        return [phrase]
    rows: list[list[Span]] = [[]]
    used = 0.0
    for span in phrase:
        for word in metrics.words(span.text):
            piece = Span(word, span.role)
            if used and used + span_width(Span(word.rstrip(), span.role)) > width:
                rows.append([])
                piece, used = Span(word.lstrip(), span.role), 0
            used += span_width(piece)
            if rows[-1] and rows[-1][-1].role == span.role:
                piece = Span(rows[-1].pop().text + piece.text, span.role)
            rows[-1].append(piece)
    trimmed = ((*row[:-1], Span(row[-1].text.rstrip(), row[-1].role)) for row in rows)
    return [row for row in trimmed if any(span.text for span in row)]


@dataclass
class Box:
    id: str
    kind: str  # input, output, weight, op, group or frame
    title: str
    rows: list[Row]
    parent: str | None = None
    nodes: list[str] = field(default_factory=list)
    values: list[str] = field(default_factory=list)
    repeat: int = 1
    hue: str = "neutral"
    tint: float = 0.1  # how much of the hue the fill takes
    mark: str = ""  # highlight, added, removed or changed
    dashed: bool = False
    opens: bool = False  # there is more inside

    @property
    def size(self) -> tuple[float, float]:
        width, height = text_size(self.rows)
        return round(max(40.0, width + 2 * PADDING_X + 11 * self.opens), 1), height + 2 * PADDING_Y


@dataclass
class Edge:
    source: str
    target: str
    kind: str = "data"  # or capture, carry
    head: str = ""  # which input it is
    tail: str = ""  # which output
    label: str = ""
    dotted: bool = False  # it stands for nodes that are left out
    mark: str = ""
    drawn: bool = True  # a repeat's carry is told by its "× N"
    length: int = 1  # in ranks


@dataclass
class Diagram:
    boxes: list[Box] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)
    notes: list[Row] = field(default_factory=list)  # phrases, set under the picture
    direction: str = "down"
    ordered: bool = False  # a box's edges leave it in the order given
    stacked: list[tuple[str, str]] = field(default_factory=list)  # boxes, the first above
    alt: str = ""
    panels: list["Diagram"] = field(default_factory=list)  # laid out apart, one in each top frame

    def data(self) -> dict[str, Any]:
        boxes = [
            {
                name: getattr(box, name)
                for name in ("id", "kind", "title", "parent", "nodes", "values", "repeat")
            }
            | ({"mark": box.mark} if box.mark else {})
            for box in self.boxes
        ]
        edges = [{"from": e.source, "to": e.target, "kind": e.kind} for e in self.edges]
        return {"schema": 1, "boxes": boxes, "edges": edges, "hidden": self.hidden}


Measure = Callable[[Diagram], tuple[float, float]]
