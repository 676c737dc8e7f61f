"""How often a Loop runs, where that follows from constants."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sphinx_onnx.model import limits
from sphinx_onnx.model.graph import Dim, Graph, Type
from sphinx_onnx.model.walks import reach
from sphinx_onnx.operators.call import Call, Fact

NUMBER = Type("tensor", "int64", ())
TRUE = Fact(Type("tensor", "bool", ()), np.array(True))


def truth(fact: Fact) -> bool | None:
    values = [] if fact.values is None else fact.values.ravel().tolist()
    return bool(values[0]) if len(values) == 1 and isinstance(values[0], int) else None


def _deciding(body: Graph) -> tuple[Graph, list[int]]:
    """Return only what the condition depends on, and the carried values among that."""
    makers = {name: index for index, node in enumerate(body.nodes) for name in node.outputs if name}
    handed_on = dict(zip(body.inputs[2:], body.outputs[1:]))

    def sources(name: str) -> Sequence[str]:
        if name in makers:
            return body.nodes[makers[name]].reads
        return [handed_on[name]] if name in handed_on else []

    names = reach(body.outputs[:1], sources)
    carried = [k for k, name in enumerate(handed_on) if name in names]
    return dataclasses.replace(
        body,
        nodes=tuple(body.nodes[i] for i in sorted({makers[n] for n in names if n in makers})),
        inputs=(*body.inputs[:2], *(body.inputs[2 + k] for k in carried)),
        outputs=(body.outputs[0], *(body.outputs[1 + k] for k in carried)),
        weights={name: tensor for name, tensor in body.weights.items() if name in names},
        types={},
    ), carried


@dataclass
class Counter:
    """Plays conditions through, round by round. All the loops of a model share its steps."""

    steps: int = limits.MAX_LOOP_STEPS

    def rounds(
        self, call: Call, again: Fact, run: Callable[[Graph, Sequence[Fact]], list[Fact]]
    ) -> Dim:
        """`again` is the body's condition, as far as it is the same in every round."""
        starts = truth(call.fact(1)) if call.has(1) else True
        most = call.scalar(0) if call.has(0) else None
        most = None if most is None else call.known.max(most, 0)
        if starts is False or most == 0:
            return 0
        if starts is None or (call.has(0) and most is None):
            return None
        if truth(again):
            return most
        if (last := self._last_round(call, most, run)) is None:
            return None
        rounds = last if most is None else call.known.min(most, last)
        # With no first condition the standard ignores the body's, but onnxruntime obeys it.
        return rounds if call.has(1) or rounds == most else None

    def _last_round(
        self, call: Call, most: Dim, run: Callable[[Graph, Sequence[Fact]], list[Fact]]
    ) -> int | None:
        body, carried = _deciding(call.node.graphs[0][1])
        if carried and 2 + carried[-1] >= len(call.facts):
            return None
        states = [call.fact(2 + k) for k in carried]
        cost = 1 + sum(1 for node in body.nodes for _ in node.with_inner())
        done = 0
        while self.steps >= cost:
            self.steps -= cost
            again, *states = run(body, [Fact(NUMBER, np.array(done, np.int64)), TRUE, *states])
            done += 1
            if done == most or truth(again) is False:
                return done
            if truth(again) is None:
                break
        return None
