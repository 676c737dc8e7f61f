"""Pair the layers with weights by their place among each other, whatever lies between them."""

import collections
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from sphinx_onnx.diff.matching import one_to_one, unique_pairs
from sphinx_onnx.layers.net import Net, Step, Trait, Value
from sphinx_onnx.model.walks import postorder

_TELLING = ("kernel", "stride", "groups", "channels", "in_features", "out_features", "rows")
_ORDERED = ("Concat", "Sub", "Div")


class PairedNames(NamedTuple):
    """The names of the inputs and outputs that correspond, as pairs of old and new."""

    inputs: list[tuple[str, str]]
    outputs: list[tuple[str, str]]


class LayerPairs(NamedTuple):
    sure: dict[Step, Step]  # all before them and all after them is the same
    guesses: list[dict[Step, Step]]  # each goes by less


def _opened(steps: Iterable[Step]) -> Iterator[Step]:
    """Yield the steps, with each layer that only wraps others replaced by its parts."""
    for step in steps:
        yield from _opened(step.layer.parts) if step.layer and step.has(Trait.WRAPPER) else [step]


def _label(step: Step) -> Hashable:
    """Return the kind and sizes of a layer with weights, and None for any other step."""
    if not (step.layer and step.layer.kind.has_weights):
        return None
    return step.op, repr([step.layer.facts.get(name) for name in _TELLING])


def _merged(label: Hashable, keys: Iterable[int]) -> int:
    """Hash a label with its neighbours' keys. With no label and one key, return that key."""
    distinct = sorted(set(keys))
    return distinct[0] if label is None and len(distinct) == 1 else hash((label, *distinct))


class _Skeleton:
    """A graph's layers with weights, hashed by what lies before (`up`) and after (`down`) them.

    `inputs` and `outputs` number the graph's own, alike on both sides.
    """

    def __init__(self, net: Net, inputs: Mapping[str, int], outputs: Mapping[str, int]) -> None:
        self._net = net
        steps = list(_opened(net.steps))
        makers = {value: step for step in steps for value in step.outputs}
        order = postorder(steps, lambda s: (makers[v] for v in s.data if v in makers))
        self.layers = [step for step in order if _label(step)]
        self.up: dict[Step, int] = {}
        for step in order:
            keys = (
                self.up.get(makers[v], 0) if v in makers else inputs.get(v.name, -1)
                for v in _followed(step)
            )
            self.up[step] = _merged(_label(step), keys)
        self.down: dict[Step, int] = {}
        later: dict[Value, list[int]] = collections.defaultdict(list)
        for name, number in outputs.items():
            later[net.values.get(name) or Value(name, None)].append(number)
        for step in reversed(order):
            below = [key for value in step.outputs for key in later[value]]
            own = self.down[step] = _merged(_label(step), below)
            for slot, value in enumerate(_followed(step)):
                later[value].append(hash((own, slot)) if step.op in _ORDERED else own)

    def place(self, step: Step) -> Hashable:
        return self.up[step], self.down[step]

    def weights(self, step: Step) -> Hashable:
        """Identify a layer by the digest of its largest tensor; None if that is unknown."""
        assert step.layer
        values = (v for x in step.layer.nested() for part in x.parts for v in part.inputs)
        tensors = filter(None, (self._net.flow.tensor_named(value.name) for value in values))
        largest = max(tensors, key=lambda tensor: tensor.size, default=None)
        return (step.op, largest.digest) if largest and largest.digest else None


def _followed(step: Step) -> list[Value]:
    """Return a step's operands that depend on weights, or all its data if none does.

    That leaves out masks and positions, which are spelt in too many ways.
    """
    return [value for value in step.data if value.is_learned] or [*step.data]


def pair_layers(nets: Sequence[Net], ports: PairedNames) -> LayerPairs:
    """Pair the layers with weights: those that are certain, and guesses at more."""
    sides = [
        _Skeleton(net, *({pair[side]: k for k, pair in enumerate(each)} for each in ports))
        for side, net in enumerate(nets)
    ]

    def unique(key: Callable[[_Skeleton, Step], Hashable]) -> dict[Step, Step]:
        return unique_pairs([s.layers for s in sides], lambda side, step: key(sides[side], step))

    sure = unique(_Skeleton.place)
    sure |= unique(lambda side, step: (own := side.weights(step)) and (own, side.place(step)))
    keys = (_Skeleton.weights, lambda side, step: side.up[step], lambda side, step: side.down[step])
    by_weights, by_up, by_down = map(unique, keys)
    guesses = [
        one_to_one(pair for pairing in (sure, *order) for pair in pairing.items())
        for order in ((by_weights, by_up, by_down), (by_up, by_down), (by_down, by_up))
    ]
    return LayerPairs(sure, [x for k, x in enumerate(guesses) if x not in (sure, *guesses[:k])])


def product_nodes(pairs: Mapping[Step, Step]) -> dict[int, int]:
    """Pair the nodes that are the convolutions and products of paired layers."""
    found: dict[int, int] = {}
    for pair in pairs.items():
        olds, news = (
            [x.parts[0].nodes[0] for x in s.layer.in_order() if x.has(Trait.PRODUCT)]
            for s in pair
            if s.layer
        )
        found |= zip(olds, news) if len(olds) == len(news) else ()
    shared = collections.Counter(found.values())
    return {old: new for old, new in found.items() if shared[new] == 1}
