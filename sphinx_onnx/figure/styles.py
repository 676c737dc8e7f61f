"""The ladder of styles: ways to make a figure narrower, each at some cost to the reader."""

import functools
import math
from typing import Literal, NamedTuple

from sphinx_onnx.labels.terminal_labels import ALL, FAMILIES, NEIGHBOURS, NEVER


class Style(NamedTuple):
    """How narrowly a diagram is drawn. `text_width` is where text wraps, in points."""

    text_width: float = 250
    crowding: int = FAMILIES  # how far inputs and outputs share boxes
    staggered: bool = False  # the sources of a wide fan stand on several ranks
    is_terse: bool = False  # layers go without their module's name
    most_abreast: float = math.inf
    is_packed: bool = False
    is_straight: bool = False  # its main path stays so, however few stand abreast
    is_bare: bool = False  # boxes have only their titles


# A page; a row of a given length, whose boxes must be narrow; one of a diff's panes, where remarks
# matter more than names; a small diff in full; an inside that its plan left too wide; an
# inset; the cells of a grid; more for a page in print, whose columns are narrow.
Purpose = Literal["page", "row", "pane", "whole", "inside", "inset", "grid", "print"]
_LADDER: tuple[tuple[Style, set[Purpose]], ...] = (
    (Style(250, NEVER), {"whole"}),
    (Style(250), {"page", "pane", "grid"}),
    (Style(165, NEVER), {"whole"}),
    (Style(165), {"page", "pane", "grid"}),
    (Style(165, is_terse=True), {"pane"}),
    (Style(120, NEVER), {"whole"}),
    (Style(120), {"page", "row", "grid"}),
    (Style(120, is_bare=True), {"inset"}),
    (Style(95), {"grid"}),
    (Style(75, is_bare=True), {"inset"}),
    (Style(45, is_bare=True), {"inset"}),
    (Style(90, is_terse=True), {"row", "grid"}),
    (Style(66, is_terse=True), {"row"}),
    (Style(165, staggered=True), {"page"}),
    (Style(165, most_abreast=3), {"inside"}),
    (Style(165, most_abreast=2, is_straight=True), {"print"}),
    (Style(120, NEVER, most_abreast=3), {"whole"}),
    (Style(120, NEVER, most_abreast=2), {"whole"}),
    (Style(165, NEIGHBOURS), {"page"}),
    (Style(165, NEIGHBOURS, is_terse=True), {"pane"}),
    (Style(120, NEIGHBOURS, staggered=True), {"page"}),
    (Style(66, NEIGHBOURS, is_terse=True), {"row", "grid"}),
    (Style(140, ALL, is_terse=True), {"pane"}),
    (Style(165, ALL, is_terse=True, most_abreast=1), {"pane"}),
    (Style(120, ALL, staggered=True), {"page"}),
    (Style(120, ALL, staggered=True, is_terse=True), {"pane"}),
    (Style(90, ALL, staggered=True), {"page"}),
    (Style(90, ALL, staggered=True, is_terse=True), {"pane"}),
    (Style(66, ALL, is_terse=True), {"row"}),
    (Style(120, NEVER, most_abreast=4, is_packed=True), {"whole"}),
    (Style(120, most_abreast=3, is_packed=True), {"inside"}),
    (Style(120, NEVER, most_abreast=2, is_packed=True), {"whole"}),
    (Style(120, most_abreast=1, is_packed=True), {"inside"}),
)


@functools.cache
def ladder(*wanted: Purpose) -> tuple[Style, ...]:
    """Return the styles to try for these uses, the most readable first."""
    return tuple(style for style, uses in _LADDER if uses.intersection(wanted))
