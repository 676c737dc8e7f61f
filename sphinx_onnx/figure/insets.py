"""Insets: a block that recurs in a figure is opened once, under a letter that its boxes carry."""

import collections
import dataclasses
import string
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from sphinx_onnx.diagram.arrangement import Cell, Grid
from sphinx_onnx.diagram.diagram import Box, Diagram, Text
from sphinx_onnx.folding.blocks import Block
from sphinx_onnx.labels import block_labels
from sphinx_onnx.scene.scene import Scene
from sphinx_onnx.scene.views import Twin


class Recurring(NamedTuple):
    """One real instance of a kind of block, and the boxes that hold a block of that kind."""

    block: Block
    boxes: list[str]
    caveat: str  # what to say of the others, if they are not just like it


def _kind(block: Block, scene: Scene) -> tuple[str, ...]:
    """Return a key that is equal for blocks of the same layers, sizes and shortcuts aside."""
    units = [scene.units[node] for node in block.first_round if node in scene.units]
    shortcuts = {step.layer for u in units if u.residual for step in u.residual.shortcut}
    layers = [x for unit in units for x in unit.layers if x.kind.has_weights and x not in shortcuts]
    return block.role, *sorted(repr((x.kind.name, x.type, x.facts.get("kernel"))) for x in layers)


def _caveat(blocks: Iterable[Block], scene: Scene) -> str:
    """Say how blocks of one kind differ, as a remark on the one that is shown."""
    sizes, sums = set(), set()
    for nodes in (nodes for block in blocks for nodes in block.rounds or [block.nodes]):
        units = [scene.units[node] for node in nodes if node in scene.units]
        sizes.add(repr([x.facts for unit in units for x in unit.layers if x.kind.has_weights]))
        sums.add(sum(bool(unit.residual) for unit in units))
    varying = "sizes" if len(sizes) > 1 else "shortcuts" if len(sums) > 1 else ""
    return varying and f"one example; {varying} vary"


def _one_round(block: Block) -> Block:
    """Return the block itself or, for a repeat, its first round as a block."""
    if not block.rounds:
        return block
    return Block("scope", block.rounds[0], block.path, block.children, role=block.role)


def _outermost(block: Block) -> Iterator[Block]:
    """Yield the outermost blocks in a block, itself included, that have a name as a structure."""
    if block.role and block.role != "stage":
        yield block
    else:
        yield from (inner for child in block.children for inner in _outermost(child))


def recurring(
    closed: dict[str, Block], opened: Set[Block], scene: Scene, picked: Set[int]
) -> list[Recurring]:
    """Return the kinds of block to open in insets, the most used first. `closed` is by box.

    By default they are in two boxes or more, open nowhere, and in what `open` picks if it is given.
    With `picked`, they are the kinds of the blocks that have one of those nodes.
    """
    found: dict[tuple[str, ...], list[tuple[str, Block]]] = collections.defaultdict(list)
    for box, block in closed.items():
        for inner in _outermost(block):
            found[_kind(inner, scene)].append((box, inner))
    shown = {_kind(block, scene) for block in opened if block.role}
    wanted, chosen = picked or {n for block in opened & scene.picked for n in block.nodes}, []
    for kind, holders in sorted(found.items(), key=lambda item: -len(item[1])):
        boxes = list(dict.fromkeys(box for box, _ in holders))
        blocks = [block for _, block in holders if not wanted or wanted & {*block.nodes}]
        is_new = kind not in shown and len(kind) > 2  # more than one layer
        if blocks and (picked or (boxes[1:] and is_new)):
            example = min(map(_one_round, blocks), key=lambda b: len(b.nodes))
            chosen.append(Recurring(example, boxes, _caveat((b for _, b in holders), scene)))
    return chosen


def shrink_terminals(inset: Diagram, scene: Scene, letters: Mapping[int | str, str]) -> None:
    """Make an inset's inputs and outputs small circles. One that a tag brings has its letter."""

    def letters_of(value: str) -> set[str]:
        """Follow a value back through what has no other input, to a tag."""
        maker = scene.part.flow.maker.get(value)
        if letter := letters.get(value if maker is None else maker):
            return {letter}
        links = scene.part.links[maker] if maker is not None and value not in resolutions else []
        return letters_of(links[0].value) if len(links) == 1 else set()

    resolutions = scene.hierarchy.wiring.resolutions
    inset.legend = []
    for box in (box for box in inset.boxes if box.kind in ("input", "output")):
        found = set().union(*map(letters_of, box.values)) if box.kind == "input" else set()
        box.sign = found.pop() if len(found) == 1 else " "
        readers = {edge.target for edge in inset.edges if edge.source == box.id and box.sign != " "}
        for reader in (each for each in inset.boxes if each.id in readers):
            reader.category = "neutral"  # so that the main path is the data's


def with_insets(
    figure: Diagram, scene: Scene, insets: Sequence[tuple[Recurring, Diagram]]
) -> Diagram:
    """Return the figure with these insets under it."""
    whole = dataclasses.replace(figure, boxes=list(figure.boxes), edges=list(figure.edges))
    cells = [Cell(0, 0, frozenset(box.id for box in figure.boxes), figure.arrangement)]
    keys: dict[str, list[str]] = collections.defaultdict(list)
    for key, (kind, diagram) in zip(string.ascii_uppercase, insets):
        twins = {node: [Twin(scene, node)] for node in kind.block.nodes}
        label = block_labels.frame_label(kind.block, twins, scene.hierarchy.root.path)
        title, module = label.title, label.aside * (scene.options.detail == "full")
        for box in kind.boxes:
            keys[box].append(key)
        remark = f"as in {module}" if module else kind.caveat
        rows = [(Text(title, "title"), *[Text(f"    {remark}")] * bool(remark))]
        whole.boxes.append(
            Box(f"inset{key}", "frame", title, rows, dashed=True, tint=0, keys=[key], inset=key)
        )
        whole.boxes += (
            dataclasses.replace(b, parent=b.parent or f"inset{key}", inset=key)
            for b in diagram.boxes
        )
        whole.edges += diagram.edges
        own = frozenset(box.id for box in diagram.boxes)
        cells.append(Cell(len(cells), 0, own, diagram.arrangement, f"inset{key}"))
    whole.boxes = [
        dataclasses.replace(b, keys=keys[b.id]) if b.id in keys else b for b in whole.boxes
    ]
    whole.arrangement = Grid(tuple(cells), gap=12)
    return whole
