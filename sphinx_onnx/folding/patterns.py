"""Blocks that people name by their structure: residual blocks, transformer layers and stages.

They are found before modules, so that a network folds the same way with or without names.
"""

import itertools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set

from sphinx_onnx.analysis.scopes import common_prefix
from sphinx_onnx.folding.blocks import Block, BlockRole, Wiring, nodes_of
from sphinx_onnx.folding.stages import split_into_stages
from sphinx_onnx.folding.units import Unit, is_join
from sphinx_onnx.layers.net import Step, Trait
from sphinx_onnx.operators import table

_FINISHING = Trait.NORM, Trait.ACTIVATION
_MOST_SPLIT_UNITS, _MOST_BRANCH_UNITS, _MOST_DENSE_UNITS = 120, 20, 5
_CUTS = ("Split", "Slice")
_FEWEST_LEVELS = 3  # of a pyramid


def _is_pointwise(unit: Unit | None) -> bool:
    if not unit or not any(step.has(Trait.CONVOLUTION) for step in unit.steps[:1]):
        return False
    return set(unit.layers[0].facts["kernel"] or ()) == {1}


class Patterns:
    """Finds the blocks that have a role. `top` maps each node to its outermost block so far."""

    def __init__(self, wiring: Wiring, units: Mapping[int, Unit]) -> None:
        self.wiring, self.units, self.paths = wiring, units, wiring.part.scopes.paths
        self.top = {n: Block("op", [n], self.paths[n]) for n in wiring.part.shown}  # the outermost
        self._forks: dict[Block, set[int]] = {}  # what the shortcut of each residual block reads

    def blocks(self) -> list[Block]:
        """Find all patterns, and return the outermost blocks. A node in none is its own block."""
        if self.units:
            self._group_residuals()
            self._group_parallel_residuals()
            self._group_concatenations()
            self._attention_blocks()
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
            if follower and is_bare and any(self._is_only(follower.nodes, t) for t in _FINISHING):
                inside.append(follower)
            if len(inside) > 1 and self._is_convex(inside) and not self._is_u(nodes):
                bypass = {total, *(holder[n] for step in residual.shortcut for n in step.nodes)}
                fork = {s for node in bypass for s in self.wiring.before[node]} - nodes
                block = self._group("residual", inside + self._conditioning(inside, fork))
                self._forks[block] = fork
                if self._is_innermost_residual(block):
                    self._finish_transformer(block)

    def _is_u(self, nodes: Iterable[int]) -> bool:
        """Tell whether nodes go down in resolution and up again, so that their sum ends a skip."""
        factors = [factor for node in nodes for factor in self.wiring.resampling(node)]
        return bool(factors) and min(factors) < 1 < max(factors)

    def _feeders(self, blocks: Sequence[Block], may_join: Callable[[int], bool]) -> list[Block]:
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

    def _conditioning(self, blocks: Sequence[Block], fork: Set[int]) -> list[Block]:
        """Return the linear layers that fit a time step or a style to a block of convolutions."""

        def may_join(node: int) -> bool:
            is_linear = self._has([node], Trait.PRODUCT) and not self._has([node], Trait.SPATIAL)
            return node not in fork and (is_linear or not self.wiring.is_heavy([node]))

        found = (
            self._feeders(blocks, may_join) if self._has(nodes_of(blocks), Trait.SPATIAL) else []
        )
        return found if self.wiring.is_heavy(nodes_of(found)) else []

    def _is_plain_sum(self, node: int) -> bool:
        steps = self._steps([node]) if self.top[node].kind == "op" else []
        return len(steps) == 1 and is_join(steps[0]) and steps[0].op != "Mul"

    def _residual_row(self, last: int) -> list[Block]:
        """Return the residual blocks that lead up to a node, each read only by the next."""
        row = [self.top[last]] if self.top[last] in self._forks else []
        while row and len(fork := self._forks[row[0]]) == 1:
            earlier = self.top[min(fork)]
            if earlier not in self._forks or self._follower(earlier) is not row[0]:
                break
            row.insert(0, earlier)
        return row

    def _group_parallel_residuals(self) -> None:
        """Rows of residual blocks that start from one value and are summed, as in HiFi-GAN."""
        for total in filter(self._is_plain_sum, reversed(self.wiring.part.shown)):
            sums, rows = [total], []
            for source in (source for node in sums for source in self.wiring.before[node]):
                if self._is_plain_sum(source) and len(self.wiring.after[source]) == 1:
                    sums.append(source)
                else:
                    rows.append(self._residual_row(source))
            if len(rows) < 2 or not all(rows):
                continue
            fork, *others = (self._forks[row[0]] for row in rows)
            blocks = [*itertools.chain(*rows), *(self.top[node] for node in sums)]
            if all(other == fork for other in others) and self._is_convex(blocks):
                branches = [self._group("stage", row) if row[1:] else row[0] for row in rows]
                follower = self._follower(self.top[total])
                if follower and self._is_only(follower.nodes, Trait.ACTIVATION):
                    branches.append(follower)
                self._group(
                    "parallel", [*branches, *blocks[-len(sums) :], *self._shared(blocks, fork)]
                )

    def _shared(self, blocks: Sequence[Block], fork: Set[int]) -> list[Block]:
        """Return the activation or norm with which several branches start."""
        return self._feeders(blocks, lambda n: n not in fork and not self.wiring.is_heavy([n]))

    def _attention_blocks(self) -> None:
        for block in (inner for outer in self._outermost() for inner in outer.walk()):
            if block.role in ("residual", "split") and self._has(block.nodes, Trait.ATTENTION):
                block.role = "attention"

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
        # A convolutional block may have a linear layer too, for a time step or a style.
        layers = (step.layer for step in self._steps(last.nodes) if step.has(Trait.CONVOLUTION))
        slides = any(
            x and not x.facts["depthwise"] and set(x.facts["kernel"] or ()) != {1} for x in layers
        )
        if feeding and not (attends or slides):
            while len(run) < 3 and (earlier := self._attending_before(run[0])):
                run.insert(0, earlier)
        if len(run) > 1 or (attends and not all(step.has(Trait.PRODUCT) for step in feeding)):
            self._group("transformer", [child for block in run for child in block.children])

    def _attending_before(self, block: Block) -> Block | None:
        """Return a residual with attention whose only reader is `block`."""
        sources = {self.top[source] for node in block.nodes for source in self.wiring.before[node]}
        found = (
            s for s in sources if self._is_innermost_residual(s) and self._follower(s) is block
        )
        return next((s for s in found if self._has(s.nodes, Trait.ATTENTION)), None)

    def _fork(self, join: int) -> tuple[int, list[int]] | None:
        """Return the one node that all ways to a join start from, and the nodes after it."""
        inside, waiting = [join], set(self.wiring.before[join])
        while len(waiting) > 1 and len(inside) <= _MOST_SPLIT_UNITS:
            node = max(waiting, key=self.wiring.position.__getitem__)
            if any(link.source is None for link in self.wiring.links[node]):
                return None
            inside.append(node)
            waiting = (waiting - {node}).union(self.wiring.before[node])
        return (waiting.pop(), inside) if len(waiting) == 1 and len(inside) > 1 else None

    def _group_concatenations(self) -> None:
        """Group what lies between a fork and a Concat, if it has a name."""
        part = self.wiring.part
        for join in part.shown:
            if self._operator(join) != "Concat" or not (found := self._fork(join)):
                continue
            fork, nodes = found
            if self._is_pyramid(fork, nodes):
                self._group_with_ends("pyramid", nodes, fork)
            elif self._is_split(fork, nodes):
                if self._operator(fork) == "Split" and fork in self.wiring.before[join]:
                    fork, nodes = next(iter(self.wiring.before[fork]), fork), [*nodes, fork]
                is_cut = any(self._operator(node) in _CUTS for node in self.wiring.after[fork])
                self._group_with_ends("split", nodes, fork if is_cut else None)
            elif len(nodes) <= _MOST_BRANCH_UNITS + 1:
                self._group_branches(fork, nodes)

    def _operator(self, node: int) -> str:
        """Return the name of a node that is no layer, or the one way in which a unit cuts."""
        if node not in self.units:
            return table.plain_name(self.wiring.part.flow.nodes[node])
        return next((op for op in self.units[node].moves if op in _CUTS), "")

    def _is_pyramid(self, fork: int, nodes: Sequence[int]) -> bool:
        """Tell pools of several sizes, as in SPP and PSPNet, or several dilations, as in ASPP."""
        firsts = self._steps([node for node in nodes if fork in self.wiring.before[node]])
        dilations = {
            str(step.layer.facts["dilation"])
            for step in firsts
            if step.layer and step.has(Trait.CONVOLUTION)
        }
        pools = sum(step.has(Trait.POOL) for step in self._steps(nodes))
        only_mixes = all(
            _is_pointwise(self.units.get(node)) for node in nodes if self.wiring.is_heavy([node])
        )
        levels = max(len(dilations), pools + 1 if only_mixes else 0)
        return min(levels, len(self.wiring.before[nodes[0]])) >= _FEWEST_LEVELS

    def _is_split(self, fork: int, nodes: Sequence[int]) -> bool:
        """Tell whether channels are parted in two, and one part goes straight to the join.

        A cut parts them, or two pointwise convolutions do. A convolution mixes them again.
        """
        before, join = self.wiring.before, nodes[0]
        halves = [node for node in nodes if fork in before[node]]
        if not (self._operator(fork) == "Split" and join in halves):
            are_cuts = all(self._operator(node) in _CUTS for node in halves)
            are_mixes = all(_is_pointwise(self.units.get(node)) for node in halves)
            passes_by = not set(halves).isdisjoint(before[join])
            if not (passes_by and (are_cuts or (are_mixes and len(halves) == 2))):
                return False
            nodes = [node for node in nodes if node not in halves]
        is_level = not any(map(self.wiring.resampling, nodes))
        return is_level and self._has(nodes, Trait.CONVOLUTION) and bool(self._mixer(join))

    def _mixer(self, join: int) -> list[Block]:
        """Return the convolution that alone reads a join and keeps its resolution, if one does."""
        follower = self._follower(self.top[join])
        if not follower or follower.kind != "op" or self.wiring.resampling(follower.nodes[0]):
            return []
        return [follower] if self._has(follower.nodes, Trait.CONVOLUTION) else []

    def _group_with_ends(self, role: BlockRole, nodes: Sequence[int], first: int | None) -> None:
        """Group a join and its branches with their mixer, and with `first` if that only mixes."""
        blocks = [*dict.fromkeys(self.top[node] for node in nodes), *self._mixer(nodes[0])]
        if first is not None and _is_pointwise(self.units.get(first)):
            blocks += self._feeders(blocks, lambda node: node == first)
        if self._is_convex(blocks):
            self._group(role, blocks)

    def _group_branches(self, fork: int, nodes: list[int]) -> None:
        """Branches side by side, as in Inception; or one beside its own input, as in DenseNet."""
        layers = [x for n in nodes[1:] if n in self.units for x in self.units[n].layers]
        is_dense = fork in self.wiring.before[nodes[0]]
        resizes = any(x.facts.get("scale") or x.facts.get("transposed") for x in layers)
        is_too_long = is_dense and len(nodes) > _MOST_DENSE_UNITS
        if resizes or is_too_long or not self._has(nodes, Trait.CONVOLUTION):
            return
        squeezes = _is_pointwise(self.units.get(fork)) and not is_dense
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
        known = {signature for signature in known if len(set(signature)) > 1}
        lengths = sorted(set(map(len, known)), reverse=True)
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
