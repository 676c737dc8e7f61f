"""Decision trees as text."""

from sphinx_onnx.diagnostics import Error, Subtype, shorten
from sphinx_onnx.model import limits
from sphinx_onnx.operators.ensembles import Leaf
from sphinx_onnx.trees.forest import Forest
from sphinx_onnx.trees.walk import Visit
from sphinx_onnx.wording import spelling

_MOST_CLASSES = 20


def _header(forest: Forest) -> list[str]:
    ensemble = forest.ensemble
    shown = f" ({len(forest.ids)} shown)" if len(forest.ids) < len(ensemble.ids) else ""
    lines = [f"{ensemble.node.op}: {spelling.counted(len(ensemble.ids), 'tree')}{shown}"]
    if ensemble.labels and not forest.table:
        names = [forest.target_name(t) for t in range(min(_MOST_CLASSES, ensemble.targets))]
        lines.append(f"classes: {', '.join(names + ['…'] * (ensemble.targets > len(names)))}")
    lines += (
        f"aggregation: {shorten(ensemble.aggregation, 40)}",
        f"base values: {', '.join(forest.base_values) or 'none'}",
        f"transform: {shorten(ensemble.transform, 40)}",
    )
    if forest.steps:
        lines.append(f"then: {', '.join(forest.steps)}")
    if ensemble.is_binary:
        what = "probability" if forest.holds_probabilities else "score"
        lines.append(f"leaves: what each adds to the {what} of {forest.class_name(1)}")
    lines += forest.caveats()
    if outcome := forest.outcome:
        lines.append(f"sample's {outcome.subject}: {outcome.text}")
    return lines


def _cut_text(row: Visit) -> str:
    return f"… {spelling.counted(row.leaves_cut - 1, 'more test')}, {row.leaves_cut:,} leaves"


def forest_text(forest: Forest) -> str:
    lines = _header(forest)
    size = 0
    for tree, walk in forest.walks():
        lines += ["", f"tree {tree}"]
        margins: list[str] = []
        for row in walk.rows(forest.max_depth, forest.sample):
            if isinstance(row.node, Leaf):
                text = ", ".join(map(str, forest.scores(row.node)))
            else:
                text = _cut_text(row) if row.leaves_cut else forest.test(row.node)
            if row.parent is None:
                margins.append("")
            else:
                margin = margins[row.parent]
                branch = forest.branch(row, " (or missing)")
                text = f"{margin}{'├─' if row.branch else '└─'} {branch}: {text}"
                margins.append(margin + ("│  " if row.branch else "   "))
            lines.append(f"{text}  <- sample" if row.on_path else text)
            size += 1 + row.depth // 30
            if size > limits.MAX_TREE_LINES:
                message = f"the trees are past the limit of {limits.MAX_TREE_LINES:,} lines"
                raise Error(Subtype.LIMIT, f"{message}; lower trees or max-depth")
    return "\n".join(lines)
