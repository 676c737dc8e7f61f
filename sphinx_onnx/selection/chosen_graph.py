"""Which graph of a model a view shows: the main one, a function's body, or a subgraph."""

import dataclasses
from collections.abc import Iterator

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.diagnostics import Error, Subtype, shorten, suggest
from sphinx_onnx.model.graph import Graph, Model
from sphinx_onnx.options import Options
from sphinx_onnx.selection.analysed import Analysis, analyse
from sphinx_onnx.selection.selectors import Selectors


def main_or_function(model: Model, function: str) -> Graph:
    """Return the body of the named function, or the main graph if the name is empty.

    Raise if the name fits no function, or several.
    """
    if not function:
        return model.graph
    found = [f for f in model.functions if f.name == function] or [
        f for f in model.functions if function.lower() in (f.name.lower(), f.graph.name.lower())
    ]
    if len(found) != 1:
        cause = "is ambiguous" if found else "is not in the model"
        nearest = suggest(function, (f.name for f in found or model.functions))
        raise Error(Subtype.SELECT, f"function: '{shorten(function, 80)}' {cause}; {nearest}")
    return found[0].graph


def graph_to_show(model: Model, options: Options) -> tuple[Graph, Options]:
    """Return the graph that the options mean, and the options to apply to it.

    A scope that only subgraphs have picks the one with the most matches. The scope may start with a
    subgraph's name, which is then taken off.
    """
    graph = main_or_function(model, options.function)
    has_subgraphs = any(node.graphs for node in graph.nodes)
    if not (options.scope and has_subgraphs) or _count_in_scopes(analyse(graph), options.scope):
        return graph, options
    found = []
    for name, inner in _subgraphs(graph):
        scope = tuple(pattern.removeprefix(f"{name}.") for pattern in options.scope)
        if count := _count_in_scopes(Analysis(Flow(inner)), scope):
            found.append((count, name, inner, scope))
    if not found:
        return graph, options
    _, _, inner, scope = max(found, key=lambda each: each[0])
    others = [shorten(name, 30) for _, name, other, _ in found if other is not inner][:3]
    origin = f"{inner.origin}, and not shown in {', '.join(others)}" if others else inner.origin
    return dataclasses.replace(inner, origin=origin), dataclasses.replace(options, scope=scope)


def _count_in_scopes(analysis: Analysis, patterns: tuple[str, ...]) -> int:
    return len(Selectors(analysis).select(patterns, ("scope",)))


def _subgraphs(graph: Graph) -> Iterator[tuple[str, Graph]]:
    """Yield each subgraph as a whole graph: what it captures becomes its weights and inputs."""
    flow = Flow(graph)
    for index, node in enumerate(graph.nodes):
        stored = {name: flow.stored(maker, name) for maker, name in flow.operands(index)}
        for name, inner in node.graphs:
            free = dict.fromkeys(inner.free_names())
            weights = {value: tensor for value in free if (tensor := stored.get(value))}
            whole = dataclasses.replace(
                inner,
                inputs=(*inner.inputs, *(value for value in free if value not in weights)),
                weights=weights | dict(inner.weights),
                origin=f"in {shorten(name, 30)} of {shorten(node.op, 30)}",
                prefix=f"{graph.prefix}{index}/{name}/",
            )
            yield name, whole
            yield from _subgraphs(whole)
