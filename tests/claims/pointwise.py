"""Activations and norms."""

import math

import numpy as np

from claims.builder import Spelt, case


def activated(g, x, facts):
    alpha = {name: facts[name] for name in ("alpha", "beta", "gamma") if name in facts}
    match facts["type"]:
        case "relu6":
            return g.Clip(x, 0.0, 6.0)
        case "relu2":
            return g.Pow(g.Relu(x), 2.0)
        case "silu" | "quick_gelu" as name:
            return g.Mul(x, g.Sigmoid(g.Mul(x, 1.0 if name == "silu" else 1.702)))
        case "gelu":
            return g.Gelu(x, approximate="tanh" if facts.get("approximate") else "none")
        case "softmax":
            return g.Softmax(x, axis=facts["axis"])
        case name:
            op = {"hardswish": "HardSwish", "hardsigmoid": "HardSigmoid", "leaky_relu": "LeakyRelu"}
            return getattr(g, op.get(name, name.capitalize()))(x, **alpha)


@case("activation", "constant", "other input")
def gelu(g):
    x = g.input(2, 5, 8)
    if g.maybe():
        curve = g.Erf(g.Div(x, g.unless("constant", math.sqrt(2), 1.5)))
    else:
        cube = g.Pow(x, 3.0) if g.maybe() else g.Mul(x, g.Mul(x, x))
        curve = g.Tanh(g.Mul(g.Add(x, g.Mul(cube, g.unless("constant", 0.044715, 0.1))), 0.7978846))
    own = g.input(2, 5, 8) if g.miss == "other input" else x
    gate = g.Add(curve, 1.0)
    y = g.Mul(g.Mul(own, 0.5), gate) if g.maybe() else g.Div(g.Mul(own, gate), 2.0)
    return Spelt(y, lambda facts: activated(g, x, facts))


@case("activation", "slope", "sum")
def silu(g):
    x = g.input(2, 5, 8)
    gate = g.Sigmoid(g.Mul(x, g.unless("slope", g.pick(1.0, 1.702), 1.1)))
    return Spelt(g.unless("sum", g.Mul, g.Add)(x, gate), lambda facts: activated(g, x, facts))


@case("activation", "cap")
def ramps(g):
    x, cap = g.input(2, 5, 8), g.unless("cap", 6.0, g.pick(4.0, 100.0))
    y = g.pick(
        lambda: g.Clip(x, 0.0, cap),
        lambda: g.Div(g.Clip(g.Add(x, 3.0), 0.0, cap), 6.0),
        lambda: g.Div(g.Mul(x, g.Clip(g.Add(x, 3.0), 0.0, cap)), 6.0),
    )()
    return Spelt(y, lambda facts: activated(g, x, facts))


@case("activation", "threshold", "floor")
def slopes(g):
    x, alpha = g.input(2, 5, 8), g.pick(0.1, 0.3)
    y = g.pick(
        lambda: g.LeakyRelu(x, alpha=alpha),
        lambda: g.Max(x, g.Mul(x, alpha)),
        lambda: g.Elu(x, alpha=alpha),
        lambda: g.HardSigmoid(x, alpha=alpha),
        lambda: g.Where(g.Greater(x, 0.0), x, 0.0),
    )
    misses = {
        "threshold": lambda: g.ThresholdedRelu(x, alpha=alpha / 3),
        "floor": lambda: g.Max(x, 1e-9),
    }
    y = misses.get(g.miss, y)()
    return Spelt(y, lambda facts: activated(g, x, facts))


@case("activation", "mean", "two axes")
def softmax(g):
    x, axis = g.input(4, 4, 4), g.pick(1, 2, -1, -2)
    power = g.Exp(g.Sub(x, g.ReduceMax(x, [axis])) if g.maybe() else x)
    total = g.unless("mean", g.ReduceSum, g.ReduceMean)(power, [axis])
    total = g.Transpose(total, perm=[0, 2, 1]) if g.miss == "two axes" else total
    y = g.Div(power, total) if g.miss or g.maybe() else g.Softmax(x, axis=axis)
    return Spelt(y, lambda facts: activated(g, x, facts))


def _normed(g, x, shape, facts, scale, shift):
    """Each name has its own operator, with weights of the shape that the name implies."""
    epsilon, axes = facts["epsilon"], [axis % len(shape) for axis in facts["axes"] or ()]
    shift = shift if facts["bias"] else np.zeros_like(shift)
    if facts["type"] == "group":
        flat = scale.reshape(shape[1]), shift.reshape(shape[1])
        return g.GroupNormalization(x, *flat, num_groups=facts["groups"], epsilon=epsilon)
    order = [axis for axis in range(len(shape)) if axis not in axes] + axes
    x, sizes = g.Transpose(x, perm=order), [shape[axis] for axis in order]
    if facts["type"] == "instance":
        assert len(axes) == len(shape) - 2
        y = g.InstanceNormalization(x, scale.ravel(), shift.ravel(), epsilon=epsilon)
    else:
        first = len(shape) - len(axes)
        scale, shift = (each.reshape(sizes[first:]) for each in (scale, shift))
        if facts["type"] == "layer":
            y = g.LayerNormalization(x, scale, shift, axis=first, epsilon=epsilon)
        else:
            assert facts["type"] == "rms"
            y = g.Add(g.RMSNormalization(x, scale, axis=first, epsilon=epsilon), shift)
    return g.Transpose(y, perm=np.argsort(order).tolist())


def _standardised(g, x, axes, is_centred, epsilon):
    centred = g.Sub(x, g.ReduceMean(x, axes)) if is_centred else x
    squares = (
        g.Pow(centred, g.unless("power", 2.0, 4.0))
        if g.miss or g.maybe()
        else g.Mul(centred, centred)
    )
    root = g.unless("no root", g.Sqrt, g.Abs)(g.Add(g.ReduceMean(squares, axes), epsilon))
    root = g.Transpose(root, perm=[0, 2, 1]) if g.miss == "other axis" else root
    return g.Div(centred, root) if g.maybe() else g.Mul(centred, g.Reciprocal(root))


def _weighted(g, y, scale, shift):
    y = g.Mul(y, scale)
    return g.Add(y, shift) if g.maybe() else y


@case("norm", "other axis", "power", "no root")
def norm_of_a_sequence(g):
    """All axes are equally long, so only the weights tell a layer norm from an instance norm."""
    x, axis = g.sequence(length=8), g.pick(1, 2)
    is_centred, epsilon = axis == 1 or g.maybe(), g.pick(1e-5, 0.3)
    scale, shift = g.weight(8), g.weight(8)
    if axis == 2 and is_centred and not g.miss and g.maybe():
        y = g.InstanceNormalization(x, np.ones(8), np.zeros(8), epsilon=epsilon)
    else:
        y = _standardised(g, x, [axis], is_centred, epsilon)
    y = _weighted(g, y, scale, shift) if not g.miss else y
    return Spelt(y, lambda facts: _normed(g, x, (2, 8, 8), facts, scale, shift))


@case("norm", "power")
def norm_of_an_image(g):
    x, epsilon = g.image(), g.pick(1e-5, 0.3)
    axes, shape = g.pick(
        ([1], (6, 1, 1)), ([2, 3], (6, 1, 1)), ([2, 3], (6, 6)), ([1, 2, 3], (6, 6, 6))
    )
    scale, shift = g.weight(*shape), g.weight(*shape)
    y = _weighted(g, _standardised(g, x, axes, True, epsilon), scale, shift)
    return Spelt(y, lambda facts: _normed(g, x, (2, 6, 6, 6), facts, scale, shift))


@case("norm", "other axis")
def norm_that_an_optimiser_half_fused(g):
    x, scale, shift = g.image(), g.weight(6), g.weight(6)
    centred = g.Sub(x, g.ReduceMean(x, [1]))
    turned = g.Transpose(centred, perm=[0, 2, 3, 1])
    axis, weights = g.unless("other axis", (-1, scale), (-2, np.tile(scale, (6, 1))))
    y = g.Add(g.RMSNormalization(turned, weights, epsilon=0.3, axis=axis), shift)

    def rebuild(facts):
        return g.Transpose(_normed(g, x, (2, 6, 6, 6), facts, scale, shift), perm=[0, 2, 3, 1])

    return Spelt(y, rebuild)


@case("norm", "power")
def group_norm(g):
    x, groups, epsilon = g.image(), g.pick(1, 2, 3, 6), g.pick(1e-5, 0.3)
    scale, shift = g.weight(6, 1, 1), g.weight(6, 1, 1)
    split = g.Reshape(x, [0, groups, -1])
    if g.miss or g.maybe():
        y = _standardised(g, split, [2], True, epsilon)
    else:
        y = g.InstanceNormalization(split, np.ones(groups), np.zeros(groups), epsilon=epsilon)
    y = _weighted(g, g.Reshape(y, g.Shape(x)), scale, shift)
    return Spelt(y, lambda facts: _normed(g, x, (2, 6, 6, 6), facts, scale, shift))


@case("norm", "sum")
def unit_length(g):
    x, axis = g.input(4, 4, 4), g.pick(1, 2, -1)
    length = g.unless("sum", g.ReduceL2, g.ReduceL1)(x, [axis])
    y = g.Div(x, g.Max(length, 1e-12)) if g.miss or g.maybe() else g.LpNormalization(x, axis=axis)

    def rebuild(facts):
        assert facts["type"] == "l2"
        return g.Div(x, g.Sqrt(g.ReduceSumSquare(x, facts["axes"])))

    return Spelt(y, rebuild)
