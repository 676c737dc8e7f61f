"""What ONNX Runtime's optimisers, quantisers and GenAI builder write.

Attention and packed weights have modules of their own.
"""

from typing import Any

from sphinx_onnx.model.graph import Type
from sphinx_onnx.operators import elementwise, indexing, layout, quantisers, reductions, windows
from sphinx_onnx.operators.call import Call, Extents, Fact, require, with_size
from sphinx_onnx.operators.elementwise import activation, gelu, setting, sigmoid
from sphinx_onnx.operators.entry import Entries, Operator, Result, each, named_type, uncounted
from sphinx_onnx.operators.products import ENTRIES as PRODUCTS
from sphinx_onnx.operators.products import GEMM, MATMUL
from sphinx_onnx.operators.windows import CONV

_STANDARD = (
    elementwise.ENTRIES
    | indexing.ENTRIES
    | layout.ENTRIES
    | quantisers.ENTRIES
    | reductions.ENTRIES
    | windows.ENTRIES
    | PRODUCTS
)
_WIDEST_BLOCK = 16  # NCHWc pads channels to 8 or to 16, by the machine
_MOST_JOINED = 1024


def form_of(plain: str, *operands: int) -> Operator:
    entry = _STANDARD[plain].but(plain=plain)
    return entry.at(*operands) if operands else entry


def channels_last(entry: Operator) -> Operator:
    def rule(call: Call) -> Result | list[Result]:
        if not windows.is_channels_last(call.node):
            return entry.shape(call)
        batch, *lengths, channels = call.shape(least=3)
        turned = Fact(Type("tensor", "", (batch, channels, *lengths)))
        facts = [turned, *call.facts[1:]]
        if entry.has_turned_weights:
            filters, *kernel, depth = call.shape(1, least=3)
            facts[1] = Fact(Type("tensor", "", (filters, depth, *kernel)))
        found: Any = entry.shape(Call(call.node, facts, call.known))
        shape = found[0] if isinstance(found, list) else found
        return (shape[0], *shape[2:], shape[1])

    return entry.but(shape=rule)


def _causal_state(call: Call, result: Extents) -> Extents:
    length = call.whole("state_length", 0) or windows.causal_reach(call)
    is_last = call.whole("channels_last", 0)
    if (wants_last := call.whole("state_channels_last", -1)) >= 0 and wants_last != is_last:
        require(len(result) == 3)
        result, is_last = (result[0], result[2], result[1]), wants_last
    state = (result[0], length, *result[2:]) if is_last else (*result[:-1], length)
    return (window, *state) if (window := call.whole("state_window", 0)) else state


def _causal_conv(call: Call) -> list[Result]:
    result = call.shape(least=3)
    if channels := call.whole("input_channels", 0):
        result = (*result[:-1], channels)
    if call.whole("ndim", 1) != 1:
        return [result, call.fact(3).type.shape if call.has(3) else None]
    captured = result[0], call.whole("state_update_capacity", 0), result[-1]
    return [result, _causal_state(call, result), captured if captured[1] else None]


def _skip_norm(call: Call) -> list[Result]:
    return [*reductions.layer_norm(call), call.shape()]


def _embed(call: Call) -> list[Result]:
    batch, length = call.shape(0, 2)
    embedded = batch, length, call.shape(2, 2)[1]
    return [embedded, (batch,), embedded]


def _halved(call: Call) -> Result:
    *outer, width = call.shape(least=1)
    return (*outer, layout.divided([width], [2]))


def _reorder_input(call: Call) -> Result:
    batch, *rest = call.shape(least=3)
    channels = rest.pop(-1 if call.whole("channels_last", 0) else 0)
    is_whole = isinstance(channels, int) and channels % _WIDEST_BLOCK == 0
    return (batch, channels if is_whole else None, *rest)


def _reorder_output(call: Call) -> Result:
    batch, _, *rest = shape = call.shape(least=3)
    channels = call.whole("channels", least=1)
    is_last = call.whole("channels_last", 0)
    return (batch, *rest, channels) if is_last else with_size(shape, 1, channels)


_WINDOW = {"auto_pad": "NOTSET"}
_CONV = _WINDOW | {"group": 1}
_POOL = _WINDOW | {"ceil_mode": 0}
_TURNS = {"alpha": 1, "transA": 0, "transB": 0}
_BATCH_TURNS = _TURNS | {"transBatchA": 0, "transBatchB": 0}
_ONE = "X X_scale X_zero_point Y_scale Y_zero_point"
_POOLED = "X x_scale x_zero_point y_scale y_zero_point"
_TWO = "A A_scale A_zero_point B B_scale B_zero_point C_scale C_zero_point"
_GROUP_NORM = {"channels_last": 1, "epsilon": 1e-5}
_ACTIVATION = Operator("activation")
_NORM = Operator("normalization")
_SKIP_NORM = _NORM.but(shape=_skip_norm, dtypes=(0, "float32", "float32", 0))

MICROSOFT: Entries = {
    "FusedConv": CONV.taking("X W B Z", **_CONV),
    "NhwcConv": channels_last(CONV.but(has_turned_weights=True)).taking("X W B", **_CONV),
    "NhwcFusedConv": channels_last(CONV).taking("X W B Z", **_CONV),
    "NhwcMaxPool": channels_last(form_of("MaxPool")).taking("x", **_POOL),
    "QLinearConv": channels_last(windows.ENTRIES["QLinearConv"]).taking(
        "x x_scale x_zero_point w w_scale w_zero_point y_scale y_zero_point B",
        channels_last=0,
        **_CONV,
    ),
    "CausalConvWithState": _STANDARD["CausalConvWithState"]
    .but(shape=_causal_conv)
    .taking("input weight bias past_state", ndim=1, dilation=1, activation="none", channels_last=0),
    "FusedGemm": GEMM.taking("A B C", beta=1, **_TURNS),
    "GemmFloat8": GEMM.at(0, 1, 2)
    .but(dtypes=(named_type("dtype", "float32"),))
    .taking("A B C scaleA scaleB scaleY", beta=0, dtype=1, **_TURNS),
    "QGemm": GEMM.at(0, 3, 6)
    .but(dtypes=(lambda c: c.fact(8).type.dtype if c.has(8) else "float32",))
    .taking("A a_scale a_zero_point B b_scale b_zero_point C y_scale y_zero_point", **_TURNS),
    **each("FusedMatMul FusedMatMulActivation", MATMUL.taking("A B", **_BATCH_TURNS)),
    "TransposeMatMul": MATMUL.taking("A B", **_TURNS),
    "GemmFastGelu": MATMUL.taking("X W bias"),
    "MatMulInteger16": MATMUL.but(dtypes=("int32",)).taking("A B"),
    "DynamicQuantizeMatMul": MATMUL.at(0, 1, 4).taking("A B b_scale b_zero_point bias"),
    "MatMulIntegerToFloat": MATMUL.at(0, 1, 6)
    .but(dtypes=(2,))
    .taking("A B a_scale b_scale a_zero_point b_zero_point bias"),
    "DynamicQuantizeLSTM": form_of("LSTM").taking(
        "X W R B sequence_lens initial_h initial_c P W_scale W_zero_point R_scale R_zero_point",
        direction="forward",
        input_forget=0,
    ),
    "CDist": Operator(
        "other", lambda call: (call.shape(0, 2)[0], call.shape(1, 2)[0]), macs=uncounted
    ).taking("A B", metric="sqeuclidean"),
    "EmbedLayerNormalization": Operator("embedding", _embed, (2, "int32", 2)).taking(
        "input_ids segment_ids word_embedding position_embedding segment_embedding gamma beta "
        "mask position_ids",
        epsilon=1e-12,
    ),
    "QEmbedLayerNormalization": Operator(
        "embedding",
        _embed,
        ("float32", "int32"),
        weights=range(2, 7),
        plain="EmbedLayerNormalization",
    ).taking(
        "input_ids segment_ids word_embedding_quant position_embedding_quant segment_embedding "
        "gamma_quant beta_quant mask word_embedding_scale position_embedding_scale "
        "segment_embedding_scale gamma_scale beta_scale word_embedding_zero_point "
        "position_embedding_zero_point segment_embedding_zero_point gamma_zero_point "
        "beta_zero_point",
        epsilon=1e-12,
    ),
    "SkipLayerNormalization": _SKIP_NORM.taking("input skip gamma beta bias", epsilon=1e-12),
    "SkipSimplifiedLayerNormalization": _SKIP_NORM.taking("input skip gamma bias", epsilon=1e-12),
    "GroupNorm": _NORM.taking("X gamma beta", **_GROUP_NORM),
    "SkipGroupNorm": _NORM.but(shape=lambda call: [call.shape()] * 2).taking(
        "X gamma beta skip bias", **_GROUP_NORM
    ),
    "GatedRMSNorm": _NORM.taking("X scale gate", activation="silu", epsilon=1e-5),
    "Gelu": activation(lambda _, x: gelu(x)).but(plain="Gelu").taking("X"),
    "QuickGelu": activation(lambda node, x: x * sigmoid(setting(node, "alpha", 1.702) * x)).taking(
        "X", alpha=1.702
    ),
    "FastGelu": _ACTIVATION.taking("X bias"),
    "BiasGelu": _ACTIVATION.taking("A B"),
    "BiasSplitGelu": _ACTIVATION.but(shape=_halved).taking("X bias"),
    "BiasSoftmax": _ACTIVATION.taking("data bias", axis=1),
    "BiasAdd": Operator("arithmetic").taking("X bias skip"),
    "BiasDropout": _STANDARD["Dropout"]
    .but(dtypes=(0, "bool"), weights=(0, 1, 2))
    .taking("data bias residual ratio training_mode"),
    "RelativePositionBias": Operator(
        "embedding", lambda call: (1, call.shape(0, 2)[1], call.scalar(1), call.scalar(2))
    ).taking("bias_table query_length key_length", is_bidirectional=0),
    "QuantizeLinear": form_of("QuantizeLinear").taking("x y_scale y_zero_point"),
    "DequantizeLinear": form_of("DequantizeLinear").taking("x x_scale x_zero_point"),
    "QLinearAdd": form_of("Add", 0, 3).but(commutes=False).taking(_TWO),
    "QLinearMul": form_of("Mul", 0, 3).but(commutes=False).taking(_TWO),
    "QLinearSigmoid": form_of("Sigmoid", 0).taking(_ONE),
    "QLinearLeakyRelu": form_of("LeakyRelu", 0).taking(_ONE, alpha=0.01),
    "QLinearSoftmax": form_of("Softmax", 0).taking(
        "X X_scale x_zero_point y_scale y_zero_point", axis=-1
    ),
    "QLinearAveragePool": channels_last(form_of("AveragePool", 0)).taking(
        _POOLED, channels_last=0, count_include_pad=0, **_POOL
    ),
    "QLinearGlobalAveragePool": channels_last(form_of("GlobalAveragePool", 0)).taking(
        _POOLED, channels_last=0
    ),
    "QLinearReduceMean": form_of("ReduceMean", 0).taking(
        "data data_scale data_zero_point reduced_scale reduced_zero_point"
    ),
    "QLinearConcat": form_of("Concat", *range(2, 3 * _MOST_JOINED, 3))
    .but(dtypes=(1,))
    .taking("Y_scale Y_zero_point"),
    "QLinearWhere": form_of("Where", 0, 1, 4).taking(
        "condition X x_scale x_zero_point Y y_scale y_zero_point z_scale z_zero_point"
    ),
    "ExpandDims": form_of("Unsqueeze").taking("X axis"),
    "GatherND": form_of("GatherND").taking("data indices"),
    "Trilu": form_of("Trilu").taking("X k", upper=1),
    "GridSample": form_of("GridSample").taking(
        "X Grid", align_corners=0, padding_mode="zeros", mode="bilinear"
    ),
}
NCHWC: Entries = {
    "Conv": CONV.taking("X W B Sum", **_CONV),
    "MaxPool": form_of("MaxPool").taking("X", storage_order=0, **_POOL),
    "AveragePool": form_of("AveragePool").taking("X", count_include_pad=0, **_POOL),
    **{name: form_of(name).taking("X") for name in ("GlobalMaxPool", "GlobalAveragePool")},
    "Upsample": form_of("Upsample").taking(
        "X", mode="nearest", coordinate_transformation_mode="asymmetric"
    ),
    "ReorderInput": Operator("layout", _reorder_input).taking("X", channels_last=0),
    "ReorderOutput": Operator("layout", _reorder_output).taking("X", channels_last=0, channels=0),
}
# These are in the default domain, though the standard has no such operators.
UNDOCUMENTED: Entries = {
    "SimplifiedLayerNormalization": _NORM.but(
        shape=reductions.layer_norm, dtypes=(1, reductions.stash_type), plain="RMSNormalization"
    ).taking("X scale", axis=-1, epsilon=1e-5, stash_type=1),
    **each("MemcpyFromHost MemcpyToHost", form_of("Identity").taking("X")),
    "Affine": Operator("arithmetic").taking("X", alpha=1, beta=0),
    "ImageScaler": Operator("arithmetic").taking("input", scale=1),
    "ScaledTanh": _ACTIVATION.taking("input"),
}
