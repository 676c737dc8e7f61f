"""The numbers of a model card."""

import collections
import functools
from collections.abc import Mapping, Sequence
from typing import Any

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.folding.layered import Layered, in_layers, shows_layers
from sphinx_onnx.labels import unit_words
from sphinx_onnx.layers.catalogue import inner_layers, layers_of
from sphinx_onnx.layers.net import Layer
from sphinx_onnx.model.graph import Graph, Model, Node, Type
from sphinx_onnx.operators import macs
from sphinx_onnx.operators.estimators import estimator_facts
from sphinx_onnx.operators.table import operator_of
from sphinx_onnx.options import Options, for_inner_graphs
from sphinx_onnx.overlays.measures import Sum, measures_of
from sphinx_onnx.selection.analysed import Analysis
from sphinx_onnx.selection.parameters import Parameters
from sphinx_onnx.selection.part import Part
from sphinx_onnx.selection.selectors import Selectors
from sphinx_onnx.summary.formula import count_in, formula_text, names_on_card
from sphinx_onnx.summary.modules import Module, list_modules, tell_apart
from sphinx_onnx.wording import formulas, spelling

_COSTLIEST = 10
_TELLING = 0.01  # of an overlay's total: a module with more has a row


def _type_data(found: Type | None) -> dict[str, Any]:
    """Only a tensor has a `dtype` and a `shape`. A size is a number, a formula or None."""
    tensor = found.as_stated if found and found.kind in ("tensor", "sparse") else Type()
    shape = [
        size if isinstance(size, int | None) else str(formulas.PLAIN.size(size))
        for size in tensor.shape or ()
    ]
    return {
        "type": spelling.type_text(found),
        "dtype": tensor.dtype or None,
        "shape": None if tensor.shape is None else shape,
    }


def _ports(graph: Graph, names: Sequence[str]) -> list[dict[str, Any]]:
    return [
        {"name": name, **_type_data(graph.types.get(name))}
        | ({"metadata": dict(graph.about[name])} if name and name in graph.about else {})
        for name in names
    ]


def sum_in(row: Mapping[str, Any]) -> Sum | None:
    """Return what the overlay gives a row of `modules` or `costs`."""
    return Sum(row["value"], row["is_exact"], row.get("gap", "")) if "value" in row else None


def _counted_nodes(
    part: Part, chosen: Sequence[int], scope: tuple[str, ...]
) -> tuple[list[Node], list[Node]]:
    """Return the chosen nodes and those of their subgraphs, but none that `scope` takes out.

    A part holds an If whole, if the selector leaves any node in it.
    """
    own = [part.flow.nodes[index] for index in chosen]
    graphs = [graph for node in own for _, graph in node.graphs]
    if not any(pattern.startswith("!") for pattern in scope):
        return own, [node for graph in graphs for _, node, _ in graph.walk()]
    selector, inner = ("op:*", *scope), list[Node]()
    for graph in graphs:
        left = Selectors(Analysis(Flow(graph))).select(for_inner_graphs(selector), ("scope",))
        inner += (graph.nodes[index] for index in sorted(left))
        graphs += (deeper for node in graph.nodes for _, deeper in node.graphs)
    left = part.authored.own.select(selector, ("scope",))
    return [node for index, node in zip(chosen, own) if index in left or not node.graphs], inner


class Counts:
    def __init__(self, model: Model, part: Part, options: Options) -> None:
        self.model, self.part, self.options = model, part, options
        self._parameters = Parameters(part)
        left_out = part.hidden | (part.plumbing if options.plumbing == "hide" else set())
        self.nodes = sorted(part.chosen - left_out)
        self.weights = self._parameters.of(self.nodes) if part.hidden else self._parameters.total
        names = names_on_card(part, model.graph)
        self._macs = {i: count_in(names, part.flow.nodes[i], part.graph) for i in part.chosen}
        self.macs = macs.total(self._macs[i] for i in self.nodes)
        self.own = [part.flow.nodes[i] for i in self.nodes]
        outer, self.inner = _counted_nodes(part, self.nodes, options.scope)
        counts = collections.Counter(map(spelling.operator_name, [*outer, *self.inner]))
        self.operators = dict(sorted(counts.items(), key=lambda pair: (-pair[1], pair[0])))
        self.measures = measures_of(model, part, options)
        self.inputs = _ports(part.graph, part.inputs)
        self.outputs = _ports(part.graph, list(part.outputs))

    @functools.cached_property
    def layered(self) -> Layered:
        is_layered = shows_layers(self.part, self.options)
        return in_layers(self.part, least=0) if is_layered else Layered(self.part)

    @functools.cached_property
    def layers(self) -> list[tuple[str, Layer]]:
        """Return each layer that lies in the part, with the prefix of its nodes' references."""
        part, inside = self.part, set(self.nodes)
        own = (x for x in layers_of(part.net) if inside.issuperset(x.nodes))
        inner = inner_layers(part.flow, part.roles, self.nodes, part.graph.prefix)
        return [*((part.graph.prefix, layer) for layer in own), *inner]

    def _module(self, module: Module) -> dict[str, Any]:
        rounds = [self.layered.part.spelt_out(nodes) for nodes in module.rounds]
        every = [node for nodes in rounds for node in nodes]
        weights = self._parameters.of(every)
        total = weights.parameters
        each = [self._parameters.of(nodes).parameters for nodes in rounds]
        is_even = min(each) == max(each) and sum(each) == total
        return {
            "name": module.name,
            "kind": module.kind,
            "level": module.level,
            "repeat": module.repeat,
            "copies": len(module.rounds),
            "parameters": total,
            "parameters_each": each[0] if is_even else None,
            "parameters_range": [min(each), max(each)],
            "parameters_shared": weights.shared,
            "parameters_share": weights.portion / (self.weights.parameters or 1),
            "macs": macs.total(self._macs[node] for node in every).exact,
        } | self._measured(every)

    def _refs(self, nodes: Sequence[int]) -> list[str]:
        return [f"{self.part.graph.prefix}{node}" for node in nodes]

    def _measured(self, nodes: Sequence[int]) -> dict[str, Any]:
        """Return the overlay's `value`, `is_exact` and any `gap` for nodes that have a record."""
        refs, quantity = self._refs(nodes), self.measures.quantity
        found = quantity and quantity.of(refs, refs)
        return {k: v for k, v in found._asdict().items() if k != "gap" or v} if found else {}

    def _value(self, nodes: Sequence[int]) -> float:
        value: float = self._measured(nodes).get("value") or 0
        return value

    @property
    def listed_value(self) -> float:
        """Return how much of the overlay is in the modules' rows, or else in the part."""
        if "modules" not in self.options.sections:
            return self._value(self.nodes)
        return sum(row.get("value") or 0.0 for row in self.modules if row["level"] == 1)

    @functools.cached_property
    def costs(self) -> list[dict[str, Any]]:
        """Return the costliest layers and other operators."""
        if not (quantity := self.measures.quantity):
            return []
        part, units = self.layered.part, self.layered.units
        found = ((i, sum_in(self._measured(part.spelt_out([i])))) for i in part.shown)
        telling = (
            (i, quantity.urgency(each)) for i, each in found if each and quantity.stands_out(each)
        )
        ranks = {i: rank for i, rank in telling if rank is not None}
        rows = []
        for index in sorted(ranks, key=lambda i: -ranks[i])[:_COSTLIEST]:
            node = self.part.flow.nodes[index]
            title = unit_words.unit_words(units[index])[0] if index in units else node.op
            members = part.spelt_out([index])
            name = ".".join(part.scopes.paths[index]) or node.name or f"node {index}"
            kind = unit_words.SIGN_WORDS.get(str(title), str(title))
            row = {"name": name, "kind": kind, "nodes": self._refs(members)}
            rows.append(row | self._measured(members))
        return rows

    @functools.cached_property
    def modules(self) -> list[dict[str, Any]]:
        if "modules" not in self.options.sections:
            return []
        has_macs = bool(self.macs.exact) or not (self.weights.parameters or self.estimators)
        quantity = self.measures.quantity
        found = [(m, self._module(m)) for m in list_modules(self.layered, self.options)]
        kept = [
            (module, row)
            for module, row in found
            if module.is_group
            or row["parameters"]
            or (quantity and (value := sum_in(row)) and quantity.stands_out(value, _TELLING))
            or (has_macs and row["macs"] != 0)
        ]
        tell_apart([module for module, _ in kept])
        return [row | {"name": module.name} for module, row in kept]

    @functools.cached_property
    def estimators(self) -> list[dict[str, Any]]:
        nodes = (inner for node in self.own for inner in node.with_inner())
        return [
            {"operator": node.op, "kind": kind, **estimator_facts(node)}
            for node in nodes
            if (kind := operator_of(node).estimator)
        ]

    @functools.cached_property
    def largest_activation(self) -> dict[str, Any] | None:
        """Return the largest tensor that depends on the inputs, if all their sizes are numbers."""
        graph, data = self.part.graph, self.part.roles.data
        makers = (graph.nodes[index] for index in self.nodes if index in data)
        found: dict[str, Any] | None = None
        for name, inside in (made for node in makers for made in _results(node, graph)):
            stated = inside.types.get(name)
            if stated and stated.kind != "tensor":
                continue
            if not stated or (nbytes := stated.nbytes) is None:
                return None
            if found is None or nbytes > found["bytes"]:
                found = {"name": name, "type": spelling.type_text(stated), "bytes": nbytes}
        return found

    def data(self) -> dict[str, Any]:
        weights, exact, quantity = self.weights, self.macs.exact, self.measures.quantity
        measured: dict[str, Any] = {}
        if quantity:
            overlay = quantity.data() | {"hidden": quantity.hidden(self.listed_value)}
            measured = {"overlay": overlay, "costs": self.costs}
        return {
            "schema": 1,
            "producer": self.model.producer,
            "opsets": dict(self.model.opsets),
            "nodes": len(self.nodes),
            "parameters": weights.parameters,
            "running_statistics": weights.statistics,
            "weight_bytes": weights.nbytes,
            "weight_bytes_by_type": weights.bytes_by_type,
            "macs": exact,
            "flops": None if exact is None else 2 * exact,
            "macs_formula": formula_text(self.macs),
            "macs_uncounted": dict(self.macs.uncounted),
            "largest_activation": self.largest_activation,
            "inputs": self.inputs,
            "outputs": self.outputs,
            "operators": self.operators,
            "layers": [
                {"kind": layer.kind.name, "nodes": [f"{prefix}{node}" for node in layer.nodes]}
                | layer.facts
                | ({"precision": layer.precision} if layer.precision else {})
                for prefix, layer in self.layers
            ],
            "estimators": self.estimators,
            "modules": self.modules,
            "metadata": dict(self.model.metadata),
            "graph_metadata": dict(self.part.graph.about.get("", {})),
            **measured,
        }


def _results(node: Node, graph: Graph) -> list[tuple[str, Graph]]:
    inner = (each for _, g in node.inner for n in g.nodes for each in _results(n, g))
    own = [(name, graph) for name in node.outputs if name]
    return [*own, *(each for each in inner if each[0] not in each[1].constants)]
