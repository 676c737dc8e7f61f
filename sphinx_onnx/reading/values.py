"""Types, tensors and attribute values, from protos."""

import array
import hashlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sphinx_onnx.diagnostics import Error, Subtype, shorten
from sphinx_onnx.model.graph import Dim, Tensor, Type, bits_of
from sphinx_onnx.reading.expressions import parse_size
from sphinx_onnx.reading.fingerprints import DIGEST_KEY, SKETCH_KEY
from sphinx_onnx.reading.parsing import text_of
from sphinx_onnx.reading.protos import pb
from sphinx_onnx.reading.wire import FILLING_KEY, SKIPPED_KEY

_DTYPES = {number: name.lower() for name, number in pb.TensorProto.DataType.items()} | {
    pb.TensorProto.UNDEFINED: "",
    pb.TensorProto.FLOAT: "float32",
    pb.TensorProto.DOUBLE: "float64",
}
_LONG_LIST, _LONG_TENSOR = 64, 1024
_PACKED = {"bool": "B", "uint8": "B", "float16": "f", "float32": "f", "int32": "i", "int64": "q"}
# NumPy's own types, each with the field that lists its elements as they are.
_LISTS = {"float32": "float_data", "float64": "double_data", "int64": "int64_data", "float16": ""}
_LISTS |= dict.fromkeys(("bool", "int8", "uint8", "int16", "uint16", "int32"), "int32_data")


def dtype_name(number: int) -> str:
    return _DTYPES.get(number, f"type#{number}")


def dtype_number(name: str) -> int:
    return next((number for number, each in _DTYPES.items() if each == name), 0)


def dim_of(dim: pb.TensorShapeProto.Dimension) -> Dim:
    if dim.HasField("dim_value"):
        return dim.dim_value if dim.dim_value >= 0 else None
    return parse_size(text_of(dim.dim_param))


def type_of(proto: pb.TypeProto) -> Type | None:
    match proto.WhichOneof("value"):
        case "tensor_type" | "sparse_tensor_type" as field:
            tensor = getattr(proto, field)
            shape = tuple(map(dim_of, tensor.shape.dim)) if tensor.HasField("shape") else None
            dtype = dtype_name(tensor.elem_type)
            return Type("tensor" if field == "tensor_type" else "sparse", dtype, shape)
        case "sequence_type":
            return Type("sequence", inner=type_of(proto.sequence_type.elem_type))
        case "optional_type":
            return Type("optional", inner=type_of(proto.optional_type.elem_type))
        case "map_type":
            key = dtype_name(proto.map_type.key_type)
            return Type("map", key, inner=type_of(proto.map_type.value_type))
        case "opaque_type":
            return Type("opaque", text_of(proto.opaque_type.name))
    return None


def _payload(proto: pb.TensorProto) -> int:
    """Return the bytes of strings, or of a type whose width we do not know."""
    stated = (e.value for e in proto.external_data if e.key in ("length", SKIPPED_KEY))
    elsewhere = sum(int(text) for text in stated if text.isdecimal() and len(text) < 20)
    listed = sum(map(len, proto.string_data)) + len(proto.int32_data)  # narrow types: a byte each
    return elsewhere + len(proto.raw_data) + listed


def tensor_of(proto: pb.TensorProto) -> Tensor:
    dtype, shape = dtype_name(proto.data_type), tuple(proto.dims[:])
    if min(shape, default=0) < 0:
        name = shorten(text_of(proto.name), 80)
        raise Error(
            Subtype.LOAD, f"the tensor '{name}' has a negative size; export the model again"
        )
    nbytes = (math.prod(shape) * bits_of(dtype) + 7) // 8 if bits_of(dtype) else _payload(proto)
    if proto.data_location == pb.TensorProto.EXTERNAL:
        entries = {entry.key: entry.value for entry in proto.external_data[:]}
        return Tensor(
            dtype,
            shape,
            nbytes,
            digest=entries.get(DIGEST_KEY, ""),
            is_absent="location" in entries or entries.keys().isdisjoint((DIGEST_KEY, SKIPPED_KEY)),
            sketch=text_of(entries.get(SKETCH_KEY, "")),
            start=text_of(entries.get(FILLING_KEY, "")),
        )
    if proto.data_type == pb.TensorProto.STRING:
        digest = hashlib.sha256(repr(list(proto.string_data)).encode()).hexdigest()
        return Tensor(dtype, shape, nbytes, _strings(proto.string_data), digest)
    try:
        numbers, raw = _elements(proto, dtype)
    except (ValueError, TypeError, KeyError, IndexError, OverflowError):
        # An unknown type, or data that misses its shape.
        has_data = any(field.name.endswith("_data") for field, _ in proto.ListFields())
        return Tensor(dtype, shape, nbytes, is_absent=not has_data)
    code = _PACKED.get(dtype) if numbers.size > _LONG_TENSOR and numbers.ndim > 1 else None
    values = _numbers(numbers.ravel(), code) if code else tuple(numbers.ravel().tolist())
    return Tensor(dtype, shape, nbytes, values, hashlib.sha256(raw).hexdigest())


def _elements(proto: pb.TensorProto, dtype: str) -> tuple[NDArray[Any], bytes]:
    """Return them with their bytes as `raw_data` would hold them."""
    if dtype in _LISTS and (proto.raw_data or _LISTS[dtype]):
        stored = np.dtype(dtype).newbyteorder("<")
        if raw := proto.raw_data:
            return np.frombuffer(raw, stored).reshape(proto.dims), raw
        numbers = np.array(getattr(proto, _LISTS[dtype])).astype(stored).reshape(proto.dims)
        return numbers, numbers.tobytes()
    from onnx import numpy_helper

    numbers = numpy_helper.to_array(proto)
    return numbers, proto.raw_data or numpy_helper.from_array(numbers).raw_data


def sparse_tensor_of(proto: pb.SparseTensorProto) -> Tensor:
    values, indices = tensor_of(proto.values), tensor_of(proto.indices)
    digest = values.digest + indices.digest if values.digest and indices.digest else ""
    nbytes = values.nbytes + indices.nbytes
    shape, is_absent = tuple(proto.dims), values.is_absent
    return Tensor(values.dtype, shape, nbytes, digest=digest, sparse=True, is_absent=is_absent)


def _string(data: bytes) -> str | bytes:
    try:
        return data if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return data


def _strings(items: Sequence[bytes]) -> tuple[str | bytes, ...]:
    listed = items[:]
    decoded = {item: _string(item) for item in set(listed)}  # a forest repeats a few modes
    return tuple(map(decoded.__getitem__, listed))


def _numbers(items: Sequence[Any] | NDArray[Any], code: str) -> Sequence[Any]:
    """Pack a long list: a forest has millions of numbers to send between processes."""
    if len(items) < _LONG_LIST:
        return tuple(items)
    return array.array(code, np.asarray(items, dtype=code).tobytes())


def value_of(attribute: pb.AttributeProto) -> Any:
    """Return the value of an attribute that holds no graph."""
    match attribute.type or _type_from_fields(attribute):
        case pb.AttributeProto.FLOAT:
            return attribute.f
        case pb.AttributeProto.INT:
            return attribute.i
        case pb.AttributeProto.STRING:
            return _string(attribute.s)
        case pb.AttributeProto.TENSOR:
            return tensor_of(attribute.t)
        case pb.AttributeProto.SPARSE_TENSOR:
            return sparse_tensor_of(attribute.sparse_tensor)
        case pb.AttributeProto.TYPE_PROTO:
            return type_of(attribute.tp)
        case pb.AttributeProto.FLOATS:
            return _numbers(attribute.floats, "f")
        case pb.AttributeProto.INTS:
            return _numbers(attribute.ints, "q")
        case pb.AttributeProto.STRINGS:
            return _strings(attribute.strings)
        case pb.AttributeProto.TENSORS:
            return tuple(map(tensor_of, attribute.tensors))
        case pb.AttributeProto.SPARSE_TENSORS:
            return tuple(map(sparse_tensor_of, attribute.sparse_tensors))
        case pb.AttributeProto.TYPE_PROTOS:
            return tuple(map(type_of, attribute.type_protos))
    return None


def _type_from_fields(attribute: pb.AttributeProto) -> int:
    """The first IR version had no `type` field."""
    types = {"f": 1, "i": 2, "s": 3, "t": 4, "floats": 6, "ints": 7, "strings": 8, "tensors": 9}
    return next((types[f.name] for f, _ in attribute.ListFields() if f.name in types), 0)
