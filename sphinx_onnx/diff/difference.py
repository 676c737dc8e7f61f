"""Compare two models: their graphs, subgraphs and functions, and what lies around them."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sphinx_onnx.diff.edits import Edit, Port, attribute_edits, same_value
from sphinx_onnx.diff.forests import as_forests
from sphinx_onnx.diff.matching import Evidence
from sphinx_onnx.diff.pairing import Attempt, best_pairing
from sphinx_onnx.diff.sides import Side
from sphinx_onnx.diff.skeleton import PairedNames
from sphinx_onnx.folding.likeness import Interner
from sphinx_onnx.model.graph import Graph, Model, Node, Tensor, Type

NO_GRAPH = Graph("", (), (), (), {}, {})
_Outer = tuple[Mapping[str, Tensor | None], Mapping[str, Tensor | None]]


class NodeDiff(NamedTuple):
    """One added, removed or changed node: its reference and itself, on each side that has it."""

    old_ref: str | None
    new_ref: str | None
    old: Node | None
    new: Node | None
    edits: Sequence[Edit] = ()


@dataclass(eq=False)
class GraphDiff:
    """The pairing of two graphs' nodes, and the edits to the paired ones.

    Nodes are positions. `partners`, `edits` and `inner` are keyed by those of `before`.
    """

    before: Graph
    after: Graph
    partners: dict[int, int]
    edits: dict[int, list[Edit]]
    values: dict[str, str]  # names in `before` to those of the same values in `after`
    outputs: dict[int, int]
    rerouted: dict[int, list[Edit]]  # outputs that another value fills
    inner: dict[int, dict[str, GraphDiff]] = field(default_factory=dict)
    names_count: bool = False  # callers know its inputs and outputs by name

    @property
    def removed(self) -> list[int]:
        return [index for index in range(len(self.before.nodes)) if index not in self.partners]

    @property
    def added(self) -> list[int]:
        paired = set(self.partners.values())
        return [index for index in range(len(self.after.nodes)) if index not in paired]

    @property
    def ports(self) -> PairedNames:
        inputs = [(name, self.values[name]) for name in self.before.inputs if name in self.values]
        outputs = [(self.before.outputs[a], self.after.outputs[b]) for a, b in self.outputs.items()]
        return PairedNames([pair for pair in inputs if pair[1] in self.after.inputs], outputs)

    def reversed(self) -> GraphDiff:
        def turned(edits: list[Edit]) -> list[Edit]:
            return [edit.reversed() for edit in edits]

        return GraphDiff(
            self.after,
            self.before,
            {b: a for a, b in self.partners.items()},
            {self.partners[a]: turned(edits) for a, edits in self.edits.items()},
            {new: old for old, new in self.values.items()},
            {b: a for a, b in self.outputs.items()},
            {self.outputs[a]: turned(edits) for a, edits in self.rerouted.items()},
            {
                self.partners[a]: {name: diff.reversed() for name, diff in graphs.items()}
                for a, graphs in self.inner.items()
            },
            self.names_count,
        )

    def items(self, old_prefix: str = "", new_prefix: str = "") -> Iterator[NodeDiff]:
        """Yield each added, removed or changed node, those in subgraphs too."""
        for a, old in enumerate(self.before.nodes):
            if a not in self.partners:
                walked = with_inner(old, f"{old_prefix}{a}")
                yield from (NodeDiff(ref, None, node, None) for ref, node in walked)
                continue
            b = self.partners[a]
            old_ref, new_ref = f"{old_prefix}{a}", f"{new_prefix}{b}"
            if a in self.edits:
                yield NodeDiff(old_ref, new_ref, old, self.after.nodes[b], self.edits[a])
            for name, diff in self.inner.get(a, {}).items():
                yield from diff.items(f"{old_ref}/{name}/", f"{new_ref}/{name}/")
        for b in self.added:
            walked = with_inner(self.after.nodes[b], f"{new_prefix}{b}")
            yield from (NodeDiff(None, ref, None, node) for ref, node in walked)

    def port_edits(self) -> Iterator[Edit]:
        """Yield the inputs and outputs that came, went, or have another name, type or source."""
        before, after = self.before, self.after
        ports: dict[Port, list[tuple[str, str | None]]] = {
            "input": [(n, self.values.get(n)) for n in before.inputs],
            "output": [
                (name, after.outputs[self.outputs[k]] if k in self.outputs else None)
                for k, name in enumerate(before.outputs)
            ],
        }
        for (kind, pairs), news in zip(ports.items(), (after.inputs, after.outputs)):
            places = {name: place for place, name in enumerate(news)}
            is_complete = all(new is not None for _, new in pairs)
            kept = [new for _, new in pairs if new is not None]
            # The removal of one port is not also a move of each that follows it.
            expected = range(len(kept)) if is_complete else sorted(map(places.__getitem__, kept))
            moved = {new for new, place in zip(kept, expected) if news[place] != new}
            for place, (old, new) in enumerate(pairs):
                if new is None:
                    yield Edit("removed port", old, before.types.get(old), None, kind)
                    continue
                if old != new and self.names_count:
                    yield Edit("renamed port", new, old, new, kind)
                types = before.types.get(old), after.types.get(new)
                if _differ(*types, kind):
                    yield Edit("type", new, *types, kind)
                if new in moved:
                    yield Edit("moved port", new, place, places[new], kind)
            for name in sorted(places.keys() - kept, key=places.__getitem__):
                yield Edit("added port", name, None, after.types.get(name), kind)
        for position in self.rerouted:
            yield Edit("source", after.outputs[self.outputs[position]], port="output")


def _differ(old: Type | None, new: Type | None, port: Port) -> bool:
    """Tell whether an input's or an output's type has changed.

    What is unknown is no change, except that an input's unknown size takes any number.
    """
    old, new = ((found or Type()).as_stated for found in (old, new))
    if old.kind != new.kind or (old.dtype and new.dtype and old.dtype != new.dtype):
        return True
    if old.inner or new.inner:
        return _differ(old.inner, new.inner, port)
    if old.shape is None or new.shape is None:
        return port == "input" and old.shape != new.shape
    unlike = [{a, b} for a, b in zip(old.shape, new.shape) if a != b]
    return len(old.shape) != len(new.shape) or any(
        None not in pair or (port == "input" and int in map(type, pair)) for pair in unlike
    )


def with_inner(node: Node, ref: str) -> Iterator[tuple[str, Node]]:
    """Yield a node and all those in its subgraphs, each after its reference."""
    yield ref, node
    for name, graph in node.graphs:
        yield from ((inner, found) for inner, found, _ in graph.walk(f"{ref}/{name}/"))


def _paired_ports(
    old: Sequence[str], new: Sequence[str], by_name: bool, apart: Container[str] = ()
) -> dict[int, int]:
    """Pair the positions of two lists of inputs or outputs: `by_name` first, the rest in order.

    Names in `apart` are never paired by order.
    """
    places = {name: k for k, name in reversed(list(enumerate(new)))} if by_name else {}
    named = {k: places.pop(name) for k, name in enumerate(old) if name in places}
    spare = sorted(set(range(len(new))) - set(named.values()))
    rest = (k for k in range(len(old)) if k not in named and old[k] not in apart)
    return named | dict(zip(rest, (k for k in spare if new[k] not in apart)))


def compare_graphs(
    before: Graph,
    after: Graph,
    by_name: bool = False,
    outer: _Outer = ({}, {}),
    captured: Mapping[str, str] | None = None,
) -> GraphDiff:
    """Pair the nodes of two graphs and find their edits.

    With `by_name`, inputs and outputs pair by name first. For subgraphs, `outer` holds each side's
    captured weights, and `captured` pairs the names of the outer values.
    """
    numbers = Interner()
    sides = old, new = Side(before, outer[0], numbers), Side(after, outer[1], numbers)
    free = {
        item: new.given[other]
        for name, item in old.given.items()
        if name not in before.inputs
        and (other := name if captured is None else captured.get(name)) in new.given
        and other not in after.inputs
    }
    defaults = {*before.defaults, *after.defaults}
    inputs = _paired_ports(before.inputs, after.inputs, by_name, defaults)
    outputs = _paired_ports(before.outputs, after.outputs, by_name)
    given = [(before.inputs[a], after.inputs[b]) for a, b in inputs.items()]
    made = [(before.outputs[a], after.outputs[b]) for a, b in outputs.items()]
    anchors = {old.given[a]: new.given[b] for a, b in given}
    anchors |= free | {old.results[a]: new.results[b] for a, b in outputs.items()}
    diff = _complete(best_pairing(Evidence(sides, anchors), PairedNames(given, made)))
    diff.names_count = by_name
    return diff


def _complete(attempt: Attempt) -> GraphDiff:
    """Turn a pairing into a `GraphDiff`, comparing the subgraphs of the paired nodes."""
    _, pairing, edits, rerouted = attempt
    old, new = pairing.sides
    found = pairing.partners
    partners = {a: found[a] for a in range(len(old.nodes)) if a in found}
    names = {item: name for name, item in new.given.items()}
    values = {name: names[found[item]] for name, item in old.given.items() if item in found}
    for a, b in partners.items():
        values.update(filter(all, zip(old.nodes[a].outputs, new.nodes[b].outputs)))
    outputs = {
        k: found[item] - new.results.start for k, item in enumerate(old.results) if item in found
    }
    edits = {a: as_forests(old.nodes[a], new.nodes[found[a]], each) for a, each in edits.items()}
    diff = GraphDiff(old.graph, new.graph, partners, edits, values, outputs, rerouted)
    for a, b in partners.items():
        olds, news = dict(old.nodes[a].graphs), dict(new.nodes[b].graphs)
        for name in olds | news:
            stored = _stored_captures(old, a), _stored_captures(new, b)
            graphs = olds.get(name, NO_GRAPH), news.get(name, NO_GRAPH)
            inner = compare_graphs(*graphs, False, stored, _captures(diff, old, new, a, b))
            diff.inner.setdefault(a, {})[name] = inner
            if any(edit.kind != "type" for edit in inner.port_edits()):
                edits.setdefault(a, []).append(Edit("subgraph", name))
    return diff


def _stored_captures(side: Side, index: int) -> dict[str, Tensor | None]:
    """Return the initializers that a node and its subgraphs read, by name.

    A Constant is left out, since it is compared where it stands.
    """
    return {
        name: side.flow.stored(None, name) for made, name in side.operands[index] if made is None
    }


def _captures(diff: GraphDiff, old: Side, new: Side, a: int, b: int) -> dict[str, str]:
    """Pair the captured values, through a node that was put in or taken out too."""
    olds, news = old.nodes[a].captures, new.nodes[b].captures
    paired = {name: diff.values[name] for name in olds if diff.values.get(name) in news}
    kept = set(diff.values.values())
    spare = [name for name in news if name not in paired.values() and new.flow.is_fed(name)]
    for name in olds:
        if name not in paired and old.flow.is_fed(name):
            is_removed = name in old.flow.maker and name not in diff.values
            fits = [n for n in spare if is_removed or (n in new.flow.maker and n not in kept)]
            if fits:
                paired[name] = fits[0]
                spare.remove(fits[0])
    return paired


@dataclass(eq=False)
class Difference:
    """Two models, with the diffs of their main graphs and of their functions."""

    before: Model
    after: Model
    graph: GraphDiff
    functions: dict[str, GraphDiff]  # those of either model

    def reversed(self) -> Difference:
        functions = {name: diff.reversed() for name, diff in self.functions.items()}
        return Difference(self.after, self.before, self.graph.reversed(), functions)

    def model_edits(self) -> Iterator[Edit]:
        """Yield what differs outside the nodes."""
        yield from self.graph.port_edits()
        olds, news = dict(self.before.opsets), dict(self.after.opsets)
        for domain in _telling_domains(self.before, self.after):
            if olds.get(domain) != news.get(domain):
                yield Edit("opset", domain, olds.get(domain), news.get(domain))
        functions = {function.name: function for function in self.after.functions}
        for old in self.before.functions:
            if not (new := functions.get(old.name)):
                continue
            edits = list(attribute_edits(old.attributes, new.attributes))
            defaults = [edit for edit in edits if edit.old and edit.new]
            for edit in defaults:
                yield edit._replace(kind="function default", name=f"{old.name}, {edit.name}")
            if (
                len(defaults) < len(edits)
                or any(new.opsets.get(domain, v) != v for domain, v in old.opsets.items())
                or any(e.kind != "type" for e in self.functions[old.name].port_edits())
            ):
                yield Edit("function", old.name)
        if self.after.ir_version > self.before.ir_version:
            yield Edit("ir version", "", self.before.ir_version, self.after.ir_version)
        had, has = set(self.graph.before.defaults), set(self.graph.after.defaults)
        yield from (Edit("removed default", name) for name in sorted(had - has))
        yield from (Edit("added default", name) for name in sorted(has - had))
        before, after = _unused(self.graph.before), _unused(self.graph.after)
        if len(before) != len(after) or not all(map(same_value, before, after)):
            yield Edit("unused", "", len(before), len(after))


def _telling_domains(*models: Model) -> list[str]:
    """A file that onnxruntime wrote imports all that it knows, so only those in use count."""
    imported = list(dict.fromkeys(domain for model in models for domain, _ in model.opsets))
    if "com.microsoft.experimental" not in imported:  # which no exporter imports
        return imported
    graphs = [m.graph for m in models] + [f.graph for m in models for f in m.functions]
    used = {node.domain for graph in graphs for _, node, _ in graph.walk()}
    return [domain for domain in imported if domain in used or not domain]


def _unused(graph: Graph) -> list[Tensor]:
    """Return the initializers that nothing reads, in an order that ignores their names."""
    read = {*graph.outputs, *(name for node in graph.nodes for name in node.reads)}
    tensors = (tensor for name, tensor in graph.weights.items() if name not in read)
    return sorted(tensors, key=lambda tensor: (tensor.dtype, tensor.shape, tensor.digest))


def compare_models(before: Model, after: Model, graphs: tuple[Graph, Graph]) -> Difference:
    """Compare two models. `graphs` are their main graphs, or the bodies of one function."""
    is_main = graphs[0] is before.graph
    olds, news = ({f.name: f.graph for f in model.functions} for model in (before, after))
    functions = {
        name: compare_graphs(olds.get(name, NO_GRAPH), news.get(name, NO_GRAPH))
        for name in olds | news
    }
    return Difference(before, after, compare_graphs(*graphs, by_name=is_main), functions)
