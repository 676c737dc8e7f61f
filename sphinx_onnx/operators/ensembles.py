"""Read the three tree ensemble operators into one form, a tree at a time."""

import bisect
import collections
import contextlib
import functools
import itertools
import math
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sphinx_onnx.diagnostics import Error, Subtype
from sphinx_onnx.model.graph import Node, Tensor
from sphinx_onnx.operators.forest_links import ABSENT, Children, RowFinder, Whole, wholes

OPERATORS = ("TreeEnsembleRegressor", "TreeEnsembleClassifier", "TreeEnsemble")
_MODES = {"LEQ": "<=", "LT": "<", "GTE": ">=", "GT": ">", "EQ": "==", "NEQ": "!=", "MEMBER": "in"}
_AGGREGATIONS = ("average", "sum", "min", "max")
_TRANSFORMS = ("none", "softmax", "logistic", "softmax_zero", "probit")
_COMPARE: dict[str, Callable[[Any, Any], bool]] = {
    "<=": operator.le,
    "<": operator.lt,
    ">=": operator.ge,
    ">": operator.gt,
}


class Leaf(NamedTuple):
    scores: tuple[tuple[int, float], ...]  # by target or class


class Split(NamedTuple):
    feature: Hashable
    test: str  # <=, <, >=, >, or ==, != and in, which look the value up in `values`
    values: tuple[Any, ...]
    dtype: str  # in which the values are exact
    true: int
    false: int
    missing: bool | None  # the branch of a missing value; None where there can be none

    def passes(self, value: Any) -> bool:
        if value != value:
            return bool(self.missing)
        if self.test in _COMPARE:
            return _COMPARE[self.test](value, self.values[0])
        return (value in self.values) != (self.test == "!=")


class Tree(NamedTuple):
    root: int
    nodes: dict[int, Split | Leaf]


class Tests(NamedTuple):
    """What each row of an ensemble's lists tests. Sets of members are given by their hashes."""

    features: Whole
    modes: Whole
    values: NDArray[np.float64]
    takes_missing: NDArray[np.bool_]


class LeafScores(NamedTuple):
    """The scores of all leaves, one for each leaf and target."""

    leaves: Whole
    targets: Whole
    weights: NDArray[np.float64]


def malformed(cause: str) -> Error:
    return Error(Subtype.TREE, f"the tree ensemble is malformed ({cause}); export the model again")


class Ensemble:
    def __init__(self, node: Node) -> None:
        self.node = node
        self._is_v5 = node.op == "TreeEnsemble"
        self._leaf = "class" if node.op == "TreeEnsembleClassifier" else "target"
        self.labels = self._list("classlabels_strings") or self._list("classlabels_int64s")
        self.base_values = self._list("base_values")
        targets = self._list("leaf_targetids" if self._is_v5 else f"{self._leaf}_ids")
        # With two labels and one score, that score is the second label's.
        self.is_binary = len(self.labels) == 2 and not any(targets)
        self.targets = (
            len(self.labels) or node.attribute("n_targets", 0) or max(targets, default=0) + 1
        )
        self.aggregation = _named(node.attribute("aggregate_function", "sum"), _AGGREGATIONS)
        self.transform = _named(node.attribute("post_transform", "none"), _TRANSFORMS)
        self.tracks_missing = any(self._list("nodes_missing_value_tracks_true"))
        self.ids: Sequence[int] = (
            range(len(self._list("tree_roots")))
            if self._is_v5
            else sorted(set(self._list("nodes_treeids")))
        )
        if min(self._list("nodes_featureids"), default=0) < 0:
            raise malformed("a feature id is negative")
        if not self.ids:
            raise malformed("it has no tree")

    def _list(self, name: str) -> Sequence[Any]:
        found = self.node.attribute(f"{name}_as_tensor") or self.node.attribute(name, ())
        if isinstance(found, Tensor):
            if found.values is None:
                raise malformed(f"the values of {name} are not in the file")
            return found.values
        if not isinstance(found, Sequence) or isinstance(found, str | bytes):
            raise malformed(f"{name} is not a list")
        if name.endswith("ids") and not all(isinstance(first, int) for first in found[:1]):
            raise malformed(f"{name} is not a list of whole numbers")
        return found

    def dtype(self, name: str) -> str:
        found = self.node.attribute(f"{name}_as_tensor") or self.node.attribute(name)
        return found.dtype if isinstance(found, Tensor) else "float32"

    @property
    def leaf_dtype(self) -> str:
        return self.dtype("leaf_weights" if self._is_v5 else f"{self._leaf}_weights")

    @property
    def combine(self) -> Callable[[Sequence[float]], float]:
        """Return what makes one score of several. An average divides only at the end."""
        return min if self.aggregation == "min" else max if self.aggregation == "max" else sum

    @functools.cached_property
    def weight_range(self) -> tuple[float, float]:
        weights = self._list("leaf_weights" if self._is_v5 else f"{self._leaf}_weights")
        if not all(isinstance(first, int | float) for first in weights[:1]):
            raise malformed("its weights are not numbers")
        return min(weights, default=0), max(weights, default=0)

    @functools.cached_property
    def tests_by_feature(self) -> collections.Counter[int]:
        is_test = map(operator.ne, self._list("nodes_modes"), itertools.repeat("LEAF"))
        return collections.Counter(itertools.compress(self._list("nodes_featureids"), is_test))

    @functools.cached_property
    def tests_equality(self) -> bool:
        return bool({"BRANCH_EQ", "BRANCH_NEQ", 4, 5, 6} & set(self._list("nodes_modes")))

    @functools.cached_property
    def width(self) -> int:
        return int(max(self._list("nodes_featureids"), default=0)) + 1

    def depths(self) -> tuple[list[int], int]:
        """Return each tree's depth in tests, and the number of leaves in all."""
        with self._fitting():
            heights = self.links.heights(self._is_test)
            if self._is_v5:
                true, false = (side[self.roots] for side in self.links)
                is_stump = (true == false) & ~self._is_test[true]
                depths = np.where(is_stump, 0, heights[self.roots])
            else:
                depths = np.zeros(len(self.ids), np.int64)
                np.maximum.at(depths, np.searchsorted(self.ids, self._owners), heights)
            return depths.tolist(), int(np.sum(~self._is_test))

    @contextlib.contextmanager
    def _fitting(self) -> Iterator[None]:
        try:
            yield
        except (IndexError, KeyError, TypeError, ValueError):
            raise malformed("its lists do not fit together") from None

    @functools.cached_property
    def _owners(self) -> Whole:
        return wholes(self._list("nodes_treeids"))

    @functools.cached_property
    def _row_finder(self) -> RowFinder:
        return RowFinder(self._owners, wholes(self._list("nodes_nodeids")))

    @functools.cached_property
    def _modes(self) -> Whole:
        """Return the position in `_MODES` of each row's test. A leaf has none, so `ABSENT`."""
        modes = self._list("nodes_modes")
        if self._is_v5:
            return wholes(modes)
        known = collections.defaultdict(lambda: len(_MODES), {"LEAF": ABSENT})
        known |= {f"BRANCH_{name}": k for k, name in enumerate(_MODES)}
        return np.fromiter(map(known.__getitem__, modes), np.int64, len(modes))

    @functools.cached_property
    def _is_test(self) -> NDArray[np.bool_]:
        if not self._is_v5:
            return np.not_equal(self._modes, ABSENT)
        return np.repeat([True, False], [len(self._modes), len(self._list("leaf_weights"))])

    @functools.cached_property
    def links(self) -> Children:
        """Return the links of all rows. Leaves that have lists of their own follow the rows."""

        def side(name: str) -> Whole:
            numbers = wholes(self._list(f"nodes_{name}nodeids"))
            if not self._is_v5:
                return np.where(self._is_test, self._row_finder.of(self._owners, numbers), ABSENT)
            is_leaf = wholes(self._list(f"nodes_{name}leafs")) != 0
            found = np.full(len(self._is_test), ABSENT)
            found[: len(self._modes)] = numbers + is_leaf * len(self._modes)
            if np.any(numbers < 0) or np.any(self._is_test[found[: len(numbers)]] == is_leaf):
                raise IndexError
            return found

        with self._fitting():
            return Children(side("true"), side("false"))

    @functools.cached_property
    def roots(self) -> Whole:
        """Return the row that each tree starts from."""
        if self._is_v5:
            return wholes(self._list("tree_roots"))
        loose = np.flatnonzero(self.links.parents() == 0)
        owners, firsts = np.unique(self._owners[loose], return_index=True)
        if len(owners) < len(self.ids) or any(ABSENT in x[self._is_test] for x in self.links):
            raise malformed("a tree has no root, or points to a node that it lacks")
        return loose[firsts]

    def tests(self) -> Tests:
        with self._fitting():
            stated = self._list("nodes_splits" if self._is_v5 else "nodes_values")
            values = np.array(stated, np.float64)
            for row, members in self._sets.items() if self._is_v5 else ():
                values[row] = hash(tuple(members))
            takes_missing = self._modes == list(_MODES).index("NEQ")
            if self.tracks_missing:
                takes_missing |= wholes(self._list("nodes_missing_value_tracks_true")) != 0
            found = Tests(
                wholes(self._list("nodes_featureids")), self._modes, values, takes_missing
            )
            if len(set(map(len, found))) > 1 or np.any(self._modes >= len(_MODES)):
                raise IndexError
            return found

    def scores(self) -> LeafScores:
        """Return the scores by the leaves' places in `links`."""
        with self._fitting():
            if self._is_v5:
                leaves, targets = (
                    np.flatnonzero(~self._is_test),
                    wholes(self._list("leaf_targetids")),
                )
                weights = np.array(self._list("leaf_weights"), np.float64)
                return LeafScores(leaves, targets.reshape(leaves.shape), weights)
            trees, numbers, targets = (
                wholes(self._list(f"{self._leaf}_{name}")) for name in ("treeids", "nodeids", "ids")
            )
            leaves = self._row_finder.of(trees, numbers)
            order = np.lexsort((targets, leaves))
            leaves, targets = leaves[order], targets[order] + self.is_binary
            weights = np.array(self._list(f"{self._leaf}_weights"), np.float64)[order]
            is_new = np.ones(len(order), bool)
            is_new[1:] = (np.diff(leaves) != 0) | (np.diff(targets) != 0)
            combine = {"min": np.minimum, "max": np.maximum}.get(self.aggregation, np.add)
            combined = combine.reduceat(weights, np.flatnonzero(is_new))
            return LeafScores(leaves[is_new], targets[is_new], combined)

    def tree(self, tree_id: int) -> Tree:
        try:
            return self._tree_v5(tree_id) if self._is_v5 else self._tree_v1(tree_id)
        except (IndexError, KeyError, TypeError, AttributeError):
            raise malformed(f"the lists of tree {tree_id} do not fit together") from None

    def _split(
        self, row: int, test: str, values: Sequence[float], dtype: str, true: int, false: int
    ) -> Split:
        tracked = self.tracks_missing and bool(self._list("nodes_missing_value_tracks_true")[row])
        # NaN differs from every number, so it passes a != test whatever the flag says.
        feature = self._list("nodes_featureids")[row]
        return Split(feature, test, tuple(values), dtype, true, false, tracked or test == "!=")

    def _rows(self, name: str, tree_id: int) -> Sequence[int]:
        ids = self._list(name)
        if name not in self._scattered:
            in_order = all(map(operator.le, ids, ids[1:]))
            self._scattered[name] = None if in_order else collections.defaultdict(list)
            for row, owner in enumerate(() if in_order else ids):
                self._scattered[name][owner].append(row)
        if (rows := self._scattered[name]) is not None:
            return list(rows[tree_id])
        return range(bisect.bisect_left(ids, tree_id), bisect.bisect_right(ids, tree_id))

    @functools.cached_property
    def _scattered(self) -> dict[str, Any]:
        """RowFinder by tree id, for the lists that are not sorted by it."""
        return {}

    def _tree_v1(self, tree_id: int) -> Tree:
        scores: dict[int, dict[int, float]] = collections.defaultdict(dict)
        owners, targets, weights = (
            self._list(f"{self._leaf}_{n}") for n in ("nodeids", "ids", "weights")
        )
        for row in self._rows(f"{self._leaf}_treeids", tree_id):
            leaf, target = scores[owners[row]], targets[row] + self.is_binary
            earlier = [leaf[target]] if target in leaf else []
            leaf[target] = self.combine([*earlier, weights[row]])
        names = ("nodeids", "modes", "values", "truenodeids", "falsenodeids")
        ids, modes, values, trues, falses = (self._list(f"nodes_{name}") for name in names)
        dtype = self.dtype("nodes_values")
        nodes: dict[int, Split | Leaf] = {}
        for row in self._rows("nodes_treeids", tree_id):
            if modes[row] == "LEAF":
                nodes[ids[row]] = Leaf(tuple(sorted(scores[ids[row]].items())))
            else:
                test = _MODES[modes[row].removeprefix("BRANCH_")]
                nodes[ids[row]] = self._split(
                    row, test, [values[row]], dtype, trues[row], falses[row]
                )
        children = {c for n in nodes.values() if isinstance(n, Split) for c in (n.true, n.false)}
        roots = [node for node in nodes if node not in children]
        if not roots or not children <= nodes.keys():
            raise malformed(f"tree {tree_id} has no root, or points to a node that it lacks")
        return Tree(roots[0], nodes)

    @functools.cached_property
    def _sets(self) -> dict[int, list[float]]:
        sets: list[list[float]] = [[]]
        for value in self._list("membership_values"):
            if math.isnan(value):
                sets.append([])
            else:
                sets[-1].append(value)
        return dict(
            zip((row for row, mode in enumerate(self._list("nodes_modes")) if mode == 6), sets)
        )

    def _tree_v5(self, tree_id: int) -> Tree:
        """Leaves have a numbering of their own; here leaf k is node -1 - k."""
        root, dtype = self._list("tree_roots")[tree_id], self.dtype("nodes_splits")
        nodes: dict[int, Split | Leaf] = {}

        def child(row: int, side: str) -> int:
            target: int = self._list(f"nodes_{side}nodeids")[row]
            if target < 0:
                raise IndexError
            return -1 - target if self._list(f"nodes_{side}leafs")[row] else target

        waiting = [root]
        while waiting:
            if (row := waiting.pop()) in nodes:
                continue
            if row < 0:
                score = self._list("leaf_targetids")[-1 - row], self._list("leaf_weights")[-1 - row]
                nodes[row] = Leaf((score,))
                continue
            test = list(_MODES.values())[self._list("nodes_modes")[row]]
            values = self._sets[row] if test == "in" else [self._list("nodes_splits")[row]]
            children = child(row, "true"), child(row, "false")
            nodes[row] = self._split(row, test, values, dtype, *children)
            waiting += children
        return Tree(root, nodes)


def _named(value: object, names: Sequence[str]) -> str:
    known = isinstance(value, int) and 0 <= value < len(names)
    return names[value] if known else str(value).lower()  # type: ignore[call-overload]
