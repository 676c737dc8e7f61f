import gzip
import json
import re
from xml.etree import ElementTree

import pytest
from models import AFFINE, HOSTILE, VIT, hostile, model_of, parse, tensor, value
from onnx import helper
from playwright.sync_api import expect

from sphinx_onnx import draw


@pytest.fixture(scope="module")
def vit(tmp_path_factory):
    path = tmp_path_factory.mktemp("viewer") / "vit.html"
    draw(VIT, depth=2, layers=False).save(path)
    path.write_text(
        path.read_text("utf-8").replace("</body>", '<p style="height:3000px"></body>'), "utf-8"
    )
    return path


def box(page, text):
    return page.locator(".ox-box", has_text=text).first


def view_box(page):
    return [round(float(n), 3) for n in page.locator(".ox-svg").get_attribute("viewBox").split()]


def data_of(path):
    return json.loads(re.search(r'application/json">(.*?)</script>', path.read_text("utf-8"))[1])


def test_a_repeat_is_stored_once(vit):
    assert len(data_of(vit)["views"]) < 30  # one for each block of one layer, not of twelve
    assert len(gzip.compress(vit.read_bytes())) < 60_000


def test_no_box_opens_to_itself(tmp_path):
    """With weights as boxes, even one of these is too wide for the page."""
    nodes, weights, last = [], [], "x"
    for position, op in enumerate(["Sum", "Max", "Min"] * 4):
        names = [f"a_long_name_of_weight_{position}_{k}" for k in range(24)]
        weights += (tensor(name, [[1.0] * 9] * 9) for name in names)
        name = f"/block.{position // 3}/{'inner/' * (op != 'Min')}{op}"
        nodes.append(helper.make_node(op, [last, *names], [last := name], name))
    model = model_of(nodes, [value("x", [9, 9])], [value(last, [9, 9])], weights)
    draw(model, weights="boxes").save(tmp_path / "figure.html")
    assert len(data_of(tmp_path / "figure.html")["views"]) < 10


def test_a_layer_opens_to_its_operators(page_of):
    page = page_of(VIT)
    box(page, "Self-attention").click()
    expect(page.locator(".ox-crumbs")).to_have_text(re.compile("^Model× 12.*Self-attention$"))
    box(page, "Softmax").click()
    expect(page.get_by_role("dialog")).to_contain_text("axis -1")


def test_going_inside_and_back(visit, vit):
    page = visit(vit)
    box(page, "attention").click()
    box(page, "Softmax").click()
    details = page.get_by_role("dialog")
    expect(details).to_contain_text("axis -1")
    expect(details).to_contain_text("float32[1, 6, 196, 196]")
    expect(details.get_by_role("link")).to_have_attribute(
        "href", re.compile(r"/onnx__Softmax\.html$")
    )
    details.get_by_role("combobox").select_option(index=11)
    expect(details).to_contain_text("softmax_11 float32")
    expect(page.locator(".ox-crumbs")).to_have_text(re.compile("^Model× 12.*attention$"))
    page.get_by_role("button", name="Model", exact=True).click()
    expect(box(page, "mlp")).to_be_visible()
    expect(details).to_be_hidden()


def test_hovering_lights_edges(visit, vit):
    page = visit(vit)
    box(page, "mlp").hover()
    expect(page.locator(".ox-lit")).to_have_count(2)
    page.mouse.move(0, 0)
    expect(page.locator(".ox-lit")).to_have_count(0)


def test_finding_a_node_inside_closed_boxes(visit, vit):
    page = visit(vit)
    page.get_by_role("searchbox").fill("node_GELU")
    expect(page.get_by_role("status")).to_have_text("12 matches")
    page.get_by_role("button", name="node_gelu_7").click()
    expect(page.locator(".ox-chosen")).to_contain_text("Gelu")
    expect(page.get_by_role("dialog")).to_contain_text("gelu_7 float32")


def test_zoom_pan_and_the_page_still_scrolls(visit, vit):
    page = visit(vit)
    home = view_box(page)
    page.get_by_role("button", name="Zoom in").click()
    zoomed = view_box(page)
    assert zoomed[2] < home[2]
    box(page, "attention").hover()
    page.mouse.down()
    page.mouse.move(500, 200, steps=4)
    page.mouse.up()
    panned = view_box(page)
    assert (panned[2:], panned[:2] != zoomed[:2]) == (zoomed[2:], True)
    expect(page.locator(".ox-crumbs")).to_be_empty()  # a drag is no click
    page.mouse.wheel(0, 200)
    page.wait_for_function("scrollY > 0")
    assert view_box(page) == panned
    page.get_by_role("button", name="Fit").click()
    assert view_box(page) == home


def test_full_screen_and_download(visit, vit, download):
    page = visit(vit)
    page.get_by_role("button", name="Full screen").click()
    page.wait_for_function("document.fullscreenElement?.matches('.ox-figure')")
    name, file = download(page)
    assert name == "vit.svg"
    saved = ElementTree.parse(file).getroot()
    drawn = ElementTree.fromstring(draw(VIT, depth=2, layers=False).svg)
    assert list(saved.itertext()) == list(drawn.itertext())


def test_keyboard(visit, vit):
    page = visit(vit)
    focused, press = page.locator(":focus"), page.keyboard.press
    for _ in range(8):  # the search field, six buttons, the figure
        press("Tab")
    expect(focused).to_contain_text("image")
    resting = box(page, "Conv").locator("rect").evaluate("e => getComputedStyle(e).strokeWidth")
    press("ArrowDown")
    assert focused.locator("rect").evaluate("e => getComputedStyle(e).strokeWidth") != resting
    for _ in range(5):
        press("ArrowDown")
    press("Enter")
    for _ in range(20):
        if "ox-is-op" not in focused.get_attribute("class"):
            press("ArrowDown")
    press("Space")
    expect(page.get_by_role("dialog")).to_contain_text("Inputs")
    press("Escape")
    press("Escape")
    expect(focused).to_contain_text("attention")
    home = view_box(page)
    press("+")
    zoomed = view_box(page)
    press("Shift+ArrowDown")
    assert home != zoomed != view_box(page)
    press("/")
    page.keyboard.type("Softmax")
    press("ArrowDown")
    press("Enter")
    expect(page.get_by_role("dialog", name="Softmax")).to_be_focused()


@pytest.mark.emulates
def test_touch(visit, vit):
    page = visit(vit, 375, has_touch=True, is_mobile=True)
    session = page.context.new_cdp_session(page)

    def gesture(*steps):
        for number, fingers in enumerate((*steps, ())):
            kind = "touchEnd" if not fingers else "touchMove" if number else "touchStart"
            session.send(
                "Input.dispatchTouchEvent",
                {"type": kind, "touchPoints": [{"x": x, "y": y} for x, y in fingers]},
            )

    box(page, "attention").tap()
    expect(page.locator(".ox-crumbs")).to_contain_text("attention")
    home = view_box(page)
    gesture(*([(180 - gap, 300), (180 + gap, 300)] for gap in range(20, 100, 20)))
    assert view_box(page)[2] < home[2]
    top, zoomed = page.evaluate("scrollY"), view_box(page)
    gesture(*([(180, y)] for y in range(400, 100, -30)))
    assert (page.evaluate("scrollY"), view_box(page)[1] > zoomed[1]) == (top, True)
    page.get_by_role("button", name="Fit").click()  # a tap would only end the swipe's momentum
    assert view_box(page) == home
    gesture(*([(180, y)] for y in range(400, 100, -30)))
    page.wait_for_function(f"scrollY > {top}")


def test_controls_are_quiet(visit, vit, page_of):
    expect(visit(vit).locator(".ox-tools")).to_have_css("opacity", "0")
    small = page_of(parse(AFFINE))
    box(small, "Relu").click()
    expect(small.get_by_role("dialog")).to_contain_text("Outputs")
    expect(small.locator(".ox-tools")).to_be_hidden()


@pytest.mark.emulates
def test_complete_without_javascript(visit, vit):
    page = visit(vit, java_script_enabled=False)
    expect(page.get_by_role("img", name=re.compile("354 nodes"))).to_contain_text("attention")


def test_names_stay_text(page_of):
    page = page_of(hostile(), names=True, depth="all")
    box(page, "img src").click()
    for operator in page.locator(".ox-is-op").all():
        operator.dispatch_event("click")
    expect(page.get_by_role("dialog")).to_contain_text(HOSTILE[-2])
    page.locator(".ox-bar-top").evaluate("bar => bar.hidden = false")
    page.get_by_role("searchbox").fill("<")
    expect(page.locator(".ox-hits")).to_contain_text(HOSTILE[1])
    assert page.locator("img").count() == 0


def test_a_node_past_the_budget_is_shown_among_its_neighbours(page_of):
    nodes = [
        helper.make_node(f"Op{i}", [f"v{i}"], [f"v{i + 1}"], f"/m{i // 2}/n") for i in range(2100)
    ]
    page = page_of(model_of(nodes, ["v0"], ["v2100"]), depth=1)
    page.locator(".ox-is-group").last.dispatch_event("click")
    expect(page.locator(".ox-box")).to_have_text(
        [re.compile(f"^Op{n}") for n in (2097, 2098, 2099)]
    )


def test_two_figures_in_a_notebook(visit, tmp_path):
    (tmp_path / "cells.html").write_text(
        '<meta charset="utf-8">' + draw(VIT)._repr_html_() * 2, "utf-8"
    )
    page = visit(tmp_path / "cells.html")
    page.locator(".ox-box", has_text="patches").last.click()
    expect(page.locator(".ox-crumbs")).to_have_text(["", "ModelConv 16×16 + Add positions"])
    assert "?" not in page.url
