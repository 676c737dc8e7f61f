"""Our PNG and PDF show what rsvg-convert makes of our SVG, pixel by pixel."""

import io
import subprocess
from typing import NamedTuple
from xml.etree import ElementTree

import networks
import numpy as np
import pytest
from models import CONTROL_FLOW, IRIS, parse
from outlines import PAIR
from PIL import Image

from sphinx_onnx import compare, draw, draw_tree
from sphinx_onnx.output.engine import Engine
from sphinx_onnx.output.picture import Group, Picture
from sphinx_onnx.output.printing import render
from sphinx_onnx.output.svg import write_svg

DPI = "192"  # that of our PNG
SHADE = 48  # of 255: what smoothing may add to a colour
# In pixels. Each painter has its own length of dashes, and sets letters in its own way.
SHAPE_SHIFT, ROUGH_SHIFT = 2, 10
SPECKS = 10  # pixels in a whole figure that may differ even so
GATED = """g (float[2, 4] x, float[4, 4] w) => (float[2, 4] y) {
    a = MatMul(x, w) b = Tanh(x) c = Mul(a, b) d = Neg(c) e = Exp(d) y = Add(x, e)
}"""
FIGURES = {
    "signs": lambda: draw(parse(GATED), layers=True),
    "annotated": lambda: draw(
        parse(GATED), hide="Neg", highlight="Tanh", notes={"A note": "MatMul"}, direction="right"
    ),
    "repeats": lambda: draw(networks.densenet(), theme="dark"),
    "bands, tags and an inset": lambda: draw(networks.diffusion()),
    "the same in the dark": lambda: draw(networks.diffusion(), theme="dark"),
    "towers": lambda: draw(networks.encoder_decoder()),
    "control flow": lambda: draw(CONTROL_FLOW),
    "tree": lambda: draw_tree(IRIS, sample="6.1, 2.8, 4.7, 1.2"),
    "diff": lambda: compare(*PAIR).figure,
}


def pixels(png):
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), np.int16)


def around(image, spots, distance):
    """Return, for each (row, column), the values of the pixels within a distance of it."""
    steps = np.arange(-distance, distance + 1)
    rows, columns = (np.clip(spots[:, [k]] + steps, 0, image.shape[k] - 1) for k in (0, 1))
    return image[rows[:, :, None], columns[:, None, :]]


def unmatched(image, other, spots, distance):
    """Keep the spots at which `image` has a colour that `other` has nowhere within a distance."""
    own, near = image[tuple(spots.T)], around(other, spots, distance)
    is_odd = (own < near.min(axis=(1, 2)) - SHADE) | (own > near.max(axis=(1, 2)) + SHADE)
    return spots[is_odd.any(axis=1)]


def spots_apart(first, second, shade):
    return np.unique(np.argwhere(np.abs(first - second) > shade)[:, :2], axis=0)


@pytest.fixture
def rsvg(program):
    def paint(root):
        command = [program("rsvg-convert"), "--dpi-x", DPI, "--dpi-y", DPI]
        return pixels(subprocess.check_output(command, input=ElementTree.tostring(root)))

    return paint


@pytest.fixture
def saved(program, tmp_path):
    def paint(figure, suffix):
        figure.save(path := tmp_path / f"figure.{suffix}")
        if suffix == "png":
            return pixels(path.read_bytes())
        return pixels(subprocess.check_output([program("pdftoppm"), "-png", "-r", DPI, path]))

    return paint


def without(svg, path):
    """Parse an SVG, and blank the elements that an ElementTree path finds."""
    root = ElementTree.fromstring(svg)
    for element in root.findall(path):
        element.set("display", "none")
    return root


def solid(root):
    for element in root.iter():
        element.attrib.pop("stroke-dasharray", None)
    return root


def cropped(*images):
    """Painters round the page's size in their own ways."""
    sizes = np.array([image.shape[:2] for image in images])
    assert np.ptp(sizes, axis=0).max() <= 3
    height, width = sizes.min(axis=0) - 1
    return [image[:height, :width] for image in images]


def differences(ours, svg, rsvg):
    """Return the row and the column of each pixel at which a painting differs from an SVG."""
    shapes = rsvg(solid(without(svg, ".//{*}text")))
    ours, theirs, shapes = cropped(ours, rsvg(ElementTree.fromstring(svg)), shapes)
    found, apart = [], spots_apart(ours, theirs, SHADE)
    for pair in ((ours, theirs), (theirs, ours)):
        spots = unmatched(*pair, unmatched(*pair, apart, 1), SHAPE_SHIFT)
        nearby = (around(image, spots, ROUGH_SHIFT // 2) for image in (theirs, shapes))
        is_rough = np.not_equal(*nearby).any(axis=(1, 2, 3))  # by a letter or between dashes
        found += spots[~is_rough], unmatched(*pair, spots[is_rough], ROUGH_SHIFT)
    return np.concatenate(found)


@pytest.mark.parametrize("suffix", ["png", "pdf"])
@pytest.mark.parametrize("name", FIGURES)
def test_a_saved_figure_looks_like_its_svg(name, suffix, saved, rsvg):
    figure = FIGURES[name]()
    found = differences(saved(figure, suffix), figure.svg, rsvg)
    assert len(found) <= SPECKS, f"pixels differ from {found.min(0)} to {found.max(0)}"


def test_the_loss_of_one_edge_arrowhead_sign_or_word_would_show(saved, rsvg):
    figure = FIGURES["signs"]()
    ours = saved(figure, "png")
    edge, box = ".//{*}g[@data-from]", ".//{*}g[@data-id]"
    for path in (f"{edge}/{{*}}path", f"{edge}/{{*}}polygon", f"{box}/{{*}}path", ".//{*}text"):
        root = ElementTree.fromstring(figure.svg)
        root.find(path).set("display", "none")
        assert len(differences(ours, ElementTree.tostring(root), rsvg)) > 2 * SPECKS, path


def test_the_loss_of_a_tag_s_circle_or_of_a_key_would_show(saved, rsvg):
    figure = FIGURES["bands, tags and an inset"]()
    ours = saved(figure, "png")
    for path in (".//{*}g[@data-from]/{*}circle", ".//{*}g[@data-key]/{*}polygon"):
        blanked = ElementTree.tostring(without(figure.svg, path))
        assert len(differences(ours, blanked, rsvg)) > 2 * SPECKS, path


@pytest.mark.parametrize("suffix", ["png", "pdf"])
@pytest.mark.parametrize("name", ["bands, tags and an inset", "the same in the dark"])
def test_bands_have_their_shade(name, suffix, saved, rsvg):
    """It is too faint for the comparison of whole figures."""
    figure = FIGURES[name]()
    theirs, blank = (rsvg(without(figure.svg, path)) for path in ("none", ".//*[@class='ox-band']"))
    ours, theirs, blank = cropped(saved(figure, suffix), theirs, blank)
    shaded = tuple(spots_apart(theirs, blank, 5).T)
    assert len(shaded[0]) > 10_000
    assert (np.abs(ours - theirs)[shaded].max(axis=1) <= 1).mean() > 0.9


@pytest.mark.parametrize("suffix", ["png", "pdf"])
@pytest.mark.parametrize("name", ["annotated", "control flow"])
def test_dotted_and_dashed_lines_have_gaps(name, suffix, saved, rsvg):
    figure = FIGURES[name]()
    unbroken = rsvg(solid(ElementTree.fromstring(figure.svg)))
    blank = rsvg(without(figure.svg, ".//*[@stroke-dasharray]"))
    ours, unbroken, blank = cropped(saved(figure, suffix), unbroken, blank)
    on_line = spots_apart(unbroken, blank, 2 * SHADE)
    gaps = unmatched(unbroken, ours, on_line, SHAPE_SHIFT)
    assert 0.1 < len(gaps) / len(on_line) < 0.85


@pytest.mark.parametrize("write", [write_svg, lambda picture: render(picture, "png", Engine())])
def test_a_shape_that_a_writer_lacks_is_an_error(write):
    class Circle(NamedTuple):
        radius: float

    with pytest.raises(TypeError, match="lacks the shape Circle"):
        write(Picture([Group([Circle(3)])], (0, 0, 9, 9), "A circle"))
