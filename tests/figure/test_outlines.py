import pytest
from outlines import FIGURES, FOLDER, outline


@pytest.mark.parametrize("name", FIGURES)
def test_an_example_figure_is_as_recorded(name):
    """If the change is meant, run `make outlines` and read the diff."""
    assert outline(FIGURES[name]().data) == (FOLDER / f"{name}.txt").read_text(encoding="utf-8")
