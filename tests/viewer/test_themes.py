import os
from pathlib import Path

import pytest
from contrast import MEASURE
from models import CONTROL_FLOW, EXAMPLES, IRIS, VIT
from networks import diffusion
from projects import Project

from sphinx_onnx import draw, to_text

AXE = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"
SWITCHES = {
    "furo": "body",
    "pydata_sphinx_theme": "documentElement",
    "sphinx_book_theme": "documentElement",
}
PAGE = """
    .. onnx-dot:: vit.onnx
       :caption: A caption
    .. onnx-dot:: vit.onnx
       :color-by: parameters
       :highlight: Softmax
    .. onnx-dot:: vit.onnx
       :color-by: scope
    .. onnx-dot:: flow.onnxtxt
    .. onnx-dot:: diffusion.onnx
    .. onnx-tree:: iris.onnx
       :view: figure
    .. onnx-diff:: unet.onnx vit.onnx
    .. onnx-summary:: vit.onnx
       :caption: A card
    .. onnx-text:: vit.onnx
       :names:
       :links:
       :max-lines: 30
"""
OVERFLOWING = """() => [...document.querySelectorAll(".ox-box text")].filter((text) => {
  const [inner, outer] = [text.getBBox(), text.parentElement.firstChild.getBBox()];
  return inner.x < outer.x - 3 || inner.x + inner.width > outer.x + outer.width;
}).length"""


@pytest.fixture(scope="module")
def themed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("themes") / "docs")
    project.configure("html_title = 'T'\nhtml_context = {'default_mode': 'auto'}")
    files = {
        "vit.onnx": VIT,
        "diffusion.onnx": diffusion(),
        "iris.onnx": IRIS,
        "flow.onnxtxt": CONTROL_FLOW,
        "unet.onnx": EXAMPLES / "unet.onnx",
    }
    for name, path in files.items():
        project.write(name, path)
    project.page(PAGE)
    return lambda theme: (
        project.build_cleanly("html", f"-Dhtml_theme={theme}").folder / "index.html"
    )


@pytest.mark.parametrize("theme", [*SWITCHES, "sphinx_rtd_theme", "alabaster"])
def test_theme(themed, visit, theme):
    page = visit(themed(theme), 375, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.add_style_tag(content="* { transition: none !important }")
    for mode in ("light", "dark") if theme in SWITCHES else ("light",):
        if theme in SWITCHES:
            page.evaluate(f"document.{SWITCHES[theme]}.dataset.theme = '{mode}'")
        contrast, ink = page.evaluate(MEASURE)
        assert contrast >= 4.5
        assert (ink > 0.5) == (mode == "dark")


@pytest.mark.parametrize("theme", [*SWITCHES, "sphinx_rtd_theme", "alabaster"])
def test_tables_listings_and_accessibility(themed, visit, theme):
    if not (AXE.exists() or os.environ.get("CI")):
        pytest.skip("axe-core is missing; run 'make node_modules'")
    page = visit(themed(theme), 375)
    for part in page.locator(".ox-scroll, .ox-stage").all():
        assert part.evaluate("e => e.getBoundingClientRect().right <= innerWidth")
    rows = "rows => Math.max(...rows.map((row) => row.offsetHeight))"
    assert page.locator(".ox-table tr").evaluate_all(rows) < 130
    in_view = """(scroller) => {
      scroller.scrollLeft = scroller.scrollWidth;
      const whole = scroller.getBoundingClientRect();
      const name = scroller.querySelector("td").getBoundingClientRect();
      return name.left >= whole.left - 2 && name.width < 0.6 * innerWidth;
    }"""
    assert all(table.evaluate(in_view) for table in page.locator(".ox-scroll").all())
    aligned = "cells => [...new Set(cells.map((cell) => getComputedStyle(cell).textAlign))]"
    assert page.locator("td.ox-number, td.ox-number p").evaluate_all(aligned) == ["right"]
    assert (
        min(page.locator(".ox-svg").evaluate_all("all => all.map((e) => e.getScreenCTM().a)"))
        > 0.99
    )
    page.set_viewport_size({"width": 1200, "height": 800})
    listing = page.locator(".ox-listing")
    assert listing.evaluate("e => e.scrollWidth <= e.clientWidth")
    copied = listing.evaluate("e => (getSelection().selectAllChildren(e), `${getSelection()}`)")
    assert copied.rstrip() == to_text(VIT, names=True, links=True, max_lines=30)
    page.get_by_role("searchbox", name="Find a node").first.fill("node_softmax_3")
    page.keyboard.press("Enter")
    page.add_script_tag(path=AXE)
    found = page.evaluate("axe.run('.ox-figure, .ox-scroll, .ox-listing', {preload: false})")[
        "violations"
    ]
    assert [
        (v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] in ("serious", "critical")
    ] == []


@pytest.mark.parametrize(
    "style",
    [
        "direction: rtl",
        "font-weight: bold; font-style: italic; letter-spacing: 3px; text-transform: uppercase",
        "text-anchor: middle; word-spacing: 1em; font-size: 30px",
    ],
)
def test_the_page_s_text_styles_stay_out(themed, visit, style):
    page = visit(themed("alabaster"))
    looks = """() => [...document.querySelectorAll(".ox-svg text")].slice(0, 40).map((text) => {
      const { fontWeight, fontStyle, letterSpacing, textTransform } = getComputedStyle(text);
      return [Math.round(text.getBBox().x), fontWeight, fontStyle, letterSpacing, textTransform];
    })"""
    plain = page.evaluate(looks)
    page.add_style_tag(content=f"section {{ {style} }}")
    assert page.evaluate(looks) == plain


@pytest.mark.emulates
def test_no_inline_style_forced_colours_and_the_site_s_search(themed, visit):
    path = themed("alabaster")
    assert ' style="' not in path.read_text("utf-8").partition('id="searchbox"')[0]
    page = visit(
        f"{path.as_uri()}?highlight=attention", forced_colors="active", color_scheme="dark"
    )
    assert page.locator(".ox-page").first.evaluate("e => getComputedStyle(e).fill") != "none"
    page.locator(".ox-svg .highlighted").first.wait_for(state="attached")
    page.locator(".ox-box", has_text="Self-attention").first.click()
    assert page.locator(".ox-box", has_text="Softmax").first.is_visible()


def test_other_fonts_and_colours(themed, visit):
    page = visit(themed("alabaster"))
    page.add_style_tag(
        content=".ox-svg text { font-family: monospace } body { --onnx-linear: rgb(1, 2, 3) }"
    )
    assert page.evaluate(OVERFLOWING) == 0
    assert (
        page.locator(".ox-box.ox-linear > rect").first.evaluate("e => getComputedStyle(e).stroke")
        == "rgb(1, 2, 3)"
    )


@pytest.mark.emulates
@pytest.mark.parametrize(("scheme", "paper"), [("light", "255, 255, 255"), ("dark", "22, 24, 27")])
def test_a_saved_svg_can_follow_the_system(visit, tmp_path, scheme, paper):
    draw(VIT, theme="auto").save(tmp_path / "a.svg")
    page = visit(tmp_path / "a.svg", color_scheme=scheme)
    assert paper in page.locator(".ox-page").evaluate("page => getComputedStyle(page).fill")


@pytest.mark.parametrize(("options", "scrolls"), [({}, False), ({"fit": "slide"}, True)])
def test_on_a_phone_text_is_legible_and_the_page_does_not_scroll(visit, tmp_path, options, scrolls):
    draw(VIT, **options).save(tmp_path / "a.html")
    page = visit(tmp_path / "a.html", width=375)
    overflows = "element => element.scrollWidth > element.clientWidth"
    assert page.locator(".ox-svg").evaluate("svg => svg.getScreenCTM().a") * 9 >= 9
    assert not page.locator("html").evaluate(overflows)
    assert page.locator(".ox-stage").evaluate(overflows) == scrolls
