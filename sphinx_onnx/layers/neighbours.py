"""A search for the nearest points: the best few of all pairs' distances."""

import math
from typing import NamedTuple

from sphinx_onnx.layers.net import Kind, Layer, Net, Step, Trait, Value
from sphinx_onnx.layers.walks import REARRANGING, serving, upstream
from sphinx_onnx.layers.words import number
from sphinx_onnx.wording.phrases import Phrase, phrase

_MOST_STEPS = 32
_PRODUCTS = ("MatMul", "Einsum", "linear")


class _Summand(NamedTuple):
    factor: float
    value: Value


def _terms(value: Value, factor: float, steps: list[Step]) -> list[_Summand]:
    """Take a sum apart, and note its steps. Stored terms are left out."""
    step = value.maker
    if not value.is_data:
        return []
    if step is None or len(steps) > _MOST_STEPS:
        return [_Summand(factor, value)]
    scalar = step.other(step.data[0]).scalar if len(step.data) == 1 else None
    if step.op in ("Add", "Sub") and len(step.inputs) == 2:
        factors = [factor, factor if step.op == "Add" else -factor]
    elif step.op in REARRANGING or step.op in ("Neg", "Expand"):
        factors = [-factor if step.op == "Neg" else factor]
    elif scalar and step.op == "Mul":
        factors = [factor * scalar] * 2
    elif scalar and step.op == "Div" and step.input(0).is_data:
        factors = [factor / scalar]
    else:
        return [_Summand(factor, value)]
    steps.append(step)
    return [term for each, k in zip(step.inputs, factors) for term in _terms(each, k, steps)]


def _one(value: Value, steps: list[Step]) -> _Summand:
    """Go back through what only scales and moves a value."""
    passed: list[Step] = []
    found = _terms(value, 1, passed)
    if len(found) != 1 or any(step.op in ("Add", "Sub") for step in passed):
        return _Summand(1, upstream(value)[0])
    steps += passed
    return found[0]


def _squared(value: Value, steps: list[Step]) -> Value | None:
    """Return the vectors whose lengths, or squared lengths, a value is."""
    total = value.made_by("ReduceSum", "ReduceSumSquare", "ReduceL2")
    if total is None:
        return None
    steps.append(total)
    if total.op != "ReduceSum":
        return total.input(0)
    square = total.input(0).made_by("Pow", "Mul")
    if not square or not (
        square.input(1).scalar == 2 if square.op == "Pow" else len(set(square.inputs)) == 1
    ):
        return None
    steps.append(square)
    return square.input(0)


def _is_of_all_pairs(difference: Step) -> bool:
    shape = difference.output.shape
    return shape is not None and all(v.shape not in (None, shape) for v in difference.inputs)


def _measure(scores: Value, sign: float, steps: list[Step]) -> str | None:
    """Say how nearness is measured, if `sign` times the scores grows with it."""
    terms = _terms(scores, sign, steps)
    if len(terms) == 1 and (step := terms[0].value.maker):
        is_floor = step.has(Trait.ACTIVATION, "relu") or step.op in ("Max", "Clip")
        is_root = step.op == "Sqrt" or (step.op == "Pow" and 0 < (step.input(1).scalar or 0) < 1)
        if len(step.data) == 1 and (is_root or is_floor):
            steps.append(step)
            return (
                _measure(step.data[0], terms[0].factor, steps) if len(steps) < _MOST_STEPS else None
            )
    products = [(k, step) for k, value in terms if (step := value.made_by(*_PRODUCTS))]
    squares = [(k, _squared(v, steps)) for k, v in terms if not v.made_by(*_PRODUCTS)]
    if not products and len(squares) == 1:
        factor, vectors = squares[0]
        difference = vectors and vectors.made_by("Sub")
        if not (difference and factor < 0 and _is_of_all_pairs(difference)):
            return None
        steps += (difference, *(s for value in difference.data for s in upstream(value)[1]))
        return "euclidean"
    if len(products) != 1:
        return None
    factor, product = products[0]
    sides = [_one(value, steps) for value in product.data]
    factor *= math.prod(side.factor for side in sides)
    points = {side.value for side in sides}
    steps.append(product)
    if not squares:  # with stored points this is a classifier, and with other points attention
        return "dot" if factor > 0 and len(sides) == 2 and len(points) == 1 else None
    are_own = all(v and _one(v, steps).value in points for _, v in squares)
    is_square = all(math.isclose(factor, -2 * k, rel_tol=1e-3) for k, _ in squares)
    is_whole = len(squares) == len(sides) and not any(s.op == "ReduceL2" for s in steps)
    return "euclidean" if factor > 0 and are_own and is_square and is_whole else None


def _find(net: Net) -> None:
    for step in net.each("TopK", "ArgMin", "ArgMax"):
        is_largest = step.op == "ArgMax" or (step.op == "TopK" and step.setting("largest", 1))
        steps: list[Step] = []
        if name := _measure(step.input(0), 1 if is_largest else -1, steps):
            count = (step.input(1).scalar or step.number("k")) if step.op == "TopK" else 1
            facts = {"type": name, "count": count and int(count)}
            net.replace(serving(step, steps), KIND, step.outputs[-1], facts)


def _title(layer: Layer) -> Phrase:
    count = layer.facts["count"]
    if count in (None, 1):
        return phrase("Nearest neighbour" if count else "Nearest neighbours")
    return phrase(number(count), " nearest neighbours")


KIND = Kind(
    "neighbours",
    _find,
    _title,
    lambda layer: [phrase("by dot product")] * (layer.type == "dot"),
    "neighbour search",
    "other",
    sizes=("count",),
    traits=Trait.WRAPPER,
)
