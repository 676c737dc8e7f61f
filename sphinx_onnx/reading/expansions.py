"""The nodes that the standard defines an operator by, which run where it has no kernel."""

from collections.abc import Mapping
from typing import Any

from sphinx_onnx.model.graph import Graph, Node, Type
from sphinx_onnx.reading.convert import convert
from sphinx_onnx.reading.protos import defs, pb
from sphinx_onnx.reading.values import dtype_number


def expansion(node: Node, types: Mapping[str, Type]) -> Graph | None:
    if node.domain:
        return None
    try:
        body = _body(node, types)
    except (defs.SchemaError, TypeError, ValueError, RuntimeError, IndexError):  # a malformed node
        return None
    imports = [pb.OperatorSetIdProto(version=node.opset)]
    graph = pb.GraphProto(node=pb.FunctionProto.FromString(body).node)
    return convert(pb.ModelProto(graph=graph, opset_import=imports)).graph if graph.node else None


def _body(node: Node, types: Mapping[str, Type]) -> bytes:
    from onnx import helper

    schema: Any = defs.get_schema(node.op, node.opset, "")
    if versions := [v for v in schema.function_opset_versions if v <= node.opset]:
        return bytes(schema.get_function_with_opset_version(max(versions)))
    versions = [v for v in schema.context_dependent_function_opset_versions if v <= node.opset]
    if not (versions and schema.min_input <= len(node.inputs) <= schema.max_input):
        return b""
    plain = (a for a in node.attributes if isinstance(a.value, int | float | str | tuple))
    proto = helper.make_node(node.op, node.inputs, node.outputs)
    proto.attribute.extend(helper.make_attribute(a.name, a.value) for a in plain if a.value != ())
    given = []
    for name in node.inputs:
        found = types.get(name) or Type()
        sizes = [size if isinstance(size, int) else None for size in found.shape or ()]
        shape = None if found.shape is None else sizes
        dtype = dtype_number(found.dtype) or pb.TensorProto.FLOAT
        given.append(helper.make_tensor_type_proto(dtype, shape).SerializeToString())
    return bytes(
        schema.get_context_dependent_function_with_opset_version(
            max(versions), proto.SerializeToString(), given
        )
    )
