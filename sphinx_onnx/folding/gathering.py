"""Gather the nodes of a part into units."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set

from sphinx_onnx.analysis.flow import components
from sphinx_onnx.folding.blocks import Wiring
from sphinx_onnx.folding.units import Unit
from sphinx_onnx.layers.cuts import is_share_of_product
from sphinx_onnx.layers.net import Layer, Step, Trait, by_end
from sphinx_onnx.layers.walks import REARRANGING, downstream
from sphinx_onnx.operators import table

_SCALING = ("Add", "Sub", "Mul", "Div")
_GLUE = REARRANGING | {"Expand", "Pad"}


def _is_scaling(step: Step) -> bool:
    """Tell whether a step scales or shifts its data by a weight, at most one number a channel."""
    if step.op not in _SCALING or len(step.data) != 1 or len(step.inputs) != 2:
        return False
    is_reciprocal = step.op == "Div" and not step.input(0).is_data
    weight = step.other(step.data[0])
    is_per_channel = weight.is_weight and sum(size != 1 for size in weight.shape or ()) <= 1
    return is_per_channel and not is_reciprocal


def _is_trivial(step: Step) -> bool:
    """Tell whether a step only shapes a tensor, or takes one of the results of a product."""
    if len(step.data) != 1 or step.op not in (*_GLUE, "Gather", "Slice"):
        return False
    source = step.input(0)
    if step.op == "Gather":
        axis = step.setting("axis", 0)
        return step.input(1).scalar is not None and type(axis) is int and source.size(axis) == 1
    return step.op != "Slice" or is_share_of_product(step)


class _Gatherer:
    """Starts with a unit for each step, and merges them. `owner` maps each node to its unit."""

    def __init__(self, wiring: Wiring, opened: Set[Layer]) -> None:
        self.wiring, self.part, self.opened = wiring, wiring.part, opened
        self.owner: dict[int, Unit] = {}
        self.apart = self.part.expanded | self.part.apart  # nodes that join no other's box
        for step in sorted(self._drawn_steps(self.part.net.steps), key=by_end):
            unit = Unit((step,), step.nodes)
            if not self.owner.keys().isdisjoint(step.nodes):
                unit = self._fused(step)
            for node in unit.nodes:
                self.owner[node] = unit
        for layer in self.part.net.spanning:
            if unit_of_sum := self.owner.get(layer.parts[-1].nodes[0]):
                unit_of_sum.residual = layer

    def _drawn_steps(self, steps: Iterable[Step]) -> Iterator[Step]:
        """Yield the shown steps. A layer that cannot be one box is replaced by its parts.

        That is one in `opened`, or one whose nodes the options do not treat alike.
        """
        part = self.part
        for step in steps:
            is_shown = all(map(part.links.__contains__, step.nodes))
            is_alike = part.expanded.isdisjoint(step.nodes)
            if part.marked or part.groups:
                is_alike &= len({(n in part.marked, part.groups.get(n)) for n in step.nodes}) == 1
            if step.layer and not (is_shown and is_alike and step.layer not in self.opened):
                yield from self._drawn_steps(step.layer.parts)
            elif is_shown:
                yield step

    def _fused(self, step: Step) -> Unit:
        """Return the unit of a step that shares a fused node with earlier steps."""
        unit = Unit((step,))
        for node in step.nodes:
            if (other := self.owner.get(node)) is None:
                self._add_node(unit, node)
            elif other is not unit:
                unit = self._merge(other, unit)
        return unit

    def _add_node(self, unit: Unit, node: int) -> None:
        unit.nodes += (node,)
        self.owner[node] = unit

    def _merge(self, unit: Unit, other: Unit) -> Unit:
        """Move all of `other` into `unit`, and return `unit`."""
        unit.steps += other.steps
        unit.factors += other.factors
        unit.glue += other.glue
        unit.residual = unit.residual or other.residual
        unit.nodes += other.nodes
        for node in other.nodes:
            self.owner[node] = unit
        return unit

    def _may_share(self, unit: Unit, node: int) -> bool:
        """Tell whether the options allow a node into a unit's box."""
        pair = node, unit.nodes[0]
        return self.apart.isdisjoint(pair) and len({n in self.part.marked for n in pair}) == 1

    def _may_merge(self, unit: Unit, other: Unit) -> bool:
        """Tell whether the options, groups included, allow two units in one box."""
        groups, node = self.part.groups, other.nodes[0]
        return groups.get(unit.nodes[0]) == groups.get(node) and self._may_share(unit, node)

    def _neighbours(
        self, nodes: Iterable[int], side: Mapping[int, Sequence[int]]
    ) -> set[Unit | None]:
        """Return the units that feed or read some nodes, by `side`. None is a node in no unit."""
        inside = set(nodes)
        return {self.owner.get(n) for node in inside for n in side[node] if n not in inside}

    def _only_follower(self, unit: Unit) -> Unit | None:
        """Return the only unit that reads this one, unless this one makes an output."""
        readers = self._neighbours(unit.nodes, self.wiring.after)
        is_final = not self.wiring.final.isdisjoint(unit.nodes)
        return readers.pop() if len(readers) == 1 and not is_final else None

    def _is_fed(self, unit: Unit) -> bool:
        """Tell whether a unit reads a value from outside the part."""
        return None in [k.source for node in unit.nodes for k in self.wiring.links[node]]

    def attach_conversions(self) -> None:
        """Put each data node that is in no step, such as a cast, into the unit that feeds it.

        Failing that, it joins the unit that reads it. A dynamic quantiser tries the reader first.
        """
        part, before, after = self.part, self.wiring.before, self.wiring.after
        loose = [n for n in part.shown if n not in self.owner and n in part.roles.data]
        loose = [n for n in loose if n not in part.net.typed_constants]
        fixed = [
            n for n in loose if table.plain_name(part.flow.nodes[n]) != "DynamicQuantizeLinear"
        ]
        for nodes, side in (fixed, before), (loose[::-1], after), (loose, before):
            for node in (node for node in nodes if node not in self.owner):
                if self._reads_more(node):
                    self._attach_to_layer(node)
                    continue
                near = self._neighbours([node], side)
                near -= {None} if side is before else set()
                if len(near) == 1 and (unit := near.pop()) and self._may_share(unit, node):
                    self._add_node(self._mask_apart(unit, node) or unit, node)

    def _reads_more(self, node: int) -> bool:
        """Tell whether a node that hands one value on has edges for others too.

        An operator's box has no place for those.
        """
        own, links = self.part.flow.nodes[node], self.wiring.links[node]
        is_typed = (link.source in self.part.net.typed_constants for link in links)
        may_have = own.graphs or table.plain_name(own) == "CastLike" or any(is_typed)
        return bool(may_have) and len(links) > 1

    def _attach_to_layer(self, node: int) -> None:
        """Put it into the layer that feeds it, if that makes or reads all its data anyway."""
        typed = self.part.net.typed_constants
        links = [link for link in self.wiring.links[node] if link.source not in typed]
        units = [None if link.source is None else self.owner.get(link.source) for link in links]
        if units and (unit := units[0]) and not unit.is_operator and self._may_share(unit, node):
            read = {link.value for inner in unit.nodes for link in self.wiring.links[inner]}
            if all(maker is unit or link.value in read for maker, link in zip(units, links)):
                self._add_node(unit, node)

    def attach_constants(self) -> None:
        """Put each constant that is cast to the type of data into the unit that reads it."""
        for node in filter(self.part.net.typed_constants.__contains__, reversed(self.part.shown)):
            near = self._neighbours([node], self.wiring.after)
            if len(near) == 1 and (unit := near.pop()) and self._may_share(unit, node):
                self._add_node(unit, node)

    def release_constants(self) -> None:
        """Take them out of plain operators again, where they would read as the data itself."""
        for node in self.part.net.typed_constants:
            if (unit := self.owner.get(node)) and unit.is_operator:
                unit.nodes = tuple(other for other in unit.nodes if other != node)
                del self.owner[node]

    def _mask_apart(self, unit: Unit, node: int) -> Unit | None:
        """Split a fused unit's mask step into a unit of its own, if `node` reads the same data."""
        reads = {link.value for link in self.wiring.links[node]}
        for step in unit.steps if len(unit.steps) > 1 else ():
            if step.has(Trait.MASK) and reads == {value.name for value in step.data}:
                unit.steps = tuple(other for other in unit.steps if other is not step)
                return Unit((step,))
        return None

    def _units(self) -> list[Unit]:
        return list(filter(None, dict.fromkeys(map(self.owner.get, self.part.shown))))

    def attach_followers(self) -> None:
        """Merge each norm, activation, scaling or reshape into the layer that it finishes."""
        for unit in filter(_may_finish, self._units()):
            near = self._neighbours(unit.nodes, self.wiring.before)
            if not near or None in near:
                continue
            sources = sorted(filter(None, near), key=lambda source: source.steps[0].last)
            if not _finishes(unit, sources) or self._is_fed(unit):
                continue
            if all(self._only_follower(s) is unit and self._may_merge(s, unit) for s in sources):
                first = functools.reduce(self._merge, sources)
                if unit.is_operator:
                    if _is_scaling(step := unit.steps[0]):
                        first.factors += ((step.op, step.other(step.data[0]).scalar),)
                    unit.steps, unit.glue = (), (*unit.glue, step)
                self._merge(first, unit)

    def attach_reshapes(self) -> None:
        """Merge each reshape or padding that is still alone into the layer that reads it."""
        for unit in reversed(self._units()):
            is_glue = unit.is_operator and _is_trivial(unit.steps[0])
            reader = self._only_follower(unit) if is_glue else None
            if reader and not reader.is_operator and self._may_merge(reader, unit):
                unit.steps, unit.glue = (), unit.glue + unit.steps
                self._merge(reader, unit)

    def merge_rearrangements(self) -> None:
        """Merge connected operators that only move the elements of one tensor."""
        moving = {
            unit: None
            for unit in self._units()
            if unit.is_operator
            and table.category(unit.steps[0].node) == "layout"
            and unit.steps[0].op not in ("Cast", "OneHot", "ZipMap")
            and unit.steps[0].setting("reduction", "none") == "none"
            and self.apart.isdisjoint(unit.nodes)
            and self.part.marked.isdisjoint(unit.nodes)
        }

        def near(unit: Unit) -> list[Unit]:
            sides = self.wiring.before, self.wiring.after
            found = (u for side in sides for u in self._neighbours(unit.nodes, side) if u)
            return [other for other in found if other in moving and self._may_merge(unit, other)]

        for group in list(components(moving, near)):
            steps = [unit.steps[0] for unit in group]
            made = {value for step in steps for value in step.outputs}
            if len(group) > 1 and len({v for step in steps for v in step.data} - made) == 1:
                whole = functools.reduce(self._merge, group)
                whole.glue += tuple(steps)
                whole.steps, whole.moves = (), tuple(sorted(step.op for step in steps))


def _are_rows(unit: Unit) -> bool:
    return unit.steps[0].has(Trait.LOOKUP) and not unit.has(Trait.NORM)


def _may_finish(unit: Unit) -> bool:
    """Tell whether a unit is of a kind that `_finishes` takes, whatever comes before it."""
    if len(unit.steps) != 1:
        return False
    step = unit.steps[0]
    if step.layer:
        return step.layer.has(Trait.ACTIVATION) or step.layer.has(Trait.NORM)
    return step.op in REARRANGING or step.op in _SCALING


def _finishes(unit: Unit, sources: list[Unit]) -> bool:
    """Tell whether a unit belongs in the box of its sources, as a convolution's activation does."""
    step, source = unit.steps[0], sources[0]
    if (step.op == "Add" or step.has(Trait.NORM)) and all(map(_are_rows, sources)):
        return True
    if len(sources) > 1 or source.is_operator or len(step.data) != 1:
        return False
    first, last = source.steps[0], source.steps[-1]
    if step.has(Trait.NORM):
        return last.has(Trait.PRODUCT if step.has(Trait.NORM, "batch") else Trait.CONVOLUTION)
    if step.has(Trait.ACTIVATION):
        return all(end.has(Trait.PRODUCT) or end.has(Trait.NORM) for end in (first, last))
    if source.residual and step.op in REARRANGING:  # or a stage's last block would differ
        reader = downstream(step.output)[0].only_reader
        return not (reader and reader.has(Trait.NORM))
    return step.op in REARRANGING or _is_scaling(step)


def gather_units(wiring: Wiring, opened: Set[Layer]) -> list[Unit]:
    """Return the units of a part. A node may be in none. `opened` layers give their parts."""
    gatherer = _Gatherer(wiring, opened)
    gatherer.attach_conversions()
    gatherer.attach_constants()
    gatherer.attach_followers()
    gatherer.attach_reshapes()
    gatherer.merge_rearrangements()
    gatherer.release_constants()
    units = list(dict.fromkeys(gatherer.owner.values()))
    for unit in units:
        unit.groups = wiring.part.groups.get(unit.nodes[0], ())
        unit.has_weights = any(step.layer.kind.has_weights for step in unit.steps if step.layer)
        if len(unit.nodes) > 1:
            unit.nodes = tuple(wiring.in_order(unit.nodes))
    return units
