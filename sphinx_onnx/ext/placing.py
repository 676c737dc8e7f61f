"""Swap each placeholder for standard nodes that suit the builder."""

from docutils import nodes
from sphinx.application import Sphinx

from sphinx_onnx import markup
from sphinx_onnx.ext.assets import NEEDS_ASSETS
from sphinx_onnx.ext.directives import PLACEHOLDER
from sphinx_onnx.ext.outcomes import Outcome
from sphinx_onnx.ext.pages import pages_of
from sphinx_onnx.ext.scheduler import Scheduler
from sphinx_onnx.ext.tables import table_node
from sphinx_onnx.ext.typesetting import speller
from sphinx_onnx.text.tables import Table

_NOT_SHOWN = "(The model is not shown; see the build's warnings.)"
# In points: what a PDF page's text block leaves for a figure and its caption.
_PAPER_WIDTH, _PAPER_HEIGHT, _PAPER_SCALE = 460, 580, 0.9


class Placer:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def place_all(self, app: Sphinx, doctree: nodes.document, docname: str) -> None:
        for placeholder in [n for n in doctree.findall(nodes.literal_block) if PLACEHOLDER in n]:
            outcome, origin = Outcome(), docname
            if placeholder[PLACEHOLDER]:
                origin, position = placeholder[PLACEHOLDER]
                outcome = self._scheduler.outcome(pages_of(app.env)[origin].jobs[position], origin)
            made = _nodes(app, placeholder, outcome, origin)
            _replace(placeholder, made)


def _nodes(
    app: Sphinx, placeholder: nodes.Element, outcome: Outcome, docname: str
) -> list[nodes.Element]:
    product, classes, spell = outcome.product, placeholder["classes"], speller(app.builder)
    in_figure = isinstance(placeholder.parent, nodes.figure)
    alt, width, align = (placeholder[f"onnx_{name}"] for name in ("alt", "width", "align"))
    if (product and product.tables) or isinstance(placeholder.parent, nodes.table):
        tables = (
            product.tables
            if product
            else [Table(title="Summary", columns=[], kinds="t", rows=[[_NOT_SHOWN]], bars=[])]
        )
        return [table_node(table, app.builder, classes) for table in tables]
    if product and outcome.image:
        path = str(outcome.image)
        app.env.images.add_file(docname, path)
        image = nodes.image(
            uri=path, candidates={"*": path}, alt=alt or product.alt, classes=classes
        )
        if outcome.image.suffix == ".pdf" and not width:
            across, down = product.size
            width = (
                f"{across * min(_PAPER_SCALE, _PAPER_WIDTH / across, _PAPER_HEIGHT / down):.0f}pt"
            )
        image.attributes.update(
            {"width": width} if width else {}, **({} if in_figure else {"align": align})
        )
        return [image]
    if product and product.svg:
        classes = [*classes, *[f"ox-align-{align}"] * (not in_figure)]
        html = markup.embed(
            product.svg, product.viewer, app.config.onnx_operator_url, classes, width, alt
        )
        raw = nodes.raw("", html, format="html", classes=["no-search"])
        raw[NEEDS_ASSETS] = True
        return [raw]
    text = spell(product.text) if product else _NOT_SHOWN
    return [nodes.literal_block(text, text, language="none", classes=classes)]


def _replace(placeholder: nodes.Element, made: list[nodes.Element]) -> None:
    parent = placeholder.parent
    for node in made:
        node.source, node.line = placeholder.source, placeholder.line
    if isinstance(parent, nodes.table):  # a summary's caption goes to its first table
        first = made.pop(0)
        parent["classes"] += first["classes"]
        parent[NEEDS_ASSETS] = True
        parent.replace(placeholder, first.children)
        holder = parent.parent
        holder[holder.index(parent) + 1 : holder.index(parent) + 1] = made
    elif placeholder["ids"]:  # raw nodes and images would lose them
        parent.replace(placeholder, [nodes.target(ids=placeholder["ids"]), *made])
    else:
        parent.replace(placeholder, made)
