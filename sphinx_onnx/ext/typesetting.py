"""pdflatex stops at a character that it has no glyph for, so its text is spelt in Latin-1."""

from collections.abc import Callable

from sphinx.builders import Builder

_UNICODE_ENGINES = ("xelatex", "lualatex")
_PLAIN = str.maketrans(
    dict.fromkeys("┌┬├┼┴└", "+")
    | dict.fromkeys("─–—−", "-")
    | {"│": "|", "…": "...", "→": "->", "≈": "~", "≠": "!=", "≤": "<=", "≥": ">=", "μ": "µ"}
)


def _latin(text: str) -> str:
    return text.translate(_PLAIN).encode("latin-1", "backslashreplace").decode("latin-1")


def speller(builder: Builder) -> Callable[[str], str]:
    """Return a function that makes a text safe for this builder's typesetter."""
    has_unicode = builder.format != "latex" or builder.config.latex_engine in _UNICODE_ENGINES
    return str if has_unicode else _latin
