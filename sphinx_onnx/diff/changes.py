"""What a diff found, filed under the references of one graph."""

import dataclasses
import itertools
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Literal

from sphinx_onnx.diff.accounting import beyond_events
from sphinx_onnx.diff.difference import Difference, GraphDiff, with_inner
from sphinx_onnx.diff.edits import Edit
from sphinx_onnx.diff.events import Event
from sphinx_onnx.figure.marks import Change, Marks, NodeData, Telling
from sphinx_onnx.operators.layout import is_constant
from sphinx_onnx.wording.phrases import Phrase, phrase

Describe = Callable[[Edit], Phrase]


class ChangeFiler:
    """Files the changes of `difference.after`; a node that only it has is `own_kind`."""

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
        self.marks = Marks()
        self._file(difference.graph, "")
        for edit in difference.graph.port_edits():
            if edit.kind == "added port":
                self.marks.terminals[edit.port, edit.name] = own_kind
            elif edit.kind in ("type", "source", "renamed port", "moved port"):
                self.marks.terminals[edit.port, edit.name] = "changed"

    def _function_differs(self, name: str) -> bool:
        if name not in self._differs:
            self._differs[name] = False  # it may call itself
            self._differs[name] = self._file(self._functions[name], f"{name}/")
        return self._differs[name]

    def _file(self, diff: GraphDiff, prefix: str) -> bool:
        """Return whether anything differs in the graph."""
        added, removed = diff.added, diff.removed
        differs = bool(added or removed)
        for b in added:
            self.marks.nodes |= {
                ref: NodeData(Change(self._own_kind))
                for ref, _ in with_inner(diff.after.nodes[b], f"{prefix}{b}")
            }
        gone = [diff.before.nodes[a] for a in removed]
        read, made = (
            {name for n in gone for name in n.reads},
            {name for n in gone for name in n.outputs},
        )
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
                change = Change("changed" if edits else "inside", remarks, topics)
                self.marks.nodes[f"{prefix}{b}"] = NodeData(change)
                differs = True
            elif not (
                read.isdisjoint(filter(None, old.outputs))
                and made.isdisjoint(filter(None, old.reads))
            ):
                self.marks.nodes[f"{prefix}{b}"] = NodeData(is_seam=True)
        self._write_constants(diff, prefix)
        return differs

    def _write_constants(self, diff: GraphDiff, prefix: str) -> None:
        """A Constant has no box, so its readers say what became of it."""
        nodes, filed = diff.after.nodes, self.marks.nodes
        edited = {diff.partners[a]: edits for a, edits in diff.edits.items()}
        edited |= {b: [] for b in diff.added}
        edited = {b: edits for b, edits in edited.items() if prefix or b not in self._counted}
        constants = {
            "".join(nodes[b].outputs): e for b, e in edited.items() if is_constant(nodes[b])
        }
        for b in diff.partners.values() if constants else ():
            slots = itertools.chain(nodes[b].slots, nodes[b].captures)
            change = filed.get(f"{prefix}{b}", NodeData()).change
            for slot, name in zip(slots, nodes[b].reads):
                if name not in constants or (change and not constants[name]):
                    continue
                edits = constants[name]
                remarks = [self._describe(edit._replace(name=slot)) for edit in edits]
                remarks = remarks or [phrase(f"{slot}: Constant {self._own_kind}")]
                known = change or Change("changed")
                topics = (*known.topics, ("constant", slot))
                change = Change("changed", (*known.remarks, *remarks), topics)
                filed[f"{prefix}{b}"] = NodeData(change)

    def tell(self, diff: GraphDiff, told: Mapping[int, Sequence[tuple[str, Event]]]) -> None:
        """Add what boxes of layers say of the main graph's nodes that are part of events."""
        edits = {diff.partners[a]: each for a, each in diff.edits.items()}
        for index, found in told.items():
            if change := self.marks.nodes.get(str(index), NodeData()).change:
                events = [event for _, event in found]
                remarks = [phrase(tag) for tag, _ in found if tag]
                remarks += map(self._describe, beyond_events(edits.get(index, ()), events))
                telling = Telling(tuple(remarks), not all(event.is_one_sided for event in events))
                self.marks.nodes[str(index)] = NodeData(
                    dataclasses.replace(change, telling=telling)
                )
