"""Find what happened between two graphs, in terms of layers."""

import collections
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sphinx_onnx.analysis.flow import components
from sphinx_onnx.diff.absorbing import clips_at_zero, has_new_weights
from sphinx_onnx.diff.agreement import Agreement, Judge
from sphinx_onnx.diff.difference import GraphDiff
from sphinx_onnx.diff.edits import Edit
from sphinx_onnx.diff.events import Event, EventKind, Nodes, on_side
from sphinx_onnx.diff.layer_weights import is_folded
from sphinx_onnx.diff.routine import routine_events
from sphinx_onnx.diff.steps import pair_steps, work_of
from sphinx_onnx.layers.lowering import narrow_name
from sphinx_onnx.layers.net import Layer, Step, Trait
from sphinx_onnx.layers.walks import REARRANGING
from sphinx_onnx.operators import table
from sphinx_onnx.selection.analysed import analyse
from sphinx_onnx.selection.parameters import could_be_weight
from sphinx_onnx.wording import spelling

_SideNode = tuple[int, int]  # a side, and a node of it
_SERVING = REARRANGING | {"Split", "Expand"}  # a fusion may drop or add these
_FORMULAS = Trait.ACTIVATION | Trait.NORM  # known by their values, so their facts say all


def _name(layer: Layer) -> str:
    noun = "Conv" if layer.has(Trait.CONVOLUTION) else layer.kind.noun
    return str(layer.kind.title(layer)) if layer.has(Trait.NAMED_BY_TITLE) else noun


def _is_new_precision(edit: Edit) -> bool:
    """Tell whether a weight has another type, whatever its values are."""
    old, new = edit.old, edit.new
    is_float = edit.is_of_tensors and "float" in old.dtype
    return is_float and old.shape == new.shape and old.dtype != new.dtype


def _sided(places: list[_SideNode]) -> Nodes:
    return frozenset(n for s, n in places if not s), frozenset(n for s, n in places if s)


def _components(links: Iterable[Sequence[_SideNode]]) -> Iterator[Nodes]:
    """Join the lists that share a node, and yield each group's nodes by side."""
    near: dict[_SideNode, list[_SideNode]] = collections.defaultdict(list)
    for places in links:
        for place in places:
            near[places[0]].append(place)
            near[place].append(places[0])
    return map(_sided, components(near, near.__getitem__))


class Story:
    """Finds the `events` of a diff, such as fusions and changes of precision.

    `counterparts` maps each side's nodes to the one that does the same work on the other side.
    """

    def __init__(self, diff: GraphDiff) -> None:
        self.events: list[Event] = []
        self.counterparts = dict(diff.partners), {b: a for a, b in diff.partners.items()}
        self._diff = diff
        swapped = {a for a, edits in diff.edits.items() if edits[0].kind == "op"}
        # The nodes that the other side does not have as they are.
        self._loose = {*diff.removed, *swapped}, {*diff.added, *(diff.partners[a] for a in swapped)}
        is_retyped = any(_is_new_precision(edit) for each in diff.edits.values() for edit in each)
        self._rewired = {
            a for a, each in diff.edits.items() if any(e.kind == "wiring" for e in each)
        }
        # One operator in the place of another says all by itself, and so does one other source.
        if is_retyped or len(swapped) > 1 or len(self._rewired) > 1 or diff.removed or diff.added:
            self._find_events()

    def _find_events(self) -> None:
        sides = analyse(self._diff.before), analyse(self._diff.after)
        self._flows, self._data = [s.flow for s in sides], [s.roles.data for s in sides]
        self._nets = [side.net for side in sides]
        self._carriers = [
            {n for v in net.values.values() for n in v.carriers} for net in self._nets
        ]
        self._told: set[_SideNode] = set()
        self._pairs = pair_steps(self._nets, self._diff.ports, self._diff.partners)
        self._alike = {s for p in self._pairs.items() if work_of(p[0]) == work_of(p[1]) for s in p}
        self._names: dict[_SideNode, str] = {}
        self._judge = Judge(self._flows, self._pairs, self._diff.values)
        self._agreements: dict[Step, Agreement] = {}  # by the steps of both sides
        self._folds: dict[Step, list[Step]] = {}  # the norms that each layer has taken in
        self._steps: list[dict[int, list[Step]]] = [{}, {}]  # by node
        for side, net in enumerate(self._nets):
            for step in net.steps:
                for node in step.nodes:
                    self._steps[side].setdefault(node, []).append(step)
        self._loosen_formulas()
        links = list(self._moved_biases())
        self._moved = {link[0] for link in links}
        for old, new in self._pairs.items():
            for side, (own, other) in enumerate(((old, new), (new, old))):
                loose = self._loose[side].intersection(own.nodes)
                self.counterparts[side].update(dict.fromkeys(loose, other.nodes[0]))
            links += self._links(old, new)
        lost = [step for step in self._nets[0].steps if step.layer and step not in self._pairs]
        for step in sorted(filter(self._is_whole_loss, lost), key=lambda step: step.last):
            self._note_loss(step)
        for old, norms in self._folds.items():
            self._tell_fold(old, norms)
        for old, new in self._pairs.items():
            self._tell_precision(old, new)
            self._compare(old, new)
        for nodes in _components(links):
            self._tell_rewrite(nodes, self._agreement_of(nodes))
        for nodes in _components(self._hunks()):
            if min(map(len, nodes)) == 1 < max(map(len, nodes)):
                self._tell_rewrite(nodes, None)
        self._tell_retyping()
        self._tell_lone_layers()
        if self.events:
            told = {node for side, node in self._told if not side}
            self.events += routine_events(self._diff, self._carriers, told)

    def _tell(self, kind: EventKind, subject: str, result: str, nodes: Nodes, **more: Any) -> None:
        """Record an event, and note that its nodes are accounted for."""
        event = Event(kind, subject, result, nodes, **more)
        self.events.append(event)
        self._told.update((side, n) for side in (0, 1) for n in nodes[side] | event.hosts[side])

    def _op(self, side: int, nodes: Iterable[int]) -> str:
        return spelling.short_name(self._flows[side].nodes[min(nodes)])

    def _fused_op(self, side: int, nodes: Nodes) -> str:
        """Name the single operator that one side of a rewrite has.

        The end of its domain is added if an operator on the other side has the same name.
        """
        node = self._flows[side].nodes[min(nodes[side])]
        is_namesake = any(self._flows[1 - side].nodes[n].op == node.op for n in nodes[1 - side])
        domain = node.domain.rpartition(".")[2] if is_namesake else ""
        return ".".join(filter(None, [domain, spelling.short_name(node)]))

    def _loosen_formulas(self) -> None:
        """Count rewired nodes as loose where both sides spell the same activation or norm.

        These are then compared as layers, and not node by node.
        """
        for pair in self._pairs.items():
            olds, news = (
                [x for x in step.layer.in_order() if x.kind.traits & _FORMULAS]
                if step.layer
                else []
                for step in pair
            )
            for old, new in zip(olds, news) if len(olds) == len(news) else ():
                for node in self._rewired.intersection(old.nodes) if old.facts == new.facts else ():
                    if self._diff.partners[node] in new.nodes and len(old.nodes) > 1:
                        self._loose[0].add(node)
                        self._loose[1].add(self._diff.partners[node])

    def _is_plain(self, side: int, nodes: Iterable[int]) -> bool:
        """Tell whether a lone node is a mere part of its layer, and no operator for the whole."""
        (node,) = nodes
        is_part = all(len(step.nodes) > 1 for step in self._steps[side].get(node, ()))
        category = table.category(self._flows[side].nodes[node])
        return is_part and (side, node) in self._names and category in ("arithmetic", "layout")

    def _tell_precision(self, old: Step, new: Step) -> None:
        """Record each layer in `new` that has a precision which nothing in `old` had."""
        if not (old.layer and new.layer):
            return
        nodes = frozenset(old.nodes), frozenset(new.nodes)
        had = [x.precision for x in old.layer.nested() if x.precision]
        for layer in new.layer.nested():
            is_innermost = not any(part.layer and part.layer.precision for part in layer.parts)
            if had and is_innermost and layer.precision and layer.precision not in had:
                self._tell("precision", _name(layer), layer.precision, nodes, was=had[0])

    def _compare(self, old: Step, new: Step) -> None:
        """Record what differs between two steps whose nodes cannot be compared one by one."""
        if not (self._working(0, old.nodes) or self._working(1, new.nodes)):
            return
        if work_of(old)[0] != work_of(new)[0] or old.op in _SERVING:
            return
        found = self._judge.agreement(old, new, has_same_weights=old in self._folds)
        self._agreements[old] = self._agreements[new] = found
        if len(old.nodes) == len(new.nodes) == 1 and work_of(old) != work_of(new):
            return  # one operator became another, which says all
        subject = _name(new.layer) if new.layer else self._op(1, new.nodes)
        for difference in found.differences:
            self._tell("changed", subject, difference, (frozenset(old.nodes), frozenset(new.nodes)))

    def _agreement_of(self, nodes: Nodes) -> Agreement | None:
        """Return what went unchecked in a rewrite; None unless both sides do the same work."""
        steps = {s for side in (0, 1) for n in nodes[side] for s in self._steps[side].get(n, ())}
        if not all(s in self._alike or s.op in _SERVING or s.has(Trait.MASK) for s in steps):
            return None
        found = [self._agreements.get(step, Agreement()) for step in steps]
        if any(each.differences for each in found):
            return None
        return Agreement(unchecked=sorted({what for each in found for what in each.unchecked}))

    def _working(self, side: int, nodes: Iterable[int]) -> list[_SideNode]:
        """Return those of the nodes that are loose, but for carriers and moved biases."""
        loose, carriers = self._loose[side], self._carriers[side]
        places = ((side, node) for node in nodes if node in loose and node not in carriers)
        return [place for place in places if place not in self._moved]

    def _moved_biases(self) -> Iterator[list[_SideNode]]:
        """Link a layer's last sum to the fused residual norm that adds that bias now."""
        for pair, side in itertools.product(self._pairs.items(), (0, 1)):
            own, reader = pair[side], pair[1 - side].output.only_reader
            if not (own.layer and reader and own.nodes[-1] in self._loose[side]):
                continue
            fused = self._flows[1 - side].nodes[reader.nodes[0]]
            has_bias = dict(zip(fused.slots, fused.inputs)).get("bias")
            if has_bias and reader.op == "Add" and self._op(side, own.nodes[-1:]) == "Add":
                yield [(side, own.nodes[-1]), (1 - side, reader.nodes[0])]

    def _links(self, old: Step, new: Step) -> Iterator[list[_SideNode]]:
        """Yield the loose nodes that do the same work, by the smallest layers that both have."""
        rest = [set(old.nodes), set(new.nodes)]
        olds, news = ([p for p in s.layer.parts if p.layer] if s.layer else [] for s in (old, new))
        for op in dict.fromkeys(part.op for part in olds):
            alike = [[part for part in parts if part.op == op] for parts in (olds, news)]
            for pair in zip(*alike) if len(alike[0]) == len(alike[1]) else ():
                yield from self._links(*pair)
                for nodes, part in zip(rest, pair):
                    nodes.difference_update(part.nodes)
        # A fused node also does the work that lies between the layers in it.
        rest = [set(s.nodes) if len(s.nodes) == 1 else own for s, own in zip((old, new), rest)]
        places = [*self._working(0, rest[0]), *self._working(1, rest[1])]
        if new.layer and old.layer and _name(old.layer) == _name(new.layer):
            self._names |= dict.fromkeys(places, _name(new.layer))
        if work_of(old) == work_of(new):
            yield places

    def _tell_rewrite(self, nodes: Nodes, agreement: Agreement | None) -> None:
        """Record that some nodes took the place of others.

        Only with an `agreement` are they said to do the same work, as in "fused".
        """
        old, new = nodes
        if not (old and new):
            return
        unchecked = tuple(agreement.unchecked) if agreement else ()
        tell = functools.partial(self._tell, nodes=nodes, unchecked=unchecked)
        if len(new) == 1 and len(old) > 1 and not self._is_plain(1, new):
            tell("fused" if agreement else "replaced", "", self._fused_op(1, nodes))
        elif len(old) == 1 and len(new) > 1 and not self._is_plain(0, old):
            tell("spelt" if agreement else "gave way", self._fused_op(0, nodes), "")
        elif len(old) + len(new) > 2:
            tell("rewritten", self._names.get((1, min(new)), "part"), "")
        elif (1, min(new)) not in self._told and self._op(0, old) != self._op(1, new):
            self._tell("became", self._op(0, old), self._op(1, new), nodes)

    def _is_whole_loss(self, step: Step, side: int = 0) -> bool:
        """Tell whether no node of a step has a counterpart or an event, carriers aside."""
        nodes = set(step.nodes) - self._carriers[side]
        has_gone = nodes <= self._loose[side] and self.counterparts[side].keys().isdisjoint(nodes)
        return has_gone and self._told.isdisjoint((side, node) for node in nodes)

    def _note_loss(self, step: Step) -> None:
        """Note a removed batch norm or Relu whose work the layer before it has taken over."""
        source = step.data[0].maker if len(step.data) == 1 else None
        while source and source not in self._pairs and source.has(Trait.NORM, "batch"):
            source = source.data[0].maker
        host = self._pairs.get(source) if source else None
        if not (source and host and step.layer):
            return
        is_relu = step.node.op == "Relu" and len(step.nodes) == 1
        is_product = source.op == host.op and host.has(Trait.PRODUCT)
        can_fold = is_product and step.has(Trait.NORM, "batch")
        if can_fold and has_new_weights(self._diff, source, host):
            self._folds.setdefault(source, []).append(step)
        elif is_relu and clips_at_zero(self._flows[1], host):
            self._tell("absorbed", _name(step.layer), "", on_side(0, step.nodes))

    def _tell_fold(self, old: Step, norms: Sequence[Step]) -> None:
        """Record that batch norms were folded into a layer, or that its weights say otherwise."""
        new = self._pairs[old]
        assert new.layer
        is_right = is_folded(self._flows, old, norms[0], new) if len(norms) == 1 else None
        host, hosts = _name(new.layer), (frozenset(old.nodes), frozenset(new.nodes))
        for norm in norms:
            assert norm.layer
            name, nodes = _name(norm.layer), on_side(0, norm.nodes)
            if is_right is False:
                self._tell("changed", host, f"not the values of a folded {name}", hosts)
            else:
                unchecked = () if is_right else ("values",)
                self._tell("folded", name, host, nodes, hosts=hosts, unchecked=unchecked)

    def _hunks(self) -> Iterator[list[_SideNode]]:
        """Link the loose nodes that touch, or that give a paired reader the same operand."""
        free = {
            place
            for side in (0, 1)
            for place in self._working(side, self._data[side])
            if place not in self._told
        }
        (before, after), diff = self._flows, self._diff
        for side, node in sorted(free):
            yield [(side, n) for n in (node, *self._flows[side].before[node]) if (side, n) in free]
        made = [(a, b) for a, b in diff.partners.items() if (0, a) in free]
        for a, b in diff.partners.items():
            if a not in self._loose[0]:
                made += zip(before.producers[a], after.producers[b])  # type: ignore[arg-type]
        for a, b in diff.outputs.items():
            ends = diff.before.outputs[a], diff.after.outputs[b]
            made.append((before.maker.get(ends[0], -1), after.maker.get(ends[1], -1)))
        yield from ([(0, a), (1, b)] for a, b in made if (0, a) in free and (1, b) in free)

    def _tell_retyping(self) -> None:
        """Record weights of another type outside the layers that state a precision."""
        for a, edits in self._diff.edits.items():
            found = next(
                (e for e in edits if _is_new_precision(e) and could_be_weight(e.new)), None
            )
            is_weight = found and (a in self._data[0] or found.new.size > 1)
            if found and is_weight and (0, a) not in self._told:
                nodes = frozenset([a]), frozenset([self._diff.partners[a]])
                was, now = narrow_name(found.old.dtype), narrow_name(found.new.dtype)
                self._tell("precision", self._op(0, [a]), now, nodes, was=was)

    def _tell_lone_layers(self) -> None:
        """Record the added and removed layers that have weights or several nodes."""
        paired = {*self._pairs, *self._pairs.values()}
        kinds: tuple[EventKind, ...] = "removed", "added"
        for side, kind in enumerate(kinds):
            for step in self._nets[side].steps:
                is_lone = step not in paired and self._is_whole_loss(step, side)
                if is_lone and step.layer and (len(step.nodes) > 1 or step.layer.kind.has_weights):
                    self._tell(kind, _name(step.layer), "", on_side(side, step.nodes))
