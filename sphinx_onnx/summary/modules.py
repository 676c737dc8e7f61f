"""The modules of a part, as the rows of a table."""

import collections
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sphinx_onnx.analysis.scopes import Path
from sphinx_onnx.folding.blocks import Block
from sphinx_onnx.folding.hierarchy import Hierarchy
from sphinx_onnx.folding.layered import Layered
from sphinx_onnx.labels import block_names, unit_words
from sphinx_onnx.options import Options

_MOST_ROWS = 30


@dataclass
class Module:
    name: str
    kind: str  # its class or, failing that, what one round of it does
    level: int
    repeat: int
    rounds: list[list[int]]  # its nodes in each round of the repeats that it is, or is in
    parent: "Module | None"
    is_named: bool
    is_group: bool


def list_modules(layered: Layered, options: Options) -> list[Module]:
    """Unless the depth is given, go as deep as a short table allows."""
    root = Hierarchy(layered, options.folds, {}).root
    rows = list(_walk(layered, root, None, (), [{node: node for node in root.nodes}]))
    depth = options.depth
    if depth == "auto":
        levels = sorted(row.level for row in rows)
        depth = levels[_MOST_ROWS] - 1 if len(levels) > _MOST_ROWS else len(levels)
    if isinstance(depth, int):
        depth = max(1, depth, *(r.level for r in rows if r.is_group and options.depth == "auto"))
        rows = [row for row in rows if row.level <= depth]
    return rows


def tell_apart(rows: Sequence[Module]) -> None:
    """Give no two rows one name."""
    counts = collections.Counter(row.name for row in rows)
    siblings = collections.Counter((id(row.parent), row.name) for row in rows)
    for row in rows:  # parents come first, so their names are final
        is_lone = siblings[id(row.parent), row.name] == 1
        needs_parent = counts[row.name] > 1 and (row.is_named or is_lone)
        if needs_parent and row.parent and row.parent.is_named:
            row.name = f"{row.parent.name}/{row.name}"
    counts = collections.Counter(row.name for row in rows)
    for row in rows:
        if counts[row.name] > 1:
            row.name = f"{row.name}, from node {min(row.rounds[0])}"
    seen: collections.Counter[str] = collections.Counter()
    for row in rows:  # a block and its first child start at one node
        seen[row.name] += 1
        if seen[row.name] > 1:
            row.name = f"{row.name} (level {row.level})"


def _has_module(block: Block) -> bool:
    """Tell whether a block is or holds a module, a repeat or a group."""
    return any(each.path or each.rounds or each.title for each in block.walk())


def _walk(
    layered: Layered, outer: Block, parent: Module | None, base: Path, copies: list[dict[int, int]]
) -> Iterator[Module]:
    """Each of `copies` maps the nodes of the first round to those of one round."""
    part = layered.part
    for block in outer.children:
        if block.kind == "span" and _has_module(block):
            yield from _walk(layered, block, parent, base, copies)
            continue
        inner = block.in_rounds(copies)
        paths = [part.scopes.paths[copy[block.nodes[0]]] for copy in copies]
        name, kind = block_names.name_in_rounds(block, part, paths, base)
        in_order = part.flow.in_order(block.first_round)
        work = block_names.main_operators([part.flow.nodes[node] for node in in_order]).text
        if layered.units and (block.kind != "op" or block.nodes[0] in layered.units):
            work = unit_words.block_words(block, layered)[0]
            work = unit_words.SIGN_WORDS.get(work, work)
        module = Module(
            name or work,
            (work if block.kind == "op" and layered.units else kind or work) if name else kind,
            parent.level + 1 if parent else 1,
            len(block.rounds) or 1,
            [list(copy.values()) for copy in inner],
            parent,
            bool(name),
            bool(block.title),
        )
        yield module
        if block.kind != "span" and any(map(_has_module, block.children)):
            yield from _walk(layered, block, module, block.path or base, inner)
