"""What follows from a graph alone, worked out once for all the views of it."""

import functools
from collections.abc import Iterable, Mapping

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.analysis.plumbing import Roles, find_roles
from sphinx_onnx.analysis.scopes import Scopes, find_scopes
from sphinx_onnx.layers.catalogue import recognise
from sphinx_onnx.layers.net import Layer, Net, Trait, by_end
from sphinx_onnx.model.graph import Graph, Tensor


class Analysis:
    """The roles, modules and layers of a graph, each worked out when it is first needed."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow

    @functools.cached_property
    def roles(self) -> Roles:
        return find_roles(self.flow)

    @functools.cached_property
    def scopes(self) -> Scopes:
        return find_scopes(self.flow, self.roles.data)

    @functools.cached_property
    def unused_weights(self) -> int:
        """Count the initializers that no node reads, and that are no output."""
        graph = self.flow.graph
        read = {name for node in graph.nodes for name in node.reads if name in graph.weights}
        return len(graph.weights.keys() - read - self.flow.outputs)

    @functools.cached_property
    def net(self) -> Net:
        return recognise(self.flow, self.roles)

    def linear_layers(self, nodes: Iterable[int]) -> list[Layer]:
        """Return the linear layers, nested ones too, that have any of these nodes, in order."""
        layers, by_node = self._linear
        return [layers[k] for k in sorted({k for node in nodes for k in by_node.get(node, ())})]

    @functools.cached_property
    def _linear(self) -> tuple[list[Layer], dict[int, tuple[int, ...]]]:
        """Return all linear layers, and the positions among them of each node's."""
        steps = sorted(self.net.steps, key=by_end)
        nested = (layer for step in steps if step.layer for layer in step.layer.nested())
        layers = [x for x in nested if x.has(Trait.PRODUCT) and not x.has(Trait.SPATIAL)]
        by_node: dict[int, tuple[int, ...]] = {}
        for position, layer in enumerate(layers):
            for node in layer.nodes:
                by_node[node] = (*by_node.get(node, ()), position)
        return layers, by_node


@functools.lru_cache(maxsize=4)  # both sides of a diff, and their merged graph
def _of_whole(graph: Graph) -> Analysis:
    return Analysis(Flow(graph))


def analyse(graph: Graph, outer: Mapping[str, Tensor | None] | None = None) -> Analysis:
    """Return a graph's analysis, which is cached unless the graph is handed `outer` constants."""
    return Analysis(Flow(graph, outer)) if outer else _of_whole(graph)
