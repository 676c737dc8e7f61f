"""The figures of a comparison: two pictures side by side, or one of both models."""

import dataclasses
from collections.abc import Iterable

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.diagram.arrangement import Cell, Grid
from sphinx_onnx.diagram.diagram import (
    FRAME_MARGIN,
    Box,
    Diagram,
    Measure,
    Room,
    Row,
    Text,
    heading_rows,
    text_size,
)
from sphinx_onnx.diff import matching_panes, sentences
from sphinx_onnx.diff.changes import ChangeFiler, Changes
from sphinx_onnx.diff.edit_words import edit_phrase
from sphinx_onnx.diff.edits import Edit
from sphinx_onnx.diff.findings import Findings
from sphinx_onnx.diff.marking import ChangeMarker
from sphinx_onnx.diff.merged_graph import Merger, Tangled
from sphinx_onnx.figure.canvas import SIGNS
from sphinx_onnx.figure.diagram_maker import DiagramMaker, TracedDiagram
from sphinx_onnx.figure.styles import Style, ladder
from sphinx_onnx.labels.dimensions import Dimensions
from sphinx_onnx.operators.layout import is_constant
from sphinx_onnx.scene.scene import Scene
from sphinx_onnx.selection.part import SMALL_GRAPH, Part
from sphinx_onnx.wording.phrases import Phrase

_NOTES_HEIGHT, _TITLE_HEIGHT = 60, 30
_FEW_CHANGES = 12
_FRAMES = "before", "after"
_Drawn = tuple[Diagram, list[TracedDiagram]]


def _operators(part: Part) -> int:
    nodes = (inner for index in part.chosen for inner in part.flow.nodes[index].with_inner())
    return sum(not is_constant(node) for node in nodes)


def _shows_layers(findings: Findings, is_small: bool) -> bool:
    """Layers tell a fusion or a quantisation best, and operators an edit here and there."""
    options, diff = findings.options, findings.difference.graph
    if options.view == "merged":  # removed operators, put back, would not be recognised
        plumbing = {n for e in findings.events if e.kind == "plumbing" for n in e.nodes[0]}
        if not plumbing.issuperset(diff.removed):
            return False
    if options.layers != "auto":
        return options.layers == "yes"
    is_sweeping = bool(findings.events) and len(findings.items) > _FEW_CHANGES
    return is_sweeping and not (is_small or options.asks_about_operators)


class _Painter:
    def __init__(self, findings: Findings, measure: Measure, room: Room) -> None:
        self.findings, self.measure, self.diff = findings, measure, findings.difference.graph
        difference, options = findings.difference, findings.options
        is_small = max(map(_operators, findings.parts)) <= SMALL_GRAPH
        layers = "yes" if _shows_layers(findings, is_small) else "no"
        self.options = dataclasses.replace(options, layers=layers)
        self.shows_all = (
            is_small and layers == "no" and options.depth == "auto" and not options.fold
        )
        lines = sentences.heading_lines(findings, self.shows_all) if options.footnotes else []
        lines[:0] = sentences.breaking_lines(findings)
        self.heading: list[Row] = [(Text(shorten(line, 200), "strong"),) for line in lines]
        self.heading += ((Text(line),) for line in sentences.caveats(findings))
        taken = _NOTES_HEIGHT + text_size(heading_rows(self.heading, room.width * 0.8))[1]
        self.room = room._replace(height=room.height - taken)
        dims = Dimensions([self.diff.after, self.diff.before])
        self.makers = [
            DiagramMaker(difference.before, dims, measure, "b"),
            DiagramMaker(difference.after, dims, measure),
        ]

    def _marks(self, side: int) -> Changes:
        difference = self.findings.difference if side else self.findings.difference.reversed()
        describe = edit_phrase if side else _reversed_edit_phrase
        told = self.findings.told[side] if self.options.layers == "yes" else {}
        filer = ChangeFiler(difference, "added" if side else "removed", describe, told)
        filer.tell(difference.graph, told)
        return filer.changes

    def _first_to_fit(self, attempts: Iterable[_Drawn]) -> _Drawn | None:
        """If none fits, the shortest that is narrow enough will do, unless the room was given."""
        narrow = []
        for drawn in attempts if self.shows_all else ():
            width, height = self.measure(drawn[0])
            is_asked = self.options.direction == "right" and not self.options.fit
            if is_asked or (width <= self.room.width and height <= self.room.height):
                return drawn
            if width <= self.room.width and not self.options.fit:
                narrow.append((height, drawn))
        return min(narrow, key=lambda pair: pair[0])[1] if narrow else None

    def _whole(self, side: int, scene: Scene, style: Style) -> TracedDiagram:
        unfolded = dataclasses.replace(
            scene, options=dataclasses.replace(scene.options, fold=False)
        )
        return self.makers[side].whole(unfolded, style)

    def merged(self) -> _Drawn:
        diff, chosen, marks = self.diff, self.findings.chosen, self._marks(1)
        graph, within = diff.after, chosen[1]
        if self.options.layers == "no":
            graph = Merger(self.findings.difference.functions, marks).merge(diff)
            put_back = enumerate(diff.removed, len(diff.after.nodes))
            within = within.union(index for index, a in put_back if a in chosen[0])
        scene = Scene(graph, self.options, ChangeMarker(marks, within))
        wholes = (self._whole(1, scene, style) for style in ladder("whole"))
        if found := self._first_to_fit((picture.diagram, [picture]) for picture in wholes):
            return found
        picture = self.makers[1].figure(scene, self.room)
        return picture.diagram, [picture]

    def side_by_side(self) -> _Drawn:
        options, room, chosen = self.options, self.room, self.findings.chosen
        scenes = [
            Scene(self.diff.before, options, ChangeMarker(self._marks(0), chosen[0]), "before:"),
            Scene(self.diff.after, options, ChangeMarker(self._marks(1), chosen[1])),
        ]
        attempts = (
            self._paired([self._whole(*each, style) for each in enumerate(scenes)], is_stacked)
            for is_stacked in (False, True)
            for style in ladder("whole")
            if is_stacked or not style.is_packed
        )
        if found := self._first_to_fit(attempts):
            return found
        width, height = room.width / 2 - 2 * FRAME_MARGIN + 2, room.height
        if options.direction == "right":
            width, height = room.width - 2 * FRAME_MARGIN, room.height / 2
        half = room._replace(width=width, height=height - _TITLE_HEIGHT)
        pictures = [maker.figure(scene, half) for maker, scene in zip(self.makers, scenes)]
        if options.depth == "auto":
            pictures = matching_panes.alike(pictures, self.findings.story.counterparts, half)
        drawn = self._paired(pictures, is_stacked=False)
        if options.depth == "auto" and self.measure(drawn[0])[1] > room.height:
            return self._paired(pictures, is_stacked=False, is_level=False)
        return drawn

    def _paired(
        self, panes: list[TracedDiagram], is_stacked: bool, is_level: bool = True
    ) -> _Drawn:
        """Put the two panes in a grid. With `is_level`, counterparts stand side by side."""
        is_beside = not is_stacked and self.options.direction != "right"
        diagrams = [pane.diagram for pane in panes]
        cells = tuple(
            Cell(
                k * (not is_beside),
                k * is_beside,
                frozenset(b.id for b in d.boxes),
                d.arrangement,
                frame,
            )
            for k, (d, frame) in enumerate(zip(diagrams, _FRAMES))
        )
        level = matching_panes.level_boxes(panes, self.findings.story.counterparts)
        grid = Grid(cells, tuple(level) if is_beside and is_level else ())
        return _framed(diagrams, self.options.labels, grid), panes


def diff_figure(findings: Findings, measure: Measure, room: Room) -> _Drawn:
    painter, options = _Painter(findings, measure, room), findings.options
    notes = sentences.outside_nodes(findings, 3)
    drawn = None
    if options.view == "merged":
        try:
            drawn = painter.merged()
            notes.insert(0, " → ".join(shorten(label, 40) for label in options.labels))
        except Tangled:
            notes.append("not merged: one graph of both would mislead")
    diagram, pictures = drawn or painter.side_by_side()
    diagram.heading = painter.heading
    diagram.legend[:0] = _legend(findings)
    if not options.footnotes:  # which would take these away with the heading
        diagram.legend += ((Text(line),) for line in sentences.caveats(findings))
    diagram.remarks += notes
    diagram.alt = f"Two ONNX models compared. {'. '.join(sentences.summary_lines(findings)[:6])}."
    return diagram, pictures


def _reversed_edit_phrase(edit: Edit) -> Phrase:
    """Both pictures tell an edit from the first model to the second."""
    return edit_phrase(edit.reversed())


def _legend(findings: Findings) -> list[Row]:
    counts = findings.counts
    rows: list[Row] = [
        (Text(SIGNS[kind], hue=kind), Text(f"{count:,} {kind}")) for kind, count in counts.items()
    ]
    return rows or [(Text(sentences.headline(findings)),)]


def _framed(panels: list[Diagram], labels: tuple[str, str], grid: Grid) -> Diagram:
    whole = Diagram(arrangement=grid)
    for frame, label, panel in zip(_FRAMES, labels, panels):
        title = shorten(label, 40)
        whole.boxes.append(Box(frame, "frame", title, [(Text(title, "title"),)]))
        whole.boxes += (dataclasses.replace(box, parent=box.parent or frame) for box in panel.boxes)
        whole.edges += panel.edges
        whole.hidden += panel.hidden
        whole.legend += [row for row in panel.legend if row not in whole.legend]
        for remark in panel.remarks:
            if not all(remark in other.remarks for other in panels):
                whole.remarks.append(f"{title}: {remark}")
            elif remark not in whole.remarks:
                whole.remarks.append(remark)
    return whole
