"""Rows of nodes are gathered along edges, and each node combines the messages that reach it."""

import heapq
from collections.abc import Hashable

from sphinx_onnx.layers.net import Kind, Layer, Net, Step, Trait, Value
from sphinx_onnx.layers.origins import origin_of
from sphinx_onnx.layers.walks import (
    REARRANGING,
    after,
    before,
    downstream,
    serving_only,
    upstream,
    with_all_between,
)
from sphinx_onnx.model.walks import reach
from sphinx_onnx.wording.phrases import Phrase, joined, phrase

_SCATTERS = ("ScatterElements", "ScatterND")
_GATHERS = ("Gather", "GatherElements", "GatherND")
_SPREADING = REARRANGING | {"Expand", "Tile"}
_FITTING = _SPREADING | {"Slice"}  # PyTorch cuts what it scatters to the shape of the indices
_GUARDING = _SPREADING | {"Clip", "Max", "Cast"}  # against dividing by 0
_COMBINING = {"add": "sum", "max": "max"}
_TINY = 1e-4
_MOST_STEPS = 120


def _ends(net: Net, step: Step) -> Hashable:
    """Return a key for the list of nodes that a gather or a scatter goes by."""
    return origin_of(net.flow, upstream(step.input(1), _SPREADING)[0].name)


def _is_by_edge(step: Step) -> bool:
    """Indices that weights have chosen are a router's or a search's, and no graph's edges."""
    places = upstream(step.input(1), _SPREADING)[0]
    is_list = places.shape is None or any(size != 1 for size in places.shape)
    return step.op in _GATHERS and step.input(0).is_data and is_list and not places.is_learned


def _sum_behind(net: Net, value: Value, ends: Hashable) -> Step | None:
    """Return the sum over each node's edges that a divisor is, but for a guard against 0."""
    value = upstream(value, _GUARDING)[0]
    if (gather := value.made_by(*_GATHERS)) and _ends(net, gather) == ends:
        return _sum_behind(net, gather.input(0), ends)
    if (total := value.made_by("Add")) and len(total.data) == 1:
        term = total.other(total.data[0])
        is_guard = term.scalar is not None and 0 <= term.scalar < _TINY
        value = upstream(total.data[0], _GUARDING)[0] if is_guard else value
        if is_guard and (gather := value.made_by(*_GATHERS)) and _ends(net, gather) == ends:
            value = upstream(gather.input(0), _GUARDING)[0]
    step = value.made_by(*_SCATTERS)
    is_sum = step and step.setting("reduction") == "add" and _ends(net, step) == ends
    return step if step and is_sum and _is_filled(net, step.input(0), 0) else None


def _is_filled(net: Net, value: Value, number: float) -> bool:
    """Tell whether all elements of a value are one number."""
    flow, name = net.flow, value.name
    for _ in range(_MOST_STEPS):
        tensor = flow.tensor_named(name)
        numbers = flow.graph.constants.get(name, tensor.values if tensor else None)
        if numbers is not None or name not in flow.maker:
            return numbers is not None and all(each == number for each in numbers)
        node = flow.nodes[flow.maker[name]]
        if node.op == "ConstantOfShape":
            fill = node.attribute("value")
            return list(getattr(fill, "values", [0]) or ()) == [number]
        if node.op not in (*_FITTING, "Cast", "CastLike", "Identity") or not node.inputs:
            break
        name = node.inputs[0]
    return False


def _edge_work(net: Net, scatter: Step, ends: Hashable) -> tuple[set[Step], list[Step]]:
    """Return the steps before a scatter, back to the gathers of nodes' rows; and those gathers."""
    seen: set[Step] = set()
    gathers: list[Step] = []
    waiting = [(-step.last, id(step), step) for step in filter(None, [scatter.input(2).maker])]
    while waiting and len(seen) < _MOST_STEPS:
        step = heapq.heappop(waiting)[2]
        if step in seen or step.op == KIND.name or step.has(Trait.ATTENTION):
            continue
        seen.add(step)
        if _is_by_edge(step) and not (_ends(net, step) == ends and _is_statistic(step.input(0))):
            gathers.append(step)
        else:
            for earlier in before(step):
                heapq.heappush(waiting, (-earlier.last, id(earlier), earlier))
    return reach(gathers, lambda step: (s for s in after(step) if s in seen)), gathers


def _is_statistic(value: Value) -> bool:
    """Tell a node's sum or maximum of its edges' scores."""
    return bool(upstream(value, _GUARDING | {"Add"})[0].made_by(*_SCATTERS))


def _only_normalises(net: Net, scatter: Step, ends: Hashable) -> bool:
    value = downstream(scatter.output, _GUARDING | {"Add"})[0]
    return bool(value.readers) and all(
        (step.op == "Div" and step.input(0) is not value)
        or (step.op in _GATHERS and _ends(net, step) == ends)
        for step in value.readers
    )


def _is_softmax(net: Net, division: Step, ends: Hashable) -> bool:
    """Tell whether a division is by the sum of an exponential, over the edges of each node."""
    total = _sum_behind(net, division.input(1), ends) if division.op == "Div" else None
    power = upstream(total.input(2), _FITTING)[0].made_by("Exp") if total else None

    def factors(step: Step) -> list[Step]:
        return before(step) if step.op in (*_FITTING, *_SCATTERS, "Mul") else []

    return power in reach(filter(None, [division.input(0).maker]), factors, 6)


def _match(net: Net, scatter: Step, combining: str) -> tuple[set[Step], Value, str] | None:
    ends = _ends(net, scatter)
    work, gathers = _edge_work(net, scatter, ends)
    senders = [step for step in gathers if _ends(net, step) != ends]
    if not senders or _only_normalises(net, scatter, ends):
        return None
    # What all layers share, such as degrees or distances, is made before their own rows.
    latest = max(senders, key=lambda step: (step.input(0).is_learned, step.last))
    core = reach([latest], lambda step: (s for s in after(step) if s in work)) | {scatter}
    last = scatter
    if combining == "sum":
        value, passed = downstream(scatter.output)
        division = value.only_reader
        if division and division.op == "Div" and division.input(0) is value:
            count = _sum_behind(net, division.input(1), ends)
            is_mean = count and _is_filled(net, count.input(2), 1)
            if is_mean or _is_softmax(net, division, ends):
                core, last = core | {*passed, division}, division
                combining = "mean" if is_mean else "attention"
        if last is scatter and any(_is_softmax(net, step, ends) for step in work):
            combining = "attention"
    inside = with_all_between(core)

    def serving(step: Step) -> list[Step]:
        return [s for s in before(step) if s.op in (*_GUARDING, *_SCATTERS) or s in work]

    near = reach(inside, serving, _MOST_STEPS)
    return inside | serving_only(near, inside), last.output, combining


def _find(net: Net) -> None:
    for scatter in net.each(*_SCATTERS):
        combining = _COMBINING.get(str(scatter.setting("reduction")))
        if not combining or scatter.input(1).is_learned:
            continue
        if found := _match(net, scatter, combining):
            steps, result, combining = found
            layers = [step.layer for step in sorted(steps, key=lambda s: s.last) if step.layer]
            precision = next((layer.precision for layer in layers if layer.precision), "")
            net.replace(steps, KIND, result, {"type": combining}, precision=precision)


def _title(layer: Layer) -> Phrase:
    return phrase("Message passing, ", layer.type)


def _details(layer: Layer) -> list[Phrase]:
    inner = [part.layer for part in layer.parts if part.layer and part.layer.kind.has_weights]
    if len(inner) == 1:
        words = inner[0].kind.title(inner[0]), *inner[0].kind.details(inner[0])
        return [phrase("on each edge: ", joined(", ", words))]
    titles = dict.fromkeys(x.kind.title(x) for x in inner)
    return [phrase("on each edge: ", joined("; ", titles))] if titles else []


KIND = Kind(
    "message_passing",
    _find,
    _title,
    _details,
    "message-passing layer",
    "attention",
    has_weights=True,
    traits=Trait.OPAQUE | Trait.MIXING | Trait.UNOPENED,
)
