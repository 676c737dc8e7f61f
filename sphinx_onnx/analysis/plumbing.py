"""Tell the nodes that carry data from those that compute only constants and shapes."""

import itertools
from dataclasses import dataclass

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.model.walks import reach
from sphinx_onnx.operators import table


@dataclass(frozen=True)
class Roles:
    varying: set[int]  # depends on an input, if only on its shape
    data: set[int]  # the rest is plumbing


def find_roles(flow: Flow) -> Roles:
    """Find the nodes that vary from run to run, and those of them that carry data."""
    sources = {
        index
        for index, node in enumerate(flow.nodes)
        if table.operator_of(node).is_random
        or any(producer is None and flow.is_fed(name) for producer, name in flow.operands(index))
    }
    varying = reach(sources, flow.after.__getitem__)
    sources.update(index for index in varying if _applies_weights(flow, index))

    def passes_data(index: int) -> bool:
        return table.operator_of(flow.nodes[index]).reads_values

    data = reach(filter(passes_data, sources), lambda i: filter(passes_data, flow.after[i]))
    return Roles(varying, data)


def _applies_weights(flow: Flow, index: int) -> bool:
    """Tell whether a node is a product or a lookup that reads a stored matrix of weights.

    It carries data even if it needs only the input's length, as a position embedding does.
    """
    node = flow.nodes[index]
    if table.plain_name(node) != "Gather" and table.category(node) not in ("linear", "embedding"):
        return False
    operands = list(flow.operands(index))
    for producer, _ in list(operands):
        if producer is not None and table.plain_name(flow.nodes[producer]) in (
            "DequantizeLinear",
            "Quant",
        ):
            operands += itertools.islice(flow.operands(producer), 1)
    tensors = filter(None, (flow.stored(*operand) for operand in operands))
    matrices = (tensor for tensor in tensors if sum(dim > 1 for dim in tensor.shape) > 1)
    return any(tensor.dtype not in ("int64", "int32", "bool") for tensor in matrices)
