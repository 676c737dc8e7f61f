"""Signs that a layer has taken over the work of one that is gone."""

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.diff.difference import GraphDiff
from sphinx_onnx.layers.net import Step

_LEAST_CODES = {"uint8": 0, "int8": -128}


def has_new_weights(diff: GraphDiff, old: Step, new: Step) -> bool:
    def weights(step: Step) -> int:
        parts = step.layer.parts if step.layer else ()
        return sum(bool(v.name) and not v.is_data for part in parts for v in part.inputs)

    edits = (edit for node in old.nodes for edit in diff.edits.get(node, ()))
    return weights(new) > weights(old) or any(edit.kind == "constant" for edit in edits)


def clips_at_zero(flow: Flow, step: Step) -> bool:
    """A quantiser whose zero point is its least code lets no negative number through."""
    for index in (*step.output.carriers[:1], step.nodes[-1]):
        node = flow.nodes[index]
        for slot, operand in zip(node.slots, flow.operands(index)):
            zero = (
                flow.stored(*operand) if slot.lower() in ("y_zero_point", "c_zero_point") else None
            )
            if zero and zero.values is not None:
                return set(zero.values) == {_LEAST_CODES.get(zero.dtype)}
    return False
