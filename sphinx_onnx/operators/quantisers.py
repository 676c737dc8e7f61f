"""Operators that change how numbers are stored."""

import math

import numpy as np

from sphinx_onnx.model.graph import Node, Tensor
from sphinx_onnx.operators.call import Call, Values, require, with_size
from sphinx_onnx.operators.entry import Entries, Operator, Result, named_type


def _quantised_type(call: Call) -> str:
    return named_type("output_dtype", 2 if call.has(2) else "uint8")(call)


def _steps(call: Call) -> tuple[Values, Values, Values]:
    """A quantiser does not spare the floats that exporters use to work out sizes."""
    zero = call.values(2) if call.has(2) else np.zeros(())
    found = call.values(0), call.values(1), zero
    require(all(each.dtype != object for each in found) and found[1].size == zero.size == 1)
    return found


def _quantise(call: Call) -> Values:
    values, scale, zero = _steps(call)
    require(_quantised_type(call) in ("int8", "uint8", "int16", "uint16"))
    room = np.iinfo(_quantised_type(call))
    return np.asarray(np.clip(np.rint(values / scale) + zero, room.min, room.max))


def _dequantise(call: Call) -> Values:
    values, scale, zero = _steps(call)
    return np.asarray((values.astype(np.float32) - zero.astype(np.float32)) * scale)


def _packed_count(node: Node, slot: int, tensor: Tensor) -> int:
    shape = node.attribute("shape")
    is_listed = isinstance(shape, tuple) and all(isinstance(size, int) for size in shape)
    return int(math.prod(shape)) if is_listed else tensor.size


def _repacked(call: Call) -> Result:
    shape = call.shape(least=1)
    return with_size(shape, call.axis(len(shape), -1), call.scalar(1) if call.has(1) else None)


ENTRIES: Entries = {
    "QuantizeLinear": Operator(
        "quantization",
        dtypes=(_quantised_type,),
        fold=_quantise,
        weights=(0,),
        plain="QuantizeLinear",
    ),
    "DequantizeLinear": Operator(
        "quantization",
        dtypes=(named_type("output_dtype", 1),),
        weights=(0,),
        fold=_dequantise,
        whole_weights=True,
        plain="DequantizeLinear",
    ),
    "DynamicQuantizeLinear": Operator(
        "quantization", lambda call: [call.shape(), (), ()], ("uint8", "float32", "uint8")
    ),
    "DequantizePacked": Operator(
        "quantization",
        lambda call: tuple(call.wholes("shape")),
        (named_type("output_dtype", "float32"),),
        unpacked=_packed_count,
    ),
    "Pack": Operator("quantization", _repacked, (named_type("output_type", "uint8"),)),
    "Unpack": Operator("quantization", _repacked, ("uint8",)),
}
