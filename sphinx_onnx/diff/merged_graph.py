"""One graph for two: the second, with the nodes that were removed put back after its own."""

import dataclasses
from collections.abc import Callable, Mapping

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.diff.changes import Change, Changes
from sphinx_onnx.diff.difference import GraphDiff, with_inner
from sphinx_onnx.model.graph import Graph, Node

Rename = Callable[[str], str]


class Tangled(Exception):
    """One graph of both would be false: their common nodes run in different orders, say."""


class Merger:
    """Makes one graph of two, and marks the removed nodes, inputs and outputs in `changes`."""

    def __init__(self, functions: Mapping[str, GraphDiff], changes: Changes) -> None:
        self._functions, self._changes = functions, changes

    def merge(self, diff: GraphDiff, prefix: str = "", outer: Rename = str) -> Graph:
        """Return the second graph with what was removed put back, or raise `Tangled`."""
        before, after = diff.before, diff.after
        rename = _renamer(diff, outer)
        own = after.defined_names()
        if prefix and any(rename(name) in own for name in before.free_names() if name):
            raise Tangled  # an inner name would shadow an outer value that a removed node reads
        gone = {name for a in diff.removed for name in before.nodes[a].outputs if name}
        lost_inputs = [name for name in before.inputs if name not in diff.values]
        gone.update(lost_inputs)
        nodes = list(after.nodes)
        for a, b in diff.partners.items():
            old = before.nodes[a]
            # As captures, the edges from removed nodes take no input's place.
            lost = [rename(name) for name in old.reads if name in gone]
            for slot in (slot for slot, name in enumerate(old.inputs) if name in gone):
                self._changes.edges[f"{prefix}{b}", slot] = "added"  # it goes past a removed node
            if lost or old.inner:
                nodes[b] = self._with_inner(diff, a, f"{prefix}{b}", rename, lost)
            if dropped := [rename(n) for n in old.outputs if n and n not in diff.values]:
                nodes[b] = dataclasses.replace(nodes[b], outputs=(*nodes[b].outputs, *dropped))
        filled = {before.outputs[a]: after.outputs[b] for a, b in diff.outputs.items()}
        for a in diff.removed:
            old, ref = before.nodes[a], f"{prefix}{len(nodes)}"
            feeds = tuple((filled[name], rename(name)) for name in old.outputs if name in filled)
            for inner, _ in with_inner(old, ref):
                self._changes.nodes[inner] = Change("removed")
            self._changes.nodes[ref] = Change("removed", ref=f"before:{a}", feeds=feeds)
            nodes.append(_renamed(old, rename))
        inputs = [rename(name) for name in lost_inputs]
        outputs = [rename(name) for name in before.outputs if name not in filled]
        outputs = [name for name in outputs if name not in after.outputs]
        if not prefix:
            self._changes.terminals |= {("input", name): "removed" for name in inputs}
            self._changes.terminals |= {("output", name): "removed" for name in outputs}
        read = {name for node in nodes for name in node.reads}
        merged = dataclasses.replace(
            after,
            nodes=tuple(nodes),
            inputs=(*after.inputs, *inputs),
            outputs=(*after.outputs, *outputs),
            weights={rename(n): t for n, t in before.weights.items() if rename(n) in read}
            | dict(after.weights),
            types={rename(name): found for name, found in before.types.items()} | dict(after.types),
        )
        if diff.removed and Flow(merged).cyclic:
            raise Tangled
        return merged

    def _with_inner(
        self, diff: GraphDiff, a: int, ref: str, rename: Rename, lost: list[str]
    ) -> Node:
        """Return node `a`'s partner with its subgraphs merged, and `lost` among its captures."""
        old, new = diff.before.nodes[a], diff.after.nodes[diff.partners[a]]
        graphs = tuple(
            (name, self.merge(inner, f"{ref}/{name}/", rename))
            for name, inner in diff.inner.get(a, {}).items()
        )
        body = new.body
        if old.body and body and old.function == new.function:
            typed = dataclasses.replace(self._functions[new.function], before=old.body, after=body)
            body = self.merge(typed, f"{new.function}/")
        used = (name for _, graph in graphs for name in graph.free_names())
        captures = tuple(dict.fromkeys((*used, *lost)))
        return dataclasses.replace(new, graphs=graphs, body=body, captures=captures)


def _renamer(diff: GraphDiff, outer: Rename) -> Rename:
    """Give each value of the first graph its name in the second, or one that is free there."""
    own = diff.before.defined_names()
    taken = diff.after.defined_names()
    taken.update(diff.after.free_names(), map(outer, diff.before.free_names()))
    names = {"": "", **diff.values}
    names |= {n: n for n, t in diff.before.weights.items() if diff.after.weights.get(n) == t}

    def rename(name: str) -> str:
        if name not in names:
            fresh = name if name in own else outer(name)
            while name in own and (fresh in taken or (fresh != name and fresh in own)):
                fresh += "'"
            names[name] = fresh
            taken.add(fresh)
        return names[name]

    return rename


def _renamed(node: Node, rename: Rename) -> Node:
    return dataclasses.replace(
        node,
        inputs=tuple(map(rename, node.inputs)),
        outputs=tuple(map(rename, node.outputs)),
        captures=tuple(map(rename, node.captures)),
        graphs=tuple((name, _with_captures_renamed(graph, rename)) for name, graph in node.graphs),
    )


def _with_captures_renamed(graph: Graph, outer: Rename) -> Graph:
    names = {name: outer(name) for name in graph.free_names()}

    def rename(name: str) -> str:
        return names.get(name, name)

    return dataclasses.replace(
        graph,
        nodes=tuple(_renamed(node, rename) for node in graph.nodes),
        outputs=tuple(map(rename, graph.outputs)),
        types={rename(name): found for name, found in graph.types.items()},
    )
