"""Marks on the nodes, edges and terminals of a figure."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field

from sphinx_onnx.diagram.diagram import BoxKind, Mark
from sphinx_onnx.wording.phrases import Phrase

EdgeKey = tuple[int | None, int | None, int]  # source, reader and input; None is a terminal


@dataclass(frozen=True)
class NodeMark:
    """How a diff marks one node. Nodes fold together only with the same `kind` and `topics`."""

    kind: Mark
    remarks: tuple[Phrase, ...] = field(default=(), compare=False)  # for its box
    topics: tuple[tuple[str, str], ...] = ()  # of the remarks, whose numbers may differ by layer


@dataclass
class Marks:
    """The marks of one graph, by the positions of its drawn nodes.

    It is true if the figure has any mark, be it only in another of its graphs.
    """

    nodes: Mapping[int, NodeMark] = field(default_factory=dict)
    edges: Mapping[EdgeKey, Mark] = field(default_factory=dict)
    terminals: Mapping[tuple[BoxKind, str], Mark] = field(default_factory=dict)
    refs: Mapping[int, str] = field(default_factory=dict)  # in place of a node's position
    focus: Set[int] = frozenset()  # stretches outside it fold away
    notable: Set[int] = frozenset()  # worth showing, though they have no mark
    is_marked: bool = False

    def __bool__(self) -> bool:
        return self.is_marked
