"""The room that a figure may take, and what to say when it takes more."""

from sphinx_onnx.diagnostics import Notice
from sphinx_onnx.diagram.diagram import Room
from sphinx_onnx.jobs.request import Medium
from sphinx_onnx.options import Options

_POINTS_PER_PIXEL = 0.75
_LEAST_SCALE = 11 / 12  # our smallest text is 12 px
_PAPER = Room(height=820)  # shrunk to a page's text block, its text stays above 6 pt


def room_for(options: Options, medium: Medium) -> Room:
    """Return the room that `fit` gives, or else that of a page in this medium."""
    if isinstance(options.fit, str):
        return _PAPER if medium == "paper" else Room()
    width, height = (side * _POINTS_PER_PIXEL / _LEAST_SCALE for side in options.fit)
    return Room(width, height)


def given_size(options: Options) -> tuple[float, float] | None:
    """Return the width and height in points that `fit` gives, if it gives any."""
    if isinstance(options.fit, str):
        return None
    return options.fit[0] * _POINTS_PER_PIXEL, options.fit[1] * _POINTS_PER_PIXEL


def may_turn(options: Options) -> bool:
    """Tell whether the figure may run right without being asked: its room is wider than high."""
    if options.direction or isinstance(options.fit, str):
        return False
    return options.fit[0] > options.fit[1]


def excess(size: tuple[float, float], room: Room) -> float:
    """Return how many times too large a figure is; at most 1 if it fits."""
    return max(size[0] / room.width, size[1] / room.height)


def scale_for(size: tuple[float, float], options: Options, room: Room) -> float:
    """Shrink a figure into a room of a given size, as far as its text stays legible."""
    if isinstance(options.fit, str):
        return 1
    return min(1, _LEAST_SCALE / min(1, excess(size, room)))


def misfit(size: tuple[float, float], options: Options, room: Room) -> list[Notice]:
    """Return a warning if a figure of this size exceeds the room that `fit` gave."""
    if not options.fit or excess(size, room) <= 1:
        return []

    def pixels(width: float, height: float) -> str:
        sides = (round(side * _LEAST_SCALE / _POINTS_PER_PIXEL) for side in (width, height))
        return "{:,} × {:,} px".format(*sides)

    remedies = (
        (options.depth != "auto", "lower depth"),
        (options.max_depth != "auto", "lower max-depth"),
        (options.expand, "narrow expand"),
        (options.direction, "leave out direction"),
        (options.view == "figure", "choose fewer trees"),
        (options.view != "figure", "choose a part with scope"),
    )
    advice = ", ".join(remedy for applies, remedy in remedies if applies)
    needed, given = pixels(*size), pixels(room.width, room.height)
    message = f"the figure needs {needed} and fit gives {given}; {advice}, or give a larger fit"
    return [Notice("layout", message)]
