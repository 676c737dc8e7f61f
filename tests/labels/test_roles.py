"""Where attention is open, each projection says what it makes."""

from models import EXAMPLES, texts

from sphinx_onnx import draw

ROLES = {"query", "key", "value", "output", "query, key, value", "key, value"}


def roles_in(text):
    return {role for role in ROLES if f">{role}\\u003c/text" in text}


def test_the_inside_of_attention_names_its_projections(tmp_path):
    figure = draw(EXAMPLES / "transformer.onnx")
    figure.save(tmp_path / "a.html")
    assert roles_in((tmp_path / "a.html").read_text("utf-8")) >= {"query", "key, value", "output"}
    assert not ROLES & set(texts(figure))


def test_so_does_a_figure_of_layers_but_not_one_of_operators():
    model = EXAMPLES / "transformer.onnx"
    layers, operators = (
        " · ".join(texts(draw(model, layers=layers, expand="decoder.layers.0.multihead_attn")))
        for layers in ("yes", "no")
    )
    assert ROLES & set(layers.split(" · ")) == {"query", "key, value", "output"}
    assert not ROLES & set(operators.split(" · "))
