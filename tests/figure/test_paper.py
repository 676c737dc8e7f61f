"""A figure to submit: what it says, what it opens, and the room that it takes."""

import re
import warnings
from xml.etree import ElementTree

import networks
import onnx
import pytest
from claims.builder import Builder
from drawn import assert_nothing_overlaps
from hypothesis import given
from hypothesis import strategies as st
from models import CNN, EXAMPLES, VIT, chain, parse, random_models, shown, stack, texts, titles
from truth import assert_true

from sphinx_onnx import Error, compare, draw

TRANSFORMER = EXAMPLES / "transformer.onnx"
MM = 72 / 25.4


def points(figure):
    """Return the width, the height and the size of the smallest text."""
    root = ElementTree.fromstring(figure.svg)
    width, height = (float(root.get(name).removesuffix("pt")) for name in ("width", "height"))
    smallest = min(float(text.get("font-size")) for text in root.iterfind(".//{*}text"))
    return width, height, smallest * width / float(root.get("viewBox").split()[2])


def lines_of(figure, title):
    (box,) = (box for box in figure.data["boxes"] if box["title"] == title)
    groups = ElementTree.fromstring(figure.svg).iterfind(f".//*[@data-id='{box['id']}']")
    return [text.text for group in groups for text in group.iterfind("{*}text")]


@pytest.mark.parametrize("options", [{}, {"layers": "no"}, {"depth": 1}, {"scope": "layers.3"}])
def test_facts_have_no_module_names_counts_or_marks(options):
    full, facts = (draw(VIT, detail=detail, **options) for detail in ("full", "facts"))
    unwanted = r"layers\.\d|norm[12]|parameters|ox-more"
    assert re.search(unwanted, full.svg)
    assert not re.search(unwanted, facts.svg.partition(">")[2] + " ".join(titles(facts)))
    if "scope" not in options:
        assert_true(facts, onnx.load(VIT, load_external_data=False))


def test_facts_keep_what_a_layer_is():
    figure = draw(VIT, detail="facts")
    assert lines_of(figure, "Self-attention") == ["Self-attention", "6 heads × 64"]
    assert "+ ReLU" in texts(draw(CNN, detail="facts"))
    assert "as in" not in shown(draw(networks.diffusion(), detail="facts"))


@pytest.mark.parametrize("model", [VIT, CNN, TRANSFORMER])
def test_titles_stand_alone(model):
    figure = draw(model, detail="titles", footnotes=False)
    assert {" ".join(text.split()) for text in texts(figure)} == {
        " ".join(title.split()) for title in titles(figure) if title != "⊕"
    }
    assert any(title.startswith("× ") for title in titles(figure))


def test_a_diff_takes_a_detail():
    figure = compare(CNN, EXAMPLES / "cnn_legacy.onnx", detail="titles").figure
    assert "ox-more" not in figure.svg


@pytest.mark.parametrize("detail", ["full", "facts", "titles"])
def test_a_subtitle_is_the_second_line(detail):
    given = "six <heads> = layer:attention; RGB = value:image; pre-norm = layers"
    figure = draw(VIT, subtitles=given, titles="Photo = value:image", detail=detail)
    assert lines_of(figure, "Self-attention") == ["Self-attention", "six <heads>"]
    assert lines_of(figure, "Photo") == ["Photo", "RGB"]
    assert lines_of(figure, "× 12  Transformer layer")[1:] == ["pre-norm"]


@pytest.mark.parametrize("option", ["subtitles", "open"])
def test_a_selector_that_matches_nothing_warns_once(option):
    with pytest.warns(UserWarning, match=f"{option}: nothing matches 'stme'.*stem") as caught:
        draw(CNN, **{option: "stme" if option == "open" else "x = stme"})
    assert len(caught) == 1


def test_open_shows_one_level_and_expand_all():
    closed, opened, expanded = (
        draw(VIT, depth=0, layers="yes", **options)
        for options in ({}, {"open": "layers.3"}, {"expand": "layers.3"})
    )
    assert "Self-attention" not in titles(closed)
    assert titles(opened).count("Self-attention") == 1
    assert "Softmax" in titles(expanded)
    assert "Softmax" not in titles(opened)
    assert_true(opened, onnx.load(VIT, load_external_data=False))


def test_what_is_opened_keeps_its_band():
    model = EXAMPLES / "denoiser.onnx"
    plain, opened = draw(model, insets="no"), draw(model, open="down, up", insets="no")
    assert opened.svg.count("ox-band") == plain.svg.count("ox-band") > 1
    assert len(titles(opened)) > len(titles(plain))
    assert "GroupNorm" not in shown(opened).partition("Residual")[2].rpartition("Residual")[0]
    assert_true(opened, onnx.load(model, load_external_data=False))


@pytest.mark.parametrize(
    "fit", ["85mm x 120mm", "85x120mm", " 8,5 CM × 12 cm", "3.3465in*340.16pt", "85 mm x 120"]
)
def test_a_printed_figure_has_the_size_that_is_given(fit):
    width, height, text = points(draw(VIT, fit=fit))
    assert (width, height) == pytest.approx((85 * MM, 120 * MM), abs=0.1)
    assert 5.99 <= text <= 9.01


def test_a_width_alone_leaves_no_blank_height():
    width, height, text = points(draw(chain(["Relu"]), fit="85mm"))
    assert (width, text) == pytest.approx((85 * MM, 9), abs=0.1)
    assert height == points(draw(chain(["Relu"])))[1]


@pytest.mark.parametrize("fit", ["85em", "5mm", "85mm x 400px", "400px", "1.2.3mm", "9999in"])
def test_a_wrong_printed_size(fit):
    with pytest.raises(Error, match="such as 85mm x 120mm"):
        draw(CNN, fit=fit)


@pytest.mark.parametrize("option", ["titles", "subtitles", "notes", "groups"])
def test_fit_merges_other_boxes_than_the_authors(option):
    model = chain(["Relu", "Tanh", "Neg", "Abs", "Exp", "Sin", "Cos", "Erf", "Sqrt", "Log"])
    assert "Exp" not in titles(draw(model, fit="60x70mm"))
    figure = draw(model, fit="60x70mm", **{option: "Mine = Exp"})
    assert "Mine" in texts(figure)
    assert points(figure)[1] == pytest.approx(70 * MM, abs=0.1)
    assert_true(figure, model)


def test_a_fit_with_no_room_for_the_authors_boxes_keeps_them_and_warns():
    words = {"Mixer": "layer:attention", "Thinker": "layer:mlp", "Judge": "head"}
    with pytest.warns(UserWarning, match="gives 40 × 40 mm; title, note or group fewer") as caught:
        figure = draw(VIT, fit="40x40mm", titles=words)
    assert len(caught) == 1
    assert set(words) <= set(titles(figure))
    assert points(figure)[2] >= 5.99


def test_an_input_with_a_title_shares_no_box():
    names = [f"x{number}" for number in range(9)]
    inputs = ", ".join(f"float[2] {name}" for name in names)
    model = parse(f"g ({inputs}) => (float[2] y) {{ y = Sum({', '.join(names)}) }}")
    assert "Mine" in titles(draw(model, fit="85mm", titles="Mine = value:x4"))


@pytest.mark.filterwarnings("ignore:the figure needs")
def test_a_shape_stays_on_one_line():
    model = parse(
        "g (float[batch, 1024, 224, S] x) => (float[batch, 1024, 224, ?] y)"
        "{ z = Concat <axis = 3> (x, x) p = Constant <value_ints = [0, 0, 0, 0, 0, 0, 0, 1]> ()"
        "y = Pad(z, p) }"
    )
    lines = [line for line in texts(draw(model, fit="300x100")) if "×" in line]
    assert any("batch × 1024 × 224 × (2S + 1)" in line for line in lines)
    assert all(line.count("×") == 3 for line in lines)


@pytest.mark.parametrize("model", [VIT, CNN])
def test_a_slide_uses_its_height_and_says_as_much_as_a_page(model):
    slide = draw(model, fit="slide")
    width, height, text = points(slide)
    assert 600 < width <= 900.1
    assert 280 < height <= 480.1
    assert text > 9
    assert len(titles(slide)) >= len(titles(draw(model)))
    assert_nothing_overlaps(ElementTree.fromstring(slide.svg))


def test_a_direction_that_is_given_is_one_row():
    assert points(draw(stack(3), fit="slide", direction="right"))[1] < 200


@given(random_models(), st.sampled_from(["500x400", "120x90mm", "60x90mm"]), st.integers(0, 9))
def test_a_small_room_keeps_a_figure_true(model, fit, node):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the figure needs|titles|open")
        figure = draw(model, fit=fit, titles=f"Mine = index:{node}", open=f"index:{2 * node}")
    assert_true(figure, model)
    assert_nothing_overlaps(ElementTree.fromstring(figure.svg))


@pytest.mark.parametrize("detail", ["full", "facts", "titles"])
def test_an_inset_says_that_its_sizes_are_those_of_one_block(detail):
    figure = draw(EXAMPLES / "detector.onnx", detail=detail, footnotes=False)
    assert ("as in" if detail == "full" else "one example; sizes vary") in shown(figure)


def test_an_inset_of_equal_blocks_has_no_caveat():
    figure = draw(VIT, detail="facts", collapse="layers", insets="layers.0")
    assert "Inset A" in figure.svg
    assert "vary" not in shown(figure)


def test_nothing_else_opens_beside_what_is_asked_for():
    assert "Self-attention" in titles(draw(TRANSFORMER))
    figure = draw(TRANSFORMER, open="decoder.layers.2", insets="no")
    assert titles(figure).count("Self-attention") == titles(figure).count("Cross-attention") == 1


def test_an_inset_is_of_what_is_opened():
    model = EXAMPLES / "detector.onnx"
    assert "as in" in shown(draw(model))
    assert "as in" not in shown(draw(model, open="heads.0"))


def test_towers_become_rows_on_a_slide():
    slide = draw(TRANSFORMER, fit="slide")
    assert points(slide)[0] > 800
    assert {"Self-attention", "Cross-attention"} <= set(titles(slide))
    assert_nothing_overlaps(ElementTree.fromstring(slide.svg))
    assert points(draw(TRANSFORMER, fit="slide", arrange="towers"))[0] < 800


def test_a_lone_if_opens_even_if_its_inputs_must_share_a_box():
    names = [f"{word}_of_the_model" for word in ("first", "second", "third", "fourth")]
    inputs = ", ".join(f"float[2, 2] {name}" for name in names)
    model = parse(
        f"g (bool c, {inputs}) => (float[2, 2] y) {{ y = If(c) <"
        f"then_branch = a () => (float[2, 2] p) {{ m = MatMul({names[0]}, {names[1]}) "
        f"p = Add(m, {names[2]}) }}, "
        f"else_branch = b () => (float[2, 2] q) {{ q = MatMul({names[0]}, {names[3]}) }}> }}"
    )
    figure = draw(model, fit="100mm")
    assert "MatMul" in titles(figure)
    assert_true(figure, model)


def test_a_colour_before_its_name():
    with pytest.raises(Error, match="'#ffe0b2 = attention'; swap its sides"):
        draw(CNN, colors="linear = #fff; #ffe0b2 = attention")


@pytest.mark.filterwarnings("ignore:the figure needs")
@pytest.mark.parametrize("fit", ["830x330", "830x200", "600x150"])
def test_an_arrow_stays_with_its_shape(fit):
    figure = draw(VIT, fit=fit, detail="facts", direction="right", depth=1)
    lines = [line.strip() for line in texts(figure)]
    assert "→ 1 × 196 × 384" in lines
    assert "→" not in lines


def test_an_opened_stage_has_a_frame_that_counts_nothing():
    g = Builder(0)
    x, width = networks.conv_relu(g, networks.named_input(g, "image", 1, 3, 32, 32), 3, 4), 4
    starts = []
    for stride in (2, 1, 2, 1):
        starts.append(len(g.nodes))
        inner = networks.conv_relu(g, x, width, width * stride, stride=stride)
        shortcut = networks.conv(g, x, width, 2 * width, 1, 2) if stride == 2 else x
        width *= stride
        x = g.Relu(g.Add(networks.conv(g, inner, width, width), shortcut))
    last = f"index:{starts[2]}-{len(g.nodes) - 1}"
    figure = draw(networks.classified(g, x, width), open=last, layers="yes", insets="no")
    blocks = [title for title in titles(figure) if "Residual" in title]
    assert sorted(blocks) == ["2 × Residual block", "Residual block", "Residual block"]
    assert titles(figure, "frame") == ["Stage"]
