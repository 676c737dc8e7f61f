"""The part of each graph that the options of a diff choose."""

from sphinx_onnx.diagnostics import Error
from sphinx_onnx.diff.difference import GraphDiff
from sphinx_onnx.diff.events import Nodes
from sphinx_onnx.diff.story import Story
from sphinx_onnx.model.graph import Graph
from sphinx_onnx.model.walks import reach
from sphinx_onnx.options import Options
from sphinx_onnx.selection.analysed import analyse
from sphinx_onnx.selection.part import choose_part


def chosen_nodes(diff: GraphDiff, story: Story, options: Options) -> Nodes:
    """Return the nodes that the options select on each side.

    What is selected in one graph brings along its partner in the other, or what replaced it.
    """
    found: list[set[int]] = []
    for graph in (diff.before, diff.after):
        try:
            found.append(choose_part(graph, options).chosen)
        except Error:
            if found and not found[0]:
                raise
            found.append(set())
    pairs = [(a, b) for a, b in diff.partners.items() if a in found[0] or b in found[1]]
    old, new = found[0] | {a for a, _ in pairs}, found[1] | {b for _, b in pairs}
    for event in (event for event in story.events if not event.is_minor):
        nodes = [own | hosts for own, hosts in zip(event.nodes, event.hosts)]
        if not (found[0].isdisjoint(nodes[0]) and found[1].isdisjoint(nodes[1])):
            old, new = old | nodes[0], new | nodes[1]
    return (
        _with_unpaired(diff.before, old, set(diff.removed), bool(found[0])),
        _with_unpaired(diff.after, new, set(diff.added), bool(found[1])),
    )


def _with_unpaired(
    graph: Graph, chosen: set[int], unpaired: set[int], has_names: bool
) -> frozenset[int]:
    """Add the unpaired nodes between chosen ones, and the constants that they read.

    Where the selector matched nothing, those that only follow the part belong to it as well.
    """
    flow, data = analyse(graph).flow, analyse(graph).roles.data
    later = reach(chosen, lambda node: unpaired.intersection(flow.after[node]))
    earlier = reach(chosen, lambda node: unpaired.intersection(flow.before[node]))
    chosen = later & earlier
    for node in flow.order if not has_names else ():
        if node in later and chosen.issuperset(n for n in flow.before[node] if n in data):
            chosen.add(node)
    constants = unpaired - data
    return frozenset(reach(chosen, lambda node: constants.intersection(flow.before[node])))
