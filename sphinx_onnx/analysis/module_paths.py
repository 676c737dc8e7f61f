"""The module paths that exporters leave in metadata, node names and weight names."""

import collections
import functools
import itertools
import re
from collections.abc import Iterable, Sequence

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.model.graph import Node
from sphinx_onnx.operators import table

Path = tuple[str, ...]
_MAX_LEVELS = 40
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")
_NO_STACK = "_empty_nn_module_stack"
_PARAMETER = re.compile(r"(.+)[./](?:weight|bias|kernel|embeddings|gamma|beta)(?:[_:]\w*)?")
# TensorFlow names a scope after the function that makes its nodes. Those are no modules.
_FUNCTIONS = re.compile(
    r"(batchnorm|moments|convolution|depthwise|einsum|Tensordot|Conv2D|MatMul|BiasAdd)(_\d+)?"
)
_CARRIERS = ("Identity", "Cast", "Transpose", "DequantizeLinear", "QuantizeLinear", "Quant")


def common_prefix(paths: Iterable[Path]) -> Path:
    """Return the levels that all paths start with; none if there are no paths."""
    listed = list(paths) or [()]
    first, last = min(listed), max(listed)
    for level, name in enumerate(first):
        if name != last[level]:
            return first[:level]
    return first


def written_paths(flow: Flow, classes: dict[Path, str]) -> Sequence[Path | None]:
    """Return each node's path as the file has it, and fill in the modules' classes."""
    stated = [_from_metadata(node, classes) if node.metadata else None for node in flow.nodes]
    if 2 * sum(map(bool, stated)) >= len(stated):
        return stated
    named = [_from_name(node) if "/" in node.name else None for node in flow.nodes]
    named = _join_calls(flow, named)
    dotted = [_from_dots(node) if "." in node.name else None for node in flow.nodes]
    if 2 * sum(map(bool, dotted)) < len(dotted):
        dotted = []
    return max(stated, named, dotted, key=lambda paths: sum(map(bool, paths)))


def without_functions(path: Path) -> Path:
    """Return a path without the trailing levels that TensorFlow names after its functions."""
    while len(path) > 1 and _FUNCTIONS.fullmatch(path[-1]):
        path = path[:-1]
    return path


def weight_paths(flow: Flow) -> list[Path | None]:
    """Return the module that each node's weights are named after, ignoring shared weights."""
    stored = (*flow.graph.weights, *flow.outer, *flow.constant_names())
    carried = {name for name in stored if "." in name or "/" in name}
    if not carried:
        return [None] * len(flow.nodes)
    carriers = {i for i, node in enumerate(flow.nodes) if table.plain_name(node) in _CARRIERS}
    carried.update(name for index in carriers for name in flow.nodes[index].outputs)
    readers = collections.Counter(name for node in flow.nodes for name in set(node.reads))

    def module(producer: int | None, name: str) -> Path | None:
        """Return the module in the name of the weight behind an operand, through casts."""
        while producer is not None and producer in carriers:
            if readers[name] > 1 or not flow.nodes[producer].inputs or flow.cyclic:
                return None
            producer, name = next(iter(flow.operands(producer)))
        tensor = flow.stored(producer, name)
        if tensor is None or readers[name] > 1 or not tensor.shape:
            return None
        if match := _PARAMETER.fullmatch(name):
            return without_functions(_split(match[1].replace("/", ".")))
        inside = _split(".".join(name.split("/")[:-1]))
        path = without_functions(inside)
        return path if len(tensor.shape) > 1 and path != inside else None

    paths: list[Path | None] = []
    for index, node in enumerate(flow.nodes):
        if index in carriers or carried.isdisjoint(node.inputs):
            paths.append(None)
            continue
        slots = table.operator_of(node).weights
        operands = itertools.islice(flow.operands(index), len(node.inputs))
        found = [module(*each) for k, each in enumerate(operands) if slots is None or k in slots]
        paths.append(common_prefix(filter(None, found)) or None)
    return paths


def _from_dots(node: Node) -> Path | None:
    """Read a path from a dotted node name: `encoder.0.attn` from `encoder.0.attn.MatMul`.

    The path ends before a level that is the operator's name, as in `tool.MatMul.7`.
    """
    if "/" in node.name or table.category(node) == "quantization":  # named after a value
        return None
    levels = _split(node.name)[:-1]
    return tuple(itertools.takewhile(lambda level: level != node.op, levels)) or None


@functools.lru_cache(maxsize=4096)  # the nodes of a module all name it
def _split(dotted: str) -> Path:
    return tuple(filter(None, dotted.split(".")))[:_MAX_LEVELS]


def _quoted_strings(text: str) -> list[str]:
    return [single or double for single, double in _QUOTED.findall(text)]


def _from_metadata(node: Node, classes: dict[Path, str]) -> Path | None:
    """Read a node's path from an exporter's metadata, and add its modules' classes to `classes`."""
    if text := node.metadata.get("pkg.torch.onnx.name_scopes"):
        names = _quoted_strings(text)[:-1]  # the last is the traced call
        kinds = _quoted_strings(node.metadata.get("pkg.torch.onnx.class_hierarchy", ""))
    elif text := node.metadata.get("namespace"):
        levels = [level.partition(": ") for level in text.split("/")]
        # A level that names the operator itself is no module.
        name, _, kind = levels[-1]
        if kind.startswith(("aten.", "prims.", "<")) or name in (node.op, node.name):
            levels.pop()
        names, kinds = [name for name, _, _ in levels], [kind for _, _, kind in levels]
    else:
        return None
    if _NO_STACK in text:
        return None
    cumulative = "pkg.torch.onnx.name_scopes" in node.metadata
    path: Path = ()
    for name, kind in itertools.zip_longest(names, kinds[: len(names)], fillvalue=""):
        path = _split(name) if cumulative else _extend(path, name)
        if kind:
            classes.setdefault(path, kind.rpartition(".")[2])
    return path


def _extend(path: Path, level: str) -> Path:
    """Append a dotted name to a path without their overlap: `blocks`, `blocks.0` is `blocks.0`."""
    parts = _split(level)
    for overlap in range(min(len(path), len(parts) - 1), 0, -1):
        if path[-overlap:] == parts[:overlap]:
            return (path + parts[overlap:])[:_MAX_LEVELS]
    return (path + parts)[:_MAX_LEVELS]


def _from_name(node: Node) -> Path | None:
    """Read a path from a node name with slashes, such as `/encoder/conv/Conv`."""
    name = node.name.partition(";")[0]  # TensorFlow joins the names of fused nodes
    # Tools name a node that they insert after the value it reads, which is another module's.
    named_after_input = any("/" in read and name.startswith(read) for read in node.inputs[:1])
    if "/" not in name or (named_after_input and table.category(node) == "quantization"):
        return None
    return _from_slashes(name.rpartition("/")[0])


@functools.lru_cache(maxsize=256)
def _from_slashes(module: str) -> Path:
    return functools.reduce(_extend, module.split("/"), Path())


def _join_calls(flow: Flow, paths: list[Path | None]) -> list[Path | None]:
    """Return the paths, with a module's later calls given the path of its first.

    The older PyTorch exporter names those `act_1`, `act_2`, and so on.
    """
    members: dict[Path, list[Node]] = {}
    for path, node in zip(paths, flow.nodes):
        if path and node.name.startswith("/"):
            members.setdefault(path, []).append(node)
    parents = {path[:end] for path in members for end in range(len(path))}
    joined: dict[Path | None, Path] = {}
    for path, nodes in members.items():
        stem, _, number = path[-1].rpartition("_")
        first = (*path[:-1], stem)
        if number.isdigit() and first in members and path not in parents:
            own, others = (_weights_read(flow, each) for each in (nodes, members[first]))
            if not own or own & others:  # else it is a module of its own, with such a name
                joined[path] = first
    return [joined.get(path, path) for path in paths]


def _weights_read(flow: Flow, nodes: list[Node]) -> set[str]:
    return {name for node in nodes for name in node.inputs if name in flow.graph.weights}
