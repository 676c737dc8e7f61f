"""Facts that running a layer cannot check: what an axis means, and what is left unsaid."""

import numpy as np
import pytest
from claims.builder import Builder
from models import shown, titles
from truth import assert_true

from sphinx_onnx import draw, summarize

RUNTIME = "com.microsoft"


def facts(g, result, kind, *names):
    layers = summarize(g.model(result), sections="layers").data["layers"]
    return [tuple(x[name] for name in names) for x in layers if x["kind"] == kind]


def attend(g, queries, keys, width=8):
    """One head along the last two axes. Each of the three has its own projection."""
    queries, keys, values = (g.MatMul(x, g.weight(width, width)) for x in (queries, keys, keys))
    scores = g.Einsum(queries, keys, equation="...qd,...kd->...qk")
    return g.MatMul(g.Softmax(scores), values)


@pytest.mark.parametrize("has_weights", [False, True])
def test_a_group_norm_whose_ones_and_zeros_are_made_at_run_time(has_weights):
    g = Builder(0)
    x = g.image(channels=512)

    def filled(number, *shape):
        return g.Expand(g.CastLike(number, x), list(shape))

    y = g.InstanceNormalization(g.Reshape(x, [0, 4, -1]), filled(1.0, 4), filled(0.0, 4))
    y = g.Reshape(y, g.Shape(x))
    for op, number in (g.Mul, 1.0), (g.Add, 0.0):
        y = op(y, g.CastLike(g.weight(512, 1, 1), y) if has_weights else filled(number, 512, 1, 1))
    assert facts(g, y, "norm", "type", "groups", "bias") == [("group", 4, has_weights)]
    figure = draw(g.model(y), layers="yes", plumbing="hide")
    assert titles(figure)[:3] == ["Conv 1×1, 512", "Sin", "GroupNorm"]


def test_an_operator_keeps_a_constant_that_is_cast_like_its_data():
    g = Builder(0)
    x = g.sequence()
    y = g.Pow(g.CastLike(3.0, x), x)
    assert titles(draw(g.model(y), layers="yes"))[:4] == ["Linear", "Sin", "CastLike", "Pow"]


@pytest.mark.parametrize("is_stored", [False, True])
def test_zeros_that_are_made_at_run_time_are_no_bias(is_stored):
    g = Builder(0)
    x = g.input(1, 3, 6, 6)
    bias = np.zeros(4) if is_stored else g.Expand(g.CastLike(0.0, x), [4])
    assert facts(g, g.Conv(x, g.weight(4, 3, 1, 1), bias), "conv", "bias") == [(is_stored,)]


def test_a_branch_may_move_a_tensor_only_to_read_its_shape():
    g = Builder(0)
    x = g.sequence()
    inner = g.MatMul(x, g.weight(8, 8))
    shape = g.Shape(g.Transpose(inner, perm=[0, 1, 2]))
    y = g.Add(x, g.Reshape(g.MatMul(g.Sin(inner), g.weight(8, 8)), shape))
    assert facts(g, y, "residual", "projected") == [(False,)]


@pytest.mark.parametrize("second", [0, 1])
def test_a_piece_of_a_sequence_does_not_gate_itself(second):
    g = Builder(0)
    pieces = g.SplitToSequence(g.MatMul(g.sequence(), g.weight(8, 12)), [6, 6], axis=-1)
    y = g.Mul(g.Relu(g.SequenceAt(pieces, 0)), g.SequenceAt(pieces, second))
    gated = [("gated",)] * second
    assert facts(g, g.MatMul(y, g.weight(6, 8)), "mlp", "type") == gated


@pytest.mark.parametrize("is_own_input", [False, True])
def test_a_cast_back_to_the_type_of_a_layers_input_is_part_of_it(is_own_input):
    g = Builder(0)
    x = g.sequence()
    lender = x if is_own_input else g.input(3)
    model = g.model(g.Cos(g.CastLike(g.LayerNormalization(x, g.weight(8)), lender)))
    figure = draw(model, layers="yes")
    assert ("CastLike" in titles(figure)) != is_own_input
    assert_true(figure, model)


def with_a_lent_type(g, x, other):
    def constant():
        return g.CastLike(g.pick(0.0, 1.0, 2.0), g.pick(x, other))

    return g.pick(
        lambda: g.Sin(x),
        lambda: g.MatMul(x, g.weight(8, 8)),
        lambda: g.Add(x, other),
        lambda: g.CastLike(x, other),
        lambda: g.pick(g.Mul, g.Add, g.Pow)(x, constant()),
        lambda: g.Add(x, g.Expand(constant(), g.Shape(other))),
        lambda: g.LayerNormalization(x, g.CastLike(g.weight(8), other)),
    )()


@pytest.mark.parametrize("plumbing", ["auto", "hide"])
def test_no_edge_is_lost_where_a_type_is_lent(plumbing):
    for seed in range(80):
        g = Builder(seed)
        values = [g.input(2, 8), g.input(2, 8)]
        for _ in range(g.pick(3, 6, 12)):
            values.append(with_a_lent_type(g, g.pick(*values[-3:]), g.pick(*values)))
        model = g.model(values[-1])
        assert_true(draw(model, layers="yes", plumbing=plumbing, depth="all"), model)


def test_rows_are_not_heads():
    g = Builder(0)
    rows = g.Transpose(g.image(channels=8), perm=[0, 2, 3, 1])
    assert facts(g, attend(g, rows, rows), "attention", "heads", "head_size") == [(1, 8)]


def test_inputs_that_come_in_heads_say_nothing_of_them():
    g = Builder(0)
    queries, keys, values = (g.input(2, 4, 6, 6) for _ in range(3))
    y = g.MatMul(g.Softmax(g.MatMul(queries, keys)), values)
    assert facts(g, y, "attention", "type", "heads") == [(None, None)]


def test_a_reshape_that_mixes_heads_and_tokens_has_no_heads():
    g = Builder(0)
    x = g.sequence()
    queries, keys, values = (g.Reshape(g.MatMul(x, g.weight(8, 8)), [2, 2, 6, 4]) for _ in "qkv")
    y = g.MatMul(g.Softmax(g.Einsum(queries, keys, equation="bhqd,bhkd->bhqk")), values)
    assert facts(g, y, "attention", "heads", "kv_heads") == [(None, None)]


def test_a_router_chooses_only_if_its_choice_is_used():
    g = Builder(0)
    x = g.Reshape(g.sequence(), [12, 8])
    scores = g.MatMul(x, g.weight(8, 4))
    shares = g.Exp(g.Sub(scores, g.TopK(scores, [1], outputs=2)[0]))
    y = g.Einsum(shares, g.MatMul(x, g.weight(4, 8, 8)), equation="te,eto->to")
    assert facts(g, y, "experts", "experts", "chosen") == [(4, None)]


def test_statistics_of_one_side_or_of_channels_have_no_name():
    g = Builder(0)
    x = g.image()
    centred = g.Sub(x, g.ReduceMean(x, [2]))
    y = g.Div(centred, g.Sqrt(g.ReduceMean(g.Pow(centred, 2.0), [2])))
    assert facts(g, y, "norm", "type", "axes") == [(None, [-2])]
    assert facts(g, g.GlobalAveragePool(g.sequence()), "pool", "type") == []


def test_attention_between_channels_has_no_head_size():
    g = Builder(0)
    x = g.image(channels=8)
    queries, keys, values = (
        g.Reshape(g.Conv(x, g.weight(8, 8, 1, 1)), [2, 2, 4, 36]) for _ in "qkv"
    )
    y = g.MatMul(g.Softmax(g.MatMul(queries, g.Transpose(keys, perm=[0, 1, 3, 2]))), values)
    assert facts(g, y, "attention", "heads", "head_size") == [(2, None)]


@pytest.mark.parametrize(
    ("pair", "expected"),
    [
        (lambda g, x, z, places: (g.Add(x, places), x), "self"),
        (lambda g, x, z, places: (x, g.Add(x, places)), "self"),
        (lambda g, x, z, places: (g.Add(x, places), g.Add(x, places)), "self"),
        (lambda g, x, z, places: (g.Add(x, places), g.Add(z, places)), "cross"),
        (lambda g, x, z, places: (g.ReduceMean(x, [1]), x), None),
        (lambda g, x, z, places: (g.Slice(x, [0], [1], [1]), x), "self"),
        (lambda g, x, z, places: g.Split(g.Concat(x, z, axis=0), num_outputs=2, outputs=2), None),
        (lambda g, x, z, places: (g.Expand(g.weight(1, 6, 8), g.Shape(x)), x), "cross"),
    ],
)
def test_self_or_cross(pair, expected):
    g = Builder(0)
    y = attend(g, *pair(g, g.sequence(), g.sequence(), g.input(2, 6, 8)))
    assert facts(g, y, "attention", "type") == [(expected,)]


def test_streams_stay_apart_after_they_have_attended_to_each_other():
    g = Builder(0)
    x, z = g.sequence(), g.sequence()
    x = g.Add(x, attend(g, x, z))
    y = g.Add(attend(g, z, x), attend(g, x, x))
    assert facts(g, y, "attention", "type") == [("cross",), ("cross",), ("self",)]


def test_stored_queries_attend_across_and_stored_keys_have_no_type():
    g = Builder(0)
    x, heads = g.sequence(), {"q_num_heads": 2, "kv_num_heads": 2}
    y = g.Attention(g.Attention(g.weight(2, 3, 8), x, x, **heads), *g.weight(2, 2, 5, 8), **heads)
    assert facts(g, y, "attention", "type") == [("cross",), (None,)]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"is_causal": 1, "left_window_size": 4}, (True, 5)),
        ({"left_window_size": 4, "right_window_size": 0}, (True, 5)),
        ({"left_window_size": 4, "right_window_size": 2}, (None, 7)),
        ({"left_window_size": 4}, (None, None)),
    ],
)
def test_the_window_of_the_standard_operator(settings, expected):
    g = Builder(0)
    y = g.Attention(*(g.input(1, 2, 9, 4) for _ in "qkv"), **settings)
    assert facts(g, y, "attention", "causal", "window") == [expected]


def test_a_bias_that_the_runtime_moved_is_still_the_layers():
    g = Builder(0)
    x = g.sequence()
    y = g.SkipLayerNormalization(g.MatMul(x, g.weight(8, 8)), x, *g.weight(3, 8), domain=RUNTIME)
    assert facts(g, y, "linear", "bias") == [(False,), (True,)]
    assert facts(g, y, "norm", "epsilon", "bias") == [(1e-12, True)]


def test_an_input_s_first_axis_alone_makes_no_batch_norm():
    def kinds(make, axes):
        g = Builder(0)
        x = make(g)
        centred = g.Sub(x, g.ReduceMean(x, axes))
        variance = g.ReduceMean(g.Mul(centred, centred), axes)
        return facts(g, g.Div(centred, g.Sqrt(g.Add(variance, 1e-5))), "norm", "type")

    assert kinds(lambda g: g.input(50, 8), [0]) == [(None,)]  # frames of speech, say
    assert kinds(Builder.image, [0, 2, 3]) == [("batch",)]


def test_a_gemm_does_not_hide_a_sum_with_another_tensor():
    g = Builder(0)
    y = g.Gemm(g.input(2, 4), g.weight(4, 4), g.input(2, 4))
    assert facts(g, y, "linear", "bias") == [(False,)]
    assert "⊕" in shown(draw(g.model(y), layers=True))


def test_what_differs_by_axis_is_told_by_axis():
    g = Builder(0)
    x = g.Conv(g.input(1, 2, 9, 9, 9), g.weight(2, 2, 3, 3, 3), dilations=[2, 1, 1])
    y = g.Resize(x, "", [1.0, 1.0, 1.0, 2.0, 2.0])
    figure = draw(g.model(y), layers=True)
    assert "dilation 2×1×1" in shown(figure)
    assert "Resize" in titles(figure)


def test_a_shift_is_not_called_a_scale():
    g = Builder(0)
    y = g.Sub(g.Relu(g.MatMul(g.input(2, 4), g.weight(4, 4))), 0.5)
    assert "shifted" in shown(draw(g.model(y), layers=True))


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("layer:norm", ["Embedding", "MLP, ReLU", "Mine"]),
        ("layer:embedding", ["Mine", "MLP, ReLU", "LayerNorm"]),
        ("layer:mlp", ["Embedding", "Mine", "LayerNorm"]),
    ],
)
def test_a_title_lands_on_what_its_selector_means(selector, expected):
    g = Builder(0)
    rows = g.Gather(g.weight(9, 8), g.input(1, 4, values=np.zeros((1, 4), np.int64)))
    hidden = g.Relu(g.MatMul(g.LayerNormalization(rows, g.weight(8)), g.weight(8, 8)))
    y = g.LayerNormalization(g.MatMul(hidden, g.weight(8, 8)), g.weight(8))
    boxes = draw(g.model(y), layers=True, titles={"Mine": selector}).data["boxes"]
    assert [box["title"] for box in boxes if box["nodes"]] == expected
