"""Values by node, as a profile or a table gives them."""

from typing import NamedTuple

Datum = float | str | None
TIME, MEMORY, PROVIDER = "time", "memory", "provider"  # a profile's columns
LARGEST = 1e300  # of a value, so that any sum is finite


class Kernel(NamedTuple):
    """A node of the graph that onnxruntime ran, which is not that of the file."""

    name: str
    op: str
    position: int | None  # in its graph
    shapes: tuple[tuple[int, ...] | None, ...]  # of its first input and output
    parent: int | None = None  # the record of the If or Loop that ran it
    visit: int = 0  # the same for the kernels of one of that parent's graphs


class Record(NamedTuple):
    key: str  # a node's name, or a selector
    cells: tuple[Datum, ...]
    kernel: Kernel | None = None  # of a profile


class Overlay(NamedTuple):
    """A column holds numbers or text, never both. A profile's records are in running order."""

    label: str
    columns: tuple[str, ...]
    units: tuple[str, ...]  # by column
    records: tuple[Record, ...]
    runs: int = 0  # of a profile
    remarks: tuple[str, ...] = ()  # on how its times came about
    empty: tuple[str, ...] = ()  # the keys of a table's rows that have only empty cells
