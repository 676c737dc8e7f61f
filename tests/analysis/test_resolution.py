"""Resolutions are right for each rank, place of the channels and kind of size."""

from fractions import Fraction

import pytest
import spatial
from models import repeats, value
from sizing import inferred
from spatial import CHANNELS

from sphinx_onnx import draw
from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.analysis.resolution import find_resolutions
from sphinx_onnx.folding.hierarchy import Hierarchy
from sphinx_onnx.folding.layered import in_layers
from sphinx_onnx.options import Options
from sphinx_onnx.selection.part import choose_part
from sphinx_onnx.shapes.stored import substituted


class Network(spatial.Network):
    def resolutions(self, *results):
        return find_resolutions(Flow(inferred(self.g.model(*results))))


def test_attention_to_fewer_keys_keeps_the_resolution_of_its_queries():
    net = Network(0, 2, False)
    g, x = net.g, net.conv(net.input, stride=2)
    queries, keys = (g.Reshape(each, [1, CHANNELS, -1]) for each in (x, net.conv(x, stride=4)))
    shares = g.Softmax(g.MatMul(g.Transpose(queries, perm=[0, 2, 1]), keys))
    mixed = g.MatMul(shares, g.Transpose(keys, perm=[0, 2, 1]))
    assert net.resolutions(mixed)[mixed].strides == (2, 2)


@pytest.mark.parametrize("is_symbolic", [False, True])
@pytest.mark.parametrize("is_last", [False, True])
@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("seed", range(8))
def test_each_level_of_a_u_net_has_its_stride(seed, rank, is_last, is_symbolic):
    net = Network(seed, rank, is_last, is_symbolic)
    x, skips, strides = net.conv(net.input), [], {}
    for level in range(net.g.pick(1, 2, 3)):
        skips.append(x := net.keep(x))
        strides |= {x: 2**level, (x := net.down(x)): 2 ** (level + 1)}
    for skip in reversed(skips):
        x = net.up(x, skip)
        strides |= dict.fromkeys([x, x := net.keep(net.join(x, skip))], strides[skip])
    found = net.resolutions(x)
    for (name, stride), array in zip(strides.items(), net.g.run(*strides)):
        assert (found[name].axes, found[name].strides) == (net.axes, (stride,) * rank)
        lengths = [substituted(length, net.sides) for length in found[name].lengths]
        assert lengths == [array.shape[axis] for axis in net.axes]


def test_padding_and_cropping_change_the_length_and_leave_the_stride():
    net = Network(0, 1, False)
    valid = net.g.Conv(net.conv(net.input, stride=2), net.g.weight(4, 4, 5))
    padded = net.g.Pad(valid, [0, 0, 4, 0, 0, 4])
    cropped = net.g.Slice(padded, [0], [3], [2])
    found = net.resolutions(cropped)
    assert [found[x][:2] for x in (valid, padded, cropped)] == [((n,), (2,)) for n in (4, 12, 3)]


def test_each_axis_has_its_own_stride_through_a_transpose():
    net = Network(0, 2, False)
    x = net.g.Conv(net.input, net.g.weight(4, 4, 1, 1), strides=[1, 2])
    x = net.g.Transpose(x, perm=[0, 3, 1, 2])
    assert net.resolutions(x)[x] == ((16, 16), (2, 1), (1, 3))


def test_an_operator_with_its_channels_last_says_so():
    net = Network(0, 2, True)
    x = net.g.NhwcConv(net.input, net.g.weight(8, 1, 1, 4), strides=[2, 4], domain="com.microsoft")
    assert net.resolutions(x)[x] == ((8, 8), (2, 4), (1, 2))


def test_a_sequence_keeps_its_stride_when_it_is_given_a_height():
    net = Network(0, 1, False)
    x = net.g.Unsqueeze(net.conv(net.input, stride=2), [2])
    x = net.g.Conv(x, net.g.weight(4, 4, 1, 1), strides=[1, 2])
    assert net.resolutions(x)[x] == ((4,), (4,), (3,))


def test_a_head_has_no_axes_and_keeps_its_feature_map():
    net = Network(0, 2, False)
    x = net.g.Flatten(net.g.GlobalAveragePool(net.conv(net.input, stride=2)))
    x = net.g.MatMul(x, net.g.weight(4, 8))
    assert net.resolutions(x)[x] == ((8, 16), (2, 2), ())


def shuffled(net, x, channels, factor=2):
    """A pixel shuffle, spelt in reshapes. `x` has `channels` for each new position."""
    height, width = net.sides.values()
    net.sides = {name: side * factor for name, side in net.sides.items()}
    x = net.g.Reshape(x, [1, channels, factor, factor, height, width])
    x = net.g.Transpose(x, perm=[0, 1, 4, 2, 5, 3])
    return net.g.Reshape(x, [1, channels, *net.sides.values()])


def test_a_shuffle_that_is_spelt_in_reshapes_is_finer():
    net = Network(0, 2, False)
    x = net.conv(shuffled(net, net.conv(net.input, made=16), 4))
    assert net.resolutions(x)[x].strides == (Fraction(1, 2),) * 2


def test_rounds_with_a_shuffle_between_them_do_not_fold():
    net = Network(0, 2, False)
    x, width = net.input, CHANNELS
    for made in (8, 6, 5, 3):
        x, width = shuffled(net, net.conv(x, given=width, made=4 * made), made), made
    assert repeats(draw(net.g.model(x), layers="yes")) == []


@pytest.mark.parametrize("odd", [0, -2, 1.5, "a", [0, 0], [1.5, 2.5], [9, 9, 9, 9, 1, 2, 3]])
def test_a_broken_attribute_changes_no_stride(odd):
    net = Network(0, 2, False)
    x = net.g.Transpose(net.g.MaxPool(net.conv(net.input), strides=odd), perm=odd)
    model = net.g.model(x)
    for node in model.graph.node[1:]:
        model.graph.value_info.append(value(node.output[0], [1, 4, 16, 32]))
    found = find_resolutions(Flow(inferred(model)))
    assert {stride for each in found.values() for stride in each.strides} == {1}


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_stages_are_the_same_with_the_channels_first_or_last(rank):
    def stages(is_last):
        net = Network(0, rank, is_last)
        x, width = net.input, CHANNELS
        for k in range(18):
            x = net.conv(x, 3, 1 + (k % 6 == 0), width, width + 1)
            x, width = net.g.Relu(x), width + 1
        layered = in_layers(choose_part(inferred(net.g.model(x)), Options()))
        blocks = Hierarchy(layered, False, {}).root.children
        return [
            sum(n in layered.units and layered.units[n].has_weights for n in b.nodes)
            for b in blocks
        ]

    assert stages(False) == stages(True) == [6, 6, 6]
