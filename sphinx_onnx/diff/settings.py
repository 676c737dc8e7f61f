"""A node's settings as it runs with them, whether the file writes them out or not."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from sphinx_onnx.model.graph import Attribute, Graph, Node, Tensor
from sphinx_onnx.model.sizes import can_be_stated
from sphinx_onnx.operators.table import plain_name
from sphinx_onnx.reading.schemas import schema_of

_ALONG_THE_INPUT = {"Softmax", "LogSoftmax", "Hardmax", "Concat", "Split", "Gather", "Flatten"}
_ALONG_THE_INPUT |= {"LayerNormalization", "RMSNormalization", "TopK", "ArgMax", "ArgMin"}
_ALONG_THE_INPUT |= {"Squeeze", "Unsqueeze", "Slice"}
_SHAPING = ("Reshape", "Expand", "Split", "Squeeze", "Unsqueeze")
TARGETS = ("shape", "allowzero", "split", "num_outputs", "axes")  # their settings for that
# What an omitted list or input is full of.
_FILLS = dict.fromkeys(("strides", "dilations", "steps"), 1)
_FILLS |= dict.fromkeys(("pads", "output_padding", "constant_value", "initial_h", "initial_c"), 0)
_BIASES = {"Conv": "B", "ConvTranspose": "B", "LayerNormalization": "B", "Gemm": "C", "Trilu": "k"}
_BIASES |= dict.fromkeys(("LSTM", "GRU", "RNN"), "B")


def _shape(graph: Graph, names: Sequence[str]) -> tuple[Any, ...]:
    found = graph.types.get("".join(names[:1]))
    return (found and found.shape) or ()


def is_implied(node: Node, graph: Graph, name: str, value: object) -> bool:
    """Tell whether an attribute or an input says only what holds without it."""
    op, rank = plain_name(node), len(_shape(graph, node.inputs))
    values = value.values if isinstance(value, Tensor) else value
    if name == "allowzero":
        return 0 not in graph.constants.get("".join(node.inputs[1:]), [0])
    if name == "auto_pad":
        return values == "VALID"
    if not (op and isinstance(values, Sequence) and len(values)):
        return False
    if name == "kernel_shape":
        return op in ("Conv", "ConvTranspose") and _shape(graph, node.inputs[1:])[2:] == values
    if name == "perm":
        return tuple(values) == tuple(reversed(range(len(values))))
    if name == "axes":
        is_all = op.startswith("Reduce") and not node.attribute("noop_with_empty_axes")
        count = rank if is_all else len(values) if op == "Slice" else 0
        return [axis % rank if rank else axis for axis in values] == list(range(count))
    is_zero = _BIASES.get(op) == name or name.endswith("zero_point")
    is_typing = op == "QuantizeLinear"  # its zero point gives the result's type
    fill = 0 if is_zero else _FILLS.get(name)
    return not is_typing and all(each == fill for each in values)


def in_effect(node: Node, graph: Graph) -> tuple[Attribute, ...]:
    """Return a node's attributes with the defaults of its opset added.

    One that only says what holds anyway counts as a default.
    """
    defaults = {} if node.function else schema_of(node.op, node.domain, node.opset).defaults
    found = {name: Attribute(name, value, is_default=True) for name, value in defaults.items()}
    for each in node.attributes:
        if is_implied(node, graph, each.name, each.value):
            each = found.get(each.name) or dataclasses.replace(each, is_default=True)
        found[each.name] = each
    return tuple(found.values())


def are_same_axes(name: str, old: Any, new: Any, node: Node, graph: Graph) -> bool:
    """Tell whether two values of `axis` or `axes` count to the same axes from opposite ends."""
    op = plain_name(node)
    rank = len(_shape(graph, node.outputs if op == "Unsqueeze" else node.inputs))
    is_along = op in _ALONG_THE_INPUT or op.startswith("Reduce")
    if name not in ("axis", "axes") or not (is_along and rank):
        return False
    olds, news = (list(each) if isinstance(each, Sequence) else [each] for each in (old, new))
    if not all(isinstance(axis, int) for axis in (*olds, *news)):
        return False
    return [a + rank * (a < 0) for a in olds] == [a + rank * (a < 0) for a in news]


def has_same_target(old: Node, new: Node, before: Graph, after: Graph) -> bool:
    """Tell whether two nodes that only lay elements out give one shape, however they are told."""
    olds = [_shape(before, [name]) for name in old.outputs]
    news = [_shape(after, [name]) for name in new.outputs]
    is_stated = all(shape and all(map(can_be_stated, shape)) for shape in olds)
    return plain_name(old) in _SHAPING and is_stated and olds == news
