"""What a reader sees: nothing overlaps, the spine is straight, and a figure meets its fit."""

import subprocess
import warnings
from xml.etree import ElementTree

import networks
import pytest
from drawn import assert_nothing_overlaps, rectangles
from hypothesis import given
from hypothesis import strategies as st
from models import CNN, EXAMPLES, IRIS, VIT, chain, parse, random_models, shown, texts

from sphinx_onnx import Error, compare, draw, draw_tree, to_text

NOTES = {
    "A remark that is long enough to take three rows of text": "Add, index:0, value:x*",
    "B": "G",
}


def pixels(figure):
    """Return the width, the height and the size of the smallest text."""
    root = ElementTree.fromstring(figure.svg)
    width, height = (float(root.get(n).removesuffix("pt")) * 4 / 3 for n in ("width", "height"))
    smallest = min(float(text.get("font-size")) for text in root.iterfind(".//{*}text"))
    return width, height, smallest * width / float(root.get("viewBox").split()[2])


@given(
    random_models(),
    st.sampled_from([{}, {"depth": "all"}, {"depth": 2, "direction": "right"}, {"fit": "slide"}]),
    st.sampled_from([{}, {"groups": "G = index:1 .. 5", "notes": NOTES, "color_by": "memory"}]),
)
def test_nothing_overlaps(model, options, words_on_it):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the figure needs|groups|notes")
        root = ElementTree.fromstring(draw(model, **options, **words_on_it).svg)
    assert_nothing_overlaps(root)


def test_the_spine_is_straight_and_of_one_width():
    figure = draw(VIT)
    boxes = list(rectangles(ElementTree.fromstring(figure.svg)))
    middles = [(left + right) / 2 for left, _, right, _ in boxes]
    assert max(middles) - min(middles) < 0.2
    solid = [box for box in figure.data["boxes"] if box["kind"] != "frame"]
    widths = [r[2] - r[0] for r, b in zip(boxes, solid) if b["nodes"] and b["title"] != "⊕"]
    assert max(widths) - min(widths) < 0.2


def test_a_small_edit_leaves_what_is_above_it_in_place():
    ops = ["Relu", "Tanh", "Neg", "Abs"]
    old, new = (ElementTree.fromstring(draw(chain(o)).svg) for o in (ops, [*ops, "Exp"]))
    assert list(rectangles(old))[:4] == list(rectangles(new))[:4]


def test_a_letter_is_a_size_or_an_input_but_not_both():
    text = "g (float[{0}, 4] p, float[4, 4] q) => (float[{0}, 4] y) {{ y = MatMul(p, q) }}"
    assert "B" in texts(draw(parse(text.format(2))))
    assert "input B" in texts(draw(parse(text.format("batch_size"))))


@pytest.mark.parametrize("name", ["cnn", "vit", "transformer", "unet"])
@pytest.mark.parametrize(("fit", "room"), [("slide", (1200, 640)), ("500 × 900 px", (500, 900))])
def test_a_figure_meets_its_fit(name, fit, room):
    figure = draw(EXAMPLES / f"{name}.onnx", fit=fit)
    width, height, text = pixels(figure)
    assert width <= room[0] + 0.1
    assert height <= room[1] + 0.1
    assert text >= 10.99
    assert sum(bool(box["nodes"]) for box in figure.data["boxes"]) >= 4


def test_a_slide_uses_its_width_unless_a_direction_is_given():
    assert pixels(draw(VIT, fit="slide"))[0] > 900
    assert pixels(draw(VIT, fit="slide", direction="down"))[0] < 600


def test_a_fit_that_cannot_be_met_warns_once():
    with pytest.warns(UserWarning, match="fit gives 1,200 × 640 px; lower depth") as caught:
        figure = draw(VIT, fit="slide", depth="all")
    assert len(caught) == 1
    assert pixels(figure)[2] >= 10.99


@pytest.mark.parametrize("fit", ["wide", "1200", "0x0", "1x2x3"])
def test_a_wrong_fit(fit):
    with pytest.raises(Error, match="WIDTHxHEIGHT"):
        draw(CNN, fit=fit)


def test_trees_and_diffs_take_a_fit():
    assert pixels(draw_tree(IRIS, fit="420x300"))[0] <= 420.1
    assert pixels(compare(CNN, EXAMPLES / "cnn_legacy.onnx", fit="slide").figure)[1] <= 640.1


def test_footnotes():
    model = EXAMPLES / "transformer.onnx"
    assert "not shown" in shown(draw(model))
    assert "not shown" not in shown(draw(model, footnotes=False))
    listing = to_text(model, max_lines="all").splitlines()
    assert to_text(model, max_lines="all", footnotes=False).splitlines() == listing[:-1]


@pytest.mark.parametrize(("theme", "is_dark"), [("light", False), ("dark", True), ("auto", False)])
def test_a_saved_figure_opens_in_rsvg_with_its_theme(theme, is_dark, program, tmp_path):
    from PIL import Image

    figure = draw(CNN, theme=theme)
    figure.save(tmp_path / "a.svg")
    figure.save(tmp_path / "own.png")
    command = [program("rsvg-convert"), tmp_path / "a.svg", "-o", tmp_path / "rsvg.png"]
    subprocess.run(command, check=True)
    for name in ("own.png", "rsvg.png"):
        grey = Image.open(tmp_path / name).convert("L")
        darkest, lightest = grey.getextrema()
        assert (grey.getpixel((4, 4)) < 128) == is_dark
        assert lightest - darkest > 190


@pytest.mark.parametrize("model", ["encoder_decoder", "feature_pyramid", "inception"])
def test_colours_do_not_move_the_boxes(model):
    def places(mode):
        return list(
            rectangles(ElementTree.fromstring(draw(getattr(networks, model)(), color_by=mode).svg))
        )

    assert places("none") == places("category") == places("precision")
