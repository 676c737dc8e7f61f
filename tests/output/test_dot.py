"""`neato -n2` keeps the arrangement of our DOT source; `arrange: graphviz` leaves it to dot."""

import base64
import re
import subprocess
from xml.etree import ElementTree

import networks
import numpy as np
import pygraphviz
import pytest
from models import CONTROL_FLOW, IRIS, hostile
from PIL import Image

from sphinx_onnx import draw, draw_tree
from sphinx_onnx.cli import main

FIGURES = {
    "bands, tags and an inset": lambda: draw(networks.diffusion(), notes={"A note": "Resize"}),
    "towers": lambda: draw(networks.encoder_decoder()),
    "a row of frames": lambda: draw(CONTROL_FLOW, direction="right"),
    "a tree": lambda: draw_tree(IRIS),
}
PAGE = ".. onnx-dot:: m.onnx\n   :arrange: graphviz\n   :names:\n"


def texts(svg):
    return [text.text.strip() for text in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def our_middles(figure):
    found = {}
    for box in ElementTree.fromstring(figure.svg).iterfind(".//{*}g[@data-id]/{*}rect/.."):
        x, y, w, h = (
            float(box.findall("{*}rect")[-1].get(n)) for n in ("x", "y", "width", "height")
        )
        found[box.get("data-id")] = x + w / 2, -y - h / 2
    return found


@pytest.fixture(params=["system", "embedded"])
def neato(request, program):
    def run(dot, file_format):
        if request.param == "embedded":
            return pygraphviz.AGraph(string=dot).draw(format=file_format, prog="nop2").decode()
        command = [program("neato"), "-n2", f"-T{file_format}"]
        return subprocess.check_output(command, input=dot, encoding="utf-8")

    return run


@pytest.mark.parametrize("name", FIGURES)
def test_neato_leaves_every_box_where_we_put_it(neato, name):
    figure = FIGURES[name]()
    ours, kept = our_middles(figure), pygraphviz.AGraph(string=neato(figure.dot, "dot"))
    boxes = [node for node in kept.nodes() if node in ours]
    assert set(boxes) >= {box["id"] for box in figure.data["boxes"] if box["kind"] != "frame"}
    shifts = [np.array(box.attr["pos"].split(","), float) - ours[box] for box in boxes]
    assert np.ptp(shifts, axis=0).max() < 1


def test_neato_shows_bands_skips_tags_keys_and_insets(neato):
    figure = FIGURES["bands, tags and an inset"]()
    ours, theirs = texts(figure.svg), texts(neato(figure.dot, "svg"))
    for word in ("full", "1/2", "16×16", "2 skips", "t", "A", "A note", "Tanh"):
        assert theirs.count(word) == ours.count(word) > 0, word


@pytest.mark.parametrize("name", FIGURES)
def test_dot_lays_the_same_source_out_anew_without_a_complaint(program, name):
    figure = FIGURES[name]()
    done = subprocess.run(
        [program("dot"), "-Tsvg"], input=figure.dot, capture_output=True, encoding="utf-8"
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "full" not in texts(done.stdout)  # a band would lie in the wrong place
    assert done.stdout.count('class="edge"') == figure.dot.count(" -> ")


def test_graphviz_draws_every_saved_format(tmp_path, program):
    figure = draw(networks.diffusion(), arrange="graphviz")
    assert "pos=" not in figure.dot
    assert figure.svg.encode() == pygraphviz.AGraph(string=figure.dot).draw(None, "svg", "dot")
    for suffix in ("svg", "png", "pdf", "html"):
        figure.save(tmp_path / f"a.{suffix}")
    assert (tmp_path / "a.svg").read_text("utf-8") == figure.svg
    size = np.array(re.search(r'width="(\d+)pt" height="(\d+)pt"', figure.svg).groups(), float)
    assert np.allclose(Image.open(tmp_path / "a.png").size, size * 192 / 72, atol=4)
    about = subprocess.check_output([program("pdfinfo"), tmp_path / "a.pdf"], text=True)
    assert np.allclose(
        np.array(re.search(r"([\d.]+) x ([\d.]+) pts", about).groups(), float), size, atol=2
    )
    for page in ((tmp_path / "a.html").read_text("utf-8"), figure._repr_html_()):
        assert "<script" not in page
        assert base64.b64decode(re.search('base64,([^"]+)', page)[1]).decode() == figure.svg
        assert 'alt="ONNX graph' in page


def test_graphviz_follows_theme_and_fit():
    svg = draw(networks.diffusion(), arrange="graphviz", theme="dark", fit="400x200").svg
    root = ElementTree.fromstring(svg)
    assert root.find(".//{*}polygon").get("fill") == "#16181b"
    assert float(root.get("height").removesuffix("pt")) <= 150


@pytest.mark.parametrize(
    ("builder", "suffix"), [("html", "svg"), ("epub", "svg"), ("latex", "pdf"), ("texinfo", "png")]
)
def test_every_builder_gets_graphviz_s_image_and_names_stay_text(project, builder, suffix):
    project.write("m.onnx", hostile())
    project.page(PAGE)
    folder = project.build_with_any_fonts(builder).folder
    (image,) = (p for p in folder.glob(f"**/*.{suffix}") if len(p.stem) == 64)
    draw(hostile(), arrange="graphviz", names=True).save(saved := project.root / f"a.{suffix}")
    assert image.read_bytes() == saved.read_bytes()
    if suffix == "svg":
        assert {"</script>", "<img src=x onerror=alert(1)>"} <= {*texts(image.read_bytes())}
        page = next(folder.glob("index.*html")).read_text("utf-8")
        assert image.name in page
        assert "sphinx-onnx.js" not in page
        assert "<img src=x" not in page


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("onnx_layout_timeout = 0.001", "ran for more"),
        ("onnx_dot_command = 'no-dot'", "cannot be run"),
    ],
)
def test_if_graphviz_fails_a_page_has_the_column_and_one_warning(project, setting, cause):
    project.configure(setting)
    project.write("m.onnx", hostile())
    project.page(PAGE)
    html, latex = project.build(), project.build("latex")
    for build in (html, latex):
        assert [cause in w and "[onnx.layout]" in w for w in build.warnings] == [True]
    (image,) = html.folder.glob("_images/*.svg")
    assert image.read_text("utf-8") == draw(hostile(), arrange="column", names=True).svg
    assert project.build_cleanly("text").text.count("Neg") > 1


def test_the_command_starts_graphviz_only_for_a_picture(tmp_path, capsys):
    words = ["dot", str(CONTROL_FLOW), "--arrange", "graphviz", "--dot-command", "no-dot", "-o"]
    assert main([*words, str(tmp_path / "a.dot")]) == 0
    assert capsys.readouterr().err == ""
    assert main([*words, str(tmp_path / "a.svg")]) == 0
    assert capsys.readouterr().err.count("--dot-command") == 1
    assert 'class="ox-svg"' in (tmp_path / "a.svg").read_text("utf-8")
