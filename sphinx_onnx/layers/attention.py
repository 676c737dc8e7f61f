"""Attention, with its projections, rotary positions and cache."""

import collections
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from sphinx_onnx.layers import heads
from sphinx_onnx.layers.heads import Heads
from sphinx_onnx.layers.linear import precision_of, width_of
from sphinx_onnx.layers.masking import Adjustment, Masking
from sphinx_onnx.layers.net import NOTHING, Kind, Layer, Net, Step, Trait, Value, rounded
from sphinx_onnx.layers.scores import SKEWING, Core, Scores, find_core
from sphinx_onnx.layers.streams import Streams
from sphinx_onnx.layers.tables import makings_of
from sphinx_onnx.layers.walks import REARRANGING, downstream, upstream, with_all_between
from sphinx_onnx.layers.windows import window_sides
from sphinx_onnx.layers.words import number, sides
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.operators.table import TABLE, operator_of, plain_name
from sphinx_onnx.wording.phrases import Phrase, joined, phrase

_FUSED = {op for entries in TABLE.values() for op, entry in entries.items() if entry.heads}
_SHAPING = REARRANGING | {"Expand", "Tile", "Slice", "Split", "Gather", "Mul", "Div"}
_PREPARING = _SHAPING | {"Concat", "Add", "Sub", "Neg", "TensorScatter", "rope", "norm"}
_MOST_PREPARING = 48
_PRODUCTS = ("MatMul", "Einsum", "linear")
# The inputs of the standard's operator and of ONNX Runtime's that hide padding, and those that
# hold a number for each score.
_PADDING = ("mask_index", "key_padding_mask", "seqlens_k", "nonpad_kv_seqlen")
_PER_SCORE = ("attn_mask", "attention_bias")
_BIAS_WORDS = {"linear": "linear position bias", "learned": "learned position bias"}


class _Reading(NamedTuple):
    """What a core says of itself, whether it is one operator or spelt out."""

    core: Core
    heads: Heads
    adjustment: Adjustment
    scale: float | None
    facts: dict[str, Any]
    padding: tuple[Value, ...] = ()
    has_own_projections: bool = False  # so a linear layer before it is none


class _Branch(NamedTuple):
    """The way of the queries, the keys or the values, from their projection if they have one."""

    steps: list[Step]
    source: Value


def _branch(value: Value) -> _Branch:
    steps: dict[Step, None] = {}
    projections: dict[Step, None] = {}
    waiting = [value]
    while waiting and len(steps) < _MOST_PREPARING:
        step = waiting.pop().maker
        if step and step.has(Trait.PRODUCT):
            projections[step] = None
        elif step and step.op in _PREPARING and step not in steps:
            steps[step] = None
            waiting += (each for each in step.data if each.is_learned)
        elif step not in steps:
            break
    else:
        is_shared = any(
            s.op == "norm" and len(s.output.readers) > 1 and s.output is value for s in steps
        )
        if len(projections) == 1 and not waiting and not is_shared:
            return _Branch([*steps, *projections], next(iter(projections)).data[0])
    source, passed = upstream(value, _SHAPING)
    return _Branch(passed, source)


def _factor(steps: list[Step]) -> float | None:
    """Return the number that these steps multiply by."""
    total = 1.0
    for step in (step for step in steps if step.op in ("Mul", "Div")):
        other = step.other(step.data[0]).scalar
        if not other or (step.op == "Div" and not step.input(0).is_data):
            return None
        total *= other if step.op == "Mul" else 1 / other
    return total


def _score_scale(found: _Reading, queries: _Branch, keys: _Branch) -> float | None:
    total, usual = found.scale, (found.heads.head_size or math.inf) ** -0.5
    for branch in (queries, keys):
        start = max((step.last for step in branch.steps if step.op == "norm"), default=-1)
        factor = _factor([step for step in branch.steps if step.last > start])
        total = total and factor and total * factor
    # Constants of 16 bits give only three digits.
    return rounded(usual if total and math.isclose(total, usual, rel_tol=3e-3) else total, 4)


def _adds_scores(step: Step, scoring: Step) -> bool:
    """Tell whether a step adds more products of the queries, which are neither mask nor bias."""
    products = (upstream(value, SKEWING)[0].made_by(*_PRODUCTS) for value in step.data)
    others = (each for each in products if each and each is not scoring)
    return step.op == "Add" and any(set(each.data) & set(scoring.data) for each in others)


def _spelt_out(core: Core, scores: Scores) -> _Reading:
    steps, shape = scores.adjusting, (None, None, *(scores.step.output.shape or ()))
    inside = {scores.step.output, *(step.output for step in steps)}
    steps = [step for step in steps if not _adds_scores(step, core.steps[0])]
    others = (v for step in steps if step.op != "Reshape" for v in step.inputs if v not in inside)
    operands = tuple(v for v in others if v is not NOTHING and (v.is_data or v.scalar is None))
    lengths = shape[-3 - scores.axis], shape[scores.axis]
    scale, alpha = _factor(steps), scores.step.number("alpha", 1)
    signs = (-1 if step.op == "Sub" and step.input(1) in inside else 1 for step in steps)
    capped = [steps[k + 1 :] for k, step in enumerate(steps) if step.layer]
    tokens = scores.product.operands[1 - scores.slot].index(scores.product.result[scores.axis])
    return _Reading(
        core,
        heads.of_scores(scores, core.values),
        Adjustment(*lengths, operands, steps, scores.axis == -2),
        scale and alpha and scale * alpha * math.prod(signs),
        {
            "softcap": rounded(_factor(capped[0]), 4) if capped else None,
            "sides": window_sides(core.queries, core.keys, tokens),
        },
    )


def _stated_reach(step: Step, has_lengths: bool) -> tuple[bool, int | None]:
    """Return whether an operator's attributes make it causal, and their window."""
    names = ("left_window_size", "right_window_size", "local_window_size")
    behind, ahead, window = (k if type(k := step.setting(name)) is int else -1 for name in names)
    flags = (step.setting(name) for name in ("is_causal", "unidirectional"))
    is_causal = any(flags) or ahead == 0 or bool(step.setting("causal", has_lengths))
    if behind >= 0 and (is_causal or ahead > 0):
        window = behind + 1 + (0 if is_causal else ahead)
    return is_causal, window if window > 0 else None


def _fused(step: Step) -> _Reading:
    named = {name: value for name, value in zip(step.node.slots, step.inputs) if value.name}
    first = step.input(0)
    is_apart = "weights" not in named and "weight" not in named
    keys, values = (v if is_apart and v.name else first for v in (step.input(1), step.input(2)))
    padding = tuple(named[name] for name in _PADDING if name in named)
    operands = tuple(named[name] for name in _PER_SCORE if name in named)
    operands += tuple(value for value in padding if len(value.shape or ()) == 3)
    is_causal, window = _stated_reach(step, "block_row_indices" in named)
    try:
        rule = operator_of(step.node).heads
        assert rule
        lengths = (stated := rule(step.call())).queries, stated.keys
    except Unknown:
        lengths = None, None
    found = heads.of_operator(step, keys)
    facts = {
        "rope": bool(step.node.attribute("do_rotary")),
        "cache": any(named[n].is_data for n in ("past", "past_key") if n in named),
        "causal": is_causal or None,
        "window": window,
        "sides": window_sides(first, keys, -2),
        "softcap": rounded(step.number("softcap"), 4) or None,
    }
    return _Reading(
        Core([step], first, keys, values, step.output),
        found,
        Adjustment(*lengths, operands, is_causal=is_causal),
        step.number("scale") or (found.head_size and found.head_size**-0.5),
        facts,
        padding,
        has_own_projections=not is_apart,
    )


def _checked(found: Heads, keys: _Branch) -> Heads:
    """Keys that are wider than their projection were repeated in a way that we did not follow."""
    widths = (width_of(step.layer) for step in keys.steps if step.layer)
    needed = (found.kv_heads or 0) * (found.head_size or 0)
    return found._replace(kv_heads=None) if any(w and w < needed for w in widths) else found


def _roles(branches: Sequence[_Branch], closing: Sequence[Step]) -> dict[Step, str]:
    """Name each projection by what it makes; one may make several."""
    made: dict[Step, list[str]] = collections.defaultdict(list)
    ways = (*(branch.steps for branch in branches), closing)
    for role, steps in zip(("query", "key", "value", "output"), ways):
        for step in (step for step in steps if step.has(Trait.PRODUCT)):
            made[step].append(role)
    return {step: ", ".join(roles) for step, roles in made.items()}


def _replace(net: Net, found: _Reading, streams: Streams, masking: Masking) -> Layer:
    core, stated, operands = found.core, found.facts, found.adjustment.operands
    queries, keys, values = branches = [_branch(v) for v in (core.queries, core.keys, core.values)]
    merged, closing = downstream(core.result)
    projection = merged.only_reader
    if projection and projection.has(Trait.PRODUCT):
        closing.append(projection)
    result = closing[-1].output if closing else core.result
    steps = with_all_between([*core.steps, *closing, *(s for b in branches for s in b.steps)])
    joins = (step for step in keys.steps if step.op in ("Concat", "TensorScatter"))
    sight = masking.sight(found.adjustment)
    if any(map(_reverses, (*queries.steps, *keys.steps))):
        sight = sight._replace(causal=None, window=None)
    name = streams.type_of(queries.source, keys.source)
    is_handed = name == "cross" and not (core.queries.is_learned or core.keys.is_learned)
    tile = stated["sides"] and math.prod(stated["sides"])
    window = min(filter(None, (stated.get("window"), sight.window, tile)), default=None)
    is_looked_up = any(_is_looked_up(net, value) for value in operands if not sight.position_bias)
    position_bias = sight.position_bias or ("learned" if is_looked_up else None)
    named = {*core.steps, *(step for branch in branches for step in branch.steps)}
    facts = {
        "type": None if is_handed else name,  # inputs may be projections of one sequence
        **_checked(found.heads, keys)._asdict(),
        "rope": stated.get("rope", False) or any(step.op == "rope" for step in steps),
        "cache": stated.get("cache", False) or any(_is_given(v) for s in joins for v in s.data),
        "causal": stated.get("causal") or sight.causal,
        "window": window,
        "window_sides": stated["sides"] if window == tile else None,
        "relative": any(map(_scores_distances, steps - named)),
        "position_bias": position_bias,
        "score_scale": _score_scale(found, queries, keys),
        "softcap": stated["softcap"],
    }
    weighted = [
        s.layer.precision for s in (*values.steps, *closing) if s.layer and s.layer.precision
    ]
    own = core.steps[0].input(1)
    precision = precision_of(core.steps[0], own) if own.is_fixed and own.name else ""
    for step in core.steps:
        if step.op == "linear":  # its weights are the queries, the keys or the values
            steps = {*steps - {step}, *net.dissolve(step)}
    masks = [*found.padding, *filter(masking.is_mask, operands)]
    whole = net.replace(
        steps,
        KIND,
        result,
        facts,
        precision=precision or "".join(weighted[:1]),
        masks=masks,
        biases=[value for value in operands if position_bias and value not in masks],
        pattern=sight.pattern,
        apart=masking.unread(operands),
        is_mask_read=sight.is_known and not masking.unread(operands),
        sources=[branch.source for branch in branches],
        leading=[s for branch in branches for s in sorted(branch.steps, key=lambda s: s.last)],
        roles={} if found.has_own_projections else _roles(branches, closing),
    )
    assert whole.layer
    return whole.layer


def _is_looked_up(net: Net, bias: Value) -> bool:
    """Tell a term for each head, query and key that is taken from a table which we cannot read."""
    if bias.is_data or len(sizes := (bias.shape or ())[-3:]) < 3 or 1 in sizes:
        return False
    lookups = (node for node in makings_of(net.flow, bias).nodes if plain_name(node) == "Gather")
    tables = (net.flow.graph.types.get(name) for node in lookups for name in node.inputs[:1])
    return any(t and "float" in t.dtype and (t.shape or ())[1:] == sizes[:1] for t in tables)


def _scores_distances(step: Step) -> bool:
    """Tell whether a step gives a score for each distance, which is then moved to its key."""
    if step.op not in _PRODUCTS:
        return False
    passed = downstream(step.output, SKEWING | {"Gather", "GatherElements"})[1]
    ops = [each.op for each in passed]
    return "GatherElements" in ops or ("Slice" in ops and "Reshape" in ops[: ops.index("Slice")])


def _reverses(step: Step) -> bool:
    return step.op == "Slice" and any(
        isinstance(n, int) and n < 0 for n in step.input(4).numbers or ()
    )


def _is_given(value: Value) -> bool:
    return upstream(value, _SHAPING)[0].maker is None


def _find(net: Net) -> None:
    readings = []
    for step in net.each("activation", *_FUSED):
        if step.has(Trait.ACTIVATION, "softmax") and (found := find_core(step)):
            readings.append(_spelt_out(*found))
        elif step.op in _FUSED and operator_of(step.node).heads and step.data:
            readings.append(_fused(step))
    streams, masking = Streams(net, [each.core for each in readings]), Masking(net.flow)
    waiting = (each for each in readings if all(step in net.steps for step in each.core.steps))
    layers = [_replace(net, each, streams, masking) for each in waiting]
    readers = collections.Counter(name for layer in layers for name in layer.apart)
    for layer in layers:  # a tensor of a layer's own is one more of its weights
        layer.apart = [name for name in layer.apart if readers[name] > 1]


def _title(layer: Layer) -> Phrase:
    return phrase(f"{layer.type.capitalize()}-attention" if layer.type else "Attention")


def _reach(layer: Layer) -> Phrase:
    """Say which keys a query sees."""
    causal, window = layer.facts["causal"], layer.facts["window"]
    size = sides(layer.facts["window_sides"] or [window])
    return joined(", ", ["causal" if causal else "", phrase("window of ", size) if window else ""])


def _details(layer: Layer) -> list[Phrase]:
    facts, details = layer.facts, []
    if count := facts["heads"]:
        size = phrase(" × ", number(facts["head_size"])) if facts["head_size"] else ""
        is_shared = facts["kv_heads"] not in (None, count)
        shared = (
            phrase(", ", number(facts["kv_heads"]), " for keys and values") if is_shared else ""
        )
        details.append(phrase(number(count), " heads" if count > 1 else " head", size, shared))
    details += _reach(layer), phrase(_BIAS_WORDS.get(facts["position_bias"], ""))
    words = {"relative": "relative positions", "rope": "RoPE", "cache": "KV cache"}
    return [*filter(None, details), *(phrase(word) for name, word in words.items() if facts[name])]


KIND = Kind(
    "attention",
    _find,
    _title,
    _details,
    "attention layer",
    "attention",
    has_weights=True,
    settings={"score_scale": "score scales", "softcap": "score caps"},
    traits=Trait.ATTENTION,
    gist=_reach,
)
