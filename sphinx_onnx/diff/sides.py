"""One graph of a comparison, as items whose keys do not depend on names or on node order."""

import functools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from sphinx_onnx.folding.likeness import Interner, hashable
from sphinx_onnx.model.graph import Graph, Node, Tensor
from sphinx_onnx.operators.table import operator_of, plain_name
from sphinx_onnx.selection.analysed import analyse
from sphinx_onnx.selection.parameters import could_be_weight

CAPTURE = -1  # the slot of every captured value, as their order means nothing


class Wire(NamedTuple):
    """A value between two items, as one of them sees it."""

    other: int
    slot: int  # of the reader
    output: int  # of the producer


def _without_weights(value: Any) -> Hashable:
    if isinstance(value, Tensor) and could_be_weight(value):
        return value.dtype, value.shape
    return hashable(value)


def _own_key(node: Node) -> Hashable:
    """Return what identifies a node's work, leaving out names and the values of weights."""
    settings = sorted(
        (a.name, a.ref, _without_weights(a.value)) for a in node.attributes if not a.is_default
    )
    inner = sorted((name, *sorted(n.op for n in graph.nodes)) for name, graph in node.graphs)
    return node.op, node.domain, node.function, tuple(settings), tuple(inner)


class Side:
    """One graph of a comparison, as numbered items with the wires between them.

    The items are the nodes, then the values that the graph is given, then its outputs.
    """

    def __init__(self, graph: Graph, outer: Mapping[str, Tensor | None], numbers: Interner) -> None:
        self.graph, self.nodes = graph, graph.nodes
        self.analysis = analyse(graph, {name: t for name, t in outer.items() if t})
        self.flow = flow = self.analysis.flow
        operands = [list(flow.operands(index)) for index in range(len(self.nodes))]
        results = [(flow.maker.get(name), name) for name in graph.outputs]
        free = (n for row in (*operands, results) for p, n in row if p is None and flow.is_fed(n))
        given = dict.fromkeys((*graph.inputs, *free))
        self.given = {name: len(self.nodes) + position for position, name in enumerate(given)}
        first_result = len(self.nodes) + len(given)
        self.results = range(first_result, first_result + len(results))
        operands += [[] for _ in given] + [[result] for result in results]
        self.operands = operands
        self.sources: list[list[Wire]] = [[] for _ in operands]
        self.readers: list[list[Wire]] = [[] for _ in operands]
        for item, row in enumerate(operands):
            inputs = len(self.nodes[item].inputs) if item < len(self.nodes) else 1
            is_ordered = item >= len(self.nodes) or not operator_of(self.nodes[item]).commutes
            for position, (producer, name) in enumerate(row):
                if source := self.origin(producer, name):
                    slot = position * is_ordered if position < inputs else CAPTURE
                    self.sources[item].append(Wire(source[0], slot, source[1]))
                    self.readers[source[0]].append(Wire(item, slot, source[1]))
        self.ops = [numbers[node.op, node.domain] for node in self.nodes]
        self.families = [numbers[plain_name(node) or node.op] for node in self.nodes]
        self.labels: list[int] = []  # all but the values of weights
        self.sizes: list[int] = []  # the shape of the largest weight
        self.weights: list[int | None] = []  # those values, where known
        for index, node in enumerate(self.nodes):
            stored = [
                (slot * (not operator_of(node).commutes), tensor)
                for slot, (producer, name) in enumerate(operands[index][: len(node.inputs)])
                if producer is None and (tensor := flow.stored(None, name))
            ]
            constants = tuple((slot, _without_weights(tensor)) for slot, tensor in stored)
            self.labels.append(numbers[_own_key(node), constants])
            self.sizes.append(numbers[max(((t.size, t.shape) for _, t in stored), default=None)])
            values = (*(tensor for _, tensor in stored), *(a.value for a in node.attributes))
            digests = tuple(v.digest for v in values if isinstance(v, Tensor) and v.digest)
            self.weights.append(numbers[self.labels[-1], digests] if digests else None)

    def origin(self, producer: int | None, name: str) -> tuple[int, int] | None:
        """Return the item and the output that make a value; None if it is stored or omitted."""
        if producer is not None:
            return producer, self.nodes[producer].outputs.index(name)
        return (self.given[name], 0) if name in self.given else None

    @functools.cached_property
    def names(self) -> list[str]:
        return [node.name or "".join(node.outputs[:1]) for node in self.nodes]

    def hashes(self, labels: Sequence[int], anchors: Mapping[int, int], forward: bool) -> list[int]:
        """Hash each node's label with all that lies before it or, unless `forward`, after it."""
        wires = self.sources if forward else self.readers
        found = [anchors.get(item, 0) for item in range(len(self.operands))]
        for index in self.flow.order if forward else reversed(self.flow.order):
            near = sorted((w.slot, w.output, found[w.other]) for w in wires[index])
            found[index] = hash((labels[index], *near))
        return found
