"""Count attention's heads: the parts that its channels were split into."""

from collections.abc import Iterable
from typing import NamedTuple

from sphinx_onnx.layers.axes import Axis, Factor, common_role, factors_of, size_of, sources_of
from sphinx_onnx.layers.net import Step, Value
from sphinx_onnx.layers.products import product_of
from sphinx_onnx.layers.scores import Scores
from sphinx_onnx.layers.tracing import layout_of
from sphinx_onnx.model import sizes
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.model.sizes import Extent
from sphinx_onnx.operators.table import operator_of


class Heads(NamedTuple):
    heads: int | None = None
    kv_heads: int | None = None
    head_size: int | None = None


def _numbers(*found: object) -> Heads:
    return Heads(*(size if isinstance(size, int) else None for size in found))


def _without_copies(factors: list[Factor]) -> list[Factor]:
    return [factor for factor in factors if factor.role != "copies"]


def _rows(axes: Iterable[Axis], depth: list[Factor]) -> Extent | None:
    """Count the distinct vectors in a tensor of keys or values."""
    return sizes.exact_quotient(size_of(_without_copies(factors_of(axes))), size_of(depth))


def _value_rows(scores: Scores, values: Value) -> Extent | None:
    product, slot = product_of(scores.mixing), scores.mixing.inputs.index(values)
    if not (product and values.layout):
        return None
    axes = dict(zip(product.operands[slot], values.layout))
    return _rows(axes.values(), factors_of(axes.get(label, ()) for label in product.own(slot)))


def of_scores(scores: Scores, values: Value) -> Heads:
    slots = scores.slot, 1 - scores.slot
    try:
        queries, keys = (
            dict(zip(scores.product.operands[slot], layout_of(scores.step.input(slot))))
            for slot in slots
        )
    except Unknown:
        return Heads()
    is_stored = not scores.step.input(scores.slot).is_data
    telling = keys if is_stored else queries
    labels = [label for label in telling if label in scores.product.result]
    both = [label for label in labels if label in queries and label in keys]
    depth = factors_of(axis for label, axis in telling.items() if label not in labels)
    role = common_role(depth)
    if role != "channels" and any(common_role(telling[x]) == "channels" for x in labels[-2:]):
        # Channels attend to channels, and the products run along the positions.
        return _numbers(size_of(f for x in both for f in telling[x] if f.role == "channels"))
    split = sources_of(depth)
    heads = {
        label: [
            f
            for f in telling[label]
            if f.source in split or (label in both and f.role == "channels")
        ]
        for label in labels
    }
    key_depth = factors_of(axis for x, axis in keys.items() if x not in scores.product.result)
    if sources_of(key_depth) & sources_of(keys[scores.product.result[scores.axis]]):
        return _numbers(None, None, size_of(depth))  # the parts of the channels pass for tokens
    if "mixed" in {f.role for x in both for f in telling[x]} or not (
        role == "channels" or any(heads.values())
    ):
        return _numbers(None, None, size_of(depth))
    count = size_of(factors_of(map(tuple, heads.values())))
    shared = [
        sizes.exact_quotient(
            size_of(_without_copies(list(keys[label]))),
            size_of(f for f in telling[label] if f not in own),
        )
        for label, own in heads.items()
        if own and keys.get(label)
    ]
    is_even = None not in shared and _rows(keys.values(), key_depth) == _value_rows(scores, values)
    kv_heads = None if not is_even else sizes.product(size or 0 for size in shared)
    return _numbers(count, kv_heads, size_of(depth))


def of_operator(step: Step, keys: Value) -> Heads:
    rule = operator_of(step.node).heads
    try:
        assert rule
        found = rule(step.call())
        heads, kv_heads, head_size = found.heads, found.kv_heads, found.head_size
    except Unknown:
        heads = step.node.attribute("num_heads") or step.node.attribute("q_num_heads")
        return _numbers(heads, step.node.attribute("kv_num_heads", heads))
    # An exporter may repeat the keys before it hands them over.
    layout = keys.layout or ()
    axis = layout[1 if len(layout) == 4 else -1] if layout else ()
    copies = size_of(factor for factor in axis if factor.role == "copies")
    return _numbers(heads, sizes.exact_quotient(kv_heads, copies), head_size)
