"""All trees of an ensemble as arrays, for what must be known of each of a million nodes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Whole = NDArray[np.int64]
ABSENT = -1


def wholes(items: Sequence[Any]) -> Whole:
    """Raise TypeError unless all are whole numbers."""
    return np.asarray(items).astype(np.int64, casting="safe") if len(items) else np.zeros(0, int)


class RowFinder:
    """Finds the row of a node by its tree and its number. Of equal ones, the last counts."""

    def __init__(self, trees: Whole, numbers: Whole) -> None:
        self._trees, self._numbers = np.unique(trees), np.unique(numbers)
        keys = self._keys(trees, numbers)
        self._order = np.argsort(keys, kind="stable")
        self._sorted = keys[self._order]
        self._given = trees, numbers

    def _keys(self, trees: Whole, numbers: Whole) -> Whole:
        places = np.searchsorted(self._trees, trees), np.searchsorted(self._numbers, numbers)
        return places[0] * (len(self._numbers) + 1) + places[1]

    def of(self, trees: Whole, numbers: Whole) -> Whole:
        """Return the rows, with `ABSENT` for each node that there is not."""
        rows = self._order[np.searchsorted(self._sorted, self._keys(trees, numbers), "right") - 1]
        is_found = (self._given[0][rows] == trees) & (self._given[1][rows] == numbers)
        return np.where(is_found, rows, ABSENT)


class Children(NamedTuple):
    """Each node's two children, which are `ABSENT` for a leaf."""

    true: Whole
    false: Whole

    def parents(self) -> Whole:
        """Count the branches that lead to each node."""
        children = np.concatenate(self)
        return np.bincount(children[children != ABSENT], minlength=len(self.true))

    def levels(self) -> list[Whole]:
        """Return the nodes in groups, children first, without those in or after a cycle."""
        waiting, found = self.parents(), []
        level = np.flatnonzero(waiting == 0)
        while len(level):
            found.append(level)
            children = np.concatenate([self.true[level], self.false[level]])
            children, counts = np.unique(children[children != ABSENT], return_counts=True)
            waiting[children] -= counts
            level = children[waiting[children] == 0]
        return found[::-1]

    def heights(self, is_test: NDArray[np.bool_]) -> Whole:
        """Return the most tests on a way from each node to a leaf."""
        found = np.append(is_test, False).astype(np.int64)  # the last place is that of `ABSENT`
        for level in self.levels():
            found[level] += np.maximum(found[self.true[level]], found[self.false[level]])
        return found[:-1]
