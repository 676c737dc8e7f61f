"""The author's colours: where they go, and that text can be read on them."""

import re
from xml.etree import ElementTree

import pytest
from contrast import MEASURE
from models import CNN, IRIS, VIT, repeats

from sphinx_onnx import Error, draw, draw_tree

NAMES = ["ink", "muted", "linear", "attention", "neutral", "note", "heat", "head", "value:image"]
COLOURS = ["#000000", "#ffffff", "#777777", "#ffff00", "#0000ff"]
LOOKS = """() => [...document.querySelectorAll(".ox-box>rect, .ox-svg text")].map((each) => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d");
  canvas.fillStyle = getComputedStyle(each).fill;
  canvas.fillRect(0, 0, 1, 1);
  return [...canvas.getImageData(0, 0, 1, 1).data];
}).flat()"""


def coloured(figure, colour):
    """Return the titles of the boxes and frames that have a colour as their fill or outline."""
    root = ElementTree.fromstring(figure.svg)
    rects = (
        (box, root.find(f"*[@data-id='{box['id']}']/{{*}}rect")) for box in figure.data["boxes"]
    )
    return [box["title"] for box, rect in rects if colour in (rect.get("fill"), rect.get("stroke"))]


@pytest.mark.parametrize(
    "given",
    [
        "attention = #ffe0b2; head, value:image = #036",
        "--onnx-attention=FFE0B2, head, value:image = '#003366',\r\n",
        {"Attention": "#FFE0B2", "head": "#036", "value:image": "#003366"},
    ],
)
def test_a_name_is_of_the_palette_or_a_selector(given):
    figure = draw(VIT, colors=given)
    assert coloured(figure, "#ffe0b2") == ["Self-attention"]
    assert sorted(coloured(figure, "#003366")) == ["Linear", "image"]
    assert "#ffe0b2" in figure.dot


def test_a_group_colours_its_frame_and_boxes_and_a_later_entry_wins():
    colours = "Other = #123456; head = #654321"
    figure = draw(VIT, groups="Other = layers.11 .. head", colors=colours)
    assert "Other" in coloured(figure, "#123456")
    assert coloured(figure, "#654321") == ["Linear"]
    assert len(coloured(figure, "#123456")) > 1


def test_rounds_of_another_colour_are_drawn_apart():
    assert repeats(draw(VIT, colors="layers.0 = #123456")) == [11]


def test_a_legend_names_the_authors_colours():
    assert ">head<" in draw(VIT, color_by="category", colors="head = #123456", detail="titles").svg


def test_a_tree_takes_colours():
    assert "#123456" in draw_tree(IRIS, colors="series1 = #123456").svg


@pytest.mark.parametrize("bad", ["linear = blurple", "linear = #12345", "linear =", "#123456"])
def test_what_is_no_colour_is_named(bad):
    with pytest.raises(Error, match=f"cannot be '{re.escape(bad.strip(' ='))}'; give .*#rrggbb"):
        draw(CNN, colors=f"ink = #000; {bad}")


def test_a_sites_colours_yield_to_a_figures_and_need_not_match(project):
    project.configure("onnx_colors = {'linear': '#123456', 'absent': '#000', 'stem': '#222222'}")
    project.write("m.onnx", CNN)
    project.page(".. onnx-dot:: m.onnx\n   :colors: stem = #654321")
    page = project.build_cleanly().read()
    assert 'stroke="#123456"' in page
    assert 'stroke="#654321"' in page
    assert 'stroke="#222222"' not in page


@pytest.mark.parametrize("colour", COLOURS)
@pytest.mark.parametrize("theme", ["light", pytest.param("dark", marks=pytest.mark.emulates)])
def test_text_can_be_read_and_a_page_looks_like_a_file(colour, theme, visit, tmp_path):
    cases = [
        {"colors": dict.fromkeys(NAMES[2:], colour), "notes": "A note = layers", "depth": 2},
        {"colors": dict.fromkeys(NAMES, colour), "color_by": "macs"},
        {"colors": {"paper": colour, "linear": "#2266aa"}},
    ]
    page = visit("about:blank")
    page.emulate_media(color_scheme=theme)
    for options in cases:
        looks = []
        for name, own in (("a.svg", theme), ("auto.svg", "auto"), ("a.html", "light")):
            draw(VIT, theme=own, **options).save(tmp_path / name)
            page.goto((tmp_path / name).as_uri())
            looks.append(page.evaluate(LOOKS))
        assert looks[1] == pytest.approx(looks[0], abs=5)
        assert looks[2] == pytest.approx(looks[0], abs=5)  # a page rounds tints to percents
        # The measure takes what is behind the picture for the ground of text outside boxes.
        page.evaluate(
            "document.body.style.background = getComputedStyle(document.querySelector('.ox-svg'))"
            ".getPropertyValue('--onnx-paper')"
        )
        assert page.evaluate(MEASURE)[0] >= 4.5, (options, theme)


def test_a_box_with_no_plus_still_opens_and_its_inside_has_the_colours(page_of):
    page = page_of(VIT, detail="facts", colors="linear = #ffe0b2", depth=1)
    assert page.locator(".ox-more").count() == 0
    page.locator(".ox-box", has_text="Transformer layer").click()
    inner = page.locator(".ox-box", has_text="MLP, GELU").last.locator("rect").first
    assert inner.evaluate("rect => getComputedStyle(rect).fill").startswith("color(srgb 1 0.878")
