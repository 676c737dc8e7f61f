"""Where long edges enter a frame.

Graphviz runs an edge outside a frame until its last step, so a skip connection would lie on
the frame's border. A gate is an unseen point in the frame's first row that it passes through.
"""

import collections
from typing import NamedTuple

from sphinx_onnx.drawing.diagram import Diagram

_MOST_BOXES = 200  # above this, layout time matters more


class Gate(NamedTuple):
    frame: str
    beside: str  # the box whose row it shares


def find_gates(diagram: Diagram) -> dict[int, Gate]:
    """Return the gates by the position of their edge."""
    parents = {box.id: box.parent for box in diagram.boxes}
    frames = {box.id for box in diagram.boxes if box.kind == "frame"}
    repeats = {box.id for box in diagram.boxes if box.repeat > 1}
    if not frames or len(parents) > _MOST_BOXES:
        return {}

    def around(box: str) -> list[str]:
        parent = parents[box]
        return [*around(parent), parent] if parent else []

    edges = {
        n: e
        for n, e in enumerate(diagram.edges)
        if e.drawn and e.kind != "carry" and frames.isdisjoint((e.source, e.target))
    }
    sources = collections.defaultdict(list)
    for edge in edges.values():
        sources[edge.target].append(edge.source)
    gates = {}
    for number, edge in edges.items():
        entered = [frame for frame in around(edge.target) if frame not in around(edge.source)]
        # An input stands best beside its reader, unless it feeds a repeat and so stands above it.
        is_held_above = sources[edge.source] or not repeats.isdisjoint(entered)
        if (
            entered
            and is_held_above
            and (
                first := _furthest(
                    edge.target, sources, {b for b in parents if entered[0] in around(b)}
                )
            )
        ):
            gates[number] = Gate(next(f for f in reversed(entered) if f in around(first)), first)
    return gates


def _furthest(target: str, sources: dict[str, list[str]], inside: set[str]) -> str | None:
    """Return the start of the longest chain in the frame that leads to `target`."""
    row, last = [target], None
    for _ in inside:
        row = list({s: None for box in row for s in sources[box] if s in inside})
        if not row:
            return last
        last = row[0]
    return None  # an invalid model's cycle
