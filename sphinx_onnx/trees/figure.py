"""The figure of decision trees."""

import itertools
import math

from sphinx_onnx.diagnostics import Error, Subtype, shorten
from sphinx_onnx.drawing.diagram import (
    PAGE_WIDTH,
    SERIES,
    Box,
    Diagram,
    Edge,
    Measure,
    Row,
    Span,
    pack,
    swatch,
)
from sphinx_onnx.model import limits
from sphinx_onnx.trees.ensembles import Leaf
from sphinx_onnx.trees.forest import Forest
from sphinx_onnx.trees.walk import Row as TreeRow
from sphinx_onnx.wording import spelling

_TEXT_WIDTH = 150
_SIGNS = {"<=": "≤", ">=": "≥", "==": "=", "!=": "≠"}
_STRONGEST = 0.3
_MOST_ENDS = 40  # more never fit side by side


def tree_figure(forest: Forest, measure: Measure) -> Diagram:
    """Unless the depth is given, cut deeper levels until the figure fits the column."""
    walks = list(forest.walks())
    depth = forest.max_depth
    while True:
        trees = []
        room = limits.MAX_BOXES
        for tree, walk in walks:
            trees.append((tree, list(itertools.islice(walk.rows(depth, forest.sample), room + 1))))
            room -= len(trees[-1][1])
            if room < 0:
                break
        can_cut = forest.options.max_depth == "auto" and depth > 1
        if room < 0 and not can_cut:
            message = f"the figure would have more than {limits.MAX_BOXES:,} boxes"
            raise Error(Subtype.LIMIT, f"{message}; lower trees or max-depth, or use the text view")
        ends = max(
            sum(isinstance(r.node, Leaf) or r.leaves_cut > 0 for r in rows) for _, rows in trees
        )
        if room >= 0 and not (can_cut and ends > _MOST_ENDS):
            diagram = _diagram(forest, trees)
            if not can_cut or measure(diagram)[0] <= PAGE_WIDTH:
                return diagram
        depth = min(depth, max(row.depth for _, rows in trees for row in rows)) - 1


def _diagram(forest: Forest, trees: list[tuple[int, list[TreeRow]]]) -> Diagram:
    diagram = Diagram(direction=forest.options.direction, ordered=True)
    leaves: list[tuple[Box, Leaf]] = []
    last_bottom = ""
    for tree, rows in trees:
        frame = Box(
            f"t{len(diagram.boxes)}", "frame", f"tree {tree}", [(Span(f"tree {tree}", "title"),)]
        )
        framed = len(forest.ensemble.ids) > 1
        diagram.boxes += [frame] * framed
        first = len(diagram.boxes)
        for row in rows:
            box = _box(forest, row, f"n{len(diagram.boxes)}")
            box.parent = frame.id if framed else None
            diagram.boxes.append(box)
            if isinstance(row.node, Leaf):
                leaves.append((box, row.node))
            if row.parent is not None:
                label = forest.branch(row).replace(" (or missing)", ", missing")
                parent = diagram.boxes[first + row.parent].id
                diagram.edges.append(Edge(parent, box.id, label=label, mark=box.mark))
        if last_bottom and diagram.direction == "down":  # one above the other
            diagram.stacked.append((last_bottom, diagram.boxes[first].id))
        deepest = max(row.depth for row in rows)
        bottoms = [position for position, row in enumerate(rows) if row.depth == deepest]
        last_bottom = diagram.boxes[first + bottoms[len(bottoms) // 2]].id
    header = forest.header()
    diagram.notes = _colour(leaves, forest)
    diagram.notes += [
        (Span(shorten(line, 200)),) for line in header if not line.startswith("classes")
    ]
    tests = [box.title for box in diagram.boxes if box.kind == "op"]
    diagram.alt = f"{header[0]}. The first test is {tests[0]}." if tests else header[0]
    return diagram


def _class(name: str) -> str:
    return f"class {name}" if name.lstrip("-").isdigit() else name


def _box(forest: Forest, row: TreeRow, box_id: str) -> Box:
    mark = "highlight" * row.on_path
    if isinstance(row.node, Leaf):
        texts = forest.scores(row.node)
        pairs = [text.rpartition("=")[::2] for text in texts]
        best = max(range(len(pairs)), key=lambda k: float(pairs[k][1]))
        shown = sorted(sorted(range(len(pairs)), key=lambda k: k != best)[:5])
        rows: list[Row] = [
            (Span(f"{_class(pairs[k][0])}: {pairs[k][1]}", "strong" if k == best else "plain"),)
            for k in shown
        ]
        if len(pairs) == 1:  # two short rows let more leaves stand side by side
            name, score = pairs[0]
            rows = [*[(Span(_class(name), "plain"),)] * bool(name), (Span(score, "strong"),)]
        rows += [(Span(f"… {len(texts) - len(shown)} more", "plain"),)] * (len(texts) > len(shown))
        return Box(box_id, "output", ", ".join(texts), rows, mark=mark)
    if row.leaves_cut:
        rows = [
            (Span(f"… {spelling.counted(row.leaves_cut - 1, 'test')}"),),
            (Span(f"{row.leaves_cut:,} leaves"),),
        ]
        return Box(box_id, "group", f"{row.leaves_cut:,} leaves", rows, dashed=True, tint=0)
    title = forest.test(row.node)
    text = shorten(title, 120)
    for plain, sign in _SIGNS.items():
        text = text.replace(f" {plain} ", f" {sign} ")
    return Box(box_id, "op", title, pack([(Span(text, "strong"),)], _TEXT_WIDTH), mark=mark, tint=0)


def _colour(leaves: list[tuple[Box, Leaf]], forest: Forest) -> list[tuple[Span, ...]]:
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
