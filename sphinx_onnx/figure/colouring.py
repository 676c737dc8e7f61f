"""Which hue each box gets, and the legend that says why."""

import collections
import functools
from collections.abc import Iterator, Sequence

from sphinx_onnx.analysis.scopes import common_prefix
from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.diagram.diagram import SERIES, Box, Diagram, Row, Text, swatch
from sphinx_onnx.diagram.shades import Given, given_hues, own_hue
from sphinx_onnx.entries import Paint
from sphinx_onnx.figure.canvas import Canvas
from sphinx_onnx.labels import block_names
from sphinx_onnx.labels.layer_labels import precisions
from sphinx_onnx.layers.catalogue import inner_layers, layers_of
from sphinx_onnx.layers.lowering import narrow_name
from sphinx_onnx.layers.net import Layer, Net, Trait
from sphinx_onnx.operators import table
from sphinx_onnx.options import Options
from sphinx_onnx.overlays import box_values
from sphinx_onnx.overlays.measures import SHARED_EVENLY, Measures
from sphinx_onnx.scene.views import Twin, View
from sphinx_onnx.selection.parameters import could_be_weight

_PRECEDENCE = ["attention", "linear", "embedding", "control", "normalization", "activation"]
_PRECEDENCE += ["pooling", "quantization", "other", "arithmetic"]


def category_of(twins: Sequence[Twin]) -> str:
    """Return the kind of work that these nodes are built around, as the name of a hue."""
    first = twins[0]
    if first.scene.units and (len(twins) > 1 or first.unit):
        return _hue_of_layers(twins)
    if len(twins) == 1:
        is_gather = table.plain_name(first.node) == "Gather"
        looks_up = is_gather and first.scene.counts.parameters.of([first.at]).parameters
        if looks_up and not any(link.slot == 0 for link in first.scene.part.links[first.at]):
            return "embedding"
        return table.category(first.node)
    found: set[str] = {
        table.category(node) for node in block_names.expanded(twin.node for twin in twins)
    }
    found |= {category_of([twin]) for twin in twins if not twin.node.body}
    telling = Trait.NORM | Trait.ATTENTION if "linear" in found else Trait.NORM
    found |= {layer.kind.hue for layer in _spelt_out(twins) if layer.kind.traits & telling}
    return next((hue for hue in _PRECEDENCE if hue in found), "layout")


@functools.lru_cache(maxsize=4)
def _cores(net: Net) -> dict[int, Layer]:
    """Return each layer by the node that it is built around: its softmax, or its last reduction."""
    return {
        step.nodes[-1]: layer
        for layer in layers_of(net)
        for step in [
            s for s in layer.parts if s.has(Trait.ACTIVATION) or s.op.startswith("Reduce")
        ][-1:]
    }


def _spelt_out(twins: Sequence[Twin]) -> Iterator[Layer]:
    """Yield the layers whose core is one of these operators, and those in functions they call."""
    part = twins[0].scene.part
    yield from filter(None, (_cores(part.net).get(twin.at) for twin in twins))
    calls = [twin.at for twin in twins if twin.node.body]
    yield from (layer for _, layer in inner_layers(part.flow, part.roles, calls, ""))


def _hue_of_layers(twins: Sequence[Twin]) -> str:
    """Return the commonest hue of the layers with weights; attention wins with a quarter."""
    units = filter(None, map(twins[0].scene.units.get, [twin.at for twin in twins]))
    layers = [step.layer for unit in units for step in unit.steps if step.layer]
    weighted = collections.Counter(layer.kind.hue for layer in layers if layer.kind.has_weights)
    if weighted:
        is_notable = 4 * weighted["attention"] >= weighted.total()
        return "attention" if is_notable else weighted.most_common(1)[0][0]
    return layers[0].kind.hue if layers and len(twins) == 1 else "neutral"


def _scope_of(twin: Twin) -> tuple[str, ...]:
    """Return the author's groups around a node, and then its module path."""
    part = twin.scene.part
    return part.groups.get(twin.at, ()) + part.scopes.paths[twin.at]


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


def paint(canvas: Canvas, diagram: Diagram, mode: str, measures: Measures, view: View) -> list[Row]:
    """Colour the boxes, and write in what was measured. Return the legend."""
    quantity, members = measures.quantity, canvas.members
    if mode.partition(":")[0] in ("", "time", "memory", "provider", "column"):
        mode = "tags" if measures.tag_name else "heat" if quantity else ""
    account = []
    if quantity:
        shown, is_exact = box_values.write_values(diagram, quantity)
        account = quantity.account(shown if view.is_root else None)
        account += [] if is_exact else [SHARED_EVENLY]
        diagram.facts["overlay"] = quantity.data() | {"hidden": quantity.hidden(shown)}
    if quantity and mode == "heat":
        has_repeats = any(box.repeat > 1 for box in diagram.boxes) or not view.is_root
        legend = box_values.paint_values(diagram.boxes, quantity, has_repeats)
    elif mode in ("parameters", "macs"):
        legend = box_values.paint_counts(diagram.boxes, canvas.twins, mode)
    else:
        legend = _paint_kinds(members, mode, measures) if members and mode != "none" else []
    own = _paint_own(canvas, view)
    if legend:  # which would else be false of those boxes
        legend += (swatch(own_hue(colour), shorten(name, 40)) for name, colour in own)
    return [*legend, *((Text(text),) for text in account)]


def given_colours(options: Options) -> Given:
    """Return the hues that the author sets, on this figure or for all pages."""
    return given_hues((*options.common_colors, *options.colors), dict(options.groups))


def _paint_own(canvas: Canvas, view: View) -> list[Paint]:
    """Give each box or frame the last colour whose selector it lies in. Return those that show."""
    if not given_colours(view.scene.options):
        return []
    held, used = {box.id: twins for box, twins in canvas.members} | canvas.framed, []
    for box in canvas.boxes:
        if twins := held.get(box.id):
            nodes = {twin.at for twin in twins}
            paints = [p for p, own in twins[0].scene.placement.painted.items() if own >= nodes]
        else:
            painted = view.scene.part.authored.painted.items()
            paints = [p for p, own in painted if box.values and own.values >= set(box.values)]
        if paints:
            box.hue, box.tint = own_hue(paints[-1].colour), Box.tint
            used.append(paints[-1])
    return list(dict.fromkeys(used))


def _paint_kinds(
    members: Sequence[tuple[Box, Sequence[Twin]]], mode: str, measures: Measures
) -> list[Row]:
    """Give boxes a hue for each category, scope, precision or tag, and return the legend.

    Each box is given with the nodes of its first round.
    """
    if mode in ("", "category"):
        for box, _ in members:
            box.hue = box.category
        return [swatch(hue, hue) for hue in dict.fromkeys(box.hue for box, _ in members) if mode]
    if mode == "scope":
        paths = [common_prefix(map(_scope_of, twins)) for _, twins in members]
        base = common_prefix(path for path in paths if path)
        keys = [
            block_names.relative(path[: len(base) + 1], base) if path else None for path in paths
        ]
    elif mode == "precision":
        keys = [_precision_of(twins) for _, twins in members]
    else:
        tags = [
            {twin.tag for twin in twins}.union(*(measures.tags.get(r, ()) for r in box.nodes))
            - {None}
            for box, twins in members
        ]
        keys = ["mixed" if len(found) > 1 else next(iter(found), None) for found in tags]
    names = [key for key in dict.fromkeys(keys) if key is not None]
    hues = {name: f"series{position + 1}" for position, name in enumerate(names[:SERIES])}
    for (box, _), key in zip(members, keys):
        box.hue = hues.get(key or "", "neutral")
    legend = [swatch(hue, shorten(name, 40)) for name, hue in hues.items()]
    if any(key not in hues for key in keys):
        lacking = f"no {shorten(measures.tag_name or mode.rpartition(':')[2], 40)}"
        legend.append(swatch("neutral", "others" if len(names) > SERIES else lacking))
    return legend
