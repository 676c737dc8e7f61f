"""Join the boxes of one view, as the links between their nodes say."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sphinx_onnx.figure.canvas import Canvas, Carried, End
from sphinx_onnx.operators import table
from sphinx_onnx.scene import round_values
from sphinx_onnx.scene.views import Rounds, Twin, View
from sphinx_onnx.selection.part import Link


@dataclass
class Ports:
    """Where outer edges go inside the frame. The others stop at its border."""

    operands: dict[int, list[End]] = field(default_factory=dict)
    results: dict[int, End] = field(default_factory=dict)


class _Holder(NamedTuple):
    """The box that a node is drawn in."""

    box: str
    rounds: Rounds  # of the repeats that are open in its view
    is_op: bool
    ports: Ports | None  # of an open If, Loop or call


class Edges:
    """Joins the boxes of a view. First `settle` each node in its box, then `connect` them."""

    def __init__(self, view: View, canvas: Canvas) -> None:
        self.view, self.scene, self.canvas = view, view.scene, canvas
        self.entries: dict[str, list[tuple[End, Link, Carried]]] = {}  # from outside, by value
        self._places: dict[int | None, _Holder] = {}
        self._entered: set[int] = set()  # no other node reads a value from outside its box

    def settle(self, twins: Sequence[Twin], box: str, is_op: bool, ports: Ports | None) -> None:
        """Note the box that holds these nodes. With `is_op`, its edges may name their ports."""
        for twin in twins:
            if twin.scene is self.scene and twin.at in self.view.twins:
                around = self.view.twins[twin.at][0].rounds
                self._places[twin.at] = _Holder(box, twin.rounds[len(around) :], is_op, ports)
                self._entered.add(twin.at)

    def settle_once(
        self, nodes: Sequence[int], entered: Sequence[int], box: str, is_op: bool
    ) -> None:
        """Do the same for nodes in no open repeat. Only the `entered` ones read from elsewhere."""
        self._places.update(zip(nodes, itertools.repeat(_Holder(box, (), is_op, None))))
        self._entered.update(entered)

    def start(self, source: int, value: str) -> End:
        """Return where the edges of a value leave from."""
        place, outputs = self._places[source], self.scene.graph.nodes[source].outputs
        if place.ports:
            end = place.ports.results.get(outputs.index(value), End(place.box))
            return end.within(place.rounds)
        numbered = place.is_op and any(outputs[1:])
        return End(place.box, str(outputs.index(value)) if numbered else "", rounds=place.rounds)

    def _stops(self, index: int, link: Link, links: Sequence[Link]) -> list[End]:
        """Return where the edges for one of a node's `links` end.

        An open frame may have several.
        """
        place, node = self._places[index], self.scene.graph.nodes[index]
        if not (place.is_op or place.ports):
            return [End(place.box)]
        if place.ports and link.slot in place.ports.operands:
            return place.ports.operands[link.slot]
        if link.slot >= len(node.inputs):
            return [End(place.box, kind="capture" if node.graphs else "data")]
        others = [k for k in links[:3] if k.slot != link.slot and k.slot < len(node.inputs)]
        if not table.operator_of(node).commutes:
            is_marked = bool(others or link.slot or place.ports)
        else:  # only to show that one value comes in twice
            is_marked = any(other[:2] == link[:2] for other in others)
        return [End(place.box, self.canvas.dims.slot(node.slots[link.slot]) if is_marked else "")]

    def connect(self) -> None:
        """Draw the edges inside the view, and list in `entries` those that come into it."""
        for index in filter(self._entered.__contains__, self.view.block.nodes):
            place, links = self._places[index], self.scene.part.links[index]
            for link in links:
                source = self._places.get(link.source)
                carries = source is not None and _in_other_round(source, place)
                if source and source.box == place.box and not carries and link.source != index:
                    continue
                carried = functools.partial(round_values.read_by, self.view.twins[index], link)
                mark = self.scene.marks.edges.get((link.source, index, link.slot), "")
                fields = {"dotted": bool(link.via), "carry": carries, "drawn": not carries}
                for stop in (end.within(place.rounds) for end in self._stops(index, link, links)):
                    if link.source is None or source is None:
                        self.entries.setdefault(link.value, []).append((stop, link, carried))
                    else:
                        start = self.start(link.source, link.value)
                        self.canvas.join(start, stop, carried, link.value, mark=mark, **fields)


def _in_other_round(source: _Holder, target: _Holder) -> bool:
    """Tell whether two nodes lie in different rounds of one open repeat."""
    return any(a.frame == b.frame and a != b for a, b in zip(source.rounds, target.rounds))
