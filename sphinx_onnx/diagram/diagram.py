"""A picture before layout: boxes with their text, and edges."""

import collections
import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from sphinx_onnx.diagram import metrics
from sphinx_onnx.diagram.arrangement import Arrangement, Column

# In points. At 4/3 px a point, 600 pt shrink to a 736 px column with 9 pt text at 11 px.
PAGE_WIDTH, PAGE_HEIGHT = 600.0, 1190.0
PADDING_X, PADDING_Y = 7.0, 3.5
OPENER = 11.0  # the room for a closed box's plus
_CIRCLE = 14.0
TAG_RADIUS = 5.5
KEY_SIZE, KEY_ROOM = 10.0, 13.0  # of the square with an inset's letter
RANK_GAP = 13.0
FRAME_MARGIN = 9.0
LEADER = 12.0  # from a box to its note
SERIES = 8  # hues that tell classes, scopes or tags apart

BoxKind = Literal["input", "output", "weight", "op", "group", "frame", "tag"]
EdgeKind = Literal["data", "capture", "carry", "pointer"]  # the last leads to a tag's letter
Mark = Literal["", "highlight", "added", "removed", "changed"]
TextRole = Literal["title", "strong", "plain", "muted", "aside", "accent"]


class Room(NamedTuple):
    """The most that a figure may take: its size in points, and the number of trial layouts."""

    width: float = PAGE_WIDTH
    height: float = PAGE_HEIGHT
    layouts: int = 40
    least_share: float = 1  # a figure that takes less of it is shown no larger for that

    def share(self, size: tuple[float, float]) -> float:
        """Return how much of it a figure takes, across or down; at most 1 if it fits."""
        return max(size[0] / self.width, size[1] / self.height)


class Text(NamedTuple):
    """A run of text in one style. A `hue` overrides the role's colour."""

    text: str
    role: TextRole = "muted"
    hue: str = ""
    length: float = 0  # of a bar that stands in place of any text; with no hue, of a gap

    def saying(self, text: str) -> "Text":
        """Return a run of the same style with other text."""
        return Text(text, self.role, self.hue)

    def looks_like(self, other: "Text") -> bool:
        """Tell whether both are text of one style, and so may be joined into one run."""
        is_text = not (self.length or other.length)
        return is_text and self.role == other.role and self.hue == other.hue


Row = tuple[Text, ...]


def swatch(hue: str, text: str) -> Row:
    """Return a legend's entry: a square of the hue, and its meaning."""
    return Text("■ ", hue=hue), Text(text)


def gauge(shares: Iterable[tuple[str, float]], length: float) -> Row:
    """Make one bar of several hues, each with its share of the length."""
    return tuple(Text("", hue=hue, length=share * length) for hue, share in shares if share > 0.004)


def font_size(run: Text) -> float:
    return 10.5 if run.role == "title" else 9.0


def is_bold(run: Text) -> bool:
    return run.role in ("title", "strong")


@functools.lru_cache(maxsize=20_000)
def text_width(run: Text) -> float:
    """Return the width of a run in points."""
    return run.length or metrics.width(run.text, is_bold(run)) * font_size(run)


@functools.lru_cache(maxsize=20_000)
def row_width(row: Row) -> float:
    return sum(map(text_width, row))


@functools.lru_cache(maxsize=20_000)
def row_height(row: Row) -> float:
    return max(map(font_size, row)) + 2.5


def text_size(rows: Sequence[Row]) -> tuple[float, float]:
    """Return the width and height of rows of text in points."""
    return _text_size(tuple(rows)) if rows else (0, 0)


@functools.lru_cache(maxsize=20_000)
def _text_size(rows: Sequence[Row]) -> tuple[float, float]:
    return max(map(row_width, rows)), sum(map(row_height, rows))


def pack(phrases: Iterable[Row], width: float, separator: str = " · ") -> list[Row]:
    """Put phrases side by side while they fit, and break a long one between its words."""
    rows: list[Row] = []
    for phrase in phrases:
        if rows and row_width(joined := (*rows[-1], Text(separator), *phrase)) <= width:
            rows[-1] = joined
        else:
            rows += _wrap(phrase, width)
    return rows


def note_rows(notes: Iterable[Row], width: float) -> list[Row]:
    """Set the phrases that stand under a picture of this width."""
    return pack(notes, _prose_width(width), "  ·  ")


def heading_rows(lines: Iterable[Row], width: float) -> list[Row]:
    """Set the lines that stand above a picture of this width."""
    return [row for line in lines for row in _wrap(line, _prose_width(width))]


def _prose_width(picture_width: float) -> float:
    """Return the width at which to wrap the lines above and under a picture."""
    return min(max(picture_width, 280), PAGE_WIDTH) - 8


def _wrap(phrase: Row, width: float) -> list[Row]:
    """Break a phrase between its words into rows that fit the width."""
    if row_width(phrase) <= width:
        return [phrase]
    rows: list[list[Text]] = [[]]
    used = 0.0
    for run in phrase:
        if run.length:
            rows[-1].append(run)
            used += run.length
        for word in metrics.words(run.text):
            piece = run.saying(word)
            if used and used + text_width(run.saying(word.rstrip())) > width:
                rows.append([])
                piece, used = run.saying(word.lstrip()), 0
            used += text_width(piece)
            if rows[-1] and rows[-1][-1].looks_like(run):
                piece = run.saying(rows[-1].pop().text + piece.text)
            rows[-1].append(piece)
    trimmed = ((*row[:-1], row[-1].saying(row[-1].text.rstrip())) for row in rows)
    return [row for row in trimmed if any(run.text for run in row)]


@dataclass
class Box:
    """A box or a frame with its text. `parent` is the id of the frame around it."""

    id: str
    kind: BoxKind
    title: str
    rows: list[Row]
    parent: str | None = None
    nodes: list[str] = field(default_factory=list)
    values: list[str] = field(default_factory=list)
    repeat: int = 1
    category: str = "neutral"  # of the work that it is built around, whatever its hue
    hue: str = "neutral"
    tint: float = 0.1  # how much of the hue the fill takes
    mark: Mark = ""
    dashed: bool = False
    is_firm: bool = False  # a frame that the author asked for
    is_card: bool = False  # an output with its text set from the left, as a leaf has
    opens: bool = False  # it has a plus, as there is more inside
    layer: str = ""  # its kind, if the box is one layer
    sign: str = ""  # ⊕, ⊗ or a tag's letter, drawn in a circle in place of any text
    caption: list[Row] = field(default_factory=list)  # under it, beside its edges
    beside: list[Row] = field(default_factory=list)  # the author's notes, as they are set
    note: list[str] = field(default_factory=list)  # and as they were given
    words: str = ""  # what it says beside its title, unwrapped
    real_title: str = ""  # if the author has given another
    value: float | None = None  # the number that colours it
    keys: Sequence[str] = ()  # the letters of the insets that show what it is made of
    inset: str = ""  # the letter of the inset that it lies in
    least_text: tuple[float, float] = (0, 0)  # the room for what it says in other rounds

    @property
    def size(self) -> tuple[float, float]:
        """Return the least width and height that hold its text."""
        if self.sign:
            return _CIRCLE, _CIRCLE
        width, height = map(max, text_size(self.rows), self.least_text)
        width += 2 * PADDING_X + (OPENER if self.opens else 0)
        return round(max(40.0, width), 1), height + 2 * PADDING_Y

    @property
    def title_size(self) -> tuple[float, float]:
        """Return the width and height of a frame's title, with its keys."""
        width, height = text_size(self.rows)
        return width + KEY_ROOM * len(self.keys), height

    @property
    def weight(self) -> float:
        """Return how much the box counts when the layout picks the main path."""
        is_terminal = self.kind in ("input", "output", "weight", "tag")
        return 0.1 if is_terminal else 0.4 if self.category == "neutral" else 1


class Passage(NamedTuple):
    """A value on an edge, with the round that it leaves and the one that it reaches."""

    value: tuple[str, str]  # the prefix of its graph's references, and its name there
    start: int
    stop: int


@dataclass
class Edge:
    """An arrow between two boxes, which are named by their ids."""

    source: str
    target: str
    kind: EdgeKind = "data"
    head: str = ""  # which input it is
    tail: str = ""  # which output
    dotted: bool = False  # it stands for nodes that are left out
    mark: Mark = ""
    drawn: bool = True  # a repeat's carry is told by its "× N"
    length: int = 1  # in ranks
    passages: Callable[[], Iterable[Passage]] = tuple  # its values; a trial never works them out
    tensors: int = 1  # how many it stands for, where that is to be written on it
    noun: str = "tensor"
    tag: str = ""  # the letter that marks its reader in place of a line

    @property
    def is_wired(self) -> bool:
        """Tell whether it is drawn as a line."""
        return self.drawn and not self.tag

    @property
    def head_label(self) -> str:
        """Return what is written where it ends."""
        return self.head or (f"{self.tensors} {self.noun}s" if self.tensors > 1 else "")

    def count_tensors(self) -> int:
        """Return the most tensors that it takes from one round, or brings to one."""
        found: dict[tuple[bool, int], set[tuple[str, str]]] = collections.defaultdict(set)
        for value, start, stop in self.passages():
            found[False, start].add(value)
            found[True, stop].add(value)
        return max(map(len, found.values()), default=1)

    def bundle(self, keeps_marks_apart: bool) -> Hashable:
        """Return a key that is equal for edges that may fork from one line."""
        return self.source, self.tail, self.dotted, self.mark * keeps_marks_apart


@dataclass(eq=False)
class Diagram:
    """Boxes and edges with their text. Those and the arrangement must not change after layout."""

    boxes: list[Box] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)
    heading: list[Row] = field(default_factory=list)  # what to know before looking at it
    legend: list[Row] = field(default_factory=list)  # what its colours and letters mean
    remarks: list[str] = field(default_factory=list)  # about this model, such as what is left out
    facts: dict[str, Any] = field(default_factory=dict)  # more fields of its data
    arrangement: Arrangement = field(default_factory=Column)
    alt: str = ""
    colours: Sequence[tuple[str, str]] = ()  # the hues that the author sets, each as `#rrggbb`

    @property
    def notes(self) -> list[Row]:
        """Return the phrases that are set under the picture."""
        return [*self.legend, *((Text(remark),) for remark in self.remarks)]

    def data(self) -> dict[str, Any]:
        """Return the public `Figure.data`."""
        frames = [box for box in self.boxes if box.inset and not box.parent]
        insets = [
            {"key": f.inset, "title": f.title, **self._data_of(f.inset, f.id)} for f in frames
        ]
        whole = {"schema": 1, **self._data_of("", None), "hidden": self.hidden}
        return whole | ({"insets": insets} if insets else {}) | self.facts

    def _data_of(self, inset: str, frame: str | None) -> dict[str, Any]:
        """Return the boxes and edges of one inset, or with "" those of the figure itself."""
        own = {
            b.id: b for b in self.boxes if b.inset == inset and b.kind != "tag" and b.id != frame
        }
        boxes = [
            {
                name: getattr(box, name)
                for name in ("id", "kind", "title", "parent", "nodes", "values", "repeat")
            }
            | ({"parent": None} if box.parent == frame else {})
            | ({"mark": box.mark} if box.mark else {})
            | ({"layer": box.layer} if box.layer else {})
            | ({"notes": box.note} if box.note else {})
            | ({"keys": list(box.keys)} if box.keys else {})
            | ({} if box.value is None else {"value": box.value})
            for box in own.values()
        ]
        edges = [
            {"from": e.source, "to": e.target, "kind": e.kind}
            | ({"tag": e.tag} if e.tag else {})
            | ({"tensors": count} if (count := e.count_tensors()) > 1 else {})
            for e in self.edges
            if e.target in own
        ]
        return {"boxes": boxes, "edges": edges}


Measure = Callable[[Diagram], tuple[float, float]]
