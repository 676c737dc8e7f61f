"""What a figure knows of a node beyond the model."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Change:
    """Equal changes may be drawn once. The last two fields are for a merged graph."""

    kind: str  # added, removed, changed, or inside: in its subgraphs or function
    remarks: tuple[str, ...] = field(default=(), compare=False)
    topics: tuple[tuple[str, str], ...] = ()  # of the remarks, whose numbers may differ by layer
    ref: str = field(default="", compare=False)  # in place of the node's position
    feeds: tuple[tuple[str, str], ...] = field(default=(), compare=False)  # output and value


SEAM = Change("seam")  # unchanged, but beside a node that only the other model has
