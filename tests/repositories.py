"""A real git repository, and small models to commit to it."""

import shlex
import subprocess
import sys

import numpy as np
import onnx
from models import model_of, tensor, value
from onnx import helper

COMMAND = f"{shlex.quote(sys.executable)} -m sphinx_onnx"
NET = "mes modèles/réseau 一.onnx"


def net(seed=0, op="Relu", given="x"):
    weight = tensor("w", np.random.default_rng(seed).normal(size=(32, 32)))
    nodes = [helper.make_node("MatMul", [given, "w"], ["h"]), helper.make_node(op, ["h"], ["y"])]
    return model_of(nodes, [value(given, ["N", 32])], [value("y", ["N", 32])], [weight])


class Repo:
    def __init__(self, root):
        self.root = root

    def run(self, *words):
        return subprocess.run(
            ["git", *words], cwd=self.root, capture_output=True, encoding="utf-8", check=True
        )

    def git(self, *words):
        return self.run(*words).stdout.strip()

    def save(self, name, model, data=None):
        """With `data`, the weights go to that file beside the model."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if data:
            (weight,) = model.graph.initializer
            (path.parent / data).write_bytes(weight.raw_data)
            onnx.external_data_helper.set_external_data(weight, data)
            weight.ClearField("raw_data")
        path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())

    def commit(self, tag=None):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "change")
        if tag:
            self.git("tag", tag)

    def use_lfs(self):
        self.git("lfs", "install", "--local")
        self.git("lfs", "track", "*.onnx", "*.data")

    def lfs_object(self, revision, path):
        digest = self.git("show", f"{revision}:{path}").split("sha256:")[1][:64]
        return self.root / ".git/lfs/objects" / digest[:2] / digest[2:4] / digest

    def clone(self, *flags):
        self.git("config", "uploadpack.allowFilter", "true")
        self.git("clone", "-q", *flags, self.root.as_uri(), self.root.with_name("clone"))
        return Repo(self.root.with_name("clone"))
