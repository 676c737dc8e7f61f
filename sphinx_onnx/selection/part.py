"""The part of a graph that the options choose, with its edges and its boundary."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.analysis.plumbing import Roles
from sphinx_onnx.analysis.scopes import Scopes
from sphinx_onnx.diagnostics import Error, Notice, Subtype, shorten, suggest
from sphinx_onnx.layers.net import Net
from sphinx_onnx.model.graph import Graph, Node, Tensor
from sphinx_onnx.model.walks import indices, reach
from sphinx_onnx.operators.layout import is_constant
from sphinx_onnx.options import Options
from sphinx_onnx.selection.analysed import Analysis, analyse
from sphinx_onnx.selection.annotations import Authored
from sphinx_onnx.selection.grouping import Nesting, nest
from sphinx_onnx.selection.selectors import NAMED

SMALL_GRAPH = 20  # nodes, constants aside
_MANY_ORIGINS = 64


class Link(NamedTuple):
    """A value on its way from a shown node, or from outside the part (`source` is None)."""

    source: int | None
    value: str
    slot: int  # position in the reader's `reads`
    via: Literal["", "hidden", "shape"] = ""  # it passes through nodes that are left out


def is_large(nodes: Iterable[Node]) -> bool:
    """Tell whether there are more of these than a small graph has."""
    working = itertools.filterfalse(is_constant, nodes)
    return any(itertools.islice(working, SMALL_GRAPH, None))


def sources_of(links: Mapping[int, Iterable[Link]]) -> dict[int, list[int]]:
    """Return the nodes that each node's links come from, one for each link that has a source."""
    return {i: [k.source for k in each if k.source is not None] for i, each in links.items()}


@dataclass(eq=False)
class Part:
    """The nodes of one graph that a view shows, with their links, inputs and outputs."""

    flow: Flow
    roles: Roles
    scopes: Scopes
    analysis: Analysis  # of the graph of operators
    chosen: set[int]  # with its plumbing
    authored: Authored
    groups: Mapping[int, Nesting] = field(default_factory=dict)  # of the nodes that are in any
    shown: list[int] = field(default_factory=list)  # in topological order
    links: dict[int, tuple[Link, ...]] = field(default_factory=dict)
    inputs: list[str] = field(default_factory=list)
    outputs: dict[str, list[Link]] = field(default_factory=dict)
    hidden: set[int] = field(default_factory=set)  # by the `hide` option
    plumbing: set[int] = field(default_factory=set)  # left out as such
    marked: set[int] = field(default_factory=set)
    expanded: set[int] = field(default_factory=set)
    apart: set[int] = field(default_factory=set)  # among layers, they share no box with others
    notices: list[Notice] = field(default_factory=list)
    conflicts: list[Notice] = field(default_factory=list)  # the notices about groups' shapes
    base: "Part | None" = None  # of operators, if a node of this one may stand for several
    members: Mapping[int, Sequence[int]] = field(default_factory=dict)  # of those nodes

    @property
    def net(self) -> Net:
        return self.analysis.net

    def spelt_out(self, nodes: Iterable[int]) -> list[int]:
        """Return the file's operators that these nodes stand for."""
        return [member for index in nodes for member in self.members.get(index, (index,))]

    def holders(self, operators: Iterable[int]) -> set[int]:
        """Return the shown nodes that stand for these operators of the file."""
        held = (self.owners.get(node, node) for node in operators)
        return {index for index in held if index in self.links}

    @functools.cached_property
    def owners(self) -> dict[int, int]:
        """Return the node that stands for each operator in `members`."""
        return {member: index for index, members in self.members.items() for member in members}

    @functools.cached_property
    def graph(self) -> Graph:
        return self.flow.graph

    @property
    def is_whole(self) -> bool:
        return len(self.chosen) == len(self.flow.nodes)


def choose_part(
    graph: Graph,
    options: Options,
    *,
    inline_constants: bool = True,
    outer: Mapping[str, Tensor | None] | None = None,
    keep: frozenset[int] = frozenset(),
    within: frozenset[int] | None = None,
) -> Part:
    """Apply the options to a graph, or to its nodes `within`. Raise if a selection is empty.

    `keep` names plumbing that must show, such as a node that a diff found changed. `outer` holds
    the constants that the graph is handed. With `inline_constants`, Constant nodes that others read
    are left out, unless the options show all plumbing.
    """
    analysis = analyse(graph, outer)
    flow = analysis.flow
    chosen = set(indices(len(graph.nodes)) if within is None else within)
    authored = Authored(analysis, options)
    part = Part(flow, analysis.roles, analysis.scopes, analysis, chosen, authored)
    part.notices += authored.notices
    _apply_selectors(part, options)
    asked_for = part.marked | keep
    part.plumbing = _plumbing(part, options.plumbing) - asked_for
    visible = part.chosen - part.plumbing - part.hidden
    if inline_constants and options.plumbing != "show":
        visible -= {i for i in visible if _is_plain_constant(flow, i) and flow.after[i]} - asked_for
    part.shown = [index for index in flow.order if index in visible]
    _connect(part, visible)
    if authored.groups:
        part.groups, part.conflicts = nest(authored.groups, sources_of(part.links), flow.nodes)
        part.notices += part.conflicts
    return part


def _is_plain_constant(flow: Flow, index: int) -> bool:
    """Tell whether a node is a constant with a value of its own, and no output of the graph."""
    node = flow.nodes[index]
    is_plain = is_constant(node) and not any(a.ref for a in node.attributes)
    return is_plain and flow.outputs.isdisjoint(node.outputs)


def _apply_selectors(part: Part, options: Options) -> None:
    """Narrow the part, and set its hidden, marked and expanded nodes, as the options say."""
    flow, selectors = part.flow, part.authored.deep

    def find(option: str, needed: bool, fields: tuple[str, ...] = NAMED) -> set[int]:
        """Return what an option matches, and note each miss. If `needed`, raise if all miss."""
        selector = getattr(options, option)
        found = selectors.select(selector, fields)
        errors = selectors.misses(option, selector, fields)
        if errors and needed and not found:
            raise next(iter(errors.values()))
        part.notices += (Notice("select", str(e), f"{option} {p}") for p, e in errors.items())
        return found

    def in_data(nodes: set[int]) -> set[int]:
        """Return the nodes that carry data, or all of them if none does."""
        return nodes & part.roles.data or nodes

    if options.scope:
        part.chosen &= find("scope", True, ("scope",))
    if options.start:
        part.chosen &= reach(find("start", True), flow.after.__getitem__)
    if options.end:
        part.chosen &= reach(find("end", True), flow.before.__getitem__)
    if options.around:
        part.marked = in_data(find("around", True) & part.chosen)
        walks_all = options.plumbing == "show" or not part.marked <= part.roles.data
        walkable = part.chosen if walks_all else part.roles.data
        above = reach(part.marked, lambda i: walkable.intersection(flow.before[i]), options.up)
        below = reach(part.marked, lambda i: walkable.intersection(flow.after[i]), options.down)
        part.chosen &= above | below
    if options.narrows and not part.chosen:
        message = "scope, start, end and around leave no node in common; widen one of them"
        raise Error(Subtype.SELECT, message)
    if find("hide", False):  # a match inside a subgraph must not hide the whole If
        part.hidden = part.authored.own.select(options.hide) & part.chosen
    part.marked |= in_data(find("highlight", False) & part.chosen)
    part.notices += _unknown_names(part.graph, options)
    part.expanded = find("expand", False, ("scope", "op", "node"))


def _unknown_names(graph: Graph, options: Options) -> Iterator[Notice]:
    """Yield a notice if no node has the metadata key, or any attribute, that the options name."""
    key = options.metadata_key
    if not key and isinstance(options.attributes, str):
        return
    listed = [inner for node in graph.nodes for inner in node.with_inner()]
    known = {name: None for node in listed for name in node.metadata}
    if key and key not in known:
        message = f"color-by: no node has the metadata '{shorten(key, 80)}'; {suggest(key, known)}"
        yield Notice("select", message, "color-by")
    known = {a.name.lower(): None for node in listed for a in node.attributes}
    wanted = () if isinstance(options.attributes, str) else options.attributes
    if wanted and not any(name.lower() in known for name in wanted):
        message = f"attributes: no node has '{shorten(wanted[0], 80)}'; {suggest(wanted[0], known)}"
        yield Notice("select", message, "attributes")


def _plumbing(part: Part, policy: str) -> set[int]:
    """Return the chosen nodes to leave out because they compute only constants and shapes."""
    flow = part.flow
    is_small = part.is_whole and not is_large(flow.nodes)
    if (
        policy == "show"
        or (policy == "auto" and is_small)
        or part.chosen.isdisjoint(part.roles.data)
    ):
        return set()
    return part.chosen - part.roles.data - {flow.maker.get(name) for name in flow.graph.outputs}


def _connect(part: Part, visible: set[int]) -> None:
    """Fill in the part's links, inputs and outputs. Links pass through hidden nodes."""
    flow = part.flow
    passed_on: dict[int, dict[tuple[int | None, str], None]] = {}  # what reaches a hidden node

    def origins(producer: int | None, name: str, slot: int) -> list[Link]:
        """Return the links that bring one operand; none for a constant or plumbing."""
        if producer is None:
            return [Link(None, name, slot)] if flow.is_fed(name) else []
        if producer in visible:
            return [Link(producer, name, slot)]
        if producer in part.hidden:
            return [Link(*origin, slot, "hidden") for origin in passed_on.get(producer, ())]
        outside = producer not in part.chosen and producer in part.roles.data
        return [Link(None, name, slot)] if outside else []

    for index in flow.order:
        if index in part.hidden:  # a long chain hands its list on, as copies would be quadratic
            alone = (p for p in flow.before[index] if flow.after[p] == (index,))
            long = (p for p in alone if len(passed_on.get(p, ())) > _MANY_ORIGINS)
            heir = next((p for p in long if flow.outputs.isdisjoint(flow.nodes[p].outputs)), -1)
            found = passed_on.pop(heir, {})
            found |= {k[:2]: None for each in flow.operands(index) for k in origins(*each, 0)}
            passed_on[index] = found
        elif index in visible:
            links: list[Link] = []
            for slot, (producer, name) in enumerate(flow.operands(index)):
                links += origins(producer, name, slot)
            part.links[index] = tuple(links)
    for name in flow.graph.outputs:
        if part.is_whole or flow.maker.get(name) in part.chosen:
            part.outputs[name] = origins(flow.maker.get(name), name, 0)
    for index in flow.order if not part.is_whole else ():
        if index not in part.chosen and index in part.roles.data:
            for producer, name in flow.operands(index):
                if producer in part.chosen and (links := origins(producer, name, 0)):
                    part.outputs[name] = links
    if part.plumbing:
        _link_through_shapes(part, visible)
    every = (link for links in (*part.links.values(), *part.outputs.values()) for link in links)
    read = dict.fromkeys(link.value for link in every if link.source is None)
    declared = [n for n in flow.graph.inputs if n in read or (part.is_whole and flow.is_fed(n))]
    part.inputs = list(dict.fromkeys([*declared, *read]))


def _link_through_shapes(part: Part, visible: set[int]) -> None:
    """Add a link through plumbing to each node or input that would otherwise have none."""
    flow = part.flow
    nearest: dict[int, Link] = {}  # one shown source for each plumbing node
    read = {link.value for ls in (*part.links.values(), *part.outputs.values()) for link in ls}
    ends = (flow.nodes[i].outputs for i in visible if read.isdisjoint(flow.nodes[i].outputs))
    unread = (set(flow.graph.inputs) - read).union(*ends)

    def source(producer: int | None, name: str) -> Link | None:
        if producer in visible or (producer is None and flow.is_fed(name)):
            return Link(producer, name, 0, "shape")
        return None if producer is None else nearest.get(producer)

    for index in flow.order:
        if index in part.plumbing:
            if found := [link for operand in flow.operands(index) if (link := source(*operand))]:
                nearest[index] = next((link for link in found if link.value in unread), found[0])
        elif index in visible:
            for slot, producer in enumerate(flow.producers[index]):
                link = None if producer is None else nearest.get(producer)
                if link and (not part.links[index] or link.value in unread):
                    part.links[index] += (link._replace(slot=slot),)
                    unread.discard(link.value)
