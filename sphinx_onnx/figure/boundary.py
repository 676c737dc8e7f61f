"""The boxes around the operators: inputs, outputs and weights."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.drawing.diagram import Box, BoxKind
from sphinx_onnx.figure import labels, remarks, rounds, terminals
from sphinx_onnx.figure.canvas import Canvas, Carried, End, Terminal
from sphinx_onnx.figure.labels import Label
from sphinx_onnx.figure.rounds import Tensors, Value
from sphinx_onnx.figure.scenes import Scene, Twin
from sphinx_onnx.parts.part import Link
from sphinx_onnx.wording import spelling
from sphinx_onnx.wording.phrases import merge, phrase

if TYPE_CHECKING:
    from sphinx_onnx.figure.sketch import SceneBoxes


def _terminal(canvas: Canvas, kind: BoxKind, by_round: Sequence[Tensors]) -> End:
    scene = by_round[0].scene
    every = list(dict.fromkeys(name for each in by_round for name in each.names))
    _, notes = remarks.of_terminal(scene.part, every)

    def label(scene: Scene, names: Sequence[str]) -> Label:
        make = functools.partial(terminals.terminal_label, names, kind, scene, canvas.dims)
        title, _ = remarks.of_terminal(scene.part, names) if names else ("", ())
        return canvas.label((scene, kind, *names), make).remarked(title, notes)

    marks = {scene.marks.terminals.get((kind, name), "") for name in every}
    labelled = [(each, label(each.scene, each.names)) for each in by_round]
    return canvas.add_terminal(kind, labelled, mark=marks.pop() if len(marks) == 1 else "changed")


def draw_terminals(boxes: SceneBoxes) -> None:
    canvas, scene, view = boxes.canvas, boxes.scene, boxes.view
    crowding = canvas.style.crowding

    def terminal(kind: BoxKind, family: Sequence[str], edges: Iterable[Carried]) -> End:
        if view.is_root:
            return _terminal(canvas, kind, [Tensors(scene, (), family)])
        return _terminal(canvas, kind, rounds.gathered(each for edge in edges for each in edge()))

    names = scene.part.inputs if view.is_root else list(boxes.entries)
    entries = {name: boxes.entries.get(name, []) for name in names}
    readers = {name: frozenset(stop.box for stop, _, _ in stops) for name, stops in entries.items()}
    inputs: dict[str, End] = {}
    for family in terminals.share_boxes(readers, crowding):
        edges = (carried for name in family for _, _, carried in entries[name])
        inputs |= dict.fromkeys(family, terminal("input", family, edges))
    for name, stops in boxes.entries.items():
        for stop, link, carried in stops:
            boxes.join(inputs[name], stop, link._replace(source=None), carried)

    def start(link: Link) -> End:
        return inputs[link.value] if link.source is None else boxes.start(link.source, link.value)

    def carried_out(name: str, position: int, link: Link) -> Carried:
        if view.is_root or link.source is None:
            return lambda: [Tensors(scene, (), scene.crossings.result(name, position))]
        return functools.partial(rounds.leaving, view, link.source, name)

    leaving = boxes.leaving()
    makers = {name: frozenset(start(link).box for link in links) for name, links in leaving.items()}
    for family in terminals.share_boxes(makers, crowding):
        exits = [(k, carried_out(n, at, k)) for n in family for at, k in enumerate(leaving[n])]
        stop = terminal("output", family, (carried for _, carried in exits))
        for link, carried in exits:
            boxes.join(start(link), stop, link, carried)
        if stored := [name for name in family if name in scene.graph.weights and not leaving[name]]:
            weights = [Tensors(scene, (), stored)]
            canvas.join(_terminal(canvas, "weight", weights), stop, weights.copy)


def _weight(twin: Twin, slot: int) -> tuple[Hashable, Value]:
    """Return a constant input, with what tells it from its namesakes in other subgraphs."""
    flow, value = twin.scene.part.flow, Value(twin.scene.prefix, twin.node.inputs[slot])
    is_own = any(value.name in names for names in (flow.maker, flow.inputs, flow.graph.weights))
    return value if is_own else value.name, value


def draw_weights(canvas: Canvas, twins: Sequence[Twin], reader: Box) -> None:
    """Give each constant input a box, which readers of the same name in one frame share."""
    first, dims = twins[0], canvas.dims
    for slot in labels.constant_slots(first):
        values = dict(_weight(twin, slot) for twin in twins)
        names = list(dict.fromkeys(value.name for value in values.values()))
        operands = [labels.operand(twin, slot, dims, False) for twin in labels.distinct(twins)]
        text = merge([found.told() if found else phrase() for found in operands])
        if not text:
            continue
        key = reader.parent, *values
        if key not in canvas.weights:
            count = spelling.counted(len(values), "tensor") if len(values) > 1 else ""
            label = Label(shorten(names[0], labels.NAME_WIDTH), count, [text])
            box = canvas.add("weight", label, reader.parent, values=names)
            canvas.weights[key] = box.id
            canvas.terminals[box.id] = {0: Terminal(list(values.values()), box.rows)}
        read = [Tensors(twin.scene, twin.rounds, [twin.node.inputs[slot]]) for twin in twins]
        stop = End(reader.id, dims.slot(first.node.slots[slot]))
        canvas.join(End(canvas.weights[key]), stop, read.copy)
