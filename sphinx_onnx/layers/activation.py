"""Activations. One that is spelt out is known by its values at a few dozen points."""

from typing import Any

import numpy as np

from sphinx_onnx.layers.formulas import (
    Rule,
    elementwise,
    follow,
    formula_of,
    function_of,
    remembering,
)
from sphinx_onnx.layers.net import Kind, Layer, Net, Step, Trait, Value, by_end, rounded
from sphinx_onnx.operators.call import Values
from sphinx_onnx.operators.elementwise import gelu
from sphinx_onnx.wording.phrases import Phrase, phrase

_MOST_STEPS = 14
_TOLERANCE = 1.5e-4
_HALF_TOLERANCE = 1e-3  # of the value, where constants have only 16 bits
_FAR = 1e4
_BEYOND = np.array([0.01, 0.05, 0.15, 20, 60, _FAR])  # for a small threshold and a high cap
_X = np.concatenate([np.linspace(-8, 8, 47), _BEYOND, -_BEYOND])
_RAMP = np.clip(_X / 6 + 0.5, 0, 1)
_SIGMOID = (1 + np.tanh(_X / 2)) / 2
_CURVES = [
    ("relu", np.maximum(_X, 0)),
    ("relu6", np.clip(_X, 0, 6)),
    ("relu2", np.maximum(_X, 0) ** 2),
    ("gelu", gelu(_X)),
    ("gelu", gelu(_X, by_tanh=True)),
    ("quick_gelu", _X * (1 + np.tanh(0.851 * _X)) / 2),
    ("silu", _X * _SIGMOID),
    ("hardswish", _X * _RAMP),
    ("hardsigmoid", _RAMP),
    ("sigmoid", _SIGMOID),
    ("tanh", np.tanh(_X)),
    ("softplus", np.logaddexp(0, _X)),
    ("mish", _X * np.tanh(np.logaddexp(0, _X))),
    ("elu", np.where(_X > 0, _X, np.expm1(np.minimum(_X, 0)))),
]
_TABLE = np.array([curve for _, curve in _CURVES])
_SETTINGS = {"hardsigmoid": {"alpha": 0.166667, "beta": 0.5}, "elu": {"alpha": 1.0}}
# These are what their operator says, whatever their attributes.
_OPERATORS = {
    "LeakyRelu": "leaky_relu",
    "PRelu": "prelu",
    "Elu": "elu",
    "Celu": "celu",
    "Selu": "selu",
    "HardSigmoid": "hardsigmoid",
    "Softsign": "softsign",
    "Softmax": "softmax",
    "LogSoftmax": "log_softmax",
    "MultiThreshold": "threshold",
    "BipolarQuant": "sign",
}
_NAMES = {
    "relu": "ReLU",
    "relu6": "ReLU6",
    "relu2": "ReLU²",
    "leaky_relu": "Leaky ReLU",
    "prelu": "PReLU",
    "quick_gelu": "QuickGELU",
    "silu": "SiLU",
    "hardswish": "Hard swish",
    "hardsigmoid": "Hard sigmoid",
    "log_softmax": "Log-softmax",
    **{name: name.upper() for name in ("gelu", "elu", "celu", "selu")},
}
_Facts = dict[str, Any]
_LINEAR = ("Add", "Sub", "Mul", "Div", "Neg")


def name_of(activation: str) -> str:
    return _NAMES.get(activation, activation.capitalize())


def _curve(result: Values, is_half: bool) -> _Facts | None:
    if result.shape != _X.shape or result.dtype.kind != "f":
        return None
    room = _TOLERANCE + np.abs(_TABLE) * (_HALF_TOLERANCE if is_half else 1e-5)
    overflows = (np.abs(_X) == _FAR) & ~np.isfinite(result)
    fits = np.all((np.abs(_TABLE - result) <= room) | overflows, axis=1)
    if fits.any():
        errors = np.abs(_TABLE - result)[:, np.abs(_X) < 4].max(1)
        best = int(np.where(fits, errors, np.inf).argmin())
        name = _CURVES[best][0]
        by_tanh = {"approximate": _CURVES[best - 1][0] == name} if name == "gelu" else {}
        is_floored = name.startswith("relu") and result.min() > 0  # a guard against dividing by 0
        return None if is_floored else {"type": name, **_SETTINGS.get(name, {}), **by_tanh}
    slope = result[0] / _X[0]
    is_leaky = 0 < slope < 1 and np.allclose(result, np.where(_X > 0, _X, slope * _X))
    return {"type": "leaky_relu", "alpha": rounded(slope)} if is_leaky else None


def _stated(step: Step) -> _Facts:
    facts: _Facts = {"type": _OPERATORS[step.op]}
    if step.op.endswith("Softmax"):
        return facts | {"axis": _softmax_axis(step)}
    return facts | {n: step.number(n) for n in ("alpha", "beta", "gamma") if step.setting(n)}


def _softmax_axis(step: Step) -> int | None:
    """An old Softmax runs over all axes from its own on, so it has one only if that is the last."""
    rank, node = len(step.output.shape or ()), step.node
    flattens = node.opset < 13 and not node.domain
    axis = step.setting("axis", 1 if flattens else -1)
    if not isinstance(axis, int):
        return None
    axis = axis % rank if rank else axis
    return None if flattens and axis != rank - 1 else axis


def _match(
    root: Value, rule: Rule, known: dict[bytes, _Facts | None]
) -> tuple[list[Step], _Facts] | None:
    is_half = root.type is not None and root.type.dtype in ("float16", "bfloat16")
    is_bent = False
    found = None
    for step, result in follow(root, {root: _X}, rule, _MOST_STEPS):
        is_bent = is_bent or step.op not in _LINEAR
        if is_bent:
            if (key := result.tobytes() + bytes(is_half)) not in known:
                known[key] = _curve(result, is_half)
            if (facts := known[key]) and (steps := formula_of(root, step)):
                found = steps, facts
    return found


def _find(net: Net) -> None:
    known: dict[bytes, _Facts | None] = {}
    tried: set[Value] = set()
    rule = remembering(elementwise)
    for step in sorted(net.steps, key=by_end):
        if step not in net.steps or not (function_of(step) or step.op in _OPERATORS):
            continue
        if len(set(step.data)) != 1:
            continue
        root = step.data[0]
        is_whole = root.type is not None and root.type.dtype in ("int32", "int64", "bool")
        if root not in tried and function_of(step) and not (is_whole and not root.carriers):
            tried.add(root)
            while found := _match(root, rule, known):
                net.replace(found[0], KIND, found[0][-1].output, found[1])
        if step in net.steps and step.op in _OPERATORS:
            net.replace([step], KIND, step.output, _stated(step))


def _title(layer: Layer) -> Phrase:
    return phrase(name_of(layer.type))


KIND = Kind(
    "activation",
    _find,
    _title,
    noun="activation",
    hue="activation",
    settings={"approximate": "approximations"},
    traits=Trait.ACTIVATION | Trait.MINOR | Trait.NAMED_BY_TITLE,
)
