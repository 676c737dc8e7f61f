"""Write a graph operator by operator, with seeded choices, and run it."""

import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper


class Spelt(NamedTuple):
    """`rebuild` adds the layer that some facts describe, and returns its result."""

    result: str
    rebuild: Callable[[dict], str]


class Builder:
    """`g.Relu(x)` adds a node. Numbers and arrays become initializers."""

    def __init__(self, seed, miss=None):
        self.chance, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.miss, self.final = miss, None  # the model's output, if the layer's result is not
        self.nodes, self.stored, self.inputs, self.feed = [], [], [], {}

    def pick(self, *choices):
        return self.chance.choice(choices)

    def maybe(self):
        return self.pick(True, False)

    def unless(self, miss, usual, odd):
        return odd if self.miss == miss else usual

    def weight(self, *shape):
        return self.numbers.normal(0, 0.5, shape).astype(np.float32)

    def input(self, *shape, names=(), values=None):
        name = f"x{len(self.inputs)}"
        self.feed[name] = self.weight(*shape) * 3 if values is None else values
        dtype = helper.np_dtype_to_tensor_dtype(self.feed[name].dtype)
        self.inputs.append(
            helper.make_tensor_value_info(name, dtype, [*names, *shape[len(names) :]])
        )
        return name

    def name(self, operand):
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.stored.append(numpy_helper.from_array(array, f"w{len(self.stored)}"))
        return self.stored[-1].name

    def __getattr__(self, op):
        def add(*operands, outputs=1, **attributes):
            inputs = [self.name(each) for each in operands]
            if op in ("Add", "Mul", "Max", "And") and self.maybe():
                inputs.reverse()
            results = [f"v{len(self.nodes)}_{k}" for k in range(outputs)]
            self.nodes.append(helper.make_node(op, inputs, results, **attributes))
            return results if outputs > 1 else results[0]

        return add

    def sequence(self, batch=2, length=6, width=8, names=()):
        """Weights make the last axis one of channels."""
        return self.Sin(
            self.MatMul(self.input(batch, length, 3, names=names), self.weight(3, width))
        )

    def image(self, channels=6, side=6):
        return self.Sin(self.Conv(self.input(2, 3, side, side), self.weight(channels, 3, 1, 1)))

    def model(self, *results):
        outputs = [onnx.ValueInfoProto(name=name) for name in results]
        graph = helper.make_graph(self.nodes, "g", self.inputs, outputs, self.stored)
        versions = {"": 21, "com.microsoft": 1, "ai.onnx.ml": 3}
        if any(node.op_type in ("Attention", "RMSNormalization") for node in self.nodes):
            versions[""] = 23
        imports = [helper.make_opsetid(*pair) for pair in versions.items()]
        return helper.make_model(graph, opset_imports=imports, ir_version=10)

    def run(self, *results, **changed):
        settings = onnxruntime.SessionOptions()  # its fusions take some near misses for the layer
        settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        settings.intra_op_num_threads, settings.log_severity_level = 1, 3
        session = onnxruntime.InferenceSession(self.model(*results).SerializeToString(), settings)
        return session.run(list(results), self.feed | changed)


CASES = {}


def case(kind, *misses):
    """Register a function that spells out a kind of layer, or a near miss if it is asked to."""

    def register(spell):
        CASES[spell.__name__] = kind, spell, misses
        return spell

    return register
