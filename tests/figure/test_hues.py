"""A closed block of operators takes the hue of the layers that they spell."""

import pytest
from claims.builder import Builder
from models import texts

from sphinx_onnx import draw


def attention(g, x):
    scores = g.MatMul(x, g.Transpose(x, perm=[0, 2, 1]))
    return g.MatMul(g.Softmax(scores), x)


def classifier(g, x):
    return g.Softmax(g.MatMul(x, g.weight(8, 5)))


def norm_without_a_square_root(g, x):
    return g.Mul(x, g.Pow(g.Add(g.ReduceMean(g.Mul(x, x), [-1]), 1e-5), -0.5))


@pytest.mark.parametrize(
    ("spell", "hue"),
    [
        (attention, "attention"),
        (classifier, "linear"),
        (norm_without_a_square_root, "normalization"),
    ],
)
def test_a_module_has_the_hue_of_what_it_computes(spell, hue):
    g = Builder(0)
    model = g.model(g.Sin(spell(g, g.input(2, 6, 8))))
    for k, node in enumerate(model.graph.node):
        node.name = f"/{'last' if node.op_type == 'Sin' else 'inner'}/{k}"
    figure = draw(model, layers="no", depth=1, color_by="category")
    hues = {"attention", "linear", "normalization", "pooling"}
    assert {word for text in texts(figure) for word in text.split()} & hues == {hue}
