"""Run the steps after one value on sample vectors, to see which norm they spell out."""

import math
from typing import Any, NamedTuple

import numpy as np

from sphinx_onnx.analysis.fillers import is_filler
from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.layers.axes import Factor, Layout, factors_of, padded, size_of, sources_of
from sphinx_onnx.layers.formulas import Samples, elementwise
from sphinx_onnx.layers.net import NOTHING, Step, Value, rounded
from sphinx_onnx.layers.tracing import factors_under, layout_of, rearranged, reduced
from sphinx_onnx.layers.walks import REARRANGING
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.operators.call import Values, axis_of, require
from sphinx_onnx.operators.reductions import reduced_axes

REDUCTIONS = ("ReduceMean", "ReduceSum", "ReduceL2", "ReduceSumSquare", "ReduceMax")
_ROWS = np.array([[31, -7, 12, 55, -24, 3], [-42, 18, 67, -11, 29, 8], [9, 48, -33, 21, 74, -16]])
# No epsilon matters to the large vectors, and they are small enough for exp. The tiny ones
# show the epsilon, and the middle one that nothing else is done to small inputs.
VECTORS = np.concatenate([_ROWS, _ROWS * np.array([[0.03], [1e-4], [1e-6]])])
_LARGE, _MIDDLE, _TINY = slice(0, 3), 3, slice(4, 6)
_CENTRED = VECTORS - VECTORS.mean(1, keepdims=True)
_WEIGHTS = {"Mul": 1.7, "Add": 0.3}
_UNKNOWN_COUNT = 1000


class Normalising(NamedTuple):
    """What a result is of the vectors: `centred`, `rms`, `l2` or `softmax`."""

    curve: str
    epsilon: float | None = None
    is_unbiased: bool = False


def _unit(x: Values, epsilon: float = 0) -> Any:
    return x / np.sqrt((x**2).mean(1, keepdims=True) + epsilon)


def _is_near(found: Values, expected: Values | float, share: float) -> bool:
    """Do what `np.allclose` does for finite, positive `expected` values, several times faster."""
    return bool((abs(found - expected) <= share * expected).all())


def has_weight(flow: Flow, norm: Step, slot: int) -> bool:
    """Tell whether a norm's operator has a scale or a bias, and not only an exporter's filler."""
    is_given = norm.input(slot) is not NOTHING
    return is_given and not is_filler(flow.graph, norm.node, slot, flow.node_making)


class NormTrial:
    """A sample has one column where it is a statistic."""

    def __init__(self, flow: Flow, root: Value) -> None:
        self.flow, self.root = flow, root
        # Two axes may have the same source, as those of attention's scores do.
        self.whole = tuple(
            tuple(factor._replace(source=object(), stride=1) for factor in axis)
            for axis in layout_of(root)
        )
        self.layouts: dict[Value, Layout] = {root: self.whole}
        self.reduced: list[Factor] = []
        self.kept: list[Factor] = []
        # The scale and the shift that a value has had, each with the factors that it varies along.
        self.weights: dict[Value, dict[str, list[Factor]]] = {root: {}}

    @property
    def count(self) -> int:
        found = size_of(self.reduced)
        return found if isinstance(found, int) else _UNKNOWN_COUNT

    def _over(self, step: Step, axes: list[int], samples: Samples) -> Values:
        """Return the sample that a step takes statistics of, which must always be the same way."""
        layout, x = self.layouts[step.data[0]], samples[step.data[0]]
        gone = factors_of(layout[axis] for axis in axes)
        require(gone and x.shape[1] > 1 and not self.weights[step.data[0]])
        require(not self.reduced or set(gone) == set(self.reduced))
        self.reduced = gone
        self.kept = [factor for factor in factors_of(layout) if factor not in gone]
        return x

    def _reduce(self, step: Step, samples: Samples) -> Any:
        x = self._over(step, reduced_axes(step.call()), samples)
        self.layouts[step.output] = reduced(step, self.layouts[step.data[0]])
        if step.op == "ReduceMax":
            return x.max(1, keepdims=True)
        mean = (x if step.op in ("ReduceMean", "ReduceSum") else x**2).mean(1, keepdims=True)
        total = mean if step.op == "ReduceMean" else mean * self.count
        return np.sqrt(total) if step.op == "ReduceL2" else total

    def _operator(self, step: Step, samples: Samples) -> Any:
        """A norm's operator can be half of another norm, or one along other axes."""
        layout = self.layouts[step.output] = self.layouts[step.data[0]]
        is_instance = step.op == "InstanceNormalization"
        require(len(step.data) == 1 and (is_instance or self.reduced))
        first = 2 if is_instance else axis_of(step.call().whole("axis", -1), len(layout))
        x = self._over(step, list(range(first, len(layout))), samples)
        x = _unit(x - x.mean(1, keepdims=True) * is_instance, step.number("epsilon") or 0)
        for slot, op, neutral in ((1, "Mul", 1), (2, "Add", 0)):
            weight = step.input(slot)
            is_neutral = is_instance and set(weight.numbers or ()) == {neutral}
            if has_weight(self.flow, step, slot) and not is_neutral:
                varies = list(layout[1]) if is_instance else factors_under(weight, layout)
                self.weights[step.output][op] = varies
                x = x * _WEIGHTS[op] if op == "Mul" else x + _WEIGHTS[op]
        return x

    def _moved(self, step: Step, samples: Samples) -> Values:
        source = step.data[0]
        layout, x = self.layouts[source], samples[source]
        if step.op == "Expand":
            require(x.shape[1] == 1)
            self.layouts[step.output] = padded(layout, len(layout_of(step.output)))
            return x
        moved = self.layouts[step.output] = rearranged(step, layout)
        require(sources_of(factors_of(moved)) == sources_of(factors_of(layout)))
        return x

    def _combined(self, step: Step, samples: Samples) -> Values | None:
        layouts = [self.layouts[value] for value in step.data]
        if step.output.shape == self.root.shape and all(
            samples[v].shape[1] == 1 for v in step.data
        ):
            layouts.append(self.whole)  # a weight stretches the statistics
        layout = self.layouts[step.output] = _broadcast(layouts)
        require(len(layout) == len(layout_of(step.output)))
        applied = self.weights[step.output]
        weights = [v for v in step.inputs if v.is_fixed and v.name and v.scalar is None]
        require(not (applied or weights) or step.op in ("Mul", "Add", "Sub", "Neg"))
        if not weights:
            return elementwise(step, samples)
        role = "Mul" if step.op == "Mul" else "Add"
        require(self.reduced and role not in applied and weights[0].is_weight)
        applied[role] = factors_under(weights[0], layout)
        require(size_of(applied[role]) == size_of(factors_of(layout_of(weights[0]))))
        return elementwise(step, {**samples, weights[0]: np.full(VECTORS.shape, _WEIGHTS[role])})

    def rule(self, step: Step, samples: Samples) -> Values | None:
        self.weights[step.output] = {k: v for x in step.data for k, v in self.weights[x].items()}
        try:
            if step.op in REDUCTIONS:
                return np.asarray(self._reduce(step, samples))
            if step.op in ("RMSNormalization", "InstanceNormalization"):
                return np.asarray(self._operator(step, samples))
            if step.op in REARRANGING or step.op == "Expand":
                return self._moved(step, samples)
            return self._combined(step, samples)
        except Unknown:
            return None

    def named(self, value: Value, result: Values) -> Normalising | None:
        if not self.reduced or result.shape != VECTORS.shape or result.dtype.kind != "f":
            return None
        weights = self.weights[value]
        share = np.exp(VECTORS - VECTORS.max(1, keepdims=True))
        if _is_near(result * self.count * share.mean(1, keepdims=True), share, 1e-6):
            return None if weights else Normalising("softmax")
        result = result - _WEIGHTS["Add"] * ("Add" in weights)
        result = result / _WEIGHTS["Mul"] if "Mul" in weights else result
        curves = [
            ("rms", VECTORS, 1.0),
            ("l2", VECTORS, self.count**-0.5),
            ("centred", _CENTRED, 1.0),
            ("centred", _CENTRED, math.sqrt(1 - 1 / max(2, self.count))),
        ]
        for curve, x, factor in curves:
            ratios = result / (_unit(x) * factor)
            if _is_near(ratios[_LARGE], 1, 1e-3):
                epsilon = _epsilon(x, ratios) if factor == 1 else None
                if epsilon is not None or _is_near(ratios[_MIDDLE], 1, 0.02):
                    return Normalising(curve, epsilon, curve == "centred" and factor != 1)
        return None


def _epsilon(x: Values, ratios: Values) -> float | None:
    """Return it if it is added to the variance, under the root."""
    variances = (x**2).mean(1, keepdims=True)
    found = float((variances * (ratios**-2 - 1))[_TINY][0, 0])
    found = 0.0 if abs(found) < 1e-18 else found
    fits = np.allclose(ratios, (1 + found / variances) ** -0.5, 1e-4, 0)
    return rounded(found, 3) if fits else None


def _broadcast(layouts: list[Layout]) -> Layout:
    """Each element must meet its own statistic."""
    rank = max(map(len, layouts))
    columns = [set(filter(None, axes)) for axes in zip(*(padded(x, rank) for x in layouts))]
    require(all(len(column) <= 1 for column in columns))
    layout = tuple(next(iter(column), ()) for column in columns)
    require(len(set(factors_of(layout))) == len(factors_of(layout)))
    return layout
