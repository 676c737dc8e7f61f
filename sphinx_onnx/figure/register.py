"""Every node and value of a figure's graphs, as the tables that the viewer reads."""

import functools
from collections import ChainMap
from collections.abc import Iterable
from typing import Any

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.figure.scenes import Scene
from sphinx_onnx.folding.likeness import Interner
from sphinx_onnx.model import limits
from sphinx_onnx.model.graph import Graph, Node
from sphinx_onnx.operators.layout import constant_value
from sphinx_onnx.operators.specifications import reference
from sphinx_onnx.wording import spelling

_VALUE_WIDTH, _LONGEST_TEXT = 300, 400
_ROW_BYTES = 60
_Known = ChainMap[str, int]  # values by name, from a graph outwards


class Register:
    """Texts are positions in `strings`. A `kind` holds all that many nodes have in common."""

    def __init__(self) -> None:
        self.strings, self._kinds = Interner(), Interner()
        self.refs: list[str] = []
        self.unlisted = 0
        self._nodes: list[list[Any]] = []
        self._values: list[list[Any]] = []
        self._size = 0
        self._type_text = functools.cache(spelling.type_text)

    def text(self, text: str) -> int:
        text = shorten(text, _LONGEST_TEXT)
        self._size += 0 if text in self.strings else len(text)
        return self.strings[text]

    def add(self, scene: Scene) -> None:
        part = scene.spelt_out.part
        nodes = ((i, scene.ref(i), ".".join(part.scopes.paths[i])) for i in sorted(part.chosen))
        self._graph(scene.source, nodes, ChainMap(), -1, scene.prefix)

    def _value(self, graph: Graph, name: str, known: _Known, owner: int, role: str = "") -> int:
        if name not in known:
            facts = self._type_text(graph.types.get(name))
            if (tensor := graph.weights.get(name)) and spelling.is_small(tensor):
                facts += f" = {spelling.tensor_values(tensor)}"
            known[name] = len(self._values)
            role = role or ("weight" if tensor else "")
            self._values.append([self.text(name), self.text(facts), self.text(role), owner, 0])
        return known[name]

    def _graph(
        self,
        graph: Graph,
        nodes: Iterable[tuple[int, str, str]],
        outer: _Known,
        owner: int,
        place: str,
    ) -> None:
        """`nodes` are positions, each with its reference and its module."""
        chosen, known = list(nodes), outer.new_child()
        own: _Known = ChainMap(known.maps[0])  # a name of its own hides the same name outside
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
            if (tensor := constant_value(node)) and spelling.is_small(tensor) and made:
                facts = f"{spelling.type_text(tensor.type)} = {spelling.tensor_values(tensor)}"
                self._values[made[0]][1] = self.text(facts)
            names = map(self.text, (node.name, module, place))
            self._nodes.append([ref, self._kind(node), *names, owner, reads, made])
            for name, inner in node.inner:
                refs = ((i, f"{ref}/{name}/{i}", module) for i in range(len(inner.nodes)))
                self._graph(inner, refs, ChainMap() if inner is node.body else known, row, name)
        for name in (name for name in graph.outputs if name in own):
            self._values[own[name]][4] = 1

    def _kind(self, node: Node) -> int:
        settings = (
            (a.name, str(spelling.attribute_phrase(a, _VALUE_WIDTH))) for a in node.attributes
        )
        names = spelling.short_name(node), node.domain, reference(node)
        slots = tuple(map(self.text, node.slots))
        return self._kinds[
            (*map(self.text, names), slots, tuple(tuple(map(self.text, s)) for s in settings))
        ]

    def tables(self) -> dict[str, Any]:
        """Columns compress better than rows."""
        node_columns = ("ref", "kind", "name", "module", "graph", "owner", "reads", "makes")
        value_columns = ("name", "facts", "role", "owner", "isOutput")
        return {
            "kinds": list(self._kinds),
            "nodes": {name: [row[k] for row in self._nodes] for k, name in enumerate(node_columns)},
            "values": {
                name: [row[k] for row in self._values] for k, name in enumerate(value_columns)
            },
            "unlisted": self.unlisted,
        }
