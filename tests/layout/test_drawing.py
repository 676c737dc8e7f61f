"""What a reader sees: nothing overlaps, the spine is straight, and a figure meets its fit."""

import itertools
import re
import subprocess
import warnings
from xml.etree import ElementTree

import networks
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import CNN, EXAMPLES, IRIS, VIT, chain, parse, random_models, shown, texts

from sphinx_onnx import Error, compare, draw, draw_tree, to_text

NOTES = {
    "A remark that is long enough to take three rows of text": "Add, index:0, value:x*",
    "B": "G",
}


def rectangles(root):
    for box in root.iterfind(".//{*}g[@class]"):
        if "ox-box" in box.get("class") and "ox-is-frame" not in box.get("class"):
            rect = box.findall("{*}rect")[-1]
            x, y, width, height = (float(rect.get(n)) for n in ("x", "y", "width", "height"))
            yield x, y, x + width, y + height


def words(root):
    for text in root.iterfind(".//{*}text"):
        x, y, length, size = (float(text.get(n)) for n in ("x", "y", "textLength", "font-size"))
        yield x, y - 0.7 * size, x + length, y


def lines(root):
    for edge in root.iterfind(".//{*}g[@data-from]"):
        numbers = list(map(float, re.findall(r"-?[\d.]+", edge.find("{*}path").get("d"))))
        yield list(zip(numbers[::2], numbers[1::2]))


def overlap(a, b):
    return a[0] < b[2] - 0.5 and b[0] < a[2] - 0.5 and a[1] < b[3] - 0.5 and b[1] < a[3] - 0.5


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
    boxes, labels = list(rectangles(root)), list(words(root))
    for group in (boxes, labels):
        assert not any(overlap(a, b) for a, b in itertools.combinations(group, 2))
    for (x1, y1), (x2, y2) in (pair for line in lines(root) for pair in itertools.pairwise(line)):
        piece = min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)
        assert not any(overlap(piece, other) for other in (*boxes, *labels))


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
