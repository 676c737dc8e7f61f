"""Recover the module of each node, as a dotted path that is the same from any exporter.

A module owns only what it computes: where the written path disagrees with the names of a node's
weights, or with the dataflow, those win.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sphinx_onnx.analysis import module_paths
from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.analysis.module_paths import Path, common_prefix
from sphinx_onnx.model.walks import reach
from sphinx_onnx.operators import table

__all__ = ["Path", "Scopes", "common_prefix", "find_scopes"]

# As in "block_3_expand" and "conv2_block1_out": the name up to its first number, and the rest.
_NUMBERED = re.compile(r"([A-Za-z_]+\d+[a-z]?)_(?!\d+$)(.+)")
_DEEPEST_NUMBERING = 3
_Paths = list[Path | None]


class Scopes(NamedTuple):
    """The module of each node, and the class of each module where the file gives it."""

    paths: list[Path]  # by node
    classes: dict[Path, str]
    written: Sequence[Path | None] = ()  # as the file has them, which selectors also take


def find_scopes(flow: Flow, data: set[int]) -> Scopes:
    """Find each node's module from metadata, names and dataflow. `data` is all but plumbing."""
    classes: dict[Path, str] = {}
    written = module_paths.written_paths(flow, classes)
    paths = [path and module_paths.without_functions(path) for path in written]
    _follow_weights(flow, paths)
    _group_numbered(flow, paths, data)
    if any(paths):
        _place_loose(flow, paths, data)
    return Scopes([path or () for path in paths], classes, written)


def _follow_weights(flow: Flow, paths: _Paths) -> None:
    """Fill in or correct `paths` from the names of each node's weights."""
    roots = {path[0] for path in paths if path}
    for index, named in enumerate(module_paths.weight_paths(flow)):
        path = paths[index]
        if named and path is None:  # weights may have a prefix that the nodes lack
            start = next((k for k, level in enumerate(named) if level in roots), 0)
            paths[index] = named[start:]
        elif named and path and named[:-1] == path[:-1] and table.is_heavy(flow.nodes[index]):
            paths[index] = named  # a Conv that was fused with its BatchNorm has that one's path


def _group_numbered(flow: Flow, paths: _Paths, data: set[int]) -> None:
    """Split flat names, as Keras has, into levels: `block_3_expand` goes into `block_3`.

    Only connected nodes form such a module. `paths` is changed in place.
    """
    flat: _Paths = [(node.name,) if node.name else None for node in flow.nodes]
    names = paths if any(paths) else flat
    for _ in range(_DEEPEST_NUMBERING if any(names) else 0):
        groups: dict[Path, dict[int, Path]] = {}
        for index in data:
            path = names[index] or ()
            for level, name in enumerate(path):
                if match := _NUMBERED.fullmatch(name):
                    group = groups.setdefault((*path[:level], match[1]), {})
                    group[index] = (match[2], *path[level + 1 :])
                    break
        modules = {
            path: group
            for path, group in groups.items()
            if len({rest[0] for rest in group.values()}) > 1 and _is_connected(flow, group, names)
        }
        nodes = (flow.nodes[index] for group in modules.values() for index in group)
        if len(modules) < 2 or any(node.domain == "ai.onnx.ml" for node in nodes):
            return
        for path, group in modules.items():
            for index, rest in group.items():
                paths[index] = names[index] = path + rest


def _is_connected(flow: Flow, members: Iterable[int], paths: _Paths) -> bool:
    """Tell whether nodes are connected: directly, by a node with no path, or by a common source."""
    inside = set(members)

    def near(index: int) -> Iterable[int]:
        if index not in inside:
            return (n for n in (*flow.before[index], *flow.after[index]) if n in inside)
        return (*flow.before[index], *(n for n in flow.after[index] if n in inside or not paths[n]))

    return inside <= reach([min(inside)], near)


def _place_loose(flow: Flow, paths: _Paths, data: set[int]) -> None:
    """Give a path to each node that has none, from those of the nodes around it."""
    light = "arithmetic", "layout", "quantization"
    solid = {path for path, node in zip(paths, flow.nodes) if table.category(node) not in light}
    parents = {path[:end] for path in paths if path for end in range(1, len(path))}
    computing = {path for path, node in zip(paths, flow.nodes) if table.category(node) != "layout"}
    solid |= {path for path in paths if path} - parents - computing  # such as a Flatten layer

    def item(path: Path, shared: Path) -> Path:
        """Return the innermost numbered container on a path, if it lies below `shared`."""
        outward = (path[:end] for end in range(len(path), len(shared), -1))
        return next((p for p in outward if p in parents and p[-1][-1].isdigit()), shared)

    def neighbours(index: int, side: Sequence[Sequence[int]]) -> list[int]:
        return [n for n in side[index] if index not in data or n in data]

    last, following = list(paths), list(paths)
    for nearest, side, step in ((last, flow.before, 1), (following, flow.after, -1)):
        for index in flow.order[::step]:
            if nearest[index] is None:
                near = [n for n in neighbours(index, side) if nearest[n] is not None]
                if near:
                    nearest[index] = nearest[max(near, key=lambda n: step * flow.position[n])]
    for index in flow.order:
        if paths[index] is None and index in data and _belongs_to_source(flow, index, paths, data):
            before = last[index] or ()
            paths[index] = item(before, common_prefix([before, following[index] or ()]))
    for index in reversed(flow.order):
        if paths[index] is None:
            known = [path for n in neighbours(index, flow.after) if (path := paths[n]) is not None]
            after = common_prefix(known)
            shared = common_prefix([last[index] or (), after])
            if known and (index not in data or _may_belong_to_reader(flow, index, after in solid)):
                paths[index] = after
            else:
                paths[index] = item(after, shared) if table.is_heavy(flow.nodes[index]) else shared


def _belongs_to_source(flow: Flow, index: int, paths: _Paths, data: set[int]) -> bool:
    """Tell whether a node finishes the work before it, as a residual sum or an activation does."""
    node = flow.nodes[index]
    sources = [n for n in flow.before[index] if n in data]
    fed = sum(maker is None and flow.is_fed(name) for maker, name in flow.operands(index))
    is_join = len(sources) + fed > 1 and table.plain_name(node) in ("Add", "Sum")
    if not sources or not (is_join or table.category(node) in ("activation", "quantization")):
        return False
    latest = max(sources, key=flow.position.__getitem__)
    return paths[latest] is not None and sum(n in data for n in flow.after[latest]) == 1


def _may_belong_to_reader(flow: Flow, index: int, is_solid: bool) -> bool:
    """Tell whether a node may belong to the module that reads it.

    `is_solid` says that the module has its product, norm or pool already. It then takes only nodes
    that move or quantise values.
    """
    node = flow.nodes[index]
    if table.category(node) in ("layout", "quantization"):
        return True
    if not table.is_heavy(node):
        return not is_solid
    readers = flow.after[index]
    is_biased = len(readers) == 1 and table.plain_name(flow.nodes[readers[0]]) == "Add"
    return is_biased and not is_solid and any(flow.stored(*o) for o in flow.operands(readers[0]))
