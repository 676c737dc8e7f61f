"""Links from prose, followed in a browser."""

import functools
import http.server
import threading

import pytest
from models import VIT
from playwright.sync_api import expect
from projects import Project

FIGURE = (
    "Words.\n\n" * 40
    + """.. onnx-dot:: /vit.onnx
   :name: net
   :groups: Front = patches .. layers.1
   :collapse: Front
   :titles: Mixer = layer:attention

:onnx-node:`here <net Front>`
"""
)
PROSE = """
:onnx-node:`group <net Front>`, :onnx-node:`late <net layers.7.mlp>`,
:onnx-node:`one <net node_softmax_1>`

.. toctree::

   deep/figure
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("links") / "docs")
    project.write("vit.onnx", VIT)
    project.page(PROSE)
    project.page(FIGURE, "deep/figure")
    return project.build_cleanly().folder


@pytest.fixture(params=["disk", "http"])
def address(request, folder):
    if request.param == "disk":
        yield (folder / "index.html").as_uri()
        return
    (folder / "favicon.ico").touch()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_links_open_the_figure_at_their_nodes(visit, address):
    page = visit(address)
    for link, title in (("group", "Front"), ("late", "MLP"), ("one", "Softmax")):
        page.goto(address)
        page.get_by_role("link", name=link, exact=True).click()
        expect(page.locator(".ox-found")).to_contain_text(title)
        expect(page.locator(".ox-found")).to_be_in_viewport()
        if link == "late":
            expect(page.locator(".ox-crumbs select")).to_have_value("6 of 10")
    expect(page.locator(".ox-crumbs")).to_contain_text("Front")
    expect(page.locator(".ox-crumbs")).to_contain_text("Mixer (Self-attention)")
    page.get_by_role("link", name="here").click()
    expect(page.locator(".ox-found")).to_contain_text("Front")


def test_without_javascript_a_link_is_a_reference(visit, folder):
    page = visit(folder / "index.html", java_script_enabled=False)
    page.get_by_role("link", name="group", exact=True).click()
    expect(page.locator(".ox-svg")).to_be_in_viewport()
