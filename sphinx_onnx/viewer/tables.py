"""A summary's tables as HTML, where there is no Sphinx to write them."""

import html
from collections.abc import Mapping, Sequence

from sphinx_onnx.wording.tables import CellKind, Table

INDENT = "\N{NO-BREAK SPACE}" * 4


def bar_html(share: float) -> str:
    """Return a bar that is filled to this share."""
    filled = f'<rect width="{share:.1%}" height="100%"/>'
    return f'<svg class="ox-bar" aria-hidden="true">{filled}</svg>'


def _cell(tag: str, text: str, kind: CellKind, address: str = "") -> str:
    content = html.escape(text)
    content = f"<code>{content}</code>" if kind == "code" and tag == "td" else content
    content = f'<a href="{html.escape(address)}">{content}</a>' if address else content
    return f'<{tag} class="ox-{kind}">{content}</{tag}>'


def _table(table: Table, links: Mapping[tuple[int, int], str]) -> str:
    kinds, bars = table["kinds"], table["bars"]
    head = "".join(_cell("th", *pair) for pair in zip(table["columns"], kinds))
    rows = [f"<tr>{head}{'<td></td>' * bool(bars)}</tr>"] if head else []
    for number, (first, *rest) in enumerate(table["rows"]):
        indent = INDENT * table["levels"][number] if table["levels"] else ""
        pairs = enumerate(zip((indent + first, *rest), kinds))
        cells = "".join(_cell("td", *pair, links.get((number, k), "")) for k, pair in pairs)
        rows.append(f"<tr>{cells}{f'<td>{bar_html(bars[number])}</td>' if bars else ''}</tr>")
    body = f"<caption>{html.escape(table['title'])}</caption>{''.join(rows)}"
    return f'<div class="ox-scroll" tabindex="0"><table class="ox-table">{body}</table></div>'


def tables_html(tables: Sequence[Table], links: Mapping[tuple[int, int], str] | None = None) -> str:
    """`links` has addresses for cells of the first table, by row and column."""
    return "".join(_table(table, {} if k else links or {}) for k, table in enumerate(tables))
