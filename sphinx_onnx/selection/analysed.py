"""What follows from a graph alone, worked out once for all the views of it."""

import functools
from collections.abc import Mapping

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.analysis.plumbing import Roles, find_roles
from sphinx_onnx.analysis.scopes import Scopes, find_scopes
from sphinx_onnx.layers.catalogue import recognise
from sphinx_onnx.layers.net import Net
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
    def net(self) -> Net:
        return recognise(self.flow, self.roles)


@functools.lru_cache(maxsize=4)  # both sides of a diff, and their merged graph
def _of_whole(graph: Graph) -> Analysis:
    return Analysis(Flow(graph))


def analyse(graph: Graph, outer: Mapping[str, Tensor | None] | None = None) -> Analysis:
    """Return a graph's analysis, which is cached unless the graph is handed `outer` constants."""
    return Analysis(Flow(graph, outer)) if outer else _of_whole(graph)
