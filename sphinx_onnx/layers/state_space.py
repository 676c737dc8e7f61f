"""A selective scan: state = exp(Δ × A) × state + input, and each state is read out by the data."""

import math
from collections.abc import Iterable, Iterator

from sphinx_onnx.layers.net import Kind, Layer, Net, Step, Trait, Value
from sphinx_onnx.layers.origins import origin_of
from sphinx_onnx.layers.products import product_of
from sphinx_onnx.layers.unrolling import (
    Recurrence,
    TimeStep,
    enclosed,
    in_rows,
    loops_of,
    make_layer,
    moment_of,
    step_words,
)
from sphinx_onnx.layers.walks import REARRANGING, downstream, upstream
from sphinx_onnx.layers.words import number
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.model.walks import reach
from sphinx_onnx.operators.reductions import reduced_axes
from sphinx_onnx.wording.phrases import Phrase, phrase

_SHAPING = REARRANGING | {"Expand"}
_DISCRETISING = _SHAPING | {"Mul", "Einsum", "Exp", "Neg", "Gather", "Slice", "Split"}
_DEEPEST = 12


def _whole(net: Net, value: Value) -> Value:
    """Go back from one time step's element to the sequence, which may be outside a loop."""
    while True:
        step = value.made_by(*_SHAPING, "Slice", "Gather", "Split")
        if step and step.input(0).is_data and (step.op != "Split" or moment_of(value)):
            value = step.input(0)
        elif value in net.handed:
            value = net.handed[value]
        else:
            return value


def _rates(net: Net, decay: Value) -> Value | None:
    """Return the stored A, if a value is the exponential of A times a step size from the data."""
    if not (power := _whole(net, decay).made_by("Exp")):
        return None
    product = upstream(power.input(0), _SHAPING | {"Neg"})[0].made_by("Mul", "Einsum")
    if not product or len(product.inputs) != 2 or len(product.data) != 1:
        return None
    rates = product.other(product.data[0])
    return rates if rates.scalar is None else None


def _readout(state: Value) -> tuple[list[Step], Value, int | None] | None:
    """Match the sum of a state times data. Return its steps, that data and the sum's length."""
    for reader in state.readers:
        value, passed = state, list[Step]()
        if reader.op in REARRANGING:
            value, passed = downstream(reader.output)
            passed.append(reader)
        step = value.only_reader if passed else reader
        if not step or len(set(step.data)) != 2 or len(step.inputs) != 2:
            continue
        total = step.output.only_reader
        if step.op in ("MatMul", "Einsum") and (product := product_of(step)):
            sizes = [value.size(axis) for axis in product.summed(step.inputs.index(value))]
            steps = [step]
        elif step.op == "Mul" and total and total.op == "ReduceSum":
            try:
                sizes = [step.output.size(axis) for axis in reduced_axes(total.call())]
            except Unknown:
                sizes = [None]
            steps = [step, total]
        else:
            continue
        if len(sizes) == 1:
            return [*passed, *steps], step.other(value), sizes[0]
    return None


def _discretising(values: Iterable[Value]) -> set[Step]:
    """Return the products and cuts that lead to these values."""

    def makers(given: Iterable[Value]) -> Iterator[Step]:
        return filter(None, (value.made_by(*_DISCRETISING) for value in given))

    return reach(makers(values), lambda step: makers(step.data), _DEEPEST)


def _skip(result: Value, sequences: set[Value], net: Net) -> list[Step]:
    """Match the sum of a result and D times the scan's own input."""
    value, passed = downstream(result)
    if not (total := value.only_reader) or total.op != "Add":
        return []
    scaled, more = upstream(total.other(value))
    scaling = scaled.made_by("Mul")
    if not scaling or len(scaling.data) != 1 or _whole(net, scaling.data[0]) not in sequences:
        return []
    return [*passed, *more, scaling, total]


def _time_step(net: Net, total: Step) -> TimeStep | None:
    for kept, added in (total.inputs, total.inputs[::-1]):
        scaling = kept.made_by("Mul")
        if not scaling or len(scaling.inputs) != 2 or not added.is_data:
            continue
        for decay, old in (scaling.inputs, scaling.inputs[::-1]):
            if not (rates := _rates(net, decay)) or not (found := _readout(total.output)):
                continue
            reading, mix, size = found
            each = [total.output.size(k) for k in range(1, len(total.output.shape or ()))]
            count = math.prod(n or 0 for n in each) if len(each) > 1 and size in each else 0
            facts = {"channels": count // size if count and size else None, "state_size": size}
            around = _discretising([decay, added, mix])
            inputs = {_whole(net, value) for step in around for value in step.data}
            skip = _skip(reading[-1].output, inputs, net)
            around |= _discretising(step.data[0] for step in skip[-2:-1])
            key = origin_of(net.flow, rates.name)
            core = [scaling, total, *reading, *skip]
            return TimeStep(key, facts, core, [*around], [old], [total.output])
    return None


def _first_time_step(net: Net, second: TimeStep) -> TimeStep | None:
    """With no state to decay, the first state is only the input's part."""
    (state,) = second.reads
    if not state.made_by(*_DISCRETISING) or not (found := _readout(state)):
        return None
    around = _discretising([state, found[1]])
    if around.isdisjoint(second.around):
        return None
    inputs = {_whole(net, value) for step in around for value in step.data}
    core = [*found[0], *_skip(found[0][-1].output, inputs, net)]
    around |= _discretising(value for step in core for value in step.data)
    return TimeStep(second.key, second.facts, core, [*around], [], [state])


def _replace(net: Net, run: Recurrence) -> bool:
    if not (steps := enclosed(net, run)):
        return False
    inputs = {_whole(net, value) for step in steps for value in step.data}
    if skip := _skip(max(steps, key=lambda step: step.last).output, inputs, net):
        around = run.around | _discretising(skip[-2].data)
        wider = Recurrence(run.facts, skip[-1].output, {*steps, *skip}, around)
        if more := enclosed(net, wider):
            run, steps = wider, more
    make_layer(net, KIND, run, steps, "")
    return True


def _find(net: Net) -> None:
    if net.handed or any(net.each("Exp")):
        found = (_time_step(net, total) for total in net.each("Add") if len(total.inputs) == 2)
        for row in in_rows(filter(None, found)):
            first = _first_time_step(net, row[0])
            if len(row) == 1 and not first and row[0].reads[0].is_learned:
                continue  # a lone step reads a cache; this is a scale and a shift, as in a flow
            if not _replace(net, Recurrence.of([first, *row] if first else row)):
                for each in row:
                    _replace(net, Recurrence.of([each]))
    for loop, _, run in loops_of(net, KIND):
        run.around = _discretising(loop.data)
        _replace(net, run)


def _details(layer: Layer) -> list[Phrase]:
    channels, size = layer.facts["channels"], layer.facts["state_size"]
    state = phrase(number(channels), " channels × ") if channels else phrase()
    found = [phrase(state, "state of ", number(size))] if size else []
    return [*found, *step_words(layer)]


KIND = Kind(
    "state_space",
    _find,
    lambda layer: phrase("Selective scan", ", one step" * (layer.facts["steps"] == 1)),
    _details,
    "selective scan",
    "control",
    has_weights=True,
    sizes=("channels", "state_size"),
    traits=Trait.STEPWISE | Trait.UNOPENED,
)
