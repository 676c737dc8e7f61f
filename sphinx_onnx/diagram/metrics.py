"""Text widths that do not depend on the fonts of the build machine."""

import functools
import re
import unicodedata

FONT_FAMILY = "Arial,Liberation Sans,Helvetica,Arimo,sans-serif"  # the named ones have our widths

# In hundredths of an em, for the characters from the space to the tilde.
_REGULAR = """28 28 35 56 56 89 67 19 33 33 39 58 28 33 28 28 56 56 56 56 56 56 56 56 56 56 28 28
58 58 58 56 102 67 67 72 72 67 61 78 72 28 50 67 56 83 72 78 67 78 72 67 61 72 67 94 67 67 61 28
28 28 47 56 33 56 56 50 56 56 28 56 56 22 22 50 22 83 56 56 56 56 33 50 28 56 50 72 50 50 50 33
26 33 58"""
_BOLD = """28 33 47 56 56 89 72 24 33 33 39 58 28 33 28 28 56 56 56 56 56 56 56 56 56 56 33 33
58 58 58 61 98 72 72 72 72 67 61 78 72 28 56 72 61 83 72 78 67 78 72 67 61 72 67 94 67 67 61 33
28 33 58 56 33 56 61 56 61 56 33 61 61 28 28 56 28 89 61 61 61 61 39 56 33 61 56 78 56 56 50 39
28 39 58"""
_SIGNS = {"×": 58, "→": 100, "·": 28, "…": 100, "–": 56, "−": 58, "²": 33, "³": 33, "≤": 55}
_SIGNS |= {"≥": 55, "≠": 55, "■": 60, "►": 99, "▲": 99, "▼": 99, "Δ": 70, "↓": 50, "↑": 50}
_WIDTHS = [
    {chr(32 + code): int(width) for code, width in enumerate(table.split())} | _SIGNS
    for table in (_REGULAR, _BOLD)
]
_AXIS = r"(?:[^ ]{0,16}\([^×]{1,16}\)[^ ]{0,16}|[^ ]{1,40})"  # a formula has its spaces in brackets
_SHAPE = re.compile(rf"(?<![^ ])((?:→ )?{_AXIS}(?: × {_AXIS})+ *)")
_WORD = re.compile(r"\d[\d,.]* (?!×)\w\S* *|[^ ./_]{1,24}(?:\.\d[^ .]{0,8})*[./_]? *|.")


def is_common(character: str) -> bool:
    """Tell whether the fonts that we name have a character, as far as our tables know."""
    return character in _WIDTHS[False]


def _other(character: str, bold: bool) -> int:
    """Estimate the width, in hundredths of an em, of a character that is not in the tables."""
    if unicodedata.combining(character):
        return 0
    if unicodedata.east_asian_width(character) in "WF":
        return 100
    return _WIDTHS[bold].get(unicodedata.normalize("NFD", character)[0], 62)


@functools.lru_cache(maxsize=50_000)
def width(text: str, bold: bool) -> float:
    """Return the width in ems."""
    table = _WIDTHS[bold]
    return sum(table.get(character) or _other(character, bold) for character in text) / 100


def words(text: str) -> list[str]:
    """Split where a line may break. A shape stays whole, a count with its noun, … with its word."""
    found: list[str] = []
    for position, piece in enumerate(_SHAPE.split(text)):
        found += [piece] if position % 2 else _WORD.findall(piece)
    return [*found[:-2], "".join(found[-2:])] if text.endswith(" …") else found
