"""Random graphs over symbolic sizes, run by onnxruntime on several inputs."""

import contextlib
import itertools
import random

import hypothesis
import numpy as np
from models import model_of, tensor, value
from onnx import helper
from onnxruntime.capi import onnxruntime_pybind11_state as runtime
from sizing import check, inferred, run_all

REFUSALS = (runtime.Fail, runtime.InvalidArgument, runtime.RuntimeException)
ENDS = [-(2**63), -5, -2, -1, 0, 1, 2, 3, 7, 2**63 - 1]


class Builder:
    """Each step makes a tensor of rank 3 from earlier ones."""

    def __init__(self, chance):
        self.chance, self.nodes, self.weights, self.values = chance, [], [], ["x", "z"]

    def add(self, op, *inputs, outputs=1, **attributes):
        names = [f"v{len(self.nodes)}_{k}" for k in range(outputs)]
        inputs = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.nodes.append(helper.make_node(op, inputs, names, **attributes))
        return self.chance.choice(names)

    def constant(self, data):
        self.weights.append(tensor(f"c{len(self.weights)}", data, np.asarray(data).dtype))
        return self.weights[-1].name

    def earlier(self):
        return self.chance.choice(self.values[-3:])

    def length(self):
        """A size that the graph works out, as a list of one number."""
        pick = self.chance.choice
        size = self.add("Gather", self.add("Shape", self.earlier()), [pick([0, 2, -1])])
        for op in self.chance.choices(
            ["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max"], k=pick([0, 1, 2])
        ):
            size = self.add(op, size, [pick([1, 2, 3])])
        return size

    def window(self):
        pick = self.chance.choice
        return {"strides": [pick([1, 2, 3])], "pads": [pick([0, 1]), pick([0, 1])]}

    def step(self):
        pick, add, x = self.chance.choice, self.add, self.earlier()
        kernel = np.ones((2, 2, pick([2, 3])), "f")
        steps = [
            lambda: add("Conv", x, kernel, dilations=[pick([1, 2])], **self.window()),
            lambda: add("Conv", x, kernel, strides=[2], auto_pad="SAME_UPPER"),
            lambda: add("ConvTranspose", x, kernel, **self.window()),
            lambda: add("MaxPool", x, kernel_shape=[3], ceil_mode=pick([0, 1]), **self.window()),
            lambda: add("Slice", x, [pick(ENDS)], [pick(ENDS)], [2], [pick([1, 1, 2, -1, -2])]),
            lambda: add("Slice", x, [pick([0, 1])], self.length(), [pick([0, 2])]),
            lambda: add("Slice", x, add("Neg", self.length()), [ENDS[-1]], [2]),
            lambda: add("Add", x, self.earlier()),
            lambda: add("Concat", x, self.earlier(), axis=pick([0, 2])),
            lambda: add("Pad", x, add("Concat", [0, 0, 1, 0, 0], self.length(), axis=0)),
            lambda: add("Resize", x, "", np.array([1, 1, pick([0.5, 1.5, 2, 1 / 3])], "f")),
            lambda: add("Reshape", x, pick([[-1, 2, 1], [1, 2, -1], [0, 2, -1], [-1, 2, 2]])),
            lambda: add("Reshape", x, add("Concat", [-1, 2], self.length(), axis=0)),
            lambda: add("Expand", x, add("Concat", [1, 1], self.length(), axis=0)),
            lambda: add("Tile", x, add("Concat", [1, 1], self.length(), axis=0)),
            lambda: add("Split", x, outputs=2, num_outputs=2, axis=2),
            lambda: add("Transpose", x, perm=[2, 1, 0]),
            lambda: add("ReduceMax", x, [pick([0, 2])]),
            lambda: add("MatMul", x, add("Transpose", self.earlier(), perm=[0, 2, 1])),
            lambda: add("Gather", x, add("Range", 0, add("Squeeze", self.length()), 2), axis=2),
        ]
        self.values.append(pick(steps)())

    def model(self):
        inputs = [value("x", ["a", 2, "n"]), value("z", ["a", 2, "m"])]
        return model_of(self.nodes, inputs, [value(self.values[-1], None)], self.weights)


def is_valid(model, values):
    """Leave out runs with an empty tensor, and those where a pool is larger than its input."""
    pools = (node for node in model.graph.node if node.op_type == "MaxPool")
    spare = (
        values[n.input[0]].shape[2] + sum(helper.get_node_attr_value(n, "pads")) for n in pools
    )
    return all(array.size for array in values.values()) and min(spare, default=3) >= 3


def test_no_size_is_false():
    known = total = 0
    for seed in range(5 * hypothesis.settings().max_examples):
        chance = random.Random(seed)
        builder = Builder(chance)
        for _ in range(chance.randrange(2, 8)):
            builder.step()
        model = builder.model()
        graph = inferred(model)
        for a, n, m in chance.sample(list(itertools.product([1, 2], *[[1, 2, 4, 5, 12]] * 2)), 6):
            results = {}
            with contextlib.suppress(*REFUSALS):
                feeds = {"x": np.ones((a, 2, n), "f"), "z": np.ones((a, 2, m), "f")}
                results = run_all(model, feeds)
            if results and is_valid(model, feeds | results):
                counts = check(graph, results, {"a": a, "n": n, "m": m})
                known, total = known + counts[0], total + counts[1]
                check(inferred(model, a=a, n=n, m=m), results, {})
    print(f"{known} of {total} tensors are known")
    assert known > 0.8 * total > 1000
