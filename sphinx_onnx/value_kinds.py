"""How the value of each kind of option is read, from text or from Python."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from sphinx_onnx.entries import declarations, entries, items, paints
from sphinx_onnx.entries import names as split_names

SECTIONS = ("overview", "io", "layers", "estimators", "modules", "costs", "operators", "metadata")
COLOURINGS = ("category", "scope", "parameters", "macs", "memory", "precision", "time", "provider")
_YES, _NO = ("", "yes", "true", "on", "1"), ("no", "false", "off", "0")
POINTS = {"px": 0.75, "pt": 1, "mm": 72 / 25.4, "cm": 72 / 2.54, "in": 72}  # in each unit
_PAGE = 220 * POINTS["mm"]  # the height that a page leaves for a figure


class ValueKind(NamedTuple):
    """The values that an option takes. `parse` raises ValueError on any other."""

    description: str
    parse: Callable[[Any], Any]
    separator: str = ","  # between the values of a flag that is given twice
    in_python: str = ""  # more of the description


def as_word(value: object) -> str:
    return str(value).strip().lower()


def yes_no(value: object) -> bool:
    if as_word(value) not in _YES + _NO:
        raise ValueError
    return as_word(value) in _YES


def choice(*words: str, least: int | None = None) -> ValueKind:
    """Take one of the words or, given `least`, a whole number."""

    def parse(value: object) -> str | int:
        word = as_word(value).replace("_", "-")
        if word in words:
            return word
        if least is None or int(word) < least:
            raise ValueError
        return int(word)

    number = [] if least is None else [f"a number from {least}"]
    return ValueKind(", ".join([*words, *number]), parse)


def color_by(value: object) -> str:
    kind, colon, key = str(value).partition(":")
    if colon and as_word(kind) in ("metadata", "column") and key.strip():
        return f"{as_word(kind)}:{key.strip()}"
    return str(choice(*COLOURINGS, "none").parse(value))


def overlay(value: object) -> object:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, str | os.PathLike) and (path := str(value).strip().strip("\"'")):
        return path
    raise ValueError


def auto_no_or_selector(value: object) -> str | tuple[str, ...]:
    word = as_word(value)
    return "auto" if word in ("auto", *_YES) else "no" if word in _NO else split_names(value)


def layers(value: object) -> str:
    return "auto" if as_word(value) == "auto" else "yes" if yes_no(value) else "no"


class GivenRoom(NamedTuple):
    """The room that `fit` gives. Its sides are in points, whatever `unit` they were given in."""

    width: float
    height: float
    unit: str
    has_height: bool = True  # else it is as high as a page
    is_slide: bool = False

    @property
    def is_printed(self) -> bool:
        return self.unit != "px"


def fit(value: object) -> str | GivenRoom:
    """Read `page`, `slide`, or a width and a height. In print, the height may be left out."""
    if (word := as_word(value)) in ("page", "slide"):
        return GivenRoom(900, 480, "px", is_slide=True) if word == "slide" else "page"
    side = r"\s*([\d.]+)\s*(px|pt|mm|cm|in|)\s*"
    text = re.sub(r",(?=\d\d? ?[mci])", ".", word.strip("()[]\"'"))  # a decimal comma
    if not (match := re.fullmatch(f"{side}(?:[x×*]{side})?", text.replace(",", ""))):
        raise ValueError
    across, unit, down, other = match.groups()
    unit, other = unit or other or "px", other or unit or "px"
    width, height = float(across) * POINTS[unit], float(down) * POINTS[other] if down else _PAGE
    least, most = (75, 75_000) if unit == "px" else (72, 14_400)  # the largest page of a PDF
    is_mixed = (unit == "px") != (other == "px" and bool(down))
    if is_mixed or not (least <= width <= most and least <= height <= most):
        raise ValueError
    return GivenRoom(width, height, unit, bool(down))


def attributes(value: object) -> str | tuple[str, ...]:
    return as_word(value) if as_word(value) in ("auto", "all", "none") else split_names(value)


def dims(value: Any) -> tuple[tuple[str, int], ...]:
    pairs = (
        value.items() if isinstance(value, Mapping) else (p.split("=") for p in split_names(value))
    )
    sizes = {str(name).strip(): int(str(size)) for name, size in pairs}
    if not all(0 <= size < 2**63 for size in sizes.values()):
        raise ValueError
    return tuple(sorted(sizes.items()))


def input_shapes(value: Any) -> tuple[tuple[str, tuple[int | None, ...]], ...]:
    if isinstance(value, Mapping):
        pairs = list(value.items())
    else:
        text = value if isinstance(value, str) else ",".join(map(str, value))
        text = ",".join(filter(str.strip, text.splitlines())).strip(" ,;")
        # An entry starts at a name, so that sizes may also be separated by commas.
        listed = re.split(r"[,;][\s,]*(?=[^,;=]*=)", text)
        pairs = [entry.rpartition("=")[::2] for entry in listed]
    shapes = {str(name).strip().strip("\"'"): _shape(sizes) for name, sizes in pairs}
    if "" in shapes:
        raise ValueError
    return tuple(sorted(shapes.items()))


def _shape(value: Any) -> tuple[int | None, ...]:
    if isinstance(value, str):
        text = as_word(value).strip("[](), ")
        value = [] if text in ("", "scalar") else re.split("[x×*,]", text)
    words = map(as_word, value if isinstance(value, Iterable) else [value])
    shape = tuple(None if word in ("?", "-1", "none") else int(word) for word in words)
    if not all(0 <= (size or 0) < 2**63 for size in shape):
        raise ValueError
    return shape


def trees(value: object) -> str | tuple[tuple[int, int], ...]:
    if as_word(value) == "all":
        return "all"
    ranges = []
    for item in split_names(value):
        match = re.fullmatch(r"(\d+)(?:\s*[-–]\s*(\d+))?", item)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ValueError
        ranges.append((int(match[1]), int(match[2] or match[1])))
    return tuple(ranges)


def row(value: Any) -> tuple[str, ...]:
    if isinstance(value, Iterable) and not isinstance(value, str):
        value = list(value)
        is_nested = (
            len(value) == 1 and isinstance(value[0], Iterable) and not isinstance(value[0], str)
        )
        value = value[0] if is_nested else value  # a table of one row
    return items(value)


def sections(value: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(choice(*SECTIONS).parse(name) for name in split_names(value)))


def labels(value: object) -> tuple[str, str]:
    before, after = split_names(value)
    return before, after


def name(value: object) -> str:
    (name,) = split_names([value])
    return name


def context(value: object) -> bool | str:
    return "reset" if as_word(value) == "reset" else yes_no(value)


def parse_seconds(value: Any) -> float:
    if not 0 < (seconds := float(value)) <= 1e6:
        raise ValueError
    return seconds


SECONDS = "a number of seconds above 0, up to 1,000,000"
YES_NO = ValueKind("yes, no", yes_no)
SELECTOR = ValueKind("a selector", split_names)
AUTO_OR_SELECTOR = ValueKind("auto, no, or a selector", auto_no_or_selector)
NAMES = ValueKind("names, comma-separated", split_names)
NAME = ValueKind("a name", name)
OVERLAY = ValueKind(
    "the path of an onnxruntime profile or a CSV table", overlay, in_python=", or a dict"
)
DECLARATIONS = ValueKind(
    'entries "domain.Name = Standard", one a line or separated by ";"', declarations
)
SHAPES = ValueKind("name=shape pairs, such as image=1x3x224x224, mask=1x128", input_shapes)
COLOURING = ValueKind(", ".join([*COLOURINGS, "column:NAME", "metadata:KEY", "none"]), color_by)
FIT = ValueKind(
    "page, slide, or WIDTHxHEIGHT in px, mm, in or pt, such as 85mm x 120mm or just 85mm, "
    "each from 100 px or 1 in",
    fit,
)
PAINTS = ValueKind(
    'entries "name = #rrggbb", such as attention = #e69f00, one a line or separated by ";"',
    paints,
    "\n",
)
ENTRIES = ValueKind(
    'entries "text = selector", one a line or separated by ";", with double quotes around '
    'a text that holds "=" or ";"',
    entries,
    "\n",
)
