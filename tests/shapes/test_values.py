"""The values that are worked out from constants, against those of onnxruntime."""

import contextlib
import copy

import numpy as np
import pytest
from onnx import numpy_helper
from sizing import REFUSALS, graph, inferred, operator_cases, run_all

GRID = np.arange(24).reshape(2, 3, 4) % 7 - 3
STORED = {
    "a": GRID,
    "f": GRID.astype("f") / 2,
    "at": [[1, -1], [0, 0]],
    "new": np.ones((2, 4), int),
}
STORED |= {"minus": -1, "one": 1, "far": 2**40, "last": [-1], "two": [0, 2], "none": np.int64([])}
STORED |= {"pads": [0, 1, 0, 1, 0, 2], "low": np.float32(-2), "step": np.float32(3)}


def compared(model):
    """Assert that no value is false. Return how many were worked out."""
    constants, results = inferred(model).constants, run_all(model, {})
    for name in results.keys() & constants.keys():
        assert list(constants[name]) == pytest.approx(
            results[name].ravel().tolist(), rel=2e-3, abs=1e-5, nan_ok=True
        ), (model.graph.name, name)
    return len(results.keys() & constants.keys())


@pytest.mark.parametrize(
    "node",
    [
        *(f"Trilu<upper = {u}>(a{k})" for u in (0, 1) for k in ("", ", minus", ", one", ", far")),
        "Pad(a, pads)",
        "Pad(f, pads, low)",
        "Range(low, step, step)",
        "Range(step, low, low)",
        "GatherND(a, at)",
        "ScatterND(a, at, new)",
        "CumSum(a, minus)",
        "CumSum(f, one)",
        *(
            f"Reduce{kind}<{setting}>(f, {axes})"
            for kind in ("Sum", "Prod", "Max", "Min")
            for setting in ("keepdims = 0", "noop_with_empty_axes = 1")
            for axes in ("last", "two", "none")
        ),
    ],
)
def test_a_value_is_worked_out(node):
    assert compared(graph(f"() => (float[] y) {{ y = {node} }}", **STORED)) == 1


def test_no_value_of_onnx_s_own_cases_is_false():
    count = 0
    for case in operator_cases():
        arrays = case.data_sets[0][0]
        if "expanded" in case.name or not all(
            isinstance(a, np.ndarray | np.generic) for a in arrays
        ):
            continue
        model = copy.deepcopy(case.model)
        for value, array in zip(model.graph.input, arrays):
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), value.name))
        del model.graph.input[:]
        if inferred(model).constants.keys() & {value.name for value in model.graph.output}:
            with contextlib.suppress(*REFUSALS):
                count += compared(model)
    assert count > 150
