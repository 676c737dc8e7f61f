"""Text that no font of the machine has costs a warning, and is not silently painted as boxes."""

import warnings

import pytest
from models import CNN

from sphinx_onnx import draw

RARE = "\U00030000\U00030001"  # ideographs that the usual Chinese fonts lack too


@pytest.mark.parametrize("name", ["figure.pdf", "figure.png"])
def test_a_missing_font_warns_once(name, tmp_path):
    figure = draw(CNN, subtitles=f"é {RARE} = head; {RARE} = stem")
    with pytest.warns(UserWarning, match=f"no installed font has '{RARE}'.*install") as caught:
        figure.save(tmp_path / name)
    assert len(caught) == 1
    assert (tmp_path / name).stat().st_size


def test_an_svg_and_text_that_has_a_font_do_not_warn(tmp_path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        draw(CNN, subtitles=f"{RARE} = head").save(tmp_path / "figure.svg")
        draw(CNN, subtitles="Größe é λ = head").save(tmp_path / "figure.pdf")
    assert not caught
