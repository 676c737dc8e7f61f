"""Values by node, as a profile or a table gives them."""

from dataclasses import dataclass
from typing import NamedTuple

Cell = float | str | None
TIME, MEMORY, PROVIDER = "time", "memory", "provider"  # a profile's columns


class Record(NamedTuple):
    key: str  # a node's name, or a selector
    cells: tuple[Cell, ...]
    op: str = ""  # of a profile's kernel


@dataclass(frozen=True)
class Overlay:
    """A column holds numbers or text, never both. A profile's records are in running order."""

    label: str
    columns: tuple[str, ...]
    units: tuple[str, ...]  # by column
    records: tuple[Record, ...]
    runs: int = 0  # of a profile
