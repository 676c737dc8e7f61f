"""Attention, its masks and its position biases."""

import math

import numpy as np

from claims.builder import Spelt, case

LENGTH = 12
BACK = np.arange(LENGTH)[:, None] - np.arange(LENGTH)  # from each query to each key
ALL = math.inf
# How far a query sees behind and ahead.
REACHES = [(ALL, ALL), (ALL, 0), (2, 0), (4, 0), (2, 2), (3, 1), (0, ALL), (ALL, 1), (0, 3)]


def _computed(g, x, behind, ahead):
    length = g.Gather(g.Shape(x), 1)
    sides = g.Unsqueeze(length, [0])
    seen = g.Not(g.Cast(g.ConstantOfShape(g.Concat(sides, sides, axis=0)), to=9))
    places = g.Range(0, length, 1)
    back = g.Sub(g.Unsqueeze(places, [1]), places)
    if behind != ALL:
        seen = g.Trilu(seen, -behind) if g.maybe() else g.And(seen, g.LessOrEqual(back, behind))
    if ahead != ALL:
        seen = (
            g.Trilu(seen, ahead, upper=0) if g.maybe() else g.And(seen, g.Greater(back, -ahead - 1))
        )
    return seen


def masked(g, scores, x, reach, is_stored):
    """Hide keys in one of the ways that exporters have."""
    seen = (reach[0] >= BACK) & (-reach[1] <= BACK)
    seen = g.name(seen) if is_stored else _computed(g, x, *reach)
    low = g.pick(-1e4, -1e9, -np.inf)
    return g.pick(
        lambda: g.Where(seen, scores, low),
        lambda: g.Where(g.Not(seen), low, scores),
        lambda: g.Add(scores, g.Where(seen, 0.0, low)),
        lambda: g.Sub(scores, g.Mul(g.Sub(1.0, g.Cast(seen, to=1)), 1e4)),
    )()


def _in_heads(g, x, matrix, count, order=(0, 2, 1, 3)):
    return g.Transpose(g.Reshape(g.MatMul(x, matrix), [0, 0, count, -1]), perm=order)


def _repeated(g, x, copies, count, size):
    wide = g.Expand(g.Unsqueeze(x, [2]), [1, 1, copies, 1, 1])
    return g.Reshape(wide, [0, count, -1, size])


def _merged(g, mixed, matrix):
    return g.MatMul(g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), [0, 0, -1]), matrix)


def _from_facts(g, facts, x, other, matrices, bias=0.0):
    count, size, shared = facts["heads"], facts["head_size"], facts["kv_heads"]
    source = {"self": x, "cross": other}[facts["type"]]
    queries = _in_heads(g, x, matrices[0].reshape(-1, count * size), count)
    keys, values = (
        g.Gather(
            _in_heads(g, source, matrix.reshape(-1, shared * size), shared),
            np.arange(count) * shared // count,
            axis=1,
        )
        for matrix in matrices[1:3]
    )
    scores = g.Mul(g.Einsum(queries, keys, equation="bhqd,bhkd->bhqk"), facts["score_scale"])
    if cap := facts["softcap"]:
        scores = g.Mul(g.Tanh(g.Div(scores, cap)), cap)
    window = facts["window"] or ALL
    seen = (BACK >= 0) & (window > BACK) if facts["causal"] else 2 * np.abs(BACK) < window
    shares = g.Softmax(g.Add(scores, np.where(seen, bias, -np.inf)))
    return _merged(g, g.MatMul(shares, values), matrices[3])


def _setting(g):
    count, shared, size = g.pick((1, 1, 8), (4, 4, 2), (4, 2, 4), (3, 1, 4), (12, 12, 2))
    matrices = [g.weight(8, n * size) for n in (count, shared, shared)] + [
        g.weight(count * size, 8)
    ]
    names = g.pick((), ("batch", "length"))
    x, other = (g.sequence(length=LENGTH, names=names) for _ in range(2))
    return count, shared, size, matrices, x, other, names


@case("attention", "over queries", "no softmax")
def attention(g, reaches=((ALL, ALL), (ALL, 0), (2, 0), (4, 0), (2, 2)), may_cross=True):
    count, shared, size, matrices, x, other, names = _setting(g)
    source = g.pick(x, other) if may_cross else x
    queries = _in_heads(g, x, matrices[0], count)
    keys, values = (_in_heads(g, source, matrix, shared) for matrix in matrices[1:3])
    if shared > 1 or g.maybe():
        keys, values = (_repeated(g, v, count // shared, count, size) for v in (keys, values))
    scale, is_early = g.pick(size**-0.5, 0.25, 1.0), g.maybe()
    queries = g.Mul(queries, scale) if is_early else queries
    scores = g.MatMul(queries, g.Transpose(keys, perm=[0, 1, 3, 2]))
    scores = scores if is_early else g.Div(scores, 1 / scale)
    scores = g.Mul(g.Tanh(g.Div(scores, 2.0)), 2.0) if g.maybe() else scores
    scores = masked(g, scores, x, g.pick(*reaches), not names and g.maybe())
    shares = (
        g.Sigmoid(scores)
        if g.miss == "no softmax"
        else g.Softmax(scores, axis=-2 if g.miss else -1)
    )
    y = _merged(g, g.MatMul(shares, values), matrices[3])
    return Spelt(y, lambda facts: _from_facts(g, facts, x, other, matrices))


@case("attention")
def attention_by_einsum(g):
    """Sequence first, with the heads in the weights, and scores that have the keys first."""
    count, size = g.pick((2, 4), (4, 2), (3, 3))
    x, matrices = g.sequence(length=LENGTH), g.weight(3, 8, count, size)
    turned, closing = g.Transpose(x, perm=[1, 0, 2]), g.weight(count, size, 8)
    queries, keys, values = (g.Einsum(turned, m, equation="ibe,ehd->ibhd") for m in matrices)
    order = g.pick("ij", "ji")
    scores = g.Einsum(keys, queries, equation=f"jbhd,ibhd->bh{order}")
    if g.maybe():
        scores = g.Where(BACK >= 0 if order == "ij" else BACK <= 0, scores, -1e9)
    shares = g.Softmax(scores, axis=2 + order.index("j"))
    mixed = g.Einsum(shares, values, equation=f"bh{order},jbhd->bihd")
    y = g.Einsum(mixed, closing, equation="bihd,hde->bie")
    return Spelt(y, lambda f: _from_facts(g, f, x, None, [*matrices, closing.reshape(-1, 8)]))


@case("attention")
def attention_as_one_operator(g):
    count, shared, size, matrices, x, other, _ = _setting(g)
    source, reach = g.pick(x, other), g.pick((ALL, ALL), (3, 0), (1, 1))
    operands = [_in_heads(g, x, matrices[0], count)]
    operands += (_in_heads(g, source, matrix, shared) for matrix in matrices[1:3])
    if g.maybe():
        operands[1:] = (_repeated(g, v, count // shared, count, size) for v in operands[1:])
    mask = g.Where(_computed(g, x, *reach), 0.0, -1e9)
    settings = {"is_causal": g.pick(0, 1)} | g.pick({}, {"scale": 0.25})
    y = _merged(g, g.Attention(*operands, mask, **settings), matrices[3])
    return Spelt(y, lambda facts: _from_facts(g, facts, x, other, matrices))


def with_scores(g, x, adjust):
    matrices = [g.weight(8, 8) for _ in range(4)]
    queries, values = _in_heads(g, x, matrices[0], 2), _in_heads(g, x, matrices[2], 2)
    scores = g.MatMul(queries, _in_heads(g, x, matrices[1], 2, (0, 2, 3, 1)))
    return _merged(g, g.MatMul(g.Softmax(adjust(scores)), values), matrices[3]), matrices


@case("attention")
def attention_with_a_position_bias(g):
    x, slopes, table = g.sequence(length=LENGTH), g.weight(2, 1, 1), g.weight(LENGTH, 2)
    biases = {"linear": slopes * np.abs(BACK), "learned": table[np.abs(BACK)].transpose(2, 0, 1)}
    bias = g.pick(
        lambda: biases["linear"][None],
        lambda: biases["learned"][None],
        lambda: g.Mul(np.abs(BACK).astype(float), slopes),
        lambda: g.Transpose(g.Gather(table, np.abs(BACK)), perm=[2, 0, 1]),
    )()
    y, matrices = with_scores(g, x, lambda scores: g.Add(scores, bias))
    return Spelt(y, lambda f: _from_facts(g, f, x, None, matrices, biases[f["position_bias"]]))


def _from_the_side(g, spell):
    """Add to the scores what `spell` makes of an input of ones and zeros."""
    x, kept = g.sequence(length=LENGTH), (g.numbers.random((2, LENGTH)) < 0.7).astype(np.int64)
    flags = g.Cast(g.input(2, LENGTH, values=kept), to=1)
    term = spell(g.Unsqueeze(flags, [1, 2]))
    g.final = with_scores(g, x, lambda scores: g.Add(scores, term))[0]
    return term, kept[:, None, None]


@case("mask", "weak")
def padding_mask(g):
    low = g.unless("weak", g.pick(-1e4, -1e9), -0.5)
    term, kept = _from_the_side(g, lambda flags: g.Mul(g.Sub(1.0, flags), low))
    return Spelt(term, lambda facts: g.Identity(np.where(kept, 0, low)))


@case("position_bias", "constant")
def linear_bias(g):
    slopes = g.weight(2, 1, 1)
    running = (lambda flags: flags) if g.miss else (lambda flags: g.CumSum(flags, -1))
    term, kept = _from_the_side(g, lambda flags: g.Mul(running(flags), slopes))
    return Spelt(term, lambda facts: g.Identity(kept.cumsum(-1) * slopes))


@case("attention", "classifier")
def attention_to_stored_keys(g):
    count = 1 if g.miss else g.pick(1, 2)
    x, matrix, (keys, values) = g.sequence(), g.weight(8, 8), g.weight(2, count, 5, 8 // count)
    scale = g.unless("classifier", (8 // count) ** -0.5, 1.0)
    queries = _in_heads(g, x, matrix, count)
    stored = (keys.swapaxes(1, 2), values) if count > 1 else (keys[0].T, values[0])
    y = g.MatMul(g.Softmax(g.Mul(g.MatMul(queries, stored[0]), scale)), stored[1])

    def rebuild(facts):
        shape = facts["heads"], 5, facts["head_size"]
        split = _in_heads(g, x, matrix, facts["heads"])
        scores = g.Einsum(split, keys.reshape(shape), equation="bhqd,hkd->bhqk")
        return g.MatMul(g.Softmax(g.Mul(scores, facts["score_scale"])), values.reshape(shape))

    return Spelt(y, rebuild)


@case("attention")
def attention_with_relative_positions(g):
    """Convolutions project. Keys and values have a stored vector for each distance."""
    n, matrices, tables = LENGTH, g.weight(4, 8, 8), g.weight(2, 2 * LENGTH - 1, 4)
    x, has_values = g.Transpose(g.sequence(length=n), perm=[0, 2, 1]), g.maybe()

    def attend(count, by_key, by_distance):
        split = (g.Reshape(g.Conv(x, m[..., None]), [2, count, -1, n]) for m in matrices[:3])
        queries, keys, values = split
        queries, values = (g.Transpose(v, perm=[0, 1, 3, 2]) for v in (queries, values))
        shares = g.Softmax(g.Add(g.MatMul(queries, keys), by_key(queries)))
        mixed = g.MatMul(shares, values)
        mixed = g.Add(mixed, by_distance(shares)) if has_values else mixed
        return g.Conv(
            g.Reshape(g.Transpose(mixed, perm=[0, 1, 3, 2]), [2, 8, n]), matrices[3, ..., None]
        )

    def skewed(queries):
        flat = g.Reshape(g.Pad(g.MatMul(queries, tables[0].T), [0, 1], "", [3]), [2, 2, -1])
        rows = g.Reshape(g.Pad(flat, [0, n - 1], "", [2]), [2, 2, n + 1, -1])
        return g.Slice(rows, [0, n - 1], [n, 2 * n], [2, 3])

    def unskewed(shares):
        flat = g.Reshape(g.Pad(shares, [0, n - 1], "", [3]), [2, 2, -1])
        rows = g.Reshape(g.Pad(flat, [n, 0], "", [2]), [2, 2, n, -1])
        return g.MatMul(g.Slice(rows, [1], [2 * n], [3]), tables[1])

    def rebuild(facts):
        assert facts["relative"]
        keys, values = tables[:, n - 1 - BACK]
        return attend(
            facts["heads"],
            lambda queries: g.Einsum(queries, keys, equation="bhqd,qkd->bhqk"),
            lambda shares: g.Einsum(shares, values, equation="bhqk,qkd->bhqd"),
        )

    return Spelt(attend(2, skewed, unskewed), rebuild)
