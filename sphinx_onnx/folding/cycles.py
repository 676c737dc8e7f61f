"""Split modules that would form a cycle once each is one box."""

import heapq
from collections.abc import Sequence

from sphinx_onnx.folding.blocks import Block, Wiring, successors
from sphinx_onnx.model.walks import postorder, reach


def tangles(blocks: Sequence[Block], wiring: Wiring) -> list[list[Block]]:
    """Return the strongly connected groups, single blocks included."""
    before = wiring.predecessors(blocks)
    after = successors(before)
    placed: set[int] = set()
    groups = []
    for start in reversed(postorder(range(len(blocks)), after.__getitem__)):
        if start not in placed:
            members = reach([start], lambda item: (o for o in before[item] if o not in placed))
            placed.update(members)
            groups.append([blocks[item] for item in sorted(members)])
    return groups


def untangle(blocks: Sequence[Block], wiring: Wiring) -> list[Block]:
    """Run the blocks as a scheduler would; a block that has to wait for another is cut there."""
    owner = {node: item for item, block in enumerate(blocks) for node in block.nodes}
    waiting = {node: sum(source in owner for source in wiring.before[node]) for node in owner}
    left = [len(block.nodes) for block in blocks]
    ready: list[set[int]] = [set() for _ in blocks]
    exits: list[set[int]] = [set() for _ in blocks]  # ready, and read by another block
    complete: list[int] = []
    earliest: list[tuple[int, int]] = []

    def release(nodes: list[int]) -> None:
        while nodes:
            node = nodes.pop()
            item = owner[node]
            ready[item].add(node)
            for reader in wiring.after[node]:
                if owner.get(reader) == item:
                    waiting[reader] -= 1
                    if not waiting[reader]:
                        nodes.append(reader)
                elif reader in owner and node not in exits[item]:
                    exits[item].add(node)
                    heapq.heappush(earliest, (wiring.position[node], node))
            if len(ready[item]) == left[item]:
                complete.append(item)

    release([node for node, count in waiting.items() if not count])
    pieces = []
    while complete or earliest:
        if complete:
            item = complete.pop()
            piece = set(ready[item])
        else:
            item = owner[node := heapq.heappop(earliest)[1]]
            if node not in exits[item]:
                continue
            piece = reach(exits[item], lambda n: ready[owner[n]].intersection(wiring.before[n]))
        ready[item] -= piece
        exits[item] = set()
        left[item] -= len(piece)
        nodes = sorted(piece, key=wiring.position.__getitem__)
        pieces.append(Block(blocks[item].kind, nodes, blocks[item].path))
        freed = []
        for reader in (
            r for node in nodes for r in wiring.after[node] if owner.get(r, item) != item
        ):
            waiting[reader] -= 1
            if not waiting[reader]:
                freed.append(reader)
        release(freed)
    return pieces
