"""Make a block of each of the author's groups."""

from collections.abc import Iterator, Sequence, Set

from sphinx_onnx.analysis.scopes import common_prefix
from sphinx_onnx.folding.blocks import Block, Wiring, nodes_of
from sphinx_onnx.selection.grouping import Nesting


def with_groups(blocks: list[Block], wiring: Wiring) -> list[Block]:
    """Return the blocks, with a titled block added for each of the author's groups."""
    members: dict[Nesting, set[int]] = {}
    for index in wiring.part.shown:
        nesting = wiring.part.groups.get(index, ())
        for end in range(len(nesting)):
            members.setdefault(nesting[: end + 1], set()).add(index)
    for nesting in sorted(members, key=len):
        blocks = _with_group(blocks, nesting[-1], members[nesting], wiring)
    return blocks


def _with_group(blocks: list[Block], title: str, nodes: Set[int], wiring: Wiring) -> list[Block]:
    """Return the blocks with `nodes` made into one group, as deep in the tree as it fits."""
    for block in blocks:
        may_hold = block.title or (len(nodes) < len(block.nodes) and block.role != "stage")
        if may_hold and nodes <= set(block.nodes):
            block.children = _with_group(block.children, title, nodes, wiring)
            return blocks
    pieces = list(_cut(blocks, nodes))
    inside = [piece for piece in pieces if piece.nodes[0] in nodes]
    path = common_prefix(piece.path for piece in inside)
    group = Block("scope", wiring.in_order(nodes_of(inside)), path, inside, title=title)
    return wiring.in_reading_order([*(b for b in pieces if b.nodes[0] not in nodes), group])


def _cut(blocks: Sequence[Block], nodes: Set[int]) -> Iterator[Block]:
    """Yield the blocks, replacing each that lies only partly in `nodes` by its children."""
    for block in blocks:
        is_crossed = len({node in nodes for node in block.nodes}) > 1
        yield from _cut(block.children, nodes) if is_crossed else [block]
