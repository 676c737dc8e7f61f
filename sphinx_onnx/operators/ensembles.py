"""Read the three tree ensemble operators into one form, a tree at a time."""

import bisect
import collections
import functools
import math
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from sphinx_onnx.diagnostics import Error, Subtype
from sphinx_onnx.model.graph import Node, Tensor
from sphinx_onnx.model.walks import postorder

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


@dataclass(frozen=True)
class Leaf:
    scores: tuple[tuple[int, float], ...]  # by target or class


@dataclass(frozen=True)
class Split:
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


@dataclass(frozen=True)
class Tree:
    root: int
    nodes: dict[int, Split | Leaf]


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

    def tests_by_feature(self) -> collections.Counter[int]:
        rows = zip(self._list("nodes_featureids"), self._list("nodes_modes"))
        return collections.Counter(feature for feature, mode in rows if mode != "LEAF")

    @functools.cached_property
    def tests_equality(self) -> bool:
        return bool({"BRANCH_EQ", "BRANCH_NEQ", 4, 5, 6} & set(self._list("nodes_modes")))

    @functools.cached_property
    def width(self) -> int:
        return int(max(self._list("nodes_featureids"), default=0)) + 1

    def depths(self) -> tuple[list[int], int]:
        """Return each tree's depth in tests, and the number of leaves in all."""
        try:
            return self._depths()
        except (IndexError, KeyError, TypeError):
            raise malformed("its lists do not fit together") from None

    def _depths(self) -> tuple[list[int], int]:
        trues, falses = (self._list(f"nodes_{side}nodeids") for side in ("true", "false"))
        if self._is_v5:
            ends = [self._list(f"nodes_{side}leafs") for side in ("true", "false")]

            def below(row: int) -> list[int]:
                return [ids[row] for ids, leafs in zip((trues, falses), ends) if not leafs[row]]

            roots = self._list("tree_roots")
            is_stump = [not below(root) and trues[root] == falses[root] for root in roots]
            depths = [0 if flat else _levels([r], below) for r, flat in zip(roots, is_stump)]
            return depths, len(self._list("leaf_weights"))
        ids, modes, depths = self._list("nodes_nodeids"), self._list("nodes_modes"), []
        for tree in self.ids:
            rows = (row for row in self._rows("nodes_treeids", tree) if modes[row] != "LEAF")
            tests = {ids[row]: (trues[row], falses[row]) for row in rows}
            roots = list(tests.keys() - {child for pair in tests.values() for child in pair})
            depths.append(_levels(roots, lambda n: filter(tests.__contains__, tests[n])))  # noqa: B023
        return depths, modes.count("LEAF")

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
        """Rows by tree id, for the lists that are not sorted by it."""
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


def _levels(roots: Sequence[int], below: Callable[[int], Iterable[int]]) -> int:
    height: dict[int, int] = {}
    for node in postorder(roots, below):
        height[node] = 1 + max((height.get(child, 0) for child in below(node)), default=0)
    return max(height.values(), default=0)


def _named(value: object, names: Sequence[str]) -> str:
    known = isinstance(value, int) and 0 <= value < len(names)
    return names[value] if known else str(value).lower()  # type: ignore[call-overload]
