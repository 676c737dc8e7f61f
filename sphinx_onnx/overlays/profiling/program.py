"""A graph as onnxruntime holds it before it optimises: numbered, and with its calls inlined."""

import collections
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sphinx_onnx.model.graph import Node
from sphinx_onnx.model.overlay import Kernel
from sphinx_onnx.operators.layout import is_constant
from sphinx_onnx.overlays.profiling.names import INLINED, is_nameless, position_of
from sphinx_onnx.reading.expansions import expansion
from sphinx_onnx.selection.part import Part


@dataclass(eq=False)
class ProgramNode:
    """A node at one place in the model."""

    prefix: str
    part: Part
    index: int
    before: list["ProgramNode"] = field(default_factory=list)  # its data's makers, through calls
    body: list["ProgramNode"] = field(default_factory=list)  # of the function that it calls

    @property
    def node(self) -> Node:
        return self.part.flow.nodes[self.index]

    @property
    def ref(self) -> str:
        return f"{self.prefix}{self.index}"

    @property
    def is_data(self) -> bool:
        return self.index in self.part.roles.data


def _is_kernel_of(kernel: Kernel, node: Node) -> bool:
    """Tell whether a kernel's operator and name agree with those of a node."""
    if kernel.op != node.op:
        return False
    if kernel.name.startswith(INLINED):
        return kernel.name.endswith(node.name)
    return kernel.name == node.name if kernel.name and node.name else is_nameless(kernel)


class Program:
    """The graph at `prefix`, with its own nodes in `own`, and with those of its calls in `steps`.

    `parts` has each graph of the model, by the prefix of its nodes' references.
    """

    def __init__(self, parts: Mapping[str, Part], prefix: str) -> None:
        self._parts = parts
        self.steps: list[ProgramNode] = []  # each after those that it reads
        self.own = self._inline(prefix, {})
        self.named = {step.node.name: step for step in reversed(self.own) if step.node.name}
        self.makers = {name: step for step in self.own for name in step.node.outputs if name}
        self.readers: dict[str, list[ProgramNode]] = collections.defaultdict(list)
        for step in self.own:
            for name in step.node.inputs:
                self.readers[name].append(step)

    def _inline(self, prefix: str, made: dict[str, ProgramNode | None]) -> list[ProgramNode]:
        """Return a graph's steps in the order of the file. `made` gains the maker of each value."""
        part = self._parts[prefix]
        steps = [ProgramNode(prefix, part, index) for index in range(len(part.flow.nodes))]
        for step in (steps[index] for index in part.flow.order):
            node, inside = step.node, f"{step.ref}/function/"
            sources = [made.get(name) for name in node.reads]
            if node.body:
                inner = dict(zip(node.body.inputs, sources))
                step.body = self._inline(inside, inner)
                made |= zip(node.outputs, map(inner.get, node.body.outputs))
            elif step.is_data:
                step.before = list(dict.fromkeys(filter(None, sources)))
                made |= dict.fromkeys(filter(None, node.outputs), step)
            self.steps.append(step)
        return steps

    def by_position(self, kernels: Sequence[Kernel]) -> list[ProgramNode | None]:
        """Number the nodes as the runtime does, and return the step that each kernel still is.

        Constants get no number. The body of a call, or of an operator that has no kernel, gets the
        next free ones.
        """
        at = {position: k for k in kernels if (position := position_of(k)) is not None}
        numbered = [(s, s.node) for s in self.own if not is_constant(s.node)]
        plain = len(numbered)
        last = max((p for p, k in at.items() if is_nameless(k) or INLINED in k.name), default=-1)
        for position, (step, node) in enumerate(numbered):  # it grows
            if len(numbered) > last:
                break
            if position in at:
                continue
            if node.body:
                numbered += ((s, s.node) for s in step.body if not is_constant(s.node))
            else:
                numbered += ((step, n) for n in _expanded(step, node, at, len(numbered)))
        fits = {p: _is_kernel_of(at[p], node) for p, (_, node) in enumerate(numbered) if p in at}
        is_sure = all(fit for position, fit in fits.items() if position >= plain)
        found = {p: numbered[p][0] for p, fit in fits.items() if fit and (is_sure or p < plain)}
        return [None if (p := position_of(k)) is None else found.get(p) for k in kernels]


def _expanded(step: ProgramNode, node: Node, at: Mapping[int, Kernel], start: int) -> list[Node]:
    """Return the body of an operator, if the kernels from `start` on are its nodes."""
    graph = expansion(node, step.part.graph.types if node is step.node else {})
    body = [each for each in graph.nodes if not is_constant(each)] if graph else []
    fits = [_is_kernel_of(at[p], each) for p, each in enumerate(body, start) if p in at]
    has_no_kernel = node.op == "CastLike"  # its Cast is often optimised away
    return body if all(fits) and (fits or has_no_kernel) else []
