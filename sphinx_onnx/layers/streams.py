"""Tell whether queries and keys come from one stream of tokens, or from two."""

import collections
from collections.abc import Sequence

from sphinx_onnx.layers.axes import factors_of, size_of
from sphinx_onnx.layers.net import Net, Step, Value
from sphinx_onnx.layers.scores import Core
from sphinx_onnx.layers.walks import before
from sphinx_onnx.model.walks import postorder

_NEAR = 8  # steps from a tensor to the queries or keys that are still of it


def _summarises(step: Step) -> bool:
    is_global = step.layer is not None and bool(step.layer.facts.get("global"))
    return is_global or step.op.startswith("Reduce")


def _cuts_tokens(step: Step) -> bool:
    if step.op not in ("Slice", "Split", "Gather") or not step.input(0).is_data:
        return False
    old, new = (
        size_of(f for f in factors_of(value.layout or ()) if f.role == "channels")
        for value in (step.input(0), step.output)
    )
    return old == new


class Streams:
    """A value's origins are a bit for each input and attention layer that it has come through.

    Attention hands on the origins of its queries alone: its result has their tokens.
    """

    def __init__(self, net: Net, cores: Sequence[Core]) -> None:
        self._results = {core.result: (1 << k, core.queries) for k, core in enumerate(cores)}
        self._layers = (1 << len(cores)) - 1
        self._origins: dict[Value, int] = collections.defaultdict(int)
        inputs = 0
        for step in postorder(net.steps, before) if cores else ():
            origins = 0
            for value in step.data:
                if value.maker is None and not self._origins[value]:
                    self._origins[value] = 1 << len(cores) + inputs
                    inputs += 1
                origins |= self._origins[value]
            for value in step.outputs:
                own, queries = self._results.get(value, (0, value))
                self._origins[value] = own | self._origins[queries] if own else origins

    def _near(self, value: Value, may_cut: bool) -> set[Value]:
        found = frontier = {value}
        for _ in range(_NEAR):
            makers = (each.maker for each in frontier if each.maker and each not in self._results)
            steps = (step for step in makers if step.op != "attention" and not _summarises(step))
            frontier = {
                v for step in steps if may_cut or not _cuts_tokens(step) for v in step.data
            } - found
            found = found | frontier
        return found

    def type_of(self, queries: Value, keys: Value) -> str | None:
        """`queries` and `keys` are what they are projected from."""
        if not (keys.is_data and queries.is_data):
            return "cross" if keys.is_data else None
        first, second = self._origins[queries], self._origins[keys]
        is_within = first | second in (first, second)
        if (first ^ second) & self._layers or not is_within or (second and not first):
            return "cross"
        # One may be a part of the other, but two parts of a tensor need not be one stream.
        pairs = ((self._near(queries, way), self._near(keys, not way)) for way in (True, False))
        return "self" if any(ours & theirs for ours, theirs in pairs) else None
