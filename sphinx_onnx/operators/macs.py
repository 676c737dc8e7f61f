"""Count multiply-accumulates, as a polynomial in the sizes of the inputs."""

import collections
import functools
from collections.abc import Iterable
from dataclasses import dataclass, field

from sphinx_onnx.model import sizes
from sphinx_onnx.model.graph import Graph, Node
from sphinx_onnx.model.knowledge import Knowledge, Unknown
from sphinx_onnx.model.sizes import Extent, Size
from sphinx_onnx.operators.call import Call, Fact, axis_of, inferred_fact, require
from sphinx_onnx.operators.entry import UNKNOWN
from sphinx_onnx.operators.table import in_plain_order, operator_of

_TYPICAL_SIZE = 64  # stands for a symbol where counts are only ranked


@dataclass(frozen=True)
class Macs:
    count: Extent = 0
    uncounted: collections.Counter[str] = field(default_factory=collections.Counter)

    @property
    def exact(self) -> int | None:
        return None if self.uncounted or isinstance(self.count, Size) else self.count

    @functools.cached_property
    def rough(self) -> int:
        return typical(self.count)


_NONE = Macs()


def typical(value: Extent) -> int:
    """Return a size's value when each symbol has a middling one."""

    def of_atom(atom: sizes.Atom) -> int:
        if not atom.args:
            return _TYPICAL_SIZE
        first, second = map(typical, atom.args)
        if atom.kind == "floor":
            return max(1, first // max(1, second))
        return min(first, second) if atom.kind == "min" else max(first, second)

    found = sizes.replaced(value, of_atom) if isinstance(value, Size) else value
    assert not isinstance(found, Size)
    return int(found)


def total(counts: Iterable[Macs]) -> Macs:
    some = [macs for macs in counts if macs is not _NONE]
    if len(some) < 2:
        return some[0] if some else _NONE
    terms: list[sizes.Term] = []
    uncounted: collections.Counter[str] = collections.Counter()
    for macs in some:
        terms += sizes.terms_of(macs.count)
        if macs.uncounted:
            uncounted.update(macs.uncounted)
    return Macs(sizes.from_terms(terms), uncounted)


def _fact(graph: Graph, name: str, known: Knowledge) -> Fact:
    return inferred_fact(graph.types.get(name), graph.constants.get(name), known)


def call_in(graph: Graph, node: Node) -> Call:
    """Return a node as its operator's rules see it, once the graph's shapes are known."""
    known = Knowledge()
    names = in_plain_order(node, node.inputs)
    return Call(node, [_fact(graph, name, known) if name else None for name in names], known)


def count_node(node: Node, graph: Graph) -> Macs:
    if node.body is not None:
        return count_graph(node.body)
    entry = operator_of(node)
    try:
        require(not node.function)  # it calls itself
        if node.graphs and entry is not UNKNOWN:
            return _count_control_flow(call_in(graph, node))
        if entry.macs is None:
            return _NONE
        call = call_in(graph, node)
        results = [_fact(graph, name, call.known) for name in node.outputs[:1] if name]
        return _counted(
            entry.macs(call, Call(node, results, call.known).shape() if results else ())
        )
    except Unknown:
        return not_counted(node)


def not_counted(node: Node) -> Macs:
    return Macs(0, collections.Counter([node.op]))


def _counted(count: Extent) -> Macs:
    require(all(atom.kind not in ("data", "lost") for atom in sizes.atoms_in(count)))
    require(isinstance(count, Size) or count >= 0)
    return Macs(count)


def _count_control_flow(call: Call) -> Macs:
    bodies = {name: count_graph(graph) for name, graph in call.node.graphs}
    first, *others = bodies.values()
    if all(body == _NONE for body in bodies.values()):
        return _NONE
    if call.node.op != "If":
        rounds = _counted(_rounds(call)).count
        return Macs(first.count * rounds, first.uncounted) if rounds else _NONE
    if (condition := call.scalar(0)) is not None:
        return bodies.get("then_branch" if condition else "else_branch", _NONE)
    require(all(body == first for body in others))  # or the data decides
    return first


def _rounds(call: Call) -> Extent:
    if call.node.op == "Scan":
        scanned = call.whole("num_scan_inputs", least=1)
        require(scanned <= len(call.facts))
        shape = call.shape(len(call.facts) - scanned, least=1)
        if call.node.opset < 9:
            return sizes.product(shape[:2])
        return shape[axis_of((call.wholes("scan_input_axes", ()) or [0])[0], len(shape))]
    return call.some([call.node.graphs[0][1].rounds])[0]


def count_nodes(graph: Graph) -> list[Macs]:
    """Return each node's count. Equal nodes on values of equal types are counted once."""
    known: dict[object, Macs] = {}

    def count(node: Node) -> Macs:
        if node.graphs or node.function:
            return count_node(node, graph)
        if operator_of(node).macs is None:
            return _NONE
        names = (*node.inputs, *node.outputs)
        form = node.op, node.domain, node.opset, id(node.attributes), len(node.inputs)
        key = form, *[name and (graph.types.get(name), graph.constants.get(name)) for name in names]
        return known.get(key) or known.setdefault(key, count_node(node, graph))

    return list(map(count, graph.nodes))


def count_graph(graph: Graph) -> Macs:
    return total(count_nodes(graph))
