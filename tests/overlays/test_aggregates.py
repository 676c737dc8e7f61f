"""Values that do not add up, such as errors and similarities."""

import json
import math
import random
import re
import statistics

import pytest
from models import chain, stack

from sphinx_onnx import draw, summarize
from sphinx_onnx.reading import overlays

JOINS = {"max": max, "min": min, "mean": statistics.fmean}
LINE = chain(["Abs", "Exp", "Log", "Neg"])


def values(figure):
    return {box["title"]: box["value"] for box in figure.data["boxes"] if "value" in box}


@pytest.mark.parametrize("aggregate", JOINS)
@pytest.mark.parametrize("depth", [0, 1, "all"])
def test_each_box_joins_the_values_of_its_nodes(aggregate, depth):
    rng, model = random.Random(7), stack(4, scoped=True)
    given = {k: rng.uniform(-3, 27) for k in range(len(model.graph.node)) if rng.random() < 0.7}
    overlay = {f"index:{k}": value for k, value in given.items()}
    figure = draw(model, overlay=overlay, aggregate=aggregate, depth=depth)
    for box in figure.data["boxes"]:
        held = [given[k] for k in map(int, box["nodes"]) if k in given]
        assert box.get("value") == (pytest.approx(JOINS[aggregate](held)) if held else None)
    assert figure.data["overlay"]["total"] is None
    assert not re.search("%|value: [^<]* in all|≈|sums", figure.svg)


@pytest.mark.parametrize("aggregate", JOINS)
def test_a_row_is_not_shared_among_its_nodes(aggregate):
    figure = draw(LINE, overlay={"Abs .. Log": 0.9, "nope": 5}, aggregate=aggregate, layers=False)
    assert values(figure) == {"Abs": 0.9, "Exp": 0.9, "Log": 0.9}
    assert "1 value found no node" in figure.svg


@pytest.mark.parametrize(("aggregate", "order"), [("max", [3, 0, 2, 1]), ("min", [1, 2, 0, 3])])
def test_which_end_is_hot(aggregate, order):
    overlay = {"Abs": 0.99984, "Exp": 0, "Log": 0.6, "Neg": math.inf}
    figure = draw(LINE, overlay=overlay, aggregate=aggregate, layers=False)
    blues = re.findall(r'ox-heat.*?<rect [^>]*fill="#\w{4}(\w\w)"', figure.svg)[:4]
    assert [blues[k] for k in order] == sorted(blues)
    assert blues[1] != blues[2] != blues[0]
    assert ">0.99984<" in figure.svg
    card = summarize(LINE, overlay=overlay, aggregate=aggregate, layers=False)
    assert [int(cost["nodes"][0]) for cost in card.data["costs"]] == order


def test_a_card_keeps_a_module_whose_smallest_value_is_zero():
    model = chain(["Abs", "Exp", "Log", "Neg"])
    for k, node in enumerate(model.graph.node):
        node.name = f"/{'ab'[k // 2]}/{node.op_type}"
    card = summarize(model, overlay={"Abs": 0, "Exp": 1, "Log": 3, "Neg": 2}, aggregate="min")
    assert {row["name"]: row["value"] for row in card.data["modules"]} == {"a": 0, "b": 2}
    assert "Layers with the lowest values" in card.text
    assert "Share of value" not in card.text


@pytest.mark.parametrize("aggregate", ["sum", *JOINS])
@pytest.mark.parametrize("spelt", ["inf", "Infinity", "+Inf dB", "∞"])
def test_infinity_is_a_value(aggregate, spelt, tmp_path):
    table = tmp_path / "t.csv"
    table.write_text(f"node;snr\nAbs;{spelt}\nExp;31,5 dB\n", "utf-8")
    figure = draw(LINE, overlay=table, aggregate=aggregate, layers=False)
    assert values(figure).items() >= {"Abs": math.inf, "Exp": 31.5}.items()
    figure.save(tmp_path / "a.json")
    assert json.loads((tmp_path / "a.json").read_text(), parse_constant=pytest.fail) == figure.data
    text = summarize(LINE, overlay=table, aggregate=aggregate).text
    assert "inf dB" in text
    assert "nan" not in text + figure.svg


def test_opposite_infinities_have_no_sum():
    overlay = {"Abs": math.inf, "Exp": -math.inf}
    with pytest.warns(UserWarning, match="set aggregate to max or min"):
        assert not values(draw(LINE, overlay=overlay))
    assert "-inf to inf" in summarize(LINE, overlay=overlay, aggregate="max").text


def test_a_file_is_parsed_once_for_each_content(tmp_path, monkeypatch):
    table, texts, read = tmp_path / "once.csv", [], overlays.read_table
    monkeypatch.setattr(overlays, "read_table", lambda *a: texts.append(a[0]) or read(*a))
    for value in (1, 1, 2):
        table.write_text(f"node,t\nAbs,{value}\n")
        assert summarize(LINE, overlay=table).data["overlay"]["total"] == value
    assert len(texts) == 2


def in_modules():
    model = chain(["Abs", "Exp", "Log", "Neg"])
    for k, node in enumerate(model.graph.node):
        node.name = f"/{'ab'[k // 2]}/{node.op_type}"
    return model


@pytest.mark.parametrize("aggregate", ["sum", *JOINS])
@pytest.mark.parametrize("spelt", ["NaN", "-nan", None])
def test_nan_is_the_worst_value(aggregate, spelt, tmp_path):
    overlay = {"Abs": 0.31, "Exp": math.nan, "Log": 2, "Neg": 5}
    if spelt:
        (overlay := tmp_path / "t.csv").write_text(f"node,e\nAbs,0.31\nExp,{spelt}\nLog,2\nNeg,5")
    options = {"overlay": overlay, "aggregate": aggregate, "layers": False}
    figure, card = draw(in_modules(), collapse="a", **options), summarize(in_modules(), **options)
    told = "0.31 + NaN" if aggregate == "sum" else "NaN"
    assert f">{told}<" in figure.svg and "NaN in 1 row" in figure.svg
    blues = re.findall(r'ox-heat.*?<rect [^>]*fill="#\w{4}(\w\w)"', figure.svg)[:3]
    assert blues[0] == min(blues) < max(blues)
    assert re.search(rf"\n  a .* {re.escape(told)}", card.text) and "NaN in 1 row" in card.text
    assert card.data["costs"][0]["nodes"] == ["1"]
    assert json.dumps([figure.data, card.data], allow_nan=False)


def test_an_empty_cell_may_be_the_largest_error(tmp_path):
    (table := tmp_path / "t.csv").write_text("node,e\nAbs,0.31\nExp,\nLog,2\nNeg,n/a\nNotes,\n")
    svg = draw(in_modules(), overlay=table, aggregate="max", collapse="a", layers=False).svg
    assert all(text in svg for text in (">0.31, some missing<", ">missing<", "no value in 2 rows"))
    assert "no value in 2 rows" in summarize(in_modules(), overlay=table, aggregate="max").text
    assert "missing" not in draw(in_modules(), overlay=table).svg


def test_a_column_is_found_without_its_unit_and_never_replaced():
    overlay = {"Abs": {"Error": 1, "SQNR (dB)": 30, "t [ms]": 2, "t [s]": 3}}
    assert values(draw(LINE, overlay=overlay, color_by="column:sqnr", aggregate="min")) == {
        "Abs": 30
    }
    for name in ("SNR", "t"):
        with pytest.warns(Warning, match=f"no column '{name}'"):
            assert values(draw(LINE, overlay=overlay, color_by=f"column:{name}")) == {}
