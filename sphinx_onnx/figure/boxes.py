"""Turn a view, and the set of its blocks that are open, into boxes and edges."""

import functools
from collections.abc import Mapping, Sequence

from sphinx_onnx.analysis.scopes import Path, common_prefix
from sphinx_onnx.figure import subgraph_frames, terminal_boxes
from sphinx_onnx.figure.canvas import Canvas, Contents
from sphinx_onnx.figure.colouring import category_of
from sphinx_onnx.figure.edges import Edges
from sphinx_onnx.folding.blocks import Block, nodes_of
from sphinx_onnx.labels import block_labels, layer_labels, operator_labels, unit_words
from sphinx_onnx.labels.operator_labels import Label
from sphinx_onnx.operators import table
from sphinx_onnx.scene.annotated_blocks import Placement
from sphinx_onnx.scene.views import Round, Twins, View, mark_of, refs_of

_NEARLY_ALL = 0.85  # a frame around this much of the picture would say nothing
Opened = Mapping[Block, Sequence[Block]]  # each open block, and what shows in it


def sketch(view: View, opened: Opened, canvas: Canvas) -> None:
    """Add a view's boxes, edges, inputs and outputs to the canvas."""
    terminal_boxes.draw_terminals(_Boxes(view, opened, canvas).draw(None))


class _Boxes:
    """Adds the boxes and frames of one view to the canvas."""

    def __init__(self, view: View, opened: Opened, canvas: Canvas) -> None:
        self.view, self.scene, self.opened, self.canvas = view, view.scene, opened, canvas
        self._edges = Edges(view, canvas)

    def draw(self, parent: str | None, is_closed: bool = False) -> Edges:
        """Add the view's boxes to a frame and join them. With `is_closed` it is one box."""
        block, twins = self.view.block, self.view.twins
        if is_closed:
            self._place(block, twins, parent, block.path)
        elif block.kind == "scope":
            self._place_children(block, twins, parent, block.path)
        else:
            self._open(block, twins, parent, self.view.base)
        self._edges.connect()
        return self._edges

    def _draw_inner(self, view: View, parent: str) -> Edges:
        """Draw a subgraph's view into a frame."""
        is_closed = view.scene.is_branch and view.block not in self.opened
        return _Boxes(view, self.opened, self.canvas).draw(parent, is_closed)

    def _place_children(self, block: Block, twins: Twins, parent: str | None, base: Path) -> None:
        for child in self.opened.get(block, block.children):
            self._place(child, twins, parent, base)

    def _place(self, block: Block, twins: Twins, parent: str | None, base: Path) -> None:
        """Add a block to a frame: as one box, unless it is open. Names start after `base`."""
        if block in self.opened:
            self._open(block, twins, parent, base)
            return
        canvas, scene, is_op = self.canvas, self.scene, block.kind == "op"
        own = twins[block.nodes[0]]
        key = block, base, len(own)

        def write() -> Label:
            label = block_labels.box_label(block, twins, base, canvas.dims)
            if is_op and (scene.units or self.view.is_one_box):
                label = layer_labels.with_role(label, own)
            return self._remarked(label, block, is_closed=True)

        label = canvas.label(key, write)
        if key not in canvas.memory.contents:
            canvas.memory.contents[key] = self._contents(block, twins)
        held = canvas.memory.contents[key]
        every = firsts = held.twins
        if own[0].rounds:
            every = [twin for node in block.nodes for twin in twins[node]]
            firsts = [twins[node][0] for node in block.nodes]
        unit = every[0].unit if is_op else None
        has_members = is_op and len(scene.part.spelt_out(block.nodes)) > 1
        layer = unit_words.main_layer(unit) if unit else None
        is_sign = unit and unit.is_sign and not (label.real_title or label.subtitle)
        box = canvas.add(
            "op" if is_op and not has_members else "group",
            label,
            parent,
            nodes=held.refs,
            repeat=len(block.rounds) or 1,
            mark=held.mark,
            category=held.category,
            opens=scene.can_open(block) and canvas.detail == "full",
            layer=layer.kind.name if layer else "",
            sign=label.title if is_sign else "",
        )
        canvas.members.append((box, firsts))
        canvas.twins[box.id] = every
        if scene.can_open(block):
            canvas.blocks |= {box.id: block} if scene.outer is None else {}
            canvas.closed[box.id] = lambda: View(
                scene, block, {node: twins[node] for node in block.nodes}, base
            )
        elif has_members:
            canvas.closed[box.id] = lambda: View.of_operators(every)
        is_junction = bool(scene.units) and table.plain_name(every[0].node) == "Concat"
        names_ports = is_op and not (unit or is_junction)
        if own[0].rounds:
            self._edges.settle(every, box.id, names_ports, None)
        else:
            self._edges.settle_once(block.nodes, held.entered, box.id, names_ports)
        if is_op and not unit and scene.options.weights == "boxes":
            terminal_boxes.draw_weights(canvas, every, box)

    def _contents(self, block: Block, twins: Twins) -> Contents:
        every = [twin for node in block.nodes for twin in twins[node]]
        firsts = [twins[node][0] for node in block.nodes]
        links, inside = self.scene.part.links, set(block.nodes)
        entered = [
            node
            for node in block.nodes
            for link in links[node]
            if link.source not in inside or link.source == node
        ]
        return Contents(every, refs_of(every), mark_of(every), category_of(firsts), entered)

    def _remarked(self, label: Label, block: Block, is_closed: bool = False) -> Label:
        """Return the label with the author's title and notes for the block."""
        if self.scene.part.authored.remarks:
            label.given_title = self._placement.text(block, "titles")
            label.subtitle = self._placement.text(block, "subtitles")
            label.notes = self._placement.notes(block, is_closed)
        return label

    @functools.cached_property
    def _placement(self) -> Placement:
        """Return which blocks get the author's titles and notes.

        The operators of a layer get only those that the layer as a whole has not.
        """
        if not self.view.is_one_box:
            return self.scene.placement
        whole = Block("span", self.view.block.nodes, children=[self.view.block])
        return Placement(self.scene.part, whole, self.scene.units)

    def _size_around(self, block: Block) -> int:
        """Return how many nodes the view has or, in a grid, the cell of this block."""
        pieces = self.view.floor_plan.pieces if self.view.floor_plan else ()
        around = (nodes for piece in pieces if block.nodes[0] in (nodes := nodes_of(piece.leaves)))
        return len(next(around, self.view.block.nodes))

    def _open(self, block: Block, twins: Twins, parent: str | None, base: Path) -> None:
        """Add an open block's children, in a frame of their own if that says something."""
        scene, canvas = self.scene, self.canvas
        if block.kind == "op":
            every = twins[block.nodes[0]]
            label = self._remarked(
                operator_labels.op_label(every, canvas.dims, is_open=True), block
            )
            frame, ports = subgraph_frames.open_node(canvas, every, label, parent, self._draw_inner)
            self._edges.settle(every, frame, False, ports)
            return
        label = self._remarked(block_labels.frame_label(block, twins, base), block)
        outer = parent
        if block.kind == "repeat":
            frame_at, count = len(canvas.boxes), len(block.rounds)
            twins = {
                first: [
                    twin._replace(rounds=(*twin.rounds, Round(frame_at, number, count)))
                    for number, nodes in enumerate(block.rounds)
                    for twin in twins[nodes[position]]
                ]
                for position, first in enumerate(block.rounds[0])
            }
            parent = canvas.add("frame", label, parent, repeat=count).id
            base = block.path or common_prefix(scene.part.scopes.paths[n] for n in block.nodes)
        elif block.title or (block is not self.view.block and block in self._placement.placed):
            parent = canvas.add("frame", label, parent, is_firm=True).id
            canvas.groups |= {parent: block.title} if block.title else {}
            base = block.path or base
        elif block.kind == "scope" and (block.role != "stage" or block in scene.picked):
            is_small = len(block.nodes) < _NEARLY_ALL * self._size_around(block)
            is_small |= bool(block.role) and block in scene.opened  # it keeps the name of its box
            if is_small and not canvas.style.is_bare and (label.title or canvas.detail == "full"):
                parent = canvas.add("frame", label, parent).id
            # A tower has no frame, so its module's name stays in those of its boxes.
            base = block.path if is_small or not self.view.floor_plan else base
        if parent and parent != outer:
            canvas.framed[parent] = [twins[node][0] for node in block.first_round]
        self._place_children(block, twins, parent, base)
