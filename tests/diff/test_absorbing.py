"""A lost ReLU is said to be absorbed only if the quantiser after it clips at zero."""

import numpy as np
import pytest
from claims.builder import Builder
from networks import conv, finished

from sphinx_onnx import compare


def network(zero_point=None):
    """Two convolutions, with a ReLU between them or, given a zero point, a quantiser."""
    g = Builder(0)
    x = conv(g, g.input(1, 3, 8, 8), 3, 4)
    if zero_point is None:
        x = g.Relu(x)
    else:
        x = g.DequantizeLinear(g.QuantizeLinear(x, 0.1, zero_point), 0.1, zero_point)
    is_never_negative = g.run(x)[0].min() >= 0
    return finished(g, y=conv(g, x, 4, 2)), is_never_negative


@pytest.mark.parametrize(
    ("dtype", "zero_point", "clips"),
    [
        ("uint8", 0, True),
        ("int8", -128, True),
        ("uint8", 128, False),
        ("uint8", 1, False),
        ("int8", 0, False),
    ],
)
def test_a_relu_is_absorbed_only_by_a_zero_point_at_the_least_code(dtype, zero_point, clips):
    (before, _), (after, is_never_negative) = network(), network(np.array(zero_point, dtype))
    assert is_never_negative == clips
    text = compare(before, after, view="summary", layers=True).text
    assert ("ReLU absorbed by quantisers" in text) == clips, text
