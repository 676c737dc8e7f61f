"""What a view says of the things that it leaves out."""

from collections.abc import Iterable

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.model.graph import Function, Model
from sphinx_onnx.selection.part import Part
from sphinx_onnx.wording.spelling import counted


def omissions(part: Part, model: Model, plumbing: bool = True) -> list[str]:
    """Return notes on what a view of the part leaves out, and on what makes the graph invalid."""
    notes = [part.graph.origin] if part.graph.origin else []
    if not part.is_whole:
        notes.append(f"{len(part.chosen):,} of {counted(len(part.flow.nodes), 'node')}")
    if plumbing and part.plumbing:
        notes.append(f"{counted(len(part.plumbing), 'constant and shape node')} not shown")
    if part.hidden:
        notes.append(f"{counted(len(part.hidden), 'node')} hidden")
    if model.unshown:
        notes.append(f"{' and '.join(model.unshown)} not shown")
    if part.flow.cyclic:
        notes.append(f"invalid graph: it has a cycle through '{shorten(part.flow.cyclic, 60)}'")
    if part.flow.redefined:
        notes.append(f"invalid graph: '{shorten(part.flow.redefined, 60)}' is defined twice")
    return notes


def left_out(
    part: Part, functions: Iterable[Function], subgraphs: bool, weights: bool
) -> list[str]:
    """Return notes that `functions` are not shown, nor, if set, subgraphs and unused weights."""
    graph, notes = part.graph, []
    if subgraphs and (inner := sum(len(graph.nodes[index].graphs) for index in part.shown)):
        notes.append(f"{counted(inner, 'subgraph')} not shown")
    if names := [function.name for function in functions]:
        what = counted(len(names), "function") if names[1:] else f"function {shorten(names[0], 40)}"
        notes.append(f"{what} not shown")
    if weights and part.is_whole and (unused := part.analysis.unused_weights):
        notes.append(f"{counted(unused, 'unused initializer')} not shown")
    return notes
