"""Numbers as spreadsheets write them. Each ValueError gives the row, the cause and the remedy."""

import math
import re
from collections.abc import Sequence

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.model.overlay import LARGEST

Cells = Sequence[tuple[int, str]]  # each with the number of its row

_NUMBER = re.compile(
    r"(?P<money>[$€£¥]?)\s?(?P<digits>[-+−]?[.,]?\d(?:[\d.,'’\s]*[\d.,])?(?:[eE][-+]?\d+)?)"
    r"\s*(?P<unit>[%$€£¥]|°?[^\W\d_]+(?:/[^\W\d_]+)?|)"
)
_INFINITE = re.compile(r"(?P<sign>[-+−]?)(?:inf(?:inity)?|∞)(?:\s*%|\s+\w+)?", re.IGNORECASE)
_FORMS = {  # by the decimal mark
    mark: re.compile(rf"[-+]?([1-9]\d{{0,2}}([{other}]\d{{3}})+|\d*)([{mark}]\d*)?(e[-+]?\d+)?")
    for mark, other in (".,", ",.")
}


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text) or _INFINITE.fullmatch(text))


def _finite(cells: Cells) -> Cells:
    """Leave out the infinite ones, which need no unit and have no decimal mark."""
    return [(row, text) for row, text in cells if not _INFINITE.fullmatch(text)]


def are_numbers(column: Cells) -> bool:
    texts = [(row, text) for row, text in column if not is_number(text)]
    if texts and 2 * len(texts) <= len(column):
        row, text = texts[0]
        raise ValueError(f"row {row} has '{shorten(text, 30)}' among numbers; give a number")
    return not texts


def _parts(text: str) -> tuple[str, str]:
    """Return a number's digits and marks, and its unit."""
    match = _NUMBER.fullmatch(text)
    assert match
    digits = re.sub(r"['’\s]", "", match["digits"]).replace("−", "-").lower()
    return digits, match["money"] + match["unit"]


def unit_of(column: Cells) -> str:
    units = {_parts(text)[1]: row for row, text in reversed(_finite(column))}
    if len(units) > 1:
        unit, row = max(units.items(), key=lambda pair: pair[1])
        cause = f"another unit ('{shorten(unit, 30)}')" if unit else "no unit, unlike those above"
        raise ValueError(f"row {row} has {cause}; use one for each column")
    return shorten(next(iter(units), ""), 30)


def decimal_mark(cells: Cells, delimiter: str) -> str:
    """One cell that can be read in only one way decides for the table."""
    spelt = sorted((row, _parts(text)[0]) for row, text in _finite(cells))
    marks = list(_FORMS)
    for row, digits in spelt:
        if not (marks := [mark for mark in marks if _FORMS[mark].fullmatch(digits)]):
            is_number = any(form.fullmatch(digits) for form in _FORMS.values())
            cause = "unlike the numbers above it" if is_number else "which is no number"
            remedy = "write all numbers in one way"
            raise ValueError(f"row {row} has '{shorten(digits, 30)}', {cause}; {remedy}")
    for row, digits in spelt if len(marks) > 1 else ():
        # Where a point separates thousands, no comma separates cells.
        if "," in digits or ("." in digits and delimiter != ","):
            cause = f"has '{shorten(digits, 30)}', whose mark may be for decimals or thousands"
            remedy = "leave out separators of thousands, or give four decimals"
            raise ValueError(f"row {row} {cause}; {remedy}")
    return marks[0]


def value_of(row: int, text: str, mark: str) -> float:
    if infinite := _INFINITE.fullmatch(text):
        return math.inf if infinite["sign"] in "+" else -math.inf
    value = float(_parts(text)[0].replace("," if mark == "." else ".", "").replace(",", "."))
    if abs(value) > LARGEST:
        raise ValueError(f"row {row} has '{shorten(text, 30)}'; give a number below {LARGEST:g}")
    return value
