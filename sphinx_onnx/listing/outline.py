"""A model's layers as an indented outline."""

from collections.abc import Iterator, Mapping, Sequence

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


def _node_lines(
    layered: Layered, twins: Sequence[int], margin: str, options: Options
) -> Iterator[str]:
    index = twins[0]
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
    remark = "  # highlighted" if index in part.marked else ""
    yield margin + text + remark
    base = part.base or part
    for name, graph in node.graphs if options.subgraphs else ():
        linked = {link.slot for link in base.links[index]}
        outer = base.flow.handed_to(index, graph, [k not in linked for k in range(len(node.reads))])
        yield f"{margin}  {name}:"
        inner = choose_part(graph, options.inside, outer=outer)
        yield from _part_lines(inner, f"{margin}    ", options)


def _part_lines(part: Part, margin: str, options: Options) -> Iterator[str]:
    layered = in_layers(part, least=0)

    def inside(parent: Block, twins: _RoundNodes, margin: str, base: Path) -> Iterator[str]:
        for block in parent.children:
            if block.kind == "op":
                yield from _node_lines(layered, twins[block.nodes[0]], margin, options)
            elif block.kind == "span":
                yield from inside(block, twins, margin, base)
            else:
                count = f"× {len(block.rounds)}" if block.rounds else ""
                name = block_names.block_name(block, layered.part, base)[0]
                remarks = ", ".join(block.remarks)
                words = count, block_words.role_title(block), name, remarks and f"({remarks})"
                yield f"{margin}{joined(' ', words)}:"
                own = {same[0]: [t for n in same for t in twins[n]] for same in zip(*block.rounds)}
                yield from inside(block, own or twins, f"{margin}  ", block.path or base)

    root = Hierarchy(layered, True, {index: index in part.marked for index in part.shown}).root
    return inside(root, {node: [node] for node in root.nodes}, margin, root.path)


def outline_text(part: Part, model: Model, options: Options) -> str:
    head = [f"input {typed(name, part.graph, options)}" for name in part.inputs]
    tail = [f"output {typed(name, part.graph, options)}" for name in part.outputs]
    notes = ["layers in running order, without their edges", *omissions(part, model)]
    tail += ["# " + "; ".join(notes)] if options.footnotes else []
    body = [ListedLine(text) for text in _part_lines(part, "", options)]
    kept = cut(body, options.line_limit - len(head) - len(tail))
    return "\n".join([*head, *(line.text for line in kept), *tail])
