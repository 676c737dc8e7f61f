import copy
import math

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import (
    CONTROL_FLOW,
    VIT,
    chain,
    edges,
    model_of,
    parse,
    random_models,
    repeats,
    shown,
    stack,
    tensor,
    titles,
    value,
)
from onnx import helper
from onnxruntime.quantization import quantize_dynamic
from truth import assert_fits

from sphinx_onnx import compare


def disguised(model, pick):
    """Return the model with new names and a new order, and where each node went."""
    model = copy.deepcopy(model)
    graph = model.graph
    order = pick.sample(range(len(graph.node)), len(graph.node))
    nodes = [copy.deepcopy(graph.node[i]) for i in order]
    for node in nodes:
        node.name = ""
        for names in (node.input, node.output):
            names[:] = [f"{name}_" for name in names]
    for item in (*graph.input, *graph.output, *graph.initializer):
        item.name += "_"
    del graph.node[:]
    graph.node.extend(nodes)
    return model, {old: str(new) for new, old in enumerate(order)}


def marks(figure):
    return [(box["mark"], box["title"]) for box in figure.data["boxes"] if "mark" in box]


@given(random_models(), st.randoms())
def test_names_and_order_are_no_change(model, pick):
    assert compare(model, disguised(model, pick)[0]).distance == 0


@given(random_models(), st.randoms(), st.sampled_from(["attribute", "operator", "insertion"]))
def test_an_edit_comes_back(model, pick, kind):
    edited = copy.deepcopy(model)
    needed = {output.name for output in model.graph.output}
    for node in reversed(model.graph.node):
        needed.update(node.input if needed.intersection(node.output) else ())
    index = pick.choice([i for i, node in enumerate(model.graph.node) if node.output[0] in needed])
    node = edited.graph.node[index]
    if kind == "attribute":
        node.attribute.append(helper.make_attribute("extra", 1))
    elif kind == "operator":
        node.op_type = "Other"
    else:
        edited.graph.node.append(helper.make_node("Other", ["fresh"], [node.output[0]]))
        node.output[0] = "fresh"
    edited, places = disguised(edited, pick)
    found, back = compare(model, edited), compare(edited, model)
    assert found.distance == back.distance == 1
    if kind == "insertion":
        assert found.added == back.removed == [places[len(model.graph.node)]]
    else:
        assert [new for _, new in found.changed] == [places[index]]


@given(random_models(20), random_models(20), st.sampled_from(["side-by-side", "merged"]))
def test_any_two_models_have_one_distance_and_a_figure(first, second, view):
    found = compare(first, second, view=view)
    assert found.distance == compare(second, first).distance
    assert len(first.graph.node) - len(found.removed) == len(second.graph.node) - len(found.added)
    refs = {ref for box in found.figure.data["boxes"] for ref in box["nodes"]}
    refs.update(found.figure.data["hidden"] if "or shape node" in shown(found.figure) else ())
    for model, prefix, own in (second, "", found.added), (first, "before:", found.removed):
        boxed = (ref for ref in own if model.graph.node[int(ref)].op_type != "Constant")
        assert {prefix + ref for ref in boxed} <= refs
    assert_fits(found.figure, most_height=math.inf)  # a small diff hides nothing


def test_one_edit_among_thousands():
    edited = stack(
        1000, lambda layer, nodes: layer == 600 and nodes[2].input.reverse(), scoped=False
    )
    found = compare(stack(1000, scoped=False), edited, view="merged")
    assert (found.distance, found.changed) == (1, [("1802", "1802")])
    assert marks(found.figure) == [("changed", "Sub")]
    assert "LeakyRelu" in titles(found.figure, "op")
    assert titles(
        compare(stack(1000, scoped=False), edited, view="merged", context_nodes=0).figure, "op"
    ) == ["Sub"]
    assert_fits(found.figure)


def test_the_same_change_in_every_layer_is_drawn_once():
    edited = stack(24, lambda _, nodes: setattr(nodes[1].attribute[0], "f", 0.2))
    figure = compare(stack(24), edited).figure
    assert repeats(figure) == [24, 24]
    assert marks(figure) == [("changed", "LeakyRelu")] * 2
    assert "alpha: 0.1 → 0.2" in shown(figure)


def test_changes_inside_subgraphs_and_functions():
    text = CONTROL_FLOW.read_text()
    edited = onnx.parser.parse_model(text.replace("Neg(H)", "Abs(H)").replace("Sigmoid", "Tanh"))
    found = compare(CONTROL_FLOW, edited, view="merged")
    assert [old for old, _ in found.changed] == ["3/else_branch/0", "local.Swish/0"]
    assert {("changed", "Abs"), ("changed", "Tanh")} <= set(marks(found.figure))
    assert "Sigmoid → Tanh" in found.text


def test_inputs_outputs_and_opsets():
    edited = chain(["Neg"])
    edited.graph.input[0].CopyFrom(value("x", ["N"]))
    edited.graph.input.append(value("extra"))
    edited.opset_import[0].version = 13
    text = compare(chain(["Neg"]), edited, view="summary").text
    for expected in (
        "input x: float32[2] → float32[N]",
        "input extra added",
        "opset ai.onnx: 21 → 13",
    ):
        assert expected in text


@pytest.mark.parametrize("external", [False, True])
def test_weights_compare_by_value(tmp_path, external):
    for name, last in (("a", 0), ("b", 0), ("c", 1)):
        weight = tensor("w", np.append(np.zeros(999), last))
        model = model_of([helper.make_node("Add", ["x", "w"], ["y"])], weights=[weight])
        onnx.save(
            model,
            tmp_path / f"{name}.onnx",
            save_as_external_data=external and name != "a",
            location=f"{name}.bin",
        )
    assert compare(tmp_path / "a.onnx", tmp_path / "b.onnx").text.endswith("no difference")
    assert "B: other values" in compare(tmp_path / "a.onnx", tmp_path / "c.onnx").text
    assert "values were not compared" in compare(VIT, VIT).text


def test_only_absent_weights_are_said_not_to_be_compared():
    text = "g (float[2] x) => (float[2] y) <float[2] a = {1, %d}, float[2] b = {1, 2}> "
    text += "{ s = Mul(x, a) y = Add(s, b) }"
    before, after = parse(text % 2), parse(text % 3)

    def caveats_without(position):
        for model in before, after:
            weight = model.graph.initializer[position]
            weight.ClearField("float_data")
            weight.data_location = onnx.TensorProto.EXTERNAL
            weight.external_data.add(key="location", value="absent.bin")
        return compare(before, after, view="summary").text

    partly = caveats_without(1)
    assert "other values" in partly and "some weight values were not compared" in partly
    wholly = caveats_without(0)
    assert "weight values were not compared" in wholly and "some" not in wholly


def test_a_fusion_in_each_view():
    before = parse("g (float[2] x) => (float[2] y) { a = Exp(x) b = Neg(a) y = Relu(b) }")
    after = parse("g (float[2] x) => (float[2] y) { a = Exp(x) y = Relu(a) }")
    found = compare(before, after, labels="old, new", shapes=False)
    assert found.text.splitlines()[-4:] == [
        "  old          | new",
        "  Exp(x) -> a  | Exp(x) -> a",
        "- Neg(a) -> b  |",
        "  Relu(b) -> y | Relu(a) -> y",
    ]
    assert titles(found.figure, "frame") == ["old", "new"]
    merged = compare(before, after, view="merged").figure
    assert edges(merged) == {
        ("x", "Exp"),
        ("Exp", "Neg"),
        ("Neg", "Relu"),
        ("Exp", "Relu"),
        ("Relu", "y"),
    }
    assert "− Neg" in shown(merged)


def test_a_part():
    edited = stack(6, lambda layer, nodes: layer in (1, 4) and nodes[2].input.reverse())
    assert compare(stack(6), edited, scope="layers.4").changed == [("14", "14")]
    assert compare(stack(6), edited, scope="layers.2").distance == 0


def test_a_real_quantisation(tmp_path):
    onnx.save(stack(5), tmp_path / "a.onnx")
    quantize_dynamic(tmp_path / "a.onnx", tmp_path / "b.onnx")
    text = compare(tmp_path / "a.onnx", tmp_path / "b.onnx", view="summary").text
    assert repeats(compare(tmp_path / "a.onnx", tmp_path / "b.onnx").figure) == [5, 5]
    for expected in (
        "5 MatMul became MatMulInteger",
        "5 DynamicQuantizeLinear",
        "320 B → 80 B (-75.0%)",
    ):
        assert expected in text


def small(body, inputs="float[2] x, float[2] z", stored=""):
    return parse(f"g ({inputs}) => (float[2] y) {stored} {{ {body} }}")


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (
            small("y = Mul(x, w)", stored="<float[2] w = {1, 2}>"),
            small("v = Cast<to = 1>(w) y = Mul(x, v)", stored="<float[2] w = {5, 6}>"),
            "1 weight has other values",
        ),
        (small("y = Sub(x, z)"), small("a = Neg(z) b = Neg(x) y = Sub(a, b)"), "A: other source"),
        (small("a = Neg(x) y = Sub(a, z)"), small("y = Sub(z, z)"), "A: other source"),
        (small("y = Sub(x, z)"), small("y = Sub(z, x)", "float[2] z, float[2] x"), "other source"),
        (
            small("y = Sub(x, z)"),
            small("y = Sub(x, z)", "float[2] z, float[2] x"),
            "z moved from place 2 to 1",
        ),
        (
            small("y = Sub(x, z)", "float[2] x, float[2] z = {1, 2}"),
            small("y = Sub(x, z)", "float[2] x", "<float[2] z = {1, 2}>"),
            "input z, with a default, removed",
        ),
        (
            small("w = Constant<value_floats = [1.0, 2.0]>() y = Mul(x, w)"),
            small("y = Mul(x, w)", stored="<float[2] w = {1, 2}>"),
            "nodes: 1 removed\n",
        ),
    ],
)
def test_changes_that_are_easy_to_miss(before, after, expected):
    assert expected in compare(before, after, view="summary").text


def test_a_merged_figure_keeps_the_edges_of_removed_nodes():
    before = small("a, b, c = Split(x) d = Relu(c) y = Add(a, d)")
    assert ("Split", "Relu") in edges(
        compare(before, small("a, c = Split(x) y = Add(a, c)"), view="merged").figure
    )
    choice = """y = If(z) <then_branch = t () => (float[2] p) { p = Abs(b) },
        else_branch = e () => (float[2] q) { q = Neg(b) }>"""
    found = compare(
        small(f"a = Exp(x) b = Tanh(a) {choice}"), small(f"b = Exp(x) {choice}"), view="merged"
    )
    assert ("Tanh", "If") in edges(found.figure, "capture")
