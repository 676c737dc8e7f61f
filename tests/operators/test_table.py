"""The operator table, against onnx's schemas and onnxruntime's."""

import contextlib

import numpy as np
import onnx
import onnxruntime
import pytest
from models import model_of, shown, tensor, value
from onnx import helper
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema
from sizing import REFUSALS, check, graph, inferred, run_all

from sphinx_onnx import draw, summarize
from sphinx_onnx.operators.table import TABLE
from sphinx_onnx.wording.spelling import type_text


def test_every_operator_of_onnx_is_known_or_marked_as_unknown():
    schemas = onnx.defs.get_all_schemas_with_history()
    assert [(s.domain, s.name) for s in schemas if s.name not in TABLE.get(s.domain, ())] == []


def test_inputs_and_defaults_are_those_of_onnxruntime():
    compared = 0
    for schema in get_all_operator_schema():
        entry = TABLE.get(schema.domain, {}).get(schema.name)
        if entry and entry.inputs:
            names = [formal.name for formal in schema.inputs]
            assert names[: len(entry.inputs)] == list(entry.inputs[: len(names)]), schema.name
            for name in entry.defaults.keys() & schema.attributes.keys():
                default = onnx.AttributeProto.FromString(schema.attributes[name]._default_value)
                found = helper.get_attribute_value(default)
                found = found.decode() if isinstance(found, bytes) else found
                assert entry.defaults[name] == pytest.approx(found), (schema.name, name)
            compared += 1
    assert compared > 60


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def codes(*shape):
    return ones(*shape, dtype=np.uint8)


X, ONE, ZERO = ones(2, 5, 32), np.float32(1), np.uint8(0)
IDS = np.zeros((2, 5), np.int32)
QUANTISED = ONE, ZERO
TOKENS = 2 * 5
# Operator, inputs, attributes, outputs, MACs and parameters. Only the first input is fed.
FUSED = [
    ("FusedMatMul", [X, ones(7, 32)], {"transB": 1}, 1, TOKENS * 32 * 7, 224),
    ("FusedMatMul", [X, ones(5, 32, 3)], {"transBatchA": 1}, 1, TOKENS * 32 * 3, 480),
    ("FusedConv", [X, ones(4, 5, 3), ones(4)], {"activation": "Relu"}, 1, 2 * 4 * 30 * 15, 64),
    ("DynamicQuantizeMatMul", [X, codes(32, 7), ones(7)], {}, 1, TOKENS * 224, 224),
    (
        "MatMulNBits",
        [X, codes(7, 1, 16), ones(7)],
        {"K": 32, "N": 7, "bits": 4, "block_size": 32},
        *(1, TOKENS * 224, 224),
    ),
    (
        "MatMulNBits",
        [X, codes(7, 1, 16), ones(7), None, None, ones(7)],
        {"K": 32, "N": 7, "bits": 4, "block_size": 32},
        *(1, TOKENS * 224, 231),
    ),
    (
        "MultiHeadAttention",
        [X, ones(2, 3, 32), ones(2, 3, 32), None, None, ones(1, 4, 5, 3)],
        {"num_heads": 4},
        *(1, TOKENS * 3 * 64, 384 + 60),
    ),
    ("QGemm", [codes(3, 4), *QUANTISED, codes(4, 6), *QUANTISED], {}, 1, 72, 24),
    (
        "Attention",
        [X, ones(32, 96), ones(96)],
        {"num_heads": 4},
        *(1, TOKENS * (32 * 96 + 2 * 5 * 32), 33 * 96),
    ),
    (
        "MultiHeadAttention",
        [X, ones(2, 3, 32), ones(2, 3, 16)],
        {"num_heads": 4},
        *(1, TOKENS * 3 * (32 + 16), 288),
    ),
    (
        "GroupQueryAttention",
        [X, None, None, *[ones(2, 1, 8, 8)] * 2, np.int32([4, 4]), np.int32(5)],
        {"num_heads": 2, "kv_num_heads": 1},
        *(3, TOKENS * 5 * 2 * 16, 0),
    ),
    ("SkipLayerNormalization", [X, X, ones(32), ones(32)], {}, 1, 0, 384),
    ("BiasGelu", [X, ones(32)], {}, 1, 0, 32),
    (
        "EmbedLayerNormalization",
        [IDS, None, ones(9, 8), ones(6, 8), None, *[ones(8)] * 2],
        {},
        2,
        0,
        136,
    ),
    (
        "GatherBlockQuantized",
        [codes(9, 16), np.int64([[1, 2, 3]]), ones(9, 2)],
        {"block_size": 16},
        *(1, 0, 0),
    ),
    (
        "QLinearGlobalAveragePool",
        [codes(2, 5, 5, 3), *QUANTISED, *QUANTISED],
        {"channels_last": 1},
        *(1, 0, 0),
    ),
    ("NhwcMaxPool", [codes(2, 6, 8, 3)], {"kernel_shape": [2, 2], "strides": [2, 2]}, 1, 0, 0),
]


def fused(op, inputs, attributes, outputs):
    names = ["" if array is None else f"i{k}" for k, array in enumerate(inputs)]
    results = [f"o{k}" for k in range(outputs)]
    node = helper.make_node(op, names, results, domain="com.microsoft", **attributes)
    fed = value("i0", inputs[0].shape, helper.np_dtype_to_tensor_dtype(inputs[0].dtype))
    weights = [tensor(name, a, a.dtype) for name, a in list(zip(names, inputs))[1:] if name]
    return model_of([node], [fed], [onnx.ValueInfoProto(name="o0")], weights, {"com.microsoft": 1})


@pytest.mark.parametrize("case", FUSED, ids=[case[0] for case in FUSED])
def test_a_fused_operator_keeps_its_shapes_and_counts(case):
    model = fused(*case[:4])
    known, total = check(inferred(model), run_all(model, {"i0": case[1][0]}), {})
    assert known == total
    summary = summarize(model)
    assert (summary.macs, summary.parameters) == case[4:]


RUNTIME = tuple(map(int, onnxruntime.__version__.split(".")[:2]))
STEPS, TAPS = ones(2, 5, 6), ones(6, 1, 3)
CACHE = ones(2, 1, 6, 8)
HEADS = {"num_heads": 2, "kv_num_heads": 1}
RULE = {"update_rule": "linear"}
SIDES = {"K": 32, "N": 7}
ADAPTER = [codes(4, 1, 32), ones(4, 1), codes(7, 1, 32), ones(7, 1)]
NO_DOWN = [codes(0, 1, 32), *ADAPTER[1:]]
ROUTED = [X, ones(10, 4)]
# Too new for the oldest onnxruntime, or only for GPUs. Here the outputs are given by their types.
NEWER = [
    (
        "CausalConvWithState",
        [STEPS, ones(5, 1, 3)],
        {"dilation": 2},
        ["2, 5, 6", "2, 5, 4"],
        180,
        15,
    ),
    ("CausalConvWithState", [STEPS, TAPS], {"channels_last": 1}, ["2, 5, 6", "2, 2, 6"], 180, 18),
    (
        "CausalConvWithState",
        [STEPS, TAPS[:4]],
        {"channels_last": 1, "input_channels": 4, "state_channels_last": 0, "state_length": 3},
        *(["2, 5, 4", "2, 4, 3"], 120, 12),
    ),
    (
        "LinearAttention",
        [X, ones(2, 5, 16), STEPS],
        {"q_num_heads": 4, "kv_num_heads": 2, **RULE},
        *(["2, 5, 12", "2, 2, 8, 3"], None, 220),
    ),
    (
        "LinearAttention",
        [X, X, STEPS],
        {"q_num_heads": 2, "kv_num_heads": 2, "state_window": 3, **RULE},
        *(["2, 5, 6", "3, 2, 2, 16, 3"], None, 380),
    ),
    (
        "GroupQueryAttention",
        [X[:, :1], None, None, CACHE, CACHE, np.int32([39, 39]), np.int32(40)],
        {"sliding_window_cache": 1, "local_window_size": 6, **HEADS},
        *(["2, 1, 16", "2, 1, 6, 8", "2, 1, 6, 8"], None, 0),
    ),
    ("MatMulNBits", [X, codes(7, 0, 16), ones(0)], {"block_size": 32, **SIDES}, ["2, 5, 7"], 0, 0),
    ("MatMulPacked", [X, codes(7, 18)], {"packed_type": 2, **SIDES}, ["2, 5, 7"], 2240, 224),
    ("MatMulFpQ4", [X, codes(147), np.int64([32, 7])], {}, ["2, 5, 7"], 2240, 224),
    ("MatMulNBitsQLoRA", [X, codes(7, 1, 16), ones(7), *ADAPTER], SIDES, ["2, 5, 7"], 3800, 380),
    ("MatMulNBitsQLoRA", [X, codes(7, 1, 16), ones(7), *NO_DOWN], SIDES, ["2, 5, 7"], 2520, 252),
    (
        "MoEPacked",
        [*ROUTED, codes(4, 64, 18), codes(4, 64, 18), codes(4, 32, 36)],
        {"k": 2},
        *(["2, 5, 32"], TOKENS * 2 * 3 * 2048, 4 * 3 * 2048),
    ),
    (
        "QMoE",
        [*ROUTED, codes(4, 64, 12), ones(4, 64), None, codes(4, 32, 16), ones(4, 32)],
        {"expert_weight_bits": 3, "fc2_expert_weight_bits": 2},
        *(["2, 5, 32"], TOKENS * 2 * 2048, 4 * 2 * 2048),
    ),
]


@pytest.mark.parametrize("case", NEWER, ids=[case[0] for case in NEWER])
def test_a_newer_operator_follows_its_schema(case):
    op, inputs, attributes, shapes, *counts = case
    model = fused(op, inputs, attributes, len(shapes))
    types = inferred(model).types
    assert [", ".join(map(str, types[f"o{k}"].shape)) for k in range(len(shapes))] == shapes
    summary = summarize(model)
    assert [summary.macs, summary.parameters] == counts
    if RUNTIME >= (1, 32):  # older ones crash on an empty weight
        with contextlib.suppress(*REFUSALS):
            check(inferred(model), run_all(model, {"i0": inputs[0]}), {})


@pytest.mark.parametrize(
    ("nodes", "opset", "types"),
    [
        ("a, y = LayerNormalization<stash_type = 16>(x, w)", 21, "bfloat16[2, 5, 1]"),
        ("a, y = SimplifiedLayerNormalization<stash_type = 11>(x, w)", 21, "float64[2, 5, 1]"),
        (
            "a, s, y = LinearAttention<q_num_heads = 2, kv_num_heads = 2, v_num_heads = 4>"
            "(x, x, x)",
            29,
            "float32[2, 5, 4, 16, 8]",
        ),
        (
            "a, y = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1>"
            "(x, , , c, c, n, n)",
            21,
            "int8[2, 1, 6, 8]",
        ),
        (
            "a, y = com.microsoft.MultiHeadAttention<num_heads = 4>(x, x, x, , , , , , n)",
            21,
            "float32[2, 4, 5, 8]",
        ),
        ("y = com.microsoft.GatherPacked<K = 32, packed_type = 2>(c, n)", 21, "bfloat16[32]"),
        ("u = local.Mystery(x) y = Gemm(u, m)", 21, "?[?, 3]"),
        ("u = local.Mystery(x) y = Gemm(u, m)", 29, "?"),
    ],
)
def test_result_types(nodes, opset, types):
    stored = {"w": (32,), "m": (32, 3), "c": CACHE.astype("int8"), "n": np.int32(5)}
    model = graph(f"(float[2, 5, 32] x) => (float[] o) {{ {nodes} o = Neg(x) }}", opset, **stored)
    assert type_text(inferred(model).types.get("y")) == types


def test_packed_experts_count_as_what_they_stand_for():
    inputs = [
        X,
        np.zeros(1, np.int64),
        codes(4, 64, 16),
        ones(4, 64),
        None,
        codes(4, 32, 32),
        ones(4, 32),
    ]
    summary = summarize(fused("QMoE", inputs, {"k": 2}, 1))
    assert (summary.parameters, summary.macs) == (4 * 2 * 64 * 32, TOKENS * 2 * 2 * 64 * 32)


def test_defaults_stay_hidden_and_inputs_have_names():
    text = shown(draw(fused("FusedMatMul", [X, ones(7, 32)], {"transB": 1, "alpha": 1.0}, 1)))
    assert ("transB = 1" in text, "alpha" in text, "7 × 32" in text) == (True, False, True)


def test_a_name_says_nothing_in_another_domain():
    node = helper.make_node("Relu", ["x"], ["y"], domain="mine")
    summary = summarize(model_of([node], outputs=[onnx.ValueInfoProto(name="y")]))
    assert (summary.data["macs_uncounted"], summary.data["outputs"][0]["type"]) == (
        {"Relu": 1},
        "?",
    )
