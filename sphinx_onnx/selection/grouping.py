"""Which of the author's groups a figure can draw and stay true."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from itertools import chain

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
    kept, notices = _Kept(before), []
    for name, members in groups.items():
        shown = {index for index in members if index in before}
        touched = {other: kept.members[other] for other in kept.touching(shown)}
        crossed = (o for o, its in touched.items() if not (its <= shown or shown <= its))
        if other := next(crossed, None):
            fault = f"overlaps '{shorten(other, 60)}', and neither holds the other; both have "
            fault += f"{_listed(touched[other] & shown, nodes)}; give those to one of them"
        elif between := kept.on_return_paths(shown):
            fault = "would make a cycle, as a path leaves it and comes back through "
            fault += f"{_listed(between, nodes)}; add those, as 'A .. B' does, or split the group"
        else:
            kept.add(name, shown)
            continue
        notices.append(Notice("select", f"groups: '{shorten(name, 60)}' {fault}", f"nest {name}"))
    nesting: dict[int, Nesting] = {}
    for name, shown in sorted(kept.members.items(), key=lambda pair: -len(pair[1])):
        nesting |= {index: (*nesting.get(index, ()), name) for index in shown}
    return nesting, notices


class _Kept:
    """The groups that can be drawn, so far. `before` has the nodes in running order."""

    def __init__(self, before: _Adjacency) -> None:
        self._before, self._after = before, successors(before)
        self.members: dict[str, set[int]] = {}
        self._holders: dict[int, list[tuple[int, str]]] = {}  # each node's groups, with numbers
        self._position = position = {index: k for k, index in enumerate(before)}
        # For each position, the last one from which a link or a group leads back to it or past it.
        self._way_back = list(range(len(before)))
        if any(position[s] > position[index] for index in before for s in before[index]):
            self._way_back = [len(before) - 1] * len(before)

    def add(self, name: str, group: set[int]) -> None:
        for index in group:
            self._holders.setdefault(index, []).append((len(self.members), name))
        self.members[name] = group
        places = [self._position[index] for index in group] or [0]
        for place in range(min(places), last := max(places)):
            self._way_back[place] = max(self._way_back[place], last)

    def touching(self, nodes: Iterable[int]) -> list[str]:
        """Return the groups that have any of these nodes, the earliest first."""
        return [name for _, name in sorted({x for n in nodes for x in self._holders.get(n, ())})]

    def on_return_paths(self, group: Set[int]) -> set[int]:
        """Return the nodes on a path that leaves `group` and re-enters it.

        Each group apart from it counts as one node, since it may be drawn closed.
        """
        if not group:
            return set()
        end = max(map(self._position.__getitem__, group))
        while self._way_back[end] > end:
            end = self._way_back[end]

        def reached(side: _Adjacency, may_pass: Callable[[int], bool]) -> set[int]:
            entered = set(self.touching(group))

            def step(index: int) -> Iterable[int]:
                names = [name for _, name in self._holders.get(index, ()) if name not in entered]
                entered.update(names)
                return filter(may_pass, chain(side[index], *map(self.members.__getitem__, names)))

            return reach(group, step)

        later = reached(self._after, lambda index: self._position[index] <= end)
        return reached(self._before, later.__contains__) - group


def _listed(indices: Set[int], nodes: Sequence[Node]) -> str:
    """Name the first few nodes for a message, and count the rest."""
    names = [
        f"'{shorten(nodes[index].name, 60)}'" if nodes[index].name else f"{nodes[index].op} {index}"
        for index in sorted(indices)[:_MOST_NAMED]
    ]
    rest = len(indices) - len(names)
    return ", ".join(names) + (f" and {rest:,} more" if rest else "")
