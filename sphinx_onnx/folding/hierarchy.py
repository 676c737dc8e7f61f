"""Build the tree of blocks of a part: modules, repeats and spans, with no cycle at any level."""

import collections
import functools
import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence, Set

from sphinx_onnx.analysis.scopes import Path, common_prefix
from sphinx_onnx.folding import cycles
from sphinx_onnx.folding.blocks import Block, nodes_of
from sphinx_onnx.folding.floor_plan import FloorPlan, Inapplicable, Plot, Spot
from sphinx_onnx.folding.grouped import with_groups
from sphinx_onnx.folding.layered import Layered
from sphinx_onnx.folding.likeness import Likeness
from sphinx_onnx.folding.patterns import find_patterns
from sphinx_onnx.folding.repeats import fold_repeats
from sphinx_onnx.folding.scales import plan_scales
from sphinx_onnx.folding.spans import group_spans
from sphinx_onnx.folding.towers import plan_towers
from sphinx_onnx.folding.wide_groups import with_wide_groups
from sphinx_onnx.model.walks import reach

_FEWEST_SCOPED = 0.3  # below this share, the odd slash in a name is no module tree


class Hierarchy:
    """The tree of blocks of a part, under `root`. With `fold`, equal blocks become repeats.

    Nodes with different `marks` never fold together. Stretches outside `focus` become spans.
    `arrange` is the option, and `is_low` asks for bands that take little height.
    """

    def __init__(
        self,
        layered: Layered,
        fold: bool,
        marks: Mapping[int, Hashable],
        focus: Set[int] = frozenset(),
        arrange: str = "column",
        is_low: bool = False,
    ) -> None:
        self._focus, self._units = focus, layered.units
        self.wiring = layered.wiring
        if groups := layered.part.groups:
            marks = {i: (marks.get(i), groups.get(i, ())) for i in layered.part.shown}
        self.likeness = Likeness(self.wiring, marks, layered.units)
        self.folds, self._arrangement, self._is_low = fold, arrange, is_low
        self.floor_plan: FloorPlan | None = None  # known once `root` is
        self.refusal = ""  # why an arrangement that was asked for by name does not apply
        self._leaves: dict[Block, list[Block]] = {}  # of each module

    @functools.cached_property
    def root(self) -> Block:
        """Return the block of all shown nodes. Module paths are ignored if too few have one."""
        part = self.wiring.part
        leaves = find_patterns(self.wiring, self._units)
        weighted = [i for i, unit in self._units.items() if unit.has_weights] or part.shown
        scoped = sum(bool(part.scopes.paths[i]) for i in weighted)
        if scoped < _FEWEST_SCOPED * len(weighted) and any(part.scopes.paths):
            for block in (block for leaf in leaves for block in leaf.walk()):
                block.path = ()
        path = common_prefix(leaf.path for leaf in leaves)
        self.floor_plan = self._planned(leaves)
        pieces = self.floor_plan.pieces if self.floor_plan else [Plot(Spot(0, 0), leaves)]
        children: list[Block] = []
        for title, run in itertools.groupby(
            sorted(pieces, key=lambda p: p.group), lambda p: p.group
        ):
            blocks = [block for piece in run for block in self._blocks_of(piece, path)]
            nodes = sorted(nodes_of(blocks), key=self.wiring.position.__getitem__)
            children += [Block("scope", nodes, path, blocks, title=title)] if title else blocks
        return Block(
            "scope",
            part.shown,
            path,
            self.wiring.in_reading_order(children) if pieces[1:] else children,
        )

    def _planned(self, leaves: Sequence[Block]) -> FloorPlan | None:
        """Return the floor plan that is asked for or, with `auto`, the first that is telling."""
        is_auto = self._arrangement == "auto"
        scales = functools.partial(plan_scales, is_low=self._is_low)
        makers: dict[str, Callable[..., FloorPlan]] = {"scales": scales, "towers": plan_towers}
        for make in (m for name, m in makers.items() if is_auto or name == self._arrangement):
            try:
                plan = make(leaves, self.wiring, self._units)
                if plan.is_telling or not is_auto:
                    return with_wide_groups(plan, self.wiring.part.groups)
            except Inapplicable as refusal:
                self.refusal = "" if is_auto else str(refusal)
        return None

    def _blocks_of(self, piece: Plot, path: Path) -> list[Block]:
        """Return the finished blocks of one piece of a floor plan."""
        leaves = piece.leaves if piece.group else with_groups(piece.leaves, self.wiring)
        if not piece.is_one or any(leaf.title for leaf in leaves):
            return self._children(leaves, path)
        heavy = [leaf.path for leaf in leaves if self.wiring.is_heavy(leaf.nodes)]
        blocks = self._children(leaves, common_prefix(leaf.path for leaf in leaves))
        if blocks[1:] or piece.is_head:
            nodes = sorted(nodes_of(blocks), key=self.wiring.position.__getitem__)
            return [Block("span", nodes, common_prefix(heavy), blocks, is_head=piece.is_head)]
        return blocks

    def _children(self, leaves: Sequence[Block], path: Path) -> list[Block]:
        """Return the finished blocks directly inside the module at `path`, in reading order."""
        blocks = self._without_cycles(self._partition(leaves, path))
        return self._arrange(self.wiring.in_reading_order(blocks))

    def _arrange(self, blocks: Sequence[Block]) -> list[Block]:
        """Fold the blocks of one level into repeats and spans, and fill in their children."""
        if self.folds:
            blocks = fold_repeats(blocks, self.likeness)
        blocks = [self._complete(block) for block in blocks]
        if self._focus and not self._focus.isdisjoint(nodes_of(blocks)):
            blocks = list(self._gather_unfocused(blocks))
        arranged: list[Block] = []
        for is_group, run in itertools.groupby(blocks, lambda block: bool(block.title)):
            some = list(run)
            arranged += some if is_group else group_spans(some, self.wiring, self._units)
        return arranged

    def _gather_unfocused(self, blocks: Sequence[Block]) -> Iterator[Block]:
        """Yield the blocks, with each run of several outside the focus made into one span."""
        for outside, group in itertools.groupby(blocks, lambda b: self._focus.isdisjoint(b.nodes)):
            run = list(group)
            if outside and len(run) > 1:
                children = group_spans(run, self.wiring, self._units)
                yield Block("span", nodes_of(run), children=children)
            else:
                yield from run

    def _complete(self, block: Block) -> Block:
        """Fill in a block's children and return it, or its only child if it is a mere wrapper."""
        if block.kind == "repeat":
            block.children = self._arrange(block.children)
            if len(block.children) == 1 and block.children[0].kind == "scope":
                block.role, block.children = block.children[0].role, block.children[0].children
        elif block.title:
            block.children = self._children(block.children, block.path)
        elif block.kind == "scope":
            if block.role:
                block.children = self._arrange(block.children)
            else:
                block.children = self._children(self._leaves[block], block.path)
            if len(block.children) == 1:
                child = block.children[0]
                if child.kind not in ("scope", "span") or child.role or child.title:
                    return child
                block.children = child.children
        return block

    def _partition(self, leaves: Sequence[Block], path: Path) -> list[Block]:
        """Group leaves into the modules one level below `path`. Other leaves stay single."""
        groups: dict[Path, list[Block]] = {}
        blocks = []
        for leaf in leaves:
            if len(leaf.path) > len(path):
                groups.setdefault(leaf.path[: len(path) + 1], []).append(leaf)
            else:
                blocks.append(leaf)
        blocks += self._lift_shared(groups)
        for below, members in groups.items():
            # What an exporter files beside one whole block, such as a last cast, is no part of it.
            named = [leaf for leaf in members if leaf.role or self.wiring.is_heavy(leaf.nodes)]
            if len(named) == 1 and named[0].role:
                blocks += (leaf for leaf in members if leaf is not named[0])
                groups[below] = named
        for leaf in blocks:
            leaf.path = leaf.path if leaf.role or leaf.title else ()
        blocks += (self._module(members, below) for below, members in groups.items())
        return sorted(blocks, key=lambda block: self.wiring.position[block.nodes[0]])

    def _module(self, leaves: list[Block], path: Path) -> Block:
        """Return a module of these leaves, with no children yet, or the leaf if there is one."""
        if len(leaves) == 1:
            return leaves[0]
        module = Block("scope", self.wiring.in_order(nodes_of(leaves)), path)
        self._leaves[module] = leaves
        return module

    def _lift_shared(self, groups: dict[Path, list[Block]]) -> list[Block]:
        """Remove from the first numbered module the leaves that most such modules read.

        Return them. Exporters file a shared value, such as a mask, under its first reader.
        """
        layers = {below: members for below, members in groups.items() if below[-1].isdigit()}
        if len(layers) < 2:
            return []
        layer_of = {node: below for below, members in layers.items() for node in nodes_of(members)}
        first, members = next(iter(layers.items()))
        inside, shared = set(nodes_of(members)), []
        for node in inside:
            readers = {layer_of[r] for r in self.wiring.after[node] if r in layer_of}
            if first in readers and len(readers) > len(layers) / 2:
                shared.append(node)
        nodes = reach(shared, lambda node: inside.intersection(self.wiring.before[node]))
        lifted = [leaf for leaf in members if not nodes.isdisjoint(leaf.nodes)]
        has_weights = any(self._units[n].has_weights for n in nodes if n in self._units)
        is_most = len(nodes_of(lifted)) * 2 > len(inside)
        if len(lifted) == len(members) or (is_most and (has_weights or not self._units)):
            return []
        groups[first] = [leaf for leaf in members if nodes.isdisjoint(leaf.nodes)]
        return lifted

    def _without_cycles(self, blocks: Sequence[Block]) -> list[Block]:
        """Return the blocks, with modules split as needed so that no cycle runs through them."""
        if not any(block in self._leaves for block in blocks):
            return list(blocks)
        result: list[Block] = []
        for tangle in cycles.tangles(blocks, self.wiring):
            if len(tangle) == 1:
                result += tangle
                continue
            groups = [self._leaves.get(block, [block]) for block in tangle]
            pieces = [(tangle[k], leaves) for k, leaves in cycles.untangle(groups, self.wiring)]
            counts = collections.Counter(block for block, _ in pieces)
            # Lists of layers that run in turn fall into their layers, not into arbitrary pieces.
            lists = [block for block in tangle if counts[block] > 1 and self._is_list(block)]
            if lists:
                opened = []
                for block, leaves in zip(tangle, groups):
                    opened += self._partition(leaves, block.path) if block in lists else [block]
                result += self._without_cycles(opened)
            else:
                result += (self._module(leaves, block.path) for block, leaves in pieces)
        return result

    def _is_list(self, block: Block) -> bool:
        """Tell whether all of a module's leaves lie in numbered submodules."""
        level = len(block.path)
        paths = (leaf.path for leaf in self._leaves[block])
        return all(len(path) > level and path[level].isdigit() for path in paths)
