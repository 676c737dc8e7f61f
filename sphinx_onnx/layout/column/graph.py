"""A diagram as the layout needs it: sizes along and across, the spine, and what runs backwards."""

import collections
import operator
from collections.abc import Hashable, Set

from sphinx_onnx.diagram.arrangement import Column
from sphinx_onnx.diagram.diagram import Box, Diagram, Edge, Row, Text, text_size
from sphinx_onnx.layout.column.ranks import Span
from sphinx_onnx.model.walks import postorder

SPINE, MAIN, SIDE = 2, 1, 0


class ColumnGraph:
    """A diagram without cycles, and with a weight for each edge.

    `apart` are boxes that the layout leaves out, with their edges. The spine is the main path.
    """

    def __init__(self, diagram: Diagram, column: Column, apart: Set[str]) -> None:
        self.diagram, self.column, self.is_turned = diagram, column, column.direction == "right"
        self.boxes = {box.id: box for box in diagram.boxes if box.id not in apart}
        self.children: dict[str | None, list[Box]] = collections.defaultdict(list)
        self.lineage: dict[str, tuple[str, ...]] = {}  # the frames around a box, then itself
        for box in self.boxes.values():
            self.children[box.parent].append(box)
            self.lineage[box.id] = (*self.lineage.get(box.parent or "", ()), box.id)
        self.ends: dict[int, tuple[str, str]] = {}  # along the flow
        self.loops: dict[str, list[int]] = collections.defaultdict(list)
        self.returns: set[int] = set()
        self._direct(
            {
                n: e
                for n, e in enumerate(diagram.edges)
                if e.is_wired and apart.isdisjoint((e.source, e.target))
            }
        )
        self.weights = dict.fromkeys(self.ends, SIDE)
        self._sizes = {box.id: box.size for box in self.boxes.values() if box.kind != "frame"}
        for chain in self._weigh():
            boxes = [self.boxes[box] for box in chain]
            wide = [box for box in boxes if box.kind in ("op", "group") and not box.sign]
            if wide and not (self.is_turned or column.is_ordered):
                width = max([self._sizes[box.id][0] for box in wide])
                self._sizes |= {box.id: (width, self._sizes[box.id][1]) for box in wide}

    def parting(self, source: str, target: str) -> int:
        """Return how many frames are around both of two boxes."""
        return sum(map(operator.eq, self.lineage[source], self.lineage[target]))

    def _direct(self, edges: dict[int, Edge]) -> None:
        """Sort edges into `ends`, `returns` and `loops`, turning round those that close a cycle."""
        before: dict[str, list[str]] = {box: [] for box in self.boxes}
        siblings = {}
        for number, edge in edges.items():
            depth = self.parting(edge.source, edge.target)
            pair = self.lineage[edge.source][depth:], self.lineage[edge.target][depth:]
            if not (pair[0] and pair[1]):
                self.loops[self.lineage[edge.source][depth - 1]].append(number)
                continue
            siblings[number] = pair[0][0], pair[1][0]
            if edge.kind != "carry":
                before[pair[1][0]].append(pair[0][0])
        position = {box: k for k, box in enumerate(postorder(self.boxes, before.__getitem__))}
        for number, (first, second) in siblings.items():
            ends = edges[number].source, edges[number].target
            if position[first] > position[second]:
                self.returns.add(number)
                ends = ends[::-1]
            self.ends[number] = ends

    def _weigh(self) -> list[list[str]]:
        """Weigh the main edge into each box. Return the chains of such edges, the spine first."""
        entering: dict[str, list[int]] = {box: [] for box in self.boxes}
        for number, (_, target) in self.ends.items():
            if number not in self.returns and self.diagram.edges[number].kind != "carry":
                entering[target].append(number)

        def inner(box: str) -> list[str]:
            return [child.id for child in self.children[box]]

        length: dict[str, float] = {}
        best: dict[str, int] = {}

        def nearest_and_longest(number: int) -> tuple[int, float]:
            """A decoder's own stream goes before what it reads from the encoder."""
            return self.parting(*self.ends[number]), length.get(self.ends[number][0], 0)

        for box in postorder(
            self.boxes, lambda b: [*(self.ends[n][0] for n in entering[b]), *inner(b)]
        ):
            if entering[box]:
                best[box] = max(entering[box], key=nearest_and_longest)
                self.weights[best[box]] = MAIN
            sources = (self.ends[number][0] for number in entering[box])
            before = [length.get(other, 0) for other in (*inner(box), *sources)]
            length[box] = max(before, default=0) + self.boxes[box].weight
        chains: list[list[str]] = []
        left = dict.fromkeys(sorted(length, key=length.__getitem__))
        while left:
            chain = [left.popitem()[0]]
            while True:
                box = chain[-1]
                if box in best and not chains:
                    self.weights[best[box]] = SPINE
                ways = [*([self.ends[best[box]][0]] if box in best else []), *inner(box)]
                way = max(ways, key=lambda way: length.get(way, 0), default=None)
                if way is None or way not in left:
                    break
                del left[way]
                chain.append(way)
            chains.append(chain)
        return chains

    def extent(self, size: tuple[float, float]) -> Span:
        """Turn a width and a height into lengths across and along the flow."""
        return (size[1], size[0]) if self.is_turned else size

    def box_extent(self, box: Box) -> Span:
        """Return a box's lengths across and along. The boxes of one chain are equally wide."""
        across, along = self.extent(self._sizes[box.id])
        return across, max(along, self.label_extent(box.beside)[1])

    def label_extent(self, rows: list[Row]) -> Span:
        """Return the lengths, across and along, of text that stands outside a box."""
        if not rows:
            return 0, 0
        width, height = text_size(rows)
        return self.extent((width + 2, height))

    def end_labels(self, number: int) -> tuple[list[Row], list[Row]]:
        """Return the text at the start and at the end of an edge, along the flow."""
        edge = self.diagram.edges[number]

        def rows(text: str) -> list[Row]:
            return [(Text(text),)] if text and number not in self.returns else []

        return rows(edge.tail), rows(edge.head_label)

    def line_key(self, number: int) -> Hashable:
        """Return a key that is equal for the edges that fork from one line."""
        edge = self.diagram.edges[number]
        if number in self.returns or edge.kind == "carry":
            return number
        return edge.bundle(keeps_marks_apart=not self.column.is_ordered)
