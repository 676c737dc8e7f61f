"""What a value that needs no data is made of: stored tensors, and operators."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.layers.net import Value
from sphinx_onnx.model.graph import Node, Tensor
from sphinx_onnx.model.walks import reach
from sphinx_onnx.operators.call import Values
from sphinx_onnx.operators.table import values_read

_FARTHEST = 12


class Makings(NamedTuple):
    tensors: list[Tensor]  # of floats, and of more than one
    nodes: list[Node]


def makings_of(flow: Flow, value: Value) -> Makings:
    def maker(name: str) -> Node | None:
        index = flow.maker.get(name)
        return None if index is None or flow.stored(index, name) else flow.nodes[index]

    def sources(name: str) -> Iterable[str]:
        node = maker(name)
        return filter(None, values_read(node)) if node else ()

    names = sorted(reach([value.name], sources, _FARTHEST))
    stored = filter(None, map(flow.tensor_named, names))
    tensors = [tensor for tensor in stored if "float" in tensor.dtype and tensor.size > 1]
    return Makings(tensors, list(filter(None, map(maker, names))))


def numbers_of(tensor: Tensor) -> Values | None:
    """Return nothing for a tensor whose values were skipped."""
    if tensor.values is None or len(tensor.values) != tensor.size:
        return None
    return np.asarray(tensor.values, float).reshape(tensor.shape)
