"""Name a block by the blocks and layers that it is made of, as in "2 × Conv 3×3"."""

import collections
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from sphinx_onnx.folding.blocks import Block, BlockRole
from sphinx_onnx.folding.units import Unit
from sphinx_onnx.layers.net import Layer, Trait
from sphinx_onnx.layers.words import sides
from sphinx_onnx.operators import table
from sphinx_onnx.wording.phrases import Phrase, joined, phrase, whole
from sphinx_onnx.wording.spelling import counted

# For each role that has a name: its noun, and the word for it in a list.
ROLE_WORDS: dict[BlockRole, tuple[str, str]] = {
    "residual": ("residual block", "residual"),
    "attention": ("attention block", "attention"),
    "transformer": ("transformer layer", "transformer"),
    "block": ("convolution block", "conv block"),
    "dense": ("dense layer", "dense"),
    "branches": ("branching block", "branches"),
    "split": ("split block", "split block"),
    "pyramid": ("pooling pyramid", "pyramid"),
    "parallel": ("multi-branch residual", "multi-branch residual"),
}
_SEPARABLE, _SEPARABLE_TITLE = "separable convolution", "Separable conv"
_SERVING = Trait.NORM | Trait.ACTIVATION | Trait.SIDE_INPUT | Trait.MASK | Trait.MINOR
_LONGEST_TITLE = 36  # in characters
_MOST_LISTED = 3


class Member(NamedTuple):
    """A block with a role, or a layer, as a title tells of it."""

    name: Phrase  # "Conv 3×3"
    family: str  # "Conv"
    noun: str  # "convolution"
    weight: int  # its number of layers with weights
    layer: Layer | None = None


def resamples(layer: Layer) -> bool:
    """Tell whether a layer is a pool or a resize."""
    return layer.has(Trait.POOL) or layer.has(Trait.RESIZE)


def is_notable(layer: Layer) -> bool:
    """Tell whether a layer does work of its own, rather than serve or finish another."""
    return layer.kind.has_weights or not layer.kind.traits & _SERVING


def is_main(layer: Layer) -> bool:
    """Tell whether a block's details name a layer: one with weights, or with a product of data."""
    has_product = any(table.is_heavy(part.node) for part in layer.parts)
    return layer.kind.has_weights or (has_product and not layer.has(Trait.SIDE_INPUT))


def _of_layer(layer: Layer) -> Member:
    kind, name = layer.kind, layer.kind.short_title(layer) or layer.kind.title(layer)
    if layer.has(Trait.CONVOLUTION):
        family = "Conv"
    elif layer.has(Trait.ATTENTION):
        family = "attention"
    else:
        family = kind.noun.removesuffix(" block") if layer.has(Trait.WRAPPER) else str(name)
    return Member(name, family, kind.noun, int(kind.has_weights), layer)


def members_of(blocks: Sequence[Block], units: Mapping[int, Unit]) -> Iterator[Member]:
    """Yield the outermost blocks with a name and the notable layers, for each round of a repeat."""
    for block in blocks:
        if block.kind == "op":
            layers = units[block.nodes[0]].layers if block.nodes[0] in units else []
            yield from map(_of_layer, itertools.islice(filter(is_notable, layers), 1))
            continue
        for own in block.in_rounds([units]) if block.rounds else [units]:
            if block.role in ROLE_WORDS:
                noun, word = ROLE_WORDS[block.role]
                weight = sum(own[node].has_weights for node in block.first_round if node in own)
                yield Member(phrase(noun.capitalize()), word, noun, weight)
            else:
                yield from members_of(block.children, own)


def _is_separable(first: Member, second: Member) -> bool:
    """Tell whether a depthwise convolution is read by a pointwise one."""
    a, b = first.layer, second.layer
    if not (a and b and a.has(Trait.CONVOLUTION) and b.has(Trait.CONVOLUTION)):
        return False
    is_pair = a.facts["depthwise"] and set(b.facts["kernel"] or ()) == {1}
    return bool(is_pair and not a.facts["transposed"] and _feeds(a, b))


def _feeds(first: Layer, second: Layer) -> bool:
    """Tell whether the second layer reads the first, through steps that have no weights."""
    step = second.parts[0].input(0).maker
    while step and step.layer is not first and len(step.data) == 1:
        if step.layer and step.layer.kind.has_weights:
            return False
        step = step.data[0].maker
    return step is not None and step.layer is first


def paired(members: Iterable[Member]) -> list[Member]:
    """Make one member of the two halves of each separable convolution."""
    found: list[Member] = []
    for member in members:
        if found and (first := found[-1].layer) and _is_separable(found[-1], member):
            name = joined(" ", [_SEPARABLE_TITLE, sides(first.facts["kernel"] or ())])
            found[-1] = Member(name, member.family, _SEPARABLE, 2, member.layer)
        else:
            found.append(member)
    return found


def times(count: int, name: Phrase) -> Phrase:
    return phrase(whole(count), " × ", name) if count > 1 else name


def spelt_out(members: Sequence[Member]) -> Phrase:
    """Name every member, in order; nothing if that takes too many words."""
    if not members:
        return phrase()
    names = [member.name for member in members]
    lengths = (n for n in range(1, _MOST_LISTED + 1) if names == names[:n] * (len(names) // n))
    period = members[: next(lengths, len(members))]
    runs = [(len(list(run)), name) for name, run in itertools.groupby(p.name for p in period)]
    if len(runs) > _MOST_LISTED:
        return phrase()
    rounds, text = len(members) // len(period), joined(" + ", itertools.starmap(times, runs))
    if len(runs) == len(period) > 1 and not any(member.layer for member in period):
        text = phrase(", ".join(member.family for member in period).capitalize())
    elif rounds > 1 and len(period) > 1:
        text = phrase("(", text, ")")
    title = times(rounds, text)
    return title if len(str(title)) <= _LONGEST_TITLE or len(period) == 1 else phrase()


def abridged(members: Sequence[Member]) -> Phrase:
    """Name every member as `spelt_out` does, or else separable convolutions without kernels."""
    is_separable = {member.noun for member in members} == {_SEPARABLE}
    return spelt_out(members) or (
        times(len(members), phrase(_SEPARABLE_TITLE)) if is_separable else phrase()
    )


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), "".join(words[-1:]))))


def in_general(members: Sequence[Member], *more: str) -> str:
    """Name the families that have most layers, in the order in which they first run."""
    weights: collections.Counter[str] = collections.Counter()
    for member in members:
        weights[member.family] += member.weight
    if len(weights) == 1 and not more:
        return _capital(f"{min((member.noun for member in members), key=len)}s")
    for count in range(_MOST_LISTED - len(more), 0, -1):
        best = dict(weights.most_common(count))
        title = _listed([*(family for family in weights if family in best), *more])
        if len(title) <= _LONGEST_TITLE or count == 2:
            break
    return _capital(title)


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def inventory(members: Sequence[Member]) -> str:
    """Count members by kind: "4 residual blocks and 1 convolution"."""
    counts, weights = collections.Counter[str](), collections.Counter[str]()
    for member in members:
        counts[member.noun] += 1
        weights[member.noun] += member.weight
    listed = [counted(counts[noun], noun) for noun, _ in weights.most_common(_MOST_LISTED)]
    return _listed([*listed, "more"] if len(counts) > _MOST_LISTED else listed)
