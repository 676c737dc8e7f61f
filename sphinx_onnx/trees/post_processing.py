"""What a graph does to an ensemble's result on its way to the outputs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.model.graph import Tensor
from sphinx_onnx.model.walks import reach
from sphinx_onnx.operators.table import plain_name
from sphinx_onnx.wording import spelling

_KEEPING = ("Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "ZipMap")
_MOST_STEPS = 8
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Pow": np.power,
    "Neg": np.negative,
    "Abs": np.abs,
    "Exp": np.exp,
    "Log": np.log,
    "Sqrt": np.sqrt,
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}


class LabelTable(NamedTuple):
    """A stored tensor from which the ensemble's label picks one row."""

    tensor: Tensor
    axis: int

    def row(self, label: Any) -> list[Any] | None:
        """Return its values, flat; None if the file does not hold them."""
        tensor = self.tensor
        is_row = isinstance(label, int) and 0 <= label < tensor.shape[self.axis]
        if tensor.values is None or not is_row:
            return None
        return list(np.reshape(tensor.values, tensor.shape).take(label, self.axis).ravel().tolist())


def lookups_after(flow: Flow, index: int) -> list[dict[Any, Any]]:
    """Find the tables in which the result is looked up, if it has no other use."""
    tables = []
    waiting = [index]
    for maker in waiting:
        if flow.cyclic or not set(flow.graph.outputs).isdisjoint(flow.nodes[maker].outputs):
            return []
        for reader in flow.after[maker]:
            node = flow.nodes[reader]
            lists = {a.name.partition("_")[0]: a.value for a in node.attributes if a.value}
            keys, values = lists.get("keys"), lists.get("values")
            if node.op == "LabelEncoder" and isinstance(keys, tuple) and isinstance(values, tuple):
                tables.append(dict(zip(keys, values)))
            elif node.op in _KEEPING and reader not in waiting:
                waiting.append(reader)
            else:
                return []
    return tables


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


def output_after(flow: Flow, index: int, scores: list[float]) -> list[float] | None:
    """Take one row's scores to the graph's output; None if a step on the way is not simple."""
    known = {"".join(flow.nodes[index].outputs[-1:]): np.array(scores)}
    for later in sorted(reach([index], flow.after.__getitem__), key=flow.position.__getitem__):
        node = flow.nodes[later]
        if not node.outputs or known.keys().isdisjoint(node.inputs):
            continue
        made, function = flow.graph.types.get(node.outputs[0]), _ELEMENTWISE.get(plain_name(node))
        operands = [
            known.get(name, _numbers(flow.stored(maker, name), len(scores)))
            for maker, name in flow.operands(later)
        ]
        given = [each for each in operands if each is not None]
        rounds = node.op == "Cast" and not (made and "float" in made.dtype)
        if node.op in _KEEPING and node.inputs[0] in known and not rounds:
            known[node.outputs[0]] = known[node.inputs[0]]
        elif function and len(given) == len(operands) == getattr(function, "nin", 1):
            known[node.outputs[0]] = function(*operands)
    return next((known[name].tolist() for name in flow.graph.outputs if name in known), None)


def _numbers(tensor: Tensor | None, width: int) -> Any:
    """Return a stored operand that is one number, or one for each score."""
    if not tensor or tensor.values is None or "float" not in tensor.dtype:
        return None
    is_row = tensor.size == width and tensor.shape[-1:] == (width,)
    return np.array(tensor.values) if tensor.size == 1 or is_row else None


def table_after(flow: Flow, index: int) -> LabelTable | None:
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
                rank = len(tensor.shape)
                return LabelTable(tensor, axis) if -rank <= axis < rank else None
        if node.op not in _KEEPING:
            break
        value = "".join(node.outputs[:1])
    return None
