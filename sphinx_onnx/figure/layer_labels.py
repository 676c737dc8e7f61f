"""The text of a layer's box, and of a closed block of layers."""

import collections
from collections.abc import Iterable, Sequence

from sphinx_onnx.figure import groups, labels
from sphinx_onnx.figure.dimensions import Dimensions
from sphinx_onnx.figure.labels import Label, with_rounds
from sphinx_onnx.figure.scenes import Scene, Twin, Twins
from sphinx_onnx.folding import describing, naming
from sphinx_onnx.folding.blocks import Block
from sphinx_onnx.graph.scopes import Path
from sphinx_onnx.layers.narrowing import of_weights
from sphinx_onnx.model.graph import Type
from sphinx_onnx.wording.phrases import Phrase, joined, merge, phrase

_MOST_REMARKS = 3


def precisions(twins: Iterable[Twin]) -> list[str]:
    units = filter(None, (twin.unit for twin in twins))
    return list(dict.fromkeys(x.precision for unit in units for x in unit.layers if x.precision))


def _precision(twins: Sequence[Twin]) -> list[Phrase]:
    """Name it, unless it is the usual one or the same throughout."""
    found = precisions(twins)
    is_telling = len(twins[0].scene.precisions) > 1 and found not in ([], ["float32"])
    steps = twins[0].unit.steps if twins[0].unit else ()
    return [phrase(of_weights(" and ".join(found), steps))] if is_telling else []


def _main_input(twin: Twin) -> Type | None:
    links = (link for link in twin.scene.part.links[twin.at] if link.via != "shape")
    return next((twin.scene.graph.types.get(link.value) for link in links), None)


def _new_shape(twins: Sequence[Twin], dims: Dimensions, given: Iterable[Type | None]) -> Phrase:
    """A shape stands where it changes."""
    made = [twin.scene.graph.types.get("".join(twin.node.outputs[:1])) for twin in twins]
    if not twins[0].scene.options.shapes or not all(each and each.shape for each in made):
        return phrase()
    if all(old and new and old.shape == new.shape for old, new in zip(given, made)):
        return phrase()
    part = twins[0].scene.part
    if twins[-1].at in twins[-1].scene.hierarchy.wiring.final and part.is_whole and len(twins) == 1:
        return phrase()  # the output's own box has it
    return merge([dims.type(each, False) for each in dict.fromkeys(made)])


def unit_label(twins: Sequence[Twin], name: str, dims: Dimensions) -> Label:
    units = [twin.unit for twin in twins if twin.unit]
    title, rest, details = describing.words_in_rounds(units)
    label = Label(str(title), name, details, is_named=bool(name))
    if rest:
        if name:
            label.details.insert(0, rest)
        else:
            label.aside = str(rest)
    if not units[0].steps:
        nodes = [twins[0].scene.source.nodes[member] for member in units[0].nodes]
        label.details.append(phrase(str(naming.main_operators(nodes))))
    label.details += (*_variant(twins[0]), *_precision(twins))
    label.results = labels.change_remarks(twins)
    main = describing.main_layer(units[0])
    if not main or main.kind.name not in ("mask", "position_bias", "rope"):
        label.shape = _new_shape(twins, dims, map(_main_input, twins))
    return label


def among_layers(label: Label, twins: Sequence[Twin], dims: Dimensions) -> Label:
    """Set an operator as the layers around it are: its shape under it, a lone setting beside it."""
    short = Label(label.title, details=label.details)
    if len(label.details) == 1 and not label.details[0].letters:
        short = Label(label.title, str(label.details[0]))
    short.results = labels.change_remarks(twins)
    short.shape = _new_shape(twins, dims, map(_main_input, twins))
    return short


def _variant(twin: Twin) -> list[Phrase]:
    """Tell apart the layers that differ only in a mask that has no name."""
    masks = twin.scene.unnamed_masks
    return [
        phrase(f"mask {masks[x]}") for x in (twin.unit.layers if twin.unit else ()) if x in masks
    ]


def heading(block: Block, twins: Twins, base: Path, title: str) -> tuple[str, str]:
    """Return a block's title and aside. Structure goes first; a module's name goes beside it."""
    name, kind = groups.name_in_all_rounds(block, twins, base)
    if block.role or not name or (block.rounds and title):
        return title, name
    return name, groups.telling_class(kind, name)


def repeat_title(block: Block, title: str) -> str:
    """A title that starts with a count needs brackets after another."""
    is_counted = not block.role and bool(title) and title[0].isdigit()
    return with_rounds(len(block.rounds), f"({title})" if is_counted else title).strip()


def block_label(scene: Scene, block: Block, twins: Twins, base: Path, dims: Dimensions) -> Label:
    rounds = groups.by_round(block.nodes, twins)
    views = [{n: twin.unit for n, twin in zip(block.nodes, each) if twin.unit} for each in rounds]
    work, details = describing.block_words(block, scene.layered, views)
    title, aside = heading(block, twins, base, describing.role_title(block))
    is_single = bool(block.rounds) and len(block.rounds[0]) == 1
    is_given = bool(block.role or block.title)
    if title and not is_given and (is_single or sum(map(str.isalpha, title)) < 2):
        title, aside = work, title  # its layers say more than such a name
    if title and title != work:
        details = [phrase(work), *details]
    title = title or work
    if block.rounds:
        title = repeat_title(block, title)
        details += map(phrase, block.remarks)
    if block.role in ("transformer", "residual"):
        details += (
            text
            for node in block.nodes[: len(block.nodes) // (len(block.rounds) or 1)]
            for text in _variant(twins[node][0])
        )
    if not block.role and (parameters := groups.parameters_text(rounds)):
        details.append(joined(" ", [parameters, "in all" if block.rounds else ""]))
    details += _precision(rounds[0])
    ends = [pick(block.nodes, key=scene.part.flow.position.__getitem__) for pick in (min, max)]
    shape = _new_shape(twins[ends[1]], dims, map(_main_input, twins[ends[0]]))
    shape = shape if _has_one_result(scene, block) else phrase()
    return Label(title, aside, details, _changes(rounds[0]), shape)


def _changes(twins: Sequence[Twin]) -> list[Phrase]:
    """Say in a few rows what differs in a closed block."""
    changes = [(twin, change) for twin in twins if (change := twin.data.change)]
    remarks = [text for _, change in changes if change.mark == "changed" for text in change.remarks]
    lone = collections.Counter(
        (change.mark, str(describing.unit_words(twin.unit)[0]) if twin.unit else twin.node.op)
        for twin, change in changes
        if change.mark != "changed" and not (remarks and change.remarks)  # or it is told twice
    )
    rows = [
        *dict.fromkeys(remarks),
        *(phrase(f"{n:,} {what} {mark}") for (mark, what), n in lone.items()),
    ]
    if changes and not 0 < len(rows) <= _MOST_REMARKS:
        return [phrase(groups.changes_text(twins))]
    return rows


def _has_one_result(scene: Scene, block: Block) -> bool:
    inside, after = set(block.nodes), scene.hierarchy.wiring.after
    return sum(not inside.issuperset(after[node]) for node in block.nodes) == 1
