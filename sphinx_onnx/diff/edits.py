"""What differs between two paired nodes."""

import itertools
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from sphinx_onnx.diff.settings import in_effect, is_same_axis
from sphinx_onnx.diff.sides import Side
from sphinx_onnx.folding.likeness import hashable
from sphinx_onnx.model.graph import Attribute, Node, Tensor

_FARTHEST = 32  # a longer stretch of new nodes says enough by itself
COMPUTED, CONSTANT = "computed", "constant"  # what an operand is, where that has changed
NodeEdit = Literal["op", "attribute", "constant", "wiring", "outputs", "subgraph"]
ForestEdit = Literal["forest", "features", "trees"]
PortEdit = Literal["added port", "removed port", "type", "order", "source"]
ModelEdit = Literal["opset", "function", "function default", "defaults", "unused"]
Port = Literal["input", "output"]


class Edit(NamedTuple):
    """One difference in a node or a model. None stands for "absent"."""

    kind: NodeEdit | ForestEdit | PortEdit | ModelEdit
    name: str = ""
    old: Any = None
    new: Any = None
    port: Port = "input"  # where the edit is to one

    def reversed(self) -> "Edit":
        return self._replace(old=self.new, new=self.old)


def same_value(old: Any, new: Any) -> bool:
    """Tensors whose values are not both known are compared by type and shape."""
    if isinstance(old, Tensor) and isinstance(new, Tensor):
        return old.type == new.type and not (old.digest and new.digest and old.digest != new.digest)
    return bool(hashable(old) == hashable(new))


def attribute_edits(before: tuple[Attribute, ...], after: tuple[Attribute, ...]) -> Iterator[Edit]:
    olds, news = ({a.name: a for a in attributes} for attributes in (before, after))
    for name in olds | news:
        old, new = olds.get(name), news.get(name)
        if old and new:
            same = old.ref == new.ref and same_value(old.value, new.value)
        else:
            same = (olds | news)[name].is_default
        if not same:
            yield Edit("attribute", name, old, new)


def _present(node: Node) -> list[int]:
    return [position for position, name in enumerate(node.outputs) if name]


class _Roots(NamedTuple):
    origins: set[tuple[int, int]]
    tensors: list[Tensor]


def _filled(side: Side, item: int) -> Tensor | None:
    """Return what a ConstantOfShape makes. What it reads is only that tensor's shape."""
    if item >= len(side.nodes) or side.nodes[item].op != "ConstantOfShape":
        return None
    made = side.graph.types.get("".join(side.nodes[item].outputs[:1]))
    sizes = tuple(size for size in (made and made.shape) or () if isinstance(size, int))
    return Tensor(made.dtype, sizes, 0) if made and sizes == made.shape else None


def _roots(
    side: Side, paired: Container[int], origin: tuple[int, int] | None, tensor: Tensor | None
) -> _Roots:
    """Go back through unpaired nodes to the paired values and the constants that they read."""
    roots = _Roots(set(), [])
    waiting, seen = [(origin, tensor)], set()
    while waiting:
        origin, tensor = waiting.pop()
        if origin and origin[0] in paired:
            roots.origins.add(origin)
        elif tensor := tensor or (_filled(side, origin[0]) if origin else None):
            roots.tensors.append(tensor)
        elif origin and origin[0] not in seen:
            seen.add(origin[0])
            waiting += ((side.origin(*o), side.flow.stored(*o)) for o in side.operands[origin[0]])
        if len(seen) > _FARTHEST:
            return _Roots(set(), [])
    return roots


@dataclass
class Pairing:
    sides: tuple[Side, Side]
    partners: Mapping[int, int]  # items of the first side to those of the second

    def __post_init__(self) -> None:
        self._paired = set(self.partners.values())

    def node_edits(self) -> dict[int, list[Edit]]:
        nodes = range(len(self.sides[0].nodes))
        return {a: edits for a in nodes if a in self.partners and (edits := list(self._edits(a)))}

    def _edits(self, index: int) -> Iterator[Edit]:
        old, new = self.sides[0].nodes[index], self.sides[1].nodes[self.partners[index]]
        if (old.op, old.domain, old.function) != (new.op, new.domain, new.function):
            yield Edit("op", "", old, new)
            return
        if old.attributes or new.attributes or old.opset != new.opset:
            before, after = (side.graph for side in self.sides)
            yield from (
                edit
                for edit in attribute_edits(in_effect(old, before), in_effect(new, after))
                if not (edit.old and edit.new and is_same_axis(edit.old, edit.new, new, after))
            )
        for slot, (name, other) in enumerate(itertools.zip_longest(new.slots, old.slots)):
            yield from self.operand_edits(index, slot, name or other)
        if _present(old) != _present(new):
            yield Edit("outputs", "", len(_present(old)), len(_present(new)))
        if dict(old.graphs).keys() != dict(new.graphs).keys():
            yield Edit("subgraph")

    def _operand(self, side: Side, item: int, slot: int) -> tuple[Any, Tensor | None]:
        if item < len(side.nodes) and slot >= len(side.nodes[item].inputs):
            return None, None
        operand = side.operands[item][slot]
        return side.origin(*operand), side.flow.stored(*operand)

    def operand_edits(self, item: int, slot: int, name: str) -> Iterator[Edit]:
        """A node that was put in or taken out is the change; its reader is not a second one."""
        before, after = self.sides
        old, old_tensor = self._operand(before, item, slot)
        new, new_tensor = self._operand(after, self.partners[item], slot)
        if old and new and (self.partners.get(old[0]), old[1]) == new:
            return
        is_removed = old and old[0] < len(before.nodes) and old[0] not in self.partners
        is_added = new and new[0] < len(after.nodes) and new[0] not in self._paired
        if old_tensor and new_tensor:
            if not same_value(old_tensor, new_tensor):
                yield Edit("constant", name, old_tensor, new_tensor)
            elif (old or new) and not (is_removed or is_added):
                yield Edit("wiring", name)
        elif not (old or old_tensor) or not (new or new_tensor):
            if old or new or old_tensor or new_tensor:
                states = (old_tensor or (old and COMPUTED), new_tensor or (new and COMPUTED))
                yield Edit("wiring" if old or new else "constant", name, *states)
        elif not (is_removed or is_added):
            yield Edit("wiring", name)
        else:
            yield from self._edits_behind(
                name,
                _roots(before, self.partners, old, old_tensor),
                _roots(after, self._paired, new, new_tensor),
            )

    def _edits_behind(self, name: str, old: _Roots, new: _Roots) -> Iterator[Edit]:
        """Such nodes excuse their reader only if they start from what it read before."""
        if old.origins and new.origins:
            if new.origins.isdisjoint(
                (self.partners[item], output) for item, output in old.origins
            ):
                yield Edit("wiring", name)
        elif old.origins or new.origins:
            if (new if old.origins else old).tensors:  # a constant on one side only
                was, now = (COMPUTED if roots.origins else CONSTANT for roots in (old, new))
                yield Edit("wiring", name, was, now)
        elif old.tensors and new.tensors:
            before, after = (max(roots.tensors, key=lambda t: t.size) for roots in (old, new))
            is_kept = any(same_value(before, other) for other in new.tensors)
            if not (is_kept or any(same_value(other, after) for other in old.tensors)):
                yield Edit("constant", name, before, after)
