"""A name is a claim: the layer that our facts describe gives the file's result in onnxruntime."""

import importlib
import itertools
import pkgutil

import claims
import numpy as np
import onnx
import pytest
from claims import attending
from claims.builder import CASES, Builder
from onnx import numpy_helper
from truth import assert_true

from sphinx_onnx import draw, summarize
from sphinx_onnx.layers.catalogue import KINDS

for module in pkgutil.iter_modules(claims.__path__, "claims."):  # each adds its cases
    importlib.import_module(module.name)

SEEDS, SEEDS_OF_A_MISS = range(24), range(6)
MISSES = [(name, miss) for name, (_, _, misses) in CASES.items() for miss in misses]


def claimed(model, kind, result):
    """Return the facts of the layer of this kind that ends in a value."""
    (last,) = (str(k) for k, node in enumerate(model.graph.node) if result in node.output)
    layers = summarize(model, sections="layers").data["layers"]
    return next((x for x in layers if x["kind"] == kind and last in x["nodes"]), None)


def spelt(name, seed, miss=None):
    kind, spell, _ = CASES[name]
    g = Builder(seed, miss)
    layer = spell(g)
    return g, layer, claimed(g.model(g.final or layer.result), kind, layer.result)


def test_every_kind_has_spellings_and_near_misses():
    assert {kind for kind, _, misses in CASES.values() if misses} >= {kind.name for kind in KINDS}


@pytest.mark.parametrize("name", CASES)
def test_the_claimed_layer_gives_the_same_result(name):
    for seed in SEEDS:
        g, layer, facts = spelt(name, seed)
        assert facts, seed
        found, expected = g.run(layer.rebuild(facts), layer.result)
        assert found.shape == expected.shape, (seed, facts)
        assert np.allclose(found, expected, 2e-3, 2e-3), (seed, facts)


@pytest.mark.parametrize(("name", "miss"), MISSES)
def test_a_near_miss_is_not_named(name, miss):
    for seed in SEEDS_OF_A_MISS:
        g, layer, facts = spelt(name, seed, miss)
        g.run(layer.result)
        assert facts is None, seed


@pytest.mark.parametrize(
    "name", [name for name in CASES if CASES[name][0] in ("norm", "activation", "attention")]
)
def test_sixteen_bits_change_no_name(name):
    for seed in SEEDS_OF_A_MISS:
        g, layer, facts = spelt(name, seed)
        model = g.model(layer.result)
        for stored in model.graph.initializer:
            if stored.data_type == onnx.TensorProto.FLOAT:
                half = numpy_helper.to_array(stored).clip(-6e4, 6e4).astype(np.float16)
                stored.CopyFrom(numpy_helper.from_array(half, stored.name))
        for port in model.graph.input:
            port.type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
        found = claimed(model, facts["kind"], layer.result)
        words = ("type", "heads", "causal", "window", "position_bias")
        assert [found.get(word) for word in words] == [facts.get(word) for word in words], seed


def cast_like_the_data(model):
    """Cast each float scalar to the type of its reader's data, as PyTorch does unoptimised."""
    graph, nodes = model.graph, []
    scalars = {t.name for t in graph.initializer if t.data_type == t.FLOAT and not t.dims}
    data = {port.name for port in graph.input}
    for node in graph.node:
        lender = next((name for name in node.input if name in data), None)
        if lender and node.op_type != "Shape":
            data.update(node.output)
        if lender and node.op_type in ("Add", "Sub", "Mul", "Div", "Pow", "Clip", "Max", "Min"):
            for slot in [k for k, name in enumerate(node.input) if name in scalars]:
                cast = f"cast{len(nodes)}"
                nodes.append(onnx.helper.make_node("CastLike", [node.input[slot], lender], [cast]))
                node.input[slot] = cast
        nodes.append(node)
    graph.CopyFrom(onnx.helper.make_graph(nodes, "g", graph.input, graph.output, graph.initializer))
    return model


@pytest.mark.parametrize("name", CASES)
def test_a_constant_that_is_cast_like_the_data_changes_no_fact(name):
    for seed in range(3):
        g, layer, facts = spelt(name, seed)
        model = cast_like_the_data(g.model(g.final or layer.result))
        found = claimed(model, facts["kind"], layer.result)
        assert found and found | {"nodes": None} == facts | {"nodes": None}, seed
    assert_true(draw(model, layers="yes"), model)


class SplitsIntoSequences(Builder):
    """Spells each split as PyTorch does unoptimised."""

    def Split(self, x, axis, num_outputs, outputs):
        length = self.Div(self.Gather(self.Shape(x), axis), num_outputs)
        pieces = self.SplitToSequence(x, length, axis=axis)
        return [self.SequenceAt(pieces, k) for k in range(outputs)]


@pytest.mark.parametrize("name", ["gated_mlp", "gate", "modulation", "lstm_cells", "gru_cells"])
def test_a_split_into_a_sequence_changes_no_fact(name):
    kind, spell, misses = CASES[name]
    split = 0
    for seed, miss in itertools.product(range(8), [None, *misses]):
        g = SplitsIntoSequences(seed, miss)
        layer = spell(g)
        model, facts = g.model(g.final or layer.result), spelt(name, seed, miss)[2]
        split += any(node.op_type == "SplitToSequence" for node in model.graph.node)
        found = claimed(model, kind, layer.result)
        assert (found and found | {"nodes": None}) == (facts and facts | {"nodes": None}), seed
        if not miss:
            assert_true(draw(model, layers="yes"), model)
    assert split


def moved_by_each_token(g, result):
    """Return, for each query and key, whether changing that key's token moves that output."""
    (usual,), columns = g.run(result), []
    for token in range(attending.LENGTH):
        changed = g.feed["x0"].copy()
        changed[:, token] += 1
        columns.append((g.run(result, x0=changed)[0] != usual).any((0, 2)))
    return np.array(columns).T


@pytest.mark.parametrize(("reach", "seed"), list(itertools.product(attending.REACHES, range(4))))
def test_causal_and_window_say_which_tokens_move_an_output(reach, seed):
    g = Builder(seed)
    result = attending.attention(g, [reach], may_cross=False).result
    facts = claimed(g.model(result), "attention", result)
    moved = moved_by_each_token(g, result)
    assert bool(facts["causal"]) == (not moved[attending.BACK < 0].any())
    is_local = not (moved[0, -1] or moved[-1, 0]) and moved[attending.BACK > 0].any()
    assert facts["window"] == (moved.sum(1).max() if is_local else None)


@pytest.mark.parametrize("seed", range(8))
def test_a_window_may_be_longer_than_any_sample(seed):
    g = Builder(seed)
    x = g.sequence(names=("batch", "length"))
    y, _ = attending.with_scores(g, x, lambda s: attending.masked(g, s, x, (4095, 0), False))
    assert claimed(g.model(y), "attention", y)["window"] == 4096


@pytest.mark.parametrize("seen", [attending.BACK >= 0, np.abs(attending.BACK) <= 2])
@pytest.mark.parametrize(
    "opens",
    [
        lambda g, ids: g.Not(g.Cast(ids, to=9)),
        lambda g, ids: g.Equal(ids, 50),
        lambda g, ids: g.Less(np.arange(attending.LENGTH), g.ReduceMax(ids)),
    ],
)
def test_a_mask_that_an_input_can_open_has_no_name(seen, opens):
    """All queries see a prefix, or the tokens of an image."""
    g = Builder(0)
    x, ids = (
        g.sequence(length=attending.LENGTH),
        g.input(2, 1, 1, 12, values=np.ones((2, 1, 1, 12), np.int64)),
    )
    mask = g.Or(seen, opens(g, ids))
    y, _ = attending.with_scores(g, x, lambda scores: g.Where(mask, scores, -1e9))
    facts = claimed(g.model(y), "attention", y)
    assert (facts["causal"], facts["window"]) == (None, None)


@pytest.mark.parametrize("dtype", [bool, np.float32])
def test_a_long_stored_mask_is_read_from_a_file(dtype, tmp_path):
    g = Builder(0)
    seen = np.tri(300, dtype=bool) & ~np.tri(300, k=-256, dtype=bool)

    def hide(scores):
        return g.Where(seen, scores, -1e9) if dtype is bool else g.Add(scores, ~seen * -1e9)

    y, _ = attending.with_scores(g, g.sequence(length=300), hide)
    onnx.save(g.model(y), tmp_path / "m.onnx")
    layers = [x for x in summarize(tmp_path / "m.onnx").data["layers"] if x["kind"] == "attention"]
    assert [(x["causal"], x["window"]) for x in layers] == [(True, 256)]
