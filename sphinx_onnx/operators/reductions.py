"""Operators that sum up, or normalise, along axes."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from sphinx_onnx.model.sizes import Size
from sphinx_onnx.operators.call import Call, Values, axes_of, axis_of, require
from sphinx_onnx.operators.entry import Entries, Operator, Result, each, uncounted

_STASH_TYPES = {1: "float32", 10: "float16", 11: "float64", 16: "bfloat16"}


def reduced_axes(call: Call) -> list[int]:
    rank = len(call.shape())
    axes = call.fixed("axes", 1) if call.gives("axes", 1) else []
    if axes or call.whole("noop_with_empty_axes", 0):
        return sorted({axis_of(axis, rank) for axis in axes})
    return list(range(rank))


def _without(call: Call, axes: list[int]) -> Result:
    if call.whole("keepdims", 1):
        return tuple(1 if axis in axes else size for axis, size in enumerate(call.shape()))
    return tuple(size for axis, size in enumerate(call.shape()) if axis not in axes)


def _reduce(call: Call) -> Result:
    if call.has(1) and call.fact(1).values is None and call.shape(1) != (0,):
        require(call.whole("keepdims", 1))
        return tuple(1 if size == 1 else None for size in call.shape())
    return _without(call, reduced_axes(call))


def _reducing(on_arrays: Callable[..., Any], combine: Callable[[Call, Any, Any], Any]) -> Operator:
    def fold(call: Call) -> Values:
        if call.values().dtype != object and call.values().size:
            return np.asarray(on_arrays(call.values(), tuple(reduced_axes(call))))
        elements = call.values().ravel().tolist()
        # Exporters also work on sizes as floats.
        elements = [int(e) if isinstance(e, float) and e.is_integer() else e for e in elements]
        require(elements and all(isinstance(e, int | Size) for e in elements))
        require(len(reduced_axes(call)) == call.values().ndim)
        return np.array(functools.reduce(functools.partial(combine, call), elements), object)

    return Operator("pooling", _reduce, fold=fold)


def _running_sum(call: Call) -> Values:
    require(not (call.whole("exclusive", 0) or call.whole("reverse", 0)))
    axes = axes_of(call.fixed("axis", 1), call.array().ndim)
    require(len(axes) == 1)
    return np.cumsum(call.array(), axes[0])


def layer_norm(call: Call) -> list[Result]:
    shape = call.shape()
    axis = call.axis(len(shape), -1)
    statistics = (*shape[:axis], *[1] * (len(shape) - axis))
    return [shape, statistics, statistics]


def stash_type(call: Call) -> str:
    """Return the type of a norm's statistics."""
    return _STASH_TYPES.get(call.whole("stash_type", 1), "")


def _batch_norm(call: Call) -> list[Result]:
    scale = call.fact(1).type.shape
    return [call.shape(), *[scale] * 4]


def _loss(call: Call) -> Result:
    return call.shape(1) if call.text("reduction", "mean") == "none" else ()


def _arg(call: Call) -> Result:
    return _without(call, axes_of([call.whole("axis", 0)], len(call.shape())))


ENTRIES: Entries = {
    **each(
        "ReduceMean ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceSumSquare",
        Operator("pooling", _reduce),
    ),
    "ReduceSum": _reducing(np.sum, lambda _, a, b: a + b),
    "ReduceProd": _reducing(np.prod, lambda _, a, b: a * b),
    "ReduceMax": _reducing(np.max, lambda call, a, b: call.known.max(a, b)),
    "ReduceMin": _reducing(np.min, lambda call, a, b: call.known.min(a, b)),
    **each("ArgMax ArgMin", Operator("pooling", _arg, ("int64",))),
    "CumSum": Operator("pooling", fold=_running_sum),
    **each("CumProd LogCumSumExp", Operator("pooling")),
    "LayerNormalization": Operator("normalization", layer_norm, (0, stash_type)),
    "RMSNormalization": Operator("normalization", dtypes=(1,)),
    "BatchNormalization": Operator("normalization", _batch_norm, (0, 3), statistics=(3, 4)),
    **each(
        "InstanceNormalization GroupNormalization LpNormalization MeanVarianceNormalization LRN",
        Operator("normalization"),
    ),
    "Dropout": Operator(
        "normalization",
        lambda call: [call.shape()] * 2,
        (0, lambda call: "bool" if call.node.opset >= 10 else call.fact(0).type.dtype),
        weights=(0,),
    ),
    "NegativeLogLikelihoodLoss": Operator("other", _loss, weights=(0,)),
    "SoftmaxCrossEntropyLoss": Operator(
        "other", lambda call: [_loss(call), call.shape()], weights=(0,)
    ),
    "Det": Operator("other", lambda call: call.shape(least=2)[:-2], macs=uncounted),
}
