"""One graph with all that is known about it, worked out when first needed."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sphinx_onnx.figure.marks import Change, Marks, NodeData
from sphinx_onnx.folding.blocks import Block
from sphinx_onnx.folding.hierarchy import Hierarchy
from sphinx_onnx.graph.scopes import Path
from sphinx_onnx.model.graph import Graph, Node, Tensor
from sphinx_onnx.model.walks import reach
from sphinx_onnx.operators import macs
from sphinx_onnx.options import Options
from sphinx_onnx.parts.parameters import Parameters
from sphinx_onnx.parts.part import Link, Part, choose_part

_PLAIN_SIZE = 16  # up to here, a graph with no modules reads best as it is
_NO_DATA = NodeData()


@dataclass(eq=False)
class Scene:
    graph: Graph
    options: Options
    marks: Marks = field(default_factory=Marks)
    prefix: str = ""  # of its nodes' references
    place: str = ""  # the same, but one for all calls of a function
    outer: Mapping[str, Tensor | None] = field(default_factory=dict)
    always_folds: bool = False
    within: frozenset[int] | None = None  # the part, where a diff has chosen it
    _inner: dict[int, list[tuple[str, Scene]]] = field(default_factory=dict, init=False)

    def _given(self, index: int) -> NodeData:
        return self.marks.nodes.get(f"{self.place}{index}", _NO_DATA) if self.marks else _NO_DATA

    def change(self, index: int) -> Change | None:
        return self._given(index).change

    def data(self, index: int) -> NodeData:
        """Return what the figure was handed for a node, with what its options add."""
        part, key = self.part, self.options.color_by.partition(":")[2]
        given = self._given(index)
        if not (key or part.marked or part.expanded):
            return given
        return dataclasses.replace(
            given,
            is_highlighted=index in part.marked,
            is_expanded=index in part.expanded,
            tag=self.graph.nodes[index].metadata.get(key) if key else None,
        )

    def ref(self, index: int) -> str:
        change = self.change(index)
        return f"{self.prefix}{change.ref if change and change.ref else index}"

    @functools.cached_property
    def part(self) -> Part:
        changed = {i: change for i in range(len(self.graph.nodes)) if (change := self.change(i))}
        part = choose_part(
            self.graph, self.options, outer=self.outer, keep=frozenset(changed), within=self.within
        )
        for index, change in changed.items():
            for output, value in change.feeds if index in part.links else ():
                part.outputs.setdefault(output, []).append(Link(index, value, 0))
        return part

    @functools.cached_property
    def near_changes(self) -> set[int]:
        """Return the changed nodes of a diff, and their context."""
        part, steps = self.part, self.options.context_nodes

        def neighbours(index: int) -> list[int]:
            return [n for n in part.flow.before[index] + part.flow.after[index] if n in part.links]

        near = reach(filter(self.change, part.shown), neighbours, steps)
        seams = (index for index in part.shown if steps and self._given(index).is_seam)
        return near | reach(seams, neighbours, steps - 1)

    @functools.cached_property
    def hierarchy(self) -> Hierarchy:
        part, nodes = self.part, self.graph.nodes
        has_modules = any(part.scopes.paths[i] or nodes[i].body for i in part.shown)
        folds = self.always_folds or has_modules or len(part.shown) > _PLAIN_SIZE
        return Hierarchy(
            part,
            self.options.folds and folds,
            {i: self.data(i) for i in part.shown},
            self.near_changes,
        )

    @functools.cached_property
    def parameters(self) -> Parameters:
        return Parameters(self.part)

    @functools.cached_property
    def macs(self) -> list[macs.Macs]:
        return [macs.count_node(node, self.graph) for node in self.graph.nodes]

    def inner(self, index: int) -> list[tuple[str, Scene]]:
        if index not in self._inner:
            node = self.graph.nodes[index]
            self._inner[index] = [
                (name, self._enter(index, name, graph)) for name, graph in node.inner
            ]
        return self._inner[index]

    def _enter(self, index: int, name: str, graph: Graph) -> Scene:
        node, flow = self.graph.nodes[index], self.part.flow
        is_call = graph is node.body
        known_as = graph.inputs if is_call else ("",) * len(node.inputs) + node.captures
        linked = {link.slot for link in self.part.links[index] if link.via != "shape"}
        outer = {
            inner_name: flow.stored(*operand)
            for slot, (inner_name, operand) in enumerate(zip(known_as, flow.operands(index)))
            if inner_name and slot not in linked
        }
        place = f"{node.function}/" if is_call else f"{self.place}{index}/{name}/"
        return Scene(
            graph, self.options.inside, self.marks, f"{self.ref(index)}/{name}/", place, outer
        )

    def can_open(self, block: Block) -> bool:
        return block.kind != "op" or (
            self.options.subgraphs and bool(self.graph.nodes[block.nodes[0]].inner)
        )


class Twin(NamedTuple):
    """A node that a box stands for. `rounds` says which round it is of each open repeat."""

    scene: Scene
    at: int
    rounds: tuple[tuple[int, int], ...] = ()

    @property
    def node(self) -> Node:
        return self.scene.graph.nodes[self.at]

    @property
    def data(self) -> NodeData:
        return self.scene.data(self.at)

    @property
    def ref(self) -> str:
        return self.scene.ref(self.at)


Twins = Mapping[int, Sequence[Twin]]  # by the node of the first round, which comes first


@dataclass(frozen=True, eq=False)
class View:
    """What one picture shows: a whole scene, or the inside of one of its blocks."""

    scene: Scene
    block: Block
    twins: Twins
    base: Path = ()  # the module that names start from

    @classmethod
    def of(cls, scene: Scene) -> View:
        return cls(scene, scene.hierarchy.root, {i: [Twin(scene, i)] for i in scene.part.shown})

    @property
    def is_root(self) -> bool:
        return self.block is self.scene.hierarchy.root
