"""Shapes through If, Loop, Scan and SequenceMap."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

from sphinx_onnx.model.graph import Dim, Graph, Type
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.operators.call import Call, Fact, axis_of, require
from sphinx_onnx.operators.containers import either
from sphinx_onnx.shapes.rounds import NUMBER, TRUE, Counter


class Typed(NamedTuple):
    graph: Graph
    results: list[Fact]


class Inside(NamedTuple):
    """The way into a node's subgraphs."""

    enter: Callable[[Graph, Sequence[Fact]], Typed]
    is_deep: bool  # a body is entered only once for its types
    counter: Counter


BodyResults = tuple[dict[str, Graph], list[Fact]]
_MOST_PASSES = 3


def _common(first: Fact, second: Fact) -> Fact:
    return Fact(either(first.type, second.type) or Type())


def _vague(found: Type) -> Type:
    return Type(found.kind, found.dtype, None, found.inner and _vague(found.inner))


def _branches(call: Call, inside: Inside) -> BodyResults:
    typed = {name: inside.enter(graph, ()) for name, graph in call.node.graphs}
    require(typed.keys() == {"then_branch", "else_branch"})
    graphs = {name: each.graph for name, each in typed.items()}
    if (condition := call.scalar(0)) is not None:
        return graphs, typed["then_branch" if condition else "else_branch"].results
    results = map(_common, *(each.results for each in typed.values()))
    return graphs, [_decided_by_data(result, call) for result in results]


def _decided_by_data(fact: Fact, call: Call) -> Fact:
    found = fact.type
    shape = found.shape and tuple(call.known.fresh("data") if s is None else s for s in found.shape)
    return Fact(Type(found.kind, found.dtype, shape, found.inner))


def _settle(
    run: Callable[[list[Fact]], Typed], states: Sequence[Fact], first: int, is_deep: bool
) -> tuple[Typed, list[Fact]]:
    """Widen the carried values until a round keeps them. They start at the result `first`."""
    carried = [Fact(state.type) for state in states]
    for _ in range(0 if is_deep else _MOST_PASSES - 1):
        typed = run(carried)
        require(len(typed.results) >= first + len(carried))
        widened = list(map(_common, carried, typed.results[first:]))
        if widened == carried:
            return typed, carried
        carried = widened
    carried = [Fact(_vague(state.type)) for state in carried]
    return run(carried), carried


def _stacked(fact: Fact, rounds: Dim, axis: int = 0) -> Fact:
    if (shape := fact.type.shape) is None:
        return Fact(fact.type)
    axis = axis_of(axis, len(shape) + 1)
    return Fact(Type("tensor", fact.type.dtype, (*shape[:axis], rounds, *shape[axis:])))


def _loop(call: Call, inside: Inside) -> BodyResults:
    name, body = call.node.graphs[0]
    states = [call.fact(slot) for slot in range(2, len(call.facts))]
    # A round runs only while the condition is true.
    typed, carried = _settle(
        lambda c: inside.enter(body, [Fact(NUMBER), TRUE, *c]), states, 1, inside.is_deep
    )
    require(typed.results)
    rounds = inside.counter.rounds(
        call, typed.results[0], lambda graph, given: inside.enter(graph, given).results
    )
    rounds = call.known.fresh("data") if rounds is None else rounds
    stacked = (_stacked(result, rounds) for result in typed.results[1 + len(states) :])
    return {name: dataclasses.replace(typed.graph, rounds=rounds)}, [*carried, *stacked]


def _scan(call: Call, inside: Inside) -> BodyResults:
    name, body = call.node.graphs[0]
    count = len(call.facts) - call.whole("num_scan_inputs", least=1)
    require(call.node.opset >= 9 and count >= 0)  # the first version also ran over a batch
    axes = dict(enumerate(call.wholes("scan_input_axes", ()), count))
    slices = []
    rounds: Dim = None
    for slot in range(count, len(call.facts)):
        found = call.fact(slot).type
        if found.shape is not None:
            shape = list(found.shape)
            rounds = shape.pop(axis_of(axes.get(slot, 0), len(shape)))
            found = Type("tensor", found.dtype, tuple(shape))
        slices.append(Fact(found))
    states = [call.fact(slot) for slot in range(count)]
    typed, carried = _settle(lambda c: inside.enter(body, [*c, *slices]), states, 0, inside.is_deep)
    axes = dict(enumerate(call.wholes("scan_output_axes", ())))
    stacked = (_stacked(r, rounds, axes.get(k, 0)) for k, r in enumerate(typed.results[count:]))
    return {name: typed.graph}, [*carried, *stacked]


def _map(call: Call, inside: Inside) -> BodyResults:
    name, body = call.node.graphs[0]
    given = (call.fact(slot).type for slot in range(len(call.facts)))
    typed = inside.enter(
        body, [Fact(t.inner or Type() if t.kind == "sequence" else t) for t in given]
    )
    items = (result.type.as_stated for result in typed.results)
    return {name: typed.graph}, [Fact(Type("sequence", inner=item)) for item in items]


_RULES = {"If": _branches, "Loop": _loop, "Scan": _scan, "SequenceMap": _map}


def through_subgraphs(call: Call, inside: Inside) -> BodyResults:
    """Return the typed subgraphs and the results."""
    try:
        require(not call.node.domain and call.node.op in _RULES)
        return _RULES[call.node.op](call, inside)
    except Unknown:
        return {}, []
