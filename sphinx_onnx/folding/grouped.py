"""Make a block of each of the author's groups."""

from collections.abc import Iterator, Sequence, Set

from sphinx_onnx.analysis.scopes import common_prefix
from sphinx_onnx.folding.blocks import Block, Wiring, nodes_of
from sphinx_onnx.selection.grouping import Nesting


def with_groups(blocks: list[Block], wiring: Wiring) -> list[Block]:
    """Return the blocks, with a titled block added for each of the author's groups."""
    members: dict[Nesting, set[int]] = {}
    for index in nodes_of(blocks):
        nesting = wiring.part.groups.get(index, ())
        for end in range(len(nesting)):
            members.setdefault(nesting[: end + 1], set()).add(index)
    if not members:
        return blocks
    level = _Level(blocks, wiring)
    for nesting in sorted(members, key=len):
        level.add(nesting[-1], members[nesting])
    return level.finished()


class _Level:
    """Blocks that stand side by side, while groups are made of them and in them."""

    def __init__(self, blocks: Sequence[Block], wiring: Wiring) -> None:
        self._wiring, self._blocks = wiring, dict.fromkeys(blocks)
        self._holder = {node: block for block in blocks for node in block.nodes}
        self._inner: dict[Block, _Level] = {}
        self._is_changed = False

    def add(self, title: str, nodes: Set[int]) -> None:
        """Make `nodes` into one group, as deep in the tree as it fits."""
        wiring = self._wiring
        touched = list(dict.fromkeys(map(self._holder.__getitem__, wiring.in_order(nodes))))
        block = touched[0]
        may_hold = block.title or (len(nodes) < len(block.nodes) and block.role != "stage")
        if may_hold and len(touched) == 1:
            if block not in self._inner:
                self._inner[block] = _Level(block.children, wiring)
            self._inner[block].add(title, nodes)
            return
        for block in touched:
            del self._blocks[block]
            if block in self._inner:
                block.children = self._inner.pop(block).finished()
        pieces = list(_cut(touched, nodes))
        inside = [piece for piece in pieces if piece.nodes[0] in nodes]
        path = common_prefix(piece.path for piece in inside)
        group = Block("scope", wiring.in_order(nodes_of(inside)), path, inside, title=title)
        for block in (*(piece for piece in pieces if piece.nodes[0] not in nodes), group):
            self._blocks[block] = None
            self._holder |= dict.fromkeys(block.nodes, block)
        self._is_changed = True

    def finished(self) -> list[Block]:
        for block, level in self._inner.items():
            block.children = level.finished()
        blocks = list(self._blocks)
        return self._wiring.in_reading_order(blocks) if self._is_changed else blocks


def _cut(blocks: Sequence[Block], nodes: Set[int]) -> Iterator[Block]:
    """Yield the blocks, replacing each that lies only partly in `nodes` by its children."""
    for block in blocks:
        is_crossed = len({node in nodes for node in block.nodes}) > 1
        yield from _cut(block.children, nodes) if is_crossed else [block]
