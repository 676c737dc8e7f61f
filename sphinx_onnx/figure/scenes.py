"""One graph with all that is known about it, worked out when first needed."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sphinx_onnx.diagnostics import Notice
from sphinx_onnx.figure.crossings import Crossings
from sphinx_onnx.figure.marks import Change, Marks, NodeData, of_layer
from sphinx_onnx.figure.remarks import Placement
from sphinx_onnx.folding.blocks import Block
from sphinx_onnx.folding.hierarchy import Hierarchy
from sphinx_onnx.folding.layered import Layered, in_layers, shows_layers
from sphinx_onnx.folding.units import Unit
from sphinx_onnx.graph.scopes import Path
from sphinx_onnx.layers.net import Layer
from sphinx_onnx.model.graph import Graph, Node, Tensor
from sphinx_onnx.model.walks import reach
from sphinx_onnx.operators import macs, table
from sphinx_onnx.operators.layout import is_constant
from sphinx_onnx.options import Options
from sphinx_onnx.parts.parameters import Parameters
from sphinx_onnx.parts.part import Link, Part, choose_part
from sphinx_onnx.wording.phrases import Phrase

_PLAIN_SIZE = 16  # up to here, a graph with no modules reads best as it is
_SMALL_BRANCH = 6
_NO_DATA = NodeData()


@dataclass(eq=False)
class Scene:
    source: Graph
    options: Options
    marks: Marks = field(default_factory=Marks)
    prefix: str = ""  # of its nodes' references
    place: str = ""  # the same, but one for all calls of a function
    outer: Mapping[str, Tensor | None] = field(default_factory=dict)
    always_folds: bool = False
    within: frozenset[int] | None = None  # the part, where a diff has chosen it
    may_close: bool = False  # it is one of several subgraphs of a node
    is_lesser: bool = False  # and another of them does more
    _inner: dict[int, list[tuple[str, Scene]]] = field(default_factory=dict, init=False)

    def _given(self, index: int) -> NodeData:
        return self.marks.nodes.get(f"{self.place}{index}", _NO_DATA) if self.marks else _NO_DATA

    def change(self, index: int) -> Change | None:
        """Return the change to a node or, where it stands for a layer, to that layer."""
        if self.marks and self.shows_layers:
            return self._layer_changes.get(index)
        return self._given(index).change

    @functools.cached_property
    def _layer_changes(self) -> dict[int, Change | None]:
        nodes, part = self.source.nodes, self.part
        return {
            index: of_layer([(nodes[n].op, self._given(n).change) for n in part.spelt_out([index])])
            for index in part.shown
        }

    def data(self, index: int) -> NodeData:
        """Return what the figure was handed for a node, with what its options add."""
        part, key = self.part, self.options.metadata_key
        given = self._given(index)
        if self.marks and self.shows_layers:
            given = NodeData(self.change(index), is_seam=given.is_seam)
        picks = [*(remark.nodes for remark in part.authored.remarks), *part.authored.collapsed]
        if not (key or picks or part.marked or part.expanded):
            return given
        return dataclasses.replace(
            given,
            is_highlighted=index in part.marked,
            is_expanded=index in part.expanded,
            tag=self.graph.nodes[index].metadata.get(key) if key else None,
            picked_by=tuple(not nodes.isdisjoint(part.spelt_out([index])) for nodes in picks),
        )

    def ref(self, index: int) -> str:
        change = self._given(index).change
        return f"{self.prefix}{change.ref if change and change.ref else index}"

    @property
    def part(self) -> Part:
        return self.layered.part

    @property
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
    def is_classical(self) -> bool:
        return any(table.operator_of(node).estimator for node in self.source.nodes)

    @functools.cached_property
    def precisions(self) -> set[str]:
        return {x.precision for unit in self.units.values() for x in unit.layers if x.precision}

    @functools.cached_property
    def unnamed_masks(self) -> dict[Layer, int]:
        """Number the masks that differ between attention layers with the same words."""
        alike: dict[tuple[Phrase, ...], list[Layer]] = {}
        for node in (node for node in self.part.shown if node in self.units):
            for layer in (layer for layer in self.units[node].layers if layer.pattern):
                alike.setdefault(tuple(layer.kind.details(layer)), []).append(layer)
        numbers: dict[str, int] = {}
        return {
            layer: numbers.setdefault(layer.pattern, len(numbers) + 1)
            for layers in alike.values()
            if len({layer.pattern for layer in layers}) > 1
            for layer in layers
        }

    @functools.cached_property
    def _operators(self) -> Part:
        given = enumerate(map(self._given, range(len(self.source.nodes) if self.marks else 0)))
        changed = {index: data.change for index, data in given if data.change}
        part = choose_part(
            self.source,
            self.options,
            outer=self.outer,
            keep=self._boxed(changed),
            within=self.within,
        )
        part.apart = {index for index, change in changed.items() if change.stands_alone}
        for index, change in changed.items():
            for output, value in change.feeds if index in part.links else ():
                part.outputs.setdefault(output, []).append(Link(index, value, 0))
        return part

    def _boxed(self, changed: Mapping[int, Change]) -> frozenset[int]:
        """Return the changed nodes that show even if they are plumbing.

        A constant is written into its readers. Among layers, a heading counts what is told.
        """
        nodes = self.source.nodes
        return frozenset(
            index
            for index, change in changed.items()
            if not (is_constant(nodes[index]) or change.telling)
        )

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
        folds = (
            self.always_folds or self.shows_layers or has_modules or len(part.shown) > _PLAIN_SIZE
        )
        return Hierarchy(
            self.layered,
            self.options.folds and folds,
            {i: self.data(i) for i in part.shown},
            self.near_changes,
        )

    @functools.cached_property
    def crossings(self) -> Crossings:
        return Crossings(self.part)

    @functools.cached_property
    def placement(self) -> Placement:
        return Placement(self.part, self.hierarchy.root, self.units)

    @property
    def conflicts(self) -> list[Notice]:
        """Return what is wrong with the groups of the subgraphs that have been looked at."""
        inner = (scene for scenes in self._inner.values() for _, scene in scenes)
        found = (notice for scene in inner for notice in (*scene.part.conflicts, *scene.conflicts))
        return list(dict.fromkeys(found)) if self.options.groups else []

    @functools.cached_property
    def parameters(self) -> Parameters:
        return Parameters(self.part)

    @functools.cached_property
    def macs(self) -> list[macs.Macs]:
        counts = [macs.count_node(node, self.source) for node in self.source.nodes]
        for index, members in self.part.members.items():
            counts[index] = macs.total(counts[member] for member in members)
        return counts

    def inner(self, index: int) -> list[tuple[str, Scene]]:
        if index not in self._inner:
            node = self.graph.nodes[index]
            self._inner[index] = [
                (name, self._enter(index, name, graph)) for name, graph in node.inner
            ]
        return self._inner[index]

    def _enter(self, index: int, name: str, graph: Graph) -> Scene:
        part = self._operators
        node = part.flow.nodes[index]
        linked = {link.slot for link in part.links[index] if link.via != "shape"}
        outer = part.flow.handed_to(index, graph, [k not in linked for k in range(len(node.reads))])
        options = dataclasses.replace(
            self.options.inside, layers="auto" if self.shows_layers else "no"
        )
        if self.options.layers == "yes" or (self.shows_layers and len(graph.nodes) > _PLAIN_SIZE):
            options = dataclasses.replace(options, layers="yes")
        is_call = graph is node.body
        place = f"{node.function}/" if is_call else f"{self.place}{index}/{name}/"
        prefix = f"{self.ref(index)}/{name}/"
        scene = Scene(graph, options, self.marks, prefix, place, outer)
        scene.may_close = len(node.inner) > 1
        scene.is_lesser = max(node.inner, key=_importance)[0] != name
        return scene

    def can_open(self, block: Block) -> bool:
        return block.kind != "op" or (
            self.options.subgraphs and bool(self.graph.nodes[block.nodes[0]].inner)
        )


def _importance(branch: tuple[str, Graph]) -> tuple[int, bool]:
    name, graph = branch
    nodes = (inner for node in graph.nodes for inner in node.with_inner())
    return sum(map(table.is_heavy, nodes)), name == "then_branch"


class Round(NamedTuple):
    frame: int  # the position of the repeat's box in its diagram
    number: int
    of: int


Rounds = tuple[Round, ...]  # of each open repeat, in this picture or around it, outermost first


def round_number(rounds: Rounds) -> int:
    """Count through nested repeats as the viewer does, the outermost fastest."""
    number = 0
    for each in reversed(rounds):
        number = number * each.of + each.number
    return number


class Twin(NamedTuple):
    """A node that a box stands for."""

    scene: Scene
    at: int
    rounds: Rounds = ()

    @property
    def node(self) -> Node:
        return self.scene.graph.nodes[self.at]

    @property
    def unit(self) -> Unit | None:
        return self.scene.units.get(self.at)

    @property
    def refs(self) -> list[str]:
        return [self.scene.ref(member) for member in self.scene.part.spelt_out([self.at])]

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
    is_root: bool = False
    is_one_box: bool = False  # it shows the operators of a layer

    @functools.cached_property
    def nodes_by_round(self) -> list[set[int]]:
        return [{twin.at for twin in twins} for twins in zip(*self.twins.values())]

    @classmethod
    def of(cls, scene: Scene) -> View:
        twins = {index: [Twin(scene, index)] for index in scene.part.shown}
        return cls(scene, scene.hierarchy.root, twins, is_root=True)

    @classmethod
    def of_operators(cls, twins: Sequence[Twin]) -> View:
        """Show the operators of one box. Rounds that are spelt otherwise are left out."""
        rounds = [
            [Twin(twin.scene.spelt_out, at, twin.rounds) for at in twin.scene.part.members[twin.at]]
            for twin in twins
        ]
        first = _spelling(rounds[0])
        alike = [each for each in rounds if _spelling(each) == first]
        nodes = [twin.at for twin in rounds[0]]
        block = Block("span", nodes, children=[Block("op", [node]) for node in nodes])
        return cls(rounds[0][0].scene, block, dict(zip(nodes, zip(*alike))), is_one_box=True)


def _spelling(members: Sequence[Twin]) -> list[Hashable]:
    """Return each operator, with where among the others its inputs come from."""
    part = members[0].scene.part
    made: dict[Hashable, tuple[int, int]] = {
        (twin.at, name): (position, output)
        for position, twin in enumerate(members)
        for output, name in enumerate(twin.node.outputs)
    }
    return [
        (t.node.op, *((k.slot, made.get(k[:2])) for k in part.links[t.at] if k.via != "shape"))
        for t in members
    ]
