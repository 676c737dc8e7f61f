"""`!` before a pattern takes nodes out again."""

import fnmatch
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import CNN, chain, parse

from sphinx_onnx import draw, summarize
from sphinx_onnx.selection.name_index import NameIndex

LINE = chain(["Abs", "Exp", "Log", "Neg", "Sin"])
BRANCHES = parse("""g (float[2] x, bool c) => (float[2] y) {
    a = Abs(x)
    y = If(c) <
        then_branch = t () => (float[2] u) { e = Exp(a)  u = Sin(e) },
        else_branch = f () => (float[2] v) { v = Exp(a) }> }""")


def marked(model, selector, **options):
    boxes = draw(model, highlight=selector, layers=False, **options).data["boxes"]
    return " ".join(sorted(box["title"] for box in boxes if box.get("mark")))


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("!Exp", "Abs Log Neg Sin"),
        ("!Exp, ! op:log", "Abs Neg Sin"),
        ("*g, !Log", "Neg"),
        ("!*g, Log", "Abs Exp Log Sin"),
        ("Abs .. Neg, !index:1-2", "Abs Neg"),
        ("!Exp .. Neg", "Abs Sin"),
        ("!*", ""),
        ("!Conv, !com.microsoft.Attention, !op:Mine, !Abs", "Exp Log Neg Sin"),
    ],
)
def test_patterns_apply_in_order(selector, expected):
    assert marked(LINE, selector) == expected


def test_a_mistyped_name_warns():
    with pytest.warns(UserWarning, match="nothing matches 'Expp'; nearest: Exp"):
        assert marked(LINE, "!Expp") == "Abs Exp Log Neg Sin"


def test_exact_text_is_tried_first():
    model = chain(["Abs", "Exp", "Log"])
    model.graph.node[2].name = "!Exp"
    assert marked(model, "!Exp") == "Log"
    assert marked(model, "!!Exp") == "Abs Exp"


def test_a_name_in_a_subgraph_does_not_take_out_the_rest_of_it():
    assert marked(BRANCHES, "!If, !Abs, !Exp", subgraphs=False) == "If"
    assert marked(BRANCHES, "!If, !Sin, !Exp", subgraphs=False) == "Abs"
    assert marked(BRANCHES, "!Abs, !Exp") == "If Sin"


def test_a_position_is_not_about_subgraphs():
    assert marked(BRANCHES, "index:0, !Sin") == "Abs"
    assert marked(BRANCHES, "!index:0, !Exp") == "If Sin"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scope", ["!op:Conv, !op:Relu, !op:LSTM", "!Conv, !Relu, !LSTM"])
def test_a_summary_of_what_a_runtime_lacks(scope):
    whole = summarize(CNN).data["operators"]
    lacking = summarize(CNN, scope=scope).data["operators"]
    assert lacking == {op: count for op, count in whole.items() if op not in ("Conv", "Relu")}


def test_a_summary_counts_nothing_that_is_taken_out_of_a_subgraph():
    assert summarize(BRANCHES, scope="!Abs, !Exp").data["operators"] == {"If": 1, "Sin": 1}
    assert summarize(BRANCHES, scope="!If, !Exp").data["operators"] == {"Abs": 1, "Sin": 1}
    assert summarize(BRANCHES, scope="op:If, !Sin").data["operators"] == {"If": 1, "Exp": 2}


def test_the_other_options_take_it():
    def titles(**options):
        return [box["title"] for box in draw(LINE, layers=False, **options).data["boxes"]]

    assert titles(hide="!Abs, !Sin") == titles(hide="Exp, Log, Neg") != titles()
    for option in ("groups", "titles", "notes"):
        taken_out, listed = (
            draw(LINE, **{option: f"A = {s}"}) for s in ("!Abs, !Sin", "Exp .. Neg")
        )
        assert taken_out.data == listed.data != draw(LINE).data
    assert draw(CNN, collapse="blocks.*, !blocks.3").data == draw(CNN, collapse="blocks.0-2").data


@given(st.sets(st.text("aAb.ß]", max_size=4)), st.text("aAb.ß*?[]!", max_size=5), st.booleans())
def test_the_index_finds_what_reading_every_name_does(names, glob, any_case):
    flags = re.IGNORECASE * any_case
    expected = set(filter(re.compile(fnmatch.translate(glob), flags).match, names))
    index = NameIndex(names)
    for _ in range(40):  # the first globs scan
        assert set(index.matching(glob, flags)) == expected
