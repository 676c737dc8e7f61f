"""A Source becomes a Model, or text syntax. Call from a worker: onnx can crash on a bad model."""

import math
from typing import NamedTuple

from sphinx_onnx.diagnostics import Error, Subtype, shorten
from sphinx_onnx.model.graph import Model
from sphinx_onnx.reading.convert import Declared, check_size, convert
from sphinx_onnx.reading.files import Source
from sphinx_onnx.reading.parsing import all_nodes, parse, subgraphs
from sphinx_onnx.reading.protos import pb
from sphinx_onnx.reading.values import tensor_of

_PRINTED_ELEMENTS = 64


def read(source: Source, declared: Declared | None = None) -> Model:
    """Return the model with only the shapes that its file states."""
    proto = parse(source)
    check_size(proto)
    return convert(proto, declared)


class LeftOut(NamedTuple):
    tensors: int  # given without their values
    metadata: int  # nodes given without theirs
    functions: int


def syntax(source: Source, functions: bool) -> tuple[str, LeftOut]:
    """Return the model in ONNX text syntax."""
    import onnx

    model = parse(source)
    unlisted = 0 if functions else len(model.functions)
    if not functions:
        del model.functions[:]
    nodes = list(all_nodes([*model.graph.node, *(n for f in model.functions for n in f.node)]))
    graphs = [model.graph, *(graph for node in nodes for _, graph in subgraphs(node))]
    tensors = [tensor for graph in graphs for tensor in graph.initializer]
    tensors += [
        a.t for node in nodes for a in node.attribute if a.name == "value" and a.HasField("t")
    ]
    emptied = 0
    for tensor in tensors:
        if math.prod(tensor.dims) > _PRINTED_ELEMENTS or not _is_printable(tensor):
            bare = pb.TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type)
            bare.data_location = pb.TensorProto.EXTERNAL
            bare.external_data.add(key="location", value="omitted")
            tensor.CopyFrom(bare)
            emptied += 1
    described = sum(bool(node.metadata_props) for node in nodes)
    for node in nodes:
        del node.metadata_props[:]  # holds the author's paths
    emptied += sum(len(graph.sparse_initializer) for graph in graphs)
    left_out = LeftOut(emptied, described, unlisted)
    try:
        return onnx.printer.to_text(model), left_out
    except UnicodeDecodeError as error:  # a string attribute holds any bytes
        return error.object.decode(errors="backslashreplace"), left_out
    except (RuntimeError, ValueError, IndexError, onnx.shape_inference.InferenceError) as error:
        cause = f"onnx cannot print {source.label} ({shorten(str(error), 200)})"
        raise Error(Subtype.LOAD, f"{cause}; use the graph view") from None


def _is_printable(tensor: pb.TensorProto) -> bool:
    """Its values may lie in another file, or not fill its shape."""
    return min(tensor.dims, default=0) >= 0 and tensor_of(tensor).values is not None
