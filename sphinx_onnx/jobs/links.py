"""Find the nodes that each link to a figure means."""

from collections.abc import Sequence

from sphinx_onnx import entries
from sphinx_onnx.diagnostics import Error, Notice, Subtype, shorten
from sphinx_onnx.jobs.products import Product
from sphinx_onnx.jobs.request import Request
from sphinx_onnx.model.graph import Model
from sphinx_onnx.selection.chosen_graph import graph_to_show
from sphinx_onnx.selection.nested_parts import every_part, references
from sphinx_onnx.selection.part import choose_part


def make(models: Sequence[Model], request: Request) -> Product:
    """Return a product whose data has each selector's references. One that fails has a notice."""
    shown, options = graph_to_show(models[-1], request.options)
    root = choose_part(shown, options)
    graphs, product = list(every_part(root, options, shown.prefix)), Product()
    chosen = {f"{found.prefix}{index}" for found in graphs for index in found.part.chosen}
    for selector in request.selectors:
        try:
            patterns = entries.filled_items(selector) or (selector,)
            for pattern in patterns:
                root.authored.deep.find("onnx-node", pattern)
            refs = [ref for g in graphs for ref in references(g, patterns, g is graphs[0])]
            if not (refs := [ref for ref in refs if ref in chosen]):
                cause = f"'{shorten(selector, 80)}' lies outside the part that the figure shows"
                raise Error(Subtype.SELECT, f"onnx-node: {cause}; link to another figure")
            product.data[selector] = refs
        except Error as error:
            product.notices.append(Notice("select", str(error), selector))
    return product
