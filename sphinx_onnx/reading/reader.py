"""A Source becomes a Model, or text syntax. Call from a worker: onnx can crash on a bad model."""

import math

import onnx

from sphinx_onnx.diagnostics import Error, Subtype, suggest
from sphinx_onnx.model.graph import Model
from sphinx_onnx.reading import inference
from sphinx_onnx.reading.convert import check_size, convert
from sphinx_onnx.reading.files import Source
from sphinx_onnx.reading.parsing import all_nodes, parse, subgraphs

_PRINTED_ELEMENTS = 64


def read(
    sources: tuple[Source, ...], dims: tuple[tuple[str, int], ...], infers: bool
) -> list[Model]:
    """Each name in `dims` must be in at least one of the models."""
    protos = [parse(source) for source in sources]
    symbols: set[str] = set()
    for proto in protos:
        check_size(proto)
        if dims:
            symbols |= inference.fix_dims(proto, dict(dims))
    for name, _ in dims:
        if name not in symbols:
            message = f"dims: no dimension is named '{name}'; {suggest(name, sorted(symbols))}"
            raise Error(Subtype.SELECT, message)
    return [convert(proto, infers) for proto in protos]


def syntax(source: Source, functions: bool) -> tuple[str, int]:
    """Return the ONNX text syntax, and how many tensors it gives without their values."""
    model = parse(source)
    if not functions:
        del model.functions[:]
    nodes = list(all_nodes([*model.graph.node, *(n for f in model.functions for n in f.node)]))
    graphs = [model.graph, *(graph for node in nodes for _, graph in subgraphs(node))]
    tensors = [tensor for graph in graphs for tensor in graph.initializer]
    tensors += [
        a.t for node in nodes for a in node.attribute if a.name == "value" and a.HasField("t")
    ]
    left_out = 0
    for tensor in tensors:
        if (
            math.prod(tensor.dims) > _PRINTED_ELEMENTS
            or tensor.data_location == onnx.TensorProto.EXTERNAL
        ):
            bare = onnx.TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type)
            bare.data_location = onnx.TensorProto.EXTERNAL
            bare.external_data.add(key="location", value="omitted")
            tensor.CopyFrom(bare)
            left_out += 1
    for node in nodes:
        del node.metadata_props[:]  # holds the author's paths
    left_out += sum(len(graph.sparse_initializer) for graph in graphs)
    try:
        return onnx.printer.to_text(model), left_out
    except UnicodeDecodeError as error:  # a string attribute holds any bytes
        return error.object.decode(errors="backslashreplace"), left_out
