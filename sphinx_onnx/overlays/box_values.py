"""Boxes with numbers: what they show, and how strongly they are coloured."""

import collections
import math
from collections.abc import Mapping, Sequence

from sphinx_onnx.diagram.diagram import Box, Diagram, Row, Text, swatch
from sphinx_onnx.overlays.measures import Quantity, Sum
from sphinx_onnx.scene.scene import Scene
from sphinx_onnx.scene.views import Twin
from sphinx_onnx.wording import spelling

_FAINTEST, _STRONGEST = 0.03, 0.3


def heat(boxes: Sequence[Box]) -> float:
    """Tint each box but frames by its value. Return the largest finite absolute value."""
    sizes = [(box, abs(box.value)) for box in boxes if box.kind != "frame" and box.value]
    most = max((size for _, size in sizes if size < math.inf), default=0)
    for box, size in sizes:
        _tint(box, (size / most) ** 0.5 if size < math.inf else 1)
    return most


def _tint(box: Box, strength: float) -> None:
    box.hue, box.tint = "heat", _FAINTEST + (_STRONGEST - _FAINTEST) * strength


def paint_values(boxes: Sequence[Box], quantity: Quantity, has_rounds: bool) -> list[Row]:
    """Colour by the values that `write_values` gave. Return the legend.

    Sums are measured from zero. Other values span the colours, as they may all lie near 1.
    """
    solid = ((box, quantity.of(box.nodes, box.nodes)) for box in boxes if box.kind != "frame")
    measured = [(box, found) for box, found in solid if found]
    if quantity.is_sum:
        heat(boxes)
        for box in (box for box, found in measured if found.gap):
            _tint(box, 1)
        return [swatch("heat", f"stronger: more{'; values are sums over all rounds' * has_rounds}")]
    ranked = [
        (box, rank) for box, found in measured if (rank := quantity.urgency(found)) is not None
    ]
    finite = [value for _, value in ranked if math.isfinite(value)]
    low, high = min(finite, default=0), max(finite, default=0)
    for box, value in ranked:
        _tint(box, min(1, max(0, (value - low) / (high - low or 1))))
    way = "lower" if quantity.aggregate == "min" else "higher"
    return [swatch("heat", f"stronger: {way}{'; values cover all rounds' * has_rounds}")]


def write_values(diagram: Diagram, quantity: Quantity) -> tuple[float, bool]:
    """Write each box's value into it, and on each frame that of all it holds.

    Return the value of all the boxes, and whether all of them are exact.
    """
    held: dict[str | None, tuple[list[str], list[str]]] = collections.defaultdict(lambda: ([], []))
    is_exact = True
    for box in reversed(diagram.boxes):  # a frame comes before what it holds
        closed = [] if box.kind == "frame" else box.nodes
        found = quantity.of(box.nodes, closed)
        box.value = found.value if found else 0 if closed and quantity.is_sum else None
        refs, inner = held[box.id]
        refs += box.nodes
        inner += closed
        if found := quantity.of(refs, inner) if box.kind == "frame" else found:
            is_exact &= found.is_exact
            rows = box.caption if box.sign else box.rows
            rows.append((Text(quantity.with_share(found), "strong"),))
        held[box.parent][0].extend(refs)
        held[box.parent][1].extend(inner)
    return (quantity.of(*held[None]) or Sum(0)).value or 0, is_exact


def paint_counts(boxes: Sequence[Box], twins: Mapping[str, Sequence[Twin]], mode: str) -> list[Row]:
    """Colour by parameters or MACs. Return the legend."""
    is_exact, uncounted = True, 0
    for box in (box for box in boxes if box.kind != "frame" and box.id in twins):
        by_scene: dict[Scene, list[int]] = collections.defaultdict(list)
        for twin in twins[box.id]:
            by_scene[twin.scene].append(twin.at)
        if mode == "parameters":
            tallies = [scene.counts.parameters.of(nodes) for scene, nodes in by_scene.items()]
            box.value = sum(tally.parameters for tally in tallies)
            uncounted += any(tally.has_generated for tally in tallies)
        else:
            counts = [scene.counts.macs[at] for scene, nodes in by_scene.items() for at in nodes]
            box.value = sum(count.rough for count in counts)
            is_exact &= all(isinstance(count.count, int) for count in counts)
            uncounted += sum(count.uncounted.total() for count in counts)
    most = heat(boxes)
    for box in boxes if not is_exact else ():
        box.value = None  # a ranking is no count
    has_rounds = any(box.kind == "frame" and box.repeat > 1 for box in boxes)
    scale = f"up to {spelling.amount(most)}{' over all rounds' * has_rounds}"
    scale = scale if is_exact else "a rough ranking, as some sizes are unknown"
    legend = [
        swatch("heat", f"stronger: more {'MACs' if mode == 'macs' else mode}, {scale}"),
        swatch("neutral", "none, or not counted" if uncounted else "none"),
    ]
    if uncounted and mode == "macs":
        legend.append((Text(f"{spelling.counted(uncounted, 'node')} not counted"),))
    return legend[not most :]
