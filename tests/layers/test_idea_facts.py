"""Facts that the claims cannot show by a layer's result alone."""

import functools

import numpy as np
import onnx
import pytest
from claims import attending, steering
from claims.builder import Builder

from sphinx_onnx import draw, summarize


def layers(model, kind):
    return [x for x in summarize(model, sections="layers").data["layers"] if x["kind"] == kind]


@pytest.mark.parametrize(
    ("order", "sides"),
    [([0, 2, 4, 3, 5, 1], [2, 3]), ([0, 3, 5, 2, 4, 1], None), ([0, 2, 3, 4, 5, 1], None)],
    ids=["tiles", "grid", "rows"],
)
def test_only_neighbours_in_the_batch_make_a_window(order, sides):
    g = Builder(0)
    tiles = g.Transpose(g.Reshape(g.image(8), [2, 8, 3, 2, 2, 3]), perm=order)
    y, _ = attending.with_scores(g, g.Reshape(tiles, [-1, 6, 8]), lambda scores: scores)
    (found,) = layers(g.model(y), "attention")
    assert (found["window"], found["window_sides"]) == (sides and 6, sides)
    assert (found["heads"], found["relative"]) == (2, False)


def test_a_table_that_is_not_read_is_neither_learned_nor_sinusoidal(tmp_path):
    g = Builder(0)
    table = np.resize(steering.WAVES, (60, 8))
    y, _ = attending.with_scores(g, g.Add(g.sequence(length=60), table), lambda scores: scores)
    onnx.save(g.model(y), tmp_path / "m.onnx")
    assert [x["type"] for x in layers(tmp_path / "m.onnx", "positions")] == [None]


def test_stored_queries_that_are_added_to_their_result_are_no_positions():
    g = Builder(0)
    x, queries = g.sequence(batch=1), g.weight(1, 3, 8)
    keys = g.Transpose(g.MatMul(x, g.weight(8, 8)), perm=[0, 2, 1])
    mixed = g.MatMul(g.Softmax(g.MatMul(queries, keys)), g.MatMul(x, g.weight(8, 8)))
    model = g.model(attending.with_scores(g, g.Add(mixed, queries), lambda scores: scores)[0])
    assert (len(layers(model, "attention")), layers(model, "positions")) == (2, [])


def test_gated_blocks_with_skip_outputs_and_other_dilations_repeat():
    g = Builder(0)
    x = g.Conv(g.input(1, 1, 32), g.weight(4, 1, 1))
    skips = g.Conv(x, g.weight(4, 4, 1))
    for dilation in (1, 2, 4, 8):
        first, second = (
            g.Conv(x, g.weight(4, 4, 2), dilations=[dilation], pads=[dilation, 0]) for _ in range(2)
        )
        gated = g.Mul(g.Tanh(first), g.Sigmoid(second))
        x, skips = (g.Add(total, g.Conv(gated, g.weight(4, 4, 1))) for total in (x, skips))
    model = g.model(x, skips)
    assert len(layers(model, "residual")) == len(layers(model, "gate")) == 4
    figure = draw(model)
    assert max(box["repeat"] for box in figure.data["boxes"]) > 1
    assert "dilation" in figure.svg


@pytest.mark.parametrize("bias", [(), (np.ones(4),)])
def test_the_offsets_of_a_deformable_convolution_are_no_bias(bias):
    g = Builder(0)
    y = g.DeformConv(g.input(1, 2, 8, 8), g.weight(4, 2, 3, 3), g.input(1, 18, 6, 6), *bias)
    (found,) = layers(g.model(y), "conv")
    assert (found["deformable"], found["kernel"], found["bias"]) == (True, [3, 3], bool(bias))


def test_a_sum_of_embeddings_is_one_box_that_tells_of_its_positions():
    def embedded(order):
        g = Builder(0)
        ids, kinds = (g.input(1, 6, names=("B", "S"), values=np.ones((1, 6), int)) for _ in "ab")
        places = g.Range(0, g.Gather(g.Shape(ids), 1), 1)
        pairs = zip((40, 2, 20), (ids, kinds, places))
        rows = [g.Gather(g.weight(count, 8), index) for count, index in pairs]
        total = functools.reduce(g.Add, (rows[k] for k in order))
        return g.model(g.MatMul(g.LayerNormalization(total, np.ones(8)), g.weight(8, 8)))

    for model in map(embedded, ([0, 1, 2], [2, 0, 1])):
        assert [x["rows"] for x in layers(model, "positions")] == [20]
        figure = draw(model, layers=True)
        titles = [box["title"] for box in figure.data["boxes"]]
        assert ("Embedding" in titles, "Position embedding" in titles) == (True, False)
        assert "40 + 20 + 2 rows" in figure.svg
        assert "with positions" in figure.svg


def test_the_slices_of_a_product_join_their_readers():
    g = Builder(0)
    x, both = g.sequence(), g.MatMul(g.sequence(), g.weight(8, 16))
    for start in (0, 8):
        x = g.Mul(g.MatMul(x, g.weight(8, 8)), g.Slice(both, [start], [start + 8], [2]))
    titles = [box["title"] for box in draw(g.model(x), layers=True).data["boxes"]]
    assert "⊗" in titles
    assert "Slice" not in titles
