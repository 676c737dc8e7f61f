"""Write a `Picture` as SVG.

Each text states its length, so it stays in its box whatever font the reader has. There are
no ids, so a page can hold the same figure twice.
"""

import functools
import html
from collections.abc import Sequence

from sphinx_onnx.diagnostics import printable
from sphinx_onnx.diagram import metrics, palette
from sphinx_onnx.layout.sheet import Point, Rect
from sphinx_onnx.output.picture import (
    Graphic,
    Group,
    Picture,
    Polygon,
    Polyline,
    Rectangle,
    TextSpan,
    bends,
)

_DASHES = {
    "solid": "",
    "dashed": ' stroke-dasharray="4 2.5"',
    "dotted": ' stroke-dasharray="1 2.5"',
}


def write_svg(picture: Picture, css_width: str = "") -> str:
    """Return the document. With `css_width` it has that width, and no height of its own."""
    theme, (left, top, right, bottom) = picture.theme, picture.page
    size = 'width="{}pt" height="{}pt"'.format(*map(_n, picture.size))
    size = f'width="{_escaped(css_width)}"' if css_width else size
    style = f"<style>{_escaped(palette.system_stylesheet())}</style>" if theme == "auto" else ""
    return (
        f'<svg aria-label="{_escaped(picture.alt)}" xmlns="http://www.w3.org/2000/svg" '
        f'class="ox-svg" data-least="{palette.least_width(right - left)}" {size} '
        f'viewBox="{" ".join(map(_n, (left, top, right - left, bottom - top)))}" '
        f'direction="ltr" role="img" font-family="{metrics.FONT_FAMILY}">{style}'
        f'<rect {_place(picture.page)} class="ox-page" fill="{palette.colour("paper", theme)}"/>'
        f"{''.join(_group(group, theme) for group in picture.groups)}</svg>"
    )


@functools.lru_cache(maxsize=20_000)
def _n(value: float) -> str:
    """Write a number with at most one decimal."""
    return f"{value + 0.0:.1f}".removesuffix(".0")  # -0.0 and 0.0 share a cache entry


def _points(points: Sequence[Point]) -> str:
    return " ".join(f"{_n(x)},{_n(y)}" for x, y in points)


def _place(rect: Rect) -> str:
    """Write the attributes that place a `rect`."""
    left, top, right, bottom = rect
    return f'x="{_n(left)}" y="{_n(top)}" width="{_n(right - left)}" height="{_n(bottom - top)}"'


def _escaped(text: str) -> str:
    return html.escape(printable(text))


def _class(*roles: str) -> str:
    """Write a class attribute with our prefix on each role, or nothing if there is none."""
    return f' class="ox-{" ox-".join(roles)}"' if any(roles) else ""


def _group(group: Group, theme: str) -> str:
    """Write a group's shapes, inside a `g` if it has roles."""
    shapes = "".join(_shape(shape, theme) for shape in group.shapes)
    data = "".join(f' data-{name}="{value}"' for name, value in group.data)
    return f"<g{_class(*group.roles)}{data}>{shapes}</g>" if group.roles else shapes


def _shape(shape: Graphic, theme: str) -> str:
    """Write one shape as an element. Raise TypeError for a shape that is not known."""
    match shape:
        case TextSpan(text, x, y, length, size, is_bold, fill):
            weight = ' font-weight="bold"' * is_bold
            return (
                f'<text class="ox-{fill}" x="{_n(x)}" y="{_n(y)}" font-size="{_n(size)}"{weight} '
                f'fill="{palette.colour(fill, theme)}" textLength="{_n(length)}" '
                f'lengthAdjust="spacingAndGlyphs">{_escaped(text).replace("  ", "&#160; ")}</text>'
            )
        case Rectangle(rect, radius, hue, tint, stroke, width, dashes, opacity):
            faint = f' stroke-opacity="{_n(opacity)}"' * (opacity < 1)
            return (
                f'<rect {_place(rect)} stroke-width="{_n(width)}"{_DASHES[dashes]}{faint} '
                f'rx="{_n(radius)}" fill="{palette.tinted(hue, tint, theme)}" '
                f'stroke="{palette.colour(stroke, theme)}"/>'
            )
        case Polyline(points, stroke, width, dashes, radius, role):
            curves = "".join(f"L{_points(b[:1])}Q{_points(b[1:])}" for b in bends(shape) if radius)
            path = f"M{_points(points[:1])}{curves}L{_points(points[-1 if radius else 1 :])}"
            pen = f' stroke-width="{_n(width)}"' * (width != 1) + _DASHES[dashes]
            colour = palette.colour(stroke, theme)
            return f'<path{_class(role)} d="{path}" fill="none" stroke="{colour}"{pen}/>'
        case Polygon(points, fill, role):
            colour = palette.colour(fill, theme)
            return f'<polygon{_class(role)} points="{_points(points)}" fill="{colour}"/>'
    raise TypeError(f"the SVG writer lacks the shape {type(shape).__name__}")
