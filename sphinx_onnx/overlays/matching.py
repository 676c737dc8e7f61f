"""Find the nodes that each record of an overlay is about, in the whole model."""

import collections
from collections.abc import Sequence

from sphinx_onnx.model import limits
from sphinx_onnx.model.graph import Model
from sphinx_onnx.model.overlay import Overlay
from sphinx_onnx.operators.layout import is_constant
from sphinx_onnx.options import Options
from sphinx_onnx.overlays.profiling.names import BLOCKED, stems
from sphinx_onnx.selection.nested_parts import Found, every_part, references
from sphinx_onnx.selection.part import Part, choose_part

_ELSEWHERE = "model:"  # before a reference that would be taken for one into the function shown


def match(overlay: Overlay, model: Model, shown: Sequence[Found]) -> list[list[str]]:
    """Return the references of each record's nodes, be they shown or not."""
    root = shown[0].part
    is_all = root.graph is model.graph and root.is_whole
    whole = shown if is_all else [*every_part(choose_part(model.graph, Options()), Options(), "")]
    if overlay.runs:
        from sphinx_onnx.overlays.profiling.kernels import match_kernels

        kernels = [record.kernel for record in overlay.records if record.kernel]
        matches = match_kernels(kernels, dict(whole))
    else:
        matches = _rows(overlay, whole)
    if function := next((f.name for f in model.functions if f.graph is root.graph), ""):
        matches = _into_function(matches, whole, function)
    if overlay.runs:
        parts = dict(shown)
        return [[_charged_to(ref, parts) for ref in refs] for refs in matches]
    return matches if is_all else [a or b for a, b in zip(_rows(overlay, shown), matches)]


def _rows(overlay: Overlay, graphs: Sequence[Found]) -> list[list[str]]:
    """Return the references for each row of a table.

    Its key is a node's name, as the file or a profile has it, or else a selector.
    """
    named: dict[str, list[str]] = collections.defaultdict(list)
    makers: dict[str, list[str]] = collections.defaultdict(list)
    for prefix, part in graphs:
        position = 0
        for index, node in enumerate(part.flow.nodes):
            name = node.name or f"{node.op}_{position}"
            if node.name or not (is_constant(node) or name in named):
                named[name].append(f"{prefix}{index}")
            position += not is_constant(node)
            for result in node.outputs:
                makers[result].append(f"{prefix}{index}")
    has_selectors = len(overlay.records) <= limits.MAX_SELECTOR_ROWS
    matches = []
    for record in overlay.records:
        names = [record.key, *stems(record.key.removesuffix("_kernel_time"))]
        refs = next(filter(None, map(named.get, names)), [])
        if not refs and (blocked := BLOCKED.fullmatch(names[1])):
            refs = list(makers.get(blocked["result"]) or named.get(blocked["result"], []))
        for found in graphs if has_selectors and not refs else ():
            refs += references(found, record.key, found is graphs[0])
        matches.append(refs)
    return matches


def _into_function(
    matches: Sequence[Sequence[str]], whole: Sequence[Found], function: str
) -> list[list[str]]:
    """Rewrite references into calls of `function` as references into its body.

    So a node of the body has the values of all calls.
    """
    calls = {
        f"{prefix}{index}"
        for prefix, part in whole
        for index, node in enumerate(part.flow.nodes)
        if node.function == function
    }

    def inside(ref: str) -> str:
        levels = ref.split("/function/")
        for end in range(1, len(levels)):
            if "/function/".join(levels[:end]) in calls:
                return "/function/".join(levels[end:])
        return _ELSEWHERE + ref

    return [list(map(inside, refs)) for refs in matches]


def _charged_to(ref: str, parts: dict[str, Part]) -> str:
    """Return the node that a node's time counts for: itself, or the reader of its constant.

    So the time spent on a weight, as in dequantising it, goes to the node that reads it.
    """
    head, slash, last = ref.rpartition("/")
    if not (last.isdigit() and (part := parts.get(head + slash))):
        return ref
    index = int(last)
    while index not in part.roles.varying and len(part.flow.after[index]) == 1:
        if index in part.links or part.flow.cyclic:
            break
        (index,) = part.flow.after[index]
    return f"{head}{slash}{index}"
