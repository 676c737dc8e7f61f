"""A grid of cells, and the edges between them."""

import itertools

import pytest
from hypothesis import given, settings
from placing import (
    DIRECTIONS,
    SEEDS,
    assert_sound,
    crossings,
    diagram_of,
    graph,
    holds,
    laid_out,
    meet,
    pieces,
    random_graph,
)

from sphinx_onnx.diagram.arrangement import Cell, Column, Grid
from sphinx_onnx.layout.geometry import lay_out


def cell(row, column, boxes, direction="down", frame=""):
    return Cell(row, column, frozenset(boxes.split()), Column(direction), frame)


U_NET = graph("in>e1 e1>e2 e2>e3 e3>mid mid>d3 d3>d2 d2>d1 d1>out e1>d1 e2>d2 e3>d3")
U = Grid(
    (
        cell(0, 0, "in"),
        cell(0, 2, "out"),
        *(cell(k, 0, f"e{k}") for k in (1, 2, 3)),
        *(cell(k, 2, f"d{k}") for k in (1, 2, 3)),
        cell(4, 1, "mid"),
    )
)
TRANSFORMER = graph(
    "in1>a a>b b>c in2>p p>q q>r r>out c>q", Encoder="in1 a b c", Decoder="in2 p q r out"
)
TOWERS = Grid(
    (cell(0, 0, "in1 a b c", "up", "Encoder"), cell(0, 1, "in2 p q r out", "up", "Decoder"))
)


def test_a_u_has_level_skips_and_no_crossing():
    assert_sound(*U_NET, U)
    rects, routes = laid_out(*U_NET, U)
    assert crossings(routes) == 0
    for k, (start, stop) in zip((1, 2, 3), routes[-3:]):
        assert (start[0], stop[0]) == (rects[f"e{k}"][2], rects[f"d{k}"][0])
        assert start[1] == stop[1]


def test_towers_stand_in_frames_of_one_height_and_run_up():
    assert_sound(*TRANSFORMER, TOWERS)
    rects, routes = laid_out(*TRANSFORMER, TOWERS)
    assert rects["Encoder"][1::2] == rects["Decoder"][1::2]
    assert rects["out"][3] < rects["in2"][1]
    assert crossings(routes) == 0


def test_paired_boxes_stand_level():
    drawn = graph("a>b b>c c>d p>q")
    cells = cell(0, 0, "a b c d"), cell(0, 1, "p q")
    rects, _ = laid_out(*drawn, Grid(cells, level=(("d", "q"),)))
    assert rects["d"][1] == pytest.approx(rects["q"][1])
    assert rects["a"][1] == rects["p"][1]


def test_a_label_between_cells_is_clear_of_boxes_and_lines():
    boxes, edges = TRANSFORMER
    sheet = lay_out(diagram_of(boxes, [*edges[:-1], ("c", "q", "data", "keys", "0")], TOWERS)).sheet
    solid = [rect for name, rect in sheet.rects.items() if boxes[name][0] != "frame"]
    lines = [piece for route in sheet.routes.values() for piece in pieces(route)]
    labels = [sheet.labels[end, len(edges) - 1] for end in ("head", "tail")]
    assert not any(meet(label, other) for label in labels for other in solid + lines)
    assert not meet(*labels)


def test_views_that_share_a_picture_need_ids_of_their_own():
    diagram = diagram_of(*graph("a>b"), Grid((cell(0, 0, "a b"), cell(0, 1, "a b"))))
    diagram.boxes *= 2
    with pytest.raises(ValueError, match="an id of its own"):
        lay_out(diagram)


def random_grid(pick):
    """Deal the outermost boxes and frames of a random graph out to cells."""
    boxes, edges = random_graph(pick)
    places = list(itertools.product(range(pick.randint(1, 3)), range(pick.randint(2, 3))))
    homes = {}
    for name, (_, frame) in boxes.items():
        homes[name] = homes[frame] if frame else pick.choice(places)
    cells = (
        cell(*place, " ".join(b for b in boxes if homes[b] == place), pick.choice(DIRECTIONS))
        for place in sorted(set(homes.values()))
    )
    return boxes, edges, Grid(tuple(cells))


@settings(max_examples=12)
@given(SEEDS.map(random_grid))
def test_a_random_grid_is_sound_and_within_its_page(drawn):
    assert_sound(*drawn)
    width, height, sheet = lay_out(diagram_of(*drawn))
    assert holds((-0.01, -0.01, width + 0.01, height + 0.01), sheet.extent())
