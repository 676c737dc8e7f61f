"""Tables in GitHub's Markdown."""

import re
from collections.abc import Iterable, Mapping

from sphinx_onnx.output.markdown import code, prose
from sphinx_onnx.wording.tables import CellKind, Table

_INDENT = "&emsp;"


def _cell(text: str, kind: CellKind) -> str:
    if len(parts := re.split(r"(?<=\\)\|", text)) > 1:  # parsers disagree on such a bar
        return "&#124;".join(_cell(part, kind) for part in parts)
    spelt = code(text) if kind == "code" and text.strip(" –") else prose(text, keeps_quotes=True)
    return spelt.replace("|", r"\|")  # even in code, a bar would end the cell


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def table_markdown(table: Table, links: Mapping[tuple[int, int], str], is_titled: bool) -> str:
    """Write a table. `links` has quoted addresses, by row and column.

    Markdown demands a header, so a table without one has its title there.
    """
    kinds = table["kinds"]
    header = table["columns"] or [table["title"], *[""] * (len(kinds) - 1)]
    lines = [f"**{prose(table['title'])}**", ""] if is_titled and table["columns"] else []
    lines.append(_line(_cell(heading, "text") for heading in header))
    lines.append(_line("---:" if kind == "number" else ":---" for kind in kinds))
    for number, row in enumerate(table["rows"]):
        cells = [_cell(*pair) for pair in zip(row, kinds)]
        for column, cell in enumerate(cells):
            if address := links.get((number, column)):
                cells[column] = f"[{cell}]({address})"
        cells[0] = _INDENT * (table["levels"][number] if table["levels"] else 0) + cells[0]
        lines.append(_line(cells))
    return "\n".join(lines)
