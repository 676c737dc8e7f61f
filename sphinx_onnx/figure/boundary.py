"""The boxes around the operators: inputs, outputs and weights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.drawing.diagram import Box, BoxKind
from sphinx_onnx.figure import labels, remarks, terminals
from sphinx_onnx.figure.canvas import Canvas, End
from sphinx_onnx.figure.labels import Label
from sphinx_onnx.figure.scenes import Scene, Twin
from sphinx_onnx.parts.part import Link
from sphinx_onnx.wording import spelling
from sphinx_onnx.wording.phrases import merge, phrase

if TYPE_CHECKING:
    from sphinx_onnx.figure.sketch import SceneBoxes


def terminal(canvas: Canvas, scene: Scene, kind: BoxKind, names: Sequence[str]) -> End:
    label = canvas.label(
        (scene, kind, *names), lambda: terminals.terminal_label(names, kind, scene, canvas.dims)
    )
    marks = {scene.marks.terminals.get((kind, name), "") for name in names}
    mark = marks.pop() if len(marks) == 1 else "changed"
    label = label.remarked(*remarks.of_terminal(scene.part, names))
    return End(canvas.add(kind, label, None, values=list(names), mark=mark).id)


def draw_terminals(boxes: SceneBoxes) -> None:
    canvas, scene = boxes.canvas, boxes.scene
    crowding = canvas.style.crowding
    names = scene.part.inputs if boxes.view.is_root else list(boxes.entries)
    readers = {n: frozenset(stop.box for stop, _ in boxes.entries.get(n, ())) for n in names}
    inputs: dict[str, End] = {}
    for family in terminals.share_boxes(readers, crowding):
        inputs |= dict.fromkeys(family, terminal(canvas, scene, "input", family))
    for name, stops in boxes.entries.items():
        for stop, link in stops:
            boxes.join(inputs[name], stop, link._replace(source=None))

    def start(link: Link) -> End:
        return inputs[link.value] if link.source is None else boxes.start(link.source, link.value)

    leaving = boxes.leaving()
    makers = {name: frozenset(start(link).box for link in links) for name, links in leaving.items()}
    for family in terminals.share_boxes(makers, crowding):
        stop = terminal(canvas, scene, "output", family)
        for name in family:
            for link in leaving[name]:
                boxes.join(start(link), stop, link)
        if stored := [name for name in family if name in scene.graph.weights and not leaving[name]]:
            canvas.join(terminal(canvas, scene, "weight", stored), stop)


def draw_weights(canvas: Canvas, twins: Sequence[Twin], reader: Box) -> None:
    """Give each constant input a box, which readers of the same name in one frame share."""
    first, dims = twins[0], canvas.dims
    for slot in labels.constant_slots(first):
        names = list(dict.fromkeys(twin.node.inputs[slot] for twin in twins))
        operands = [labels.operand(twin, slot, dims, False) for twin in labels.distinct(twins)]
        text = merge([found.told() if found else phrase() for found in operands])
        if not text:
            continue
        key = reader.parent, *names
        if key not in canvas.weights:
            count = spelling.counted(len(names), "tensor") if len(names) > 1 else ""
            label = Label(shorten(names[0], labels.NAME_WIDTH), count, [text])
            canvas.weights[key] = canvas.add("weight", label, reader.parent, values=names).id
        canvas.join(End(canvas.weights[key]), End(reader.id, dims.slot(first.node.slots[slot])))
