"""Split modules that would form a cycle once each is one box."""

import heapq
from collections.abc import Sequence

from sphinx_onnx.folding.blocks import Block, Wiring
from sphinx_onnx.model.walks import postorder, reach


def tangles(blocks: Sequence[Block], wiring: Wiring) -> list[list[Block]]:
    """Return the strongly connected components of the blocks, single blocks included."""
    before, after = wiring.between(blocks)
    placed: set[int] = set()
    groups = []
    for start in reversed(postorder(after, after.__getitem__)):
        if start not in placed:
            members = reach([start], lambda item: (o for o in before[item] if o not in placed))
            placed.update(members)
            groups.append([blocks[item] for item in sorted(members)])
    return groups


def untangle(groups: Sequence[Sequence[Block]], wiring: Wiring) -> list[tuple[int, list[Block]]]:
    """Cut groups of leaves into pieces that form no cycle. Return each with its group's position.

    The groups run as under a scheduler: one that has to wait for another is cut there.
    """
    leaves = sorted(
        ((leaf, item) for item, group in enumerate(groups) for leaf in group),
        key=lambda pair: wiring.position[pair[0].nodes[-1]],
    )
    owner = [item for _, item in leaves]
    before, after = wiring.between([leaf for leaf, _ in leaves])
    waiting = list(map(len, before.values()))
    left = list(map(len, groups))
    ready: list[set[int]] = [set() for _ in groups]
    exits: list[set[int]] = [set() for _ in groups]  # ready, and read by another group
    complete: list[int] = []
    earliest: list[int] = []

    def release(free: list[int]) -> None:
        """Mark leaves as ready, and those of their groups that waited only for them."""
        while free:
            leaf = free.pop()
            item = owner[leaf]
            ready[item].add(leaf)
            for reader in after[leaf]:
                if owner[reader] == item:
                    waiting[reader] -= 1
                    if not waiting[reader]:
                        free.append(reader)
                elif leaf not in exits[item]:
                    exits[item].add(leaf)
                    heapq.heappush(earliest, leaf)
            if len(ready[item]) == left[item]:
                complete.append(item)

    release([leaf for leaf, count in enumerate(waiting) if not count])
    pieces = []
    while complete or earliest:
        if complete:
            item = complete.pop()
            piece = set(ready[item])
        else:
            item = owner[leaf := heapq.heappop(earliest)]
            if leaf not in exits[item]:
                continue
            piece = reach(exits[item], lambda n: ready[owner[n]].intersection(before[n]))
        ready[item] -= piece
        exits[item] = set()
        left[item] -= len(piece)
        pieces.append((item, [leaves[leaf][0] for leaf in sorted(piece)]))
        freed = []
        for reader in (r for leaf in piece for r in after[leaf] if owner[r] != item):
            waiting[reader] -= 1
            if not waiting[reader]:
                freed.append(reader)
        release(freed)
    return pieces
