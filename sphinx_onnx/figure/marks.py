"""What a figure knows of its nodes beyond the model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from sphinx_onnx.drawing.diagram import BoxKind, Mark
from sphinx_onnx.wording.phrases import Phrase, phrase

ChangeKind = Literal[
    "added", "removed", "changed", "inside"
]  # inside: in its subgraphs or function


@dataclass(frozen=True)
class Change:
    """Equal changes may be drawn once. `ref` and `feeds` are for a merged graph."""

    kind: ChangeKind
    remarks: tuple[Phrase, ...] = field(default=(), compare=False)
    topics: tuple[tuple[str, str], ...] = ()  # of the remarks, whose numbers may differ by layer
    ref: str = field(default="", compare=False)  # in place of the node's position
    feeds: tuple[tuple[str, str], ...] = field(default=(), compare=False)  # output and value
    telling: "Telling | None" = field(default=None, compare=False)

    @property
    def stands_alone(self) -> bool:
        """Tell whether it is work that only one of the models does, and so needs its own box."""
        told = self.telling
        return self.mark != "changed" and (
            not told or (bool(told.remarks) and not told.has_counterpart)
        )

    @property
    def mark(self) -> Mark:
        return "changed" if self.kind == "inside" else self.kind


class Telling(NamedTuple):
    """What a box of layers says of a change that is part of something larger, as a fusion is."""

    remarks: tuple[Phrase, ...]
    has_counterpart: bool  # the other model does the same work in other nodes


def of_layer(members: Sequence[tuple[str, Change | None]]) -> Change | None:
    """Make one change of those to a layer's nodes, given with their operators."""
    changes = [(op, change) for op, change in members if change]
    if not changes:
        return None
    tellings = [change.telling for _, change in changes if change.telling]
    remarks = [text for telling in tellings for text in telling.remarks]
    kinds = {change.mark for _, change in changes}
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


@dataclass(frozen=True)
class NodeData:
    """All that sets one node apart in a figure. Nodes with unequal data never fold together."""

    change: Change | None = None
    is_highlighted: bool = False
    is_expanded: bool = False
    tag: str | None = None  # the metadata value that colours it
    picked_by: tuple[bool, ...] = ()  # each of the author's remarks, and `collapse`
    # Unchanged, but beside a node that only the other model of a diff has.
    is_seam: bool = field(default=False, compare=False)


@dataclass
class Marks:
    """Data that is handed to a figure, such as a diff's.

    A node goes by its place: its reference, but the same for every call of a function.
    """

    nodes: dict[str, NodeData] = field(default_factory=dict)
    terminals: dict[tuple[BoxKind, str], Mark] = field(default_factory=dict)
    edges: dict[tuple[str, int], Mark] = field(default_factory=dict)  # by reader and input

    def __bool__(self) -> bool:
        return bool(self.nodes or self.terminals or self.edges)
