"""Go through a model once, giving each value its type. Time is linear in the nodes."""

import collections
import dataclasses
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sphinx_onnx.model import sizes
from sphinx_onnx.model.graph import Graph, Node, Type
from sphinx_onnx.model.knowledge import Knowledge
from sphinx_onnx.model.sizes import Size
from sphinx_onnx.operators.call import Call, Fact, fact_of
from sphinx_onnx.shapes import rules
from sphinx_onnx.shapes.control import Inside, Typed, through_subgraphs
from sphinx_onnx.shapes.rounds import Counter
from sphinx_onnx.shapes.stored import Stored, without_stale

_NOTHING = Fact()
_DEEPEST_REPEATED = 3  # each level of loops multiplies the passes


class Inferred(NamedTuple):
    graph: Graph
    misfit: Node | None  # the first node that always runs, but cannot on these sizes


def infer(
    graph: Graph, inputs: Mapping[str, Type], values: Mapping[str, int], trusts: bool
) -> Inferred:
    """`values` are sizes by name. Unless it `trusts` them, the file's own shapes are left out."""
    declared = (graph.types.get(name, Type()).shape or () for name in graph.inputs)
    taken = {atom for shape in declared for size in shape for atom in sizes.atoms_in(size)}
    inference = _Inference(Stored(values, taken, trusts))
    given = [Fact(inputs.get(name, Type())) for name in graph.inputs]
    with np.errstate(all="ignore"):
        typed = inference.graph(graph, given, {}, Knowledge(), 0).graph
    if inference.stored.was_used and inference.stored.was_wrong:  # so the rest may be stale too
        return infer(graph, inputs, values, trusts=False)
    if inference.stored.was_used and (doubted := without_stale(graph, inputs)) is not graph:
        return infer(doubted, inputs, values, trusts)
    types = {**typed.types, **inputs}
    return Inferred(_linked(typed, types, typed.constants), inference.misfit)


def _linked(graph: Graph, types: Mapping[str, Type], constants: Mapping[str, Any]) -> Graph:
    """Let each subgraph see what is known of the values that it captures."""

    def inside(inner: Graph) -> Graph:
        free = inner.free_names()
        return _linked(
            inner,
            {name: types[name] for name in free if name in types} | dict(inner.types),
            {name: constants[name] for name in free if name in constants} | dict(inner.constants),
        )

    def linked(node: Node) -> Node:
        return dataclasses.replace(node, graphs=tuple((n, inside(g)) for n, g in node.graphs))

    nodes = tuple(linked(node) if node.graphs else node for node in graph.nodes)
    return dataclasses.replace(graph, nodes=nodes, types=types, constants=constants)


def _resolved(found: Type, known: Knowledge) -> Type:
    if found.inner:
        return Type(found.kind, found.dtype, None, _resolved(found.inner, known))
    if not (known.has_equalities and found.shape):
        return found
    shape = tuple(known.resolve(size) if isinstance(size, Size) else size for size in found.shape)
    return found if shape == found.shape else Type(found.kind, found.dtype, shape)


def _current(fact: Fact, known: Knowledge) -> Fact:
    if not known.has_equalities:
        return fact
    values = fact.values
    if values is not None and values.dtype == object:
        elements = [known.resolve(element) for element in values.ravel().tolist()]
        values = np.array(elements, object).reshape(values.shape)
    found = _resolved(fact.type, known)
    return fact if found is fact.type and values is fact.values else Fact(found, values, fact.items)


class _Rules:
    """Applies the rules to the nodes of one graph, and only once to equal nodes on equal facts."""

    def __init__(self, known: Knowledge) -> None:
        self._known = known
        self._plain: dict[Type, Fact] = {}
        # Keys go by identity, so each entry holds on to its operands.
        self._applied: dict[object, tuple[list[Fact], bool, object]] = {}

    def shared(self, fact: Fact) -> Fact:
        """Return one object for all facts that state the same type, and nothing else."""
        is_plain = fact.values is None and fact.items is None
        return self._plain.setdefault(fact.type, fact) if is_plain else fact

    def apply(self, node: Node, given: Sequence[Fact | None]) -> tuple[list[Fact], bool]:
        known = self._known
        form = node.op, node.domain, node.opset, node.function, id(node.attributes)
        key = known.lessons, form, tuple(map(bool, node.outputs)), *map(id, given)
        if found := self._applied.get(key):
            return found[:2]
        symbols = len(known.made)
        results, fits = rules.apply(node, [f and _current(f, known) for f in given], known)
        results = list(map(self.shared, results))
        if len(known.made) == symbols:  # or another node needs symbols of its own
            self._applied[key] = results, fits, given
        return results, fits


class _Inference:
    def __init__(self, stored: Stored) -> None:
        self.stored = stored
        self.misfit: Node | None = None
        self._calls: dict[object, Typed] = {}
        self._counter = Counter()

    def graph(
        self,
        graph: Graph,
        given: Sequence[Fact],
        outer: Mapping[str, Fact],
        known: Knowledge,
        depth: int,
    ) -> Typed:
        table = _Rules(known)
        own = {name: table.shared(fact_of(tensor)) for name, tensor in graph.weights.items()}
        facts: MutableMapping[str, Fact] = collections.ChainMap(own, outer) if outer else own  # type: ignore[arg-type]
        for position, name in enumerate(graph.inputs):
            fact = given[position] if position < len(given) else _NOTHING
            stated = graph.types.get(name) if depth else None
            own[name] = self._completed(fact, stated, known)
        nodes = list(graph.nodes)
        for index in graph.running_order():
            node = nodes[index]
            read = [facts.get(name, _NOTHING) if name else None for name in node.inputs]
            if node.inner:
                operands = [fact and _current(fact, known) for fact in read]
                nodes[index], results = self._enter(node, operands, facts, known, depth)
            else:
                results, fits = table.apply(node, read)
                if not (fits or depth or self.misfit):
                    self.misfit = node
            for name, fact in zip(node.outputs, results):
                stated = graph.types.get(name)
                if node.declared and stated and stated.dtype not in ("", fact.type.dtype):
                    fact = Fact(dataclasses.replace(fact.type, dtype=stated.dtype))
                own[name] = table.shared(self._completed(fact, stated, known)) if stated else fact
        own.pop("", None)
        distinct = {id(fact): fact for fact in own.values()}
        current = {key: _current(fact, known) for key, fact in distinct.items()}
        final = {name: current[id(fact)] for name, fact in own.items()}
        unknown = {id(fact) for fact in current.values() if fact.type == _NOTHING.type}
        typed = dataclasses.replace(
            graph,
            nodes=tuple(nodes),
            types={name: fact.type for name, fact in final.items() if id(fact) not in unknown},
            constants={
                name: tuple(fact.values.ravel().tolist())
                for name, fact in final.items()
                if fact.values is not None
            },
        )
        return Typed(typed, [_current(facts.get(name, _NOTHING), known) for name in graph.outputs])

    def _completed(self, fact: Fact, stated: Type | None, known: Knowledge) -> Fact:
        found = rules.with_symbols(fact.type, known)
        if stated:
            found = self.stored.completed(found, stated, known)
        return fact if found is fact.type else fact._replace(type=found)

    def _enter(
        self,
        node: Node,
        operands: Sequence[Fact | None],
        facts: Mapping[str, Fact],
        known: Knowledge,
        depth: int,
    ) -> tuple[Node, list[Fact]]:
        def enter(graph: Graph, given: Sequence[Fact]) -> Typed:
            return self.graph(graph, given, facts, known.copy(), depth + 1)

        body = node.body
        graphs: dict[str, Graph] = {}
        if body is not None:
            body, results = self._call(body, [fact or _NOTHING for fact in operands], known, depth)
        else:
            call = Call(node, operands, known)
            inside = Inside(enter, depth >= _DEEPEST_REPEATED, self._counter)
            graphs, results = through_subgraphs(call, inside)
        typed = tuple((name, graphs.get(name, graph)) for name, graph in node.graphs)
        results = [*results, *[_NOTHING] * (len(node.outputs) - len(results))]
        results = [self._completed(fact, None, known) for fact in results]
        return dataclasses.replace(node, graphs=typed, body=body), results

    def _call(self, body: Graph, given: Sequence[Fact], known: Knowledge, depth: int) -> Typed:
        """Equal calls share a typed body, unless it has unknown sizes of its own."""
        key = body, *((f.type, f.values is not None and tuple(f.values.flat)) for f in given)
        if key in self._calls:
            return self._calls[key]
        before = len(known.made)
        graph, results = self.graph(body, given, {}, known.copy(), depth + 1)
        typed = Typed(_linked(graph, graph.types, graph.constants), results)
        if len(known.made) == before and not any(fact.items for fact in given):
            self._calls[key] = typed
        return typed
