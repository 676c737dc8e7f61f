"""An editable SVG, in a drawing program."""

import subprocess
from xml.etree import ElementTree

import pytest
from models import HOSTILE, VIT, hostile, titles

from sphinx_onnx import draw

LABEL = "{http://www.inkscape.org/namespaces/inkscape}label"


def boxes_of(figure):
    groups = ElementTree.fromstring(figure.svg).iterfind("{*}g")
    return [group for group in groups if "ox-box" in group.get("class")]


def test_each_box_is_a_named_group():
    for figure in (
        draw(VIT, editable=True),
        draw(hostile(), editable=True, titles={HOSTILE[1]: "index:0"}),
    ):
        boxes = boxes_of(figure)
        assert sorted(box.get(LABEL) for box in boxes) == sorted(titles(figure))
        assert len({box.get("id") for box in boxes}) == len(boxes)
        assert "textLength" not in figure.svg


def test_labels_can_be_retyped_in_inkscape(program, tmp_path):
    def place(old, new, editable=True):
        """Return where a label starts, and its width."""
        root = ElementTree.fromstring(draw(VIT, editable=editable).svg)
        (text,) = (each for each in root.iterfind(".//{*}text") if each.text == old)
        text.text = new
        text.set("id", "retyped")
        ElementTree.ElementTree(root).write(tmp_path / "a.svg")
        command = [program("inkscape"), "--query-id=retyped", "-X", "-W", tmp_path / "a.svg"]
        return [*map(float, subprocess.check_output(command, env={"HOME": str(tmp_path)}).split())]

    old_left, old_width = place("image", "image", editable=False)
    left, width = place("image", "a camera frame")
    assert width > 2 * old_width
    assert left + width / 2 == pytest.approx(old_left + old_width / 2, abs=1)
    # While it is typed, a space is at the end or doubled, and must not be dropped.
    assert place("image", "a  camera  frame")[1] > width + 4
