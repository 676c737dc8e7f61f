"""The figures of a comparison: two pictures side by side, or one of both models."""

import dataclasses

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.diff import telling
from sphinx_onnx.diff.changes import ChangeFiler
from sphinx_onnx.diff.edits import Edit
from sphinx_onnx.diff.findings import Findings
from sphinx_onnx.diff.merging import Merger, Tangled
from sphinx_onnx.drawing.diagram import FRAME_MARGIN, Box, Diagram, Measure, Room, Row, Text
from sphinx_onnx.figure.canvas import SIGNS
from sphinx_onnx.figure.dimensions import Dimensions
from sphinx_onnx.figure.graph import DiagramMaker, TracedDiagram
from sphinx_onnx.figure.marks import Marks
from sphinx_onnx.figure.scenes import Scene
from sphinx_onnx.wording.phrases import Phrase

_NOTES_HEIGHT = 60


def diff_figure(
    findings: Findings, measure: Measure, room: Room
) -> tuple[Diagram, list[TracedDiagram]]:
    difference, options = findings.difference, dataclasses.replace(findings.options, layers="no")
    diff = difference.graph
    dims = Dimensions([diff.after, diff.before])
    room = room._replace(height=room.height - _NOTES_HEIGHT)
    notes = telling.outside_nodes(findings, 3)
    if findings.lacks_values:
        notes.append(telling.VALUES_ABSENT)
    found = ChangeFiler(difference, "added", telling.edit_phrase).marks
    maker = DiagramMaker(difference.after, dims, measure)
    pictures = []
    if options.view == "merged":
        try:
            with_removed = Marks(dict(found.nodes), dict(found.terminals))
            merged = Merger(difference.functions, with_removed).merge(diff)
            removed = (
                i
                for i, a in enumerate(diff.removed, len(diff.after.nodes))
                if a in findings.chosen[0]
            )
            scene = Scene(merged, options, with_removed, within=findings.chosen[1].union(removed))
            pictures = [maker.figure(scene, room)]
            diagram = pictures[0].diagram
            notes.insert(0, " → ".join(shorten(label, 40) for label in options.labels))
        except Tangled:
            notes.append("not merged: one graph of both would mislead")
    if not pictures:
        lost = ChangeFiler(difference.reversed(), "removed", _reversed_edit_phrase).marks
        before = Scene(diff.before, options, lost, "before:", within=findings.chosen[0])
        after = Scene(diff.after, options, found, within=findings.chosen[1])
        if options.direction != "right":
            half = room._replace(
                width=room.width / 2 - 2 * FRAME_MARGIN + 2, height=room.height - 30
            )
        else:
            half = room._replace(width=room.width - 2 * FRAME_MARGIN, height=room.height / 2 - 30)
        first = DiagramMaker(difference.before, dims, measure, "b")
        pictures = [first.figure(before, half), maker.figure(after, half)]
        diagram = _framed([picture.diagram for picture in pictures], options.labels)
    diagram.legend[:0] = _legend(findings)
    diagram.remarks += notes
    diagram.alt = f"Two ONNX models compared. {'. '.join(telling.summary_lines(findings)[:6])}."
    return diagram, pictures


def _reversed_edit_phrase(edit: Edit) -> Phrase:
    """Both pictures tell an edit from the first model to the second."""
    return telling.edit_phrase(edit.reversed())


def _legend(findings: Findings) -> list[Row]:
    counts = findings.counts
    rows: list[Row] = [
        (Text(SIGNS[kind], hue=kind), Text(f"{count:,} {kind}")) for kind, count in counts.items()
    ]
    return rows or [(Text(telling.headline(findings)),)]


def _framed(panels: list[Diagram], labels: tuple[str, str]) -> Diagram:
    whole = Diagram(direction=panels[0].direction, panels=panels)
    for frame, label, panel in zip(("before", "after"), labels, panels):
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
