"""The outline that stands in for a figure, and the alt text, tell the figure's architecture."""

import re
from xml.etree import ElementTree

import networks
import pytest
from claims.builder import Builder
from networks import conv, conv_relu, finished, named_input
from projects import Project

from sphinx_onnx import draw, to_text

FIGURES = {
    "u": (networks.diffusion, {}),
    "pyramid": (networks.feature_pyramid, {"arrange": "scales"}),
    "towers": (networks.encoder_decoder, {}),
    "column": (networks.diffusion, {"arrange": "column", "tags": "no"}),
    "tagged": (networks.diffusion, {"arrange": "column", "tags": "sample"}),
}
HEADINGS = {
    "u": [
        "side inputs",
        *("pass 1, down", "at full (32×32)", "at 1/2 (16×16)"),
        *("bottom", "at 1/4 (8×8)"),
        "pass 2, up",
        "at 1/2 (16×16), with 2 skips from pass 1",
        "at full (32×32), with 2 skips from pass 1",
    ],
    "pyramid": [
        *("pass 1, down", "at 1/4 (16×16)", "at 1/8 (8×8)", "at 1/16 (4×4)"),
        *("pass 2, up", "at 1/16 (4×4), from pass 1"),
        "at 1/8 (8×8), with 1 skip from pass 1",
        "at 1/4 (16×16), with 1 skip from pass 1",
        "heads",
        *(f"at {band}, from pass 2" for band in ("1/4 (16×16)", "1/8 (8×8)", "1/16 (4×4)")),
    ],
    "towers": ["tower 1", "tower 2, fed by tower 1"],
    "column": [],
}
HEADING = r"(side inputs|bottom|heads|joined|(?:pass \d|tower \d|at [f1])[^:]*):"


@pytest.fixture(scope="module")
def outlines(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("outlines") / "docs")
    for name, (make, options) in FIGURES.items():
        project.write(f"{name}.onnx", make())
        lines = (f"   :{option}: {value}\n" for option, value in options.items())
        project.page(f".. onnx-dot:: {name}.onnx\n{''.join(lines)}", name)
    project.page(".. toctree::\n   :glob:\n\n   *")
    build = project.build_cleanly("text")
    return {name: build.read(f"{name}.txt") for name in FIGURES}


def alt_text(name):
    make, options = FIGURES[name]
    return ElementTree.fromstring(draw(make(), **options).svg).get("aria-label")


@pytest.mark.parametrize("name", HEADINGS)
def test_both_name_the_passes_bands_skips_and_towers(outlines, name):
    assert re.findall(HEADING, outlines[name]) == HEADINGS[name]
    assert re.findall(HEADING, alt_text(name).lower()) == HEADINGS[name]


@pytest.mark.parametrize("name", ["u", "pyramid"])
def test_an_outline_has_each_layer_once(outlines, name):
    count, rounds = 0, {}
    for margin, line in re.findall("( *)(.+)", outlines[name]):
        rounds = {depth: n for depth, n in rounds.items() if depth < len(margin)}
        if repeat := re.match(r"× (\d+)", line):
            rounds[len(margin)] = int(repeat[1]) * max(rounds.values(), default=1)
        elif not line.endswith(":"):
            count += line.count("Conv ") * max(rounds.values(), default=1)
    assert count == sum(node.op_type == "Conv" for node in FIGURES[name][0]().graph.node)


def test_both_tell_the_tags(outlines):
    def lines_with(name, remark):
        return {line.split()[0] for line in outlines[name].splitlines() if line.endswith(remark)}

    assert lines_with("u", "# gives t") == {"MLP,"}
    assert lines_with("u", "# reads t") == {"Tanh"}
    assert lines_with("tagged", "# gives s") == {"input"}
    assert lines_with("tagged", "# reads s") == {"Conv"}
    assert "# reads" not in outlines["column"]
    assert "Tags: t from MLP, ReLU to 5 steps." in alt_text("u")
    assert "Inset A, Residual block: " in alt_text("u")


def test_a_long_outline_closes_blocks_and_keeps_every_pass(project):
    g, skips = Builder(0), []

    def stage(x):
        for kernel in (1, 3, 5, 7, 9, 11, 13):  # no two fold
            x = g.Add(x, conv(g, conv_relu(g, conv_relu(g, x, 4, 4), 4, 4), 4, 4, kernel))
        return x

    x = named_input(g, "image", 1, 4, 64, 64)
    for _ in range(3):
        skips.append(x := stage(x))
        x = g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
    x = stage(x)
    while skips:
        x = stage(conv(g, g.Concat(g.Resize(x, "", [1.0, 1, 2, 2]), skips.pop(), axis=1), 8, 4))
    project.write("m.onnx", finished(g, y=x))
    project.page(".. onnx-dot:: m.onnx\n   :arrange: scales\n   :fold: no")
    text = project.build_cleanly("text").text
    assert "at full (64×64), with 1 skip from pass 1:" in text
    assert text.count("Residual block\n") == 49
    assert "inner blocks are closed" in text


def test_a_listing_of_layers_stays_one_column():
    assert not re.findall(HEADING, to_text(networks.diffusion(), layers=True))


def test_a_text_builder_also_says_why_an_arrangement_does_not_apply(project):
    project.write("m.onnx", networks.densenet())
    project.page(".. onnx-dot:: m.onnx\n   :arrange: towers")
    build = project.build("text")
    assert ["does not suit" in warning for warning in build.warnings] == [True]
    assert "Conv" in build.text
