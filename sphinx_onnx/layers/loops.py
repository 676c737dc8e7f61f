"""A Loop or a Scan, and how its body is tied to the graph around it."""

from sphinx_onnx.layers.net import Layer, Net, Step, Trait, Value
from sphinx_onnx.layers.walks import upstream
from sphinx_onnx.model.graph import Node
from sphinx_onnx.operators import table

_MOST_NODES = 300  # a larger body is more than one layer


def _is_loop(node: Node) -> bool:
    return len(node.graphs) == 1 and node.op in ("Loop", "Scan") and not node.domain


def is_small_loop(step: Step) -> bool:
    return not step.op and _is_loop(step.node) and _is_small(step.node)


def _is_small(node: Node) -> bool:
    return len(node.graphs[0][1].nodes) <= _MOST_NODES


def _scanned(node: Node) -> int:
    """Count the last inputs, which a Scan takes one element at a time."""
    count = node.attribute("num_scan_inputs")
    return count if isinstance(count, int) and 0 < count <= len(node.inputs) else 0


def carried(node: Node, body: Net) -> dict[Value, Value]:
    """Return each state of a loop's body, with the value that it has in the next round."""
    if not (_is_loop(node) and _is_small(node)):
        return {}
    graph, values = body.flow.graph, body.values
    if node.op == "Loop":
        pairs = zip(graph.inputs[2:], graph.outputs[1:])
    else:
        pairs = zip(graph.inputs[: len(graph.inputs) - _scanned(node)], graph.outputs)
    return {values[old]: values[new] for old, new in pairs if old in values and new in values}


def handed(loop: Step, net: Net, body: Net) -> dict[Value, Value]:
    """Return the outer value of each one that a body captures or scans."""
    node = loop.node
    scanned = [*zip(body.flow.graph.inputs[::-1], node.inputs[::-1])][: _scanned(node)]
    pairs = (*scanned, *zip(node.captures, node.captures))
    return {body.values[a]: net.values[b] for a, b in pairs if a in body.values and b in net.values}


def only_layer(body: Net) -> Layer | None:
    """Return the cell or the scan step that is all the work of a loop's body."""
    working = [
        step
        for step in body.steps
        if step.layer
        or not (
            table.only_moves(step.node)
            or (step.output.type and step.output.type.dtype in ("bool", "int32", "int64"))
        )
    ]
    if len(working) != 1 or not (step := working[0]).has(Trait.STEPWISE):
        return None
    assert step.layer
    reads = {upstream(value)[0] for value in step.inputs}
    is_carried = any(
        old in reads and upstream(new)[0].maker is step for old, new in body.carried.items()
    )
    return step.layer if is_carried and step.layer.facts["steps"] in (1, None) else None


def rounds_of(loop: Step) -> int | None:
    if loop.node.op == "Loop":
        rounds = loop.node.graphs[0][1].rounds
        return rounds if isinstance(rounds, int) else None
    if not (scanned := _scanned(loop.node)):
        return None
    axis = (loop.wholes("scan_input_axes") or [0])[0] + (loop.node.opset < 9)
    return loop.input(len(loop.node.inputs) - scanned).size(axis)
