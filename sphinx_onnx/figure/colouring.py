"""Which hue each box gets, and the legend that says why."""

import collections
from collections.abc import Sequence

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.drawing.diagram import SERIES, Box, Row, Text, swatch
from sphinx_onnx.figure.layer_labels import precisions
from sphinx_onnx.figure.scenes import Twin
from sphinx_onnx.folding import naming
from sphinx_onnx.graph.scopes import common_prefix
from sphinx_onnx.layers.lowering import narrow_name
from sphinx_onnx.operators import table
from sphinx_onnx.parts.parameters import could_be_weight
from sphinx_onnx.wording import spelling

_FAINTEST, _STRONGEST = 0.03, 0.3


def category_of(twins: Sequence[Twin]) -> str:
    """Colour a block as the work that it is built around."""
    first = twins[0]
    if first.scene.units and (len(twins) > 1 or first.unit):
        return _hue_of_layers(twins)
    if len(twins) == 1:
        is_gather = table.plain_name(first.node) == "Gather"
        looks_up = is_gather and first.scene.parameters.of([first.at]).parameters
        if looks_up and not any(link.slot == 0 for link in first.scene.part.links[first.at]):
            return "embedding"
        return table.category(first.node)
    nodes = list(naming.expanded(twin.node for twin in twins))
    ops = {table.plain_name(node) for node in nodes}
    found = {table.category(node) for node in nodes} | {
        category_of([t]) for t in twins if not t.node.body
    }
    if "Softmax" in ops and ops & {"MatMul", "Einsum"}:
        found.add("attention")
    if {"ReduceMean", "Sqrt"} <= ops:
        found.add("normalization")
    order = (
        "attention",
        "linear",
        "embedding",
        "control",
        "normalization",
        "activation",
        "pooling",
    )
    return next(
        (c for c in (*order, "quantization", "other", "arithmetic") if c in found), "layout"
    )


def _hue_of_layers(twins: Sequence[Twin]) -> str:
    layers = [layer for twin in twins if twin.unit for layer in twin.unit.layers]
    weighted = collections.Counter(layer.kind.hue for layer in layers if layer.kind.has_weights)
    if weighted:
        is_notable = 4 * weighted["attention"] >= weighted.total()
        return "attention" if is_notable else weighted.most_common(1)[0][0]
    return layers[0].kind.hue if layers and len(twins) == 1 else "neutral"


def _precision_of(twins: Sequence[Twin]) -> str | None:
    """Return the type of the weights or, where there are none, of the results."""
    found = precisions(twins)
    for twin in twins if not found else ():
        stored = (
            twin.scene.part.flow.stored(*each) for each in twin.scene.part.flow.operands(twin.at)
        )
        found += (narrow_name(t.dtype) for t in stored if t and t.size > 1 and could_be_weight(t))
    for twin in twins[-1:] if not found else ():
        made = (twin.scene.graph.types.get(name) for name in twin.node.outputs[:1])
        found += (narrow_name(each.dtype) for each in made if each and each.dtype)
    return "mixed" if len(set(found)) > 1 else next(iter(found), None)


def paint(members: Sequence[tuple[Box, Sequence[Twin]]], mode: str) -> list[Row]:
    """Colour the boxes, each given with the nodes of its first round. Return the legend."""
    if mode == "none" or not members:
        return []
    if mode in ("parameters", "macs"):
        return _paint_amounts(members, mode)
    if mode in ("", "category"):
        for box, twins in members:
            box.hue = category_of(twins)
        return [swatch(hue, hue) for hue in dict.fromkeys(box.hue for box, _ in members) if mode]
    if mode == "scope":
        paths = [
            common_prefix(t.scene.part.scopes.paths[t.at] for t in twins) for _, twins in members
        ]
        base = common_prefix(path for path in paths if path)
        keys = [naming.relative(path[: len(base) + 1], base) if path else None for path in paths]
    elif mode == "precision":
        keys = [_precision_of(twins) for _, twins in members]
    else:
        tags = [{twin.data.tag for twin in twins} - {None} for _, twins in members]
        keys = ["mixed" if len(found) > 1 else next(iter(found), None) for found in tags]
    names = [key for key in dict.fromkeys(keys) if key is not None]
    hues = {name: f"series{position + 1}" for position, name in enumerate(names[:SERIES])}
    for (box, _), key in zip(members, keys):
        box.hue = hues.get(key or "", "neutral")
    legend = [swatch(hue, shorten(name, 40)) for name, hue in hues.items()]
    if any(key not in hues for key in keys):
        legend.append(
            swatch(
                "neutral",
                "others" if len(names) > SERIES else f"no {shorten(mode.rpartition(':')[2], 40)}",
            )
        )
    return legend


def _paint_amounts(members: Sequence[tuple[Box, Sequence[Twin]]], mode: str) -> list[Row]:
    amounts, is_exact, uncounted = [], True, 0
    for _, twins in members:
        scene = twins[0].scene
        if mode == "parameters":
            tally = scene.parameters.of(twin.at for twin in twins)
            amounts.append(tally.parameters)
            uncounted += tally.has_generated
        else:
            counts = [scene.macs[twin.at] for twin in twins]
            amounts.append(sum(count.rough for count in counts))
            is_exact &= all(isinstance(count.count, int) for count in counts)
            uncounted += sum(count.uncounted.total() for count in counts)
    most = max(amounts)
    for (box, _), amount in zip(members, amounts):
        if amount:
            box.hue, box.tint = (
                "heat",
                _FAINTEST + (_STRONGEST - _FAINTEST) * (amount / most) ** 0.5,
            )
    noun = "MACs" if mode == "macs" else mode
    scale = (
        f"up to {spelling.amount(most)}"
        if is_exact
        else "a rough ranking, as some sizes are unknown"
    )
    legend = [
        swatch("heat", f"stronger: more {noun}, {scale}"),
        swatch("neutral", "none, or not counted" if uncounted else "none"),
    ]
    if uncounted and mode == "macs":
        legend.append((Text(f"{spelling.counted(uncounted, 'node')} not counted"),))
    return legend[not most :]
