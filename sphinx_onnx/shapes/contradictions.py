"""Find where a model's shapes speak against what its custom operators were declared to be."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from sphinx_onnx.model.graph import Graph, Node, Shape, Type
from sphinx_onnx.model.knowledge import Knowledge
from sphinx_onnx.operators.call import inferred_fact
from sphinx_onnx.operators.table import category
from sphinx_onnx.shapes import rules

Suspects = frozenset[tuple[str, str]]  # declared operators, by domain and name
_NEED_ONLY_SHAPES = ("linear", "attention", "normalization")  # to give their result's rank


class Contradiction(NamedTuple):
    suspects: Suspects
    node: Node
    given: tuple[Type, ...] = ()  # the inputs that it cannot run on
    results: tuple[Type, ...] = ()  # or else the inferred one and the stated one


def first_contradiction(stated: Graph, typed: Graph) -> Contradiction | None:
    """Stated shapes are no evidence in a file where they are wrong whatever is declared."""
    found = list(_all(stated, typed, {}, is_main=True))
    is_stale = any(each.results and not each.suspects for each in found)
    return next((x for x in found if x.suspects and not (is_stale and x.results)), None)


def _all(
    stated: Graph, typed: Graph, outer: Mapping[str, Suspects], is_main: bool
) -> Iterator[Contradiction]:
    """A value rests on the declarations behind it, back to a shape that the file confirms."""
    rests_on = dict(outer)
    for index in typed.running_order():
        node = typed.nodes[index]
        suspects: Suspects = frozenset([(node.domain, node.op)] if node.declared else ())
        suspects = suspects.union(*(rests_on.get(name, ()) for name in node.reads))
        for (_, before), (_, after) in zip(stated.nodes[index].inner, node.inner):
            handed = {name: rests_on.get(name, frozenset()) for name in node.captures}
            yield from _all(before, after, handed | dict.fromkeys(after.inputs, suspects), False)
            inside = (each for inner in after.nodes for each in inner.with_inner())
            suspects |= {(each.domain, each.op) for each in inside if each.declared}
        # A branch may be meant for other sizes.
        if suspects and (is_main or node.declared) and not node.inner and _misfits(node, typed):
            given = tuple(typed.types.get(name, Type()) for name in node.inputs if name)
            yield Contradiction(suspects, node, given)
        for name in filter(None, node.outputs):
            found, said = (graph.types.get(name, Type()) for graph in (typed, stated))
            if _differ(found.shape, said.shape):
                yield Contradiction(suspects, node, results=(found, said))
            is_confirmed = said.shape and None not in said.shape and said.shape == found.shape
            rests_on[name] = frozenset() if is_confirmed else suspects


def _misfits(node: Node, graph: Graph) -> bool:
    known = Knowledge()
    given = [
        inferred_fact(graph.types.get(name), graph.constants.get(name), known) if name else None
        for name in node.inputs
    ]
    results, fits = rules.apply(node, given, known, most_values=0)
    has_shapes = all(fact.type.shape is not None for fact in given if fact)
    needs_rank = node.declared and (category(node) in _NEED_ONLY_SHAPES or "Pool" in node.declared)
    return not fits or bool(needs_rank and has_shapes and results and results[0].type.shape is None)


def _differ(found: Shape | None, said: Shape | None) -> bool:
    """Some tools write an unknown rank as a scalar, and an unknown size as 0."""
    if found is None or not said:
        return False
    return len(found) != len(said) or any(
        isinstance(a, int) and isinstance(b, int) and b not in (0, a) for a, b in zip(found, said)
    )
