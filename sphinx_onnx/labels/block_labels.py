"""The label of any block, closed or open: an operator, a layer, a module, a repeat or a span."""

import collections
from collections.abc import Sequence

from sphinx_onnx.analysis.scopes import Path, common_prefix
from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.folding.blocks import Block
from sphinx_onnx.folding.layered import Layered
from sphinx_onnx.labels import block_names, block_sizes, block_words, layer_labels, unit_words
from sphinx_onnx.labels.dimensions import Dimensions
from sphinx_onnx.labels.operator_labels import Label, op_label
from sphinx_onnx.layers.net import Trait
from sphinx_onnx.scene.scene import Scene
from sphinx_onnx.scene.views import Twin, Twins, by_round
from sphinx_onnx.selection.parameters import Tally
from sphinx_onnx.wording import spelling
from sphinx_onnx.wording.phrases import Phrase, merge, phrase

_CONTAINERS = ("Sequential", "ModuleList", "ModuleDict")
_PLAIN_TYPES = ("float32", "float16", "bfloat16")
_MOST_REMARKS = 3
_ByRound = Sequence[Sequence[Twin]]  # a block's nodes, in each round of the repeats around it


def box_label(block: Block, twins: Twins, base: Path, dims: Dimensions) -> Label:
    """Label a closed block so that it is true in every round. Names start from module `base`."""
    write = _node_label if block.kind == "op" else _block_label
    label = write(block, twins, base, dims)
    if twins[block.nodes[0]][0].scene.marks:  # the two sides of a diff share nothing
        return label
    if not any(twin.scene.counts.parameters.has_shared for twin in twins[block.nodes[0]]):
        return label
    rounds = (each for nodes in block.rounds or [block.nodes] for each in by_round(nodes, twins))
    tallies = list(map(_tally, rounds))
    is_all = any(t.shared for t in tallies) and all(t.shared == t.parameters for t in tallies)
    # Exporters store equal vectors and tables once, so those alone do not make a layer shared.
    if any(t.shares_matrix for t in tallies) or (is_all and block.kind != "op"):
        label.sharing = "shared" if is_all else "some shared"
    return label


def frame_label(block: Block, twins: Twins, base: Path) -> Label:
    """Label an open module, span or repeat."""
    title, aside = _heading(block, twins, base)
    if block.role == "stage" and not (block.rounds or block.title):
        # Around its two blocks, "2 × Residual block" would read as four.
        name = _name(block, twins, base)[0]
        title, aside = name if name and (aside or _is_word(name)) else "Stage", ""
    aside = " · ".join(filter(None, [aside, *map(str, _remarks(block, twins))]))
    return Label(_bracketed(block, title), aside, rounds=len(block.rounds))


def _remarks(block: Block, twins: Twins) -> list[Phrase]:
    """Return a repeat's remarks. A short row of linear layers gives the sizes that vary."""
    first, *others = twins[block.nodes[0]]
    is_resized = list(block.varies) == ["sizes"] and not others
    widths = is_resized and block_sizes.widths(block.nodes, first.scene.part)
    return [widths] if widths else list(map(phrase, block.remarks))


def _tally(twins: Sequence[Twin]) -> Tally:
    """Count the parameters of the nodes of one round."""
    return twins[0].scene.counts.parameters.of(twin.at for twin in twins)


def _name(block: Block, twins: Twins, base: Path) -> tuple[str, str]:
    """Return the name and the class of a block's module."""
    rounds = twins[block.nodes[0]]
    paths = [twin.scene.part.scopes.paths[twin.at] for twin in rounds]
    return block_names.name_in_rounds(block, rounds[0].scene.part, paths, base)


def _heading(block: Block, twins: Twins, base: Path) -> tuple[str, str]:
    """Return a block's title and aside. Structure goes first; a module's name goes beside it."""
    title, (name, kind) = block_words.role_title(block), _name(block, twins, base)
    is_structure = block.role or not name or (block.rounds and title)
    if _shows_modules(block, twins):
        return (title, name) if is_structure else (name, _class_aside(name, kind))
    if is_structure:
        return title, ""
    return name if block.title or _is_word(name) else _class_aside(name, kind), ""


def _shows_modules(block: Block, twins: Twins) -> bool:
    return twins[block.nodes[0]][0].scene.options.detail == "full"


def _is_word(name: str) -> bool:
    """Tell whether a module's name reads as a title, as `decoder` does and `blocks.3` does not."""
    return name.replace("_", "").isalpha()


def _class_aside(name: str, kind: str) -> str:
    """Return a module's class, unless it adds nothing to the name."""
    return "" if kind in _CONTAINERS or kind.lower() == name.lower() else kind


def _bracketed(block: Block, title: str) -> str:
    """Bracket a repeat's title if it starts with a count, which would run into that of rounds."""
    return f"({title})" if block.rounds and not block.role and title[:1].isdigit() else title


def _node_label(block: Block, twins: Twins, base: Path, dims: Dimensions) -> Label:
    """Label a block of one node, be it a layer or an operator."""
    every, is_named = twins[block.nodes[0]], len(block.path) > len(base)
    node, is_named = every[0].node, is_named and _shows_modules(block, twins)
    if unit := every[0].unit:
        has_own = unit.has_weights or unit.is_only(Trait.NORM)
        is_named = is_named and has_own and not block.path[-1].isdigit()
        module = _name(block, twins, base)[0] if is_named else ""
        return layer_labels.unit_label(every, module, dims)
    label = op_label(every, dims)
    if every[0].scene.units and not node.inner and len(node.outputs) == 1:
        layer_labels.among_layers(label, every, dims)
    if is_named and not label.aside and _tally(every[:1]).parameters:
        label.aside = _name(block, twins, base)[0]
    for name, graph in node.inner:
        work = block_names.main_operators(block_names.expanded(graph.nodes)).text or "no operator"
        label.details.append(phrase("" if node.body else f"{shorten(name, 30)}: ", work))
    return label


def _block_label(block: Block, twins: Twins, base: Path, dims: Dimensions) -> Label:
    """Label a closed block of several nodes, be they layers or operators."""
    rounds = by_round(block.nodes, twins)
    scene = rounds[0][0].scene
    if scene.units:
        label = _layers_label(block, twins, base)
    else:
        label = Label(*_heading(block, twins, base), rounds=len(block.rounds))
        _name_operators(label, block, rounds)
        label.parameters = [] if scene.marks else _parameters(rounds)
    label.details += _remarks(block, twins)
    label.precisions = layer_labels.notable_precisions(rounds[0])
    if block.role in ("transformer", "residual", "attention"):
        label.masks = layer_labels.masks(rounds[0][: len(block.nodes) // (label.rounds or 1)])
    if scene.marks and not scene.units:
        label.details.append(phrase(_mark_counts(rounds[0]), " in all" * bool(block.rounds)))
    if scene.units:
        label.marked, label.shape = _mark_rows(rounds[0]), _shape(scene, block, twins, dims)
    elif scene.options.shapes:
        label.results = _results(scene, block, twins, dims)
    return label


def _layers_label(block: Block, twins: Twins, base: Path) -> Label:
    """Title a closed block of layers by what it is, with its module's name beside that.

    Where only vague words can be found, a name that says something is the title instead.
    """
    rounds = by_round(block.nodes, twins)
    instances = [
        block_words.Instance(each[0].scene.layered, {n: t.at for n, t in zip(block.nodes, each)})
        for each in rounds
    ]
    work, details, is_vague = block_words.block_words(block, instances[0].layered, instances)
    # Unless it is numbered, a head's module is that of all levels, and tells nothing.
    is_shared = block.is_head and not "".join(block.path[-1:]).isdigit()
    named = None if is_shared else _named_part(block, instances[0].layered)
    name, kind = _name(named, twins, base) if named else ("", "")
    shows_modules = _shows_modules(block, twins)
    label = Label(work, name * shows_modules, details, rounds=len(block.rounds))
    own_name = "".join(named.path[-1:]) if named and named.kind == "scope" else ""
    is_telling = sum(map(str.isalpha, own_name)) > 1  # unlike `model.13` or `m`
    if block.title or (name and is_vague and is_telling and (shows_modules or _is_word(name))):
        label.subject, label.aside = name, _class_aside(name, kind) * shows_modules
        is_counted = is_vague and any(twin.unit and twin.unit.has_weights for twin in rounds[0])
        label.details = details if is_counted or work == name else [phrase(work), *details]
    has_maps = instances[0].layered.has_maps and any(
        twin.unit and twin.unit.has(Trait.SPATIAL) for twin in rounds[0]
    )
    if is_vague or block.title or not (block.role or has_maps):
        label.parameters = _parameters(rounds)
    label.subject = _bracketed(block, label.subject)
    return label


def _named_part(block: Block, layered: Layered) -> Block | None:
    """Return the block whose name a box may bear, so that none is named after a minor part.

    For a span, that is the one module that has all of its weights, or itself if modules have them.
    """
    if block.kind != "span":
        return block
    if not (modules := [inner for inner in block.walk() if inner.path]):
        return None
    units, paths = layered.units, layered.part.scopes.paths
    main = [node for node in block.nodes if node in units and units[node].has_weights]
    shared = common_prefix(paths[node] for node in main or block.nodes)
    members = {node for node in layered.part.shown if paths[node][: len(shared)] == shared}
    outside = members.difference(block.nodes)
    is_whole = not (any(n in units and units[n].has_weights for n in outside) if main else outside)
    if shared and is_whole and 2 * len(members - outside) >= len(block.nodes):
        return Block("scope", main or block.nodes, shared)
    held = {node for inner in modules if inner.kind in ("scope", "repeat") for node in inner.nodes}
    is_held = held.issuperset(main or block.nodes) and 2 * len(held) >= len(block.nodes)
    return block if is_held else None


def _name_operators(label: Label, block: Block, rounds: _ByRound) -> None:
    """Write into `label` the main operators: as the title, or under it if the block has one."""
    scene, each = rounds[0][0].scene, "each: " * bool(block.rounds)
    nodes = [scene.graph.nodes[node] for node in scene.part.flow.in_order(block.first_round)]
    work, is_complete = block_names.main_operators(block_names.expanded(nodes))
    if not label.subject and any(node.body for node in nodes):
        label.subject = block_names.main_operators(nodes).text
    if label.subject:
        label.details = [phrase(each, work)] if each or work else []
    elif not is_complete and not scene.marks:
        label.details = [phrase(each, spelling.counted(len(nodes), "operator"))]
    label.subject = label.subject or (f"({work})" if block.rounds else work)


def _parameters(rounds: _ByRound) -> list[int]:
    """Return the parameters of a round: one count, or the least and the most.

    Return nothing if there are none, or if weights are made at run time and so go uncounted.
    """
    tallies = list(map(_tally, rounds))
    counts = [tally.parameters for tally in tallies]
    is_known = any(counts) and not any(tally.has_generated for tally in tallies)
    return sorted({min(counts), max(counts)}) if is_known else []


def _mark_counts(twins: Sequence[Twin]) -> str:
    """Count the nodes by their marks, as in "2 added, 1 changed"."""
    counts = collections.Counter(twin.mark.kind for twin in twins if twin.mark)
    listed = ", ".join(f"{count:,} {kind}" for kind, count in sorted(counts.items()))
    return listed or f"{len(twins):,} unchanged"


def _mark_rows(twins: Sequence[Twin]) -> list[Phrase]:
    """Say in a few rows what the marks in a closed block say, or else count them."""
    marked = [(twin, mark) for twin in twins if (mark := twin.mark)]
    remarks = [text for _, mark in marked if mark.kind == "changed" for text in mark.remarks]
    lone = collections.Counter(
        f"{unit_words.unit_words(twin.unit)[0] if twin.unit else twin.node.op} {mark.kind}"
        for twin, mark in marked
        if mark.kind != "changed" and not (remarks and mark.remarks)  # or it is told twice
    )
    rows = [*dict.fromkeys(remarks), *(phrase(f"{n:,} {what}") for what, n in lone.items())]
    return rows if not marked or 0 < len(rows) <= _MOST_REMARKS else [phrase(_mark_counts(twins))]


def _shape(scene: Scene, block: Block, twins: Twins, dims: Dimensions) -> Phrase:
    """Return the new shape of a block of layers that has one result."""
    wiring, inside = scene.hierarchy.wiring, set(block.nodes)
    nodes = wiring.in_order(inside)
    shape = layer_labels.new_shape(twins[nodes[0]], twins[nodes[-1]], dims)
    leaving = (node for node in inside if not inside.issuperset(wiring.after[node]))
    return shape if shape and len(list(leaving)) == 1 else phrase()


def _results(scene: Scene, block: Block, twins: Twins, dims: Dimensions) -> list[Phrase]:
    """Return the types of the last values that leave a block of operators."""
    wiring, inside = scene.hierarchy.wiring, set(block.nodes)
    leaving: dict[tuple[int, int], None] = {}
    for node in reversed(wiring.in_order(block.nodes)):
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
            each = [dims.type(t, t.dtype not in _PLAIN_TYPES) for t in dict.fromkeys(types) if t]
            texts.append(merge(each))
    distinct = list(dict.fromkeys(texts))
    shown = [phrase("→ ", text) for text in distinct[:2]]
    if len(distinct) > 2:
        shown[-1] = phrase(shown[-1], ", …")
    return shown
