"""Make a block of each of the author's groups."""

from collections.abc import Iterator, Sequence, Set

from sphinx_onnx.analysis.scopes import common_prefix
from sphinx_onnx.folding.blocks import Block, Wiring, nodes_of
from sphinx_onnx.selection.grouping import Nesting


def with_groups(blocks: list[Block], wiring: Wiring) -> list[Block]:
    members: dict[Nesting, set[int]] = {}
    for index in wiring.part.shown:
        nesting = wiring.part.groups.get(index, ())
        for end in range(len(nesting)):
            members.setdefault(nesting[: end + 1], set()).add(index)
    for nesting in sorted(members, key=len):
        blocks = _gathered(blocks, nesting[-1], members[nesting], wiring)
    return blocks


def _gathered(blocks: list[Block], title: str, nodes: Set[int], wiring: Wiring) -> list[Block]:
    for block in blocks:
        may_hold = block.title or (len(nodes) < len(block.nodes) and block.role != "stage")
        if may_hold and nodes <= set(block.nodes):
            block.children = _gathered(block.children, title, nodes, wiring)
            return blocks
    pieces = list(_cut(blocks, nodes))
    inside = [piece for piece in pieces if piece.nodes[0] in nodes]
    in_order = sorted(nodes_of(inside), key=wiring.position.__getitem__)
    group = Block("scope", in_order, common_prefix(b.path for b in inside), inside, title=title)
    return wiring.in_reading_order([*(b for b in pieces if b.nodes[0] not in nodes), group])


def _cut(blocks: Sequence[Block], nodes: Set[int]) -> Iterator[Block]:
    """A block that lies only partly in a group falls into its children."""
    for block in blocks:
        is_crossed = len({node in nodes for node in block.nodes}) > 1
        yield from _cut(block.children, nodes) if is_crossed else [block]
