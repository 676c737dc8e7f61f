"""Where lines meet a box, with room for the labels there."""

import collections
from collections.abc import Sequence

from sphinx_onnx.layout.column.ranks import Line, Ranking, Sink, Slot, Span

LABEL_GAP = 4.5  # from a line to its label
_SPACING = 10.0
_INSET = 7.0
_MOST_PLAIN = 5  # more lines without labels meet in one point


def _spread(slot: Slot, ports: Sequence[Line | Sink], main: int) -> float:
    """Set the ports side by side, with the main one in the middle. Return their labels' length."""
    if slot.is_frame or (
        not any(port.label[0] for port in ports) and (slot.is_join or len(ports) > _MOST_PLAIN)
    ):
        offsets = [port.dx for port in ports]
    else:
        offsets = [0.0]
        for port in ports[:-1]:
            offsets.append(offsets[-1] + _SPACING + port.label[0])
        offsets = [offset - offsets[main] for offset in offsets]
        slot.half = max(slot.half, *(abs(offset) + _INSET for offset in offsets))
    for port, offset in zip(ports, offsets):
        port.dx = offset
        slot.right = max(slot.right, offset + LABEL_GAP + port.label[0])
    if not slot.is_frame:
        slot.left, slot.right = max(slot.left, slot.half), max(slot.right, slot.half)
    return max(port.label[1] for port in ports)


def place_ports(ranking: Ranking, captions: dict[Slot, Span]) -> dict[Slot, float]:
    """Set where lines meet each box, and widen its slot for their labels.

    `captions` stand under a box, beside its last line. Return how far across each starts.
    """
    entering: dict[Slot, list[tuple[tuple[int, float], Sink]]] = collections.defaultdict(list)
    leaving: dict[Slot, dict[Line, int]] = collections.defaultdict(dict)
    for segment in ranking.segments():
        if segment.sink and segment.lower.box:
            entering[segment.lower].append(((segment.upper.order, segment.shifts[0]), segment.sink))
        if segment.upper.box:
            leaving[segment.upper][segment.line] = segment.lower.order
    for slot, pairs in entering.items():
        sinks = [sink for _, sink in sorted(pairs, key=lambda pair: pair[0])]
        slot.above = _spread(slot, sinks, sinks.index(max(sinks, key=lambda sink: sink.weight)))
    for slot, places in leaving.items():
        lines = sorted(places, key=places.__getitem__)
        main = max(lines, key=lambda line: max(sink.weight for sink in line.sinks))
        slot.below = _spread(slot, lines, lines.index(main))
    starts = {}
    for slot, (across, along) in captions.items():
        last = max(leaving[slot], key=lambda line: line.dx, default=None)
        starts[slot] = (last.dx + last.label[0] if last else 0) + LABEL_GAP + 1
        slot.right, slot.below = (
            max(slot.right, starts[slot] + across),
            max(slot.below, along + 2),
        )
    return starts


def straighten(ranking: Ranking) -> None:
    """Let the outermost lines into a box come straight down, where the box is wide enough."""
    entering: dict[Slot, list[tuple[Sink, float]]] = collections.defaultdict(list)
    for segment in ranking.segments():
        slot = segment.lower
        if segment.sink and slot.box and not (slot.is_frame or slot.is_join):
            entering[slot].append((segment.sink, segment.upper.x + segment.shifts[0] - slot.x))
    for slot, pairs in entering.items():
        pairs.sort(key=lambda pair: pair[0].dx)
        if len({sink.dx for sink, _ in pairs}) == len(pairs) > 1:
            (first, left), (last, right) = pairs[0], pairs[-1]
            if first.dx and _INSET - slot.half <= left < first.dx:
                first.dx = left
            if last.dx and last.dx < right <= slot.half - _INSET - last.label[0]:
                last.dx = right
