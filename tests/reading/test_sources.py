import codecs
import gzip

import numpy as np
import onnx
import onnx_ir
import onnxscript
import pytest
from models import AFFINE, CNN, chain, model_of, parse, shown, tensor, titles, value
from onnx import helper
from onnxscript import opset18

from sphinx_onnx import Error, compare, draw, to_text

SAVED = {
    "plain": lambda data: data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "bom": lambda data: codecs.BOM_UTF8 + data,
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "padded": lambda data: b"\n " + data.replace(b"\n", b" \n") + b"\n\n",
}


@pytest.mark.filterwarnings("ignore:.*experimental")
@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("suffix", ["onnxtxt", "json", "textproto", "pbtxt"])
def test_text_formats_as_editors_save_them(tmp_path, suffix, way):
    model = parse(AFFINE)
    onnx.save(model, tmp_path / f"m.{suffix}")
    data = SAVED[way]((tmp_path / f"m.{suffix}").read_bytes())
    plain, packed = tmp_path / f"mon modèle.{suffix.upper()}", tmp_path / f"m.{suffix}.GZ"
    plain.write_bytes(data)
    packed.write_bytes(gzip.compress(data))
    assert to_text(plain) == to_text(packed) == to_text(model)


def test_gzipped_protobuf(tmp_path):
    (tmp_path / "m.onnx.gz").write_bytes(gzip.compress(CNN.read_bytes()))
    assert to_text(tmp_path / "m.onnx.gz") == to_text(CNN)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("m.onnx", b"", "is empty"),
        ("m.onnx", CNN.read_bytes()[:5000], "truncated"),
        ("m.onnx", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("m.onnx", tensor("x", [1, 2]).SerializeToString(), "no model"),
        ("m.onnx", b"<!doctype html>", "no ONNX model"),
        ("m.onnx.gz", gzip.compress(CNN.read_bytes())[:500], "gzip"),
        ("m.json", b'{"a": 1}', "no model"),
        ("m.onnxtxt", CNN.read_bytes(), "no model"),
        ("m.onnxtxt", b"g (float x) => {", "no model"),
    ],
    ids=range(9),
)
def test_bad_file_names_its_cause(tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(Error, match=cause):
        draw(tmp_path / name)


@onnxscript.script()
def swish(x):
    return opset18.Mul(x, opset18.Sigmoid(x))


def test_every_kind_of_value():
    model = chain(["Sigmoid", "Neg"])
    stored = model.SerializeToString()
    function = helper.make_function("f", "F", ["x"], ["y"], model.graph.node, model.opset_import)

    class Program:  # all that we use of torch.onnx.ONNXProgram
        model_proto = property(lambda self: model)

    for given in (model, model.graph, function, stored, onnx_ir.from_proto(model), Program()):
        assert titles(draw(given), "op") == ["Sigmoid", "Neg"]
    assert titles(draw(model.graph.node[0]), "op") == ["Sigmoid"]
    assert titles(draw(AFFINE), "op") == ["MatMul", "Relu"]
    assert titles(draw(swish), "op") == ["Sigmoid", "Mul"]
    assert model.SerializeToString() == stored
    with pytest.raises(Error, match="type int is not a model"):
        draw(3)


def test_external_data_outside_the_folder_is_not_read(tmp_path):
    paths = []
    for number in (1, 2):
        (tmp_path / f"secret{number}").write_bytes(np.full(2, number, np.float32).tobytes())
        weight = onnx.TensorProto(name="w", data_type=1, dims=[2], data_location=1)
        weight.external_data.add(key="location", value=f"../secret{number}")
        paths.append(tmp_path / "models" / f"{number}.onnx")
        paths[-1].parent.mkdir(exist_ok=True)
        model = model_of([helper.make_node("Add", ["x", "w"], ["y"])], weights=[weight])
        paths[-1].write_bytes(model.SerializeToString())
    comparison = compare(*paths)
    assert comparison.distance == 0
    assert "not compared" in comparison.text


def test_types_read_differently():
    inputs = [value("s", []), value("a", None), value("x", ["N", None, 0]), value("n", dtype=99)]
    text = shown(
        draw(model_of([helper.make_node("Sum", list("saxn"), ["y"])], inputs, [value("y", None)]))
    )
    for expected in ("float32 scalar", "float32 any rank", "float32 N × ? × 0", "type#99 [2]"):
        assert expected in text


@pytest.mark.parametrize(
    ("start", "what"),
    [
        (b"\x1c\0\0\0TFL3", "TensorFlow Lite"),
        (b"PK\x03\x04", "torch.onnx.export"),
        (b"\x80\x02\x8a", "PyTorch checkpoint"),
        (b'\x90\x01\0\0\0\0\0\0{"w"', "safetensors"),
    ],
)
def test_another_format_is_named(tmp_path, start, what):
    (tmp_path / "model.onnx").write_bytes(start + bytes(99))
    with pytest.raises(Error, match=what):
        to_text(tmp_path / "model.onnx")
