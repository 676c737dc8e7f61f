"""How much a figure gains when a closed block opens."""

import math
from typing import NamedTuple

EXEMPLAR = 1.0  # it shows, for the first time, a block that the network is built of
REPEATS = 0.3  # it has a "× N" to show
MODULES = 2.0  # a module's name is better than a range of them
AUTHORED = 3.0  # it hides a group, or something that has a title or a note
GROUP = 1.5  # all of them open before anything in one does
SUBGRAPH = 1.0
CALL = 0.2
HIGHLIGHT = 0.15
FORMULA = 0.05  # times the share, for a block that has no product or only one
CONTEXT = 0.1  # in a diff, next to a change
PLAIN = 0.001  # enough to open only while the figure has few boxes
GLUE = 0.0005  # enough to open only if the figure would say too little without it
_USUAL_CHILDREN = 4

# The least worth that opens a block, by how full the figure is.
LEAST_IF_BARE, LEAST_IF_FEW, LEAST_IF_ROOMY, LEAST_IF_FULL = 0.0, GLUE, 0.06, 0.25


class BlockFacts(NamedTuple):
    """What is known of a closed block, or of several equal ones that would open together."""

    share: float  # of the parameters, MACs and nodes in view
    children: int
    heavy_nodes: int = 0
    is_second: bool = False  # another of its kind is open, or will be
    holds_exemplar: bool = False
    hides_repeats: bool = False
    hides_modules: bool = False
    has_subgraphs: bool = False
    is_call: bool = False
    is_glue: bool = False  # before, between or after the layers
    is_highlighted: bool = False
    hides_authored: bool = False
    is_group: bool = False
    changes: int | None = None  # in a diff
    is_context: bool = False


def worth(block: BlockFacts) -> float:
    """Return how much the figure gains by opening a block; the planner opens the highest first."""
    if block.changes is not None:
        return block.changes or (CONTEXT if block.is_context else 0)
    is_wanted = block.is_highlighted or block.hides_authored
    if block.is_second and not is_wanted:
        return 0
    if block.is_glue and not is_wanted:
        return GLUE
    share = block.share / math.sqrt(max(1, block.children / _USUAL_CHILDREN))
    bonuses = (
        (EXEMPLAR, block.holds_exemplar),
        (AUTHORED, block.hides_authored),
        (GROUP, block.is_group),
        (REPEATS, block.hides_repeats),
        (MODULES, block.hides_modules),
        (SUBGRAPH, block.has_subgraphs),
        (CALL, block.is_call),
        (HIGHLIGHT, block.is_highlighted),
    )
    own = share if block.heavy_nodes > 1 else FORMULA * share
    return PLAIN + own + sum(weight for weight, applies in bonuses if applies)
