"""The `operators` option and the `onnx_operators` setting."""

import warnings

import numpy as np
import onnx
import pytest
from models import CNN, EXAMPLES, parse, shown, tensor

from sphinx_onnx import Error, compare, draw, summarize, to_text
from sphinx_onnx.cli import main

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
DENSE = "a = acme.Dense(x, w) b = acme.Noise(a, v) y = MatMul(b, v)"
BOTH = {"acme.Dense": "MatMul", "acme.Noise": "Identity"}


def model(body=DENSE, result="float[] y", stated="", given="2, 4"):
    made = parse(f"g (float[{given}] x) => ({result}) {stated} {{ {body} }}")
    made.graph.initializer.extend([tensor("w", np.ones((4, 6))), tensor("v", np.ones((6, 3)))])
    return made


def with_warnings(made, operators, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        summary = summarize(made, operators=operators, **options)
    return summary, [str(each.message) for each in caught if each.category is UserWarning]


@pytest.mark.parametrize("path", [CNN, EXAMPLES / "vit.onnx", EXAMPLES / "unet_legacy.onnx"])
def test_a_renamed_operator_has_the_shapes_counts_and_layers_of_its_own(path):
    plain = onnx.load(path, load_external_data=False)
    del plain.graph.value_info[:]
    renamed, operators = onnx.ModelProto(), {}
    renamed.CopyFrom(plain)
    for node in renamed.graph.node:
        if node.op_type not in ("Constant", "Identity"):
            operators[f"acme.My{node.op_type}"] = node.op_type
            node.domain, node.op_type = "acme", f"My{node.op_type}"
    found, wanted = summarize(renamed, operators=operators).data, summarize(plain).data
    for name in ("layers", "parameters", "macs_formula", "outputs", "largest_activation"):
        assert found[name] == wanted[name]
    assert summarize(renamed).macs is None


@pytest.mark.parametrize(
    "typed",
    [
        BOTH,
        "acme.Dense = MatMul\nacme.Noise = Identity\n",
        "acme.Dense=MatMul; acme.Noise=Identity;",
        "ACME::dense = matmul, 'Noise' = ai.onnx.Identity",
        ["acme.* = Identity", "acme.Dense = MatMul"],
        "* = Identity; *.D* = MatMul",
        "acme.Dense = Conv; acme.Dense = MatMul; acme.Noise = Identity; MatMul = MatMul",
    ],
)
def test_entries_as_they_are_typed(typed):
    summary = summarize(model(), operators=typed)
    assert (summary.macs, summary.data["outputs"][0]["type"]) == (48 + 36, "float32[2, 3]")


@pytest.mark.parametrize("layers", [False, True])
def test_it_keeps_its_name(layers):
    options = {"operators": BOTH, "layers": layers}
    for text in (shown(draw(model(), **options)), to_text(model(), **options)):
        assert "Dense" in text and "Noise" in text and "Identity" not in text
        assert ("Linear" in text) == layers


def test_identity_passes_on_a_shape_but_no_values_and_no_layer():
    body = "s = Shape(x) t = acme.Relu(s) r = Reshape(x, t) y = acme.Conv(r)"
    data = summarize(model(body), operators="acme.* = Identity").data
    assert (data["outputs"][0]["type"], data["layers"]) == ("float32[?, ?]", [])


def test_the_element_type_that_the_file_states_holds():
    data = summarize(model("y = acme.Pack(x)", "int8[] y"), operators="Pack = Identity").data
    assert data["outputs"][0]["type"] == "int8[2, 4]"


def test_in_functions_and_subgraphs():
    made = parse("""g (float[2, 4] x, float[4, 6] w, bool c) => (float[] y) {
            y = If(c) <then_branch = a () => (float[] p) { p = local.F(x, w) },
                       else_branch = b () => (float[] q) { q = acme.Dense(x, w) }>
        }
        <domain: "local", opset_import: ["": 21]> F (a, b) => (c) { c = acme.Dense(a, b) }""")
    assert summarize(made, operators="acme.Dense = MatMul").macs == 48


@pytest.mark.parametrize(
    ("made", "standard", "cause"),
    [
        (model("y = acme.Op(x, w)"), "Relu", "Op 'y' has 2 inputs, and Relu has at most 1"),
        (model("y = acme.Op(x)"), "Gemm", "has 1 input, and Gemm has at least 2"),
        (model("y, z = acme.Op(x)"), "Relu", "has 2 outputs"),
        (model("y = acme.Op()"), "Identity", "has no input"),
        (model("y = acme.Op(x)"), "MaxPool", "lacks the attribute kernel_shape"),
        (model("y = acme.Op(x, v)"), "MatMul", "could not run on float32[2, 4] and float32[6, 3]"),
        (model("y = acme.Op(x, w)"), "Conv", "could not run on"),
        (
            model("a = acme.Op(x, w) b = acme.Op(x, w) y = Add(a, b)", stated="<float[2, 6] a>"),
            "Identity",
            "Op 'a' would give float32[2, 4], but the file states float32[2, 6]",
        ),
        (model("a = acme.Op(x) y = Relu(a)", "float[2, 2] y"), "Identity", "Relu 'y' would give"),
        (model("a = acme.Op(x) y = MatMul(a, v)"), "Identity", "MatMul 'y' could not run"),
    ],
)
def test_a_contradiction_gets_one_warning_and_is_ignored(made, standard, cause):
    summary, (warning,) = with_warnings(made, {"acme.Op": standard})
    assert f"'acme.Op = {standard}' does not fit" in warning and cause in warning
    assert summary.data == summarize(made).data


def test_a_shape_that_the_file_confirms_clears_the_entries_before_it():
    made = model("a = acme.Dense(x, w) y = acme.Noise(a)", "float[2, 5] y", "<float[2, 6] a>")
    summary, (warning,) = with_warnings(made, BOTH)
    assert "Dense" not in warning and summary.data["macs_uncounted"] == {"Noise": 1}


@pytest.mark.parametrize(
    ("made", "options"),
    [
        (model("a = Relu(x) y = acme.Op(a)", "float[9, 4] y", "<float[9, 4] a>"), {}),
        (model("y = acme.Op(x)", "float[1, 4] y", given="N, 4"), {"dims": "N=8"}),
        (model("y = acme.Op(x)", "float[2, 4] y"), {"inputs": "x=8x4"}),
    ],
)
def test_stale_shapes_contradict_nothing(made, options):
    assert summarize(made, operators="acme.Op = Identity", **options).macs == 0


@pytest.mark.parametrize(
    ("typed", "told"),
    [
        ("acme.Dens = MatMul", "no operator matches 'acme.Dens'; nearest: acme.Dense"),
        ("MatMul = Conv", "MatMul is known already"),
    ],
)
def test_an_entry_without_effect_warns(typed, told):
    _, (warning,) = with_warnings(model(), typed)
    assert told in warning


@pytest.mark.parametrize(
    ("typed", "told"),
    [
        ("acme.Dense = MatMull", "nearest: MatMul"),
        ("acme.Dense = Loop", "no standard operator that another can act as"),
        ("acme.Dense", "domain.Name = Standard"),
        (3, "domain.Name = Standard"),
    ],
)
def test_a_malformed_entry_is_an_error(typed, told):
    with pytest.raises(Error, match=told):
        draw(model(), operators=typed)


def test_a_diff_needs_the_operator_on_one_side_only():
    plain = model("a = MatMul(x, w) b = Relu(a) y = MatMul(b, v)")
    assert "acme.Dense" in compare(plain, model(), operators=BOTH, view="summary").text
    assert compare(model(), model(), operators=BOTH).distance == 0


def test_the_flag_may_be_repeated(tmp_path, capsys):
    onnx.save(model(), path := str(tmp_path / "m.onnx"))
    flags = ["--operators", "acme.Dense=MatMul", "--operators", "acme.Noise=Identity"]
    assert main(["text", path, *flags]) == 0
    assert "output y: float32[2, 3]" in capsys.readouterr().out


def test_the_setting_holds_on_all_pages_and_the_option_goes_first(project):
    project.write("m.onnx", model())
    project.write("cnn.onnx", CNN)
    project.page("""
        .. onnx-text:: m.onnx
           :operators:
              acme.D* = MatMul

        .. onnx-summary:: cnn.onnx
    """)
    project.configure('onnx_operators = {"acme.Dense": "Conv", "acme.Noise": "Identity"}')
    assert "output y: float32[2, 3]" in project.build_cleanly("text").text
    project.configure('onnx_operators = ["acme.Noise = Relu"]')
    (warning,) = project.build("text").warnings
    assert "index.rst:4" in warning and "'acme.Noise = Relu' does not fit" in warning
    project.configure('onnx_operators = {"acme.Noise": "Rellu"}')
    (warning,) = project.build("text").warnings
    assert "conf.py" in warning and "nearest: Relu" in warning
