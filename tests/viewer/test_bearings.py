"""A reader can see where they are, and find things by where they are."""

import functools
import http.server
import re
import threading

import networks
import pytest
from models import CONTROL_FLOW, EXAMPLES, VIT, model_of, parse, stack, value
from onnx import helper
from playwright.sync_api import expect
from projects import Project
from skl2onnx import to_onnx
from sklearn.datasets import load_digits
from sklearn.tree import DecisionTreeClassifier

from sphinx_onnx import draw, draw_tree

# Whether each is whole in the window, with nothing over its middle.
IN_SIGHT = """(all) => all.map((each) => {
  const { left, right, top, bottom } = each.getBoundingClientRect();
  const above = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
  return left >= 0 && right <= innerWidth && each.contains(above);
})"""
PAGE = """
    An ocelot comes before the figure.

    .. onnx-dot:: vit.onnx
       :depth: 2
       :layers: no

    A quokka comes after it.

    .. onnx-diff:: cnn.onnx unet.onnx
       :view: text
"""


@pytest.fixture(scope="module")
def themed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("bearings") / "docs")
    for name in ("vit.onnx", "cnn.onnx", "unet.onnx"):
        project.write(name, EXAMPLES / name)
    project.configure("html_context = {'default_mode': 'auto'}")
    project.page(PAGE)
    return lambda theme: project.build_cleanly("html", f"-Dhtml_theme={theme}").folder


def hits(page, query):
    page.locator(".ox-bar-top").first.evaluate("bar => bar.hidden = false")
    page.locator(".ox-tools input").first.fill(query)
    return page.locator(".ox-hits button:has(strong)")


def test_a_branch_narrows_a_search_and_is_in_the_breadcrumb(page_of):
    page = page_of(CONTROL_FLOW)
    branches = hits(page, "e").all_inner_texts()
    op = next(text.split()[0] for text in branches if "else_branch" in text and "node" in text)
    found = hits(page, f"else_branch {op}").all_inner_texts()
    assert found
    assert all("else_branch" in text for text in found)
    text = """g (bool c, float[2] x) => (float[2] y) { y = If(c) <
        then_branch = a () => (float[2] t) { t = Relu(x) },
        else_branch = b () => (float[2] e) { s = Shape(x) e = Reshape(x, s) }> }"""
    page = page_of(parse(text), plumbing="hide")
    hits(page, "Shape").first.click()
    expect(page.locator(".ox-crumbs")).to_have_text("Modelelse_branchShape")
    expect(hits(page, "t").first).to_have_text(re.compile("^t output.*then_branch$"))


def test_a_family_is_found_by_the_name_that_it_prints(page_of):
    names = [f"present.{k}.{part}" for k in range(12) for part in ("key", "value")]
    nodes = [helper.make_node("Relu", ["x"], [name]) for name in names]
    page = page_of(model_of(nodes, ["x"], list(map(value, names))))
    printed = page.locator(".ox-is-output text").first.text_content()
    assert printed.startswith("present.0–11")
    hits(page, printed).first.click()
    expect(page.get_by_role("dialog")).to_contain_text("present.0.key")


def test_a_node_that_no_picture_draws_keeps_its_round_and_its_closed_card(page_of, visit):
    def with_shape(layer, nodes):
        nodes.insert(2, helper.make_node("Shape", [f"b{layer}"], [f"s{layer}"]))
        nodes.insert(3, helper.make_node("Reshape", [f"b{layer}", f"s{layer}"], [f"r{layer}"]))
        nodes[4].input[1] = f"r{layer}"

    page = page_of(stack(9, with_shape))
    hits(page, "layers.4 shape").first.click()
    expect(page.locator(".ox-crumbs")).to_have_text("ModelShape")
    page.keyboard.press("Escape")
    other = visit(page.evaluate("location.href"))
    expect(other.locator(".ox-crumbs")).to_have_text("ModelShape")
    expect(other.get_by_role("dialog")).to_be_hidden()
    page.keyboard.press("Escape")
    expect(page.locator(".ox-crumbs select")).to_have_value("5 of 9")


def test_a_download_is_named_by_its_round(page_of, download):
    page = page_of(VIT)
    hits(page, "node_softmax_4").first.click()
    name, _ = download(page)
    assert name == "vit-5-of-12-Self-attention.svg"


def test_a_card_has_the_measured_value_of_its_own_round(page_of):
    overlay = {f"/layers.{k}/MatMul": k + 1 for k in range(9)}
    page = page_of(stack(9), overlay=overlay, layers=False)
    hits(page, "/layers.8/MatMul").first.click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile(r"Measured.* 9 \(20\.0%\)"))
    hits(page, "/layers.8/Sub").first.click()
    expect(page.get_by_role("dialog")).not_to_contain_text("Measured")


def test_an_opened_part_of_a_tree_has_the_tests_that_lead_to_it(visit, tmp_path):
    x, y = load_digits(return_X_y=True)
    fitted = DecisionTreeClassifier(random_state=0).fit(x, y)
    draw_tree(to_onnx(fitted, x[:1].astype("f")), max_depth=2).save(tmp_path / "tree.html")
    page, tree, node, expected = visit(tmp_path / "tree.html"), fitted.tree_, 0, []
    for _ in range(2):
        page.locator(".ox-is-group").last.dispatch_event("click")
    for turn in page.evaluate("location.search").rpartition("=0")[2]:
        answer = "true" if turn == "T" else "false"
        expected.append((str(tree.feature[node]), f"{tree.threshold[node]:g}", answer))
        node = (tree.children_left if turn == "T" else tree.children_right)[node]
    heading = " ".join(page.locator(".ox-svg > text").all_text_contents())
    assert re.findall(r"x(\d+) ≤ ([\d.]+) is (true|false)", heading) == expected
    assert len(expected) > 2


@pytest.mark.parametrize("width", [375, 900])
def test_all_of_the_breadcrumb_is_in_sight(themed, visit, width):
    page = visit(themed("furo") / "index.html", width)
    hits(page, "node_softmax_4").first.click()
    page.keyboard.press("Escape")
    for top in (500, 400):  # Furo offers "Back to top" to a reader who scrolls up
        page.evaluate(f"scrollTo({{top: {top}, behavior: 'instant'}})")
        page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    expect(page.locator(".back-to-top")).to_be_in_viewport()
    seen = page.locator(".ox-crumbs > *, .ox-tools input").evaluate_all(IN_SIGHT)
    assert seen == [True] * 5


@pytest.mark.parametrize("direction", ["down", "right"])
def test_on_a_phone_a_wide_picture_opens_on_its_main_path(visit, tmp_path, direction):
    sides = [f"a_side_input_{k}" for k in range(6)]
    nodes = [helper.make_node("Neg", [name], [f"{name}_out"]) for name in sides]
    ops = ["Relu", "Tanh", "Abs", "Exp", "Log", "Sin"]
    nodes += (helper.make_node(op, [f"v{k}"], [f"v{k + 1}"]) for k, op in enumerate(ops))
    model = model_of(nodes, [*sides, "v0"], [*(f"{name}_out" for name in sides), "v6"])
    draw(model, depth="all", direction=direction).save(tmp_path / "wide.html")
    page = visit(tmp_path / "wide.html", 375)
    assert page.locator(".ox-stage").evaluate("e => e.scrollWidth > 1.2 * e.clientWidth")
    assert page.locator(".ox-box", has_text="Relu").evaluate_all(IN_SIGHT) == [True]


def test_a_main_path_that_is_in_sight_keeps_the_title_of_its_frame(visit, tmp_path):
    draw(EXAMPLES / "transformer.onnx").save(tmp_path / "figure.html")
    stage = visit(tmp_path / "figure.html", 300).locator(".ox-stage")
    assert stage.evaluate("e => e.scrollWidth > e.clientWidth")
    assert stage.locator(".ox-title").first.bounding_box()["x"] >= stage.bounding_box()["x"]


@pytest.mark.parametrize("theme", ["furo", "pydata_sphinx_theme", "sphinx_rtd_theme", "alabaster"])
def test_a_text_diff_fits_the_column(themed, visit, theme):
    listing = visit(themed(theme) / "index.html", 1280).locator(".ox-listing")
    assert max(map(len, listing.inner_text().splitlines())) > 80
    assert listing.evaluate("e => e.scrollWidth") <= listing.evaluate("e => e.clientWidth")


def test_the_site_s_search_quotes_no_figure(themed, visit):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=themed("alabaster"))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            page = visit(f"http://127.0.0.1:{server.server_port}/")
            page.evaluate("location.href = 'search.html?q=ocelot'")
            expect(page.locator("p.context")).to_have_text(
                re.compile(r"before the figure\.\s+A quokka comes after it\.\s*$")
            )
        finally:
            server.shutdown()


def test_inside_attention_the_projections_are_named(page_of):
    page = page_of(networks.encoder_decoder())
    hits(page, "Softmax").first.click()
    for role in ("query", "key", "value"):
        expect(page.locator(".ox-is-op", has_text=role)).to_contain_text("MatMul")
