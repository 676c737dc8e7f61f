"""Small diagrams, and what must hold of any layout of them."""

import itertools
import random

from hypothesis import strategies as st

from sphinx_onnx.diagram.arrangement import Column
from sphinx_onnx.diagram.diagram import Box, Diagram, Edge, Text
from sphinx_onnx.layout.geometry import lay_out

NEAR = 0.75  # points; the layout leaves out a bend that is smaller than this
DIRECTIONS = ["down", "up", "right"]


def diagram_of(boxes, edges, arrangement="down"):
    """`boxes` maps a name to its kind and its frame, and an edge is (source, target, kind).

    A direction stands for a column.
    """
    return Diagram(
        [
            Box(name, "op", name, [], frame, sign="⊕")
            if kind == "sum"
            else Box(name, kind, name, [(Text(name, "title"),)], frame)
            for name, (kind, frame) in boxes.items()
        ],
        [Edge(*edge) for edge in edges],
        arrangement=Column(arrangement) if arrangement in DIRECTIONS else arrangement,
    )


def laid_out(boxes, edges, arrangement="down"):
    """Return (left, top, right, bottom) by box, and the corners of each edge in the given order."""
    sheet = lay_out(diagram_of(boxes, edges, arrangement)).sheet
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


def assert_sound(boxes, edges, arrangement):
    rects, routes = laid_out(boxes, edges, arrangement)

    def lineage(name):
        return {name} | lineage(boxes[name][1]) if name else set()

    for name, (_, frame) in boxes.items():
        assert not frame or holds(grown(rects[frame], -2), rects[name]), f"{name} leaves {frame}"
    for a, b in itertools.combinations(boxes, 2):
        if a not in lineage(b) and b not in lineage(a):
            assert not meet(grown(rects[a], 2), rects[b]), f"{a} touches {b}"
    for (source, target, *_), route in zip(edges, routes):
        edge = f"{source} -> {target}"
        assert is_on_border(route[0], rects[source]), f"{edge} starts off its box"
        assert is_on_border(route[-1], rects[target]), f"{edge} ends off its box"
        own_frames = (lineage(source) | lineage(target)) - {source, target}
        for piece in pieces(route):
            assert min(piece[2] - piece[0], piece[3] - piece[1]) < NEAR, f"{edge} slants"
            for name in boxes.keys() - own_frames:
                assert not meet(piece, grown(rects[name], -NEAR)), f"{edge} runs through {name}"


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
