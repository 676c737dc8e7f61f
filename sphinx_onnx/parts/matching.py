"""Find the nodes that each record of an overlay is about.

A profile has the names of the optimised graph. Most of those are made from a name in the file.
"""

import collections
import re
from collections.abc import Sequence

from sphinx_onnx.layers.catalogue import layers_of
from sphinx_onnx.model import limits
from sphinx_onnx.model.overlay import Overlay, Record
from sphinx_onnx.operators.layout import is_constant
from sphinx_onnx.parts.finding import Found, references

_ADDED = re.compile(r"(_token_\d+|(_bn|_mul)?_nchwc|_nhwc|_quant|/+\w*Fusion\w*/?|/duplicated)$")
_MOST_FUSED = 3  # nodes that follow a product in one kernel
# Kernels that lose all names, by the end of their operator, with the layers that they stand for.
_NAMELESS = {"Gelu": "gelu", "LayerNormalization": "norm", "Attention": "attention"}
_Node = tuple[Found, int]


def match(overlay: Overlay, graphs: Sequence[Found]) -> list[list[str]]:
    """Return the references of each record's nodes."""
    names, values = _tables(graphs)
    has_selectors = not overlay.runs and len(overlay.records) <= limits.MAX_SELECTOR_ROWS
    matches = []
    for record in overlay.records:
        refs = _by_name(record, names, values)
        for found in graphs if has_selectors and not refs else ():
            refs += references(found, record.key, found is graphs[0])
        matches.append(refs)
    if overlay.runs:
        _pair_nameless(overlay.records, matches, graphs[0])
    return matches


def _tables(graphs: Sequence[Found]) -> tuple[dict[str, list[_Node]], dict[str, list[_Node]]]:
    """The runtime calls an unnamed node by its operator and position, constants aside."""
    names: dict[str, list[_Node]] = collections.defaultdict(list)
    values: dict[str, list[_Node]] = collections.defaultdict(list)
    for found in graphs:
        position = 0
        for index, node in enumerate(found.part.flow.nodes):
            names[node.name or f"{node.op}_{position}"].append((found, index))
            position += not is_constant(node)
            for name in filter(None, node.outputs):
                values[name].append((found, index))
    return names, values


def _by_name(
    record: Record, names: dict[str, list[_Node]], values: dict[str, list[_Node]]
) -> list[str]:
    key = record.key
    nodes = names.get(key)
    while not nodes and (shorter := _ADDED.sub("", key)) != key:
        tables = (values, names) if key.endswith("_nchwc") else (names, values)
        key = shorter
        nodes = tables[0].get(key) or tables[1].get(key)
    if not record.op:
        return [f"{found.prefix}{index}" for found, index in nodes or ()]
    return [f"{f.prefix}{_served(f, _product(f, index, record.op))}" for f, index in nodes or ()]


def _served(found: Found, index: int) -> int:
    """The time spent on a weight, as in dequantising it, is that of the node that reads it."""
    part = found.part
    while index not in part.roles.varying and len(part.flow.after[index]) == 1:
        if index in part.links or part.flow.cyclic:
            break
        (index,) = part.flow.after[index]
    return index


def _product(found: Found, index: int, op: str) -> int:
    """A fused convolution is named after the result of its last step."""
    flow, at = found.part.flow, index
    for _ in range(_MOST_FUSED if op.endswith("Conv") else 0):
        if flow.nodes[at].op.endswith("Conv"):
            return at
        if len(flow.before[at]) != 1:
            break
        (at,) = flow.before[at]
    return index


def _pair_nameless(records: Sequence[Record], matches: list[list[str]], root: Found) -> None:
    """Pair such kernels with layers in running order, if there are just as many of both."""
    taken = {ref for refs in matches for ref in refs}
    part = root.part
    for ending, name in _NAMELESS.items():
        kernels = [refs for r, refs in zip(records, matches) if not refs and r.op.endswith(ending)]
        layers = [
            layer
            for layer in (layers_of(part.net) if kernels else ())
            if name in (layer.kind.name, layer.type)
            and taken.isdisjoint(f"{root.prefix}{node}" for node in layer.nodes)
        ]
        ends = (max(layer.nodes, key=part.flow.position.__getitem__) for layer in layers)
        for refs, end in zip(kernels, sorted(ends, key=part.flow.position.__getitem__)):
            refs += [f"{root.prefix}{end}"] if len(kernels) == len(layers) else []
