"""Which elements of a tensor a Slice takes."""

from typing import NamedTuple

from sphinx_onnx.layers.axes import common_role
from sphinx_onnx.layers.net import Step, Trait, Value
from sphinx_onnx.model.graph import Dim
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.operators.indexing import slice_ranges


class Cut(NamedTuple):
    axis: int
    start: Dim
    end: Dim
    step: Dim


def cuts_of(step: Step | None) -> list[Cut]:
    """Return nothing unless it is a Slice of data, with ends that are known."""
    if step is None or step.op != "Slice" or step.data != step.inputs[:1]:
        return []
    try:
        cuts = [Cut(*each) for each in slice_ranges(step.call())]
    except Unknown:
        return []
    return [] if any(None in cut for cut in cuts) else cuts


def is_share_of_product(step: Step) -> bool:
    """Tell whether a Slice takes some channels of a product whose others have readers too."""
    whole = step.input(0)
    if not (whole.maker and whole.maker.has(Trait.PRODUCT) and len(whole.readers) > 1):
        return False
    roles = [common_role(whole.layout[cut.axis]) for cut in cuts_of(step) if whole.layout]
    return roles == ["channels"]


def are_other_pieces(first: Value, second: Value) -> bool:
    """Tell whether two values are different pieces of one tensor."""
    ours, theirs = first.made_by("Split", "Slice"), second.made_by("Split", "Slice")
    if not (ours and theirs) or first is second or ours.input(0) is not theirs.input(0):
        return False
    return ours is theirs or [] != cuts_of(ours) != cuts_of(theirs) != []
