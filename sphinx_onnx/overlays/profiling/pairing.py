"""Pair the kernels that have lost their names with the nodes that have no kernel.

The runtime runs a node as late as it can, just before the first that needs it. So, going backwards
from the last kernel, each is the node of its family that was the last to lose all its readers.
"""

import collections
import math
import re
from collections.abc import Iterator, Mapping, Sequence

from sphinx_onnx.layers.catalogue import layers_of
from sphinx_onnx.model.graph import Node, Shape
from sphinx_onnx.model.overlay import Kernel
from sphinx_onnx.operators import table
from sphinx_onnx.overlays.profiling.names import is_made_up
from sphinx_onnx.overlays.profiling.program import Program, ProgramNode

# The first pattern that an operator has gives its family. The runtime may move or add the last.
_FAMILIES = {
    "ConvTranspose": "transposed",
    "Conv": "conv",
    "MatMul|Gemm": "product",
    "QuickGelu": "silu",
    "Gelu$": "gelu",
    "LayerNormalization$|RMSNormalization": "norm",
    "Attention$|Softmax$": "attention",
    "Reshape|Transpose|Squeeze|Unsqueeze|Cast|[qQ]uantizeLinear": "",
}
_LAYERS = {"silu": "silu", "quick_gelu": "silu", "gelu": "gelu", "layer": "norm", "rms": "norm"}
_KernelSteps = Sequence[ProgramNode | None]  # of each kernel
_CHOICES = 32  # of the nodes that could be next, those whose shapes are compared


def family_of(op: str) -> str:
    """Return the family that an operator shares with its fused forms; empty if it may move."""
    found = (family for pattern, family in _FAMILIES.items() if re.search(pattern, op))
    return next(found, re.sub("^(QLinear|Nhwc|Fused)", "", op))


def _has_shape(stated: Shape | None, measured: Sequence[int] | None) -> bool:
    """Tell whether a measured shape may be the stated one, with axes reordered or merged."""
    if stated is None or measured is None:
        return True
    known = [size for size in stated if isinstance(size, int)]
    if len(known) == len(stated):
        return math.prod(known) == math.prod(measured)
    return collections.Counter(known) <= collections.Counter(measured)


def likeness(kernel: Kernel, step: ProgramNode) -> int:
    """Count how many of the first input and the first output have the kernel's shape."""
    names = (next(iter(each), "") for each in (step.node.inputs, step.node.outputs))
    types = map(step.part.graph.types.get, names)
    return sum(_has_shape(t.shape if t else None, shape) for t, shape in zip(types, kernel.shapes))


def may_move(node: Node) -> bool:
    """Tell whether the runtime may move a node, as it does casts and quantisers."""
    return node.op == "Cast" or table.category(node) == "quantization"


def _heads(
    program: Program, taken: set[ProgramNode], wanted: set[str]
) -> Iterator[tuple[ProgramNode, str]]:
    """Yield each step that has no kernel, with its family. A layer's last step stands for it."""
    steps = {(step.prefix, step.index): step for step in program.steps}
    in_layers: set[ProgramNode] = set()
    parts = {step.prefix: step.part for step in program.steps}
    for prefix, part in parts.items() if wanted.intersection(_LAYERS.values()) else ():
        for layer in layers_of(part.net):
            own = (steps[prefix, index] for index in layer.nodes)
            work = [step for step in own if step.is_data and not may_move(step.node)]
            if layer.type in _LAYERS and work and taken.isdisjoint(work):
                in_layers.update(work)
                yield max(work, key=lambda s: part.flow.position[s.index]), _LAYERS[layer.type]
    for step in program.steps:
        if step.is_data and not (step in taken or step in in_layers or step.body):
            yield step, family_of(step.node.op)


def pair(
    program: Program, kernels: Sequence[Kernel], known: _KernelSteps
) -> list[list[ProgramNode]]:
    """Return the steps of each kernel: two, where twin branches could have run in either order.

    A family is paired only if it has just as many kernels as nodes.
    """
    families = [
        family_of(kernel.op) if not step and is_made_up(kernel) else ""
        for kernel, step in zip(kernels, known)
    ]
    counts = collections.Counter(filter(None, families))
    heads = dict(_heads(program, set(filter(None, known)), set(counts))) if counts else {}
    paired = {f for f, count in collections.Counter(heads.values()).items() if counts[f] == count}
    while paired:
        chosen = {step: family for step, family in heads.items() if family in paired}
        wanted = [family if family in paired else "" for family in families]
        try:
            both = [_Walk(program, known, chosen, tie).run(kernels, wanted) for tie in (1, -1)]
        except _OutOfOrder as error:
            paired.remove(error.args[0])
        else:
            return [list(dict.fromkeys(filter(None, steps))) for steps in zip(*both)]
    return [[step] if step else [] for step in known]


class _OutOfOrder(Exception):
    """No node of this family can have run where its kernel did."""


class _Walk:
    """Goes backwards through the kernels, and gives each a node whose readers have all run.

    A step is passed when its kernel is or, if it has none, when all its readers are. `tie` is 1 or
    -1, and orders the nodes that become ready together.
    """

    def __init__(
        self, program: Program, known: _KernelSteps, heads: Mapping[ProgramNode, str], tie: int
    ) -> None:
        self._known, self._heads = known, heads
        self._rank = {step: tie * position for position, step in enumerate(program.steps)}
        self._readers = collections.Counter(b for step in program.steps for b in step.before)
        self._calls = collections.Counter(s for s in known if s and not may_move(s.node))
        self._ready: dict[str, list[ProgramNode]] = collections.defaultdict(list)  # latest last
        self._release([step for step in program.steps if not self._readers[step]])

    def run(self, kernels: Sequence[Kernel], families: Sequence[str]) -> _KernelSteps:
        """Return each kernel's step. Those with a family are paired now, the rest stay as known."""
        found = list(self._known)
        for position in reversed(range(len(kernels))):
            if family := families[position]:
                found[position] = head = self._take(kernels[position], family)
                self._release(self._freed_by(head))
            elif (step := found[position]) and self._calls[step]:
                self._calls[step] -= 1
                self._release([] if self._readers[step] else [step])
        return found

    def _take(self, kernel: Kernel, family: str) -> ProgramNode:
        """Remove and return the ready step of a family that best fits a kernel's shapes."""
        if not (ready := self._ready[family]):
            raise _OutOfOrder(family)
        latest = range(len(ready))[::-1][:_CHOICES]
        return ready.pop(max(latest, key=lambda position: likeness(kernel, ready[position])))

    def _freed_by(self, step: ProgramNode) -> list[ProgramNode]:
        """Pass a step, and return the steps that this leaves with no reader."""
        self._readers.subtract(step.before)
        return [earlier for earlier in step.before if not self._readers[earlier]]

    def _release(self, unread: list[ProgramNode]) -> None:
        """Make steps with no reader ready for pairing, and pass those that expect no kernel."""
        heads = []
        while unread:
            if (step := unread.pop()) in self._heads:
                heads.append(step)
            elif not self._calls[step]:
                unread += self._freed_by(step)
        for step in sorted(heads, key=self._rank.__getitem__):
            self._ready[self._heads[step]].append(step)
