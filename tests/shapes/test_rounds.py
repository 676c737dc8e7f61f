"""The rounds of a Loop, against those that onnxruntime runs."""

import itertools

import numpy as np
import pytest
from sizing import graph, session

from sphinx_onnx import summarize

CONDITIONS = {
    "always": "on = Identity(go)",
    "by number": "on = Less(i, three)",
    "by counter": "on = LessOrEqual(next, nine)",
    "until equal": "e = Equal(next, nine) on = Not(e)",
    "by square": "f = Mul(n, next) on = Greater(ninety, f)",
    "two limits": "a = Less(i, three) b = Less(n, nine) on = And(a, b)",
    "by size": "s = Size(x) on = Less(i, s)",
}
NUMBERS = {"one": 1, "two": 2, "three": 3, "nine": 9, "ninety": 90, "yes": True, "no": False}


def loop(condition, most, first, fed="", **more):
    text = f"""(float[1, 2] x{fed}) => (float[] all) {{ y, last, all = Loop({most}, {first}, x, one)
        <body = b (int64 i, bool go, float[1, 2] h, int64 n) =>
        (bool on, float[1, 2] o, int64 next, float[1, 2] kept) {{
        o = MatMul(h, w) kept = Identity(o) next = Add(n, two) {condition} }}> }}"""
    return graph(text, w=(2, 2), **NUMBERS, **more)


def rounds_run(model):
    return len(session(model).run(None, {"x": np.ones((1, 2), "f")})[0])


@pytest.mark.parametrize("condition", CONDITIONS.values(), ids=CONDITIONS)
def test_rounds_that_follow_from_constants(condition):
    for most, first in itertools.product(['""', "two", "ninety"], ["yes", "no"]):
        if (condition, most, first) != (CONDITIONS["always"], '""', "yes"):
            model = loop(condition, most, first)
            summary, rounds = summarize(model), rounds_run(model)
            assert summary.macs == 4 * rounds
            assert summary.data["outputs"][0]["type"] == f"float32[{rounds}, 1, 2]"


@pytest.mark.parametrize("condition", CONDITIONS.values(), ids=CONDITIONS)
@pytest.mark.parametrize("most", ["two", "nine"])
def test_with_no_first_condition_the_runtime_and_the_standard_must_agree(condition, most):
    model = loop(condition, most, "")
    agree = rounds_run(model) == NUMBERS[most]
    assert summarize(model).macs == (4 * NUMBERS[most] if agree else None)


@pytest.mark.parametrize(
    "model",
    [
        loop(
            "s = ReduceSum<keepdims = 0>(o) k = Cast<to = 7>(s) on = Less(k, nine)", "nine", "yes"
        ),
        loop(CONDITIONS["by number"], "most", "yes", ", int64 most"),
        loop(CONDITIONS["by number"], "nine", "first", ", bool first"),
        loop(CONDITIONS["always"], '""', "yes"),
        loop("on = Greater(next, one)", '""', "yes"),
    ],
    ids=["data", "fed limit", "fed condition", "endless", "endless counter"],
)
def test_other_loops_are_named(model):
    data = summarize(model).data
    assert (data["macs_uncounted"], data["macs_formula"]) == ({"Loop": 1}, "unknown")
    assert data["outputs"][0]["type"] == "float32[?, 1, 2]"
