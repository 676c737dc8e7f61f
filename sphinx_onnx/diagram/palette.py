"""Colours. Files get the light ones; in a page, CSS variables of the same names take over."""

from __future__ import annotations

from collections.abc import Callable, Container
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sphinx_onnx.diagram.diagram import Box, Text


# name: (light, dark)
COLOURS = {
    "paper": ("#ffffff", "#16181b"),
    "ink": ("#1b1f24", "#e9ecef"),
    "muted": ("#444c55", "#c3cad1"),
    "line": ("#66707a", "#98a2ac"),
    "neutral": ("#59636e", "#a5aeb7"),
    "linear": ("#2f54c4", "#8fb0ff"),
    "attention": ("#a3278f", "#f09be2"),
    "embedding": ("#086d86", "#62cfe8"),
    "activation": ("#ad420b", "#ffab70"),
    "normalization": ("#1f7038", "#74d68e"),
    "pooling": ("#0b6e69", "#5fd6cd"),
    "arithmetic": ("#6741d9", "#bda8ff"),
    "layout": ("#59636e", "#a5aeb7"),
    "quantization": ("#7d5c00", "#e3c25a"),
    "control": ("#7a4a2b", "#dcb08e"),
    "other": ("#4d6b12", "#b4d36b"),
    "heat": ("#b03a08", "#ff9d6b"),
    "highlight": ("#c2185b", "#ff8fb8"),
    "note": ("#6929c4", "#d4bbff"),
    "tag": ("#ad420b", "#ffab70"),
    "added": ("#16702f", "#6fdc8c"),
    "removed": ("#bd1f2b", "#ff9499"),
    "changed": ("#8a5600", "#f2c14e"),
    "series1": ("#1b5fc1", "#85b4ff"),
    "series2": ("#b04a00", "#ffab70"),
    "series3": ("#1f7038", "#74d68e"),
    "series4": ("#7b3fc4", "#c9a5ff"),
    "series5": ("#b3245c", "#ff94bd"),
    "series6": ("#086d86", "#62cfe8"),
    "series7": ("#7d5c00", "#e3c25a"),
    "series8": ("#7a4a2b", "#dcb08e"),
}
_DARK_PAGES = (
    'html[data-theme="dark"]',  # PyData and the book theme
    'body[data-theme="dark"]',  # Furo
    'body[data-jp-theme-light="false"]',  # JupyterLab
    "body.vscode-dark",
)
# A page may forbid inline styles, so each tint and each least width has a rule.
_STRONGEST_TINT = 60
_WIDTHS = range(20, 2001, 20)
FRAME_TINT = 0.04  # whole percents, as a page has a rule for each
# What the variables colour, in a page and in a file that follows the system.
_RULES = {
    "text,polygon": "fill:var(--ox)",
    ".ox-box>rect": "stroke:var(--ox);"
    "fill:color-mix(in srgb,var(--ox) var(--ox-tint,10%),var(--onnx-paper))",
    ".ox-more,.ox-edge>path,.ox-pointer>path": "stroke:var(--ox)",
    "circle": "stroke:var(--ox);fill:var(--onnx-paper)",
    ".ox-band": "fill:color-mix(in srgb,var(--onnx-neutral) 7%,var(--onnx-paper))",
    ".ox-sign": "stroke:var(--onnx-ink)",
    ".ox-marked>rect": "stroke:var(--onnx-highlight)",
}


def palette_name(typed: str, groups: Container[str] = ()) -> str:
    """Return the palette's name that an author means, or "". Else a group's own name wins."""
    name = typed.lower().removeprefix("--").removeprefix("onnx-")
    return name if name in COLOURS and (typed == name or typed not in groups) else ""


def hue_of(box: Box) -> str:
    """Return the name of a box's colour: that of its change in a diff, or else its own."""
    return box.mark if box.mark not in ("", "highlight") else box.hue


def tint_of(box: Box) -> float:
    """Return the share of its hue that a box's fill has."""
    return FRAME_TINT if box.kind == "frame" else box.tint


def text_colour(run: Text, box: Box | None) -> str:
    """Return a colour's name. Accents give way on a strong fill, where they would not read."""
    if run.hue:
        return run.hue
    if run.role == "accent":
        return hue_of(box) if box and box.tint <= 0.1 else "ink"
    return "muted" if run.role in ("muted", "aside") else "ink"


def least_width(points: float) -> int:
    """Return the width in px at which 9 pt text is at least 9 px."""
    return next((width for width in _WIDTHS if width >= points), _WIDTHS[-1])


def _variables(theme: str) -> str:
    """Return CSS that declares a variable for each colour of a theme."""
    return "".join(f"--onnx-{name}:{both[theme == 'dark']};" for name, both in COLOURS.items())


def _rules(root: str) -> str:
    """Return CSS that colours the shapes under the selector `root` from the variables."""
    hues = f"{root}{{--ox:var(--onnx-neutral)}}"  # for an author's hue, if its style is forbidden
    hues += "".join(f".ox-{name}{{--ox:var(--onnx-{name})}}" for name in COLOURS)
    hues += "".join(f".ox-tint-{n}{{--ox-tint:{n}%}}" for n in range(_STRONGEST_TINT + 1))
    return hues + "".join(f"{root} :where({parts}){{{look}}}" for parts, look in _RULES.items())


def on_dark_pages(rules: Callable[[str], str]) -> str:
    """Return CSS for dark pages, given a function from a page's selector to its rules.

    It follows the page's own switch for dark, and the system's only where the page says that it
    does.
    """
    switched, following = f":where({','.join(_DARK_PAGES)})", ':where(body[data-theme="auto"])'
    return (
        f"@media screen{{{rules(switched)}}}"
        f"@media screen and (prefers-color-scheme:dark){{{rules(following)}}}"
    )


def stylesheet() -> str:
    """Return the CSS that colours figures in a page."""
    return (
        f":where(:root){{{_variables('light')}}}\n"
        + on_dark_pages(lambda page: f"{page}{{{_variables('dark')}}}")
        + f"\n{_rules('.ox-svg')}\n"
        + "".join(f'.ox-svg[data-least="{n}"]{{--ox-least:{n}px}}' for n in _WIDTHS)
        + "\n"
    )


def system_stylesheet(more: str) -> str:
    """Return CSS that turns an SVG file dark with the reader's system, but not inside a page."""
    return (
        f"@media (prefers-color-scheme:dark){{svg:root{{{_variables('dark')}}}"
        f"{_rules('svg:root')}svg:root .ox-page{{fill:var(--onnx-paper)}}{more}}}"
    )
