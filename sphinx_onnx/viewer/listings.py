"""A listing as HTML whose long lines wrap under their own indent, and still copy as they are."""

import html
import re

_MOST_LETTERS = 160
_MARGIN = re.compile(r"[ ─│┌┬├┼└┴]*")
_BELOW = str.maketrans({**dict.fromkeys("┌┬├┼", "│"), **dict.fromkeys("─└┴", " ")})
_HANG = 4


def _line(text: str) -> str:
    """Return one line as HTML, with the indent and the margin's lines for its wrapped part."""
    margin = _MARGIN.match(text)[0]  # type: ignore[index]
    lanes = margin.translate(_BELOW).rstrip()
    below = f' data-below="{lanes}"' if lanes else ""
    return text and _span("ox-line", len(margin) + _HANG, text, below)


def _span(role: str, letters: int, text: str, attributes: str = "") -> str:
    """Return text as HTML, with a count of letters for its role's CSS to use."""
    classes = f"{role} ox-letters-{min(letters, _MOST_LETTERS)}"
    return f'<span class="{classes}"{attributes}>{html.escape(text, False)}</span>'


def listing_html(text: str, wrap_past: int | None) -> str:
    """Return a listing as HTML. Columns, `wrap_past` letters wide, shrink and then scroll."""
    classes = ["ox-listing", *["ox-ruled"] * ("─" in text)]
    lines = text.split("\n")
    if wrap_past == 0:
        body = "\n".join(map(_line, lines)) + "\n"
    elif wrap_past and wrap_past <= _MOST_LETTERS:
        body = _span("ox-columns ox-with-prose", wrap_past, text)
    else:
        body = _span("ox-columns", max(map(len, lines)), text)
    return f'<pre class="{" ".join(classes)}" dir="ltr" translate="no" tabindex="0">{body}</pre>'


def letter_rules() -> str:
    """Return a CSS rule for each count of letters, as a page may forbid inline styles."""
    return "".join(f".ox-letters-{n}{{--ox-letters:{n}}}" for n in range(_MOST_LETTERS + 1)) + "\n"
