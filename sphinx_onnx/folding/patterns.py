"""Blocks that people name by their structure: residual blocks, transformer layers and stages.

They are found before modules, so that a network folds the same way with or without names.
"""

from collections.abc import Mapping

from sphinx_onnx.folding import concat_blocks, residual_blocks
from sphinx_onnx.folding.blocks import Block, Wiring
from sphinx_onnx.folding.grouper import Grouper
from sphinx_onnx.folding.stages import split_into_stages
from sphinx_onnx.folding.units import Unit
from sphinx_onnx.layers.net import Trait


def find_patterns(wiring: Wiring, units: Mapping[int, Unit]) -> list[Block]:
    """Find all patterns, and return the outermost blocks. A node in none is its own block."""
    grouper = Grouper(wiring, units)
    if units:
        residual_blocks.group_residuals(grouper)
        residual_blocks.group_parallel_residuals(grouper)
        concat_blocks.group_concatenations(grouper)
        if grouper.holders(Trait.ATTENTION):
            _name_attention_blocks(grouper)
        residual_blocks.group_plain_blocks(grouper)
        if wiring.resolutions:
            _group_stages(grouper)
    return grouper.outermost()


def _name_attention_blocks(grouper: Grouper) -> None:
    """Name a block after the attention in it, which says more than the way around that."""
    for block in (inner for outer in grouper.outermost() for inner in outer.walk()):
        if block.role in ("residual", "split") and grouper.has(block.nodes, Trait.ATTENTION):
            block.role = "attention"


def _group_stages(grouper: Grouper) -> None:
    """Make a stage of each run of residual or plain blocks that keep one resolution."""
    order = grouper.wiring.in_reading_order(grouper.outermost())
    for run in split_into_stages(order, grouper.wiring, grouper.units, ("residual", "block")):
        if len(run) > 1:
            grouper.group("stage", run)
