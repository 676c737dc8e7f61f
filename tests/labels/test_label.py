"""A label keeps its counts and names, and sets them as text last."""

from sphinx_onnx.labels.operator_labels import Label
from sphinx_onnx.wording.phrases import phrase


def test_a_repeat_counts_its_rounds_under_either_title():
    label = Label("Residual block", rounds=3)
    assert (label.title, label.real_title) == ("× 3  Residual block", "")
    label.given_title = "Stage"
    assert (label.title, label.real_title) == ("× 3  Stage", "× 3  Residual block")


def test_facts_follow_the_details_in_one_order():
    label = Label("encoder", details=[phrase("2 linear layers")], rounds=2, masks=[1])
    label.parameters, label.precisions, label.sharing = [12, 48], ["int8"], "some shared"
    assert label.facts == [
        "2 linear layers",
        "mask 1",
        "12 … 48 parameters in all",
        "int8",
        "some shared weights",
    ]


def test_one_parameter_is_singular():
    assert Label("scale", parameters=[1]).facts == ["1 parameter"]
