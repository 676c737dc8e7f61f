"""Names for blocks: by their module, else by what they do."""

import collections
from collections.abc import Iterable, Iterator, Sequence

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.folding.blocks import Block
from sphinx_onnx.graph.parts import Part
from sphinx_onnx.graph.scopes import Path, common_prefix
from sphinx_onnx.model.graph import Node
from sphinx_onnx.operators import traits

_WIDTH = 44
_RANKS = {"linear": 0, "control": 0, "other": 1, "quantization": 5, "arithmetic": 4, "layout": 6}
_TELLING = {"Softmax": 1, "Gather": 3, "Concat": 3}


def relative(path: Path, base: Path) -> str:
    """Name a module from inside another; a bare number keeps the name of its list."""
    start = min(len(common_prefix([path, base])), len(path) - 1)
    while start > 0 and path[start].isdigit():
        start -= 1
    return shorten(".".join(path[max(0, start) :]), _WIDTH)


def range_name(first: Path, last: Path, base: Path, count: int = 0) -> str:
    """`layer.0–5` for a full range of `count` numbered modules, else the two ends."""
    name = relative(first, base)
    if first == last:
        return name
    if first[:-1] == last[:-1] and first[-1].isdecimal() and last[-1].isdecimal():
        is_full = abs(int(last[-1]) - int(first[-1])) + 1 == count
        return f"{name}{'–' if is_full else ' … '}{last[-1]}"
    return f"{name} … {relative(last, base)}"


def expanded(nodes: Iterable[Node]) -> Iterator[Node]:
    """Give a function's operators in place of its call."""
    for node in nodes:
        yield from expanded(node.body.nodes) if node.body else [node]


def main_operators(nodes: Sequence[Node], most: int = 3) -> str:
    """List the operators that say most, in the order in which they first run."""
    counts = collections.Counter(node.op for node in nodes if not traits.is_constant(node))
    rank = {n.op: _TELLING.get(n.op, _RANKS.get(traits.category(n), 2)) for n in nodes}
    if len(counts) > most + 1:
        kept = sorted(counts, key=lambda op: (rank[op], -counts[op]))[:most]
    else:
        kept = list(counts)
    names = [f"{n} " * (n > 1) + shorten(op, 30) for op, n in counts.items() if op in kept]
    return ", ".join(names + ["…"] * (len(kept) < len(counts)))


def _modules(block: Block) -> Iterator[Block]:
    for child in block.children:
        if child.kind == "span":
            yield from _modules(child)
        elif child.path and child.kind != "op":
            yield child


def block_name(block: Block, part: Part, base: Path) -> tuple[str, str]:
    """Return the name and the class. The name is empty where the model gives none."""
    classes = part.scopes.classes
    if block.kind == "repeat":
        if not block.path:
            shared = common_prefix(part.scopes.paths[node] for node in block.nodes)
            return relative(shared, base) if len(shared) > len(base) else "", ""
        same = classes.get(block.path) == classes.get(block.last_path)
        name = range_name(block.path, block.last_path, base, len(block.rounds))
        return name, shorten(classes.get(block.path, ""), _WIDTH) if same else ""
    if block.kind == "span":
        modules = list(_modules(block))
        if len(modules) > 1 or sum(len(m.nodes) for m in modules) * 2 > len(block.nodes):
            first, last = modules[0], modules[-1]
            if len(modules) == 1 and first.kind != "repeat":
                return f"{relative(first.path, base)}, …", ""
            return range_name(first.path, last.last_path or last.path, base, len(modules)), ""
        return "", ""
    if not block.path:
        return "", ""
    return relative(block.path, base), shorten(classes.get(block.path, ""), _WIDTH)
