"""A Source becomes a Model, or text syntax. Call from a worker: onnx can crash on a bad model."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from sphinx_onnx.diagnostics import Error, Subtype, shorten
from sphinx_onnx.model.graph import Model
from sphinx_onnx.reading.convert import Declared, check_size, convert
from sphinx_onnx.reading.parsing import all_nodes, parse, subgraphs
from sphinx_onnx.reading.protos import pb
from sphinx_onnx.reading.source import Source
from sphinx_onnx.reading.values import tensor_of

_PRINTED_ELEMENTS = 64


def read(source: Source, declared: Declared | None = None) -> Model:
    """Return the model with only the shapes that its file states."""
    proto = parse(source)
    check_size(proto)
    return convert(proto, declared)


class LeftOut(NamedTuple):
    tensors: int  # given without their values
    metadata: int  # nodes given without theirs, or without their description
    functions: int
    parts: list[str]  # the other things that the syntax has no place for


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
    parts = _unprinted(model, graphs)
    emptied = 0
    for tensor in tensors:
        if math.prod(tensor.dims) > _PRINTED_ELEMENTS or not _is_printable(tensor):
            bare = pb.TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type)
            bare.data_location = pb.TensorProto.EXTERNAL
            bare.external_data.add(key="location", value="omitted")
            tensor.CopyFrom(bare)
            emptied += 1
    described = sum(map(_is_described, nodes))
    for node in nodes:
        del node.metadata_props[:]  # holds the author's paths
    emptied += sum(len(graph.sparse_initializer) for graph in graphs)
    left_out = LeftOut(emptied, described, unlisted, parts)
    try:
        return onnx.printer.to_text(model), left_out
    except UnicodeDecodeError as error:  # a string attribute holds any bytes
        return error.object.decode(errors="backslashreplace"), left_out
    except (RuntimeError, ValueError, IndexError, onnx.shape_inference.InferenceError) as error:
        cause = f"onnx cannot print {source.label} ({shorten(str(error), 200)})"
        raise Error(Subtype.LOAD, f"{cause}; use the graph view") from None


def _is_described(proto: Any) -> bool:
    return bool(proto.doc_string or proto.metadata_props)


def _unprinted(model: pb.ModelProto, graphs: Sequence[pb.GraphProto]) -> list[str]:
    """Name what the file has and onnx's printer passes over, nodes' metadata aside."""
    holders = (*graphs, *model.functions)
    values = (v for g in graphs for v in (*g.input, *g.output, *g.value_info, *g.initializer))
    present = {
        "training information": model.training_info,
        "quantization annotations": any(graph.quantization_annotation for graph in graphs),
        "device configurations": model.configuration,
        "metadata of graphs and functions": any(map(_is_described, holders)),
        "metadata of values": any(map(_is_described, values)),
    }
    return [name for name, is_present in present.items() if is_present]


def _is_printable(tensor: pb.TensorProto) -> bool:
    """Its values may lie in another file, or not fill its shape."""
    return min(tensor.dims, default=0) >= 0 and tensor_of(tensor).values is not None
