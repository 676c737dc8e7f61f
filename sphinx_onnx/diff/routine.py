"""What comes and goes with larger events: casts, quantisers, constants and shapes."""

from collections.abc import Iterator, Sequence, Set

from sphinx_onnx.diff.difference import GraphDiff
from sphinx_onnx.diff.edits import Edit
from sphinx_onnx.diff.events import Event, on_side
from sphinx_onnx.operators import table
from sphinx_onnx.selection.analysed import analyse

_PLUMBING = "constant or shape node"


def _only_retypes(edit: Edit) -> bool:
    """Tell whether an edit only converts a tensor, or changes a cast's target among floats."""
    sides = (edit.old, edit.new) if edit.kind == "attribute" and edit.name == "to" else (None,)
    return edit.is_retyping or all(each and "float" in each.label for each in sides)


def _is_plumbing(diff: GraphDiff, node: int) -> bool:
    """Tell whether an edited node only works out shapes or indices.

    A constant that an operator computes with is no plumbing, once its value changes.
    """
    flow, data = analyse(diff.before).flow, analyse(diff.before).roles.data
    is_operand = not data.isdisjoint(n for n in flow.after[node] if n in diff.partners)
    made = flow.graph.types.get("".join(flow.nodes[node].outputs[:1]))
    is_number = is_operand or (made is not None and "float" in made.dtype)
    has_values = any(edit.kind in ("constant", "attribute") for edit in diff.edits[node])
    return not (node in data or (is_number and has_values))


def routine_events(
    diff: GraphDiff, carriers: Sequence[Set[int]], told: Set[int]
) -> Iterator[Event]:
    """Yield the minor events: casts, quantisers and plumbing that came, went or changed.

    `carriers` are each side's nodes that only cast or quantise a tensor. `told` are the nodes of
    the first side that larger events have.
    """
    sides = ("removed", diff.removed, diff.before), ("added", diff.added, diff.after)
    for side, (verb, own, graph) in enumerate(sides):
        plumbing = set(own) - analyse(graph).roles.data
        quantisers = {node for node in own if table.category(graph.nodes[node]) == "quantization"}
        if found := (carriers[side] & set(own)) | (quantisers & plumbing):
            subject = "quantising node" if quantisers else "cast or no-op node"
            yield Event("carriers", subject, verb, on_side(side, found))
        if found := plumbing - quantisers:
            yield Event("plumbing", _PLUMBING, verb, on_side(side, found))
    retyped = {node for node, edits in diff.edits.items() if all(map(_only_retypes, edits))}
    changed = {node for node in diff.edits.keys() - retyped if _is_plumbing(diff, node)}
    for subject, verb, olds in (
        ("other node", "retyped", retyped - told),
        (_PLUMBING, "changed", changed),
    ):
        if olds:
            news = frozenset(diff.partners[node] for node in olds)
            yield Event("plumbing", subject, verb, (frozenset(olds), news))
