"""The boxes around the operators: inputs, outputs and weights."""

import collections
import functools
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.diagram.diagram import Box, BoxKind
from sphinx_onnx.figure.canvas import Canvas, Carried, End, Terminal
from sphinx_onnx.figure.edges import Edges
from sphinx_onnx.labels import operator_labels, terminal_labels
from sphinx_onnx.labels.operator_labels import Label
from sphinx_onnx.scene import annotated_blocks, round_values
from sphinx_onnx.scene.round_values import Tensors, ValueName
from sphinx_onnx.scene.scene import Scene
from sphinx_onnx.scene.views import Twin, View
from sphinx_onnx.selection.part import Link
from sphinx_onnx.wording import spelling
from sphinx_onnx.wording.phrases import merge, phrase


def _terminal(canvas: Canvas, kind: BoxKind, by_round: Sequence[Tensors]) -> End:
    """Add the box for a family of inputs, outputs or weights, given its tensors in each round."""
    scene = by_round[0].scene
    every = list(dict.fromkeys(name for each in by_round for name in each.names))
    notes = annotated_blocks.terminal_notes(scene.part, every)

    def label(scene: Scene, names: Sequence[str]) -> Label:
        make = functools.partial(terminal_labels.terminal_label, names, kind, scene, canvas.dims)
        title = annotated_blocks.terminal_text(scene.part, names, "titles")
        subtitle = annotated_blocks.terminal_text(scene.part, names, "subtitles")
        label = canvas.label((scene, kind, *names), make)
        is_authored = title or subtitle or notes
        return (
            replace(label, given_title=title, subtitle=subtitle, notes=notes)
            if is_authored
            else label
        )

    marks = {scene.marks.terminals.get((kind, name), "") for name in every}
    labelled = [(each, label(each.scene, each.names)) for each in by_round]
    return canvas.add_terminal(kind, labelled, mark=marks.pop() if len(marks) == 1 else "changed")


def _families(
    neighbours: Mapping[str, frozenset[str]], scene: Scene, canvas: Canvas
) -> Iterator[list[str]]:
    """Yield the values that share a box. Those with other words of the author's never do."""
    remarks = scene.part.authored.remarks
    for family in terminal_labels.share_boxes(neighbours, canvas.style.crowding):
        alike = collections.defaultdict(list)
        for name in family:
            alike[tuple(r.text for r in remarks if name in r.values)].append(name)
        yield from alike.values()


def _leaving(view: View) -> dict[str, list[Link]]:
    """Return the values that leave a view in any round, each with what makes it."""
    if view.is_root:
        return view.scene.part.outputs
    return {
        name: [Link(node, name, 0)]
        for node in view.block.nodes
        for name in filter(None, view.scene.graph.nodes[node].outputs)
        if any(each.names for each in round_values.leaving(view, node, name))
    }


def draw_terminals(edges: Edges) -> None:
    """Add the inputs and outputs of a view whose own boxes are drawn and connected."""
    canvas, scene, view = edges.canvas, edges.scene, edges.view

    def terminal(kind: BoxKind, family: Sequence[str], passing: Iterable[Carried]) -> End:
        if view.is_root:
            return _terminal(canvas, kind, [Tensors(scene, (), family)])
        return _terminal(
            canvas, kind, round_values.gathered(each for get in passing for each in get())
        )

    names = scene.part.inputs if view.is_root else list(edges.entries)
    entries = {name: edges.entries.get(name, []) for name in names}
    readers = {name: frozenset(stop.box for stop, _, _ in stops) for name, stops in entries.items()}
    inputs: dict[str, End] = {}
    for family in _families(readers, scene, canvas):
        passing = (carried for name in family for _, _, carried in entries[name])
        inputs |= dict.fromkeys(family, terminal("input", family, passing))
    for name, stops in edges.entries.items():
        for stop, link, carried in stops:
            canvas.join(inputs[name], stop, carried, dotted=bool(link.via))

    def start(link: Link) -> End:
        return inputs[link.value] if link.source is None else edges.start(link.source, link.value)

    def carried_out(name: str, position: int, link: Link) -> Carried:
        if view.is_root or link.source is None:
            return lambda: [Tensors(scene, (), scene.crossings.result(name, position))]
        return functools.partial(round_values.leaving, view, link.source, name)

    leaving = _leaving(view)
    makers = {name: frozenset(start(link).box for link in links) for name, links in leaving.items()}
    for family in _families(makers, scene, canvas):
        exits = [(k, carried_out(n, at, k)) for n in family for at, k in enumerate(leaving[n])]
        stop = terminal("output", family, (carried for _, carried in exits))
        for link, carried in exits:
            mark = scene.marks.edges.get((link.source, None, 0), "")
            canvas.join(start(link), stop, carried, dotted=bool(link.via), mark=mark)
        if stored := [name for name in family if name in scene.graph.weights and not leaving[name]]:
            weights = [Tensors(scene, (), stored)]
            canvas.join(_terminal(canvas, "weight", weights), stop, weights.copy)


def _weight(twin: Twin, slot: int) -> tuple[Hashable, ValueName]:
    """Return a constant input, with what tells it from its namesakes in other subgraphs."""
    flow, value = twin.scene.part.flow, ValueName(twin.scene.prefix, twin.node.inputs[slot])
    is_own = any(value.name in names for names in (flow.maker, flow.inputs, flow.graph.weights))
    return value if is_own else value.name, value


def draw_weights(canvas: Canvas, twins: Sequence[Twin], reader: Box) -> None:
    """Give each constant input a box, which readers of the same name in one frame share."""
    first, dims = twins[0], canvas.dims
    for slot in operator_labels.constant_slots(first):
        values = dict(_weight(twin, slot) for twin in twins)
        names = list(dict.fromkeys(value.name for value in values.values()))
        operands = [
            operator_labels.operand(twin, slot, dims, False)
            for twin in operator_labels.distinct(twins)
        ]
        text = merge([found.told() if found else phrase() for found in operands])
        if not text:
            continue
        key = reader.parent, *values
        if key not in canvas.weights:
            count = spelling.counted(len(values), "tensor") if len(values) > 1 else ""
            label = Label(shorten(names[0], operator_labels.NAME_WIDTH), count, [text])
            box = canvas.add("weight", label, reader.parent, values=names)
            canvas.weights[key] = box.id
            canvas.terminals[box.id] = {0: Terminal(list(values.values()), box.rows)}
        read = [Tensors(twin.scene, twin.rounds, [twin.node.inputs[slot]]) for twin in twins]
        stop = End(reader.id, dims.slot(first.node.slots[slot]))
        canvas.join(End(canvas.weights[key]), stop, read.copy)
