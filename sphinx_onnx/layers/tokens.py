"""A stored token that is put before a sequence, and one token that is taken from it."""

import numpy as np

from sphinx_onnx.layers.axes import common_role, factors_of, sources_of
from sphinx_onnx.layers.cuts import cuts_of
from sphinx_onnx.layers.net import Kind, Layer, Net, Step, Trait, Value
from sphinx_onnx.layers.tables import makings_of, numbers_of
from sphinx_onnx.layers.walks import leads_to
from sphinx_onnx.layers.words import number
from sphinx_onnx.wording.phrases import Phrase, phrase

_NEAR = 8
_MOST_READERS = 4


def _runs_along(sequence: Value, axis: object) -> bool:
    """Tell whether a tensor is of vectors of channels, with this axis and a batch to hold them."""
    layout = sequence.layout or ()
    if len(layout) != 3 or not isinstance(axis, int) or not -3 <= axis < 3:
        return False
    others = [common_role(each) for k, each in enumerate(layout) if k != axis % 3]
    is_own = bool(layout[axis]) and common_role(layout[axis]) in ("", "positions")
    return is_own and "channels" in others and "positions" not in others


def _place(step: Step) -> tuple[object, object] | None:
    """Return the axis and the index of the one element that a step takes."""
    if step.op == "Gather" and step.input(1).scalar is not None:
        return step.setting("axis", 0), step.input(1).scalar
    cuts = cuts_of(step)
    is_one = len(cuts) == 1 and step.output.size(cuts[0].axis) == 1
    return (cuts[0].axis, cuts[0].start) if is_one else None


def _taken(step: Step, tokens: set[object]) -> dict[str, object] | None:
    sequence = step.input(0)
    if not (sequence.is_learned and sequence.layout) or len(sequence.readers) > _MOST_READERS:
        return None
    axis, index = _place(step) or (None, None)
    if not (isinstance(axis, int) and _runs_along(sequence, axis)):
        return None
    ends: dict[object, str] = {0: "first", -1: "last", (sequence.size(axis) or 0) - 1: "last"}
    places = filter(None, map(_place, sequence.readers))
    if any(other not in ends for _, other in places):  # a loop over all of them
        return None
    along = sequence.layout[axis]
    is_token = sources_of(along) <= tokens
    is_known = is_token or common_role(along) == "positions"
    return {"type": ends[index], "of": "token" if is_token else "position"} if is_known else None


def _stored_count(net: Net, joint: Step) -> int | None:
    """Count the tokens that are joined to a sequence. Zeros are padding."""
    axis, stored = joint.setting("axis"), [value for value in joint.inputs if not value.is_data]
    if len(joint.data) != 1 or not stored or not _runs_along(joint.data[0], axis):
        return None
    for value in stored:
        tensors = makings_of(net.flow, value).tensors
        if not tensors or any((x := numbers_of(t)) is not None and not np.ptp(x) for t in tensors):
            return None
    counts = [value.size(axis) or 0 for value in stored]
    is_attended = all(counts) and leads_to(joint, lambda step: step.has(Trait.ATTENTION), _NEAR)
    return sum(counts) if is_attended and not joint.data[0].made_by("Slice") else None


def _find(net: Net) -> None:
    layouts = (step.output.layout or () for step in net.each("attention", "embedding"))
    tokens = {factor.source for layout in layouts for factor in factors_of(layout)}
    taken = [(step, _taken(step, tokens)) for step in net.each("Gather", "Slice")]
    read_first = set()
    for step, facts in taken:
        if facts:
            layout = step.input(0).layout or ()
            read_first |= sources_of(factors_of(layout)) if facts["type"] == "first" else set()
            net.replace([step], KIND, step.output, facts)
    for step in net.each("Concat"):
        if count := _stored_count(net, step):
            along = (step.output.layout or ((),) * 3)[step.setting("axis")]
            is_read = not step.input(0).is_data and not read_first.isdisjoint(sources_of(along))
            facts = {"type": "class" if is_read and count == 1 else "stored", "count": count}
            net.replace([step], KIND, step.output, facts)


def _title(layer: Layer) -> Phrase:
    if layer.type in ("first", "last"):
        return phrase(f"Take the {layer.type} {layer.facts['of']}")
    count = layer.facts["count"]
    if count == 1:
        return phrase(f"Add a {layer.type} token")
    return phrase("Add ", number(count), " stored tokens")


KIND = Kind("token", _find, _title, noun="token step", hue="neutral", traits=Trait.MINOR)
