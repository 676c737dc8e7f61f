"""Small idioms: tokens, reorderings, shuffles, masked means, similarities and neighbours."""

import functools
import itertools

import numpy as np

from claims.attending import with_scores
from claims.builder import Spelt, case

END = 2**62


@case("token", "channel", "example", "middle", "each")
def one_token(g):
    time = g.pick(0, 1)  # the axis of the tokens, in the input too
    swapped = (lambda v: v) if time else functools.partial(g.Transpose, perm=[1, 0, 2])
    given = g.sequence() if time else g.sequence(6, 2)
    x = swapped(with_scores(g, swapped(given), lambda scores: scores)[0])
    axis = {"channel": 2, "example": 1 - time}.get(g.miss, time)
    index = g.pick(0, -1, 5 * (not g.miss))
    index, keeps_axis = g.unless("middle", index, 2), g.maybe()
    y = (
        g.Slice(x, [index], [index + 1 or END], [axis])
        if keeps_axis
        else g.Gather(x, index, axis=axis)
    )
    if g.miss == "each":
        g.final = g.Add(y, g.Gather(x, [1] if keeps_axis else 1, axis=time))

    def rebuild(facts):
        place = {"first": 0, "last": -1}[facts["type"]]
        return g.Gather(x, [place] if keeps_axis else place, axis=time)

    return Spelt(y, rebuild)


@case("token", "zeros", "channels", "no attention")
def stored_tokens(g):
    x, count, is_read = g.sequence(width=g.unless("channels", 8, 6)), g.pick(1, 3), g.maybe()
    stored = g.weight(1, count, 8) * (g.miss != "zeros")
    if g.miss == "channels":
        y = g.Concat(g.weight(2, 6, 2), x, axis=2)
    else:
        y = g.Concat(g.Expand(stored, [2, 1, 1]) if g.maybe() else stored.repeat(2, 0), x, axis=1)
    mixed = g.Relu(y) if g.miss == "no attention" else with_scores(g, y, lambda s: s)[0]
    g.final = g.Gather(mixed, 0, axis=1) if is_read else mixed

    def rebuild(facts):
        assert (facts["type"] == "class") == (is_read and count == 1)
        return g.Concat(stored.reshape(1, facts["count"], 8).repeat(2, 0), x, axis=1)

    return Spelt(y, rebuild)


@case("reorder", "part", "every other")
def reversal(g):
    x, axis = g.sequence(names=g.pick((), ("batch", "length"))), g.pick(1, 2, -1)
    y = g.Slice(x, [g.unless("part", -1, -2)], [-END], [axis], [g.unless("every other", -1, -2)])

    def rebuild(facts):
        (own,) = facts["axes"]
        assert facts["of"] == {1: None, 2: "channels"}[own]
        return g.Gather(x, np.arange((2, 6, 8)[own])[::-1], axis=own)

    return Spelt(y, rebuild)


@case("reorder", "in order", "overlap")
def roll(g):
    y = x = g.image()
    for axis in g.pick([2], [2, 3]):
        cut = g.pick(1, 2, -2, 5)
        tail = g.Slice(y, [cut], [END], [axis])
        head = g.Slice(y, [0], [cut + (g.miss == "overlap")], [axis])
        y = g.Concat(*g.unless("in order", (tail, head), (head, tail)), axis=axis)

    def rebuild(facts):
        moved = x
        for axis, shift in zip(facts["axes"], facts["shifts"]):
            moved = g.Gather(moved, np.roll(np.arange(6), shift), axis=axis)
        return moved

    return Spelt(y, rebuild)


def _moved(g, x, split, order, merged):
    x, letters = g.Reshape(x, split), "abcdef"
    equation = f"{letters}->{''.join(letters[k] for k in order)}"
    return g.Reshape(
        g.Transpose(x, perm=order) if g.maybe() else g.Einsum(x, equation=equation), merged
    )


@case("reorder", "strided", "windows")
def patches(g):
    x, (high, wide) = g.pick(g.image, lambda: g.input(2, 6, 6, 6))(), g.pick((2, 2), (2, 3), (3, 3))
    split = [2, 6, 6 // high, high, 6 // wide, wide]
    order = {"strided": [0, 3, 5, 2, 4, 1]}.get(g.miss, [0, 2, 4, 3, 5, 1])
    merged = {"strided": [2, high * wide, -1], "windows": [-1, high * wide, 6]}
    y = _moved(g, x, split, order, merged.get(g.miss, [2, -1, 6 * high * wide]))

    def rebuild(facts):
        size = 6 * np.prod(facts["sides"])
        picks = np.eye(size).reshape(size, *facts["sides"], 6).transpose(0, 3, 1, 2)
        vectors = g.Conv(x, picks, strides=facts["sides"])
        return g.Transpose(g.Reshape(vectors, [2, size, -1]), perm=[0, 2, 1])

    return Spelt(y, rebuild)


@case("resize", "tiled", "sides swapped")
def spelt_shuffle(g):
    side = g.pick(2, 3)
    x = g.image(2 * side**2)
    order = {"tiled": [0, 1, 2, 4, 3, 5], "sides swapped": [0, 1, 5, 2, 4, 3]}
    order = order.get(g.miss, [0, 1, 4, 2, 5, 3])
    y = _moved(g, x, [2, 2, side, side, 6, 6], order, [2, 2, 6 * side, 6 * side])

    def rebuild(facts):
        assert facts["type"] == "shuffle"
        return g.DepthToSpace(x, blocksize=int(facts["scale"]), mode="CRD")

    return Spelt(y, rebuild)


@case("resize", "quarters", "one twice")
def unshuffle(g):
    x, side = g.image(), g.pick(2, 3)
    starts = list(itertools.product(range(side), repeat=2))
    starts[-1] = g.unless("one twice", starts[-1], starts[0])
    split = g.unless("quarters", [6 // side, side], [side, 6 // side])
    order = g.unless("quarters", [0, 3, 5, 1, 2, 4], [0, 2, 4, 1, 3, 5])
    spellings = {
        "quarters": lambda: _moved(
            g, x, [2, 6, *split, *split], order, [2, -1, 6 // side, 6 // side]
        ),
        "one twice": lambda: g.Concat(
            *(g.Slice(x, start, [END] * 2, [2, 3], [side] * 2) for start in starts), axis=1
        ),
        "": lambda: g.SpaceToDepth(x, blocksize=side),
    }

    def rebuild(facts):
        assert facts["type"] == "unshuffle"
        return g.SpaceToDepth(x, blocksize=round(1 / facts["scale"]))

    return Spelt(spellings[g.miss or g.pick(*spellings)](), rebuild)


@case("masked_mean", "other mask", "other axis", "large term", "channels")
def masked_mean(g):
    """There are as many examples as tokens and channels."""
    x, dtype = g.sequence(6, 6, 6), g.pick(np.int64, bool, np.float32)
    kept = np.tri(6).astype(dtype)
    flags = g.Cast(g.input(6, 6, values=kept), to=1)
    weights = g.Unsqueeze(flags, [g.unless("channels", 2, 1)])
    weights = g.Expand(weights, [6, 6, 6]) if g.maybe() else weights
    total = g.ReduceSum(g.Mul(x, weights), [g.unless("channels", 1, 2)], keepdims=0)
    counted = g.Cast(g.input(6, 6, values=kept), to=1) if g.miss == "other mask" else flags
    count = g.ReduceSum(counted, [g.unless("other axis", 1, 0)])
    count = g.ReduceSum(weights, [1], keepdims=0) if not g.miss and g.maybe() else count
    guard = g.pick(g.Identity, lambda v: g.Clip(v, 1e-9), lambda v: g.Add(v, 1e-6))
    y = g.Div(total, g.Add(count, 1.0) if g.miss == "large term" else guard(count))

    def rebuild(facts):
        assert (facts["type"] == "weighted") == (dtype is np.float32)
        return g.Einsum(x, np.tri(6) / np.arange(1, 7)[:, None], equation="btc,bt->bc")

    return Spelt(y, rebuild)


@case("similarity", "tokens", "itself", "difference")
def similarity(g):
    first, second = g.sequence(), g.sequence()
    second, axis = g.unless("itself", second, first), g.unless("tokens", -1, 1)

    def dot(a, b):
        return g.ReduceSum(g.unless("difference", g.Mul, g.Sub)(a, b), [axis], keepdims=0)

    def length(v):
        return g.ReduceL2(v, [axis], keepdims=0) if g.maybe() else g.Sqrt(dot(v, v))

    y = g.pick(
        lambda: dot(first, second),
        lambda: dot(
            *map(functools.cache(lambda v: g.LpNormalization(v, axis=axis)), (first, second))
        ),
        lambda: g.Div(dot(first, second), g.Max(g.Mul(length(first), length(second)), 1e-8)),
    )()

    def rebuild(facts):
        scaled = {"dot": g.Identity, "cosine": g.LpNormalization}[facts["type"]]
        return g.Einsum(scaled(first), scaled(second), equation="btc,btc->bt")

    return Spelt(y, rebuild)


@case("neighbours", "farthest", "other factor", "other points")
def neighbours(g):
    x, count = g.sequence(), g.pick(2, 3)
    other = g.sequence() if g.miss == "other points" else x
    products = g.MatMul(x, g.Transpose(other, perm=[0, 2, 1]))

    def by_squares():
        squares = g.ReduceSum(g.Mul(x, x), [2])
        cross = g.Mul(products, g.unless("other factor", 2.0, 1.0))
        return g.Sub(g.Sub(cross, squares), g.Transpose(squares, perm=[0, 2, 1]))

    def by_differences():
        return g.Neg(g.ReduceL2(g.Sub(g.Unsqueeze(x, [2]), g.Unsqueeze(x, [1])), [3], keepdims=0))

    spellings = {"other factor": by_squares, "other points": lambda: products, "": by_differences}
    nearness = spellings.get(g.miss, g.pick(*spellings.values()))()
    is_largest = g.maybe()
    scores = nearness if is_largest != (g.miss == "farthest") else g.Neg(nearness)
    y = g.TopK(scores, [count], largest=int(is_largest), outputs=2)[1]

    def rebuild(facts):
        measure = {
            "dot": lambda: g.Einsum(x, x, equation="bic,bjc->bij"),
            "euclidean": by_differences,
        }
        return g.TopK(measure[facts["type"]](), [facts["count"]], outputs=2)[1]

    return Spelt(y, rebuild)


@case("neighbours", "classifier")
def nearest_code(g):
    x, codes = g.sequence(), g.weight(5, 8)
    products = g.MatMul(x, codes.T)
    squares = g.Add(g.ReduceSumSquare(x, [2]), (codes**2).sum(1))
    y = (
        g.ArgMax(products, axis=2)
        if g.miss
        else g.ArgMin(g.Sub(squares, g.Mul(products, 2.0)), axis=2)
    )

    def rebuild(facts):
        distances = g.ReduceL2(g.Sub(g.Unsqueeze(x, [2]), codes), [3], keepdims=0)
        return g.TopK(distances, [facts["count"]], largest=0, outputs=2)[1]

    return Spelt(y, rebuild)
