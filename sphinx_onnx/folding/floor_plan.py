"""Where the blocks of a network stand when it is drawn in two dimensions."""

import graphlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sphinx_onnx.analysis.resolution import Resolution
from sphinx_onnx.folding.blocks import Block, Wiring, nodes_of


class Spot(NamedTuple):
    """A cell of the figure's grid, which covers `columns` and whose boxes run in `direction`."""

    row: int
    column: int
    direction: str = "down"
    columns: int = 1


class Plot(NamedTuple):
    """Blocks that stand at one spot. With `is_one` they are drawn as one box at first."""

    spot: Spot
    leaves: list[Block]
    is_one: bool = False
    is_head: bool = False
    group: str = ""  # the author's group that it is in, if that has other pieces too


@dataclass
class FloorPlan:
    """The pieces of a network, with the resolution of each row that is a band."""

    pieces: list[Plot]
    is_telling: bool  # it says more than a column would
    bands: Mapping[int, Resolution] = field(default_factory=dict)
    side: Spot | None = None  # of the inputs that are not on the main path, and what works on them
    entry: Spot | None = None  # of the main input; by default an input stands with its reader
    exit: Spot | None = None  # of the outputs of the top band, likewise

    def spots(self) -> dict[int, Spot]:
        """Return the spot of each node."""
        return {node: piece.spot for piece in self.pieces for node in nodes_of(piece.leaves)}


class Inapplicable(Exception):
    """An arrangement does not suit a network. The message says why."""


def check_acyclic(groups: Iterable[Sequence[Block]], wiring: Wiring, cause: str) -> None:
    """Raise Inapplicable with this cause if the groups, each as one box, would form a cycle."""
    boxes = [Block("span", nodes_of(group)) for group in groups]
    try:
        graphlib.TopologicalSorter(wiring.between(boxes)[0]).prepare()
    except graphlib.CycleError:
        raise Inapplicable(cause) from None
