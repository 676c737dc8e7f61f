"""Choose which blocks to open: what the options demand, then what matters most while it fits."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence

from sphinx_onnx.diagram.diagram import Diagram, Room
from sphinx_onnx.figure import worth
from sphinx_onnx.figure.candidates import Appraiser, Candidate
from sphinx_onnx.figure.demands import Demands
from sphinx_onnx.figure.plans import Plan, children_of
from sphinx_onnx.figure.styles import Purpose, Style, ladder
from sphinx_onnx.figure.trials import MOST_BOXES, Trials
from sphinx_onnx.folding.blocks import Block
from sphinx_onnx.scene.views import View
from sphinx_onnx.selection.part import SMALL_GRAPH
from sphinx_onnx.value_kinds import GivenRoom

_READABLE_STYLES = 3  # only these may be used to make room for opening a block
_FEWEST_BOXES, _FEWEST_CLASSICAL_BOXES = 6, 2  # fewer say too little
_ENOUGH_BOXES = 9  # with this many, blocks of little worth stay closed
_COMFORTABLE_HEIGHT = 760.0  # above this, the least worth that opens a block is higher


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
        is_row = self._options.fit and self._options.direction == "right"
        is_classical = view.scene.counts.has_estimators
        self._fewest_boxes = _FEWEST_CLASSICAL_BOXES if is_classical else _FEWEST_BOXES
        self._is_diff = bool(view.scene.marks) and view.is_root
        plan = view.floor_plan
        use: Purpose = "row" if is_row else "pane" if self._is_diff else "grid" if plan else "page"
        is_printed = isinstance(self._options.fit, GivenRoom) and self._options.fit.is_printed
        self._styles = ladder(use, "print") if is_printed and use == "page" else ladder(use)
        self._demands, self._trials = Demands(view), Trials(draw, measure, room)
        self._appraiser = Appraiser(view)
        self._worths: dict[Hashable, float] = {}

    def plan(self) -> Plan:
        """Return the plan that `depth` asks for or, by default, the most telling that fits."""
        depth = self._options.depth if self.view.is_root else "auto"
        if depth != "auto":
            return self._to_depth(depth if isinstance(depth, int) else math.inf)
        kept = self.view.scene.kept[1] if self.view.is_root else set()
        demanded = self._demands.demanded(lambda item: item.block in kept)
        everything = self._demands.opening(lambda _: True, MOST_BOXES)
        is_small = len(self.view.block.nodes) <= SMALL_GRAPH
        if self._is_diff:
            return self._grow(self._narrowed(demanded))
        if self.view.is_root and not demanded.opened.isdisjoint(self.view.scene.opened):
            return self._grow(self._narrowed(demanded), self._opens_unasked)
        if everything is not None and not self.view.scene.shows_layers:
            plan = Plan(self.view, everything)
            is_short = sum(1 for _ in plan.closed()) <= _ENOUGH_BOXES
            if self._options.direction == "right" and is_short and not self._options.fit:
                return plan  # too wide for a column, but as asked
            if fitting := self._restyled(plan, _READABLE_STYLES + 1):
                is_plain = is_small or all(block.kind == "span" for block in everything)
                if is_plain or self._trials.of(fitting).height <= _COMFORTABLE_HEIGHT:
                    return fitting
        return self._grow(self._narrowed(demanded))

    def whole(self, style: Style) -> Plan:
        """Return the plan with every block open."""
        return self._demands.demanded(lambda _: True)._replace(style=style)

    def opening(self, wanted: Callable[[Candidate], bool]) -> Plan | None:
        """Open what is wanted and what the options demand, if that fits."""
        opened = self._demands.opening(wanted, MOST_BOXES)
        if opened is None:
            return None
        return self._restyled(Plan(self.view, opened), len(self._styles) - 2)

    def fits(self, plan: Plan) -> bool:
        return self._trials.of(plan).fits

    def _to_depth(self, levels: float) -> Plan:
        """Return the plan that shows this many levels of modules."""
        demands = self._demands
        plan = demands.demanded(lambda item: demands.within(item, levels))
        if levels < math.inf and self._is_flooded(plan):
            needed = demands.demanded(lambda item: demands.opens_module(item, levels))
            return self._grow(self._narrowed(needed), lambda item: demands.within(item, levels))
        return (self._options.fit and self._restyled(plan, len(self._styles))) or plan

    def _is_flooded(self, plan: Plan) -> bool:
        """Tell whether single layers, which no module holds, make a plan far too long."""
        singles = sum(item.block.kind == "op" and not item.level for item in plan.closed())
        return bool(self.view.scene.units) and singles > MOST_BOXES // 2

    def _opens_unasked(self, item: Candidate) -> bool:
        """Tell whether a block may open beside those of `open`, which are to hold the eye."""
        facts = self._appraiser.facts([item], 0)
        return item.block.kind == "span" or facts.hides_authored or facts.is_group

    def _restyled(self, plan: Plan, styles: int) -> Plan | None:
        """Return the plan in the first style that fits, among the first `styles`; else None."""
        first = self._styles.index(plan.style) if plan.style in self._styles else 0
        for style in self._styles[first : max(first + 1, styles)]:
            if self.fits(candidate := plan._replace(style=style)):
                return candidate
            if self._trials.of(candidate).is_too_tall and (
                self._demands.has_bands or styles < len(self._styles)
            ):
                break  # too tall, and a narrower style is taller still
        return None

    def _narrowed(self, plan: Plan) -> Plan:
        """Return the plan with neighbours merged until it fits, or until no more can be.

        An inside keeps two boxes, or its one box would open to the same picture for ever.
        """
        while (fitting := self._restyled(plan, len(self._styles))) is None:
            blocks = sorted(self._mergeable(plan), key=lambda block: -len(plan.children(block)))
            merged = (each for block in blocks if (each := plan.with_pairs(block)) is not plan)
            if not (smaller := next(merged, None)):
                return self._nearest(plan) if self._options.fit and plan.view.is_root else plan
            plan = smaller
        return fitting

    def _mergeable(self, plan: Plan) -> Iterator[Block]:
        """Yield the blocks whose children may be merged. What options open stays as it is."""
        view, scene = plan.view, plan.view.scene
        if view.floor_plan or scene.part.expanded or self._options.depth != "auto":
            blocks = [] if plan.opened or view.floor_plan else [view.block]
        else:
            opened = (b for b in view.block.walk() if b in plan.opened and b not in scene.opened)
            blocks = [view.block, *opened]
        fewest = 1 if view.is_root else 2
        return (b for b in blocks if b.kind != "op" and len(plan.children(b)) > fewest)

    def _nearest(self, plan: Plan) -> Plan:
        """Return the plan in the style in which it comes nearest to fitting."""
        if len(self._draw(plan).boxes) > MOST_BOXES:
            return plan
        styled = (plan._replace(style=style) for style in self._styles)
        return min(styled, key=lambda each: self._room.share(self._measure(self._draw(each))))

    def _grow(self, plan: Plan, allowed: Callable[[Candidate], bool] = lambda _: True) -> Plan:
        """Open the most valuable closed blocks, one by one, while the plan fits."""
        tried: set[Block] = set()
        while self._trials.layouts < self._room.layouts and self.fits(plan):
            closed = list(plan.closed())
            alike: dict[Hashable, list[Candidate]] = {}
            for item in closed:
                if self._demands.may_open(item) and item.block not in tried and allowed(item):
                    alike.setdefault(self._appraiser.likeness(item), []).append(item)
            best = max(alike.values(), key=self._worth, default=[])
            if not best or self._worth(best) <= self._least_worth(plan, len(closed)):
                break
            blocks = [item.block for item in best]
            is_asked = self._worth(best) > worth.AUTHORED and self._options.has_words
            is_vital = len(closed) < self._fewest_boxes or self._appraiser.is_main_part(best[0])
            # Closed, a branching node or a lone box tells nothing of the network.
            is_all = len(closed) == 1 or (is_vital and blocks[0].kind == "op")
            plan = self._opened(plan, blocks, is_vital, is_asked or is_all) or plan
            tried.update(blocks)
        return plan

    def _least_worth(self, plan: Plan, boxes: int) -> float:
        """Return the worth that a block needs to open, which rises as the figure fills."""
        if boxes < self._fewest_boxes:
            return worth.LEAST_IF_BARE
        if boxes < _ENOUGH_BOXES:
            return worth.LEAST_IF_FEW
        is_full = self._trials.of(plan).height > _COMFORTABLE_HEIGHT
        return worth.LEAST_IF_FULL if is_full else worth.LEAST_IF_ROOMY

    def _worth(self, items: Sequence[Candidate]) -> float:
        """Return the worth of opening these blocks together."""
        key = items[0].block, len(items)
        if key not in self._worths:
            children = len(children_of(items[0])) * len(items)
            facts = self._appraiser.facts(items, children)
            # The cells of bands are the architecture, and insets show what is in them.
            stays = self._demands.has_bands and not (facts.hides_authored or facts.is_group)
            self._worths[key] = 0 if stays else worth.worth(facts)
        return self._worths[key]

    def _opened(
        self, plan: Plan, blocks: Sequence[Block], is_vital: bool, is_needed: bool
    ) -> Plan | None:
        """Return the plan with these blocks open too, or None if no style makes that fit.

        Vital blocks may take crowded styles and merged children, and needed ones more crowded
        styles still.
        """
        wider = plan._replace(opened=plan.opened.union(blocks))
        styles = len(self._styles) - 2 if is_vital or self._is_diff else _READABLE_STYLES
        fitting = self._restyled(wider, len(self._styles) - 1 if is_needed else styles)
        while is_vital and not fitting and len(wider.children(blocks[0])) > 3:
            if (smaller := wider.with_pairs(blocks[0])) is wider:
                break
            wider, fitting = smaller, self._restyled(smaller, styles)
        return fitting
