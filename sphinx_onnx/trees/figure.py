"""The figure of decision trees."""

import bisect
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sphinx_onnx.diagnostics import Error, Subtype, shorten
from sphinx_onnx.diagram.arrangement import Column, Staircase
from sphinx_onnx.diagram.diagram import Box, Diagram, Edge, Measure, Room, Row, Text, pack
from sphinx_onnx.model import limits
from sphinx_onnx.operators.ensembles import Leaf, Split
from sphinx_onnx.trees.forest import Forest
from sphinx_onnx.trees.leaves import reading_of
from sphinx_onnx.trees.overview import overview, size_text
from sphinx_onnx.trees.walk import TreeWalk, Visit
from sphinx_onnx.wording import spelling

_SIGNS = {"<=": "≤", ">=": "≥", "==": "=", "!=": "≠"}
_TEST_WIDTH, _WIDE_TEST_WIDTH, _WIDE_END_WIDTH = 150, 200, 215
_MOST_TESTS = 40  # more never fit a page
_MOST_ENDS = 12  # nor do more fit side by side
_COMFORTABLE_HEIGHT = 820.0


class _Subtree(NamedTuple):
    """A tree, or what lies below one of its tests."""

    tree: int
    walk: TreeWalk
    root: int
    turns: str = ""  # that lead to it: T or F for each
    answers: tuple[Row, ...] = ()  # the same in words: each test, and how it came out


_Rows = list[tuple[_Subtree, list[Visit]]]


@dataclass
class TreePicture:
    diagram: Diagram
    path: str  # its tree and the turns that lead to it, as in "3TFF"
    insides: dict[str, Callable[[], "TreePicture"]] = field(default_factory=dict)  # of cut parts


class TreeFigure:
    """Draws a forest to fit the room.

    It prefers whole trees to many trees, and the usual form to the staircase.
    """

    def __init__(self, forest: Forest, measure: Measure, room: Room) -> None:
        self._forest, self._options, self._measure = forest, forest.options, measure
        height = room.height if forest.options.fit else min(room.height, _COMFORTABLE_HEIGHT)
        self._room = room._replace(height=height)
        if len(forest.ids) > limits.MAX_BOXES:
            raise _too_many_boxes()
        self._trees = [_Subtree(tree, walk, walk.root) for tree, walk in forest.walks()]
        leaves = [leaf for tree in self._trees for leaf in tree.walk.leaves(tree.root)]
        self._reading = reading_of(forest, leaves)
        self._heading = overview(forest) if forest.options.footnotes else []

    def figure(self) -> TreePicture:
        trees, options = self._trees, self._options
        if options.max_depth != "auto":
            rows = self._rows(trees, self._forest.max_depth, limits.MAX_BOXES)
            if rows is None:
                raise _too_many_boxes()
            *usual, last = self._forms(rows)
            return next((form for form in usual if self._fits(form, is_long=True)), last)
        counts = [len(trees)] if options.trees else range(len(trees), 0, -1)
        return self._fitted([trees[:count] for count in counts])

    def _fitted(self, choices: Sequence[Sequence[_Subtree]]) -> TreePicture:
        """Draw the first choice that fits whole, or else as much of the last as does."""
        for branches in choices:
            rows = self._rows(branches, math.inf, 2 * _MOST_TESTS)
            if found := next(filter(self._fits, self._forms(rows) if rows else ()), None):
                return found
        branches = choices[-1]
        orders = [each.walk.tests_by_interest(each.root, _MOST_TESTS) for each in branches]

        def cut(count: int) -> TreePicture:
            rows = self._rows(branches, math.inf, limits.MAX_BOXES, [o[:count] for o in orders])
            if rows is None:
                raise _too_many_boxes()
            return self._picture(rows, is_staircase=not self._options.direction)

        counts = range(2, max(map(len, orders)) + 1)
        return cut(1 + bisect.bisect(counts, False, key=lambda n: not self._fits(cut(n))))

    def _rows(
        self,
        branches: Sequence[_Subtree],
        depth: float,
        most: int,
        opened: Sequence[Sequence[int]] = (),
    ) -> _Rows | None:
        """List the boxes of each subtree, down to `depth`; None if there are more than `most`.

        `opened` lists for each subtree the only tests to go into.
        """
        found = []
        for branch, tests in itertools.zip_longest(branches, opened):
            sample = self._forest.sample if branch in self._trees else None
            steps = branch.walk.rows(depth, sample, branch.root, tests)
            found.append((branch, list(itertools.islice(steps, most + 1))))
            if (most := most - len(found[-1][1])) < 0:
                return None
        return found

    def _forms(self, rows: _Rows) -> Iterator[TreePicture]:
        """Yield the ways to draw these rows, the preferred one first."""
        is_broad = any(len(steps) > 2 * _MOST_ENDS for _, steps in rows)
        if self._options.direction or not is_broad:
            yield self._picture(rows, is_staircase=False)
        if not self._options.direction:
            yield self._picture(rows, is_staircase=True)

    def _fits(self, picture: TreePicture, is_long: bool = False) -> bool:
        """Tell whether a picture fits the room. With `is_long`, only its width counts."""
        width, height = self._measure(picture.diagram)
        return width <= self._room.width and (is_long or height <= self._room.height)

    def _picture(self, rows: _Rows, is_staircase: bool) -> TreePicture:
        forest, is_figure = self._forest, rows[0][0] in self._trees
        direction = self._options.direction or "down"
        diagram = Diagram()
        picture = TreePicture(diagram, "" if is_figure else f"{rows[0][0].tree}{rows[0][0].turns}")
        frames = []
        for branch, steps in rows:
            if is_framed := is_figure and len(forest.ensemble.ids) > 1:
                title = f"tree {branch.tree}"
                frames.append(f"t{len(diagram.boxes)}")
                diagram.boxes.append(Box(frames[-1], "frame", title, [(Text(title, "title"),)]))
            first = len(diagram.boxes)
            for step in steps:
                box = self._box(branch, step, f"n{len(diagram.boxes)}", is_staircase)
                box.parent = frames[-1] if is_framed else None
                box.mark = "highlight" if step.on_path else ""
                diagram.boxes.append(box)
                if step.leaves_cut:
                    picture.insides[box.id] = functools.partial(self._inside, branch, steps, step)
                if step.parent is not None:
                    parent = diagram.boxes[first + step.parent].id
                    label = forest.branch(step, ", missing")
                    diagram.edges.append(Edge(parent, box.id, head=label, mark=box.mark))
        stacked = tuple(itertools.pairwise(frames)) if direction == "down" else ()
        column = Column(direction, is_ordered=True, stacked=stacked)
        diagram.arrangement = Staircase() if is_staircase else column
        shown = [step.node for _, steps in rows for step in steps if isinstance(step.node, Leaf)]
        diagram.legend = self._reading.legend(shown)
        tests = [f"The first test is {box.title}." for box in diagram.boxes if box.kind == "op"]
        subject = self._subject if is_figure else f"Part of tree {rows[0][0].tree}"
        diagram.alt = " ".join([f"{subject}.", *tests[:1]])
        if is_figure:
            diagram.heading, diagram.remarks = self._heading, self._remarks(len(rows))
        else:
            diagram.heading = [(Text("Reached when", "title"),), *rows[0][0].answers]
        return picture

    def _inside(self, branch: _Subtree, steps: Sequence[Visit], cut: Visit) -> TreePicture:
        """Draw what lies below a step at which a subtree was cut."""
        turns, answers, step = "", list[Row](), cut
        while step.parent is not None:
            parent = steps[step.parent]
            assert isinstance(parent.node, Split)
            test = Text(shorten(self._forest.test(parent.node, _SIGNS), 120), "plain")
            answers.insert(0, (test, Text(f"  is {self._forest.branch(step, ', or missing')}")))
            turns, step = "FT"[step.branch] + turns, parent
        led = branch.turns + turns, (*branch.answers, *answers)
        return self._fitted([[_Subtree(branch.tree, branch.walk, cut.number, *led)]])

    @functools.cached_property
    def _subject(self) -> str:
        return f"{self._forest.ensemble.node.op}: {size_text(self._forest)}"

    def _remarks(self, shown: int) -> list[str]:
        ensemble = self._forest.ensemble
        remarks = [f"{shown:,} of {len(ensemble.ids):,} trees shown"] * (shown < len(ensemble.ids))
        if len(set(ensemble.base_values)) > 1:
            remarks.append(shorten(f"base values: {', '.join(self._forest.base_values)}", 200))
        return remarks + self._forest.caveats()

    def _box(self, branch: _Subtree, step: Visit, box_id: str, is_wide: bool) -> Box:
        def packed(phrases: list[Row], width: int = _WIDE_END_WIDTH) -> list[Row]:
            if is_wide:
                return pack(phrases, width, "   ")
            return [row for phrase in phrases for row in pack([phrase], _TEST_WIDTH)]

        if isinstance(step.node, Leaf):
            face = self._reading.face(step.node)
            title = ", ".join(map(str, self._forest.scores(step.node)))
            rows = packed(face.phrases)
            return Box(box_id, "output", title, rows, hue=face.hue, tint=face.tint, is_card=True)
        if step.leaves_cut:
            title = f"{step.leaves_cut:,} leaves"
            holds = self._reading.range_of(branch.walk.leaves(step.number))
            rows = packed([(Text(title, "plain"),), *([(Text(holds),)] if holds else [])])
            return Box(box_id, "group", title, rows, dashed=True, tint=0, opens=True)
        phrases: list[Row] = [(Text(shorten(self._forest.test(step.node, _SIGNS), 120), "strong"),)]
        if step.on_path:
            phrases.append((Text(f"is {self._sample_value(step.node)}", "strong", "highlight"),))
        rows = packed(phrases, _WIDE_TEST_WIDTH)
        return Box(box_id, "op", self._forest.test(step.node), rows, tint=0)

    def _sample_value(self, split: Split) -> str:
        value = (self._forest.sample or {})[split.feature]
        if isinstance(value, str):
            return shorten(value, 30)
        if math.isnan(value):
            return "missing"
        dtype = self._forest.features.dtype(split.feature)
        is_whole = "int" in dtype and math.isfinite(value)
        return spelling.number(int(value) if is_whole else value, dtype)


def _too_many_boxes() -> Error:
    message = f"the figure would have more than {limits.MAX_BOXES:,} boxes"
    return Error(Subtype.LIMIT, f"{message}; lower trees or max-depth, or use the text view")
