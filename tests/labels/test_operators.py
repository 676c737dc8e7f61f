"""One box an operator: what it says, and its edges."""

import onnx
import pytest
from models import (
    AFFINE,
    CNN,
    CONTROL_FLOW,
    HOSTILE,
    chain,
    edges,
    hostile,
    model_of,
    parse,
    shown,
    tensor,
    texts,
    titles,
)
from onnx import helper
from sizing import operator_cases
from truth import assert_true

from sphinx_onnx import draw, summarize, to_text


def test_operator_cases_of_the_onnx_package():
    cases = operator_cases()
    assert len(cases) > 1000
    for case in cases:
        assert_true(draw(case.model), case.model)
        if "expanded" not in case.name:
            assert case.model.graph.node[0].op_type in to_text(case.model)
            assert summarize(case.model).data["nodes"] == len(case.model.graph.node)


def test_a_box_holds_weights_attributes_and_shape():
    text = shown(draw(CNN, layers=False))
    for expected in (
        "W  32 × 3 × 3 × 3",
        "strides = [2, 2]",
        "→ 1 × 32 × 112 × 112",
        "float32 1 × 10",
    ):
        assert expected in text
    assert "dilations" not in text
    assert "dilations = [1, 1]" in shown(draw(CNN, attributes="all"))
    assert "strides" not in shown(draw(CNN, attributes="pads"))
    assert "→" not in shown(draw(CNN, shapes=False, layers=False))
    assert "32 × 3 × 3 × 3" not in shown(draw(CNN, weights="hide"))
    assert "stem.weight" in titles(draw(CNN, weights="boxes"), "weight")
    assert "node 0" in shown(draw(CNN, index=True))


@pytest.mark.parametrize(
    ("op", "marks"), [("Sub", ["A", "B"]), ("Concat", ["0", "1"]), ("Add", [])]
)
def test_inputs_are_marked_where_order_matters(op, marks):
    figure = draw(model_of([helper.make_node(op, ["p", "q"], ["y"])], ["p", "q"]))
    assert [text for text in texts(figure) if text in ("A", "B", "0", "1")] == marks


def test_an_omitted_input_keeps_the_positions():
    figure = draw(
        model_of([helper.make_node("Clip", ["x", "", "high"], ["y"])], weights=[tensor("high", 6)])
    )
    assert "max  high = 6" in texts(figure)


def test_names_stay_text():
    figure = draw(hostile(), names=True, depth="all")
    assert {HOSTILE[0], HOSTILE[1], HOSTILE[-1]} <= set(texts(figure))
    assert all(name in shown(figure) for name in HOSTILE)
    assert "a\\x01b" in texts(draw(chain(["Neg"], ["a\x01b", "y"])))


def test_names_stay_text_in_dot():
    import pygraphviz

    svg = pygraphviz.AGraph(string=draw(hostile(), names=True).dot).draw(format="svg", prog="dot")
    assert b"<img" not in svg
    assert rb"a&quot;b\N&amp;amp;" in svg


def test_invalid_graphs_are_drawn_and_say_so():
    loop = [helper.make_node("Add", ["x", "b"], ["y"]), helper.make_node("Neg", ["y"], ["b"])]
    assert "has a cycle" in shown(draw(model_of(loop)))
    assert "not defined" in shown(draw(model_of([helper.make_node("Add", ["x", "lost"], ["y"])])))
    unsorted = chain(["Relu", "Neg"])
    unsorted.graph.node.reverse()
    assert edges(draw(unsorted)) == {("x", "Relu"), ("Relu", "Neg"), ("Neg", "y")}


def test_control_flow():
    figure = draw(CONTROL_FLOW, depth="all")
    assert set(titles(figure, "frame")) == {"Swish", "If", "then_branch", "else_branch", "Loop"}
    assert edges(figure, "capture") == {("Mul", "Identity"), ("Mul", "Neg"), ("X", "Add")}
    assert edges(figure, "carry") == {("next", "state"), ("again", "running")}
    assert_true(figure, onnx.parser.parse_model(CONTROL_FLOW.read_text()))
    assert titles(draw(CONTROL_FLOW, subgraphs=False), "frame") == []
    assert titles(draw(CONTROL_FLOW, function="Swish"), "op") == ["Sigmoid", "Mul"]


def test_reversed_sequences_say_so():
    scan = parse("""g (float[3, 2] x) => (float[3, 2] y) { y = Scan(x) <num_scan_inputs = 1,
        scan_input_directions = [1], body = b (float[2] r) => (float[2] o) { o = Neg(r) }> }""")
    lstm = model_of([helper.make_node("LSTM", ["x", "x", "x"], ["y"], direction="reverse")])
    for model in (scan, lstm):
        assert "reversed" in shown(draw(model))
        assert "reversed" in to_text(model)


def test_alt_text_describes_the_model():
    assert (
        'aria-label="ONNX graph affine, 2 nodes. Inputs: X, W. Steps: MatMul, Relu.'
        in draw(parse(AFFINE)).svg
    )
