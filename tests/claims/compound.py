"""Layers that are made of other layers."""

import numpy as np

from claims.builder import Spelt, case
from claims.pointwise import activated
from claims.weighted import project


def _bend(g, x):
    return activated(g, x, {"type": g.pick("relu", "gelu", "silu", "tanh")})


@case("mlp", "tokens", "no bend")
def mlp(g):
    """The hidden layer is as wide as the sequence is long."""
    x, up, down = g.sequence(), g.weight(8, 6), g.weight(6, 5)
    hidden = project(g, x, up)
    hidden = g.Neg(hidden) if g.miss == "no bend" else _bend(g, hidden)
    y = g.MatMul(down.T, hidden) if g.miss == "tokens" else g.MatMul(hidden, down)

    def rebuild(facts):
        assert facts["type"] == "plain"
        hidden = g.MatMul(x, up.reshape(facts["sizes"][:2]))
        hidden = activated(g, hidden, {"type": facts["activation"]})
        return g.MatMul(hidden, down.reshape(facts["sizes"][1:]))

    return Spelt(y, rebuild)


@case("mlp", "other input", "same half", "sum")
def gated_mlp(g):
    x, both, down = g.sequence(), g.weight(8, 12), g.weight(6, 5)
    if g.miss == "other input" or (not g.miss and g.maybe()):
        gate = g.MatMul(g.sequence() if g.miss else x, both[:, :6])
        other = g.MatMul(x, both[:, 6:])
    elif g.miss or g.maybe():
        whole = g.MatMul(x, both)
        gate, other = (g.Slice(whole, [k], [k + 6], [2]) for k in (0, g.unless("same half", 6, 0)))
    else:
        gate, other = g.Split(g.MatMul(x, both), axis=-1, num_outputs=2, outputs=2)
    y = g.MatMul(g.unless("sum", g.Mul, g.Add)(_bend(g, gate), other), down)

    def rebuild(facts):
        assert facts["type"] == "gated"
        gate, other = (g.MatMul(x, half.reshape(facts["sizes"][:2])) for half in np.hsplit(both, 2))
        gate = activated(g, gate, {"type": facts["activation"]})
        return g.MatMul(g.Mul(gate, other), down.reshape(facts["sizes"][1:]))

    return Spelt(y, rebuild)


@case("squeeze_excite", "columns", "other input", "sum")
def squeeze_excite(g):
    x, squeezed = g.image(), g.pick(2, 3)
    less, more = g.weight(6, squeezed), g.weight(squeezed, 6)
    source = g.image() if g.miss == "other input" else x
    means = (
        g.Flatten(g.GlobalAveragePool(source))
        if g.maybe()
        else g.ReduceMean(source, [2, 3], keepdims=0)
    )
    gate = g.Sigmoid(g.MatMul(g.Relu(g.MatMul(means, less)), more))
    gate = g.Reshape(gate, g.unless("columns", [2, 6, 1, 1], [2, 1, 1, 6]))

    def rebuild(facts):
        sizes = facts["channels"], facts["squeezed"]
        hidden = g.Relu(g.Conv(g.GlobalAveragePool(x), less.reshape(sizes).T[..., None, None]))
        return g.Mul(x, g.Sigmoid(g.Conv(hidden, more.reshape(sizes[::-1]).T[..., None, None])))

    return Spelt(g.unless("sum", g.Mul, g.Add)(x, gate), rebuild)


@case("residual", "other input", "product")
def residual(g):
    x, (first, second, side) = g.image(), g.weight(3, 6, 6, 1, 1)
    branch = g.Conv(g.Relu(g.Conv(x, first)), second)
    skip = g.image() if g.miss == "other input" else x
    y = g.unless("product", g.Add, g.Mul)(g.Conv(skip, side) if g.maybe() else skip, branch)
    return Spelt(y, lambda facts: g.Sum(branch, g.Conv(x, side) if facts["projected"] else x))


@case("experts", "tokens", "smallest")
def experts(g):
    """There are as many experts as tokens."""
    x, chosen = g.Reshape(g.sequence(length=2), [4, 8]), g.pick(1, 2, 3)
    router, stack = g.weight(8, 4), g.weight(4, 8, 8)
    axis, largest = g.unless("tokens", 1, 0), g.unless("smallest", 1, 0)
    shares = g.Softmax(g.MatMul(x, router))
    best, places = g.TopK(shares, [chosen], axis=axis, largest=largest, outputs=2)
    dense = g.ScatterElements(np.zeros((4, 4)), places, best, axis=axis)
    y = g.Einsum(dense, g.MatMul(x, stack), equation="te,eto->to")

    def rebuild(facts):
        best, places = g.TopK(shares, [facts["chosen"]], outputs=2)
        own = g.Gather(stack.reshape(facts["experts"], 8, -1), places)
        return g.Einsum(best, g.Einsum(x, own, equation="ti,tkio->tko"), equation="tk,tko->to")

    return Spelt(y, rebuild)
