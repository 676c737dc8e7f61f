"""Follow each column of a value back through preprocessing, to a column of an input."""

import dataclasses
import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import add, mul, sub, truediv
from typing import Any

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.model.graph import Node, Shape, Tensor
from sphinx_onnx.model.walks import reach

MAX_COLUMNS = 200_000
Transform = Callable[[Any], Any]
_ARITHMETIC = {"Add": add, "Sub": sub, "Mul": mul, "Div": truediv}


@dataclass(frozen=True)
class InputColumn:
    """A column that is computed from one column of a model's input.

    `steps` turn the input's value into this one. Without `categories` they are monotonic.
    """

    input: str
    index: int
    input_dtype: str
    dtype: str
    steps: tuple[Transform, ...] = ()
    moves: bool = False  # the steps change numbers, not only missing values
    imputed: bool = False
    categories: tuple[Any, ...] | None = None  # the input values that the steps tell apart

    def value(self, given: Any) -> Any:
        for step in self.steps:
            given = step(given)
        return given

    def then(self, step: Transform, **changes: Any) -> "InputColumn":
        return dataclasses.replace(self, steps=(*self.steps, step), **changes)


Columns = list[InputColumn | None]  # None: made by a step that cannot be followed


def rounded(value: float, dtype: str) -> float:
    code = {"float32": "f", "float16": "e"}.get(dtype, "d")
    try:
        return float(struct.unpack(code, struct.pack(code, value))[0])
    except OverflowError:
        return math.copysign(math.inf, value)


def _shape(flow: Flow, name: str) -> Shape:
    found = flow.graph.types.get(name)
    return (found and found.shape) or ()


def width_of(flow: Flow, name: str) -> int | None:
    """Return the number of columns of a value; None if it is unknown, too many, or no table."""
    shape = _shape(flow, name)
    if not shape or len(shape) > 2:
        return None
    width = 1 if len(shape) == 1 and not isinstance(shape[0], int) else shape[-1]
    return width if isinstance(width, int) and width <= MAX_COLUMNS else None


def trace(flow: Flow, index: int) -> Columns | None:
    """Return the columns of a node's first input."""
    known: dict[str, Columns | None] = {}
    for name in flow.graph.inputs:
        if (width := width_of(flow, name)) is not None:
            dtype = flow.graph.types[name].dtype
            known[name] = [InputColumn(name, column, dtype, dtype) for column in range(width)]
    ancestors = reach([index], flow.before.__getitem__) - {index}
    for step in (i for i in flow.order if i in ancestors):
        node = flow.nodes[step]
        constants = [flow.stored(*operand) for operand in flow.operands(step)]
        try:
            columns = _follow(node, [known.get(name) for name in node.inputs], constants, flow)
        except (IndexError, TypeError, AttributeError, ValueError):
            columns = None  # an operand is not of the kind that the rule is for
        for position, name in enumerate(node.outputs):
            width = width_of(flow, name)
            followed = columns if position == 0 and width in (None, len(columns or ())) else None
            known[name] = followed or (None if width is None else [None] * width)
    return known.get(flow.nodes[index].inputs[0]) if flow.nodes[index].inputs else None


def _follow(node: Node, inputs: list[Any], constants: list[Any], flow: Flow) -> Columns | None:
    """Return the columns of a node's first output from those of its inputs; None if unknown."""
    first: Columns = inputs[0]
    match node.op:
        case "Identity":
            return first
        case "Flatten" if node.attribute("axis", 1) == 1:
            return first
        case "Reshape":
            rows, *rest = constants[1].values
            keeps_rows = math.prod(rest) == len(first) or (rows == 0 and rest == [-1])
            return first if keeps_rows and rows in (-1, 0) and len(rest) <= 1 else None
        case "Concat" | "FeatureVectorizer" if node.attribute("axis", 1) != 0:
            widths = [len(columns) for columns in inputs]
            if list(node.attribute("inputdimensions", widths)) != widths:
                return None  # it pads or cuts them
            joined = [column for columns in inputs for column in columns]
            # One-hot blocks are N × features × categories, and are joined along the last axis.
            shapes = (_shape(flow, name) for name in node.inputs)
            interleaves = any(len(shape) > 2 and shape[1] != 1 for shape in shapes)
            return None if interleaves or len(joined) > MAX_COLUMNS else joined
        case "ArrayFeatureExtractor" if _is_table(flow, node):
            return [first[column] for column in constants[1].values]
        case "Gather" if node.attribute("axis", 0) in (1, -1) and _is_table(flow, node):
            return [first[column] for column in constants[1].values]
        case "Slice" if _is_table(flow, node) and len(constants) == 4:
            (start,), (stop,), (axis,) = (tensor.values for tensor in constants[1:])
            return first[start:stop] if axis in (1, -1) else None
        case "OneHotEncoder":
            categories = node.attribute("cats_strings") or node.attribute("cats_int64s")
            if len(first) * len(categories) > MAX_COLUMNS:
                return None
            return [_encoded(column, {name: 1.0}, 0.0) for column in first for name in categories]
        case "Add" | "Sub" | "Mul" | "Div":
            return _each(first, constants[1], partial(_applied, node.op))
    return _follow_each(node, first)


def _is_table(flow: Flow, node: Node) -> bool:
    """Tell whether a node's first input has only rows and columns to pick from."""
    shape = _shape(flow, node.inputs[0])
    return len(shape) <= 2 or (shape[1] == 1 and node.attribute("axis", -1) == -1)


def _follow_each(node: Node, columns: Columns) -> Columns | None:
    """Follow an operator that treats each column by itself; None for any other."""
    match node.op:
        case "Cast":
            target = "".join(a.label for a in node.attributes if a.name == "to")
            return [column and _cast(column, target) for column in columns]
        case "Scaler":
            floats = [_cast(c, "float32") if c and "int" in c.dtype else c for c in columns]
            shifted = _each(floats, node.attribute("offset", (0.0,)), partial(_applied, "Sub"))
            scaled = _each(shifted, node.attribute("scale", (1.0,)), partial(_applied, "Mul"))
            return [column and _cast(column, "float32") for column in scaled]
        case "Imputer" if math.isnan(node.attribute("replaced_value_float", 0.0)):
            return _each(columns, node.attribute("imputed_value_floats"), _imputed)
        case "Binarizer":
            threshold = node.attribute("threshold", 0.0)
            return [c and c.then(lambda x: float(x > threshold), moves=True) for c in columns]
        case "LabelEncoder":
            lists: Any = {a.name.partition("_")[0]: a.value for a in node.attributes}
            table = dict(zip(lists.get("keys"), lists.get("values")))
            if node.attribute("default_tensor") or any(isinstance(v, str) for v in table.values()):
                return None
            default, dtype = node.attribute("default_int64", -1), "int64"
            if node.attribute("values_floats") is not None:
                default, dtype = node.attribute("default_float", 0.0), "float32"
            return [_encoded(column, table, default, dtype) for column in columns]
    return None


def _each(
    columns: Columns,
    numbers: Tensor | Sequence[float],
    apply: Callable[[InputColumn, float], InputColumn | None],
) -> Columns:
    """Call `apply` on each column with its own number, or with the one that all share."""
    if isinstance(numbers, Tensor):
        if numbers.values is None or numbers.size != (numbers.shape or (1,))[-1]:
            raise ValueError
        numbers = numbers.values
    listed = list(numbers) * len(columns) if len(numbers) == 1 else numbers
    return [column and apply(column, n) for column, n in zip(columns, listed, strict=True)]


def _applied(op: str, column: InputColumn, number: float) -> InputColumn | None:
    """Add an arithmetic step to a column; None if it would not be monotonic on floats."""
    is_monotonic = math.isfinite(number) and (number or op in ("Add", "Sub"))
    if "float" not in column.dtype or not is_monotonic:
        return None
    return column.then(lambda x: rounded(_ARITHMETIC[op](x, number), column.dtype), moves=True)


def _imputed(column: InputColumn, filler: float) -> InputColumn:
    return column.then(lambda x: filler if math.isnan(x) else x, imputed=True)


def _cast(column: InputColumn, dtype: str) -> InputColumn | None:
    """Add a cast to a column; None if it cannot be followed."""
    if dtype == column.dtype:
        return column
    if column.dtype == "string":
        return None
    if dtype in ("float32", "float64"):
        narrows = column.dtype == "float64"
        return column.then(lambda x: rounded(x, dtype), dtype=dtype, moves=column.moves or narrows)
    if dtype == "int64" and ("int" in column.dtype or column.categories is not None):
        return column.then(math.trunc, dtype=dtype)
    return None


def _encoded(
    column: InputColumn | None, table: dict[Any, Any], default: float, dtype: str = "float32"
) -> InputColumn | None:
    """Add a look-up in `table` to a column; None if its categories cannot be named."""
    if column is None or column.moves or not table or any(key != key for key in table):
        return None
    if column.categories is None and "float" in column.dtype and isinstance(next(iter(table)), int):
        return None  # the runtime truncates first, so a category is a range of inputs
    categories = tuple(table) if column.categories is None else column.categories
    return column.then(lambda x: table.get(x, default), dtype=dtype, categories=categories)
