"""Work out, for a closed block, the facts that decide its worth."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from sphinx_onnx.analysis.resolution import Resolution
from sphinx_onnx.figure.worth import MAIN_SHARE, BlockFacts
from sphinx_onnx.folding.blocks import Block
from sphinx_onnx.labels.block_words import block_words
from sphinx_onnx.layers.net import Trait
from sphinx_onnx.operators import table
from sphinx_onnx.scene.marks import NodeMark
from sphinx_onnx.scene.scene import Scene
from sphinx_onnx.scene.views import View


class Candidate(NamedTuple):
    """A block, with the number of rounds that it stands for and its module level."""

    scene: Scene
    block: Block
    copies: int = 1
    level: int = 0


def _weighted(scene: Scene, nodes: Iterable[int]) -> set[int]:
    """Return those of the nodes that stand for a layer with weights."""
    return {node for node in nodes if node in scene.units and scene.units[node].has_weights}


def _holds_blocks(block: Block) -> bool:
    """Tell whether anything inside a block has a role or is a repeat."""
    return any(c.role or c.rounds or (c.children and _holds_blocks(c)) for c in block.children)


class Appraiser:
    """Gathers the facts about closed blocks of one view, and remembers what is costly."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._amounts: dict[Block, tuple[int, float, int]] = {}
        self._works: dict[Scene, Mapping[int, float]] = {}
        self._firsts: dict[Scene, set[int]] = {}
        self._exemplars: dict[Scene, dict[Hashable, Block]] = {}

    def likeness(self, item: Candidate) -> Hashable:
        """Return a key that is equal for blocks that open together. Among layers none do."""
        if item.scene.units:
            return item.block
        fingerprint = item.scene.hierarchy.likeness.fingerprint(item.block.first_round)
        return item.scene, item.block.kind, fingerprint

    def _type(self, scene: Scene, block: Block) -> Hashable:
        """Return what makes two blocks of layers the same kind of block; None if it is no block."""
        if block.role == "stage" or not (block.role or block.rounds):
            return None
        units = [scene.units[node] for node in block.first_round if node in scene.units]
        weighted = (layer for unit in units if unit.has_weights for layer in unit.layers)
        kinds = {(layer.kind, layer.type) for layer in weighted if layer.kind.has_weights}
        holds_blocks = _holds_blocks(block)
        if not kinds or len(units) == 1 or (holds_blocks and not block.role):
            return None
        return frozenset(kinds), holds_blocks

    def _exemplars_of(self, scene: Scene) -> dict[Hashable, Block]:
        """Choose one block of each kind: the first that repeats, or else the first."""
        if scene not in self._exemplars:
            root = self._view.block if scene is self._view.scene else scene.hierarchy.root
            found = self._exemplars[scene] = {}
            plan = scene.hierarchy.floor_plan
            spots = plan.spots() if plan else {}  # towers open alike
            blocks = [block for child in root.children for block in child.walk()]
            for block in sorted(blocks, key=lambda b: (not b.rounds, b.role == "block")):
                if kind := self._type(scene, block):
                    found.setdefault((kind, spots.get(block.nodes[0])), block)
        return self._exemplars[scene]

    def facts(self, items: Sequence[Candidate], children: int) -> BlockFacts:
        """Return the facts about blocks that would open together, into `children` boxes."""
        scene, block = items[0].scene, items[0].block
        nodes = scene.graph.nodes
        heavy = len(scene.layered.wiring.heavy.intersection(block.nodes))
        is_diff = bool(scene.marks) and self._view.is_root
        if is_diff and not scene.units:
            return self._in_diff(items, heavy)
        inside = [inner for child in block.children for inner in child.walk()]
        facts = BlockFacts(
            sum(map(self._share, items)),
            children,
            heavy,
            hides_modules=block.kind == "span" and any(b.kind == "scope" for b in inside),
            hides_repeats=any(b.rounds for b in (block, *inside)),
            has_subgraphs=block.kind == "op" and bool(nodes[block.nodes[0]].graphs),
            is_call=block.kind == "op" and bool(nodes[block.nodes[0]].body),
            is_highlighted=not scene.part.marked.isdisjoint(block.nodes),
            hides_authored=any(b.title or b in scene.placement.placed for b in inside),
            is_group=bool(block.title),
        )
        if not scene.units:
            return facts
        exemplars = self._exemplars_of(scene)
        holds = not {block, *inside}.isdisjoint(exemplars.values())
        has_weights = bool(_weighted(scene, block.nodes))
        drawn = _weighted(scene, (b.nodes[0] for b in inside if b.kind == "op"))
        in_modules = _weighted(scene, (n for b in inside if b.kind == "scope" for n in b.nodes))
        is_block = (
            block.role or self._type(scene, block) or len(block.first_round) == 1 < len(block.nodes)
        )
        if is_diff:  # each kind of change is shown once, and in a typical block
            changed = [node for node in block.nodes if node in scene.marks.nodes]
            firsts = self._first_changes(scene).intersection(changed)
            return facts._replace(changes=len(firsts) + 2 * (holds and bool(changed)))
        is_other_branch = scene.is_lesser and block is scene.hierarchy.root
        return facts._replace(
            is_second=is_other_branch or (bool(is_block) and not holds and has_weights),
            holds_exemplar=holds,
            hides_repeats=facts.hides_repeats and has_weights and not block.rounds,
            hides_modules=facts.hides_modules and 2 * len(in_modules) > len(drawn),
            is_main_part=self.is_main_part(items[0]),
            level=items[0].level,
            is_glue=not has_weights and not heavy,
            has_subgraphs=facts.has_subgraphs and self._has_layers(items[0]),
        )

    def is_main_part(self, item: Candidate) -> bool:
        """Tell whether a closed module or repeat would leave much of the network unexplained."""
        scene, block = item.scene, item.block
        is_whole = block.kind in ("scope", "repeat")  # a span was closed only to save room
        if not (is_whole and _weighted(scene, block.nodes)) or scene.marks:
            return False
        return self._share(item) >= MAIN_SHARE and block_words(block, scene.layered).is_vague

    def _work_of(self, scene: Scene) -> Mapping[int, float]:
        """Return each node's MACs.

        Where a length depends on the data, as in a speech decoder, layers have no known MACs. Then
        each weight counts once for each position of its result, relative to the input's.
        """
        if scene not in self._works:
            work = {node: float(scene.counts.macs[node].rough) for node in scene.part.shown}
            found = scene.hierarchy.wiring.resolutions if scene.units else {}
            if not all(work[node] for node, unit in scene.units.items() if unit.has(Trait.SPATIAL)):
                for node in work:
                    made = found.get("".join(scene.graph.nodes[node].outputs[:1]), Resolution())
                    weights = scene.counts.parameters.of([node]).parameters
                    work[node] = weights / float(math.prod(made.strides))
            self._works[scene] = work
        return self._works[scene]

    def _first_changes(self, scene: Scene) -> set[int]:
        """Return one node for each distinct change, in an exemplar if it occurs in one."""
        if scene not in self._firsts:
            typical = {n for block in self._exemplars_of(scene).values() for n in block.first_round}
            firsts: dict[NodeMark | None, int] = {}
            for node in sorted(scene.part.shown, key=lambda node: node not in typical):
                firsts.setdefault(scene.marks.nodes.get(node), node)
            self._firsts[scene] = set(firsts.values())
        return self._firsts[scene]

    def _has_layers(self, item: Candidate) -> bool:
        """Tell whether a node's subgraphs have a product or attention."""
        nodes = item.scene.graph.nodes[item.block.nodes[0]].with_inner()
        return any(table.category(node) in ("linear", "attention") for node in nodes)

    def _in_diff(self, items: Sequence[Candidate], heavy: int) -> BlockFacts:
        """Return the facts that count in a diff of operators: how many changes the blocks hide."""
        scene, block = items[0].scene, items[0].block
        changed = sum(i.copies for i in items for n in i.block.nodes if n in scene.marks.nodes)
        # Open where the other model differs all over, so that the two pictures match.
        seams = len(scene.marks.notable & {*block.nodes}) * items[0].copies if heavy else 0
        is_context = block.kind == "span" and not scene.marks.focus.isdisjoint(block.nodes)
        return BlockFacts(
            0, 0, changes=changed or (seams if seams > 2 else 0), is_context=is_context
        )

    def _share(self, item: Candidate) -> float:
        """Weigh a block by its parameters, compute and nodes, against its whole scene."""
        scene = item.scene
        whole = self._view.block if scene is self._view.scene else scene.hierarchy.root
        for block in (item.block, whole):
            if block not in self._amounts:
                work = sum(map(self._work_of(scene).__getitem__, block.nodes))
                weights = scene.counts.parameters.of(block.nodes).parameters
                self._amounts[block] = weights, work, len(block.nodes)
        pairs = list(zip(self._amounts[item.block], self._amounts[whole]))
        if scene.units and self._amounts[whole][0]:
            pairs.pop()  # or glue would weigh as much as layers
        shares = [min(1.0, item.copies * own / total) for own, total in pairs if total]
        return (max(shares) + sum(shares) / len(shares)) / 2
