"""The author's groups, titles and notes."""

import warnings

import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import (
    CNN,
    CONTROL_FLOW,
    EXAMPLES,
    HOSTILE,
    VIT,
    random_models,
    repeats,
    shown,
    stack,
    titles,
)
from truth import assert_fits, assert_true

from sphinx_onnx import Error, compare, draw, summarize, to_text
from sphinx_onnx.cli import main

UNET = EXAMPLES / "unet.onnx"
HALVES = {"Encoder": "down.0 .. middle", "Decoder": "ConvTranspose .. up.2"}


def nodes_in(figure, title):
    boxes = figure.data["boxes"]
    inside = {box["id"] for box in boxes if box["title"] == title}
    for box in boxes:
        inside |= {box["id"]} if box["parent"] in inside else set()
    return {int(node) for box in boxes if box["id"] in inside for node in box["nodes"]}


def notes(figure):
    return {box["title"]: box["notes"] for box in figure.data["boxes"] if "notes" in box}


@pytest.mark.parametrize(
    "selector",
    [
        "layers.1 .. layers.3",
        "layers.3..layers.1",
        "layers.1–3",
        "index:3 .. 11",
        "%3 .. %11",
        "value:a1 .. /layers.3/Sub",
    ],
)
def test_a_range_holds_what_lies_between(selector):
    assert nodes_in(draw(stack(9), groups={"G": selector}), "G") == set(range(3, 12))


@pytest.mark.parametrize(
    "typed",
    [
        'A = layers.0; "B = b; c" = layers.1 .. layers.2',
        '\r\n  A=layers.0\r\n\r\n "B = b; c" = layers.1,\r\n layers.2 ;',
        ["A = layers.0", '"B = b; c" = layers.1', '"B = b; c" = layers.2'],
        {"A": "LAYERS.0", "B = b; c": ["layers.1", "layers.2"]},
    ],
)
def test_entries_as_typed(typed):
    figure = draw(stack(9), groups=typed)
    assert (nodes_in(figure, "A"), nodes_in(figure, "B = b; c")) == ({0, 1, 2}, set(range(3, 9)))


@pytest.mark.parametrize("typed", ["layers.0", "a = b = layers.0", " = layers.0", "a =", ""])
def test_entries_that_cannot_be_read(typed):
    with pytest.raises(Error, match="text = selector"):
        draw(stack(3), notes=typed)


def test_a_group_is_a_frame_a_scope_and_a_row():
    model = onnx.load(UNET, load_external_data=False)
    nested = {"All": "Encoder, Decoder", **HALVES}
    figure = draw(UNET, groups=nested, collapse="encoder")
    assert_true(figure, model)
    assert_fits(figure)
    assert (titles(figure, "frame")[:2], titles(figure, "group")[0]) == (
        ["All", "Decoder"],
        "Encoder",
    )
    assert nodes_in(figure, "Encoder") | nodes_in(figure, "Decoder") == nodes_in(figure, "All")
    rows = {row["name"]: row for row in summarize(UNET, groups=HALVES).data["modules"]}
    alone = summarize(UNET, groups=HALVES, scope="Encoder").parameters
    assert rows["Encoder"]["parameters"] == alone
    assert alone + rows["Decoder"]["parameters"] == summarize(UNET).parameters
    assert "\nDecoder:\n" in to_text(UNET, groups=HALVES, layers="yes")
    assert "Decoder" in titles(compare(UNET, EXAMPLES / "unet_legacy.onnx", groups=HALVES).figure)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"G": "layers.0, layers.2"}, "'G' would make a cycle.*through '/layers.1/MatMul'"),
        ({"A": "layers.0 .. layers.1", "G": "layers.1 .. layers.2"}, "'G' overlaps 'A'.*layers.1/"),
        ({"G": "layers.0 .. layres.2"}, "nothing matches 'layres.2'; nearest: layers.2"),
    ],
)
def test_a_wrong_group_costs_one_warning(groups, message):
    with pytest.warns(UserWarning, match=message) as caught:
        figure = draw(stack(9), groups=groups)
    assert len(caught) == 1
    assert "G" not in titles(figure)
    assert_true(figure, stack(9))


@given(random_models(), st.data(), st.sampled_from(["yes", "no"]))
def test_any_groups_leave_the_figure_true(model, data, layers):
    index = st.integers(0, len(model.graph.node) - 1)
    ranges = data.draw(st.lists(st.tuples(index, index, st.sampled_from([" .. ", ", index:"]))))
    groups = {f"G{k}": f"index:{a}{word}{b}" for k, (a, b, word) in enumerate(ranges[:4])}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert_true(draw(model, groups=groups, layers=layers, collapse="G0"), model)


@pytest.mark.parametrize("selector", ["blocks.0", "blocks.1 .. blocks.2", "index:3 .. 5"])
def test_a_group_within_a_stage(selector):
    figure = draw(CNN, groups={"G": selector}, depth=0)
    assert_true(figure, onnx.load(CNN, load_external_data=False))
    assert "G" in [row["name"] for row in summarize(CNN, groups={"G": selector}).data["modules"]]


def test_a_group_in_a_subgraph():
    assert "Step" in titles(draw(CONTROL_FLOW, groups="Step = MatMul .. Add", depth="all"))


def test_titles_and_notes_go_to_whole_boxes():
    figure = draw(
        VIT,
        titles={"Photo": "value:image", "Block": "layers", "Mixer": "layer:attention"},
        notes={"Wide": "layer:mlp", "Stable": "Softmax", "Classes": "value:logits"},
    )
    assert {"Photo", "× 12  Block", "Mixer"} <= set(titles(figure))
    assert notes(figure) == {
        "Mixer": ["inside: Stable"],
        "MLP, GELU": ["Wide"],
        "logits": ["Classes"],
    }


def test_a_note_on_one_round_is_not_said_of_the_others():
    figure = draw(VIT, notes={"Pruned": "layers.4"})
    assert repeats(figure) == [4, 7]
    assert list(notes(figure).values()) == [["Pruned"]]


def test_a_stretch_has_its_note_once():
    assert notes(draw(VIT, notes="Pruned = layers.0.norm1 .. layers.0.attention")) == {
        "Self-attention": ["Pruned"]
    }


@pytest.mark.parametrize("text", HOSTILE)
def test_an_author_s_text_stays_text(text):
    figure = draw(stack(3), groups={text: "layers.0"}, titles={text: "x"}, notes={text: "layers.2"})
    assert shown(figure).replace("\n", "").replace(" ", "").count(text.replace(" ", "")) == 3


def test_the_command_names_what_has_no_effect(capsys):
    words = ["dot", str(VIT), "-v", "--up", "5", "--titles", "A = Softmax", "--titles", "B = head"]
    assert main(words) == 0
    printed = capsys.readouterr()
    assert "<b>B</b>" in printed.out
    assert [line.split(": ")[1:3] for line in printed.err.splitlines()] == [
        ["note", "up"],
        ["note", "titles"],
    ]
