"""What a closed block of layers is called, with and without names in the file."""

import itertools
import re

import numpy as np
import pytest
from claims.builder import Builder
from networks import conv, conv_relu, finished, named_input
from sizing import inferred

from sphinx_onnx import draw
from sphinx_onnx.folding.blocks import Block, nodes_of
from sphinx_onnx.folding.hierarchy import Hierarchy
from sphinx_onnx.folding.layered import in_layers
from sphinx_onnx.labels.block_words import block_words
from sphinx_onnx.options import parse_options
from sphinx_onnx.selection.part import choose_part


def bottleneck(g, x, width=8):
    return g.Add(x, conv(g, conv_relu(g, x, width, width), width, width))


def pool(g, x, side):
    return g.MaxPool(x, kernel_shape=[side] * 2, pads=[side // 2] * 4)


def doubled(g, x):
    return g.Resize(x, "", np.float32([1, 1, 2, 2]))


def c2f(g, x):
    halves = g.Split(conv_relu(g, x, 8, 16, 1), [8, 8], axis=1, outputs=2)
    first = bottleneck(g, halves[1])
    return conv_relu(g, g.Concat(*halves, first, bottleneck(g, first), axis=1), 32, 12, 1)


def sliced_c2f(g, x):
    wide = conv_relu(g, x, 8, 16, 1)
    halves = [g.Slice(wide, [start], [start + 8], [1]) for start in (0, 8)]
    return conv_relu(g, g.Concat(*halves, bottleneck(g, halves[1]), axis=1), 24, 12, 1)


def c3(g, x):
    long, short = bottleneck(g, conv_relu(g, x, 8, 8, 1)), conv_relu(g, x, 8, 8, 1)
    return conv_relu(g, g.Concat(long, short, axis=1), 16, 12, 1)


def spp(g, x):
    x = conv_relu(g, x, 8, 4, 1)
    return conv_relu(g, g.Concat(x, *(pool(g, x, side) for side in (3, 5, 7)), axis=1), 16, 12, 1)


def sppf(g, x):
    levels = itertools.accumulate((5, 5, 5), lambda y, side: pool(g, y, side), initial=x)
    return conv_relu(g, g.Concat(*levels, axis=1), 32, 12, 1)


def aspp(g, x):
    dilated = (g.Conv(x, g.weight(4, 8, 3, 3), pads=[n] * 4, dilations=[n] * 2) for n in (2, 4, 6))
    return conv_relu(g, g.Concat(conv(g, x, 8, 4, 1), *dilated, axis=1), 16, 12, 1)


def hifi_gan(g, x):
    """An exporter computes the first activation once for all three branches."""
    shared, ends = g.LeakyRelu(x), []
    for kernel in (3, 5, 7):
        first = g.Add(x, conv(g, shared, 8, 8, kernel))
        ends.append(g.Add(first, conv(g, g.LeakyRelu(first), 8, 8, kernel)))
    return g.Div(g.Add(g.Add(*ends[:2]), ends[2]), 3.0)


def frozen_norms(g, x):
    def normed(y):
        return g.Add(g.Mul(y, g.weight(1, 12, 1, 1)), g.weight(1, 12, 1, 1))

    branch = normed(conv(g, g.Relu(normed(conv(g, x, 8, 12, stride=2))), 12, 12))
    return g.Relu(g.Add(branch, normed(conv(g, x, 8, 12, 1, stride=2))))


def conditioned(g, x):
    time = g.Gemm(named_input(g, "time", 1, 4), g.weight(4, 8))
    shifted = g.Add(conv_relu(g, x, 8, 8), g.Reshape(time, [1, 8, 1, 1]))
    return g.Add(x, conv(g, shifted, 8, 8))


def separable(g, x):
    for kernel in (3, 3):
        spread = g.Conv(x, g.weight(8, 1, kernel, kernel), pads=[1] * 4, group=8)
        x = conv_relu(g, g.Relu(spread), 8, 8, 1)
    return x


def two_convolutions(g, x):
    return conv_relu(g, conv_relu(g, x, 8, 6, stride=2), 6, 12)


def stem(g, x):
    return g.MaxPool(conv_relu(g, x, 8, 4, 7, 2), kernel_shape=[2, 2], strides=[2, 2])


def up(g, x):
    return conv(g, doubled(g, x), 8, 4)


def after_a_skip(g, x):
    return conv(g, conv_relu(g, g.Concat(x, g.skip, axis=1), 16, 4), 4, 4)


def before_a_skip(g, x):
    return g.Concat(conv(g, conv_relu(g, x, 8, 4), 4, 4), g.skip, axis=1)


def one_axis(g, x):
    for _ in range(2):
        x = g.Relu(g.Conv(x, g.weight(8, 8, 1, 3), pads=[0, 1, 0, 1], strides=[1, 2]))
    return x


def heads(g, x):
    ends = (conv(g, conv_relu(g, x, 8, 8), 8, width, 1) for width in (4, 10))
    return g.Concat(*ends, axis=1)


def around(middle, is_named=False):
    """Return a model of some layers after two convolutions, of which one is a skip."""
    g = Builder(0)
    image = named_input(g, "image", 1, 3, 16, 16)
    g.skip, x = conv(g, image, 3, 8, 5), conv(g, image, 3, 8, 7)
    result = middle(g, x)
    for number, node in enumerate(g.nodes if is_named else ()):
        node.name = f"/model.{min(number, 2)}/{node.output[0]}"
    return finished(g, y=result, skip=g.skip)


def words(middle, is_named=False, **fields):
    """Return the words for what follows the first two layers: its one block, or a span of all."""
    layered = in_layers(
        choose_part(inferred(around(middle, is_named)), parse_options("dot", {})), 0
    )
    root = Hierarchy(layered, True, {}).root
    blocks = [block for block in root.children if min(block.nodes) > 1]
    whole = Block("span", nodes_of(blocks), children=blocks, **fields)
    title, details, _ = block_words(
        blocks[0] if blocks[0].kind == "scope" and not blocks[1:] and not fields else whole, layered
    )
    return " · ".join([title, *map(str, details)])


@pytest.mark.parametrize("is_named", [False, True], ids=["bare", "named"])
@pytest.mark.parametrize(
    ("middle", "expected"),
    [
        (c2f, "Split block · 12 channels"),
        (sliced_c2f, "Split block · 12 channels"),
        (c3, "Split block · 12 channels"),
        (spp, "Pooling pyramid · 12 channels"),
        (sppf, "Pooling pyramid · 12 channels"),
        (aspp, "Pooling pyramid · 12 channels · dilations 2, 4, 6"),
        (hifi_gan, "Multi-branch residual · 8 channels · kernels 3×3, 5×5, 7×7"),
        (frozen_norms, "Residual block · 3×3, 3×3 → 12 · stride 2 · projected"),
        (conditioned, "Residual block · 3×3, 3×3 → 8 · conditioned"),
        (separable, "2 × Separable conv 3×3 · 8 channels"),
        (two_convolutions, "2 × Conv 3×3 · 12 channels · ↓ 2"),
        (one_axis, "2 × Conv 1×3 · 8 channels · ↓ 1×4"),
        (stem, "Conv 7×7 + Max pool 2×2 · 4 channels · ↓ 4"),
        (up, "Upsample ×2 + Conv 3×3 · 4 channels"),
        (after_a_skip, "2 × Conv 3×3 · Concat · 4 channels"),
        (before_a_skip, "2 × Conv 3×3 · 4 channels · then Concat"),
    ],
    ids=lambda each: getattr(each, "__name__", ""),
)
def test_a_closed_block_is_titled_by_what_it_is(middle, expected, is_named):
    assert words(middle, is_named) == expected


def test_a_head_gives_the_widths_of_its_last_layers():
    assert words(heads, is_head=True) == "Head · 4 + 10 outputs"


def test_branches_that_change_the_resolution_unequally_state_no_change():
    def uneven(g, x):
        return g.Concat(*(g.Flatten(conv(g, x, 8, 4, stride=n)) for n in (2, 4)), axis=1)

    assert not {"↓", "↑"} & set(words(uneven))


def test_a_skip_around_a_lower_level_is_no_residual_block():
    def u(g, x):
        return g.Add(x, conv(g, doubled(g, conv_relu(g, x, 8, 8, stride=2)), 8, 8))

    assert "Residual" not in words(u)


def test_a_numbered_module_is_an_aside_and_never_a_title():
    figure = draw(around(two_convolutions, is_named=True), layers=True, depth=1, arrange="column")
    assert "2 × Conv 3×3" in [box["title"] for box in figure.data["boxes"]]
    assert ">model.2<" in figure.svg


def test_a_repeat_of_linear_layers_gives_every_width():
    g = Builder(0)
    x = named_input(g, "x", 1, 10)
    for number, sizes in enumerate(itertools.pairwise([10, 96, 72, 56])):
        x = g.Tanh(g.Neg(g.Gemm(x, g.weight(*sizes))))
        for node in g.nodes[-3:]:
            node.name = f"/hidden.{number}/{node.op_type}"
    assert "10 → 96 → 72 → 56" in draw(finished(g, y=g.Gemm(x, g.weight(56, 4)))).svg


def test_a_loose_operator_does_not_join_a_module_that_only_reshapes():
    g = Builder(0)
    x = g.Flatten(g.Sub(named_input(g, "x", 1, 1, 5), g.weight(1, 1, 5)))
    y = g.MatMul(g.Relu(g.MatMul(x, g.weight(5, 8))), g.weight(8, 3))
    for node, name in zip(g.nodes, ["", "/flatten/a", "/first/a", "/first/b", "/last/a"]):
        node.name = name
    boxes = draw(finished(g, y=y), scope="flatten").data["boxes"]
    assert [box["title"] for box in boxes if box["nodes"]] == ["Flatten"]


def unlike_layers(g, x, count, width=4):
    """No run of these repeats."""
    kernels = [1, 3, 5, 7, 9]
    for number in range(count):
        x = conv_relu(g, x, width, width, kernels[bin(number * number).count("1") % 5])
        x = [g.Neg, g.Abs, g.Exp][number * number // 7 % 3](x)
    return x


def test_a_depth_does_not_spread_out_layers_that_no_module_holds():
    g = Builder(0)
    model = finished(g, y=unlike_layers(g, named_input(g, "image", 1, 4, 8, 8), 60))
    height = re.search(r'viewBox="\S+ \S+ \S+ ([\d.]+)', draw(model, depth=1).svg)[1]
    assert float(height) <= 1200


def test_a_decoder_whose_length_depends_on_the_data_opens_for_its_work():
    """It has few weights and no known MACs, but each weight serves many positions."""
    g = Builder(0)
    x = named_input(g, "image", 1, 16, 8, 8)
    for kernel in (3, 1, 5, 1, 1, 3):
        x = conv_relu(g, x, 16, 16, kernel)
    x = conv(g, x, 16, 4, 1)
    x = g.Compress(x, named_input(g, "kept", 8, dtype=np.bool_), axis=3)
    encoder = len(g.nodes)
    for kernel in (3, 5, 1):
        x = conv_relu(g, g.ConvTranspose(x, g.weight(4, 4, 4, 4), strides=[4, 4]), 4, 4, kernel)
    for number, node in enumerate(g.nodes):
        node.name = f"/{'encoder' if number < encoder else 'decoder'}/{node.output[0]}"
    boxes = draw(finished(g, y=x), layers=True, fit="600x800").data["boxes"]
    assert [box["title"] for box in boxes if box["kind"] == "frame"][-1:] == ["decoder"]
    assert "Transposed conv 4×4, 4, stride 4" in [box["title"] for box in boxes]
