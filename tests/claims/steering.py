"""Gates, modulation, positions and sampling."""

import numpy as np

from claims.attending import with_scores
from claims.builder import Spelt, case
from claims.pointwise import activated


def _halves(g, whole, width, first=0):
    if first == 0 and g.maybe():
        return g.Split(whole, axis=-1, num_outputs=2, outputs=2)
    return [g.Slice(whole, [k], [k + width], [-1]) for k in (first, width)]


@case("gate", "sum", "same half", "itself", "two scores", "softmax", "no branch")
def gate(g):
    x, both = g.sequence(), g.weight(8, 12)
    if g.miss == "same half" or g.maybe():
        content, control = _halves(g, g.MatMul(x, both), 6, g.unless("same half", 0, 6))
    else:
        content, control = (g.MatMul(x, half) for half in np.hsplit(both, 2))
    own, name = g.pick(("tanh", "sigmoid"), (None, "sigmoid"), (None, "gelu"), (None, "silu"))
    if g.miss == "no branch":
        own, name, control = None, "relu", g.MatMul(g.sequence(), both[:, 6:])
    own, name = g.unless("two scores", (own, name), ("sigmoid", "sigmoid"))
    control = g.Mul(content, 1.3) if g.miss == "itself" else control
    share = g.Softmax(control) if g.miss == "softmax" else activated(g, control, {"type": name})
    content = activated(g, content, {"type": own}) if own else content

    def rebuild(facts):
        first, second = (g.MatMul(x, half) for half in np.hsplit(both, 2))
        first = activated(g, first, {"type": facts["activation"]}) if facts["activation"] else first
        return g.Mul(first, activated(g, second, facts))

    return Spelt(g.unless("sum", g.Mul, g.Add)(content, share), rebuild)


@case("modulation", "own input", "two inputs", "same half", "stored shift")
def modulation(g):
    x, both = g.sequence(), g.weight(8, 16)
    condition = x if g.miss == "own input" else g.sequence(length=g.pick(1, 6))
    if g.miss == "same half" or (g.miss != "two inputs" and g.maybe()):
        scale, shift = _halves(g, g.MatMul(condition, both), 8, g.unless("same half", 0, 8))
    else:
        other = g.sequence() if g.miss == "two inputs" else condition
        scale, shift = g.MatMul(condition, both[:, :8]), g.MatMul(other, both[:, 8:])
    shift = g.unless("stored shift", shift, g.weight(8))
    one, is_normed = g.pick(0.0, 1.0), g.miss != "own input" and g.maybe()
    tensor = g.LayerNormalization(x, np.ones(8)) if is_normed else x

    def rebuild(facts):
        tensor = {None: x, "layer": g.LayerNormalization(x, np.ones(8))}[facts["norm"]]
        scale, shift = (g.MatMul(condition, half) for half in np.hsplit(both, 2))
        return g.Sum(g.Mul(tensor, scale), g.Mul(tensor, one), shift)

    return Spelt(g.Add(g.Mul(tensor, g.Add(scale, one)), shift), rebuild)


RATES = 1e4 ** -(np.arange(4) / 4)
ANGLES = np.arange(6)[:, None] * RATES
WAVES = np.concatenate([np.sin(ANGLES), np.cos(ANGLES)], 1)


@case("positions", "bias", "one row", "segment", "other ids", "segment by place", "last step")
def added_positions(g):
    names = () if g.miss else g.pick((), ("batch", "length"))
    x, tables = g.sequence(names=names), {"sinusoidal": WAVES, "learned": g.weight(6, 8)}
    table, length = tables[g.pick(*tables)], g.Gather(g.Shape(x), 1)

    ones = np.ones((2, 6), np.int64)

    def computed():
        angles = g.Mul(g.Unsqueeze(g.Cast(g.Range(0, length, 1), to=1), [1]), RATES)
        return g.Concat(g.Sin(angles), g.Cos(angles), axis=1)

    spellings = {
        "bias": lambda: table[1],
        "one row": lambda: np.tile(table[1], (6, 1)),
        "segment": lambda: g.Gather(table, np.zeros(6, np.int64)),
        "other ids": lambda: g.Gather(table, g.input(2, 6, values=ones)),
        "segment by place": lambda: g.Gather(
            table, g.Gather(np.zeros(7, np.int64), g.CumSum(g.input(2, 6, values=ones), 1))
        ),
    }
    usual = g.pick(
        lambda: g.Slice(table, [0], g.Unsqueeze(length, [0]), [0]),
        lambda: g.Gather(table, g.Range(0, length, 1)),
        computed if names else lambda: table[None],
    )
    term = g.name(spellings.get(g.miss, usual)())
    y = g.Add(x, term)
    g.final = None if g.miss == "last step" else with_scores(g, y, lambda scores: scores)[0]
    makers = {name: node for node in g.nodes for name in node.output}
    if term in makers and makers[term].op_type == "Gather" and g.miss != "segment":
        return Spelt(term, lambda facts: g.Identity(tables[facts["type"]]))  # a layer of its own
    return Spelt(y, lambda facts: g.Add(x, tables[facts["type"]]))


@case("positions", "one rate", "two sines", "two inputs")
def time_step(g):
    steps = g.input(2, 1)
    rates = g.unless("one rate", RATES, 0.5)
    angles = g.Mul(steps, rates) if g.maybe() else g.Div(steps, 1 / rates)
    others = g.Mul(g.input(2, 1), rates) if g.miss == "two inputs" else angles
    sines, cosines = g.Sin(angles), g.unless("two sines", g.Cos, g.Sin)(others)
    if g.miss or g.maybe():
        y = g.Concat(cosines, sines, axis=-1)
    else:
        y = g.Concat(*_halves(g, g.Concat(sines, cosines, axis=1), 4)[::-1], axis=1)

    def rebuild(facts):
        assert (facts["type"], facts["added"]) == ("sinusoidal", False)
        angles = g.feed[steps] * RATES
        return g.Identity(np.concatenate([np.cos(angles), np.sin(angles)], 1))

    return Spelt(y, rebuild)


@case("sampling", "uniform", "product", "shared noise")
def normal_sample(g):
    x = g.sequence()
    mean, spread = (g.MatMul(x, g.weight(8, 4)) for _ in range(2))
    deviation = g.pick(g.Softplus, lambda v: g.Exp(g.Mul(v, 0.5)))(spread)
    noise = g.pick(
        lambda: g.RandomNormalLike(mean, seed=1.0),
        lambda: g.RandomNormal(shape=[2, 6, 4], seed=1.0),
    )()
    if g.miss == "uniform":
        noise = g.RandomUniformLike(mean)
    elif g.miss == "shared noise":
        noise = g.RandomNormal(shape=[2, 6, 1])
    y = g.unless("product", g.Add, g.Mul)(mean, g.Mul(noise, deviation))

    def rebuild(facts):
        draw = {"normal": g.RandomNormalLike}[facts["type"]]
        return g.Add(mean, g.Mul(deviation, draw(mean, seed=1.0)))

    return Spelt(y, rebuild)


@case("sampling", "other noise", "smallest")
def categorical_sample(g):
    """The logits are so far apart that each draw is certain."""
    logits = g.Mul(g.MatMul(g.input(4, 3), g.weight(3, 5)), 1e4)
    if g.miss or g.maybe():
        noise = g.Log(g.Neg(g.Log(g.RandomUniformLike(logits, seed=1.0))))
        scores = g.Add(logits, noise) if g.miss == "other noise" else g.Sub(logits, noise)
        y = g.unless("smallest", g.ArgMax, g.ArgMin)(scores, axis=1)
    else:
        y = g.Multinomial(logits, dtype=7, seed=1.0)
    return Spelt(y, lambda f: {"categorical": g.Multinomial}[f["type"]](logits, dtype=7, seed=2.0))
