"""Each rule of the planner, by the choice that it decides."""

import pytest

from sphinx_onnx.figure import worth as rules
from sphinx_onnx.figure.worth import BlockFacts, worth

SMALL = BlockFacts(share=0.02, children=4, heavy_nodes=2)
LARGE = SMALL._replace(share=0.9)
FULLNESS = {
    "bare": rules.LEAST_IF_BARE,
    "few boxes": rules.LEAST_IF_FEW,
    "roomy": rules.LEAST_IF_ROOMY,
    "full": rules.LEAST_IF_FULL,
}


@pytest.mark.parametrize(
    ("block", "fullest"),
    [
        (LARGE, "full"),
        (SMALL._replace(share=0.1), "roomy"),
        (SMALL, "few boxes"),
        (SMALL._replace(share=0), "few boxes"),
        (LARGE._replace(children=100), "roomy"),
        (LARGE._replace(heavy_nodes=1), "few boxes"),
        (SMALL._replace(hides_repeats=True), "full"),
        (SMALL._replace(has_subgraphs=True), "full"),
        (SMALL._replace(is_call=True), "roomy"),
        (SMALL._replace(is_highlighted=True), "roomy"),
        (LARGE._replace(is_glue=True), "bare"),
        (LARGE._replace(is_second=True), None),
        (LARGE._replace(is_second=True, is_highlighted=True), "full"),
        (SMALL._replace(changes=1), "full"),
        (LARGE._replace(changes=0), None),
        (LARGE._replace(changes=0, is_context=True), "roomy"),
    ],
)
def test_how_full_a_figure_may_be_for_a_block_to_open(block, fullest):
    opens = [name for name, least in FULLNESS.items() if worth(block) > least]
    assert opens[-1:] == ([fullest] if fullest else [])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (SMALL._replace(holds_exemplar=True), LARGE),
        (SMALL._replace(hides_modules=True), LARGE._replace(holds_exemplar=True)),
        (LARGE._replace(heavy_nodes=1), SMALL._replace(heavy_nodes=1)),
    ],
)
def test_which_block_opens_first(first, second):
    assert worth(first) > worth(second)
