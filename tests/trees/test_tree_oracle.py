"""Parse the printed trees, walk them on random rows, and agree with onnxruntime."""

import operator
import re

import lightgbm
import numpy as np
import onnxmltools
import onnxruntime
import pytest
import xgboost
from forests import version_5
from models import shown
from onnxmltools.convert.common.data_types import FloatTensorType as BoosterInput
from skl2onnx import convert_sklearn, to_onnx
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn import ensemble, tree
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

from sphinx_onnx import draw_tree, tree_to_text

TESTS = {
    "<=": operator.le,
    "<": operator.lt,
    ">=": operator.ge,
    ">": operator.gt,
    "==": operator.eq,
    "!=": operator.ne,
}
OPSETS = {"": 18, "ai.onnx.ml": 3}


def rows(seed, missing=0.15):
    pick = np.random.default_rng(seed)
    x = (pick.normal(size=(300, 4)) * [1, 10, 100, 1] + [0, 40, 0, 0]).astype(np.float32)
    x[:, 3] = pick.integers(0, 8, len(x))
    score = x[:, 0] + (x[:, 1] - 40) / 10 + np.isin(x[:, 3], [1, 4, 6]) * 2
    x[:, :3][pick.random((len(x), 3)) < missing] = np.nan
    return x, score


def passes(test, row):
    name, sign, rest = test.split(" ", 2)
    if row[name] != row[name]:
        return None
    convert = str if isinstance(row[name], str) else np.float32
    if sign == "in":
        return row[name] in map(convert, rest.strip("{}").split(", "))
    return TESTS[sign](row[name], convert(rest))


def leaf_of(lines, row):
    text, position, level = lines[0], 0, 0
    while re.match(r"\S+ (in|[<>=!]+) ", text):
        marks = [
            i for i in range(position + 1, len(lines)) if lines[i].startswith(("├", "└"), 3 * level)
        ][:2]
        branches = [lines[i][3 * level + 3 :].split(": ", 1) for i in marks]
        result = passes(text, row)
        side = int("missing" not in branches[0][0]) if result is None else int(not result)
        text, position, level = branches[side][1], marks[side], level + 1
    return text


def predict(text, row):
    header, *trees = text.split("\n\n")
    facts = dict(line.split(": ", 1) for line in header.splitlines())
    names = facts["classes"].split(", ") if "classes" in facts else ["y0", "y1"]
    total = np.zeros(len(names))

    def add(scores, weight=1.0):
        for position, score in enumerate(scores.split(", ")):
            name, _, number = score.rpartition("=")
            total[names.index(name) if name else position] += weight * float(number)

    for block in trees:
        add(
            leaf_of(block.splitlines()[1:], row),
            1 / len(trees) if facts["aggregation"] == "average" else 1,
        )
    add(facts["base values"].replace("none", "0"))
    if facts["transform"] == "logistic":
        return 1 / (1 + np.exp(-total))
    return np.exp(total) / np.exp(total).sum() if facts["transform"] == "softmax" else total


def assert_agrees(model, feeds, records):
    text = tree_to_text(model, trees="all", max_depth="all", precision="exact")
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)[-1]
    if isinstance(expected, list):
        expected = np.array([list(scores.values()) for scores in expected])
    found = np.array([predict(text, row) for row in records])[:, : expected.shape[1]]
    scored = slice(1, 2) if re.search(r"classes: \S+, \S+\n", text) else slice(None)
    np.testing.assert_allclose(found[:, scored], expected[:, scored], rtol=1e-4, atol=1e-4)
    return text


def assert_gives_the_output(model, row):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    (expected,) = session.run(None, {model.graph.input[0].name: row[None]})[-1]
    expected = list(expected.values()) if isinstance(expected, dict) else expected
    words = " ".join(shown(draw_tree(model, sample=row.tolist(), precision=6)).split())
    words = words.replace("class ", "")
    listed = re.search(r"sample's output: ((\S+, )*\S+)", words)[1].split(", ")
    found = [float(item.rpartition("=")[2]) for item in listed]
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


def assert_agrees_on_table(model):
    x, _ = rows(1)
    records = [{f"x{i}": number for i, number in enumerate(row)} for row in x]
    for row in x[:3]:
        assert_gives_the_output(model, row)
    return assert_agrees(model, {model.graph.input[0].name: x}, records)


def target(score, classes):
    return np.digitize(score, [0.5, 2][: classes - 1]) if classes else score


@pytest.mark.parametrize(
    ("estimator", "classes"),
    [
        (tree.DecisionTreeRegressor(max_depth=7, random_state=0), 0),
        (ensemble.RandomForestClassifier(5, max_depth=5, random_state=0), 2),
        (ensemble.RandomForestClassifier(5, max_depth=5, random_state=0), 3),
        (ensemble.GradientBoostingClassifier(n_estimators=5, random_state=0), 2),
        (ensemble.GradientBoostingClassifier(n_estimators=5, random_state=0), 3),
        (ensemble.GradientBoostingRegressor(n_estimators=5, random_state=0), 0),
        (
            make_pipeline(
                SimpleImputer(), StandardScaler(), tree.DecisionTreeRegressor(max_depth=6)
            ),
            0,
        ),
        (
            make_pipeline(
                MinMaxScaler(), ensemble.ExtraTreesRegressor(3, max_depth=5, random_state=0)
            ),
            0,
        ),
    ],
)
def test_scikit_learn(estimator, classes):
    x, score = rows(0, missing=0)
    assert_agrees_on_table(
        to_onnx(estimator.fit(x, target(score, classes)), x[:1], target_opset=OPSETS)
    )


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_lightgbm(classes):
    x, score = rows(0)
    kind = lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor
    booster = kind(n_estimators=4, min_data_per_group=5, cat_smooth=1, verbose=-1, n_jobs=1)
    booster.fit(x, target(score, classes), categorical_feature=[3])
    model = onnxmltools.convert_lightgbm(booster, initial_types=[("X", BoosterInput([None, 4]))])
    assert "x3 in {" in assert_agrees_on_table(model)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_xgboost(classes):
    x, score = rows(0)
    kind = xgboost.XGBClassifier if classes else xgboost.XGBRegressor
    booster = kind(n_estimators=4, max_depth=4, n_jobs=1).fit(x, target(score, classes))
    model = onnxmltools.convert_xgboost(booster, initial_types=[("X", BoosterInput([None, 4]))])
    assert "(or missing)" in assert_agrees_on_table(model)


@pytest.mark.parametrize(
    "settings",
    [{"objective": "poisson"}, {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1}],
)
def test_the_output_lies_beyond_the_later_steps(settings):
    x, score = rows(0)
    booster = lightgbm.LGBMRegressor(n_estimators=4, verbose=-1, n_jobs=1, **settings)
    booster.fit(x, np.exp(score))
    model = onnxmltools.convert_lightgbm(booster, initial_types=[("X", BoosterInput([None, 4]))])
    assert "then: " in tree_to_text(model)
    assert_gives_the_output(model, x[0])


def test_tree_ensemble():
    assert_agrees_on_table(version_5())


def test_a_pipeline_speaks_of_its_inputs():
    def table(seed):
        x, score = rows(seed)
        ports = np.array(list("CQSABDEF"), object)[x[:, 3].astype(int)]
        return np.column_stack([x[:, 1].astype(object), ports]), score

    steps = [
        ("n", make_pipeline(SimpleImputer(), StandardScaler()), [0]),
        ("c", OneHotEncoder(), [1]),
    ]
    pipeline = make_pipeline(
        ColumnTransformer(steps, sparse_threshold=0),
        ensemble.RandomForestClassifier(4, random_state=0),
    )
    x, score = table(0)
    inputs = [("age", FloatTensorType([None, 1])), ("port", StringTensorType([None, 1]))]
    model = convert_sklearn(
        pipeline.fit(x, target(score, 2)), initial_types=inputs, target_opset=OPSETS
    )
    x, _ = table(1)
    feeds = {"age": x[:, :1].astype(np.float32), "port": x[:, 1:]}
    text = assert_agrees(model, feeds, [{"age": np.float32(age), "port": port} for age, port in x])
    assert re.search(r"age <= \d\d\.", text)
    assert "port == " in text
    assert "x0" not in text
