"""U-Nets, pyramids and towers of random make are drawn in their shapes, with or without names."""

import contextlib
import itertools
import random
import warnings
from xml.etree import ElementTree

import networks
import onnx
import pytest
from drawn import assert_nothing_overlaps
from models import CNN, EXAMPLES, shown
from spatial import CHANNELS, Network
from truth import assert_fits, assert_true

from sphinx_onnx import draw


class Parts(Network):
    """A network that remembers which products belong to which part."""

    def __init__(self, seed, side=64):
        self.chance = pick = random.Random(seed)
        super().__init__(seed, pick.randint(1, 3), pick.random() < 0.3, pick.random() < 0.4, side)
        self.parts, self._scopes = {}, {}
        self.is_residual, self.joins_by = (
            pick.random() < 0.5,
            pick.choice(["Concat", "Add", "gate"]),
        )

    @contextlib.contextmanager
    def part(self, name):
        start = len(self.g.nodes)
        yield
        made = range(start, len(self.g.nodes))
        self.parts[name] = {str(k) for k in made if self.g.nodes[k].op_type in ("Conv", "MatMul")}
        self._scopes |= dict.fromkeys(made, name)

    def stage(self, name, x):
        with self.part(name):
            for _ in range(self.chance.randint(1, 3)):
                branch = self.g.Relu(self.conv(x))
                x = self.g.Add(x, self.conv(branch)) if self.is_residual else branch
        return x

    def joined(self, x, skip):
        g = self.g
        if self.joins_by == "Add":
            return g.Add(x, skip)
        if self.joins_by == "gate":
            skip = g.Mul(
                skip,
                g.Sigmoid(self.conv(g.Relu(g.Add(self.conv(skip, 1), self.conv(x, 1))), 1, made=1)),
            )
        return self.conv(g.Concat(x, skip, axis=-1 if self.is_last else 1), given=2 * CHANNELS)

    def models(self, *results):
        """Return it without names, and with them."""
        bare, named = self.g.model(*results), onnx.ModelProto()
        named.CopyFrom(bare)
        for k, node in enumerate(named.graph.node):
            node.name = f"/{self._scopes[k]}/{node.op_type}_{k}" if k in self._scopes else f"/n{k}"
        return bare, named


class Drawn:
    def __init__(self, model, parts=(), **options):
        self.figure = draw(model, **options)
        self.data, root = self.figure.data, ElementTree.fromstring(self.figure.svg)
        assert_true(self.figure, model)
        assert_nothing_overlaps(root)
        self.rects = {}
        for box in root.iterfind(".//{*}g[@data-id]/{*}rect/.."):
            rect = box.findall("{*}rect")[-1]
            x, y, width, height = (float(rect.get(n)) for n in ("x", "y", "width", "height"))
            self.rects[box.get("data-id")] = x, y, x + width, y + height
        self.boxes = {
            name: [box["id"] for box in self.data["boxes"] if parts[name] & {*box["nodes"]}]
            for name in parts
        }
        every = list(itertools.chain(*self.boxes.values()))
        assert len(every) == len(set(every)), "a box mixes two parts"

    def area(self, part):
        left, top, right, bottom = zip(*(self.rects[box] for box in self.boxes[part]))
        return min(left), min(top), max(right), max(bottom)

    def assert_beside(self, *parts):
        for a, b in itertools.pairwise(map(self.area, parts)):
            assert a[2] < b[0]
            assert min(a[3], b[3]) - max(a[1], b[1]) >= min(a[3] - a[1], b[3] - b[1]) / 2

    def assert_above(self, *parts):
        assert all(a[3] < b[1] for a, b in itertools.pairwise(map(self.area, parts)))

    @property
    def outline(self):
        return sorted((box["nodes"], box["title"]) for box in self.data["boxes"] if box["nodes"])


def u_net(seed):
    net, skips = Parts(seed), []
    x, depth = net.input, net.chance.randint(2, 4)
    for level in range(depth):
        skips.append(net.stage(f"down.{level}", x))
        x = net.down(skips[-1])
    x = net.stage("foot", x)
    for level in reversed(range(depth)):
        x = net.stage(f"up.{level}", net.joined(net.up(x, skips[level]), skips[level]))
    return net, net.models(x), range(depth)


@pytest.mark.parametrize("seed", range(24))
def test_a_u_net_is_a_u(seed):
    net, models, levels = u_net(seed)
    bare, named = (Drawn(model, net.parts, layers="yes") for model in models)
    for drawn in (bare, named):
        assert_fits(drawn.figure)
        drawn.assert_above(*(f"down.{level}" for level in levels), "foot")
        drawn.assert_above(*(f"up.{level}" for level in levels), "foot")
        for level in levels:
            drawn.assert_beside(f"down.{level}", f"up.{level}")
        assert not any(edge.get("tag") for edge in drawn.data["edges"])
        assert f"1/{2 ** len(levels)}" in shown(drawn.figure)
    assert bare.outline == named.outline


@pytest.mark.parametrize("seed", range(100, 116))
def test_a_pyramid_has_each_head_in_its_band(seed):
    net, stages, heads = Parts(seed), [], []
    x, levels = net.conv(net.input), range(net.chance.randint(3, 4))
    for level in levels:
        stages.append(x := net.stage(f"stage.{level}", net.down(x)))
    for level in reversed(levels):
        if level < levels[-1]:
            x = net.stage(f"top.{level}", net.joined(net.up(x, stages[level]), stages[level]))
        with net.part(f"head.{level}"):
            heads.append(net.conv(net.g.Relu(net.conv(x)), 1, made=7))
    bare, named = (Drawn(model, net.parts, layers="yes") for model in net.models(*heads))
    for drawn in (bare, named):
        assert_fits(drawn.figure)
        drawn.assert_above(*(f"stage.{level}" for level in levels))
        drawn.assert_beside(f"stage.{levels[-1]}", f"head.{levels[-1]}")
        for level in levels[:-1]:
            drawn.assert_beside(f"stage.{level}", f"top.{level}", f"head.{level}")
    assert bare.outline == named.outline


@pytest.mark.parametrize("seed", range(8))
def test_two_encoders_stand_side_by_side_over_their_meeting(seed):
    net = Parts(seed)
    g, ends = net.g, []
    for name in ("left", "right"):
        x = g.input(1, 5, 8)
        with net.part(name):
            for _ in range(net.chance.randint(3, 6)):
                inner = g.Relu(g.MatMul(g.LayerNormalization(x, *g.weight(2, 8)), g.weight(8, 16)))
                x = g.Add(x, g.MatMul(inner, g.weight(16, 8)))
        ends.append(g.ReduceMean(x, [1], keepdims=0))
    with net.part("meeting"):
        result = g.MatMul(ends[0], g.Transpose(ends[1]))
    g.inputs.pop(0)
    for model in net.models(result):
        drawn = Drawn(model, net.parts)
        drawn.assert_beside("left", "right")
        drawn.assert_above("left", "meeting")
        layers = [box.get("layer") for box in drawn.data["boxes"]]
        assert layers.count("mlp") == 2  # both are open


def test_an_encoder_has_one_arrow_into_the_cross_attention():
    drawn = Drawn(networks.encoder_decoder())
    titles = {box["id"]: box["title"] for box in drawn.data["boxes"]}
    across = [
        titles[edge["to"]]
        for edge in drawn.data["edges"]
        if drawn.rects[edge["from"]][2] < drawn.rects[edge["to"]][0]
        and "⊕" not in titles[edge["to"]]
        if titles[edge["from"]] != "⊕"
    ]
    assert across == ["Cross-attention"]


def test_a_decoder_that_transposes_its_queries_is_a_tower():
    drawn = Drawn(onnx.load(EXAMPLES / "transformer.onnx", load_external_data=False))
    encoder, decoder = (drawn.rects[b["id"]] for b in drawn.data["boxes"] if b["repeat"] == 6)
    assert encoder[2] < decoder[0]
    assert encoder[1] == decoder[1]


def test_each_lateral_convolution_stands_in_the_second_column():
    drawn = Drawn(onnx.load(EXAMPLES / "detector.onnx", load_external_data=False))
    laterals = [
        drawn.rects[b["id"]] for b in drawn.data["boxes"] if b["title"].startswith("Conv 1×1")
    ]
    assert len(laterals) == 3
    assert len({left for left, *_ in laterals}) == 1


def test_a_deep_u_is_drawn_lower_to_fit_a_slide():
    net, (model, _), levels = next(u for u in map(u_net, range(24)) if len(u[2]) == 4)
    usual, low = (Drawn(model, net.parts, layers="yes", fit=fit) for fit in ("page", "1200x440"))
    low.assert_above(*(f"down.{level}" for level in levels))
    low.assert_beside("down.0", "up.0")
    assert len(low.data["boxes"]) < len(usual.data["boxes"])


def is_column(figure):
    return "ox-band" not in figure.svg


@pytest.mark.parametrize(
    "options", [{"arrange": "column"}, {"direction": "down"}, {"layers": "no"}]
)
def test_released_pages_keep_their_column(options):
    model = networks.feature_pyramid()
    assert not is_column(draw(model))
    figure = draw(model, **options)
    assert is_column(figure)
    assert options == {"arrange": "column"} or "insets" not in figure.data


def test_a_plain_chain_has_bands_only_when_asked():
    assert is_column(draw(networks.densenet()))
    assert not is_column(Drawn(networks.densenet(), arrange="scales").figure)


@pytest.mark.parametrize(
    ("arrange", "model", "cause"),
    [
        ("scales", networks.encoder_decoder(), "only one resolution"),
        ("towers", CNN, "no two stacks"),
    ],
    ids=["scales", "towers"],
)
def test_an_arrangement_that_does_not_apply_gives_the_column_and_one_warning(arrange, model, cause):
    with pytest.warns(UserWarning, match=cause) as caught:
        figure = draw(model, arrange=arrange)
    assert len(caught) == 1
    assert figure.data == draw(model, arrange="column", layers="yes").data


def test_a_group_is_a_frame_around_an_arm_of_the_u():
    net, (_, model), levels = u_net(3)
    groups = {"Encoder": "down.0 .. foot", "Decoder": f"up.{levels[-1]} .. up.0"}
    drawn = Drawn(model, net.parts, groups=groups, notes={"Narrowest": "foot"}, layers="yes")
    drawn.assert_beside("down.0", "up.0")
    frames = {box["title"]: box["id"] for box in drawn.data["boxes"] if box["kind"] == "frame"}
    for box in drawn.data["boxes"]:
        for frame in (frame for frame in frames.values() if frame != box["id"]):
            outer, inner = drawn.rects[frame], drawn.rects[box["id"]]
            meets = all(outer[k] < inner[k + 2] and inner[k] < outer[k + 2] for k in (0, 1))
            assert meets == (box["parent"] == frame)
    assert frames.keys() == groups.keys()


@pytest.mark.parametrize(
    "options",
    [{"highlight": "up.0"}, {"color_by": "memory"}, {"titles": {"Neck": "foot"}}, {"fit": "slide"}],
)
def test_other_options_keep_the_u(options):
    net, (_, model), _ = u_net(3)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        drawn = Drawn(model, net.parts, layers="yes", **options)
    drawn.assert_beside("down.1", "up.1")


def test_a_band_states_the_strides_of_its_own_blocks():
    g = Network(0, 2, False).g
    x = g.input(1, 4, 8, 64)
    for strides in [1, 1], [1, 1], [4, 2], [1, 1], [1, 1], [2, 4], [1, 1]:
        x = g.Relu(g.Conv(x, g.weight(4, 4, 3, 3), pads=[1] * 4, strides=strides))
    row = g.Conv(g.Squeeze(x, [2]), g.weight(4, 4, 1))  # its one stride is 8
    assert "2×32" in shown(draw(g.model(row), arrange="scales"))
