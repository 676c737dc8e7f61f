"""A name is a claim: what has it computes that layer, and a near miss does not get it."""

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import numpy_helper
from spelt_layers import CASES, weights

from sphinx_onnx import summarize

MISSES = [(name, edit) for name, case in CASES.items() for edit in case.misses]


def computes(model, case):
    x, z = np.random.default_rng(1).normal(0, 2, (2, *case.shape)).astype(np.float32)
    settings = onnxruntime.SessionOptions()  # its own fusions take some near misses for the layer
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), settings)
    (result,) = session.run(None, {"x": x, "z": z})
    expected = case.statement(x, z, weights())
    return result.shape == expected.shape and np.allclose(result, expected, atol=2e-3)


def is_named(model, case):
    return any(case.facts.items() <= layer.items() for layer in summarize(model).data["layers"])


@pytest.mark.parametrize("name", CASES)
def test_a_layer_is_named(name):
    case = CASES[name]
    assert computes(case.model(), case)
    assert is_named(case.model(), case)


@pytest.mark.parametrize(("name", "edit"), MISSES)
def test_a_near_miss_is_not(name, edit):
    case = CASES[name]
    model = case.model(edit)
    for node in model.graph.node:
        node.name = f"/{name}/{node.output[0]}"
    assert not computes(model, case)
    assert not is_named(model, case)


@given(st.sampled_from(list(CASES)), st.randoms(use_true_random=False))
def test_the_order_of_operands_does_not_matter(name, chance):
    model = CASES[name].model()
    for node in model.graph.node:
        if node.op_type in ("Add", "Mul", "Max") and chance.random() < 0.5:
            node.input.reverse()
    assert is_named(model, CASES[name])


@pytest.mark.parametrize("name", CASES)
def test_in_float16(name):
    model = CASES[name].model()
    for stored in model.graph.initializer:
        if stored.data_type == onnx.TensorProto.FLOAT:
            half = numpy_helper.to_array(stored).astype(np.float16)
            stored.CopyFrom(numpy_helper.from_array(half, stored.name))
    for port in (*model.graph.input, *model.graph.output):
        port.type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    assert is_named(model, CASES[name])
