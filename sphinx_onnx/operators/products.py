"""Matrix products, and the recurrent operators that are made of them."""

import collections
from collections.abc import Iterable, Sequence
from typing import TypeVar

from sphinx_onnx.model import sizes
from sphinx_onnx.model.graph import Node
from sphinx_onnx.model.sizes import Extent
from sphinx_onnx.operators.call import Call, Extents, require
from sphinx_onnx.operators.entry import Entries, Operator, Result, each

T = TypeVar("T")
Subscript = str | int  # a letter, or a place in the ellipsis counted from its end


def transposed(node: Node, slot: int, axes: Iterable[T]) -> tuple[T, ...]:
    """Order an operand's axes as the transpositions in the node's attributes do."""
    found, side = tuple(axes), "AB"[slot]
    if node.attribute(f"transBatch{side}") and len(found) > 2:
        found = (*found[1:-1], found[0], found[-1])
    if node.attribute(f"trans{side}") and len(found) > 1:
        found = (*found[:-2], found[-1], found[-2])
    return found


def factor_shape(call: Call, slot: int) -> Extents:
    return transposed(call.node, slot, call.shape(slot, least=1))


def _inner(call: Call) -> Extent:
    return call.known.equal(factor_shape(call, 0)[-1], factor_shape(call, 1)[-2:][0])


def _matmul(call: Call) -> Result:
    left, right = factor_shape(call, 0), factor_shape(call, 1)
    _inner(call)
    return (*call.broadcast(left[:-2], right[:-2]), *left[-2:-1], *right[1:][-1:])


def _gemm(call: Call) -> Result:
    if call.fact(0).type.shape is None:
        require(call.node.opset < 29)  # from then on, of any rank
        return None, factor_shape(call, 1)[-1]
    if call.node.opset < 7 and len(call.shape()) > 2:  # early exporters left the flattening to it
        return call.shape()[0], factor_shape(call, 1)[-1]
    return _matmul(call)


def _product_macs(call: Call, result: Sequence[Extent]) -> Extent:
    inner = factor_shape(call, 1)[-2:][0]
    return sizes.product(result) * (inner if isinstance(inner, int) else _inner(call))


def _grouped(call: Call) -> Result:
    return (*call.shape(2, 2), call.shape(1, 3)[1 if call.whole("transB", 0) else 2])


def _lettered(letters: str, rank: int) -> list[Subscript]:
    head, dots, tail = letters.partition("...")
    spare = rank - len(head) - len(tail)
    require(spare == 0 or (dots and spare > 0))
    return [*head, *range(-spare, 0), *tail]


def einsum_axes(call: Call) -> tuple[list[list[Subscript]], list[Subscript]]:
    """Return the axes of each operand, and those of the result."""
    given, arrow, wanted = call.text("equation", "").replace(" ", "").partition("->")
    shapes, terms = call.shapes(), given.split(",")
    require(len(terms) == len(shapes))
    operands = [_lettered(term, len(shape)) for term, shape in zip(terms, shapes)]
    counts = collections.Counter(axis for axes in operands for axis in axes)
    if not arrow:
        wanted = "..." + "".join(
            sorted(a for a, n in counts.items() if isinstance(a, str) and n == 1)
        )
    head, dots, tail = wanted.partition("...")
    spare = sorted(axis for axis in counts if isinstance(axis, int) and dots)
    require(all(letter in counts for letter in head + tail))
    return operands, [*head, *spare, *tail]


def _einsum_sizes(call: Call) -> dict[Subscript, Extent]:
    found: dict[Subscript, Extent] = {}
    for axes, shape in zip(einsum_axes(call)[0], call.shapes()):
        for axis, size in zip(axes, shape):
            found[axis] = call.known.broadcast(found.get(axis, 1), size)
    return found


def _einsum(call: Call) -> Result:
    return tuple(map(_einsum_sizes(call).get, einsum_axes(call)[1]))


def _einsum_macs(call: Call, result: Sequence[Extent]) -> Extent:
    require(len(call.facts) <= 2)  # else the cost depends on the order of contraction
    return sizes.product(_einsum_sizes(call).values()) if len(call.facts) == 2 else 0


def _recurrent(call: Call) -> list[Result]:
    first, second, _ = call.shape(0, 3)
    ways = 2 if call.text("direction", "") == "bidirectional" else 1
    hidden = call.whole("hidden_size") if call.gives("hidden_size", 99) else call.shape(2, 3)[2]
    if call.whole("layout", 0):
        return [(first, second, ways, hidden), *[(first, ways, hidden)] * 2]
    return [(first, ways, second, hidden), *[(ways, second, hidden)] * 2]


def _recurrent_macs(call: Call, result: Sequence[Extent]) -> Extent:
    weights = sizes.product(call.shape(1)) + sizes.product(call.shape(2))
    return sizes.product(call.shape(0, 3)[:2]) * weights


def runs_reversed(node: Node) -> str:
    """Say which way a Scan or a recurrent operator reads its sequence, unless forward."""
    if node.acts_as in ("LSTM", "GRU", "RNN"):
        return "reversed" if node.attribute("direction") == "reverse" else ""
    if node.op != "Scan":
        return ""
    words = []
    for name, side in _SCAN_DIRECTIONS.items():
        flags = node.attribute(name, ())
        if isinstance(flags, tuple) and any(flags):
            which = ", ".join(str(position) for position, flag in enumerate(flags) if flag)
            words.append(f"{side} reversed" if len(flags) == 1 else f"{side} {which} reversed")
    return ", ".join(words)


_SCAN_DIRECTIONS = {
    "directions": "input",
    "scan_input_directions": "input",
    "scan_output_directions": "output",
}
MATMUL = Operator("linear", _matmul, macs=_product_macs, plain="MatMul")
GEMM = Operator("linear", _gemm, macs=_product_macs, plain="Gemm")

ENTRIES: Entries = {
    "MatMul": MATMUL,
    "MatMulInteger": MATMUL.at(0, 1).but(dtypes=("int32",)),
    "QLinearMatMul": MATMUL.at(0, 3).but(dtypes=(7,)),
    "Gemm": GEMM,
    "GroupedMatMul": Operator(
        "linear",
        _grouped,
        macs=lambda call, result: sizes.product(result) * call.shape(0, 2)[1],
        weights=(0, 1, 3),
    ),
    "Einsum": Operator("linear", _einsum, macs=_einsum_macs),
    **each(
        "LSTM GRU RNN",
        Operator(
            "linear", _recurrent, macs=_recurrent_macs, weights=(0, 1, 2, 3, 7), states=(5, 6)
        ),
    ),
}
