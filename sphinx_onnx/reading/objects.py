"""Python objects that stand for a model become its bytes. The object is never changed."""

from typing import Any

import onnx

from sphinx_onnx.diagnostics import Error, Subtype
from sphinx_onnx.reading.parsing import complete_header, parse
from sphinx_onnx.reading.source import Source


def serialize(value: Any) -> bytes:
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    return bytes(_model_of(value).SerializeToString())


def _model_of(value: Any) -> onnx.ModelProto:
    if isinstance(value, onnx.ModelProto):
        return value
    if isinstance(value, str):
        return parse(Source(value.encode(errors="replace"), "onnxtxt", "the text"))
    if isinstance(value, onnx.GraphProto):
        return _wrap(onnx.ModelProto(graph=value))
    if isinstance(value, onnx.FunctionProto):
        graph = _untyped_graph(value.name, value.node, value.input, value.output)
        graph.value_info.extend(value.value_info)
        return _wrap(onnx.ModelProto(graph=graph, opset_import=value.opset_import))
    if isinstance(value, onnx.NodeProto):
        graph = _untyped_graph(value.op_type, [value], value.input, value.output)
        return _wrap(onnx.ModelProto(graph=graph))
    if hasattr(value, "to_model_proto"):  # ONNX Script
        try:
            return _model_of(value.to_model_proto())
        except ValueError:  # it has required attributes, so it is only a function
            return _model_of(value.to_function_proto())
    if hasattr(type(value), "model_proto"):  # torch.onnx.ONNXProgram
        return _model_of(value.model_proto)
    if any(cls.__module__.startswith("onnx_ir") for cls in type(value).__mro__):
        import onnx_ir

        return _model_of(onnx_ir.to_proto(value))
    raise Error(
        Subtype.LOAD,
        f"a value of type {type(value).__name__} is not a model; give a ModelProto, GraphProto, "
        "FunctionProto, NodeProto, path, bytes, onnx_ir.Model, ONNXProgram or ONNX Script function",
    )


def _untyped_graph(name: str, nodes: Any, inputs: Any, outputs: Any) -> onnx.GraphProto:
    def values(names: Any) -> list[onnx.ValueInfoProto]:
        return [onnx.ValueInfoProto(name=name) for name in dict.fromkeys(names) if name]

    return onnx.GraphProto(name=name, node=nodes, input=values(inputs), output=values(outputs))


def _wrap(model: onnx.ModelProto) -> onnx.ModelProto:
    complete_header(model)
    return model
