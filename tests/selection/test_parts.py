import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import CNN, VIT, chain, edges, parse, repeats, shown, titles
from oracles import check_selector

from sphinx_onnx import Error, draw, to_text
from sphinx_onnx.reading import files, reader

LINE = chain(["Abs", "Exp", "Log", "Neg", "Sin", "Cos", "Tan"])
FLATTEN = parse("""g (float[batch_size, 3, 4] x) => (float[batch_size, 12] y) {
    shape = Shape<end = 1>(x)
    rest = Constant<value_ints = [-1]>()
    target = Concat<axis = 0>(shape, rest)
    y = Reshape(x, target) }""")
GRAPH = reader.read(files.from_file(CNN)).graph


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"around": "Sin"}, "Exp Log Neg Sin Cos"),
        ({"around": "op:sin", "up": 0, "down": 2}, "Sin Cos Tan"),
        ({"start": "Log", "end": "value:v5"}, "Log Neg Sin"),
        ({"start": "index:5"}, "Cos Tan"),
        ({"end": "E*"}, "Abs Exp"),
        ({"hide": "Exp, Log , index:4-5"}, "Abs Neg Tan"),
    ],
)
def test_a_part_is_the_same_drawn_and_listed(options, expected):
    figure, text = draw(LINE, **options), to_text(LINE, **options)
    assert titles(figure, "op") == expected.split()
    assert [
        line.partition("(")[0] for line in text.splitlines() if "->" in line
    ] == expected.split()
    for output in (shown(figure), text):
        assert "of 7 nodes" in output or "4 nodes hidden" in output


def test_edges_join_through_hidden_nodes_and_end_at_the_border():
    assert ("Abs", "Neg") in edges(draw(LINE, hide="Exp, Log"))
    assert edges(draw(LINE, start="Log", end="Log")) == {("v2", "Log"), ("Log", "v3")}


@pytest.mark.parametrize(
    "scope", ["layers.0.attention", "/layers.0/attention", "LAYERS.0.Attention "]
)
def test_scope(scope):
    figure = draw(VIT, scope=scope)
    assert {"query", "key", "value", "Softmax"} <= set(titles(figure))
    assert "from layers.0.norm1" in shown(figure)


def test_a_large_part_folds_like_a_model():
    assert repeats(draw(VIT, scope="layers")) == [12]


def test_a_highlight_marks_the_closed_box_that_holds_it():
    boxes = draw(VIT, depth=2, highlight="Softmax", layers=False).data["boxes"]
    assert [box["title"] for box in boxes if box.get("mark")] == ["attention"]


def test_a_mistyped_selector_names_the_nearest():
    with pytest.warns(UserWarning, match="'Softmx'; nearest: Softmax"):
        assert repeats(draw(VIT, highlight="Softmx")) == [12]
    with pytest.raises(Error, match=r"nearest: layers\.0\.attention"):
        draw(VIT, scope="layers.0.atention")


def test_plumbing():
    assert "Shape" in titles(draw(FLATTEN))
    figure = draw(FLATTEN, plumbing="hide")
    assert (titles(figure, "op"), figure.data["hidden"]) == (["Reshape"], ["0", "1", "2"])
    assert "3 constant and shape nodes not shown" in shown(figure)


def test_dims():
    assert "B = batch_size" in shown(draw(FLATTEN))
    assert "→ 5 × 12" in shown(draw(FLATTEN, dims="batch_size = 5"))
    with pytest.raises(Error, match="nearest: batch_size"):
        draw(FLATTEN, dims={"batch": 5})


@pytest.mark.parametrize(
    ("mode", "legend"),
    [
        ("category", "linear"),
        ("scope", "stem"),
        ("parameters", "more parameters"),
        ("macs", "more MACs"),
        ("metadata:pkg.torch.onnx.name_scopes", "stem"),
    ],
)
def test_colours_come_with_a_legend(mode, legend):
    assert legend in shown(draw(CNN, color_by=mode)).partition("■")[2]


@settings(max_examples=300)
@given(st.text('*?[]!-:,"\\/.^ 09aConv') | st.text().map("index:".__add__) | st.text())
def test_any_selector_selects_or_is_refused(text):
    check_selector(GRAPH, text)


@pytest.mark.parametrize(
    ("options", "nearest"),
    [({"attributes": "stride"}, "strides"), ({"color_by": "metadata:x"}, "pkg")],
)
def test_a_name_that_no_node_has_warns(options, nearest):
    with pytest.warns(UserWarning, match=f"nearest: {nearest}"):
        draw(CNN, **options)


def test_a_node_that_is_read_only_for_its_shape_is_no_dead_end():
    model = parse("""g (float[2, 3] x, float[6] z) => (float[3, 2] y) {
        t = Transpose(x) s = Shape(t) y = Reshape(z, s) }""")
    assert ("Transpose", "Reshape") in edges(draw(model, plumbing="hide"))
