"""Operators that work element by element."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from sphinx_onnx.model import sizes
from sphinx_onnx.model.graph import Node
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.model.sizes import Size
from sphinx_onnx.operators.call import NUMPY_TYPES, Call, Values, require
from sphinx_onnx.operators.entry import Category, Entries, Operator, Result, each, named_type

Formula = Callable[..., Any]
_FINEST_FRACTION = 1024  # products with coarser ones are exact in floating point
_erf = np.vectorize(math.erf, otypes=[float])


def broadcast(call: Call) -> Result:
    if call.node.opset < 7 and not call.node.domain:
        return call.shape()  # only the second input could be stretched
    return call.broadcast(*call.shapes())


def _exact(value: Any) -> Any:
    """Return a number as it can be combined with a size."""
    if not isinstance(value, float):
        return value
    require(math.isfinite(value) and Fraction(value).denominator <= _FINEST_FRACTION)
    return int(value) if value.is_integer() else Fraction(value)


def _folding(function: Formula, on_sizes: Formula | None) -> Callable[[Call], Values]:
    def element(call: Call, operands: tuple[Any, ...]) -> Any:
        if None in operands:
            return None
        if not any(isinstance(operand, Size) for operand in operands):
            return np.asarray(function(call.node, *map(np.asarray, operands))).item()
        try:
            return on_sizes and on_sizes(call, *map(_exact, operands))
        except Unknown:
            return None

    def fold(call: Call) -> Values:
        require(call.node.opset >= 7 or len(set(call.shapes())) == 1)
        arrays = [call.values(slot) for slot in range(len(call.facts))]
        if all(array.dtype != object for array in arrays):
            return np.asarray(function(call.node, *arrays))
        spread = np.broadcast_arrays(*arrays)
        rows = zip(*(array.ravel().tolist() for array in spread))
        return np.array([element(call, row) for row in rows], object).reshape(spread[0].shape)

    return fold


def _entry(
    function: Formula,
    count: int | None,
    on_sizes: Formula | None = None,
    category: Category = "arithmetic",
    **more: Any,
) -> Operator:
    """`function` takes the node and `count` arrays; `on_sizes` takes the call and elements."""

    def checked(node: Node, *arrays: Values) -> Values:
        require(len(arrays) == count if count else arrays)
        return np.asarray(function(node, *arrays))

    def checked_on_sizes(call: Call, *elements: Any) -> Any:
        require(len(elements) == count if count else elements)
        return on_sizes and on_sizes(call, *elements)

    fold = _folding(checked, checked_on_sizes)
    return Operator(category, broadcast, fold=fold, function=checked, **more)


def _unary(function: Formula, on_sizes: Formula | None = None, **more: Any) -> Operator:
    return _entry(lambda _, x: function(x), 1, on_sizes, **more)


def _arithmetic(function: Formula, **more: Any) -> Operator:
    def combine(_: object, first: Any, second: Any) -> Any:
        require(not (isinstance(first, np.ndarray) and first.dtype.kind == "b"))
        return function(first, second)

    return _entry(combine, 2, combine, **more)


def _variadic(function: Formula, on_two: Formula) -> Operator:
    def on_sizes(call: Call, first: Any, *others: Any) -> Any:
        for other in others:
            first = on_two(call, first, other)
        return first

    return _entry(
        lambda _, *xs: function(np.broadcast_arrays(*xs), 0), None, on_sizes, commutes=True
    )


def _is_whole(call: Call) -> bool:
    return call.fact(0).type.dtype not in ("float16", "float32", "float64")


def _divide(_: Node, top: Values, bottom: Values) -> Any:
    if top.dtype.kind == "f" or bottom.dtype.kind == "f":
        return top / bottom
    require(bottom.all())
    return (top - np.fmod(top, bottom)) // bottom  # towards zero


def _divide_sizes(call: Call, top: Any, bottom: Any) -> Any:
    require(bottom != 0)
    if not _is_whole(call):
        return sizes.exact_quotient(top, bottom)
    require(call.known.at_least(top, 0) and call.known.at_least(bottom, 0))
    return top // bottom


def _modulo(node: Node, top: Values, bottom: Values) -> Any:
    require(bottom.all())
    return np.fmod(top, bottom) if node.attribute("fmod") else np.mod(top, bottom)


def _modulo_sizes(call: Call, top: Any, bottom: Any) -> Any:
    require(_is_whole(call) and call.known.at_least(bottom, 1))
    require(not call.node.attribute("fmod") or call.known.at_least(top, 0))
    return top - bottom * (top // bottom)


def _power(_: Node, base: Values, exponent: Values) -> Any:
    return np.power(base.astype(float), exponent.astype(float))


def _compare(function: Formula, commutes: bool = False) -> Operator:
    def on_sizes(call: Call, first: Any, second: Any) -> bool | None:
        """Decide if the answer is the same for each sign that the difference may have."""
        if first == second:
            return bool(function(0, 0))
        require(_is_whole(call))
        at_least, gap = call.known.at_least, first - second
        signs = {
            -1: at_least(gap, 0),
            0: at_least(gap, 1) or at_least(-1, gap),
            1: at_least(0, gap),
        }
        answers = {
            bool(function(sign, 0)) for sign, is_ruled_out in signs.items() if not is_ruled_out
        }
        return answers.pop() if len(answers) == 1 else None

    return _entry(lambda _, a, b: function(a, b), 2, on_sizes, dtypes=("bool",), commutes=commutes)


def _logical(function: Formula) -> Operator:
    return _entry(lambda _, a, b: function(a, b), 2, dtypes=("bool",), commutes=True)


def _choose(call: Call) -> Values:
    condition = call.values(0)
    require(condition.dtype != object and call.node.opset >= 9)
    return np.where(condition, call.values(1), call.values(2))


def _cast(target: Callable[[Call], str]) -> Operator:
    def fold(call: Call) -> Values:
        values, dtype = call.values(), target(call)
        require(dtype in NUMPY_TYPES)
        if values.dtype != object:
            return values.astype(dtype)
        require(dtype in ("int32", "int64", "float32", "float64"))
        if _is_whole(call) or dtype in ("float32", "float64"):
            return values
        whole = [_truncated(call, value) for value in values.ravel().tolist()]
        return np.array(whole, object).reshape(values.shape)

    return Operator("layout", dtypes=(target,), fold=fold, weights=(0,))


def _truncated(call: Call, value: Any) -> Any:
    if not isinstance(value, Size):
        return int(value) if value is not None and math.isfinite(value) else None
    is_whole = all(isinstance(factor, int) for _, factor in value.terms)
    return sizes.floor_of(value) if is_whole or call.known.at_least(value, 0) else None


def setting(node: Node, name: str, default: float) -> float:
    found = node.attribute(name, default)
    require(isinstance(found, int | float))
    return float(found)


def _clip(node: Node, x: Values, low: Values | None = None, high: Values | None = None) -> Any:
    lowest = setting(node, "min", -math.inf) if low is None else low
    return np.minimum(
        np.maximum(x, lowest), setting(node, "max", math.inf) if high is None else high
    )


def _clip_sizes(call: Call) -> Values:
    def clip(value: Any) -> Any:
        for slot, bound in ((1, call.known.max), (2, call.known.min)):
            if call.has(slot) and value is not None:
                limit = call.scalar(slot)
                value = None if limit is None else bound(value, limit)
        return value

    require(_is_whole(call))
    values = call.values()
    return np.array([clip(v) for v in values.ravel().tolist()], object).reshape(values.shape)


def sigmoid(x: Values) -> Any:
    return 1 / (1 + np.exp(-x.astype(float)))


def gelu(x: Values, by_tanh: bool = False) -> Any:
    if by_tanh:
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3.0)))
    return x / 2 * (1 + _erf(x / math.sqrt(2)))


def _softplus(x: Values) -> Any:
    return np.logaddexp(0, x)


def _elu(x: Values, alpha: float) -> Any:
    return np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0)))


def activation(function: Formula) -> Operator:
    return _entry(function, 1, category="activation")


_ACTIVATIONS: dict[str, Formula] = {
    "Relu": lambda _, x: np.maximum(x, 0),
    "LeakyRelu": lambda n, x: np.where(x > 0, x, setting(n, "alpha", 0.01) * x),
    "ThresholdedRelu": lambda n, x: np.where(x > setting(n, "alpha", 1), x, 0),
    "Elu": lambda n, x: _elu(x, setting(n, "alpha", 1)),
    "Celu": lambda n, x: setting(n, "alpha", 1) * _elu(x / np.float64(setting(n, "alpha", 1)), 1),
    "Selu": lambda n, x: setting(n, "gamma", 1.050701) * _elu(x, setting(n, "alpha", 1.673263)),
    "Gelu": lambda n, x: gelu(x, n.attribute("approximate") == "tanh"),
    "Sigmoid": lambda _, x: sigmoid(x),
    "HardSigmoid": lambda n, x: np.clip(
        setting(n, "alpha", 0.2) * x + setting(n, "beta", 0.5), 0, 1
    ),
    "HardSwish": lambda _, x: x * np.clip(x / 6 + 0.5, 0, 1),
    "Swish": lambda n, x: x * sigmoid(setting(n, "alpha", 1) * x),
    "Mish": lambda _, x: x * np.tanh(_softplus(x)),
    "Tanh": lambda _, x: np.tanh(x),
    "Softplus": lambda _, x: _softplus(x),
    "Softsign": lambda _, x: x / (1 + np.abs(x.astype(float))),
    "Erf": lambda _, x: _erf(x),
}
_PLAIN = {"Sqrt": np.sqrt, "Exp": np.exp, "Log": np.log, "Sin": np.sin, "Cos": np.cos}
_PLAIN |= {"Expm1": np.expm1, "Log1p": np.log1p, "Round": np.rint}
_SAME = Operator("arithmetic")
_BOTH = Operator("arithmetic", broadcast)

ENTRIES: Entries = {
    **{name: activation(function) for name, function in _ACTIVATIONS.items()},
    **{name: _unary(function) for name, function in _PLAIN.items()},
    "Clip": Operator("activation", fold=_clip_sizes, function=_clip, weights=(0,)),
    **each("PRelu Shrink SwiGLU GeGLU", Operator("activation")),
    **each("Softmax LogSoftmax Hardmax", Operator("activation")),
    "Add": _arithmetic(operator.add, commutes=True),
    "Sub": _arithmetic(operator.sub),
    "Mul": _arithmetic(operator.mul, commutes=True),
    "Div": _entry(_divide, 2, _divide_sizes),
    "Mod": _entry(_modulo, 2, _modulo_sizes),
    "Pow": _entry(_power, 2, lambda _, x, n: x * x if n == 2 else None),
    "Neg": _unary(lambda x: -1 * x.astype(np.result_type(x, np.int8)), lambda _, x: -x),
    "Abs": _unary(np.abs, lambda call, x: x if call.known.at_least(x, 0) else None),
    "Sign": _unary(lambda x: np.sign(x.astype(float))),
    "Reciprocal": _unary(lambda x: 1 / x),
    "Floor": _unary(np.floor, lambda _, x: sizes.floor_of(x)),
    "Ceil": _unary(np.ceil, lambda _, x: -sizes.floor_of(-x)),
    "Sum": _variadic(np.sum, lambda _, a, b: a + b),
    "Max": _variadic(np.max, lambda call, a, b: call.known.max(a, b)),
    "Min": _variadic(np.min, lambda call, a, b: call.known.min(a, b)),
    **each("Mean BitwiseAnd BitwiseOr BitwiseXor", _BOTH.but(commutes=True)),
    "BitShift": _BOTH,
    **each("Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh BitwiseNot", _SAME),
    **each("IsNaN IsInf", _SAME.but(dtypes=("bool",))),
    "Equal": _compare(np.equal, commutes=True),
    "Less": _compare(np.less),
    "Greater": _compare(np.greater),
    "LessOrEqual": _compare(np.less_equal),
    "GreaterOrEqual": _compare(np.greater_equal),
    "And": _logical(np.logical_and),
    "Or": _logical(np.logical_or),
    "Xor": _logical(np.logical_xor),
    "Not": _unary(np.logical_not, dtypes=("bool",)),
    "Where": _entry(lambda _, c, a, b: np.where(c, a, b), 3, dtypes=(1,)).but(fold=_choose),
    "Cast": _cast(named_type("to", "")),
    "CastLike": _cast(lambda call: call.fact(1).type.dtype).but(value_inputs=1),
    "BitCast": Operator("layout", dtypes=(named_type("to", ""),)),
    "StringConcat": Operator("other", broadcast),
    "RegexFullMatch": Operator("other", dtypes=("bool",)),
}
