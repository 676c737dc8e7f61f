import numpy as np
import pytest
from forests import classic, version_5
from models import CNN, IRIS, parse, shown, titles

from sphinx_onnx import Error, draw_tree, tree_to_text


def body(model, **options):
    return tree_to_text(model, **options).split("\n\n", 1)[1].splitlines()


def test_the_format():
    rows = [(0, "LEQ", 0.8, 1, 2), 0.25, (1, "EQ", 3, 4, 3), (1, "EQ", 7, 4, 5), 0.001, -1.5]
    assert tree_to_text(classic(rows, base_values=[100.0])).splitlines() == [
        "TreeEnsembleRegressor: 1 tree",
        "aggregation: sum",
        "base values: 100",
        "transform: none",
        "",
        "tree 0",
        "x0 <= 0.8",
        "├─ true: 0.25",
        "└─ false: x1 in {3, 7}",
        "   ├─ true: 0.001",
        "   └─ false: -1.5",
    ]


def test_a_binary_weight_belongs_to_the_second_label():
    model = classic([(0, "GTE", 0.5, 1, 2), 0.1, 0.9], labels=["no", "yes"])
    assert body(model)[1:] == ["x0 >= 0.5", "├─ true: yes=0.1", "└─ false: yes=0.9"]
    assert "lives=0.1" in tree_to_text(model, class_names="dies, lives")


def test_a_long_chain_of_equalities_is_one_set():
    rows = [*((0, "EQ", i, 1201, i + 1) for i in range(1200)), 2, 1]
    assert body(classic(rows))[1:] == ["x0 in {0..1199}", "├─ true: 1", "└─ false: 2"]


def test_options():
    assert body(IRIS, max_depth=1)[-1] == "└─ false: … 3 more tests, 4 leaves"
    assert "versicolor=0.98," in tree_to_text(IRIS, precision=2)
    assert body(IRIS, feature_names="a, b, c, petal width")[1] == "petal width <= 0.8"
    assert [line for line in body(version_5(), trees="1") if line.startswith("tree")] == ["tree 1"]
    marked = [line for line in body(IRIS, sample="5, 3, 1, 0.2") if "<- sample" in line]
    assert (len(marked), "setosa=1" in marked[-1]) == (2, True)


def test_the_figure_has_the_same_tests_and_says_what_is_cut():
    figure = draw_tree(IRIS, sample=[5, 3, 1, 0.2])
    assert all(f"{title}\n" in tree_to_text(IRIS) for title in titles(figure, "op"))
    assert (len(titles(figure, "op")), len(titles(figure, "output"))) == (4, 5)
    assert sum("mark" in box for box in figure.data["boxes"]) == 2
    assert "4 leaves" in shown(draw_tree(IRIS, max_depth=1))


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (CNN, {}, "no tree ensemble"),
        (classic([(5, "LEQ", 0, 1, 2), 1, 2]), {}, "malformed"),
        (IRIS, {"trees": "7"}, "no tree 7"),
        (IRIS, {"feature_names": "a, b"}, "2 names for 4"),
        (IRIS, {"sample": "1, 2, x, 4"}, "'x' is no value"),
        (IRIS, {"node": "Nothing"}, "nothing matches"),
        (classic([(0, "LEQ", 0, 1, 2), (0, "LEQ", 0, 1, 2), 1]), {}, "malformed"),
        (classic([(0, "LEQ", 0, 1, 9), 1]), {}, "malformed"),
    ],
)
def test_refusals(model, options, cause):
    with pytest.raises(Error, match=cause):
        tree_to_text(model, **options)


def behind(steps, rows, inputs="float[N, 2] given", stored=""):
    """Put steps, which make `x`, before a tree."""
    tree = classic(rows)
    model = parse(f"g ({inputs}) => (float[N, 1] y) {stored} {{ {steps} }}")
    model.graph.node.extend(tree.graph.node)
    model.opset_import.append(tree.opset_import[-1])
    return model


STUMP = [(1, "LEQ", 0.7, 1, 2), 1, 2]


def test_input_names_are_not_put_on_columns_that_cannot_be_followed():
    model = behind("x = MatMul(given, w)", STUMP, stored="<float[2, 2] w = {1, 1, 1, -1}>")
    text = tree_to_text(model, feature_names="age, fare")
    assert "x1 <= 0.7" in text
    assert "columns of 'x'" in text


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (behind("x = Identity(given)", STUMP, "double[N, 2] given"), "x1 <= 0.699999988079071"),
        (
            behind("x = Cast<to = 1>(given)", [(0, "LEQ", 1.7e9, 1, 2), 1, 2], "int64[N, 2] given"),
            "x0 <= 1700000064",
        ),
        (
            behind(
                """wide = Cast<to = 7>(given)
                hot = ai.onnx.ml.OneHotEncoder<cats_int64s = [4, 9]>(wide) x = Flatten(hot)""",
                STUMP,
                "int32[N, 1] given",
            ),
            "x0 == 9",
        ),
    ],
)
def test_a_test_is_exact_in_the_type_of_the_input(model, expected):
    assert body(model)[1] == expected


def test_a_sample_may_be_a_table_of_one_row():
    assert tree_to_text(IRIS, sample=np.ones((1, 4))) == tree_to_text(IRIS, sample="[1, 1, 1, 1]")


@pytest.mark.parametrize(
    "names", ["""["a", "b", "c", "d, e"]""", "['a', 'b', 'c', 'd, e']", 'a,b , c,"d, e"']
)
def test_lists_as_people_type_them(names):
    assert body(IRIS, feature_names=names)[1] == "d, e <= 0.8"


ONE_TEST = """nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2], nodes_featureids = [0, 0, 0],
    nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_values = [0.5, 0.0, 0.0],
    nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0], {0}_treeids = [0, 0],
    {0}_nodeids = [1, 2], {0}_weights = [1.0, 1.0]"""


def test_the_steps_after_the_trees_are_named():
    model = parse(f"""g (float[N, 1] x) => (float[N, 1] y) <float four = {{4}}> {{
        s = ai.onnx.ml.TreeEnsembleRegressor<{ONE_TEST.format("target")}, target_ids = [0, 0]>(x)
        m = Div(s, four) e = Exp(m) y = Identity(e) }}""")
    assert "then: Div(…, 4), Exp\n" in tree_to_text(model)


def test_a_leaf_that_picks_a_row_shows_that_row():
    classes = "class_ids = [1, 2], classlabels_int64s = [0, 1, 2]"
    model = parse(f"""g (float[N, 1] x) => (float[] y) <float[2, 3] rows = {{0, 7, 8, 0, 5, 6}}> {{
        leaf, p = ai.onnx.ml.TreeEnsembleClassifier<{ONE_TEST.format("class")}, {classes}>(x)
        y = ai.onnx.ml.ArrayFeatureExtractor(rows, leaf) }}""")
    assert body(model)[-2:] == ["├─ true: [7, 5]", "└─ false: [8, 6]"]
    assert "class" not in shown(draw_tree(model)).replace("Classifier", "")
