"""Each kernel's time lands on its node. The profiles are onnxruntime's own, except a GPU's."""

import json
import random
import statistics
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest
from models import parse, shown, tensor

from sphinx_onnx import Error, draw, summarize

X = np.ones((8, 8), "f")
LEVELS = {
    "none": onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL,
    "fusions": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    "all": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL,
}
CHAIN = "g (float[8, 8] x) => (float[8, 8] y) { [a] h = MatMul(x, x) [b] y = Tanh(h) }"
FUNCTION = '<domain: "local", opset_import: ["": 21, "local": 1]>'
CALLS = f"""g (float[8, 8] x) => (float[8, 8] y) {{
    a = local.Outer(x) b = HardSwish(a) [call] c = local.Inner(b) d = Mish(c) y = HardSwish(d)
}}
{FUNCTION} Inner (v) => (w) {{ [product] u = MatMul(v, v) w = Tanh(u) }}
{FUNCTION} Outer (v) => (w) {{ k = Constant <value_float = 2.0> () u = Sub(v, k)
    t = local.Inner(u) w = Tanh(t) }}"""


@pytest.fixture
def record(tmp_path):
    """Return the events of a model's runs."""

    def events_of(model, feeds=({"x": X},), level="none", threads=1, **settings):
        options = onnxruntime.SessionOptions()
        options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "run")
        options.graph_optimization_level, options.intra_op_num_threads = LEVELS[level], 1
        for name, value in settings.items():
            setattr(options, name, value)
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda feed: session.run(None, feed), feeds))
        return json.loads((tmp_path / session.end_profiling()).read_text())

    return events_of


@pytest.fixture
def figure(tmp_path):
    def drawn(model, events, **options):
        (tmp_path / "p.json").write_text(json.dumps(events))
        return draw(model, overlay=tmp_path / "p.json", **{"depth": "all", **options})

    return drawn


def times(figure):
    return {box["nodes"][0]: box["value"] for box in figure.data["boxes"] if box.get("value")}


def kernels(events):
    return [event for event in events if event["name"].endswith("_kernel_time")]


def retimed(events):
    """Give each kernel a power of two, so that a sum tells which kernels are in it."""
    for position, event in enumerate(kernels(events)):
        event["dur"] = 2**position
    return events


def event(name, op, start, time, **args):
    facts = {"op_name": op, "provider": "CPUExecutionProvider", **args}
    return {"cat": "Node", "name": f"{name}_kernel_time", "ts": start, "dur": time, "args": facts}


@pytest.mark.parametrize(
    "how", [{"threads": 4}, {"execution_mode": onnxruntime.ExecutionMode.ORT_PARALLEL}], ids=str
)
def test_runs_on_several_threads(record, figure, how):
    model = parse(CHAIN.replace("8, 8", "300, 300"))
    events = record(model, [{"x": np.ones((300, 300), "f")}] * 21, **how)
    medians = {
        ref: statistics.median(e["dur"] for e in events if e["name"] == f"{name}_kernel_time")
        for ref, name in (("0", "a"), ("1", "b"))
    }
    drawn = figure(model, events)
    assert times(drawn) == medians
    assert "median of 21 runs" in shown(drawn)


def branching(then, otherwise):
    return parse(f"""g (float[8, 8] x, bool c) => (float[] y) {{ h = MatMul(x, x) y = If(c) <
        then_branch = t () => (float[] o) {{ {then} }},
        else_branch = e () => (float[] o) {{ {otherwise} }}> }}""")


def test_a_branch_counts_by_how_often_it_ran(record, figure):
    model = branching("p = Tanh(h) o = MatMul(p, x)", "p = Abs(h) o = MatMul(p, x)")
    events = record(model, [{"x": X, "c": np.array(k < 3)} for k in range(10)])
    inner = [e["dur"] for e in kernels(events) if e["name"].startswith("MatMul_1")]
    drawn = figure(model, events)
    assert times(drawn)["1/then_branch/1"] == pytest.approx(0.3 * statistics.median(inner[:3]))
    assert times(drawn)["1/else_branch/1"] == pytest.approx(0.7 * statistics.median(inner[3:]))
    assert "share of runs" in shown(drawn)


@pytest.mark.parametrize(
    ("otherwise", "expected"),
    [
        ("o = Abs(h)", {"1/then_branch/0"}),
        ("p = MatMul(h, h) o = Abs(p)", {"1/then_branch/0"}),
        (
            "k = Constant <value = float[8, 1] {1,1,1,1,1,1,1,1}> () o = MatMul(h, k)",
            {"1/then_branch/0"},
        ),
        ("o = MatMul(h, h)", set()),  # nothing tells them apart, so the If has the time
    ],
)
def test_a_branch_that_never_ran_has_no_time(record, figure, otherwise, expected):
    model = branching("o = MatMul(h, x)", otherwise)
    events = record(model, [{"x": X, "c": np.array(True)}])
    first, _, whole = (e["dur"] for e in kernels(events))
    found = times(figure(model, events))
    assert set(found) - {"0", "1"} == expected
    assert (found["0"], sum(found.values())) == (first, first + whole)


def test_a_branch_that_the_runtime_made_part_of_the_main_graph(record, figure):
    model = branching("p = Tanh(h) o = MatMul(p, x)", "o = MatMul(h, h)")
    del model.graph.input[1]
    model.graph.initializer.append(tensor("c", True, bool))
    found = times(figure(model, retimed(record(model, level="all"))))
    assert found == {"0": 1, "1/then_branch/0": 2, "1/then_branch/1": 4}


@pytest.mark.parametrize("level", ["none", "all"])
def test_calls_and_expanded_operators(record, figure, level):
    events = retimed(record(parse(CALLS), level=level))
    found = times(figure(parse(CALLS), events))
    waiting = iter(kernels(events))

    def time_until(op):
        kernel = next(waiting)
        return kernel["dur"] + (0 if kernel["args"]["op_name"] in op else time_until(op))

    assert found == {
        "0/function/1": time_until("Sub"),
        "0/function/2/function/0": time_until("MatMul"),
        "0/function/2/function/1": time_until("Tanh"),
        "0/function/3": time_until("Tanh"),
        "1": time_until(["Mul", "HardSwish"]),
        "2/function/0": time_until("MatMul"),
        "2/function/1": time_until("Tanh"),
        "3": time_until(["Mul", "Mish"]),
        "4": time_until(["Mul", "HardSwish"]),
    }


def test_a_function_s_body_has_the_time_of_all_its_calls(record, figure):
    events = retimed(record(parse(CALLS)))
    products = sum(e["dur"] for e in kernels(events) if e["args"]["op_name"] == "MatMul")
    drawn = figure(parse(CALLS), events, function="Inner")
    account = drawn.data["overlay"]
    assert (times(drawn)["0"], account["unmatched"]) == (products, 0)
    assert sum(times(drawn).values()) + account["hidden"] == account["total"]


def test_an_operator_whose_body_depends_on_its_types(record, figure):
    model = parse("""g (float16[8, 8] x) => (float16[8, 8] y) {
        a = Softmax(x) b = Tanh(a) c = LogSoftmax <axis = 0> (b) y = Abs(c) }""")
    drawn = figure(model, retimed(record(model, [{"x": X.astype("e")}])))
    assert drawn.data["overlay"]["unmatched"] == 0
    assert set(times(drawn)) == {"0", "1", "2", "3"}


def test_a_call_in_a_loop_in_a_part_that_is_not_shown(record, figure):
    model = parse(f"""g (float[8, 8] x) => (float[8, 8] y) {{
        n = Constant <value = int64 {{3}}> () [first] h = Tanh(x)
        y = Loop(n, , h) <body = b (int64 i, bool c, float[8, 8] v) => (bool d, float[8, 8] w) {{
            d = Identity(c) u = Tanh(v) w = local.F(u) }}> }}
        {FUNCTION} F (v) => (w) {{ w = Tanh(v) }}""")
    events = record(model)
    rounds = [e["dur"] for e in kernels(events) if e["args"]["op_name"] == "Tanh"][1:]
    found = times(figure(model, events))
    assert [found["2/body/1"], found["2/body/2/function/0"]] == [
        sum(rounds[::2]),
        sum(rounds[1::2]),
    ]
    account = figure(model, events, end="first").data["overlay"]
    assert (account["unmatched"], account["hidden"]) == (0, kernels(events)[-1]["dur"])


def network(seed, is_named):
    """Return convolutions with activations, some on branches that differ in their channels."""
    rng, lines, weights, last, width = random.Random(seed), [], [], "x", 3

    def conv(source, given, made):
        k = len(weights)
        weights.append(tensor(f"w{k}", np.full((made, given, 1, 1), k + 1)))
        lines.append(f"c{k} = Conv({source}, w{k})")
        lines.append(f"a{k} = {rng.choice(['Relu', 'Tanh', 'Abs'])}(c{k})")
        return f"a{k}"

    for block in range(4):
        widths = rng.sample(range(4, 12), rng.randint(1, 3))
        ends = [conv(conv(last, width, each + 8), each + 8, each) for each in widths]
        rng.shuffle(ends)
        lines.append(f"j{block} = Concat <axis = 1> ({', '.join(ends)})")
        last, width = f"j{block}", sum(widths)
    lines = [f"[n{k}] {line}" if is_named else line for k, line in enumerate(lines)]
    model = parse(f"g (float[N, 3, 4, 4] x) => (float[] {last}) {{ {' '.join(lines)} }}")
    model.graph.initializer.extend(weights)
    return model


@pytest.mark.parametrize("seed", range(6))
def test_fused_kernels_find_the_same_nodes_with_no_names(record, figure, seed):
    found = []
    for is_named in (True, False):
        model = network(seed, is_named)
        events = record(model, [{"x": np.ones((1, 3, 4, 4), "f")}], "fusions")
        for position, kernel in enumerate(kernels(events)):
            kernel["dur"] = position + 1
        found.append(times(figure(model, events, layers="no")))
    assert "FusedConv_" in json.dumps(events)
    assert found[0] == found[1]


def test_twins_that_cannot_be_told_apart_share_their_time(record, figure):
    model = parse("""g (float[1, 3, 4, 4] x) => (float[] y) {
        a = Conv(x, v) b = Relu(a) c = Conv(x, w) d = Tanh(c) y = Mul(b, d) }""")
    model.graph.initializer.extend(tensor(n, np.full((3, 3, 1, 1), ord(n))) for n in "vw")
    events = retimed(record(model, [{"x": np.ones((1, 3, 4, 4), "f")}], "fusions"))
    drawn = figure(model, events, layers="no")
    assert times(drawn) == {"0": 1.5, "2": 1.5, "4": 4}
    assert "≈" in shown(drawn)


def test_kernels_with_no_names_at_all(figure):
    events = [event("", "MatMul", 0, 7, node_index="0"), event("", "Tanh", 9, 3, node_index="1")]
    assert times(figure(parse(CHAIN), events)) == {"0": 7, "1": 3}


def test_the_profile_of_another_model_is_not_paired(figure):
    with pytest.warns(UserWarning, match="give a profile of this model"):
        assert not times(figure(parse(CHAIN), [event("/fc/MatMul", "MatMul", 0, 7)]))


def test_a_gpu_s_kernels_take_the_place_of_their_launch(figure):
    launches, work = [], []
    for start, slowness in ((0, 9), (100, 1), (200, 1)):
        for name, op, at, time in (("a", "MatMul", 0, 400), ("b", "Tanh", 50, 3)):
            launches.append(event(name, op, start + at, 20, provider="CUDAExecutionProvider"))
            about = {"cat": "Kernel", "name": "k", "args": {"parent_name": f"{name}_kernel_time"}}
            work += [about | {"ts": start + at + 5, "dur": time * slowness}] * 2
    drawn = figure(parse(CHAIN), launches + work)
    assert (times(drawn), "launch" in shown(drawn)) == ({"0": 800, "1": 6}, False)
    assert "only launch times" in shown(figure(parse(CHAIN), launches))


def test_a_search_and_a_run_that_was_cut_off(tmp_path):
    model = parse("""g (float[8, 8] x) => (float[] y) { [s] y = local.WhisperBeamSearch(x) <
        encoder = e (float[8, 8] v) => (float[] o) { o = Tanh(v) },
        decoder = d (float[8, 8] v) => (float[] o) { o = MatMul(v, v) }> }""")
    graph_ends = {"cat": "Session", "name": "SequentialExecutor::Execute"}
    events = [event("Tanh_0", "Tanh", 1, 10), graph_ends]
    events += [each for k in (20, 50) for each in (event("MatMul_0", "MatMul", k, 25), graph_ends)]
    events += [event("s", "WhisperBeamSearch", 0, 100), {"cat": "Session", "name": "model_run"}]
    (tmp_path / "p.json").write_text(json.dumps([*events, event("Tanh_0", "Tanh", 200, 10)]))
    found = times(draw(model, overlay=tmp_path / "p.json"))
    assert found == {"0": 40, "0/encoder/0": 10, "0/decoder/0": 50}
    assert summarize(model, overlay=tmp_path / "p.json").data["overlay"]["total"] == 100


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"cat": "Node"', "not whole JSON"),
        ('{"a": 1}', "no times of nodes"),
        (json.dumps([event("a", "MatMul", 0, float("nan"))]), "not as onnxruntime writes"),
    ],
)
def test_a_profile_that_cannot_be_read(content, message, tmp_path):
    (tmp_path / "p.json").write_text(content)
    with pytest.raises(Error, match=message):
        draw(parse(CHAIN), overlay=tmp_path / "p.json")
