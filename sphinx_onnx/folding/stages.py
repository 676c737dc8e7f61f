"""Stages: convolutional blocks in a row that keep one resolution."""

from collections.abc import Hashable, Mapping, Sequence

from sphinx_onnx.folding.blocks import Block, BlockRole, Wiring
from sphinx_onnx.folding.units import Unit
from sphinx_onnx.layers.net import Trait


def split_into_stages(
    blocks: Sequence[Block], wiring: Wiring, units: Mapping[int, Unit], roles: Sequence[BlockRole]
) -> list[list[Block]]:
    """Cut blocks, which are in reading order, into runs. One that is in no stage is a run of one.

    Only blocks with one of `roles` join; the empty role stands for single layers and their repeats.
    In a stage each block is the only reader of the one before. Blocks with a role also agree in
    their channels, and in the list of modules that holds them.
    """

    def key(block: Block) -> Hashable:
        """Return what the blocks of one stage share. One that may not join is its own key."""
        may_join = block.role in roles and (block.role or block.kind in ("op", "repeat"))
        if not (may_join and any(n in units and units[n].has(Trait.SPATIAL) for n in block.nodes)):
            return block
        name = "".join(wiring.part.flow.nodes[block.nodes[-1]].outputs[:1])
        found, made = wiring.resolutions.get(name), wiring.part.graph.types.get(name)
        if not (found and made and made.shape):
            return block
        if not block.role:
            return (found.lengths, found.strides) if found.axes else block
        numbered = [level for level, name in enumerate(block.path) if name.isdigit()]
        return found.strides, made.shape, block.path[: max(numbered, default=-1)]

    runs: list[list[Block]] = []
    for block in blocks:
        if runs and wiring.only_feeds(runs[-1][-1], block) and key(runs[-1][-1]) == key(block):
            runs[-1].append(block)
        else:
            runs.append([block])
    return runs
