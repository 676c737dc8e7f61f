"""Restate a tree's tests in terms of the model's inputs."""

import math
import struct
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.diagnostics import Error, Subtype
from sphinx_onnx.operators.ensembles import Ensemble, Split, malformed
from sphinx_onnx.trees import columns
from sphinx_onnx.trees.columns import InputColumn

_MISSING = ("", "nan", "none", "missing", "?", "na", "null")


class Features:
    """Names the features that trees test, and restates their tests on the model's inputs.

    A feature is an input's name and column or, where that is not known, the tree's own index.
    """

    def __init__(self, flow: Flow, index: int, ensemble: Ensemble, is_main: bool) -> None:
        """Trace the ensemble at `index` back to the inputs, if its graph `is_main`.

        The inputs of any other graph are not the model's.
        """
        self.source = "".join(ensemble.node.inputs[:1])
        self._types = flow.graph.types
        traced = (is_main and columns.trace(flow, index)) or []
        self._width = max(len(traced), ensemble.width)
        is_text = getattr(self._types.get(self.source), "dtype", "") == "string"
        if 0 < len(traced) < self._width or is_text:
            raise malformed("it tests a column that its input lacks, or a string")
        self._columns = [
            None if c and c.moves and c.categories is None and ensemble.tests_equality else c
            for c in traced
        ]
        self._widths = {
            name: columns.width_of(flow, name) or 0 for name in flow.graph.inputs if is_main
        }
        self._inputs = [(name, k) for name, n in self._widths.items() for k in range(n)]
        self.is_direct = self.source in self._widths
        self._open_ended = not traced
        self._names: dict[Hashable, str] = {}
        self.all_followed = bool(self._columns) and all(self._columns)

    @property
    def imputes(self) -> bool:
        return any(column and column.imputed for column in self._columns)

    @property
    def order(self) -> Sequence[Any]:
        """Return the features in the order in which a sample lists their values."""
        return self._inputs if any(self._columns) else range(self._width)

    def name_inputs(self, names: Sequence[str]) -> bool:
        """Name the columns of the model's inputs. Return False if the count does not fit."""
        if self.is_direct and self._open_ended and len(names) >= self._width:
            self._names = dict(enumerate(names))
        elif len(names) == len(self._inputs):
            self._names = dict(zip(self._inputs, names))
        return bool(self._names)

    def _is_miscount(self, given: int, needed: int) -> bool:
        """Tell whether there are too few, or too many for an input whose width is known."""
        return given < needed or (given > needed and not self._open_ended)

    def name_own_columns(self, names: Sequence[str]) -> None:
        """Name the columns that the trees read, and stop following them to the inputs."""
        if self._is_miscount(len(names), self._width):
            message = f"feature-names lists {len(names)} names for {len(self.order)} columns"
            raise Error(Subtype.OPTION, f"{message}; give one name for each")
        self._columns, self._names, self.all_followed = [], dict(enumerate(names)), False

    def name(self, feature: Any) -> str:
        if feature in self._names:
            return self._names[feature]
        if isinstance(feature, int):
            return f"x{feature}"
        name, column = feature
        if len(self._widths) == 1 and self.all_followed:
            return f"x{column}"
        return str(name) if self._widths[name] == 1 else f"{name}[{column}]"

    def row(self, sample: tuple[str, ...]) -> dict[Hashable, Any]:
        """Parse a sample as typed into a value for each feature."""
        if self._is_miscount(len(sample), len(self.order)):
            message = f"sample has {len(sample)} values for {len(self.order)} columns"
            raise Error(Subtype.OPTION, f"{message}; give one value for each")
        if not self.all_followed and not self.is_direct:
            message = "sample cannot be followed through this model's preprocessing; leave it out"
            raise Error(Subtype.OPTION, message)
        row: dict[Hashable, Any] = {}
        for feature, text in zip(self.order, sample):
            dtype = self.dtype(feature)
            try:
                number = "nan" if text.lower() in _MISSING else text
                row[feature] = text if dtype == "string" else columns.rounded(float(number), dtype)
            except ValueError:
                cause = f"sample: '{text}' is no value for {self.name(feature)}"
                raise Error(Subtype.OPTION, f"{cause}; give a number or nan") from None
        return row

    def of_column(self, index: int) -> Hashable:
        """Return the feature behind one of the trees' own columns."""
        column = self._columns[index] if index < len(self._columns) else None
        return (column.input, column.index) if column else index

    def dtype(self, feature: Any) -> str:
        found = self._types.get(self.source if isinstance(feature, int) else feature[0])
        return found.dtype if found else "float32"

    def restate(self, split: Split) -> Split:
        """Return the same test on the model's input, or as it is if that cannot be followed."""
        assert isinstance(split.feature, int)
        column = self._columns[split.feature] if 0 <= split.feature < len(self._columns) else None
        if column is None:
            return split

        def passes(given: Any) -> bool:
            return split.passes(column.value(given))

        dtype = column.input_dtype
        can_miss, is_whole = "float" in dtype, "int" in dtype
        missing = passes(math.nan) if can_miss else None
        restated = split._replace(feature=(column.input, column.index), missing=missing)
        if column.categories is not None:
            unlisted = max(column.categories) + 1 if is_whole else math.inf if can_miss else None
            other = passes(unlisted)
            values = tuple(value for value in column.categories if passes(value) != other)
            return _oriented(restated, "in", values, dtype, swap=other)
        # Past 2**24 a cast to float32 merges whole numbers.
        may_merge = is_whole and column.steps and split.test[0] in "<>"
        if not (column.moves or (may_merge and abs(split.values[0]) >= 2**24)):
            return restated._replace(dtype=dtype) if dtype == "float64" else restated
        last, low_passes = _boundary(passes, column)
        return _oriented(restated, "<=", (last,), dtype, swap=not low_passes)


def _oriented(split: Split, test: str, values: tuple[Any, ...], dtype: str, swap: bool) -> Split:
    """Return a split with another test. With `swap`, its branches change places."""
    true, false = (split.false, split.true) if swap else (split.true, split.false)
    missing = None if split.missing is None else split.missing != swap
    return Split(split.feature, test, values, dtype, true, false, missing)


def _boundary(passes: Callable[[Any], bool], column: InputColumn) -> tuple[float, bool]:
    """Find the last input that goes the way of the lowest one.

    Undoing the arithmetic would round differently from the runtime, so search instead.
    """
    if "float" in column.input_dtype:
        real, whole, infinity = (
            ("d", "q", 0x7FF << 52) if column.input_dtype == "float64" else ("f", "i", 0xFF << 23)
        )

        def nth(rank: int) -> float:
            return math.copysign(struct.unpack(real, struct.pack(whole, abs(rank)))[0], rank)

        low, high = -infinity, infinity
    else:
        nth, low, high = int, -(2**63), 2**63  # type: ignore[assignment]
    low_passes = passes(nth(low))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if passes(nth(middle)) == low_passes else (low, middle - 1)
    return nth(low), low_passes
