"""Collects the boxes and edges of one diagram."""

from __future__ import annotations

import collections
import dataclasses
import functools
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sphinx_onnx.diagram.arrangement import Column
from sphinx_onnx.diagram.diagram import (
    Box,
    BoxKind,
    Diagram,
    Edge,
    EdgeKind,
    Mark,
    Passage,
    Row,
    Text,
    pack,
    text_size,
)
from sphinx_onnx.figure.styles import Style
from sphinx_onnx.folding.blocks import Block
from sphinx_onnx.labels.dimensions import Dimensions
from sphinx_onnx.labels.operator_labels import Label
from sphinx_onnx.scene.round_values import Tensors, ValueName
from sphinx_onnx.scene.views import Rounds, Twin, View, round_number
from sphinx_onnx.wording.phrases import phrase

SIGNS = {"added": "+ ", "removed": "− ", "changed": "Δ ", "highlight": "► "}
_MOST_ABREAST = 3
_TITLE_WIDTH = 135  # of a frame: it stands beside the edges that enter
_NOTE_WIDTH = 120


class End(NamedTuple):
    """Where an edge starts or stops: a box, and which of its inputs or outputs."""

    box: str
    port: str = ""
    kind: EdgeKind = "data"
    rounds: Rounds = ()  # of the repeats that lie between the box and the graph of the edge

    def within(self, rounds: Rounds) -> End:
        """Return the same end, inside these further rounds."""
        return self._replace(rounds=rounds + self.rounds) if rounds else self


Carried = Callable[[], Sequence[Tensors]]  # worked out for the viewer, and not for each trial


class Terminal(NamedTuple):
    """What an input, an output or a weight is in one round."""

    values: Sequence[ValueName]
    rows: Sequence[Row]


class Contents(NamedTuple):
    """What a closed box holds."""

    twins: Sequence[Twin]  # as in the first trial, which only matters within open repeats
    refs: list[str]
    mark: Mark
    category: str
    entered: list[int]  # the nodes that read a value from elsewhere


@dataclass
class Memory:
    """What the trial diagrams of one figure share."""

    labels: dict[Hashable, Label] = field(default_factory=dict)
    contents: dict[Hashable, Contents] = field(default_factory=dict)


@dataclass
class Canvas:
    """The boxes and edges of one diagram while it is drawn, with the nodes behind them."""

    dims: Dimensions
    memory: Memory
    style: Style
    direction: str
    id_prefix: str = "n"
    has_bands: bool = False
    detail: str = "full"
    boxes: list[Box] = field(default_factory=list)
    letters: set[str] = field(default_factory=set)
    given_texts: set[str] = field(default_factory=set)  # the titles and subtitles that show
    hidden: list[str] = field(default_factory=list)
    members: list[tuple[Box, Sequence[Twin]]] = field(default_factory=list)  # first round only
    twins: dict[str, Sequence[Twin]] = field(default_factory=dict)  # every node of a box
    terminals: dict[str, dict[int, Terminal]] = field(default_factory=dict)  # by box and round
    closed: dict[str, Callable[[], View]] = field(default_factory=dict)
    blocks: dict[str, Block] = field(default_factory=dict)  # of the closed boxes of the main scene
    groups: dict[str, str] = field(default_factory=dict)  # the titles of open groups, by frame
    framed: dict[str, Sequence[Twin]] = field(default_factory=dict)  # first round only, by frame
    weights: dict[Hashable, str] = field(default_factory=dict)  # their boxes
    stacked: list[tuple[str, str]] = field(default_factory=list)
    _edges: dict[tuple[str, str, bool], tuple[Edge, list[tuple[End, End, Carried]]]] = field(
        default_factory=dict
    )
    _values: dict[Hashable, set[str]] = field(default_factory=lambda: collections.defaultdict(set))

    def label(self, key: Hashable, make: Callable[[], Label]) -> Label:
        """Return the label for a key. It is made once for all trials of a figure."""
        if key not in self.memory.labels:
            self.memory.labels[key] = make()
        return self.memory.labels[key]

    def add(self, kind: BoxKind, label: Label, parent: str | None, **fields: Any) -> Box:
        """Add a box with the label set in this style, and return it. `fields` are the box's."""
        label = label.at(self.detail)
        if self.has_bands:  # their labels say the sizes
            label = dataclasses.replace(label, shape=phrase())
        self.letters |= label.letters
        self.given_texts |= {label.given_title, label.subtitle}
        width = (
            min(self.style.text_width, _TITLE_WIDTH) if kind == "frame" else self.style.text_width
        )
        if self.style.is_terse and fields.get("layer"):
            label = dataclasses.replace(label, module="")
        if self.style.is_bare:
            label = Label(
                label.subject, label.finish, rounds=label.rounds, given_title=label.given_title
            )
        if label.shape and self.direction == "right":
            label = dataclasses.replace(label, results=[phrase("→ ", label.shape)], shape=phrase())
        rows = label.rows(width, SIGNS.get(fields.get("mark", ""), ""))
        box = Box(f"{self.id_prefix}{len(self.boxes)}", kind, label.title, rows, parent, **fields)
        box.words = label.words
        box.caption = pack([(Text(str(label.shape)),)], width) if label.shape else []
        box.real_title, box.note = label.real_title, list(label.notes)
        note_width = width if kind == "frame" else min(width, _NOTE_WIDTH)
        texts = ((Text(text, hue="note"),) for text in label.notes)
        set_notes = [row for text in texts for row in pack([text], note_width)]
        # A frame has its note under its title, and a sign is too small for one at its side.
        (box.rows if kind == "frame" else box.caption if box.sign else box.beside).extend(set_notes)
        self.boxes.append(box)
        return box

    def add_terminal(
        self,
        kind: BoxKind,
        rounds: Sequence[tuple[Tensors, Label]],
        parent: str | None = None,
        mark: Mark = "",
    ) -> End:
        """Add an input or output as it reads in the first round, with room for the others."""
        box = self.add(kind, rounds[0][1], parent, values=list(rounds[0][0].names), mark=mark)
        found = self.terminals[box.id] = {}
        for tensors, whole in rounds:
            label = whole.at(self.detail)
            self.letters |= label.letters
            rows = label.rows(self.style.text_width, SIGNS.get(mark, ""))
            found[round_number(tensors.rounds)] = Terminal(tensors.values, rows)
        widths, heights = zip(*(text_size(each.rows) for each in found.values()))
        box.least_text = max(widths), max(heights)
        return End(box.id)

    def join(
        self, source: End, target: End, carried: Carried, value: str = "", **fields: Any
    ) -> None:
        """Add a value's passage between two boxes. All between the same two make one edge.

        An edge says how many tensors it has if it is given several names as `value`.
        """
        kind: EdgeKind = "carry" if fields.pop("carry", False) else target.kind
        key = source.box, target.box, kind == "carry"
        if key not in self._edges:
            self._edges[key] = Edge(source.box, target.box, kind, **fields), []
        edge, joins = self._edges[key]
        edge.dotted &= fields.get("dotted", False)
        if edge.mark != fields.get("mark", ""):
            edge.mark = ""
        if edge.drawn == fields.get("drawn", True):  # a Loop's carry is not that of its repeat
            joins.append((source, target, carried))
            self._values[key].add(value)

    def diagram(self) -> Diagram:
        """Return what has been drawn, with the names of ports on its edges."""
        edges = []
        for key, (edge, joins) in self._edges.items():
            tails = {source.port: None for source, _, _ in joins}
            edge.head = _ports({target.port: None for _, target, _ in joins})
            edge.tail = _ports(tails) if len(tails) == 1 or edge.head else ""
            if self.style.is_bare:
                edge.head = edge.tail = ""
            edge.passages = functools.partial(_passages, joins)
            if len(self._values[key]) > 1:
                edge.tensors = edge.count_tensors()
            edges.append(edge)
        self._show_needed_carries(edges)
        if self.style.staggered:
            _stagger(edges)
        style, stacked = self.style, tuple(self.stacked)
        is_tight = style.staggered or (style.most_abreast < math.inf and not style.is_straight)
        column = Column(
            self.direction, False, is_tight, style.is_packed, style.most_abreast, stacked
        )
        return Diagram(self.boxes, edges, self.hidden, arrangement=column)

    def _show_needed_carries(self, edges: list[Edge]) -> None:
        """Draw a repeat's carry only where a box would look like a dead end without it."""
        sources = {edge.source for edge in edges if edge.drawn}
        targets = {edge.target for edge in edges if edge.drawn}
        for edge in edges:
            if not edge.drawn:
                edge.drawn = edge.source not in sources or edge.target not in targets


def _passages(joins: Sequence[tuple[End, End, Carried]]) -> Iterator[Passage]:
    """Yield each value that passes between these ends, in each round."""
    for *ends, carried in joins:
        for tensors in carried():
            start, stop = (round_number(tensors.rounds + end.rounds) for end in ends)
            yield from (Passage(value, start, stop) for value in tensors.values)


def _ports(names: dict[str, None]) -> str:
    """Return the names of an edge's ports as one label; of many, the first and the last."""
    listed = [name for name in names if name]
    return ", ".join(listed) if len(listed) <= 3 else f"{listed[0]}, …, {listed[-1]}"


def _stagger(edges: list[Edge]) -> None:
    """Lengthen some edges of each wide fan, so that its boxes stand in several ranks."""
    for side in ("target", "source"):
        fans = collections.defaultdict(list)
        for edge in edges:
            if edge.drawn and edge.kind != "carry":
                fans[getattr(edge, side)].append(edge)
        for fan in fans.values():
            ranks = math.ceil(len(fan) / _MOST_ABREAST)
            for position, edge in enumerate(fan):
                step = position % ranks
                edge.length = max(edge.length, 1 + (step if side == "source" else ranks - 1 - step))
