"""The MACs of a card, in terms of the sizes that the card shows."""

from collections.abc import Mapping

from sphinx_onnx.model import sizes
from sphinx_onnx.model.graph import Graph, Node, Type
from sphinx_onnx.model.knowledge import Knowledge
from sphinx_onnx.model.sizes import Atom, Extent, Size
from sphinx_onnx.operators import macs
from sphinx_onnx.selection.part import Part
from sphinx_onnx.wording import spelling


def names_on_card(part: Part, whole: Graph) -> dict[Atom, Size]:
    """Return the symbols of inputs and outputs. One that shows as `?` is named by its place."""
    names: dict[Atom, Size] = {}
    for graph, ports in (part.graph, (*part.inputs, *part.outputs)), (whole, whole.inputs):
        for port in ports:
            found = graph.types.get(port, Type())
            for axis, size in enumerate((found.inner or found).shape or ()):
                for atom in sizes.atoms_in(size):
                    if atom.kind == "named":
                        names[atom] = sizes.size_of(atom)
                    elif atom.kind == "unnamed" and size == sizes.size_of(atom):
                        names.setdefault(atom, sizes.symbol("unnamed", f"{port}[{axis}]"))
    return names


def _renamed(count: Extent, names: Mapping[Atom, Size]) -> Extent:
    def replacement(atom: Atom) -> Extent:
        args = [_renamed(arg, names) for arg in atom.args]
        return Knowledge().rebuilt(atom, args) if args else names[atom]

    return sizes.replaced(count, replacement) if isinstance(count, Size) else count


def count_in(names: Mapping[Atom, Size], node: Node, graph: Graph) -> macs.Macs:
    """A node whose work depends on any other size is not counted."""
    found = macs.count_node(node, graph)
    if not all(atom.args or atom in names for atom in sizes.atoms_in(found.count)):
        return macs.not_counted(node)
    return macs.Macs(_renamed(found.count, names), found.uncounted)


def formula_text(found: macs.Macs) -> str:
    """A partial count says that it is one."""
    text = spelling.macs_text(found.count)
    if not (found.uncounted and spelling.is_readable(found.count)):
        return text
    return f"at least {text}" if found.count else "unknown"
