"""Build the tree of blocks of a part: modules, repeats and spans, with no cycle at any level."""

import collections
import itertools
from collections.abc import Hashable, Iterator, Mapping, Sequence, Set

from sphinx_onnx.folding import cycles
from sphinx_onnx.folding.blocks import Block, Wiring, nodes_of
from sphinx_onnx.folding.likeness import Likeness
from sphinx_onnx.folding.repeats import fold_repeats
from sphinx_onnx.folding.spans import group_spans
from sphinx_onnx.graph.scopes import Path, common_prefix
from sphinx_onnx.model.walks import reach
from sphinx_onnx.parts.part import Part

_FEWEST_SCOPED = 0.3  # below this share, the odd slash in a name is no module tree


class Hierarchy:
    """Nodes with different `marks` never fold together. Stretches outside `focus` become spans."""

    def __init__(
        self, part: Part, fold: bool, marks: Mapping[int, Hashable], focus: Set[int] = frozenset()
    ) -> None:
        self._focus = focus
        self.wiring = Wiring(part)
        self.likeness = Likeness(self.wiring, marks)
        self.folds = fold
        self._paths = {node: part.scopes.paths[node] for node in part.shown}
        if sum(map(bool, self._paths.values())) < _FEWEST_SCOPED * len(part.shown):
            self._paths = dict.fromkeys(part.shown, ())
        path = common_prefix(self._paths.values())
        self.root = Block("scope", part.shown, path, self._children(part.shown, path))

    def _children(self, nodes: Sequence[int], path: Path) -> list[Block]:
        blocks = self.wiring.in_reading_order(self._without_cycles(self._partition(nodes, path)))
        return self._arrange(blocks)

    def _arrange(self, blocks: Sequence[Block]) -> list[Block]:
        if self.folds:
            blocks = fold_repeats(blocks, self.likeness)
        blocks = [self._complete(block) for block in blocks]
        if self._focus and not self._focus.isdisjoint(nodes_of(blocks)):
            blocks = list(self._gather_unfocused(blocks))
        return group_spans(blocks, self.wiring)

    def _gather_unfocused(self, blocks: Sequence[Block]) -> Iterator[Block]:
        for is_outside, group in itertools.groupby(
            blocks, lambda b: self._focus.isdisjoint(b.nodes)
        ):
            run = list(group)
            if is_outside and len(run) > 1:
                yield Block("span", nodes_of(run), children=group_spans(run, self.wiring))
            else:
                yield from run

    def _complete(self, block: Block) -> Block:
        """Fill in the children. A wrapper around one child gives way to it."""
        if block.kind == "repeat":
            block.children = self._arrange(block.children)
            if len(block.children) == 1 and block.children[0].kind == "scope":
                block.children = block.children[0].children
        elif block.kind == "scope":
            block.children = self._children(block.nodes, block.path)
            if len(block.children) == 1:
                if block.children[0].kind not in ("scope", "span"):
                    return block.children[0]
                block.children = block.children[0].children
        return block

    def _partition(self, nodes: Sequence[int], path: Path) -> list[Block]:
        """Group by the next level below `path`."""
        groups: dict[Path, list[int]] = {}
        loose = []
        for node in nodes:
            if len(self._paths[node]) > len(path):
                groups.setdefault(self._paths[node][: len(path) + 1], []).append(node)
            else:
                loose.append(node)
        loose += self._lift_shared(groups, path)
        blocks = [Block("op", [node]) for node in loose]
        blocks += (self._module(members, below) for below, members in groups.items())
        return sorted(blocks, key=lambda block: self.wiring.position[block.nodes[0]])

    def _module(self, nodes: list[int], path: Path) -> Block:
        return (
            Block("scope", nodes, path)
            if len(nodes) > 1
            else Block("op", nodes, self._paths[nodes[0]])
        )

    def _lift_shared(self, groups: dict[Path, list[int]], path: Path) -> list[int]:
        """Take out of the first layer what an exporter left there for all layers to read."""
        layers = {below: members for below, members in groups.items() if below[-1].isdigit()}
        if len(layers) < 2:
            return []
        layer_of = {node: below for below, members in layers.items() for node in members}
        first, members = next(iter(layers.items()))
        shared = []
        for node in members:
            readers = collections.Counter(layer_of.get(r) for r in self.wiring.after[node])
            if first in readers and len(readers.keys() - {None}) > max(1, len(layers) / 2):
                shared.append(node)
        lifted = reach(
            shared, lambda n: (s for s in self.wiring.before[n] if layer_of.get(s) == first)
        )
        if len(lifted) * 2 > len(members):
            return []
        groups[first] = [node for node in members if node not in lifted]
        return sorted(lifted)

    def _without_cycles(self, blocks: Sequence[Block]) -> list[Block]:
        if all(block.kind == "op" for block in blocks):
            return list(blocks)
        result: list[Block] = []
        for tangle in cycles.tangles(blocks, self.wiring):
            if len(tangle) == 1:
                result += tangle
                continue
            pieces = cycles.untangle(tangle, self.wiring)
            counts = collections.Counter(piece.path for piece in pieces)
            # Lists of layers that run in turn fall into their layers, not into arbitrary pieces.
            lists = [block for block in tangle if counts[block.path] > 1 and self._is_list(block)]
            if lists:
                opened = (self._partition(b.nodes, b.path) if b in lists else [b] for b in tangle)
                result += self._without_cycles([block for blocks in opened for block in blocks])
            else:
                result += (
                    self._module(p.nodes, p.path) if p.kind == "scope" else p for p in pieces
                )
        return result

    def _is_list(self, block: Block) -> bool:
        level = len(block.path)
        return block.kind == "scope" and all(
            len(path := self._paths[node]) > level and path[level].isdigit() for node in block.nodes
        )
