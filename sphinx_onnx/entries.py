"""Lists as people type them: `a, b`, and entries of the form `text = selector`."""

import csv
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

_ENTRY = re.compile(
    r"""[\s;]*(?:["“](?P<quoted>(?:[^"”]|"")*)["”]|(?P<plain>[^=;\n]*?))\s*=\s*"""
    r"""(?P<selector>(?:"[^"]*"|(?:,|\.\.)[ \t\r]*\n|[^;\n])+)[\s;]*"""
)
_QUOTED = re.compile(r'"[^"]*"')
_LONGEST_TEXT = 500
_COLOUR = re.compile(r"#?([0-9a-f]{6})|#([0-9a-f]{3})")


class Entry(NamedTuple):
    text: str
    selector: tuple[str, ...]


class Declaration(NamedTuple):
    """The custom operators that match the pattern act as the standard one."""

    pattern: str
    standard: str

    def __str__(self) -> str:
        return f"{self.pattern} = {self.standard}"


class Paint(NamedTuple):
    """An author's colour, as `#rrggbb`, for one of the palette's names or for a selector."""

    name: str
    colour: str


class BadEntry(ValueError):
    """The one entry that cannot be read, with a remedy if one is known."""

    def __init__(self, entry: str, remedy: str = "") -> None:
        self.entry, self.remedy = entry, remedy


def items(value: Any) -> tuple[str, ...]:
    """Split a text at its commas, as CSV does, or take any other value's items as texts."""
    if isinstance(value, str):
        text = " ".join(value.splitlines()).strip()
        if listed := re.fullmatch(r"\[([^][]*)\]", text):  # as in Python or YAML
            text = re.sub(r"(^|,)\s*'([^']*)'", r'\1"\2"', listed[1])
        value = next(csv.reader([text], skipinitialspace=True), [])
    elif not isinstance(value, Iterable):
        value = [value]
    return tuple(str(item).strip() for item in value)


def filled_items(value: Any) -> tuple[str, ...]:
    return tuple(filter(None, items(value)))


def names(value: Any) -> tuple[str, ...]:
    """Return the items that are not empty. Raise `ValueError` if there is none."""
    if found := filled_items(value):
        return found
    raise ValueError


def entries(value: Any) -> tuple[Entry, ...]:
    """Parse entries of the form `text = selector`, or a mapping. Those with one text are merged."""
    merged: dict[str, tuple[str, ...]] = {}
    for typed, selector in value.items() if isinstance(value, Mapping) else _pairs(value):
        text = " ".join(str(typed).split())
        if not 0 < len(text) <= _LONGEST_TEXT:
            raise ValueError
        merged[text] = merged.get(text, ()) + names(selector)
    return tuple(Entry(*pair) for pair in merged.items())


def declarations(value: Any) -> tuple[Declaration, ...]:
    """Read `domain.Name = Standard`, or a mapping. Of two with one pattern, the last holds."""
    if isinstance(value, Mapping):
        lines = [f"{pattern}={standard}" for pattern, standard in value.items()]
    else:
        text = value if isinstance(value, str) else "\n".join(value)
        lines = re.split(r"[,;\n]", re.sub(r"\s*=\s*", " = ", text))
    found = {}
    for line in filter(str.strip, lines):
        sides = [side.strip().strip("\"'").replace("::", ".") for side in line.split("=")]
        if len(sides) != 2 or not all(sides) or len(line) > _LONGEST_TEXT:
            raise BadEntry(line.strip())
        found[sides[0]] = sides[1]
    return tuple(Declaration(*pair) for pair in found.items())


def paints(value: Any) -> tuple[Paint, ...]:
    """Read `name = #rrggbb`, or a mapping. Of two with one name, the last holds."""
    if isinstance(value, Mapping):
        pairs = [(str(name), str(colour)) for name, colour in value.items()]
    else:
        text = value if isinstance(value, str) else "\n".join(value)
        # A comma ends an entry only after its colour, as a selector has commas too.
        lines = re.split(r"[;\n]", re.sub(r"(=[^=,;(\n]*),", r"\1;", text))
        pairs = [line.rpartition("=")[::2] for line in lines if line.strip()]
    found = {}
    for name, colour in pairs:
        digits = _COLOUR.fullmatch(colour.strip().strip("\"'").lower())
        if not digits and colour.strip() and _COLOUR.fullmatch(name.strip().strip("\"'").lower()):
            entry = f"{name.strip()} = {colour.strip()}"
            raise BadEntry(entry, "swap its sides, as the colour comes last")
        if not digits or not filled_items(name) or len(name) > _LONGEST_TEXT:
            raise BadEntry(f"{name.strip()} = {colour.strip()}".strip(" ="))
        found[name.strip()] = "#" + (digits[1] or "".join(2 * digit for digit in digits[2]))
    return tuple(Paint(*pair) for pair in found.items())


def _pairs(value: Any) -> Iterable[tuple[str, str]]:
    """Yield the text and the selector of each entry. Raise `BadEntry` at one that is unreadable."""
    text = "\n".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    position = 0
    while position < len(text) or not position:
        match = _ENTRY.match(text, position)
        if not match or "=" in _QUOTED.sub("", match["selector"]):
            raise BadEntry(text[position:].strip().partition("\n")[0])
        yield match["plain"] or (match["quoted"] or "").replace('""', '"'), match["selector"]
        position = match.end()
