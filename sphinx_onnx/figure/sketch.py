"""Turn a view, and the set of its blocks that are open, into boxes and edges."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.drawing.diagram import Mark
from sphinx_onnx.figure import amounts, boundary, control, groups, labels, layer_labels, rounds
from sphinx_onnx.figure.canvas import Canvas, Carried, End
from sphinx_onnx.figure.labels import Label
from sphinx_onnx.figure.remarks import Placement
from sphinx_onnx.figure.scenes import Round, Rounds, Scene, Twin, Twins, View
from sphinx_onnx.folding import describing, naming
from sphinx_onnx.folding.blocks import Block
from sphinx_onnx.graph.scopes import Path, common_prefix
from sphinx_onnx.operators import table
from sphinx_onnx.parts.part import Link
from sphinx_onnx.wording.phrases import phrase

_NEARLY_ALL = 0.85  # a frame around this much of the picture would say nothing
Opened = Mapping[Block, Sequence[Block]]  # each open block, and what shows in it


def sketch(view: View, opened: Opened, canvas: Canvas) -> None:
    boxes = SceneBoxes(view, opened, canvas)
    boxes.draw(None)
    boundary.draw_terminals(boxes)


def mark_of(twins: Iterable[Twin]) -> Mark:
    data = {twin.data for twin in twins}
    marks = {each.change.mark if each.change else "" for each in data}
    if marks - {""}:
        return marks.pop() if len(marks) == 1 else "changed"
    return "highlight" if any(each.is_highlighted for each in data) else ""


@dataclass
class _Place:
    box: str
    rounds: Rounds  # of the repeats that are open in its view
    is_op: bool = False
    ports: control.Ports | None = None  # of an open If, Loop or call


@dataclass
class SceneBoxes:
    """The boxes of one scene. `entries` are the edges from outside it, by value name."""

    view: View
    opened: Opened
    canvas: Canvas
    entries: dict[str, list[tuple[End, Link, Carried]]] = field(default_factory=dict)
    _places: dict[int, _Place] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._inside = set(self.view.block.nodes)

    @property
    def scene(self) -> Scene:
        return self.view.scene

    def draw(self, parent: str | None, is_closed: bool = False) -> None:
        block, twins = self.view.block, self.view.twins
        if is_closed:
            self._place(block, twins, parent, block.path)
        elif block.kind == "scope":
            for child in self._children(block):
                self._place(child, twins, parent, block.path)
        else:
            self._open(block, twins, parent, self.view.base)
        self._connect()

    def _children(self, block: Block) -> Sequence[Block]:
        return self.opened.get(block, block.children)

    def nested(self, scene: Scene, twins: Twins) -> SceneBoxes:
        return SceneBoxes(
            View(scene, scene.hierarchy.root, twins, is_root=True), self.opened, self.canvas
        )

    def _place(self, block: Block, twins: Twins, parent: str | None, base: Path) -> None:
        if block in self.opened:
            self._open(block, twins, parent, base)
            return
        canvas, scene, is_op = self.canvas, self.scene, block.kind == "op"
        every = [twin for node in block.nodes for twin in twins[node]]
        key = block, base, len(every)
        label = canvas.label(key, lambda: self._remarked(self._label(block, twins, base), block))
        if key not in canvas.memory.contents:
            canvas.memory.contents[key] = [r for twin in every for r in twin.refs], mark_of(every)
        refs, mark = canvas.memory.contents[key]
        unit = every[0].unit if is_op else None
        has_members = is_op and len(scene.part.spelt_out(block.nodes)) > 1
        layer = describing.main_layer(unit) if unit else None
        box = canvas.add(
            "op" if is_op and not has_members else "group",
            label,
            parent,
            nodes=refs,
            repeat=len(block.rounds) or 1,
            mark=mark,
            opens=scene.can_open(block),
            layer=layer.kind.name if layer else "",
            sign=label.title if unit and unit.is_sign and not label.real_title else "",
        )
        canvas.members.append((box, [twins[node][0] for node in block.nodes]))
        canvas.twins[box.id] = every
        if box.opens:
            inside = {node: twins[node] for node in block.nodes}
            canvas.closed[box.id] = lambda: View(scene, block, inside, base)
        elif has_members:
            canvas.closed[box.id] = lambda: View.of_operators(every)
        is_junction = bool(scene.units) and table.plain_name(every[0].node) == "Concat"
        self._settle(every, box.id, is_op and not (unit or is_junction))
        if is_op and not unit and scene.options.weights == "boxes":
            boundary.draw_weights(canvas, every, box)

    def _settle(
        self, twins: Sequence[Twin], box: str, is_op: bool, ports: control.Ports | None = None
    ) -> None:
        for twin in twins:
            if twin.scene is self.scene and twin.at in self._inside:
                around = self.view.twins[twin.at][0].rounds
                self._places[twin.at] = _Place(box, twin.rounds[len(around) :], is_op, ports)

    def _remarked(self, label: Label, block: Block, is_closed: bool = True) -> Label:
        if not self.scene.part.authored.remarks:
            return label
        placement = self._placement
        notes = placement.notes(block, is_closed)
        return label.remarked(placement.title(block), notes, len(block.rounds))

    @functools.cached_property
    def _placement(self) -> Placement:
        """The operators of a layer have only the remarks that the layer as a whole has not."""
        if not self.view.is_one_box:
            return self.scene.placement
        whole = Block("span", self.view.block.nodes, children=[self.view.block])
        return Placement(self.scene.part, whole, self.scene.units)

    def _label(self, block: Block, twins: Twins, base: Path) -> Label:
        label = self._own_label(block, twins, base)
        if not self.scene.marks:  # the two sides of a diff share nothing
            label.details += amounts.sharing(block, twins)
        return label

    def _own_label(self, block: Block, twins: Twins, base: Path) -> Label:
        dims = self.canvas.dims
        if block.kind != "op":
            write = layer_labels.block_label if self.scene.units else groups.group_label
            return write(self.scene, block, twins, base, dims)
        if unit := self.scene.units.get(block.nodes[0]):
            is_named = len(block.path) > len(base) and not block.path[-1].isdigit()
            has_own = unit.has_weights or unit.kinds == ["norm"]
            name = groups.name_in_all_rounds(block, twins, base)[0] if is_named and has_own else ""
            return layer_labels.unit_label(twins[block.nodes[0]], name, dims)
        label = labels.op_label(twins[block.nodes[0]], dims)
        first = twins[block.nodes[0]][0]
        if self.scene.units and not first.node.inner and len(first.node.outputs) == 1:
            label = layer_labels.among_layers(label, twins[first.at], dims)
        is_named = len(block.path) > len(base) and not label.aside
        if is_named and self.scene.parameters.of([first.at]).parameters:
            label.aside = groups.name_in_all_rounds(block, twins, base)[0]
        for name, graph in first.node.inner:
            work = str(naming.main_operators(list(naming.expanded(graph.nodes)))) or "no operator"
            label.details.append(phrase("" if first.node.body else f"{shorten(name, 30)}: ", work))
        return label

    def _open(self, block: Block, twins: Twins, parent: str | None, base: Path) -> None:
        scene, canvas = self.scene, self.canvas
        remarked = functools.partial(self._remarked, block=block, is_closed=False)
        if block.kind == "op":
            every = twins[block.nodes[0]]
            frame, ports = control.open_node(self, every, parent, mark_of(every), remarked)
            self._settle(every, frame, False, ports)
            return
        name, aside = layer_labels.heading(block, twins, base, describing.role_title(block))
        if block.kind == "repeat":
            remarks = block.remarks
            frame_at, count = len(canvas.boxes), len(block.rounds)
            twins = {
                first: [
                    twin._replace(rounds=(*twin.rounds, Round(frame_at, number, count)))
                    for number, nodes in enumerate(block.rounds)
                    for twin in twins[nodes[position]]
                ]
                for position, first in enumerate(block.rounds[0])
            }
            label = Label(
                layer_labels.repeat_title(block, name),
                " · ".join(filter(None, [aside, *remarks])),
            )
            parent = canvas.add("frame", remarked(label), parent, repeat=count).id
            base = block.path or common_prefix(
                scene.part.scopes.paths[node] for node in block.nodes
            )
        elif block.title or (block is not self.view.block and block in self._placement.placed):
            parent = canvas.add("frame", remarked(Label(name, aside)), parent, is_firm=True).id
            base = block.path or base
        elif block.kind == "scope":
            if len(block.nodes) < _NEARLY_ALL * len(self._inside) and block.role != "stage":
                parent = canvas.add("frame", Label(name, aside), parent).id
                base = block.path
            elif block.role != "stage":
                base = block.path
        for child in self._children(block):
            self._place(child, twins, parent, base)

    def start(self, source: int, value: str) -> End:
        """Return where the edges of a value leave from."""
        place, outputs = self._places[source], self.scene.graph.nodes[source].outputs
        if place.ports:
            end = place.ports.results.get(outputs.index(value), End(place.box))
            return end.within(place.rounds)
        numbered = place.is_op and any(outputs[1:])
        return End(place.box, str(outputs.index(value)) if numbered else "", rounds=place.rounds)

    def _stops(self, index: int, link: Link, links: Sequence[Link]) -> list[End]:
        place, node = self._places[index], self.scene.graph.nodes[index]
        is_capture = link.slot >= len(node.inputs)
        if place.ports and link.slot in place.ports.operands:
            return place.ports.operands[link.slot]
        if is_capture or not (place.is_op or place.ports):
            return [
                End(
                    place.box,
                    kind="capture" if node.graphs and (place.is_op or place.ports) else "data",
                )
            ]
        others = [
            other
            for other in links[:3]
            if other.slot != link.slot and other.slot < len(node.inputs)
        ]
        if not table.operator_of(node).commutes:
            is_marked = bool(others or link.slot or place.ports)
        else:  # only to show that one value comes in twice
            is_marked = any(other[:2] == link[:2] for other in others)
        return [End(place.box, self.canvas.dims.slot(node.slots[link.slot]) if is_marked else "")]

    def _connect(self) -> None:
        part, places = self.scene.part, self._places
        for index in self.view.block.nodes:
            place, links = places[index], part.links[index]
            for link in links:
                source = places.get(link.source) if link.source is not None else None
                carries = source is not None and _in_other_round(source, place)
                if source and source.box == place.box and not carries and link.source != index:
                    continue
                carried = functools.partial(rounds.read_by, self.view.twins[index], link)
                for stop in (end.within(place.rounds) for end in self._stops(index, link, links)):
                    if link.source is None or source is None:
                        self.entries.setdefault(link.value, []).append((stop, link, carried))
                    else:
                        start = self.start(link.source, link.value)
                        self.join(
                            start, stop, link, carried, index, carry=carries, drawn=not carries
                        )

    def join(
        self,
        start: End,
        stop: End,
        link: Link,
        carried: Carried,
        reader: int | None = None,
        **fields: bool,
    ) -> None:
        scene = self.scene
        changes = (scene.change(index) for index in (link.source, reader) if index is not None)
        marks = [change.mark for change in changes if change and change.mark != "changed"]
        mark = (
            marks[0] if marks else scene.marks.edges.get((f"{scene.place}{reader}", link.slot), "")
        )
        self.canvas.join(start, stop, carried, dotted=bool(link.via), mark=mark, **fields)

    def leaving(self) -> dict[str, list[Link]]:
        """Return the values that leave the view in any round, each with what makes it."""
        if self.view.is_root:
            return self.scene.part.outputs
        return {
            name: [Link(node, name, 0)]
            for node in self.view.block.nodes
            for name in filter(None, self.scene.graph.nodes[node].outputs)
            if any(each.names for each in rounds.leaving(self.view, node, name))
        }


def _in_other_round(source: _Place, target: _Place) -> bool:
    return any(a.frame == b.frame and a != b for a, b in zip(source.rounds, target.rounds))
