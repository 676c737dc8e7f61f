"""Unrolled layers are one box, like blocks are one repeat, and unknown work has an honest title."""

import itertools

import numpy as np
import pytest
from claims.builder import CASES, Builder
from claims.graphs import message_passing
from claims.stepwise import along, gru_cells, lstm_cells, plain_cells, selective_scan
from models import repeats, shown, titles
from onnx import helper
from sizing import graph
from truth import assert_true

from sphinx_onnx import draw, summarize

STEPWISE = [lstm_cells, gru_cells, plain_cells, selective_scan]


def layers(model, kind):
    return [x for x in summarize(model).data["layers"] if x["kind"] == kind]


@pytest.mark.parametrize(("spell", "seed"), list(itertools.product(STEPWISE, range(5))))
def test_all_time_steps_are_one_layer_and_one_box(spell, seed):
    g = Builder(seed)
    model, kind = g.model(spell(g).result), CASES[spell.__name__][0]
    (layer,) = layers(model, kind)
    figure = draw(model, layers=True)
    assert_true(figure, model)
    assert [box.get("layer") for box in figure.data["boxes"]].count(kind) == 1
    assert f"{layer['steps']} steps" in shown(figure)


@pytest.mark.parametrize("spell", [*STEPWISE, message_passing])
def test_no_part_of_a_near_miss_is_named(spell):
    kind, _, misses = CASES[spell.__name__]
    for miss, seed in itertools.product(misses, range(4)):
        g = Builder(seed, miss)
        assert not layers(g.model(spell(g).result), kind), (miss, seed)


def elman(g, x, is_reversed=False):
    w, u = g.name(g.weight(3, 5)), g.name(g.weight(5, 5))

    def update(states, elements):
        state = g.Tanh(g.Add(g.MatMul(elements[0], w), g.MatMul(states[0], u)))
        return [state], state

    return along(g, "gather", [x], 6, [np.zeros((2, 5), np.float32)], update, is_reversed)


def test_a_cell_counts_the_features_that_it_reads_and_not_those_before_a_reshape():
    g = Builder(0)
    x, state, memory = g.Flatten(g.input(2, 3, 2)), g.Squeeze(g.input(2, 5, 1), [2]), g.input(2, 5)
    whole = g.Add(g.MatMul(x, g.weight(6, 20)), g.MatMul(state, g.weight(5, 20)))
    a, b, c, d = g.Split(whole, axis=1, num_outputs=4, outputs=4)
    memory = g.Add(g.Mul(g.Sigmoid(a), memory), g.Mul(g.Sigmoid(b), g.Tanh(c)))
    (layer,) = layers(g.model(g.Mul(g.Sigmoid(d), g.Tanh(memory)), memory), "recurrent")
    assert [layer[fact] for fact in ("in_features", "hidden_size", "steps")] == [6, 5, 1]


def test_cells_that_read_from_both_ends_are_one_layer():
    g = Builder(0)
    x = g.input(6, 2, 3)
    model = g.model(g.Concat(elman(g, x), elman(g, x, True), axis=2))
    assert [(x["direction"], x["steps"]) for x in layers(model, "recurrent")] == [
        ("bidirectional", 6)
    ]


@pytest.mark.parametrize("is_fed_back", [False, True])
def test_operators_that_each_take_one_step_are_one_layer(is_fed_back):
    """Unless other work lies between them, as in a decoder."""
    g = Builder(0)
    x, state = g.input(4, 2, 3), ""
    weights = [g.name(g.weight(1, 12, 3)) for _ in range(2)]
    for t in range(4):
        given = g.Sin(state) if is_fed_back and state else g.Gather(x, [t])
        state = g.LSTM(given, *weights, "", "", state, hidden_size=3, outputs=2)[1]
    found = [layer["steps"] for layer in layers(g.model(state), "recurrent")]
    assert found == ([None] * 4 if is_fed_back else [4])


def test_an_if_that_always_passes_its_input_on_hides_no_message():
    g = Builder(0)
    x, sources, targets = g.input(4, 3), *(g.input(5, values=np.arange(5) % 4) for _ in range(2))
    sent = g.Gather(x, sources)
    branches = {
        name: helper.make_graph(
            [helper.make_node(op, [sent], [name])],
            name,
            [],
            [helper.make_empty_tensor_value_info(name)],
        )
        for name, op in (("then_branch", "Neg"), ("else_branch", "Identity"))
    }
    sent = g.If(False, **branches)
    y = g.ScatterND(np.zeros((4, 3)), g.Unsqueeze(targets, [1]), sent, reduction="max")
    assert [layer["type"] for layer in layers(g.model(y), "message_passing")] == ["max"]


def test_an_if_that_hands_on_an_input_is_no_part_of_the_if_before_it():
    branch = "{0}_branch = {1} () => (float[] {1}) {{ {1} = {2} }}"
    first = branch.format("then", "p", "Abs(x)"), branch.format("else", "q", "Neg(x)")
    second = branch.format("then", "r", "Identity(z)"), branch.format("else", "s", "Neg(a)")
    nodes = f"a = If(c) <{', '.join(first)}> b = If(yes) <{', '.join(second)}> y = Pow(a, b)"
    model = graph(f"(float[2] x, float[2] z, bool c) => (float[] y) {{ {nodes} }}", yes=True)
    assert_true(draw(model, layers="yes", depth="all"), model)


def normed(g, x):
    last = g.LayerNormalization(g.Transpose(x, perm=[0, 2, 3, 1]), g.weight(4))
    return g.Transpose(last, perm=[0, 3, 1, 2])


@pytest.mark.parametrize("has_own_norm", [False, True])
def test_the_next_stages_norm_is_no_part_of_the_last_block(has_own_norm):
    g = Builder(0)
    g.maybe = bool  # operands keep their order
    x = g.image(4)
    for _ in range(3):
        branch = g.Conv(x, g.weight(4, 4, 1, 1))
        branch = g.Relu(normed(g, branch) if has_own_norm else branch)
        x = g.Add(x, g.Conv(branch, g.weight(4, 4, 1, 1)))
    model = g.model(g.Conv(normed(g, x), g.weight(8, 4, 2, 2), strides=[2, 2]))
    figure = draw(model, layers=True)
    assert repeats(figure) == [3]
    assert "LayerNorm" in titles(figure)


@pytest.mark.parametrize("lends_side_input", [True, False])
def test_a_first_block_may_lend_what_it_makes_of_a_side_input(lends_side_input):
    """What it makes of the main input is a tap, which the figure must show at its own block."""
    g = Builder(0)
    g.maybe = bool
    x, time, lent = g.sequence(), g.input(2, 1, 5), None
    for k in range(4):
        start = len(g.nodes)
        side = g.Cos(g.MatMul(time, g.weight(5, 8)))
        main = g.Sin(g.MatMul(x, g.weight(8, 8)))
        x, lent = g.Max(main, side), lent or (side if lends_side_input else main)
        for node in g.nodes[start:]:
            node.name = f"/blocks.{k}/{node.output[0]}"
    model = g.model(g.Sub(x, lent))
    figure = draw(model, layers=True)
    assert_true(figure, model)
    assert (repeats(figure) == [4]) == ("first is also read" in shown(figure)) == lends_side_input


@pytest.mark.parametrize(
    ("place", "has_weights", "title"),
    [
        (0, False, "Pre-processing"),
        (0, True, "Cos and CumSum"),
        (1, False, "Cos and CumSum"),
        (2, False, "Post-processing"),
        (2, True, "Cos and CumSum"),
    ],
)
def test_unknown_work_is_titled_by_its_place_or_its_operators(place, has_weights, title):
    g = Builder(0)
    x = g.input(2, 8)
    for k in range(3):
        if k == place:
            x = g.Mul(g.Neg(g.Sub(g.Cos(x), x)), g.weight(2, 8) if has_weights else 2.0)
            x = g.CumSum(x, 1)
        x = g.MatMul(x, g.weight(8, 8)) if k < 2 else x
    assert title in titles(draw(g.model(x), layers=True, depth=0))
