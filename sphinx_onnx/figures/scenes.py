"""One graph with all that is known about it, worked out when first needed."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sphinx_onnx.analysis import macs
from sphinx_onnx.analysis.blocks import Block
from sphinx_onnx.analysis.hierarchy import Hierarchy
from sphinx_onnx.analysis.parameters import Parameters
from sphinx_onnx.analysis.parts import Part, choose_part
from sphinx_onnx.analysis.scopes import Path
from sphinx_onnx.model.graph import Graph, Node, Tensor
from sphinx_onnx.options import Options

_PLAIN_SIZE = 16  # up to here, a graph with no modules reads best as it is


@dataclass(frozen=True)
class Change:
    """What a diff found at a node."""

    kind: str  # added, removed, changed, or inside: in its subgraphs
    remarks: tuple[str, ...] = ()


@dataclass(eq=False)
class Scene:
    graph: Graph
    options: Options
    changes: Mapping[str, Change] = field(default_factory=dict)  # by reference
    prefix: str = ""  # of its nodes' references
    change_prefix: str = ""  # the same, but one for all calls of a function
    outer: Mapping[str, Tensor | None] = field(default_factory=dict)
    always_folds: bool = False
    _inner: dict[int, list[tuple[str, Scene]]] = field(default_factory=dict, init=False)

    def change(self, index: int) -> Change | None:
        return self.changes.get(f"{self.change_prefix}{index}") if self.changes else None

    @functools.cached_property
    def part(self) -> Part:
        changed = frozenset(filter(self.change, range(len(self.graph.nodes))))
        return choose_part(self.graph, self.options, outer=self.outer, keep=changed)

    @functools.cached_property
    def hierarchy(self) -> Hierarchy:
        part, nodes = self.part, self.graph.nodes
        has_modules = any(part.scopes.paths[i] or nodes[i].body for i in part.shown)
        folds = self.always_folds or has_modules or len(part.shown) > _PLAIN_SIZE
        return Hierarchy(part, self.options.folds and folds, {i: self._mark(i) for i in part.shown})

    def _mark(self, index: int) -> Hashable:
        return index in self.part.marked, index in self.part.expanded, self.change(index), self.tag(index)

    def tag(self, index: int) -> str | None:
        """Return the metadata value that the figure is coloured by."""
        key = self.options.color_by.partition(":")[2]
        return self.graph.nodes[index].metadata.get(key) if key else None

    @functools.cached_property
    def parameters(self) -> Parameters:
        return Parameters(self.part)

    @functools.cached_property
    def macs(self) -> list[macs.Macs]:
        return [macs.count_node(node, self.graph.types) for node in self.graph.nodes]

    def inner(self, index: int) -> list[tuple[str, Scene]]:
        if index not in self._inner:
            node = self.graph.nodes[index]
            self._inner[index] = [(name, self._enter(index, name, graph)) for name, graph in node.inner]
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
        by_name = {
            option: tuple(p for p in getattr(self.options, option) if not p.lower().startswith("index:"))
            for option in ("highlight", "hide", "expand")
        }
        options = dataclasses.replace(self.options, scope=(), around=(), start=(), end=(), **by_name)  # type: ignore[arg-type]
        change_prefix = f"{node.function}/" if is_call else f"{self.change_prefix}{index}/{name}/"
        return Scene(graph, options, self.changes, f"{self.prefix}{index}/{name}/", change_prefix, outer)

    def can_open(self, block: Block) -> bool:
        return block.kind != "op" or (self.options.subgraphs and bool(self.graph.nodes[block.nodes[0]].inner))


class Twin(NamedTuple):
    """A node that a box stands for. `rounds` says which round it is of each open repeat."""

    scene: Scene
    at: int
    rounds: tuple[tuple[int, int], ...] = ()

    @property
    def node(self) -> Node:
        return self.scene.graph.nodes[self.at]

    @property
    def ref(self) -> str:
        return f"{self.scene.prefix}{self.at}"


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
