"""Every node and value of a figure's graphs, as the tables that the viewer reads."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.folding.likeness import Interner
from sphinx_onnx.model import limits
from sphinx_onnx.model.graph import Graph, Node
from sphinx_onnx.operators.layout import constant_value
from sphinx_onnx.operators.specifications import reference
from sphinx_onnx.overlays.measures import Measures
from sphinx_onnx.scene.scene import Scene
from sphinx_onnx.wording import spelling

_VALUE_WIDTH, _LONGEST_TEXT = 300, 400
_ROW_BYTES = 60
_Known = tuple[dict[str, int], ...]  # values by name, from a graph outwards


def _row(known: _Known, name: str) -> int | None:
    for rows in known:
        if name in rows:
            return rows[name]
    return None


@dataclass
class _ValueRow:
    owner: int
    name: int
    facts: int
    role: int
    origin: int  # in words, if no listed node makes it or hands it in
    fate: int  # likewise, where it goes beside its listed readers
    is_output: int = 0


def _storage(graph: Graph, name: str) -> str:
    """Say where the values of a weight are."""
    where = "not in the model file" if graph.weights[name].is_absent else "stored in the file"
    if name in graph.defaults:
        return f"an input, whose default is {where}"
    return f"its values are {where}" if graph.weights[name].is_absent else where


class NodeTables:
    """Collects nodes and values for the viewer.

    Texts are positions in `strings`. A `kind` holds all that many nodes have in common.
    """

    def __init__(self) -> None:
        self.strings, self._kinds = Interner(), Interner()
        self.refs: list[str] = []
        self.unlisted = 0
        self._nodes: list[list[Any]] = []
        self._values: list[_ValueRow] = []
        self._known: dict[str, _Known] = {}  # by the prefix of a graph's references
        self._measured: list[list[int]] = []  # a node's row, a name and a value
        self._spelt: dict[Hashable, tuple[int, Node]] = {}  # the node keeps the key's id in use
        self._size = 0

    def text(self, text: str) -> int:
        """Return a text's position in `strings`, adding it if it is new."""
        if (known := self.strings.get(text)) is not None:
            return known
        text = shorten(text, _LONGEST_TEXT)
        self._size += 0 if text in self.strings else len(text)
        return self.strings[text]

    def add(self, scene: Scene) -> None:
        """Add the chosen nodes of a scene, with their values and subgraphs."""
        part = scene.spelt_out.part
        nodes = ((i, scene.ref(i), ".".join(part.scopes.paths[i])) for i in sorted(part.chosen))
        graph = scene.source
        known = self._graph(graph, nodes, (), -1, scene.prefix)
        self._known[scene.prefix] = known
        whole = "subgraph" if graph.origin else "function" if scene.options.function else "model"
        left_out = [node for index, node in enumerate(graph.nodes) if index not in part.chosen]
        for name in part.outputs:
            self._value(graph, name, known, -1)

        def listed(names: Iterable[str]) -> list[_ValueRow]:
            return [self._values[known[0][name]] for name in names if name in known[0]]

        for row in listed(name for node in left_out for name in node.outputs):
            row.origin = self.text("made outside this part")
        for row in listed(graph.inputs):
            row.origin = self.text(f"an input of the {whole}")
        for row in listed(name for node in left_out for name in node.reads):
            row.fate = self.text("read outside this part")
        for row in listed(graph.outputs):
            row.is_output, row.fate = 1, self.text(f"an output of the {whole}")

    def measure(self, measures: Measures) -> None:
        """Give each listed node what an overlay says of it and of the nodes inside it."""
        quantity = measures.quantity
        for row, ref in enumerate(self.refs if quantity or measures.tags else ()):
            said = []
            if quantity and (found := quantity.of([ref], [ref])):
                said.append((quantity.name, quantity.with_share(found)))
            if tags := measures.tags.get(ref):
                said.append((measures.tag_name, ", ".join(sorted(tags))))
            self._measured += ([row, *map(self.text, pair)] for pair in said)

    def row_of(self, value: tuple[str, str]) -> int | None:
        """Return the row of a value, given its graph's prefix and its name; None if unlisted."""
        prefix, name = value
        return _row(self._known.get(prefix, ()), name)

    def _value(self, graph: Graph, name: str, known: _Known, owner: int, role: str = "") -> int:
        """Return a value's row, adding it if `known` lacks it. `owner` is its graph's node."""
        if (row := _row(known, name)) is None:
            facts, origin = spelling.type_text(graph.types.get(name)), ""
            if tensor := graph.weights.get(name):
                role, origin = "weight", _storage(graph, name)
                facts += f" = {spelling.tensor_values(tensor)}" if spelling.is_small(tensor) else ""
            row = known[0][name] = len(self._values)
            self._values.append(_ValueRow(owner, *map(self.text, (name, facts, role, origin, ""))))
        return row

    def _graph(
        self,
        graph: Graph,
        nodes: Iterable[tuple[int, str, str]],
        outer: _Known,
        owner: int,
        place: str,
    ) -> _Known:
        """Add nodes of a graph while the budget lasts, and return the values that it can see.

        `nodes` are positions, each with its reference and its module.
        """
        own: _Known = ({},)  # a name of its own hides the same name outside
        chosen, known = list(nodes), own + outer
        for name in graph.inputs:
            self._value(graph, name, own, owner, "input")
        for index, _, _ in chosen:
            node = graph.nodes[index]
            stored = (name for name in node.reads if name in graph.weights)
            for name in filter(None, (*stored, *node.outputs)):
                if self._size <= limits.MAX_DETAIL_BYTES // 2:
                    self._value(graph, name, own, owner)
        for index, ref, module in chosen:
            node = graph.nodes[index]
            if self._size > limits.MAX_DETAIL_BYTES:
                self.unlisted += sum(1 for _ in node.with_inner())
                continue
            self._size += _ROW_BYTES
            row = len(self.refs)
            self.refs.append(ref)
            reads, made = (
                [self._value(graph, name, known, owner) if name else -1 for name in names]
                for names in (node.reads, node.outputs)
            )
            tensor = constant_value(node)
            if tensor and spelling.is_small(tensor) and any(node.outputs[:1]):
                facts = f"{spelling.type_text(tensor.type)} = {spelling.tensor_values(tensor)}"
                self._values[made[0]].facts = self.text(facts)
            names = map(self.text, (node.name, module, place))
            self._nodes.append([ref, self._kind(node), *names, owner, reads, made])
            for name, inner in node.inner:
                seen = () if inner is node.body else known
                self._inner(inner, f"{ref}/{name}/", module, seen, row, name)
        return known

    def _inner(
        self, graph: Graph, prefix: str, module: str, outer: _Known, owner: int, place: str
    ) -> None:
        """Add a whole subgraph or function body."""
        refs = ((index, f"{prefix}{index}", module) for index in range(len(graph.nodes)))
        known = self._known[prefix] = self._graph(graph, refs, outer, owner, place)
        for name in graph.outputs:
            if name in known[0] or name in graph.weights:
                self._values[self._value(graph, name, known[:1], owner)].is_output = 1

    def _kind(self, node: Node) -> int:
        """Return the number of a node's operator, slots and attributes, which nodes may share."""
        names = spelling.short_name(node), node.domain, reference(node)
        key = names, node.slots, id(node.attributes)  # the reader gives equal nodes one tuple
        if key not in self._spelt:
            settings = (
                (a.name, str(spelling.attribute_phrase(a, _VALUE_WIDTH))) for a in node.attributes
            )
            slots = tuple(map(self.text, node.slots))
            kind = *map(self.text, names), slots, tuple(tuple(map(self.text, s)) for s in settings)
            self._spelt[key] = self._kinds[kind], node
        return self._spelt[key][0]

    def tables(self) -> dict[str, Any]:
        """Return all that was added, by columns, which compress better than rows."""
        node_columns = ("ref", "kind", "name", "module", "graph", "owner", "reads", "makes")
        value_columns = ("name", "facts", "role", "owner", "origin", "fate")
        values = {name: [getattr(row, name) for row in self._values] for name in value_columns}
        return {
            "kinds": list(self._kinds),
            "nodes": {name: [row[k] for row in self._nodes] for k, name in enumerate(node_columns)},
            "values": values | {"isOutput": [row.is_output for row in self._values]},
            "measured": self._measured,
            "unlisted": self.unlisted,
        }
