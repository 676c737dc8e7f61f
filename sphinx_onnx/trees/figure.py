"""The figure of decision trees."""

import itertools
import math

from sphinx_onnx.diagnostics import Error, Subtype, shorten
from sphinx_onnx.drawing.diagram import (
    SERIES,
    Box,
    Diagram,
    Edge,
    Mark,
    Measure,
    Room,
    Row,
    Text,
    pack,
    swatch,
)
from sphinx_onnx.model import limits
from sphinx_onnx.operators.ensembles import Leaf
from sphinx_onnx.trees.forest import Forest, Score
from sphinx_onnx.trees.walk import Step
from sphinx_onnx.wording import spelling

_TEXT_WIDTH = 150
_SIGNS = {"<=": "≤", ">=": "≥", "==": "=", "!=": "≠"}
_STRONGEST = 0.3
_MOST_SCORES = 5
_MOST_ENDS = 40  # more never fit side by side


def tree_figure(forest: Forest, measure: Measure, room: Room) -> Diagram:
    """Unless the depth is given, cut deeper levels until the figure fits its room."""
    walks = list(forest.walks())
    depth = forest.max_depth
    while True:
        trees = []
        spare = limits.MAX_BOXES
        for tree, walk in walks:
            trees.append((tree, list(itertools.islice(walk.rows(depth, forest.sample), spare + 1))))
            spare -= len(trees[-1][1])
            if spare < 0:
                break
        can_cut = forest.options.max_depth == "auto" and depth > 1
        if spare < 0 and not can_cut:
            message = f"the figure would have more than {limits.MAX_BOXES:,} boxes"
            raise Error(Subtype.LIMIT, f"{message}; lower trees or max-depth, or use the text view")
        ends = max(
            sum(isinstance(r.node, Leaf) or r.leaves_cut > 0 for r in rows) for _, rows in trees
        )
        if spare >= 0 and not (can_cut and ends > _MOST_ENDS):
            diagram = _diagram(forest, trees)
            width, height = measure(diagram) if can_cut else (0, 0)
            if width <= room.width and (height <= room.height or not forest.options.fit):
                return diagram
        depth = min(depth, max(row.depth for _, rows in trees for row in rows)) - 1


def _diagram(forest: Forest, trees: list[tuple[int, list[Step]]]) -> Diagram:
    diagram = Diagram(direction=forest.options.direction or "down", ordered=True)
    leaves: list[tuple[Box, Leaf]] = []
    last_frame = ""
    for tree, rows in trees:
        frame = Box(
            f"t{len(diagram.boxes)}", "frame", f"tree {tree}", [(Text(f"tree {tree}", "title"),)]
        )
        framed = len(forest.ensemble.ids) > 1
        if framed:
            diagram.boxes.append(frame)
        first = len(diagram.boxes)
        for row in rows:
            box = _box(forest, row, f"n{len(diagram.boxes)}")
            box.parent = frame.id if framed else None
            diagram.boxes.append(box)
            if isinstance(row.node, Leaf):
                leaves.append((box, row.node))
            if row.parent is not None:
                label = forest.branch(row, ", missing")
                parent = diagram.boxes[first + row.parent].id
                diagram.edges.append(Edge(parent, box.id, head=label, mark=box.mark))
        if framed and last_frame and diagram.direction == "down":  # one above the other
            diagram.stacked.append((last_frame, frame.id))
        last_frame = frame.id
    header = forest.header(with_classes=False)
    diagram.legend = [] if forest.table else _colour(leaves, forest)
    diagram.remarks = [shorten(line, 200) for line in header]
    tests = [box.title for box in diagram.boxes if box.kind == "op"]
    diagram.alt = f"{header[0]}. The first test is {tests[0]}." if tests else header[0]
    return diagram


def _class(name: str) -> str:
    return f"class {name}" if name.lstrip("-").isdigit() else name


def _leaf_rows(scores: list[Score]) -> list[Row]:
    if len(scores) == 1:  # two short rows let more leaves stand side by side
        number: Row = (Text(scores[0].text, "strong"),)
        return (
            [(Text(_class(scores[0].target), "plain"),), number] if scores[0].target else [number]
        )
    best = max(scores, key=lambda score: score.value)
    others = [score for score in scores if score is not best][: _MOST_SCORES - 1]
    rows: list[Row] = [
        (Text(f"{_class(score.target)}: {score.text}", "strong" if score is best else "plain"),)
        for score in scores
        if score is best or score in others
    ]
    if len(scores) > len(rows):
        rows.append((Text(f"… {len(scores) - len(rows)} more", "plain"),))
    return rows


def _box(forest: Forest, row: Step, box_id: str) -> Box:
    mark: Mark = "highlight" if row.on_path else ""
    if isinstance(row.node, Leaf):
        scores = forest.scores(row.node)
        return Box(box_id, "output", ", ".join(map(str, scores)), _leaf_rows(scores), mark=mark)
    if row.leaves_cut:
        rows: list[Row] = [
            (Text(f"… {spelling.counted(row.leaves_cut - 1, 'test')}"),),
            (Text(f"{row.leaves_cut:,} leaves"),),
        ]
        return Box(box_id, "group", f"{row.leaves_cut:,} leaves", rows, dashed=True, tint=0)
    title = forest.test(row.node)
    text = shorten(forest.test(row.node, _SIGNS), 120)
    return Box(box_id, "op", title, pack([(Text(text, "strong"),)], _TEXT_WIDTH), mark=mark, tint=0)


def _colour(leaves: list[tuple[Box, Leaf]], forest: Forest) -> list[tuple[Text, ...]]:
    """By the class that scores most or, where there is one score, by its size."""
    scored = [
        (box, leaf.scores)
        for box, leaf in leaves
        if leaf.scores and all(math.isfinite(w) for _, w in leaf.scores)
    ]
    if not scored:
        return []
    if all(len(scores) == 1 for _, scores in scored) and (
        forest.ensemble.targets == 1
        or forest.ensemble.is_binary
        or any(s[0][1] < 0 for _, s in scored)
    ):
        values = [scores[0][1] for _, scores in scored]
        low, high = min(values), max(values)
        middle = 0.0 if low < 0 < high else (low + high) / 2
        for (box, _), value in zip(scored, values):
            box.hue = "series1" if value >= middle else "series2"
            box.tint = 0.05 + _STRONGEST * abs(value - middle) / (
                max(high - middle, middle - low) or 1
            )
        return [swatch("series2", "lower"), swatch("series1", "higher")]
    winners = set()
    for box, scores in scored:
        target, weight = max(scores, key=lambda score: score[1])
        share = abs(weight) / (sum(abs(w) for _, w in scores) or 1)
        box.hue, box.tint = _hue(target), 0.05 + _STRONGEST * share**3
        winners.add(target)
    return [
        swatch(_hue(target), _class(forest.target_name(target))) for target in sorted(winners)[:20]
    ]


def _hue(target: int) -> str:
    return f"series{target % SERIES + 1}"
