"""The blocks that patterns have made so far, and the questions that all patterns ask."""

import itertools
from collections.abc import Callable, Mapping, Sequence

from sphinx_onnx.analysis.scopes import common_prefix
from sphinx_onnx.folding.blocks import Block, BlockRole, Wiring, nodes_of
from sphinx_onnx.folding.units import Unit, is_join
from sphinx_onnx.layers.net import Step, Trait


def is_pointwise(unit: Unit | None) -> bool:
    """Tell whether a unit starts with a convolution whose kernel is 1 along every axis."""
    if not unit or not any(step.has(Trait.CONVOLUTION) for step in unit.steps[:1]):
        return False
    return set(unit.layers[0].facts["kernel"] or ()) == {1}


def starts_with_sum(unit: Unit) -> bool:
    """Tell whether a unit's first step adds up values that are all data."""
    return any(is_join(step) and step.op != "Mul" for step in unit.steps[:1])


class Grouper:
    """Makes the blocks that have a role. `top` maps each node to its outermost block so far."""

    def __init__(self, wiring: Wiring, units: Mapping[int, Unit]) -> None:
        self.wiring, self.units, self.paths = wiring, units, wiring.part.scopes.paths
        self.top = {n: Block("op", [n], self.paths[n]) for n in wiring.part.shown}  # the outermost
        self.weighted = {node for node, unit in units.items() if unit.has_weights}
        self._holders: dict[Trait, set[int]] = {}
        self.forks: dict[Block, set[int]] = {}  # what the shortcut of each residual block reads

    def outermost(self) -> list[Block]:
        return list(dict.fromkeys(self.top.values()))

    def steps(self, nodes: Sequence[int]) -> list[Step]:
        return [step for node in nodes if node in self.units for step in self.units[node].steps]

    def holders(self, trait: Trait) -> set[int]:
        """Return the nodes that have a step with the trait."""
        if (found := self._holders.get(trait)) is None:
            found = self._holders[trait] = {
                node for node, unit in self.units.items() for s in unit.steps if s.has(trait)
            }
        return found

    def has(self, nodes: Sequence[int], trait: Trait) -> bool:
        return not self.holders(trait).isdisjoint(nodes)

    def is_only(self, nodes: Sequence[int], trait: Trait) -> bool:
        """Tell whether the nodes have steps, and all of those have the trait."""
        return self.has(nodes, trait) and all(step.has(trait) for step in self.steps(nodes))

    def group(self, role: BlockRole, children: Sequence[Block]) -> Block:
        """Make a block with this role, and record it as the outermost block of its nodes."""
        nodes = self.wiring.in_order(nodes_of(children))
        path = common_prefix(
            map(self.paths.__getitem__, self.weighted.intersection(nodes) or nodes)
        )
        block = Block("scope", nodes, path, self.wiring.in_reading_order(children), role=role)
        for node in nodes:
            self.top[node] = block
        return block

    def follower(self, block: Block) -> Block | None:
        """Return the only block that reads a block's last node, unless that node is an output."""
        last = block.nodes[-1]
        readers = {self.top[reader] for reader in self.wiring.after[last]}
        return readers.pop() if len(readers) == 1 and last not in self.wiring.final else None

    def feeders(self, blocks: Sequence[Block], may_join: Callable[[int], bool]) -> list[Block]:
        """Return the single units before some blocks that serve nothing else."""
        wiring, inside, found = self.wiring, set(nodes_of(blocks)), []
        waiting = [source for node in inside for source in wiring.before[node]]
        for node in waiting:
            is_own = node not in wiring.final and inside.issuperset(wiring.after[node])
            if is_own and node not in inside and self.top[node].kind == "op" and may_join(node):
                inside.add(node)
                found.append(self.top[node])
                waiting += wiring.before[node]
        return found

    def is_convex(self, blocks: Sequence[Block]) -> bool:
        """Tell whether only the last node is read outside, so that no path comes back."""
        nodes = self.wiring.in_order(nodes_of(blocks))
        inside = set(nodes)
        return inside.issuperset(itertools.chain(*map(self.wiring.after.__getitem__, nodes[:-1])))
