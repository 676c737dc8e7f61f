"""Tree ensembles, linear models and SVMs. Each is one node."""

import functools

from sphinx_onnx.layers.net import Kind, Layer, Net
from sphinx_onnx.layers.words import number
from sphinx_onnx.operators.estimators import estimator_facts
from sphinx_onnx.operators.table import TABLE
from sphinx_onnx.wording.phrases import Phrase, phrase

_NOUNS = {
    "trees": "trees",
    "leaves": "leaves",
    "support_vectors": "support vectors",
    "coefficients": "coefficients",
    "classes": "classes",
}
_SIZES = ("trees", "depth", "leaves", "bytes", "support_vectors", "coefficients")


def _find(name: str, net: Net) -> None:
    kind = next(kind for kind in KINDS if kind.name == name)
    for step in net.each(*(op for op, e in TABLE["ai.onnx.ml"].items() if e.estimator == name)):
        net.replace([step], kind, step.output, estimator_facts(step.node))


def _details(layer: Layer) -> list[Phrase]:
    facts = layer.facts
    counts = [(facts.get(name), noun) for name, noun in _NOUNS.items()]
    found = [phrase(number(count), f" {noun}") for count, noun in counts if (count or 0) > 1]
    if facts.get("depth"):
        found.append(phrase("depth ", number(facts["depth"])))
    return [phrase(f"{facts['kernel'][:12]} kernel"), *found] if "kernel" in facts else found


def _trees(layer: Layer) -> Phrase:
    return phrase("Decision tree" if layer.facts["trees"] == 1 else "Tree ensemble")


def _linear(layer: Layer) -> Phrase:
    return phrase("Linear classifier" if layer.facts["classes"] else "Linear regression")


KINDS = [
    Kind(
        name, functools.partial(_find, name), title, _details, noun, has_weights=True, sizes=_SIZES
    )
    for name, title, noun in (
        ("trees", _trees, "tree model"),
        ("linear_model", _linear, "linear model"),
        ("svm", lambda layer: phrase("Support vector machine"), "SVM"),
    )
]
