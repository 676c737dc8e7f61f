"""Find each kernel's graph, and in it the node whose name, result or position it has."""

import collections
import functools
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sphinx_onnx.model.overlay import Kernel
from sphinx_onnx.operators import table
from sphinx_onnx.overlays.profiling.names import BLOCKED, FIXED_BRANCH, is_nameless, node_names
from sphinx_onnx.overlays.profiling.pairing import family_of, likeness, pair
from sphinx_onnx.overlays.profiling.program import Program, ProgramNode
from sphinx_onnx.selection.part import Part

_CONVERTS = re.compile(r"InsertedPrecisionFreeCast_(.+?)(?:_token_\d+)?|(.+)_d?q")
_MOST_FUSED = 3  # nodes that follow a convolution in one kernel
_FOLDED_INTO_CONV = ("BatchNormalization", "Add", "Mul")


class _Fit(NamedTuple):
    score: tuple[int, ...]  # the more, the likelier that the kernels ran in this graph
    steps: list[list[ProgramNode]]  # of each kernel


def match_kernels(kernels: Sequence[Kernel], parts: Mapping[str, Part]) -> list[list[str]]:
    """Return the references of each kernel's nodes. `parts` has every graph, by prefix.

    What cannot be placed inside an If or a Loop counts for that node.
    """
    program = functools.cache(functools.partial(Program, parts))
    everywhere = collections.defaultdict(list)
    for prefix, part in parts.items():
        for index, node in enumerate(part.flow.nodes):
            everywhere[node.name].append(ProgramNode(prefix, part, index))
    visits = collections.defaultdict(list)
    for position, kernel in enumerate(kernels):  # a parent comes before what it ran
        visits[kernel.parent, kernel.visit].append(position)
    found: list[list[ProgramNode]] = [[] for _ in kernels]
    for (parent, _), positions in visits.items():
        owners = [] if parent is None else found[parent]
        graphs = [f"{step.ref}/{name}/" for step in owners for name, _ in step.node.graphs]
        choices = [program(prefix) for prefix in ([""] if parent is None else graphs)]
        for position, steps in zip(positions, _best(choices, [kernels[p] for p in positions])):
            if not steps:
                kernel = kernels[position]
                names = [] if is_nameless(kernel) else node_names(kernel)
                steps = next((everywhere[n] for n in names if len(everywhere[n]) == 1), owners)
            found[position] = steps
    _place_fixed_branches(kernels, found, parts)
    return [[step.ref for step in steps] for steps in found]


def _best(programs: Sequence[Program], kernels: Sequence[Kernel]) -> list[list[ProgramNode]]:
    """Return each kernel's steps in the graph that fits best; no steps if two fit equally well."""
    fits = sorted((_fit(each, kernels) for each in programs), key=lambda fit: fit.score)
    if not fits or (fits[1:] and fits[-2].score == fits[-1].score):
        return [[] for _ in kernels]
    return fits[-1].steps


def _fit(program: Program, kernels: Sequence[Kernel]) -> _Fit:
    """Match kernels to one graph by position, name and order, and score how well they fit."""
    numbered = zip(kernels, program.by_position(kernels))
    known = [step or _by_name(kernel, program) for kernel, step in numbered]
    paired = pair(program, kernels, known)
    taken = {step for steps in paired for step in steps}
    score = (
        sum(map(bool, known)),
        sum(map(bool, paired)),
        sum(likeness(kernel, steps[0]) for kernel, steps in zip(kernels, paired) if steps),
        -sum(step not in taken and _must_run(step) for step in program.steps),
    )
    return _Fit(score, [steps or _converted(k, program) for k, steps in zip(kernels, paired)])


def _must_run(step: ProgramNode) -> bool:
    """Tell whether a node is one that the runtime cannot drop without a trace in the profile."""
    node = step.node
    if node.op in _FOLDED_INTO_CONV and any(each.node.op == "Conv" for each in step.before):
        return False
    is_idle = node.body or node.op == "Dropout" or table.category(node) == "layout"
    return step.is_data and not is_idle


def _by_name(kernel: Kernel, program: Program) -> ProgramNode | None:
    """Return the step that a kernel is named after, by the name of the node or of its result."""
    named = next(filter(None, map(program.named.get, node_names(kernel))), None)
    if named and is_nameless(kernel) and kernel.op and named.node.op != kernel.op:
        return None
    if named or not (blocked := BLOCKED.fullmatch(kernel.name)):
        return named
    # A kernel on blocks of channels is named after the result of its last step.
    step = at = program.makers.get(blocked["result"])
    for _ in range(_MOST_FUSED + 1 if kernel.op == "Conv" and not blocked["stands_in"] else 0):
        if not at or family_of(at.node.op) == "conv":
            return at or step
        at = at.before[0] if len(at.before) == 1 else None
    return step


def _converted(kernel: Kernel, program: Program) -> list[ProgramNode]:
    """Return the maker, or else a reader, of the value that an added cast or quantiser converts."""
    if not (converts := _CONVERTS.fullmatch(kernel.name)):
        return []
    name = converts[1] or converts[2]
    return [program.makers[name]] if name in program.makers else program.readers.get(name, [])[:1]


def _place_fixed_branches(
    kernels: Sequence[Kernel], found: list[list[ProgramNode]], parts: Mapping[str, Part]
) -> None:
    """Fill in `found` for the kernels of an If with a constant condition, if there is just one.

    The runtime replaces such an If by one branch, whose nodes lose their names.
    """
    lost = [p for p, k in enumerate(kernels) if not found[p] and FIXED_BRANCH.match(k.name)]
    if not lost:
        return
    taken = {step.ref for steps in found for step in steps}
    gone = [s for s in Program(parts, "").steps if s.node.op == "If" and s.ref not in taken]
    if len(gone) != 1:
        return
    branch = FIXED_BRANCH.findall(kernels[lost[0]].name)[0]
    if (prefix := f"{gone[0].ref}/{branch}/") in parts:
        paired = pair(Program(parts, prefix), [kernels[p] for p in lost], [None] * len(lost))
        for position, steps in zip(lost, paired):
            found[position] = steps or gone
