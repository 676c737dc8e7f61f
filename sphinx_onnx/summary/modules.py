"""The modules of a part, with their counts, as the rows of a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sphinx_onnx.folding.blocks import Block
from sphinx_onnx.folding.hierarchy import Hierarchy
from sphinx_onnx.graph.parts import Part
from sphinx_onnx.graph.scopes import Path
from sphinx_onnx.options import Options

_MOST_ROWS = 30


@dataclass(frozen=True)
class Module:
    block: Block
    level: int
    base: Path
    rounds: list[list[int]]  # its nodes in each round of the repeats that it is, or is in


def list_modules(part: Part, options: Options) -> list[Module]:
    """Unless the depth is given, go as deep as a short table allows."""
    root = Hierarchy(part, options.folds, {}).root
    rows = list(_walk(root.children, 1, (), [{node: node for node in root.nodes}]))
    if options.depth == "all":
        return rows
    depth = options.depth
    if not isinstance(depth, int):
        levels = sorted(row.level for row in rows)
        depth = levels[_MOST_ROWS] - 1 if len(levels) > _MOST_ROWS else len(levels)
    return [row for row in rows if row.level <= max(1, depth)]


def _walk(
    blocks: Sequence[Block], level: int, base: Path, copies: list[dict[int, int]]
) -> Iterator[Module]:
    """Each of `copies` maps the nodes of the first round to those of one round."""
    for block in blocks:
        if block.kind == "span" and any(b.path or b.rounds for b in block.walk()):
            yield from _walk(block.children, level, base, copies)
            continue
        inner = copies
        if block.rounds:
            inner = [
                {first: copy[n] for first, n in zip(block.rounds[0], nodes)}
                for copy in copies
                for nodes in block.rounds
            ]
        members = block.rounds[0] if block.rounds else block.nodes
        yield Module(block, level, base, [[copy[node] for node in members] for copy in inner])
        if block.kind != "span" and any(
            b.path or b.rounds for child in block.children for b in child.walk()
        ):
            yield from _walk(block.children, level + 1, block.path or base, inner)
