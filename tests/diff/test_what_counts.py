"""What is a change, and what is only another way to write the same."""

import numpy as np
import pytest
from claims.builder import Builder
from models import parse, shown, tensor, titles
from networks import conv, finished

from sphinx_onnx import compare

TWO = "c = Constant<value = float {2}>()"


def model(nodes, opset=21, shape="2, 3, 4", **weights):
    made = parse(f"g (float[{shape}] x, float[{shape}] k) => (float[] y) {{ {nodes} }}")
    made.opset_import[0].version = opset
    made.graph.initializer.extend(tensor(name, data, data.dtype) for name, data in weights.items())
    return made


def test_an_input_in_place_of_a_constant():
    found = compare(model(f"{TWO} y = Mul(x, c)"), model("y = Mul(x, k)"))
    assert (found.changed, found.removed) == ([("1", "0")], ["0"])


def test_a_weight_behind_other_nodes():
    plain = model("y = MatMul(x, w)", w=np.ones((4, 4), "f"))
    half = model("w = Cast<to = 1>(h) y = MatMul(x, w)", h=np.ones((4, 4), "e"))
    passed = model("w = Identity(v) y = MatMul(x, w)", v=np.ones((4, 4), "f"))
    assert "all weights to float16, 64 B → 32 B; was float32" in compare(plain, half).text
    assert compare(plain, passed).changed == []


@pytest.mark.parametrize(("shape", "distance"), [("2, 3, 4", 1), ("2, 3", 0)])
def test_each_node_has_the_defaults_of_its_opset(shape, distance):
    pair = (model("y = Softmax(x)", opset, shape) for opset in (11, 13))
    assert compare(*pair).distance == distance


def test_a_kernel_that_the_weight_implies():
    weight = np.ones((4, 3, 3), "f")
    pair = (model(f"y = Conv{a}(x, w)", w=weight) for a in ("", "<kernel_shape = [3]>"))
    assert compare(*pair).distance == 0


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("y = Add(x, k)", "y = Add(k, x)"),
        ("y = Transpose(x)", "y = Transpose<perm = [2, 1, 0]>(x)"),
        ("y = Conv(x, w)", "y = Conv<strides = [1], dilations = [1], pads = [0, 0]>(x, w)"),
        ("y = Conv(x, w)", 'y = Conv<auto_pad = "VALID">(x, w, zeros)'),
        ("y = ReduceSum(x)", "y = ReduceSum(x, all)"),
        ("y = ReduceSum(x, last)", "y = ReduceSum(x, two)"),
        ("y = Slice(x, one, two)", "y = Slice(x, one, two, zero, one)"),
        ("y = Reshape(x, last)", "y = Reshape<allowzero = 1>(x, whole)"),
        ("y, z = Split<num_outputs = 2>(x)", "y, z = Split(x, halves)"),
        ("c = Constant<value_float = 2.0>() y = Mul(x, c)", f"{TWO} y = Mul(x, c)"),
    ],
)
def test_what_is_implied_may_be_written_out(before, after):
    lists = {
        "all": [0, 1, 2],
        "last": [-1],
        "two": [2],
        "one": [1],
        "zero": [0],
        "whole": [24],
        "halves": [1, 1],
    }
    stored = {name: np.array(each) for name, each in lists.items()}
    stored |= {"w": np.ones((4, 3, 3), "f"), "zeros": np.zeros(4, "f")}
    assert compare(model(before, **stored), model(after, **stored)).distance == 0


@pytest.mark.parametrize(("axes", "distance"), [([1], 0), ([2], 1)])
def test_an_attribute_may_become_an_input(axes, distance):
    old, new = (
        model("y = ReduceMean<axes = [1]>(x)", 13),
        model("y = ReduceMean(x, a)", a=np.array(axes)),
    )
    assert compare(old, new).distance == distance


def test_metadata_is_told_but_does_not_differ():
    old, new = model("y = Neg(x)"), model("y = Neg(x)")
    new.metadata_props.add(key="labels", value="cat")
    found = compare(old, new)
    assert "metadata labels: none → cat" in found.text
    assert "no difference" not in found.text
    assert not found.figure.data["differs"]


def test_a_small_diff_shows_each_operator_with_its_constants():
    spelt = model(f"{TWO} a = Mul(x, c) b = Tanh(a) d = Add(b, c) y = Mul(d, x)")
    figure = compare(spelt, model("y = Gelu(x)")).figure
    assert sorted(titles(figure, "op")) == ["Add", "Gelu", "Mul", "Mul", "Tanh"]
    assert "c = 2" in shown(figure)


def test_a_convolution_stays_with_its_layer_when_norms_come_between():
    def network(is_new):
        g = Builder(0)

        def convolved(x, before, after):
            if not is_new:
                return conv(g, x, before, after)
            codes = g.name(np.ones((after, before, 3, 3), np.int8))
            return g.Conv(x, g.DequantizeLinear(codes, 0.1), pads=[1] * 4, strides=[1, 1])

        x = g.input(1, 3, 8, 8)
        for before, after in [(3, 4), (4, 6), (6, 5)]:
            x = convolved(x, before, after)
            x = g.Relu(g.BatchNormalization(x, *abs(g.weight(4, after))) if is_new else x)
            x = g.DequantizeLinear(g.QuantizeLinear(x, 0.1), 0.1) if is_new else x
        x = g.DepthToSpace(convolved(x, 5, 4 if is_new else 9), blocksize=2 if is_new else 3)
        return finished(g, y=g.Relu(x) if is_new else x)

    old, new = network(False), network(True)
    result = compare(old, new)
    for model, lone in ((old, result.removed), (new, result.added)):
        convolutions = [str(k) for k, node in enumerate(model.graph.node) if node.op_type == "Conv"]
        assert not set(convolutions[:3]) & set(lone)
