"""Towers: stacks of layers that each start from an input of their own, side by side."""

import collections
from collections.abc import Mapping, Sequence

from sphinx_onnx.folding.blocks import Block, Wiring
from sphinx_onnx.folding.floor_plan import FloorPlan, Inapplicable, Plot, Spot, check_acyclic
from sphinx_onnx.folding.units import Unit
from sphinx_onnx.layers.net import Trait

_FEWEST_LAYERS = 2  # a stack with fewer, such as an embedding, only feeds the one that it meets
_LEAST_SHARE, _MOST_TOWERS = 0.15, 3  # of a figure that is worth its towers
_JOINT = -1


class _Stacks:
    """Follows each stack from its first layer with weights. A stack goes by that layer's node."""

    def __init__(self, wiring: Wiring, units: Mapping[int, Unit]) -> None:
        self._units = units
        self._of: dict[int, int] = {}
        self._merged: dict[int, int] = {}
        self.layers: collections.Counter[int] = collections.Counter()
        for node in wiring.part.shown:
            met = list({self.of(n): None for n in wiring.before[node] if n in self._of})
            has_weights = node in units and units[node].has_weights
            if met or has_weights:
                self._of[node] = self._meeting(node, met, wiring) if met else node
                self.layers[self._of[node]] += has_weights

    def __contains__(self, node: int) -> bool:
        return node in self._of

    def of(self, node: int) -> int:
        """Return the stack of a node that has weights, or follows one that has."""
        stack = self._of[node]
        while stack in self._merged:
            stack = self._merged[stack]
        return stack

    def _meeting(self, node: int, met: Sequence[int], wiring: Wiring) -> int:
        """Return the stack that goes on through a node where these stacks meet."""
        if len(met) == 1:
            return met[0]
        if _JOINT not in met and (asking := self._asking(node, wiring)) is not None:
            return asking
        main, *others = sorted(met, key=lambda stack: (stack != _JOINT, -self.layers[stack]))
        for other in (other for other in others if self.layers[other] < _FEWEST_LAYERS):
            self._merged[other] = main
            self.layers[main] += self.layers.pop(other)
        return _JOINT if any(other in self.layers for other in others) else main

    def _asking(self, node: int, wiring: Wiring) -> int | None:
        """Return the stack that makes the queries, if the node is attention across two."""
        layers = self._units[node].layers if node in self._units else []
        crossing = (x for x in layers if x.has(Trait.ATTENTION) and x.type == "cross")
        for layer in (layer for layer in crossing if layer.sources):
            part, name = wiring.part, layer.sources[0].name
            operators = (part.base or part).flow
            while (maker := part.flow.maker.get(name)) == node:  # the reshapes in its own box
                name = operators.nodes[operators.maker[name]].inputs[0]
            return self.of(maker) if maker is not None and maker in self else None
        return None


def plan_towers(leaves: Sequence[Block], wiring: Wiring, units: Mapping[int, Unit]) -> FloorPlan:
    """Put each stack in a column, and what follows their meeting under them all.

    Raise Inapplicable if there are not two stacks, or if they feed each other.
    """
    stacks = _Stacks(wiring, units)
    towers = [s for s, count in stacks.layers.items() if s != _JOINT and count >= _FEWEST_LAYERS]
    if len(towers) < 2:
        raise Inapplicable("it has no two stacks of layers that each start from an input")
    homes = {node: stacks.of(node) for node in wiring.part.shown if node in stacks}
    last = {stack: wiring.position[node] for node, stack in homes.items()}
    fed = {homes[r] for n, s in homes.items() for r in wiring.after[n] if homes[r] != s}
    towers.sort(key=lambda stack: (stack in fed, last[stack]))
    columns = {node: towers.index(s) if s in towers else len(towers) for node, s in homes.items()}
    for node in (node for node in reversed(wiring.part.shown) if node not in columns):
        columns[node] = min((columns[reader] for reader in wiring.after[node]), default=len(towers))
    spots = [*(Spot(0, k) for k in range(len(towers))), Spot(1, 0, columns=len(towers))]
    pieces = [
        Plot(spot, own)
        for column, spot in enumerate(spots)
        if (own := [leaf for leaf in leaves if columns[leaf.nodes[-1]] == column])
    ]
    check_acyclic((piece.leaves for piece in pieces), wiring, "its stacks feed each other")
    least = min(stacks.layers[tower] for tower in towers)
    is_telling = least > max(_FEWEST_LAYERS, _LEAST_SHARE * stacks.layers.total())
    return FloorPlan(pieces, is_telling and len(towers) <= _MOST_TOWERS)
