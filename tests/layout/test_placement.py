"""The layout alone: given boxes and edges, where they lie."""

import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sphinx_onnx.drawing.diagram import Box, Diagram, Edge, Text
from sphinx_onnx.layout.geometry import lay_out

NEAR = 0.75  # points; the layout leaves out a bend that is smaller than this
DIRECTIONS = ["down", "right"]


def laid_out(boxes, edges, direction="down"):
    """Return (left, top, right, bottom) by box, and the corners of each edge in the given order.

    `boxes` maps a name to its kind and its frame, and an edge is (source, target, kind).
    """
    diagram = Diagram(
        [
            Box(name, "op", name, [], frame, sign="⊕")
            if kind == "sum"
            else Box(name, kind, name, [(Text(name, "title"),)], frame)
            for name, (kind, frame) in boxes.items()
        ],
        [Edge(*edge) for edge in edges],
        direction=direction,
    )
    sheet = lay_out(diagram).sheet
    rects = {name: tuple(sheet.rects[name]) for name in boxes}
    return rects, [sheet.routes[number] for number in range(len(edges))]


def graph(text, **frames):
    """Read edges such as `a>b`, or `b~a` for a loop's carry; a frame lists its children.

    A name that starts with `in`, `out` or `sum` is an input, an output or a ⊕.
    """
    edges = [
        (*word.replace("~", ">").split(">"), "carry" if "~" in word else "data")
        for word in text.split()
    ]
    around = {child: frame for frame, children in frames.items() for child in children.split()}
    kinds = {"in": "input", "out": "output", "sum": "sum"}
    boxes = {frame: ("frame", around.get(frame)) for frame in frames}
    for name in sorted({name for edge in edges for name in edge[:2]} - set(frames)):
        kind = next((kinds[start] for start in kinds if name.startswith(start)), "op")
        boxes[name] = kind, around.get(name)
    return boxes, edges


def grown(rect, by):
    return rect[0] - by, rect[1] - by, rect[2] + by, rect[3] + by


def holds(outer, inner):
    return all(outer[k] <= inner[k] and inner[k + 2] <= outer[k + 2] for k in (0, 1))


def meet(a, b):
    return all(a[k] < b[k + 2] and b[k] < a[k + 2] for k in (0, 1))


def is_on_border(point, rect):
    spot = *point, *point
    return holds(grown(rect, NEAR), spot) and not meet(grown(rect, -NEAR), spot)


def pieces(route):
    """Return each straight piece as a thin rectangle."""
    return [(*map(min, a, b), *map(max, a, b)) for a, b in itertools.pairwise(route)]


def crossings(routes):
    """Count the places where two edges cross. A fork is none."""
    every = [piece for route in routes for piece in pieces(route)]
    return len(
        {
            (round(upright[0]), round(level[1]))
            for upright, level in itertools.permutations(every, 2)
            if level[0] + NEAR < upright[0] <= upright[2] < level[2] - NEAR
            and upright[1] + NEAR < level[1] <= level[3] < upright[3] - NEAR
        }
    )


def assert_sound(boxes, edges, direction):
    rects, routes = laid_out(boxes, edges, direction)

    def lineage(name):
        return {name} | lineage(boxes[name][1]) if name else set()

    for name, (_, frame) in boxes.items():
        assert not frame or holds(grown(rects[frame], -2), rects[name]), f"{name} leaves {frame}"
    for a, b in itertools.combinations(boxes, 2):
        if a not in lineage(b) and b not in lineage(a):
            assert not meet(grown(rects[a], 2), rects[b]), f"{a} touches {b}"
    for (source, target, _), route in zip(edges, routes):
        edge = f"{source} -> {target}"
        assert is_on_border(route[0], rects[source]), f"{edge} starts off its box"
        assert is_on_border(route[-1], rects[target]), f"{edge} ends off its box"
        own_frames = (lineage(source) | lineage(target)) - {source, target}
        for piece in pieces(route):
            assert min(piece[2] - piece[0], piece[3] - piece[1]) < NEAR, f"{edge} slants"
            for name in boxes.keys() - own_frames:
                assert not meet(piece, grown(rects[name], -NEAR)), f"{edge} runs through {name}"


CASES = {
    "chain": graph("in>a a>b b>out"),
    "diamond": graph("in>a a>b a>c b>d c>d d>out"),
    "residual": graph("in>a a>b b>c c>sum a>sum sum>out"),
    "nested skips": graph("in>a a>b b>c c>d d>e e>f a>f b>e f>out"),
    "apart": graph("in1>a a>out1 in2>b b>out2"),
    "frames in a frame": graph("in>a a>b b>c c>sum a>sum sum>out", F="G H sum", G="a", H="b c"),
    "past a frame": graph("in>a a>b b>c c>d a>d d>out", F="b c"),
    "edges of a frame": graph("in>F in>a a>b F>out1 b>out2", F="a b"),
    "cache": graph("in>a a>b b>c c>out in_past>b b>out_present", F="a b c"),
    "loop": graph("first>a a>b b>c c~a c>last", F="a b c"),
    "loop of one box": graph("first>a a~a a>last", F="a"),
    "loop between frames": graph("first>a a>b b~a b>last", F="G H", G="a", H="b"),
}


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("name", CASES)
def test_a_common_shape_is_sound_and_has_no_crossing(name, direction):
    assert_sound(*CASES[name], direction)
    assert crossings(laid_out(*CASES[name], direction)[1]) == 0


def random_graph(pick):
    """Boxes in running order, in nested frames, with terminals and up to two carries."""
    boxes, solid, edges, opened = {}, [], [], [None]
    for number in range(pick.randint(2, 12)):
        while len(opened) > 1 and pick.random() < 0.3:
            opened.pop()
        while len(opened) < 4 and pick.random() < 0.25:
            boxes[frame := f"frame{len(boxes)}"] = "frame", opened[-1]
            opened.append(frame)
        sources = pick.sample(solid[-5:], min(number, pick.choice([1, 1, 2, 3])))
        name = f"box{number}" + "_wide" * pick.randint(0, 3)
        boxes[name] = "sum" if len(sources) == 2 and pick.random() < 0.5 else "op", opened[-1]
        edges += [(source, name, "data") for source in sources]
        solid.append(name)
    for number in range(pick.randint(1, 3)):
        boxes[f"in{number}"], boxes[f"out{number}"] = ("input", None), ("output", None)
        edges += [(f"in{number}", box, "data") for box in pick.sample(solid, pick.randint(1, 2))]
        edges.append((pick.choice(solid), f"out{number}", "data"))
    carries = {
        tuple(sorted(pick.choices(range(len(solid)), k=2))) for _ in range(pick.randint(0, 2))
    }
    return boxes, edges + [(solid[late], solid[early], "carry") for early, late in sorted(carries)]


SEEDS = st.integers(0, 2**32).map(random.Random)


@given(SEEDS.map(random_graph), st.sampled_from(DIRECTIONS))
def test_a_random_graph_is_sound(drawn, direction):
    assert_sound(*drawn, direction)


@given(SEEDS.map(random_graph), st.sampled_from(DIRECTIONS))
def test_a_box_lies_after_the_boxes_that_feed_it(drawn, direction):
    boxes, edges = drawn
    rects, _ = laid_out(boxes, edges, direction)
    axis = int(direction == "down")
    for source, target, kind in edges:
        if kind == "data" and boxes[source][0] != "input" and boxes[target][0] != "output":
            assert rects[source][axis + 2] < rects[target][axis]


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_a_carry_runs_from_the_end_of_a_loop_back_to_its_start(direction):
    boxes, edges = CASES["loop"]
    rects, routes = laid_out(boxes, edges, direction)
    route = routes[edges.index(("c", "a", "carry"))]
    assert is_on_border(route[0], rects["c"])
    assert is_on_border(route[-1], rects["a"])


def test_a_cache_stands_beside_its_box_and_outside_the_frame():
    rects, _ = laid_out(*CASES["cache"])
    for name in ("in_past", "out_present"):
        left, top, _, bottom = rects[name]
        assert left > rects["F"][2]
        assert rects["a"][1] < top < bottom < rects["c"][3]
    assert rects["in"][3] < rects["F"][1]
    assert rects["out"][1] > rects["F"][3]


def test_two_boxes_that_each_feed_the_same_two_cross_once():
    assert crossings(laid_out(*graph("a>c a>d b>c b>d"))[1]) == 1


def shuffled(pick, pairs):
    names = sorted({name for pair in pairs for name in pair})
    pick.shuffle(names)
    pick.shuffle(pairs)
    return dict.fromkeys(names, ("op", None)), [(*pair, "data") for pair in pairs]


def shuffled_zigzag(pick):
    """Two rows joined as in VVV, which has no crossing in the right order."""
    names = [f"box{number}" for number in range(pick.randint(5, 9))]
    pairs = enumerate(itertools.pairwise(names))
    return shuffled(pick, [pair if k % 2 else pair[::-1] for k, pair in pairs])


def shuffled_tree(pick, is_merging):
    names = [f"box{number}" for number in range(pick.randint(4, 14))]
    pairs = [(pick.choice(names[:k]), names[k]) for k in range(1, len(names))]
    return shuffled(pick, [pair[::-1] if is_merging else pair for pair in pairs])


@given(SEEDS.map(shuffled_zigzag))
def test_rows_are_ordered_so_that_edges_do_not_cross(drawn):
    assert crossings(laid_out(*drawn)[1]) == 0


@given(st.builds(shuffled_tree, SEEDS, st.booleans()))
def test_a_tree_has_no_crossing(drawn):
    assert crossings(laid_out(*drawn)[1]) == 0
