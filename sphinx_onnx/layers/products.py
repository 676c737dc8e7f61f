"""The axes of a matrix product, whichever operator spells it."""

import functools
from typing import NamedTuple

from sphinx_onnx.layers.net import Step
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.operators.products import Subscript as Label
from sphinx_onnx.operators.products import einsum_axes, transposed
from sphinx_onnx.operators.table import operator_of

PRODUCTS = ("MatMul", "Gemm", "Einsum")


class Contraction(NamedTuple):
    """Labels for the axes of both operands and of the result, as in Einsum."""

    operands: tuple[tuple[Label, ...], tuple[Label, ...]]
    result: tuple[Label, ...]

    def summed(self, slot: int) -> list[int]:
        """Return the axes of an operand that are summed over, counted from the end."""
        labels = self.operands[slot]
        return [k - len(labels) for k, label in enumerate(labels) if label not in self.result]

    def own(self, slot: int) -> list[Label]:
        """Return the labels of the result that only this operand has."""
        other = self.operands[1 - slot]
        return [x for x in self.operands[slot] if x in self.result and x not in other]

    def in_result(self, labels: list[Label]) -> list[int]:
        return sorted(self.result.index(label) - len(self.result) for label in labels)


def is_packed(step: Step) -> bool:
    """Tell whether the second operand's shape is that of its storage, not of its matrix."""
    entry = operator_of(step.node)
    return bool(entry.unpacked or entry.defaults.get("block_size"))


def product_of(step: Step) -> Contraction | None:
    """An operand of unknown rank is taken as a matrix, which is right for its last two axes."""
    try:
        if step.op == "Einsum":
            operands, result = einsum_axes(step.call())
            if len(operands) != 2:
                return None
            return Contraction((tuple(operands[0]), tuple(operands[1])), tuple(result))
        left, right = len(step.input(0).shape or (0, 0)), len(step.input(1).shape or (0, 0))
        if is_packed(step):
            return _matrix_product(left, 2)
        plain = _matrix_product(left, right)
        if not step.node.attributes:
            return plain
        first, second = plain.operands
        return Contraction((_stored(step, 0, first), _stored(step, 1, second)), plain.result)
    except Unknown:
        return None


@functools.cache
def _matrix_product(left: int, right: int) -> Contraction:
    """Return the labels of a MatMul of operands with these ranks."""
    first: tuple[Label, ...] = (*range(2 - left, 0), "i", "k")[-left:]
    second: tuple[Label, ...] = (*range(2 - right, 0), "k", "j") if right > 1 else ("k",)
    made = (*range(2 - max(left, right), 0), *(x for x in "ij" if x in (*first, *second)))
    return Contraction((first, second), made)


def _stored(step: Step, slot: int, labels: tuple[Label, ...]) -> tuple[Label, ...]:
    """Order an operand's labels as they are before the node's own transposes."""
    order = transposed(step.node, slot, range(len(labels)))
    return tuple(label for _, label in sorted(zip(order, labels), key=lambda pair: pair[0]))
