"""The ways in which a diagram may ask to be laid out."""

import math
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Column:
    """Boxes in ranks, each after those that feed it. It runs down, up or right."""

    direction: str = "down"
    is_ordered: bool = False  # a box's edges leave it in the order given
    is_tight: bool = False  # width matters more than straight lines
    is_packed: bool = False  # so much that only boxes line up
    most_abreast: float = math.inf  # boxes in one rank of a frame
    stacked: tuple[tuple[str, str], ...] = ()  # boxes of one frame, the first in an earlier rank


@dataclass(frozen=True)
class WrappedRows(Column):
    """A column that runs right, cut into rows to suit a room of this size, as `Room` has it."""

    direction: str = "right"
    width: float = math.inf
    height: float = math.inf
    least_share: float = 1


class Staircase:
    """Binary trees, with a test to a row and their leaves at the right."""


class Cell(NamedTuple):
    """Boxes laid out together, at one place in a grid. A frame comes with all that it holds."""

    row: int
    column: int
    boxes: frozenset[str]
    arrangement: "Arrangement" = Column()
    frame: str = ""  # the box that is drawn around the whole cell, if any; not one of `boxes`
    columns: int = 1  # that it is centred on


class Band(NamedTuple):
    """A row of a grid that is shaded, with a label at its left. Edges along it run level."""

    row: int
    words: tuple[str, ...]


class Grid(NamedTuple):
    """Cells in rows and columns. Each box is in one cell, and edges may join any two."""

    cells: tuple[Cell, ...]
    level: tuple[tuple[str, str], ...] = ()  # boxes of two cells of one row, to stand side by side
    bands: tuple[Band, ...] = ()
    frames: tuple[str, ...] = ()  # boxes that are in no cell, but drawn around the boxes of several
    gap: float = 5  # between cells, if no edge joins any two

    @property
    def rows_of_bands(self) -> set[int]:
        return {band.row for band in self.bands}


Arrangement = Column | Staircase | Grid
