"""The text of a closed box: name, class, main operators, parameters and output shape."""

import collections
from collections.abc import Sequence

from sphinx_onnx.figure.dimensions import Dimensions
from sphinx_onnx.figure.labels import Label, with_rounds
from sphinx_onnx.figure.scenes import Scene, Twin, Twins
from sphinx_onnx.folding import naming
from sphinx_onnx.folding.blocks import Block
from sphinx_onnx.graph.scopes import Path
from sphinx_onnx.wording import spelling
from sphinx_onnx.wording.phrases import Phrase, merge, phrase

_CONTAINERS = ("Sequential", "ModuleList", "ModuleDict")


def telling_class(kind: str, name: str) -> str:
    return "" if kind in _CONTAINERS or kind.lower() == name.lower() else kind


def name_in_all_rounds(block: Block, twins: Twins, base: Path) -> tuple[str, str]:
    rounds = twins[block.nodes[0]]
    paths = [twin.scene.part.scopes.paths[twin.at] for twin in rounds]
    return naming.name_in_rounds(block, rounds[0].scene.part, paths, base)


def by_round(nodes: Sequence[int], twins: Twins) -> list[Sequence[Twin]]:
    """Return the same nodes in each round of the open repeats around them."""
    return list(zip(*(twins[node] for node in nodes)))


def parameters_text(rounds: Sequence[Sequence[Twin]]) -> str:
    """Say nothing where weights are made at run time, as the count would be far too low."""
    tallies = [twins[0].scene.parameters.of(twin.at for twin in twins) for twins in rounds]
    counts = sorted({tally.parameters for tally in tallies})
    if counts[-1] == 0 or any(tally.has_generated for tally in tallies):
        return ""
    ends = dict.fromkeys(map(spelling.amount, (counts[0], counts[-1])))
    return f"{' … '.join(ends)} {'parameters' if counts[-1] > 1 else 'parameter'}"


def changes_text(twins: Sequence[Twin]) -> str:
    changes = filter(None, (twin.data.change for twin in twins))
    counts = collections.Counter(change.mark for change in changes)
    listed = ", ".join(f"{count:,} {kind}" for kind, count in sorted(counts.items()))
    return listed or f"{len(twins):,} unchanged"


def results(scene: Scene, block: Block, twins: Twins, dims: Dimensions) -> list[Phrase]:
    wiring = scene.hierarchy.wiring
    inside = set(block.nodes)
    leaving: dict[tuple[int, int], None] = {}
    for node in sorted(block.nodes, key=wiring.position.__getitem__, reverse=True):
        readers = (scene.part.links[r] for r in wiring.after[node] if r not in inside)
        links = [link for links in readers for link in links]
        if node in wiring.final:
            links += (link for ends in scene.part.outputs.values() for link in ends)
        for link in links:
            if link.source == node and link.via != "shape":
                leaving[node, scene.graph.nodes[node].outputs.index(link.value)] = None
        if len(leaving) > 64:
            break
    texts = []
    for node, position in leaving:
        types = [t.scene.graph.types.get(t.node.outputs[position]) for t in twins[node]]
        if all(found and (found.shape is not None or found.kind != "tensor") for found in types):
            plain = ("float32", "float16", "bfloat16", *(("int8", "uint8") if scene.units else ()))
            texts.append(
                merge([dims.type(t, t.dtype not in plain) for t in dict.fromkeys(types) if t])
            )
    distinct = list(dict.fromkeys(texts))
    shown = [phrase("→ ", text) for text in distinct[:2]]
    if len(distinct) > 2:
        shown[-1] = phrase(shown[-1], ", …")
    return shown


def group_label(scene: Scene, block: Block, twins: Twins, base: Path, dims: Dimensions) -> Label:
    members = block.rounds[0] if block.rounds else block.nodes
    in_order = sorted(members, key=scene.part.flow.position.__getitem__)
    nodes = [scene.graph.nodes[node] for node in in_order]
    work = naming.main_operators(list(naming.expanded(nodes)))
    name, kind = name_in_all_rounds(block, twins, base)
    if not name and any(node.body for node in nodes):
        name = str(naming.main_operators(nodes))
    details = []
    if name:
        details.append(str(work))
    elif not work.is_complete and not scene.marks:
        details.append(spelling.counted(len(nodes), "operator"))
    rounds = by_round(block.nodes, twins)
    parameters = changes_text(rounds[0]) if scene.marks else parameters_text(rounds)
    title = name or str(work)
    if block.rounds:
        title = with_rounds(len(block.rounds), name or f"({work})")
        details = [f"each: {text}" for text in details] + block.remarks
        parameters = parameters and f"{parameters} in all"
    shapes = results(scene, block, twins, dims) if scene.options.shapes else []
    facts = [phrase(text) for text in (*details, parameters) if text]
    return Label(title, telling_class(kind, name), facts, shapes)
