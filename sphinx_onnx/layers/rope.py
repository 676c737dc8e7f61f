"""Rotary positions: each pair of channels is turned by an angle that depends on its position."""

from sphinx_onnx.layers.net import REARRANGING, Kind, Net, Step, Value, is_closed, upstream
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.operators.indexing import slice_ranges
from sphinx_onnx.wording.phrases import phrase


def _half(net: Net, value: Value) -> tuple[Value, int, Step] | None:
    """Return the tensor that a value is half of, which half, and the step that cuts it."""
    if not (cut := value.made_by("Slice", "Split")) or not cut.input(0).is_data:
        return None
    whole, width = cut.input(0), value.size(-1)
    if not width or whole.size(-1) != 2 * width:
        return None
    if cut.op == "Split":
        return whole, min(1, cut.outputs.index(value)), cut
    try:
        ranges = {axis: rest for axis, *rest in slice_ranges(net.call(cut))}
    except Unknown:
        return None
    start, _, step = ranges.get(len(whole.shape or ()) - 1, (None, None, None))
    halves = {(0, 1): 0, (width, 1): 1, (-width, 1): 1, (0, 2): 0, (1, 2): 1}
    which = halves.get((start, step))  # type: ignore[arg-type]
    return None if which is None else (whole, which, cut)


def _scaled(value: Value) -> tuple[Value, Value, Step] | None:
    """Return the tensor and the table that a value is the product of, and that step."""
    if (step := value.made_by("Mul")) and len(step.inputs) == 2:
        tensor, angles = sorted(step.inputs, key=lambda v: (not v.is_learned, not v.is_data))
        if tensor.is_data and not angles.is_learned and angles.scalar is None:
            return tensor, angles, step
    return None


def _turned(net: Net, value: Value, whole: Value) -> list[Step] | None:
    """Match `concat(-second half, first half)`."""
    joined, steps = upstream(value)
    if not (concat := joined.made_by("Concat")) or len(concat.inputs) != 2:
        return None
    (first, shaping), (second, more) = (upstream(each, REARRANGING) for each in concat.inputs)
    if not (negation := first.made_by("Neg")):
        return None
    halves = _half(net, negation.input(0)), _half(net, second)
    if [half and half[:2] for half in halves] != [(whole, 1), (whole, 0)]:
        return None
    return [*steps, concat, *shaping, *more, negation, *(half[2] for half in halves if half)]


def _by_rotated_half(net: Net, total: Step) -> list[Step] | None:
    """Match `x * cos + turned(x) * sin`."""
    terms = list(filter(None, map(_scaled, total.inputs)))
    for plain, other in (terms, terms[::-1]) if len(terms) == 2 else ():
        if plain[1] is not other[1] and (steps := _turned(net, other[0], plain[0])):
            return [total, plain[2], other[2], *steps]
    return None


def _by_pairs(net: Net, concat: Step) -> list[Step] | None:
    """Match `concat(a * cos - b * sin, b * cos + a * sin)`."""
    (real, shaping), (imaginary, more) = map(upstream, concat.inputs)
    difference, total = real.made_by("Sub"), imaginary.made_by("Add")
    if not (difference and total):
        return None
    terms = list(filter(None, map(_scaled, (*difference.inputs, *total.inputs))))
    if len(terms) != 4:
        return None
    (a, cos, _), (b, sin, _) = terms[:2]
    halves = _half(net, a), _half(net, b)
    if {term[:2] for term in terms[2:]} != {(b, cos), (a, sin)} or cos is sin:
        return None
    if not (halves[0] and halves[1]) or halves[0][0] is not halves[1][0] or a is b:
        return None
    cuts = halves[0][2], halves[1][2]
    return [concat, *shaping, *more, difference, total, *(term[2] for term in terms), *cuts]


def _find(net: Net) -> None:
    for step in net.each("Add", "Concat", "RotaryEmbedding"):
        steps: list[Step] | None = [step]
        if step.op != "RotaryEmbedding":
            match = _by_rotated_half if step.op == "Add" else _by_pairs
            steps = match(net, step) if len(step.data) == len(step.inputs) == 2 else None
        if steps and is_closed(steps, step.output):
            net.replace(steps, KIND, step.output, {"type": "rotation"})


KIND = Kind(
    "rope",
    _find,
    lambda layer: phrase("Rotary angles" if layer.type == "angles" else "RoPE"),
    noun="rotation",
    hue="neutral",
)
