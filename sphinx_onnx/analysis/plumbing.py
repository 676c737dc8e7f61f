"""Tell the nodes that carry data from those that compute only constants and shapes."""

import itertools
from collections.abc import Iterable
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
    entries = list(map(table.operator_of, flow.nodes))
    made = () if flow.redefined else flow.maker
    fed = {n for node in flow.nodes for n in node.reads if n not in made and flow.is_fed(n)}
    sources = {
        index
        for index in flow.order
        if entries[index].is_random
        or (
            not fed.isdisjoint(flow.nodes[index].reads)
            and any(producer is None and name in fed for producer, name in flow.operands(index))
        )
    }
    varying = reach(sources, flow.after.__getitem__)
    measuring = {index for index in varying if not entries[index].reads_values}
    if not measuring:
        return Roles(varying, varying)

    def passed_on(nodes: Iterable[int]) -> set[int]:
        """Return the nodes that the values of these reach, with themselves."""
        starts = (index for index in nodes if index not in measuring)
        return reach(starts, lambda i: (n for n in flow.after[i] if n not in measuring))

    data = passed_on(sources)
    return Roles(varying, data | passed_on(i for i in varying - data if _applies_weights(flow, i)))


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
