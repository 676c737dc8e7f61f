"""Rotary positions: each pair of channels is turned by an angle that depends on its position."""

import collections
from typing import NamedTuple

import numpy as np

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.layers.net import NOTHING, Kind, Layer, Net, Step, Trait, Value
from sphinx_onnx.layers.walks import REARRANGING, is_closed, upstream
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.operators import table
from sphinx_onnx.operators.indexing import slice_ranges
from sphinx_onnx.wording.phrases import phrase


class _Half(NamedTuple):
    whole: Value
    which: int
    is_interleaved: bool
    cut: Step


class _Rotation(NamedTuple):
    steps: list[Step]  # the last one first
    tables: tuple[Value, Value]
    is_interleaved: bool


def _half(value: Value) -> _Half | None:
    if not (cut := value.made_by("Slice", "Split")) or not cut.input(0).is_data:
        return None
    whole, width = cut.input(0), value.size(-1)
    if not width or whole.size(-1) != 2 * width:
        return None
    if cut.op == "Split":
        return _Half(whole, min(1, cut.outputs.index(value)), False, cut)
    try:
        ranges = {axis: rest for axis, *rest in slice_ranges(cut.call())}
    except Unknown:
        return None
    start, _, step = ranges.get(len(whole.shape or ()) - 1, (None, None, None))
    halves = {(0, 1): 0, (width, 1): 1, (-width, 1): 1, (0, 2): 0, (1, 2): 1}
    which = halves.get((start, step))  # type: ignore[arg-type]
    return None if which is None else _Half(whole, which, step == 2, cut)


def _joins_last(concat: Step) -> bool:
    return concat.setting("axis") in (-1, len(concat.output.shape or ()) - 1)


def _scaled(value: Value) -> tuple[Value, Value, Step] | None:
    """Return the tensor and the table that a value is the product of, and that step."""
    if (step := value.made_by("Mul")) and len(step.inputs) == 2:
        tensor, angles = sorted(step.inputs, key=lambda v: (not v.is_learned, not v.is_data))
        if tensor.is_data and not angles.is_learned and angles.scalar is None:
            return tensor, angles, step
    return None


def _turned(value: Value, whole: Value) -> tuple[list[Step], bool] | None:
    """Match `concat(-second half, first half)`, each half back in its own places."""
    joined, steps = upstream(value)
    if not (concat := joined.made_by("Concat")) or len(concat.inputs) != 2:
        return None
    (first, shaping), (second, more) = (upstream(each, REARRANGING) for each in concat.inputs)
    if not (negation := first.made_by("Neg")) or not _joins_last(concat):
        return None
    high, low = _half(negation.input(0)), _half(second)
    is_interleaved = concat.input(0).size(-1) == 1 and whole.size(-1) != 2
    if not (high and low) or (high[:3], low[:3]) != tuple(
        (whole, k, is_interleaved) for k in (1, 0)
    ):
        return None
    return [*steps, concat, *shaping, *more, negation, high.cut, low.cut], is_interleaved


def _by_rotated_half(total: Step) -> _Rotation | None:
    """Match `x * cos + turned(x) * sin`."""
    terms = list(filter(None, map(_scaled, total.inputs)))
    for plain, other in (terms, terms[::-1]) if len(terms) == 2 else ():
        if found := _turned(other[0], plain[0]):
            return _Rotation([total, plain[2], other[2], *found[0]], (plain[1], other[1]), found[1])
    return None


def _by_pairs(concat: Step) -> _Rotation | None:
    """Match `concat(a * cos - b * sin, b * cos + a * sin)`."""
    (real, shaping), (imaginary, more) = map(upstream, concat.inputs)
    difference, total = real.made_by("Sub"), imaginary.made_by("Add")
    if not (difference and total and _joins_last(concat)):
        return None
    terms = list(filter(None, map(_scaled, (*difference.inputs, *total.inputs))))
    if len(terms) != 4:
        return None
    (a, cos, _), (b, sin, _) = terms[:2]
    low, high = _half(a), _half(b)
    if {term[:2] for term in terms[2:]} != {(b, cos), (a, sin)} or not (low and high):
        return None
    if high[:3] != (low.whole, 1 - low.which, low.is_interleaved):
        return None
    products = (term[2] for term in terms)
    steps = [concat, *shaping, *more, difference, total, *products, low.cut, high.cut]
    if (merge := concat.output.only_reader) and merge.output.shape == low.whole.shape:
        steps[:0] = [merge] * (merge.op in REARRANGING)
    return _Rotation(steps, (cos, sin), low.is_interleaved)


def _origin(flow: Flow, name: str) -> tuple[str, str]:
    """Return the value that a table's numbers are taken from, and the operator that makes it."""
    while (index := flow.maker.get(name)) is not None and not flow.stored(index, name):
        node = flow.nodes[index]
        op = table.plain_name(node)
        tensors = [n for n in node.inputs if len(flow.graph.constants.get(n, ())) != 1]
        is_scaled = op in ("Mul", "Div") and len(tensors) == 1
        if not (node.inputs and (is_scaled or table.category(node) in ("layout", "quantization"))):
            return name, "" if node.inner else op
        name = tensors[0] if is_scaled else node.inputs[0]
    return name, ""


def _may_turn(flow: Flow, tables: tuple[Value, Value]) -> bool:
    """Tell whether two tables can be the cosines and the sines of the same angles."""
    origins = [_origin(flow, value.name) for value in tables]
    stored = [flow.tensor_named(name) for name, _ in origins]
    cos, sin = (tensor and "float" in tensor.dtype and tensor.values for tensor in stored)
    if cos and sin and len(cos) == len(sin) and origins[0] != origins[1]:
        radii = np.hypot(cos, sin)
        return bool(np.allclose(radii, radii[0], 0.02))
    return tables[0] is not tables[1] and {op for _, op in origins} in ({""}, {"Cos", "Sin"})


def _table_key(flow: Flow, value: Value) -> tuple[str, bool]:
    """Return a table's digest or else its name, and whether that is its digest."""
    name = _origin(flow, value.name)[0]
    tensor = flow.tensor_named(name)
    return (tensor.digest, True) if tensor and tensor.digest else (name, False)


def _find(net: Net) -> None:
    tables: dict[Layer, list[tuple[str, bool]]] = {}
    for step in net.each("Add", "Concat", "RotaryEmbedding"):
        if step.op == "RotaryEmbedding":
            named = dict(zip(step.node.slots, step.inputs))
            cos, sin = (named.get(name, NOTHING) for name in ("cos_cache", "sin_cache"))
            found = _Rotation([step], (cos, sin), bool(step.setting("interleaved")))
        else:
            match = _by_rotated_half if step.op == "Add" else _by_pairs
            spelt = match(step) if len(step.data) == len(step.inputs) == 2 else None
            if not (spelt and _may_turn(net.flow, spelt.tables)):
                continue
            found = spelt
        if is_closed(found.steps, result := found.steps[0].output):
            facts = {"type": "rotation", "interleaved": found.is_interleaved}
            if layer := net.replace(found.steps, KIND, result, facts).layer:
                tables[layer] = [_table_key(net.flow, value) for value in found.tables]
    readers = collections.Counter(key for keys in tables.values() for key in keys)
    for layer, keys in tables.items():  # a table for only one pair of queries and keys is a copy
        layer.apart = [key for key, is_digest in keys if is_digest or readers[key, False] > 2]


KIND = Kind(
    "rope",
    _find,
    lambda layer: phrase("Rotary angles" if layer.type == "angles" else "RoPE"),
    noun="rotation",
    hue="neutral",
    traits=Trait.SIDE_INPUT | Trait.NAMED_BY_TITLE,
)
