"""Side inputs are marked and not wired, and a recurring block is opened once."""

from xml.etree import ElementTree

import numpy as np
import pytest
from claims.builder import Builder
from drawn import assert_nothing_overlaps
from models import shown
from networks import diffusion, feature_pyramid, finished, named_input
from truth import assert_true

from sphinx_onnx import draw


def tagged(figure):
    return [edge for edge in figure.data["edges"] if "tag" in edge]


@pytest.mark.parametrize("arrange", ["auto", "column"])
def test_a_time_step_is_marked_on_its_readers(arrange):
    figure = draw(model := diffusion(), arrange=arrange)
    assert_true(figure, model)
    root = ElementTree.fromstring(figure.svg)
    assert_nothing_overlaps(root)
    edges = tagged(figure)
    assert len(edges) >= 3
    assert {edge["tag"] for edge in edges} == {"t"}
    drawn = [g for g in root.iterfind(".//{*}g[@data-from]") if "ox-is-tag" in g.get("class")]
    assert {(g.get("data-from"), g.get("data-to")) for g in drawn} == {
        (e["from"], e["to"]) for e in edges
    }
    assert all(g.find("{*}circle") is not None and g.find("{*}path") is None for g in drawn)


def test_the_tokens_of_a_tower_are_no_side_input():
    g = Builder(0)

    def layers(x):
        for width in (8, 12, 16, 8):
            x = g.Add(x, g.MatMul(g.Relu(g.MatMul(x, g.weight(8, width))), g.weight(width, 8)))
        return x

    tokens = named_input(g, "tokens", 1, 5, dtype=np.int64)
    text = g.Gather(layers(g.Gather(g.weight(9, 8), tokens)), g.ArgMax(tokens, axis=1), axis=1)
    image = g.ReduceMean(layers(named_input(g, "patches", 1, 7, 8)), [1])
    assert not tagged(draw(finished(g, score=g.MatMul(text, g.Transpose(image, perm=[0, 2, 1])))))


def test_tags_can_be_turned_off_or_chosen():
    assert not tagged(draw(diffusion(), tags="no"))
    figure = draw(diffusion(), tags="sample")
    titles = {box["id"]: box["title"] for box in figure.data["boxes"]}
    assert [(titles[edge["from"]], edge["tag"]) for edge in tagged(figure)] == [("sample", "s")]


@pytest.mark.parametrize("option", ["tags", "insets"])
def test_a_selector_that_matches_nothing_costs_one_warning(option):
    with pytest.warns(UserWarning, match=option) as caught:
        assert draw(diffusion(), **{option: "nowhere"}).data["boxes"]
    assert len(caught) == 1


def test_skips_say_how_many_they_are():
    figure = draw(diffusion())
    assert [
        edge["tensors"] for edge in figure.data["edges"] if "tensors" in edge and "tag" not in edge
    ] == [2, 2]
    assert shown(figure).count("2 skips") == 2


def test_an_inset_shows_one_real_block_under_the_key_of_its_boxes():
    data = draw(model := diffusion()).data
    (inset,) = data["insets"]
    assert (inset["key"], inset["title"]) == ("A", "Residual block")
    nodes = {ref for box in inset["boxes"] for ref in box["nodes"]}
    assert [model.graph.node[int(ref)].op_type for ref in nodes].count("Conv") == 2
    keyed = [box for box in data["boxes"] if box.get("keys") == ["A"]]
    assert len(keyed) == 5
    assert sum(nodes <= {*box["nodes"]} for box in keyed) == 1
    ids = [box["id"] for box in (*data["boxes"], *inset["boxes"])]
    assert len(ids) == len(set(ids))
    assert {end for edge in inset["edges"] for end in (edge["from"], edge["to"])} == {
        b["id"] for b in inset["boxes"]
    }


@pytest.mark.parametrize("options", [{"insets": "no"}, {"depth": 1}, {"direction": "down"}])
def test_insets_are_left_out(options):
    assert "insets" in draw(feature_pyramid()).data
    assert "insets" not in draw(feature_pyramid(), **options).data
