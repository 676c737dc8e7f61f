"""What a graph does to an ensemble's result on its way to the outputs."""

from typing import Any, NamedTuple

import numpy as np

from sphinx_onnx.graph.flow import Flow
from sphinx_onnx.model.graph import Tensor
from sphinx_onnx.model.walks import reach
from sphinx_onnx.operators.table import plain_name
from sphinx_onnx.wording import spelling

_KEEPING = ("Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "ZipMap")
_MOST_STEPS = 8


class Table(NamedTuple):
    """A stored tensor from which the ensemble's label picks one row."""

    tensor: Tensor
    axis: int

    def row(self, label: Any) -> list[Any] | None:
        """Return its values, flat; None if the file does not hold them."""
        tensor = self.tensor
        if tensor.values is None or not isinstance(label, int):
            return None
        if not 0 <= label < tensor.shape[self.axis]:
            return None
        return list(np.reshape(tensor.values, tensor.shape).take(label, self.axis).ravel().tolist())


def steps_after(flow: Flow, index: int) -> list[str]:
    """Name the operators that change the result, each with any single number that it takes."""
    steps = []
    for later in sorted(reach([index], flow.after.__getitem__), key=flow.position.__getitem__):
        node = flow.nodes[later]
        if later != index and node.op not in _KEEPING:
            stored = [flow.stored(*operand) for operand in flow.operands(later)]
            words = [str(spelling.tensor_values(t)) if t and t.size == 1 else "…" for t in stored]
            is_arithmetic = plain_name(node) in ("Add", "Sub", "Mul", "Div", "Pow") and any(stored)
            steps.append(spelling.short_name(node) + (f"({', '.join(words)})" * is_arithmetic))
    if len(steps) > _MOST_STEPS:
        steps[_MOST_STEPS:] = [spelling.counted(len(steps) - _MOST_STEPS, "more operator")]
    return steps


def table_after(flow: Flow, index: int) -> Table | None:
    """Find the table of numbers that the label, and nothing else, is an index into."""
    value, maker = "".join(flow.nodes[index].outputs[:1]), index
    while not flow.cyclic and value not in flow.graph.outputs:
        readers = [r for r in flow.after[maker] if value in flow.nodes[r].reads]
        if len(readers) != 1:
            break
        maker = readers[0]
        node = flow.nodes[maker]
        if node.op in ("ArrayFeatureExtractor", "Gather") and node.inputs[1:] == (value,):
            tensor = flow.stored(*next(iter(flow.operands(maker))))
            axis = node.attribute("axis", 0) if node.op == "Gather" else -1
            if tensor and "float" in tensor.dtype and isinstance(axis, int):
                return (
                    Table(tensor, axis) if -len(tensor.shape) <= axis < len(tensor.shape) else None
                )
        if node.op not in _KEEPING:
            break
        value = "".join(node.outputs[:1])
    return None
