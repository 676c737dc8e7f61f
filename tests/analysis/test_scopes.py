"""Modules are recovered from whatever the file holds, and own only what they compute."""

import copy

import numpy as np
import onnx
import pytest
from models import CNN, CONTROL_FLOW, model_of, parse, shown, stack, tensor, value
from onnx import helper
from sizing import inferred

from sphinx_onnx import draw, summarize, to_text
from sphinx_onnx.options import Options
from sphinx_onnx.selection.part import choose_part


def scopes(model):
    return [".".join(path) for path in choose_part(inferred(model), Options()).scopes.paths]


def renamed(name, weight=lambda layer: f"w{layer}"):
    def edit(layer, nodes):
        nodes[2].op_type, nodes[0].input[1] = "Add", weight(layer)
        for node, role in zip(nodes, ("expand", "relu", "add")):
            node.name = name(layer, role, node.op_type)

    model = stack(3, edit, scoped=False)
    for layer, stored in enumerate(model.graph.initializer):
        stored.name = weight(layer)
    return model


@pytest.mark.parametrize(
    ("model", "second"),
    [
        (renamed(lambda k, role, op: f"block_{k}_{role}"), "block_1"),
        (renamed(lambda k, role, op: f"net/stage{k}_{role}/{op}"), "net.stage1"),
        (renamed(lambda k, role, op: f"layers.{k}.{role}.{op}"), "layers.1"),
        (renamed(lambda *_: "", lambda k: f"layers.{k}.fc.weight_quantized"), "layers.1"),
    ],
)
def test_scopes_from_other_names(model, second):
    found = [f"{path}.".startswith(f"{second}.") for path in scopes(model)]
    assert found == [False] * 3 + [True] * 3 + [False] * 3


def test_names_that_group_by_operator_are_no_scopes():
    assert set(scopes(renamed(lambda k, role, op: f"tool.{op}.{k}"))) == {"tool"}
    assert set(scopes(renamed(lambda k, role, op: f"{role}2d_{k}_x"))) == {""}


def test_a_fused_node_belongs_where_its_weight_does():
    nodes = [
        helper.make_node("DequantizeLinear", ["a.conv.weight_quantized", "s"], ["w"]),
        helper.make_node("Conv", ["x", "w"], ["c"], "/a/norm/Conv"),
        helper.make_node("Conv", ["c", "v"], ["d"]),
        helper.make_node("GlobalMaxPool", ["d"], ["y"], "/pool/GlobalMaxPool"),
    ]
    kernel = np.ones((2, 2, 1))
    weights = [tensor("a.conv.weight_quantized", kernel, "i1"), tensor("s", 1), tensor("v", kernel)]
    model = model_of(nodes, [value("x", [1, 2, 3])], [value("y", None)], weights)
    assert scopes(model)[1:] == ["a.conv", "", "pool"]
    assert "Conv" in to_text(model, scope="a.norm")  # as the file has it


def in_branches():
    inner = stack(3).graph
    weights = list(inner.initializer)
    del inner.input[:], inner.initializer[:]
    node = helper.make_node("If", ["c"], ["y"], then_branch=inner, else_branch=copy.deepcopy(inner))
    inputs = [value("x", [1, 4]), value("c", [], onnx.TensorProto.BOOL)]
    return model_of([node], inputs, [value("y", None)], weights)


def test_a_scope_inside_a_branch():
    summary = summarize(in_branches(), scope="then_branch.layers.1")
    assert (summary.parameters, summary.macs) == (16, 16)
    figure = draw(in_branches(), scope="layers.1")
    refs = [ref for box in figure.data["boxes"] for ref in box["nodes"]]
    assert refs == [f"0/else_branch/{index}" for index in (3, 4, 5)]
    assert "not shown in then_branch" in shown(figure)


OVERLOADS = """g (float[2] x) => (float[2] y) { a = local.F:fast(x) y = local.F:fast<k = 0.5>(a) }
    <domain: "local", overload: "fast", opset_import: ["": 21]>
    F <k: float = 0.25> (p) => (q) { q = LeakyRelu<alpha: float = @k>(p) }
    <domain: "local", opset_import: ["": 21]> F (p) => (q) { q = Neg(p) }"""


def test_a_call_says_which_body_runs_and_with_what():
    model = parse(OVERLOADS)
    assert "local.F:fast(x, k=0.25)" in to_text(model)
    assert summarize(model).data["operators"] == {"local.F:fast": 2}
    text = shown(draw(model, depth="all"))
    for expected in (
        "F:fast",
        "alpha = 0.25 (@k)",
        "alpha = 0.5 (@k)",
        "function local.F not shown",
    ):
        assert expected in text


def test_a_view_says_what_it_leaves_out():
    assert "3 subgraphs not shown" in to_text(CONTROL_FLOW, subgraphs=False)
    assert "local.Swish not shown" in to_text(CONTROL_FLOW, view="matrix")
    assert "1 function left out" in to_text(CONTROL_FLOW, view="onnx", functions=False)
    assert "# metadata of" in to_text(CNN, view="onnx")
    spare = model_of([helper.make_node("Neg", ["x"], ["y"])], weights=[tensor("w", [1, 2])])
    assert "1 unused initializer not shown" in shown(draw(spare))


def test_an_invalid_graph_names_the_value():
    twice = [helper.make_node(op, ["x"], ["y"]) for op in ("Neg", "Abs")]
    assert "invalid graph: 'y' is defined twice" in to_text(model_of(twice))
