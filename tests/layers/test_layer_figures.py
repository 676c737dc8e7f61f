"""Figures, listings and cards in layers."""

import numpy as np
import onnx
import onnxruntime
import pytest
from models import CNN, EXAMPLES, VIT, model_of, repeats, shown, tensor, titles, value, with_weights
from onnx import helper
from onnxruntime import quantization
from truth import assert_true

from sphinx_onnx import draw, summarize, to_text

BLOCK = ["LayerNorm", "Self-attention", "⊕", "LayerNorm", "MLP, GELU", "⊕"]


def weighted(figure):
    boxes = figure.data["boxes"]
    return [b["title"] for b in boxes if b.get("layer") in ("conv", "linear", "pool")]


class Images(quantization.CalibrationDataReader):
    def __init__(self):
        self.left = [{"image": np.ones((1, 3, 224, 224), np.float32)}]

    def get_next(self):
        return self.left.pop() if self.left else None


def rewrite(route, source, target):
    if route == "optimised":
        settings = onnxruntime.SessionOptions()
        settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        settings.optimized_model_filepath = str(target)
        onnxruntime.InferenceSession(source, settings)
    elif route == "dynamic":
        quantization.quantize_dynamic(source, target)
    else:
        quantization.quantize_static(source, target, Images(), quantization.QuantFormat[route])


@pytest.mark.parametrize("route", ["optimised", "dynamic", "QDQ", "QOperator"])
def test_one_network_gives_one_figure(route, tmp_path):
    source, target = tmp_path / "source.onnx", tmp_path / "target.onnx"
    onnx.save(with_weights(CNN), source)
    rewrite(route, source, target)
    figure = draw(target, layers=True)
    assert_true(figure, onnx.load(target))
    assert weighted(figure) == weighted(draw(CNN)) == weighted(draw(EXAMPLES / "cnn_legacy.onnx"))
    assert repeats(figure) == [4]
    assert shown(figure).count("int8") == (route != "optimised")


def test_a_transformer_speaks_in_layers():
    figure = draw(VIT)
    (frame,) = (box for box in figure.data["boxes"] if box["repeat"] == 12)
    assert frame["title"].split() == ["×", "12", "Transformer", "layer"]
    assert [b["title"] for b in figure.data["boxes"] if b["parent"] == frame["id"]] == BLOCK
    assert "6 heads × 64" in shown(figure)
    assert "Self-attention" in figure.svg.partition("</title>")[0]
    assert "Self-attention" in to_text(VIT, layers=True)
    assert "Self-attention" in summarize(VIT, sections="layers").text


@pytest.mark.parametrize(
    "options",
    [
        {"layers": False},
        {"attributes": "all"},
        {"weights": "boxes"},
        {"names": True},
        {"index": True},
        {"plumbing": "show"},
        {"depth": "all"},
        {"around": "Gemm"},
        {"color_by": "metadata:key"},
        {"scope": "blocks.0"},
    ],
)
def test_a_question_about_operators_is_answered_in_operators(options):
    assert not any("layer" in box for box in draw(CNN, **options).data["boxes"])


def test_the_layer_selector():
    marked = [b for b in draw(VIT, highlight="layer:attention").data["boxes"] if b.get("mark")]
    assert [box["title"] for box in marked] == ["Self-attention"]
    assert "Self-attention" not in titles(draw(VIT, hide="layer:attention"))
    assert "# layer" not in to_text(VIT, scope="layers.0", hide="layer:gelu")


def test_a_layer_opens_when_part_of_it_is_marked():
    marked = [b for b in draw(VIT, highlight="Softmax").data["boxes"] if b.get("mark")]
    assert [box["title"] for box in marked] == ["Softmax"]


def test_colour_by_precision_has_a_legend():
    assert "float32" in shown(draw(CNN, color_by="precision")).splitlines()


def test_parallel_members_fold_without_suggesting_stages():
    nodes, weights = [], []
    for k in range(8):
        weights.append(tensor(f"w{k}", np.full((4, 4), k)))
        nodes += [
            helper.make_node("MatMul", ["x", f"w{k}"], [f"a{k}"]),
            helper.make_node("Relu", [f"a{k}"], [f"b{k}"]),
            helper.make_node("Exp", [f"b{k}"], [f"c{k}"]),
        ]
    nodes.append(helper.make_node("Mean", [f"c{k}" for k in range(8)], ["y"]))
    model = model_of(nodes, [value("x", [1, 4])], [value("y", [1, 4])], weights)
    figure = draw(model)
    assert_true(figure, model)
    assert repeats(figure) == [8]
    assert "in parallel" in shown(figure)
    assert {edge["kind"] for edge in figure.data["edges"]} == {"data"}
