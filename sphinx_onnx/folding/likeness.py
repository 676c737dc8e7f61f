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
from sphinx_onnx.operators.layout import constant_value
from sphinx_onnx.selection.parameters import could_be_weight, takes_weights

_SIZE_ATTRIBUTES = ("group", "hidden_size", "split", "num_heads", "K", "N")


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
        return tuple(map(hashable, value))
    if isinstance(value, float):
        return repr(value)
    return value.tobytes() if hasattr(value, "tobytes") else value  # type: ignore[no-any-return]


def _setting(tensor: Tensor) -> Hashable:
    """Rounds have weights of their own, but must agree on every other constant."""
    return None if could_be_weight(tensor) else tensor.digest


def _node_key(node: Node, graphs: dict[int, Hashable]) -> Hashable:
    tensor = constant_value(node)
    attributes = (
        [(tensor.dtype, tensor.shape, _setting(tensor))]
        if tensor
        else sorted((a.name, a.ref, hashable(a.value)) for a in node.attributes if not a.is_default)
    )
    inner = tuple((name, _graph_key(graph, graphs)) for name, graph in node.inner)
    return node.op, node.domain, tuple(attributes), inner, tuple(map(bool, node.outputs))


def _is_size_or_table(node: Node, attribute: Attribute) -> bool:
    is_list = isinstance(attribute.value, Sequence) and not isinstance(attribute.value, str)
    is_learned = node.domain == "ai.onnx.ml" and is_list
    return is_learned or (attribute.name in _SIZE_ATTRIBUTES and not attribute.is_default)


def _layer_key(layer: Layer) -> Hashable:
    """Return what rounds must agree on. The order of a layer's parts is the exporter's."""
    kind = layer.kind
    free = {*kind.sizes, *kind.settings}
    kept = [pair for pair in layer.facts.items() if pair[0] not in free]
    parts = sorted(repr(_layer_key(part.layer)) for part in layer.parts if part.layer)
    return kind.name, repr(kept), layer.pattern, *layer.apart, *parts


def _unit_key(unit: Unit) -> Hashable:
    return unit.moves or tuple(_layer_key(s.layer) if s.layer else s.op for s in unit.steps)


def _aspects(unit: Unit) -> dict[str, list[str]]:
    """Return what may differ between rounds, by the word for it."""
    found: dict[str, list[str]] = collections.defaultdict(list)
    for layer in (inner for outer in unit.layers for inner in outer.nested()):
        for name, word in (
            dict.fromkeys(layer.kind.sizes, "sizes") | {**layer.kind.settings}
        ).items():
            found[word].append(repr(layer.facts.get(name)))
    return {word: sorted(values) for word, values in found.items()}


def _plain_steps(steps: Iterable[Step]) -> Iterator[Step]:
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


def _graph_key(graph: Graph, graphs: dict[int, Hashable]) -> Hashable:
    if id(graph) not in graphs:
        values = Interner()
        steps: list[Hashable] = [tuple(values[name] for name in graph.inputs)]
        steps += ((values[n], t.dtype, t.shape, _setting(t)) for n, t in graph.weights.items())
        for node in graph.nodes:
            wires = tuple(values[name] for name in (*node.reads, *node.outputs))
            steps.append((_node_key(node, graphs), wires))
        graphs[id(graph)] = (*steps, tuple(values[name] for name in graph.outputs))
    return graphs[id(graph)]


@dataclass
class NodeSet:
    """A set of nodes in a canonical order, so that equal `form` means equal wiring."""

    nodes: list[int]
    form: tuple[Hashable, ...]
    entries: list[tuple[int | None, str]]  # values from outside, in order of first use
    exits: dict[tuple[int | None, str], tuple[int, int]]  # each value, as node position and output


class Likeness:
    """Rounds agree on their `loose` keys, which leave out sizes and the values of constants."""

    def __init__(
        self, wiring: Wiring, marks: Mapping[int, Hashable], units: Mapping[int, Unit]
    ) -> None:
        self.units = units
        self.wiring, self.flow = wiring, wiring.part.flow
        self._numbers = Interner()
        self.exact: dict[int, int] = {}
        self.loose: dict[int, int] = {}
        graphs: dict[int, Hashable] = {}
        self._derived: dict[int | None, int] = {}  # how each constant is worked out
        for index in (i for i in self.flow.order if i not in wiring.part.roles.varying):
            stored = ((p, self.flow.stored(p, name)) for p, name in self.flow.operands(index))
            sources = tuple((t.type, _setting(t)) if t else self._derived.get(p) for p, t in stored)
            self._derived[index] = self._numbers[_node_key(self.flow.nodes[index], graphs), sources]
        for index in wiring.part.shown:
            if unit := units.get(index):
                self.exact[index] = self._numbers[
                    _unit_key(unit), repr(_aspects(unit)), unit.factors
                ]
                self.loose[index] = self._numbers[_unit_key(unit), marks.get(index)]
                continue
            node = self.flow.nodes[index]
            exact, loose = self._operands(index)
            self.exact[index] = self._numbers[_node_key(node, graphs), exact]
            sized = [a for a in node.attributes if _is_size_or_table(node, a)]
            if sized:
                kept = tuple(a for a in node.attributes if not _is_size_or_table(node, a))
                node = dataclasses.replace(node, attributes=kept)
            names = tuple(a.name for a in sized)
            self.loose[index] = self._numbers[
                _node_key(node, graphs), names, loose, marks.get(index)
            ]

    def _operands(self, index: int) -> tuple[Hashable, Hashable]:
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
                is_setting = not takes_weights(self.flow.nodes[index], slot)
                exact.append(
                    (tensor.dtype, tensor.shape, tensor.digest if is_setting else _setting(tensor))
                )
                loose.append((tensor.dtype, len(tensor.shape), None))
            else:  # derived from weights
                dtype, shape = (found.dtype, found.shape or ()) if found else ("", ())
                exact.append((dtype, shape, self._derived.get(producer)))
                loose.append((dtype, len(shape), None))
        return tuple(exact), tuple(loose)

    def fingerprint(self, nodes: Iterable[int]) -> int:
        """A quick test: sets that differ here are not alike."""
        return self._numbers[tuple(sorted(map(self.loose.__getitem__, nodes)))]

    def canonical(self, members: Sequence[int]) -> NodeSet:
        links, inside = self.wiring.links, set(members)
        ancestry: dict[int | None, int] = {}
        for node in sorted(members, key=self.wiring.position.__getitem__):
            sources = tuple(ancestry.get(link.source, -1) for link in links[node])
            ancestry[node] = self._numbers[self.loose[node], sources]
        ends = [node for node in members if inside.isdisjoint(self.wiring.after[node])]
        ends.sort(key=ancestry.__getitem__)
        order = postorder(ends, lambda node: (s for s in self.wiring.before[node] if s in inside))
        exits: dict[tuple[int | None, str], tuple[int, int]] = {
            (node, name): (position, output)
            for position, node in enumerate(order)
            for output, name in enumerate(self.flow.nodes[node].outputs)
        }
        entries: dict[tuple[int | None, str], int] = {}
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
            first, *others = [_aspects(unit) for unit in units] or [{}]
            words |= {word: None for word in first if any(x[word] != first[word] for x in others)}
            spellings = set(map(_spelling, units))
            has_constants |= len(spellings) > len(dict(spellings))
            has_constants |= len({self.exact[node] for node in twins}) > 1
        shapes = {
            tuple(types.get(name) for n in each for name in nodes[n].inputs) for each in rounds
        }
        if has_constants and len(shapes) > 1:
            words["sizes"] = None
        return sorted(words, key="sizes".__ne__) or ["constants"] * has_constants
