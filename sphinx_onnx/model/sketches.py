"""A few numbers for each row and column of a weight, to compare it without keeping its values.

A sketch is linear in the weight. So it shows whether one weight is another one rounded,
transposed, joined to others, or scaled row by row.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sphinx_onnx.model.graph import Tensor

Lines = NDArray[Any]  # for each line, a weighted sum of its numbers; below, their Euclidean length
_GOLDEN = (math.sqrt(5) - 1) / 2
_ROUNDING = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 1e-4, "float64": 1e-4}
_SMALLEST_HALF = 2e-7


def matrix_shape(shape: Sequence[int]) -> tuple[int, int]:
    """Return the rows and columns that a tensor is sketched as. A vector is one column."""
    size = math.prod(shape)
    rows = size if sum(length != 1 for length in shape) <= 1 else shape[0]
    return rows, size // max(1, rows)


def _shares(start: int, count: int) -> Lines:
    """No two are equal and none is small. The first is 1, so a column's sums are its values."""
    return np.asarray((np.arange(start, start + count) * _GOLDEN + 0.5) % 1 + 0.5, np.float32)


def sketch(blocks: Iterable[Lines], shape: Sequence[int]) -> str:
    """`blocks` are a tensor's rows, some at a time. Only a matrix has its columns sketched too."""
    width = matrix_shape(shape)[1]
    has_columns = len(shape) == 2 and width > 1
    across, rows, columns, start = _shares(0, width), [], np.zeros((2, width * has_columns)), 0
    with np.errstate(all="ignore"):
        for block in blocks:
            block = block.astype(np.float32, copy=False)
            squares = block * block
            rows.append([(block * across).sum(1), np.sqrt(squares.sum(1))])
            if has_columns:
                columns += [(block * _shares(start, len(block))[:, None]).sum(0), squares.sum(0)]
            start += len(block)
        columns[1] **= 0.5
        return np.concatenate([*rows, columns], 1).astype("<f4").tobytes().hex()


def lines_of(tensor: Tensor, axis: int | None = None) -> Lines | None:
    """Return a line for each place along an axis, or for each row. None if they are unknown."""
    rows, width = matrix_shape(tensor.shape)
    packed = tensor.sketch
    if tensor.dtype not in _ROUNDING or not tensor.size:
        return None
    if tensor.values is not None and len(tensor.values) == tensor.size:
        packed = sketch([np.reshape(tensor.values, (rows, width))], tensor.shape)
    try:
        lines = np.frombuffer(bytes.fromhex(packed), "<f4").reshape(2, -1).astype(float)
    except ValueError:  # a text model may say anything under the sketch's key
        return None
    if lines.shape[1] < rows:
        return None
    if axis is None or (tensor.shape[axis] == rows and (axis == 0 or width == 1)):
        return lines[:, :rows]
    if width == 1:
        return np.array([[lines[0] @ _shares(0, rows)], [np.linalg.norm(lines[0])]])
    return lines[:, rows:] if lines.shape[1] == rows + width else None


def are_close(old: Lines, new: Lines, dtypes: Iterable[str]) -> bool:
    """Tell whether lines differ only as rounding to the narrowest of these types would."""
    if old.shape != new.shape:
        return False
    rounding = max(_ROUNDING.get(dtype, 0) for dtype in dtypes)
    floor = _SMALLEST_HALF * 32 if rounding > 1e-3 and old.shape[1] > 1 else 0
    with np.errstate(all="ignore"):
        room = rounding * np.minimum(old[1], new[1]) + floor
        return bool(
            np.all((np.abs(old - new) <= room) | (old == new) | np.isnan(old) & np.isnan(new))
        )


def same_but_rounded(old: Tensor, new: Tensor, is_turned: bool = False) -> bool | None:
    """Compare two tensors of floats, of which one may be transposed. None if that is unknown."""
    first, second = lines_of(old, 1 if is_turned else None), lines_of(new, 0 if is_turned else None)
    if first is None or second is None:
        return None
    return are_close(first, second, (old.dtype, new.dtype))
