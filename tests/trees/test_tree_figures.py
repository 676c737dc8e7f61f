"""What a reader takes from a figure of trees."""

import re

import numpy as np
import pytest
from forests import classic
from models import shown, titles
from skl2onnx import to_onnx
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier
from truth import assert_fits

from sphinx_onnx import draw_tree, tree_to_text

OPSETS = {"": 18, "ai.onnx.ml": 3}


def fitted(estimator, classes=2):
    pick = np.random.default_rng(0)
    x = pick.normal(size=(600, 4)).astype(np.float32)
    y = np.digitize(3 * x[:, 2] + pick.normal(size=600), [0, 2][: classes - 1])
    return to_onnx(estimator.fit(x, y), x[:1], target_opset=OPSETS)


def test_a_binary_leaf_names_the_class_that_it_favours():
    model = classic([(0, "LEQ", 0.5, 1, 2), 0.01, 0.7], labels=["died", "survived"])
    figure = draw_tree(model)
    assert re.findall(r"bold[^>]*>(\w+: \d+%)", figure.svg) == ["died: 99%", "survived: 70%"]
    assert "survived: 1%" in shown(figure)
    assert re.findall(r"ox-is-output ox-(\w+)", figure.svg) == ["series1", "series2"]


def test_no_class_has_the_colour_of_a_samples_path():
    x = np.arange(6, dtype=np.float32)[:, None]
    model = to_onnx(DecisionTreeClassifier().fit(x, range(6)), x[:1], target_opset=OPSETS)
    plain, walked = (
        set(re.findall(r"ox-is-output ox-(series\d)", draw_tree(model, **options).svg))
        for options in ({}, {"sample": "0"})
    )
    assert "series5" in plain
    assert "series5" not in walked
    assert len(walked) >= 5


def test_a_boosting_leaf_is_a_push():
    words = shown(draw_tree(fitted(ensemble.GradientBoostingClassifier(n_estimators=4))))
    assert re.search(r"▲\s+\+0\.\d", words)
    assert re.search(r"▼\s+−0\.\d", words)
    assert "pushes towards class 1" in words
    assert "logistic(sum of the leaves reached" in " ".join(words.split())


@pytest.mark.parametrize("classes", [2, 3])
def test_a_deep_forest_reaches_leaves_on_one_page(classes):
    forest = ensemble.RandomForestClassifier(20, random_state=0)
    figure = draw_tree(fitted(forest, classes))
    assert_fits(figure)
    assert len(titles(figure, "output")) > 5
    cut = sum(int(title.split()[0]) for title in titles(figure, "group"))
    assert cut + len(titles(figure, "output")) == forest.estimators_[0].get_n_leaves()
    depths = [tree.get_depth() for tree in forest.estimators_]
    assert f"20 trees, depth {min(depths)} to {max(depths)}" in shown(figure)
    tested = np.concatenate([tree.tree_.feature for tree in forest.estimators_])
    assert re.search(rf"features:\s+x2\s+{np.mean(tested[tested >= 0] == 2):.0%}", shown(figure))


def test_a_path_is_drawn_to_its_leaf_however_deep():
    rows = [row for k in range(60) for row in ((0, "LEQ", k, 2 * k + 1, 2 * k + 2), k)]
    figure = draw_tree(classic([*rows, 777]), sample="99.5, 0, 0, 0")
    assert shown(figure).count("is 99.5") == 60
    assert [box["title"] for box in figure.data["boxes"] if "mark" in box][-1] == "777"
    assert float(re.search(r'width="([\d.]+)pt', figure.svg)[1]) < 600


@pytest.mark.parametrize(("aggregate", "leaf"), [("SUM", "5"), ("MIN", "2"), ("MAX", "3")])
def test_repeated_weights_follow_the_aggregate(aggregate, leaf):
    model = classic([(0, "LEQ", 0.5, 1, 2), 2, 7], aggregate_function=aggregate)
    lists = {a.name: a for a in model.graph.node[0].attribute}
    for name, number in (("treeids", 0), ("nodeids", 1), ("ids", 0)):
        lists[f"target_{name}"].ints.append(number)
    lists["target_weights"].floats.append(3)
    assert f"true: {leaf}\n" in tree_to_text(model)


def test_a_leaf_that_is_only_a_key_shows_what_is_looked_up():
    forest = ensemble.IsolationForest(n_estimators=1, max_samples=8, random_state=0)
    rows = [title.strip("[]").split(", ") for title in titles(draw_tree(fitted(forest)), "output")]
    assert 8 in [sum(map(float, column)) for column in zip(*rows)]  # each leaf's samples
