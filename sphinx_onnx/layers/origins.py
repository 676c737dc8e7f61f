"""Tell when two values are the same, though an exporter has worked each out for itself."""

from collections.abc import Hashable

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.layers.net import Step

_DEEPEST = 6
_MOST_NUMBERS = 8


def origin_of(flow: Flow, name: str, depth: int = _DEEPEST) -> Hashable:
    """Return a key that is equal for values that the same operators make of the same tensors."""
    numbers, index = flow.graph.constants.get(name), flow.maker.get(name)
    if numbers is not None and len(numbers) <= _MOST_NUMBERS:
        return tuple(numbers)
    if tensor := flow.tensor_named(name):
        return id(tensor)
    if index is None or not depth:
        return name
    node = flow.nodes[index]
    if len(node.inputs) > _MOST_NUMBERS or node.inner:
        return name
    operands = (origin_of(flow, each, depth - 1) for each in node.inputs)
    return node.op, repr(node.attributes), node.outputs.index(name), *operands


def weights_of(flow: Flow, product: Step) -> Hashable:
    """Return such a key for the matrix or the kernel of a linear layer or a convolution."""
    step = product.layer.parts[0] if product.layer else product
    slot = 0 if step.input(1).is_data else 1
    return origin_of(flow, step.input(slot).name)
