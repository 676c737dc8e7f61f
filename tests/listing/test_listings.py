import onnx
import pytest
from hypothesis import given
from models import AFFINE, CONTROL_FLOW, VIT, chain, parse, random_models

from sphinx_onnx import Error, compare, to_text

BRANCHES = parse("""g (float[2] x) => (float[2] y) <float[1] k = {0.001}> {
    a = Abs(x) s = Sin(x) b = Exp(a) t = Mul(s, k) c = Log(b) y = Sub(c, t) }""")


def test_chains_stay_together_and_numbers_are_faithful():
    assert to_text(BRANCHES, shapes=False).splitlines()[1:] == [
        "input x",
        "Abs(x) -> a",
        "Exp(a) -> b",
        "Log(b) -> c",
        "  Sin(x) -> s",
        "  weight k: float32[1] = [0.001]",
        "  Mul(s, k) -> t",
        "Sub(c, t) -> y",
        "output y",
    ]


def test_links_reuse_their_lanes():
    lines = to_text(chain(["Neg"] * 50), links=True, shapes=False).splitlines()
    assert lines[1:4] == [" ┌─ input x", "┌┴─ Neg(x) -> v1", "└┬─ Neg(v1) -> v2"]
    assert {line.index("Neg") for line in lines if "Neg" in line} == {4}


def test_io():
    assert to_text(BRANCHES, view="io").splitlines() == [
        "opsets: ai.onnx 21, local 1",
        "input x: float32[2]",
        "weight k: float32[1] = [0.001]",
        "output y: float32[2]",
    ]


def test_matrix():
    lines = to_text(parse(AFFINE), view="matrix").splitlines()
    assert lines[0].split() == ["|", "M", "R"]
    assert lines[-4:] == [
        "input  X | I0 .",
        "input  W | I1 .",
        "value  Z | O0 I0",
        "output Y | .  O0",
    ]


def test_subgraphs_functions_and_references():
    text = to_text(CONTROL_FLOW)
    for expected in ("# reads H", "then_branch:", "function local.Swish"):
        assert expected in text
    assert "Sigmoid" not in to_text(CONTROL_FLOW, functions=False)
    assert "MatMul" not in to_text(CONTROL_FLOW, subgraphs=False)
    leaky = parse("""g (float[2] x) => (float[2] y) { y = local.Leaky<slope = 0.5>(x) }
        <domain: "local", opset_import: ["": 21]>
        Leaky <slope> (p) => (q) { q = LeakyRelu<alpha: float = @slope>(p) }""")
    assert "slope=0.5" in to_text(leaky)
    assert "alpha=@slope" in to_text(leaky)


@given(random_models())
def test_a_value_is_listed_before_its_readers(model):
    defined = set()
    for line in to_text(model, shapes=False, max_lines="all", plumbing="show").splitlines()[1:]:
        if "->" in line:
            reads, made = line.partition("(")[2].split(") -> ")
            assert {name for name in reads.split(", ") if name and "=" not in name} <= defined
            defined.update(made.split(", "))
        else:
            defined.add(line.split()[1].rstrip(":"))
    assert {name for node in model.graph.node for name in node.output} <= defined


def test_a_cut_keeps_the_inputs_and_outputs():
    lines = to_text(VIT, max_lines=20).splitlines()
    assert len(lines) == 20
    assert lines[1].startswith("input image")
    assert "more lines" in lines[-2]
    assert lines[-1].startswith("output logits")


@pytest.mark.parametrize("model", [BRANCHES, CONTROL_FLOW], ids=["branches", "control"])
def test_onnx_syntax_parses_back(model):
    assert compare(model, onnx.parser.parse_model(to_text(model, view="onnx"))).distance == 0


def test_onnx_syntax_names_what_it_has_no_place_for():
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21]> g (float[2] x) => (float[2] y) {y = Relu(x)}'
    )
    assert "left out" not in to_text(model, view="onnx")
    model.training_info.add()
    model.graph.quantization_annotation.add(tensor_name="x")
    model.graph.doc_string = model.graph.input[0].doc_string = model.graph.node[0].doc_string = "a"
    assert to_text(model, view="onnx").splitlines()[-5:] == [
        "# metadata of 1 node left out",
        "# training information left out",
        "# quantization annotations left out",
        "# metadata of graphs and functions left out",
        "# metadata of values left out",
    ]


def test_onnx_syntax_with_bytes_that_are_no_text():
    assert "\\xff" in to_text(
        onnx.helper.make_node("Widget", ["x"], ["y"], blob=b"\xff"), view="onnx"
    )


def test_onnx_syntax_leaves_large_weights_out():
    assert "tensors left out" in to_text(VIT, view="onnx")
    with pytest.raises(Error, match="whole model"):
        to_text(VIT, view="onnx", scope="head")
