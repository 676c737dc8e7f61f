"""A model's layers as an indented outline."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from sphinx_onnx.analysis.scopes import Path
from sphinx_onnx.folding.blocks import Block
from sphinx_onnx.folding.hierarchy import Hierarchy
from sphinx_onnx.folding.layered import Layered, in_layers
from sphinx_onnx.labels import block_names, block_words, unit_words
from sphinx_onnx.layers.narrowing import of_weights
from sphinx_onnx.listing.links import ListedLine
from sphinx_onnx.listing.views import cut, typed
from sphinx_onnx.model.graph import Model
from sphinx_onnx.options import Options
from sphinx_onnx.selection.omissions import omissions
from sphinx_onnx.selection.part import Part, choose_part
from sphinx_onnx.wording import spelling
from sphinx_onnx.wording.phrases import joined

_RoundNodes = Mapping[int, Sequence[int]]  # each node in all rounds of the repeats around it


class Section(NamedTuple):
    """Nodes that stand together in a figure: in a pass or a tower, and maybe in a band."""

    stage: str
    band: str
    nodes: Set[int]


class OutlinePlan(NamedTuple):
    """The blocks to list. `tags` has the letter of each node, or input's name, that has one."""

    layered: Layered
    root: Block
    sections: Sequence[Section] = ()
    tags: Mapping[int | str, str] = {}
    levels: float = math.inf  # of blocks that are open; a closed one is one line


def _tag_remarks(layout: OutlinePlan, twins: Sequence[int]) -> Iterator[str]:
    """Yield which tags these nodes give, and which they read."""
    tags, layered = layout.tags, layout.layered
    given, read = set[str](), set[str]()
    for node in twins if tags else ():
        own = tags.get(node, "")
        given |= {own for reader in layered.wiring.after[node] if tags.get(reader) != own}
        sources = (k.value if k.source is None else k.source for k in layered.part.links[node])
        read |= {tags.get(source, "") for source in sources} - {own}
    for verb, letters in (("gives", given - {""}), ("reads", read - {""})):
        yield from [f"{verb} {', '.join(sorted(letters))}"] * bool(letters)


def _comment(layout: OutlinePlan, nodes: Sequence[int]) -> str:
    """Return the end of the line that stands for these nodes."""
    is_marked = any(node in layout.layered.part.marked for node in nodes)
    remarks = [*["highlighted"] * is_marked, *_tag_remarks(layout, nodes)]
    return f"  # {'; '.join(remarks)}" if remarks else ""


def _node_lines(
    layout: OutlinePlan, twins: Sequence[int], margin: str, options: Options
) -> Iterator[str]:
    index, layered = twins[0], layout.layered
    part, unit = layered.part, layered.units.get(index)
    node = part.flow.nodes[index]
    text = spelling.operator_name(node)
    if unit:
        title, rest, details = unit_words.words_in_rounds(layered.units[node] for node in twins)
        words = (unit_words.SIGN_WORDS.get(p, p) if isinstance(p, str) else p for p in title.pieces)
        stored = (
            of_weights(x.precision, unit.steps) for x in unit.layers[:1] if x.precision != "float32"
        )
        facts = joined("; ", ["residual" if unit.residual else "", *details, *stored])
        text = str(joined(" ", [joined("", words), rest, f"({facts})" if facts else ""]))
    types = [part.graph.types.get("".join(part.flow.nodes[twin].outputs[:1])) for twin in twins]
    if options.shapes and all(types):
        distinct = list(dict.fromkeys(map(spelling.type_text, types)))
        text += " -> " + " … ".join(dict.fromkeys([distinct[0], distinct[-1]]))
    yield margin + text + _comment(layout, twins)
    base = part.base or part
    for name, graph in node.graphs if options.subgraphs and layout.levels else ():
        linked = {link.slot for link in base.links[index]}
        outer = base.flow.handed_to(index, graph, [k not in linked for k in range(len(node.reads))])
        yield f"{margin}  {name}:"
        inner = choose_part(graph, options.inside, outer=outer)
        yield from _lines(_column(inner), f"{margin}    ", options)


def _block_lines(
    layout: OutlinePlan,
    blocks: Sequence[Block],
    twins: _RoundNodes,
    margin: str,
    base: Path,
    options: Options,
) -> Iterator[str]:
    for block in blocks:
        if block.kind == "op":
            yield from _node_lines(layout, twins[block.nodes[0]], margin, options)
        elif block.kind == "span":
            yield from _block_lines(layout, block.children, twins, margin, base, options)
        else:
            count = f"× {len(block.rounds)}" if block.rounds else ""
            name = block_names.block_name(block, layout.layered.part, base)[0]
            remarks = ", ".join(block.remarks)
            words = count, block_words.role_title(block), name, remarks and f"({remarks})"
            if not layout.levels:
                nodes = [twin for node in block.nodes for twin in twins[node]]
                yield f"{margin}{joined(' ', words)}{_comment(layout, nodes)}"
                continue
            yield f"{margin}{joined(' ', words)}:"
            own = {same[0]: [t for n in same for t in twins[n]] for same in zip(*block.rounds)}
            inner = own or twins, f"{margin}  ", block.path or base
            deeper = layout._replace(levels=layout.levels - 1)
            yield from _block_lines(deeper, block.children, *inner, options)


def _within(block: Block, nodes: Set[int]) -> Iterator[Block]:
    """Yield the outermost blocks under a block that have only these nodes."""
    for child in block.children:
        yield from [child] if nodes >= {*child.nodes} else _within(child, nodes)


def _lines(layout: OutlinePlan, margin: str, options: Options) -> Iterator[str]:
    """Yield the layers of a column or, under their headings, those of each section."""
    root = layout.root
    twins = {node: [node] for node in root.nodes}
    if not layout.sections:
        yield from _block_lines(layout, root.children, twins, margin, root.path, options)
    for stage, run in itertools.groupby(layout.sections, lambda section: section.stage):
        yield f"{margin}{stage}:"
        for _, band, nodes in run:
            yield from [f"{margin}  {band}:"] * bool(band)
            blocks, inner = list(_within(root, nodes)), margin + "  " * (1 + bool(band))
            yield from _block_lines(layout, blocks, twins, inner, root.path, options)


def _column(part: Part) -> OutlinePlan:
    layered = in_layers(part, least=0)
    marks = {index: index in part.marked for index in part.shown}
    return OutlinePlan(layered, Hierarchy(layered, True, marks).root)


def outline_text(
    part: Part, model: Model, options: Options, layout: OutlinePlan | None = None
) -> str:
    """Return a part's inputs, layers and outputs: in one column, or in the `layout` of a figure."""
    layout = layout or _column(part)
    head = [
        f"input {typed(name, part.graph, options)}"
        + (f"  # gives {layout.tags[name]}" if name in layout.tags else "")
        for name in part.inputs
    ]
    tail = [f"output {typed(name, part.graph, options)}" for name in part.outputs]
    edges = (
        "with only the edges that are named"
        if layout.sections or layout.tags
        else "without their edges"
    )
    notes = [f"layers in running order, {edges}", *omissions(part, model)]
    room = options.line_limit - len(head) - len(tail) - options.footnotes
    # Cutting the end off would lose whole passes, so blocks are closed first.
    for levels in (math.inf, 2, 1, 0) if layout.sections else (math.inf,):
        body = [ListedLine(text) for text in _lines(layout._replace(levels=levels), "", options)]
        if len(body) <= room:
            break
    notes += ["inner blocks are closed, for length"] * (levels < math.inf)
    tail += ["# " + "; ".join(notes)] if options.footnotes else []
    kept = cut(body, room)
    return "\n".join([*head, *(line.text for line in kept), *tail])
