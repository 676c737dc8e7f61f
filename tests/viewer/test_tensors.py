"""What an edge, an input or an output opens is true of the file, in every round."""

from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from models import CONTROL_FLOW, model_of, stack, tensor, value
from onnx import helper
from playwright.sync_api import expect
from tensor_truth import Check

BOOL = onnx.TensorProto.BOOL


class Builder:
    """Each value is named after its module, and each node after its value."""

    def __init__(self):
        self.nodes, self.weights, self.inputs, self.outputs = [], [], [], []

    def add(self, name, op, *inputs, outputs=None, **settings):
        self.nodes.append(helper.make_node(op, inputs, outputs or [name], f"{name}_", **settings))
        return name

    def linear(self, name, x):
        self.weights.append(tensor(f"{name}.weight", np.ones((4, 4))))
        return self.add(f"{name}/MatMul", "MatMul", x, f"{name}.weight")

    def graph(self):
        ports = (
            [value(v, None) if isinstance(v, str) else v for v in values]
            for values in (self.inputs, self.outputs)
        )
        return helper.make_graph(self.nodes, "g", *ports, self.weights)

    def model(self):
        model = model_of([], opsets={"local": 1})
        model.graph.CopyFrom(self.graph())
        return model


def cached_layers(b, x, layers=4, cache="present"):
    for i in range(layers):
        at = f"/layers.{i}"
        q, k = (b.linear(f"{at}/attn/{name}", x) for name in "qk")
        b.outputs.append(b.add(f"{cache}.{i}", "Concat", f"past.{i}", k, axis=0))
        b.nodes[-1].name = f"{at}/attn/Concat"
        mixed = b.add(
            f"{at}/attn/Mul", "Mul", q, b.add(f"{at}/attn/Max", "ReduceMax", f"{cache}.{i}")
        )
        x = b.add(f"{at}/Add", "Add", x, b.add(f"{at}/attn/Sub", "Sub", mixed, "mask"))
        for j in range(3):
            x = b.add(f"{at}/mlp.{j}/Relu", "Relu", b.linear(f"{at}/mlp.{j}", x))
            x = b.add(f"{at}/mlp.{j}/Cast", "Cast", x, to=onnx.TensorProto.FLOAT)
    return x


def decoder():
    """A repeat in a repeat, with caches, and a head that also reads the last round's inside."""
    b = Builder()
    b.inputs = [value(name, [1, 4]) for name in ("x", "mask", *(f"past.{i}" for i in range(6)))]
    x = cached_layers(b, b.linear("/embed", "x"), 6)
    b.outputs.append(b.add("y", "Max", x, "/layers.5/attn/Mul"))
    return b.model()


def merged_decoder():
    """Two branches, in which the same names mean other tensors."""
    b, branches = Builder(), {}
    b.inputs = ["x", "mask", *(f"past.{i}" for i in range(4)), value("cached", [], BOOL)]
    for name in ("then_branch", "else_branch"):
        inner = Builder()
        inner.outputs.insert(0, cached_layers(inner, "x", cache="kept"))
        branches[name] = inner.graph()
    b.outputs = ["y", *(f"present.{i}" for i in range(4))]
    b.add("choice", "If", "cached", outputs=b.outputs, **branches)
    return b.model()


def repeated_control():
    """An If, a Loop and a call in each round. The names in their graphs differ by round."""
    b, x = Builder(), "x"
    b.inputs = ["x", value("n", [], onnx.TensorProto.INT64)]
    b.inputs += (value(f"flag{i}", [], BOOL) for i in range(3))
    for i in range(3):
        at, branches = f"/steps.{i}", {}
        x = b.linear(f"{at}/fc", x)
        for name, op in (("then_branch", "Relu"), ("else_branch", "Neg")):
            inner = Builder()
            inner.outputs = [inner.add(f"{name}{i}", op, x), inner.linear(f"{name}_fc{i}", x)]
            branches[name] = inner.graph()
        b.add(f"{at}/If", "If", f"flag{i}", outputs=[f"a{i}", f"b{i}"], **branches)
        body = Builder()
        body.inputs = [f"count{i}", f"going{i}", f"state{i}"]
        again = body.add(f"again{i}", "Not", f"going{i}")
        body.outputs = [again, body.add(f"next{i}", "Add", f"state{i}", f"b{i}")]
        looped = b.add(f"{at}/Loop", "Loop", "n", "", f"a{i}", body=body.graph())
        x = b.add(f"{at}/Swish", "Swish", looped, domain="local")
    b.outputs = [x]
    model = b.model()
    model.functions.extend(onnx.parser.parse_model(CONTROL_FLOW.read_text()).functions)
    return model


def find(page, query):
    page.get_by_role("searchbox").fill(query)
    page.keyboard.press("Enter")


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (decoder, {}),
        (decoder, {"layers": False, "depth": 1}),
        (decoder, {"depth": 3, "weights": "boxes", "hide": "op:Relu"}),
        (merged_decoder, {}),
        (merged_decoder, {"layers": False, "depth": 4}),
        (repeated_control, {"depth": 1}),
        (repeated_control, {"layers": False, "depth": 4}),
    ],
)
def test_every_edge_gives_the_tensors_of_the_file(page_of, make, options):
    model = make()
    page = page_of(model, **options)
    check = Check(page, model)
    assert check.faults == []
    assert check.counts["exact edge"] > 60
    assert check.counts["later round"] > 30


def test_an_edge_out_of_a_repeat_is_the_last_round(page_of):
    page = page_of(stack(9))
    end = page.locator(".ox-is-output").get_attribute("data-id")
    page.locator(f'.ox-edge[data-to="{end}"] .ox-grip').dispatch_event("click")
    expect(page.get_by_role("dialog")).to_contain_text("in round 9 of 9c8 float32")


def test_a_later_round_has_its_own_words_in_the_download_too(page_of, download):
    page = page_of(decoder(), layers=False, collapse="layers.*.attn")
    find(page, "/layers.0/attn/Mul_")
    expect(page.locator(".ox-svg")).to_contain_text("from embed")
    page.locator(".ox-crumbs select").first.select_option(index=5)
    _, file = download(page)
    saved = ElementTree.parse(file).getroot()
    for text in (page.locator(".ox-svg").text_content(), ElementTree.tostring(saved, "unicode")):
        assert "from layers.4.mlp.2" in text
        assert "past.5" in text
        assert "embed" not in text
        assert "past.0" not in text


def test_an_output_that_only_the_last_round_has(page_of):
    page = page_of(decoder(), layers=False, collapse="layers.*.attn")
    find(page, "/layers.0/attn/Mul_")
    output = page.locator(".ox-is-output", has_text="none in this round")
    expect(output).to_have_text("none in this round")
    name = output.get_attribute("data-id")
    page.locator(".ox-crumbs select").first.select_option(index=5)
    page.locator(f'.ox-box[data-id="{name}"]').click()
    expect(page.get_by_role("dialog")).to_contain_text("/layers.5/attn/Mul float32")


def test_a_round_that_is_spelt_otherwise_is_not_shown_as_the_first(page_of):
    def cast_once(layer, nodes):
        if layer == 3:
            nodes[0].output[0] = "raw"
            nodes.insert(1, helper.make_node("Identity", ["raw"], ["a3"]))

    page = page_of(stack(9, cast_once), layers=True)
    page.locator(".ox-box", has_text="Linear").click()
    page.locator(".ox-crumbs select").select_option(index=3)
    expect(page.locator(".ox-chosen")).to_contain_text("/layers.3/MatMul")


def test_a_card_says_where_a_weight_is(page_of, tmp_path):
    names = ("small", "large", "external", "empty", "default")
    weights = [tensor(name, np.ones(2 if name == "small" else 999)) for name in names]
    onnx.external_data_helper.set_external_data(weights[2], "gone.bin")
    for weight in weights[2:4]:
        weight.ClearField("raw_data")
    node = helper.make_node("Concat", ["x", *names], ["y"], axis=0)
    path = tmp_path / "model.onnx"
    inputs = ["x", value("default", [999])]
    path.write_bytes(model_of([node], inputs, [value("y", None)], weights).SerializeToString())
    page = page_of(path)
    page.locator(".ox-box", has_text="Concat").click()
    expect(page.get_by_role("dialog").locator(".ox-step")).to_have_text(
        [
            "an input of the model",
            *["stored in the file"] * 2,
            *["its values are not in the model file"] * 2,
            "an input, whose default is stored in the file",
            "an output of the model",
        ]
    )


@pytest.mark.parametrize(
    ("options", "node", "steps"),
    [
        (
            {"scope": "layers.1"},
            "Sub",
            ["made outside this part", "from", "read outside this part"],
        ),
        ({"function": "F"}, "Neg", ["an input of the function", "an output of the function"]),
        ({}, "Max", ["an input of the model", "not defined"]),
    ],
)
def test_a_card_says_what_lies_beyond_the_figure(page_of, options, node, steps):
    model = stack(3)
    model.graph.node.append(helper.make_node("Max", ["x", "nowhere"], ["z"]))
    text = '<domain: "local", opset_import: ["": 21]> F (a) => (b) { b = Neg(a) }'
    model.functions.append(onnx.parser.parse_function(text))
    page = page_of(model, **options)
    page.locator(".ox-box", has_text=node).first.click()
    expect(page.get_by_role("dialog").locator(".ox-step")).to_contain_text(steps)
