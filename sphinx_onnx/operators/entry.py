"""The form of one entry of the operator table."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from sphinx_onnx.model.graph import Dim
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.model.sizes import Extent
from sphinx_onnx.operators.call import Call, Fact, Values

Category = Literal[
    "linear",
    "attention",
    "embedding",
    "activation",
    "normalization",
    "pooling",
    "arithmetic",
    "layout",
    "quantization",
    "control",
    "other",
]
Result = Fact | tuple[Dim, ...] | None
ShapeRule = Callable[[Call], Result | list[Result]]  # a list if there are several outputs
MacRule = Callable[[Call, Sequence[Extent]], Extent]  # given the shape of the first output
Count = Callable[[Call], Extent]
TypeRule = int | str | Callable[[Call], str]  # as an input of the node, by name, or worked out
Entries = dict[str, "Operator"]


def uncounted(call: Call, result: Sequence[Extent]) -> Extent:
    raise Unknown


def first_shape(call: Call) -> Result:
    return call.shape()


def no_shape(call: Call) -> Result:
    return None


def named_type(attribute: str, otherwise: int | str) -> Callable[[Call], str]:
    """Take the element type from an attribute, if the node has it."""

    def rule(call: Call) -> str:
        found = (a.label for a in call.node.attributes if a.name == attribute and a.value)
        if label := next(found, ""):
            return label
        return otherwise if isinstance(otherwise, str) else call.fact(otherwise).type.dtype

    return rule


@dataclass(frozen=True, eq=False)
class Operator:
    category: Category
    shape: ShapeRule = first_shape
    dtypes: tuple[TypeRule, ...] = (0,)  # by output; the last goes for the rest
    macs: MacRule | None = None  # None: it has none
    fold: Callable[[Call], Values | list[Values]] | None = None  # its results, from small inputs
    function: Callable[..., Values] | None = None  # element by element, from a node and arrays
    weights: Sequence[int] | None = None  # the inputs that may hold weights; None: any
    statistics: Sequence[int] = ()  # those of them that are measured, not learned
    states: Sequence[int] = ()  # the inputs that it starts from: zeros, or else learned
    unpacked: Mapping[int, Count] = field(default_factory=dict)  # parameters, by packed input
    heads: Callable[[Call], Any] | None = None  # of attention
    estimator: Literal["", "trees", "linear_model", "svm"] = ""  # its attributes are a whole model
    precision: Callable[[Call], str] | None = None  # the type that its floats are rounded to
    has_turned_weights: bool = False  # a convolution's filters have their channels last
    commutes: bool = False
    is_random: bool = False
    value_inputs: int | None = None  # how many it reads, if the rest only lend a shape or a type
    plain: str = ""  # the standard operator that it is a form of
    operands: Sequence[int] | None = None  # where that one's inputs are
    # For an operator that onnx has no schema of:
    inputs: tuple[str, ...] = ()
    defaults: Mapping[str, Any] = field(default_factory=dict)

    def takes_weights(self, slot: int) -> bool:
        return self.weights is None or slot in self.weights

    def but(self, **changes: Any) -> Operator:
        return dataclasses.replace(self, **changes)

    def taking(self, inputs: str, **defaults: Any) -> Operator:
        return self.but(inputs=tuple(inputs.split()), defaults=defaults)

    def at(self, *operands: int) -> Operator:
        """Return the form of this operator that has its inputs at other positions."""
        slots = range(len(operands)) if self.weights is None else self.weights
        weights = [operands[slot] for slot in slots if slot < len(operands)]
        return self.but(operands=operands, weights=weights, fold=None, function=None)


def each(names: str, operator: Operator) -> Entries:
    return dict.fromkeys(names.split(), operator)


UNKNOWN = Operator("other", no_shape, ("",), uncounted)
