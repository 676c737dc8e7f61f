"""The text of a layer's box, and of an operator that stands among layers."""

from collections.abc import Iterable, Sequence

from sphinx_onnx.labels import block_names, unit_words
from sphinx_onnx.labels.dimensions import Dimensions
from sphinx_onnx.labels.operator_labels import Label, main_input, mark_remarks
from sphinx_onnx.layers.narrowing import of_weights
from sphinx_onnx.layers.net import Trait
from sphinx_onnx.operators import table
from sphinx_onnx.scene.views import Twin
from sphinx_onnx.wording.phrases import Phrase, merge, phrase


def precisions(twins: Iterable[Twin]) -> list[str]:
    """Return the distinct precisions of the layers that the nodes stand for."""
    units = filter(None, (twin.unit for twin in twins))
    return list(dict.fromkeys(x.precision for unit in units for x in unit.layers if x.precision))


def notable_precisions(twins: Sequence[Twin]) -> list[str]:
    """Return the nodes' precisions, unless that is just float32 or the scene has only one."""
    found = precisions(twins) if len(twins[0].scene.counts.precisions) > 1 else []
    return [] if found == ["float32"] else found


def masks(twins: Sequence[Twin]) -> list[int]:
    """Return the numbers that tell apart layers that differ only in a mask with no name."""
    numbers = twins[0].scene.counts.unnamed_masks
    return [numbers[x] for twin in twins if twin.unit for x in twin.unit.layers if x in numbers]


def with_role(label: Label, twins: Sequence[Twin]) -> Label:
    """Add what a projection of attention makes, if all products in the box make the same."""
    roles = {
        twin.scene.counts.roles.get(node)
        for twin in twins
        for node in twin.scene.part.spelt_out([twin.at])
        if table.is_heavy(twin.scene.source.nodes[node])
    }
    if len(roles) == 1 and (role := roles.pop()) and role not in (label.module, label.aside):
        if label.module or label.aside:
            label.details.insert(0, phrase(role))
        else:
            label.aside = role
    return label


def new_shape(firsts: Sequence[Twin], lasts: Sequence[Twin], dims: Dimensions) -> Phrase:
    """Return the shape that a box makes, unless its input or an output's box shows the same.

    `firsts` and `lasts` are its first and its last node, in each round.
    """
    scene = lasts[0].scene
    made = [twin.scene.graph.types.get("".join(twin.node.outputs[:1])) for twin in lasts]
    if not scene.options.shapes or not all(each and each.shape for each in made):
        return phrase()
    given = map(main_input, firsts)
    if all(old and new and old.shape == new.shape for old, new in zip(given, made)):
        return phrase()
    if len(lasts) == 1 and lasts[0].at in scene.hierarchy.wiring.final and scene.part.is_whole:
        return phrase()  # the output's own box has it
    return merge([dims.type(each, False) for each in dict.fromkeys(made)])


def unit_label(twins: Sequence[Twin], module: str, dims: Dimensions) -> Label:
    """Label the box of a layer. `module` is the name to show beside the title, if any."""
    units = [twin.unit for twin in twins if twin.unit]
    title, rest, details = unit_words.words_in_rounds(units)
    label = Label(str(title), details=details, module=module, marked=mark_remarks(twins))
    label.finish = str(rest)
    if not module:
        label.aside = str(rest)
    elif rest:
        details.insert(0, rest)
    if all(any(step.has(Trait.POSITIONAL) for step in unit.main_steps[1:]) for unit in units):
        details.append(phrase("with positions"))
    if not units[0].steps:
        nodes = [twins[0].scene.source.nodes[member] for member in units[0].nodes]
        details.append(phrase(block_names.main_operators(nodes).text))
    label.masks = masks(twins[:1])
    label.precisions = [of_weights(each, units[0].steps) for each in notable_precisions(twins)]
    main = unit_words.main_layer(units[0])
    if not main or not main.has(Trait.SIDE_INPUT):
        label.shape = new_shape(twins, twins, dims)
    return label


def among_layers(label: Label, twins: Sequence[Twin], dims: Dimensions) -> None:
    """Restyle an operator's label like a layer's: its shape under it, a lone setting beside it."""
    label.results, label.shape = [], new_shape(twins, twins, dims)
    if len(label.details) == 1 and not label.details[0].letters:
        label.aside = str(label.details.pop())
