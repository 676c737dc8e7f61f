"""Pools, changes of resolution, rotations and non-maximum suppression."""

import numpy as np

from claims.builder import Spelt, case


@case("pool", "channels", "one side")
def pool_by_reduction(g):
    x, order = g.image(), g.pick([0, 1, 2, 3], [0, 2, 3, 1], [0, 2, 1, 3])
    gone = {"channels": g.pick([1], [1, 2]), "one side": [2]}.get(g.miss, [2, 3])
    moved, axes = g.Transpose(x, perm=order), [order.index(axis) for axis in gone]
    if not g.miss and order[1] == 1 and g.maybe():
        moved, axes = g.Reshape(moved, [2, 6, 36]), [-1]
    y = g.pick(g.ReduceMean, g.ReduceMax)(moved, axes, keepdims=0)

    def rebuild(facts):
        assert facts["global"]
        return g.Flatten(getattr(g, f"Global{facts['type'].capitalize()}Pool")(x))

    return Spelt(y, rebuild)


@case("pool")
def pool_by_window(g):
    x, kernel = g.image(), g.pick([6, 6], [6, 2], [3, 3])
    settings = {"strides": [g.pick(1, 2), 2], "pads": [0, g.pick(0, 1), 0, 0]}
    y = g.pick(g.MaxPool, g.AveragePool)(x, kernel_shape=kernel, **settings)

    def rebuild(facts):
        op = f"{facts['type'].capitalize()}Pool"
        if facts["global"]:
            return getattr(g, f"Global{op}")(x)
        window = {"strides": facts["stride"], "pads": facts["pads"], "dilations": facts["dilation"]}
        return getattr(g, op)(x, kernel_shape=facts["kernel"], **window)

    return Spelt(y, rebuild)


@case("resize", "tile")
def resize(g):
    x, factor, mode = g.image(channels=36), g.pick(2, 3), g.pick("nearest", "linear")
    y = g.pick(
        lambda: g.Resize(x, "", [1.0, 1.0, factor, factor], mode=mode),
        lambda: g.Resize(x, "", "", [2, 36, 6 * factor, 6 * factor], mode=mode),
        lambda: g.Resize(x, "", [float(factor)] * 2, axes=[2, 3], mode=mode),
        lambda: g.DepthToSpace(x, blocksize=factor),
    )
    y = g.Tile(x, [1, 1, 2, 2]) if g.miss else y()

    def rebuild(facts):
        if facts["type"] == "shuffle":
            return g.DepthToSpace(x, blocksize=int(facts["scale"]))
        return g.Resize(x, "", [1.0, 1.0, facts["scale"], facts["scale"]], mode=facts["type"])

    return Spelt(y, rebuild)


@case("rope", "no sign", "other tables", "other places")
def rope(g):
    x, angles, is_interleaved = g.sequence(), g.weight(6, 4) * 4, g.maybe()
    spread = np.repeat(angles, 2, 1) if is_interleaved else np.tile(angles, 2)
    cuts = [(0, 8, 2), (1, 8, 2)] if is_interleaved else [(0, 4, 1), (4, 8, 1)]
    low, high = (g.Slice(x, [start], [end], [-1], [step]) for start, end, step in cuts)

    def joined(*halves):
        if is_interleaved == (g.miss == "other places"):
            return g.Concat(*halves, axis=-1)
        return g.Reshape(g.Concat(*(g.Unsqueeze(h, [-1]) for h in halves), axis=-1), [2, 6, 8])

    def tables(angles):
        if g.maybe():
            return g.Cos(angles), g.unless("other tables", g.Sin, g.Tanh)(angles)
        return np.cos(angles), g.unless("other tables", np.sin, np.tanh)(angles)

    if g.miss or g.maybe():
        cos, sin = tables(spread)
        y = g.Add(g.Mul(x, cos), g.Mul(joined(g.unless("no sign", g.Neg, g.Abs)(high), low), sin))
    else:
        cos, sin = map(g.name, tables(angles))
        y = joined(
            g.Sub(g.Mul(low, cos), g.Mul(high, sin)), g.Add(g.Mul(high, cos), g.Mul(low, sin))
        )

    def rebuild(facts):
        operands = (
            g.Unsqueeze(x, [1]),
            np.tile(np.arange(6), (2, 1)),
            np.cos(angles),
            np.sin(angles),
        )
        turned = g.RotaryEmbedding(
            *operands, interleaved=int(facts["interleaved"]), domain="com.microsoft"
        )
        return g.Squeeze(turned, [1])

    return Spelt(y, rebuild)


@case("nms", "best")
def nms(g):
    corners = g.numbers.uniform(0, 1, (1, 30, 2))
    boxes = g.input(1, 30, 4, values=np.concatenate([corners, corners + 1], -1).astype(np.float32))
    scores = g.input(1, 1, 30)
    if g.miss:
        y = g.TopK(scores, [3], outputs=2)[1]
    else:
        y = g.NonMaxSuppression(boxes, scores, [30], [g.pick(0.3, 0.6)])
    return Spelt(y, lambda facts: g.NonMaxSuppression(boxes, scores, [30], [facts["iou"]]))
