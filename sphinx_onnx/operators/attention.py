"""Attention as one operator, in the standard's form and in ONNX Runtime's."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sphinx_onnx.model import sizes
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.model.sizes import Extent
from sphinx_onnx.operators.call import Call, require
from sphinx_onnx.operators.entry import Entries, Operator, Result, TypeRule, uncounted
from sphinx_onnx.operators.layout import divided


class HeadSizes(NamedTuple):
    batch: Extent
    queries: Extent
    keys: Extent  # with the cached ones
    heads: Extent
    kv_heads: Extent
    head_size: Extent
    value_size: Extent

    @property
    def macs(self) -> Extent:
        pairs = self.batch * self.heads * self.queries * self.keys
        return pairs * (self.head_size + self.value_size)

    @property
    def merged(self) -> Result:
        return self.batch, self.queries, self.heads * self.value_size

    def rest(self) -> list[Result]:
        """Return the shapes of the new keys, the new values and the scores."""
        cache = self.batch, self.kv_heads, self.keys
        scores = self.batch, self.heads, self.queries, self.keys
        return [(*cache, self.head_size), (*cache, self.value_size), scores]


def _share(width: Extent, count: Extent) -> Extent:
    if (size := divided([width], [count])) is None:
        raise Unknown
    return size


def _cached(call: Call, slot: int, rank: int = 4) -> Extent:
    return call.shape(slot, rank)[-2] if call.has(slot) else 0


def _standard(call: Call) -> HeadSizes:
    if len(call.shape()) == 4:
        batch, heads, queries, size = call.shape()
        (_, kv_heads, keys, _), value_size = call.shape(1, 4), call.shape(2, 4)[3]
    else:
        batch, queries, width = call.shape(0, 3)
        heads, kv_heads = call.whole("q_num_heads", least=1), call.whole("kv_num_heads", least=1)
        keys, size = call.shape(1, 3)[1], _share(width, heads)
        value_size = _share(call.shape(2, 3)[2], kv_heads)
    return HeadSizes(batch, queries, keys + _cached(call, 4), heads, kv_heads, size, value_size)


def _standard_shapes(call: Call) -> list[Result]:
    found = _standard(call)
    apart = found.batch, found.heads, found.queries, found.value_size
    return [apart if len(call.shape()) == 4 else found.merged, *found.rest()]


def _projecting(past: int) -> Callable[[Call], HeadSizes]:
    def heads(call: Call) -> HeadSizes:
        require(not call.whole("past_present_share_buffer", 0))
        (batch, length, _), count = call.shape(0, 3), call.whole("num_heads", least=1)
        widths: Sequence[Extent] = call.wholes("qkv_hidden_sizes", ())
        widths = widths or [_share(call.shape(1, 2)[1], 3)]
        size, value_size = _share(widths[0], count), _share(widths[-1], count)
        return HeadSizes(
            batch, length, length + _cached(call, past, 5), count, count, size, value_size
        )

    return heads


def _shares_cache(call: Call, past: int) -> bool:
    """The cache then has room for the longest sequence, and an input says how much is filled."""
    return call.has(past) and call.has(past + 2)


def _multi_head(past: int) -> Callable[[Call], HeadSizes]:
    def heads(call: Call) -> HeadSizes:
        query, count = call.shape(least=3), call.whole("num_heads", least=1)
        batch, queries = query[:2]
        if len(query) == 5 or not call.has(1):  # queries, keys and values are packed
            size = query[-1] if len(query) == 5 else _share(query[2], 3 * count)
            keys, value_size = queries, size
        else:
            key, size = call.shape(1, least=3), _share(query[2], count)
            keys = key[2] if len(key) == 4 else key[1]
            value = call.shape(2, least=3) if call.has(2) else key
            value_size = _share(value[2], count) if len(value) == 3 else value[-1]
        is_shared = _shares_cache(call, past)
        cached = call.some([call.scalar(past + 2)])[0] if is_shared else _cached(call, past)
        return HeadSizes(batch, queries, keys + cached, count, count, size, value_size)

    return heads


def _multi_head_shapes(past: int) -> Callable[[Call], list[Result]]:
    def shapes(call: Call) -> list[Result]:
        found = _multi_head(past)(call)
        if _shares_cache(call, past):
            return [found.merged, call.shape(past), call.shape(past + 1)]
        return [found.merged, *found.rest()]

    return shapes


def _grouped(total: int) -> Callable[[Call], HeadSizes]:
    def heads(call: Call) -> HeadSizes:
        batch, queries, width = call.shape(0, 3)
        count, kv_count = call.whole("num_heads", least=1), call.whole("kv_num_heads", least=1)
        size = _share(width, count if call.has(1) else count + 2 * kv_count)
        (keys,) = call.some([call.scalar(total)])
        return HeadSizes(batch, queries, keys, count, kv_count, size, size)

    return heads


def _grouped_shapes(total: int) -> Callable[[Call], list[Result]]:
    def shapes(call: Call) -> list[Result]:
        found = _grouped(total)(call)
        if call.whole("sliding_window_cache", 0):
            return [found.merged, *(call.fact(k).type.shape for k in (3, 4) if call.has(k))]
        if call.whole("kv_cache_bit_width", 0):
            return [found.merged]
        # The cache may have been given with room to spare.
        room = found._replace(keys=call.known.max(found.keys, _cached(call, 3)))
        return [found.merged, *room.rest()[:2], found.rest()[2]]

    return shapes


def _grouped_macs(call: Call, result: Sequence[Extent]) -> Extent:
    found = _grouped(6)(call)
    if call.whole("sliding_window_cache", 0):  # how full it is depends on the runtime
        require(call.known.at_least(call.whole("local_window_size"), found.keys))
    return found.macs


def _with_projection(past: int, dtype: int, weights: Sequence[int]) -> Operator:
    def shapes(call: Call) -> list[Result]:
        found = _projecting(past)(call)
        return [found.merged, (2, found.batch, found.heads, found.keys, found.head_size)]

    def macs(call: Call, result: Sequence[Extent]) -> Extent:
        projection = sizes.product((*call.shape(0, 3)[:2], *call.shape(1, 2)))
        return projection + _projecting(past)(call).macs

    return Operator("attention", shapes, (dtype,), macs, weights=weights, heads=_projecting(past))


def _entry(heads: Callable[[Call], HeadSizes], shapes: Callable[[Call], list[Result]]) -> Operator:
    return Operator("attention", shapes, macs=lambda call, _: heads(call).macs, heads=heads)


def _linear(call: Call) -> list[Result]:
    batch, length, width = call.shape(0, 3)
    query_heads = call.whole("q_num_heads", least=1)
    heads = call.whole("v_num_heads", 0) or call.whole("kv_num_heads", least=1)
    state = heads, _share(width, query_heads), _share(call.shape(2, 3)[2], heads)
    window = call.whole("state_window", 0)
    return [
        (batch, length, max(query_heads, heads) * state[-1]),
        (window, batch, *state) if window else (batch, *state),
        (batch, length, *state),
    ]


def _like_cache(slot: int) -> TypeRule:
    """A cache may be kept in another type than the queries."""
    return lambda call: call.fact(slot if call.has(slot) else 0).type.dtype


_ANY_SCORES = (0, 0, 0, "")  # only the file says which type they have
_ROTARY = Operator("arithmetic", weights=(0,), plain="RotaryEmbedding")
_LINEAR = Operator("attention", _linear, (0, _like_cache(3)), uncounted, weights=(0, 1, 2, 4, 5))

ENTRIES: Entries = {
    "Attention": _entry(_standard, _standard_shapes).but(dtypes=(0, 0, 2, 0), weights=range(4)),
    "LinearAttention": _LINEAR,
    "RotaryEmbedding": _ROTARY,
}
RUNTIME_ENTRIES: Entries = {
    "Attention": _with_projection(4, 0, (0, 1, 2, 5)).taking(
        "input weights bias mask_index past attention_bias past_sequence_length", unidirectional=0
    ),
    "QAttention": _with_projection(8, 2, (0, 1, 2)).taking(
        "input weight bias input_scale weight_scale mask_index input_zero_point "
        "weight_zero_point past",
        unidirectional=0,
    ),
    "MultiHeadAttention": _entry(_multi_head(6), _multi_head_shapes(6))
    .but(dtypes=_ANY_SCORES, weights=(0, 1, 2, 3, 5))
    .taking(
        "query key value bias key_padding_mask attention_bias past_key past_value "
        "past_sequence_length cache_indirection",
        unidirectional=0,
    ),
    "DecoderMaskedMultiHeadAttention": _entry(_multi_head(5), _multi_head_shapes(5))
    .but(dtypes=_ANY_SCORES, weights=(0, 1, 2, 4, 10))
    .taking(
        "query key value mask_index attention_bias past_key past_value past_sequence_length "
        "beam_width cache_indirection bias"
    ),
    "GroupQueryAttention": _entry(_grouped(6), _grouped_shapes(6))
    .but(
        dtypes=(0, _like_cache(3), _like_cache(4), 0),
        macs=_grouped_macs,
        weights=(0, 1, 2, 10, 11, 14, 15),
    )
    .taking(
        "query key value past_key past_value seqlens_k total_sequence_length cos_cache sin_cache "
        "position_ids attention_bias head_sink k_scale v_scale q_norm_weight k_norm_weight "
        "query_seqlens",
        causal=1,
        local_window_size=-1,
        qk_output=0,
        smooth_softmax=-1,
        sliding_window_cache=0,
        qk_norm_epsilon=1e-6,
        k_quant_type="NONE",
        v_quant_type="NONE",
    ),
    "SparseAttention": _entry(_grouped(7), _grouped_shapes(7))
    .but(weights=(0, 1, 2), macs=uncounted)
    .taking(
        "query key value past_key past_value block_row_indices block_col_indices "
        "total_sequence_length key_total_sequence_lengths cos_cache sin_cache"
    ),
    "LinearAttention": _LINEAR.taking(
        "query key value past_state decay beta", chunk_size=64, scale=0, update_rule="gated_delta"
    ),
    "RotaryEmbedding": _ROTARY.taking("input position_ids cos_cache sin_cache"),
    "MRotaryEmbedding": _ROTARY.taking("input position_ids cos_cache sin_cache"),
}
