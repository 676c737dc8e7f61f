"""Whether two paired steps compute the same: their facts, their sources and their weights."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.diff.layer_weights import compare_weights
from sphinx_onnx.folding.units import JOINS
from sphinx_onnx.layers.net import Layer, Step, Trait, Value
from sphinx_onnx.model.walks import postorder

_ABSENT_IF_NULL = ("causal", "window", "position_bias", "softcap", "unbiased")
_NEEDED = ("epsilon", "score_scale", "pads", "axis", "scale")  # for a result to be the same
_SOURCES = ("queries", "keys", "values")


class Agreement(NamedTuple):
    """How two paired steps differ, in words, and what about them could not be compared."""

    differences: Sequence[str] = ()
    unchecked: Sequence[str] = ()  # "weights", "settings", "inputs"


def _spelt(fact: Any) -> str:
    if fact is None or isinstance(fact, bool):
        return "yes" if fact else "no"
    return f"{fact:g}" if isinstance(fact, float) else str(fact)


def _fact_differences(old: Layer, new: Layer) -> Iterator[str | None]:
    """Yield each difference, and None for each fact that only one side is known to have."""
    for name in old.facts | new.facts:
        before, after = old.facts.get(name), new.facts.get(name)
        is_absent = name in _ABSENT_IF_NULL and old.is_mask_read and new.is_mask_read
        if before == after or name == "bias":
            continue
        if None not in (before, after) or is_absent:
            yield f"{name.replace('_', ' ')}: {_spelt(before)} → {_spelt(after)}"
        elif name in (*_NEEDED, *_ABSENT_IF_NULL):
            yield None
    if not (old.is_mask_read and new.is_mask_read):
        yield None
    elif old.pattern != new.pattern:
        yield "other mask"


def _setting_differences(old: Layer, new: Layer) -> Iterator[str | None]:
    """Yield how the facts of two layers and of those inside differ; None for each unknown."""
    yield from _fact_differences(old, new)
    if old.has(Trait.OPAQUE) or old.is_opaque or new.is_opaque or old.type == "angles":
        yield None
    olds, news = _inner_layers(old), _inner_layers(new)
    if [x.kind for x in olds] != [x.kind for x in news]:
        yield None
    else:
        for pair in zip(olds, news):
            yield from _fact_differences(*pair)


def _weight_differences(verdicts: Mapping[Any, str]) -> Iterator[str | None]:
    """Put each verdict other than "same" in words, or yield None if it is "unknown"."""
    for verdict in sorted(set(verdicts.values()) - {"same"}):
        roles = " and ".join(role for role in verdicts if verdicts[role] == verdict)
        yield None if verdict == "unknown" else f"{roles}: {verdict}"


def _inner_layers(whole: Layer) -> list[Layer]:
    """List the layers in one, but for products and attention's softmax, which its facts cover."""
    covered = Trait.PRODUCT | Trait.ACTIVATION if whole.has(Trait.ATTENTION) else Trait.PRODUCT
    return [part for part in whole.in_order()[1:] if not part.kind.traits & covered]


def _feeding(values: Sequence[Value]) -> set[Value]:
    """Return the graph inputs from which these values are computed without weights."""

    def sources(value: Value) -> Sequence[Value]:
        return value.maker.data if value.maker and not value.is_learned else []

    return {v for v in postorder(values, sources) if v.is_data and v.maker is None}


class Judge:
    """Compares paired steps of two graphs.

    `pairs` maps the steps of the first graph to those of the second, and `names` the inputs.
    """

    def __init__(
        self, flows: Sequence[Flow], pairs: Mapping[Step, Step], names: Mapping[str, str]
    ) -> None:
        self._flows, self._pairs, self._names = flows, pairs, names
        self._paired = {*pairs, *pairs.values()}

    def _origin(self, side: int, value: Value) -> object:
        """Return the input or the step's output that a value comes from, on the second side.

        Steps that do not count are looked through. None means that its source has no partner.
        """
        while (step := value.maker) and len(set(step.data)) == 1 and not self._counts(step):
            value = step.data[0]
        if step is None:
            return value.name if side else self._names.get(value.name)
        if step not in self._paired:
            return None
        return step if side else self._pairs[step], 0 if step.layer else step.outputs.index(value)

    def _counts(self, step: Step) -> bool:
        """Tell whether a step counts as a source: it is paired, and a layer or has several outputs.

        Reshapes pair by chance, and what only one side has is a change of its own.
        """
        return step in self._paired and (step.layer is not None or len(step.outputs) > 1)

    def _source_differences(self, old: Step, new: Step) -> Iterator[str | None]:
        """Yield how the sources of two steps differ, or None if they cannot be compared."""
        olds, news = (
            [self._origin(side, value) for value in _sources(step) if value.is_data]
            for side, step in enumerate((old, new))
        )
        if None in (*olds, *news) or len(olds) != len(news):
            yield None
        elif old.has(Trait.ATTENTION):
            if names := [name for name, a, b in zip(_SOURCES, olds, news) if a != b]:
                yield f"{' and '.join(names)}: other source"
        elif set(olds) != set(news) if old.op in JOINS or old.has(Trait.MASK) else olds != news:
            yield "other source"
        if old.layer and new.layer:
            before, after = (
                {v.name for v in _feeding([*x.masks, *x.biases])} for x in (old.layer, new.layer)
            )
            if {self._names.get(name) for name in before} != after:
                yield "other mask"

    def agreement(self, old: Step, new: Step, has_same_weights: bool = False) -> Agreement:
        """Compare two paired steps. With `has_same_weights`, their weights are not compared."""
        found = {"inputs": list(self._source_differences(old, new))}
        if old.layer and new.layer and old.op == new.op:
            found["settings"] = list(_setting_differences(old.layer, new.layer))
            verdicts = {} if has_same_weights else compare_weights(self._flows, old, new)
            found["weights"] = list(_weight_differences(verdicts))
            biases = old.layer.facts.get("bias"), new.layer.facts.get("bias")
            if verdicts.get("biases") == "unknown" and biases[0] != biases[1]:
                found["settings"].append(f"bias: {_spelt(biases[0])} → {_spelt(biases[1])}")
        differences = dict.fromkeys(text for texts in found.values() for text in texts if text)
        unchecked = [what for what, texts in found.items() if None in texts]
        return Agreement(list(differences), unchecked)


def _sources(step: Step) -> Sequence[Value]:
    """Return the values whose origins must agree for a step to compute the same."""
    if step.layer and not step.has(Trait.MASK):
        return step.layer.sources or [v for v in step.data if v.is_learned][:1] or step.data[:1]
    if step.op != "Add":
        return step.data
    # A sum of several is compared at its last step, as it may be bracketed in any way.
    if (reader := step.output.only_reader) and reader.op == "Add":
        return []

    def terms(value: Value) -> Sequence[Value]:
        is_open = value.maker is step or (value.made_by("Add") and value.only_reader)
        return value.maker.data if value.maker and is_open else []

    return [value for value in postorder([step.output], terms) if not terms(value)]
