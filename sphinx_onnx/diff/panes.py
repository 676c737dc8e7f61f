"""The figures of a comparison: two pictures side by side, or one of both models."""

import dataclasses

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.diff import telling
from sphinx_onnx.diff.changes import ChangeFiler
from sphinx_onnx.diff.edits import Edit
from sphinx_onnx.diff.findings import Findings
from sphinx_onnx.diff.merging import Merger, Tangled
from sphinx_onnx.drawing.diagram import FRAME_MARGIN, Box, Diagram, Measure, Room, Row, Span
from sphinx_onnx.figure.canvas import SIGNS, Studio
from sphinx_onnx.figure.dimensions import Dimensions
from sphinx_onnx.figure.graph import Painter, Picture
from sphinx_onnx.figure.scenes import Scene

_NOTES_HEIGHT = 60


def diff_figure(findings: Findings, measure: Measure, room: Room) -> tuple[Diagram, list[Picture]]:
    difference, options = findings.difference, findings.options
    diff = difference.graph
    studio = Studio(Dimensions([diff.after, diff.before]))
    room = room._replace(height=room.height - _NOTES_HEIGHT)
    notes = [*telling.outside_nodes(findings, 3), *[telling.VALUES_ABSENT] * findings.lacks_values]
    found = ChangeFiler(difference, "added", telling.edit_text).changes
    painter = Painter(difference.after, studio, measure)
    pictures = []
    if options.view == "merged":
        try:
            with_removed = dict(found)
            merged = Merger(difference.functions, with_removed).merge(diff)
            removed = (
                i
                for i, a in enumerate(diff.removed, len(diff.after.nodes))
                if a in findings.chosen[0]
            )
            scene = Scene(merged, options, with_removed, within=findings.chosen[1].union(removed))
            pictures = [painter.figure(scene, room)]
            diagram = pictures[0].diagram
            notes.insert(0, " → ".join(shorten(label, 40) for label in options.labels))
        except Tangled:
            notes.append("not merged: one graph of both would mislead")
    if not pictures:
        lost = ChangeFiler(difference.reversed(), "removed", _reversed_edit_text).changes
        before = Scene(diff.before, options, lost, "before:", within=findings.chosen[0])
        after = Scene(diff.after, options, found, within=findings.chosen[1])
        if options.direction == "down":
            half = room._replace(
                width=room.width / 2 - 2 * FRAME_MARGIN + 2, height=room.height - 30
            )
        else:
            half = room._replace(width=room.width - 2 * FRAME_MARGIN, height=room.height / 2 - 30)
        first = Painter(difference.before, studio, measure, "b")
        pictures = [first.figure(before, half), painter.figure(after, half)]
        diagram = _framed([picture.diagram for picture in pictures], options.labels)
    diagram.notes = [*_legend(findings), *diagram.notes, *((Span(note),) for note in notes)]
    diagram.alt = f"Two ONNX models compared. {'. '.join(telling.summary_lines(findings)[:6])}."
    return diagram, pictures


def _reversed_edit_text(edit: Edit) -> str:
    """Both pictures tell an edit from the first model to the second."""
    return telling.edit_text(edit._replace(old=edit.new, new=edit.old))


def _legend(findings: Findings) -> list[Row]:
    counts = findings.counts
    rows: list[Row] = [
        (Span(SIGNS[kind], f"swatch:{kind}"), Span(f"{count:,} {kind}"))
        for kind, count in counts.items()
    ]
    return rows or [(Span(telling.headline(findings)),)]


def _framed(panels: list[Diagram], labels: tuple[str, str]) -> Diagram:
    whole = Diagram(direction=panels[0].direction, panels=panels)
    for frame, label, panel in zip(("before", "after"), labels, panels):
        title = shorten(label, 40)
        whole.boxes.append(Box(frame, "frame", title, [(Span(title, "title"),)]))
        whole.boxes += (dataclasses.replace(box, parent=box.parent or frame) for box in panel.boxes)
        whole.edges += panel.edges
        whole.hidden += panel.hidden
        for note in panel.notes:
            if not all(note in other.notes for other in panels) and note[0].text[0].isdigit():
                note = (Span(f"{title}: "), *note)
            whole.notes += [note] * (note not in whole.notes)
    return whole
