"""Plain files are read without the onnx package, and just as it would read them."""

import subprocess
import sys

import numpy as np
import pytest
from models import CNN, CONTROL_FLOW
from onnx import helper, numpy_helper

from sphinx_onnx.reading.values import tensor_of

JOBS = """
import sys
from sphinx_onnx.api import make_request
from sphinx_onnx.jobs.maker import make
for path in sys.argv[1:]:
    print(bool(make(make_request("dot", [path], {}), True).picture), "onnx" in sys.modules)
"""


def test_onnx_is_imported_only_when_needed_and_then_works():
    printed = subprocess.check_output([sys.executable, "-c", JOBS, CNN, CONTROL_FLOW], text=True)
    assert printed.splitlines() == ["True False", "True True"]


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
)
@pytest.mark.parametrize("shape", [(), (0,), (2, 3)])
def test_listed_and_raw_elements_agree(dtype, shape):
    numbers = (np.arange(np.prod(shape, dtype=int)) - 2).reshape(shape).astype(dtype)
    raw = numpy_helper.from_array(numbers)
    listed = helper.make_tensor("", raw.data_type, shape, numbers.ravel().tolist())
    assert tensor_of(raw) == tensor_of(listed)
    assert list(tensor_of(raw).values) == numbers.ravel().tolist()
