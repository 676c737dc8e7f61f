"""A reader finds things, follows tensors, keeps a place and passes it on."""

import re

import onnx
import pytest
from models import CONTROL_FLOW, IRIS, VIT, stack
from playwright.sync_api import expect
from projects import Project
from skl2onnx import to_onnx
from sklearn.datasets import load_digits
from sklearn.tree import DecisionTreeClassifier

from sphinx_onnx import draw, draw_tree

PROSE = "\n\n".join(["Some words."] * 25)
PAGE = f"""
`Down <below_>`_

.. onnx-dot:: vit.onnx
   :name: first

.. note::

   .. onnx-dot:: vit.onnx
      :width: 300px

{PROSE}

.. _below:

Below
-----

{PROSE}
"""
# Search for each node by its number, and report what the figure and the card then show.
VISIT_ALL = """(refs) => refs.map((ref) => {
  const field = document.querySelector(".ox-tools input");
  field.value = `%${ref}`;
  field.dispatchEvent(new Event("input"));
  document.querySelector(".ox-hits button").click();
  const card = document.querySelector(".ox-details");
  return [card.textContent, !!document.querySelector(".ox-chosen")];
})"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("following") / "docs")
    project.configure("html_theme = 'furo'\nhtml_theme_options = {'navigation_with_keys': True}")
    project.write("vit.onnx", VIT)
    project.page(PAGE + "\n.. toctree::\n\n   next\n")
    project.page("The end.", "next")
    return project.build_cleanly().folder / "index.html"


@pytest.fixture
def saved(tmp_path):
    def save(figure):
        figure.save(tmp_path / "figure.html")
        return tmp_path / "figure.html"

    return save


def box(page, text, figure=0):
    return page.locator(".ox-figure").nth(figure).locator(".ox-box", has_text=text).first


def find(page, query):
    page.locator(".ox-tools input").first.fill(query)
    page.keyboard.press("Enter")


def card(page):
    return page.get_by_role("dialog")


def crumbs(page):
    return page.locator(".ox-crumbs > :not(select)").all_text_contents()


def walk(graph, functions, prefix=""):
    for index, node in enumerate(graph.node):
        yield f"{prefix}{index}", node
        inner = [(a.name, a.g) for a in node.attribute if a.HasField("g")]
        for name, body in inner + [("function", f) for f in functions if f.name == node.op_type]:
            yield from walk(body, functions, f"{prefix}{index}/{name}/")


def test_every_node_is_reached(visit, saved):
    model, layers = onnx.parser.parse_model(CONTROL_FLOW.read_text()), stack(9)
    for part in ("node", "input", "output", "initializer"):
        getattr(model.graph, part).extend(
            getattr(onnx.compose.add_prefix(layers, "s_").graph, part)
        )
    model.graph.node.append(onnx.helper.make_node("Shape", ["s_x"], ["unused_shape"]))
    nodes = dict(walk(model.graph, model.functions))
    seen = visit(saved(draw(model))).evaluate(VISIT_ALL, list(nodes))
    for (ref, node), (text, is_chosen) in zip(nodes.items(), seen):
        assert is_chosen, ref
        assert all(word in text for word in (node.op_type, f"node {ref})", *node.output)), ref


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("softmax_3", "softmax_3 value"),
        ("layers.3.mlp", "layers.3.mlp module"),
        ("self-attention", "Self-att"),
        ("layers 3", "layers.3 module"),
    ],
)
def test_an_exact_match_comes_first(visit, site, query, first):
    page = visit(site)
    page.get_by_role("searchbox").first.fill(query)
    expect(page.locator(".ox-hits button").first).to_contain_text(first)


@pytest.mark.parametrize("query", ["layers.4 softmax", "gelu layers.4", "layers.4 self-attention"])
def test_words_combine_across_module_layer_and_operator(visit, site, query):
    page = visit(site)
    find(page, query)
    expect(page.locator(".ox-crumbs select").first).to_have_value("5 of 12")


def test_no_two_results_look_alike(visit, site):
    page = visit(site)
    for query in ("norm", "linear", "layers.4 a"):
        page.get_by_role("searchbox").first.fill(query)
        rows = page.locator(".ox-hits button").all_text_contents()
        assert len(set(rows)) == len(rows) > 2


def test_a_tensor_card_follows_the_round_and_outlasts_full_screen(visit, site):
    page = visit(site)
    find(page, "node_softmax_7")
    source = page.locator(".ox-chosen").get_attribute("data-id")
    page.locator(f'.ox-edge[data-from="{source}"] .ox-grip').first.dispatch_event("click")
    page.locator(".ox-crumbs select").first.select_option("3 of 12")
    expect(card(page)).to_contain_text("softmax_2 float32")
    page.get_by_role("button", name="Full screen").first.click()
    page.wait_for_function("document.fullscreenElement")
    card(page).get_by_role("button", name="MatMul").click()
    expect(page.get_by_role("dialog", name="MatMul")).to_be_visible()


def test_back_gives_the_focus_to_the_box_that_was_opened(visit, site):
    page = visit(site)
    box(page, "MLP").click()
    page.go_back()
    expect(box(page, "MLP")).to_be_focused()


def test_all_results_can_be_reached(visit, site):
    page = visit(site)
    page.get_by_role("searchbox").first.fill("node_")
    while (more := page.get_by_role("button", name="Show more")).count():
        more.click()
    count = int(page.get_by_role("status").text_content().split()[0])
    assert page.locator(".ox-hits button").count() == count > 300


def test_the_reader_stays_in_a_round_and_follows_a_tensor(visit, site):
    nodes = onnx.load(VIT, load_external_data=False).graph.node
    makers = {name: node for node in nodes for name in node.output}
    page = visit(site)
    find(page, "node_softmax_7")
    expect(page.locator(".ox-crumbs select").first).to_have_value("8 of 12")
    node = makers["softmax_7"]
    entering = page.locator(".ox-figure").first.locator(".ox-is-input text").first.text_content()
    assert (
        13 < [n.output[0] for n in nodes if n.op_type == "LayerNormalization"].index(entering) < 16
    )
    for _ in range(12):  # out of the layer's box, and into earlier rounds
        card(page).get_by_role("button", name=node.input[0], exact=True).click()
        node = makers[node.input[0]]
        expect(card(page)).to_contain_text(node.name)
    layer = int(re.search(r"layers\.(\d+)", str(node.metadata_props))[1])
    expect(page.locator(".ox-crumbs select").first).to_have_value(f"{layer + 1} of 12")
    find(page, "node_softmax_7")
    box(page, "MatMul").click()
    expect(page.locator(".ox-crumbs select").first).to_have_value("8 of 12")


def test_an_edge_shows_its_tensor(visit, site):
    page = visit(site)
    find(page, "node_softmax_7")
    source = page.locator(".ox-chosen").get_attribute("data-id")
    page.locator(f'.ox-edge[data-from="{source}"] .ox-grip').first.dispatch_event("click")
    expect(card(page)).to_contain_text("softmax_7 float32[1, 6, 196, 196]")
    card(page).get_by_role("button", name="MatMul").click()
    expect(page.get_by_role("dialog", name="MatMul")).to_be_visible()


def test_history_with_two_figures_and_an_anchor(visit, site):
    page = visit(site)
    box(page, "Self-attention").click()
    one = crumbs(page)
    box(page, "MLP", 1).click()
    both = crumbs(page)
    assert one[-1] == "Self-attention"
    assert both[-1].startswith("MLP")
    page.get_by_role("link", name="Down").click()
    expect(page.get_by_role("heading", name="Below")).to_be_in_viewport()
    for step, expected in (
        ("reload", both),
        ("back", both),
        ("back", one),
        ("back", []),
        ("forward", one),
    ):
        page.reload() if step == "reload" else page.evaluate(f"history.{step}()")
        expect(page.locator(".ox-crumbs > :not(select)")).to_have_text(expected)


def test_a_link_opens_the_same_place(visit, site):
    page = visit(site, permissions=["clipboard-read", "clipboard-write"])
    find(page, "node_softmax_7")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Copy link").first.click()
    other = visit(page.evaluate("navigator.clipboard.readText()"))
    assert crumbs(other) == crumbs(page) != []
    expect(other.locator(".ox-crumbs select").first).to_have_value("8 of 12")


@pytest.mark.parametrize(
    ("fields", "shown", "is_exact"),
    [
        ("node=node_softmax_7", "softmax_7 float32", True),
        ("value=softmax_7", "softmax_7 float32", True),
        ("node=node_softmax_7_renamed", "softmax_7 float32", False),
        ("node=%25%25%25&onnx1.first.from=&onnx1.first.level=x", "Self-attention", False),
    ],
)
def test_links_of_format_1(visit, site, fields, shown, is_exact):
    figure = visit(f"{site.as_uri()}?onnx1.first.{fields}").locator(".ox-figure").first
    expect(figure).to_contain_text(shown, use_inner_text=True)
    assert ("nearest place" not in figure.locator(".ox-notice").text_content()) == is_exact


def test_the_page_stays_where_it_is(visit, site):
    page = visit(site)
    page.set_viewport_size({"width": 1100, "height": 420})
    target = box(page, "MLP", 1)
    target.evaluate("box => box.firstChild.scrollIntoView({block: 'center', behavior: 'instant'})")
    places = "[scrollY, document.querySelector('#below').getBoundingClientRect().top]"
    scrolled, below = page.evaluate(places)
    seen = target.bounding_box()
    page.mouse.click(seen["x"] + 10, seen["y"] + 10)  # a locator's click may scroll by itself
    assert "MLP" in crumbs(page)[-1]
    assert page.evaluate(places)[0] == scrolled
    assert below <= page.evaluate(places)[1] < below + 100  # the inside may be a little taller
    second = page.locator(".ox-figure").nth(1)
    expect(second.locator(".ox-is-input").first).to_be_in_viewport()
    expect(second.get_by_role("button", name="Zoom in")).to_be_in_viewport()
    assert second.locator(".ox-svg").bounding_box()["width"] == 300


@pytest.mark.parametrize("width", [375, 1100])
def test_the_card_is_whole_and_covers_nothing_chosen(visit, site, width):
    page = visit(site, width)
    box(page, "Self-attention", 1).click()
    box(page, "Softmax", 1).click()
    a, b = card(page).bounding_box(), page.locator(".ox-chosen").bounding_box()
    sides = (("x", "width"), ("y", "height"))
    assert any(a[p] >= b[p] + b[s] or b[p] >= a[p] + a[s] for p, s in sides)
    expect(card(page)).to_be_in_viewport(ratio=1)
    page.keyboard.press("ArrowRight")
    page.wait_for_timeout(200)
    assert "index.html" in page.url


def test_full_screen_does_not_shrink_and_a_download_names_the_part(visit, site, download):
    page = visit(site)
    page.set_viewport_size({"width": 1100, "height": 420})
    scale = "document.querySelector('.ox-svg').getScreenCTM().a"
    before = page.evaluate(scale)
    page.get_by_role("button", name="Full screen").first.click()
    page.wait_for_function("document.fullscreenElement")
    assert page.evaluate(scale) >= before - 0.01
    box(page, "Self-attention").click()
    name, _ = download(page)
    assert re.fullmatch(r"vit-.*Self-attention\.svg", name)


def test_a_cut_part_of_a_tree_opens(visit, saved):
    x, y = load_digits(return_X_y=True)
    page = visit(
        saved(
            draw_tree(to_onnx(DecisionTreeClassifier(random_state=0).fit(x, y), x[:1].astype("f")))
        )
    )
    part = page.locator(".ox-is-group").last
    title = part.locator("text").first.text_content()
    part.click()
    assert crumbs(page) == crumbs(visit(page.url)) == ["Model", title]
    assert page.locator(".ox-is-output").count() > 1
    expect(visit(saved(draw_tree(IRIS))).locator(".ox-live")).to_be_visible()
