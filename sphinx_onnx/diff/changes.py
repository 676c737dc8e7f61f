"""What a diff found, filed under the references of one graph."""

import dataclasses
import itertools
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from sphinx_onnx.diagram.diagram import BoxKind, Mark
from sphinx_onnx.diff.accounting import beyond_events
from sphinx_onnx.diff.difference import Difference, GraphDiff, with_inner
from sphinx_onnx.diff.edits import Edit
from sphinx_onnx.diff.events import Event
from sphinx_onnx.operators.layout import is_constant
from sphinx_onnx.scene.marks import NodeMark
from sphinx_onnx.wording.phrases import Phrase, phrase

Describe = Callable[[Edit], Phrase]


class Telling(NamedTuple):
    """What a box of layers says of a change that is part of something larger, as a fusion is."""

    remarks: tuple[Phrase, ...]
    has_counterpart: bool  # the other model does the same work in other nodes


@dataclass(frozen=True)
class Change(NodeMark):
    """The mark of an added, removed or changed node.

    A node that is "changed" with no remarks differs only in its subgraphs or its function.
    """

    telling: Telling | None = field(default=None, compare=False)
    ref: str = field(default="", compare=False)  # of a removed node in a merged graph
    feeds: tuple[tuple[str, str], ...] = field(default=(), compare=False)  # its outputs and values


@dataclass
class Changes:
    """The marks of one model's nodes, inputs, outputs and edges.

    A node's key is its reference, except that all calls of a function share their inner keys.
    """

    nodes: dict[str, Change] = field(default_factory=dict)
    seams: set[str] = field(default_factory=set)  # beside a node that only the other model has
    terminals: dict[tuple[BoxKind, str], Mark] = field(default_factory=dict)
    edges: dict[tuple[str, int], Mark] = field(default_factory=dict)  # by reader and input


class ChangeFiler:
    """Collects the marks of `difference.after` in `changes`.

    A node that the other model lacks is marked as `own_kind`.
    """

    def __init__(
        self,
        difference: Difference,
        own_kind: Literal["added", "removed"],
        describe: Describe,
        counted: Container[int] = (),
    ) -> None:
        """`counted` are nodes of the main graph that a heading tells of, and no box."""
        self._counted = counted
        self._functions, self._own_kind, self._describe = difference.functions, own_kind, describe
        self._differs: dict[str, bool] = {}
        self.changes = Changes()
        self._file(difference.graph, "")
        for edit in difference.graph.port_edits():
            if edit.kind == "added port":
                self.changes.terminals[edit.port, edit.name] = own_kind
            elif edit.kind in ("type", "source", "renamed port", "moved port"):
                self.changes.terminals[edit.port, edit.name] = "changed"

    def _function_differs(self, name: str) -> bool:
        """File the changes in a function, once, and return whether it has any."""
        if name not in self._differs:
            self._differs[name] = False  # it may call itself
            self._differs[name] = self._file(self._functions[name], f"{name}/")
        return self._differs[name]

    def _file(self, diff: GraphDiff, prefix: str) -> bool:
        """File the changes in a graph under `prefix`, and return whether any node differs."""
        added, removed = diff.added, diff.removed
        differs = bool(added or removed)
        for b in added:
            for ref, _ in with_inner(diff.after.nodes[b], f"{prefix}{b}"):
                self.changes.nodes[ref] = Change(self._own_kind)
        gone = [diff.before.nodes[a] for a in removed]
        read = {name for node in gone for name in node.reads if name}
        made = {name for node in gone for name in node.outputs if name}
        for a, b in diff.partners.items():
            old, new = diff.before.nodes[a], diff.after.nodes[b]
            inside = [
                self._file(inner, f"{prefix}{b}/{name}/")
                for name, inner in diff.inner.get(a, {}).items()
            ]
            inside.append(bool(new.function) and self._function_differs(new.function))
            if a in diff.edits or any(inside):
                edits = diff.edits.get(a, ())
                topics = tuple(
                    (e.kind, str(self._describe(e)) if e.kind == "op" else e.name) for e in edits
                )
                remarks = tuple(map(self._describe, edits))
                self.changes.nodes[f"{prefix}{b}"] = Change("changed", remarks, topics)
                differs = True
            elif not (read.isdisjoint(old.outputs) and made.isdisjoint(old.reads)):
                self.changes.seams.add(f"{prefix}{b}")
        self._write_constants(diff, prefix)
        return differs

    def _write_constants(self, diff: GraphDiff, prefix: str) -> None:
        """Mark the readers of each added or edited Constant, since it has no box of its own."""
        nodes, filed = diff.after.nodes, self.changes.nodes
        edited = {diff.partners[a]: edits for a, edits in diff.edits.items()}
        edited |= {b: [] for b in diff.added}
        constants = {
            "".join(nodes[b].outputs): edits
            for b, edits in edited.items()
            if is_constant(nodes[b]) and (prefix or b not in self._counted)
        }
        for b in diff.partners.values() if constants else ():
            slots = itertools.chain(nodes[b].slots, nodes[b].captures)
            change = filed.get(f"{prefix}{b}")
            for slot, name in zip(slots, nodes[b].reads):
                if name not in constants or (change and not constants[name]):
                    continue
                edits = constants[name]
                remarks = [self._describe(edit._replace(name=slot)) for edit in edits]
                remarks = remarks or [phrase(f"{slot}: Constant {self._own_kind}")]
                known = change or Change("changed")
                topics = (*known.topics, ("constant", slot))
                change = Change("changed", (*known.remarks, *remarks), topics)
                filed[f"{prefix}{b}"] = change

    def tell(self, diff: GraphDiff, told: Mapping[int, Sequence[tuple[str, Event]]]) -> None:
        """Add what boxes of layers say of the main graph's nodes that are part of events."""
        edits = {diff.partners[a]: each for a, each in diff.edits.items()}
        for index, found in told.items():
            if change := self.changes.nodes.get(str(index)):
                events = [event for _, event in found]
                remarks = [phrase(tag) for tag, _ in found if tag]
                remarks += map(self._describe, beyond_events(edits.get(index, ()), events))
                telling = Telling(tuple(remarks), not all(event.is_one_sided for event in events))
                self.changes.nodes[str(index)] = dataclasses.replace(change, telling=telling)
