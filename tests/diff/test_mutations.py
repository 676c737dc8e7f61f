"""A change that onnxruntime notices is told, whatever else was done to the model."""

import copy
import functools
import itertools
import random
import re

import numpy as np
import onnx
import onnxruntime
import pytest
from claims import attending
from claims.builder import Builder
from models import CNN, shown, with_weights
from onnx import helper, numpy_helper

from sphinx_onnx import compare


def encoder(g):
    x = g.sequence(length=attending.LENGTH)
    for _ in range(3):
        hiding = np.where(attending.BACK < 0, -1e4, 0)
        x = g.Add(x, attending.with_scores(g, x, lambda s, h=hiding: g.Add(g.Mul(s, 0.5), h))[0])
        centred = g.Sub(x, g.ReduceMean(x, [-1]))
        deviation = g.Sqrt(g.Add(g.ReduceMean(g.Pow(centred, 2.0), [-1]), 0.01))
        x = g.Add(g.Mul(g.Div(centred, deviation), g.weight(8)), g.weight(8))
        hidden = g.Add(g.MatMul(x, g.weight(8, 48)), g.weight(48))
        hidden = g.Mul(g.Mul(hidden, g.Add(g.Erf(g.Div(hidden, 2**0.5)), 1.0)), 0.5)
        x = g.Add(x, g.MatMul(hidden, g.weight(48, 8) / 4))
    return x


def residual_net(g, blocks=4):
    x = g.image(channels=8)
    for _ in range(blocks):
        y = x
        for _ in range(2):
            y = g.Conv(y, g.weight(8, 8, 3, 3) / 4, pads=[1] * 4)
            y = g.Relu(g.BatchNormalization(y, *g.weight(3, 8), g.weight(8) ** 2 + 1))
        x = g.Add(x, y)
    return x


@functools.cache
def original(name):
    if name == "cnn":
        return with_weights(CNN), {"image": Builder(0).weight(1, 3, 224, 224)}
    g = Builder(0)
    model = g.model({"encoder": encoder, "residual": residual_net}[name](g))
    del model.opset_import[1:]
    return onnx.shape_inference.infer_shapes(model), g.feed


def session(model, level=onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL, saved=""):
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level, settings.optimized_model_filepath = level, str(saved)
    settings.log_severity_level, settings.intra_op_num_threads = 4, 1
    return onnxruntime.InferenceSession(model.SerializeToString(), settings)


def optimised(model, folder):
    session(model, onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED, folder / "o.onnx")
    return onnx.load(folder / "o.onnx")


def halved(model, _):
    model = copy.deepcopy(model)
    for stored in model.graph.initializer:
        if stored.data_type == onnx.TensorProto.FLOAT:
            half = numpy_helper.to_array(stored).clip(-6e4, 6e4).astype(np.float16)
            stored.CopyFrom(numpy_helper.from_array(half, stored.name))
    for port in (*model.graph.input, *model.graph.output):
        port.type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    del model.graph.value_info[:]
    return model


def _one_number(graph, chance):
    stored = chance.choice([t for t in graph.initializer if t.data_type == onnx.TensorProto.FLOAT])
    values = numpy_helper.to_array(stored).copy()
    values.flat[chance.randrange(values.size)] += 0.75
    stored.CopyFrom(numpy_helper.from_array(values, stored.name))


def _swapped_weights(graph, chance):
    first = chance.choice(graph.initializer)
    second = chance.choice([t for t in graph.initializer if t.dims == first.dims])
    first.name, second.name = second.name, first.name


def _other_source(graph, chance):
    place = chance.randrange(2, len(graph.node))
    source = chance.choice(graph.node[max(0, place - 6) : place])
    graph.node[place].input[0] = source.output[0]


def _other_operator(graph, chance):
    others = {"Add": "Sub", "Mul": "Div", "Relu": "Tanh", "Sqrt": "Abs", "Erf": "Tanh"}
    node = chance.choice([node for node in graph.node if node.op_type in others])
    node.op_type = others[node.op_type]


def _other_setting(graph, chance):
    settings = {
        "Conv": ("pads", [0, 0, 2, 2]),
        "Softmax": ("axis", 2),
        "BatchNormalization": ("epsilon", 0.5),
    }
    node = chance.choice([node for node in graph.node if node.op_type in settings])
    name, value = settings[node.op_type]
    kept = [each for each in node.attribute if each.name != name]
    del node.attribute[:]
    node.attribute.extend([*kept, helper.make_attribute(name, value)])


def _skipped_node(graph, chance):
    node = chance.choice(graph.node[1:-1])
    for reader in graph.node:
        reader.input[:] = [
            node.input[0] if name == node.output[0] else name for name in reader.input
        ]
    graph.node.remove(node)


MUTATIONS = [
    _one_number,
    _swapped_weights,
    _other_source,
    _other_operator,
    _other_setting,
    _skipped_node,
]


def mutants(name, count):
    """Yield models that run, and give other results."""
    model, feed = original(name)
    (usual,) = session(model).run(None, feed)
    for seed in range(count):
        mutant = copy.deepcopy(model)
        del mutant.graph.value_info[:]
        MUTATIONS[seed % len(MUTATIONS)](mutant.graph, random.Random(seed))
        try:
            (found,) = session(mutant).run(None, feed)
        except Exception:  # onnxruntime has no base class for its errors
            continue
        if found.shape != usual.shape or not np.allclose(found, usual, 1e-3, 1e-3):
            yield seed, mutant


def told(before, after):
    """Return the summary's and the figure's lines, without those that count nodes or bytes."""
    found = compare(before, after, view="summary")
    counting = re.compile(r"weight bytes|parameters|unused|\d+ (added|removed|changed|constant)")
    lines = found.text.splitlines()[2:], shown(found.figure).splitlines()
    return [set(itertools.filterfalse(counting.match, each)) for each in lines]


@pytest.mark.parametrize("sweep", [lambda model, _: model, halved, optimised])
@pytest.mark.parametrize(("name", "count"), [("encoder", 18), ("residual", 12), ("cnn", 6)])
def test_a_mutation_is_told(name, count, sweep, tmp_path):
    model, feed = original(name)
    plain, tried = told(model, sweep(model, tmp_path)), 0
    alarms = [x for x in plain[0] if "changed (" in x or "other values" in x or "not checked" in x]
    # onnxruntime 1.23 loses an epsilon as it fuses a norm, and then its results differ.
    assert all("epsilon" in alarm for alarm in alarms), alarms
    if sweep is optimised:
        old, new = (session(m).run(None, feed)[0] for m in (model, sweep(model, tmp_path)))
        assert bool(alarms) != np.allclose(old, new, atol=2e-4), alarms
    else:
        assert not alarms
    for seed, mutant in mutants(name, count):
        tried += 1
        summary, figure = told(model, sweep(mutant, tmp_path))
        assert summary - plain[0], seed
        assert figure - plain[1], seed
    assert tried >= count // 3


def _renamed(graph):
    old = graph.input[0].name
    graph.input[0].name = "other"
    for node in graph.node:
        node.input[:] = ["other" if name == old else name for name in node.input]


def _narrowed(graph):
    graph.input[0].type.tensor_type.shape.dim[0].dim_value = 5


def _demanding(graph):
    graph.node.append(helper.make_node("Identity", ["more"], ["same"]))
    graph.input.append(helper.make_tensor_value_info("more", onnx.TensorProto.FLOAT, [1]))
    graph.output.append(helper.make_tensor_value_info("same", onnx.TensorProto.FLOAT, [1]))


@pytest.mark.parametrize("change", [_renamed, _narrowed, _demanding, None])
@pytest.mark.parametrize("name", ["encoder", "residual", "cnn"])
def test_a_model_that_refuses_the_old_feed_is_breaking(name, change):
    model, feed = original(name)
    other = copy.deepcopy(model) if change else halved(model, None)
    del other.graph.value_info[:]
    other.graph.output[0].type.tensor_type.ClearField("shape")
    if change:
        change(other.graph)
    with pytest.raises(Exception, match=r"(?i)input|feed"):
        session(other).run(None, feed)
    found = compare(model, other)
    assert found.breaking
    assert "can break callers" in shown(found.figure)


def disguised(model, chance, keeps_weights):
    """Rename and reorder all nodes. Each product's doc string still says which it is."""
    model = copy.deepcopy(model)
    nodes = chance.sample([copy.deepcopy(node) for node in model.graph.node], len(model.graph.node))
    ports = {port.name for port in (*model.graph.input, *model.graph.output)} | {""}
    for node in nodes:
        for names in (node.input, node.output):
            names[:] = [name if name in ports else f"{name}'" for name in names]
        node.name = ""
    for stored in model.graph.initializer:
        stored.name += "'"
        if (
            not keeps_weights
            and len(stored.dims) > 1
            and stored.data_type == onnx.TensorProto.FLOAT
        ):
            stored.ClearField("raw_data")
            stored.data_location = onnx.TensorProto.EXTERNAL
    del model.graph.node[:], model.graph.value_info[:]
    model.graph.node.extend(nodes)
    return model


def convolutions(model):
    """List the places of the convolutions, each after those that it depends on."""
    stored, depth = {t.name for t in model.graph.initializer}, {}
    makers = {name: node for node in model.graph.node for name in node.output}

    def level(name):
        if name in makers and name not in depth:
            node = makers[name]
            depth[name] = max(map(level, node.input), default=0) + node.op_type.endswith("Conv")
        return depth.get(name, 0)

    found = (
        (level(node.output[0]), str(place))
        for place, node in enumerate(model.graph.node)
        if node.op_type.endswith("Conv") and stored.intersection(node.input)
    )
    return [place for _, place in sorted(found)]


@pytest.mark.parametrize("seed", range(6))
def test_no_convolution_is_paired_with_another(seed, tmp_path):
    g, chance = Builder(seed), random.Random(seed)
    model = g.model(residual_net(g, chance.randrange(8, 20)))
    twin = disguised(optimised(model, tmp_path), chance, keeps_weights=seed % 2)
    found, right = (
        compare(model, twin),
        dict(zip(convolutions(model), convolutions(twin), strict=True)),
    )
    assert not right.keys() & set(found.removed)
    assert {old: new for old, new in found.changed if old in right}.items() <= right.items()
    assert len(right.keys() & dict(found.changed)) >= len(right) - 1


@pytest.mark.parametrize("seed", range(4))
def test_no_product_is_paired_with_another(seed, tmp_path):
    """Each matrix is a little off, so that each pair is listed. Its first number tells it."""
    model = original("encoder")[0]
    twin = optimised(model, tmp_path)
    for stored in (t for t in twin.graph.initializer if len(t.dims) == 2 and t.data_type == 1):
        values = numpy_helper.to_array(stored).copy()
        values[-1, -1] += 1
        stored.CopyFrom(numpy_helper.from_array(values, stored.name))
    twin = disguised(twin, random.Random(seed), keeps_weights=True)

    def marks(model):
        firsts = {
            t.name: numpy_helper.to_array(t).flat[0]
            for t in model.graph.initializer
            if len(t.dims) == 2
        }
        nodes = enumerate(model.graph.node)
        return {
            str(k): firsts[n.input[1]]
            for k, n in nodes
            if n.op_type in ("MatMul", "Gemm", "FusedMatMul") and n.input[1] in firsts
        }

    olds, news = marks(model), marks(twin)
    pairs = [(old, new) for old, new in compare(model, twin).changed if old in olds]
    assert len(pairs) == len(olds)
    assert all(olds[old] == news[new] for old, new in pairs)
