"""Gates: one half or branch times an activation of another."""

from sphinx_onnx.layers.activation import name_of
from sphinx_onnx.layers.cuts import are_other_pieces
from sphinx_onnx.layers.net import Kind, Layer, Net, Step, Trait, Value
from sphinx_onnx.layers.walks import CUTTING, REARRANGING, SCALING, serving, upstream
from sphinx_onnx.wording.phrases import Phrase, phrase

_BOUNDED = ("sigmoid", "hardsigmoid")  # these let a share through, whatever they are applied to
_POINTWISE = REARRANGING | SCALING | {"activation", "Expand", "Clip", "Exp", "Pow", "Abs", "Sqrt"}
_BRANCH = REARRANGING | SCALING | {"norm", "Pad"}


def _bend(value: Value) -> tuple[Step | None, list[Step]]:
    """Return the activation that makes a value, and the steps from it to the value."""
    source, passed = upstream(value, REARRANGING | {"Expand"})
    step = source.made_by("activation")
    is_bend = step and not step.has(Trait.ACTIVATION, "softmax", "log_softmax")
    return (step, [*passed, step]) if step and is_bend else (None, [])


def _name(bend: Step | None) -> str | None:
    return bend.layer.type if bend and bend.layer else None


def _fork(value: Value) -> Value:
    """Go back through a branch of at most one product."""
    value = upstream(value, _BRANCH)[0]
    is_product = value.maker and value.maker.has(Trait.PRODUCT)
    return upstream(value.maker.data[0], _BRANCH)[0] if value.maker and is_product else value


def _halves(cut: Step, piece: Value) -> bool:
    pairs = zip(cut.input(0).shape or (), piece.shape or ())
    return any(isinstance(part, int) and whole == 2 * part for whole, part in pairs)


def _replace(net: Net, product: Step, gate: Value, other: Value) -> bool:
    (bend, steps), (own, more) = _bend(gate), _bend(other)
    if not bend or _name(own) in _BOUNDED or other.shape != product.output.shape:
        return False
    control, content = (upstream(value, _POINTWISE)[0] for value in (gate, other))
    are_halves = are_other_pieces(control, content)
    cuts = [step for value in (control, content) if (step := value.made_by(*CUTTING))]
    is_cut_alike = len(cuts) == 2 and cuts[0].input(0) is cuts[1].input(0) and not are_halves
    if control is content or is_cut_alike:
        return False
    if _name(bend) not in _BOUNDED:
        # Any product may have an activation before it, so this one must be a branch's last step.
        is_paired = are_halves or _fork(control) is _fork(content)
        is_set_aside = bool(control.made_by(*CUTTING)) and gate.only_reader is product
        is_bent = upstream(other)[0].made_by("activation")
        if is_bent or gate.shape != other.shape or not (is_paired or is_set_aside):
            return False
    parts = serving(product, [*steps, *more, *(cuts if are_halves else ())])
    if bend not in parts:
        return False
    facts = {
        "type": _name(bend),
        "activation": _name(own) if own in parts else None,
        "halves": are_halves and all(cut in parts and _halves(cut, gate) for cut in cuts),
    }
    net.replace(parts, KIND, product.output, facts, leading=[bend])
    return True


def _find(net: Net) -> None:
    for step in net.each("Mul"):
        operands = step.data
        are_two = len(set(operands)) == 2 and all(value.is_learned for value in operands)
        if are_two and not _replace(net, step, *operands):
            _replace(net, step, *operands[::-1])


def _title(layer: Layer) -> Phrase:
    names = filter(None, (layer.facts["activation"], layer.type))
    return phrase("Gate, ", " × ".join(map(name_of, names)))


KIND = Kind(
    "gate",
    _find,
    _title,
    lambda layer: [phrase("one half gates the other")] * layer.facts["halves"],
    "gate",
    "activation",
    traits=Trait.WRAPPER,
)
