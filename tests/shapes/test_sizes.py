"""How sizes are given, followed and written."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import CNN, EXAMPLES, shown, texts
from sizing import evaluate, graph

from sphinx_onnx import Error, compare, draw, summarize, to_text
from sphinx_onnx.model import sizes
from sphinx_onnx.model.knowledge import Knowledge


def result(model, **options):
    return summarize(model, **options).data["outputs"][0]["type"]


def halving(times, size="height"):
    steps = (
        f"v{k + 1} = MaxPool<kernel_shape = [3], strides = [2], pads = [1, 1]>(v{k})"
        for k in range(times)
    )
    return graph(f"(float[1, 1, {size}] v0) => (float[] v{times}) {{ {' '.join(steps)} }}")


STEPS = st.tuples(st.sampled_from("+-*/<>"), st.sampled_from(["a", "b"]) | st.integers(1, 9))


@given(st.lists(STEPS, max_size=7), st.integers(1, 40), st.integers(1, 40))
def test_a_formula_says_what_was_computed(steps, a, b):
    known, values = Knowledge(), {"a": a, "b": b}
    size, number = sizes.symbol("named", "a"), a
    for sign, operand in steps:
        other = sizes.symbol("named", operand) if operand in values else operand
        size, number = (
            {
                "+": x + y,
                "-": x - y,
                "*": x * y,
                "/": x // y,
                "<": known.min(x, y),
                ">": known.max(x, y),
            }[sign]
            for x, y in ((size, other), (number, values.get(operand, operand)))
        )
    assert evaluate(size, values) == number


def test_sizes_read_as_a_person_writes_them():
    assert result(halving(5)) == "float32[1, 1, ceil(height/32)]"
    text = shown(draw(halving(5, "image_height"), depth="all"))
    assert "1 × 1 × I/32" in text
    assert "I = image_height" in text
    assert "/ rounds up" in text
    joined = graph(
        """(float[seq] a, float[past] b) => (float[] y, float[] z) {
        y = Concat<axis = 0>(a, b) z = Concat<axis = 0>(b, a) }"""
    )
    assert {port["type"] for port in summarize(joined).data["outputs"]} == {"float32[past + seq]"}


def test_a_legend_has_at_most_three_lines():
    names = [f"a_rather_long_name_number_{k}" for k in range(12)]
    figure = draw(graph(f"(float[{', '.join(names)}] x) => (float[] y) {{ y = Relu(x) }}"))
    lines = texts(figure)
    legend = lines[next(k for k, line in enumerate(lines) if " = " in line) :]
    assert len(legend) <= 3
    assert "other sizes" in legend[-1]


@pytest.mark.parametrize("declared", ["n, 4", "7, 4", "?, ?", "-1, 4", "unk__3, 4", ""])
@pytest.mark.parametrize("given", ["x=5x4", " X = 5 × 4,", "x=[5, 4]", {"x": (5, 4)}, ["x=5X4"]])
def test_inputs_sizes_whatever_the_file_says(declared, given):
    model = graph(
        f"(float[{declared}] x) => (float[7, 3] y) {{ y = MatMul(x, w) }}", w=[[0.0] * 3] * 4
    )
    summary = summarize(model, inputs=given)
    assert (summary.macs, summary.data["outputs"][0]["type"]) == (60, "float32[5, 3]")


def test_a_size_goes_for_the_inputs_that_share_its_name():
    model = graph("(float[n] x, float[n, m] k) => (float[] y) { y = Neg(k) }")
    assert result(model, inputs="x=3") == "float32[3, m]"
    assert result(model, inputs="k=?x2\r\nx=3") == "float32[3, 2]"


def test_inputs_works_in_every_view():
    options = {"inputs": "image=2x3x64x64"}
    assert "2 × 32 × 32 × 32" in shown(draw(CNN, **options))
    assert "float32[2, 10]" in to_text(CNN, **options)
    assert "2 × 10" in shown(compare(CNN, EXAMPLES / "cnn_legacy.onnx", **options).figure)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("imago=1x3x8x8", "nearest: image"),
        ("image=3x8x8", "has 4 axes, not 3"),
        ("image=1x4x8x8", "Conv .* cannot run on these sizes"),
        ("1x3x8x8", "name=shape"),
        ("image=1x3xHxW", "name=shape"),
    ],
)
def test_wrong_inputs_name_their_cause(given, cause):
    with pytest.raises(Error, match=cause):
        summarize(CNN, inputs=given)


def test_stored_shapes_only_fill_gaps():
    text = """(float[{}, 4] x) => (float[] y) <float[8, 4] r, float[8, 2] c> {{
        r = Relu(x) c = local.Mystery(r) y = Neg(c) }}"""
    assert result(graph(text.format(8))) == "float32[8, 2]"
    assert result(graph(text.format(16))) == "float32[...]"  # r is stale, so c may be too


@pytest.mark.parametrize(
    ("fed", "stored", "options", "shape"),
    [
        ("n, 4", "1, 6", {}, "?, 6"),
        ("n, 4", "8, 6", {"dims": "n=2"}, "?, 6"),
        ("n, 4", "8, 6", {"dims": "n=8"}, "8, 6"),
        ("?, 4", "6, 1", {"inputs": "x=2x4"}, "?, ?"),
        ("n, s", "1, s", {"dims": "n=2, s=5"}, "?, 5"),
        ("n, s", "n, 6", {"dims": "n=2, s=5"}, "2, 6"),
        ("n, 4", "n, 1", {"dims": "n=2"}, "2, 1"),
        ("n, 4", "?, 1", {"dims": "n=2"}, "?, 1"),
    ],
)
def test_shapes_stored_before_a_size_was_made_free(fed, stored, options, shape):
    text = f"""(float[{fed}] x) => (float[] y, float[] z) <float[{stored}] c, float[1, 3] k> {{
        c = local.Mystery(x) y = Neg(c) k = local.Mystery(w) z = Neg(k) }}"""
    outputs = summarize(graph(text, w=(3,)), **options).data["outputs"]
    assert [port["type"] for port in outputs] == [f"float32[{shape}]", "float32[1, 3]"]


@pytest.mark.parametrize("options", [{"dims": "n=5"}, {"inputs": "x=5x4"}, {"inputs": "k=5"}])
def test_given_sizes_beat_an_input_s_default(options):
    text = "(float[n, 4] x, float[n] k, float[4, m] w) => (float[] y) { y = MatMul(x, w) }"
    summary = summarize(graph(text, x=(1, 4), w=(4, 3)), **options)
    assert (summary.macs, summary.parameters) == (60, 12)


def test_a_formula_names_sizes_as_the_card_does():
    def formula(text):
        return summarize(graph(text, w=(4, 3))).data["macs_formula"]

    assert formula("(float[2, unk__1, 4] x) => (float[] y) { y = MatMul(x, w) }") == "24 × x[1]"
    inner = """(float[n, 4] x, bool[n] keep) => (float[] y) <float[kept, 4] c> {
        a = MatMul(x, w) c = Compress<axis = 0>(x, keep) m = MatMul(c, w) y = ReduceSum(m) }"""
    assert formula(inner) == "at least 12 × n"


def test_a_stored_size_does_not_hide_that_the_data_decides():
    assert result(graph("(float[9] x) => (int64[1, 3] y) { y = NonZero(x) }")) == "int64[1, ?]"
    assert result(graph("(float[9] x) => (int64[1, k] y) { y = NonZero(x) }")) == "int64[1, k]"


def test_what_a_branch_needs_does_not_hold_outside_it():
    model = graph("""(float[n] x, float[3] k, bool c) => (float[] y) {
        j = If(c) <then_branch = t () => (float[] p) { p = MatMul(x, k) },
            else_branch = e () => (float[] q) { q = ReduceSum<keepdims = 0>(x) }>
        y = Mul(x, j) }""")
    assert result(model) == "float32[n]"


LOOP = """(float[2, 2] x) => (float[] y, float[] all) <int64 rounds = {{3}}, bool go = {{1}}> {{
    y, all = Loop(rounds, go, x) <body = b (int64 i, bool on, float[] s) => (bool still, float[] t,
    float[] u) {{ still = Identity(on) u = MatMul(x, x) t = {}(s, u) }}> }}"""


def test_loops():
    steady, growing = (summarize(graph(LOOP.format(op))) for op in ("Add", "Concat<axis = 0>"))
    assert [port["type"] for port in steady.data["outputs"]] == [
        "float32[2, 2]",
        "float32[3, 2, 2]",
    ]
    assert (steady.macs, growing.data["outputs"][0]["type"]) == (24, "float32[?, 2]")


def test_a_long_formula_gives_way_to_the_sizes_to_give():
    steps = " ".join(
        f"p{k} = MaxPool<kernel_shape = [{k + 1}], strides = [{k + 2}]>(x) y{k} = MatMul(w, p{k})"
        for k in range(9)
    )
    model = graph(f"(float[b, 2, length] x) => (float[] y0) {{ {steps} }}", w=[[0.0] * 2] * 2)
    assert "depends on b, length; give sizes with dims or inputs" in summarize(model).text
