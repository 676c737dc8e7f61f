import gzip
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import chain, heavy, random_models, tensor
from onnx import helper
from oracles import check_walker, structure

from sphinx_onnx import Error, draw
from sphinx_onnx.model import limits
from sphinx_onnx.reading import files, wire


def test_weights_are_left_out_wherever_they_are():
    first, second = files.from_bytes(heavy(0)), files.from_bytes(heavy(1))
    assert len(first.data) < 600 < len(heavy()) / 40
    assert structure(first.data) == structure(heavy())
    assert first.digest == second.digest
    assert files.from_bytes(heavy(0), True).digest != files.from_bytes(heavy(1), True).digest


def test_weights_are_not_read():
    class Counting(io.BytesIO):
        count = 0

        def read(self, size):
            self.count += size
            return super().read(size)

    stream = Counting(heavy())
    wire.strip(stream, len(heavy()))
    assert stream.count < 600


@pytest.mark.parametrize("width", [2, 40])
def test_weights_of_different_shapes_mean_more_work_than_equal_ones(width):
    def effort(heights):
        model = chain(["Neg"] * 100)
        weights = (tensor(f"w{k}", np.zeros((each, width))) for k, each in enumerate(heights))
        model.graph.initializer.extend(weights)
        return files.from_bytes(model.SerializeToString()).effort

    assert effort([16]) == effort([16, 16, 16]) < effort([16, 17]) < effort([16, 17, 18])


@given(random_models())
def test_generated_models_keep_their_structure(model):
    assert check_walker(model.SerializeToString())


@settings(max_examples=600)
@given(st.data())
def test_damaged_models_are_read_like_onnx_or_refused(data):
    damaged = bytearray(heavy())
    fields = [i for i, byte in enumerate(damaged) if byte]
    for position in data.draw(st.lists(st.sampled_from(fields), max_size=3)):
        damaged[position] = data.draw(st.integers(0, 255))
    check_walker(bytes(damaged[: data.draw(st.none() | st.sampled_from(fields))]))


def test_truncation_inside_a_weight_is_seen():
    assert not check_walker(heavy()[:-3000])


def nested(levels):
    graph = helper.make_graph([helper.make_node("Neg", ["x"], ["y"])], "g", [], [])
    data = graph.SerializeToString()
    for _ in range(levels):  # graph in attribute in node in graph
        data = wire.field(1, wire.field(5, wire.field(6, data)))
    return wire.field(7, data)


def doubling_calls(levels):
    model = chain(["F0"])
    model.graph.node[0].domain = "f"
    for level in range(levels):
        calls = [helper.make_node(f"F{level + 1}", [a], [b], domain="f") for a, b in ("xt", "ty")]
        model.functions.append(helper.make_function("f", f"F{level}", ["x"], ["y"], calls, []))
    return model


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: nested(2000), "30 levels"),
        (lambda: nested(31), "30 levels"),
        (lambda: doubling_calls(25), "500,000 nodes"),
        (lambda: wire.field(7, b"\n\0" * (limits.MAX_NODES + 1)), "500,000 nodes"),
    ],
)
def test_limits_are_refusals(make, limit):
    with pytest.raises(Error, match=f"past the limit of {limit}"):
        draw(make())


@pytest.mark.parametrize(("length", "what"), [(2**32, "unpacked"), (2**30, "structure")])
def test_a_small_file_cannot_claim_gigabytes(tmp_path, length, what):
    (tmp_path / "m.onnx.gz").write_bytes(gzip.compress(b"\x32" + wire._varint(length) + bytes(99)))
    with pytest.raises(Error, match=f"{what}.* past the limit"):
        draw(tmp_path / "m.onnx.gz")
