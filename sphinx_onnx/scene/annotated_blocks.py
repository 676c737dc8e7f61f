"""Which boxes get the author's words and colours, and which blocks open or stay closed."""

import collections
import functools
import itertools
from collections.abc import Container, Iterator, Mapping, Sequence, Set

from sphinx_onnx.entries import Paint
from sphinx_onnx.folding.blocks import Block
from sphinx_onnx.folding.units import Unit
from sphinx_onnx.layers.net import Trait
from sphinx_onnx.operators import table
from sphinx_onnx.selection.annotations import Remark, RemarkOption
from sphinx_onnx.selection.part import Part


class Placement:
    """Puts each title and note on the outermost blocks that lie wholly in its selector."""

    def __init__(self, part: Part, root: Block, units: Mapping[int, Unit]) -> None:
        self._part, self._root, self._units = part, root, units
        self._remarks = part.authored.remarks
        self.placed: dict[Block, list[Remark]] = collections.defaultdict(list)
        self._told = {remark: self._covered(remark.nodes) for remark in self._remarks}
        for remark in self._remarks:
            for block in self._outermost(root.children, self._counts(self._told[remark])):
                self.placed[block].append(remark)

    def _covered(self, nodes: Set[int]) -> set[int]:
        """Return the shown nodes, layers included, that a selection of operators means."""
        return {index for index in self._part.holders(nodes) if self._is_meant(index, nodes)}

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

    @functools.cached_property
    def _around(self) -> dict[int, list[Block]]:
        """Return the blocks that hold each node."""
        found = collections.defaultdict(list)
        for block in self._root.walk():
            for node in block.nodes:
                found[node].append(block)
        return found

    def _counts(self, nodes: Set[int]) -> collections.Counter[Block]:
        """Count how many of these shown nodes each block holds."""
        return collections.Counter(block for node in nodes for block in self._around[node])

    def _outermost(self, blocks: Sequence[Block], counts: Mapping[Block, int]) -> Iterator[Block]:
        """Yield the largest blocks that have all of their nodes counted.

        Among neighbours, prefer those with a heavy operator, such as a convolution.
        """
        nodes = self._part.flow.nodes
        for is_covered, group in itertools.groupby(blocks, lambda b: counts[b] == len(b.nodes)):
            run = list(group)
            if is_covered:
                yield from [b for b in run if any(table.is_heavy(nodes[n]) for n in b.nodes)] or run
            for block in () if is_covered else filter(counts.get, run):
                yield from self._outermost(block.children, counts)

    def text(self, block: Block, option: RemarkOption) -> str:
        """Return the author's title or subtitle for a block; empty if there is none."""
        return next((r.text for r in self.placed.get(block, ()) if r.option == option), "")

    def notes(self, block: Block, is_closed: bool) -> list[str]:
        """Return a block's notes and, if it is closed, those of things inside it."""
        own = [remark.text for remark in self.placed.get(block, ()) if remark.option == "notes"]
        nodes = set(block.nodes if is_closed else ())
        members = set(self._part.spelt_out(nodes))
        touching = (r for r in self._remarks if not r.nodes.isdisjoint(members))
        inner = (r for r in touching if r.option == "notes" and not self._told[r] >= nodes)
        return [*own, *(f"inside: {remark.text}" for remark in inner)]

    @functools.cached_property
    def collapsed(self) -> set[Block]:
        """Return the blocks that the `collapse` option keeps closed."""
        counted = (self._counts(self._covered(nodes)) for nodes in self._part.authored.collapsed)
        return {b for counts in counted for b, count in counts.items() if count == len(b.nodes)}

    @functools.cached_property
    def painted(self) -> dict[Paint, set[int]]:
        """Return the shown nodes of each colour that is given for a selector."""
        return {paint: self._covered(r.nodes) for paint, r in self._part.authored.painted.items()}

    @property
    def authored(self) -> set[Block]:
        """Return the blocks that have words of the author's, or are groups."""
        return {*self.placed, *(block for block in self._root.walk() if block.title)}

    def opened(self, cells: Container[Block]) -> Iterator[Block]:
        """Yield the blocks that the `open` option opens.

        A span is no level if it holds modules; one of the bands' `cells`, only if they are those
        of a list, such as the end of `down.0` with `down.1`.
        """

        def is_filler(block: Block) -> bool:
            if block in cells and block.kind == "span":
                paths = (child.path for child in block.children if child.children)
                return any(".".join(path[len(block.path) :]).isdigit() for path in paths)
            return block.kind == "span" and holds_modules(block)

        def level(block: Block, is_reached: bool) -> Iterator[Block]:
            yield block
            is_reached |= not is_filler(block)
            is_wrapper = block.kind != "scope" and len(block.children) == 1
            for child in block.children:
                if is_wrapper or is_filler(child) or not is_reached:
                    yield from level(child, is_reached)

        for nodes in map(self._covered, self._part.authored.opened):
            blocks = list(self._outermost(self._root.children, self._counts(nodes)))
            for block in [block for block in blocks if block.children] or blocks:
                yield from level(block, False)


def holds_modules(block: Block) -> bool:
    return any(inner.kind in ("scope", "repeat") for inner in block.walk())


def terminal_text(part: Part, names: Sequence[str], option: RemarkOption) -> str:
    """Return the title or the subtitle of an input or output box."""
    given = (r for r in part.authored.remarks if r.option == option and r.values >= set(names))
    return next((remark.text for remark in given if names), "")


def terminal_notes(part: Part, names: Sequence[str]) -> list[str]:
    """Return the notes of an input or output box."""
    notes = []
    for remark in (remark for remark in part.authored.remarks if remark.option == "notes"):
        if named := [name for name in names if name in remark.values]:
            notes.append(remark.text if named == list(names) else f"{named[0]}: {remark.text}")
    return notes
