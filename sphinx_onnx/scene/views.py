"""What one diagram shows of a scene, and the nodes that a box stands for in each round."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sphinx_onnx.analysis.scopes import Path
from sphinx_onnx.diagram.diagram import Mark
from sphinx_onnx.folding.blocks import Block
from sphinx_onnx.folding.floor_plan import FloorPlan
from sphinx_onnx.folding.units import Unit
from sphinx_onnx.model.graph import Node
from sphinx_onnx.scene.marks import NodeMark
from sphinx_onnx.scene.scene import Scene
from sphinx_onnx.selection.part import Link


class Round(NamedTuple):
    """One round of an open repeat: `number` counts from 0, and there are `of` in all."""

    frame: int  # the position of the repeat's box in its diagram
    number: int
    of: int


Rounds = tuple[Round, ...]  # of each open repeat, in this picture or around it, outermost first


def round_number(rounds: Rounds) -> int:
    """Number a round of nested repeats as the viewer does, the outermost counting fastest."""
    number = 0
    for each in reversed(rounds):
        number = number * each.of + each.number
    return number


class Twin(NamedTuple):
    """A node that a box stands for. In an open repeat, a box has one in each round."""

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
        """Return the references of the operators that it stands for."""
        return [self.scene.refs[member] for member in self.scene.part.spelt_out([self.at])]

    @property
    def mark(self) -> NodeMark | None:
        return self.scene.marks.nodes.get(self.at)

    @property
    def tag(self) -> str | None:
        """Return the metadata value that colours it."""
        key = self.scene.options.metadata_key
        return self.node.metadata.get(key) if key else None

    @property
    def links(self) -> list[Link]:
        """Return the links that bring it values, and not only their shapes."""
        return [link for link in self.scene.part.links[self.at] if link.via != "shape"]


Twins = Mapping[int, Sequence[Twin]]  # by the node of the first round, which comes first


def refs_of(twins: Sequence[Twin]) -> list[str]:
    """Return the references of the operators that these nodes stand for."""
    found: list[str] = []
    for scene, run in itertools.groupby(twins, operator.attrgetter("scene")):
        found += map(scene.refs.__getitem__, scene.part.spelt_out([twin.at for twin in run]))
    return found


def mark_of(twins: Sequence[Twin]) -> Mark:
    """Return the mark of a box that stands for these nodes."""
    if not any(scene.marks.nodes or scene.part.marked for scene in {twin.scene for twin in twins}):
        return ""
    marks = {twin.mark.kind if twin.mark else "" for twin in twins}
    if marks - {""}:
        return marks.pop() if len(marks) == 1 else "changed"
    return "highlight" if any(twin.at in twin.scene.part.marked for twin in twins) else ""


def by_round(nodes: Sequence[int], twins: Twins) -> list[Sequence[Twin]]:
    """Return the same nodes in each round of the open repeats around them."""
    return list(zip(*map(twins.__getitem__, nodes)))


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

    @property
    def floor_plan(self) -> FloorPlan | None:
        """Return where its blocks stand, unless it is drawn as one column."""
        return self.scene.hierarchy.floor_plan if self.is_root else None

    @classmethod
    def of(cls, scene: Scene) -> View:
        """Return the view of a whole scene."""
        root = scene.hierarchy.root
        twins = {index: (Twin(scene, index),) for index in scene.part.shown}
        return cls(scene, root, twins, is_root=True)

    @classmethod
    def of_operators(cls, twins: Sequence[Twin]) -> View:
        """Return the view of one layer's operators, without the rounds that differ in them."""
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
    made: dict[Hashable, tuple[int, int]] = {
        (twin.at, name): (position, output)
        for position, twin in enumerate(members)
        for output, name in enumerate(twin.node.outputs)
    }
    return [(t.node.op, *((k.slot, made.get(k[:2])) for k in t.links)) for t in members]
