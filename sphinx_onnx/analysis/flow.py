"""Who makes and who reads each value of a graph."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from sphinx_onnx.model.graph import Graph, Node, Tensor
from sphinx_onnx.model.walks import T, indices, points_back, postorder
from sphinx_onnx.operators import table
from sphinx_onnx.operators.layout import constant_value, is_constant


def components(items: Iterable[T], near: Callable[[T], Iterable[T]]) -> Iterator[list[T]]:
    """Yield the connected groups of items, in the order of their first. `near` goes both ways."""
    seen: set[T] = set()
    for item in items:
        if item not in seen:
            seen.update(group := postorder([item], near))
            yield group


def successors(before: Mapping[int, Iterable[int]]) -> dict[int, tuple[int, ...]]:
    """Turn the sources of each item into the readers of each."""
    after: dict[int, list[int]] = {item: [] for item in before}
    for item, sources in before.items():
        for source in sources:
            after[source].append(item)
    return {item: tuple(after.pop(item)) for item in before}


def distinct(sources: tuple[int | None, ...]) -> tuple[int, ...]:
    """Return each source once, without None."""
    if len(sources) == 1 and sources[0] is not None:
        return sources  # type: ignore[return-value]
    return tuple([source for source in dict.fromkeys(sources) if source is not None])


class Flow:
    """The dataflow of one graph, in which a node is its position.

    `before` and `after` have each node's sources and readers, `order` is a running order, and
    `position` its inverse. `outer` holds the constants that the graph is handed.
    """

    def __init__(self, graph: Graph, outer: Mapping[str, Tensor | None] | None = None) -> None:
        self.graph, self.nodes, self.outer = graph, graph.nodes, outer or {}
        self.inputs, self.outputs = frozenset(graph.inputs), frozenset(graph.outputs)
        every = indices(len(self.nodes))
        self.maker = {
            name: i for i, node in zip(every, self.nodes) for name in node.outputs if name
        }
        self.redefined = ""  # the first value that is
        self.producers = self._producers()  # for each of a node's reads
        self.cyclic = ""  # a value on a cycle
        self.order = self.position = every
        if not points_back(enumerate(self.producers)):
            self._sort(self.before.__getitem__)
            backward = (
                name
                for index, position in enumerate(self.position)
                for producer, name in self.operands(index)
                if producer is not None and self.position[producer] >= position
            )
            self.cyclic = next(backward, "")
        self._stored: dict[int, Tensor | None] = {}
        for index in self.order:
            node = self.nodes[index]
            if is_constant(node):
                self._stored[index] = constant_value(node)
            elif node.inputs and table.plain_name(node) == "Identity":
                self._stored[index] = self.stored(self.producers[index][0], node.inputs[0])

    def _producers(self) -> list[tuple[int | None, ...]]:
        """Find the maker of each read, and note the first value that is defined twice."""
        given = {*self.graph.inputs, *self.graph.weights}
        made = sum([len(node.outputs) - node.outputs.count("") for node in self.nodes])
        if made == len(self.maker) and given.isdisjoint(self.maker):
            return [tuple(map(self.maker.get, node.reads)) for node in self.nodes]
        # A redefined value means its latest definition; an unsorted graph has none yet.
        current = {name: i for name, i in self.maker.items() if name not in given}
        found = []
        for index, node in enumerate(self.nodes):
            found.append(tuple(map(current.get, node.reads)))
            for name in filter(None, node.outputs):
                current[name] = index
                if name in given:
                    self.redefined = self.redefined or name
                given.add(name)
        return found

    @functools.cached_property
    def before(self) -> list[tuple[int, ...]]:
        return list(map(distinct, self.producers))

    @functools.cached_property
    def after(self) -> list[tuple[int, ...]]:
        return list(successors(dict(zip(indices(len(self.nodes)), self.before))).values())

    def _sort(self, before: Callable[[int], Iterable[int]]) -> None:
        every = indices(len(self.nodes))
        self.order = postorder(every, before)
        self.position = sorted(every, key=self.order.__getitem__)

    def order_by(self, sources: Mapping[int, Sequence[int]]) -> bool:
        """Set the running order from these sources of each node. Return whether it has no cycle."""
        if points_back(sources.items()):
            self.order = self.position = indices(len(self.nodes))
            return True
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

    def constant_names(self) -> Iterator[str]:
        """Yield the names that nodes give to stored tensors."""
        return (name for index in self._stored for name in self.nodes[index].outputs)

    def node_making(self, name: str) -> Node | None:
        """Return the node that makes the last value of a name."""
        return self.nodes[self.maker[name]] if name in self.maker else None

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
