"""Profiles and tables on figures and cards."""

import json
import random

import numpy as np
import onnxruntime
import pytest
from models import CONTROL_FLOW, VIT, parse, shown, stack
from onnx import helper

from sphinx_onnx import Error, draw, summarize

LOOP = """g (float[200, 200] x) => (float[200, 200] y) {
    n = Constant <value = int64 {20}> ()
    y = Loop(n, , x) <body = b (int64 i, bool c, float[200, 200] v) => (bool d, float[200, 200] w) {
        d = Identity(c)
        [inner] w = MatMul(v, v)
    }>
}"""


def total(figure):
    return sum(box.get("value", 0) for box in figure.data["boxes"])


def profile(model, folder, feed, runs=3):
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "run")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    for _ in range(runs):
        session.run(None, {"x": feed})
    path = folder / session.end_profiling()
    return path, [event for event in json.loads(path.read_text()) if event["cat"] == "Node"]


@pytest.mark.parametrize("seed", range(12))
def test_boxes_and_the_rest_add_up_to_the_file(seed, tmp_path):
    rng = random.Random(seed)
    model = stack(rng.randint(2, 14), scoped=True)
    keys = [node.name for node in model.graph.node if rng.random() < 0.7]
    rows = {key: rng.randint(1, 999) for key in [*keys, "absent", "LeakyRelu", "layers.1"]}
    (tmp_path / "t.csv").write_text("node,t\n" + "".join(f"{k},{v}\n" for k, v in rows.items()))
    options = {
        "depth": rng.choice([0, 1, 2, "auto", "all"]),
        "fold": rng.random() < 0.7,
        "layers": rng.choice(["yes", "no"]),
        "groups": {"G": f"layers.0 .. layers.{rng.randint(0, 1)}"},
    }
    figure = draw(model, overlay=tmp_path / "t.csv", **options)
    assert figure.data["overlay"]["unmatched"] == rows["absent"]
    assert total(figure) + rows["absent"] == pytest.approx(sum(rows.values()))


@pytest.mark.parametrize("seed", range(8))
def test_a_card_s_rows_and_the_rest_add_up_to_the_file(seed):
    rng = random.Random(seed)
    overlay = {f"op:{op}": rng.randint(1, 99) for op in ("Shape", "Add", "Reshape", "Softmax")}
    overlay |= {"layer:norm": 0.01, "absent": 5}
    options = rng.choice([{}, {"scope": "layers.3"}, {"depth": 1, "fold": False}, {"hide": "Add"}])
    card = summarize(VIT, overlay=overlay, **options)
    rows = sum(row.get("value", 0) for row in card.data["modules"] if row["level"] == 1)
    account = card.data["overlay"]
    assert rows + account["unmatched"] + account["hidden"] == pytest.approx(sum(overlay.values()))
    assert ("outside the modules listed" in card.text) == bool(account["hidden"])


def test_a_listing_says_what_it_leaves_out(tmp_path):
    figure = draw(stack(3), overlay={"layers.0": 3, "layers.1": 6, "absent": 1}, scope="layers.0")
    figure.save(tmp_path / "a.txt")
    assert (tmp_path / "a.txt").read_text("utf-8").splitlines()[-3:] == [
        "# value: 10 in all",
        "# 1 (10.0%) found no node",
        "# 6 (60.0%) in nodes not shown",
    ]


def test_a_real_profile(tmp_path):
    model = stack(9)
    path, events = profile(model, tmp_path, np.ones((64, 4), "f"))
    times = {}
    for event in events:
        times.setdefault(event["name"].removesuffix("_kernel_time"), []).append(event["dur"])
    typical = sum(map(np.median, times.values()))
    figure = draw(model, overlay=path)
    assert total(figure) == typical
    assert "found no node" not in shown(figure)
    assert "CPUExecutionProvider" in shown(draw(model, overlay=path, color_by="provider"))
    card = summarize(model, overlay=path)
    assert card.data["modules"][0]["value"] == typical
    assert card.data["costs"][0]["value"] >= max(map(np.median, times.values()))
    assert "Costliest layers" in card.text


def test_a_loop_s_time_counts_once(tmp_path):
    path, events = profile(parse(LOOP), tmp_path, np.zeros((200, 200), "f"), runs=1)
    (loop,) = (event["dur"] for event in events if event["args"]["op_name"] == "Loop")
    for options in ({}, {"subgraphs": False}):
        assert total(draw(parse(LOOP), overlay=path, **options)) == pytest.approx(loop)


@pytest.mark.parametrize("marks_runs", [True, False])
def test_fused_names_and_a_slow_first_run(tmp_path, marks_runs):
    kernels = [("node_MatMul_14/MatMulAddFusion", "Gemm"), ("conv2d_nchwc", "Conv")]
    kernels += [(f"BiasGelu_token_{k}", "BiasGelu") for k in range(12)]
    kernels += [("ReorderOutput", "ReorderOutput")]
    events = []
    for time in (900, 10, 10):
        events += (
            {"cat": "Node", "name": f"{name}_kernel_time", "dur": time, "args": {"op_name": op}}
            for name, op in kernels
        )
        events += [{"cat": "Session", "name": "model_run"}] * marks_runs
    (tmp_path / "p.JSON").write_text(json.dumps(events), "utf-8-sig")
    figure = draw(VIT, overlay=tmp_path / "p.JSON")
    by_layer = {box.get("layer"): box.get("value") for box in figure.data["boxes"]}
    assert [by_layer["attention"], by_layer["mlp"], total(figure)] == [10, 120, 140]
    assert figure.data["overlay"]["unmatched"] == 10


def test_a_file_past_the_limit(tmp_path):
    with (tmp_path / "p.json").open("wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(Error, match="limit of 1,024 MiB"):
        draw(stack(2), overlay=tmp_path / "p.json")


def test_a_dict_its_columns_and_a_shared_row():
    overlay = {"layers.0": {"J": 3, "unit": "NPU"}, "layers.1": {"J": 6, "unit": "CPU"}}
    assert "≈ 1 (11.1%)" in shown(draw(stack(2), overlay=overlay, depth="all"))
    closed = shown(draw(stack(2), overlay=overlay, depth=1, fold=False, color_by="column:UNIT"))
    assert all(text in closed for text in ("\n3 (33.3%)", "NPU", "CPU"))
    with pytest.warns(UserWarning, match="no column 'units'; nearest: unit"):
        draw(stack(2), overlay=overlay, color_by="column:units")
    with pytest.warns(UserWarning, match="nothing in the dict matches"):
        draw(stack(2), overlay={"absent": 1})
    with pytest.warns(UserWarning, match="give one as overlay"):
        draw(stack(2), color_by="time")


def test_a_card_marks_what_was_not_measured():
    text = summarize(VIT, overlay={"layers": 12, "absent": 4}, sections="modules").text
    rows = {line.split()[0]: line for line in text.splitlines() if line}
    assert ("≈" in rows["layers.0–11"], "≈" in rows["attention"]) == (False, True)
    assert "%" not in rows["head"]
    assert "4 (25.0%) found no node" in text
    assert "several rows" in summarize(VIT, overlay={"layers": 12, "layers.0": 1}).text


def test_work_on_a_weight_counts_for_its_reader(tmp_path):
    def cast_weight(layer, nodes):
        nodes.insert(0, helper.make_node("Cast", [f"w{layer}"], [f"f{layer}"], to=1))
        nodes[1].input[1] = f"f{layer}"

    event = {"cat": "Node", "name": "/layers.2/Cast_kernel_time", "dur": 7}
    (tmp_path / "p.json").write_text(json.dumps([event | {"args": {"op_name": "Cast"}}]))
    assert total(draw(stack(9, cast_weight), overlay=tmp_path / "p.json")) == 7


def test_other_numbers_that_colour():
    assert total(draw(stack(9), color_by="memory", dims={"N": 2})) == 27 * 2 * 4 * 4
    assert "27 nodes of unknown size" in shown(draw(stack(9), color_by="memory"))
    assert total(draw(VIT, color_by="macs")) == summarize(VIT).macs
    assert total(draw(CONTROL_FLOW, overlay={"MatMul": 5}, subgraphs=False)) == 5
