"""Words for a closed block of layers. They come from its structure, never from its names."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from sphinx_onnx.folding.blocks import Block
from sphinx_onnx.folding.layered import Layered
from sphinx_onnx.folding.units import Unit
from sphinx_onnx.labels import block_sizes, composition, unit_words
from sphinx_onnx.labels.composition import ROLE_WORDS, Member
from sphinx_onnx.layers.net import Layer, Trait
from sphinx_onnx.layers.words import number, sides, stride
from sphinx_onnx.operators import table
from sphinx_onnx.wording import spelling
from sphinx_onnx.wording.phrases import Phrase, joined, merge, merge_lists, phrase
from sphinx_onnx.wording.spelling import counted

_MOST_KERNELS, _MOST_SPELT = 4, 2
_CONDITIONED = phrase("conditioned")  # by a layer beside the branch
_MOSTLY = 0.7  # blocks with this share of the layers give the title alone
_LOOSE_PER_LAYER = 3  # more operators than this are work of their own


class BlockWords(NamedTuple):
    """A title for one round of a block, and details that are true of all rounds."""

    title: str
    details: list[Phrase]
    is_vague: bool = False  # the title names only kinds of work, so a module's name may say more


class Instance(NamedTuple):
    """A block in one round of the repeats around it. `at` maps its nodes to those of that round."""

    layered: Layered
    at: Mapping[int, int]

    @property
    def units(self) -> dict[int, Unit]:
        units = self.layered.units
        return {node: units[own] for node, own in self.at.items() if own in units}

    def nodes(self, block: Block) -> list[int]:
        return [self.at[node] for node in block.first_round]

    def rounds(self, block: Block) -> list["Instance"]:
        """Return each round of a block inside it, keyed by the nodes of the first."""
        return [Instance(self.layered, at) for at in block.in_rounds([self.at])]


_Describer = Callable[[Block, Instance], list[Phrase]]


def block_words(block: Block, layered: Layered, instances: Sequence[Instance] = ()) -> BlockWords:
    """Describe a closed block, so that the words are true of each of its instances."""
    instances = instances or [Instance(layered, {node: node for node in block.nodes})]
    rounds = [each for instance in instances for each in instance.rounds(block)]
    nodes = block.first_round
    if block.is_head:
        widths = [block_sizes.outputs(each.nodes(block), each.layered) for each in rounds]
        return BlockWords("Head", _present(merge(widths)))
    if block.role in ROLE_WORDS:
        details = _describe_all(_contents, [block], instances)
        details += _describe_all(_stride_and_shortcut, [block], instances)
        return BlockWords(role_title(block), details)
    if block.role == "stage":
        return BlockWords(role_title(block), _stage_words(block, rounds))
    if len(nodes) == 1 and nodes[0] in layered.units:
        head, rest, details = unit_words.words_in_rounds(each.units[nodes[0]] for each in rounds)
        return BlockWords(str(head), _present(rest, *details))
    composed = [_composed(block, each) for each in rounds]
    if not all(composed):
        return _glue_words(nodes, layered)
    titles, lists, vague = zip(*filter(None, composed))
    title = role_title(block) if block.rounds else ""
    return BlockWords(title or str(merge(titles)), merge_lists(lists), any(vague))


def role_title(block: Block) -> str:
    """Name one round of a block that has a role, or holds only blocks that have; else nothing."""
    if block.role in ROLE_WORDS:
        return ROLE_WORDS[block.role][0].capitalize()
    named = _named_blocks(block.children)
    if not named or sum(len(b.first_round) * count for b, count in named) < len(block.first_round):
        return ""
    members = list(composition.members_of(block.children, {}))
    nouns = {member.noun for member in members}
    if block.rounds and len(nouns) == 1:  # one "×" is enough
        return counted(len(members), nouns.pop())
    if block.role == "stage" and len(nouns) > 1:
        return str(composition.times(len(members), phrase(ROLE_WORDS["block"][0].capitalize())))
    return str(composition.spelt_out(members) or composition.in_general(members))


def _present(*texts: Phrase) -> list[Phrase]:
    return [text for text in texts if text]


def _layers(nodes: Iterable[int], units: Mapping[int, Unit]) -> list[Layer]:
    return [layer for node in nodes if node in units for layer in units[node].layers]


def _named_blocks(blocks: Sequence[Block]) -> list[tuple[Block, int]]:
    """Return the outermost blocks that have a noun, each with its number of rounds."""
    found = []
    for block in blocks:
        rounds = len(block.rounds) or 1
        if block.role in ROLE_WORDS:
            found.append((block, rounds))
        else:
            found += ((inner, count * rounds) for inner, count in _named_blocks(block.children))
    return found


def _describe_all(
    describe: _Describer, blocks: Sequence[Block], instances: Sequence[Instance]
) -> list[Phrase]:
    """Describe every round of every block, and merge that into phrases that are true of all."""
    rounds = ((b, each) for b in blocks for instance in instances for each in instance.rounds(b))
    return merge_lists([describe(block, each) for block, each in rounds])


def _convolutions(block: Block, instance: Instance) -> list[Layer]:
    """Return the convolutions of a block's first round in running order, shortcuts aside."""
    nodes, units = block.first_round, instance.units
    residuals = (units[node].residual for node in nodes if node in units)
    shortcuts = {step.layer for each in residuals if each for step in each.shortcut}
    found = [x for x in _layers(nodes, units) if x.has(Trait.CONVOLUTION) and x not in shortcuts]
    return sorted(found, key=lambda layer: layer.parts[0].last)


def _is_simple(block: Block, instance: Instance) -> bool:
    """Tell whether a block is a few convolutions, so that each kernel can be told."""
    is_flat = block.role in ("residual", "block", "dense") and not _named_blocks(block.children)
    return is_flat and 0 < len(_convolutions(block, instance)) <= _MOST_KERNELS


def _kernels(convolutions: Iterable[Layer]) -> Phrase:
    """List the distinct kernels, the smallest first."""
    kernels = sorted({tuple(x.facts["kernel"] or ()) for x in convolutions}, key=str)
    kernels.sort(key=lambda kernel: [side or 0 for side in kernel])
    more = ["…"] if len(kernels) > _MOST_KERNELS else []
    return joined(", ", [*map(sides, kernels[:_MOST_KERNELS]), *more])


def _contents(block: Block, instance: Instance) -> list[Phrase]:
    """Describe the layers in one round of a block with a role, as in "3×3, 3×3 → 64"."""
    units, nodes, layered = instance.units, instance.nodes(block), instance.layered
    layers, convolutions = _layers(block.first_round, units), _convolutions(block, instance)
    notable = (x for x in layers if composition.is_notable(x) and not composition.resamples(x))
    others = [layer for layer in notable if not layer.has(Trait.CONVOLUTION)]
    attends = not convolutions and any(layer.has(Trait.ATTENTION) for layer in others)
    if block.role == "transformer" or attends:
        weighted = list(filter(composition.is_main, others))
        if len(weighted) <= _MOST_KERNELS:
            return [joined(", ", [x.kind.title(x), x.kind.gist(x)]) for x in weighted]
    if block.role == "branches":
        return [phrase(counted(len(convolutions), "convolution"), ": ", _kernels(convolutions))]
    if _is_simple(block, instance):
        steps = (
            phrase(sides(x.facts["kernel"] or ()), " depthwise" if x.facts["depthwise"] else "")
            for x in convolutions
        )
        path = phrase(joined(", ", steps), " → ", number(convolutions[-1].facts["channels"]))
        residuals = (units[node].residual for node in block.first_round if node in units)
        branch = {step.layer for each in residuals if each for step in each.parts}
        words = (x.kind.title(x) if not branch or x in branch else _CONDITIONED for x in others)
        return [path, *dict.fromkeys(words)]
    members = composition.paired(composition.members_of(block.children, units))
    inside = composition.spelt_out(members) or phrase(composition.inventory(members))
    size = block_sizes.channels(nodes, layered), block_sizes.change_of_resolution(nodes, layered)
    if block.role == "parallel":
        return _present(
            *size, phrase("kernels ", _kernels(convolutions)) if convolutions else inside
        )
    dilations = sorted({max(x.facts["dilation"] or [1]) for x in convolutions} - {1})
    if block.role == "pyramid" and dilations:
        return _present(*size, phrase("dilations ", joined(", ", map(number, dilations))))
    is_told = block.role != "residual" and any(size)  # its title says what is in it
    return _present(*size) if is_told else _present(inside, *size)


def _stride_and_shortcut(block: Block, instance: Instance) -> list[Phrase]:
    """Describe a simple block's first stride, and a shortcut that is projected or missing."""
    units, is_simple = instance.units, _is_simple(block, instance) or block.role == "branches"
    convolutions = _convolutions(block, instance) if is_simple else []
    strides = [text for x in convolutions if (text := stride(x.facts["stride"]))]
    residuals = (units[node].residual for node in block.first_round if node in units)
    is_projected = block.role == "residual" and any(x and x.facts["projected"] for x in residuals)
    shortcut = "no shortcut" if block.role == "block" else "projected" if is_projected else ""
    return _present(*strides[:1], phrase(shortcut))


def _stage_words(block: Block, rounds: Sequence[Instance]) -> list[Phrase]:
    """Describe the blocks of a stage. If the first differs, it has a phrase of its own."""
    first, *rest = (each for each, _ in _named_blocks(block.children))
    if first.rounds:
        return _describe_all(_contents, [first, *rest], rounds)
    recipe = _describe_all(_contents, rest or [first], rounds)
    unlike = joined(", ", _describe_all(_stride_and_shortcut, [first], rounds))
    if not unlike and (rest[0].rounds or _describe_all(_contents, [first], rounds) != recipe):
        unlike = phrase("unlike the rest")
    return [*recipe, phrase("first: ", unlike)] if unlike else recipe


def _loose_nodes(blocks: Sequence[Block]) -> list[int]:
    """Return the nodes of one round that lie in no block with a role."""
    unnamed = (block for block in blocks if block.role not in ROLE_WORDS)
    return [n for b in unnamed for n in (b.nodes if b.kind == "op" else _loose_nodes(b.children))]


def _other_work(block: Block, instance: Instance, members: Sequence[Member]) -> str:
    """Name the operators between a block's layers, if they do too much to go unsaid."""
    units, flow = instance.units, instance.layered.part.flow
    nodes = _loose_nodes(block.children)
    loose = [flow.nodes[instance.at[node]] for node in nodes if node not in units]
    if any(node.inner for node in loose):
        return "control flow" if any(node.graphs for node in loose) else "functions"
    if any(map(table.is_heavy, loose)):
        return "matrix products"
    computing = sum(table.category(node) != "layout" for node in loose)
    minor = (units[node] for node in nodes if node in units and units[node].steps)
    computing += sum(not any(map(composition.is_notable, unit.layers)) for unit in minor)
    return "arithmetic" if computing > _LOOSE_PER_LAYER * len(members) else ""


def _composed(block: Block, instance: Instance) -> tuple[Phrase, list[Phrase], bool] | None:
    """Return the title and details of a block with no role, and whether the title is vague.

    Return None for one that only links other blocks.
    """
    layered, nodes, units = instance.layered, instance.nodes(block), instance.units
    members = composition.paired(composition.members_of(block.children, units))
    main = [p for p in members if not (p.layer and composition.resamples(p.layer))] or members
    other, has_weights = _other_work(block, instance, main), any(p.weight for p in members)
    if not members or (other and not has_weights):
        return None
    join = block_sizes.skip_join(nodes, layered)
    nodes = [node for node in nodes if not (join and node in join.tail)]
    change = block_sizes.change_of_resolution(nodes, layered)
    blocks = [member for member in main if not member.layer]
    # A stage's one step down or up is told under its title, so that all stages are titled alike.
    is_stage = len(blocks) > 1 and len(main) == len(blocks) + 1
    for told in () if other else [blocks] * is_stage + [members, main]:
        if title := composition.abridged(told):
            rest = [member for member in (main if change else members) if member not in told]
            is_in_title = _only_resizes(told)
            row = [*_size(main, nodes, layered), phrase() if is_in_title else change, _with(rest)]
            if join:
                row = [*row, phrase("then ", join.op)] if join.tail else [phrase(join.op), *row]
            return title, _present(*row), not has_weights
    counts = [phrase(composition.inventory(main))]
    if len(main) == 1 and (layer := main[0].layer):
        counts = [layer.kind.title(layer)]
    elif all(member.layer and member.layer.has(Trait.CONVOLUTION) for member in main):
        counts.append(phrase("kernels ", _kernels(_convolutions(block, instance))))
    is_mostly = sum(p.weight for p in blocks) >= _MOSTLY * sum(p.weight for p in main)
    title = composition.spelt_out(blocks) if is_mostly else phrase()
    title = title or phrase(composition.in_general(main, *filter(None, [other])))
    return title, _present(*counts, block_sizes.channels(nodes, layered, least=2), change), True


def _only_resizes(members: Sequence[Member]) -> bool:
    """Tell whether one resize, whose title has its factor, is all that changes the resolution."""
    layers = [member.layer for member in members if member.layer]
    resizes = sum(layer.has(Trait.RESIZE) for layer in layers)
    return resizes == 1 and not any(stride(layer.facts.get("stride")) for layer in layers)


def _size(main: Sequence[Member], nodes: Sequence[int], layered: Layered) -> list[Phrase]:
    """State the widths of layers that work on features, or else the channels."""
    flat = [p.layer for p in main if p.layer and p.weight and not p.layer.has(Trait.SPATIAL)]
    if len(main) == len(flat) == 1:
        return flat[0].kind.details(flat[0])
    return _present(block_sizes.widths(nodes, layered.part) or block_sizes.channels(nodes, layered))


def _with(members: Sequence[Member]) -> Phrase:
    """Tell of the members that a title leaves out."""
    told = composition.spelt_out(members) or composition.inventory(members)
    return phrase("with ", told) if members else phrase()


def _glue_words(nodes: Sequence[int], layered: Layered) -> BlockWords:
    """Describe nodes among which no layer stands out."""
    part, units = layered.part, layered.units
    if len(nodes) == 1:
        return BlockWords(spelling.short_name(part.flow.nodes[nodes[0]]), [], True)
    layers = _layers(nodes, units)
    is_one = len(layers) == 1 or [x.has(Trait.NORM) for x in layers] == [True, False]
    if len(nodes) <= _MOST_SPELT and is_one:
        order = part.flow.in_order(nodes)
        titles = (
            unit_words.unit_words(units[n])[0] if n in units else part.flow.nodes[n].op
            for n in order
        )
        return BlockWords(str(joined(" and ", titles)), [], True)
    count = phrase(counted(len(part.spelt_out(nodes)), "operator"))
    return BlockWords(unit_words.purpose(nodes, layered), [count], True)
