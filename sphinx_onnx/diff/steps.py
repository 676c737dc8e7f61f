"""Pair the layers of two graphs, however each of them is spelt in nodes."""

from collections.abc import Iterator, Sequence

from sphinx_onnx.diff.difference import GraphDiff
from sphinx_onnx.diff.matching import Evidence, Matcher
from sphinx_onnx.diff.sides import Side
from sphinx_onnx.folding.likeness import Interner
from sphinx_onnx.folding.units import JOINS
from sphinx_onnx.layers.net import Net, Step, Value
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


def _by_nodes(diff: GraphDiff, olds: list[Step], news: list[Step]) -> Iterator[tuple[int, int]]:
    """Yield the equal layers whose nodes are paired with each other."""
    places = {(step.op, *sorted(step.nodes)): b for b, step in enumerate(news)}
    for a, step in enumerate(olds):
        key = step.op, *sorted(diff.partners.get(node, -1) for node in step.nodes)
        layer = news[places[key]].layer if key in places else None
        if step.layer and layer and step.layer.facts == layer.facts:
            yield a, places.pop(key)


def pair_steps(diff: GraphDiff, nets: Sequence[Net]) -> dict[Step, Step]:
    olds, news = (sorted(net.steps, key=lambda step: step.last) for net in nets)
    numbers = Interner()
    sides = old, new = _side(nets[0], olds, numbers), _side(nets[1], news, numbers)
    ports = {old.results[a]: new.results[b] for a, b in diff.outputs.items()}
    given = dict(zip(diff.after.inputs, new.graph.inputs))
    for name, own in zip(diff.before.inputs, old.graph.inputs):
        if diff.values.get(name) in given:
            ports[old.given[own]] = new.given[given[diff.values[name]]]

    def matched(anchors: dict[int, int]) -> dict[int, int]:
        evidence = Evidence(sides, anchors)
        stages = [[evidence.both, evidence.up, evidence.down]]
        found = Matcher(evidence).match(stages, trusts_names=False)
        return {a: b for a, b in found.items() if a < len(olds)}

    def equals(partners: dict[int, int]) -> int:
        return sum(old.labels[a] == new.labels[b] for a, b in partners.items())

    # Paired nodes are a good guide, unless fusions have left few of them.
    partners = matched(ports | dict(_by_nodes(diff, olds, news)))
    if equals(partners) < min(len(olds), len(news)):
        partners = max(partners, matched(ports), key=equals)
    return {olds[a]: news[b] for a, b in partners.items()}
