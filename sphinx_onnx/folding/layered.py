"""A part in layers: each unit becomes one node, at the position of one of its own."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.analysis.scopes import Path, common_prefix
from sphinx_onnx.folding.blocks import Block, Wiring, nodes_of
from sphinx_onnx.folding.cycles import tangles
from sphinx_onnx.folding.gathering import gather_units
from sphinx_onnx.folding.units import Unit
from sphinx_onnx.layers.net import Layer, Trait
from sphinx_onnx.model.graph import Node
from sphinx_onnx.model.walks import indices, reach
from sphinx_onnx.operators import table
from sphinx_onnx.options import Options
from sphinx_onnx.selection.parameters import Parameters
from sphinx_onnx.selection.part import SMALL_GRAPH, Link, Part, is_large, sources_of

_FEWEST_UNITS = 6  # a larger model in fewer boxes says too little, so its layers open
_VACANT = Node("", (), ())


@dataclasses.dataclass(frozen=True, eq=False)
class Layered:
    """A part, with the unit that each node stands for. With no `units`, nodes are operators."""

    part: Part
    units: Mapping[int, Unit] = dataclasses.field(default_factory=dict)

    @functools.cached_property
    def wiring(self) -> Wiring:
        return Wiring(self.part)

    @functools.cached_property
    def parameters(self) -> Parameters:
        return Parameters(self.part)

    @functools.cached_property
    def has_maps(self) -> bool:
        """Tell whether anything in it has channels or a resolution to tell of."""
        layers = (layer for unit in self.units.values() for layer in unit.layers)
        is_windowed = (x.has(Trait.SPATIAL) or x.has(Trait.POOL) for x in layers)
        return bool(self.wiring.resolutions) or any(is_windowed)

    @functools.cached_property
    def around_weights(self) -> tuple[set[int], set[int]]:
        """Return the nodes that follow a layer or an operator with weights, and those before one.

        Either set has those themselves.
        """
        wiring, nodes = self.wiring, self.part.flow.nodes
        weighted = [
            index
            for index in self.part.shown
            if (index in self.units and self.units[index].has_weights)
            or (not table.only_moves(nodes[index]) and self.parameters.of([index]).parameters)
        ]
        return reach(weighted, wiring.after.__getitem__), reach(weighted, wiring.before.__getitem__)


def shows_layers(part: Part, options: Options) -> bool:
    """Tell whether a part is to be shown by its layers, and not by its operators."""
    if options.layers != "auto":
        return options.layers == "yes"
    if options.arrange in ("scales", "towers"):
        return True
    nodes = (inner for index in part.chosen for inner in part.flow.nodes[index].with_inner())
    return not options.asks_about_operators and is_large(nodes)


def in_layers(part: Part, least: int = _FEWEST_UNITS) -> Layered:
    """Return the part with one node for each unit, or as it is if that cannot be done.

    Unless the part is small, its largest layers are opened until there are `least` units,
    or one of them stays closed.
    """
    if part.flow.cyclic or part.flow.redefined:
        return Layered(part)
    units = _enough_units(Wiring(part), least)
    layered = _contracted(part, units) or _contracted(part, _untangled(units, Wiring(part)))
    return layered or Layered(part)


def _enough_units(wiring: Wiring, least: int) -> list[Unit]:
    opened: set[Layer] = set()
    while len(units := gather_units(wiring, opened)) < least:
        layers = [layer for unit in units for layer in unit.layers if len(layer.parts) > 1]
        says_enough = any(layer.has(Trait.UNOPENED) for layer in layers)
        if says_enough or len(wiring.part.shown) <= SMALL_GRAPH or not layers:
            break
        opened.add(max(layers, key=lambda layer: len(layer.nodes)))
    return units


def _untangled(units: Sequence[Unit], wiring: Wiring) -> list[Unit]:
    """Return the units without those on a cycle, as a shared node or a link of shapes can make.

    Attention that is the only heavy block on its cycle takes in the rest instead, such as a bias
    that is worked out from its own shapes.
    """
    taken = {node for unit in units for node in unit.nodes}
    by_block = {Block("op", [*unit.nodes]): unit for unit in units}
    rest = [Block("op", [node]) for node in wiring.part.shown if node not in taken]
    kept = []
    for group in tangles([*by_block, *rest], wiring):
        heavy = [b for b in group if wiring.is_heavy(b.nodes)]
        unit = by_block.get((heavy or group)[0])
        if unit and (len(group) == 1 or (len(heavy) == 1 and unit.is_only(Trait.ATTENTION))):
            kept.append(dataclasses.replace(unit, nodes=tuple(wiring.in_order(nodes_of(group)))))
    return kept


def _anchor(unit: Unit, nodes: Sequence[Node]) -> int:
    """Return the node that stands for a unit: its operator, first heavy node or last node."""
    if len(unit.nodes) == 1:
        return unit.nodes[0]
    if unit.is_operator:
        return unit.steps[0].nodes[0]
    return next((node for node in unit.nodes if table.is_heavy(nodes[node])), unit.nodes[-1])


def _contracted(part: Part, gathered: Sequence[Unit]) -> Layered | None:
    """Return the part with each unit contracted to one node, or None if that makes a cycle."""
    units = {_anchor(unit, part.flow.nodes): unit for unit in gathered}
    nodes, links, paths, outputs, makers = _Contractor(part, units).contracted()
    flow = Flow(dataclasses.replace(part.graph, nodes=nodes), part.flow.outer)
    flow.cyclic = flow.redefined = ""
    if not flow.order_by(sources_of(links)):
        return None
    flow.maker |= makers
    layered = dataclasses.replace(
        part,
        flow=flow,
        scopes=part.scopes._replace(paths=paths),
        shown=[index for index in flow.order if index in links],
        links=links,
        outputs=outputs,
        groups={**part.groups, **{at: unit.groups for at, unit in units.items() if part.groups}},
        base=part,
        members={anchor: unit.nodes for anchor, unit in units.items()},
    )
    return Layered(layered, {at: unit for at, unit in units.items() if not unit.is_operator})


class _Contracted(NamedTuple):
    nodes: tuple[Node, ...]
    links: dict[int, tuple[Link, ...]]
    paths: list[Path]
    outputs: dict[str, list[Link]]
    makers: dict[str, int]


class _Contractor:
    """Rewrites nodes and links, so that each unit is one node at the position of its anchor."""

    def __init__(self, part: Part, units: Mapping[int, Unit]) -> None:
        self._part, self._units, self._old = part, units, part.flow.nodes
        self._owner = owner = list(indices(len(self._old)))
        for anchor, unit in units.items():
            for node in unit.nodes:
                owner[node] = anchor
        # Each value is defined once, so its name is enough to know it by.
        self._leaving = {k.value for ends in part.outputs.values() for k in ends} | {
            link.value
            for index, links in part.links.items()
            for link in links
            if link.source is not None and owner[link.source] != owner[index]
        }
        self._names: dict[str, str] = {}  # a tensor has one, however it is cast or quantised
        self._exported = {
            anchor: self._name_results(anchor, unit) for anchor, unit in units.items()
        }

    def _name_results(self, anchor: int, unit: Unit) -> tuple[str, ...]:
        """Return the tensors that leave a unit, the last to be made first, and note other names."""
        old, values = self._old, self._part.net.values
        made = [x for node in unit.nodes[::-1] for x in old[node].outputs if x in self._leaving]
        own = old[anchor].outputs if unit.is_operator else ()
        if len(own) + len(made) > 1:
            first: dict[object, str] = {}
            for name in (*own, *made):
                self._names[name] = first.setdefault(values.get(name, name), name)
            made = list(dict.fromkeys(map(self._names.__getitem__, made)))
        return old[anchor].outputs if old[anchor].outputs == tuple(made) else tuple(made)

    def contracted(self) -> _Contracted:
        part, owner = self._part, self._owner
        nodes, links, paths = list(self._old), {}, list(part.scopes.paths)
        has_paths = any(paths)
        for index in part.shown:
            node, unit = nodes[index], self._units.get(index)
            if owner[index] != index:
                nodes[index] = _VACANT
            elif unit and not unit.is_operator:
                links[index] = self._unit_links(index, unit)
                inputs = tuple([link.value for link in links[index]])
                nodes[index] = Node(
                    node.op,
                    node.inputs if inputs == node.inputs else inputs,
                    self._exported[index],
                    node.domain,
                    slots=_no_slots(len(inputs)),
                    opset=node.opset,
                )
                paths[index] = self._path(unit) if has_paths else ()
            else:
                links[index] = self._own_links(index)
                renamed = {link.slot: link.value for link in links[index] if not link.via}
                inputs = tuple([renamed.get(slot, name) for slot, name in enumerate(node.inputs)])
                if inputs != node.inputs:
                    nodes[index] = dataclasses.replace(node, inputs=inputs)
        outputs = {name: list(map(self._moved, ends)) for name, ends in part.outputs.items()}
        makers = {name: owner[maker] for name, maker in part.flow.maker.items()}
        return _Contracted(tuple(nodes), links, paths, outputs, makers)

    def _path(self, unit: Unit) -> Path:
        heavy = [member for member in unit.nodes if table.is_heavy(self._old[member])]
        main = heavy or [n for step in unit.main_steps for n in step.nodes] or unit.nodes
        return common_prefix(self._part.scopes.paths[member] for member in main)

    def _moved(self, link: Link) -> Link:
        """Return a link as it is in the contracted part."""
        source, value, slot, via = link
        if source is None:
            return link
        moved = self._owner[source], self._names.get(value, value)
        return link if moved == (source, value) else Link(*moved, slot, via)

    def _own_links(self, index: int) -> tuple[Link, ...]:
        """Return an operator's links, traced back through the casts that share its box."""
        found = []
        waiting = list(self._part.links[index])
        for link in waiting:
            source = link.source
            if source is not None and source != index and self._owner[source] == index:
                waiting += (each._replace(slot=link.slot) for each in self._part.links[source])
            else:
                found.append(self._moved(link))
        return tuple(sorted(dict.fromkeys(found), key=lambda link: link.slot))

    def _unit_links(self, anchor: int, unit: Unit) -> tuple[Link, ...]:
        """Return a unit's distinct links with new slots, in an order that equal units share."""
        part, owner = self._part, self._owner
        links = [
            self._moved(link)
            for member in unit.nodes
            for link in part.links[member]
            if link.source is None or owner[link.source] != anchor
        ]
        if len(links) > 1:
            links = _main_first(links, unit, part)
        found = tuple([k if k.slot == n else Link(*k[:2], n, k.via) for n, k in enumerate(links)])
        return part.links[anchor] if found == part.links[anchor] else found


@functools.lru_cache(maxsize=16)
def _no_slots(count: int) -> tuple[str, ...]:
    return ("",) * count


def _main_first(links: Sequence[Link], unit: Unit, part: Part) -> list[Link]:
    """Return the distinct links: learned values first and, for a sum, the latest of those."""
    distinct = {link[:2]: link for link in sorted(links, key=lambda k: not k.via)}
    is_sum = bool(unit.residual) or (bool(unit.steps) and not unit.layers)
    values, position = part.net.values, part.flow.position

    def rank(link: Link) -> tuple[bool, int]:
        is_learned = link.value in values and values[link.value].is_learned
        latest = -1 if link.source is None else position[link.source]
        return not is_learned, -latest if is_sum else 0

    return sorted(distinct.values(), key=rank)
