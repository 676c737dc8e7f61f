"""Layers that pass messages along the edges of a graph."""

import numpy as np

from claims.builder import Spelt, case

NODES, EDGES, WIDTH = 4, 12, 3


def _scattered(g, values, targets, width, reduction="add", start=0.0):
    empty, places = np.full((NODES, width), start), g.Unsqueeze(targets, [1])
    if g.maybe():
        return g.ScatterND(empty, places, values, reduction=reduction)
    return g.ScatterElements(empty, g.Expand(places, [EDGES, width]), values, reduction=reduction)


def _combined(g, how, messages, scores, targets, reduction="add"):
    def total(values, width):
        return _scattered(g, values, targets, width, reduction)

    if how == "max":
        return _scattered(g, messages, targets, WIDTH, "max", -9.0)
    if how == "mean":
        return g.Div(total(messages, WIDTH), g.Max(total(np.ones((EDGES, 1)), 1), 1.0))
    if how == "sum":
        return total(messages, WIDTH)
    if how == "weighted":  # a sum that is divided, but by no count
        return total(g.Div(messages, g.Gather(total(g.Sigmoid(scores), 1), targets)), WIDTH)
    powers = g.Exp(scores)
    sums = g.Add(total(powers, 1), 1e-9)
    if g.maybe():
        return g.Div(total(g.Mul(messages, powers), WIDTH), sums)
    return total(g.Mul(messages, g.Div(powers, g.Gather(sums, targets))), WIDTH)


@case("message_passing", "same ends", "overwritten", "table", "chosen")
def message_passing(g):
    """Experts gather and scatter by one list, and a bag of embeddings gathers from a table."""
    ends = np.stack([g.numbers.integers(0, NODES, EDGES), np.arange(EDGES) % NODES])
    edges = g.input(2, EDGES, values=ends)
    x = g.Sin(g.MatMul(g.input(NODES, 2), g.weight(2, WIDTH)))
    sources, targets = g.Gather(edges, g.unless("same ends", 0, 1)), g.Gather(edges, 1)
    if g.miss == "chosen":
        sources = g.ArgMax(g.MatMul(g.input(EDGES, 2), g.weight(2, NODES)), axis=1, keepdims=0)
    messages = g.Gather(g.unless("table", x, g.weight(NODES, WIDTH)), sources)
    if g.maybe():
        messages = g.Relu(g.MatMul(messages, g.weight(WIDTH, WIDTH)))
    how = g.pick("sum", "mean", "attention", *(() if g.miss else ("max", "weighted")))
    scores = g.MatMul(messages, g.weight(WIDTH, 1)) if how in ("attention", "weighted") else None
    y = _combined(g, how, messages, scores, targets, g.unless("overwritten", "add", "none"))

    def rebuild(facts):
        sent = g.run(messages)[0]
        logits = g.run(scores)[0] if scores else None
        if how == "weighted":
            shares = 1 / (1 + np.exp(-logits))
            sent = sent / np.array([shares[ends[1] == node].sum(0) for node in ends[1]])
        combine = {
            "sum": lambda own: sent[own].sum(0),
            "mean": lambda own: sent[own].mean(0),
            "max": lambda own: sent[own].max(0),
            "attention": lambda own: np.average(sent[own], 0, np.exp(logits[own, 0])),
        }[facts["type"]]
        return g.Identity(np.array([combine(ends[1] == node) for node in range(NODES)]))

    return Spelt(y, rebuild)
