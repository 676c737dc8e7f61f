"""How time and memory follow a model's size."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import onnx
import wirings
from measuring import megabytes, ratio, seconds
from onnx import helper
from wirings import absent_weight

ROOT, ONE_JOB = Path(__file__).parent.parent, Path("benchmarks/one_job.py")
OPSETS = [helper.make_opsetid(*pair) for pair in (("", 21), ("ai.onnx.ml", 3), ("local", 1))]


def one_run(root, command, paths, options):
    """Return the CPU seconds and the added megabytes of a job in the tree at `root`."""
    search = os.pathsep.join(filter(None, [str(root), os.environ.get("PYTHONPATH")]))
    arguments = [sys.executable, root / ONE_JOB, command, json.dumps(options), *paths]
    return json.loads(subprocess.check_output(arguments, env=os.environ | {"PYTHONPATH": search}))


def job(command, *paths, **options):
    """Return the quickest of three runs, which are timed after imports."""
    return min(one_run(ROOT, command, paths, options) for _ in range(3))


def checked_out(commit, scratch):
    """Return a copy of an earlier commit, whose own script times its jobs as ours does."""
    root = scratch / commit
    root.mkdir()
    archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    subprocess.run(["tar", "x"], input=archive, cwd=root, check=True)
    script = root / ONE_JOB
    script.write_text(script.read_text().replace("perf_counter", "process_time"))
    return root


def in_turn(*runs, rounds=3):
    """Return the quickest of each run. They take turns, so as to meet the same load."""
    return map(min, zip(*([one_run(*run) for run in runs] for _ in range(rounds))))


def beside(root, command, *paths):
    """Return our quickest run and that of another tree."""
    return in_turn(*((tree, command, paths, {}) for tree in (ROOT, root)))


def save(path, nodes, weights=(), inputs=("x",), outputs=(), functions=()):
    given = [helper.make_tensor_value_info(name, 1, ["N", 16]) for name in inputs]
    made = [helper.make_tensor_value_info(name, 1, None) for name in outputs or nodes[-1].output]
    graph = helper.make_graph(nodes, "g", given, made, weights)
    onnx.save(helper.make_model(graph, opset_imports=OPSETS, functions=functions), path)
    return path


def network(path, size, edited=False):
    """Residual blocks, with activations picked at random so that little folds."""
    pick, nodes, weights, last = random.Random(0), [], [], "x"
    for i in range(size // 4):
        first, second = pick.choices(["Relu", "Tanh", "Sigmoid", "Erf"], k=2)
        nodes += [
            helper.make_node("MatMul", [last, f"w{i}"], [f"a{i}"]),
            helper.make_node("Abs" if edited and i == size // 8 else first, [f"a{i}"], [f"b{i}"]),
            helper.make_node("Add", [last, f"b{i}"], [f"c{i}"]),
            helper.make_node(second, [f"c{i}"], [last := f"d{i}"]),
        ]
        weights.append(absent_weight(f"w{i}", [16, 16]))
    return save(path, nodes, weights)


def dilated(path, size):
    """Each step shortens a symbolic length, as WaveNet does."""
    ends = [helper.make_tensor(f"k{k}", 7, [1], [k]) for k in (1, 2, 4, 8, 2**62)]
    nodes = [helper.make_node("Transpose", ["x"], ["t"])]
    nodes.append(helper.make_node("Unsqueeze", ["t", "k1"], [last := "u"]))
    for i in range(size // 3):
        gap = 2 ** (i % 4)
        nodes += [
            helper.make_node("Conv", [last, "w"], [f"a{i}"], dilations=[gap]),
            helper.make_node("Slice", [last, f"k{gap}", f"k{2**62}", "k2"], [f"b{i}"]),
            helper.make_node("Add", [f"a{i}", f"b{i}"], [last := f"c{i}"]),
        ]
    return save(path, nodes, [*ends, absent_weight("w", [1, 1, 2])])


def forest(path, trees, splits=255):
    pick, ids = random.Random(0), range(2 * splits + 1)
    leaves = ids[splits:]
    node = helper.make_node(
        "TreeEnsembleRegressor",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=1,
        nodes_treeids=[tree for tree in range(trees) for _ in ids],
        nodes_nodeids=[*ids] * trees,
        nodes_featureids=pick.choices(range(16), k=len(ids) * trees),
        nodes_modes=["BRANCH_LEQ" if i < splits else "LEAF" for i in ids] * trees,
        nodes_values=[pick.random() for _ in range(len(ids) * trees)],
        nodes_truenodeids=[2 * i + 1 if i < splits else 0 for i in ids] * trees,
        nodes_falsenodeids=[2 * i + 2 if i < splits else 0 for i in ids] * trees,
        target_treeids=[tree for tree in range(trees) for _ in leaves],
        target_nodeids=[*leaves] * trees,
        target_ids=[0] * len(leaves) * trees,
        target_weights=[pick.random() for _ in range(len(leaves) * trees)],
    )
    return save(path, [node])


def many_functions(path, size):
    pick = random.Random(0)
    functions, nodes, last = [], [], "x"
    for i in range(size):
        body = list(map(helper.make_node, pick.choices(["Relu", "Tanh", "Erf"], k=2), "ab", "bc"))
        functions.append(helper.make_function("local", f"F{i}", ["a"], ["c"], body, OPSETS[:1]))
        nodes.append(helper.make_node(f"F{i}", [last], [last := f"v{i}"], domain="local"))
    return save(path, nodes, functions=functions)


def wide_concat(path, size):
    nodes = [helper.make_node("Relu", ["x"], [f"v{i}"]) for i in range(size)]
    nodes.append(helper.make_node("Concat", [node.output[0] for node in nodes], ["y"], axis=1))
    return save(path, nodes)


def many_inputs(path, size):
    names = [f"x{i}" for i in range(size)]
    return save(path, [helper.make_node("Concat", names, ["y"], axis=1)], inputs=names)


def many_outputs(path, size):
    nodes = [helper.make_node("Relu", ["x"], [f"y{i}"]) for i in range(size)]
    return save(path, nodes, outputs=[node.output[0] for node in nodes])


def running_sum(path, size):
    nodes, last = [], "x"
    for i in range(size):
        nodes.append(helper.make_node("Relu", ["x"], [f"a{i}"]))
        nodes.append(helper.make_node("Add", [last, f"a{i}"], [last := f"s{i}"]))
    return save(path, nodes)


WIDE = (
    (many_functions, 2_000, {}),
    (wide_concat, 20_000, {}),
    (many_inputs, 20_000, {}),
    (many_outputs, 20_000, {}),
    (running_sum, 2_000, {"hide": "Add"}),
)


def _tenfold(name, size, paths, commands, options):
    """Yield the ratios of a model to one a tenth of its size. Each of the two has its options."""
    for command in commands:
        runs = ((ROOT, command, [path], own) for path, own in zip(paths, options))
        (large, _), (small, _) = in_turn(*runs, rounds=5)
        yield ratio(
            f"{name}, {size:,} / {size // 10:,}, {command}", large, small, "s", "at most 12"
        )


def growth(scratch, models):
    views = "dot", "text", "summary"
    for make, size, options in WIDE:
        paths = [make(scratch / f"{make.__name__}{n}.onnx", n) for n in (size, size // 10)]
        yield from _tenfold(make.__name__, size, paths, views, [options] * 2)
    sizes = 2_000, 200
    for wiring in wirings.WIRINGS:
        paths = [wirings.save(wiring, size, scratch) for size in sizes]
        yield from _tenfold(wiring.__name__, sizes[0], paths, views, [{}] * 2)
    sizes = 600, 60
    paths = [wirings.save(wirings.modules, size, scratch) for size in sizes]
    for name, options in wirings.OPTIONS.items():
        yield from _tenfold(name, sizes[0], paths, ["dot"], [options(range(n)) for n in sizes])


def earlier(scratch, models):
    """Commit ee0adb9 needs the package onnx-shape-inference."""
    ours, old = beside(checked_out("02b36e8", scratch), "dot", network(scratch / "n.onnx", 100_000))
    for unit, top, bottom in zip(("s", "MB"), ours, old):
        yield ratio("figure of 100,000 nodes / at 02b36e8", top, bottom, unit, "at most 0.5")
    pair = [forest(scratch / f"{splits}.onnx", 1000, splits) for splits in (255, 127)]
    (ours, _), (old, _) = beside(checked_out("ee0adb9", scratch), "diff", *pair)
    yield ratio("diff of 1,000 trees / at ee0adb9", ours, old, "s", "at most 1")


def scaling(scratch, models):
    nets = [
        [network(scratch / f"{n}{e}.onnx", n, e) for e in (False, True)] for n in (100_000, 10_000)
    ]
    forests = [[forest(scratch / f"{n}{s}.onnx", n, s) for s in (255, 127)] for n in (1000, 100)]
    jobs = [
        ("100,000 / 10,000 nodes", nets, command, {})
        for command in ("dot", "text", "summary", "diff")
    ]
    stacks = [[dilated(scratch / f"dilated{n}.onnx", n)] for n in (2400, 240)]
    jobs.append(("2,400 / 240 dilated nodes", stacks, "summary", {}))
    trees = [("tree", {"view": "figure"}), ("tree", {}), ("summary", {}), ("diff", {})]
    jobs += [("1,000 / 100 trees", forests, command, options) for command, options in trees]
    for label, pairs, command, options in jobs:
        runs = ((ROOT, command, pair[: 1 + (command == "diff")], options) for pair in pairs)
        large, small = in_turn(*runs)
        for unit, top, bottom in zip(("s", "MB"), large, small):
            yield ratio(f"{label}, {options.get('view', command)}", top, bottom, unit, "at most 12")


def diffs(scratch, models):
    """The diff reads two models, pairs their nodes and draws both."""
    pair = [network(scratch / f"pair{edited}.onnx", 10_000, edited) for edited in (False, True)]
    (both, _), (one, _) = job("diff", *pair), job("dot", pair[0], layers="no")
    yield ratio("diff of 10,000 nodes / figure of one side", both, one, "s", "at most 3")


def figures(scratch, models):
    for path in models:
        (figure, _), (text, _) = job("dot", path), job("text", path, max_lines="all")
        yield f"{path.stem}: figure {figure:.2f} s, text {text:.2f} s, reading included"


def weights(scratch, models):
    nodes = [
        helper.make_node("Gather", [f"w{i}", f"v{i - 1}" if i else "x"], [f"v{i}"])
        for i in range(18)
    ]
    dims = [25_000, 1000]
    light = save(scratch / "light.onnx", nodes, [absent_weight(f"w{i}", dims) for i in range(18)])
    heavy = save(scratch / "heavy.onnx", nodes)
    with heavy.open("ab") as file:  # protobuf merges messages that follow each other
        for i in range(18):
            weight = onnx.TensorProto(name=f"w{i}", data_type=1, dims=dims, raw_data=bytes(10**8))
            file.write(
                onnx.ModelProto(graph=onnx.GraphProto(initializer=[weight])).SerializeToString()
            )
    commands = [("-m", "sphinx_onnx", "dot", path) for path in (heavy, light)]
    runs = ((seconds(*command, repeats=5), megabytes(*command)) for command in commands)
    for unit, top, bottom in zip(("s", "MB"), *runs):
        yield ratio("1.8 GB / its weightless twin", top, bottom, unit, "at most 1.2")
