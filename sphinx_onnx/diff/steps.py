"""Pair the layers of two graphs, however each of them is spelt in nodes."""

from collections.abc import Iterator, Mapping, Sequence

from sphinx_onnx.diff.matching import Evidence, Matcher, Veto
from sphinx_onnx.diff.sides import Side
from sphinx_onnx.diff.skeleton import PairedNames, pair_layers
from sphinx_onnx.folding.likeness import Interner
from sphinx_onnx.folding.units import JOINS
from sphinx_onnx.layers.net import Net, Step, Trait, Value
from sphinx_onnx.model.graph import Attribute, Graph, Node

_SAME_WORK = {"Sum": "Add", "Flatten": "Reshape"}


def work_of(step: Step) -> tuple[str, str]:
    """Return what is the same for two spellings of one step."""
    return _SAME_WORK.get(step.op, step.op) or step.node.op, step.layer.type if step.layer else ""


def _side(net: Net, steps: Sequence[Step], numbers: Interner) -> Side:
    """Make a graph with a node for each step."""
    names: dict[Value, str] = {}

    def name(value: Value) -> str:
        return names.setdefault(value, str(len(names)))

    def node(step: Step) -> Node:
        facts = step.layer.facts.items() if step.layer else ()
        settings = tuple(Attribute(key, str(fact)) for key, fact in facts)
        inputs, outputs = tuple(map(name, step.data)), tuple(map(name, step.outputs))
        op = work_of(step)[0]
        if op in JOINS:  # as captures, the operands have no order
            return Node(op, (), outputs, captures=inputs)
        return Node(op, inputs, outputs, attributes=settings, slots=("",) * len(inputs))

    inputs, outputs = (
        tuple(name(net.values.get(port) or Value(port, None)) for port in ports)
        for ports in (net.flow.graph.inputs, net.flow.graph.outputs)
    )
    return Side(Graph("", tuple(map(node, steps)), inputs, outputs, {}, {}), {}, numbers)


def _by_nodes(
    nodes: Mapping[int, int], olds: list[Step], news: list[Step]
) -> Iterator[tuple[int, int]]:
    """Yield the equal layers whose nodes are paired with each other."""
    places = {(step.op, *sorted(step.nodes)): b for b, step in enumerate(news)}
    for a, step in enumerate(olds):
        key = step.op, *sorted(nodes.get(node, -1) for node in step.nodes)
        layer = news[places[key]].layer if key in places else None
        if step.layer and layer and step.layer.facts == layer.facts:
            yield a, places.pop(key)


def _holders(pairs: Mapping[Step, Step], olds: list[Step], news: list[Step]) -> dict[int, int]:
    """Pair the steps of one kind that these layers are, or are in."""
    left, right = (
        {x: k for k, step in enumerate(steps) if step.layer for x in step.layer.nested()}
        for steps in (olds, news)
    )
    found = ((left[a.layer], right[b.layer]) for a, b in pairs.items() if a.layer and b.layer)
    return {a: b for b, a in {b: a for a, b in found if olds[a].op == news[b].op}.items()}


def pair_steps(
    nets: Sequence[Net], names: PairedNames, nodes: Mapping[int, int]
) -> dict[Step, Step]:
    """Pair the steps of two graphs. `nodes` are paired nodes that may serve as a guide."""
    olds, news = (sorted(net.steps, key=lambda step: step.last) for net in nets)
    numbers = Interner()
    sides = old, new = _side(nets[0], olds, numbers), _side(nets[1], news, numbers)
    graphs = [net.flow.graph for net in nets]
    inputs = [dict(zip(g.inputs, s.graph.inputs)) for g, s in zip(graphs, sides)]
    outputs = [dict(zip(g.outputs, s.results)) for g, s in zip(graphs, sides)]
    ports = {old.given[inputs[0][a]]: new.given[inputs[1][b]] for a, b in names.inputs}
    ports |= {outputs[0][a]: outputs[1][b] for a, b in names.outputs}

    def matched(anchors: dict[int, int]) -> dict[int, int]:
        evidence = Evidence(sides, anchors)
        stages = [[evidence.both, evidence.up, evidence.down]]
        found = Matcher(evidence, {}).match(stages, trusts_names=False)
        return {a: b for a, b in found.items() if a < len(olds)}

    def equals(partners: dict[int, int]) -> int:
        return sum(old.labels[a] == new.labels[b] for a, b in partners.items())

    ports |= _holders(pair_layers(nets, names).sure, olds, news)
    # Paired nodes are a good guide, unless fusions have left few of them.
    taken = set(ports.values())
    partners = matched({a: b for a, b in _by_nodes(nodes, olds, news) if b not in taken} | ports)
    if equals(partners) < min(len(olds), len(news)):
        partners = max(partners, matched(ports), key=equals)
    return {olds[a]: news[b] for a, b in partners.items()}


def within_layers(pairs: Mapping[Step, Step]) -> Veto:
    """Return a test of whether two nodes may pair, which keeps paired layers together."""
    holders: tuple[dict[int, set[Step]], ...] = {}, {}
    # These pair only within their layer: it is a convolution, or one node on the other side.
    bound: tuple[set[int], ...] = set(), set()
    for pair in (pair for pair in pairs.items() if pair[0].layer and pair[0].op == pair[1].op):
        for side, step in enumerate(pair):
            if len(pair[1 - side].nodes) == 1 and len(step.nodes) > 2:
                bound[side].update(step.nodes)
            elif step.has(Trait.CONVOLUTION):
                bound[side].update(
                    part.nodes[0] for part in (step.layer.parts[:1] if step.layer else ())
                )
            for node in step.nodes:
                holders[side].setdefault(node, set()).add(pair[0])

    def may_pair(old: int, new: int) -> bool:
        ours, theirs = holders[0].get(old), holders[1].get(new)
        if ours and theirs:
            return not ours.isdisjoint(theirs)
        return old not in bound[0] and new not in bound[1]

    return may_pair
