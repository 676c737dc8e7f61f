"""Pairs as an optimiser's manual shows them: a small graph, and the same after one rewrite."""

import copy
import random
import re

import pytest
from models import model_of, titles, value
from onnx import helper

from sphinx_onnx import compare

UNARY, BINARY = ["Relu", "Neg", "Exp", "Tanh", "Sigmoid"], ["Sub", "Div", "Pow", "MatMul"]


def random_steps(pick):
    """Return inputs, and steps as [operator, operands, result]. The first two are a chain."""
    inputs = [f"input_tensor_{k}" for k in range(pick.randint(2, 9))]
    steps, known = (
        [["Abs", [inputs[0]], "first"], ["Sqrt", ["first"], "second"]],
        [*inputs, "second"],
    )
    for k in range(pick.randint(1, 12)):
        op = pick.choice(UNARY + BINARY) if k else "Sub"
        steps.append([op, pick.sample(known, 1 + (op in BINARY)), f"value_{k}"])
        known.append(steps[-1][2])
    return inputs, steps


def rewritten(steps, kind, pick):
    steps = copy.deepcopy(steps)
    if kind == "fuse":
        steps[:2] = [["Softsign", steps[0][1], "second"]]
    elif kind == "swap":
        steps[0][0], steps[1][0] = steps[1][0], steps[0][0]
    elif kind == "rewire":
        steps[2][1][0] = "first"
    else:
        step = pick.choice(steps)
        steps.insert(steps.index(step), ["Floor", step[1][:1], "fresh"])
        step[1][0] = "fresh"
    return steps


@pytest.mark.parametrize("kind", ["fuse", "swap", "rewire", "insert"])
@pytest.mark.parametrize("seed", range(12))
def test_all_is_shown_and_legible(seed, kind):
    pick = random.Random(seed)
    inputs, steps = random_steps(pick)
    read = {name for _, operands, _ in steps for name in operands}
    ports = [
        [value(n, ["batch", 8, 8]) for n in names]
        for names in (inputs, [s[2] for s in steps if s[2] not in read])
    ]
    sides = steps, rewritten(steps, kind, pick)
    models = (
        model_of([helper.make_node(op, ins, [out]) for op, ins, out in s], *ports) for s in sides
    )
    figure = compare(*models).figure
    assert sorted(titles(figure, "op")) == sorted(step[0] for side in sides for step in side)
    assert sorted(titles(figure, "input")) == sorted(inputs * 2)
    assert not titles(figure, "group")
    marked = {box["title"] for box in figure.data["boxes"] if "mark" in box}
    assert (
        marked
        & {"fuse": {"Softsign"}, "swap": {"Abs", "Sqrt"}, "rewire": {"Sub"}, "insert": {"Floor"}}[
            kind
        ]
    )
    assert not re.search(r">[Δ+−] *</text>\s*<text[^>]*bold", figure.svg)
    width = float(re.search(r'width="([\d.]+)pt', figure.svg)[1]) * 4 / 3
    least = min(map(float, re.findall(r'font-size="([\d.]+)"', figure.svg))) * 4 / 3
    assert least * min(1, 736 / width) >= 11
