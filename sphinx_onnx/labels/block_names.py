"""Names for blocks: by their module, else by what they do."""

import collections
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sphinx_onnx.analysis.scopes import Path, common_prefix
from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.folding.blocks import Block
from sphinx_onnx.model.graph import Node
from sphinx_onnx.operators import table
from sphinx_onnx.operators.layout import is_constant
from sphinx_onnx.selection.part import Part

_WIDTH, _MOST_LISTED = 44, 3
_RANKS = {"linear": 0, "control": 0, "other": 1, "quantization": 5, "arithmetic": 4, "layout": 6}
_OP_RANKS = {"Softmax": 1, "Gather": 3, "Concat": 3, "TopK": 1}
_OP_RANKS |= dict.fromkeys(("ScatterElements", "ScatterND"), 3)
_SCHOOL_ARITHMETIC = ("Add", "Sub", "Mul", "Div", "Neg")


def relative(path: Path, base: Path) -> str:
    """Name the module at `path` as seen from `base`. A bare number keeps the name of its list."""
    start = min(len(common_prefix([path, base])), len(path) - 1)
    while start > 0 and path[start].isdigit():
        start -= 1
    return shorten(".".join(path[max(0, start) :]), _WIDTH)


def _are_numbered(first: Path, last: Path) -> bool:
    """Tell whether two modules are numbered members of one list."""
    return first[:-1] == last[:-1] and first[-1].isdecimal() and last[-1].isdecimal()


def _is_range(first: Path, last: Path, count: int) -> bool:
    """Tell whether two members of one list are the ends of `count` consecutive numbers."""
    return _are_numbered(first, last) and abs(int(last[-1]) - int(first[-1])) + 1 == count


def _is_range_inside(first: Path, last: Path, count: int) -> bool:
    """Tell whether two modules have one name within the ends of such a range."""
    level = len(common_prefix([first, last])) + 1
    return first[level:] == last[level:] and _is_range(first[:level], last[:level], count)


def range_name(first: Path, last: Path, base: Path, count: int = 0) -> str:
    """Name modules by their ends: `layer.0–5` if `count` fills the range, else `layer.0 … 5`."""
    name = relative(first, base)
    if first == last:
        return name
    if _are_numbered(first, last):
        return f"{name}{'–' if _is_range(first, last, count) else ' … '}{last[-1]}"
    if len(first) == len(last) and _is_range_inside(first, last, count):
        return f"{range_name(first[:-1], last[:-1], base, count)}.{first[-1]}"
    return f"{name} … {relative(last, base)}"


def series_name(paths: Sequence[Path], base: Path) -> str:
    """Name several modules: as a range if they are one, else so that their step shows."""
    first, last = paths[0], paths[-1]
    if len(paths) < 3 or _is_range(first, last, len(paths)):
        return range_name(first, last, base, len(paths))
    if any(path[:-1] != first[:-1] for path in paths):
        return range_name(first, last, base, len(paths))
    ending = last[-1] if _are_numbered(first, last) else relative(last, base)
    middle = [paths[1][-1], "…"] if len(paths) > 3 else [paths[1][-1]]
    return ", ".join([relative(first, base), *middle, ending])


def expanded(nodes: Iterable[Node]) -> list[Node]:
    """Return the nodes, with each call of a function replaced by the function's operators."""
    return [each for node in nodes for each in (expanded(node.body.nodes) if node.body else [node])]


class OperatorList(NamedTuple):
    text: str
    is_complete: bool


def rank_of(node: Node) -> int:
    """Return how much an operator says of a block's work. The lowest says most."""
    return _OP_RANKS.get(node.op, _RANKS.get(table.category(node), 2))


def weightiest(work: Sequence[tuple[str, Node]]) -> str:
    """Join the two names whose operators say most, in running order: "MatMul and TopK".

    There are none if all operators only move elements.
    """
    counts = collections.Counter(name for name, _ in work)
    ranks = {
        name: (rank_of(node), node.op in _SCHOOL_ARITHMETIC, -counts[name])
        for name, node in work
        if node.op.startswith("Scatter") or not table.only_moves(node)
    }
    best = sorted(ranks, key=ranks.__getitem__)[:2]
    return " and ".join(shorten(name, 30) for name in ranks if name in best)


def main_operators(nodes: Sequence[Node]) -> OperatorList:
    """List the most important operators with their counts, in the order of their first use."""
    counts = collections.Counter(node.op for node in nodes if not is_constant(node))
    rank = {node.op: rank_of(node) for node in nodes}
    is_complete = len(counts) <= _MOST_LISTED + 1
    best = sorted(counts, key=lambda op: (rank[op], -counts[op]))[:_MOST_LISTED]
    kept = ((shorten(op, 30), n) for op, n in counts.items() if is_complete or op in best)
    listed = [f"{n} {name}" if n > 1 else name for name, n in kept]
    return OperatorList(", ".join(listed if is_complete else [*listed, "…"]), is_complete)


def _modules(block: Block) -> Iterator[Block]:
    """Yield the modules and their repeats directly in a block, looking through spans."""
    for child in block.children:
        if child.kind == "span":
            yield from _modules(child)
        elif child.path and child.kind != "op" and not child.title:
            yield child


def block_name(block: Block, part: Part, base: Path) -> tuple[str, str]:
    """Return a block's module name, as seen from `base`, and its class. Either may be empty."""
    classes = part.scopes.classes
    if block.title:
        return block.title, ""
    if block.kind == "repeat":
        if not block.path or block.path == block.last_path == base:
            shared = common_prefix(part.scopes.paths[node] for node in block.nodes)
            ends = block.rounds[0][0], block.rounds[-1][-1]
            start, stop = (part.scopes.paths[node][: len(shared) + 1] for node in ends)
            if len(start) == len(stop) > len(shared) and start != stop:  # rounds of several modules
                return range_name(start, stop, base), ""
            return relative(shared, base) if len(shared) > len(base) else "", ""
        same = classes.get(block.path) == classes.get(block.last_path)
        low, high = block.path, block.last_path
        if block.parallel and high and _are_numbered(low, high):
            low, high = sorted((low, high), key=lambda path: int(path[-1]))
        name = range_name(low, high, base, len(block.rounds))
        return name, shorten(classes.get(block.path, ""), _WIDTH) if same else ""
    if block.kind == "span":
        modules = list(_modules(block))
        if len(modules) > 1 or sum(len(m.nodes) for m in modules) * 2 > len(block.nodes):
            first, last = modules[0], modules[-1]
            if len(modules) == 1 and first.kind != "repeat":
                return f"{relative(first.path, base)}, …", ""
            return range_name(first.path, last.last_path or last.path, base, len(modules)), ""
        return "", ""
    if not block.path or ((block.role or block.kind == "op") and len(block.path) <= len(base)):
        return "", ""
    return relative(block.path, base), shorten(classes.get(block.path, ""), _WIDTH)


def name_in_rounds(block: Block, part: Part, paths: Sequence[Path], base: Path) -> tuple[str, str]:
    """Return a block's name and class, true in every round of the repeats around it.

    `paths` are those of its first node, in each round.
    """
    name, kind = block_name(block, part, base)
    if block.title or block.kind not in ("op", "scope") or len(block.path) <= len(base):
        return name, kind
    ends = dict.fromkeys(block.path[: len(base)] + p[len(base) : len(block.path)] for p in paths)
    if len({path[: len(base)] for path in paths}) > 1 and block.path[len(base)].isdigit():
        starred = (*base[:-1], "*")  # the name of its list has the round's number
        return series_name([(*starred, *end[len(base) :]) for end in ends], starred), kind
    return series_name(list(ends), base), kind
