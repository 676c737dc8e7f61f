"""Nodes that shape inference understands, to stand in for those that stop it."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

_MOST_ELEMENTS = 64
_WHOLE_TYPES = (onnx.TensorProto.INT64, onnx.TensorProto.INT32, onnx.TensorProto.BOOL)
# onnxruntime's quantised operators: the standard one of the same shape, and its inputs.
_QUANTISED = {
    **dict.fromkeys(("QLinearAdd", "QLinearMul"), ("Add", slice(0, 4, 3))),
    **dict.fromkeys(
        ("QLinearSoftmax", "QLinearSigmoid", "QLinearLeakyRelu"), ("Identity", slice(1))
    ),
    "QLinearConcat": ("Concat", slice(2, None, 3)),
    "QLinearAveragePool": ("AveragePool", slice(1)),
    "QLinearGlobalAveragePool": ("GlobalAveragePool", slice(1)),
    "QGemm": ("Gemm", slice(0, 4, 3)),
}


def _sliced(data: Any, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Any:
    spans = [slice(None)] * data.ndim
    for k, axis in enumerate(range(len(starts)) if axes is None else axes):
        spans[axis] = slice(int(starts[k]), int(ends[k]), 1 if steps is None else int(steps[k]))
    return data[tuple(spans)]


def _filled(shape: Any, value: onnx.TensorProto) -> Any:
    if not 0 <= np.prod(np.maximum(shape, 1), dtype=float) <= _MOST_ELEMENTS:
        raise ValueError
    return np.full(shape, numpy_helper.to_array(value).ravel()[0])


# What exporters use to work out pads and shapes. Attributes come as keywords.
_FOLDS: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Equal": np.equal,
    "Where": np.where,
    "Identity": np.asarray,
    "Shape": lambda data: np.array(data.shape, np.int64),
    "Cast": lambda data, to: data.astype(helper.tensor_dtype_to_np_dtype(to)),
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Gather": lambda data, indices, axis=0: np.take(data, indices, axis),
    "Reshape": lambda data, shape, allowzero=0: data.reshape(shape),
    "Transpose": lambda data, perm=None: np.transpose(data, perm),
    "Unsqueeze": lambda data, axes: np.expand_dims(data, tuple(axes)),
    "Slice": _sliced,
    "ConstantOfShape": _filled,
}


def _is_small_and_whole(tensor: onnx.TensorProto) -> bool:
    is_here = tensor.data_location != onnx.TensorProto.EXTERNAL
    return is_here and tensor.data_type in _WHOLE_TYPES and tensor.ByteSize() < 16 * _MOST_ELEMENTS


def _folded(graph: onnx.GraphProto) -> Iterator[tuple[int, onnx.NodeProto]]:
    replaceable = {value.name for value in graph.input}
    known = {
        t.name: t for t in graph.initializer if _is_small_and_whole(t) and t.name not in replaceable
    }
    value_of = functools.cache(lambda name: numpy_helper.to_array(known[name]))
    for index, node in enumerate(graph.node):
        op = node.op_type
        if op == "Constant" and node.attribute and node.output:
            if _is_small_and_whole(node.attribute[0].t):
                known[node.output[0]] = node.attribute[0].t
        elif op in _FOLDS and not node.domain and all(name in known for name in node.input):
            # A node of another form than the rule is for stays as it is.
            with contextlib.suppress(TypeError, ValueError, IndexError, KeyError, AttributeError):
                attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
                tensor = numpy_helper.from_array(
                    np.asarray(_FOLDS[op](*map(value_of, node.input), **attributes))
                )
                if _is_small_and_whole(tensor):
                    known[node.output[0]] = tensor
                    yield index, helper.make_node("Constant", [], node.output, value=tensor)


def _unquantised(graph: onnx.GraphProto) -> Iterator[tuple[int, onnx.NodeProto]]:
    for index, node in enumerate(graph.node):
        if node.domain == "com.microsoft" and node.op_type in _QUANTISED:
            op, inputs = _QUANTISED[node.op_type]
            gives_floats = op == "Gemm" and not any(node.input[7:])
            if not gives_floats and not any(
                a.name == "channels_last" and a.i for a in node.attribute
            ):
                yield (
                    index,
                    onnx.NodeProto(
                        op_type=op,
                        input=node.input[inputs],
                        output=node.output,
                        attribute=node.attribute,
                    ),
                )


def put_in(graph: onnx.GraphProto) -> dict[int, bytes]:
    """Replace nodes of the graph. Return what `take_out` needs to bring them back."""
    originals = {}
    for index, standin in [*_folded(graph), *_unquantised(graph)]:
        originals[index] = graph.node[index].SerializeToString()
        graph.node[index].CopyFrom(standin)
    return originals


def take_out(graph: onnx.GraphProto, originals: dict[int, bytes]) -> None:
    for index, original in originals.items():
        graph.node[index].ParseFromString(original)
