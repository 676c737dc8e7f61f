"""A fusion is called one only if it computes what it replaces."""

import numpy as np
import onnx
import pytest
from claims.builder import Builder
from models import shown, stack

from sphinx_onnx import compare

WIDTH = 32  # so that the matrices are too large to be kept, and only their sketches are compared
MATRICES, BIASES = Builder(0).weight(3, WIDTH, WIDTH) / 4, Builder(1).weight(3, WIDTH)


def finished(g, y):
    g.nodes[-1].output[0] = "y"
    return g.model("y"), g.run("y")[0]


def spelt():
    g = Builder(0)
    x = g.input(1, 6, WIDTH)
    projected = (
        g.Reshape(g.Add(g.MatMul(x, m), b), [1, 6, 4, 8]) for m, b in zip(MATRICES, BIASES)
    )
    orders = [0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]
    queries, keys, values = (
        g.Transpose(each, perm=order) for each, order in zip(projected, orders)
    )
    mixed = g.MatMul(g.Softmax(g.Div(g.MatMul(queries, keys), 8**0.5)), values)
    return finished(g, g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), [1, 6, WIDTH]))


def fused(order=(0, 1, 2), off=0, **settings):
    g, matrix = Builder(0), np.hstack(MATRICES[list(order)])
    matrix[3, 40] += off
    operands = g.input(1, 6, WIDTH), matrix, BIASES[list(order)].ravel()
    return finished(
        g, g.Attention(*operands, domain="com.microsoft", **{"num_heads": 4, **settings})
    )


def summary(before, after, **options):
    return compare(before, after, view="summary", **options).text


def test_a_true_fusion():
    (before, expected), (after, found) = spelt(), fused()
    assert np.allclose(found, expected, atol=1e-4)
    assert "18 operators fused into Attention" in summary(before, after).splitlines()


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        ({"unidirectional": 1}, "causal: no → yes"),
        ({"scale": 0.5}, "score scale: 0.3536 → 0.5"),
        ({"num_heads": 2}, "heads: 4 → 2"),
        ({"order": (1, 0, 2)}, "weights and biases: another order"),
        ({"off": 0.05}, "weights: other values"),
    ],
)
def test_a_faulty_fusion(fault, told):
    (before, expected), (after, found) = spelt(), fused(**fault)
    assert not np.allclose(found, expected, atol=1e-4)
    for text in (summary(before, after), shown(compare(before, after).figure)):
        assert told in text
        assert "fused" not in text
    assert "spelt out" not in summary(after, before)


def saved(model, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, save_as_external_data=True, location="m.data")
    return path


def test_absent_weights_are_said_not_to_be_checked(tmp_path):
    pair = saved(spelt()[0], tmp_path / "a/m.onnx"), saved(fused()[0], tmp_path / "b/m.onnx")
    assert compare(*pair).figure.data["weights_compared"]
    (tmp_path / "b/m.data").unlink()
    assert "fused into Attention (weights not checked)" in summary(*pair)
    figure = compare(*pair, footnotes=False).figure
    assert not figure.data["weights_compared"]
    assert "were not compared" in shown(figure)
    assert "no difference" not in summary(pair[1], pair[1])


@pytest.mark.parametrize("is_model_linked", [True, False])
def test_links_are_followed_only_to_the_folder_of_the_model(tmp_path, is_model_linked):
    pair = saved(fused()[0], tmp_path / "a/m.onnx"), saved(fused(off=1)[0], tmp_path / "b/m.onnx")
    (tmp_path / "blobs").mkdir()
    for name in ("m.data", "m.onnx")[: 1 + is_model_linked]:
        (tmp_path / "b" / name).rename(tmp_path / "blobs" / name.upper())
        (tmp_path / "b" / name).symlink_to(f"../blobs/{name.upper()}")
    found = compare(*pair)
    assert found.figure.data["weights_compared"] == bool(found.changed) == is_model_linked


def test_retraining_is_one_sentence():
    retrained = stack(12)
    for stored in retrained.graph.initializer:
        values = onnx.numpy_helper.to_array(stored)
        stored.CopyFrom(onnx.numpy_helper.from_array(values + 1, stored.name))
    assert summary(stack(12), retrained).splitlines()[2:] == [
        "same graph; 12 weights have other values"
    ]


def test_lists_that_differ_are_not_merged_into_ranges():
    def net(pads):
        g = Builder(0)
        x = g.input(1, 2, 9, 9)
        for k in range(24):
            x = g.Conv(x, g.weight(2, 2, 2, 2), pads=pads if k % 2 else pads[::-1])
        return g.model(x)

    assert "…1" not in shown(compare(net([1, 1, 0, 0]), net([0, 0, 1, 1])).figure)
