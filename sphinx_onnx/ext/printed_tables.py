"""Fit a table to a page of a PDF, where a word that outgrows its column is covered by the next.

Widths are in characters of the page's own font size.
"""

import math
import re
from typing import NamedTuple

from sphinx_onnx.wording.tables import Table

WIDEST_COLUMN = 40
_PAGE_WIDTH, _PAGE_LINES = 86, 30
_BAR = 9
_TIGHT = r"\setlength{\tabcolsep}{3pt}"
_STYLES = (  # each with the size of its font, the room between its columns, and its longest word
    ("", 1, 2.6, 18),
    (r"\small" + _TIGHT, 0.9, 1.4, 18),
    (r"\footnotesize" + _TIGHT, 0.8, 1.4, 18),
    (r"\scriptsize" + _TIGHT, 0.7, 1.4, 18),
    (r"\scriptsize" + _TIGHT, 0.7, 1.4, 12),
    (r"\tiny" + _TIGHT, 0.5, 1.4, 12),
)
_COMFORT = 0.2  # the share of its wish beyond its longest word that a column should get
_SMALL = 0.7  # from this size down, a font is kept if it holds the words at all


class TableFit(NamedTuple):
    widths: list[int]  # in proportion
    font: str  # LaTeX commands, or none
    is_long: bool  # it may need more than one page
    longest: int  # a longer word must be cut into pieces


def pieces(text: str, longest: int) -> list[str]:
    """Cut a text where a line may break within a long word: after "_", or else anywhere."""
    found = [""]
    for word in re.split("( )", text):
        cut = re.findall(rf"[^_]{{1,{longest - 1}}}_?|_", word)
        first, *rest = cut if len(word) > longest else [word]
        found[-1] += first
        found += rest
    return found


def fitted(table: Table) -> TableFit:
    """Give each column its longest word, in a smaller font if need be, and share out the rest."""
    rows = [table["columns"], *table["rows"]] if table["columns"] else table["rows"]
    columns = list(zip(*rows))
    words = [
        max((len(word) for text in each for word in text.split()), default=0) for each in columns
    ]
    for font, scale, padding, longest in _STYLES:  # noqa: B007
        least = [n if k == "number" else min(n, longest) for n, k in zip(words, table["kinds"])]
        extra = [max(0, min(WIDEST_COLUMN, max(map(len, c))) - n) for c, n in zip(columns, least)]
        if table["bars"]:
            least, extra = [*least, _BAR], [*extra, 0]
        wanted = sum(least) + _COMFORT * sum(extra)
        room = (_PAGE_WIDTH - padding * len(least)) / scale
        if room >= (wanted if scale > _SMALL else sum(least)):
            break
    share = min(1, max(0, room - sum(least)) / (sum(extra) or 1))
    held = [max(1, n + share * more) for n, more in zip(least, extra)]
    lines = sum(max(math.ceil(len(text) / n) for text, n in zip(row, held)) for row in rows)
    widths = [round(10 * (n * scale + padding)) for n in held]
    return TableFit(widths, font, lines > _PAGE_LINES, longest)
