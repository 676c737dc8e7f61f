"""Tell the nodes that carry data from those that compute only constants and shapes."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.model.walks import reach
from sphinx_onnx.operators import table


class Roles(NamedTuple):
    varying: set[int]  # depends on an input, if only on its shape
    data: set[int]  # the rest is plumbing


def find_roles(flow: Flow) -> Roles:
    """Find the nodes that vary from run to run, and those of them that carry data."""
    return _roles(flow, flow.after, set())


def by_values(flow: Flow, roles: Roles) -> Roles:
    """Return the roles in which a constant stays one, though it is cast to the type of data.

    A figure draws such a cast with its edge, but a layer must see the constant.
    """
    casts = {index for index in roles.varying if table.operator_of(flow.nodes[index]).value_inputs}
    if not casts:
        return roles
    after = list(flow.after)
    for lender in {p for index in casts for p in flow.producers[index][1:] if p is not None}:
        kept = (n for n in after[lender] if n not in casts or flow.producers[n][0] == lender)
        after[lender] = tuple(kept)
    return _roles(flow, after, casts)


def _roles(flow: Flow, after: Sequence[Sequence[int]], casts: set[int]) -> Roles:
    """Follow the inputs along `after`. Of `casts`, only the first operand counts."""
    entries = list(map(table.operator_of, flow.nodes))
    made = () if flow.redefined else flow.maker
    fed = {n for node in flow.nodes for n in node.reads if n not in made and flow.is_fed(n)}

    def reads_input(index: int) -> bool:
        operands = itertools.islice(flow.operands(index), 1 if index in casts else None)
        return any(producer is None and name in fed for producer, name in operands)

    sources = {
        index
        for index in flow.order
        if entries[index].is_random
        or (not fed.isdisjoint(flow.nodes[index].reads) and reads_input(index))
    }
    varying = reach(sources, after.__getitem__)
    measuring = {index for index in varying if entries[index].value_inputs == 0}
    if not measuring:
        return Roles(varying, varying)

    def passed_on(nodes: Iterable[int]) -> set[int]:
        """Return the nodes that the values of these reach, with themselves."""
        starts = (index for index in nodes if index not in measuring)
        return reach(starts, lambda i: (n for n in after[i] if n not in measuring))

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
