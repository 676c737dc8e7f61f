"""What recurrent cells and scans share: time steps in a row, or in a loop, become one layer."""

import heapq
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sphinx_onnx.layers.loops import only_layer, rounds_of
from sphinx_onnx.layers.net import Kind, Layer, Net, Step, Value
from sphinx_onnx.layers.walks import (
    REARRANGING,
    after,
    serving_only,
    upstream,
    with_all_between,
)
from sphinx_onnx.layers.words import number
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.operators.indexing import slice_ranges
from sphinx_onnx.wording.phrases import Phrase, phrase

_STACKING = ("Concat", "ConcatFromSequence", "ScatterND", "ScatterElements")
_BEFORE_STACKING = REARRANGING | {"Expand", "Gather", "Slice"}


@dataclass(eq=False)
class TimeStep:
    """One update of a state."""

    key: Hashable  # equal for all time steps of one layer
    facts: dict[str, Any]
    core: list[Step]
    around: list[Step]  # these join the layer if nothing else needs them
    reads: list[Value]  # the old state is among them
    states: list[Value]  # the new ones


class Moment(NamedTuple):
    """One element of a sequence. In a loop its position is not known."""

    sequence: Value
    position: int | None
    steps: list[Step]


@dataclass(eq=False)
class Recurrence:
    """Time steps in a row, with all that may join their layer."""

    facts: dict[str, Any]
    result: Value
    core: set[Step] = field(default_factory=set)
    around: set[Step] = field(default_factory=set)

    @classmethod
    def of(cls, row: Sequence[TimeStep]) -> "Recurrence":
        core = {step for each in row for step in each.core}
        around = {step for each in row for step in each.around}
        return cls({**row[-1].facts, "steps": len(row)}, row[-1].states[0], core, around)


def _single_cut(cut: Step, piece: Value) -> tuple[int, int | None] | None:
    """Return the axis from which a step takes one element, and that element's position."""
    axis = cut.setting("axis", 0)
    if cut.op == "Slice":
        try:
            ranges = slice_ranges(cut.call())
        except Unknown:
            return None
        single = [(k, at) for k, at, _, _ in ranges if piece.size(k) == 1 != cut.input(0).size(k)]
        if len(single) != 1:
            return None
        return single[0][0], single[0][1] if isinstance(single[0][1], int) else None
    if not isinstance(axis, int):
        return None
    if cut.op == "Split":
        is_single = piece.size(axis) == 1 and cut.input(0).size(axis) == len(cut.outputs)
        return (axis, cut.outputs.index(piece)) if is_single else None
    place = cut.input(1)
    if place.shape not in ((), (1,)) or not cut.input(0).is_data:
        return None
    return axis, None if place.scalar is None else int(place.scalar)


def moment_of(value: Value) -> Moment | None:
    piece, steps = upstream(value)
    cut = piece.made_by("Gather", "Slice", "Split")
    if not cut or not (found := _single_cut(cut, piece)):
        return None
    axis, position = found
    if position is not None and position < 0:
        length = cut.input(0).size(axis)
        position = length and position + length
    return Moment(cut.input(0), position, [*steps, cut])


def in_rows(time_steps: Iterable[TimeStep]) -> list[list[TimeStep]]:
    """Chain time steps, which are in running order, where one reads the state of another."""
    rows: list[list[TimeStep]] = []
    ends: dict[tuple[Value, Hashable], list[TimeStep]] = {}
    for each in time_steps:
        earlier = (ends.get((upstream(value)[0], each.key)) for value in each.reads)
        if row := next(filter(None, earlier), None):
            for state in row[-1].states:
                ends.pop((state, each.key), None)
        else:
            rows.append(row := [])
        row.append(each)
        ends |= {(state, each.key): row for state in each.states}
    return rows


def _stacking(inside: set[Step]) -> set[Step]:
    """Return the steps that put the results of all time steps into one tensor."""
    found: set[Step] = set()
    seen = {reader for step in inside for reader in after(step)} - inside
    waiting = [(step.last, id(step), step) for step in seen]
    heapq.heapify(waiting)
    while waiting:
        step = heapq.heappop(waiting)[2]
        is_stack = step.op in _STACKING and (
            step.op != "Concat" or len(step.data) == len(step.inputs)
        )
        is_own = all(value.maker in inside or value.maker in found for value in step.data)
        if is_own and (is_stack or step.op in _BEFORE_STACKING):
            found.add(step)
            for reader in set(after(step)) - seen - inside:
                seen.add(reader)
                heapq.heappush(waiting, (reader.last, id(reader), reader))
    stacks = {step for step in found if step.op in _STACKING}
    return stacks | serving_only(found - stacks, stacks | inside)


def enclosed(net: Net, run: Recurrence) -> set[Step] | None:
    """Return the steps of a run's layer; None if a value leaves it and comes back changed."""
    if not all(step in net.steps for step in run.core):
        return None
    inside = with_all_between(run.core)
    if not run.around.issuperset(inside - run.core):
        return None
    if run.facts["steps"] != 1:
        inside |= _stacking(inside)
    return inside | serving_only((s for s in run.around if s in net.steps), inside)


def make_layer(
    net: Net, kind: Kind, run: Recurrence, steps: Collection[Step], precision: str
) -> Step:
    """Its first result is the last to be made, which is the whole sequence if that is stacked."""
    last = max(steps, key=lambda step: step.last)
    is_stacked = last not in run.core or run.result.maker not in steps
    result = last.output if is_stacked else run.result
    return net.replace(steps, kind, result, run.facts, precision=precision, is_opaque=True)


def loops_of(net: Net, kind: Kind) -> Iterator[tuple[Step, Layer, Recurrence]]:
    """Yield each Loop or Scan whose body is one layer of a kind, with that layer and as a run."""
    for loop, body in net.bodies.items():
        if loop in net.steps and (layer := only_layer(body)) and layer.kind is kind:
            yield (
                loop,
                layer,
                Recurrence({**layer.facts, "steps": rounds_of(loop)}, loop.output, {loop}),
            )


def step_words(layer: Layer) -> list[Phrase]:
    """Say how many time steps a layer has, and how they are written."""
    count = layer.facts["steps"]
    counted = phrase(number(count), " steps") if count and count > 1 else phrase()
    if any(part.node.graphs for part in layer.parts):
        return [phrase(counted, " in a loop" if counted else "in a loop")]
    return [phrase(counted, ", unrolled")] if counted else []
