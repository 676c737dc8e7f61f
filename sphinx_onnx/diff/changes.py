"""What a diff found, filed under the references of one graph."""

from collections.abc import Callable
from typing import Literal

from sphinx_onnx.diagnostics import Error
from sphinx_onnx.diff.difference import Difference, GraphDiff, with_inner
from sphinx_onnx.diff.edits import Edit
from sphinx_onnx.figure.marks import Change, Marks, NodeData
from sphinx_onnx.model.graph import Graph
from sphinx_onnx.options import Options
from sphinx_onnx.parts.part import choose_part
from sphinx_onnx.wording.phrases import Phrase

Describe = Callable[[Edit], Phrase]


class ChangeFiler:
    """Files the changes of `difference.after`; a node that only it has is `own_kind`."""

    def __init__(
        self, difference: Difference, own_kind: Literal["added", "removed"], describe: Describe
    ) -> None:
        self._functions, self._own_kind, self._describe = difference.functions, own_kind, describe
        self._differs: dict[str, bool] = {}
        self.marks = Marks()
        self._file(difference.graph, "")
        for edit in difference.graph.port_edits():
            if edit.kind == "added port":
                self.marks.terminals[edit.port, edit.name] = own_kind
            elif edit.kind in ("type", "source"):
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
        return differs


def chosen_nodes(diff: GraphDiff, options: Options) -> tuple[frozenset[int], frozenset[int]]:
    """Return the part of each graph. What a selector finds in one, it finds in the other too."""
    graphs: tuple[Graph, Graph] = diff.before, diff.after
    if not options.narrows:
        return frozenset(range(len(diff.before.nodes))), frozenset(range(len(diff.after.nodes)))
    found: list[set[int]] = []
    for graph in graphs:
        try:
            found.append(choose_part(graph, options).chosen)
        except Error:
            if found and not found[0]:
                raise
            found.append(set())
    pairs = [(a, b) for a, b in diff.partners.items() if a in found[0] or b in found[1]]
    return frozenset(found[0] | {a for a, _ in pairs}), frozenset(found[1] | {b for _, b in pairs})
