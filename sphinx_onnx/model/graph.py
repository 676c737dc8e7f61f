"""Graphs, nodes, tensors and types."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from sphinx_onnx.model.sizes import Extent, can_be_stated
from sphinx_onnx.model.walks import indices, points_back, postorder

Dim = Extent | None  # None: nothing is known of it
Shape = tuple[Dim, ...]
TypeKind = Literal["tensor", "sparse", "sequence", "optional", "map", "opaque"]


@functools.lru_cache(maxsize=256)
def bits_of(dtype: str) -> int:
    """Read the width off the name, as NumPy gives packed types a whole byte."""
    match = re.match(r"[a-z]+(\d+)", dtype)
    return int(match[1]) if match else 8 if dtype == "bool" else 0


@dataclass(frozen=True, slots=True)
class Type:
    """A tensor, or a sequence, map or optional of `inner`. A map's `dtype` is its key's."""

    kind: TypeKind = "tensor"
    dtype: str = ""
    shape: Shape | None = None  # None: the rank is unknown
    inner: Type | None = None

    @property
    def as_stated(self) -> Type:
        """Return the type as readers see it, with None for each size that has no spelling."""
        shape = self.shape and tuple(dim if can_be_stated(dim) else None for dim in self.shape)
        return Type(self.kind, self.dtype, shape, self.inner and self.inner.as_stated)

    @property
    def nbytes(self) -> int | None:
        """Return a tensor's size, if it is a number."""
        if self.kind != "tensor" or self.shape is None or not (bits := bits_of(self.dtype)):
            return None
        numbers = [dim for dim in self.shape if isinstance(dim, int)]
        return math.ceil(math.prod(numbers) * bits / 8) if len(numbers) == len(self.shape) else None


@dataclass(frozen=True, slots=True)
class Tensor:
    """Stored numbers. `values` is flat, and None where they were skipped or are absent."""

    dtype: str
    shape: tuple[int, ...]
    nbytes: int
    values: Sequence[Any] | None = None
    digest: str = ""  # of the values; empty where they were not read
    sparse: bool = False
    is_absent: bool = field(default=False, compare=False)  # the model file has no values for it
    sketch: str = field(default="", compare=False, repr=False)  # stands in for skipped values
    precision: str = ""  # the narrower type that an annotation says its values are of
    start: str = field(default="", compare=False)  # the filling of the first KiB of skipped values

    @property
    def filling(self) -> str:
        """Say whether it holds "zeros", "ones" or "other" values. Empty if that is not known."""
        if self.values is None:
            return self.start
        if not any(self.values):
            return "zeros"
        return "ones" if all(value == 1 for value in self.values) else "other"

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def type(self) -> Type:
        return Type("sparse" if self.sparse else "tensor", self.dtype, self.shape)


@dataclass(frozen=True, slots=True)
class Attribute:
    """In a function body, `ref` names the call's attribute and `value` is what the call gave."""

    name: str
    value: Any
    ref: str = ""
    is_default: bool = False
    label: str = ""  # what a coded value stands for, such as an element type


NO_METADATA: Mapping[str, str] = {}


@dataclass(slots=True, eq=False)
class Node:
    """One use of an operator. It never changes, but a frozen class is slow to make."""

    op: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    domain: str = ""
    name: str = ""
    attributes: tuple[Attribute, ...] = ()
    slots: tuple[str, ...] = ()  # the operator's own name for each input
    metadata: Mapping[str, str] = field(default_factory=lambda: NO_METADATA)
    graphs: tuple[tuple[str, Graph], ...] = ()  # by attribute name
    captures: tuple[str, ...] = ()  # outer values that those graphs read
    function: str = ""  # the local function that it calls
    body: Graph | None = None  # of that function, typed for this call
    opset: int = 0  # the version of its domain
    overload: str = ""  # of its function
    declared: str = (
        ""  # the standard operator that an author says it acts as; `opset` is that one's
    )

    @property
    def acts_as(self) -> str:
        return self.declared or self.op

    @property
    def reads(self) -> tuple[str, ...]:
        """Inputs by position, then captures. An omitted input is an empty name."""
        return self.inputs + self.captures

    @property
    def inner(self) -> tuple[tuple[str, Graph], ...]:
        return self.graphs if self.body is None else (*self.graphs, ("function", self.body))

    def with_inner(self) -> Iterator[Node]:
        yield self
        for _, graph in self.inner:
            for node in graph.nodes:
                yield from node.with_inner()

    def attribute(self, name: str, default: Any = None) -> Any:
        for attribute in self.attributes:
            if attribute.name == name and attribute.value is not None:
                return attribute.value
        return default


@dataclass(frozen=True, slots=True, eq=False)
class Graph:
    name: str
    nodes: tuple[Node, ...]
    inputs: tuple[str, ...]  # without those that an initializer fills
    outputs: tuple[str, ...]
    weights: Mapping[str, Tensor]  # initializers
    types: Mapping[str, Type]
    # The initializers that a caller may replace, each with the type of its input.
    defaults: Mapping[str, Type] = field(default_factory=dict)
    constants: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # small, worked out, flat
    about: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by port; "" is itself
    origin: str = ""  # says where it is from, if it is a subgraph that is shown by itself
    prefix: str = ""  # of its nodes' references, in that case
    rounds: Dim = None  # how often it runs, if it is the typed body of a Loop

    def defined_names(self) -> set[str]:
        return {
            "",
            *self.inputs,
            *self.weights,
            *(name for node in self.nodes for name in node.outputs),
        }

    def free_names(self) -> list[str]:
        """Return the values that it takes from the graphs around it."""
        local = self.defined_names()
        used = (*(name for node in self.nodes for name in node.reads), *self.outputs)
        return [name for name in used if name not in local]

    def running_order(self) -> Sequence[int]:
        """List each node after those that it reads from."""
        order = indices(len(self.nodes))
        makers = {name: i for i, node in zip(order, self.nodes) for name in node.outputs if name}
        if points_back(enumerate(map(makers.get, node.reads) for node in self.nodes)):
            return order
        before = [[makers[name] for name in node.reads if name in makers] for node in self.nodes]
        return postorder(order, before.__getitem__)

    def walk(self, prefix: str = "") -> Iterator[tuple[str, Node, Graph]]:
        """Yield reference, node and graph for every node, those in subgraphs too."""
        for index, node in enumerate(self.nodes):
            yield f"{prefix}{index}", node, self
            for name, graph in node.graphs:
                yield from graph.walk(f"{prefix}{index}/{name}/")


@dataclass(frozen=True, slots=True, eq=False)
class Function:
    name: str  # with its domain, and its overload after a colon
    graph: Graph
    attributes: tuple[Attribute, ...]  # a value is the default
    opsets: Mapping[str, int]


@dataclass(frozen=True, slots=True, eq=False)
class Model:
    graph: Graph
    opsets: tuple[tuple[str, int], ...] = ()
    functions: tuple[Function, ...] = ()
    ir_version: int = 0
    producer: str = ""
    description: str = ""
    metadata: Mapping[str, str] = field(default_factory=dict)
    unshown: tuple[str, ...] = ()  # parts of the file that no view covers
