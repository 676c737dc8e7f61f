"""Which stored tensors are parameters, and who shares them."""

import re

import numpy as np
import pytest
from hypothesis import given
from models import model_of, random_models, shown, tensor, value
from onnx import helper
from sizing import graph

from sphinx_onnx import Error, draw, summarize


def zeros(*shape, dtype="f"):
    return np.zeros(shape, dtype)


def codes(*shape, dtype="int8"):
    return np.ones(shape, dtype)


def parameters(nodes, fed="float[2, 8] x", **weights):
    return summarize(graph(f"({fed}) => (float[] y) {{ {nodes} }}", 29, **weights)).parameters


DYNAMIC = "q, s, z = DynamicQuantizeLinear(x) "
INTEGER = DYNAMIC + "p = MatMulInteger(q, w, z) "
QUANTISED = {
    "fused": (DYNAMIC + "y = com.microsoft.MatMulIntegerToFloat(q, w, s, k, z)", 24),
    "fused gemm": (DYNAMIC + "y = com.microsoft.QGemm(q, s, z, w, k)", 24),
    "joined scales": (INTEGER + "f = Cast<to = 1>(p) m = Mul(s, k) y = Mul(f, m)", 24),
    "scale by column": (INTEGER + "f = Cast<to = 1>(p) y = Mul(k, f)", 24),
    "scales in turn": (INTEGER + "f = Cast<to = 1>(p) m = Mul(f, s) y = Mul(m, k)", 24),
    "learned factor": (INTEGER + "f = Cast<to = 1>(p) m = Mul(f, k) y = Mul(m, gamma)", 27),
    "whole bias": (INTEGER + "a = Add(p, b) f = Cast<to = 1>(a) y = Mul(f, k)", 27),
    "cast scale": ("c = Cast<to = 10>(k) d = DequantizeLinear(w, c) y = MatMul(x, d)", 24),
    "quantised scale": (
        "c = DequantizeLinear(zero, one) t = Transpose(c)"
        " d = DequantizeLinear(w, t) y = MatMul(x, d)",
        24,
    ),
    "spelt out": (
        "f = Cast<to = 1>(w) o = Cast<to = 1>(zero) u = Sub(f, o) d = Mul(u, k) y = MatMul(x, d)",
        24,
    ),
}


@pytest.mark.parametrize(("nodes", "count"), QUANTISED.values(), ids=QUANTISED)
def test_scales_and_zero_points_are_no_parameters(nodes, count):
    stored = {"k": (3,), "gamma": (3,), "one": (), "zero": codes(3), "b": codes(3, dtype="int32")}
    assert parameters(nodes, w=codes(8, 3), **stored) == count


def test_integers_are_weights_only_where_they_are_multiplied():
    whole = {"w": codes(8, 5, dtype="int32"), "at": np.int32([0, 0]), "to": np.int32([8, 3])}
    assert parameters("c = Slice(w, at, to) y = MatMul(x, c)", "int32[2, 8] x", **whole) == 40


def test_a_table_is_judged_by_where_its_rows_go():
    fed, stored = "float[1, 2, 4, 8] x, int64[1, 4] at", {"t": (16, 4)}
    assert parameters("c = Gather(t, at) y = RotaryEmbedding(x, c, c)", fed, **stored) == 0
    assert parameters("c = Gather(t, at) y = Attention(x, x, x, c)", fed, **stored) == 64


@pytest.mark.parametrize(
    ("nodes", "count"),
    [
        ("y = GridSample(x, k)", 0),
        ("y = RoiAlign(x, k, at)", 0),
        ("y = DeformConv(x, w, k, , k)", 6),
        ("y = STFT(x, at, k)", 0),
        ("y = TensorScatter(k, x)", 0),
        ("y, s = CausalConvWithState(x, w, , k)", 6),
        ("y, s = com.microsoft.LinearAttention(x, x, x, k)", 0),
        ("s = Shape(k) y = Reshape(x, s)", 0),
        ("unused = Transpose(k) y = Mul(x, w)", 6),
        ("y = com.microsoft.Attention(x, w, , , , k)", 41),
        ("y = com.microsoft.MultiHeadAttention(x, x, x, , , k)", 35),
        ("y = com.microsoft.DecoderMaskedMultiHeadAttention(x, x, x, , k)", 35),
        ("y = com.microsoft.GroupQueryAttention(x, x, x, , , at, at, , , , k)", 35),
        ("c = Concat<axis = 0>(k, x) y = com.microsoft.Attention(c, w)", 41),
    ],
)
def test_the_input_that_a_tensor_fills_decides(nodes, count):
    assert parameters(nodes, w=(2, 3), k=(5, 7), at=[0]) == count


@pytest.mark.parametrize("length", [4, 64])
def test_a_stored_mask_holds_no_parameters(length):
    fed, seen = f"float[1, 2, {length}, {length}] x", np.tri(length, dtype="f")
    hiding = np.where(seen, 0, -np.inf).astype("f")
    assert parameters("s = Add(x, m) y = Softmax(s)", fed, m=hiding) == 0
    assert parameters("y = Attention(x, x, x, m)", fed, m=hiding) == 0
    assert parameters("s = Mul(x, m) y = Softmax(s)", fed, m=seen) == 0
    assert parameters("s = Add(x, m) y = Softmax(s)", fed, m=seen / 2) == length**2
    assert parameters("y = MatMul(x, m)", fed, m=seen) == length**2


@pytest.mark.parametrize("length", [4, 64])
@pytest.mark.parametrize("is_external", [False, True])
@pytest.mark.parametrize("heads", [1, 3])
def test_a_mask_that_hides_nothing_is_no_bias_of_each_head(length, is_external, heads):
    text = f"(float[1, 3, {length}, {length}] x) => (float[] y) {{ s = Add(x, m) y = Softmax(s) }}"
    model = graph(text, m=zeros(1, heads, length, length))
    for each in model.graph.initializer if is_external else ():
        each.ClearField("raw_data")
        each.data_location = each.EXTERNAL
        each.external_data.add(key="location", value="model.onnx.data")
    assert summarize(model).parameters == (0 if heads == 1 else 3 * length**2)


def test_a_norm_whose_ones_and_zeros_are_filled_in_has_no_weights():
    nodes = "o = ConstantOfShape<value = float[1] {1}>(s) z = ConstantOfShape(s)"
    text = f"(float[2, 8] x) => (float[] y) {{ {nodes} y = LayerNormalization(x, o, z) }}"
    card = summarize(graph(text, s=[8]))
    assert [layer["bias"] for layer in card.data["layers"]] == [False]
    assert "run time" not in card.text


CELL = {"w": (1, 4, 8), "r": (1, 4, 4)}
RNN = " y = RNN<hidden_size = 4>(x, w, r, , , h)"
BRANCH = "_branch = b () => (float[] {0}) {{ {0} = Identity(start) }}"


@pytest.mark.parametrize(
    "making",
    [
        "h = Identity(start)",
        "s = Shape(x) h = Expand(start, s)",
        f"h = If(c) <then{BRANCH.format('p')}, else{BRANCH.format('q')}>",
    ],
)
def test_a_start_state_counts_only_if_it_was_learned(making):
    fed = "float[5, 1, 8] x, bool c"
    starts = zeros(1, 1, 4), zeros(1, 500, 4), (1, 1, 4), zeros(1, 500, 4) + 0.5
    assert [parameters(making + RNN, fed, start=s, **CELL) for s in starts] == [48, 48, 52, 2048]


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("width", [8, 1024])
@pytest.mark.parametrize(
    ("is_node", "shift", "has_weights"), [(True, 0, False), (True, 0.5, True), (False, 0, True)]
)
def test_what_an_exporter_gives_a_norm_with_no_weights(dtype, width, is_node, shift, has_weights):
    stored = [tensor(n, np.full(width, x + shift), dtype) for n, x in (("scale", 1), ("bias", 0))]
    nodes = [helper.make_node("Constant", [], [t.name], value=t) for t in stored if is_node]
    nodes.append(helper.make_node("LayerNormalization", ["x", "scale", "bias"], ["y"]))
    x, y = (value(name, (2, width), stored[0].data_type) for name in "xy")
    data = summarize(model_of(nodes, [x], [y], () if is_node else stored)).data
    assert data["parameters"] == 2 * width * has_weights
    assert [layer["bias"] for layer in data["layers"]] == [has_weights]


@pytest.mark.parametrize(
    ("names", "shift", "is_external", "has_weights"),
    [
        (("val_3", "val_7"), 0, False, False),
        (("val_3", "val_7"), 0, True, False),
        (("val_3", "val_7"), 0.5, False, True),
        (("add", "norm.bias"), 0, True, True),
    ],
)
def test_the_initializers_that_pytorch_makes_up_for_a_norm(names, shift, is_external, has_weights):
    stored = [tensor(name, np.full(512, x + shift)) for name, x in zip(names, (1, 0))]
    for each in stored if is_external else ():
        each.ClearField("raw_data")
        each.data_location = each.EXTERNAL
        each.external_data.add(key="location", value="model.onnx.data")
    nodes = [helper.make_node("InstanceNormalization", ["x", *names], ["y"])]
    x, y = (value(name, (2, 512, 5)) for name in "xy")
    data = summarize(model_of(nodes, [x], [y], stored)).data
    assert data["parameters"] == 1024 * has_weights
    assert [layer["bias"] for layer in data["layers"]] == [has_weights]


def test_a_start_state_that_is_made_at_run_time():
    fed = "float[5, 1, 8] x, int64[1, 1] who"
    assert parameters("h = Gather(t, who)" + RNN, fed, t=(500, 4), **CELL) == 2048
    assert parameters("h = Concat<axis = 1>(t, x)" + RNN, fed, t=(1, 500, 4), **CELL) == 2048
    filled = graph(
        f"({fed}) => (float[] y) {{ h = ConstantOfShape(s) {RNN} }}", s=[1, 1, 4], **CELL
    )
    assert "run time" not in summarize(filled).text


@pytest.mark.parametrize("width", [4, 400])
def test_the_start_of_an_unrolled_recurrence(width):
    steps = " ".join(
        f"g{k} = MatMul(h{k}, w) a{k} = Add(x, g{k}) m{k} = Mul(a{k}, c{k})"
        f" c{k + 1} = Add(m{k}, x) h{k + 1} = Tanh(c{k + 1})"
        for k in range(3)
    )
    stored = {"h0": zeros(1, width), "c0": zeros(1, width), "w": (width, width), "b": zeros(width)}
    count = parameters(f"{steps} y = Add(h3, b)", f"float[1, {width}] x", **stored)
    assert count == width * width + width


def test_what_a_loop_carries_unchanged_is_a_weight():
    loop = """y, kept = Loop(n, , h, w) <body = b (int64 i, bool c, float[] s, float[] k) =>
        (bool d, float[] t, float[] u) { d = Identity(c) t = MatMul(s, k) u = Identity(k) }>"""
    assert parameters(loop, n=3, h=zeros(30, 30), w=(30, 30)) == 900


def test_a_function_is_looked_into():
    model = graph(
        """(float[2, 8] x) => (float[] y) { y = local.F(x, w, k) }
        <domain: "local", opset_import: ["": 21]>
        F (a, b, c) => (o) { d = DequantizeLinear(b, c) o = MatMul(a, d) }""",
        w=codes(8, 3),
        k=(3,),
    )
    assert summarize(model).parameters == 24


@pytest.mark.parametrize(
    ("making", "stored", "precision"),
    [
        ("u = Unpack<bits = 3>(w, n) d = DequantizeLinear(u, k)", (8, 12), "3-bit"),
        ('d = DequantizePacked<format = "gguf:q4_0", shape = [8, 32]>(w)', (144,), "Q4_0"),
    ],
)
def test_packed_weights_count_as_what_they_stand_for(making, stored, precision):
    text = f"(float[2, 8] x) => (float[] y) {{ {making} y = MatMul(x, d) }}"
    summary = summarize(graph(text, 29, w=codes(*stored, dtype="uint8"), n=32, k=(32,)))
    assert (summary.parameters, summary.weight_bytes) == (256, np.prod(stored))
    assert summary.data["layers"][0]["precision"] == precision


DENSE = "(float[2, 8] x) => (float[] y) { y = MatMul(x, w) }"


def test_what_nothing_reads_is_named_apart():
    summary = summarize(graph(DENSE, w=(8, 3), spare=(40, 30)))
    assert (summary.parameters, summary.weight_bytes) == (24, 96)
    assert "24; not counted: 1,200 in unused initializers" in summary.text


@pytest.mark.parametrize("nbytes", [6, 6000])
def test_a_type_that_we_do_not_know_has_the_bytes_that_are_stored(nbytes):
    model = graph(DENSE)
    model.graph.initializer.add(name="w", data_type=77, dims=[8, 8], raw_data=bytes(nbytes))
    assert summarize(model).weight_bytes == nbytes


def test_a_negative_size_is_refused():
    model = graph(DENSE, w=(8, 3))
    model.graph.initializer[0].dims[0] = -8
    with pytest.raises(Error, match="'w' has a negative size"):
        summarize(model)


def tied(head):
    return graph(
        f"""(int64[1, 5] ids) => (float[] y) {{
        ["/embed/Gather"] e = Gather(table, ids)
        ["/mix/MatMul"] m = MatMul(e, w) ["/mix/Tanh"] a = Tanh(m)
        ["/head/Transpose"] t = Transpose({head}) ["/head/MatMul"] y = MatMul(a, t) }}""",
        table=(12, 4),
        other=(12, 4),
        w=(4, 4),
    )


def test_a_tied_weight_is_split_among_the_shares():
    summary = summarize(tied("table"))
    rows = [(m["parameters"], m["parameters_shared"]) for m in summary.data["modules"]]
    assert rows == [(48, 48), (16, 0), (48, 48)]
    assert [m["parameters_share"] for m in summary.data["modules"]] == [24 / 64, 16 / 64, 24 / 64]
    assert summary.text.count("48 (shared)") == 2


@pytest.mark.parametrize(
    "options", [{"layers": True}, {"layers": False}, {"plumbing": "show"}, {"collapse": "head"}]
)
def test_a_figure_says_which_boxes_share_weights(options):
    counts = [shown(draw(tied(w), **options)).count("shared weights") for w in ("table", "other")]
    assert counts == [2, 0]


def test_the_rounds_of_a_repeat_may_share_their_weights():
    steps = " ".join(
        f'["/layers.{k}/MatMul"] m{k} = MatMul(h{k}, w)'
        f' ["/layers.{k}/Add"] h{k + 1} = Add(m{k}, b{k})'
        for k in range(4)
    )
    biases = {f"b{k}": (8,) for k in range(4)}
    model = graph(f"(float[2, 8] h0) => (float[] h4) {{ {steps} }}", w=(8, 8), **biases)
    for depth in (0, "all"):
        assert "shared weights" in shown(draw(model, depth=depth, layers=False))


@given(random_models())
def test_the_shares_of_the_modules_add_up(model):
    summary = summarize(model, sections="modules", depth=1)
    shares = [float(share) for share in re.findall(r"([\d.]+)%", summary.text)]
    if summary.parameters and shares:
        assert sum(shares) == pytest.approx(100, abs=0.1 * len(shares))


def test_work_outside_the_modules_has_a_row():
    steps = " ".join(f"h{k + 1} = Relu(h{k})" for k in range(25))
    nodes = f"k = MatMul(a, b) {steps} y = MatMul(h25, k)"
    model = graph(f"(float[1, 8] h0) => (float[] y) {{ {nodes} }}", a=(8, 2), b=(2, 3))
    assert re.search(r"\(in no module\) +48 ", summarize(model).text)
