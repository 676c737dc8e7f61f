"""The ones and zeros that an exporter puts where a module has no weights."""

import re
from collections.abc import Callable

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.model.graph import Graph, Node, Tensor
from sphinx_onnx.operators import table
from sphinx_onnx.operators.layout import constant_value

MakerOf = Callable[[str], Node | None]
_NORMS = {f"{kind}Normalization" for kind in ("Layer", "RMS", "Batch", "Group", "Instance")}
_FILLINGS = {1: "ones", 2: "zeros"}  # of a norm's inputs
_MADE_UP = re.compile(r"val_\d+")  # PyTorch's name for a value that the module did not have
_KEEPING = ("Expand", "Cast", "CastLike", "Identity", "Reshape", "Unsqueeze")
_MOST_STEPS = 8


def spread(graph: Graph, name: str, maker_of: MakerOf) -> str:
    """Say "ones" or "zeros" if a value is made by repeating that scalar. Else say neither."""
    for _ in range(_MOST_STEPS):
        node = maker_of(name)
        if not (node and node.inputs and table.plain_name(node) in _KEEPING):
            break
        name = node.inputs[0]
    if node and table.plain_name(node) == "ConstantOfShape":
        value = node.attribute("value")
        return value.filling if isinstance(value, Tensor) else "zeros"
    tensor = constant_value(node) if node else graph.weights.get(name)
    return tensor.filling if tensor and tensor.size == 1 and name not in graph.defaults else ""


def is_repeated_zero(flow: Flow, name: str) -> bool:
    """Tell whether a value is zeros that are made at run time, and so no stored bias."""
    return not flow.tensor_named(name) and spread(flow.graph, name, flow.node_making) == "zeros"


def is_filler(graph: Graph, norm: Node, slot: int, maker_of: MakerOf) -> bool:
    """Tell whether an input is the ones or zeros that an exporter gives a norm with no weights.

    Those are Constant nodes, repeated scalars, or initializers with a made-up name, whose values
    may be unread. One with a name of its own may be a weight not yet trained.
    """
    if slot not in _FILLINGS or slot >= len(norm.inputs) or table.plain_name(norm) not in _NORMS:
        return False
    if (stored := graph.weights.get(name := norm.inputs[slot])) and _MADE_UP.fullmatch(name):
        return stored.filling in (_FILLINGS[slot], "")
    if not (maker := maker_of(name)):
        return False
    tensor = constant_value(maker)
    return (tensor.filling if tensor else spread(graph, name, maker_of)) == _FILLINGS[slot]
