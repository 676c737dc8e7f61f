"""Swap each placeholder for standard nodes that suit the builder."""

import functools

from docutils import nodes
from sphinx.application import Sphinx

from sphinx_onnx.diagnostics import Error, own_bugs, printable
from sphinx_onnx.ext import tabling
from sphinx_onnx.ext.assets import NEEDS_ASSETS, VIEWER_DATA, stand_in_for
from sphinx_onnx.ext.listings import ListingNode
from sphinx_onnx.ext.outcomes import Outcome, extracts_messages, form_of
from sphinx_onnx.ext.placeholders import Placeholder
from sphinx_onnx.ext.scheduler import Scheduler
from sphinx_onnx.ext.tables import surround, table_node
from sphinx_onnx.ext.typesetting import speller
from sphinx_onnx.jobs.products import Card, Drawing, Index, Listing
from sphinx_onnx.viewer import markup

_NOT_SHOWN = "(The model is not shown; see the build's warnings.)"
# In points: what a PDF page's text block leaves for a figure and its caption.
_PAPER_WIDTH, _PAPER_HEIGHT, _PAPER_SCALE = 460, 580, 0.9
# LaTeX never breaks a page after a heading, so a tall image there would run off it.
_MAY_BREAK_PAGE = r"\mbox{}\par\mbox{}\par\vspace{-2\baselineskip}\penalty0"


def place_all(scheduler: Scheduler, app: Sphinx, doctree: nodes.document, docname: str) -> None:
    """Replace each placeholder of a page with its result, or with a note that it failed."""
    if extracts_messages(app.builder):
        return
    for placeholder in list(doctree.findall(Placeholder)):
        outcome, origin = Outcome(), docname
        if placeholder["job"]:
            origin, position = placeholder["job"]
            outcome = scheduler.outcome(origin, position)
        try:
            with own_bugs():
                if placeholder["table"]:
                    origin, position = placeholder["table"]
                    outcome.product = tabling.assemble(scheduler, app, origin, position)
                if isinstance(outcome.product, Index):
                    made = _index_nodes(app, placeholder, outcome.product, docname)
                else:
                    made = _nodes(app, placeholder, outcome, origin)
        except Error as error:
            scheduler.fail(origin, error, f"{placeholder.source}:{placeholder.line}")
            made = _nodes(app, placeholder, Outcome(), origin)
        for table in _replace(placeholder, made):
            surround(table, app.builder)


def _index_nodes(
    app: Sphinx, placeholder: nodes.Element, index: Index, written: str
) -> list[nodes.Element]:
    """Return a table of models and, under it, the names of those that it lacks."""
    links = {
        cell: functools.partial(tabling.link_to, app, written, target)
        for cell, target in index.links.items()
    }
    made: list[nodes.Element] = [
        table_node(index.tables[0], app.builder, placeholder["classes"], links)
    ]
    if names := ", ".join(map(printable, index.data["left_out"])):
        shown = nodes.literal("", speller(app.builder)(names))
        rest = nodes.Text("; see the build's warnings.)")
        made.append(nodes.paragraph("", "(Left out: ", shown, rest, translatable=False))
    return made


def _nodes(
    app: Sphinx, placeholder: nodes.Element, outcome: Outcome, docname: str
) -> list[nodes.Element]:
    """Return the nodes that show an outcome: tables, an image, inline SVG or a listing."""
    product, classes, spell = outcome.product, placeholder["classes"], speller(app.builder)
    in_figure = isinstance(placeholder.parent, nodes.figure)
    alt, width, align = (placeholder[name] for name in ("alt", "width", "align"))
    if isinstance(product, Card) and product.tables:
        made: list[nodes.Element] = []
        for table in product.tables:
            made.append(nodes.rubric("", table["title"], translatable=False))
            made.append(table_node(table, app.builder, classes, {}))
        return made[1:] if placeholder["in_table"] or len(product.tables) == 1 else made
    if isinstance(product, Drawing) and outcome.image:
        path = str(outcome.image)
        app.env.images.add_file(docname, path)
        image = nodes.image(
            uri=path, candidates={"*": path}, alt=alt or product.picture.alt, classes=classes
        )
        if width:
            image["width"] = width
        if not in_figure:
            image["align"] = align
        if outcome.image.suffix != ".pdf":
            return [image]
        if not (width or product.picture.is_true_size):
            image["width"] = _paper_width(*outcome.size)
        return [image] if in_figure else [nodes.raw("", _MAY_BREAK_PAGE, format="latex"), image]
    if isinstance(product, Drawing):
        classes = classes if in_figure else [*classes, f"ox-align-{align}"]
        stand_in = product.viewer and stand_in_for(product.viewer)
        picture = product.picture._replace(alt=alt or product.picture.alt)
        key = placeholder["key"] or outcome.name
        url = app.config.onnx_operator_url
        look = markup.Embedding(outcome.name, key, classes, width, url, outcome.found.data)
        html = markup.embed(picture, stand_in, look)
        raw = nodes.raw("", html, format="html", classes=["no-search"])
        raw[NEEDS_ASSETS] = True
        if stand_in:
            raw[VIEWER_DATA] = {stand_in: product.viewer}
        return [raw]
    text = spell(product.text) if isinstance(product, Listing) else _NOT_SHOWN
    if isinstance(product, Listing) and form_of(app.builder) == "inline":
        listing = ListingNode(
            text, text, classes=[*classes, "no-search"], wrap_past=product.wrap_past
        )
        listing[NEEDS_ASSETS] = True
        return [listing]
    return [nodes.literal_block(text, text, language="none", classes=[*classes, "no-search"])]


def _paper_width(width: float, height: float) -> str:
    return f"{width * min(_PAPER_SCALE, _PAPER_WIDTH / width, _PAPER_HEIGHT / height):.0f}pt"


def _replace(placeholder: nodes.Element, made: list[nodes.Element]) -> list[nodes.table]:
    """Put `made` in the placeholder's place, and return the tables among what now stands there."""
    parent = placeholder.parent
    for node in made:
        node.source, node.line = placeholder.source, placeholder.line
    if placeholder["in_table"] and isinstance(made[0], nodes.table):
        group = parent.parent.parent.parent  # a summary's caption goes to its first table
        table, first = group.parent, made.pop(0)
        table.update_all_atts(first)
        table.replace(group, first.children)
        table.parent.insert(table.parent.index(table) + 1, made)
        made = [table, *made]
    elif placeholder["ids"]:  # raw nodes and images would lose them
        parent.replace(placeholder, [nodes.target(ids=placeholder["ids"]), *made])
    else:
        parent.replace(placeholder, made)
    return [node for node in made if isinstance(node, nodes.table)]
