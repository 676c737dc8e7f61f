"""Walks from a step or a value to those around it."""

from collections.abc import Callable, Collection, Iterable
from itertools import islice

from sphinx_onnx.layers.net import Step, Value
from sphinx_onnx.model.walks import postorder, reach

# Operators that move the elements of one tensor, and lose none.
RESHAPING = frozenset({"Reshape", "Squeeze", "Unsqueeze", "Flatten"})
REARRANGING = RESHAPING | {"Transpose"}
CUTTING = frozenset({"Split", "Slice"})
SCALING = frozenset({"Add", "Sub", "Mul", "Div", "Neg"})  # where there is one data input
_MOST_READERS = 16


def before(step: Step) -> list[Step]:
    return [value.maker for value in step.inputs if value.maker]


def after(step: Step) -> list[Step]:
    return [reader for value in step.outputs for reader in value.readers]


def upstream(value: Value, ops: Collection[str] = REARRANGING) -> tuple[Value, list[Step]]:
    """Go back through steps of these operators that have one data input."""
    passed: list[Step] = []
    while value.maker and value.maker.op in ops and len(value.maker.data) == 1:
        passed.append(value.maker)
        value = value.maker.data[0]
    return value, passed


def downstream(value: Value, ops: Collection[str] = REARRANGING) -> tuple[Value, list[Step]]:
    """Go on through such steps, while each is the only reader."""
    passed: list[Step] = []
    while (step := value.only_reader) and step.op in ops and len(step.data) == 1:
        passed.append(step)
        value = step.output
    return value, passed


def is_closed(steps: Collection[Step], *results: Value) -> bool:
    """Tell whether nothing but the results is used outside the steps."""
    inside = set(steps)
    values = (value for step in inside for value in step.outputs if value not in results)
    return all(not value.is_output and inside.issuperset(value.readers) for value in values)


def with_all_between(steps: Iterable[Step]) -> set[Step]:
    """Add the steps on paths from one of these to another. Without them, a box would be a cycle."""
    inside = set(steps)
    end = max(step.last for step in inside)
    later = set(postorder(inside, lambda step: (n for n in after(step) if n.first <= end)))
    return set(postorder(inside, lambda step: (n for n in before(step) if n in later)))


def serving_only(candidates: Iterable[Step], inside: Collection[Step]) -> set[Step]:
    """Return the candidates whose results go nowhere but to `inside`, maybe through each other."""
    found: set[Step] = set()
    for step in sorted(candidates, key=lambda step: -step.last):
        is_kept = not any(value.is_output for value in step.outputs)
        if is_kept and all(reader in inside or reader in found for reader in after(step)):
            found.add(step)
    return found


def serving(last: Step, steps: Iterable[Step]) -> list[Step]:
    """Return `last`, and those of the steps whose results go nowhere else."""
    found = serving_only(set(steps) - {last}, {last})
    return [last, *sorted(found, key=lambda step: -step.last)]


def leads_to(start: Step, is_wanted: Callable[[Step], bool], limit: int) -> bool:
    """Tell whether such a step follows within `limit` steps."""

    def following(step: Step) -> Iterable[Step]:
        return (x for value in step.outputs for x in islice(value.readers, _MOST_READERS))

    return any(map(is_wanted, reach(following(start), following, limit - 1)))
