"""When two nodes, or two sets of nodes, do the same thing."""

import collections
import dataclasses
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sphinx_onnx.folding.blocks import Wiring
from sphinx_onnx.folding.units import Unit
from sphinx_onnx.layers.net import Layer, Step
from sphinx_onnx.model.graph import Attribute, Graph, Node, Tensor
from sphinx_onnx.model.walks import postorder
from sphinx_onnx.operators import table
from sphinx_onnx.operators.layout import constant_value
from sphinx_onnx.selection.parameters import could_be_weight

_SIZE_ATTRIBUTES = ("group", "hidden_size", "split", "num_heads", "K", "N")
_Output = tuple[int | None, str]  # its source and its name


class Interner(dict[Hashable, int]):
    """Numbers each distinct key, in order of first sight."""

    def __missing__(self, key: Hashable) -> int:
        self[key] = len(self)
        return self[key]


def hashable(value: Any) -> Hashable:
    """Make an attribute value comparable, NaN with itself included."""
    if isinstance(value, Tensor):
        return value.dtype, value.shape, value.digest
    if isinstance(value, tuple):
        is_plain = {str, bytes, int}.issuperset(map(type, value))  # a forest has a million modes
        return value if is_plain else tuple(map(hashable, value))
    if isinstance(value, float):
        return repr(value)
    return value.tobytes() if hasattr(value, "tobytes") else value  # type: ignore[no-any-return]


def _setting(tensor: Tensor) -> Hashable:
    """Return a constant's digest, or None for a weight, which may differ between rounds."""
    return None if could_be_weight(tensor) else tensor.digest


def _node_key(node: Node, graphs: dict[Graph, Hashable]) -> Hashable:
    """Return a key that is equal for nodes with the same operator, attributes and subgraphs.

    `graphs` caches the keys of subgraphs.
    """
    tensor = constant_value(node)
    given = ((a.name, a.ref, hashable(a.value)) for a in node.attributes if not a.is_default)
    attributes = [(tensor.dtype, tensor.shape, _setting(tensor))] if tensor else sorted(given)
    inner = tuple((name, _graph_key(graph, graphs)) for name, graph in node.inner)
    return node.op, node.domain, tuple(attributes), inner, tuple(map(bool, node.outputs))


def _is_size_or_table(node: Node, attribute: Attribute) -> bool:
    """Tell whether an attribute may differ between rounds: a size, or an estimator's numbers."""
    is_list = isinstance(attribute.value, Sequence) and not isinstance(attribute.value, str)
    is_learned = node.domain == "ai.onnx.ml" and is_list
    return is_learned or (attribute.name in _SIZE_ATTRIBUTES and not attribute.is_default)


def _layer_key(layer: Layer) -> Hashable:
    """Return what a layer must agree on in all rounds. The order of its parts does not count."""
    kind = layer.kind
    free = {*kind.sizes, *kind.settings}
    kept = [pair for pair in layer.facts.items() if pair[0] not in free]
    parts = sorted(repr(_layer_key(part.layer)) for part in layer.parts if part.layer)
    return kind.name, repr(kept), layer.pattern, *layer.apart, *parts


def _unit_key(unit: Unit) -> Hashable:
    """Return what a unit must agree on in all rounds."""
    return unit.moves or tuple(_layer_key(s.layer) if s.layer else s.op for s in unit.steps)


def _form(steps: Iterable[Step]) -> tuple[Hashable, ...]:
    """Return a quick key that is equal only for steps with the same key and the same aspects."""
    return tuple(
        [
            (x.kind, id(x.facts), x.pattern, *x.apart, _form(x.parts)) if (x := s.layer) else s.op
            for s in steps
        ]
    )


def _aspects(unit: Unit) -> dict[str, list[str]]:
    """Return the facts of a unit that may differ between rounds, under a word such as "sizes"."""
    found: dict[str, list[str]] = collections.defaultdict(list)
    for layer in (inner for outer in unit.layers for inner in outer.nested()):
        words = {**dict.fromkeys(layer.kind.sizes, "sizes"), **layer.kind.settings}
        for name, word in words.items():
            found[word].append(repr(layer.facts.get(name)))
    return {word: sorted(values) for word, values in found.items()}


def _plain_steps(steps: Iterable[Step]) -> Iterator[Step]:
    """Yield the steps, with each layer replaced by its operators."""
    for step in steps:
        yield from _plain_steps(step.layer.parts) if step.layer else [step]


def _spelling(unit: Unit) -> tuple[Hashable, Hashable]:
    """Return a unit's operators, and all their settings, which its facts may not cover."""
    steps = list(_plain_steps([*unit.steps, *unit.glue]))
    settings = []
    for step in steps:
        attributes = [(a.name, hashable(a.value)) for a in step.node.attributes if not a.is_default]
        is_whole = (v for v in step.inputs if v.type and v.type.dtype == "int64" and v.is_fixed)
        scalars = [value.scalar for value in step.inputs if not value.shape]
        settings.append(repr((step.op, sorted(attributes), scalars, [v.numbers for v in is_whole])))
    return tuple(sorted(step.node.op for step in steps)), tuple(sorted(settings))


def _graph_key(graph: Graph, graphs: dict[Graph, Hashable]) -> Hashable:
    """Return a key that is equal for graphs that differ only in names and weight values."""
    if graph not in graphs:
        values = Interner()
        steps: list[Hashable] = [tuple(values[name] for name in graph.inputs)]
        steps += ((values[n], t.dtype, t.shape, _setting(t)) for n, t in graph.weights.items())
        for node in graph.nodes:
            wires = tuple(values[name] for name in (*node.reads, *node.outputs))
            steps.append((_node_key(node, graphs), wires))
        graphs[graph] = (*steps, tuple(values[name] for name in graph.outputs))
    return graphs[graph]


@dataclass
class NodeSet:
    """A set of nodes in a canonical order, so that equal `form` means equal wiring."""

    nodes: list[int]
    form: tuple[Hashable, ...]
    entries: list[_Output]  # values from outside, in order of first use
    exits: dict[_Output, tuple[int, int]]  # each value, as node position and output


class Likeness:
    """Numbers each node, so that equal numbers mean nodes that do the same thing.

    Rounds must agree on `loose`, which leaves out sizes and the values of constants, and includes
    `marks`. `exact` leaves out only the values of weights.
    """

    def __init__(
        self, wiring: Wiring, marks: Mapping[int, Hashable], units: Mapping[int, Unit]
    ) -> None:
        self.units = units
        self.wiring, self.flow = wiring, wiring.part.flow
        self._numbers = Interner()
        self.exact = [-1] * len(self.flow.nodes)  # by node, for those that are shown
        self.loose = [-1] * len(self.flow.nodes)
        graphs: dict[Graph, Hashable] = {}
        self._derived: dict[int | None, int] = {}  # how each constant is worked out
        for index in (i for i in self.flow.order if i not in wiring.part.roles.varying):
            stored = ((p, self.flow.stored(p, name)) for p, name in self.flow.operands(index))
            sources = tuple((t.type, _setting(t)) if t else self._derived.get(p) for p, t in stored)
            self._derived[index] = self._numbers[_node_key(self.flow.nodes[index], graphs), sources]
        described: dict[Hashable, tuple[Hashable, str]] = {}
        for index in wiring.part.shown:
            if unit := units.get(index):
                if (form := (unit.moves, _form(unit.steps))) not in described:
                    described[form] = _unit_key(unit), repr(_aspects(unit))
                key, aspects = described[form]
                self.exact[index] = self._numbers[key, aspects, unit.factors]
                self.loose[index] = self._numbers[key, marks.get(index)]
                continue
            node = self.flow.nodes[index]
            exact, loose = self._operands(index)
            key = _node_key(node, graphs)
            self.exact[index] = self._numbers[key, exact]
            if sized := tuple(a.name for a in node.attributes if _is_size_or_table(node, a)):
                kept = tuple(a for a in node.attributes if a.name not in sized)
                key = _node_key(dataclasses.replace(node, attributes=kept), graphs)
            self.loose[index] = self._numbers[key, sized, loose, marks.get(index)]

    def _operands(self, index: int) -> tuple[Hashable, Hashable]:
        """Return the exact and the loose key of a node's operands."""
        part = self.wiring.part
        linked = {link.slot for link in part.links[index] if link.via != "shape"}
        exact: list[Hashable] = []
        loose: list[Hashable] = []
        for slot, (producer, name) in enumerate(self.flow.operands(index)):
            tensor = self.flow.stored(producer, name)
            found = part.graph.types.get(name)
            if slot in linked or not name or producer in part.roles.varying:
                kind = "linked" if slot in linked else "computed" if name else "omitted"
                exact.append(kind)
                loose.append(kind)
            elif tensor:
                is_weight = table.operator_of(self.flow.nodes[index]).takes_weights(slot)
                values = _setting(tensor) if is_weight else tensor.digest
                exact.append((tensor.dtype, tensor.shape, values))
                loose.append((tensor.dtype, len(tensor.shape), None))
            else:  # derived from weights
                dtype, shape = (found.dtype, found.shape or ()) if found else ("", ())
                exact.append((dtype, shape, self._derived.get(producer)))
                loose.append((dtype, len(shape), None))
        return tuple(exact), tuple(loose)

    def fingerprint(self, nodes: Iterable[int]) -> int:
        """Return a number for a set of nodes, whatever their wiring. Alike sets have the same."""
        return self._numbers[tuple(sorted(map(self.loose.__getitem__, nodes)))]

    def canonical(self, members: Sequence[int]) -> NodeSet:
        """Order some nodes by their wiring alone, so that two sets can be compared node by node."""
        links, inside = self.wiring.links, set(members)
        ancestry: dict[int | None, int] = {}
        for node in self.flow.in_order(members):
            sources = tuple(ancestry.get(link.source, -1) for link in links[node])
            ancestry[node] = self._numbers[self.loose[node], sources]
        ends = [node for node in members if inside.isdisjoint(self.wiring.after[node])]
        ends.sort(key=ancestry.__getitem__)
        order = postorder(ends, lambda node: (s for s in self.wiring.before[node] if s in inside))
        exits: dict[_Output, tuple[int, int]] = {
            (node, name): (position, output)
            for position, node in enumerate(order)
            for output, name in enumerate(self.flow.nodes[node].outputs)
        }
        entries: dict[_Output, int] = {}
        form = []
        for node in order:
            wires = (
                (link.slot, exits.get(link[:2]) or entries.setdefault(link[:2], len(entries)))
                for link in links[node]
                if link.via != "shape" or link.source in inside
            )
            form.append((self.loose[node], *wires))
        return NodeSet(order, tuple(form), list(entries), exits)

    def varying(self, rounds: Sequence[Sequence[int]]) -> list[str]:
        """Name what differs between rounds that are alike, each in canonical order."""
        types, nodes = self.flow.graph.types, self.flow.nodes
        words: dict[str, None] = {}
        has_constants = False
        for twins in zip(*rounds):
            units = [self.units[node] for node in twins if node in self.units]
            unlike = {self.exact[node]: self.units[node] for node in twins if node in self.units}
            first, *others = [_aspects(unit) for unit in unlike.values()] or [{}]
            words |= {word: None for word in first if any(x[word] != first[word] for x in others)}
            spellings = set(map(_spelling, units))
            has_constants |= len(spellings) > len(dict(spellings))
            has_constants |= len({self.exact[node] for node in twins}) > 1
        shapes = {tuple(types.get(x) for n in each for x in nodes[n].inputs) for each in rounds}
        if has_constants and len(shapes) > 1:
            words["sizes"] = None
        return sorted(words, key="sizes".__ne__) or ["constants"] * has_constants
