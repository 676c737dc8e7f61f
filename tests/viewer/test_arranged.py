"""Figures with bands, towers, tags and insets, in a browser."""

import json
from pathlib import Path
from xml.etree import ElementTree

import networks
import onnx
import pytest
from claims.builder import Builder
from models import EXAMPLES
from networks import conv, conv_relu, finished, named_input
from playwright.sync_api import expect
from tensor_truth import Check

from sphinx_onnx import draw


@pytest.fixture(scope="module")
def u_net(tmp_path_factory):
    figure = draw(networks.diffusion())
    figure.save(path := tmp_path_factory.mktemp("arranged") / "figure.html")
    return path, figure.data


def box(page, name):
    return page.locator(f'.ox-box[data-id="{name}"]')


def lit_boxes(page):
    return set(page.locator(".ox-box.ox-lit").evaluate_all("all => all.map((e) => e.dataset.id)"))


def ends_of_tags(data):
    return {edge[end] for edge in data["edges"] if "tag" in edge for end in ("from", "to")}


def card_tensors(page):
    headings = page.get_by_role("dialog").locator(".ox-section").all_text_contents()
    return {heading.split()[0] for heading in headings}


def passing(model, source, target):
    """Return the values that the nodes of one box of `Figure.data` give those of another."""
    made, read = ([model.graph.node[int(ref)] for ref in b["nodes"]] for b in (source, target))
    given = {*source["values"], *(name for node in made for name in node.output)}
    return given & {*target["values"], *(name for node in read for name in node.input)}


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (networks.diffusion, {"insets": "no"}),
        (networks.feature_pyramid, {"arrange": "scales", "insets": "no"}),
        (networks.encoder_decoder, {"arrange": "towers"}),
    ],
)
def test_every_edge_and_tag_gives_the_tensors_of_the_file(page_of, make, options):
    model = make()
    check = Check(page_of(model, **options), model)
    assert check.faults == []
    assert check.counts["exact edge"] > 40


def test_the_edges_of_an_inset_give_the_tensors_of_its_block(visit, u_net):
    page, (inset,), model = visit(u_net[0]), u_net[1]["insets"], networks.diffusion()
    boxes = {each["id"]: each for each in inset["boxes"]}
    assert len(inset["edges"]) > 5
    for edge in inset["edges"]:
        line = page.locator(f'.ox-edge[data-from="{edge["from"]}"][data-to="{edge["to"]}"]')
        line.dispatch_event("click")
        assert card_tensors(page) == passing(model, boxes[edge["from"]], boxes[edge["to"]])
        page.keyboard.press("Escape")


def test_every_box_of_an_inset_opens_and_leads_back(visit, u_net):
    page, (inset,) = visit(u_net[0]), u_net[1]["insets"]
    assert {"op", "group", "input", "output"} == {each["kind"] for each in inset["boxes"]}
    for each in inset["boxes"]:
        box(page, each["id"]).click()
        if each["kind"] == "group":
            expect(page.locator(".ox-crumbs")).to_contain_text(f"{inset['title']}{each['title']}")
            page.locator(".ox-is-op").first.click()
        said = f"node {each['nodes'][0]})" if each["nodes"] else each["values"][0]
        expect(page.get_by_role("dialog")).to_contain_text(said)
        for _ in range(1 + (each["kind"] == "group")):
            page.keyboard.press("Escape")
        expect(box(page, each["id"])).to_be_focused()


def test_a_node_of_an_inset_has_its_home_in_the_figure(visit, u_net):
    page, data = visit(u_net[0]), u_net[1]
    copy = next(each for each in data["insets"][0]["boxes"] if each["kind"] == "op")
    (ref,) = copy["nodes"]
    home = next(each for each in data["boxes"] if ref in each["nodes"])
    box(page, copy["id"]).click()
    page.reload()
    expect(page.get_by_role("dialog")).to_contain_text(f"node {ref})")
    page.locator(".ox-crumbs").get_by_role("button", name="Model").click()
    expect(box(page, home["id"])).to_be_focused()


def test_a_repeat_in_an_inset_has_its_rounds(page_of):
    g = Builder(0)
    x = conv(g, named_input(g, "image", 1, 3, 32, 32), 3, 4)
    for _ in range(3):
        branch = x
        for _ in range(3):
            branch = conv_relu(g, branch, 4, 4)
        x = g.MaxPool(g.Add(x, branch), kernel_shape=[2, 2], strides=[2, 2])
    page = page_of(finished(g, y=x), layers=True, depth=0, insets="Add")
    inside = page.locator('.ox-box[data-id^="i0n"]', has_text="Conv").last
    inside.click()
    page.locator(".ox-is-op", has_text="Relu").click()
    expect(page.get_by_role("dialog").locator("option")).to_have_count(3)
    page.locator(".ox-crumbs select").select_option(index=2)
    expect(page.get_by_role("dialog").locator("option:checked")).to_have_text("(node 6)")


def test_a_tag_lights_its_source_and_readers(visit, u_net):
    page, ends = visit(u_net[0]), ends_of_tags(u_net[1])
    tags, letter = page.locator(".ox-is-tag"), page.locator("g[data-tag]:not(.ox-edge, .ox-box)")
    for part in (tags.first, letter):
        part.hover()
        assert {name for name in lit_boxes(page) if not name.startswith("i0")} == ends
        expect(page.locator(".ox-is-tag.ox-lit")).to_have_count(tags.count())
        page.mouse.move(0, 0)
        assert lit_boxes(page) == set()
    letter.click()
    assert card_tensors(page) == {networks.diffusion().graph.node[2].output[0]}


def test_the_keyboard_reaches_a_tag_and_its_card(visit, u_net):
    page, data, model = visit(u_net[0]), u_net[1], networks.diffusion()
    edge = next(edge for edge in data["edges"] if "tag" in edge)
    source, reader = (next(b for b in data["boxes"] if b["id"] == edge[e]) for e in ("from", "to"))
    box(page, reader["id"]).focus()
    assert lit_boxes(page) == {source["id"]}
    page.keyboard.press("ArrowDown")
    expect(page.locator(f'.ox-key[data-of="{reader["id"]}"]')).to_be_focused()
    page.keyboard.press("ArrowDown")
    tag = page.locator(f'.ox-is-tag[data-to="{reader["id"]}"]')
    expect(tag).to_be_focused()
    expect(tag).to_have_accessible_name(f"t: from {source['title']}")
    assert lit_boxes(page) >= ends_of_tags(data)
    page.keyboard.press("Enter")
    assert card_tensors(page) == passing(model, source, reader)
    assert lit_boxes(page) >= ends_of_tags(data)
    page.keyboard.press("Escape")
    expect(tag).to_be_focused()


@pytest.mark.parametrize("way", [pytest.param("tap", marks=pytest.mark.emulates), "keyboard"])
def test_a_key_leads_to_its_inset(visit, u_net, way):
    page = visit(u_net[0], 375, has_touch=True, is_mobile=True)
    page.set_viewport_size({"width": 375, "height": 300})
    key, frame = page.locator(".ox-key").first, page.locator('[data-inset="A"]')
    key.focus()
    expect(frame).not_to_be_in_viewport()
    assert lit_boxes(page) == {"insetA", *(b["id"] for b in u_net[1]["boxes"] if "keys" in b)}
    key.tap() if way == "tap" else page.keyboard.press("Enter")
    expect(page.locator(".ox-found")).to_have_attribute("data-inset", "A")
    expect(page.locator('.ox-box[data-id^="i0n"]:focus')).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_a_download_is_the_figure_whatever_is_lit(visit, u_net, download):
    page = visit(u_net[0])
    page.locator(".ox-is-tag").first.click()
    _, file = download(page)
    saved, drawn = ElementTree.parse(file).getroot(), draw(networks.diffusion())
    parts = [
        [(part.tag, part.attrib, part.text) for part in root.iterfind(".//*")]
        for root in (saved, ElementTree.fromstring(drawn.svg))
    ]
    assert parts[0] == parts[1]


# Addresses that the viewer of commit 02b36e8 gave for insides, each with the nodes that it showed.
RELEASED = json.loads((Path(__file__).parent / "released_links.json").read_text(encoding="utf-8"))
# Go to an address, and give the alt text of the picture and the boxes that are marked.
FOLLOW = """(query) => {
  history.pushState(null, "", query);
  dispatchEvent(new PopStateEvent("popstate"));
  const ids = (selector) => [...document.querySelectorAll(selector)].map((box) => box.dataset.id);
  return [document.querySelector(".ox-svg").getAttribute("aria-label"), ids(".ox-found")];
}"""


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_link_opens_the_nearest_picture_with_its_nodes(visit, tmp_path, name):
    path = EXAMPLES / f"{name}.onnx"
    if hasattr(networks, name):
        onnx.save(getattr(networks, name)(), path := tmp_path / f"{name}.onnx")
    draw(path).save(tmp_path / "figure.html")
    page = visit(tmp_path / "figure.html")
    data = json.loads(page.locator(".ox-figure script").text_content())
    views, nodes = data["views"], data["nodes"]

    def holders(ref):
        """Return the id of the node's box in each view around it, from the figure in."""
        row = nodes["ref"].index(ref)
        view, position, found = nodes["view"][row], nodes["box"][row], []
        while view >= 0:
            found.insert(0, (view, views[view]["boxes"][position][0]))
            view, position = views[view].get("parent", -1), views[view].get("box")
        return dict(found)

    for query, refs in RELEASED[name].items():
        held = list(filter(None, map(holders, refs.split())))
        *_, nearest = (view for view in held[0] if all(view in each for each in held))
        alt, marked = page.evaluate(FOLLOW, query)
        assert page.locator(".ox-notice").text_content() == ""
        if nearest:
            svg = ElementTree.fromstring(data["strings"][views[nearest]["svg"]])
            assert alt == svg.get("aria-label"), query
        else:
            assert alt.startswith("ONNX graph"), query
            assert marked, query
        assert set(marked) <= {each[nearest] for each in held}, query
