"""Properties that both the tests and the fuzzers check."""

import contextlib
import io

import onnx
from google.protobuf.message import DecodeError, Message

from sphinx_onnx import Error
from sphinx_onnx.options import parse_options
from sphinx_onnx.reading import files, reader, wire
from sphinx_onnx.selection.part import choose_part


def _drop_payloads(message):
    for field, content in message.ListFields():
        for inner in (
            (content if not isinstance(content, Message) else [content])
            if field.message_type
            else ()
        ):
            _drop_payloads(inner)
    if isinstance(message, onnx.TensorProto):
        for field, _ in message.ListFields():
            if field.name.endswith("_data") or field.name == "data_location":
                message.ClearField(field.name)


def structure(data):
    try:
        model = onnx.load_model_from_string(data)
    except DecodeError:
        return None
    model.DiscardUnknownFields()
    _drop_payloads(model)
    return model.SerializeToString(deterministic=True)


def check_walker(data):
    """The walker gives the structure that onnx reads, or refuses. Return whether it did not."""
    try:
        stripped = wire.strip(io.BytesIO(data), len(data)).data
    except (wire.Malformed, Error):
        return False
    expected = structure(data)
    if expected is not None:  # damage inside a skipped payload cannot be seen
        assert structure(stripped) == expected
    return True


def check_ort(data):
    """Anything that starts as an .ort file is read, or refused with our own error."""
    content = data[:2].ljust(4, b"\0") + b"ORTM" + data[8:]
    for hashes in (False, True):
        try:
            reader.read(files.from_bytes(content, hashes))
        except Error as error:
            assert error.subtype.name in ("LOAD", "LIMIT"), error


def check_selector(graph, text):
    """Any text selects nodes of the graph, or is refused with our own error."""
    for option in ("around", "scope", "hide"):
        with contextlib.suppress(Error):
            part = choose_part(graph, parse_options("dot", {option: text}))
            assert part.chosen
            assert part.chosen <= set(range(len(graph.nodes)))
