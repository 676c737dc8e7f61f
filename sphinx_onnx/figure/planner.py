"""Choose which blocks to open: what the options demand, then what matters most while it fits."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sphinx_onnx.diagnostics import Error, Subtype
from sphinx_onnx.diagram.arrangement import Column
from sphinx_onnx.diagram.diagram import RANK_GAP, Diagram, Room
from sphinx_onnx.figure import worth
from sphinx_onnx.figure.candidates import Appraiser, Candidate
from sphinx_onnx.figure.styles import Style, ladder
from sphinx_onnx.folding.blocks import Block, nodes_of
from sphinx_onnx.model import limits
from sphinx_onnx.model.walks import postorder
from sphinx_onnx.scene.views import View
from sphinx_onnx.selection.part import SMALL_GRAPH

_READABLE_STYLES = 3  # only these may be used to make room for opening a block
_MOST_BOXES = 64  # more never fit a page
_FEWEST_BOXES, _FEWEST_CLASSICAL_BOXES = 6, 2  # fewer say too little
_ENOUGH_BOXES = 9  # with this many, blocks of little worth stay closed
_COMFORTABLE_HEIGHT = 760.0  # above this, the least worth that opens a block is higher


@dataclass(frozen=True)
class Plan:
    """Which blocks of a view are open, and in which style it is drawn."""

    view: View
    opened: frozenset[Block] = frozenset()
    style: Style = field(default_factory=Style)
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
        """Halve the number of a block's children, by merging neighbours."""
        merged = dict(self.merged) | {block: _paired(self.children(block))}
        return dataclasses.replace(self, merged=tuple(merged.items()))


class _Trial(NamedTuple):
    """How a plan came out. `height` may be a lower bound where it is too tall."""

    height: float
    is_too_tall: bool
    is_too_wide: bool = False


def _children(item: Candidate, plan: Plan | None = None) -> list[Candidate]:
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


class Planner:
    """Chooses a plan for a view. `draw` makes a plan's diagram, and `measure` gives its size."""

    def __init__(
        self,
        view: View,
        draw: Callable[[Plan], Diagram],
        measure: Callable[[Diagram], tuple[float, float]],
        room: Room,
    ) -> None:
        self.view, self._draw, self._measure, self._room = view, draw, measure, room
        self._options = view.scene.options
        self._layouts = 0
        is_row = self._options.fit and self._options.direction == "right"
        is_classical = view.scene.counts.has_estimators
        self._fewest_boxes = _FEWEST_CLASSICAL_BOXES if is_classical else _FEWEST_BOXES
        self._is_diff = bool(view.scene.marks) and view.is_root
        plan = view.floor_plan
        self._has_bands = bool(plan and plan.bands)
        self._styles = ladder(
            "row" if is_row else "pane" if self._is_diff else "grid" if plan else "page"
        )
        self._trials: dict[Plan, _Trial] = {}
        self._appraiser = Appraiser(view)
        self._worths: dict[Hashable, float] = {}

    def plan(self) -> Plan:
        """Return the plan that `depth` asks for or, by default, the most telling that fits."""
        depth = self._options.depth if self.view.is_root else "auto"
        if depth != "auto":
            levels = depth if isinstance(depth, int) else math.inf
            plan = self._demanded(
                lambda item: self._within(item, levels) or self._is_expanded(item)
            )
            if isinstance(depth, int) and self._is_flooded(plan):
                needed = self._demanded(
                    lambda item: self._opens_module(item, levels) or self._is_expanded(item)
                )
                return self._grow(self._narrowed(needed), lambda item: self._within(item, levels))
            return (self._options.fit and self._restyled(plan, len(self._styles))) or plan
        demanded = self._demanded(self._is_expanded)
        everything = self._opening(lambda _: True, _MOST_BOXES)
        is_small = len(self.view.block.nodes) <= SMALL_GRAPH
        if self._is_diff:
            return self._grow(self._narrowed(demanded))
        if everything is not None and not self.view.scene.shows_layers:
            plan = Plan(self.view, everything)
            is_short = sum(1 for _ in self._closed(plan)) <= _ENOUGH_BOXES
            if self._options.direction == "right" and is_short and not self._options.fit:
                return plan  # too wide for a column, but as asked
            if fitting := self._restyled(plan, _READABLE_STYLES + 1):
                is_plain = is_small or all(block.kind == "span" for block in everything)
                if is_plain or self._trial(fitting).height <= _COMFORTABLE_HEIGHT:
                    return fitting
        return self._grow(self._narrowed(demanded))

    def whole(self, style: Style) -> Plan:
        """Return the plan with every block open."""
        return dataclasses.replace(self._demanded(lambda _: True), style=style)

    def opening(self, wanted: Callable[[Candidate], bool]) -> Plan | None:
        """Open what is wanted and what the options demand, if that fits."""
        opened = self._opening(lambda item: wanted(item) or self._is_expanded(item), _MOST_BOXES)
        if opened is None:
            return None
        return self._restyled(Plan(self.view, opened), len(self._styles) - 2)

    def fits(self, plan: Plan) -> bool:
        trial = self._trial(plan)
        return not (trial.is_too_tall or trial.is_too_wide)

    def _trial(self, plan: Plan) -> _Trial:
        """Return how a plan comes out. It is laid out only if it could fit."""
        if plan not in self._trials:
            diagram, room = self._draw(plan), self._room
            least = _least_height(diagram)
            if len(diagram.boxes) > 2 * _MOST_BOXES or least > room.height:
                self._trials[plan] = _Trial(least, is_too_tall=True)
            else:
                self._layouts += 1
                width, height = self._measure(diagram)
                self._trials[plan] = _Trial(height, height > room.height, width > room.width)
        return self._trials[plan]

    def _top(self, plan: Plan) -> list[Candidate]:
        """Return the outermost blocks of a plan."""
        children = _children(Candidate(plan.view.scene, plan.view.block), plan)
        return [dataclasses.replace(item, level=0) for item in children]

    def _closed(self, plan: Plan) -> Iterator[Candidate]:
        """Yield the blocks that a plan draws as one box each, in order."""
        waiting = self._top(plan)[::-1]
        while waiting:
            item = waiting.pop()
            if item.block in plan.opened:
                waiting += _children(item, plan)[::-1]
            else:
                yield item

    def _opening(self, wanted: Callable[[Candidate], bool], most: int) -> frozenset[Block] | None:
        """Return the blocks that are wanted from the top down; None if they make too many boxes."""
        opened, boxes, waiting = set(), 0, self._top(Plan(self.view))
        while waiting:
            item = waiting.pop()
            if self._may_open(item) and wanted(item):
                opened.add(item.block)
                waiting += _children(item)
            elif (boxes := boxes + 1) > most:
                return None
        return frozenset(opened)

    def _demanded(self, wanted: Callable[[Candidate], bool]) -> Plan:
        """Return the plan that opens what is wanted. Raise an Error if that is too many boxes."""
        opened = self._opening(wanted, limits.MAX_BOXES)
        if opened is None:
            raise too_many_boxes()
        return Plan(self.view, opened)

    def _within(self, item: Candidate, levels: float) -> bool:
        """Tell whether a block opens when this many levels of modules are shown.

        Spans and unnamed repeats are no module level; they open when they hold a module.
        """
        block = item.block
        if self._is_cell(block):
            return levels > 1
        holds_modules = block.kind == "span" and any(
            b.kind in ("scope", "repeat") for b in block.walk()
        )
        return holds_modules or item.level < levels - (block.kind != "span")

    def _is_cell(self, block: Block) -> bool:
        """Tell whether a block fills a cell of the bands, and so counts as a top module."""
        return self._has_bands and block.kind == "span" and block in self.view.block.children

    def _opens_module(self, item: Candidate, levels: float) -> bool:
        """Tell whether a block is, or holds, a module that opens with this many levels."""
        if item.block.kind == "span" and not self._is_cell(item.block):
            return any(self._opens_module(child, levels) for child in _children(item))
        return self._may_open(item) and self._within(item, levels)

    def _is_flooded(self, plan: Plan) -> bool:
        """Tell whether single layers, which no module holds, make a plan far too long."""
        singles = sum(item.block.kind == "op" and not item.level for item in self._closed(plan))
        return bool(self.view.scene.units) and singles > _MOST_BOXES // 2

    def _may_open(self, item: Candidate) -> bool:
        """Tell whether a block can open. One that the author collapsed does only in the viewer."""
        is_collapsed = self.view.is_root and item.block in item.scene.placement.collapsed
        return item.scene.can_open(item.block) and not is_collapsed

    def _is_expanded(self, item: Candidate) -> bool:
        """Tell whether `expand` picks a node of the block."""
        return not item.scene.part.expanded.isdisjoint(item.block.nodes)

    def _restyled(self, plan: Plan, styles: int) -> Plan | None:
        """Return the plan in the first style that fits, among the first `styles`; else None."""
        first = self._styles.index(plan.style) if plan.style in self._styles else 0
        for style in self._styles[first : max(first + 1, styles)]:
            if self.fits(candidate := dataclasses.replace(plan, style=style)):
                return candidate
            if self._trial(candidate).is_too_tall and (
                self._has_bands or styles < len(self._styles)
            ):
                break  # too tall, and a narrower style is taller still
        return None

    def _narrowed(self, plan: Plan) -> Plan:
        """Return the plan with neighbours merged until its top level fits. One box always does.

        An inside keeps two, or its one box would open to the same picture for ever.
        """
        fewest = 1 if plan.view.is_root else 2
        while (fitting := self._restyled(plan, len(self._styles))) is None:
            block = plan.view.block
            if (
                plan.opened
                or plan.view.floor_plan
                or len(plan.children(block)) <= fewest
                or block.kind == "op"
            ):
                return plan  # it is as large as `expand` asks for
            plan = plan.with_pairs(block)
        return fitting

    def _grow(self, plan: Plan, allowed: Callable[[Candidate], bool] = lambda _: True) -> Plan:
        """Open the most valuable closed blocks, one by one, while the plan fits."""
        tried: set[Block] = set()
        while self._layouts < self._room.layouts and self.fits(plan):
            closed = list(self._closed(plan))
            alike: dict[Hashable, list[Candidate]] = {}
            for item in closed:
                if self._may_open(item) and item.block not in tried and allowed(item):
                    alike.setdefault(self._appraiser.likeness(item), []).append(item)
            best = max(alike.values(), key=self._worth, default=[])
            if not best or self._worth(best) <= self._least_worth(plan, len(closed)):
                break
            blocks = [item.block for item in best]
            is_asked = self._worth(best) > worth.AUTHORED and self._options.has_words
            is_vital = len(closed) < self._fewest_boxes or self._appraiser.is_main_part(best[0])
            plan = self._opened(plan, blocks, is_vital, is_asked) or plan
            tried.update(blocks)
        return plan

    def _least_worth(self, plan: Plan, boxes: int) -> float:
        """Return the worth that a block needs to open, which rises as the figure fills."""
        if boxes < self._fewest_boxes:
            return worth.LEAST_IF_BARE
        if boxes < _ENOUGH_BOXES:
            return worth.LEAST_IF_FEW
        is_full = self._trial(plan).height > _COMFORTABLE_HEIGHT
        return worth.LEAST_IF_FULL if is_full else worth.LEAST_IF_ROOMY

    def _worth(self, items: Sequence[Candidate]) -> float:
        """Return the worth of opening these blocks together."""
        key = items[0].block, len(items)
        if key not in self._worths:
            children = len(_children(items[0])) * len(items)
            facts = self._appraiser.facts(items, children)
            # The cells of bands are the architecture, and insets show what is in them.
            stays = self._has_bands and not (facts.hides_authored or facts.is_group)
            self._worths[key] = 0 if stays else worth.worth(facts)
        return self._worths[key]

    def _opened(
        self, plan: Plan, blocks: Sequence[Block], is_vital: bool, is_asked: bool
    ) -> Plan | None:
        """Return the plan with these blocks open too, or None if no style makes that fit.

        Vital blocks, and those that the author asks for, may take crowded styles; vital ones also
        merged children.
        """
        wider = dataclasses.replace(plan, opened=plan.opened.union(blocks))
        styles = len(self._styles) - 2 if is_vital or self._is_diff else _READABLE_STYLES
        fitting = self._restyled(wider, len(self._styles) - 1 if is_asked else styles)
        while is_vital and not fitting and len(wider.children(blocks[0])) > 3:
            wider = wider.with_pairs(blocks[0])
            fitting = self._restyled(wider, styles)
        return fitting


def too_many_boxes() -> Error:
    message = (
        f"the figure would have more than {limits.MAX_BOXES:,} boxes; lower depth, "
        "turn fold on, narrow expand, or choose a part with scope, around, start or end"
    )
    return Error(Subtype.LIMIT, message)


def _least_height(diagram: Diagram) -> float:
    """Return a lower bound on a diagram's height, from its longest chain, without a layout."""
    if not isinstance(diagram.arrangement, Column) or diagram.arrangement.direction == "right":
        return 0
    heights = {box.id: box.size[1] + RANK_GAP for box in diagram.boxes if box.kind != "frame"}
    before: dict[str, list[str]] = {box: [] for box in heights}
    for edge in diagram.edges:
        if edge.kind != "carry" and edge.source in heights and edge.target in heights:
            before[edge.target].append(edge.source)
    bottom: dict[str, float] = {}
    for box in postorder(heights, before.__getitem__):
        bottom[box] = heights[box] + max((bottom.get(other, 0) for other in before[box]), default=0)
    return max(bottom.values(), default=0) - RANK_GAP
