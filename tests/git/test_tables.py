"""Committed models in tables and values."""

import os

import pytest
from projects import Project
from zoo_models import linear


@pytest.mark.parametrize("given", ["git:v1:docs/net.onnx", "git:v1:./net.onnx"])
def test_a_committed_model_beside_its_working_file(repo, tmp_path, given):
    project = Project(repo.root / "docs")
    project.out = tmp_path / "out"
    project.configure('onnx_models = {"net.onnx": {"dims": "N=10"}}')
    project.write("net.onnx", linear(4, 2))
    repo.commit("v1")
    project.write("net.onnx", linear(4, 3))
    table = f".. onnx-table:: {given} net.onnx\n   :columns: name, macs"
    project.page(f"It took :onnx-value:`{given} macs` MACs.\n\n{table}")
    words = " ".join(
        project.build_cleanly("text", PATH=os.environ["PATH"]).text.replace("|", " ").split()
    )
    assert all(each in words for each in ("took 80 MACs", '"v1/net" 80', '"net" 120'))
