"""Folding alone: the tree of blocks of a graph, and what each pass leaves of it."""

import graphlib
import itertools
import random
import sys

import networks
import pytest
from claims.builder import Builder
from hypothesis import given
from hypothesis import strategies as st
from models import random_models, stack
from networks import classified, conv, conv_relu, finished, named_input
from sizing import inferred

from sphinx_onnx.folding.hierarchy import Hierarchy
from sphinx_onnx.folding.layered import Layered, in_layers
from sphinx_onnx.options import parse_options
from sphinx_onnx.selection.part import choose_part

# What Hierarchy calls with a list of blocks, to get another list of the same nodes.
PASSES = ("with_groups", "fold_repeats", "group_spans")


def folded(model, layers=True, fold=True, focus=(), **options):
    """Return the outermost blocks. Check what goes into each pass and what comes out."""
    part = choose_part(inferred(model), parse_options("dot", options))
    layered = in_layers(part) if layers else Layered(part)

    def checked(run):
        def run_and_check(blocks, *arguments, **keywords):
            nodes = nodes_in(blocks)
            assert_partition(blocks, nodes, layered.part, f"before {run.__name__}")
            result = run(blocks, *arguments, **keywords)
            assert_partition(result, nodes, layered.part, f"after {run.__name__}")
            return result

        return run_and_check

    module = sys.modules[Hierarchy.__module__]
    with pytest.MonkeyPatch.context() as patch:
        for name in PASSES:
            patch.setattr(module, name, checked(getattr(module, name)))
        root = Hierarchy(layered, fold, {}, frozenset(focus)).root
    assert_partition([root], layered.part.shown, layered.part, "at the end")
    assert all(block.children for block in root.walk() if block.kind != "op" and block.nodes)
    return root.children


def nodes_in(blocks):
    return [node for block in blocks for node in block.nodes]


def assert_partition(blocks, nodes, part, when):
    """Each node is in one block, the blocks form no cycle, and so it is inside each of them."""
    assert sorted(nodes_in(blocks)) == sorted(set(nodes)), when
    owner = {node: number for number, block in enumerate(blocks) for node in block.nodes}
    order = graphlib.TopologicalSorter()
    for node, number in owner.items():
        sources = {owner.get(link.source, number) for link in part.links[node]}
        order.add(number, *sources - {number})
    order.prepare()
    for block in blocks:
        if block.kind == "repeat":
            assert sorted(node for each in block.rounds for node in each) == sorted(block.nodes)
            assert len(block.rounds) > 1
            assert len({len(each) for each in block.rounds}) == 1
        if block.children:
            inside = block.rounds[0] if block.kind == "repeat" else block.nodes
            assert_partition(block.children, inside, part, when)


def sketch(blocks):
    """Return the structure as text. `1 3×dense[4]` is one box, then three dense layers of four."""
    words = []
    for is_single, run in itertools.groupby(blocks, lambda block: block.kind == "op"):
        if is_single:
            words.append(str(len(list(run))))
            continue
        for block in run:
            count = f"{len(block.rounds)}×" if block.kind == "repeat" else ""
            words.append(f"{count}{block.role or block.kind}[{sketch(block.children)}]")
    return " ".join(words)


def random_network(pick):
    """Convolutional blocks of every kind, with skips and scopes that may cut across them."""
    g = Builder(0)
    seen = [conv_relu(g, named_input(g, "image", 1, 3, 8, 8), 3, 4)]

    def joined(*branches):
        return conv(g, g.Concat(*branches, axis=1), 4 * len(branches), 4, 1)

    def bottleneck(x):
        return conv(g, conv_relu(g, x, 4, 2, 1), 2, 4)

    blocks = [
        bottleneck,
        lambda x: conv_relu(g, x, 4, 4),
        lambda x: g.Relu(g.Add(x, bottleneck(x))),
        lambda x: g.Add(x, conv(g, g.Add(x, bottleneck(x)), 4, 4)),
        lambda x: joined(x, bottleneck(x)),
        lambda x: joined(conv_relu(g, x, 4, 4, 1), bottleneck(x)),
        lambda x: joined(x, pick.choice(seen)),
        lambda x: g.Add(conv(g, x, 4, 4), pick.choice(seen)),
        lambda x: g.Mul(g.Tanh(g.Neg(x)), g.Sigmoid(pick.choice(seen))),
    ]
    strays = pick.choice([None, 0, 0.2])  # the share of nodes that are in another block's scope
    for stage in range(pick.randint(2, 6)):
        block = pick.choice(blocks)
        for number in range(pick.randint(1, 4)):
            first = len(g.nodes)
            seen.append(block(seen[-1]))
            for node in () if strays is None else g.nodes[first:]:
                owner = pick.randrange(6) if pick.random() < strays else stage
                node.name = f"/stage{owner}/blocks.{number}/{node.output[0]}"
    return finished(g, y=seen[-1], side=g.Abs(pick.choice(seen)))


SETTINGS = st.fixed_dictionaries(
    {"layers": st.sampled_from([True, True, False]), "fold": st.sampled_from([True, True, False])},
    optional={
        "focus": st.sets(st.integers(0, 20), max_size=3),
        "groups": st.sampled_from(["G = index:1 .. 5", "G = index:2 .. 12\nH = index:4 .. 6"]),
    },
)


@given(random_models(), SETTINGS)
def test_each_pass_keeps_a_partition_of_a_random_graph(model, settings):
    folded(model, **settings)


@given(st.integers(0, 2**32).map(random.Random).map(random_network), SETTINGS)
def test_each_pass_keeps_a_partition_of_a_random_network(model, settings):
    folded(model, **settings)


def unequal_convolutions():
    """Four, six and eight convolutions at three resolutions, with no run that repeats."""
    g = Builder(0)
    x, channels = named_input(g, "image", 1, 3, 32, 32), 3
    for kernels in ((3, 1, 5, 7), (5, 3, 1, 9, 7, 1), (7, 9, 5, 1, 3, 5, 9, 3)):
        for number, kernel in enumerate(kernels):
            x = conv_relu(g, x, channels, channels := channels + 1, kernel, 1 if number else 2)
    return classified(g, x, channels)


def inverted_residuals():
    """As in MobileNetV2, the block that changes the size has the same layers but no shortcut."""
    g = Builder(0)
    x, channels = conv_relu(g, named_input(g, "image", 1, 3, 32, 32), 3, 4), 4
    for width in (6, 8):
        for stride in (2, 1, 1):
            branch = conv(g, conv_relu(g, x, channels, 12, 1), 12, width, 3, stride)
            x, channels = branch if stride == 2 else g.Add(x, branch), width
    return classified(g, x, channels)


@pytest.mark.parametrize(
    ("network", "expected"),
    [
        (networks.inception, "1 2×branches[8] 1 3×branches[8] 2"),
        (networks.densenet, "1 3×dense[4] 3 4×dense[4] 3"),
        (networks.encoder_decoder, "1 2×transformer[6] 1 3×transformer[9] 1"),
        (inverted_residuals, "1 stage[block[2] 2×residual[3]] stage[block[2] 2×residual[3]] 2"),
        (unequal_convolutions, "span[4] span[6] span[8] 2"),
    ],
    ids=["inception", "densenet", "transformer", "plain", "resolutions"],
)
def test_blocks_are_found_with_no_names(network, expected):
    assert sketch(folded(network())) == expected


def test_modules_that_feed_each_other_are_split():
    model = stack(2)
    for node, scope in zip(model.graph.node, "aabbaa"):
        node.name = f"/{scope}/{node.output[0]}"
    assert [(block.path, block.nodes) for block in folded(model, layers=False)] == [
        (("a",), [0, 1]),
        (("b",), [2, 3]),
        (("a",), [4, 5]),
    ]


def test_a_mask_that_all_layers_read_is_taken_out_of_the_first():
    """An exporter files a node under the module that first needed it."""
    g = Builder(0)
    x, mask = named_input(g, "x", 2, 4), g.Neg(named_input(g, "mask", 2, 4))
    for number in range(4):
        x = g.Tanh(g.Sub(g.MatMul(x, g.weight(4, 4)), mask))
        for node in g.nodes:
            node.name = node.name or f"/layers.{number}/{node.op_type}"
    assert sketch(folded(finished(g, y=x), layers=False)) == "1 4×repeat[3]"
