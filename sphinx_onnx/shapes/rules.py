"""Apply an operator's rules to one node."""

import math
from collections.abc import Sequence

import numpy as np

from sphinx_onnx.model.graph import Dim, Node, Type
from sphinx_onnx.model.knowledge import Knowledge, Mismatch, Unknown
from sphinx_onnx.model.sizes import Size
from sphinx_onnx.operators.call import MOST_AXES, MOST_VALUES, NUMPY_TYPES, Call, Fact, Values
from sphinx_onnx.operators.entry import Operator, Result, TypeRule
from sphinx_onnx.operators.table import in_plain_order, operator_of

_LARGEST = 2**63


def with_symbols(found: Type, known: Knowledge) -> Type:
    """Give each unknown size of a tensor a symbol, and keep the others short."""
    shape = found.shape
    if shape is None or all(type(size) is int and 0 <= size < _LARGEST for size in shape):
        return found
    checked = tuple([_checked(size, known) for size in shape])
    return found if checked == shape else Type(found.kind, found.dtype, checked)


def _checked(size: Dim, known: Knowledge) -> Dim:
    if isinstance(size, Size):
        known.note_size(size)
        known.seen.add(size)
        return known.tamed(size)
    return size if isinstance(size, int) and 0 <= size < _LARGEST else known.fresh()


def _dtype(rule: TypeRule, call: Call) -> str:
    try:
        if isinstance(rule, int):
            return call.fact(rule).type.dtype
        return rule if isinstance(rule, str) else rule(call)
    except Unknown:
        return ""


def apply(
    node: Node, given: Sequence[Fact | None], known: Knowledge, most_values: int = MOST_VALUES
) -> tuple[list[Fact], bool]:
    """Return what is known of each output, and whether the inputs' sizes fit together.

    An output of up to `most_values` elements comes with them, if they can be worked out.
    """
    entry = operator_of(node)
    whole = call = Call(node, given, known)
    if entry.operands is not None:
        call = Call(node, in_plain_order(node, given), known)
    results: list[Result] = []
    fits = True
    try:
        found = entry.shape(call)
        results = found if isinstance(found, list) else [found]
    except Unknown as unknown:
        fits = not isinstance(unknown, Mismatch)
    facts = []
    for position in range(len(node.outputs)):
        result = results[position] if position < len(results) else None
        if isinstance(result, Fact):
            facts.append(result._replace(type=with_symbols(result.type, known)))
        else:
            dtype = _dtype(entry.dtypes[min(position, len(entry.dtypes) - 1)], whole)
            shape = None if result and len(result) > MOST_AXES else result
            facts.append(Fact(with_symbols(Type("tensor", dtype, shape), known)))
    if entry.fold and facts and all(_is_small(fact, most_values) for fact in facts):
        facts = _folded(entry, call, facts)
    return facts, fits


def _is_small(fact: Fact, most_values: int) -> bool:
    shape = fact.type.shape
    if shape is None or fact.type.dtype not in NUMPY_TYPES or len(shape) > 8:
        return False
    numbers = [max(size, 1) for size in shape if isinstance(size, int)]
    return len(numbers) == len(shape) and math.prod(numbers) <= most_values


def _folded(entry: Operator, call: Call, facts: list[Fact]) -> list[Fact]:
    assert entry.fold
    try:
        found = entry.fold(call)
    except Unknown:
        return facts
    arrays = found if isinstance(found, list) else [found]
    if len(arrays) != len(facts):
        return facts
    return [Fact(f.type, _settled(a, f.type, call.known)) for f, a in zip(facts, arrays)]


def _settled(values: Values, found: Type, known: Knowledge) -> Values | None:
    """Give values their tensor's shape, and its element type if they are all numbers."""
    shape = [size for size in found.shape or () if isinstance(size, int)]
    if values.size != math.prod(shape):
        return None
    if values.dtype != object:
        return values.astype(found.dtype, copy=False).reshape(shape)
    elements = values.ravel().tolist()
    if any(element is None or isinstance(element, Size) for element in elements):
        short = [known.tamed(e) if isinstance(e, Size) else e for e in elements]
        return np.array(short, object).reshape(shape)
    if not all(abs(element) < _LARGEST for element in elements):
        return None
    return np.array(elements).astype(found.dtype).reshape(shape)
