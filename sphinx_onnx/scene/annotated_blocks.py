"""Which boxes get the author's titles and notes, and which blocks stay closed."""

import collections
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence, Set

from sphinx_onnx.folding.blocks import Block
from sphinx_onnx.folding.units import Unit
from sphinx_onnx.layers.net import Trait
from sphinx_onnx.operators import table
from sphinx_onnx.selection.annotations import Remark
from sphinx_onnx.selection.part import Part


class Placement:
    """Puts each title and note on the outermost blocks that lie wholly in its selector."""

    def __init__(self, part: Part, root: Block, units: Mapping[int, Unit]) -> None:
        self._part, self._root, self._units = part, root, units
        self._remarks = part.authored.remarks
        self.placed: dict[Block, list[Remark]] = collections.defaultdict(list)
        self._told = {remark: self._covered(remark.nodes) for remark in self._remarks}
        for remark in self._remarks:
            for block in self._outermost(root.children, self._told[remark]):
                self.placed[block].append(remark)

    def _covered(self, nodes: Set[int]) -> set[int]:
        """Return the shown nodes, layers included, that a selection of operators means."""
        return {index for index in self._part.shown if self._is_meant(index, nodes)}

    def _is_meant(self, index: int, nodes: Set[int]) -> bool:
        """Tell whether a selection of operators means a shown node.

        A layer is meant if its one product is selected, or else most of what it is named for. With
        several products it needs them all and its activations, or it is just their holder.
        """
        part, unit = self._part, self._units.get(index)
        members, operators = part.spelt_out([index]), (part.base or part).flow.nodes
        needed = [member for member in members if table.is_heavy(operators[member])]
        if len(needed) == 1 or unit is None:
            return nodes >= set(needed or [index])
        if needed:
            nested = (inner for layer in unit.layers for inner in layer.nested())
            needed += (n for x in nested if x.has(Trait.ACTIVATION) for n in x.nodes[-1:])
        elif main := unit.main_steps:
            members = [node for step in main for node in step.nodes]
        return nodes >= set(needed) and 2 * sum(n in nodes for n in members) > len(members)

    def _outermost(self, blocks: Sequence[Block], covered: Set[int]) -> Iterator[Block]:
        """Yield the largest blocks wholly inside `covered`.

        Among neighbours, prefer those with a heavy operator, such as a convolution.
        """
        nodes = self._part.flow.nodes
        for is_covered, group in itertools.groupby(blocks, lambda b: covered >= set(b.nodes)):
            run = list(group)
            if is_covered:
                yield from [b for b in run if any(table.is_heavy(nodes[n]) for n in b.nodes)] or run
            for block in () if is_covered else run:
                yield from self._outermost(block.children, covered)

    def title(self, block: Block) -> str:
        """Return the author's title for a block; empty if there is none."""
        return next((r.text for r in self.placed.get(block, ()) if r.option == "titles"), "")

    def notes(self, block: Block, is_closed: bool) -> list[str]:
        """Return a block's notes and, if it is closed, those of things inside it."""
        own = [remark.text for remark in self.placed.get(block, ()) if remark.option == "notes"]
        members = self._part.spelt_out(block.nodes) if is_closed else []
        touching = (r for r in self._remarks if not r.nodes.isdisjoint(members))
        inner = (r for r in touching if r.option == "notes" and not self._told[r] >= {*block.nodes})
        return [*own, *(f"inside: {remark.text}" for remark in inner)]

    @functools.cached_property
    def collapsed(self) -> set[Block]:
        """Return the blocks that the `collapse` option keeps closed."""
        covered = map(self._covered, self._part.authored.collapsed)
        return {b for nodes in covered for b in self._root.walk() if nodes >= set(b.nodes)}


def of_terminal(part: Part, names: Sequence[str]) -> tuple[str, list[str]]:
    """Return the title and the notes of an input or output box."""
    title, notes = "", []
    for remark in part.authored.remarks:
        named = [name for name in names if name in remark.values]
        if named and remark.option == "notes":
            notes.append(remark.text if named == list(names) else f"{named[0]}: {remark.text}")
        elif named == list(names):
            title = title or remark.text
    return title, notes
