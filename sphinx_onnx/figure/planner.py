"""Choose which blocks to open: what the options demand, then what matters most while it fits."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sphinx_onnx.diagnostics import Error, Subtype
from sphinx_onnx.drawing.diagram import RANK_GAP, Diagram, Room
from sphinx_onnx.figure import terminals
from sphinx_onnx.figure.canvas import Style
from sphinx_onnx.figure.scenes import Scene, View
from sphinx_onnx.folding.blocks import Block, nodes_of
from sphinx_onnx.model import limits
from sphinx_onnx.model.walks import postorder
from sphinx_onnx.operators import table

_STYLES = (
    Style(),
    Style(165),
    Style(120),
    Style(165, staggered=True),
    Style(165, terminals.NEIGHBOURS),
    Style(120, terminals.NEIGHBOURS, staggered=True),
    Style(120, terminals.ALL, staggered=True),
    Style(90, terminals.ALL, staggered=True),
)
_READABLE_STYLES = 3  # only these may be used to make room for opening a block
_MOST_BOXES = 64  # more never fit a page
_FEWEST_BOXES = 6  # fewer say too little
_VITAL = 0.6  # the worth of a block that holds most of a model
_ENOUGH_BOXES = 9  # with this many, blocks of little worth stay closed
_COMFORTABLE_HEIGHT = 760.0  # above this, the least worth that opens a block is higher


@dataclass(frozen=True)
class Plan:
    view: View
    opened: frozenset[Block] = frozenset()
    style: Style = field(default_factory=Style)
    # Blocks with too many children for the page, and the merged ones that show instead.
    merged: tuple[tuple[Block, tuple[Block, ...]], ...] = ()

    def children(self, block: Block) -> Sequence[Block]:
        return dict(self.merged).get(block, block.children)

    @property
    def contents(self) -> dict[Block, Sequence[Block]]:
        return {block: block.children for block in self.opened} | dict(self.merged)

    @property
    def hides_spans(self) -> bool:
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


@dataclass(frozen=True)
class _Candidate:
    """A block, with the number of rounds that it stands for and its share of the picture."""

    scene: Scene
    block: Block
    copies: int = 1
    level: int = 0


def _children(item: _Candidate, plan: Plan | None = None) -> list[_Candidate]:
    scene, block = item.scene, item.block
    level = item.level + (block.kind != "span")
    if block.kind != "op":
        copies = item.copies * (len(block.rounds) or 1)
        children = plan.children(block) if plan else block.children
        return [_Candidate(scene, child, copies, level) for child in children]
    scenes = [inner for _, inner in scene.inner(block.nodes[0])]
    return [
        _Candidate(s, child, item.copies, level)
        for s in scenes
        for child in s.hierarchy.root.children
    ]


def _paired(blocks: Sequence[Block]) -> tuple[Block, ...]:
    pairs = (list(blocks[start : start + 2]) for start in range(0, len(blocks), 2))
    return tuple(
        pair[0] if len(pair) == 1 else Block("span", nodes_of(pair), children=pair)
        for pair in pairs
    )


class Planner:
    """`draw` makes a plan's diagram and `measure` lays one out."""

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
        self._is_diff = bool(view.scene.marks) and view.is_root
        self._has_heavy = view.scene.hierarchy.likeness.is_heavy(view.block.nodes)
        self._trials: dict[Plan, _Trial] = {}
        self._amounts: dict[Block, tuple[int, int, int]] = {}
        self._hidden: dict[Block, set[Hashable]] = {}

    def plan(self) -> Plan:
        depth = self._options.depth if self.view.is_root else "auto"
        if depth != "auto":
            levels = depth if isinstance(depth, int) else math.inf
            return self._demanded(
                lambda item: self._within(item, levels) or self._is_expanded(item)
            )
        demanded = self._demanded(self._is_expanded)
        if self._is_diff:
            return self._grow(self._narrowed(demanded))
        everything = self._opening(lambda _: True, _MOST_BOXES)
        if everything is not None:
            plan = Plan(self.view, everything)
            if (
                self._options.direction == "right"
                and sum(1 for _ in self._closed(plan)) <= _ENOUGH_BOXES
            ):
                return plan  # too wide for a column, but as asked
            is_plain = all(block.kind == "span" for block in everything)
            fitting = self._restyled(plan, len(_STYLES) - 4 if is_plain else _READABLE_STYLES)
            if fitting and (
                is_plain
                or self._trial(fitting).height <= _COMFORTABLE_HEIGHT
                or not self._has_trivia(fitting)
            ):
                return fitting
        return self._grow(self._narrowed(demanded))

    def fits(self, plan: Plan) -> bool:
        trial = self._trial(plan)
        return not (trial.is_too_tall or trial.is_too_wide)

    def _trial(self, plan: Plan) -> _Trial:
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

    def _top(self, plan: Plan) -> list[_Candidate]:
        children = _children(_Candidate(plan.view.scene, plan.view.block), plan)
        return [dataclasses.replace(item, level=0) for item in children]

    def _closed(self, plan: Plan) -> Iterator[_Candidate]:
        waiting = self._top(plan)[::-1]
        while waiting:
            item = waiting.pop()
            if item.block in plan.opened:
                waiting += _children(item, plan)[::-1]
            else:
                yield item

    def _opening(self, wanted: Callable[[_Candidate], bool], most: int) -> frozenset[Block] | None:
        """Return the blocks that are wanted from the top down; None if they make too many boxes."""
        opened, boxes, waiting = set(), 0, self._top(Plan(self.view))
        while waiting:
            item = waiting.pop()
            if item.scene.can_open(item.block) and wanted(item):
                opened.add(item.block)
                waiting += _children(item)
            elif (boxes := boxes + 1) > most:
                return None
        return frozenset(opened)

    def _demanded(self, wanted: Callable[[_Candidate], bool]) -> Plan:
        opened = self._opening(wanted, limits.MAX_BOXES)
        if opened is None:
            raise too_many_boxes()
        return Plan(self.view, opened)

    def _within(self, item: _Candidate, levels: float) -> bool:
        """Spans and unnamed repeats are no module level; they open when they hold a module."""
        block = item.block
        holds_modules = block.kind == "span" and any(
            b.kind in ("scope", "repeat") for b in block.walk()
        )
        return holds_modules or item.level < levels - (block.kind != "span")

    def _is_expanded(self, item: _Candidate) -> bool:
        return not item.scene.part.expanded.isdisjoint(item.block.nodes)

    def _restyled(self, plan: Plan, styles: int) -> Plan | None:
        first = _STYLES.index(plan.style)
        for style in _STYLES[first : max(first + 1, styles)]:
            if self.fits(candidate := dataclasses.replace(plan, style=style)):
                return candidate
            if self._trial(candidate).is_too_tall and styles < len(_STYLES):
                break  # too tall, and a narrower style is taller still
        return None

    def _narrowed(self, plan: Plan) -> Plan:
        """The last resort: merge neighbours until the top level fits. One box always does."""
        while (fitting := self._restyled(plan, len(_STYLES))) is None:
            block = plan.view.block
            if plan.opened or len(plan.children(block)) < 2 or block.kind == "op":
                return plan  # it is as large as `expand` asks for
            plan = plan.with_pairs(block)
        return fitting

    def _grow(self, plan: Plan) -> Plan:
        refused: set[Block] = set()
        while self._layouts < self._room.layouts and self.fits(plan):
            closed = list(self._closed(plan))
            alike: dict[Hashable, list[_Candidate]] = {}
            for item in closed:
                if item.scene.can_open(item.block) and item.block not in refused:
                    alike.setdefault(self._kind(item), []).append(item)
            shown = {self._kind(item) for item in closed if item.block.rounds}
            # Once one stage shows its repeat, its peers do before any room goes to detail.
            ranked = [
                (self._worth(items) + any(self._hidden_repeats(i) & shown for i in items), items)
                for items in alike.values()
            ]
            worth, items = max(ranked, key=lambda pair: pair[0], default=(0.0, []))
            is_full = self._trial(plan).height > _COMFORTABLE_HEIGHT
            if worth <= (0 if len(closed) < _ENOUGH_BOXES else 0.12 if is_full else 0.02):
                break
            # Equal blocks open together; of equal repeats, one can show the way for the rest.
            choices = [items, items[:1]] if len(items) > 1 and items[0].block.rounds else [items]
            is_vital = len(closed) < _FEWEST_BOXES or (worth > _VITAL and not self._is_diff)
            attempts = (
                self._opened(plan, [i.block for i in choice], is_vital) for choice in choices
            )
            plan = next(filter(None, attempts), plan)
            refused.update(item.block for item in items)
        return self._polished(plan)

    def _opened(self, plan: Plan, blocks: Sequence[Block], is_vital: bool) -> Plan | None:
        """Open blocks if they fit. For vital ones, also try crowded styles and merged children."""
        wider = dataclasses.replace(plan, opened=plan.opened.union(blocks))
        fitting = self._restyled(wider, _READABLE_STYLES + (3 if is_vital else 0))
        if fitting or len(blocks) > 1 or sum(1 for _ in self._closed(plan)) >= _FEWEST_BOXES:
            return fitting
        while not fitting and len(wider.children(blocks[0])) > 3:
            wider = wider.with_pairs(blocks[0])
            fitting = self._restyled(wider, _READABLE_STYLES + 3)
        return fitting

    def _polished(self, plan: Plan) -> Plan:
        """Open the spans of a few operators: all or none, and in a whole model only if cheap."""
        small = {
            i.block
            for i in self._closed(plan)
            if i.block.kind == "span" and len(i.block.nodes) <= 4
        }
        if not small or not self.fits(plan) or self._is_diff:
            return plan
        spans = {block for outer in small for block in outer.walk() if block.kind == "span"}
        wider = dataclasses.replace(plan, opened=plan.opened | spans)
        is_whole = self.view.is_root and self.view.scene.part.is_whole
        most = max(_COMFORTABLE_HEIGHT, 1.2 * self._trial(plan).height) if is_whole else math.inf
        return wider if self.fits(wider) and self._trial(wider).height <= most else plan

    def _kind(self, item: _Candidate) -> Hashable:
        block = item.block
        nodes = block.rounds[0] if block.rounds else block.nodes
        return item.scene, block.kind, item.scene.hierarchy.likeness.fingerprint(nodes)

    def _hidden_repeats(self, item: _Candidate) -> set[Hashable]:
        block, likeness = item.block, item.scene.hierarchy.likeness
        if block not in self._hidden:
            inside = () if block.rounds or self._is_diff else block.walk()
            self._hidden[block] = {
                self._kind(_Candidate(item.scene, inner))
                for inner in inside
                if inner.rounds and likeness.is_heavy(inner.rounds[0])
            }
        return self._hidden[block]

    def _has_trivia(self, plan: Plan) -> bool:
        """Tell whether a module is open that is only a formula, such as a norm spelt out."""
        scene = plan.view.scene
        own = plan.opened.intersection(plan.view.block.walk())
        return any(
            b.kind == "scope" and not scene.hierarchy.likeness.is_heavy(b.nodes) for b in own
        )

    def _worth(self, items: Sequence[_Candidate]) -> float:
        first = items[0]
        scene, block = first.scene, first.block
        nodes = scene.graph.nodes
        heavy = sum(table.is_heavy(nodes[node]) for node in block.nodes)
        if self._is_diff:
            changed = sum(
                item.copies for item in items for n in item.block.nodes if scene.change(n)
            )
            is_context = block.kind == "span" and not scene.near_changes.isdisjoint(block.nodes)
            # Open where the other model differs all over, so that the two pictures match.
            seams = sum(scene.data(n).is_seam for n in block.nodes) * first.copies if heavy else 0
            return changed or (seams if seams > 2 else 0.05 * is_context)
        share = sum(self._share(item) for item in items)
        added = len(_children(first)) * len(items)
        worth = share / math.sqrt(max(1, added / 4))
        if any(b.rounds for b in block.walk()):
            worth = 2 * worth + 0.1
        elif block.kind == "op":
            worth += 1 if nodes[block.nodes[0]].graphs else 0.2
        elif not heavy and block.kind == "scope" and self._has_heavy:
            worth = 0  # a formula, such as a norm spelt out
        elif heavy < 2:  # its label already says what there is to say
            worth *= 0.1
        if block.kind == "span" and any(child.kind == "scope" for child in block.walk()):
            worth += 1  # a module's name is better than a range of them
        return worth + 0.15 * (not scene.part.marked.isdisjoint(block.nodes))

    def _share(self, item: _Candidate) -> float:
        """Weigh a block by its parameters, compute and nodes, against the whole view."""
        if item.scene is not self.view.scene:
            return 0.1 * len(item.block.nodes) / len(item.scene.part.shown)
        scene = item.scene

        def amounts(nodes: Iterable[int]) -> tuple[int, int, int]:
            listed = list(nodes)
            return (
                scene.parameters.of(listed).parameters,
                sum(scene.macs[n].rough for n in listed),
                len(listed),
            )

        for block in (item.block, self.view.block):
            if block not in self._amounts:
                self._amounts[block] = amounts(block.nodes)
        triples = zip(self._amounts[item.block], self._amounts[self.view.block], (1, 1, 0.6))
        shares = [
            weight * min(1.0, item.copies * own / whole) for own, whole, weight in triples if whole
        ]
        return (max(shares) + sum(shares) / len(shares)) / 2


def too_many_boxes() -> Error:
    message = (
        f"the figure would have more than {limits.MAX_BOXES:,} boxes; lower depth, "
        "turn fold on, narrow expand, or choose a part with scope, around, start or end"
    )
    return Error(Subtype.LIMIT, message)


def _least_height(diagram: Diagram) -> float:
    """The longest chain of boxes: a bound that spares most hopeless layouts."""
    if diagram.direction != "down":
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
