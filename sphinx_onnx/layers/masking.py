"""Find what attention's masks and biases do, by working them out for sample inputs."""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.layers.formulas import function_of
from sphinx_onnx.layers.net import NOTHING, Step, Value
from sphinx_onnx.layers.sample_run import MOST_VALUES, SampleRun, Variation, leading_to, maker_of
from sphinx_onnx.layers.sight import HIDING, Sight, distances, narrowed, sight_of
from sphinx_onnx.model import sizes
from sphinx_onnx.model.graph import Dim, Node, Tensor
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.model.sizes import Atom
from sphinx_onnx.model.walks import postorder
from sphinx_onnx.operators.call import Values, require
from sphinx_onnx.operators.table import plain_name

_LENGTH, _CACHED = 24, 3
_TRIED_WINDOWS = (6, 9)
_MOST_TRIED = 4  # inputs, and constants that may be a window
_COMPARING = ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")
_SHIFTING = ("Add", "Sub", "Div", "Mod", "Trilu", *_COMPARING)


class Adjustment(NamedTuple):
    """All that is done to the scores. An operator has `operands` alone, and maybe a band."""

    queries: Dim
    keys: Dim
    operands: tuple[Value, ...]  # the masks and biases
    steps: Sequence[Step] = ()
    is_turned: bool = False  # the keys come before the queries
    is_causal: bool = False


def _symbols(size: Dim) -> set[Atom]:
    return {atom for atom in sizes.atoms_in(size) if not atom.args}


def _as_stack(values: Values) -> Values:
    """Of a batch, the first will do."""
    shape, values = (1, 1, *values.shape)[-2:], values[:1] if values.ndim == 4 else values
    return values.reshape(-1 if values.size else 0, *shape)


def _combined(step: Step, operands: list[Values | None]) -> Values:
    function = function_of(step)
    try:
        shape = np.broadcast_shapes(*(each.shape for each in operands if each is not None))
    except ValueError:
        raise Unknown from None
    if not function or np.prod(shape) > MOST_VALUES:
        raise Unknown
    return function(step.node, *operands)


class Masking:
    """Layers share their masks, so each result is kept."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        shapes = (
            found.shape or () for name in flow.inputs if (found := flow.graph.types.get(name))
        )
        self._batches = {atom for shape in shapes if shape[1:] for atom in _symbols(shape[0])}
        self._runs: dict[Hashable, SampleRun] = {}
        self._sights: dict[Hashable, Sight] = {}
        self._sources: dict[Value, list[str]] = {}

    def _leading_to(self, values: Sequence[Value]) -> list[str]:
        for value in values:
            if value not in self._sources:
                self._sources[value] = postorder([value.name], lambda n: leading_to(self._flow, n))
        return list(dict.fromkeys(name for value in values for name in self._sources[value]))

    def _stored(self, values: Sequence[Value]) -> dict[str, Tensor]:
        flow = self._flow
        found = {n: flow.tensor_named(n) for n in self._leading_to(values)}
        return {name: tensor for name, tensor in found.items() if tensor}

    def is_mask(self, value: Value) -> bool:
        """Tell whether a value is a condition, or is made with a number that hides a score."""
        if value.type and value.type.dtype and "float" not in value.type.dtype:
            return True
        makers = filter(None, (maker_of(self._flow, name) for name in self._leading_to([value])))
        fills = [fill for node in makers if isinstance(fill := node.attribute("value"), Tensor)]
        tensors = (t for t in (*self._stored([value]).values(), *fills) if "float" in t.dtype)
        return any(t.values is not None and np.min(t.values, initial=0) <= -HIDING for t in tensors)

    def unread(self, values: Sequence[Value]) -> list[str]:
        return [name for name, tensor in self._stored(values).items() if tensor.values is None]

    def _run(self, done: Adjustment, variation: Variation) -> SampleRun:
        key = done.queries, done.keys, variation
        if key not in self._runs:
            own, others = _symbols(done.queries), _symbols(done.keys)
            lengths = dict.fromkeys(self._batches, 1)
            lengths |= dict.fromkeys(others, _CACHED if own <= others else _LENGTH)
            lengths |= dict.fromkeys(own, _LENGTH)
            keys = SampleRun(self._flow, lengths, _LENGTH).size(done.keys)
            self._runs[key] = SampleRun(self._flow, lengths, keys, variation)
        return self._runs[key]

    def _bias(self, done: Adjustment, variation: Variation) -> Values:
        """Return what becomes of scores that are all zero."""
        run = self._run(done, variation)
        shape = run.size(done.queries), run.size(done.keys)
        require(0 < shape[0] * shape[1] <= MOST_VALUES)
        bias = np.zeros((1, *(shape[::-1] if done.is_turned else shape)), np.float32)
        bias = _through_steps(bias, done, run) if done.steps else _with_operands(bias, done, run)
        bias = bias.swapaxes(1, 2) if done.is_turned else bias
        require(bias.shape[1:] == shape and bias.size)
        return np.where(distances(bias) < 0, -np.inf, bias) if done.is_causal else bias

    def sight(self, done: Adjustment) -> Sight:
        spelling = [(s.op, *(v.scalar or v in done.operands for v in s.inputs)) for s in done.steps]
        key = done._replace(steps=()), *spelling
        if key not in self._sights:
            try:
                self._sights[key] = self._sight(done) if done.operands else Sight()
            except Unknown:
                self._sights[key] = Sight(is_known=False)
        return self._sights[key]

    def _sight(self, done: Adjustment) -> Sight:
        bias = self._bias(done, usual := Variation())
        # Equal positions can mean that each token is a sequence of its own.
        if not np.any((bias > -HIDING) & (distances(bias) != 0)):
            bias = self._bias(done, usual := Variation(counts=True))
        found = sight_of(bias)
        if found.position_bias == "learned" and not self._is_learned(done, bias):
            found = found._replace(position_bias=None)
        if not found.window:
            found = self._with_large_numbers(done, found, usual)
        for variation in self._other_inputs(done, usual) if found.causal or found.window else ():
            found = narrowed(found, self._bias(done, variation))
        return found

    def _makers(self, done: Adjustment) -> Iterator[tuple[str, Node]]:
        names = self._leading_to(done.operands)
        return ((name, node) for name in names if (node := maker_of(self._flow, name)))

    def _is_learned(self, done: Adjustment, bias: Values) -> bool:
        """A formula could be stored too, but it is not looked up, nor another for each head."""
        tables = {name for name, t in self._stored(done.operands).items() if "float" in t.dtype}
        lookups = (node for _, node in self._makers(done) if plain_name(node) == "Gather")
        is_by_head = bool(tables) and not np.array_equal(bias[:1], bias[-1:])
        return is_by_head or any(tables.intersection(node.inputs[:1]) for node in lookups)

    def _other_inputs(self, done: Adjustment, usual: Variation) -> Iterator[Variation]:
        """Pad each input, and let each test of an input's values come out either way."""
        flow, run, tests = self._flow, self._run(done, usual), []
        whole = run.size(done.queries), run.size(done.keys)  # a test of a whole mask is part of it
        fed = {name for name in self._leading_to(done.operands) if name in flow.inputs}
        require(len(fed) <= _MOST_TRIED)
        yield from (usual._replace(blanked=name) for name in sorted(fed))
        for name, node in self._makers(done):
            given = [each for each in leading_to(flow, name) if each in fed]
            fed.update([name] * bool(given))
            if given and plain_name(node) in _COMPARING:
                operands = (run.values(each) for each in given)
                tests += [name] * all(x is not None and x.shape[-2:] != whole for x in operands)
        require(len(tests) <= _MOST_TRIED)
        for outcomes in itertools.product((True, False), repeat=len(tests)) if tests else ():
            yield usual._replace(forced=tuple(zip(tests, outcomes)))

    def _with_large_numbers(self, done: Adjustment, found: Sight, usual: Variation) -> Sight:
        """What a mask does beyond the sample's length shows when its constant is made small."""
        numbers = {}
        for _, node in self._makers(done):
            for name in node.inputs if plain_name(node) in _SHIFTING else ():
                number, *more = self._flow.graph.constants.get(name) or [None]
                if type(number) is int and not more and abs(number) > _TRIED_WINDOWS[-1]:
                    numbers[name] = number
        for large in sorted({abs(number) for number in numbers.values()})[:_MOST_TRIED]:
            signs = {n: 1 if k > 0 else -1 for n, k in numbers.items() if abs(k) == large}
            changes = (tuple((n, k * small) for n, k in signs.items()) for small in _TRIED_WINDOWS)
            try:
                first, second = (
                    sight_of(self._bias(done, usual._replace(replaced=c))) for c in changes
                )
            except Unknown:  # the constant is a size
                continue
            growth = (second.window or 0) - (first.window or 0)
            sides = growth / (_TRIED_WINDOWS[1] - _TRIED_WINDOWS[0])
            if first.window and sides in (1, 2):
                return found._replace(
                    window=first.window + int(sides) * (large - _TRIED_WINDOWS[0])
                )
            if first.pattern != found.pattern:
                causal = found.causal and first.causal
                found = found._replace(causal=causal, pattern=f"{found.pattern} {large}")
        return found


def _term(value: Value, run: SampleRun, is_summed: bool) -> Values | None:
    if value is NOTHING:
        return None
    found = np.array(value.scalar) if value.scalar is not None else run.values(value.name)
    if found is None:  # a term, or a factor for each head, changes nothing that a mask does
        require(is_summed or (value.shape or ())[-2:] == (1, 1))
        found = np.array(0.0 if is_summed else 1.0)
    return _as_stack(found)


def _through_steps(bias: Values, done: Adjustment, run: SampleRun) -> Values:
    for step in done.steps:
        if step.layer:
            bias = np.tanh(bias)
        elif step.op != "Reshape":
            is_sum = step.op in ("Add", "Sub")
            operands = [
                bias if value.is_data and value not in done.operands else _term(value, run, is_sum)
                for value in step.inputs
            ]
            bias = _combined(step, operands)
    return bias


def _with_operands(bias: Values, done: Adjustment, run: SampleRun) -> Values:
    for value in done.operands:
        term = _term(value, run, is_summed=True)
        assert term is not None
        term = term if term.dtype.kind == "f" else np.where(term, 0, -np.inf)
        require(all(1 in pair or pair[0] == pair[1] for pair in zip(term.shape, bias.shape)))
        bias = bias + term
    return bias
