import random

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import (
    EXAMPLES,
    VIT,
    chain,
    model_of,
    random_models,
    repeats,
    shown,
    stack,
    tensor,
    titles,
    value,
)
from onnx import helper
from truth import assert_fits, assert_true

from sphinx_onnx import Error, draw


def load(name, scoped=True):
    model = onnx.load(EXAMPLES / f"{name}.onnx", load_external_data=False)
    for node in () if scoped else model.graph.node:
        node.name = ""
        del node.metadata_props[:]
    return model


@given(
    random_models(),
    st.sampled_from([{}, {"depth": 1}, {"depth": 2}, {"fold": False}, {"weights": "boxes"}]),
)
def test_random_graphs_are_drawn_truly(model, options):
    figure = draw(model, **options)
    assert_true(figure, model)
    if "depth" not in options:
        assert_fits(figure)


@pytest.mark.parametrize("scoped", [True, False])
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cnn", [4]),
        ("cnn_legacy", [4]),
        ("vit", [12]),
        ("transformer", [6, 6]),
        ("unet", []),
        ("unet_legacy", []),
    ],
)
def test_exported_networks(name, expected, scoped):
    model = load(name, scoped)
    figure = draw(model)
    assert_true(figure, model)
    assert_fits(figure)
    assert repeats(figure) == expected


@pytest.mark.parametrize("name", ["unet", "unet_legacy"])
def test_a_module_called_often_does_not_break_up_its_neighbours(name):
    svg = draw(load(name), depth=1).svg
    assert all(f">{module}<" in svg for module in ("down.0", "down.1", "down.2", "middle"))
    assert titles(draw(load(name), scope="pool"), "op") == ["MaxPool"] * 3


def test_a_light_stage_opens_with_the_heavy_ones():
    nodes, weights, last = [], [], "x"
    for stage, (width, layers) in enumerate([(4, 3), (64, 4), (96, 6), (128, 5)]):
        for layer in range(layers + 1):
            name = f"/stages.{stage}/layers.{layer}/"
            rows = width if layer or not stage else weights[-1].dims[1]
            weights.append(tensor(f"{name}w", np.ones((rows, width))))
            steps = [
                ("MatMul", f"{name}w"),
                *((op,) for op in ["Relu", "Tanh", "Erf"][: layer * 3]),
            ]
            for op, *others in steps:
                nodes.append(helper.make_node(op, [last, *others], [last := name + op], last))
    model = model_of(nodes, [value("x", ["N", 4])], [value(last, ["N", 128])], weights)
    assert repeats(draw(model)) == [3, 4, 6, 5]


def other_attribute(nodes):
    nodes[1].attribute[0].f = 0.2


def other_operator(nodes):
    nodes[1].op_type = "Elu"


def other_wiring(nodes):
    nodes[2].input.reverse()


@pytest.mark.parametrize("scoped", [True, False])
@pytest.mark.parametrize("edit", [other_attribute, other_operator, other_wiring])
def test_a_layer_that_differs_is_not_folded_in(edit, scoped):
    model = stack(10, lambda layer, nodes: layer == 4 and edit(nodes), scoped)
    assert repeats(draw(stack(10, scoped=scoped))) == [10]
    assert repeats(draw(model)) == [4, 5]


def test_layers_of_other_sizes_are_marked():
    model = stack(6)
    assert "vary" not in shown(draw(model))
    model.graph.initializer[2].CopyFrom(tensor("w2", np.ones((4, 1))))
    assert "sizes vary" in shown(draw(model))


def test_layers_with_their_own_scales_fold_and_give_the_range():
    model = stack(
        6,
        lambda i, nodes: nodes[1].CopyFrom(helper.make_node("Mul", [f"a{i}", f"s{i}"], [f"b{i}"])),
    )
    model.graph.initializer.extend(tensor(f"s{i}", i + 1) for i in range(6))
    assert "constants vary" in shown(draw(model, layers=True))
    figure = draw(model)
    assert repeats(figure) == [6]
    assert "constants vary" in shown(figure)
    assert "B = 1…6" in shown(figure)


def test_families_of_inputs_and_outputs_share_a_box():
    model = stack(12, lambda i, nodes: nodes[2].input.__setitem__(0, f"past.{i}.key"))
    model.graph.input.extend(value(f"past.{i}.key", ["N", 4]) for i in range(12))
    model.graph.output.extend(value(f"a{i}", ["N", 4]) for i in range(12))
    figure = draw(model)
    assert repeats(figure) == [12]
    assert {"past.0–11.key", "a0–11"} <= set(titles(figure))


def test_a_closed_box_tells_what_it_holds():
    assert "2 × Conv 3×3\ndown.0\n32 channels" in shown(draw(load("unet")))
    text = shown(draw(VIT, depth=2, layers=False))
    for expected in ("attention", "6 MatMul", "591 k parameters", "→ 1 × 196 × 384"):
        assert expected in text


def test_depth_expand_and_fold():
    assert "Softmax" not in titles(draw(VIT, depth=1))
    assert "Softmax" in titles(draw(VIT, depth=1, expand="layers.3.attention"))
    assert repeats(draw(VIT, fold=False)) == []
    everything = draw(VIT, depth="all")
    assert (titles(everything, "group"), len(titles(everything, "op"))) == ([], 354)


def test_a_tangle_with_no_structure_still_fits():
    pick = random.Random(0)
    nodes = [helper.make_node("Neg", ["x"], ["v0"])]
    for i in range(1, 3000):
        inputs = [f"v{i - 1}", f"v{pick.randrange(i)}"]
        nodes.append(helper.make_node(pick.choice(["Add", "Mul", "MatMul"]), inputs, [f"v{i}"]))
    model = model_of(nodes, outputs=["v2999"])
    figure = draw(model)
    assert_true(figure, model)
    assert_fits(figure)


def test_too_many_boxes_is_refused_with_the_options_that_help():
    with pytest.raises(Error, match=r"1,500 boxes.*depth.*scope"):
        draw(chain(["Neg"] * 1501), depth="all")


def test_rounds_that_differ_only_in_hidden_work_are_marked():
    def derive_weight(i, nodes):
        nodes[0].input[1] = f"d{i}"
        nodes.insert(0, helper.make_node("Neg" if i % 2 else "Abs", [f"w{i}"], [f"d{i}"]))

    assert "constants vary" in shown(draw(stack(6, derive_weight), layers=False))
