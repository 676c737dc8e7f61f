"""An entry that matches nothing says what else its author may have meant."""

import pytest
from models import CNN, VIT

from sphinx_onnx import draw


def warning(model, **options):
    with pytest.warns(UserWarning, match="nothing matches") as caught:
        draw(model, **options)
    (only,) = caught
    return str(only.message)


@pytest.mark.parametrize("option", ["titles", "subtitles", "notes", "groups"])
def test_swapped_sides(option):
    assert warning(CNN, **{option: "head = 10 classes"}).endswith("first: '10 classes = head'")
    assert "swap" not in warning(CNN, **{option: "10 classes = haed"})


def test_swapped_sides_of_an_input():
    assert "'RGB = value:image'" in warning(CNN, subtitles="value:image = RGB")


def test_a_mistyped_name_of_the_palette():
    assert "the palette's attention" in warning(VIT, colors="atention=#ffe0b2")
    assert "palette" not in warning(CNN, colors="stme=#ffe0b2")
