"""Who makes and who reads each value of a graph."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from sphinx_onnx.model.graph import Graph, Tensor
from sphinx_onnx.model.walks import T, postorder
from sphinx_onnx.operators import table
from sphinx_onnx.operators.layout import constant_value, is_constant


def components(items: Iterable[T], near: Callable[[T], Iterable[T]]) -> Iterator[list[T]]:
    """Yield the connected groups of items, in the order of their first. `near` goes both ways."""
    seen: set[T] = set()
    for item in items:
        if item not in seen:
            seen.update(group := postorder([item], near))
            yield group


def successors(before: Mapping[int, Iterable[int]]) -> dict[int, list[int]]:
    """Turn the sources of each item into the readers of each."""
    after: dict[int, list[int]] = {item: [] for item in before}
    for item, sources in before.items():
        for source in sources:
            after[source].append(item)
    return after


class Flow:
    """The dataflow of one graph, in which a node is its position.

    `before` and `after` have each node's sources and readers, `order` is a running order, and
    `position` its inverse. `outer` holds the constants that the graph is handed.
    """

    def __init__(self, graph: Graph, outer: Mapping[str, Tensor | None] | None = None) -> None:
        self.graph, self.nodes, self.outer = graph, graph.nodes, outer or {}
        self.inputs, self.outputs = frozenset(graph.inputs), frozenset(graph.outputs)
        given = {*graph.inputs, *graph.weights}
        self.maker = {name: i for i, node in enumerate(self.nodes) for name in node.outputs if name}
        # A redefined value means its latest definition; an unsorted graph has none yet.
        current = {name: i for name, i in self.maker.items() if name not in given}
        self.producers: list[tuple[int | None, ...]] = []  # for each of a node's reads
        self.redefined = ""  # the first value that is
        for index, node in enumerate(self.nodes):
            self.producers.append(tuple(map(current.get, node.reads)))
            for name in filter(None, node.outputs):
                current[name] = index
                if name in given:
                    self.redefined = self.redefined or name
                given.add(name)
        self.before = [[p for p in dict.fromkeys(each) if p is not None] for each in self.producers]
        self.after = list(successors(dict(enumerate(self.before))).values())
        self._sort(self.before.__getitem__)
        backward = (
            name
            for index, before in enumerate(self.before)
            if any(self.position[producer] >= self.position[index] for producer in before)
            for producer, name in self.operands(index)
            if producer is not None and self.position[producer] >= self.position[index]
        )
        self.cyclic = next(backward, "")  # a value on a cycle
        self._stored: dict[int, Tensor | None] = {}
        for index in self.order:
            node = self.nodes[index]
            if table.plain_name(node) == "Identity" and node.inputs:
                self._stored[index] = self.stored(self.producers[index][0], node.inputs[0])
            elif is_constant(node):
                self._stored[index] = constant_value(node)

    def _sort(self, before: Callable[[int], Iterable[int]]) -> None:
        self.order = postorder(range(len(self.nodes)), before)
        self.position = [0] * len(self.nodes)
        for position, index in enumerate(self.order):
            self.position[index] = position

    def order_by(self, sources: Mapping[int, Sequence[int]]) -> bool:
        """Set the running order from these sources of each node. Return whether it has no cycle."""
        self._sort(lambda index: sources.get(index, ()))
        position = self.position
        return all(position[s] < position[index] for index, each in sources.items() for s in each)

    def in_order(self, nodes: Iterable[int]) -> list[int]:
        """Sort nodes into running order."""
        return sorted(nodes, key=self.position.__getitem__)

    def stored(self, producer: int | None, name: str) -> Tensor | None:
        """Return the tensor behind a value: an initializer or a Constant, maybe renamed."""
        if producer is None:
            return self.graph.weights.get(name) or self.outer.get(name)
        return self._stored.get(producer)

    def tensor_named(self, name: str) -> Tensor | None:
        """Return the tensor behind the last value of a name."""
        return self.stored(self.maker.get(name), name)

    def is_fed(self, name: str) -> bool:
        """Tell whether a value that no node makes varies from run to run."""
        return bool(name) and name not in self.graph.weights and name not in self.outer

    def operands(self, index: int) -> Iterable[tuple[int | None, str]]:
        """Return the maker, or None if it has none, and the name of each value a node reads."""
        return zip(self.producers[index], self.nodes[index].reads)

    def handed_to(
        self, index: int, inner: Graph, fixed: Sequence[bool]
    ) -> dict[str, Tensor | None]:
        """Return the constants that a node hands an inner graph, by their names in there.

        `fixed` tells, for each of the node's reads, whether it is a constant.
        """
        node = self.nodes[index]
        known_as = inner.inputs if inner is node.body else ("",) * len(node.inputs) + node.captures
        reads = zip(known_as, self.operands(index), fixed)
        return {name: self.stored(*read) for name, read, is_fixed in reads if name and is_fixed}
