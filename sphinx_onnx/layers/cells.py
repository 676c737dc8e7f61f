"""One time step of an LSTM, a GRU or a plain recurrent layer that is spelt out in operators."""

import collections
import itertools
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from sphinx_onnx.layers.linear import features
from sphinx_onnx.layers.net import Net, Step, Trait, Value
from sphinx_onnx.layers.origins import weights_of
from sphinx_onnx.layers.unrolling import TimeStep, moment_of
from sphinx_onnx.layers.walks import REARRANGING, RESHAPING, upstream
from sphinx_onnx.operators.windows import is_channels_last

_CUTTING = RESHAPING | {"Split", "Slice"}
_SUMMING = _CUTTING | {"Add", "Sum", "norm"}
_POINTWISE = _SUMMING | {"Sub", "Mul", "Neg", "activation"}
_SQUASHING = ("sigmoid", "hardsigmoid")
_BENDING = ("tanh", "relu")
_MOST_STEPS = 80
_DEEPEST = _MOST_JOINED = 4
_Polynomial = dict[frozenset[Value], float]  # each product of values, with its factor


def _expanded(value: Value, steps: list[Step], depth: int = _DEEPEST) -> _Polynomial:
    """Multiply out the sums and products that lead to a value, and add them to `steps`."""
    if value.scalar is not None:
        return {frozenset(): value.scalar}
    step = value.made_by("Add", "Sub", "Mul")
    if not step or not depth or len(step.inputs) != 2 or (steps and not value.only_reader):
        return {frozenset([value]): 1}
    steps.append(step)
    left, right = (_expanded(operand, steps, depth - 1) for operand in step.inputs)
    terms: _Polynomial = collections.defaultdict(float)
    if step.op == "Mul":
        for a, b in itertools.product(left, right):
            terms[a | b] += left[a] * right[b] if a.isdisjoint(b) else float("nan")
    else:
        terms |= left
        for b in right:
            terms[b] += right[b] if step.op == "Add" else -right[b]
    return {term: factor for term, factor in terms.items() if factor}


def _is_made_by(value: Value, activations: Collection[str]) -> bool:
    step = upstream(value, _CUTTING)[0].maker
    return step is not None and step.has(Trait.ACTIVATION, *activations)


def _joins_features(step: Step, read_as: Value) -> bool:
    is_join = step.op == "Concat" and 1 < len(step.inputs) <= _MOST_JOINED
    return is_join and step.output.size(-1) == read_as.size(-1)


@dataclass
class Feed:
    """What leads up to a cell's gates."""

    steps: dict[Step, None] = field(default_factory=dict)
    products: dict[Step, None] = field(default_factory=dict)  # that run once for each time step
    sources: dict[Value, Value] = field(default_factory=dict)  # what those read, and as what
    added: dict[Value, None] = field(default_factory=dict)  # what is summed with no such product
    reshapes: list[Step] = field(default_factory=list)  # of sources
    resets: int = 0  # how many gates scale a part of it

    def follow(self, value: Value, ops: Collection[str], state: Value | None = None) -> None:
        """Go back through these operators to the products. A gate may scale `state`."""
        step = value.maker
        if not value.is_data or step in self.steps:
            return
        if step and (step.has(Trait.PRODUCT) or not step.data):
            self.steps[step] = None
            if step.data:
                self.products[step] = None
                self._read(step.data[0], state)
        elif not step or len(self.steps) > _MOST_STEPS or moment_of(value):
            self.added[value] = None
        elif step.op in ops:
            self.steps[step] = None
            for operand in step.data:
                self.follow(operand, ops, state)
        elif state and (scaled := self._reset(step)):
            self.follow(scaled, ops, state)
        else:
            self.added[value] = None

    def gate(self, value: Value, state: Value | None = None) -> None:
        """Go back from an activation's result."""
        made, cuts = upstream(value, _CUTTING)
        assert made.maker
        self.steps |= dict.fromkeys([*cuts, made.maker])
        self.follow(made.maker.data[0], _SUMMING, state)

    def _reset(self, step: Step) -> Value | None:
        gates = [value for value in step.data if _is_made_by(value, _SQUASHING)]
        if step.op != "Mul" or len(gates) != 1:
            return None
        self.steps[step], self.resets = None, self.resets + 1
        self.gate(gates[0])
        return step.other(gates[0])

    def _read(self, given: Value, state: Value | None, may_join: bool = True) -> None:
        value, passed = upstream(given, RESHAPING)
        self.reshapes += passed
        step = value.maker
        if step and may_join and _joins_features(step, given):
            self.steps[step] = None
            for operand in step.data:
                self._read(operand, state, False)
        elif step and state and state in step.inputs and self._is_reset(step):
            self.sources[upstream(state, RESHAPING)[0]] = state
        elif step and len(step.data) == 1 and self._is_reset(step):
            return  # of a first state that is stored
        else:
            self.sources[value] = given

    def _is_reset(self, step: Step) -> bool:
        return step.op == "Mul" and (step in self.steps or bool(self._reset(step)))

    @property
    def reads(self) -> list[Value]:
        return [*self.sources | self.added]

    def slicing(self) -> list[Step]:
        """Return the steps that take this time step's element, and one product of all elements."""
        found = list(self.reshapes)
        for value in self.reads:
            if moment := moment_of(value):
                whole, passed = upstream(moment.sequence, REARRANGING)
                found += [*moment.steps, *passed]
                if value in self.added and whole.maker and whole.maker.has(Trait.PRODUCT):
                    found.append(whole.maker)
        return found


def _channel_axis(product: Step) -> int | None:
    if product.has(Trait.CONVOLUTION):
        return -1 if is_channels_last(product.node) else 1
    return -1 if features(product).is_last_axis else None


def _time_step(net: Net, name: str, core: list[Step], feed: Feed, states: list[Value]) -> TimeStep:
    axis = _channel_axis(product := next(iter(feed.products)))
    hidden = None if axis is None else states[0].size(axis)
    slicing = feed.slicing()
    widths = [None if axis is None else value.size(axis) for value in feed.sources.values()]
    if hidden in widths:
        widths.remove(hidden)
    whole = [step.layer.facts for step in slicing if step.layer]
    widths += (facts.get("in_features") or facts.get("in_channels") for facts in whole)
    is_plain = len(widths) == 1 and len(feed.added) == len(whole)
    facts = {
        "type": name,
        "in_features": widths[0] if is_plain else None,
        "hidden_size": hidden,
        "direction": None,
        "kernel": product.layer.facts.get("kernel") if product.layer else None,
    }
    key = name, frozenset(weights_of(net.flow, step) for step in feed.products)
    return TimeStep(key, facts, [*core, *feed.steps], slicing, feed.reads, states)


def _gated_pair(term: frozenset[Value]) -> tuple[Value, Value] | None:
    """Return the gate in a product of two values, and then the other."""
    gates = [value for value in term if _is_made_by(value, _SQUASHING)]
    others = [value for value in term if value not in gates]
    return (gates[0], others[0]) if len(gates) == len(others) == 1 else None


def _output_gate(memory: Value) -> tuple[Value, list[Step]] | None:
    """Match a gate times the tanh of an LSTM's memory. The last step gives the hidden state."""
    for reader in memory.readers:
        norm = [reader] if reader.op == "norm" else []
        bend = reader.output.only_reader if norm else reader
        if bend and bend.has(Trait.ACTIVATION, "tanh"):
            scaling = bend.output.only_reader
            if scaling and scaling.op == "Mul":
                gate = scaling.other(bend.output)
                if _is_made_by(gate, _SQUASHING):
                    return gate, [*norm, bend, scaling]
    return None


def _lstm(net: Net, total: Step, terms: _Polynomial, core: list[Step]) -> TimeStep | None:
    """The new memory is forget × memory + input × candidate."""
    pairs = list(filter(None, map(_gated_pair, terms)))
    if len(pairs) != 2 or set(terms.values()) != {1} or not (found := _output_gate(total.output)):
        return None
    pairs.sort(key=lambda pair: _is_made_by(pair[1], ["tanh"]))
    (forget, memory), (admit, candidate) = pairs
    gates = forget, admit, found[0], candidate
    if len(set(gates)) < 4 or not _is_made_by(candidate, ["tanh"]):
        return None
    feed = Feed()
    for gate in gates:
        feed.gate(gate)
    if not feed.products or len(feed.reads) < 2:
        return None
    cell = _time_step(net, "lstm", [*core, *found[1]], feed, [found[1][-1].output, total.output])
    cell.reads.append(memory)
    return cell


def _gru(net: Net, total: Step, terms: _Polynomial, core: list[Step]) -> TimeStep | None:
    """The new state lies between the old one and a candidate, which reads it through a reset."""
    for gate, first in filter(None, map(_gated_pair, terms)):
        for (second,) in (term for term in terms if len(term) == 1):
            blend = {(second,): 1, (gate, first): 1, (gate, second): -1}
            if terms != {frozenset(term): factor for term, factor in blend.items()}:
                continue
            for candidate, state in ((first, second), (second, first)):
                if not _is_made_by(candidate, _BENDING):
                    continue
                feed = Feed()
                feed.gate(gate)
                feed.gate(candidate, state)
                reads_state = upstream(state, RESHAPING)[0] in feed.sources
                if feed.resets == 1 and reads_state and len(feed.reads) > 1:
                    return _time_step(net, "gru", core, feed, [total.output])
    return None


def gated_cells(net: Net, sums: Iterable[Step]) -> Iterator[TimeStep]:
    for total in sums:
        core: list[Step] = []
        terms = _expanded(total.output, core)
        match = {2: _lstm, 3: _gru}.get(len(terms))
        if match and (cell := match(net, total, terms, core)):
            yield cell


def plain_cells(net: Net, bends: Iterable[Step]) -> Iterator[TimeStep]:
    """Yield activations of linear layers of two values. Only a row of them is a recurrence."""
    for bend in bends:
        feed = Feed()
        feed.gate(bend.output)
        if {step.op for step in feed.products} == {"linear"} and len(feed.reads) > 1:
            yield _time_step(net, "rnn", [], feed, [bend.output])


def first_time_step(net: Net, second: TimeStep) -> TimeStep | None:
    """Match the time step before, from which an exporter has left out the state of zeros."""
    weights = {weights_of(net.flow, step) for step in second.core if step.has(Trait.PRODUCT)}
    sequences = {moment.sequence for moment in filter(None, map(moment_of, second.reads))}
    whole = Feed()
    for state in second.reads:
        if not state.made_by("Add", "Sub", "Mul", "activation"):
            continue
        feed = Feed()
        feed.follow(state, _POINTWISE)
        added = [moment_of(value) for value in feed.added]
        is_same = all(weights_of(net.flow, step) in weights for step in feed.products)
        if feed.reads and is_same and all(each and each.sequence in sequences for each in added):
            whole.follow(state, _POINTWISE)
    if not any(step.has(Trait.ACTIVATION) for step in whole.steps):
        return None
    states = [value for value in second.reads if value.maker in whole.steps]
    return TimeStep(second.key, second.facts, [*whole.steps], whole.slicing(), whole.reads, states)
