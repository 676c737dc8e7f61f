"""ONNX Runtime's .ort format, against what onnxruntime itself reads from it."""

import gzip
import struct
import tracemalloc

import flatbuffers
import numpy as np
import onnx
import pytest
from converting import converted
from hypothesis import given
from hypothesis import strategies as st
from models import CNN, CONTROL_FLOW, EXAMPLES, IRIS, model_of, parse, tensor, value, with_weights
from onnx import helper
from oracles import check_ort
from repositories import net

from sphinx_onnx import Error, compare, draw, summarize, to_text, tree_to_text
from sphinx_onnx.reading import files


def rarities():
    """It has a sequence, strings, a sparse weight, a tensor attribute and a size with no name."""
    nodes = [
        helper.make_node("SequenceAt", ["list", "at"], ["x"]),
        helper.make_node("Add", ["x", "thin"], ["y"]),
        helper.make_node("Shape", ["y"], ["size"]),
        helper.make_node("ConstantOfShape", ["size"], ["z"], value=tensor("v", [7])),
        helper.make_node("Gather", ["words", "at"], ["word"]),
    ]
    listed = helper.make_tensor_sequence_value_info("list", 1, [None, "n", 4])
    outputs = [value("z", None), value("word", [], onnx.TensorProto.STRING)]
    weights = [tensor("at", -1, np.int64), tensor("words", ["入", "b"], object)]
    model = model_of(nodes, [listed], outputs, weights)
    thin = helper.make_sparse_tensor(tensor("thin", [5]), tensor("", [2], np.int64), [4])
    model.graph.sparse_initializer.append(thin)
    model.doc_string = "Rare things"
    helper.set_model_props(model, {"licence": "none", "binary": "a\0b"})
    return model


MODELS = {
    **{
        name: lambda name=name: with_weights(EXAMPLES / f"{name}.onnx")
        for name in ("cnn", "unet_legacy", "vit", "iris")
    },
    "control_flow": lambda: onnx.parser.parse_model(CONTROL_FLOW.read_text()),
    "rarities": rarities,
}


def facts(path):
    """Nodes that do not wait for each other may be in either order, so leave out their numbers."""
    data = summarize(path).data
    layers = [{k: v for k, v in layer.items() if k != "nodes"} for layer in data["layers"]]
    names = "parameters weight_bytes macs macs_formula nodes inputs outputs opsets metadata"
    return sorted(map(repr, layers)), {name: data[name] for name in names.split()}


@pytest.mark.parametrize("fuses", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_it_is_the_model_that_onnxruntime_writes_back(tmp_path, name, fuses):
    ort = converted(MODELS[name](), tmp_path / "m.ort", fuses)
    back = converted(ort, tmp_path / "back.onnx")
    assert facts(ort) == facts(back)
    data = compare(back, ort).figure.data
    assert (data["differs"], data["weights_compared"]) == (False, True)


@pytest.fixture(scope="module")
def cnn(tmp_path_factory):
    return converted(with_weights(CNN), tmp_path_factory.mktemp("ort") / "cnn.ort", fuses=True)


def test_fused_nodes_are_in_running_order(cnn):
    graph = onnx.load_from_string(files.from_file(cnn).data).graph
    known = {"", *(each.name for each in (*graph.input, *graph.initializer))}
    assert "FusedConv" in {node.op_type for node in graph.node}
    for node in graph.node:
        assert known.issuperset(node.input)
        known.update(node.output)


def test_what_the_runtime_adds_is_no_change(tmp_path):
    model = with_weights(EXAMPLES / "unet_legacy.onnx")
    ort = converted(model, tmp_path / "m.ort")
    for pair in ((model, ort), (ort, model)):
        assert compare(*pair, view="summary").text.endswith("no difference")


def test_a_domain_in_use_is_a_change(cnn):
    broken = compare(with_weights(CNN), cnn).breaking
    assert [(each["what"], each["name"]) for each in broken] == [("opset", "com.microsoft")]


def test_a_diff_sees_other_weights(tmp_path):
    old, new = (converted(net(seed), tmp_path / f"{seed}.ort") for seed in (0, 1))
    assert "other values" in compare(old, new).text
    assert compare(net(1), new).distance == 0


def test_trees(tmp_path):
    assert tree_to_text(converted(IRIS, tmp_path / "iris.ort")) == tree_to_text(IRIS)


@pytest.mark.parametrize("name", ["M.ORT", "m.onnx", "m.ort.gz"])
def test_it_is_known_by_its_content(tmp_path, cnn, name):
    content = cnn.read_bytes()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    assert to_text(tmp_path / name) == to_text(content) == to_text(cnn)


def test_a_producer_may_have_the_name_of_the_format():
    model = parse("g (float[2] x) => (float[2] y) { y = Relu(x) }")
    model.producer_name = "ORTModule"
    assert model.SerializeToString()[4:8] == b"ORTM"
    assert "Relu" in to_text(model)


@pytest.mark.parametrize("hashes", [False, True])
def test_weights_are_not_loaded(tmp_path, cnn, hashes):
    weight = tensor("w", np.ones((2048, 4096)))
    nodes = [helper.make_node("MatMul", ["x", "w"], ["y"])]
    model = model_of(nodes, [value("x", [1, 2048])], [value("y", None)], [weight])
    path = converted(model, tmp_path / "m.ort")
    files.from_file(cnn, hash_weights=hashes)  # the imports
    tracemalloc.start()
    source = files.from_file(path, hash_weights=hashes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 4
    assert summarize(source).parameters == 2048 * 4096


def test_a_page_has_every_view_and_one_warning_for_a_damaged_file(project, cnn):
    project.write("m.ort", cnn)
    project.write("cut.ort", cnn.read_bytes()[:5000])
    project.page("""
        .. onnx-dot:: cut.ort

        .. onnx-dot:: m.ort

        .. onnx-text:: m.ort
           :view: onnx

        .. onnx-summary:: m.ort

        .. onnx-diff:: m.ort m.ort
    """)
    build = project.build()
    (warning,) = build.warnings
    assert "'cut.ort' is a truncated or damaged .ort file" in warning and "onnx.load" in warning
    for text in ("ox-svg", "opset_import", "FusedConv", "MACs", "no difference"):
        assert text in build.read()


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ort")
    return [
        converted(MODELS[n](), folder / "m.ort").read_bytes() for n in ("control_flow", "rarities")
    ]


def test_a_file_that_is_cut_short_is_refused(small):
    for content in small:
        for length in range(8, len(content) - 4, 37):
            with pytest.raises(Error, match="truncated or damaged"):
                files.from_bytes(content[:length])


def test_a_name_cannot_run_on_into_the_rest_of_the_file(small):
    content = bytearray(small[1])
    start = content.index(b"SequenceAt\0")
    struct.pack_into("<I", content, start - 4, content.index(0, start + 100) - start)
    with pytest.raises(Error, match="truncated or damaged"):
        files.from_bytes(bytes(content))


@given(st.data())
def test_damage_is_never_a_bug_of_ours(small, data):
    content = bytearray(data.draw(st.sampled_from(small)))
    words = st.sampled_from([0, 4, 2**31, 2**32 - 4]) | st.integers(0, len(content))
    for _ in range(data.draw(st.integers(1, 4))):
        place = 4 * data.draw(st.integers(2, len(content) // 4 - 1))
        struct.pack_into("<I", content, place, data.draw(words))
    check_ort(bytes(content))


class Forged:
    """Writes the files that onnxruntime would not."""

    def __init__(self):
        self.builder = flatbuffers.Builder()

    def table(self, offsets, numbers=()):
        self.builder.StartObject(13)
        for field, offset in offsets.items():
            self.builder.PrependUOffsetTRelativeSlot(field, offset, 0)
        for field, number in dict(numbers).items():
            self.builder.PrependInt32Slot(field, number, 0)
        return self.builder.EndObject()

    def listed(self, offset, times):
        self.builder.StartVector(4, times, 4)
        for _ in range(times):
            self.builder.PrependUOffsetTRelative(offset)
        return self.builder.EndVector()

    def nested(self, levels, times):
        graph = self.table({})
        for _ in range(levels):
            node = self.table({10: self.listed(self.table({7: graph}, {2: 5}), 1)})
            graph = self.table({2: self.listed(node, times)})
        return graph

    def echoing(self):
        name = self.builder.CreateString("x" * 50_000)
        return self.table({2: self.listed(self.table({8: self.listed(name, 50_000)}), 1)})

    def file(self, graph, version="6"):
        root = self.table({0: self.builder.CreateString(version), 1: self.table({7: graph})})
        self.builder.Finish(root, b"ORTM")
        return bytes(self.builder.Output())


@pytest.mark.parametrize(
    ("forge", "cause"),
    [
        (lambda f: f.file(f.nested(25, 10)), "damaged"),
        (lambda f: f.file(f.echoing()), "damaged"),
        (lambda f: f.file(f.nested(500, 1)), "past the limit of 30 levels"),
        (lambda f: f.file(f.nested(1, 1), "7"), "newer .ort format"),
        (lambda f: f.file(f.nested(0, 0)), "holds no model"),
    ],
)
def test_a_small_file_cannot_stand_for_an_endless_one(forge, cause):
    with pytest.raises(Error, match=cause):
        draw(forge(Forged()))
