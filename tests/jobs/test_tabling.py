"""`tabulate`: what a table's cells say, and in which order."""

import json

import onnx
import pytest
from models import CNN, CONTROL_FLOW, EXAMPLES, IRIS, parse
from zoo_models import linear

from sphinx_onnx import Error, summarize, tabulate

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(name, content):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.SerializeToString())

    return save


def column(table, key="name"):
    return [row[key] for row in table.data["rows"]]


def lines(table):
    return [" ".join(line.split()) for line in table.text.splitlines()[2:]]


def test_a_row_agrees_with_the_card():
    every = "parameters, MACs, flops, size, nodes, inputs, outputs, producer, opset, precision"
    (row,), card = tabulate(CNN, columns=every).data["rows"], summarize(CNN).data
    card |= {"size": card["weight_bytes"], "opset": card["opsets"][""], "precision": "float32"}
    assert row == {key: card[key] for key in every.lower().split(", ")}


def test_ports_have_a_dtype_and_a_shape():
    text = (
        "g (float[N, 4, ?] x, seq(float[2]) s, bool b) => (float[] y) { y = Concat<axis=0>(x, x) }"
    )
    data = summarize(parse(text)).data
    assert [(port["dtype"], port["shape"]) for port in data["inputs"] + data["outputs"]] == [
        ("float32", ["N", 4, None]),
        (None, None),
        ("bool", []),
        ("float32", ["2*N", 4, None]),
    ]


def test_a_number_that_is_not_exact_says_so_and_has_no_value(save):
    generated = """g (float[1, 4] x) => (float[1, 2] y) <int64[2] s = {4, 2}> {
        w = ConstantOfShape(s)  y = MatMul(x, w) }"""
    custom = linear(4, 2, batch=1)
    custom.graph.node[1].domain = "local"
    for name, model in zip("abc", (linear(4, 2), parse(generated), custom)):
        save(f"{name}.onnx", model)
    table = tabulate(["*.onnx", IRIS], columns="name, parameters, flops")
    assert lines(table) == [
        "a 8 16 × N [N, 4]",
        "b unknown 16 [1, 4]",
        "c 8 at least 16 [1, 4]",
        "iris – – [?, 4]",
    ]
    assert column(table, "parameters") == [8, None, 8, None]
    assert column(table, "flops") == [None, 16, None, None]
    declared = tabulate(["a.onnx", "c.onnx"], dims="N=3", operators="local.Relu = relu")
    assert column(declared, "macs") == [24, 8]
    assert "in subgraphs" in tabulate(CONTROL_FLOW, columns="nodes").text


def test_sizes_apply_where_a_model_has_the_name():
    models = [linear(4, 2), linear(4, 2, "batch"), CNN]
    assert column(tabulate(models, dims="BATCH=2"), "macs")[:2] == [None, 16]
    assert column(tabulate(models, inputs="x=3x4"), "macs")[:2] == [24, 24]
    with pytest.warns(UserWarning, match="no model has an input named 'z'"):
        tabulate(models, inputs="z=3x4")
    with pytest.warns(UserWarning, match="model 'cnn': inputs: 'image' has 4 axes"):
        assert tabulate(models, inputs="image=3x4").data["left_out"] == ["cnn"]


def test_order(save):
    for name, model in {"n10": linear(2, 2, 9), "n9": linear(3, 3, 1), "N2": linear(1, 2)}.items():
        save(f"{name}.onnx", model)
    assert column(tabulate("*.onnx", sort="name")) == ["N2", "n9", "n10"]
    assert column(tabulate("*.onnx", sort="macs", columns="name")) == ["n9", "n10", "N2"]
    assert column(tabulate("*.onnx", sort="-macs")) == ["n10", "n9", "N2"]


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ("a/x.onnx b/y.onnx", "x y"),
        ("a/onnx/model.onnx b/onnx/model.onnx", "a b"),
        ("a/m.onnx b/m.onnx b/q8.onnx", "a/m b/m b/q8"),
        ("m.onnx m.pb n.onnx", "m.onnx m.pb n"),
        ("m.onnx old/m.onnx", "m old/m"),
    ],
)
def test_names(save, files, names):
    for file in files.split():
        save(file, linear(4, 2))
    assert column(tabulate(files.split())) == names.split()


def test_a_folder_stands_for_its_models(save):
    for name in ("a.onnx", "._a.onnx", "a.onnx.data", "README.md", "inner/b.onnx", "[c].onnx"):
        save(f"zoo/{name}", linear(4, 2))
    assert column(tabulate("zoo")) == column(tabulate("zoo/*")) == ["[c]", "a"]
    assert column(tabulate(["zoo/**/*.onnx", "zoo/a.onnx"])) == ["[c]", "a", "b"]
    assert column(tabulate("zoo/[c].onnx")) == ["[c]"]


@pytest.mark.parametrize(
    "models", [[], {}, None, "", "\0*", "none/*.onnx", "absent.onnx", "a" * 5000]
)
def test_no_model_at_all(save, models):
    with pytest.raises(Error) as caught:
        tabulate(models)
    assert caught.value.subtype.name in ("LOAD", "OPTION")


@pytest.mark.parametrize(
    "sheet",
    [
        b"model,Top-1,Licence\na,76.10,MIT\nb,9.5,\n",
        "\ufeffModel;Top-1;Licence\r\nA ;76,10;MIT\r\nb.onnx;9,5;n/a\r\n".encode(),
        "Top-1\tfile\tLicence\n76.10\tzoo\\a.onnx\tMIT\n9.5\t./zoo/b.onnx\t\n".encode("utf-16"),
        b",network,Top-1,Licence\n0,a,76.10,MIT\n1,b,9.5,\n",
    ],
)
def test_the_authors_table_however_it_is_saved(save, sheet):
    for name in "abc":
        save(f"zoo/{name}.onnx", linear(4, 2))
    save("own.csv", sheet)
    table = tabulate("zoo", columns="name", extra="own.csv", sort="top-1")
    assert lines(table) == ["b 9.5 –", "a 76.10 MIT", "c – –"]
    assert table.data["rows"][1] == {"name": "a", "Top-1": 76.1, "Licence": "MIT"}


def test_the_authors_columns_need_not_be_numbers_or_have_new_names(save):
    for name in "abc":
        save(f"{name}.onnx", linear(4, 2))
    save("own.csv", b"model,size,Version,F1\na,5M,1.10,76.9\nb,1B,2.1.3,76.13\nc,2M,3,TBD\n")
    table = tabulate("*.onnx", columns="size, extra:size, version", extra="own.csv", sort="f1")
    assert lines(table) == ["32 B 1B 2.1.3", "32 B 5M 1.10", "32 B 2M 3"]


@pytest.mark.parametrize(
    ("sheet", "said"),
    [
        (b"model,F1\nnet,1\nnett,2\nlost,3\n", "no model is named 'nett', 'lost'.*nearest: net"),
        (b"model,F1\nnet,1\nNET.onnx,2\n", "several rows for 'NET.onnx'"),
        (b"PK\x03\x04\0\0", "save its sheet as CSV"),
        (b"", "a column of models"),
    ],
)
def test_a_bad_table_costs_one_warning(save, sheet, said):
    save("net.onnx", linear(4, 2))
    save("own.csv", sheet)
    with pytest.warns(UserWarning, match=said) as caught:
        assert column(tabulate("net.onnx", columns="name, F1", extra="own.csv")) == ["net"]
    assert len(caught) == 1
    assert caught[0].filename == __file__


def test_metadata_and_saving(save, tmp_path):
    model = linear(4, 2)
    onnx.helper.set_model_props(model, {"License": "MIT"})
    table = tabulate([model, EXAMPLES / "iris.onnx"], columns=["name", "metadata: license"])
    assert lines(table) == ["model 1 MIT", "iris –"]
    table.save("table.json")
    assert json.loads((tmp_path / "table.json").read_text()) == table.data


def test_unknown_work_has_its_cause(save):
    text = """g (float[2, 2] x, bool c) => (float[2, 2] y) { y = If(c) <
        then_branch = t () => (float[2, 2] u) { u = MatMul(x, x) },
        else_branch = f () => (float[2, 2] v) { v = Abs(x) }> }"""
    save("a.onnx", parse(text))
    save("b.onnx", parse("g (float[] x) => (float[] y) { y = MatMul(x, x) }"))
    branching, unshaped = lines(tabulate("*.onnx", columns="macs"))
    assert branching.startswith("unknown (the branches of an If differ)")
    assert unshaped.startswith("unknown (MatMul not counted)")


def test_a_long_list_of_inputs_is_cut_and_follows_the_authors_columns(save):
    ports = ", ".join(f"float[batch_size, {k + 1}] {name * 9}" for k, name in enumerate("abcde"))
    save("a.onnx", parse(f"g ({ports}) => (float[] y) {{ y = Abs(aaaaaaaaa) }}"))
    save("top.csv", b"model,Top-1\na,70\n")
    table = tabulate("a.onnx", extra="top.csv")
    assert table.data["columns"][-2:] == ["Top-1", "inputs"]
    assert lines(table)[0].endswith("bbbbbbbbb: float32[batch_size, 2]; … 3 more")
    assert len(column(table, "inputs")[0]) == 5
