"""pdflatex stops at a character that it has no glyph for, so its text is spelt in Latin-1."""

from collections.abc import Callable

from sphinx.builders import Builder

_PLAIN = str.maketrans(
    dict.fromkeys("┌┬├┼┴└", "+")
    | dict.fromkeys("─–—−", "-")
    | {"│": "|", "…": "...", "→": "->", "≈": "~", "≠": "!=", "≤": "<=", "≥": ">=", "μ": "µ"}
)


def _latin(text: str) -> str:
    return text.translate(_PLAIN).encode("latin-1", "backslashreplace").decode("latin-1")


def speller(builder: Builder) -> Callable[[str], str]:
    is_8_bit = builder.format == "latex" and builder.config.latex_engine not in (
        "xelatex",
        "lualatex",
    )
    return _latin if is_8_bit else str
