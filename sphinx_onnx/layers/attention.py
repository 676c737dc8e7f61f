"""Attention, with its projections, rotary positions and cache."""

import collections
from typing import Any, NamedTuple

import numpy as np

from sphinx_onnx.layers.linear import precision_of
from sphinx_onnx.layers.net import (
    REARRANGING,
    Kind,
    Layer,
    Net,
    Step,
    Value,
    downstream,
    upstream,
    with_all_between,
)
from sphinx_onnx.layers.scores import Core, find_core
from sphinx_onnx.layers.words import number
from sphinx_onnx.model import sizes
from sphinx_onnx.model.graph import Dim
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.operators.table import TABLE, operator_of
from sphinx_onnx.wording.phrases import Phrase, phrase

_FUSED = {op for entries in TABLE.values() for op, entry in entries.items() if entry.heads}
_SHAPING = REARRANGING | {"Expand", "Tile", "Slice", "Split", "Gather", "Mul", "Div"}
_PREPARING = _SHAPING | {"Concat", "Add", "Sub", "Neg", "TensorScatter", "rope", "norm"}
_MOST_PREPARING = 48
_NEAR = 8  # steps between the sources of queries and keys that are still the same tensor
# The inputs that mask, in the standard's operator and in ONNX Runtime's.
_MASK_INPUTS = ("attn_mask", "mask_index", "key_padding_mask", "attention_bias", "seqlens_k")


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
        if step and step.op in ("linear", "conv"):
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


def _number(size: Dim) -> int | None:
    return size if isinstance(size, int) else None


def _copies(branch: _Branch) -> int | None:
    """Return how many times each head of the keys is repeated."""
    copies = 1
    for step in branch.steps:
        if step.op in ("Expand", "Tile"):
            old, new = step.input(0).shape, step.output.shape
            if old is None or new is None or None in old or None in new:
                return None
            counts = (sizes.product(size or 0 for size in shape) for shape in (new, old))
            ratio = sizes.exact_quotient(*counts)
            copies *= ratio if isinstance(ratio, int) else 1
    return copies


def _is_near(origin: Value, value: Value) -> bool:
    frontier = {value}
    for _ in range(_NEAR):
        if origin in frontier:
            return True
        makers = (each.maker for each in frontier if each.maker and each.maker.op != "attention")
        frontier = {source for step in makers for source in step.data}
    return False


def _type(queries: _Branch, keys: _Branch) -> str | None:
    first, second = (upstream(branch.source)[0] for branch in (queries, keys))
    if _is_near(first, second):
        return "self"
    return "cross" if first.is_learned or any(s.layer for s in queries.steps) else None


def _window(net: Net, mask: Value) -> tuple[bool | None, int | None]:
    """Read from a stored mask whether it is causal, and how far back a query sees."""
    tensor = net.graph.weights.get(mask.name)
    side = mask.size(-1)
    if not (tensor and tensor.values and side and side > 1 and tensor.size == side * side):
        return None, None
    stored = np.array(tensor.values).reshape(side, side)
    seen = stored if stored.dtype.kind == "b" else stored == 0 if stored.dtype.kind == "f" else None
    if seen is None:
        return None, None
    reach = int(seen[-1].sum())
    band = np.tri(side, dtype=bool) & ~np.tri(side, k=-reach, dtype=bool)
    return (True, reach if reach < side else None) if (seen == band).all() else (None, None)


def _fused_core(net: Net, step: Step) -> tuple[Core, dict[str, Any]]:
    node, rule = step.node, operator_of(step.node).heads
    try:
        assert rule
        found = rule(net.call(step))
        counts: list[Dim] = [found.heads, found.kv_heads, found.head_size]
    except Unknown:
        heads = node.attribute("num_heads") or node.attribute("q_num_heads")
        counts = [heads, node.attribute("kv_num_heads", heads), None]
    named = dict(zip(node.slots, step.inputs))
    first = step.input(0)
    keys, values = (value if value.is_data else first for value in (step.input(1), step.input(2)))
    masks = [named[name] for name in _MASK_INPUTS if name in named and named[name].name]
    window = node.attribute("local_window_size")
    is_causal = node.attribute("is_causal") or node.attribute("unidirectional")
    facts = {
        "kv_heads": _number(counts[1]),
        "rope": bool(node.attribute("do_rotary")),
        "cache": any(named[n].is_data for n in ("past", "past_key") if n in named),
        "causal": bool(is_causal or node.attribute("causal", "seqlens_k" in named)) or None,
        "window": window if isinstance(window, int) and window > 0 else None,
    }
    return Core([step], first, keys, values, step.output, masks, counts[0], counts[2]), facts


def _replace(net: Net, core: Core, stated: dict[str, Any]) -> Step:
    queries, keys, values = branches = [_branch(v) for v in (core.queries, core.keys, core.values)]
    merged, closing = downstream(core.result)
    projection = merged.only_reader
    if projection and projection.op in ("linear", "conv") and projection.layer:
        closing.append(projection)
    result = closing[-1].output if closing else core.result
    heads, head_size = _number(core.heads), _number(core.head_size)
    if heads is None and len(core.result.shape or ()) == 3:  # the heads are folded into the batch
        width, each = merged.size(-1), core.result.size(-1)
        heads = width // each if width and each and width % each == 0 else None
    kv_heads = stated.get("kv_heads", core.keys.size(1) if core.heads else heads)
    kv_heads = kv_heads if heads and kv_heads in (1, stated.get("kv_heads")) else heads
    copies = _copies(keys)
    steps = with_all_between([*core.steps, *closing, *(s for b in branches for s in b.steps)])
    joins = (step for step in keys.steps if step.op in ("Concat", "TensorScatter"))
    causal, window = _window(net, core.masks[0]) if len(core.masks) == 1 else (None, None)
    facts = {
        "type": _type(queries, keys),
        "heads": heads,
        "kv_heads": kv_heads // copies if kv_heads and copies and kv_heads % copies == 0 else None,
        "head_size": head_size,
        "rope": stated.get("rope", False) or any(step.op == "rope" for step in steps),
        "cache": stated.get("cache", False) or any(_is_given(v) for s in joins for v in s.data),
        "causal": stated.get("causal") or causal,
        "window": stated.get("window") or window,
    }
    weighted = [
        s.layer.precision for s in (*values.steps, *closing) if s.layer and s.layer.precision
    ]
    own = core.steps[0].input(1)
    precision = precision_of(core.steps[0], own) if own.is_fixed and own.name else ""
    return net.replace(
        steps, KIND, result, facts, precision=precision or "".join(weighted[:1]), masks=core.masks
    )


def _is_given(value: Value) -> bool:
    return upstream(value, _SHAPING)[0].maker is None


def _find(net: Net) -> None:
    made = []
    for step in net.each("activation", *_FUSED):
        if step.is_layer("activation", "softmax") and (core := find_core(net, step)):
            made.append(_replace(net, core, {}))
        elif step.op in _FUSED and operator_of(step.node).heads and step.input(0).is_data:
            made.append(_replace(net, *_fused_core(net, step)))
    layers = [step.layer for step in made if step.layer]
    readers = collections.Counter(mask for layer in layers for mask in layer.masks)
    for layer in layers:  # those that share one stored mask differ from those that share another
        shared = [mask.name for mask in layer.masks if mask.is_fixed and readers[mask] > 1]
        layer.variant = " ".join(shared)


def _title(layer: Layer) -> Phrase:
    return phrase(f"{layer.type.capitalize()}-attention" if layer.type else "Attention")


def _details(layer: Layer) -> list[Phrase]:
    facts, details = layer.facts, []
    if heads := facts["heads"]:
        size = phrase(" × ", number(facts["head_size"])) if facts["head_size"] else ""
        is_shared = facts["kv_heads"] not in (None, heads)
        shared = (
            phrase(", ", number(facts["kv_heads"]), " for keys and values") if is_shared else ""
        )
        details.append(phrase(number(heads), " heads" if heads > 1 else " head", size, shared))
    if facts["window"]:
        details.append(phrase("window of ", number(facts["window"])))
    words = {"rope": "RoPE", "cache": "KV cache"}
    return details + [phrase(word) for name, word in words.items() if facts[name]]


KIND = Kind("attention", _find, _title, _details, "attention layer", "attention", has_weights=True)
