"""A plan: which blocks of a view are open, and what then shows."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sphinx_onnx.figure.candidates import Candidate
from sphinx_onnx.figure.styles import Style
from sphinx_onnx.folding.blocks import Block, nodes_of
from sphinx_onnx.scene.views import View


class Plan(NamedTuple):
    """Which blocks of a view are open, and in which style it is drawn."""

    view: View
    opened: frozenset[Block] = frozenset()
    style: Style = Style()
    # Blocks with too many children for the page, and the merged ones that show instead.
    merged: tuple[tuple[Block, tuple[Block, ...]], ...] = ()

    def children(self, block: Block) -> Sequence[Block]:
        """Return what shows in a block when it is open."""
        return dict(self.merged).get(block, block.children)

    @property
    def contents(self) -> dict[Block, Sequence[Block]]:
        """Return each open block with what shows in it."""
        return {block: block.children for block in self.opened} | dict(self.merged)

    @property
    def hides_spans(self) -> bool:
        """Tell whether a box stands for nodes that were grouped only to save room."""
        spans = (block for block in self.view.block.walk() if block.kind == "span")
        return bool(self.merged) or not self.opened.issuperset(spans)

    def with_pairs(self, block: Block) -> Plan:
        """Merge a block's children in pairs of neighbours, but none that is open or must show."""
        spared = self.opened.union(*self.view.scene.kept)
        children: list[Block] = []
        for is_spared, run in itertools.groupby(self.children(block), spared.__contains__):
            blocks = list(run)
            children += blocks if is_spared else _paired(blocks)
        if len(children) == len(self.children(block)):
            return self
        merged = dict(self.merged) | {block: tuple(children)}
        return self._replace(merged=tuple(merged.items()))

    def top(self) -> list[Candidate]:
        """Return the outermost blocks of its view."""
        children = children_of(Candidate(self.view.scene, self.view.block), self)
        return [item._replace(level=0) for item in children]

    def closed(self) -> Iterator[Candidate]:
        """Yield the blocks that are drawn as one box each, in order."""
        waiting = self.top()[::-1]
        while waiting:
            item = waiting.pop()
            if item.block in self.opened:
                waiting += children_of(item, self)[::-1]
            else:
                yield item


def children_of(item: Candidate, plan: Plan | None = None) -> list[Candidate]:
    """Return what opening a block shows: its children, or the blocks of a node's subgraphs."""
    scene, block = item.scene, item.block
    level = item.level + (block.kind != "span")
    if block.kind != "op":
        copies = item.copies * (len(block.rounds) or 1)
        children = plan.children(block) if plan else block.children
        return [Candidate(scene, child, copies, level) for child in children]
    found: list[Candidate] = []
    for _, inner in scene.inner(block.nodes[0]):
        root = inner.hierarchy.root
        blocks = [root] if inner.is_branch else root.children
        found += (Candidate(inner, each, item.copies, level - inner.is_branch) for each in blocks)
    return found


def _paired(blocks: Sequence[Block]) -> tuple[Block, ...]:
    """Merge each two neighbouring blocks into a span."""
    pairs = (list(blocks[start : start + 2]) for start in range(0, len(blocks), 2))
    return tuple(
        pair[0] if len(pair) == 1 else Block("span", nodes_of(pair), children=pair)
        for pair in pairs
    )
