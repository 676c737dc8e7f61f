"""Which stored tensors are parameters, and which nodes use them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from sphinx_onnx.model.graph import Graph, Node, Tensor
from sphinx_onnx.operators import table
from sphinx_onnx.operators.layout import constant_value
from sphinx_onnx.parts.part import Part

_INDEX_TYPES = ("int64", "int32", "uint64", "bool", "string")
_LEARNING = ("linear", "attention", "embedding", "normalization")
_Stored = Mapping[str, tuple[str, Tensor]]  # by name: a key that is the same for every reader


class Weight(NamedTuple):
    key: str
    dtype: str
    size: int
    nbytes: int
    is_statistic: bool = False  # measured during training, not learned


GENERATED = Weight("", "", 0, 0)  # made at run time, so the file does not hold it


@dataclass
class Tally:
    parameters: int = 0
    statistics: int = 0  # of those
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
            total.statistics += weight.size if weight.is_statistic else 0
            nbytes = total.bytes_by_type.get(weight.dtype, 0) + weight.nbytes
            total.bytes_by_type[weight.dtype] = nbytes
    return total


def takes_weights(node: Node, slot: int) -> bool:
    slots = table.operator_of(node).weights
    return slots is None or slot in slots


def could_be_weight(tensor: Tensor) -> bool:
    return bool(tensor.shape) and tensor.dtype not in _INDEX_TYPES


class _Finder:
    def __init__(self, graph: Graph, prefix: str, outer: _Stored, site: str) -> None:
        self.graph = graph
        self.stored = dict(outer) | {name: (prefix + name, t) for name, t in graph.weights.items()}
        self.generated: set[str] = set()
        self._scales: set[str] = set()
        self._products: set[str] = set()
        for node in (node for node in graph.nodes if node.outputs):
            plain, made = table.plain_name(node), node.outputs[0]
            source = node.inputs[0] if node.inputs else ""
            if tensor := constant_value(node):
                # A function's calls share its constants, but not those that each call hands it.
                self.stored[made] = (site if node.attributes[0].ref else prefix) + made, tensor
            elif plain == "Identity" and source in self.stored:
                self.stored[made] = self.stored[source]
            elif plain == "ConstantOfShape" and source in self.stored:
                self.generated.add(made)
            elif plain == "DynamicQuantizeLinear":  # its scale is multiplied by the weight's
                self._scales.update(node.outputs[1:2])
            elif table.category(node) == "linear" or (
                plain in ("Cast", "Mul") and source in self._products  # rescaled integers
            ):
                self._products.add(made)

    def _learns_one_number(self, reader: Node) -> bool:
        """Tell a weight of one element from a scalar in all but rank."""
        plain = table.plain_name(reader)
        if table.category(reader) in _LEARNING or plain in ("PRelu", "DequantizeLinear"):
            return True
        sums = (self.graph.types.get(name) for name in reader.inputs if name in self._products)
        shapes = [found.shape for found in sums if found and found.shape]
        return plain == "Add" and any(1 in (shape[-1], *shape[1:2]) for shape in shapes)

    def weight(self, name: str, reader: Node, slot: int) -> Weight | None:
        key, tensor = self.stored[name]
        entry = table.operator_of(reader)
        is_quantised = tensor.dtype == "int32" and tensor.shape and entry.whole_weights
        if not takes_weights(reader, slot) or not (could_be_weight(tensor) or is_quantised):
            return None
        if self._scales.intersection(reader.inputs):
            return None
        if tensor.size == 1 and not self._learns_one_number(reader):
            return None
        size = entry.unpacked(reader, slot, tensor) if entry.unpacked else tensor.size
        return Weight(key, tensor.dtype, size, tensor.nbytes, slot in entry.statistics)


def weights_by_node(
    graph: Graph, prefix: str = "", outer: _Stored | None = None, site: str = ""
) -> list[list[Weight]]:
    """Return the parameters that each node reads, in its subgraphs and function too."""
    finder = _Finder(graph, prefix, outer or {}, site)
    stored = finder.stored
    found, returned = [], set(graph.outputs)
    for index, node in enumerate(graph.nodes):
        weights = []
        passes_on = node.body or table.plain_name(node) == "Identity"
        for slot, name in enumerate(() if passes_on else node.inputs):
            if name in stored and (weight := finder.weight(name, node, slot)):
                weights.append(weight)
            elif name in finder.generated and table.category(node) in ("linear", "normalization"):
                weights.append(GENERATED)
        for name in (name for name in node.outputs if name in stored and name in returned):
            weights += filter(None, [finder.weight(name, node, 0)])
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


def _all_weights(graph: Graph, prefix: str, outer: _Stored, site: str) -> list[Weight]:
    read = [weight for weights in weights_by_node(graph, prefix, outer, site) for weight in weights]
    return read + _unread(graph, prefix)


class Parameters:
    """The parameters of a part. What plumbing reads goes to the shown nodes that it feeds."""

    def __init__(self, shown: Part) -> None:
        self._shown, part = shown, shown.base or shown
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
        return tally(
            weight for index in self._shown.spelt_out(nodes) for weight in self._by_node[index]
        )
