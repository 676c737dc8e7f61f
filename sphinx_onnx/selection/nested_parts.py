"""Every graph of a model with its selectors, to find nodes wherever they are."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sphinx_onnx.model.graph import Graph
from sphinx_onnx.options import Options, for_inner_graphs
from sphinx_onnx.selection.part import Part, choose_part


class Found(NamedTuple):
    prefix: str  # of its nodes' references
    part: Part


def every_part(part: Part, options: Options, prefix: str) -> Iterator[Found]:
    """Yield a part, and then those of the subgraphs and functions of its chosen nodes."""
    yield Found(prefix, part)
    for index, node in enumerate(part.flow.nodes):
        for name, graph in node.inner if index in part.chosen else ():
            inner = _inner_part(part, index, graph, options.inside)
            yield from every_part(inner, options.inside, f"{prefix}{index}/{name}/")


def _inner_part(part: Part, index: int, graph: Graph, options: Options) -> Part:
    """Choose the part of one inner graph of a node, with the constants that the node hands it."""
    is_fixed = [
        maker not in part.roles.data and not (maker is None and part.flow.is_fed(name))
        for maker, name in part.flow.operands(index)
    ]
    return choose_part(graph, options, outer=part.flow.handed_to(index, graph, is_fixed))


def references(found: Found, selector: str | Sequence[str], is_root: bool) -> list[str]:
    """Return the references of the nodes that a selector, or one pattern, picks in one part.

    Plumbing counts only where a pattern matches nothing else, and a position only in the root.
    """
    part, patterns = found.part, [selector] if isinstance(selector, str) else selector
    picks = part.authored.own.picks(patterns if is_root else for_inner_graphs(patterns))
    return [
        f"{found.prefix}{i}" for nodes in picks for i in sorted(nodes & part.roles.data or nodes)
    ]
