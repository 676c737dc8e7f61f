"""What a diff says has happened, and how its two pictures go together."""

import re

import numpy as np
import onnx
import pytest
from forests import classic
from models import model_of, parse, repeats, shown, stack, tensor, titles, value
from onnx import helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic
from truth import assert_fits

from sphinx_onnx import compare

GELU = """h = Constant<value = float {0.5}>() one = Constant<value = float {1}>()
    root = Constant<value = float {1.4142135}>()
    a = Div(x, root) b = Erf(a) c = Add(b, one) d = Mul(x, c) y = Mul(d, h)"""


def small(body):
    return parse(f"g (float[2, 4] x) => (float[2, 4] y) {{ {body} }}")


def summary(*pair, **options):
    return compare(*pair, view="summary", **options).text.splitlines()


def words(figure):
    return " ".join(shown(figure).split())


def convnet(norms, scale=1.0, bias=False, scoped=False, blocks=9):
    # The norm doubles, and adds 1.
    nodes, weights = [], [tensor(name, np.full(4, n)) for name, n in zip("sbmv", (2, 1, 0, 1))]
    for k in range(blocks):
        weights.append(tensor(f"w{k}", np.full((4, 4, 3, 3), scale * (1 + k / 100))))
        steps = [("Conv", [f"w{k}"] + ["b"] * bias), ("BatchNormalization", "sbmv"), ("Relu", [])]
        for op, more in steps if norms else steps[::2]:
            source, name = nodes[-1].output[0] if nodes else "x", f"/blocks.{k}/{op}" * scoped
            nodes.append(helper.make_node(op, [source, *more], [f"v{len(nodes)}"], name))
    nodes[-1].output[0] = "y"
    return model_of(nodes, [value("x", [1, 4, 32, 32])], [value("y", None)], weights=weights)


@pytest.mark.parametrize(
    ("before", "after", "told"),
    [
        (GELU, "y = Gelu(x)", "5 operators fused into Gelu"),
        ("y = Gelu(x)", GELU, "1 Gelu spelt out in 5 operators"),
        ("a = Neg(x) b = Exp(a) y = Abs(b)", "y = Cosh(x)", "3 operators replaced by Cosh"),
    ],
)
def test_a_fusion_is_told_first(before, after, told):
    assert summary(small(before), small(after))[2] == told
    assert words(compare(small(before), small(after)).figure).startswith(told)


def test_a_norm_is_folded_only_if_the_weights_took_it_in():
    assert "9 BatchNorm folded into Conv" in summary(convnet(True), convnet(False, 2, bias=True))
    assert "folded" not in compare(convnet(True), convnet(False)).text
    wrong = summary(convnet(True), convnet(False, 2.01, bias=True))
    assert "9 Conv changed (not the values of a folded BatchNorm)" in wrong
    assert not any("folded into" in line for line in wrong)


def test_a_folded_norm_has_its_box_and_the_panes_open_alike():
    figure = compare(convnet(True), convnet(False, 2, bias=True)).figure
    assert [box["title"] for box in figure.data["boxes"] if box.get("mark") == "removed"] == [
        "BatchNorm"
    ]
    assert repeats(figure) == [9, 9]
    assert_fits(figure)


def test_precision_is_told_with_the_sizes(tmp_path):
    onnx.save(stack(12), tmp_path / "a.onnx")
    quantize_dynamic(tmp_path / "a.onnx", tmp_path / "b.onnx")
    told = "12 Linear to int8, 768 B → 192 B"
    assert told in summary(tmp_path / "a.onnx", tmp_path / "b.onnx")[2].replace(
        "all weights", "12 Linear"
    )
    assert "int8, 768 B → 192 B" in words(compare(tmp_path / "a.onnx", tmp_path / "b.onnx").figure)
    half = convnet(False)
    for weight in half.graph.initializer:
        weight.CopyFrom(tensor(weight.name, numpy_helper.to_array(weight), np.float16))
    assert summary(convnet(False), half)[2].startswith("all weights to float16, ")


@pytest.mark.parametrize("scale", [1, 2])
def test_a_scope_keeps_the_nodes_that_were_removed_from_it(scale):
    found = compare(convnet(True), convnet(False, scale, scoped=True), scope="blocks.3")
    assert found.removed == ["10"]


def test_what_is_unchanged_stands_level():
    figure = compare(
        small("a = Exp(x) b = Neg(a) y = Abs(b)"), small("a = Exp(x) y = Abs(a)")
    ).figure
    for title in ("Exp", "Abs", "y"):
        left, right = re.findall(rf'y="([\d.]+)"[^>]*>{title}<', figure.svg)
        assert float(left) == pytest.approx(float(right), abs=0.2)


def test_a_changed_constant_is_written_into_its_reader():
    pair = (small(f"c = Constant<value = float {{{n}}}>() y = Mul(x, c)") for n in (2, 3))
    figure = compare(*pair).figure
    assert titles(figure, "op") == ["Mul", "Mul"]
    assert "B: 2 → 3" in shown(figure)


def test_the_text_folds_a_change_in_every_layer():
    edited = stack(24, lambda _, nodes: setattr(nodes[1].attribute[0], "f", 0.2))
    text = compare(stack(24), edited).text
    assert text.count("^ alpha: 0.1 → 0.2") == 1
    assert "… the same changes as in the last 3 nodes, 23 more times" in text


def test_the_text_uses_its_width():
    long = 'y = Einsum<equation = "abcdefghijklmnopqrst->abcdefghijklmnopqrst">(x)'
    rows = [
        [
            line
            for line in compare(small("y = Neg(x)"), small(long), line_width=w).text.splitlines()
            if "|" in line
        ]
        for w in (60, 120)
    ]
    assert max(map(len, rows[0])) <= 60 < max(map(len, rows[1]))
    assert len(rows[1]) == 2


def test_forests_are_compared_as_forests():
    stump = classic([(0, "LEQ", 0.5, 1, 2), 1, 2])
    deeper = classic([(0, "LEQ", 0.5, 1, 2), 1, (3, "LEQ", 0, 3, 4), 2, 3])
    text = compare(stump, deeper, view="summary").text
    for fact in ("depth: 1 → 2", "leaves: 2 → 3", "now tested: x3", "1 of 1 tree differ"):
        assert fact in text
    assert "nodes_" not in text + shown(compare(stump, deeper).figure)
    assert "1 only in leaves" in compare(stump, classic([(0, "LEQ", 0.5, 1, 2), 1, 9])).text
    renumbered = classic([(0, "LEQ", 0.5, 2, 1), 2, 1])
    assert "1 tree the same" in compare(stump, renumbered).text


@pytest.mark.parametrize("direction", ["down", "right"])
def test_a_box_with_a_new_shape_keeps_its_remark(direction):
    def net(stride):
        return parse(
            "net (float[1,4,8,8] x, float[4,4,1,1] w) => (float[1,4,?,?] y)"
            f"{{ a = Conv<strides=[{stride},{stride}]>(x, w) y = Conv(a, w) }}"
        )

    figure = compare(net(4), net(2), layers="yes", direction=direction, footnotes=False).figure
    assert "→ [2, 2]" in words(figure)
