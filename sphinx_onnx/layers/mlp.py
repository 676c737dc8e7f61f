"""Linear layers with activations between them, plain or gated."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sphinx_onnx.layers.activation import name_of
from sphinx_onnx.layers.axes import sources_of
from sphinx_onnx.layers.linear import features
from sphinx_onnx.layers.net import Kind, Layer, Net, Step, Trait, Value
from sphinx_onnx.layers.walks import RESHAPING, is_closed, upstream
from sphinx_onnx.layers.words import arrows
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.operators.indexing import slice_ranges
from sphinx_onnx.wording.phrases import Phrase, phrase

_CUTS = ("Split", "Slice")
_MOST_SIZES = 5  # a deeper stack reads better as a repeat


class _Hidden(NamedTuple):
    """What leads up to the last linear layer."""

    steps: list[Step]
    firsts: list[Step]  # the linear layers that make the hidden features
    activation: str
    is_gated: bool


def _activated(value: Value, between: Collection[str]) -> tuple[list[Step], Step, str] | None:
    """Match an activation of a linear layer. Return the steps, that layer and the activation."""
    value, steps = upstream(value, RESHAPING)
    if not (bend := value.made_by("activation")) or not bend.layer or "softmax" in bend.layer.type:
        return None
    source, more = upstream(bend.input(0), between)
    linear = source.made_by("linear", "mlp")
    return ([*steps, bend, *more, linear], linear, bend.layer.type) if linear else None


def _piece(steps: Sequence[Step]) -> object:
    """Say which piece of a tensor a chain of steps takes; nothing if that is not known."""
    cuts = [step for step in steps if step.op in _CUTS]
    if len(cuts) != 1:
        return None
    if cuts[0].op == "Split":
        return next(v for v in cuts[0].outputs if not set(steps).isdisjoint(v.readers))
    try:
        return tuple(slice_ranges(cuts[0].call()))
    except Unknown:
        return None


def _gated(product: Step) -> _Hidden | None:
    for gate, other in (product.data, product.data[::-1]):
        source, steps = upstream(other, {*RESHAPING, *_CUTS})
        found, linear = _activated(gate, {*RESHAPING, *_CUTS}), source.made_by("linear")
        if not (found and linear) or found[1].op != "linear" or gate.shape != other.shape:
            continue
        if found[1] is linear:
            own = other if other.made_by("Split") else _piece(steps)
            is_gate = None not in (own, _piece(found[0])) and own != _piece(found[0])
        else:
            is_gate = upstream(found[1].data[0])[0] is upstream(linear.data[0])[0]
        if is_gate:
            return _Hidden([product, *found[0], *steps, linear], [linear, found[1]], found[2], True)
    return None


def _hidden(value: Value) -> _Hidden | None:
    source, steps = upstream(value, RESHAPING)
    if (product := source.made_by("Mul")) and len(product.data) == 2:
        found = _gated(product)
        return found and found._replace(steps=[*steps, *found.steps])
    plain = _activated(value, RESHAPING)
    return _Hidden(plain[0], [plain[1]], plain[2], False) if plain else None


def _feeds(hidden: _Hidden, last: Step) -> bool:
    """Tell whether the last layer sums over the features that the first ones make, and no more."""
    own, firsts = features(last), [features(step) for step in hidden.firsts]
    shares = 2 if len(set(hidden.firsts)) < len(hidden.firsts) else 1
    if not own.summed_count or any(
        first.made_count != shares * own.summed_count for first in firsts
    ):
        return False
    if not (own.summed and all(first.made for first in firsts)):
        return all(each.is_last_axis for each in (own, *firsts))
    is_aligned = len({first.is_last_axis for first in firsts}) == 1
    return is_aligned and any(sources_of(own.summed) == sources_of(x.made) for x in firsts)


def _chain_length(step: Step) -> int:
    """Count the linear layers of the plain stack that a step is in, up to a few."""
    count, ahead = 1, step
    while count < _MOST_SIZES and (bend := ahead.output.only_reader) and bend.op == "activation":
        if not (following := bend.output.only_reader) or following.op != "linear":
            break
        count, ahead = count + 1, following
    return count


def _find(net: Net) -> None:
    deep: set[Layer] = set()
    for last in net.each("linear"):
        assert last.layer
        found = _hidden(last.data[0])
        if not (found and _feeds(found, last) and is_closed([*found.steps, last], last.output)):
            continue
        first = found.firsts[0].layer
        assert first
        facts, steps = first.facts, [*found.steps, last]
        if first in deep or (not found.is_gated and _chain_length(last) >= _MOST_SIZES - 1):
            deep.add(last.layer)
            continue
        sizes = [facts.get("in_features")]
        if first.kind is KIND:  # one more layer of the same stack
            if facts["type"] != "plain" or facts["activation"] != found.activation:
                continue
            sizes = facts["sizes"][:-1]
        sizes += (last.layer.facts[name] for name in ("in_features", "out_features"))
        whole = net.replace(
            steps,
            KIND,
            last.output,
            {
                "type": "gated" if found.is_gated else "plain",
                "sizes": sizes,
                "activation": found.activation,
            },
            precision=last.layer.precision,
            leading=found.firsts[::-1] if found.is_gated else (),
        )
        assert whole.layer
        parts = whole.layer.parts
        whole.layer.parts = [
            inner
            for part in parts
            for inner in (part.layer.parts if part.op == "mlp" and part.layer else [part])
        ]


def _title(layer: Layer) -> Phrase:
    name = "Gated MLP" if layer.type == "gated" else "MLP"
    return phrase(f"{name}, {name_of(layer.facts['activation'])}")


KIND = Kind(
    "mlp",
    _find,
    _title,
    lambda layer: arrows(layer.facts["sizes"]),
    "MLP",
    has_weights=True,
    sizes=("sizes",),
    traits=Trait.FEED_FORWARD | Trait.WRAPPER,
)
