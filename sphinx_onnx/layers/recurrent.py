"""LSTMs, GRUs and plain recurrent layers: one operator, or cells in a row or in a loop."""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from sphinx_onnx.layers import cells
from sphinx_onnx.layers.net import Kind, Layer, Net, Step, Trait, Value
from sphinx_onnx.layers.origins import origin_of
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
from sphinx_onnx.layers.walks import upstream
from sphinx_onnx.layers.words import arrows, number, sides
from sphinx_onnx.wording.phrases import Phrase, joined, phrase

_OPERATORS = ("LSTM", "GRU", "RNN")
_Moments = dict[Value, tuple[Value, int]]  # for a state, the element that it has just read


def _stated(step: Step) -> dict[str, Any]:
    hidden, direction = step.node.attribute("hidden_size"), step.node.attribute("direction")
    return {
        "type": step.op.lower(),
        "in_features": step.input(0).size(-1),
        "hidden_size": hidden if isinstance(hidden, int) else step.output.size(-1),
        "direction": direction if direction in ("reverse", "bidirectional") else "forward",
        "kernel": None,
        "steps": None,
    }


def _operator_cells(net: Net, operators: Sequence[Step]) -> Iterator[TimeStep]:
    """PyTorch writes an LSTM cell as the operator, with a sequence of one element."""
    for step in operators:
        facts = _stated(step)
        length = step.input(0).size(int(bool(step.node.attribute("layout"))))
        if length == 1 and facts["direction"] == "forward":
            key = step.op, *(origin_of(net.flow, step.input(k).name) for k in (1, 2))
            ends = [upstream(step.input(slot)) for slot in (0, 5, 6)]
            around = [each for _, passed in ends for each in passed]
            around += moment.steps if (moment := moment_of(step.input(0))) else ()
            yield TimeStep(
                key, facts, [step], around, [value for value, _ in ends], [*step.outputs]
            )


def _elements(row: Sequence[TimeStep], known: _Moments) -> list[tuple[Value, int]]:
    """Return the element that each time step reads; none unless all are known."""
    found = []
    for cell in row:
        cut = (each for each in map(moment_of, cell.reads) if each)
        own = [(each.sequence, each.position) for each in cut if each.position is not None]
        own = own or [known[value] for value in cell.reads if value in known]
        if not own:
            return []
        found.append(own[0])
    known |= {state: element for cell, element in zip(row, found) for state in cell.states}
    return found


def _direction(elements: Sequence[tuple[Value, int]]) -> str | None:
    moves = {b[1] - a[1] if a[0] is b[0] else 0 for a, b in itertools.pairwise(elements)}
    return "forward" if moves == {1} else "reverse" if moves == {-1} else None


def _loop_direction(loop: Step, body: Net) -> str | None:
    if loop.node.op == "Scan":
        ways = set(loop.wholes("scan_input_directions") or [0])
        return None if len(ways) > 1 else "reverse" if ways == {1} else "forward"
    counter = body.values.get(body.flow.graph.inputs[0])
    layers = [step.layer for step in body.steps if step.layer]
    steps = [*body.steps, *(part for layer in layers for part in layer.parts)]
    return "forward" if any(s.op == "Gather" and s.input(1) is counter for s in steps) else None


def _replace(net: Net, run: Recurrence) -> bool:
    if steps := enclosed(net, run):
        ordered = sorted(run.core, key=lambda step: step.last)
        stored = [step.input(1).stored_as for step in ordered if step.op in _OPERATORS]
        stored += (step.layer.precision for step in ordered if step.layer)
        make_layer(net, KIND, run, steps, next(filter(None, stored), ""))
    return bool(steps)


def _both_ways(one: Recurrence, other: Recurrence) -> Recurrence:
    facts = one.facts | {"direction": "bidirectional"}
    return Recurrence(facts, one.result, one.core | other.core, one.around | other.around)


def _replace_rows(net: Net, rows: Sequence[list[TimeStep]], known: _Moments) -> None:
    """Two like rows that read one sequence from its two ends are one layer."""
    pairs: dict[Hashable, list[tuple[Recurrence, list[TimeStep]]]] = {}
    for row in rows:
        first = cells.first_time_step(net, row[0])
        whole = [first, *row] if first else row
        run, elements = Recurrence.of(whole), _elements(whole, known)
        key = repr(run.facts | {"direction": None}), frozenset(elements) or run
        run.facts["direction"] = _direction(elements)
        pairs.setdefault(key, []).append((run, row))
    for alike in pairs.values():
        runs = [run for run, _ in alike]
        ways = sorted(run.facts["direction"] or "" for run in runs)
        if ways == ["forward", "reverse"] and _replace(net, _both_ways(*runs)):
            continue
        for run, row in alike:
            # A decoder may work out each input from the last state. Then each cell stands alone.
            if not _replace(net, run) and run.facts["type"] != "rnn":
                for cell in (cell for cell in row if len(cell.core) > 1):
                    _replace(net, Recurrence.of([cell]))


def _is_recurrence(net: Net, row: Sequence[TimeStep]) -> bool:
    state = row[0].states[0]
    return len(row) > 1 or any(
        old in row[0].reads and upstream(new)[0] is state for old, new in net.carried.items()
    )


def _may_be_cell(bend: Step) -> bool:
    """A quick test: an activation of a sum with a linear layer, or of one that reads a join."""
    if not (step := bend.data[0].maker):
        return False
    if step.op == "linear":
        return bool(step.data[0].made_by("Concat"))
    return step.op in ("Add", "Sum", "norm") and not any(v.made_by("conv") for v in step.data)


def _find(net: Net) -> None:
    steps = list(net.each("activation", *_OPERATORS))
    bends = [step for step in steps if step.has(Trait.ACTIVATION, "tanh", "relu")]
    operators = [step for step in steps if step.op in _OPERATORS]
    known: _Moments = {}
    rows = [row for row in in_rows(_operator_cells(net, operators)) if len(row) > 1]
    if bends and any(step.has(Trait.ACTIVATION, "sigmoid", "hardsigmoid") for step in steps):
        sums = (s for s in net.each("Add", "Sub") if any(v.made_by("Mul") for v in s.data))
        rows += in_rows(cells.gated_cells(net, sums))
    _replace_rows(net, sorted(rows, key=lambda row: row[0].core[0].last), known)
    plain = cells.plain_cells(net, (s for s in bends if s in net.steps and _may_be_cell(s)))
    _replace_rows(net, [row for row in in_rows(plain) if _is_recurrence(net, row)], known)
    for step in (step for step in operators if step in net.steps):
        net.replace([step], KIND, step.output, _stated(step), precision=step.input(1).stored_as)
    for loop, layer, run in loops_of(net, KIND):
        run.facts["direction"] = _loop_direction(loop, net.bodies[loop])
        make_layer(net, KIND, run, enclosed(net, run) or [loop], layer.precision)


def _title(layer: Layer) -> Phrase:
    facts = layer.facts
    way = {"reverse": "Reversed ", "bidirectional": "Bidirectional "}.get(facts["direction"], "")
    name = f"{way}{'Conv' * bool(facts['kernel'])}{layer.type.upper()}"
    return joined(" ", [name + " cell" * (facts["steps"] == 1), sides(facts["kernel"] or ())])


def _details(layer: Layer) -> list[Phrase]:
    given, hidden = layer.facts["in_features"], layer.facts["hidden_size"]
    found = (
        [phrase("state of ", number(hidden))] if hidden and not given else arrows([given, hidden])
    )
    if layer.facts["direction"] == "bidirectional":
        found = [phrase(text, " each way") for text in found]
    norms = (x.kind.title(x) for x in layer.nested() if x.has(Trait.NORM))
    return [*found, *(phrase("with ", norm) for norm in dict.fromkeys(norms)), *step_words(layer)]


KIND = Kind(
    "recurrent",
    _find,
    _title,
    _details,
    "recurrent layer",
    "control",
    has_weights=True,
    sizes=("in_features", "hidden_size"),
    traits=Trait.STEPWISE | Trait.UNOPENED,
)
