"""How few bits a value keeps, where its type stays a float: the quantisers of QONNX and FINN."""

from collections.abc import Sequence

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.layers.net import Step
from sphinx_onnx.model.graph import Graph, Node, bits_of
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.operators.macs import call_in
from sphinx_onnx.operators.qonnx import SIGN
from sphinx_onnx.operators.table import operator_of, plain_name
from sphinx_onnx.wording.phrases import Phrase, phrase, whole


def narrowed_to(graph: Graph, node: Node) -> str:
    """Name the type whose values a node rounds to, if it does."""
    if not (rule := operator_of(node).precision):
        return ""
    try:
        return rule(call_in(graph, node))
    except Unknown:
        return "quantised"


def is_sign(graph: Graph, node: Node) -> bool:
    """Such a quantiser is the activation of a binary network, so it is not looked through."""
    return plain_name(node) == "Quant" and narrowed_to(graph, node) == SIGN


def has_one_reader(flow: Flow, name: str) -> bool:
    maker = flow.maker.get(name)
    return maker is not None and len(set(flow.after[maker])) == 1 and name not in flow.graph.outputs


def of_weights(precision: str, steps: Sequence[Step]) -> str:
    """Beside the width of activations, that of weights needs its noun."""
    return f"{precision} weights" if precision and activation_widths(steps) else precision


def activation_widths(steps: Sequence[Step]) -> list[Phrase]:
    """Say what the last of these steps that is quantised hands on."""
    found = [step.output.narrowed_to for step in steps if step.output.narrowed_to][-1:]
    return [
        phrase(whole(bits_of(name)), "-bit activations")
        if bits_of(name) and "int" in name
        else phrase(f"{name} activations")
        for name in found
    ]
