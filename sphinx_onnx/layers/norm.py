"""Norms. Which one it is follows from the axes of its statistics and of its weights."""

from typing import Any

from sphinx_onnx.layers import activation
from sphinx_onnx.layers.axes import Factor, size_of, sources_of
from sphinx_onnx.layers.formulas import follow, formula_of
from sphinx_onnx.layers.net import Kind, Layer, Net, Step, Trait, Value, rounded
from sphinx_onnx.layers.norm_trial import REDUCTIONS, VECTORS, Normalising, NormTrial, has_weight
from sphinx_onnx.layers.walks import REARRANGING, RESHAPING, upstream
from sphinx_onnx.layers.words import number
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.wording.phrases import Phrase, phrase

_MOST_STEPS = 26
_OPERATORS = {
    "LayerNormalization": "layer",
    "RMSNormalization": "rms",
    "BatchNormalization": "batch",
    "GroupNormalization": "group",
    "InstanceNormalization": "instance",
    "LpNormalization": "l2",
}
_NAMES = {"rms": "RMSNorm", "l2": "L2 norm"}
_NormFacts = dict[str, Any]


def _in_groups(factors: list[Factor]) -> _NormFacts:
    groups = size_of(factors)
    return {"type": "group", "groups": groups if isinstance(groups, int) else None}


def _centred(trial: NormTrial, varying: list[Factor], by_operator: bool) -> _NormFacts:
    """Name a norm to zero mean and unit variance. `varying` are the factors of its weights."""
    gone, weighted = sources_of(trial.reduced), sources_of(varying)
    roles = {factor.role for factor in trial.reduced}
    split = [factor for factor in trial.kept if factor.source in gone]
    is_last = tuple(trial.reduced) == trial.whole[-1]
    if set(varying) == set(trial.reduced):
        return {"type": "layer"}
    if "batch" in roles:
        # By itself, an input's first axis may as well be time or channels.
        is_sure = "positions" in roles and len(sources_of(trial.kept)) == 1 and not split
        return {"type": "batch" if is_sure else None}
    if split:
        is_channels = all(factor.role in ("", "channels") for factor in split)
        return _in_groups(split) if is_channels and len(gone) > 1 else {"type": None}
    if weighted & gone:
        return _in_groups([factor for factor in trial.kept if factor.source in weighted])
    if "channels" in roles:
        return {"type": None if weighted else "layer"}
    others = (f for f in trial.kept if f.role != "batch" and f not in trial.whole[0])
    if len({f.role if f.role == "channels" else f.source for f in others}) > 1:
        return {
            "type": "layer" if is_last and not (weighted or by_operator or roles - {""}) else None
        }
    if weighted or by_operator or any(factor.role == "channels" for factor in trial.kept):
        return {"type": "instance"}
    return {"type": "layer" if is_last else None}


def _facts(trial: NormTrial, steps: list[Step], found: Normalising) -> _NormFacts | None:
    """Return None where the steps begin with a reshape that is no part of the norm."""
    weights, gone = trial.weights[steps[-1].output], set(trial.reduced)
    axes = [k for k, axis in enumerate(trial.whole) if axis and gone.issuperset(axis)]
    is_whole = gone == {factor for k in axes for factor in trial.whole[k]}
    if found.curve == "softmax":
        return {"type": "softmax", "axis": axes[0] if is_whole and len(axes) == 1 else None}
    facts: _NormFacts = {"type": found.curve}
    if found.curve == "centred":
        by_operator = any(step.op == "InstanceNormalization" for step in steps)
        facts = _centred(trial, weights.get("Mul", weights.get("Add", [])), by_operator)
    if steps[0].op in RESHAPING and facts["type"] not in ("group", "instance"):
        return None
    return facts | {
        "axes": [k - len(trial.whole) for k in axes] if is_whole else None,
        "epsilon": found.epsilon,
        "bias": "Add" in weights,
        **({"unbiased": True} if found.is_unbiased else {}),
    }


def _roots(net: Net) -> list[Value]:
    """A norm may begin with a square, or with the reshape that makes its groups."""
    found: dict[Value, None] = {}
    for step in net.each(*REDUCTIONS, "InstanceNormalization"):
        for value in step.data[:1]:
            inner = value.made_by("Pow", "Mul", "Exp")
            found |= dict.fromkeys(inner.data[:1] if inner else ())
            found |= dict.fromkeys([upstream(value, ("Reshape",))[0], value])
    return sorted(found, key=lambda value: value.maker.last if value.maker else -1)


def _spelt_out(net: Net, root: Value) -> bool:
    """Replace one norm of a value, if it has one."""
    try:
        trial = NormTrial(net.flow, root)
    except Unknown:
        return False
    curve, best = None, None
    for step, result in follow(root, {root: VECTORS}, trial.rule, _MOST_STEPS):
        found = trial.named(step.output, result)
        # A later factor can make one norm look like another.
        if not (found and curve in (None, found.curve) and (steps := formula_of(root, step))):
            continue
        is_back = trial.layouts[step.output] == trial.whole
        firsts = (each for each in steps if root in each.inputs)
        moves = step.op in REARRANGING, all(each.op in REARRANGING for each in firsts)
        if (is_back or not any(moves)) and (facts := _facts(trial, steps, found)):
            curve, best = found.curve, (steps, facts)
    if best:
        kind = activation.KIND if curve == "softmax" else KIND
        net.replace(best[0], kind, best[0][-1].output, best[1])
    return bool(best)


def _stated(net: Net, step: Step) -> _NormFacts:
    name, rank = _OPERATORS[step.op], len(step.output.shape or ())
    facts: _NormFacts = {"type": name, "axes": None}
    if name == "group":
        groups = step.node.attribute("num_groups") or step.node.attribute("groups")
        facts["groups"] = groups if isinstance(groups, int) else None
    elif name == "instance":
        facts["axes"] = list(range(2 - rank, 0)) or None
    elif name != "batch" and isinstance(axis := step.setting("axis", -1), int):
        first = axis if axis < 0 else axis - rank
        facts["axes"] = list(range(first, 0))[: 1 if name == "l2" else None] or None
    epsilon = rounded(step.number("epsilon"), 3)
    return facts | {"epsilon": epsilon, "bias": has_weight(net.flow, step, 2)}


def _find(net: Net) -> None:
    for root in _roots(net):
        while (root.maker is None or root.maker in net.steps) and _spelt_out(net, root):
            pass
    for step in net.each(*_OPERATORS):
        if step.input(0).is_data and step.setting("p", 2) == 2:
            net.replace([step], KIND, step.output, _stated(net, step))


def _title(layer: Layer) -> Phrase:
    return phrase(_NAMES.get(layer.type, f"{layer.type.capitalize()}Norm"))


def _details(layer: Layer) -> list[Phrase]:
    groups = layer.facts.get("groups")
    return [phrase(number(groups), " groups" if groups > 1 else " group")] if groups else []


KIND = Kind(
    "norm",
    _find,
    _title,
    _details,
    "norm",
    "normalization",
    sizes=("groups",),
    settings={"epsilon": "epsilons", "bias": "biases"},
    traits=Trait.NORM | Trait.NAMED_BY_TITLE,
)
