"""Positions that are added to a sequence, and the sines and cosines of a time step or a place."""

import dataclasses

import numpy as np

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.layers import embedding
from sphinx_onnx.layers.axes import size_of
from sphinx_onnx.layers.net import Kind, Layer, Net, Step, Trait, Value
from sphinx_onnx.layers.sample_run import SampleRun
from sphinx_onnx.layers.tables import makings_of, numbers_of
from sphinx_onnx.layers.tracing import factors_under, layout_of
from sphinx_onnx.layers.walks import (
    REARRANGING,
    SCALING,
    after,
    before,
    is_closed,
    leads_to,
    serving,
    upstream,
)
from sphinx_onnx.model.graph import Tensor
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.model.walks import reach
from sphinx_onnx.operators.call import Values
from sphinx_onnx.operators.table import plain_name
from sphinx_onnx.wording.phrases import Phrase, phrase

_TO_ANGLES = REARRANGING | {"Mul", "Div", "Cast", "Expand", "Slice"}
_REORDERING = REARRANGING | {"Slice", "Split", "Concat"}
_COUNTING = REARRANGING | SCALING | {"CumSum", "Cast", "Slice", "Where", "Clip"}
_FEWEST_CHANNELS = 4  # fewer are coordinates, to which a detector adds its grid
_MOST_SEGMENTS = 16  # a table with more rows than this is not one of token types
_SAMPLE_LENGTH = 4
_NEAR = 8
_PositionFacts = dict[str, object]


def _embed_by_waves(net: Net, joint: Step) -> None:
    """Match the joined sines and cosines of one value at several frequencies."""
    ends = [upstream(value) for value in joint.inputs]
    waves = [wave for value, _ in ends if (wave := value.made_by("Sin", "Cos"))]
    if len({wave.op for wave in waves}) < 2:
        return
    angles = [upstream(wave.input(0), _TO_ANGLES) for wave in waves]
    steps = [*waves, *(step for _, passed in (*ends, *angles) for step in passed)]
    rates = (s.other(s.data[0]) for s in steps if s.op in ("Mul", "Div"))
    has_rates = len(waves) > 2 or any(set(rate.shape or ()) - {1} for rate in rates)
    roots = {root for root, _ in angles}
    others = [value for value, _ in ends if value.maker not in waves]
    if not has_rates or len(roots) > 1 or not roots.issuperset(others):
        return
    last = joint
    later = reach([joint], lambda s: (n for n in after(s) if n.op in _REORDERING), 2)
    for step in sorted(later, key=lambda step: step.last):  # some swap the sines and the cosines
        between = serving(step, later)
        is_alone = all(v.maker in between for s in between if s is not joint for v in s.data)
        if joint in between and is_alone and step.output.shape == joint.output.shape:
            last = step
    parts = serving(last, [*steps, *(step for step in later if step.last < last.last)])
    if set(waves) <= set(parts):
        facts = {"type": "sinusoidal", "added": False}
        net.replace(parts, KIND, last.output, facts)


def _variety(numbers: Values) -> int:
    """Count the different numbers. Without `return_counts`, NumPy imports its masked arrays."""
    return len(np.unique(numbers, return_counts=True)[0])


def _counts_up(flow: Flow, name: str, rows: int | None) -> bool:
    """Tell whether indices that need no data are those of positions, not all of one segment."""
    try:
        places = SampleRun(flow, {}, _SAMPLE_LENGTH).values(name)
    except Unknown:
        places = None
    return (rows or 0) > _MOST_SEGMENTS if places is None else _variety(places) > 1


def _type_of(table: Tensor, channels: object) -> str | None:
    """Sines and cosines come in pairs whose squares sum to 1. Unread values may be either."""
    numbers = numbers_of(table)
    if numbers is None or table.shape.count(channels) != 1:
        return None
    rows = np.moveaxis(numbers, table.shape.index(channels), -1)
    squares = np.sort(rows[rows.any(-1)] ** 2)
    if len(squares) < 2:
        return None
    sums = squares + squares[:, ::-1]
    if np.allclose(sums, sums[0, 0], 0.01):
        return "sinusoidal"
    is_noise = _variety(numbers) > numbers.size * 0.9
    return "learned" if is_noise else None


def _stored(flow: Flow, term: Value, channels: object) -> _PositionFacts | None:
    tensors, nodes = makings_of(flow, term)
    if {"Sin", "Cos"} <= set(map(plain_name, nodes)):
        return {"type": "sinusoidal"}
    tables = [t for t in tensors if sum(size > 1 for size in t.shape) > 1]
    for node in (node for node in nodes if plain_name(node) == "Gather" and node.inputs[1:]):
        table = flow.tensor_named(node.inputs[0])
        if table and table in tables and not _counts_up(flow, node.inputs[1], table.shape[0]):
            tables.remove(table)
    if not tables:
        return None
    numbers = numbers_of(tables[0])
    if numbers is not None and _variety(numbers) <= max(tables[0].shape):
        return None  # the same row throughout, or a mask
    return {"type": _type_of(tables[0], channels) if len(tensors) == 1 else None}


def _counted_by(step: Step) -> list[Step]:
    return [earlier for earlier in before(step) if earlier.op in _COUNTING]


def _looked_up(flow: Flow, lookup: Step, channels: object) -> _PositionFacts | None:
    assert lookup.layer
    table, places = (lookup.layer.parts[0].input(slot) for slot in (0, 1))
    if places.is_data:  # padded sequences count their real tokens
        if not any(step.op == "CumSum" for step in reach([lookup], _counted_by, _NEAR)):
            return None
    elif not _counts_up(flow, places.name, table.size(0)):
        return None
    tensor = flow.tensor_named(table.name)
    return {"type": _type_of(tensor, channels) if tensor else None}


def _channels_under(term: Value, sequence: Value) -> object:
    """Return how many channels there are, if the term varies along them and along the tokens."""
    try:
        factors = factors_under(term, layout_of(sequence))
    except Unknown:
        return None
    channels = size_of(factor for factor in factors if factor.role == "channels")
    has_tokens = any(factor.role in ("", "positions") for factor in factors)
    is_wide = isinstance(channels, int) and channels >= _FEWEST_CHANNELS
    return channels if has_tokens and is_wide else None


def _channels_for_attention(term: Value, total: Step) -> object:
    """Queries and keys are vectors along their last axis, whatever has made them."""
    layers = (step.layer for step in total.output.readers if step.has(Trait.ATTENTION))
    is_source = any(layer and total.output in layer.sources[:2] for layer in layers)
    *tokens, channels = term.shape or (1,)
    return channels if is_source and channels != 1 and set(tokens) - {1} else None


def _has_weights(step: Step) -> bool:
    return bool(step.layer and step.layer.kind.has_weights)


def _add(net: Net, total: Step, sequence: Value, term: Value, is_rotary: bool) -> bool:
    lookup = upstream(term, REARRANGING | {"Expand"})[0].made_by("embedding")
    if (term.is_data and not lookup) or not sequence.is_data or term.scalar is not None:
        return False
    channels = _channels_under(term, sequence) or _channels_for_attention(term, total)
    # What is added to the result of attention is its stored queries.
    if not channels or upstream(sequence, REARRANGING | SCALING)[0].made_by("attention"):
        return False
    facts = _looked_up(net.flow, lookup, channels) if lookup else _stored(net.flow, term, channels)
    if not facts or not leads_to(total, _has_weights, _NEAR):
        return False
    if is_rotary and not (facts["type"] or lookup) and sequence.made_by("embedding"):
        return False  # the row of a segment, stored once for each token
    if lookup and lookup.layer:  # the sum stays outside, as its terms may come in any order
        facts = {**lookup.layer.facts, **facts, "added": True}
        net.replace([lookup], _LOOKED_UP, lookup.output, facts, precision=lookup.layer.precision)
        return True
    steps = [total]
    earlier = sequence.made_by(KIND.name)
    if earlier and not earlier.has(Trait.LOOKUP) and is_closed([earlier, total], total.output):
        # One of two stored terms may be that of a segment. Together they are still positions.
        steps, facts = [*steps, *net.dissolve(earlier)], {"type": None}
    net.replace(steps, KIND, total.output, {**facts, "added": True})
    return True


def _find(net: Net) -> None:
    is_rotary = any(step.layer and step.layer.facts["rope"] for step in net.each("attention"))
    for step in net.each("Concat", "Add"):
        if step.op == "Concat":
            _embed_by_waves(net, step)
        elif len(step.inputs) == 2:
            first, second = step.inputs
            if not _add(net, step, first, second, is_rotary):
                _add(net, step, second, first, is_rotary)


def _title(layer: Layer) -> Phrase:
    if not layer.facts["added"]:
        return phrase("Sinusoidal embedding")
    return phrase(f"Add {layer.type} positions" if layer.type else "Add positions")


KIND = Kind(
    "positions", _find, _title, noun="position embedding", hue="embedding", traits=Trait.WRAPPER
)
_LOOKED_UP = dataclasses.replace(
    embedding.KIND,
    name=KIND.name,
    title=lambda layer: phrase("Position embedding"),
    noun=KIND.noun,
    traits=embedding.KIND.traits | Trait.WRAPPER | Trait.POSITIONAL,
)
