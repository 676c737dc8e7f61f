"""How alike two vectors of channels are: their dot product, or their cosine."""

from collections.abc import Sequence

import numpy as np

from sphinx_onnx.layers.axes import common_role, factors_of
from sphinx_onnx.layers.formulas import elementwise
from sphinx_onnx.layers.net import Kind, Net, Step, Trait, Value
from sphinx_onnx.layers.products import PRODUCTS, product_of
from sphinx_onnx.layers.tracing import layout_of
from sphinx_onnx.layers.walks import REARRANGING, RESHAPING, downstream, serving, upstream
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.model.walks import reach
from sphinx_onnx.operators.call import Values, require
from sphinx_onnx.operators.reductions import reduced_axes
from sphinx_onnx.wording.phrases import phrase

_SAMPLES = np.sin(np.arange(1, 61) ** 2).reshape(2, 6, 5)  # irregular, without importing np.random
_LENGTHS = np.prod(np.linalg.norm(_SAMPLES, axis=-1, keepdims=True), 0)
_POWERS = {"ReduceSum": (1, 1.0), "ReduceSumSquare": (2, 1.0), "ReduceL2": (2, 0.5)}
_FARTHEST = 8


def _are_channels(value: Value, axes: Sequence[int]) -> bool:
    """Tell whether these axes are all the channels, not only those of a head."""
    layout = layout_of(value)
    summed = factors_of(layout[axis] for axis in axes)
    channels = [factor for factor in factors_of(layout) if factor.role == "channels"]
    return common_role(summed) == "channels" and len(summed) == len(channels)


def _result(step: Step, samples: dict[Value, Values]) -> Values | None:
    given = samples.get(step.input(0))
    if step.op in RESHAPING or step.op == "Expand":
        return given
    if step.op not in _POWERS:
        return elementwise(step, samples)
    if given is None or not _are_channels(step.input(0), reduced_axes(step.call())):
        return None
    inner, outer = _POWERS[step.op]
    return np.asarray((given**inner).sum(-1, keepdims=True) ** outer)


def _lengths(divisor: Value, pair: Sequence[Value]) -> list[Step]:
    """Return the steps that make the product of the pair's lengths, if the divisor is that."""
    values = reach(
        [divisor], lambda v: v.maker.data if v.maker and v not in pair else (), _FARTHEST
    )
    steps = sorted({v.maker for v in values if v.maker and v not in pair}, key=lambda s: s.last)
    samples = dict(zip(pair, _SAMPLES))
    for step in steps:
        if (result := _result(step, samples)) is None:
            return []
        samples[step.output] = result
    found = samples.get(divisor)
    return steps if found is not None and np.allclose(found, _LENGTHS, 1e-3) else []


def _unit_length(value: Value) -> list[Step]:
    """Return the steps back to an L2 norm of the channels, through a temperature."""
    source, steps = upstream(value, REARRANGING | {"Mul"})
    norm = source.maker
    is_even = all(s.op != "Mul" or set(s.other(s.data[0]).shape or ()) <= {1} for s in steps)
    if not (norm and norm.layer and norm.has(Trait.NORM, "l2") and is_even):
        return []
    axes = norm.layer.facts["axes"]
    return [*steps, norm] if axes and _are_channels(source, axes) else []


def _pair(step: Step) -> tuple[Sequence[Value], list[Step]]:
    """Return the two tensors whose channels a step multiplies and sums."""
    product = step.input(0).made_by("Mul") if step.op == "ReduceSum" else step
    require(product and len(set(product.data)) == 2 and all(v.is_learned for v in product.data))
    assert product
    if product is step:
        axes = product_of(step)
        require(axes and all(_are_channels(step.input(k), axes.summed(k)) for k in (0, 1)))
    else:
        rank = len(layout_of(product.output))
        summed = [axis - rank for axis in reduced_axes(step.call())]
        require(all(len(layout_of(v)) >= -min(summed, default=0) for v in product.data))
        require(product.output.only_reader and all(_are_channels(v, summed) for v in product.data))
    return product.data, [product, step]


def _replace(net: Net, step: Step) -> None:
    pair, steps = _pair(step)
    value, shaping = downstream(step.output, RESHAPING)
    last, units = step, [_unit_length(each) for each in pair]
    quotient = value.only_reader
    if all(units):
        name, steps = "cosine", [*steps, *units[0], *units[1]]
    elif (
        quotient
        and step.op == "ReduceSum"
        and (quotient.op, quotient.input(0), quotient.output.shape) == ("Div", value, value.shape)
        and (lengths := _lengths(quotient.input(1), pair))
    ):
        name, last, steps = "cosine", quotient, [*steps, *shaping, *lengths]
    else:
        name = "dot"
        # Products of matrices serve many ends. One that is the model's answer is a score.
        scores = downstream(value, REARRANGING | {"Mul", "Div", "activation"})[0]
        require(step.op == "ReduceSum" or scores.is_output)
    net.replace(serving(last, steps), KIND, last.output, {"type": name})


def _find(net: Net) -> None:
    for step in net.each("ReduceSum", *PRODUCTS):
        try:
            _replace(net, step)
        except Unknown:
            continue


KIND = Kind(
    "similarity",
    _find,
    lambda layer: phrase("Cosine similarity" if layer.type == "cosine" else "Dot product"),
    noun="similarity",
    hue="other",
    traits=Trait.WRAPPER,
)
