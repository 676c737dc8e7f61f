"""Turn the changes that a diff has filed into the marks of a figure."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence, Set

from sphinx_onnx.diagram.diagram import Mark
from sphinx_onnx.diff.changes import Change, Changes
from sphinx_onnx.model.graph import Graph
from sphinx_onnx.model.walks import reach
from sphinx_onnx.operators.layout import is_constant
from sphinx_onnx.scene.marks import EdgeKey, Marks
from sphinx_onnx.scene.scene import Marker, Scene
from sphinx_onnx.selection.part import Link, Part, choose_part
from sphinx_onnx.wording.phrases import phrase


@dataclasses.dataclass
class ChangeMarker(Marker):
    """Marks the nodes and edges of a scene with the changes that a diff has filed."""

    changes: Changes
    within: frozenset[int] | None = None  # the nodes that are compared, if not all
    place: str = ""  # what the places of this graph's nodes start with

    def inside(self, index: int, name: str, function: str) -> Marker:
        place = f"{function}/" if function else f"{self.place}{index}/{name}/"
        return ChangeMarker(self.changes, place=place)

    def _changed(self, graph: Graph) -> dict[int, Change]:
        found = (self.changes.nodes.get(f"{self.place}{i}") for i in range(len(graph.nodes)))
        return {index: change for index, change in enumerate(found) if change}

    def operators(self, scene: Scene) -> Part:
        """Choose the nodes to draw.

        Changed plumbing is kept, unless its readers tell of it or a heading counts it.
        """
        graph, changed = scene.source, self._changed(scene.source)
        untold = (index for index, change in changed.items() if not change.telling)
        keep = frozenset(index for index in untold if not is_constant(graph.nodes[index]))
        part = choose_part(graph, scene.options, outer=scene.outer, keep=keep, within=self.within)
        part.apart = {index for index, change in changed.items() if _stands_alone(change)}
        for index, change in changed.items():
            for output, value in change.feeds if index in part.links else ():
                part.outputs.setdefault(output, []).append(Link(index, value, 0))
        return part

    def marks(self, scene: Scene) -> Marks:
        changes, part, changed = self.changes, scene.part, self._changed(scene.source)
        refs = {index: change.ref for index, change in changed.items() if change.ref}
        if scene.shows_layers:
            changed = {
                index: _of_layer([(scene.source.nodes[n].op, changed.get(n)) for n in members])
                for index in part.shown
                if not changed.keys().isdisjoint(members := part.spelt_out([index]))
            }
        seams = {index for index in part.shown if f"{self.place}{index}" in changes.seams}
        focus = _context(part, changed.keys() & part.shown, seams, scene.options.context_nodes)
        edges = dict(self._edges(part, changed))
        is_marked = any((changes.nodes, changes.seams, changes.terminals, changes.edges))
        return Marks(changed, edges, changes.terminals, refs, focus, seams, is_marked)

    def _edges(self, part: Part, changed: Mapping[int, Change]) -> Iterator[tuple[EdgeKey, Mark]]:
        """Yield each edge's mark: that of an added or removed source, or else of its reader."""
        lone = {index: change.kind for index, change in changed.items() if change.kind != "changed"}
        yield from (((source, None, 0), mark) for source, mark in lone.items())
        for reader, links in part.links.items():
            for source, slot in ((k.source, k.slot) for k in links if k.source is not None):
                own = self.changes.edges.get((f"{self.place}{reader}", slot), "")
                yield (source, reader, slot), lone.get(source) or lone.get(reader) or own


def _context(part: Part, changed: Set[int], seams: Set[int], steps: int) -> set[int]:
    """Return the nodes within `steps` of a change. A seam is one step from it already."""

    def neighbours(index: int) -> list[int]:
        return [n for n in part.flow.before[index] + part.flow.after[index] if n in part.links]

    return reach(changed, neighbours, steps) | reach(seams if steps else (), neighbours, steps - 1)


def _stands_alone(change: Change) -> bool:
    """Tell whether it is work that only one of the models does, and so needs its own box."""
    told = change.telling
    is_own_work = not told or (bool(told.remarks) and not told.has_counterpart)
    return change.kind != "changed" and is_own_work


def _of_layer(members: Sequence[tuple[str, Change | None]]) -> Change:
    """Make one change of those to a layer's nodes, given with their operators."""
    changes = [(op, change) for op, change in members if change]
    tellings = [change.telling for _, change in changes if change.telling]
    remarks = [text for telling in tellings for text in telling.remarks]
    kinds = {change.kind for _, change in changes}
    is_lone = len(changes) == len(members) and not any(t.has_counterpart for t in tellings)
    if is_lone and kinds in ({"added"}, {"removed"}):
        kind = changes[0][1].kind
    else:
        kind = "changed"
        untold = [(op, change) for op, change in changes if not (change.telling and remarks)]
        for verb in ("added", "removed"):
            if ops := dict.fromkeys(op for op, change in untold if change.kind == verb):
                remarks.append(phrase(f"{', '.join(ops)} {verb}"))
        for op, change in untold:
            remarks += (phrase(f"{op} " * (len(members) > 1), text) for text in change.remarks)
    # Layers of other sizes have the same change, but two tellings with other numbers do not.
    topics = {t for _, change in changes if not change.telling for t in change.topics}
    topics |= {(op, change.kind) for op, change in changes if not change.telling}
    topics |= {("told", str(text)) for telling in tellings for text in telling.remarks}
    return Change(kind, tuple(dict.fromkeys(remarks)), tuple(sorted(topics)))
