"""Norms. One that is spelt out is known by what it does to a few sample vectors."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sphinx_onnx.layers import activation
from sphinx_onnx.layers.formulas import Samples, elementwise, follow, formula_of
from sphinx_onnx.layers.net import Kind, Layer, Net, Step, Value
from sphinx_onnx.layers.words import number
from sphinx_onnx.model.graph import Dim, Shape
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.operators.call import Values
from sphinx_onnx.operators.reductions import reduced_axes
from sphinx_onnx.wording.phrases import Phrase, phrase

_MOST_STEPS = 26
_OPERATORS = {
    "LayerNormalization": "layer",
    "RMSNormalization": "rms",
    "BatchNormalization": "batch",
    "GroupNormalization": "group",
    "InstanceNormalization": "instance",
    "LpNormalization": "l2",
}
_NAMES = {"rms": "RMSNorm", "l2": "L2 norm"}
_REDUCTIONS = ("ReduceMean", "ReduceSum", "ReduceL2", "ReduceSumSquare", "ReduceMax")
_RESHAPES = ("Reshape", "Unsqueeze", "Squeeze", "Expand")
# Three vectors. They are large enough that no epsilon matters, and small enough for exp.
_X = np.array([[31, -7, 12, 55, -24, 3.0], [-42, 18, 67, -11, 29, 8], [9, 48, -33, 21, 74, -16]])
_CENTRED = _X - _X.mean(1, keepdims=True)


def _unit(x: Values) -> Any:
    return x / np.sqrt((x**2).mean(1, keepdims=True))


def _long_sizes(shape: Shape | None) -> list[Dim]:
    return [size for size in shape or () if size != 1]


class _Trial:
    """Follow the steps from one value. A sample has one column where it is a statistic."""

    def __init__(self, net: Net, root: Value) -> None:
        self.net, self.root = net, root
        self.axes: list[int] | None = None
        self.count = 1
        self.weights: dict[Value, dict[str, Value]] = {}  # the scale and shift that a value has had

    @property
    def kept(self) -> Shape:
        axes = self.axes or ()
        return tuple(1 if k in axes else size for k, size in enumerate(self.root.shape or ()))

    def _reduce(self, step: Step, x: Values) -> Any:
        try:
            axes = reduced_axes(self.net.call(step))
        except Unknown:
            return None
        if not axes or self.axes not in (None, axes) or x.shape[1] == 1:
            return None
        if step.data[0].shape != self.root.shape:
            return None
        self.axes = axes
        self.count = math.prod(self.root.size(axis) or 1000 for axis in axes)
        if step.op == "ReduceMax":
            return x.max(1, keepdims=True)
        mean = (x if step.op in ("ReduceMean", "ReduceSum") else x**2).mean(1, keepdims=True)
        total = mean if step.op == "ReduceMean" else mean * self.count
        return np.sqrt(total) if step.op == "ReduceL2" else total

    def _lines_up(self, value: Value, samples: Samples) -> bool:
        """Tell whether broadcasting gives each element its own statistic."""
        shape = value.shape or ()
        padded = (1,) * (len(self.kept) - len(shape)) + shape
        return samples[value].shape[1] > 1 or padded == self.kept

    def rule(self, step: Step, samples: Samples) -> Values | None:
        first = step.data[0]
        applied = {
            role: w for value in step.data for role, w in self.weights.get(value, {}).items()
        }
        self.weights[step.output] = applied
        if applied and step.op not in ("Mul", "Add", "Sub", "Neg"):
            return None
        if step.op == "RMSNormalization":  # of a centred value, where a tool fused only that half
            last = len(self.kept) - 1
            applied["scale"] = step.input(1)
            is_aligned = self.axes == [last] and step.node.attribute("axis", -1) in (-1, last)
            return _unit(samples[first]) if is_aligned and first.shape == self.root.shape else None
        if step.op in _REDUCTIONS:
            found: Values | None = self._reduce(step, samples[first])
            return found
        if step.op in _RESHAPES:
            if samples[first].shape[1] > 1 or step.output.shape is None:
                return None
            if step.output.shape == self.root.shape and self._lines_up(first, samples):
                return np.broadcast_to(samples[first], _X.shape)
            is_same = _long_sizes(step.output.shape) == _long_sizes(first.shape)
            return samples[first] if is_same else None
        is_mixed = len({value.shape for value in step.data}) > 1
        if is_mixed and not all(self._lines_up(value, samples) for value in step.data):
            return None
        weights = [v for v in step.inputs if v.is_fixed and v.name and v.scalar is None]
        if not weights:
            return elementwise(step, samples)
        if self.axes is None or step.op not in ("Mul", "Add", "Sub") or not is_affine(weights[0]):
            return None
        role = "scale" if step.op == "Mul" else "shift"
        if role in applied or not self._lines_up(first, samples):
            return None
        applied[role] = weights[0]
        return elementwise(step, {**samples, weights[0]: np.full(_X.shape, float(role == "scale"))})

    def named(self, value: Value, result: Values) -> str | None:
        if result.shape != _X.shape or result.dtype.kind != "f":
            return None
        weights = self.weights[value].values()
        share = np.exp(_X - _X.max(1, keepdims=True))
        if np.allclose(result * self.count * share.mean(1, keepdims=True), share, 1e-6, 0):
            return None if weights else "softmax"
        unbiased = math.sqrt(1 - 1 / max(2, self.count))
        curves = [
            ("rms", _unit(_X)),
            ("l2", _unit(_X) / math.sqrt(self.count)),
            ("layer", _unit(_CENTRED)),
            ("layer", _unit(_CENTRED) * unbiased),
        ]
        name = next((name for name, curve in curves if np.allclose(result, curve, 1e-3, 0)), None)
        rank, axes = len(self.kept), self.axes or []
        is_spatial = rank > 2 and axes == list(range(2, rank))
        by_channel = any((weight.shape or (1,))[-1] == 1 for weight in weights)
        if name == "layer" and 0 in axes and rank > 1:
            return "batch" if len(axes) == rank - 1 else None
        return "instance" if name == "layer" and is_spatial and (by_channel or rank > 3) else name


def is_affine(value: Value) -> bool:
    """Tell whether a weight has one number for each channel, or fewer."""
    return value.is_weight and len(_long_sizes(value.shape)) <= 1


def _roots(net: Net) -> list[Value]:
    found: dict[Value, None] = {}
    for step in net.each(*_REDUCTIONS):
        for value in step.data[:1]:
            inner = value.made_by("Pow", "Mul", "Exp")
            found |= dict.fromkeys(inner.data[:1] if inner else ())
            found[value] = None
    return sorted(found, key=lambda value: value.maker.last if value.maker else -1)


def _spelt_out(net: Net, root: Value) -> bool:
    """Replace one norm of a value, if it has one."""
    trial = _Trial(net, root)
    name, steps = None, None
    for step, result in follow(root, {root: _X}, trial.rule, _MOST_STEPS):
        is_whole = trial.axes and step.output.shape == root.shape
        found = trial.named(step.output, result) if is_whole else None
        # A later factor can make one norm look like another.
        if found and name in (None, found) and (closed := formula_of(root, step)):
            name, steps = found, closed
    if steps and name == "softmax":
        axis = trial.axes[0] if trial.axes and len(trial.axes) == 1 else None
        net.replace(steps, activation.KIND, steps[-1].output, {"type": name, "axis": axis})
    elif steps:
        net.replace(steps, KIND, steps[-1].output, {"type": name})
    return bool(steps)


def with_affine(value: Value, ops: Sequence[str] = ("Mul", "Add")) -> tuple[Value, list[Step]]:
    """Go on through a scale and a shift for each channel, if they follow."""
    steps = []
    for op in ops:
        step = value.only_reader
        if step and step.op == op and len(step.inputs) == 2 and is_affine(step.other(value)):
            steps.append(step)
            value = step.output
    return value, steps


def _in_groups(net: Net, step: Step) -> bool:
    """Exporters write a group norm as an instance norm between two reshapes."""
    source = step.data[0]
    split, merge = source.made_by("Reshape"), step.output.only_reader
    if not (split and split.data and merge and merge.op == "Reshape" and source.only_reader):
        return False
    whole, groups = split.data[0], source.size(1)
    channels = whole.size(1)
    if not (channels and groups and channels % groups == 0 and merge.output.shape == whole.shape):
        return False
    if (source.shape or ())[:1] != (whole.shape or ())[:1]:
        return False
    result, affine = with_affine(merge.output)
    facts = {"type": "group", "groups": groups} if groups < channels else {"type": "instance"}
    net.replace([split, step, merge, *affine], KIND, result, facts)
    return True


def _find(net: Net) -> None:
    for root in _roots(net):
        is_outside = root.maker is None or root.maker in net.steps
        while root.shape is not None and is_outside and _spelt_out(net, root):
            pass
    for step in net.each(*_OPERATORS):
        name = _OPERATORS[step.op]
        if not step.input(0).is_data or (name == "l2" and step.node.attribute("p", 2) != 2):
            continue
        if name != "instance" or not _in_groups(net, step):
            groups = step.node.attribute("num_groups") or step.node.attribute("groups")
            facts = (
                {"groups": groups if isinstance(groups, int) else None} if name == "group" else {}
            )
            net.replace([step], KIND, step.output, {"type": name, **facts})


def _title(layer: Layer) -> Phrase:
    return phrase(_NAMES.get(layer.type, f"{layer.type.capitalize()}Norm"))


def _details(layer: Layer) -> list[Phrase]:
    groups = layer.facts.get("groups")
    return [phrase(number(groups), " groups" if groups > 1 else " group")] if groups else []


KIND = Kind("norm", _find, _title, _details, "norm", "normalization")
