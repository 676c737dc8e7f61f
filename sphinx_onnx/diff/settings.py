"""A node's attributes as it runs with them, whether the file writes them out or not."""

import dataclasses

from sphinx_onnx.model.graph import Attribute, Graph, Node
from sphinx_onnx.operators.table import plain_name
from sphinx_onnx.reading.schemas import schema_of

_ALONG_THE_INPUT = ("Softmax", "LogSoftmax", "Hardmax", "Concat", "Split", "Gather", "Flatten")


def in_effect(node: Node, graph: Graph) -> tuple[Attribute, ...]:
    """Add the defaults of the node's own opset. What its inputs imply counts as a default."""
    defaults = {} if node.function else schema_of(node.op, node.domain, node.opset).defaults
    found = {name: Attribute(name, value, is_default=True) for name, value in defaults.items()}
    found |= {attribute.name: attribute for attribute in node.attributes}
    kernel = found.get("kernel_shape")
    if kernel and plain_name(node) in ("Conv", "ConvTranspose") and len(node.inputs) > 1:
        weight = graph.types.get(node.inputs[1])
        if weight and weight.shape and tuple(weight.shape[2:]) == kernel.value:
            found[kernel.name] = dataclasses.replace(kernel, is_default=True)
    return tuple(found.values())


def is_same_axis(old: Attribute, new: Attribute, node: Node, graph: Graph) -> bool:
    """Tell whether two values of `axis` count to one axis from opposite ends."""
    given = graph.types.get("".join(node.inputs[:1]))
    if (
        old.name != "axis"
        or plain_name(node) not in _ALONG_THE_INPUT
        or not (given and given.shape)
    ):
        return False
    if not (isinstance(old.value, int) and isinstance(new.value, int)):
        return False
    low, high = sorted((old.value, new.value))
    return low < 0 and low + len(given.shape) == high
