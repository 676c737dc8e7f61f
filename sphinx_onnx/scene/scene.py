"""One graph as a figure shows it: its part, in layers or operators, its blocks and subgraphs."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field

from sphinx_onnx.diagnostics import Notice
from sphinx_onnx.folding.blocks import Block
from sphinx_onnx.folding.hierarchy import Hierarchy
from sphinx_onnx.folding.layered import Layered, in_layers, shows_layers
from sphinx_onnx.folding.units import Unit
from sphinx_onnx.model.graph import Graph, Tensor
from sphinx_onnx.operators import table
from sphinx_onnx.options import Options
from sphinx_onnx.scene.annotated_blocks import Placement
from sphinx_onnx.scene.counts import SceneCounts
from sphinx_onnx.scene.link_values import Crossings
from sphinx_onnx.scene.marks import Marks
from sphinx_onnx.selection.part import Part, choose_part

_PLAIN_SIZE = 16  # up to here, a graph with no modules reads best as it is
_SMALL_BRANCH = 6


class Marker:
    """Hands over the marks of one scene. This one marks nothing; a diff has its own."""

    def operators(self, scene: Scene) -> Part:
        """Choose the operators to draw, with those that are needed only to show a mark."""
        return choose_part(scene.source, scene.options, outer=scene.outer)

    def marks(self, scene: Scene) -> Marks:
        """Return the marks of the scene's part, where one node may stand for a layer."""
        return Marks()

    def inside(self, index: int, name: str, function: str) -> Marker:
        """Return the marker of a node's subgraph `name`, or of the body of `function` if given."""
        return self


@dataclass(eq=False)
class Scene:
    """One graph with its options, and all that a figure derives from it when first needed."""

    source: Graph
    options: Options
    marker: Marker = field(default_factory=Marker)
    prefix: str = ""  # of its nodes' references
    outer: Mapping[str, Tensor | None] | None = None  # what a subgraph or a function is handed
    always_folds: bool = False
    is_low: bool = False  # its bands must take little height
    may_close: bool = False  # it is one of several subgraphs of a node
    is_lesser: bool = False  # and another of them does more
    _inner: dict[int, list[tuple[str, Scene]]] = field(default_factory=dict, init=False)

    def ref(self, index: int) -> str:
        """Return a node's reference in the whole model, such as `3/body/0`."""
        return f"{self.prefix}{self.marks.refs.get(index, index)}"

    @functools.cached_property
    def refs(self) -> list[str]:
        """Return each node's reference. The boxes of all trials share these texts."""
        return list(map(self.ref, range(len(self.graph.nodes))))

    @functools.cached_property
    def part(self) -> Part:
        return self.layered.part

    @functools.cached_property
    def graph(self) -> Graph:
        """Return the graph that is drawn, in which one node may stand for a layer."""
        return self.layered.part.graph

    @property
    def units(self) -> Mapping[int, Unit]:
        return self.layered.units

    @functools.cached_property
    def shows_layers(self) -> bool:
        return shows_layers(self._operators, self.options)

    @functools.cached_property
    def layered(self) -> Layered:
        return in_layers(self._operators) if self.shows_layers else Layered(self._operators)

    @property
    def is_branch(self) -> bool:
        """Tell whether it is one of several subgraphs, and large enough to be one closed box."""
        return self.may_close and len(self.part.shown) > _SMALL_BRANCH

    @functools.cached_property
    def spelt_out(self) -> Scene:
        """Return the same scene by its operators, which is what a layer opens to."""
        if not self.shows_layers:
            return self
        scene = dataclasses.replace(self, options=dataclasses.replace(self.options, layers="no"))
        scene._operators = self._operators
        return scene

    @functools.cached_property
    def _operators(self) -> Part:
        return self.marker.operators(self)

    @functools.cached_property
    def marks(self) -> Marks:
        return self.marker.marks(self)

    @property
    def arrange(self) -> str:
        """Return the `arrange` option, with `auto` as `column` where it has no other meaning."""
        options = self.options
        is_plain = not self.units or options.direction or self.marks
        return "column" if options.arrange == "auto" and is_plain else options.arrange

    def rearranged(self, arrange: str, is_low: bool = False) -> Scene:
        """Return the same scene in another arrangement."""
        options = dataclasses.replace(self.options, arrange=arrange)
        scene = dataclasses.replace(self, options=options, is_low=is_low)
        scene._operators, scene.layered = self._operators, self.layered
        return scene

    @functools.cached_property
    def hierarchy(self) -> Hierarchy:
        part, nodes = self.part, self.graph.nodes
        has_modules = any(part.scopes.paths[i] or nodes[i].body for i in part.shown)
        is_plain = not (self.shows_layers or has_modules) and len(part.shown) <= _PLAIN_SIZE
        folds = self.options.folds and (self.always_folds or not is_plain)
        traits = _traits(part, self.marks, self.options.metadata_key)
        return Hierarchy(self.layered, folds, traits, self.marks.focus, self.arrange, self.is_low)

    @functools.cached_property
    def crossings(self) -> Crossings:
        return Crossings(self.part)

    @functools.cached_property
    def placement(self) -> Placement:
        return Placement(self.part, self.hierarchy.root, self.units)

    @functools.cached_property
    def picked(self) -> set[Block]:
        """Return the blocks of this graph that the `open` option opens."""
        root, plan = self.hierarchy.root, self.hierarchy.floor_plan
        cells = root.children if plan and plan.bands else ()
        return set(self.placement.opened(cells)) if self.options.open else set()

    @functools.cached_property
    def opened(self) -> set[Block]:
        """Return the blocks that `open` opens here or in a subgraph, with those around them."""
        return set().union(*self._reaching(lambda s: s.picked)) if self.options.open else set()

    @functools.cached_property
    def kept(self) -> tuple[set[Block], set[Block]]:
        """Return the blocks that `fit` must show for the author's words, and those around them."""
        if self.options.fit and self.options.has_words:
            return self._reaching(lambda scene: scene.placement.authored)
        return set(), set()

    def _reaching(self, pick: Callable[[Scene], set[Block]]) -> tuple[set[Block], set[Block]]:
        """Return the blocks that are picked here or in a subgraph, and those around them."""
        picked, around = pick(self), set[Block]()
        for block in reversed(list(self.hierarchy.root.walk())):  # children first
            inside = list(block.children)
            for _, scene in self.inner(block.nodes[0]) if block.kind == "op" else ():
                found, holders = scene._reaching(pick)
                picked, around = picked | found, around | holders
                inside.append(scene.hierarchy.root)
            if any(child in picked or child in around for child in inside):
                around.add(block)
        return picked, around

    @property
    def conflicts(self) -> list[Notice]:
        """Return what is wrong with the groups of the subgraphs that have been looked at."""
        inner = (scene for scenes in self._inner.values() for _, scene in scenes)
        found = (notice for scene in inner for notice in (*scene.part.conflicts, *scene.conflicts))
        return list(dict.fromkeys(found)) if self.options.groups else []

    @functools.cached_property
    def counts(self) -> SceneCounts:
        return SceneCounts(self.source, self.layered)

    def inner(self, index: int) -> list[tuple[str, Scene]]:
        """Return the name and the scene of each subgraph of a node, and of its function's body."""
        if index not in self._inner:
            graphs = self.graph.nodes[index].inner
            self._inner[index] = [(name, self._enter(index, name, graph)) for name, graph in graphs]
        return self._inner[index]

    def _enter(self, index: int, name: str, graph: Graph) -> Scene:
        """Make the scene of one inner graph of a node."""
        part = self._operators
        node = part.flow.nodes[index]
        linked = {link.slot for link in part.links[index] if link.via != "shape"}
        outer = part.flow.handed_to(index, graph, [k not in linked for k in range(len(node.reads))])
        is_layered = self.options.layers == "yes" or len(graph.nodes) > _PLAIN_SIZE
        layers = "no" if not self.shows_layers else "yes" if is_layered else "auto"
        options = dataclasses.replace(self.options.inside, layers=layers)
        marker = self.marker.inside(index, name, node.function if graph is node.body else "")
        scene = Scene(graph, options, marker, f"{self.ref(index)}/{name}/", outer)
        scene.may_close = len(node.inner) > 1
        scene.is_lesser = max(node.inner, key=_importance)[0] != name
        return scene

    def can_open(self, block: Block) -> bool:
        """Tell whether a block can be drawn as a frame: it has children, or subgraphs to show."""
        if block.kind != "op":
            return True
        return self.options.subgraphs and bool(self.graph.nodes[block.nodes[0]].inner)


def _traits(part: Part, marks: Marks, metadata_key: str) -> dict[int, Hashable]:
    """Return what sets each node apart in a figure. Nodes that differ in it never fold together."""
    authored = part.authored
    remarks = *authored.remarks, *authored.painted.values()
    picks = [*(remark.nodes for remark in remarks), *authored.collapsed, *authored.opened]
    picked: dict[int, set[int]] = {}  # by which picks
    for number, nodes in enumerate(picks):
        for index in part.holders(nodes):
            picked.setdefault(index, set()).add(number)
    special = {*marks.nodes, *part.marked, *part.expanded, *picked}
    if metadata_key:
        special.update(i for i in part.shown if metadata_key in part.graph.nodes[i].metadata)
    return {
        index: (
            marks.nodes.get(index),
            index in part.marked,
            index in part.expanded,
            metadata_key and part.graph.nodes[index].metadata.get(metadata_key),
            frozenset(picked.get(index, ())),
        )
        for index in special.intersection(part.shown)
    }


def _importance(branch: tuple[str, Graph]) -> tuple[int, bool]:
    """Rank a node's subgraph by its heavy operators. On a tie, the then branch wins."""
    name, graph = branch
    nodes = (inner for node in graph.nodes for inner in node.with_inner())
    return sum(map(table.is_heavy, nodes)), name == "then_branch"
