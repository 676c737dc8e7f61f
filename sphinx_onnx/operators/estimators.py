"""What a classical model holds. Its numbers are attributes of one node, not weights."""

import contextlib
from collections.abc import Sequence
from typing import Any

from sphinx_onnx.diagnostics import Error
from sphinx_onnx.model.graph import Node, Tensor
from sphinx_onnx.operators.ensembles import Ensemble
from sphinx_onnx.operators.table import operator_of


def _listed(node: Node, name: str) -> Sequence[Any]:
    found = node.attribute(name, ())
    return found if isinstance(found, Sequence) and not isinstance(found, str | bytes) else ()


def _nbytes(value: Any) -> int:
    """Return the size of an attribute's numbers in memory: 8 bytes an integer, 4 a float."""
    if isinstance(value, Tensor):
        return value.nbytes
    if isinstance(value, str | bytes) or not isinstance(value, Sequence) or not value:
        return 0
    return len(value) * {int: 8, float: 4}.get(type(value[0]), 0)


def _trees(node: Node) -> dict[str, Any]:
    with contextlib.suppress(Error):  # onnx-tree says what is wrong with it
        ensemble = Ensemble(node)
        depths, leaves = ensemble.depths()
        return {"trees": len(depths), "depth": max(depths), "leaves": leaves}
    return dict.fromkeys(("trees", "depth", "leaves"))


def estimator_facts(node: Node) -> dict[str, Any]:
    """Describe a tree ensemble, a linear model or an SVM. What is not known is None."""
    kind = operator_of(node).estimator
    labels = ("classlabels_strings", "classlabels_ints", "classlabels_int64s")
    facts: dict[str, Any] = {"classes": max(len(_listed(node, name)) for name in labels) or None}
    coefficients = len(_listed(node, "coefficients"))
    if kind == "trees":
        facts = _trees(node) | facts
    elif kind == "svm":
        each = _listed(node, "vectors_per_class")
        supports = sum(n for n in each if isinstance(n, int)) or node.attribute("n_supports", 0)
        facts["kernel"] = str(node.attribute("kernel_type", "linear")).lower()
        facts["support_vectors"] = supports if isinstance(supports, int) else None
        facts["coefficients"] = coefficients + len(_listed(node, "rho"))
    else:
        facts["coefficients"] = coefficients + len(_listed(node, "intercepts"))
    return facts | {"bytes": sum(_nbytes(attribute.value) for attribute in node.attributes)}
