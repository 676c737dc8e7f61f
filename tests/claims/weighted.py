"""Linear layers, convolutions, embeddings, recurrent layers and estimators."""

import numpy as np

from claims.builder import Spelt, case

ML = "ai.onnx.ml"


def project(g, x, matrix, bias=None):
    """Spell a linear layer on a value of shape 2 × 6 × n."""
    wide, narrow = matrix.shape
    way = g.pick("MatMul", "Einsum", "Gemm")
    if way == "Gemm":
        is_turned, flat = g.maybe(), g.Reshape(x, [12, wide])
        y = g.Gemm(flat, matrix.T if is_turned else matrix, transB=int(is_turned))
        y = g.Reshape(y, [2, 6, narrow])
    else:
        y = (
            g.MatMul(x, matrix)
            if way == "MatMul"
            else g.Einsum(matrix.T, x, equation="oi,bsi->bso")
        )
    return y if bias is None else g.Add(y, bias)


@case("linear", "positions", "stack")
def linear(g):
    x, matrix, bias = g.sequence(), g.weight(8, 6), g.weight(6)
    if g.miss == "stack":
        y = g.MatMul(x, g.weight(2, 8, 6))
    else:
        y = project(g, x, matrix, g.unless("positions", bias, bias[:, None]))

    def rebuild(facts):
        y = g.MatMul(x, matrix.reshape(facts["in_features"], facts["out_features"]))
        return g.Add(y, bias * facts["bias"])

    return Spelt(y, rebuild)


@case("conv", "columns")
def conv(g):
    x, groups, is_transposed = g.image(), g.pick(1, 2, 6), g.maybe()
    kernel = [g.pick(1, 3), g.pick(1, 2)]
    filters, bias = g.weight(6, 6 // groups, *kernel), g.weight(6)
    settings = {
        "strides": [g.pick(1, 2), g.pick(1, 2)],
        "dilations": [g.pick(1, 2), 1],
        "pads": [g.pick(0, 1), 0, g.pick(0, 1), 1],
    }
    settings = {name: given for name, given in settings.items() if g.maybe()}
    op, way = g.ConvTranspose if is_transposed else g.Conv, g.pick("none", "input", "sum")
    y = op(x, filters, *[bias] * (way == "input"), group=groups, **settings)
    if g.miss or way == "sum":
        y = (
            g.Add(g.Conv(x, g.weight(6, 6, 1, 1)), bias)
            if g.miss
            else g.Add(y, bias[:, None, None])
        )

    def rebuild(facts):
        sides = facts["in_channels"], facts["channels"]
        first, second = sides if facts["transposed"] else sides[::-1]
        assert facts["depthwise"] == (facts["groups"] == 6)
        return (g.ConvTranspose if facts["transposed"] else g.Conv)(
            x,
            filters.reshape(first, second // facts["groups"], *facts["kernel"]),
            bias * facts["bias"],
            group=facts["groups"],
            strides=facts["stride"],
            dilations=facts["dilation"],
            pads=facts["pads"],
        )

    return Spelt(y, rebuild)


@case("embedding", "columns", "data")
def embedding(g):
    rows, size = g.pick(5, 9), g.pick(4, 7)
    places, table = g.input(2, 6, values=g.numbers.integers(0, 4, (2, 6))), g.weight(rows, size)
    source = g.input(rows, size) if g.miss == "data" else table
    y = g.Gather(source, places, axis=g.unless("columns", 0, 1))

    def rebuild(facts):
        chosen = g.OneHot(places, facts["rows"], [0.0, 1.0])
        return g.MatMul(chosen, table.reshape(facts["rows"], facts["size"]))

    return Spelt(y, rebuild)


@case("recurrent", "one step")
def recurrent(g):
    x, (op, gates) = g.input(6, 2, 3), g.pick(("LSTM", 4), ("GRU", 3), ("RNN", 1))
    direction, hidden = g.pick("forward", "reverse", "bidirectional"), g.pick(2, 5)
    ways = 2 if direction == "bidirectional" else 1
    entering, looping = g.weight(ways, gates * hidden, 3), g.weight(ways, gates * hidden, hidden)
    if g.miss:
        y = g.Tanh(g.MatMul(x, entering[0].T))
    else:
        y = getattr(g, op)(x, entering, looping, hidden_size=hidden, direction=direction)

    def rebuild(facts):
        settings = {name: facts[name] for name in ("hidden_size", "direction")}
        first = entering.reshape(ways, -1, facts["in_features"])
        return getattr(g, facts["type"].upper())(x, first, looping, **settings)

    return Spelt(y, rebuild)


@case("linear_model", "scaler")
def linear_model(g):
    x, classes = g.input(5, 4), g.pick(3, 4)
    numbers = g.weight(classes * 5)
    if g.miss:
        y = g.Scaler(x, scale=numbers[:4].tolist(), offset=[0.0] * 4, domain=ML)
    else:
        lists = {
            "coefficients": numbers[:-classes].tolist(),
            "intercepts": numbers[-classes:].tolist(),
        }
        y = g.LinearClassifier(x, **lists, classlabels_ints=range(classes), domain=ML, outputs=2)[1]

    def rebuild(facts):
        matrix, bias = np.split(numbers[: facts["coefficients"]], [-facts["classes"]])
        return g.Gemm(x, matrix.reshape(facts["classes"], -1), bias, transB=1)

    return Spelt(y, rebuild)


@case("svm", "linear regression")
def svm(g):
    x, count, kernel = g.input(5, 4), g.pick(2, 3), g.pick("LINEAR", "SIGMOID")
    supports, shares = g.weight(count * 4), g.weight(count)
    lists = {"support_vectors": supports.tolist(), "coefficients": shares.tolist(), "rho": [0.0]}
    if g.miss:
        y = g.LinearRegressor(x, coefficients=supports[:4].tolist(), domain=ML)
    else:
        settings = {"kernel_type": kernel, "kernel_params": [1.0, 0.0, 1.0], "n_supports": count}
        y = g.SVMRegressor(x, **lists, **settings, domain=ML)

    def rebuild(facts):
        products = g.MatMul(x, supports.reshape(facts["support_vectors"], -1).T)
        return g.MatMul(
            {"linear": g.Identity, "sigmoid": g.Tanh}[facts["kernel"]](products), shares[:, None]
        )

    return Spelt(y, rebuild)


@case("trees", "threshold")
def stumps(g):
    x, count = g.input(5, 1), g.pick(1, 2, 4)
    cuts, leaves = g.weight(count), g.weight(count * 2)
    if g.miss:
        y = g.Binarizer(x, threshold=float(cuts[0]), domain=ML)
    else:
        y = g.TreeEnsembleRegressor(
            x,
            domain=ML,
            n_targets=1,
            nodes_treeids=np.repeat(range(count), 3).tolist(),
            nodes_nodeids=[0, 1, 2] * count,
            nodes_featureids=[0] * 3 * count,
            nodes_modes=["BRANCH_LEQ", "LEAF", "LEAF"] * count,
            nodes_values=np.repeat(cuts, 3).tolist(),
            nodes_truenodeids=[1, 0, 0] * count,
            nodes_falsenodeids=[2, 0, 0] * count,
            target_treeids=np.repeat(range(count), 2).tolist(),
            target_nodeids=[1, 2] * count,
            target_ids=[0] * 2 * count,
            target_weights=leaves.tolist(),
        )

    def rebuild(facts):
        low, high = leaves[: facts["leaves"]].reshape(facts["trees"], 2 ** facts["depth"]).T
        return g.ReduceSum(g.Where(g.LessOrEqual(x, cuts), low, high), [1])

    return Spelt(y, rebuild)
