"""A Source becomes a ModelProto."""

import re
from collections.abc import Iterable, Iterator

from google.protobuf import message

from sphinx_onnx.diagnostics import Error, Subtype, shorten
from sphinx_onnx.model import limits
from sphinx_onnx.reading.decoding import decoded
from sphinx_onnx.reading.protos import pb
from sphinx_onnx.reading.source import Source

_PARSE_ERRORS = (message.DecodeError, RecursionError, RuntimeError, ValueError, IndexError)
_HAS_HEADER = re.compile(r"(\s|#[^\n]*\n)*<")


def parse(source: Source) -> pb.ModelProto:
    try:
        if source.format == "protobuf":
            model = pb.ModelProto.FromString(source.data)
        else:
            model = _parse_text(decoded(source.data), source.format)
    except _PARSE_ERRORS as error:
        cause = error.args[0] if error.args else ""
        cause = cause.decode(errors="replace") if isinstance(cause, bytes) else str(cause)
        if "MaxDepth" in cause or "recursion" in cause:
            raise limits.refusal("the nesting of subgraphs", limits.MAX_NESTING, "levels") from None
        cause = shorten(" ".join(cause.split()), 240)
        text = f"{source.label} holds no model in {source.format} format ({cause})"
        raise Error(Subtype.LOAD, f"{text}; correct it or export it again") from None
    if not (model.graph.node or model.graph.input or model.graph.output or model.functions):
        cause = "holds no model" if source.data.strip() else "is empty and holds no model"
        raise Error(Subtype.LOAD, f"{source.label} {cause}; save a ModelProto with onnx.save")
    return model


def _parse_text(text: str, text_format_name: str) -> pb.ModelProto:
    import onnx
    from google.protobuf import json_format, text_format

    if not text.strip():
        return pb.ModelProto()
    try:
        if text_format_name == "json":
            return json_format.Parse(text, pb.ModelProto())
        if text_format_name == "textproto":
            return text_format.Parse(text, pb.ModelProto())
        model = onnx.parser.parse_model(text)
    except (text_format.ParseError, json_format.ParseError, onnx.parser.ParseError) as error:
        raise ValueError(*error.args) from None
    if not _HAS_HEADER.match(text):
        complete_header(model)
    return model


def complete_header(model: pb.ModelProto) -> None:
    """Import the newest version of each domain in use."""
    import onnx

    newest = {"": onnx.defs.onnx_opset_version(), "ai.onnx.ml": onnx.defs.onnx_ml_opset_version()}
    used = {node.domain for node in all_nodes(model.graph.node)} | {""}
    for domain in sorted(used - {opset.domain for opset in model.opset_import}):
        model.opset_import.add(domain=domain, version=newest.get(domain, 1))
    model.ir_version = model.ir_version or pb.IR_VERSION


def graphs_of(name: str, attribute: pb.AttributeProto) -> Iterator[tuple[str, pb.GraphProto]]:
    if attribute.HasField("g"):
        yield text_of(name), attribute.g
    for position, graph in enumerate(attribute.graphs):
        yield f"{text_of(name)}.{position}", graph


def subgraphs(node: pb.NodeProto) -> Iterator[tuple[str, pb.GraphProto]]:
    for attribute in node.attribute:
        yield from graphs_of(attribute.name, attribute)


def all_nodes(nodes: Iterable[pb.NodeProto]) -> Iterator[pb.NodeProto]:
    for node in nodes:
        yield node
        for _, graph in subgraphs(node):
            yield from all_nodes(graph.node)


def text_of(name: str | bytes) -> str:
    """Protobuf gives a name that is not UTF-8 as bytes."""
    return name if isinstance(name, str) else name.decode(errors="backslashreplace")
