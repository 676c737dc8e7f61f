"""The layout alone: given boxes and edges, where they lie."""

import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from placing import (
    DIRECTIONS,
    SEEDS,
    assert_sound,
    crossings,
    graph,
    is_on_border,
    laid_out,
    pieces,
    random_graph,
)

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
    "loop between terminals": graph("in>a a>b b>c c~a c>out", F="a b c"),
    "loop of one box": graph("first>a a~a a>last", F="a"),
    "loop between frames": graph("first>a a>b b~a b>last", F="G H", G="a", H="b"),
}


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("name", CASES)
def test_a_common_shape_is_sound_and_has_no_crossing(name, direction):
    assert_sound(*CASES[name], direction)
    assert crossings(laid_out(*CASES[name], direction)[1]) == 0


@given(SEEDS.map(random_graph), st.sampled_from(DIRECTIONS))
def test_a_random_graph_is_sound(drawn, direction):
    assert_sound(*drawn, direction)


@given(SEEDS.map(random_graph), st.sampled_from(DIRECTIONS))
def test_a_box_lies_after_the_boxes_that_feed_it(drawn, direction):
    boxes, edges = drawn
    rects, _ = laid_out(boxes, edges, direction)
    axis = int(direction != "right")
    for source, target, kind in edges:
        if kind == "data" and boxes[source][0] != "input" and boxes[target][0] != "output":
            first, second = (target, source) if direction == "up" else (source, target)
            assert rects[first][axis + 2] < rects[second][axis]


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


@pytest.mark.parametrize(("seed", "direction"), [(657, "right"), (2106, "down"), (2216, "down")])
def test_edges_that_enter_two_neighbours_from_the_side_do_not_run_together(seed, direction):
    boxes, edges = random_graph(random.Random(seed))
    edges = [edge for edge in edges if edge[2] == "data"]
    routed = zip(edges, laid_out(boxes, edges, direction)[1])
    for (first, way), (second, other) in itertools.combinations(routed, 2):
        if first[0] != second[0] and first[1] != second[1]:
            for a, b in itertools.product(pieces(way), pieces(other)):
                shared = sorted(min(a[k + 2], b[k + 2]) - max(a[k], b[k]) for k in (0, 1))
                assert shared[0] < -0.6 or shared[1] <= 3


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
