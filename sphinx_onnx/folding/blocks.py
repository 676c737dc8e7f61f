"""Blocks of nodes, and the wiring between the blocks of one level."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from sphinx_onnx.analysis.flow import components, distinct, successors
from sphinx_onnx.analysis.resolution import Resolution, find_resolutions
from sphinx_onnx.analysis.scopes import Path
from sphinx_onnx.model.walks import T, postorder
from sphinx_onnx.operators import table
from sphinx_onnx.selection.part import Part

_WIDELY_READ = 6  # a mask or a style vector does not tie its readers into one block
_source = operator.attrgetter("source")
BlockRole = Literal[
    "",
    "residual",
    "attention",  # a residual or a split block around attention
    "transformer",
    "block",  # a residual block's layers, with no shortcut
    "dense",
    "branches",  # side by side, and concatenated
    "split",  # some channels pass the others' layers by, as in CSPNet
    "pyramid",  # one map is pooled at several sizes
    "parallel",  # rows of residual blocks side by side, and summed
    "stage",
]


@dataclass(eq=False, slots=True)
class Block:
    """An `op`, a module (`scope`), a stretch found from structure (`span`) or a `repeat`."""

    kind: Literal["op", "scope", "span", "repeat"]
    nodes: list[int]
    path: Path = ()
    children: Sequence[Block] = ()  # of a repeat: its first round
    rounds: Sequence[list[int]] = ()  # matching nodes at matching positions
    last_path: Path = ()  # of a repeat's last round
    varies: Sequence[str] = ()  # what differs between rounds: "sizes", "pads"
    parallel: bool = False  # the rounds do not feed each other
    first_lends: bool = False  # a value of the first round alone is also read elsewhere
    role: BlockRole = ""  # of a scope that is found from structure, or of a repeat's rounds
    title: str = ""  # of a scope that is one of the author's groups
    is_head: bool = False  # its last layers make predictions

    @property
    def first_round(self) -> list[int]:
        """Return the nodes of a repeat's first round, or all nodes of any other block."""
        return self.rounds[0] if self.rounds else self.nodes

    @property
    def remarks(self) -> list[str]:
        """Return what a reader of a repeat must know beside its count."""
        found = ["in parallel"] if self.parallel else []
        found += ["first is also read"] if self.first_lends else []
        return [*found, f"{' and '.join(self.varies)} vary"] if self.varies else found

    def in_rounds(self, views: Iterable[Mapping[int, T]]) -> list[dict[int, T]]:
        """Split each mapping by round. Each result has the first round's nodes as its keys."""
        first = self.first_round
        return [
            {node: view[own] for node, own in zip(first, nodes) if own in view}
            for view in views
            for nodes in self.rounds or [first]
        ]

    def walk(self) -> Iterator[Block]:
        """Yield this block and all below it, parents first."""
        waiting = [self]
        while waiting:
            yield (block := waiting.pop())
            waiting += block.children[::-1]


_BlockLinks = dict[int, tuple[int, ...]]


def nodes_of(blocks: Sequence[Block]) -> list[int]:
    return [node for block in blocks for node in block.nodes]


class Wiring:
    """The links of a part, without the ones that close a cycle in an invalid model.

    `before` and `after` have each node's sources and readers, and `final` the makers of outputs.
    """

    def __init__(self, part: Part) -> None:
        self.part, self.in_order = part, part.flow.in_order
        self.position = position = part.flow.position
        self.links = part.links
        if part.flow.cyclic:
            self.links = {
                i: tuple(k for k in links if k.source is None or position[k.source] < position[i])
                for i, links in part.links.items()
            }
        self.before = {i: distinct(tuple(map(_source, links))) for i, links in self.links.items()}
        self.after = successors(self.before)
        self.final = {link.source for links in part.outputs.values() for link in links}

    @functools.cached_property
    def resolutions(self) -> dict[str, Resolution]:
        return find_resolutions(self.part.analysis.flow)

    @functools.cached_property
    def heavy(self) -> set[int]:
        nodes = self.part.flow.nodes
        return {index for index in self.part.shown if table.is_heavy(nodes[index])}

    def changes_resolution(self, node: int) -> bool:
        """Tell whether a node, which may stand for a layer, gives strides that no operand has."""
        own, found = self.part.flow.nodes[node], self.resolutions
        old = {found[name].strides for name in own.inputs if name in found}
        return any(found[name].strides not in old for name in own.outputs if name in found)

    def resampling(self, node: int) -> list[Fraction]:
        """Return by how much a node makes each axis coarser; nothing if it keeps them all."""
        if not self.resolutions:
            return []
        own = self.part.flow.nodes[node]
        sides = (map(self.resolutions.get, names) for names in (own.inputs, own.outputs))
        old, new = ([each.strides for each in side if each and each.axes] for side in sides)
        if not (old and new and len(old[0]) == len(new[0])) or new[0] in old:
            return []
        return [after / before for before, after in zip(old[0], new[0])]

    def is_heavy(self, nodes: Iterable[int]) -> bool:
        """Tell whether any of the nodes is a heavy operator, such as a convolution."""
        return not self.heavy.isdisjoint(nodes)

    def only_feeds(self, block: Block, reader: Block) -> bool:
        """Tell whether a block's last node is read by `reader`, and by nothing else."""
        last = block.nodes[-1]
        return last not in self.final and set(reader.nodes).issuperset(self.after[last] or [-1])

    def between(self, blocks: Sequence[Block]) -> tuple[_BlockLinks, _BlockLinks]:
        """Return the blocks that feed each block, in operand order, and those that read it.

        Blocks are their positions in `blocks`.
        """
        owner = {node: position for position, block in enumerate(blocks) for node in block.nodes}
        before = {}
        for position, block in enumerate(blocks):
            sources = {owner.get(s, position): None for n in block.nodes for s in self.before[n]}
            sources.pop(position, None)
            before[position] = tuple(sources)
        return before, successors(before)

    def in_reading_order(self, blocks: Sequence[Block]) -> list[Block]:
        """Sort blocks topologically, with each branch unbroken and equal layers ordered alike."""
        if all(a.nodes[-1] in self.before[b.nodes[0]] for a, b in itertools.pairwise(blocks)):
            return list(blocks)  # a chain has no other order
        before, after = self.between(blocks)
        depth = [0] * len(blocks)
        for item in postorder(before, before.__getitem__):
            depth[item] = max((depth[other] + 1 for other in before[item]), default=0)
        # What is read far apart goes first, or it would land inside its first reader's layer.
        far = max(depth, default=0) / 4
        spread = ([depth[reader] for reader in readers] for readers in after.values())
        shared = [item for item, each in enumerate(spread) if each and max(each) - min(each) > far]
        ends = [item for item in after if not after[item]]
        order = postorder([*sorted(shared, key=depth.__getitem__), *ends], before.__getitem__)
        rank: dict[int, float] = {item: position for position, item in enumerate(order)}
        for end in ends:  # a layer's side output stays with its layer
            rank[end] = max((rank[other] + 0.5 for other in before[end]), default=rank[end])
        return [blocks[item] for item in sorted(order, key=rank.__getitem__)]

    def crossings(self, blocks: Sequence[Block]) -> list[int]:
        """Count the values that are live just before each block, and after the last."""
        owner: dict[int | None, int] = {
            node: position for position, block in enumerate(blocks) for node in block.nodes
        }
        starts: dict[str, int] = {}  # the block that makes each value, or else its first reader
        readers: dict[str, list[int]] = {}
        for position, block in enumerate(blocks):
            for node in block.nodes:
                for source, value, _, _ in self.links[node]:
                    if value not in readers:
                        starts[value], readers[value] = owner.get(source, position), [position]
                    elif readers[value][-1] != position:
                        readers[value].append(position)
        change = [0] * (len(blocks) + 2)
        for start, positions in zip(starts.values(), readers.values()):
            if len(positions) < _WIDELY_READ:
                change[start + 1] += 1
                change[positions[-1] + 1] -= 1
        return list(itertools.accumulate(change))[:-1]

    def components(self, blocks: Sequence[Block]) -> list[list[Block]]:
        """Split into groups with no link between them, each in the given order."""
        before, after = self.between(blocks)
        groups = components(before, lambda item: before[item] + after[item])
        return [[blocks[item] for item in sorted(members)] for members in groups]
