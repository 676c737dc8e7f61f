"""Which blocks the options open or keep closed, whatever the room."""

from __future__ import annotations

from collections.abc import Callable

from sphinx_onnx.diagnostics import Error, Subtype
from sphinx_onnx.figure.candidates import Candidate
from sphinx_onnx.figure.plans import Plan, children_of
from sphinx_onnx.folding.blocks import Block
from sphinx_onnx.model import limits
from sphinx_onnx.scene.annotated_blocks import holds_modules
from sphinx_onnx.scene.views import View


class Demands:
    """Reads `depth`, `expand`, `open` and `collapse` for the blocks of one view."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.has_bands = bool(view.floor_plan and view.floor_plan.bands)

    def opening(self, wanted: Callable[[Candidate], bool], most: int) -> frozenset[Block] | None:
        """Return the blocks that are wanted or demanded; None if they make too many boxes."""
        opened, boxes, waiting = set(), 0, Plan(self.view).top()
        while waiting:
            item = waiting.pop()
            if self.may_open(item) and (wanted(item) or self._is_expanded(item)):
                opened.add(item.block)
                waiting += children_of(item)
            elif (boxes := boxes + 1) > most:
                return None
        return frozenset(opened)

    def demanded(self, wanted: Callable[[Candidate], bool]) -> Plan:
        """Return the plan that opens what is wanted. Raise an Error if that is too many boxes."""
        opened = self.opening(wanted, limits.MAX_BOXES)
        if opened is None:
            raise too_many_boxes()
        return Plan(self.view, opened)

    def within(self, item: Candidate, levels: float) -> bool:
        """Tell whether a block opens when this many levels of modules are shown.

        Spans and unnamed repeats are no module level; they open when they hold a module.
        """
        block = item.block
        if self._is_cell(block):
            return levels > 1
        is_filler = block.kind == "span" and holds_modules(block)
        return is_filler or item.level < levels - (block.kind != "span")

    def _is_cell(self, block: Block) -> bool:
        """Tell whether a block fills a cell of the bands, and so counts as a top module."""
        return self.has_bands and block.kind == "span" and block in self.view.block.children

    def opens_module(self, item: Candidate, levels: float) -> bool:
        """Tell whether a block is, or holds, a module that opens with this many levels."""
        if item.block.kind == "span" and not self._is_cell(item.block):
            return any(self.opens_module(child, levels) for child in children_of(item))
        return self.may_open(item) and self.within(item, levels)

    def may_open(self, item: Candidate) -> bool:
        """Tell whether a block can open. One that the author collapsed does only in the viewer."""
        is_collapsed = self.view.is_root and item.block in item.scene.placement.collapsed
        return item.scene.can_open(item.block) and not is_collapsed

    def _is_expanded(self, item: Candidate) -> bool:
        """Tell whether `expand` picks a node of the block, or `open` needs it open."""
        is_picked = not item.scene.part.expanded.isdisjoint(item.block.nodes)
        return is_picked or item.block in self.view.scene.opened


def too_many_boxes() -> Error:
    message = (
        f"the figure would have more than {limits.MAX_BOXES:,} boxes; lower depth, "
        "turn fold on, narrow expand, or choose a part with scope, around, start or end"
    )
    return Error(Subtype.LIMIT, message)
