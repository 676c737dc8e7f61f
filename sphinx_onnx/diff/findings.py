"""The differences that lie in the chosen part of two models."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sphinx_onnx.diagnostics import Notice
from sphinx_onnx.diff.breaking import breaking_changes
from sphinx_onnx.diff.choosing import chosen_nodes
from sphinx_onnx.diff.difference import Difference, GraphDiff, NodeDiff, with_inner
from sphinx_onnx.diff.edits import Edit
from sphinx_onnx.diff.events import Event
from sphinx_onnx.diff.story import Story
from sphinx_onnx.model.graph import Graph, Node, Tensor
from sphinx_onnx.model.overlay import PROVIDER, TIME
from sphinx_onnx.model.walks import reach
from sphinx_onnx.options import Options
from sphinx_onnx.selection.parameters import Parameters, Tally, could_be_weight
from sphinx_onnx.selection.part import Part, choose_part

_FLOATS = frozenset({"float16", "bfloat16", "float32", "float64"})


@dataclass
class Findings:
    """What a `Difference` holds within the part that the options `asked` select."""

    difference: Difference
    asked: Options

    def __post_init__(self) -> None:
        diff = self.difference.graph
        self.story = Story(diff)
        self._graphs = old, new = diff.before, diff.after
        self.chosen = frozenset(range(len(old.nodes))), frozenset(range(len(new.nodes)))
        if self.asked.narrows:
            self.chosen = chosen_nodes(diff, self.story, self.asked)
        marked = (*self.asked.highlight, *self.asked.around)
        self.options = dataclasses.replace(
            self.asked, scope=(), start=(), end=(), around=(), highlight=marked
        )

    @functools.cached_property
    def parts(self) -> list[Part]:
        options = dataclasses.replace(self.options, plumbing="show")
        return [choose_part(g, options, within=own) for g, own in zip(self._graphs, self.chosen)]

    @functools.cached_property
    def _nodes(self) -> list[list[Node]]:
        """Return the chosen nodes of each side."""
        return [[graph.nodes[i] for i in own] for graph, own in zip(self._graphs, self.chosen)]

    @functools.cached_property
    def events(self) -> list[Event]:
        """Return the events, each cut down to the chosen nodes."""
        old, new = self.chosen
        cut = (e._replace(nodes=(e.nodes[0] & old, e.nodes[1] & new)) for e in self.story.events)
        return [event for event in cut if any(event.nodes)]

    @functools.cached_property
    def told(self) -> list[dict[int, list[tuple[str, Event]]]]:
        """Return, for each side and node, its events and what its box says of them."""
        found: list[dict[int, list[tuple[str, Event]]]] = [{}, {}]
        for event, side in itertools.product(self.events, (0, 1)):
            for nodes, tag in ((event.nodes, event.tag), (event.hosts, event.host_tag)):
                for node in nodes[side]:
                    found[side].setdefault(node, []).append((tag, event))
        return found

    @property
    def notices(self) -> list[Notice]:
        """Return the warnings about options. A pattern warns only if it fails in both models."""
        options = self.options
        if options.color_by.partition(":")[0] in (TIME, PROVIDER, "column"):
            message = "color-by: these colours come from an overlay, and a diff has none"
            return [Notice("option", message)]
        names_things = options.color_by or isinstance(options.attributes, tuple)
        if not (options.highlight or options.hide or options.expand or names_things):
            return []
        topics = {notice.topic for notice in self.parts[0].notices}
        return [n for n in self.parts[1].notices if n.topic in topics]

    @functools.cached_property
    def functions(self) -> dict[str, GraphDiff]:
        """Return the diffs of the functions that the chosen part calls; all, for a whole model."""
        known = self.difference.functions
        if not (self.asked.narrows or self.asked.function):
            return known
        chosen = _calls(self._nodes[0] + self._nodes[1])
        called = reach(chosen, lambda f: _calls(known[f].before.nodes + known[f].after.nodes))
        return {name: diff for name, diff in known.items() if name in called}

    @functools.cached_property
    def items(self) -> list[NodeDiff]:
        """Return the nodes that differ in the chosen part and in its functions."""

        def is_chosen(item: NodeDiff) -> bool:
            refs = zip((item.old_ref, item.new_ref), self.chosen)
            return any(ref and int(ref.partition("/")[0]) in within for ref, within in refs) or (
                any(edit.kind == "wiring" for edit in item.edits) and self._reads_the_part(item)
            )

        found = list(filter(is_chosen, self.difference.graph.items()))
        for name, diff in self.functions.items():
            found += diff.items(f"{name}/", f"{name}/")
        return found

    def _reads_the_part(self, item: NodeDiff) -> bool:
        """Tell whether a node takes other values from the part than it did."""
        old, new = (
            [name if name in values else "" for name in (node.reads if node else ())]
            for node, values in zip((item.old, item.new), self._made)
        )
        renamed = [self.difference.graph.values.get(name, name) for name in old]
        return renamed != new and any(old + new)

    @functools.cached_property
    def _made(self) -> list[set[str]]:
        return [{name for node in nodes for name in node.outputs} for nodes in self._nodes]

    @functools.cached_property
    def _ports(self) -> set[str]:
        """Return the names of all that the part reads and makes, on either side."""
        return {name for nodes in self._nodes for n in nodes for name in (*n.reads, *n.outputs)}

    @functools.cached_property
    def _by_kind(self) -> dict[str, list[Any]]:
        return {
            "added": [item.new_ref for item in self.items if not item.old],
            "removed": [item.old_ref for item in self.items if not item.new],
            "changed": [[x.old_ref, x.new_ref] for x in self.items if x.old and x.new],
        }

    @property
    def counts(self) -> dict[str, int]:
        return {kind: len(refs) for kind, refs in self._by_kind.items() if refs}

    def data(self) -> dict[str, Any]:
        """Return the diff's JSON data."""
        return {
            "schema": 1,
            **self._by_kind,
            "distance": len(self.items),
            "differs": bool(self.items or self.model_edits or self.breaking),
            "breaking": self.breaking,
            "weights_compared": not (self.lacks_values or self.has_requantised),
        }

    @functools.cached_property
    def model_edits(self) -> list[Edit]:
        """Return the edits outside the nodes.

        For a part, only those to its own inputs, outputs and functions, and to the versions.
        """
        edits = self.difference.model_edits()
        return [edit for edit in edits if not self.asked.narrows or self._concerns_the_part(edit)]

    def _concerns_the_part(self, edit: Edit) -> bool:
        if edit.kind.startswith("function"):
            return any(edit.name == f or edit.name.startswith(f"{f}, ") for f in self.functions)
        return edit.kind in ("opset", "ir version") or edit.name in self._ports

    @functools.cached_property
    def breaking(self) -> list[dict[str, str]]:
        found = [] if self.asked.function else breaking_changes(self.difference)
        if not self.asked.narrows:
            return found
        return [x for x in found if x["what"] in ("opset", "model") or x["name"] in self._ports]

    @functools.cached_property
    def has_requantised(self) -> bool:
        """Tell whether weights went between floats and whole numbers, which we do not compare."""
        changes = ((event.was, event.result) for event in self.events if event.kind == "precision")
        return any(not _FLOATS.issuperset(change) for change in changes)

    @functools.cached_property
    def weights(self) -> list[Tally]:
        return [Parameters(part).total for part in self.parts]

    @functools.cached_property
    def lacks_values(self) -> bool:
        """Tell whether either model has a tensor whose values were not read."""
        return any(not tensor.digest for graph in self._graphs for tensor in _stored(graph))

    @functools.cached_property
    def has_some_values(self) -> bool:
        """Tell whether both models have a weight whose values were read."""
        sides = ((t for t in _stored(graph) if could_be_weight(t)) for graph in self._graphs)
        return all(any(t.digest and t.size > 1 for t in weights) for weights in sides)


def _calls(nodes: Sequence[Node]) -> set[str]:
    """Name the functions that these nodes call, in their subgraphs too."""
    return {n.function for node in nodes for _, n in with_inner(node, "") if n.function}


def _stored(graph: Graph) -> list[Tensor]:
    tensors = [*graph.weights.values()]
    for node in graph.nodes:
        tensors += (a.value for a in node.attributes if isinstance(a.value, Tensor))
        tensors += (tensor for _, inner in node.inner for tensor in _stored(inner))
    return tensors
