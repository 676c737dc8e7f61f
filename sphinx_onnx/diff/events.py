"""One thing that happened to a model, such as a fusion, and the words for many of them."""

import collections
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from sphinx_onnx.wording.spelling import counted

EventKind = Literal[
    "precision", "fused", "folded", "absorbed", "spelt", "replaced", "gave way", "became",
    "rewritten", "changed", "removed", "added", "carriers", "plumbing",
]  # fmt: skip
Nodes = tuple[frozenset[int], frozenset[int]]  # positions before, and after
NO_NODES: Nodes = frozenset(), frozenset()
_MOST_SUBJECTS = 4


def on_side(side: int, nodes: Iterable[int]) -> Nodes:
    """Return `nodes` as those of one side (0 is before), with none on the other."""
    return (frozenset(), frozenset(nodes)) if side else (frozenset(nodes), frozenset())


class Event(NamedTuple):
    """One thing that happened to some nodes, such as a fusion.

    `subject` and `result` are the words that its sentence is made with.
    """

    kind: EventKind
    subject: str
    result: str
    nodes: Nodes
    hosts: Nodes = NO_NODES  # the layer that took in what was removed
    was: str = ""  # the precision before
    unchecked: tuple[str, ...] = ()  # what we could not compare: "weights", "settings"

    @property
    def is_minor(self) -> bool:
        return self.kind in ("carriers", "plumbing")

    @property
    def is_one_sided(self) -> bool:
        return self.is_minor or not all(self.nodes)

    @property
    def tag(self) -> str:
        """Return what a box of its nodes says."""
        subject, result, (old, new) = self.subject, self.result, map(len, self.nodes)
        return {
            "precision": f"{self.was} → {result}",
            "fused": f"{old} operators → {result}",
            "replaced": f"{old} operators → {result}",
            "spelt": f"{subject} → {new} operators",
            "gave way": f"{subject} → {new} operators",
            "folded": f"folded into {result}",
            "absorbed": "done by the quantiser",
            "became": f"{subject} → {result}",
            "rewritten": f"{old} → {new} operators",
            "changed": result,
        }.get(self.kind, "")

    @property
    def host_tag(self) -> str:
        return f"{self.subject} folded in"


def _many(count: int, name: str) -> str:
    """Write a count and a name, in the plural if that is a noun in lower case."""
    return counted(count, name) if name.islower() else f"{count:,} {name}"


def _caveat(events: Sequence[Event]) -> str:
    """Say in brackets what was not checked for these events, if anything."""
    unchecked = sorted({what for event in events for what in event.unchecked})
    return f" ({' and '.join(unchecked)} not checked)" if unchecked else ""


def _sentence(events: Sequence[Event]) -> str:
    """Put in one sentence a group of events of one kind with one result."""
    kind, subject, result, *_ = events[0]
    old, new = (sum(len(event.nodes[side]) for event in events) for side in (0, 1))
    subjects = _many(len(events), subject)
    results = _many(len(events), result) if len(events) > 1 else result
    return {
        "fused": f"{old:,} operators fused into {results}",
        "replaced": f"{old:,} operators replaced by {results}",
        "spelt": f"{subjects} spelt out in {new:,} operators",
        "gave way": f"{subjects} replaced by {new:,} operators",
        "folded": f"{subjects} folded into {result}",
        "absorbed": f"{subjects} absorbed by quantisers",
        "became": f"{subjects} became {result}",
        "rewritten": f"{subjects} rewritten, {old:,} → {new:,} operators",
        "changed": f"{subjects} changed ({result})",
        "removed": f"{subjects} removed",
        "added": f"{subjects} added",
    }.get(kind, f"{counted(max(old, new), subject)} {result}")


def _precision_sentence(events: Sequence[Event], uniform: str) -> str:
    """Say which layers went to one precision, or that all weights did if it is `uniform`."""
    if events[0].result == uniform:
        return f"all weights to {uniform}"
    counts = collections.Counter(event.subject for event in events).most_common()
    named = [_many(count, name) for name, count in reversed(counts[:_MOST_SUBJECTS])]
    if rest := sum(count for _, count in counts[_MOST_SUBJECTS:]):
        named.append(counted(rest, "other"))
    return f"{' and '.join(filter(None, [', '.join(named[:-1]), named[-1]]))} to {events[0].result}"


def sentences(events: Iterable[Event], uniform: str, sizes: str) -> list[str]:
    """Return a sentence for each kind of event, the most important first.

    `uniform` is the type that all weights have now, if one. `sizes` words their change in bytes.
    """
    groups: dict[tuple[str, ...], list[Event]] = {}
    for event in events:
        subject = "" if event.kind in ("precision", "fused", "replaced") else event.subject
        groups.setdefault((event.kind, subject, event.result), []).append(event)

    def rank(group: list[Event]) -> tuple[bool, bool, bool, int]:
        size = sum(len(nodes) for event in group for nodes in event.nodes)
        return group[0].kind != "precision", group[0].kind != "changed", group[0].is_minor, -size

    ranked = sorted(groups.values(), key=rank)
    precisions = [_precision_sentence(g, uniform) for g in ranked if g[0].kind == "precision"]
    was = dict.fromkeys(event.was for group in ranked[: len(precisions)] for event in group)
    first = ", ".join(filter(None, [*precisions, sizes])) + f"; was {' and '.join(was)}"
    rest = [_sentence(group) + _caveat(group) for group in ranked[len(precisions) :]]
    return [first, *rest] if precisions else rest
