"""Workers in a Python that is not as we expect."""

import os
import subprocess
import sys

import pytest
from models import CNN

from sphinx_onnx import to_text

_RENAMED = """
import importlib.machinery, sys
find = importlib.machinery.PathFinder.find_spec
def find_unless_alone(name, *args):
    if name == "onnx.{}" and "onnx" not in sys.modules:
        raise ImportError(name)
    return find(name, *args)
importlib.machinery.PathFinder.find_spec = find_unless_alone
"""
STARTS = {
    "a line": "print('hello', flush=True)",
    "more than a pipe holds": "import os; os.write(1, b'\\x80.' * 20_000); print('x' * 10**5)",
    "no message classes": _RENAMED.format("onnx_ml_pb2"),
    "no schemas": _RENAMED.format("onnx_cpp2py_export"),
}


@pytest.mark.parametrize("start", STARTS)
def test_the_result_is_the_same(start, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(STARTS[start])
    path = os.pathsep.join([str(tmp_path), *filter(None, sys.path)])
    subprocess.run(
        [sys.executable, "-m", "sphinx_onnx", "text", CNN, "-o", tmp_path / "a.txt"],
        env={**os.environ, "PYTHONPATH": path},
        stdout=subprocess.DEVNULL,
        check=True,
        timeout=120,
    )
    assert (tmp_path / "a.txt").read_text("utf-8") == to_text(CNN) + "\n"
