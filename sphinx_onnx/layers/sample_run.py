"""Work out the values that lead to a mask, for small sample inputs."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.model import sizes
from sphinx_onnx.model.graph import Dim, Node, Type
from sphinx_onnx.model.knowledge import Knowledge, Unknown
from sphinx_onnx.model.sizes import Atom, Extent, Size
from sphinx_onnx.model.walks import postorder
from sphinx_onnx.operators.call import NUMPY_TYPES, Fact, Values, require
from sphinx_onnx.operators.table import operator_of, plain_name, values_read
from sphinx_onnx.shapes import rules

MOST_VALUES = 2**22


def maker_of(flow: Flow, name: str) -> Node | None:
    """Return the node that makes a value, if we can do what it does."""
    index = flow.maker.get(name)
    if index is None or flow.stored(index, name):
        return None
    node = flow.nodes[index]
    return node if operator_of(node).fold or plain_name(node) == "Identity" else None


def leading_to(flow: Flow, name: str) -> Iterator[str]:
    """Yield the values whose elements a value is worked out from."""
    node = maker_of(flow, name)
    return filter(None, values_read(node) if node else ())


class Variation(NamedTuple):
    """How a run differs from the usual one."""

    counts: bool = False  # inputs count from 1, as positions do
    blanked: str = ""  # an input whose first half is zero
    replaced: tuple[tuple[str, int], ...] = ()  # scalars, and their numbers
    forced: tuple[tuple[str, bool], ...] = ()  # conditions, and what holds for their first half


@dataclass
class SampleRun:
    """Inputs are all ones, as a mask that hides nothing is.

    If we cannot work them out, rows of a stored table are noise, and a term of a sum is zero.
    """

    flow: Flow
    lengths: Mapping[Atom, int]
    other_lengths: int
    variation: Variation = field(default_factory=Variation)
    _facts: dict[str, Fact] = field(default_factory=dict)

    def size(self, dim: Dim) -> int:
        found = sizes.replaced(dim, self._length) if isinstance(dim, Size) else dim
        if not isinstance(found, int) or found < 0:
            raise Unknown
        return found

    def _length(self, atom: Atom) -> Extent:
        if atom.args:
            args = [
                sizes.replaced(a, self._length) if isinstance(a, Size) else a for a in atom.args
            ]
            return Knowledge().rebuilt(atom, args)
        return self.lengths.get(atom, self.other_lengths)

    def values(self, name: str) -> Values | None:
        def waiting(each: str) -> Iterator[str]:
            return iter(()) if each in self._facts else leading_to(self.flow, each)

        for each in postorder([name], waiting):
            if each not in self._facts:
                self._work_out(each)
        return self._facts[name].values

    def _type(self, name: str) -> Type:
        found = self.flow.graph.types.get(name) or Type()
        try:
            shape = None if found.shape is None else tuple(map(self.size, found.shape))
        except Unknown:
            shape = None
        return Type(found.kind, found.dtype, shape)

    def _work_out(self, name: str) -> None:
        node = (
            None
            if name in dict((*self.variation.replaced, *self.variation.forced))
            else maker_of(self.flow, name)
        )
        if node is None:
            try:
                self._facts[name] = Fact(self._type(name), self._given(name))
            except Unknown:
                self._facts[name] = Fact(self._type(name))
            return
        operands = [self._operand(node, slot) for slot in range(len(node.inputs))]
        results, _ = rules.apply(node, operands, Knowledge(), MOST_VALUES)
        for output, fact in zip(node.outputs, results):
            is_done = fact.values is not None and fact.values.dtype != object
            self._facts[output] = fact if is_done else Fact(self._type(output))

    def _given(self, name: str) -> Values:
        flow, found = self.flow, self._type(name)
        counts, blanked, replaced, forced = self.variation
        if name in dict(replaced):
            return np.full(_shape(found), dict(replaced)[name], found.dtype)
        if name in dict(forced):
            shape = _shape(found)
            axis = max((k for k, size in enumerate(shape) if size > 1), default=None)
            is_first = (
                np.ones(shape, bool)
                if axis is None
                else 2 * np.indices(shape, sparse=True)[axis] < shape[axis]
            )
            return np.broadcast_to(is_first == dict(forced)[name], shape)
        if tensor := flow.tensor_named(name):
            shape = _shape(tensor.type)
            require(tensor.values is not None and len(tensor.values) == tensor.size)
            return np.asarray(tensor.values, tensor.dtype).reshape(shape)
        require(name in flow.inputs and (shape := _shape(found)))
        row = np.arange(1, shape[-1] + 1) if counts else np.ones(shape[-1])
        row[: shape[-1] // 2 * (name == blanked)] = 0
        return np.broadcast_to(row.astype(found.dtype), shape)

    def _operand(self, node: Node, slot: int) -> Fact | None:
        name = node.inputs[slot]
        maker = maker_of(self.flow, name)
        fact = self._facts.get(name) or Fact(self._type(name))
        if fact.values is not None or not fact.type.dtype.startswith("float"):
            return fact if name else None
        try:
            if (
                maker
                and plain_name(maker) == "Gather"
                and self.flow.tensor_named("".join(maker.inputs[:1]))
            ):
                noise = np.random.default_rng(0).normal(size=_shape(fact.type))
                return fact._replace(values=noise.astype(fact.type.dtype))
            require(plain_name(node) in ("Add", "Sub"))
            return fact._replace(values=np.zeros(_shape(fact.type), fact.type.dtype))
        except Unknown:
            return fact


def _shape(found: Type) -> list[int]:
    shape = [size for size in found.shape or () if isinstance(size, int) and size >= 0]
    require(found.shape is not None and len(shape) == len(found.shape))
    require(found.dtype in NUMPY_TYPES and math.prod(max(n, 1) for n in shape) <= MOST_VALUES)
    return shape
