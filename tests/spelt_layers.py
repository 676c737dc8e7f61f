"""Layers spelt out in operators, each with a NumPy statement and edits that make near misses."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import onnx
from models import HEADER, tensor

SEQUENCE, IMAGE = (2, 5, 8), (1, 8, 6, 6)
WEIGHTS = {
    **dict.fromkeys(("g", "b"), (8,)),
    **dict.fromkeys(("Wq", "Wk", "Wv", "Wo"), (8, 8)),
    **dict.fromkeys(("Wup", "Wgate"), (8, 16)),
    "Wdown": (16, 8),
    "K": (8, 8, 1, 1),
    "Kless": (2, 8, 1, 1),
    "Kmore": (8, 2, 1, 1),
    "angles": (5, 8),
}
INTEGERS = {
    "last": [-1],
    "middle": [1],
    "plane": [2, 3],
    "heads": [2, 5, 2, 4],
    "merged": [2, 5, 8],
    "doubled": [1, 8, 12, 12],
    "at0": [0],
    "at4": [4],
    "at8": [8],
}


class Case(NamedTuple):
    """`x` is the layer's input, `z` another of its shape, and `y` its result."""

    facts: dict
    text: str
    statement: Callable
    misses: tuple = ()
    shape: tuple = SEQUENCE

    def model(self, edit=("", "")):
        text = self.text.replace(*edit) if edit[0] else self.text
        numbers = dict.fromkeys(re.findall(r"#(-?[\d.e-]+)", text))
        names = {number: f"number{k}" for k, number in enumerate(numbers)}
        text = re.sub(r"#(-?[\d.e-]+)", lambda found: names[found[1]], text)
        sizes = ", ".join(map(str, self.shape))
        ports = f"(float[{sizes}] x, float[{sizes}] z) => (float[] y)"
        model = onnx.parser.parse_model(f"{HEADER}g {ports} {{ {text} }}")
        stored = [
            *(tensor(name, float(number)) for number, name in names.items()),
            *(tensor(name, data, np.int64) for name, data in INTEGERS.items()),
            *(tensor(name, data) for name, data in weights().items()),
        ]
        read = {name for node in model.graph.node for name in node.input}
        model.graph.initializer.extend(each for each in stored if each.name in read)
        return model


def weights():
    chance = np.random.default_rng(0)
    return {name: chance.normal(0, 0.5, shape) for name, shape in WEIGHTS.items()}


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def attention(x, source, w):
    q, k, v = (
        (given @ w[name]).reshape(2, 5, 2, 4)
        for given, name in ((x, "Wq"), (source, "Wk"), (source, "Wv"))
    )
    shares = softmax(np.einsum("bqhd,bkhd->bhqk", q, k) / 2)
    return np.einsum("bhqk,bkhd->bqhd", shares, v).reshape(2, 5, 8) @ w["Wo"]


def pointwise(kernel, x):
    return np.einsum("oi,nihw->nohw", kernel[:, :, 0, 0], x)


def rotated(x, w):
    turned = np.concatenate([-x[..., 4:], x[..., :4]], -1)
    return x * np.cos(w["angles"]) + turned * np.sin(w["angles"])


_ATTENTION = """
    q0 = MatMul(x, Wq) q1 = Reshape(q0, heads) q = Transpose<perm=[0, 2, 1, 3]>(q1)
    k0 = MatMul({0}, Wk) k1 = Reshape(k0, heads) k = Transpose<perm=[0, 2, 3, 1]>(k1)
    v0 = MatMul({0}, Wv) v1 = Reshape(v0, heads) v = Transpose<perm=[0, 2, 1, 3]>(v1)
    s0 = MatMul(q, k) s = Div(s0, #2) p = Softmax<axis=-1>(s) m0 = MatMul(p, v)
    m1 = Transpose<perm=[0, 2, 1, 3]>(m0) m = Reshape(m1, merged) y = MatMul(m, Wo)"""
_NOT_ATTENTION = ("Softmax<axis=-1>", "Softmax<axis=1>"), ("Softmax<axis=-1>", "Tanh")

CASES = {
    "gelu": Case(
        {"kind": "activation", "type": "gelu"},
        "a = Div(x, #1.4142135) e = Erf(a) s = Add(e, #1) p = Mul(x, s) y = Mul(p, #0.5)",
        lambda x, z, w: gelu(x),
        (("#1.4142135", "#1.5"), ("#0.5", "#0.6"), ("Mul(x, s)", "Mul(z, s)"), ("Add", "Sub")),
    ),
    "gelu by tanh": Case(
        {"kind": "activation", "type": "gelu"},
        """c = Pow(x, #3) d = Mul(c, #0.044715) e = Add(x, d) f = Mul(e, #0.7978846) t = Tanh(f)
        s = Add(t, #1) h = Mul(x, #0.5) y = Mul(h, s)""",
        lambda x, z, w: gelu(x),
        (("#0.044715", "#0.1"), ("#3", "#2"), ("Pow(x", "Pow(z")),
    ),
    "silu": Case(
        {"kind": "activation", "type": "silu"},
        "s = Sigmoid(x) y = Mul(x, s)",
        lambda x, z, w: x * sigmoid(x),
        (("Mul(x", "Mul(z"), ("Mul", "Add"), ("Sigmoid", "Tanh")),
    ),
    "hardswish": Case(
        {"kind": "activation", "type": "hardswish"},
        "a = Add(x, #3) c = Clip(a, #0, #6) p = Mul(x, c) y = Div(p, #6)",
        lambda x, z, w: x * np.clip(x + 3, 0, 6) / 6,
        (("#3", "#2"), ("Mul(x", "Mul(z"), ("#0, #6", "#0, #4")),
    ),
    "relu6": Case(
        {"kind": "activation", "type": "relu6"},
        "y = Clip(x, #0, #6)",
        lambda x, z, w: np.clip(x, 0, 6),
        (("#6", "#1"), ("#0", "#-1")),
    ),
    "layer norm": Case(
        {"kind": "norm", "type": "layer"},
        """m = ReduceMean(x, last) d = Sub(x, m) s = Pow(d, #2) v = ReduceMean(s, last)
        e = Add(v, #1e-5) r = Sqrt(e) n = Div(d, r) p = Mul(n, g) y = Add(p, b)""",
        lambda x, z, w: (
            (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True) * w["g"] + w["b"]
        ),
        (
            ("ReduceMean(x", "ReduceMean(z"),
            ("#2", "#4"),
            ("Sqrt", "Abs"),
            ("ReduceMean(s, last)", "ReduceMean(s, middle)"),
        ),
    ),
    "rms norm": Case(
        {"kind": "norm", "type": "rms"},
        """s = Mul(x, x) v = ReduceMean(s, last) e = Add(v, #1e-6) r = Sqrt(e) i = Reciprocal(r)
        n = Mul(x, i) y = Mul(n, g)""",
        lambda x, z, w: x / np.sqrt((x * x).mean(-1, keepdims=True)) * w["g"],
        (("Mul(x, i)", "Mul(z, i)"), ("Reciprocal", "Abs"), ("ReduceMean", "ReduceMax")),
    ),
    "l2 norm": Case(
        {"kind": "norm", "type": "l2"},
        "r = ReduceL2(x, last) c = Max(r, #1e-12) y = Div(x, c)",
        lambda x, z, w: x / np.linalg.norm(x, axis=-1, keepdims=True),
        (("Div(x", "Div(z"), ("ReduceL2", "ReduceL1")),
    ),
    "linear": Case(
        {"kind": "linear"},
        "p = MatMul(x, Wq) y = Add(p, b)",
        lambda x, z, w: x @ w["Wq"] + w["b"],
        (("p = MatMul(x, Wq)", "p = Mul(x, g)"),),
    ),
    "conv": Case(
        {"kind": "conv", "channels": 8, "kernel": [1, 1]},
        "y = Conv(x, K)",
        lambda x, z, w: pointwise(w["K"], x),
        shape=IMAGE,
    ),
    "global pool": Case(
        {"kind": "pool"},
        "c = Conv(x, K) y = ReduceMean(c, plane)",
        lambda x, z, w: pointwise(w["K"], x).mean((2, 3), keepdims=True),
        (("plane", "middle"),),
        IMAGE,
    ),
    "embedding": Case(
        {"kind": "embedding", "rows": 8, "size": 16},
        "i = ArgMax<axis=-1, keepdims=0>(x) y = Gather(Wup, i)",
        lambda x, z, w: w["Wup"][x.argmax(-1)],
        (("Gather(Wup", "Gather<axis=2>(z"),),
    ),
    "upsample": Case(
        {"kind": "resize"},
        "y = Resize(x, , , doubled)",
        lambda x, z, w: x.repeat(2, 2).repeat(2, 3),
        shape=IMAGE,
    ),
    "softmax": Case(
        {"kind": "activation", "type": "softmax"},
        "m = ReduceMax(x, last) d = Sub(x, m) e = Exp(d) s = ReduceSum(e, last) y = Div(e, s)",
        lambda x, z, w: softmax(x),
        (("Exp", "Sigmoid"), ("ReduceSum", "ReduceMean"), ("Div(e", "Div(z")),
    ),
    "mlp": Case(
        {"kind": "mlp", "type": "plain"},
        "u = MatMul(x, Wup) a = Relu(u) y = MatMul(a, Wdown)",
        lambda x, z, w: np.maximum(x @ w["Wup"], 0) @ w["Wdown"],
        (("Relu", "Neg"),),
    ),
    "gated mlp": Case(
        {"kind": "mlp", "type": "gated"},
        """u = MatMul(x, Wup) t = MatMul(x, Wgate) s = Sigmoid(t) a = Mul(t, s) p = Mul(a, u)
        y = MatMul(p, Wdown)""",
        lambda x, z, w: (x @ w["Wup"] * (x @ w["Wgate"]) * sigmoid(x @ w["Wgate"])) @ w["Wdown"],
        (("MatMul(x, Wgate)", "MatMul(z, Wgate)"), ("Mul(a, u)", "Add(a, u)")),
    ),
    "self-attention": Case(
        {"kind": "attention", "type": "self", "heads": 2, "kv_heads": 2, "head_size": 4},
        _ATTENTION.format("x"),
        lambda x, z, w: attention(x, x, w),
        _NOT_ATTENTION,
    ),
    "cross-attention": Case(
        {"kind": "attention", "type": "cross", "heads": 2},
        _ATTENTION.format("z"),
        lambda x, z, w: attention(x, z, w),
        _NOT_ATTENTION,
    ),
    "rope": Case(
        {"kind": "rope"},
        """lo = Slice(x, at0, at4, last) hi = Slice(x, at4, at8, last) n = Neg(hi)
        t = Concat<axis=-1>(n, lo) c = Cos(angles) s = Sin(angles)
        p = Mul(x, c) q = Mul(t, s) y = Add(p, q)""",
        lambda x, z, w: rotated(x, w),
        (("Neg", "Abs"), ("Mul(x, c)", "Mul(z, c)"), ("hi = Slice(x", "hi = Slice(z")),
    ),
    "squeeze and excite": Case(
        {"kind": "squeeze_excite"},
        """m = GlobalAveragePool(x) l = Conv(m, Kless) a = Relu(l) e = Conv(a, Kmore)
        s = Sigmoid(e) y = Mul(x, s)""",
        lambda x, z, w: (
            x
            * sigmoid(
                pointwise(
                    w["Kmore"], np.maximum(pointwise(w["Kless"], x.mean((2, 3), keepdims=True)), 0)
                )
            )
        ),
        (("Mul(x", "Mul(z"), ("Mul", "Add")),
        IMAGE,
    ),
    "residual": Case(
        {"kind": "residual"},
        "c = Conv(x, K) a = Relu(c) y = Add(x, a)",
        lambda x, z, w: x + np.maximum(pointwise(w["K"], x), 0),
        (("Add(x", "Add(z"), ("Add", "Mul")),
        IMAGE,
    ),
}
