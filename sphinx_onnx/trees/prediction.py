"""What a whole ensemble gives for one row."""

import collections
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from sphinx_onnx.operators.ensembles import Ensemble, Leaf, Split, Tree, malformed
from sphinx_onnx.trees.features import Features

_MOST_TARGETS = 100_000


def leaf_reached(tree: Tree, features: Features, sample: Mapping[Hashable, Any]) -> Leaf:
    node = tree.nodes[tree.root]
    for _ in tree.nodes:
        if not isinstance(node, Split):
            return node
        test = features.restate(node)
        node = tree.nodes[test.true if test.passes(sample[test.feature]) else test.false]
    raise malformed("a branch leads back to its own ancestor")


def scores_of(ensemble: Ensemble, leaves: list[Leaf]) -> list[float] | None:
    """Return the node's own output, given each tree's leaf; None where runtimes disagree."""
    weights = collections.defaultdict(list)
    for target, weight in (score for leaf in leaves for score in leaf.scores):
        weights[target].append(weight)
    bases, width = list(ensemble.base_values), ensemble.targets
    if not isinstance(width, int) or not 0 < width <= _MOST_TARGETS:
        return None
    raw = np.array([ensemble.combine(weights[t] or [0]) for t in range(width)], float)
    if ensemble.aggregation == "average":
        raw /= len(leaves)
    if ensemble.is_binary:
        return _binary(ensemble, raw[1] + sum(bases)) if len(bases) < 2 else None
    if bases and (len(bases) != width or len(ensemble.labels) == 2):
        return None
    if width == 1 and ensemble.transform != "none":
        return None
    return _transformed(raw + (bases or 0), ensemble.transform)


def _binary(ensemble: Ensemble, score: float) -> list[float] | None:
    """Return both labels' scores from the one that is stored; None where runtimes disagree.

    The stored score is a probability unless a weight is negative.
    """
    if ensemble.weight_range[0] >= 0:
        return [1 - score, score] if ensemble.transform == "none" else None
    is_plain = ensemble.transform in ("none", "logistic")
    return _transformed(np.array([-score, score]), ensemble.transform) if is_plain else None


def _transformed(raw: Any, transform: str) -> list[float] | None:
    if transform == "logistic":
        raw = 1 / (1 + np.exp(-raw))
    elif transform in ("softmax", "softmax_zero"):
        powers = np.exp(raw - raw.max()) * ((raw != 0) | (transform == "softmax"))
        raw = powers / powers.sum()
    elif transform != "none":  # runtimes only approximate probit
        return None
    return list(raw.tolist())
