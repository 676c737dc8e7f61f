"""What differs between two paired nodes."""

import itertools
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from sphinx_onnx.diff.settings import TARGETS, are_same_axes, has_same_target, in_effect, is_implied
from sphinx_onnx.diff.sides import Side
from sphinx_onnx.folding.likeness import hashable
from sphinx_onnx.model.graph import Attribute, Node, Tensor
from sphinx_onnx.model.sketches import same_but_rounded
from sphinx_onnx.operators.layout import constant_value
from sphinx_onnx.operators.table import operator_of, plain_name
from sphinx_onnx.selection.parameters import could_be_weight

_FARTHEST = 32  # a longer stretch of new nodes says enough by itself
# The attributes of a fused or quantised operator that its layer's facts do not cover.
_BEYOND_FACTS = ("ceil_mode", "count_include_pad", "auto_pad", "axis", "direction", "activations")
COMPUTED, CONSTANT = "computed", "constant"  # what an operand is, where that has changed
NodeEdit = Literal["op", "attribute", "constant", "wiring", "outputs", "subgraph"]
ForestEdit = Literal["forest", "features", "trees"]
PortEdit = Literal["added port", "removed port", "renamed port", "moved port", "type", "source"]
DefaultEdit = Literal["added default", "removed default"]
ModelEdit = Literal["opset", "ir version", "function", "function default", "unused"]
Port = Literal["input", "output"]


class Edit(NamedTuple):
    """One difference in a node or a model. None stands for "absent"."""

    kind: NodeEdit | ForestEdit | PortEdit | DefaultEdit | ModelEdit
    name: str = ""
    old: Any = None
    new: Any = None
    port: Port = "input"  # where the edit is to one

    def reversed(self) -> "Edit":
        return self._replace(old=self.new, new=self.old)

    @property
    def is_of_tensors(self) -> bool:
        return isinstance(self.old, Tensor) and isinstance(self.new, Tensor)

    @property
    def is_of_floats(self) -> bool:
        return self.is_of_tensors and "float" in self.old.dtype and "float" in self.new.dtype

    @property
    def is_retyping(self) -> bool:
        """Tell whether a tensor has another type and, as far as we know, no other values."""
        old, new = self.old, self.new
        if not (self.is_of_tensors and "float" in old.dtype + new.dtype):
            return False
        is_converted = old.shape == new.shape and old.dtype != new.dtype
        return is_converted and same_but_rounded(old, new) is not False

    @property
    def is_retraining(self) -> bool:
        """Tell whether a weight has only other values."""
        old, new = self.old, self.new
        is_same_type = self.is_of_tensors and (old.type, old.precision) == (new.type, new.precision)
        return is_same_type and could_be_weight(new) and new.size > 1


def same_value(old: Any, new: Any) -> bool:
    """Tell whether two values are equal. Tensors with unknown values go by type and shape."""
    if isinstance(old, Tensor) and isinstance(new, Tensor):
        is_same_type = old.type == new.type and old.precision == new.precision
        return is_same_type and not (old.digest and new.digest and old.digest != new.digest)
    return bool(hashable(old) == hashable(new))


def attribute_edits(before: tuple[Attribute, ...], after: tuple[Attribute, ...]) -> Iterator[Edit]:
    """Yield an edit for each attribute that differs. One left out equals its default."""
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
    """Finds the edits between the nodes that `partners` pairs."""

    sides: tuple[Side, Side]
    partners: Mapping[int, int]  # items of the first side to those of the second

    def __post_init__(self) -> None:
        self._paired = set(self.partners.values())

    def node_edits(self) -> dict[int, list[Edit]]:
        """Return the edits of each paired node that has any, by its position in the first graph."""
        nodes = range(len(self.sides[0].nodes))
        return {a: edits for a in nodes if a in self.partners and (edits := list(self._edits(a)))}

    def _edits(self, index: int) -> Iterator[Edit]:
        old, new = self.sides[0].nodes[index], self.sides[1].nodes[self.partners[index]]
        before, after = (side.graph for side in self.sides)
        if (old.op, old.domain, old.function) != (new.op, new.domain, new.function):
            yield Edit("op", "", old, new)
            if plain_name(old) and plain_name(old) == plain_name(new):
                edits = attribute_edits(in_effect(old, before), in_effect(new, after))
                yield from (edit for edit in edits if edit.name in _BEYOND_FACTS)
            return
        if (was := constant_value(old)) and (now := constant_value(new)):
            if not (same_value(was, now) or self._keeps_targets(index)):
                yield Edit("constant", "value", was, now)
            return
        edits = iter(())
        if old.attributes or new.attributes or old.opset != new.opset:
            edits = attribute_edits(in_effect(old, before), in_effect(new, after))
        names = [a or b for a, b in itertools.zip_longest(new.slots, old.slots)]
        operands = [e for k, name in enumerate(names) for e in self.operand_edits(index, k, name)]
        if operands and operator_of(old).commutes and len(old.inputs) == len(new.inputs) == 2:
            crossed = [e for k in (0, 1) for e in self.operand_edits(index, k, names[k], 1 - k)]
            operands = min(
                operands, crossed, key=lambda x: (sum(e.kind == "wiring" for e in x), len(x))
            )
        if found := [*edits, *operands]:
            yield from self._with_effect(index, found)
        if _present(old) != _present(new):
            yield Edit("outputs", "", len(_present(old)), len(_present(new)))
        if dict(old.graphs).keys() != dict(new.graphs).keys():
            yield Edit("subgraph")

    def _keeps_targets(self, index: int) -> bool:
        """Tell whether a constant only gives reshapes their shape, which has stayed the same."""
        before, after = self.sides
        readers = [(w.other, self.partners.get(w.other, -1)) for w in before.readers[index]]
        return bool(readers) and all(
            a < len(before.nodes)
            and 0 <= b < len(after.nodes)
            and has_same_target(before.nodes[a], after.nodes[b], before.graph, after.graph)
            for a, b in readers
        )

    def _setting(self, side: int, index: int, name: str) -> object:
        """Return the value of a node's attribute or input `name`; `COMPUTED` if it is not constant.

        What old opsets have as an attribute, new ones often have as an input.
        """
        own = self.sides[side]
        node = own.nodes[index]
        given = dict(zip(node.slots, node.inputs)).get(name)
        if not given:
            stated = {each.name: each.value for each in in_effect(node, own.graph)}.get(name)
            return (stated,) if isinstance(stated, int | float) else stated
        tensor = own.flow.tensor_named(given)
        return (tensor and tensor.values) or own.graph.constants.get(given) or COMPUTED

    def _with_effect(self, index: int, edits: list[Edit]) -> Iterator[Edit]:
        """Leave out the edits that only write the same thing in another way."""
        places = index, self.partners[index]
        nodes = [side.nodes[place] for side, place in zip(self.sides, places)]
        graphs = [side.graph for side in self.sides]
        is_same_shape = has_same_target(nodes[0], nodes[1], graphs[0], graphs[1])
        for edit in edits:
            if is_same_shape and edit.name in TARGETS:
                continue
            old, new = (self._setting(side, places[side], edit.name) for side in (0, 1))
            is_moved = (edit.name in nodes[0].slots) != (edit.name in nodes[1].slots)
            if old is None or new is None:
                side = int(old is None)
                is_same = is_implied(nodes[side], graphs[side], edit.name, new or old)
            else:
                is_same = is_moved and old != COMPUTED and hashable(old) == hashable(new)
                if edit.kind != "wiring":
                    is_same |= are_same_axes(edit.name, old, new, nodes[1], graphs[1])
            if not is_same:
                yield edit

    def _operand(self, side: Side, item: int, slot: int) -> tuple[Any, Tensor | None]:
        """Return the origin of an operand and its stored tensor, each None if it has none."""
        if item < len(side.nodes) and slot >= len(side.nodes[item].inputs):
            return None, None
        operand = side.operands[item][slot]
        return side.origin(*operand), side.flow.stored(*operand)

    def operand_edits(
        self, item: int, slot: int, name: str, old_slot: int | None = None
    ) -> Iterator[Edit]:
        """Yield how a paired item's operand differs. `old_slot` is its place before, if another.

        A node that was put in or taken out is the change, so its reader is not a second one.
        """
        before, after = self.sides
        slots = slot if old_slot is None else old_slot, slot
        old, old_tensor = self._operand(before, item, slots[0])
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
        elif not self._has_same_numbers(item, slots):
            yield from self._edits_behind(
                name,
                _roots(before, self.partners, old, old_tensor),
                _roots(after, self._paired, new, new_tensor),
            )

    def _has_same_numbers(self, item: int, slots: tuple[int, int]) -> bool:
        """Tell whether an operand is one small constant, though one side works it out."""
        places = zip(self.sides, (item, self.partners[item]), slots)
        names = [(side.graph, side.operands[place][slot][1]) for side, place, slot in places]
        old, new = ((graph.constants.get(name), graph.types.get(name)) for graph, name in names)
        return old == new and all(isinstance(n, int | float) for n in old[0] or [None])

    def _edits_behind(self, name: str, old: _Roots, new: _Roots) -> Iterator[Edit]:
        """Yield an edit if an operand, traced back through unpaired nodes, has other roots."""
        if old.origins and new.origins:
            if not any((self.partners[item], k) in new.origins for item, k in old.origins):
                yield Edit("wiring", name)
        elif old.origins or new.origins:
            if (new if old.origins else old).tensors:  # a constant on one side only
                was, now = (COMPUTED if roots.origins else CONSTANT for roots in (old, new))
                yield Edit("wiring", name, was, now)
        elif old.tensors and new.tensors:
            before, after = (max(roots.tensors, key=lambda t: t.size) for roots in (old, new))
            is_kept = any(same_value(before, other) for other in new.tensors)
            is_kept |= any(same_value(other, after) for other in old.tensors)
            is_turned = len(before.shape) == 2 and before.shape == after.shape[::-1] != after.shape
            is_other = is_turned and same_but_rounded(before, after, is_turned) is False
            # In another shape, it is only one of the things that the operand was worked out from.
            if not is_kept and (is_other or before.shape == after.shape):
                yield Edit("constant", name, before, after)
