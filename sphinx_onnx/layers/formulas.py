"""Run a few element-wise steps on sample numbers, to see what they compute however it is spelt."""

import heapq
from collections.abc import Callable, Hashable, Iterator, Mapping
from itertools import islice

import numpy as np

from sphinx_onnx.layers.net import NOTHING, Step, Value
from sphinx_onnx.layers.walks import before, is_closed
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.model.walks import postorder
from sphinx_onnx.operators.call import Values
from sphinx_onnx.operators.table import entry_for, operator_of

Samples = Mapping[Value, Values]
Rule = Callable[[Step, Samples], Values | None]
_MOST_READERS = 64


def function_of(step: Step) -> Callable[..., Values] | None:
    return (
        None if step.layer else entry_for("", step.op).function or operator_of(step.node).function
    )


def elementwise(step: Step, samples: Samples) -> Values | None:
    """Apply a step whose operands are all samples or scalars."""
    if not (function := function_of(step)) or (step.op == "Clip" and len(step.inputs) > 3):
        return None
    operands: list[Values | None] = []
    for value in step.inputs:
        if value in samples:
            operands.append(samples[value])
        elif (scalar := value.scalar) is not None:
            operands.append(np.array(scalar))
        elif value is NOTHING and step.op == "Clip":
            operands.append(None)
        else:
            return None
    try:
        return function(step.node, *operands)
    except Unknown:
        return None


def remembering(rule: Rule) -> Rule:
    """Return a rule that gives one and the same result for equal steps on the same samples."""
    known: dict[Hashable, tuple[Values | None, object]] = {}

    def remembered(step: Step, samples: Samples) -> Values | None:
        if step.layer:
            return rule(step, samples)
        node = step.node
        operands = [
            id(samples[v]) if v in samples else (v.scalar, v is NOTHING) for v in step.inputs
        ]
        key = step.op, node.op, node.domain, node.opset, id(node.attributes), *operands
        if key not in known:  # it goes by identity, so the entry holds on to those objects
            known[key] = rule(step, samples), (node, [samples.get(v) for v in step.inputs])
        return known[key][0]

    return remembered


def follow(
    root: Value, samples: dict[Value, Values], rule: Rule, most: int
) -> Iterator[tuple[Step, Values]]:
    """Yield each step that depends on `root` alone, with its result, as far as `rule` goes."""
    waiting = [(step.last, id(step), step) for step in islice(root.readers, _MOST_READERS)]
    heapq.heapify(waiting)
    while waiting and most:
        step = heapq.heappop(waiting)[2]
        if step.output in samples or not all(map(samples.__contains__, step.data)):
            continue
        if (result := rule(step, samples)) is not None:
            samples[step.output] = result
            most -= 1
            yield step, result
            for reader in islice(step.output.readers, _MOST_READERS):
                heapq.heappush(waiting, (reader.last, id(reader), reader))


def formula_of(root: Value, last: Step) -> list[Step] | None:
    """Return the steps from `root` to `last`, unless one of them is also used elsewhere."""
    if len(last.outputs) == 1 and last.inputs == (root,):
        return [last]
    steps = postorder([last], lambda step: (n for n in before(step) if n is not root.maker))
    return steps if is_closed(steps, last.output) else None
