"""The blocks that patterns have made so far, and the questions that all patterns ask."""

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
        self.forks: dict[Block, set[int]] = {}  # what the shortcut of each residual block reads

    def outermost(self) -> list[Block]:
        return list(dict.fromkeys(self.top.values()))

    def steps(self, nodes: Sequence[int]) -> list[Step]:
        return [step for node in nodes if node in self.units for step in self.units[node].steps]

    def has(self, nodes: Sequence[int], trait: Trait) -> bool:
        return any(step.has(trait) for step in self.steps(nodes))

    def is_only(self, nodes: Sequence[int], trait: Trait) -> bool:
        """Tell whether the nodes have steps, and all of those have the trait."""
        return {step.has(trait) for step in self.steps(nodes)} == {True}

    def group(self, role: BlockRole, children: Sequence[Block]) -> Block:
        """Make a block with this role, and record it as the outermost block of its nodes."""
        nodes = self.wiring.in_order(nodes_of(children))
        weighted = [n for n in nodes if n in self.units and self.units[n].has_weights]
        path = common_prefix(self.paths[node] for node in weighted or nodes)
        block = Block("scope", nodes, path, self.wiring.in_reading_order(children), role=role)
        self.top |= dict.fromkeys(nodes, block)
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
        return all(inside.issuperset(self.wiring.after[node]) for node in nodes[:-1])
