"""Operators that change how numbers are stored."""

import numpy as np

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.model import sizes
from sphinx_onnx.model.graph import Dim, Node
from sphinx_onnx.operators.call import Call, Values, require, with_size
from sphinx_onnx.operators.entry import Entries, Operator, named_type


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


def _repacked(call: Call) -> tuple[Dim, ...]:
    shape = call.shape(least=1)
    return with_size(shape, call.axis(len(shape), -1), call.scalar(1) if call.has(1) else None)


def packed_as(node: Node) -> str:
    """Name the stored type of what Unpack or DequantizePacked gives, if the node states it."""
    if isinstance(bits := node.attribute("bits"), int):
        return f"uint{bits}"
    if isinstance(radix := node.attribute("radix"), int):
        return f"base {radix}"
    return shorten(str(node.attribute("format", "")).removeprefix("gguf:").upper(), 20)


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
        plain="DequantizeLinear",
    ),
    "DynamicQuantizeLinear": Operator(
        "quantization", lambda call: [call.shape(), (), ()], ("uint8", "float32", "uint8")
    ),
    "DequantizePacked": Operator(
        "quantization",
        lambda call: tuple(call.wholes("shape")),
        (named_type("output_dtype", "float32"),),
        unpacked={0: lambda call: sizes.product(call.wholes("shape"))},
    ),
    "Pack": Operator("quantization", _repacked, (named_type("output_type", "uint8"),)),
    "Unpack": Operator(
        "quantization",
        _repacked,
        ("uint8",),
        unpacked={0: lambda call: sizes.product(call.some(_repacked(call)))},
    ),
}
