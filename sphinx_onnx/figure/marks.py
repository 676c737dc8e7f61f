"""What a figure knows of its nodes beyond the model."""

from dataclasses import dataclass, field
from typing import Literal

from sphinx_onnx.drawing.diagram import BoxKind, Mark
from sphinx_onnx.wording.phrases import Phrase

ChangeKind = Literal[
    "added", "removed", "changed", "inside"
]  # inside: in its subgraphs or function


@dataclass(frozen=True)
class Change:
    """Equal changes may be drawn once. The last two fields are for a merged graph."""

    kind: ChangeKind
    remarks: tuple[Phrase, ...] = field(default=(), compare=False)
    topics: tuple[tuple[str, str], ...] = ()  # of the remarks, whose numbers may differ by layer
    ref: str = field(default="", compare=False)  # in place of the node's position
    feeds: tuple[tuple[str, str], ...] = field(default=(), compare=False)  # output and value

    @property
    def mark(self) -> Mark:
        return "changed" if self.kind == "inside" else self.kind


@dataclass(frozen=True)
class NodeData:
    """All that sets one node apart in a figure. Nodes with unequal data never fold together."""

    change: Change | None = None
    is_highlighted: bool = False
    is_expanded: bool = False
    tag: str | None = None  # the metadata value that colours it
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
