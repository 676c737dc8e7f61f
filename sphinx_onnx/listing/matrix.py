"""The `matrix` view: values by rows, operators by columns."""

import itertools
from collections.abc import Iterable

from sphinx_onnx.diagnostics import Error, Subtype, shorten
from sphinx_onnx.listing.views import chain_order
from sphinx_onnx.model import limits
from sphinx_onnx.model.graph import Model, Node
from sphinx_onnx.options import Options
from sphinx_onnx.selection.omissions import left_out, omissions
from sphinx_onnx.selection.part import Part
from sphinx_onnx.wording import spelling

_HEADING_HEIGHT = 24


def matrix_text(part: Part, model: Model, options: Options) -> str:
    graph = part.graph
    order = [graph.nodes[index] for index, _ in chain_order(part)]
    cells: dict[str, dict[int, list[str]]] = {name: {} for name in part.inputs}
    hidden = graph.weights if options.weights == "hide" else {}
    columns: list[Node] = []
    for node in order:
        uses = [
            *((name, f"I{slot}") for slot, name in enumerate(node.inputs)),
            *((name, "C") for name in node.captures),
            *((name, f"O{slot}") for slot, name in enumerate(node.outputs)),
        ]
        uses = [(name, mark) for name, mark in uses if name and name not in hidden]
        added = {name for name, _ in uses if name not in cells}
        if columns and len(cells) + len(added) > options.line_limit:
            break
        if len(columns) == limits.MAX_BOXES:
            message = f"a matrix has at most {limits.MAX_BOXES:,} columns; set max-lines or scope"
            raise Error(Subtype.LIMIT, message)
        for name, mark in uses:
            cells.setdefault(name, {}).setdefault(len(columns), []).append(mark)
        columns.append(node)
    for name in part.outputs:
        cells.setdefault(name, {})

    widths = [2] * len(columns)
    for row in cells.values():
        for column, marks in row.items():
            widths[column] = max(widths[column], len(",".join(marks)))
    inputs = set(part.inputs)

    def label(name: str) -> str:
        stored = "weight" if name in graph.weights else "value"
        kind = "input" if name in inputs else "output" if name in part.outputs else stored
        return f"{kind:6} {shorten(name, 60)}"

    labels = [label(name) for name in cells]
    margin = max(map(len, labels), default=0)

    def line(left: str, texts: Iterable[str]) -> str:
        return " ".join([left.ljust(margin), "|", *map(str.ljust, texts, widths)]).rstrip()

    lines = []
    for heading in map(spelling.short_name, columns), (node.name for node in columns):
        words = (shorten(word, _HEADING_HEIGHT) for word in heading)
        letters = [line("", row) for row in itertools.zip_longest(*words, fillvalue="")]
        if letters:
            lines += [*letters, "-" * (margin + 1) + "+" + "-" * (sum(widths) + len(widths))]
    for left, row in zip(labels, cells.values()):
        lines.append(line(left, [",".join(row.get(c, ".")) for c in range(len(columns))]))
    notes = omissions(part, model)
    functions = () if options.function else model.functions
    notes += left_out(part, functions, subgraphs=True, weights=True)
    notes = notes if options.footnotes else []
    if len(columns) < len(order):
        notes.insert(0, f"{spelling.counted(len(order) - len(columns), 'more node')} (max-lines)")
    return "\n".join([*lines, *(["# " + "; ".join(notes)] if notes else [])])
