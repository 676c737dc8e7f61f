"""The kinds of layer, in the order of the search: each may be made of earlier ones."""

import importlib
from collections.abc import Iterable, Iterator

import numpy as np

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.analysis.plumbing import Roles, find_roles
from sphinx_onnx.layers import estimators, loops
from sphinx_onnx.layers.fusions import FUSIONS
from sphinx_onnx.layers.lowering import lower
from sphinx_onnx.layers.net import Kind, Layer, Net
from sphinx_onnx.layers.tracing import trace_axes
from sphinx_onnx.model.graph import Graph

# The files of this folder that have a KIND.
_SIMPLE = "norm activation linear conv embedding pool resize recurrent state_space nms rope"
_COMPOUND = "attention mask squeeze_excite mlp message_passing experts"
# These take what the others leave: a cell has gates too, and attention has similarities.
_IDIOMS = "sampling modulation gate positions neighbours similarity masked_mean tokens reorder"
_NAMES = f"{_SIMPLE} {_COMPOUND} {_IDIOMS} residual".split()
_FILES = [importlib.import_module(f".{x}", __package__) for x in _NAMES]
KINDS: list[Kind] = [*estimators.KINDS, *(file.KIND for file in _FILES)]


def recognise(flow: Flow, roles: Roles) -> Net:
    return _with_layers(lower(flow, roles, FUSIONS), roles)


def _lowered_inside(flow: Flow, roles: Roles, index: int, graph: Graph) -> tuple[Net, Roles]:
    """Return the plain steps of one of a node's inner graphs."""
    operands = flow.operands(index)
    fixed = [p not in roles.data and (p is not None or not flow.is_fed(n)) for p, n in operands]
    inside = Flow(graph, flow.handed_to(index, graph, fixed))
    inner_roles = find_roles(inside)
    net = lower(inside, inner_roles, FUSIONS)
    net.carried = loops.carried(flow.nodes[index], net)
    return net, inner_roles


def _with_layers(net: Net, roles: Roles) -> Net:
    trace_axes(net)
    for loop in filter(loops.is_small_loop, net.steps):
        body, inner_roles = _lowered_inside(net.flow, roles, loop.nodes[0], loop.node.graphs[0][1])
        body.handed = loops.handed(loop, net, body)
        net.bodies[loop] = _with_layers(body, inner_roles)
    with np.errstate(all="ignore"):
        for kind in KINDS:
            kind.find(net)
    net.steps = dict(net.steps.items())  # a dict keeps the room of what was taken out
    return net


def layers_of(net: Net) -> list[Layer]:
    """List the layers, nested ones too, in the order in which they run."""
    steps = sorted(net.steps, key=lambda step: step.last)
    found = [(s.last, layer) for s in steps if s.layer for layer in s.layer.nested()]
    found += ((layer.parts[-1].last, layer) for layer in net.spanning)
    return [layer for _, layer in sorted(found, key=lambda pair: pair[0])]


def inner_layers(
    flow: Flow, roles: Roles, nodes: Iterable[int], prefix: str
) -> Iterator[tuple[str, Layer]]:
    """Yield the layers in the subgraphs and calls of these nodes, each with its nodes' prefix."""
    for index in nodes:
        for name, graph in flow.nodes[index].inner:
            (net, inner_roles), place = (
                _lowered_inside(flow, roles, index, graph),
                f"{prefix}{index}/{name}/",
            )
            layers = layers_of(_with_layers(net, inner_roles))
            whole = loops.only_layer(net)  # the loop itself is listed as that one
            yield from ((place, layer) for layer in layers if layer is not whole)
            yield from inner_layers(net.flow, inner_roles, range(len(graph.nodes)), place)
