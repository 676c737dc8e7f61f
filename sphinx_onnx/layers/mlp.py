"""Linear layers with activations between them, plain or gated."""

from typing import NamedTuple

from sphinx_onnx.layers.activation import name_of
from sphinx_onnx.layers.net import Kind, Layer, Net, Step, Value, is_closed, upstream
from sphinx_onnx.layers.words import arrows
from sphinx_onnx.wording.phrases import Phrase, phrase

_RESHAPING = ("Reshape", "Squeeze", "Unsqueeze", "Flatten")
_CUTTING = (*_RESHAPING, "Split", "Slice")
_MOST_SIZES = 5  # a deeper stack reads better as a repeat


class _Hidden(NamedTuple):
    """What leads up to the last linear layer."""

    steps: list[Step]
    first: Layer
    activation: str
    is_gated: bool


def _activated(value: Value, between: tuple[str, ...]) -> tuple[list[Step], Step, str] | None:
    """Match an activation of a linear layer. Return the steps, that layer and the activation."""
    value, steps = upstream(value, _RESHAPING)
    if not (bend := value.made_by("activation")) or not bend.layer or "softmax" in bend.layer.type:
        return None
    source, more = upstream(bend.input(0), between)
    linear = source.made_by("linear", "mlp")
    return ([*steps, bend, *more, linear], linear, bend.layer.type) if linear else None


def _gated(product: Step) -> _Hidden | None:
    for gate, other in (product.data, product.data[::-1]):
        source, steps = upstream(other, _CUTTING)
        found, linear = _activated(gate, _CUTTING), source.made_by("linear")
        if not (found and linear and linear.layer) or found[1].op != "linear":
            continue
        is_cut = any(step.op in ("Split", "Slice") for step in steps)
        is_pair = upstream(found[1].data[0])[0] is upstream(linear.data[0])[0]
        if is_cut if found[1] is linear else is_pair:
            return _Hidden([product, *found[0], *steps, linear], linear.layer, found[2], True)
    return None


def _hidden(value: Value) -> _Hidden | None:
    source, steps = upstream(value, _RESHAPING)
    if (product := source.made_by("Mul")) and len(product.data) == 2:
        found = _gated(product)
        return found and found._replace(steps=[*steps, *found.steps])
    plain = _activated(value, _RESHAPING)
    return _Hidden(plain[0], plain[1].layer, plain[2], False) if plain and plain[1].layer else None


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
        if not (found and is_closed([*found.steps, last], last.output)):
            continue
        facts, steps = found.first.facts, [*found.steps, last]
        if found.first in deep or (not found.is_gated and _chain_length(last) >= _MOST_SIZES - 1):
            deep.add(last.layer)
            continue
        sizes = [facts.get("in_features")]
        if found.first.kind is KIND:  # one more layer of the same stack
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
    "mlp", _find, _title, lambda layer: arrows(layer.facts["sizes"]), "MLP", has_weights=True
)
