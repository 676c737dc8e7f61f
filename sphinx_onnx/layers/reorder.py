"""Moves of elements that have a name: a reversal, a cyclic shift, and patches."""

from sphinx_onnx.layers.axes import common_role
from sphinx_onnx.layers.cuts import cuts_of
from sphinx_onnx.layers.net import Kind, Layer, Net, Step, Trait
from sphinx_onnx.layers.tiles import tilings
from sphinx_onnx.layers.walks import is_closed
from sphinx_onnx.layers.words import number, sides
from sphinx_onnx.wording.phrases import Phrase, joined, phrase

_FARTHEST_END = -(2**31) + 1  # as exporters spell "to the start"


def _reversed_axes(step: Step) -> list[int]:
    cuts = cuts_of(step)
    is_whole = step.output.shape == step.input(0).shape and None not in (
        step.output.shape or [None]
    )
    are_open = all(
        c.start == -1 and isinstance(c.end, int) and c.end <= _FARTHEST_END for c in cuts
    )
    is_back = all(cut.step == -1 for cut in cuts) and (is_whole or are_open)
    return [cut.axis for cut in cuts] if is_back else []


def _roll(net: Net, joint: Step) -> None:
    """Match `concat(x[k:], x[:k])`. Shifts of several axes in a row are one."""
    steps = [step for value in joint.inputs if (step := value.made_by("Slice"))]
    if len(steps) != 2 or len(joint.inputs) != 2 or steps[0].input(0) is not steps[1].input(0):
        return
    source, cuts = steps[0].input(0), [cut for step in steps for cut in cuts_of(step)]
    if len(cuts) != 2 or not source.shape or source.shape != joint.output.shape:
        return
    tail, head = cuts
    is_swap = tail.start == head.end and head.start == 0 and tail.step == head.step == 1
    is_along = tail.axis == head.axis and joint.setting("axis") in (
        tail.axis,
        tail.axis - len(source.shape),
    )
    steps.append(joint)
    if not (
        is_swap and is_along and isinstance(tail.start, int) and is_closed(steps, joint.output)
    ):
        return
    axes, shifts = [tail.axis], [-tail.start]
    if length := source.size(tail.axis):  # the shorter way round
        shifts = [(length // 2 - tail.start) % length - length // 2]
    earlier = source.made_by(KIND.name)
    old = earlier.layer.facts if earlier and earlier.layer else {}
    if earlier and "shifts" in old and is_closed([earlier, *steps], joint.output):
        axes, shifts = old["axes"] + axes, old["shifts"] + shifts
        steps += net.dissolve(earlier)
    facts = {"type": "roll", "axes": axes, "shifts": shifts}
    net.replace(steps, KIND, joint.output, facts)


def _find(net: Net) -> None:
    for found in tilings(net, "patches"):
        facts = {"type": "patches", "sides": found.sides}
        net.replace(found.steps, KIND, found.steps[0].output, facts)
    for step in net.each("Slice", "Concat"):
        if step.op == "Concat":
            _roll(net, step)
        elif (step.input(4).numbers or [1])[0] == -1 and (axes := _reversed_axes(step)):
            layout = step.input(0).layout
            roles = {common_role(layout[axis]) if layout else "" for axis in axes}
            along = roles.pop() if roles in ({"channels"}, {"positions"}) else None
            net.replace([step], KIND, step.output, {"type": "reverse", "axes": axes, "of": along})


def _title(layer: Layer) -> Phrase:
    facts = layer.facts
    if layer.type == "patches":
        return phrase("Patches of ", sides(facts["sides"]))
    if layer.type == "roll":
        return phrase("Cyclic shift by ", joined(", ", map(number, facts["shifts"])))
    word = "axes " if facts["axes"][1:] else "axis "
    return phrase("Reverse ", facts["of"] or phrase(word, joined(", ", map(number, facts["axes"]))))


KIND = Kind("reorder", _find, _title, noun="reordering", hue="neutral", traits=Trait.MINOR)
