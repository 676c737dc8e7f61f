"""QONNX and FINN. Each operator is held against its twin in the standard."""

import numpy as np
import onnx
import pytest
from models import shown, tensor

from sphinx_onnx import compare, draw, summarize, to_text

GENERAL, LAST = "qonnx.custom_op.general", "qonnx.custom_op.channels_last"


def model(body, given="1, 3, 8, 8", annotated=(), **weights):
    header = '<ir_version: 10, opset_import: ["": 13]>'
    made = onnx.parser.parse_model(f"{header} g (float[{given}] x) => (float[] y) {{ {body} }}")
    for name, each in ({"s": 0.5, "z": 0, "one": 1, "two": 2, "four": 4} | weights).items():
        made.graph.initializer.append(tensor(name, np.ones(each) if type(each) is tuple else each))
    for name, precision in dict(annotated).items():
        note = made.graph.quantization_annotation.add(tensor_name=name)
        note.quant_parameter_tensor_names.add(key="finn_datatype", value=precision)
    return made


def layers(made):
    return summarize(made).data["layers"]


def outline(made):
    return to_text(made, layers=True, plumbing="hide")


@pytest.mark.parametrize("domain", [GENERAL, "finn.custom_op.general", "onnx.brevitas"])
def test_a_quantiser_changes_no_shape_or_count(domain):
    weights = {"w": (5, 3, 3, 3), "scales": (5, 1, 1, 1)}
    body = f"q = {domain}.Quant(w, scales, z, four) y = Conv(x, q)"
    found, plain = (summarize(model(each, **weights)) for each in (body, "y = Conv(x, w)"))
    assert (found.parameters, found.macs) == (plain.parameters, plain.macs) == (135, 4860)
    assert found.data["outputs"] == plain.data["outputs"]


@pytest.mark.parametrize(
    ("quantiser", "precision"),
    [
        ("Quant<signed = 1>(w, s, z, four)", "4-bit"),
        ("IntQuant<signed = 0>(w, s, z, eight)", "uint8"),
        ("BipolarQuant(w, s)", "1-bit"),
        ("FloatQuant(w, s, four, three, one, s)", "float8e4m3"),
        ("Trunc(w, s, z, eight, two)", "2-bit"),
        ("Trunc(w, s, z, eight, one, four)", "4-bit"),
        ("Quant(w, s, z, mixed)", "quantised"),
        ("Quant(w, s, z, s)", "quantised"),
    ],
)
def test_a_weight_has_its_quantisers_precision(quantiser, precision):
    body = f"q = {GENERAL}.{quantiser} t = Transpose(q) y = MatMul(x, t)"
    made = model(body, "1, 2", w=(6, 2), eight=8, three=3, mixed=[2, 4])
    assert [layer["precision"] for layer in layers(made)] == [precision]


@pytest.mark.parametrize(
    ("annotation", "precision"),
    [
        ("BIPOLAR", "1-bit"),
        ("TERNARY", "ternary"),
        ("INT3", "3-bit"),
        ("UINT8", "uint8"),
        ("SCALEDINT<16>", "int16"),
        ("FIXED<8,3>", "8-bit fixed point"),
        ("FLOAT<5,2,15>", "float8e5m2"),
        ("FLOAT32", "float32"),
        ("<b>", "float32"),
    ],
)
def test_a_weight_has_its_annotations_precision(annotation, precision):
    made = model("y = MatMul(x, w)", "1, 2", {"w": annotation}, w=(2, 6))
    assert [layer["precision"] for layer in layers(made)] == [precision]


def test_a_diff_tells_another_annotation_and_another_bit_width():
    pair = (model("y = MatMul(x, w)", "1, 2", {"w": name}, w=(2, 6)) for name in ("INT2", "INT4"))
    text = compare(*pair, view="summary").text
    assert "B: int2 → int4" in text and "not compared" not in text
    body = f"q = {GENERAL}.Quant(w, s, z, bits) y = MatMul(x, q)"
    pair = (model(body, "1, 2", w=(2, 6), bits=bits) for bits in (2, 4))
    assert "bitwidth: 2 → 4" in compare(*pair, view="summary").text


def test_annotations_that_are_not_shown_are_owned_up_to():
    made = model("y = MatMul(x, w)", "1, 2", {"w": "INT2", "x": "UINT8"}, w=(2, 6))
    assert "further quantization annotations not shown" in to_text(made)


def test_layers_are_found_through_quantisers_and_give_both_widths():
    body = f"""p = {GENERAL}.Quant(w, s, z, two) a = MatMul(x, p) r = Relu(a)
        q = {GENERAL}.Quant<signed = 0>(r, s, z, four) y = MatMul(q, v)"""
    made = model(body, "1, 4", w=(4, 6), v=(6, 4))
    assert "mlp" in [layer["kind"] for layer in layers(made)]
    body = body.replace("y = MatMul(q, v)", "y = Softmax(q) u = MatMul(x, w)")
    made = model(body, "1, 4", w=(4, 6))
    for text in (outline(made), shown(draw(made, layers=True, plumbing="hide"))):
        assert "4-bit activations" in text and "2-bit weights" in text


def test_a_width_is_not_claimed_for_readers_that_go_around_the_quantiser():
    body = f"r = Relu(x) q = {GENERAL}.Quant(r, s, z, four) t = Tanh(r) y = Mul(q, t)"
    assert "activations" not in outline(model(body))


@pytest.mark.parametrize(
    ("node", "name", "width"),
    [
        ("BipolarQuant(x, s)", "sign", 1),
        ("Quant<signed = 1>(x, s, z, one)", "sign", 1),
        ('MultiThreshold<out_dtype = "UINT2">(x, steps)', "threshold", 2),
    ],
)
def test_signs_and_thresholds_are_activations(node, name, width):
    made = model(
        f"t = {GENERAL}.{node} y = {GENERAL}.XnorPopcountMatMul(t, w)",
        "1, 8",
        steps=(8, 3),
        w=(8, 4),
    )
    assert [(x["kind"], x.get("type")) for x in layers(made)] == [
        ("activation", name),
        ("linear", None),
    ]
    assert summarize(made).macs == 32
    assert f"{name.capitalize()} ({width}-bit activations)" in outline(made)


NORM = "BatchNormalization<epsilon = 0.01>"
WINDOW = "kernel_shape = [3, 2], strides = [2, 1], pads = [1, 0, 1, 0]"


@pytest.mark.parametrize(
    ("last", "first"),
    [
        (f"{LAST}.Conv<{WINDOW}, group = 2>(x, turned)", f"Conv<{WINDOW}, group = 2>(t, w)"),
        (f"{LAST}.MaxPool<{WINDOW}>(x)", f"MaxPool<{WINDOW}>(t)"),
        (f"{GENERAL}.MaxPoolNHWC<{WINDOW}>(x)", f"MaxPool<{WINDOW}>(t)"),
        (f"{LAST}.{NORM}(x, a, b, c, d)", f"{NORM}(t, a, b, c, d)"),
        (
            f'{GENERAL}.QuantAvgPool2d<kernel = 3, stride = 2, data_layout = "NHWC">(x)',
            "AveragePool<kernel_shape = [3, 3], strides = [2, 2]>(t)",
        ),
    ],
)
def test_channels_last_is_the_same_layer(last, first):
    weights = {"w": (6, 2, 3, 2), "turned": (6, 3, 2, 2), **dict.fromkeys("abcd", (4,))}
    turned = (
        f"t = Transpose<perm = [0, 3, 1, 2]>(x) u = {first} y = Transpose<perm = [0, 2, 3, 1]>(u)"
    )
    found, plain = (
        summarize(model(b, "N, 9, 7, 4", **weights)).data for b in (f"y = {last}", turned)
    )
    for name in ("outputs", "macs_formula", "parameters", "running_statistics"):
        assert found[name] == plain[name]
    assert [x | {"nodes": ["1"]} for x in found["layers"]] == plain["layers"] != []


def test_patches_and_a_product_cost_what_the_convolution_does():
    sides = "kernel_size = [3, 2], stride = [2, 1], pad_amount = [1, 0, 1, 0], dilations = [1, 2]"
    lowered = model(f"p = {GENERAL}.Im2Col<{sides}>(x) y = MatMul(p, w)", "1, 9, 7, 4", w=(24, 6))
    conv = model(
        f"y = {LAST}.Conv<{WINDOW}, dilations = [1, 2]>(x, w)", "1, 9, 7, 4", w=(6, 3, 2, 4)
    )
    for name in ("outputs", "macs"):
        assert summarize(lowered).data[name] == summarize(conv).data[name]
