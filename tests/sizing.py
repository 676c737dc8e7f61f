"""Hold inferred shapes against those of a run."""

import copy
import functools
import warnings

import numpy as np
import onnx
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

from sphinx_onnx.model import sizes
from sphinx_onnx.reading import files, reader
from sphinx_onnx.shapes import sizing
from sphinx_onnx.wording import formulas

onnxruntime.set_default_logger_severity(4)
REFUSALS = (runtime.Fail, runtime.InvalidArgument, runtime.InvalidGraph, runtime.NotImplemented)
REFUSALS += (runtime.RuntimeException, RuntimeError, ValueError)


@functools.cache
def operator_cases():
    from onnx.backend.test.case import node

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [case for case in node.collect_testcases(None) if case.model]


def inferred(model, **dims):
    read = reader.read(files.from_bytes(model.SerializeToString()))
    return sizing.with_shapes([read], tuple(dims.items()), ())[0].graph


def session(model, level="ORT_DISABLE_ALL", save_as=""):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.optimized_model_filepath = str(save_as)
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def with_weights(model):
    """Return a copy with random numbers in place of the weights that its file lacks."""
    model, chance = copy.deepcopy(model), np.random.default_rng(0)
    for stored in model.graph.initializer:
        if stored.data_location == onnx.TensorProto.EXTERNAL:
            dtype = onnx.helper.tensor_dtype_to_np_dtype(stored.data_type)
            numbers = chance.random(stored.dims, np.float32).astype(dtype)
            stored.CopyFrom(onnx.numpy_helper.from_array(numbers, stored.name))
    return model


def run_all(model, feeds):
    """Return every value of the main graph."""
    model = copy.deepcopy(model)
    del model.graph.output[:], model.graph.value_info[:]
    names = [name for node in model.graph.node for name in node.output if name]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return dict(zip(names, session(model).run(None, feeds)))


def evaluate(size, values):
    """Work out a size from its text, as a reader would."""
    return eval(str(formulas.PLAIN.size(size)), {"ceil": np.ceil}, values)


def check(graph, results, values):
    """Assert that no stated size is false. Return how many tensors are known, of how many."""
    known = []
    for name, result in results.items():
        if isinstance(result, np.ndarray):
            found = graph.types.get(name)
            shape = found and found.shape
            stated = [sizes.can_be_stated(size) for size in shape or ()]
            known.append(shape is not None and all(stated))
            if shape is not None:
                claimed = [evaluate(s, values) if ok else None for s, ok in zip(shape, stated)]
                wanted = [size if ok else None for size, ok in zip(result.shape, stated)]
                assert (len(shape), claimed) == (result.ndim, wanted), (name, shape)
            if found and found.dtype and result.dtype.kind in "fiub":
                assert _same_type(found.dtype, result), name
    return sum(known), len(known)


def _same_type(dtype, result):
    return dtype == result.dtype.name or dtype.startswith(("float8", "int4", "uint4", "bfloat"))


def graph(text, opset=21, /, **weights):
    """Parse a graph. A weight is given by its values or, as a tuple, by its shape."""
    imports = f'"": {opset}, "com.microsoft": 1, "local": 1'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> g {text}")
    chance = np.random.default_rng(0)
    for name, data in weights.items():
        array = chance.random(data, np.float32) if isinstance(data, tuple) else np.array(data)
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model
