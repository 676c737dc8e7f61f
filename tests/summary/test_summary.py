import numpy as np
import onnx
import pytest
from models import CNN, EXAMPLES, VIT, model_of, parse, shown, stack, tensor, value
from onnx import helper
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, quantize_static
from sizing import session, with_weights
from skl2onnx import to_onnx
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from sphinx_onnx import draw, summarize


def single(op, *shapes, domain="", **attributes):
    inputs = [value(f"i{k}", shape) for k, shape in enumerate(shapes)]
    node = helper.make_node(op, [v.name for v in inputs], ["y"], domain=domain, **attributes)
    return model_of(
        [node], inputs, [value("y", None)], opsets={"": 23, domain: 1 if domain else 23}
    )


def test_a_network_counted_by_hand():
    summary = summarize(CNN)
    assert summary.parameters == (3 * 9 + 1) * 32 + 8 * (32 * 9 + 1) * 32 + 33 * 10
    assert summary.weight_bytes == 4 * summary.parameters
    assert summary.macs == 112**2 * 32 * 9 * (3 + 8 * 32) + 32 * 10
    assert summarize(EXAMPLES / "cnn_legacy.onnx").macs == summary.macs


@pytest.mark.parametrize(
    ("model", "macs"),
    [
        (single("Conv", [1, 4, 8, 8], [6, 2, 3, 3], group=2), 6 * 36 * 2 * 9),
        (single("ConvTranspose", [1, 4, 8, 8], [4, 6, 2, 2], strides=[2, 2]), 4 * 64 * 6 * 4),
        (single("MatMul", [5, 2, 3], [3, 7]), 5 * 2 * 3 * 7),
        (single("MatMul", [3], [3]), 3),
        (single("Gemm", [3, 2], [7, 3], transA=1, transB=1), 2 * 3 * 7),
        (single("Einsum", [5, 2, 3], [5, 3, 7], equation="bij,bjk->bik"), 5 * 2 * 3 * 7),
        (single("Attention", [1, 2, 5, 8], [1, 2, 6, 8], [1, 2, 6, 4]), 2 * 5 * 6 * (8 + 4)),
        (single("LSTM", [5, 2, 3], [1, 16, 3], [1, 16, 4], hidden_size=4), 5 * 2 * 16 * (3 + 4)),
        (single("Relu", [9]), 0),
    ],
)
def test_macs(model, macs):
    assert summarize(model).macs == macs


def test_symbols_stay_symbolic_or_come_from_dims():
    model = single("MatMul", ["batch", 3], [3, 7])
    assert summarize(model).macs is None
    assert "21 × batch" in summarize(model).text
    assert summarize(model, dims="batch=2").macs == 42


@pytest.mark.parametrize(
    "model",
    [
        single("MatMul", None, [3, 7]),
        single("Mystery", [2], domain="x"),
        single("DFT", [1, 8, 2]),
        single("Det", [3, 3]),
    ],
)
def test_what_cannot_be_counted_is_named(model):
    summary = summarize(model)
    assert (summary.macs, summary.data["macs_formula"]) == (None, "unknown")
    assert f"unknown; not counted: 1 {model.graph.node[0].op_type}" in summary.text


def test_which_tensors_are_parameters():
    model = parse("""g (float[2] x, bool c) => (float[2] y)
        <float[2] shared = {1, 2}, float scalar = {3}, int64[1] shape = {2}> {
        k = Constant<value = float[2] {4, 5}>()
        a = Add(x, shared) b = Mul(a, shared) d = Mul(b, scalar) e = Reshape(d, shape) f = Add(e, k)
        y = If(c) <
            then_branch = t () => (float[2] o) <float[2] inner = {6, 7}> { o = Add(f, inner) },
            else_branch = e () => (float[2] p) { p = Add(f, shared) }> }""")
    assert summarize(model).parameters == 6


def test_packed_types_count_their_real_size():
    weights = [
        helper.make_tensor("w", onnx.TensorProto.INT4, [5, 3], [1] * 15),
        tensor("s", np.ones(3)),
    ]
    summary = summarize(
        model_of([helper.make_node("DequantizeLinear", ["w", "s"], ["y"])], [], weights=weights)
    )
    assert (summary.parameters, summary.data["weight_bytes_by_type"]) == (15, {"int4": 8})


def test_modules_fold_and_match_the_figure():
    modules = summarize(VIT, depth=1).data["modules"]
    assert [(m["name"], m["repeat"]) for m in modules] == [
        ("patches", 1),
        ("layers.0–11", 12),
        ("head", 1),
    ]
    assert sum(m["parameters"] for m in modules) == summarize(VIT).parameters
    assert modules[1]["parameters_each"] == summarize(VIT, scope="layers.3").parameters == 1_774_464
    assert "21.3 M parameters" in shown(draw(VIT, depth=0, layers=False)).replace("\n", " ")


def test_sections():
    assert [
        line
        for line in summarize(CNN, sections="IO, operators").text.splitlines()
        if line[:1].strip()
    ] == ["Inputs and outputs", "Operators"]


def test_weights_handed_to_functions_or_returned_by_branches():
    calls = parse("""g (float[2, 2] x) => (float[2, 2] y) {
        a = local.F<w = float[2, 2] {1, 2, 3, 4}>(x)
        y = local.F<w = float[2, 2] {5, 6, 7, 8}>(a) }
        <domain: "local", opset_import: ["": 21]>
        F <w> (p) => (q) { k = Constant<value: tensor = @w>() q = MatMul(p, k) }""")
    choice = parse("""g (float[2] x, bool c) => (float[2] y) <float[2] w = {1, 2}> {
        k = If(c) <then_branch = t () => (float[2] p) { p = Identity(w) },
            else_branch = e () => (float[2] q) { q = Constant<value = float[2] {3, 4}>() }>
        y = Mul(x, k) }""")
    assert (summarize(calls).parameters, summarize(choice).parameters) == (8, 4)


def test_shapes_pass_pads_that_are_worked_out():
    model = parse("""g (float[2, 3] x, float[5, 7] w) => (float[?, ?] y)
        <int64[2, 2] pairs = {0, 0, 1, 1}, int64[1] flat = {-1}> {
        turned = Transpose(pairs) pads = Reshape(turned, flat)
        padded = Pad(x, pads) y = MatMul(padded, w) }""")
    assert summarize(model).macs == 2 * 5 * 7
    assert summarize(model).data["operators"] == dict.fromkeys(
        ["MatMul", "Pad", "Reshape", "Transpose"], 1
    )


@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator])
def test_quantisation_keeps_the_counts(tmp_path, form):
    def add_in_place_of_sub(_, nodes):
        nodes[2].op_type = "Add"

    class Samples(CalibrationDataReader):
        rows = iter([{"x": np.eye(4, dtype="f")}])

        def get_next(self):
            return next(self.rows, None)

    onnx.save(stack(3, add_in_place_of_sub), tmp_path / "a.onnx")
    quantize_static(tmp_path / "a.onnx", tmp_path / "b.onnx", Samples(), quant_format=form)
    summary = summarize(tmp_path / "b.onnx", dims="N=1")
    assert (summary.parameters, summary.weight_bytes, summary.macs) == (48, 48, 48)


def test_optimising_keeps_the_counts(tmp_path):
    model = onnx.load(EXAMPLES / "transformer.onnx", load_external_data=False)
    session(with_weights(model), "ORT_ENABLE_EXTENDED", tmp_path / "fused.onnx")
    fused = summarize(tmp_path / "fused.onnx").data
    assert any(op.startswith("com.microsoft") for op in fused["operators"])
    assert fused["macs_formula"] == summarize(model).data["macs_formula"] != "0"


def test_flops_activations_and_running_statistics():
    model = parse("""g (float[1, 2, 8] x, float[5, 2, 1] k) => (float[] y)
        <float[2] s = {1, 2}, float[2] b = {1, 2}, float[2] m = {1, 2}, float[2] v = {1, 2}> {
        n = BatchNormalization(x, s, b, m, v) c = Conv(n, k) y = GlobalMaxPool(c) }""")
    summary = summarize(model)
    assert "8: 4 learned, 4 running statistics" in summary.text
    assert summary.data["flops"] == 2 * 5 * 8 * 2
    assert summary.data["largest_activation"] == {
        "name": "c",
        "type": "float32[1, 5, 8]",
        "bytes": 160,
    }


@pytest.mark.parametrize("name", ["vit", "unet", "unet_legacy", "transformer"])
def test_no_two_rows_have_one_name(name):
    modules = summarize(EXAMPLES / f"{name}.onnx", depth="all").data["modules"]
    assert len({module["name"] for module in modules}) == len(modules) > 5


def test_descriptions_of_the_graph_and_its_ports():
    model = stack(1)
    model.graph.doc_string, model.graph.input[0].doc_string = "Sorts fruit.", "Four weights"
    model.graph.output[0].metadata_props.add(key="unit", value="grams")
    assert all(
        text in summarize(model).text for text in ("Sorts fruit", "Four weights", "unit: grams")
    )


def test_classical_models():
    rows, labels = load_iris(return_X_y=True)

    def card(estimator):
        exported = to_onnx(estimator.fit(rows, labels), rows[:1].astype("f"))
        summary = summarize(exported)
        assert "Parameters" not in summary.text or summary.parameters
        return summary.data["estimators"][0]

    found = card(forest := RandomForestClassifier(4, random_state=0))
    assert (found["trees"], found["classes"]) == (4, 3)
    assert found["depth"] == max(tree.get_depth() for tree in forest.estimators_)
    assert found["leaves"] == sum(tree.get_n_leaves() for tree in forest.estimators_)
    assert card(svm := SVC())["support_vectors"] == len(svm.support_)
    assert card(LogisticRegression(max_iter=999))["coefficients"] == 3 * 4 + 3


def test_a_heat_map_says_what_it_could_not_count():
    assert "1 node not counted" in shown(draw(single("Mystery", [2], domain="x"), color_by="macs"))


@pytest.mark.parametrize(("op", "gates"), [("GRU", 3), ("LSTM", 4)])
def test_initials_keep_their_capitals_in_a_row_of_unlike_layers(op, gates):
    model = parse(f"""g (float[5, 1, 4] x, float[1, {gates}, 4] w, float[1, {gates}, 1] r,
        float[2, {gates}, 4] v, float[2, {gates}, 1] s) => (float[] y, float[] z) {{
        y = {op} <hidden_size = 1> (x, w, r)
        z = {op} <hidden_size = 1, direction = "bidirectional"> (x, v, s) }}""")
    assert f"{op} recurrent layer" in summarize(model).text


def test_a_card_folds_whole_families_and_leaves_out_bookkeeping():
    names = [f"past.{k}.{part}" for k in range(4) for part in ("key", "value")] + ["x0", "x2"]
    inputs = [value(name, [2]) for name in names] + [value("past.4.key", [1])]
    helper.set_metadata_props(inputs[-1], {"pkg.torch.kind": "USER_INPUT", "unit": "volts"})
    total = helper.make_node("Sum", [each.name for each in inputs], ["y"])
    summary = summarize(model_of([total], inputs, [value("y", [2])]), sections="io")
    rows = [line.split()[:2] for line in summary.text.splitlines() if "float32" in line]
    assert rows == [
        ["past.0–3.key", "4"],
        ["past.0–3.value", "4"],
        *([name, "input"] for name in ("x0", "x2", "past.4.key")),
        ["y", "output"],
    ]
    assert "volts" in summary.text
    assert "USER_INPUT" not in summary.text
    assert len(summary.data["inputs"]) == len(inputs)


def test_a_range_of_layers_rises():
    nodes = [helper.make_node("Gather", [f"t{n}", "ids"], [f"y{n}"]) for n in (30, 2)]
    tables = [tensor(f"t{n}", np.ones((n, 8), "f")) for n in (30, 2)]
    ids = helper.make_tensor_value_info("ids", onnx.TensorProto.INT64, [1, 5])
    model = model_of(nodes, [ids], [value(f"y{n}", None) for n in (30, 2)])
    model.graph.initializer.extend(tables)
    assert "2…30 rows" in summarize(model).text
