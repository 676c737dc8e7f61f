"""Count multiply-accumulates, as a polynomial in the symbolic dimensions."""

import collections
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from sphinx_onnx.model.graph import Dim, Graph, Node, Shape, Type
from sphinx_onnx.operators import traits

Term = tuple[Dim, ...]  # factors
_STANDARD_DOMAINS = ("", "ai.onnx.ml")
_TYPICAL_SIZE = 16  # stands for a symbol where counts are only ranked


@dataclass
class Macs:
    terms: collections.Counter[tuple[str, ...]] = field(default_factory=collections.Counter)
    uncounted: collections.Counter[str] = field(default_factory=collections.Counter)

    @property
    def exact(self) -> int | None:
        symbolic = any(symbols and count for symbols, count in self.terms.items())
        return None if symbolic or self.uncounted else self.terms[()]

    @property
    def rough(self) -> int:
        return sum(count * _TYPICAL_SIZE ** len(symbols) for symbols, count in self.terms.items())

    def add(self, factors: Term) -> None:
        symbols = tuple(sorted(f for f in factors if isinstance(f, str)))
        self.terms[symbols] += math.prod(f for f in factors if isinstance(f, int))


def total(counts: Iterable[Macs]) -> Macs:
    result = Macs()
    for macs in counts:
        if macs.terms or macs.uncounted:
            result.terms.update(macs.terms)
            result.uncounted.update(macs.uncounted)
    return result


class _Unknown(Exception):
    pass


@dataclass
class _Call:
    node: Node
    types: Mapping[str, Type]

    def _shape(self, names: tuple[str, ...], position: int) -> Shape:
        found = self.types.get(names[position])
        if found is None or found.shape is None:
            raise _Unknown
        return found.shape

    def input(self, position: int) -> Shape:
        return self._shape(self.node.inputs, position)

    def output(self, position: int = 0) -> Shape:
        return self._shape(self.node.outputs, position)

    def has_input(self, position: int) -> bool:
        return any(self.node.inputs[position : position + 1])


def _known(*dims: Dim) -> Dim:
    return next((dim for dim in dims if dim is not None), None)


def _conv(weight: int) -> Callable[[_Call], list[Term]]:
    return lambda call: [(*call.output(), *call.input(weight)[1:])]


def _matmul(right: int) -> Callable[[_Call], list[Term]]:
    return lambda call: [(*call.output(), _known(call.input(right)[-2:][0], call.input(0)[-1]))]


def _gemm(right: int) -> Callable[[_Call], list[Term]]:
    def count(call: _Call) -> list[Term]:
        rows = call.input(0)[::-1][0 if call.node.attribute("transA") else 1]
        return [(rows, *call.input(right))]

    return count


def _projection(call: _Call) -> list[Term]:
    return [(*call.input(0)[:-1], *call.input(1))]


def _einsum(call: _Call) -> list[Term]:
    operands = call.node.attribute("equation").replace(" ", "").partition("->")[0].split(",")
    if len(operands) > 2:
        raise _Unknown  # the cost depends on the order of contraction
    sizes: dict[str | int, Dim] = {}
    for position, letters in enumerate(operands):
        shape = call.input(position)
        head, _, tail = letters.partition("...")
        spare = len(shape) - len(head) - len(tail)
        axes: list[str | int] = [*head, *range(-spare, 0), *tail]
        for axis, dim in zip(axes, shape):
            sizes[axis] = dim if sizes.get(axis, 1) in (1, None) else sizes[axis]
    return [tuple(sizes.values())] if len(operands) == 2 else []


def _attention(call: _Call) -> list[Term]:
    if call.node.domain:
        raise _Unknown
    key = call.input(1)
    lengths = [key[-2], *([call.input(4)[-2]] if call.has_input(4) else [])]
    # Each query element meets each key, and each output element each value.
    return [(*side, length) for side in (call.input(0), call.output()) for length in lengths]


def _recurrent(call: _Call) -> list[Term]:
    return [(*call.input(0)[:2], *call.input(weights)) for weights in (1, 2)]


_COUNTERS: dict[str, Callable[[_Call], list[Term]]] = {
    **dict.fromkeys(("Conv", "ConvInteger", "DeformConv", "FusedConv"), _conv(1)),
    "QLinearConv": _conv(3),
    "ConvTranspose": lambda call: [(*call.input(0), *call.input(1)[1:])],
    **dict.fromkeys(("MatMul", "MatMulInteger"), _matmul(1)),
    **dict.fromkeys(("DynamicQuantizeMatMul", "MatMulIntegerToFloat"), _projection),
    "QLinearMatMul": _matmul(3),
    "MatMulNBits": lambda call: [(*call.input(0), call.node.attribute("N"))],
    **dict.fromkeys(("Gemm", "FusedGemm"), _gemm(1)),
    "QGemm": _gemm(3),
    "Einsum": _einsum,
    "Attention": _attention,
    **dict.fromkeys(("LSTM", "GRU", "RNN", "DynamicQuantizeLSTM"), _recurrent),
}


def count_node(node: Node, types: Mapping[str, Type]) -> Macs:
    if node.body is not None:
        return count_graph(node.body)
    macs = Macs()
    try:
        if node.graphs:
            return _count_control_flow(_Call(node, types))
        if node.op in _COUNTERS:
            terms = _COUNTERS[node.op](_Call(node, types))
            if any(None in term for term in terms):
                raise _Unknown
            for term in terms:
                macs.add(term)
        elif _may_multiply(node):
            raise _Unknown
    except (_Unknown, IndexError, AttributeError, TypeError):  # the last three: a malformed node
        macs.uncounted[node.op] += 1
    return macs


def _may_multiply(node: Node) -> bool:
    category = traits.category(node)
    if category == "linear":
        return not node.op.startswith("TreeEnsemble")
    return category == "other" and node.domain not in _STANDARD_DOMAINS


def _count_control_flow(call: _Call) -> Macs:
    bodies = [count_graph(graph) for _, graph in call.node.graphs]
    if not any(body.terms or body.uncounted for body in bodies):
        return Macs()
    if call.node.op == "If" and all(body == bodies[0] for body in bodies):
        return bodies[0]
    if call.node.op != "Scan":
        raise _Unknown  # which branch runs, or how many rounds, is decided at run time
    scanned = call.input(len(call.node.inputs) - call.node.attribute("num_scan_inputs"))
    rounds = scanned[call.node.attribute("scan_input_axes", (0,))[0]]
    if rounds is None:
        raise _Unknown
    macs = Macs(uncounted=bodies[0].uncounted)
    for symbols, count in bodies[0].terms.items():
        macs.add((*symbols, count, rounds))
    return macs


def count_graph(graph: Graph) -> Macs:
    return total(count_node(node, graph.types) for node in graph.nodes)
