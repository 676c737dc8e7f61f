"""Signs that a layer has taken over the work of one that is gone."""

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.diff.difference import GraphDiff
from sphinx_onnx.layers.net import Step

_LEAST_CODES = {"uint8": 0, "int8": -128}


def has_new_weights(diff: GraphDiff, old: Step, new: Step) -> bool:
    """Tell whether `new` has more weights than `old`, or a constant of `old` was edited."""

    def weights(step: Step) -> int:
        parts = step.layer.parts if step.layer else ()
        return sum(bool(v.name) and not v.is_data for part in parts for v in part.inputs)

    edits = (edit for node in old.nodes for edit in diff.edits.get(node, ()))
    return weights(new) > weights(old) or any(edit.kind == "constant" for edit in edits)


def clips_at_zero(flow: Flow, step: Step) -> bool:
    """Tell whether a step's result is quantised so that no negative number gets through.

    That is so if the zero point is the least number of its type.
    """
    for index in (*step.output.carriers[:1], step.nodes[-1]):
        node = flow.nodes[index]
        for slot, operand in zip(node.slots, flow.operands(index)):
            zero = slot.lower() in ("y_zero_point", "c_zero_point") and flow.stored(*operand)
            if zero and zero.values is not None:
                return set(zero.values) == {_LEAST_CODES.get(zero.dtype)}
    return False
