"""The boxes around the operators: inputs, outputs and weights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.drawing.diagram import Box
from sphinx_onnx.figure import labels, terminals
from sphinx_onnx.figure.canvas import Canvas, End
from sphinx_onnx.figure.labels import Label
from sphinx_onnx.figure.scenes import Scene, Twin
from sphinx_onnx.graph.parts import Link
from sphinx_onnx.wording import spelling

if TYPE_CHECKING:
    from sphinx_onnx.figure.sketch import Drawing


def terminal(canvas: Canvas, scene: Scene, kind: str, names: Sequence[str]) -> End:
    dims = canvas.studio.dims
    label = canvas.studio.label(
        (scene, kind, *names), lambda: terminals.terminal_label(names, kind, scene, dims)
    )
    changes = [scene.changes.get(f"{kind}:{name}") for name in names]
    kinds = {change.kind if change else "" for change in changes}
    mark = kinds.pop() if len(kinds) == 1 else "changed"
    return End(canvas.add(kind, label, None, values=list(names), mark=mark).id)


def draw_terminals(drawing: Drawing) -> None:
    canvas, scene = drawing.canvas, drawing.scene
    crowding = canvas.style.crowding
    names = scene.part.inputs if drawing.view.is_root else list(drawing.entries)
    readers = {n: frozenset(stop.box for stop, _ in drawing.entries.get(n, ())) for n in names}
    inputs: dict[str, End] = {}
    for family in terminals.share_boxes(readers, crowding):
        inputs |= dict.fromkeys(family, terminal(canvas, scene, "input", family))
    for name, stops in drawing.entries.items():
        for stop, link in stops:
            drawing.join(inputs[name], stop, link._replace(source=None))

    def start(link: Link) -> End:
        return inputs[link.value] if link.source is None else drawing.start(link.source, link.value)

    leaving = drawing.leaving()
    makers = {name: frozenset(start(link).box for link in links) for name, links in leaving.items()}
    for family in terminals.share_boxes(makers, crowding):
        stop = terminal(canvas, scene, "output", family)
        for name in family:
            for link in leaving[name]:
                drawing.join(start(link), stop, link)
        if stored := [name for name in family if name in scene.graph.weights and not leaving[name]]:
            canvas.join(terminal(canvas, scene, "weight", stored), stop)


def draw_weights(canvas: Canvas, twins: Sequence[Twin], reader: Box) -> None:
    """Give each constant input a box, which readers of the same name in one frame share."""
    first, dims = twins[0], canvas.studio.dims
    for slot in labels.constant_slots(first):
        names = list(dict.fromkeys(twin.node.inputs[slot] for twin in twins))
        dims.used = set()
        text = labels.merge(
            [labels.operand_text(t, slot, dims, False) for t in labels.distinct(twins)]
        )
        if not text:
            continue
        key = reader.parent, *names
        if key not in canvas.weights:
            count = spelling.counted(len(names), "tensor") if len(names) > 1 else ""
            label = Label(shorten(names[0], labels.NAME_WIDTH), count, [text], symbols=dims.used)
            canvas.weights[key] = canvas.add("weight", label, reader.parent, values=names).id
        canvas.join(End(canvas.weights[key]), End(reader.id, shorten(first.node.slots[slot], 14)))
