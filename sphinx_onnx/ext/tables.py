"""Tables as docutils nodes."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from docutils import nodes
from sphinx.builders import Builder

from sphinx_onnx.ext import printed_tables
from sphinx_onnx.ext.assets import NEEDS_ASSETS
from sphinx_onnx.ext.outcomes import form_of
from sphinx_onnx.ext.printed_tables import TableFit
from sphinx_onnx.ext.typesetting import speller
from sphinx_onnx.viewer.tables import INDENT, bar_html
from sphinx_onnx.wording.tables import CellKind, Table, bar_text

_FONT = "onnx_font"  # an attribute of a table that needs a smaller one in LaTeX
_SHORT_TEXT = 20  # a longer one is not squeezed into a word a row
_SHORT_NUMBER = 24  # a longer one is a formula, which may take several lines
_SHORT_SHAPE = re.compile(r"(\w*\[[^][]{1,20}\];?)")  # no line breaks within it


def _bar(share: float, builder: Builder) -> nodes.Node:
    if form_of(builder) == "inline":
        return nodes.raw("", bar_html(share), format="html")
    if builder.format == "latex":
        return nodes.raw("", rf"\rule{{{share:.3f}\linewidth}}{{1ex}}", format="latex")
    return nodes.Text(bar_text(share))


def _cell(content: Sequence[nodes.Node], classes: Sequence[str]) -> nodes.entry:
    paragraph = nodes.paragraph("", "", *content, translatable=False)
    return nodes.entry("", paragraph, classes=[*classes])


def _classes(text: str, kind: CellKind, table: Table) -> list[str]:
    """A number beside a bar stays on its line, however long."""
    if kind == "number":
        return ["ox-formula" if len(text) > _SHORT_NUMBER and not table["bars"] else "ox-number"]
    return ["ox-prose"] * (kind == "text" and len(text) > _SHORT_TEXT)


def _words(
    text: str, kind: CellKind, builder: Builder, fit: TableFit | None
) -> Iterator[nodes.Node]:
    """Yield a cell's text, with marks for where a line may break and where it may not."""
    if fit and kind != "number":
        for k, piece in enumerate(printed_tables.pieces(text, fit.longest)):
            yield from [nodes.raw("", r"\allowbreak{}", format="latex")] if k else ()
            yield nodes.Text(piece)
    elif form_of(builder) == "inline" and kind == "code":
        for k, piece in enumerate(_SHORT_SHAPE.split(text)):
            yield nodes.inline("", piece, classes=["ox-whole"]) if k % 2 else nodes.Text(piece)
    else:
        yield nodes.Text(text)


def _text(
    text: str, kind: CellKind, level: int, builder: Builder, fit: TableFit | None
) -> list[nodes.Node]:
    words = list(_words(text, kind, builder, fit))
    if kind != "code" or not text:
        return words
    return [nodes.inline("", INDENT * level, nodes.literal("", "", *words))]


def table_node(
    table: Table,
    builder: Builder,
    classes: Sequence[str],
    links: Mapping[tuple[int, int], Callable[..., nodes.Node]],
) -> nodes.table:
    """`links` wrap the content of some cells, by row and column."""
    spell, kinds = speller(builder), table["kinds"]
    headings = list(map(spell, table["columns"]))
    spelt = table | {"columns": headings, "rows": [[*map(spell, row)] for row in table["rows"]]}
    fit = printed_tables.fitted(spelt) if builder.format == "latex" else None
    rows = [nodes.row() for _ in table["rows"]]
    for number, (row, texts) in enumerate(zip(rows, table["rows"])):
        for column, (text, kind) in enumerate(zip(texts, kinds)):
            level = table["levels"][number] if table["levels"] and not column else 0
            content, link = (
                _text(spell(text), kind, level, builder, fit),
                links.get((number, column)),
            )
            row += _cell([link(*content)] if link else content, _classes(text, kind, table))
    head = nodes.row()
    for text, kind in zip(headings, kinds):
        head += _cell(_text(text, "text", 0, builder, fit), ["ox-number"] * (kind == "number"))
    widths = [
        min(printed_tables.WIDEST_COLUMN, max(map(len, column))) + 4
        for column in zip(headings or table["rows"][0], *table["rows"])
    ]
    if table["bars"]:
        widths.append(12)
        head += _cell([], [])
        for row, share in zip(rows, table["bars"]):
            row += _cell([_bar(share, builder)], [])
    look, font = ["colwidths-auto"], ""
    if fit:
        widths, font = fit.widths, fit.font
        look = ["colwidths-given", *["longtable"] * fit.is_long]
    columns = (nodes.colspec(colwidth=width) for width in widths)
    heads = [nodes.thead("", head)] if headings else []
    group = nodes.tgroup("", *columns, *heads, nodes.tbody("", *rows), cols=len(widths))
    node = nodes.table("", group, classes=[*classes, "ox-table", *look])
    node[NEEDS_ASSETS], node[_FONT] = True, font
    return node


def surround(table: nodes.table, builder: Builder) -> None:
    """Keep a table within its page: by a smaller font, or by a box that scrolls.

    Themes give tables such a box in ways of their own, or not at all.
    """
    if form_of(builder) == "inline":
        opening, closing = '<div class="ox-scroll" dir="ltr" tabindex="0">', "</div>"
    elif table[_FONT]:
        opening, closing = rf"\begingroup{table[_FONT]}", r"\endgroup"
    else:
        return
    position = table.parent.index(table)
    table.parent.insert(position + 1, nodes.raw("", closing, format=builder.format))
    table.parent.insert(position, nodes.raw("", opening, format=builder.format))
