"""Which stored tensors are parameters, and which nodes use them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from sphinx_onnx.graph.flow import constant_value
from sphinx_onnx.graph.parts import Part
from sphinx_onnx.model.graph import Graph, Node, Tensor
from sphinx_onnx.operators import traits

_INDEX_TYPES = ("int64", "int32", "uint64", "bool", "string")
# The inputs that can hold weights, of operators whose other inputs are settings.
_WEIGHT_SLOTS = {
    "Range": (),
    **dict.fromkeys(("Resize", "Upsample", "Pad", "Clip", "Dropout", "OneHot"), (0,)),
    **dict.fromkeys(("QuantizeLinear", "DequantizeLinear", "GatherBlockQuantized"), (0,)),
    **dict.fromkeys(("MatMulInteger", "ConvInteger"), (0, 1)),
    **dict.fromkeys(("QLinearMatMul", "QLinearAdd", "QLinearMul"), (0, 3)),
    "QLinearConv": (0, 3, 8),
    "QGemm": (0, 3, 6),
    "MatMulNBits": (1, 5),
    "MatMulBnb4": (1,),
    "DynamicQuantizeMatMul": (1, 4),
    "MatMulIntegerToFloat": (0, 1, 6),
    "DynamicQuantizeLSTM": (1, 2, 3, 7),
    "QAttention": (1, 2),
    "RotaryEmbedding": (0,),
    "GroupQueryAttention": (0, 1, 2),
}
_INTEGER_WEIGHT_READERS = ("DequantizeLinear", "QLinearConv", "QGemm")


class Weight(NamedTuple):
    key: str  # the same for every reader
    dtype: str
    size: int
    nbytes: int


GENERATED = Weight("", "", 0, 0)  # made at run time, so the file does not hold it


@dataclass
class Tally:
    parameters: int = 0
    bytes_by_type: dict[str, int] = field(default_factory=dict)
    has_generated: bool = False

    @property
    def nbytes(self) -> int:
        return sum(self.bytes_by_type.values())


def tally(weights: Iterable[Weight]) -> Tally:
    total = Tally()
    for weight in {weight.key: weight for weight in weights}.values():
        if weight is GENERATED:
            total.has_generated = True
        else:
            total.parameters += weight.size
            nbytes = total.bytes_by_type.get(weight.dtype, 0) + weight.nbytes
            total.bytes_by_type[weight.dtype] = nbytes
    return total


def takes_weights(node: Node, slot: int) -> bool:
    return slot in _WEIGHT_SLOTS.get(node.op, (slot,))


def could_be_weight(tensor: Tensor) -> bool:
    return bool(tensor.shape) and tensor.dtype not in _INDEX_TYPES


def _weight(key: str, tensor: Tensor, reader: Node, slot: int, scales: set[str]) -> Weight | None:
    if not takes_weights(reader, slot):
        return None
    quantized = tensor.dtype == "int32" and tensor.shape and reader.op in _INTEGER_WEIGHT_READERS
    if not (could_be_weight(tensor) or quantized) or scales.intersection(reader.inputs):
        return None
    size = tensor.size
    if (
        size == 1
        and traits.category(reader) not in ("linear", "normalization")
        and (reader.op not in ("PRelu", "DequantizeLinear") and not key.endswith("bias"))
    ):
        return None  # a scalar in all but rank
    sides = reader.attribute("K"), reader.attribute("N")
    if reader.op in ("MatMulNBits", "MatMulBnb4") and slot == 1 and {*map(type, sides)} == {int}:
        size = math.prod(sides)  # packed into bytes
    elif reader.op == "GatherBlockQuantized" and tensor.dtype == "uint8":
        size *= 4 if reader.attribute("bits") == 2 else 2 if reader.attribute("bits", 4) == 4 else 1
    return Weight(key, tensor.dtype, size, tensor.nbytes)


def weights_by_node(
    graph: Graph,
    prefix: str = "",
    outer: Mapping[str, tuple[str, Tensor]] | None = None,
    site: str = "",
) -> list[list[Weight]]:
    """Return the parameters that each node reads, in its subgraphs and function too."""
    stored = dict(outer or {}) | {name: (prefix + name, t) for name, t in graph.weights.items()}
    generated: set[str] = set()
    scales: set[str] = set()
    for node in graph.nodes:
        if not node.outputs:
            continue
        if tensor := constant_value(node):
            # A function's calls share its constants, but not those that each call hands it.
            owner = site if node.attributes[0].ref else prefix
            stored[node.outputs[0]] = owner + node.outputs[0], tensor
        elif node.op == "Identity" and node.inputs and node.inputs[0] in stored:
            stored[node.outputs[0]] = stored[node.inputs[0]]
        elif node.op == "ConstantOfShape" and node.inputs and node.inputs[0] in stored:
            generated.add(node.outputs[0])
        elif node.op == "DynamicQuantizeLinear":  # its scale is multiplied by the weight's
            scales.update(node.outputs[1:2])
    found, returned = [], set(graph.outputs)
    for index, node in enumerate(graph.nodes):
        weights = []
        for slot, name in enumerate(node.inputs if node.op != "Identity" and not node.body else ()):
            if name in stored and (weight := _weight(*stored[name], node, slot, scales)):
                weights.append(weight)
            elif name in generated and traits.category(node) in ("linear", "normalization"):
                weights.append(GENERATED)
        for name in (name for name in node.outputs if name in stored and name in returned):
            weights += filter(None, [_weight(*stored[name], node, 0, scales)])
        for name, inner in node.graphs:
            visible = {n: stored[n] for n in node.captures if n in stored}
            weights += _all_weights(
                inner, f"{prefix}{index}/{name}/", visible, f"{site}{index}/{name}/"
            )
        if node.body:
            passed = {
                formal: stored[n] for formal, n in zip(node.body.inputs, node.inputs) if n in stored
            }
            weights += _all_weights(node.body, f"{node.function}/", passed, f"{site}{index}/")
        found.append(weights)
    return found


def _unread(graph: Graph, prefix: str) -> list[Weight]:
    read = {name for node in graph.nodes for name in node.reads}
    return [
        Weight(prefix + name, tensor.dtype, tensor.size, tensor.nbytes)
        for name, tensor in graph.weights.items()
        if name not in read and could_be_weight(tensor) and tensor.size > 1
    ]


def _all_weights(
    graph: Graph, prefix: str, outer: Mapping[str, tuple[str, Tensor]], site: str
) -> list[Weight]:
    read = [weight for weights in weights_by_node(graph, prefix, outer, site) for weight in weights]
    return read + _unread(graph, prefix)


class Parameters:
    """The parameters of a part. What plumbing reads goes to the shown nodes that it feeds."""

    def __init__(self, part: Part) -> None:
        flow = part.flow
        outer = {name: (f"outer/{name}", tensor) for name, tensor in flow.outer.items() if tensor}
        self._by_node = weights_by_node(part.graph, outer=outer)
        left_out = set(range(len(flow.nodes))) - part.roles.data - part.links.keys()
        for index in flow.order:
            fed = [w for p in flow.before[index] if p in left_out for w in self._by_node[p]]
            if fed:
                self._by_node[index] = list(dict.fromkeys(self._by_node[index] + fed))
        unread = _unread(part.graph, "") if part.is_whole else []
        self.total = tally([*(w for i in sorted(part.chosen) for w in self._by_node[i]), *unread])

    def of(self, nodes: Iterable[int]) -> Tally:
        return tally(weight for index in nodes for weight in self._by_node[index])
