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
    return any(step.has(Trait.CONVOLUTION) for step in unit.steps[:1]) and set(
        unit.layers[0].facts["kernel"] or ()
    ) == {1}


class Patterns:
    def __init__(self, wiring: Wiring, units: Mapping[int, Unit]) -> None:
        self.wiring, self.units, self.paths = wiring, units, wiring.part.scopes.paths
        self.top = {n: Block("op", [n], self.paths[n]) for n in wiring.part.shown}  # the outermost

    def blocks(self) -> list[Block]:
        if self.units:
            self._residuals()
            self._concatenations()
            self._plain_blocks()
            self._stages()
        return self._outermost()

    def _outermost(self) -> list[Block]:
        return list(dict.fromkeys(self.top.values()))

    def _steps(self, nodes: Sequence[int]) -> list[Step]:
        return [step for node in nodes if node in self.units for step in self.units[node].steps]

    def _has(self, nodes: Sequence[int], trait: Trait) -> bool:
        return any(step.has(trait) for step in self._steps(nodes))

    def _is_only(self, nodes: Sequence[int], trait: Trait) -> bool:
        return {step.has(trait) for step in self._steps(nodes)} == {True}

    def _group(self, role: BlockRole, children: Sequence[Block]) -> Block:
        nodes = sorted(nodes_of(children), key=self.wiring.position.__getitem__)
        weighted = [n for n in nodes if n in self.units and self.units[n].has_weights]
        path = common_prefix(self.paths[node] for node in weighted or nodes)
        block = Block("scope", nodes, path, self.wiring.in_reading_order(children), role=role)
        self.top |= dict.fromkeys(nodes, block)
        return block

    def _follower(self, block: Block) -> Block | None:
        """Return the one block that reads a block's last node."""
        last = block.nodes[-1]
        readers = {self.top[reader] for reader in self.wiring.after[last]}
        return readers.pop() if len(readers) == 1 and last not in self.wiring.final else None

    def _residuals(self) -> None:
        """In running order, so that a residual inside another is made first."""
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
            finishes = follower and any(self._is_only(follower.nodes, t) for t in _FINISHING)
            if follower and finishes and starts_bare and len(self.units[total].steps) == 1:
                inside.append(follower)
            if len(inside) > 1 and self._is_convex(inside):
                block = self._group("residual", inside)
                if self._is_flat(block):
                    self._finish_transformer(block)

    def _is_convex(self, blocks: Sequence[Block]) -> bool:
        """Tell whether only the last node is read outside, so that no path comes back."""
        nodes = sorted(nodes_of(blocks), key=self.wiring.position.__getitem__)
        inside = set(nodes)
        return all(inside.issuperset(self.wiring.after[node]) for node in nodes[:-1])

    def _is_flat(self, block: Block) -> bool:
        return block.role == "residual" and not any(child.role for child in block.children)

    def _finish_transformer(self, last: Block) -> None:
        """A transformer layer is one or two residuals of attention, and one that feeds forward."""
        attends, run = self._has(last.nodes, Trait.ATTENTION), [last]
        feeding = [step for step in self._steps(last.nodes) if step.has(Trait.FEED_FORWARD)]
        if feeding and not attends:
            while len(run) < 3 and (earlier := self._attending_before(run[0])):
                run.insert(0, earlier)
        if len(run) > 1 or (attends and not all(step.has(Trait.PRODUCT) for step in feeding)):
            self._group("transformer", [child for block in run for child in block.children])

    def _attending_before(self, block: Block) -> Block | None:
        sources = {self.top[source] for node in block.nodes for source in self.wiring.before[node]}
        found = (s for s in sources if self._is_flat(s) and self._follower(s) is block)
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

    def _concatenations(self) -> None:
        """Branches side by side, as in Inception; or one beside its own input, as in DenseNet."""
        part = self.wiring.part
        for join in part.shown:
            is_join = join not in self.units and table.plain_name(part.flow.nodes[join]) == "Concat"
            if not is_join or not (found := self._fork(join)):
                continue
            fork, nodes = found
            layers = [x for n in nodes[1:] if n in self.units for x in self.units[n].layers]
            is_dense = fork in self.wiring.before[join]
            resizes = any(x.facts.get("scale") or x.facts.get("transposed") for x in layers)
            if (
                resizes
                or not self._has(nodes, Trait.CONVOLUTION)
                or (is_dense and len(nodes) > _MOST_DENSE_UNITS)
            ):
                continue
            squeezes = fork in self.units and _is_pointwise(self.units[fork]) and not is_dense
            if (
                squeezes
                and set(nodes).issuperset(self.wiring.after[fork])
                and not self.top[fork].role
            ):
                nodes.append(fork)
            blocks = [self.top[node] for node in nodes]
            is_plain = all(n in self.units or len(self.wiring.before[n]) > 1 for n in nodes)
            if is_plain and not any(block.role for block in blocks) and self._is_convex(blocks):
                self._group("dense" if is_dense else "branches", blocks)

    def _signature(self, blocks: Sequence[Block]) -> tuple[Hashable, ...]:
        units = (self.units.get(node) for node in nodes_of(blocks))
        return tuple(
            (unit.steps[0].op, _is_pointwise(unit), unit.layers[0].facts.get("depthwise"))
            for unit in units
            if unit and unit.has_weights
        )

    def _plain_blocks(self) -> None:
        """The same layers as in a residual block's branch, with no shortcut around them."""
        order = self.wiring.in_reading_order(self._outermost())
        known = {self._signature([block]) for block in order if self._is_flat(block)}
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

    def _stages(self) -> None:
        order = self.wiring.in_reading_order(self._outermost())
        for run in split_into_stages(order, self.wiring, self.units, ("residual", "block")):
            if len(run) > 1:
                self._group("stage", run)
