"""Blocks that people name by their structure: residual blocks, transformer layers and stages.

They are found before modules, so that a network folds the same way with or without names.
"""

import itertools
from collections.abc import Hashable, Mapping, Sequence

from sphinx_onnx.analysis.scopes import common_prefix
from sphinx_onnx.folding.blocks import Block, BlockRole, Wiring, nodes_of
from sphinx_onnx.folding.stages import split_into_stages
from sphinx_onnx.folding.units import Unit
from sphinx_onnx.layers.net import Step, Trait
from sphinx_onnx.operators import table

_FINISHING = Trait.NORM, Trait.ACTIVATION
_MOST_BRANCH_UNITS, _MOST_DENSE_UNITS = 20, 5


def _is_pointwise(unit: Unit) -> bool:
    """Tell whether a unit starts with a convolution whose kernel is 1 along every axis."""
    convolves = any(step.has(Trait.CONVOLUTION) for step in unit.steps[:1])
    return convolves and set(unit.layers[0].facts["kernel"] or ()) == {1}


class Patterns:
    """Finds the blocks that have a role. `top` maps each node to its outermost block so far."""

    def __init__(self, wiring: Wiring, units: Mapping[int, Unit]) -> None:
        self.wiring, self.units, self.paths = wiring, units, wiring.part.scopes.paths
        self.top = {n: Block("op", [n], self.paths[n]) for n in wiring.part.shown}  # the outermost

    def blocks(self) -> list[Block]:
        """Find all patterns, and return the outermost blocks. A node in none is its own block."""
        if self.units:
            self._group_residuals()
            self._group_concatenations()
            self._group_plain_blocks()
            self._group_stages()
        return self._outermost()

    def _outermost(self) -> list[Block]:
        return list(dict.fromkeys(self.top.values()))

    def _steps(self, nodes: Sequence[int]) -> list[Step]:
        return [step for node in nodes if node in self.units for step in self.units[node].steps]

    def _has(self, nodes: Sequence[int], trait: Trait) -> bool:
        return any(step.has(trait) for step in self._steps(nodes))

    def _is_only(self, nodes: Sequence[int], trait: Trait) -> bool:
        """Tell whether the nodes have steps, and all of those have the trait."""
        return {step.has(trait) for step in self._steps(nodes)} == {True}

    def _group(self, role: BlockRole, children: Sequence[Block]) -> Block:
        """Make a block with this role, and record it as the outermost block of its nodes."""
        nodes = self.wiring.in_order(nodes_of(children))
        weighted = [n for n in nodes if n in self.units and self.units[n].has_weights]
        path = common_prefix(self.paths[node] for node in weighted or nodes)
        block = Block("scope", nodes, path, self.wiring.in_reading_order(children), role=role)
        self.top |= dict.fromkeys(nodes, block)
        return block

    def _follower(self, block: Block) -> Block | None:
        """Return the only block that reads a block's last node, unless that node is an output."""
        last = block.nodes[-1]
        readers = {self.top[reader] for reader in self.wiring.after[last]}
        return readers.pop() if len(readers) == 1 and last not in self.wiring.final else None

    def _group_residuals(self) -> None:
        """Make a block of each residual connection, inner ones first."""
        part = self.wiring.part
        holder = {member: index for index in self.top for member in part.spelt_out([index])}
        for total in part.shown:
            residual = self.units[total].residual if total in self.units else None
            if not residual or not all(node in holder for node in residual.nodes):
                continue
            start = min(step.first for step in residual.parts)
            # A fused node that starts before the fork stays outside.
            nodes = {
                index
                for index in map(holder.__getitem__, residual.nodes)
                if index not in self.units or all(s.last >= start for s in self.units[index].steps)
            } | {total}
            inside = list(dict.fromkeys(self.top[node] for node in sorted(nodes)))
            starts_bare = not any(map(residual.parts[0].has, _FINISHING))
            first = min(nodes, key=self.wiring.position.__getitem__)
            is_fused = len(part.flow.nodes[total].outputs) > 1
            if not starts_bare and is_fused and self._is_only([first], Trait.NORM):
                # Its sum is fused with the next block's norm, so its own norm is the last one's.
                inside = [block for block in inside if block.nodes != [first]]
            follower = self._follower(self.top[total])
            is_bare = starts_bare and len(self.units[total].steps) == 1
            if follower and is_bare and self._is_finished_by(follower, inside):
                inside.append(follower)
            if len(inside) > 1 and self._is_convex(inside):
                block = self._group("residual", inside)
                if self._is_innermost_residual(block):
                    self._finish_transformer(block)

    def _is_finished_by(self, follower: Block, inside: Sequence[Block]) -> bool:
        """Tell whether a norm or an activation after a sum is the block's own, not the next one's.

        It is not if the branch has a norm already, or if a like block just before ends in its sum.
        """
        nodes = self.wiring.in_order(nodes_of(inside))
        direct = nodes_of([block for block in inside if not block.role])
        if self._is_only(follower.nodes, Trait.NORM) and self._has(direct, Trait.NORM):
            return False
        sources = {self.top[source] for source in self.wiring.before[nodes[-1]]}.difference(inside)
        own = sorted(step.op for step in self._steps(nodes))
        is_twin = any(own == sorted(step.op for step in self._steps(b.nodes)) for b in sources)
        return not is_twin and any(self._is_only(follower.nodes, t) for t in _FINISHING)

    def _is_convex(self, blocks: Sequence[Block]) -> bool:
        """Tell whether only the last node is read outside, so that no path comes back."""
        nodes = self.wiring.in_order(nodes_of(blocks))
        inside = set(nodes)
        return all(inside.issuperset(self.wiring.after[node]) for node in nodes[:-1])

    def _is_innermost_residual(self, block: Block) -> bool:
        """Tell whether a block is a residual that holds no other block with a role."""
        return block.role == "residual" and not any(child.role for child in block.children)

    def _finish_transformer(self, last: Block) -> None:
        """Make a transformer layer that ends with the residual `last`, if there is one.

        That is one or two residuals of attention and one that feeds forward, or one that does both.
        """
        attends, run = self._has(last.nodes, Trait.ATTENTION), [last]
        feeding = [step for step in self._steps(last.nodes) if step.has(Trait.FEED_FORWARD)]
        if feeding and not attends:
            while len(run) < 3 and (earlier := self._attending_before(run[0])):
                run.insert(0, earlier)
        if len(run) > 1 or (attends and not all(step.has(Trait.PRODUCT) for step in feeding)):
            self._group("transformer", [child for block in run for child in block.children])

    def _attending_before(self, block: Block) -> Block | None:
        """Return a residual with attention whose only reader is `block`."""
        sources = {self.top[source] for node in block.nodes for source in self.wiring.before[node]}
        residuals = filter(self._is_innermost_residual, sources)
        found = (s for s in residuals if self._follower(s) is block)
        return next((s for s in found if self._has(s.nodes, Trait.ATTENTION)), None)

    def _fork(self, join: int) -> tuple[int, list[int]] | None:
        """Return the one node that all ways to a join start from, and the nodes after it."""
        inside, waiting = [join], set(self.wiring.before[join])
        while len(waiting) > 1 and len(inside) <= _MOST_BRANCH_UNITS:
            node = max(waiting, key=self.wiring.position.__getitem__)
            if any(link.source is None for link in self.wiring.links[node]):
                return None
            inside.append(node)
            waiting = (waiting - {node}).union(self.wiring.before[node])
        return (waiting.pop(), inside) if len(waiting) == 1 and len(inside) > 1 else None

    def _group_concatenations(self) -> None:
        """Make a block of the convolutional branches that meet in each Concat.

        They lie side by side, as in Inception, or one lies beside its own input, as in DenseNet.
        """
        part = self.wiring.part
        for join in part.shown:
            is_join = join not in self.units and table.plain_name(part.flow.nodes[join]) == "Concat"
            if not is_join or not (found := self._fork(join)):
                continue
            fork, nodes = found
            layers = [x for n in nodes[1:] if n in self.units for x in self.units[n].layers]
            is_dense = fork in self.wiring.before[join]
            resizes = any(x.facts.get("scale") or x.facts.get("transposed") for x in layers)
            is_too_long = is_dense and len(nodes) > _MOST_DENSE_UNITS
            if resizes or is_too_long or not self._has(nodes, Trait.CONVOLUTION):
                continue
            squeezes = fork in self.units and _is_pointwise(self.units[fork]) and not is_dense
            if squeezes and {*nodes} >= {*self.wiring.after[fork]} and not self.top[fork].role:
                nodes.append(fork)
            blocks = [self.top[node] for node in nodes]
            is_plain = all(n in self.units or len(self.wiring.before[n]) > 1 for n in nodes)
            if is_plain and not any(block.role for block in blocks) and self._is_convex(blocks):
                self._group("dense" if is_dense else "branches", blocks)

    def _signature(self, blocks: Sequence[Block]) -> tuple[Hashable, ...]:
        """Describe each weighted unit by its operator, and if it is pointwise or depthwise."""
        units = (self.units.get(node) for node in nodes_of(blocks))
        return tuple(
            (unit.steps[0].op, _is_pointwise(unit), unit.layers[0].facts.get("depthwise"))
            for unit in units
            if unit and unit.has_weights
        )

    def _group_plain_blocks(self) -> None:
        """Make a block of each chain with the layers of some residual block, but no shortcut."""
        order = self.wiring.in_reading_order(self._outermost())
        known = {self._signature([block]) for block in order if self._is_innermost_residual(block)}
        lengths = sorted({len(signature) for signature in known if len(set(signature)) > 1})[::-1]
        for end in range(len(order), 0, -1):
            for length in lengths:
                run = order[max(0, end - length) : end]
                is_loose = all(b.kind == "op" and self.top[b.nodes[0]] is b for b in run)
                is_chain = all(self._follower(a) is b for a, b in itertools.pairwise(run))
                signature = self._signature(run)
                if is_loose and is_chain and len(signature) == length and signature in known:
                    self._group("block", run)
                    break

    def _group_stages(self) -> None:
        """Make a stage of each run of residual or plain blocks that keep one resolution."""
        order = self.wiring.in_reading_order(self._outermost())
        for run in split_into_stages(order, self.wiring, self.units, ("residual", "block")):
            if len(run) > 1:
                self._group("stage", run)
