"""Recover the module of each node, as a dotted path that is the same from any exporter."""

import collections
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sphinx_onnx.graph.flow import Flow
from sphinx_onnx.model.graph import Node

Path = tuple[str, ...]
_MAX_LEVELS = 40
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")
_NO_STACK = "_empty_nn_module_stack"


@dataclass(frozen=True)
class Scopes:
    paths: list[Path]  # by node
    classes: dict[Path, str]


def common_prefix(paths: Iterable[Path]) -> Path:
    listed = list(paths)
    if not listed:
        return ()
    pairs = itertools.takewhile(lambda pair: pair[0] == pair[1], zip(min(listed), max(listed)))
    return tuple(part for part, _ in pairs)


def find_scopes(flow: Flow, data: set[int]) -> Scopes:
    classes: dict[Path, str] = {}
    stated = [_from_metadata(node, classes) if node.metadata else None for node in flow.nodes]
    if 2 * sum(map(bool, stated)) < len(stated):
        named = _join_calls(flow, [_from_name(node) for node in flow.nodes])
        stated = max(stated, named, key=lambda paths: sum(map(bool, paths)))
    _follow_weights(flow, stated)
    return Scopes(_place_loose(flow, stated, data), classes)


def _split(dotted: str) -> Path:
    return tuple(filter(None, dotted.split(".")))[:_MAX_LEVELS]


def _listed(text: str) -> list[str]:
    return [single or double for single, double in _QUOTED.findall(text)]


def _from_metadata(node: Node, classes: dict[Path, str]) -> Path | None:
    if text := node.metadata.get("pkg.torch.onnx.name_scopes"):
        names = _listed(text)[:-1]  # the last is the traced call
        kinds = _listed(node.metadata.get("pkg.torch.onnx.class_hierarchy", ""))
    elif text := node.metadata.get("namespace"):
        levels = [level.partition(": ") for level in text.split("/")]
        # A level that names the operator itself is no module.
        if levels[-1][2].startswith(("aten.", "prims.", "<")) or levels[-1][0] in (
            node.op,
            node.name,
        ):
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
    """Join without repeating: `blocks`, then `blocks.0`, is `blocks.0`."""
    parts = _split(level)
    for overlap in range(min(len(path), len(parts) - 1), 0, -1):
        if path[-overlap:] == parts[:overlap]:
            return (path + parts[overlap:])[:_MAX_LEVELS]
    return (path + parts)[:_MAX_LEVELS]


def _from_name(node: Node) -> Path | None:
    name = node.name.partition(";")[0]  # TensorFlow joins the names of fused nodes
    # Tools name a node that they insert after the value it reads, which is another module's.
    named_after_input = any("/" in read and name.startswith(read) for read in node.inputs[:1])
    if "/" not in name or (named_after_input and "uantize" in node.op):
        return None
    path: Path = ()
    for level in name.split("/")[:-1]:
        path = _extend(path, level)
    return path


def _join_calls(flow: Flow, paths: list[Path | None]) -> list[Path | None]:
    """The older PyTorch exporter names a module's later calls `act_1`, `act_2`, and so on."""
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


def _follow_weights(flow: Flow, paths: list[Path | None]) -> None:
    """A Conv fused with its BatchNorm carries that one's scope; its weight knows better."""
    readers = collections.Counter(name for node in flow.nodes for name in node.inputs)
    for index, node in enumerate(flow.nodes):
        path = paths[index]
        if path and len(node.inputs) > 1 and node.op in ("Conv", "ConvTranspose", "Gemm"):
            *module, last = _split(node.inputs[1]) or ("",)
            if (
                last == "weight"
                and readers[node.inputs[1]] == 1
                and tuple(module[:-1]) == path[:-1]
            ):
                paths[index] = tuple(module) or path


def _place_loose(flow: Flow, stated: Sequence[Path | None], data: set[int]) -> list[Path]:
    """Put a node with no scope where its readers are, else where its producers are."""
    paths = list(stated)
    if any(paths):
        for order, neighbours in ((flow.order[::-1], flow.after), (flow.order, flow.before)):
            for index in order:
                if paths[index] is None:
                    near = [n for n in neighbours[index] if index not in data or n in data]
                    known = [path for n in near if (path := paths[n]) is not None]
                    paths[index] = common_prefix(known) if known else None
    return [path or () for path in paths]
