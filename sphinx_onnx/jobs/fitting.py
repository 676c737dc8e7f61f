"""The room that a figure may take, and what to say when it takes more."""

from sphinx_onnx.diagnostics import Notice
from sphinx_onnx.diagram.diagram import Room
from sphinx_onnx.jobs.request import Medium
from sphinx_onnx.layout.sheet import Rect
from sphinx_onnx.options import Options
from sphinx_onnx.output.picture import Picture
from sphinx_onnx.value_kinds import POINTS, GivenRoom

# Our smallest text is 9 pt, or 12 px. It may shrink to 6 pt in print, and to 11 px on a screen.
_LEAST_IN_PRINT, _LEAST_ON_SCREEN = 6 / 9, 11 / 12
_MOST_ON_SLIDE = 1.75
_PAPER = Room(height=820)  # shrunk to a page's text block, its text stays above 6 pt


def _scales(fit: GivenRoom) -> tuple[float, float]:
    """Return the least and the most scale at which a figure is shown in this room."""
    least = _LEAST_IN_PRINT if fit.is_printed else _LEAST_ON_SCREEN
    return least, _MOST_ON_SLIDE if fit.is_slide else 1


def room_for(options: Options, medium: Medium) -> Room:
    """Return the room that `fit` gives, or else that of a page in this medium."""
    if isinstance(options.fit, str):
        return _PAPER if medium == "paper" else Room()
    least, most = _scales(options.fit)
    return Room(options.fit.width / least, options.fit.height / least, least_share=least / most)


def given_size(options: Options) -> tuple[float, float] | None:
    """Return the width and height in points that `fit` gives, if it gives any."""
    return None if isinstance(options.fit, str) else options.fit[:2]


def may_turn(options: Options) -> bool:
    """Tell whether the figure may run right without being asked: its room is wider than high."""
    if options.direction or isinstance(options.fit, str):
        return False
    return options.fit.has_height and options.fit.width > options.fit.height


def fitted(picture: Picture, options: Options, room: Room) -> Picture:
    """Scale a picture to the room that `fit` gives. In print, its page gets that very size."""
    if isinstance(fit := options.fit, str):
        return picture
    (least, most), (width, height) = _scales(fit), picture.size
    scale = min(most, least / min(1, room.share(picture.size)))
    if not fit.is_printed:
        return picture._replace(scale=scale)
    across = max(0, fit.width / scale - width) / 2
    down = max(0, fit.height / scale - height) / 2 * fit.has_height
    left, top, right, bottom = picture.page
    page = Rect(left - across, top - down, right + across, bottom + down)
    return picture._replace(page=page, scale=scale, is_true_size=True)


def misfit(size: tuple[float, float], options: Options, room: Room) -> list[Notice]:
    """Return a warning if a figure of this size exceeds the room that `fit` gave."""
    if not options.fit or room.share(size) <= 1:
        return []
    fit = options.fit if isinstance(options.fit, GivenRoom) else GivenRoom(0, 0, "px")

    def told(*sides: float) -> str:
        lengths = (side * _scales(fit)[0] / POINTS[fit.unit] for side in sides)
        digits = 1 if fit.unit in ("in", "cm") else 0
        return " × ".join(f"{length:,.{digits}f}" for length in lengths) + f" {fit.unit}"

    remedies = (
        (options.depth != "auto", "lower depth"),
        (options.max_depth != "auto", "lower max-depth"),
        (options.expand, "narrow expand"),
        (options.open, "narrow open"),
        (options.has_words and options.depth == "auto", "title, note or group fewer boxes"),
        (options.direction, "leave out direction"),
        (options.view == "figure", "choose fewer trees"),
        (options.view != "figure", "choose a part with scope"),
    )
    advice = ", ".join(remedy for applies, remedy in remedies if applies)
    needed, given = told(*size), told(room.width, room.height)
    message = f"the figure needs {needed} and fit gives {given}; {advice}, or give a larger fit"
    return [Notice("layout", message)]
