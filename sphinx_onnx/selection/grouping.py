"""Which of the author's groups a figure can draw and stay true."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set

from sphinx_onnx.analysis.flow import successors
from sphinx_onnx.diagnostics import Notice, shorten
from sphinx_onnx.model.graph import Node
from sphinx_onnx.model.walks import reach

Nesting = tuple[str, ...]  # the groups that a node is in, from the outermost
_Adjacency = Mapping[int, Sequence[int]]
_MOST_NAMED = 3


def nest(
    groups: Mapping[str, Set[int]], before: _Adjacency, nodes: Sequence[Node]
) -> tuple[dict[int, Nesting], list[Notice]]:
    """Return the groups that each node is in, and a notice for each group that cannot be drawn.

    `before` has the sources of each shown node. A group is dropped if it partly overlaps an earlier
    one, or would make a cycle.
    """
    after = successors(before)
    kept: dict[str, Set[int]] = {}
    notices = []
    for name, members in groups.items():
        shown = members & before.keys()
        crossed = (o for o, its in kept.items() if its & shown and its - shown and shown - its)
        if other := next(crossed, None):
            fault = f"overlaps '{shorten(other, 60)}', and neither holds the other; both have "
            fault += f"{_listed(kept[other] & shown, nodes)}; give those to one of them"
        elif between := _on_return_paths(shown, kept.values(), before, after):
            fault = "would make a cycle, as a path leaves it and comes back through "
            fault += f"{_listed(between, nodes)}; add those, as 'A .. B' does, or split the group"
        else:
            kept[name] = shown
            continue
        notices.append(Notice("select", f"groups: '{shorten(name, 60)}' {fault}", f"nest {name}"))
    nesting: dict[int, Nesting] = {}
    for name in sorted(kept, key=lambda name: -len(kept[name])):
        nesting |= {index: (*nesting.get(index, ()), name) for index in kept[name]}
    return nesting, notices


def _on_return_paths(
    group: Set[int], others: Iterable[Set[int]], before: _Adjacency, after: _Adjacency
) -> set[int]:
    """Return the nodes on a path that leaves `group` and re-enters it.

    Each group apart from it counts as one node, since it may be drawn closed.
    """
    apart = sorted((other for other in others if other and other.isdisjoint(group)), key=len)
    first = {index: head for other in apart for head in [min(other)] for index in other}
    whole = {min(other): other for other in apart}

    def step(side: _Adjacency) -> Callable[[int], list[int]]:
        return lambda index: [*side[index], first.get(index, index), *whole.get(index, ())]

    return (reach(group, step(after)) & reach(group, step(before))) - group


def _listed(indices: Set[int], nodes: Sequence[Node]) -> str:
    """Name the first few nodes for a message, and count the rest."""
    names = [
        f"'{shorten(nodes[index].name, 60)}'" if nodes[index].name else f"{nodes[index].op} {index}"
        for index in sorted(indices)[:_MOST_NAMED]
    ]
    rest = len(indices) - len(names)
    return ", ".join(names) + (f" and {rest:,} more" if rest else "")
