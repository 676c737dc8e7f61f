"""A listing as HTML whose long lines wrap under their own indent, and still copy as they are."""

import html
import re

_HANGS = range(161)
_MARGIN = re.compile(r"[ ─│┌┬├┼└┴]*")
_BELOW = str.maketrans({**dict.fromkeys("┌┬├┼", "│"), **dict.fromkeys("─└┴", " ")})
_HANG = 4


def _line(text: str) -> str:
    """Return one line as HTML, with the indent and the margin's lines for its wrapped part."""
    margin = _MARGIN.match(text)[0]  # type: ignore[index]
    lanes = margin.translate(_BELOW).rstrip()
    below = f' data-below="{lanes}"' if lanes else ""
    hang = min(len(margin) + _HANG, _HANGS[-1])
    return (
        f'<span class="ox-line ox-hang-{hang}"{below}>{html.escape(text, False)}</span>'
        if text
        else ""
    )


def listing_html(text: str, wraps: bool) -> str:
    """Return a listing as HTML. Without `wraps`, as for columns side by side, it scrolls."""
    classes = ["ox-listing", *["ox-ruled"] * ("─" in text)]
    body = "\n".join(map(_line, text.split("\n"))) if wraps else html.escape(text, False)
    return f'<pre class="{" ".join(classes)}" dir="ltr" translate="no" tabindex="0">{body}\n</pre>'


def hang_rules() -> str:
    """Return a CSS rule for each indent, as a page may forbid inline styles."""
    return "".join(f".ox-hang-{n}{{--ox-hang:{n}ch}}" for n in _HANGS) + "\n"
