"""Graphs that are wired in ways that could make time grow faster than their size.

Each function fills a `Net` with about `size` of its parts, and returns the outputs.
"""

import math
import random

import onnx
from onnx import helper

WIDTH = 16


def absent_weight(name, dims):
    weight = onnx.TensorProto(name=name, data_type=1, dims=dims, data_location=1)
    weight.external_data.add(key="location", value="absent.bin")
    return weight


class Net:
    """Collects nodes. `net.Add(a, b)` adds one, and returns its result."""

    def __init__(self):
        self.nodes, self.weights, self.inputs = [], [], []
        self.pick = random.Random(0)

    def __getattr__(self, op):
        def add(*inputs, name="", count=1, **attributes):
            made = [f"v{len(self.nodes)}_{k}" for k in range(count)]
            self.nodes.append(helper.make_node(op, inputs, made, name, **attributes))
            return made[0] if count == 1 else made

        return add

    def input(self, shape=("N", WIDTH), dtype=onnx.TensorProto.FLOAT):
        self.inputs.append(helper.make_tensor_value_info(f"x{len(self.inputs)}", dtype, shape))
        return self.inputs[-1].name

    def weight(self, rows=WIDTH, columns=WIDTH):
        self.weights.append(absent_weight(f"w{len(self.weights)}", [rows, columns]))
        return self.weights[-1].name

    def whole(self, number, dims=(1,)):
        self.weights.append(helper.make_tensor(f"k{len(self.weights)}", 7, dims, [number]))
        return self.weights[-1].name

    def some_activation(self):
        """Pick one at random, so that little folds."""
        return self.pick.choice(["Relu", "Tanh", "Sigmoid", "Softplus", "Elu"])

    def bent(self, value, name=""):
        return getattr(self, self.some_activation())(value, name=name)

    def layer(self, value, rows=WIDTH, module=""):
        product = self.MatMul(value, self.weight(rows), name=module and f"/{module}/MatMul")
        return self.bent(product, module and f"/{module}/act")


def save(wiring, size, folder):
    net, path = Net(), folder / f"{wiring.__name__}{size}.onnx"
    outputs = [helper.make_tensor_value_info(name, 1, None) for name in wiring(net, size)]
    graph = helper.make_graph(net.nodes, "g", net.inputs, outputs, net.weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), path)
    return path


def modules(net, size):
    value = net.input()
    for k in range(size):
        value = net.layer(value, module=f"m{k}")
    return [value]


def dense_skips(net, size):
    """The size counts links: each layer reads all earlier ones."""
    values = [net.input()]
    for _ in range(math.isqrt(20 * size)):
        values.append(net.layer(net.Concat(*values, axis=1), WIDTH * len(values)))
    return values[-1:]


def nested_skips(net, size):
    down = [net.input()]
    for _ in range(size):
        down.append(net.layer(down[-1]))
    value = down.pop()
    while down:
        value = net.bent(net.Add(value, down.pop()))
    return [value]


def branches(net, size):
    start = net.input()
    return [net.Sum(*(net.bent(net.layer(start)) for _ in range(size)))]


def unrolled_steps(net, size):
    sequence, own, back = net.input([size, 1, WIDTH]), net.weight(), net.weight()
    states = [net.weight(1)]
    for step in range(size):
        fed = net.MatMul(net.Gather(sequence, net.whole(step, ())), own)
        states.append(net.Tanh(net.Add(fed, net.MatMul(states[-1], back))))
    return [net.Concat(*states[1:], axis=0)]


def routed_experts(net, size):
    total = tokens = net.input([4, WIDTH])
    scores = net.Softmax(net.MatMul(tokens, net.weight(WIDTH, size // 2)))
    chosen = net.TopK(scores, net.whole(2), count=2)[1]
    for expert in range(size // 2):
        rows = net.Gather(net.NonZero(net.Equal(chosen, net.whole(expert))), net.whole(0, ()))
        hidden = net.layer(net.Gather(tokens, rows), module=f"experts.{expert}")
        result = net.MatMul(hidden, net.weight())
        total = net.ScatterND(total, net.Unsqueeze(rows, net.whole(1)), result, reduction="add")
    return [total]


def nested_modules(net, size):
    """The size counts the levels in all names: each node lies one module deeper."""
    value = net.input()
    for depth in range(math.isqrt(200 * size)):
        value = net.bent(value, "/inner" * (depth + 1) + "/act")
    return [value]


def summed_weights(net, size):
    weight = net.weight()
    for _ in range(5 * size):
        weight = net.Add(weight, net.weight())
    return [net.MatMul(net.input(), weight)]


def split_and_joined(net, size):
    columns = net.Split(net.input([1, size]), axis=1, num_outputs=size, count=size)
    return [net.Concat(*map(net.bent, columns), axis=1)]


def own_batch_sizes(net, size):
    columns = [net.MatMul(net.input([f"n{k}", WIDTH]), net.weight()) for k in range(size)]
    return [net.Concat(*columns, axis=1)]


def conditions(net, size):
    value, flag = net.input(), net.input([], onnx.TensorProto.BOOL)

    def branch(name):
        node = helper.make_node(net.some_activation(), [value], [name])
        return helper.make_graph([node], name, [], [helper.make_tensor_value_info(name, 1, None)])

    for k in range(size):
        value = net.If(flag, then_branch=branch(f"then{k}"), else_branch=branch(f"else{k}"))
    return [value]


def random_skips(net, size):
    values = [net.input()]
    for _ in range(size):
        values.append(net.bent(net.Add(values[-1], net.pick.choice(values))))
    return values[-1:]


def all_outputs(net, size):
    values = [net.input()]
    for _ in range(size):
        values.append(net.layer(values[-1]))
    return values[1:]


WIRINGS = (
    modules,
    dense_skips,
    nested_skips,
    branches,
    unrolled_steps,
    routed_experts,
    nested_modules,
    summed_weights,
    split_and_joined,
    own_batch_sizes,
    conditions,
    random_skips,
    all_outputs,
)

# Options with an entry for each of the numbers, for a figure of as many `modules`.
OPTIONS = {
    "notes": lambda numbers: {"notes": {f"Note {k}": f"m{k}" for k in numbers}},
    "titles": lambda numbers: {"titles": {f"Title {k}": f"m{k}" for k in numbers}},
    "groups": lambda numbers: {"groups": {f"G{k}": f"m{k} .. m{k + 1}" for k in numbers[::2]}},
    "names that match nothing": lambda numbers: {"highlight": [f"gone{k}" for k in numbers]},
    "globs that match nothing": lambda numbers: {"highlight": [f"*x{k}x*" for k in numbers]},
    "overlay by node": lambda numbers: {"overlay": {f"/m{k}/MatMul": k for k in numbers}},
    "overlay by module": lambda numbers: {"overlay": {f"m{k}": k for k in numbers}},
    "overlay of other nodes": lambda numbers: {"overlay": {f"/gone{k}/act": k for k in numbers}},
}
