"""A part in layers: each unit becomes one node, at the position of one of its own."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.analysis.scopes import common_prefix
from sphinx_onnx.folding.blocks import Block, Wiring, nodes_of
from sphinx_onnx.folding.cycles import tangles
from sphinx_onnx.folding.units import Unit, gather_units
from sphinx_onnx.layers.net import Layer, Trait
from sphinx_onnx.model.graph import Node
from sphinx_onnx.model.walks import reach
from sphinx_onnx.operators import table
from sphinx_onnx.operators.layout import is_constant
from sphinx_onnx.options import Options
from sphinx_onnx.selection.parameters import Parameters
from sphinx_onnx.selection.part import SMALL_GRAPH, Link, Part, sources_of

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
    return not options.asks_about_operators and sum(not is_constant(n) for n in nodes) > SMALL_GRAPH


def in_layers(part: Part, least: int = _FEWEST_UNITS) -> Layered:
    """Return the part with one node for each unit, or as it is if that cannot be done.

    Unless the part is small, its largest layers are opened until there are `least` units,
    or one of them stays closed.
    """
    if part.flow.cyclic or part.flow.redefined:
        return Layered(part)
    wiring = Wiring(part)
    opened: set[Layer] = set()
    while True:
        units = gather_units(wiring, opened)
        layers = [layer for unit in units for layer in unit.layers if len(layer.parts) > 1]
        says_enough = len(units) >= least or any(layer.has(Trait.UNOPENED) for layer in layers)
        if says_enough or len(part.shown) <= SMALL_GRAPH or not layers:
            break
        opened.add(max(layers, key=lambda layer: len(layer.nodes)))
    return _contracted(part, units) or _contracted(part, _untangled(units, wiring)) or Layered(part)


def _untangled(units: Sequence[Unit], wiring: Wiring) -> list[Unit]:
    """Return the units without those on a cycle, as a shared node or a link of shapes can make.

    Attention that is the only heavy block on its cycle takes in the rest instead, such as a bias
    that is worked out from its own shapes.
    """
    taken = {node for unit in units for node in unit.nodes}
    by_block = {Block("op", unit.nodes): unit for unit in units}
    rest = [Block("op", [node]) for node in wiring.part.shown if node not in taken]
    kept = []
    for group in tangles([*by_block, *rest], wiring):
        heavy = [b for b in group if wiring.is_heavy(b.nodes)]
        unit = by_block.get((heavy or group)[0])
        if unit and (len(group) == 1 or (len(heavy) == 1 and unit.is_only(Trait.ATTENTION))):
            kept.append(dataclasses.replace(unit, nodes=wiring.in_order(nodes_of(group))))
    return kept


def _anchor(unit: Unit, nodes: Sequence[Node]) -> int:
    """Return the node that stands for a unit: its operator, first heavy node or last node."""
    if unit.is_operator:
        return unit.steps[0].nodes[0]
    return next((node for node in unit.nodes if table.is_heavy(nodes[node])), unit.nodes[-1])


def _exported(part: Part, owner: Mapping[int, int]) -> dict[int, dict[str, None]]:
    """Return the values that leave each unit, by its anchor, the last to be made first."""
    leaving = [link for links in part.outputs.values() for link in links]
    for index, links in part.links.items():
        leaving += (k for k in links if k.source is not None and owner[k.source] != owner[index])
    made = {link[:2] for link in leaving}
    found: dict[int, dict[str, None]] = {}
    for source in reversed(part.shown):
        for name in part.flow.nodes[source].outputs:
            if (source, name) in made:
                found.setdefault(owner[source], {})[name] = None
    return found


def _contracted(part: Part, gathered: Sequence[Unit]) -> Layered | None:
    """Return the part with each unit contracted to one node, or None if that makes a cycle."""
    old = part.flow.nodes
    units = {_anchor(unit, old): unit for unit in gathered}
    owner = {node: node for node in part.shown}
    owner |= {node: anchor for anchor, unit in units.items() for node in unit.nodes}
    exported = _exported(part, owner)
    # A tensor has one name, however it is cast or quantised on its way.
    names: dict[str, str] = {}
    for anchor, unit in units.items():
        first: dict[object, str] = {}
        for name in (*(old[anchor].outputs if unit.is_operator else ()), *exported.get(anchor, ())):
            names[name] = first.setdefault(part.net.values.get(name, name), name)

    def moved(link: Link) -> Link:
        """Return a link as it is in the contracted part."""
        if link.source is None:
            return link
        return link._replace(source=owner[link.source], value=names.get(link.value, link.value))

    nodes, links, paths = list(old), {}, list(part.scopes.paths)
    for index in part.shown:
        node = old[index]
        if owner[index] != index:
            nodes[index] = _VACANT
        elif index in units and not units[index].is_operator:
            unit = units[index]
            read = (moved(link) for member in unit.nodes for link in part.links[member])
            links[index] = _inputs([link for link in read if link.source != index], unit, part)
            inputs = tuple(link.value for link in links[index])
            outputs = tuple(dict.fromkeys(names[name] for name in exported.get(index, ())))
            slots = ("",) * len(inputs)
            nodes[index] = Node(
                node.op, inputs, outputs, node.domain, slots=slots, opset=node.opset
            )
            heavy = [member for member in unit.nodes if table.is_heavy(old[member])]
            main = heavy or [n for s in unit.main_steps for n in s.nodes] or unit.nodes
            paths[index] = common_prefix(part.scopes.paths[member] for member in main)
        else:
            links[index] = _own_inputs(part, index, owner, moved)
            renamed = {link.slot: link.value for link in links[index] if not link.via}
            inputs = tuple(renamed.get(slot, name) for slot, name in enumerate(node.inputs))
            nodes[index] = dataclasses.replace(node, inputs=inputs)
    flow = Flow(dataclasses.replace(part.graph, nodes=tuple(nodes)), part.flow.outer)
    flow.cyclic = flow.redefined = ""
    if not flow.order_by(sources_of(links)):
        return None
    flow.maker |= {name: owner.get(maker, maker) for name, maker in part.flow.maker.items()}
    layered = dataclasses.replace(
        part,
        flow=flow,
        scopes=dataclasses.replace(part.scopes, paths=paths),
        shown=[index for index in flow.order if index in links],
        links=links,
        outputs={name: list(map(moved, ends)) for name, ends in part.outputs.items()},
        groups={**part.groups, **{at: unit.groups for at, unit in units.items() if part.groups}},
        base=part,
        members={anchor: unit.nodes for anchor, unit in units.items()},
    )
    return Layered(layered, {at: unit for at, unit in units.items() if not unit.is_operator})


def _own_inputs(
    part: Part, index: int, owner: Mapping[int, int], moved: Callable[[Link], Link]
) -> list[Link]:
    """Return an operator's links, traced back through the casts that share its box."""
    found = []
    waiting = list(part.links[index])
    for link in waiting:
        if link.source is not None and link.source != index and owner[link.source] == index:
            waiting += (each._replace(slot=link.slot) for each in part.links[link.source])
        else:
            found.append(moved(link))
    return sorted(dict.fromkeys(found), key=lambda link: link.slot)


def _inputs(links: Sequence[Link], unit: Unit, part: Part) -> list[Link]:
    """Return a unit's distinct links with new slots: the main input first, equal units alike."""
    distinct = list({link[:2]: link for link in sorted(links, key=lambda k: not k.via)}.values())
    is_sum = bool(unit.residual) or (bool(unit.steps) and not unit.layers)

    def rank(link: Link) -> tuple[bool, int]:
        is_learned = link.value in part.net.values and part.net.values[link.value].is_learned
        latest = -1 if link.source is None else part.flow.position[link.source]
        return not is_learned, -latest if is_sum else 0

    return [link._replace(slot=slot) for slot, link in enumerate(sorted(distinct, key=rank))]
