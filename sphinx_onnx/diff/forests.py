"""What differs between two tree ensembles, as forests."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sphinx_onnx.diagnostics import Error
from sphinx_onnx.diff.edits import Edit
from sphinx_onnx.model.graph import Node
from sphinx_onnx.operators.ensembles import Ensemble
from sphinx_onnx.operators.forest_links import ABSENT
from sphinx_onnx.operators.table import operator_of

_LISTS = ("nodes_", "class_", "target_", "leaf_", "tree_roots", "membership_values")
_MOST_FEATURES = 6
_ODD = np.uint64(0x9E3779B97F4A7C15)  # spreads the bits of what it multiplies


class TreeCounts(NamedTuple):
    """How many trees in the same place on both sides were compared, and how many differ."""

    compared: int
    in_tests: int
    in_leaves: int  # and only there


def _hashed(*columns: NDArray[Any]) -> NDArray[np.uint64]:
    """Return a hash of each row of some columns of numbers. Floats go by their bits."""
    found = np.ones(len(columns[0]), np.uint64)
    for column in columns:
        found ^= column.view(np.uint64) if column.dtype.kind == "f" else column.astype(np.uint64)
        for _ in range(2):
            found *= _ODD
            found ^= found >> np.uint64(32)
    return found


def _fingerprints(ensemble: Ensemble) -> NDArray[np.uint64]:
    """Return a hash of each tree's tests, over one of its leaves. Node numbers play no part."""
    links, tests, scores = ensemble.links, _hashed(*ensemble.tests()), ensemble.scores()
    of_tests, of_leaves = found = np.zeros((2, len(links.true)), np.uint64)
    counts = (scores.weights != 0) & (scores.leaves != ABSENT)
    np.add.at(of_leaves, scores.leaves[counts], _hashed(scores.targets, scores.weights)[counts])
    for level in links.levels():
        rows = level[links.true[level] != ABSENT]
        true, false = links.true[rows], links.false[rows]
        of_tests[rows] = _hashed(tests[rows], of_tests[true], of_tests[false])
        of_leaves[rows] = _hashed(of_leaves[true], of_leaves[false])
    return found[:, ensemble.roots]


class _ForestDigest(NamedTuple):
    facts: dict[str, int]
    features: set[int]
    fingerprints: NDArray[np.uint64]


def _forest(node: Node) -> _ForestDigest:
    ensemble = Ensemble(node)
    depths, leaves = ensemble.depths()
    used = set(ensemble.tests_by_feature)
    facts = {"trees": len(depths), "depth": max(depths), "leaves": leaves}
    return _ForestDigest(facts | {"features used": len(used)}, used, _fingerprints(ensemble))


def _edits(old: _ForestDigest, new: _ForestDigest) -> Iterator[Edit]:
    olds, news = old.facts, new.facts
    yield from (Edit("forest", k, olds[k], news[k]) for k in olds if olds[k] != news[k])
    before, after = old.features, new.features
    if 0 < len(before ^ after) <= _MOST_FEATURES:
        yield Edit("features", "", sorted(before - after), sorted(after - before))
    compared = min(olds["trees"], news["trees"])
    in_tests, in_leaves = old.fingerprints[:, :compared] != new.fingerprints[:, :compared]
    counts = TreeCounts(compared, int(in_tests.sum()), int((in_leaves & ~in_tests).sum()))
    yield Edit("trees", "", counts, counts)


def as_forests(old: Node, new: Node, edits: list[Edit]) -> list[Edit]:
    """Put facts about the trees in place of the edits to the lists that hold them."""
    kept = [e for e in edits if not (e.kind == "attribute" and e.name.startswith(_LISTS))]
    are_forests = all(operator_of(node).estimator == "trees" for node in (old, new))
    if not are_forests or (len(kept) == len(edits) and edits[0].kind != "op"):
        return edits
    try:
        found = list(_edits(_forest(old), _forest(new)))
    except Error:  # lists that make no forest are still lists
        return edits
    return [*kept, *found] if edits[0].kind == "op" else [*found, *kept]
