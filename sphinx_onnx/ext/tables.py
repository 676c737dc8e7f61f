"""A summary's tables as docutils nodes."""

from collections.abc import Sequence

from docutils import nodes
from sphinx.builders import Builder

from sphinx_onnx.ext.assets import NEEDS_ASSETS
from sphinx_onnx.ext.outcomes import form_of
from sphinx_onnx.ext.typesetting import speller
from sphinx_onnx.viewer.tables import INDENT, bar_html
from sphinx_onnx.wording.tables import CellKind, Table, bar_text

_WIDEST_COLUMN = 40
_SHORT_TEXT = 20  # a longer one is not squeezed into a word a row


def _bar(share: float, builder: Builder) -> nodes.Node:
    if form_of(builder) == "inline":
        return nodes.raw("", bar_html(share), format="html")
    if builder.format == "latex":
        return nodes.raw("", rf"\rule{{{share:.3f}\linewidth}}{{1ex}}", format="latex")
    return nodes.Text(bar_text(share))


def _cell(content: nodes.Node, kind: CellKind) -> nodes.entry:
    paragraph = nodes.paragraph("", "", content, translatable=False)
    is_prose = (
        kind == "text" and isinstance(content, nodes.Text) and len(content.astext()) > _SHORT_TEXT
    )
    classes = ["ox-number"] if kind == "number" else ["ox-prose"] * is_prose
    return nodes.entry("", paragraph, classes=classes)


def _text(text: str, kind: CellKind, level: int) -> nodes.Node:
    if kind != "code" or not text:
        return nodes.Text(text)
    return nodes.inline("", INDENT * level, nodes.literal("", text))


def table_node(table: Table, builder: Builder, classes: Sequence[str]) -> nodes.table:
    spell, kinds = speller(builder), table["kinds"]
    headings = list(map(spell, table["columns"]))
    rows = [nodes.row() for _ in table["rows"]]
    for row, texts, level in zip(rows, table["rows"], table["levels"] or [0] * len(rows)):
        for column, (text, kind) in enumerate(zip(texts, kinds)):
            row += _cell(_text(spell(text), kind, 0 if column else level), kind)
    head = nodes.row("", *(_cell(nodes.Text(text), kind) for text, kind in zip(headings, kinds)))
    widths = [
        min(_WIDEST_COLUMN, max(map(len, column))) + 4
        for column in zip(headings or table["rows"][0], *table["rows"])
    ]
    if table["bars"]:
        widths.append(12)
        head += _cell(nodes.Text(""), "text")
        for row, share in zip(rows, table["bars"]):
            row += _cell(_bar(share, builder), "text")
    columns = (nodes.colspec(colwidth=width) for width in widths)
    heads = [nodes.thead("", head)] if headings else []
    group = nodes.tgroup("", *columns, *heads, nodes.tbody("", *rows), cols=len(widths))
    sizing = "colwidths-given" if builder.format == "latex" else "colwidths-auto"
    node = nodes.table("", group, classes=[*classes, "ox-table", sizing])
    node[NEEDS_ASSETS] = True
    return node


def let_scroll(table: nodes.table) -> None:
    """Give a table a box that scrolls, which themes do in ways of their own or not at all."""
    position = table.parent.index(table)
    opening = '<div class="ox-scroll" dir="ltr" tabindex="0">'
    table.parent.insert(position + 1, nodes.raw("", "</div>", format="html"))
    table.parent.insert(position, nodes.raw("", opening, format="html"))
