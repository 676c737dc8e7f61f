"""Who makes and who reads each value of a graph."""

import array
import hashlib
from collections.abc import Iterable, Mapping, Sequence

from sphinx_onnx.model.graph import Graph, Node, Tensor
from sphinx_onnx.model.walks import postorder
from sphinx_onnx.operators import traits

_LITERALS = {"float": "float32", "int": "int64", "string": "string"}


def constant_value(node: Node) -> Tensor | None:
    """Return the tensor of a Constant, whichever attribute holds it."""
    if not traits.is_constant(node) or not node.attributes:
        return None
    name, value = node.attributes[0].name.removeprefix("value_"), node.attributes[0].value
    if isinstance(value, Tensor) or value is None:
        return value
    listed = isinstance(value, Sequence) and not isinstance(value, str | bytes)
    values = tuple(value) if listed else (value,)
    dtype = _LITERALS.get(name.removesuffix("s"), "")
    try:
        raw = array.array("q" if dtype == "int64" else "f", values).tobytes()
    except TypeError:  # strings, or an attribute of the wrong kind
        raw = repr(values).encode()
    shape = (len(values),) if listed else ()
    return Tensor(dtype, shape, len(raw), values, hashlib.sha256(raw).hexdigest())


class Flow:
    """Nodes are their positions. `outer` holds the constants that the graph is handed."""

    def __init__(self, graph: Graph, outer: Mapping[str, Tensor | None] | None = None) -> None:
        self.graph, self.nodes, self.outer = graph, graph.nodes, outer or {}
        given = {*graph.inputs, *graph.weights}
        last = {name: i for i, node in enumerate(self.nodes) for name in node.outputs if name}
        # A redefined value means its latest definition; an unsorted graph has none yet.
        current = {name: i for name, i in last.items() if name not in given}
        self.producers: list[tuple[int | None, ...]] = []  # for each of a node's reads
        for index, node in enumerate(self.nodes):
            self.producers.append(tuple(map(current.get, node.reads)))
            for name in filter(None, node.outputs):
                current[name] = index
        self.maker = last
        defined = sum(bool(name) for node in self.nodes for name in node.outputs)
        self.redefines = defined > len(last.keys() - given)
        self.before = [
            list(dict.fromkeys(p for p in producers if p is not None))
            for producers in self.producers
        ]
        self.after: list[list[int]] = [[] for _ in self.nodes]
        for index, producers in enumerate(self.before):
            for producer in producers:
                self.after[producer].append(index)
        self.order = postorder(range(len(self.nodes)), self.before.__getitem__)
        self.position = [0] * len(self.nodes)
        for position, index in enumerate(self.order):
            self.position[index] = position
        self.cyclic = any(
            self.position[p] >= self.position[i] for i, ps in enumerate(self.before) for p in ps
        )
        self._stored: dict[int, Tensor | None] = {}
        for index in self.order:
            node = self.nodes[index]
            if node.op == "Identity" and node.inputs:
                self._stored[index] = self.stored(self.producers[index][0], node.inputs[0])
            elif node.op == "Constant":
                self._stored[index] = constant_value(node)

    def stored(self, producer: int | None, name: str) -> Tensor | None:
        """Return the tensor behind a value: an initializer or a Constant, maybe renamed."""
        if producer is None:
            return self.graph.weights.get(name) or self.outer.get(name)
        return self._stored.get(producer)

    def is_fed(self, name: str) -> bool:
        """Tell whether a value that no node makes varies from run to run."""
        return bool(name) and name not in self.graph.weights and name not in self.outer

    def operands(self, index: int) -> Iterable[tuple[int | None, str]]:
        return zip(self.producers[index], self.nodes[index].reads)
