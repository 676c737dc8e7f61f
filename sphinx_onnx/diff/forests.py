"""What differs between two tree ensembles, as forests."""

from collections.abc import Iterator
from typing import NamedTuple

from sphinx_onnx.diagnostics import Error
from sphinx_onnx.diff.edits import Edit
from sphinx_onnx.model.graph import Node
from sphinx_onnx.model.walks import postorder
from sphinx_onnx.operators.ensembles import Ensemble, Leaf, Tree
from sphinx_onnx.operators.table import operator_of

_LISTS = ("nodes_", "class_", "target_", "leaf_", "tree_roots", "membership_values")
_MOST_FEATURES = 6


class TreeCounts(NamedTuple):
    """How many trees in the same place on both sides were compared, and how many differ."""

    compared: int
    in_tests: int
    in_leaves: int  # and only there


def _fingerprints(tree: Tree) -> tuple[int, int]:
    """Return a hash of a tree's tests and one of its leaves. Neither depends on node numbers."""

    def children(number: int) -> tuple[int, ...]:
        node = tree.nodes[number]
        return () if isinstance(node, Leaf) else (node.true, node.false)

    found: dict[int, tuple[int, int]] = {}
    for number in postorder([tree.root], children):
        node = tree.nodes[number]
        if isinstance(node, Leaf):
            found[number] = 0, hash(repr([score for score in node.scores if score[1]]))
        else:
            test = repr((node.feature, node.test, node.values, node.missing))
            true, false = (found.get(child, (0, 0)) for child in children(number))
            found[number] = hash((test, true[0], false[0])), hash((true[1], false[1]))
    return found[tree.root]


def _edits(old: Ensemble, new: Ensemble) -> Iterator[Edit]:
    def facts(ensemble: Ensemble) -> dict[str, object]:
        depths, leaves = ensemble.depths()
        used = len(ensemble.tests_by_feature())
        return {"trees": len(depths), "depth": max(depths), "leaves": leaves, "features used": used}

    olds, news = facts(old), facts(new)
    yield from (Edit("forest", k, olds[k], news[k]) for k in olds if olds[k] != news[k])
    before, after = (set(ensemble.tests_by_feature()) for ensemble in (old, new))
    if 0 < len(before ^ after) <= _MOST_FEATURES:
        yield Edit("features", "", sorted(before - after), sorted(after - before))
    pairs = [
        (_fingerprints(old.tree(a)), _fingerprints(new.tree(b))) for a, b in zip(old.ids, new.ids)
    ]
    in_tests = sum(a[0] != b[0] for a, b in pairs)
    counts = TreeCounts(len(pairs), in_tests, sum(a != b for a, b in pairs) - in_tests)
    yield Edit("trees", "", counts, counts)


def as_forests(old: Node, new: Node, edits: list[Edit]) -> list[Edit]:
    """Put facts about the trees in place of the edits to the lists that hold them."""
    kept = [e for e in edits if not (e.kind == "attribute" and e.name.startswith(_LISTS))]
    are_forests = all(operator_of(node).estimator == "trees" for node in (old, new))
    if not are_forests or (len(kept) == len(edits) and edits[0].kind != "op"):
        return edits
    try:
        found = list(_edits(Ensemble(old), Ensemble(new)))
    except Error:  # lists that make no forest are still lists
        return edits
    return [*kept, *found] if edits[0].kind == "op" else [*found, *kept]
