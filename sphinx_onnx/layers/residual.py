"""A branch, its shortcut and their sum. Its steps stay in sight, so it replaces none."""

from sphinx_onnx.layers.net import Kind, Layer, Net, Step, Trait, Value, by_end
from sphinx_onnx.layers.walks import REARRANGING, after, before
from sphinx_onnx.model.walks import postorder
from sphinx_onnx.wording.phrases import phrase

_SCALING = {"Add", "Sub", "Mul", "Div"}  # as a frozen batch norm is spelt out
_SHORTCUT = REARRANGING | _SCALING | {"conv", "linear", "norm", "pool", "resize", "Pad", "Slice"}
_LONGEST_SHORTCUT = 6
_LONGEST_BRANCH = 400
_PROJECTED, _DIRECT = {"projected": True}, {"projected": False}


def _weighted(steps: list[Step]) -> int:
    count = 0
    for step in steps:
        if (layer := step.layer) and layer.kind.has_weights:
            count += not layer.has(Trait.MIXING) or bool(layer.precision)
    return count


def _has_two_ends(steps: list[Step], tapped: list[Step]) -> bool:
    """Tell whether a branch's last gate also feeds a sum of its own, as in WaveNet."""
    start = max((k for k, step in enumerate(steps) if step.op == "gate"), default=len(steps))
    return len(tapped) == 1 and tapped[0] in steps[start:] and _weighted(steps[start:]) == 1


def _leads_nowhere(step: Step) -> bool:
    """Tell whether a step only moves a tensor for its shape to be read."""
    return step.op in REARRANGING and not (step.output.readers or step.output.is_output)


def _branch(fork: Value, end: Value, shortcut: list[Step], total: Step) -> list[Step] | None:
    """Return the steps from the fork to the end, if nothing else uses them.

    Exporters compute equal steps once, so branches from one fork may share a first activation or
    norm. Such steps belong to none of them.
    """
    if end.maker is None:
        return None
    start = fork.maker.first if fork.maker else -1
    earlier = {end.maker}
    waiting = [end.maker]
    while waiting:
        for step in before(waiting.pop()):
            if step not in earlier and step is not fork.maker and step.last > start:
                earlier.add(step)
                waiting.append(step)
        if len(earlier) > _LONGEST_BRANCH:
            return None
    firsts = [step for step in fork.readers if step in earlier]
    steps = postorder(firsts, lambda step: (n for n in after(step) if n in earlier))
    inside = {*steps, total}
    steps.sort(key=by_end)
    tapped = [s for s in steps if not all(n in inside or _leads_nowhere(n) for n in after(s))]
    if inside.intersection(shortcut):
        return None
    if not tapped or (not shortcut and _has_two_ends(steps, tapped)):
        return steps
    shared = set(postorder(tapped, lambda step: (n for n in before(step) if n in inside)))
    return None if _weighted(list(shared)) else [step for step in steps if step not in shared]


def _match(total: Step, skip: Value, end: Value) -> tuple[list[Step], list[Step]] | None:
    shortcut: list[Step] = []
    while _weighted(shortcut) <= 1 and len(shortcut) <= _LONGEST_SHORTCUT:
        if len(skip.readers) > 1:
            branch = _branch(skip, end, shortcut, total)
            return (
                (branch, shortcut) if branch and _weighted(branch) > _weighted(shortcut) else None
            )
        if not (step := skip.made_by(*_SHORTCUT)) or len(step.data) != 1:
            break
        shortcut.insert(0, step)
        skip = step.data[0]
    return None


def _find(net: Net) -> None:
    for total in net.each("Add", "Sum"):
        operands = total.data
        if len(total.inputs) != 2 or len(set(operands)) != 2:
            continue
        if found := _match(total, *operands) or _match(total, *operands[::-1]):
            branch, shortcut = found
            steps = (*branch, *shortcut, total)
            nodes = {node for step in steps for node in step.nodes}
            nodes.update(node for step in steps[:-1] for node in step.output.carriers)
            facts = _PROJECTED if _weighted(shortcut) else _DIRECT
            layer = Layer(KIND, facts, tuple(sorted(nodes)), steps, shortcut=tuple(shortcut))
            net.spanning.append(layer)


KIND = Kind(
    "residual",
    _find,
    lambda layer: phrase("⊕"),
    noun="residual block",
    hue="neutral",
    traits=Trait.SPANNING,
)
