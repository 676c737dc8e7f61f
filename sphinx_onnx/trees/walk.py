"""Unroll one tree into the rows that a listing or a figure shows."""

import functools
from collections.abc import Container, Hashable, Iterator, Mapping
from typing import Any, NamedTuple

from sphinx_onnx.model.walks import postorder
from sphinx_onnx.operators.ensembles import Leaf, Split, Tree, malformed
from sphinx_onnx.trees.features import Features

_MEMBERSHIP = ("==", "in", "!=")


class Visit(NamedTuple):
    """One row of an unrolled tree: a test or a leaf, and how it is reached."""

    number: int  # equal subtrees have the same
    node: Split | Leaf
    depth: int
    parent: int | None  # its position among the rows
    branch: bool
    takes_missing: bool
    on_path: bool
    leaves_cut: int  # the leaves below, when the tree is cut here


class TreeWalk:
    """One tree with its tests restated on the model's inputs, ready to be unrolled into rows."""

    def __init__(self, tree: Tree, features: Features) -> None:
        self._features = features
        # Equal subtrees become one node: converters copy a subtree for each member of a set.
        numbers: dict[Split | Leaf, int] = {}
        renumbered: dict[int, int] = {}
        for old in postorder([tree.root], lambda n: _children(tree.nodes[n])):
            node = tree.nodes[old]
            if isinstance(node, Split):
                if node.true not in renumbered or node.false not in renumbered:
                    raise malformed("a branch leads back to its own ancestor")
                true, false = renumbered[node.true], renumbered[node.false]
                if node.true == node.false:  # how TreeEnsemble stores a tree of one leaf
                    renumbered[old] = true
                    continue
                node = node._replace(true=true, false=false)
            renumbered[old] = numbers.setdefault(node, len(numbers))
        self._nodes = list(numbers)
        self.root = renumbered[tree.root]
        self._shown: dict[int, Split | Leaf] = {}
        self._leaves: dict[int, int] = {}

    def _node(self, number: int) -> Split | Leaf:
        """Restate a test, and read a chain of equality tests on one feature as one set."""
        if number not in self._shown:
            node = self._nodes[number]
            if isinstance(node, Split):
                node = self._as_set(self._features.restate(node))
            self._shown[number] = node
        return self._shown[number]

    def _as_set(self, first: Split) -> Split:
        """Join a test of equality with those after it that send the same feature the same way."""
        if first.test not in _MEMBERSHIP:
            return first
        hit, miss, missing_hits = _sides(first)
        values = list(first.values)
        while isinstance(following := self._nodes[miss], Split) and hit in _children(following):
            following = self._features.restate(following)
            if following.feature != first.feature or following.test not in _MEMBERSHIP:
                break
            next_hit, next_miss, also_missing = _sides(following)
            if next_hit != hit:
                break
            values += following.values
            miss, missing_hits = next_miss, missing_hits or also_missing
        if len(values) == len(first.values):
            return first
        members = tuple(dict.fromkeys(values))
        return Split(first.feature, "in", members, first.dtype, hit, miss, missing_hits)

    def _leaves_below(self, number: int) -> int:
        def children(n: int) -> tuple[int, ...]:
            if n in self._leaves:
                return ()
            stored = self._nodes[n]
            is_plain = isinstance(stored, Split) and stored.test not in _MEMBERSHIP
            return _children(stored if is_plain and self._features.is_direct else self._node(n))

        for n in postorder([number], children):
            if n not in self._leaves:
                self._leaves[n] = sum(self._leaves[child] for child in children(n)) or 1
        return self._leaves[number]

    def leaves(self, number: int) -> list[Leaf]:
        """Return the distinct leaves below a node."""
        below = postorder([number], lambda n: _children(self._nodes[n]))
        return [node for n in below if isinstance(node := self._nodes[n], Leaf)]

    def tests_by_interest(self, root: int, most: int) -> list[int]:
        """List tests after their parents: each branch in turn, down to its nearest leaf."""
        below = functools.cache(lambda n: _children(self._nodes[n]))
        distance: dict[int, int] = {}
        for n in postorder([root], below):
            distance[n] = 1 + min((distance[child] for child in below(n)), default=-1)
        listed: dict[int, None] = {}
        starts = [root]
        for number in starts:
            while distance[number] and number not in listed and len(listed) < most:
                listed[number] = None
                number, other = sorted(_children(self._node(number)), key=distance.__getitem__)
                starts.append(other)
        return list(listed)

    def rows(
        self,
        max_depth: float,
        sample: Mapping[Hashable, Any] | None,
        root: int | None = None,
        opened: Container[int] | None = None,
    ) -> Iterator[Visit]:
        """Yield the nodes below `root` depth first, true before false.

        The tree is cut at `max_depth` and at tests not in `opened`, but never on the sample's path.
        """
        waiting: list[tuple[int, int, int | None, bool, bool, bool]] = [
            (self.root if root is None else root, 0, None, True, False, sample is not None)
        ]
        position = 0
        while waiting:
            number, depth, parent, branch, takes_missing, on_path = waiting.pop()
            node = self._node(number)
            is_closed = depth >= max_depth or (opened is not None and number not in opened)
            is_cut = isinstance(node, Split) and is_closed and not on_path
            cut = self._leaves_below(number) if is_cut else 0
            yield Visit(number, node, depth, parent, branch, takes_missing, on_path, cut)
            if isinstance(node, Split) and not is_cut:
                taken = node.passes(sample[node.feature]) if sample and on_path else None
                for side, child in ((False, node.false), (True, node.true)):
                    waiting.append(
                        (child, depth + 1, position, side, node.missing is side, taken is side)
                    )
            position += 1


def _children(node: Split | Leaf) -> tuple[int, ...]:
    return (node.true, node.false) if isinstance(node, Split) else ()


def _sides(split: Split) -> tuple[int, int, bool | None]:
    """Return where members go, where the rest go, and whether a missing value is a member."""
    if split.test != "!=":
        return split.true, split.false, split.missing
    return split.false, split.true, None if split.missing is None else not split.missing
