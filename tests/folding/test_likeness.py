"""A repeat's rounds compute alike, or its box says what varies."""

import pytest
from claims import attending
from claims.builder import Builder
from models import repeats, shown

from sphinx_onnx import draw, to_text


def residuals(step, odd_rounds=(3,)):
    g = Builder(0)
    x = g.input(1, 4, 8, 8)
    for k in range(8):
        x = g.Sum(g.Relu(g.Conv(step(g, x, k in odd_rounds), g.weight(4, 4, 1, 1))), x)
    return g.model(x)


def padded(g, x, is_odd):
    return g.Conv(x, g.weight(4, 4, 3, 3), pads=[0, 2, 2, 0] if is_odd else [1] * 4)


def biased(g, x, is_odd):
    return g.Conv(x, g.weight(4, 4, 1, 1), *[g.weight(4)] * is_odd)


def normed(g, x, is_odd):
    return g.LayerNormalization(x, g.weight(8), epsilon=0.1 if is_odd else 1e-5)


def mirrored(g, x, is_odd):
    wider = g.Pad(x, [0, 0, 1, 1] * 2, mode="reflect" if is_odd else "edge")
    return g.Conv(wider, g.weight(4, 4, 3, 3))


def pooled(g, x, is_odd):
    return g.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=int(is_odd))


def scaled(g, x, is_odd):
    return g.Mul(biased(g, x, False), 0.5 if is_odd else 2.0)


@pytest.mark.parametrize(
    ("step", "word"),
    [
        (padded, "pads"),
        (biased, "biases"),
        (normed, "epsilons"),
        (mirrored, "constants"),
        (pooled, "constants"),
        (scaled, "constants"),
    ],
)
def test_what_varies_is_said(step, word):
    alike, unlike = draw(residuals(step, ())), draw(residuals(step))
    assert repeats(alike) == repeats(unlike) == [8]
    assert "vary" not in shown(alike)
    assert f"{word} vary" in shown(unlike)
    assert f"({word} vary)" in to_text(residuals(step), layers=True)


def test_global_and_local_attention_fold_to_their_period():
    g = Builder(0)
    x = g.sequence(length=attending.LENGTH)
    for k in range(6):
        seen = (attending.BACK >= 0) & ((4 if k % 2 else 99) > attending.BACK)
        x = g.Sum(x, attending.with_scores(g, x, lambda s, seen=seen: g.Where(seen, s, -1e9))[0])
    figure = draw(g.model(x))
    assert repeats(figure) == [3]
    assert shown(figure).count("causal") == 2
    assert shown(figure).count("window of 4") == 1


def test_masks_that_have_no_name_are_numbered():
    g = Builder(0)
    x = g.sequence(length=attending.LENGTH)
    for k in range(6):
        seen = attending.BACK % (2 + k % 2) == 0
        x = g.Sum(x, attending.with_scores(g, x, lambda s, seen=seen: g.Where(seen, s, -1e9))[0])
    figure = draw(g.model(x))
    assert repeats(figure) == [3]
    assert [shown(figure).count(word) for word in ("mask 1", "mask 2", "window")] == [1, 1, 0]


def test_a_closed_repeat_gives_the_sizes_of_all_its_rounds():
    g = Builder(0)
    x = g.input(1, 16, 8, 8)
    for entering, leaving in [(16, 16)] * 4 + [(16, 3)]:
        x = g.Relu(g.Conv(x, g.weight(leaving, entering, 1, 1)))
    model = g.model(x)
    for options in ({}, {"collapse": "Conv, Relu"}):
        assert "Conv 1×1, 16…3" in shown(draw(model, layers=True, **options))
    assert "Conv 1×1, 16…3" in to_text(model, layers=True)
