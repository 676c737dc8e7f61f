"""A product with a weight matrix, and its bias."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.layers.axes import Factor, common_role, factors_of, sources_of
from sphinx_onnx.layers.lowering import narrow_name
from sphinx_onnx.layers.net import NOTHING, Kind, Layer, Net, Step, Trait, Value
from sphinx_onnx.layers.products import PRODUCTS, Contraction, is_packed, product_of
from sphinx_onnx.layers.tracing import factors_under, layout_of
from sphinx_onnx.layers.walks import RESHAPING, downstream
from sphinx_onnx.layers.words import arrows
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.operators.table import operator_of
from sphinx_onnx.wording.phrases import phrase


class LinearAxes(NamedTuple):
    """What a linear layer sums over and what it makes. Without shapes, there are no factors."""

    summed: list[Factor]
    made: list[Factor]
    summed_count: int | None
    made_count: int | None
    axes: list[int]  # of the result, where it has what it made
    is_last_axis: bool


def precision_of(step: Step, weight: Value, own_bits: str = "bits") -> str:
    """Name the type that a step's weights are stored in."""
    node = step.node
    if operator_of(node).unpacked and weight.stored_as in ("int8", "uint8"):
        bits = node.attribute(own_bits) or node.attribute("expert_weight_bits") or 4
        return narrow_name(f"int{bits}", node.attribute("block_size"))
    return weight.stored_as


def _factors(value: Value, axes: Sequence[int]) -> list[Factor]:
    layout = value.layout or ()
    return [factor for axis in axes if -len(layout) <= axis for factor in layout[axis]]


def _count(value: Value, axes: Sequence[int]) -> int | None:
    return math.prod([value.size(axis) or 0 for axis in axes]) or None


class _ProductAxes(NamedTuple):
    """The axes of a product with a weight, each counted from the end."""

    given_summed: list[int]
    result_made: list[int]
    weight_summed: list[int]
    weight_made: list[int]
    weight_rest: list[int]


@functools.lru_cache(maxsize=256)
def _places(product: Contraction, slot: int, is_einsum: bool) -> _ProductAxes:
    """`slot` is that of the weight."""
    labels, summed = product.operands[slot], product.summed(slot)
    own = [x for x in product.own(slot) if is_einsum or isinstance(x, str)]
    made = [k - len(labels) for k, label in enumerate(labels) if label in own]
    rest = set(range(-len(labels), 0)).difference(made, summed)
    return _ProductAxes(product.summed(1 - slot), product.in_result(own), summed, made, list(rest))


def _features(step: Step) -> LinearAxes | None:
    slot = int(step.input(0).is_data)
    weight, given, product = step.input(slot), step.input(1 - slot), product_of(step)
    if not (product and weight.is_weight and given.is_data):
        return None
    places = _places(product, slot, step.op == "Einsum")
    summed, axes = places.given_summed, places.result_made
    if is_packed(step):
        stated = step.node.attribute("N" if step.setting("transB", 1) else "K")
        counts = given.size(-1), stated if isinstance(stated, int) else step.output.size(-1)
    else:
        if not summed or _count(weight, places.weight_rest) != 1:  # a stack of matrices
            return None
        counts = _count(weight, places.weight_summed), _count(weight, places.weight_made)
    factors = _factors(given, summed), _factors(step.output, axes)
    return LinearAxes(*factors, *counts, axes, summed == axes == [-1])


def features(whole: Step) -> LinearAxes:
    """Return those of a linear layer, or of the last one in a layer."""
    assert whole.layer
    last = [layer for layer in whole.layer.nested() if layer.kind is KIND][-1]
    found = _features(last.parts[0])
    assert found
    return found


def width_of(product: Layer) -> int | None:
    """Return how many features a linear layer makes, or how many channels a convolution does."""
    return product.facts.get("out_features") or product.facts.get("channels")


def with_bias(step: Step, axes: Sequence[int]) -> tuple[Value, list[Step]]:
    """Go on through the sum with a weight that varies only along these axes of a step's result."""
    value, passed = downstream(step.output, RESHAPING)
    total = value.only_reader
    if not (total and total.op == "Add" and (bias := total.other(value)).is_weight):
        return step.output, []
    try:
        made = sources_of(factors_of(layout_of(step.output)[axis] for axis in axes))
        is_bias = value.shape == total.output.shape
        is_bias &= sources_of(factors_under(bias, layout_of(value))) <= made
    except Unknown:
        is_bias = not passed and list(axes) == [-1] and len(bias.shape or ()) == 1
    return (total.output, [*passed, total]) if is_bias else (step.output, [])


def later_bias(flow: Flow, result: Value, *partners: str) -> str:
    """Name the bias that the runtime moved from a layer into the fused node that reads it.

    That node has an input among `partners`: a residual norm its skip, and attention its query.
    """
    reader = result.only_reader
    if reader is None or not (reader.op == "Add" or operator_of(reader.node).heads):
        return ""
    node = flow.nodes[reader.nodes[0]]
    named = dict(zip(node.slots, node.inputs))
    return "" if named.keys().isdisjoint(partners or ["skip"]) else named.get("bias", "")


def _find(net: Net) -> None:
    for step in net.each(*PRODUCTS):
        if len(step.data) == 1 and (found := _features(step)):
            has_bias = step.input(2) is not NOTHING
            result, bias = (step.output, []) if has_bias else with_bias(step, found.axes)
            facts = {"in_features": found.summed_count, "out_features": found.made_count}
            precision = precision_of(step, step.input(int(step.input(0).is_data)))
            is_moved = bool(later_bias(net.flow, result, "skip", "query"))
            facts["bias"] = has_bias or bool(bias) or is_moved
            apart = ("positions",) * (common_role(found.made) == "positions")
            net.replace([step, *bias], KIND, result, facts, precision=precision, apart=apart)


KIND = Kind(
    "linear",
    _find,
    lambda layer: phrase("Linear"),
    lambda layer: arrows([layer.facts["in_features"], layer.facts["out_features"]]),
    "linear layer",
    has_weights=True,
    sizes=("in_features", "out_features"),
    settings={"bias": "biases"},
    traits=Trait.PRODUCT | Trait.FEED_FORWARD | Trait.NAMED_BY_TITLE,
)
