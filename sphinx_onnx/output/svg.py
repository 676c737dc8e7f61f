"""Write a `Picture` as SVG.

Each text states its length, so it stays in its box whatever font the reader has. There are
no ids, so a page can hold the same figure twice. An editable file is the reverse on both counts.
"""

import functools
import html
import re
from collections.abc import Sequence

from sphinx_onnx.diagnostics import printable
from sphinx_onnx.diagram import metrics, palette
from sphinx_onnx.diagram.shades import Shades, page_style, shades_of
from sphinx_onnx.layout.sheet import Point, Rect
from sphinx_onnx.output.picture import (
    Circle,
    Graphic,
    Group,
    Picture,
    Polygon,
    Polyline,
    Rectangle,
    TextSpan,
    bends,
)

_INKSCAPE = ' xmlns:inkscape="http://www.inkscape.org/namespaces/inkscape"'
_DASHES = {
    "solid": "",
    "dashed": ' stroke-dasharray="4 2.5"',
    "dotted": ' stroke-dasharray="1 2.5"',
}


def write_svg(picture: Picture, css_width: str = "") -> str:
    """Return the document. With `css_width` it has that width, and no height of its own."""
    left, top, right, bottom = picture.page
    shades, is_editable = picture.shades, picture.is_editable
    size = 'width="{}pt" height="{}pt"'.format(*map(_n, picture.size))
    size = f'width="{_escaped(css_width)}"' if css_width else size
    role, css = page_style(picture.colours) if picture.colours and not is_editable else ("", "")
    if picture.theme == "auto":
        css += palette.system_stylesheet(shades_of("dark", picture.colours).rules("svg:root"))
    style = f"<style>{_escaped(css)}</style>" if css else ""
    return (
        f'<svg aria-label="{_escaped(picture.alt)}" xmlns="http://www.w3.org/2000/svg"'
        f"{_INKSCAPE * is_editable}{_class('svg', *filter(None, [role]))} "
        f'data-least="{palette.least_width(right - left)}" {size} '
        f'viewBox="{" ".join(map(_n, (left, top, right - left, bottom - top)))}" '
        f'direction="ltr" role="img" font-family="{metrics.FONT_FAMILY}">{style}'
        f'<rect {_place(picture.page)} class="ox-page" fill="{shades.paper}"/>'
        f"{_body(picture)}</svg>"
    )


def condensed(picture: Picture) -> Picture:
    """Return a picture with its shapes written, which is quicker to store and to put in a page."""
    return picture._replace(groups=(), written=_body(picture))


def _body(picture: Picture) -> str:
    shades, is_editable = picture.shades, picture.is_editable
    return picture.written + "".join([_group(g, shades, is_editable) for g in picture.groups])


@functools.lru_cache(maxsize=20_000)
def _n(value: float) -> str:
    """Write a number with at most one decimal."""
    return f"{value + 0.0:.1f}".removesuffix(".0")  # -0.0 and 0.0 share a cache entry


def _points(points: Sequence[Point]) -> str:
    return " ".join([f"{_n(x)},{_n(y)}" for x, y in points])


def _place(rect: Rect) -> str:
    """Write the attributes that place a `rect`."""
    left, top, right, bottom = rect
    return f'x="{_n(left)}" y="{_n(top)}" width="{_n(right - left)}" height="{_n(bottom - top)}"'


@functools.lru_cache(maxsize=4096)
def _escaped(text: str) -> str:
    return html.escape(printable(text))


@functools.lru_cache(maxsize=256)
def _class(*roles: str) -> str:
    """Write a class attribute with our prefix on each role, or nothing if there is none."""
    return f' class="ox-{" ox-".join(roles)}"' if any(roles) else ""


def _group(group: Group, shades: Shades, is_editable: bool) -> str:
    """Write a group's shapes, inside a `g` if it has roles."""
    shapes = "".join([_shape(shape, shades, is_editable) for shape in group.shapes])
    data = "".join([f' data-{name}="{value}"' for name, value in group.data])
    if is_editable and group.name:  # Inkscape shows the label, and other programs the id
        words = [*re.findall("[A-Za-z0-9]+", group.name), group.roles[0], dict(group.data)["id"]]
        name = "-".join(words).lstrip("0123456789-")
        data += f' id="{name}" inkscape:label="{_escaped(group.name)}"'
    return f"<g{_class(*group.roles)}{data}>{shapes}</g>" if group.roles else shapes


def _shape(shape: Graphic, shades: Shades, is_editable: bool) -> str:
    """Write one shape as an element. Raise TypeError for a shape that is not known."""
    match shape:
        case TextSpan(text, x, y, length, size, is_bold, fill, is_centred):
            weight = ' font-weight="bold"' * is_bold
            held = f' textLength="{_n(length)}" lengthAdjust="spacingAndGlyphs"'
            if is_editable:  # Inkscape drops a space that is typed, unless it is to keep them all
                held = ' xml:space="preserve"' + ' text-anchor="middle"' * is_centred
                x += length / 2 * is_centred
            return (
                f'<text class="ox-{fill}" x="{_n(x)}" y="{_n(y)}" font-size="{_n(size)}"{weight} '
                f'fill="{shades.text[fill]}"{held}>{_escaped(text).replace("  ", "&#160; ")}</text>'
            )
        case Rectangle(rect, radius, hue, tint, stroke, width, dashes, opacity, role):
            faint = f' stroke-opacity="{_n(opacity)}"' * (opacity < 1)
            return (
                f'<rect{_class(role)} {_place(rect)} stroke-width="{_n(width)}"'
                f"{_DASHES[dashes]}{faint} "
                f'rx="{_n(radius)}" fill="{shades.fill(hue, tint)}" '
                f'stroke="{shades.line[stroke]}"/>'
            )
        case Polyline(points, stroke, width, dashes, radius, role):
            curves = "".join(f"L{_points(b[:1])}Q{_points(b[1:])}" for b in bends(shape) if radius)
            path = f"M{_points(points[:1])}{curves}L{_points(points[-1 if radius else 1 :])}"
            pen = f' stroke-width="{_n(width)}"' * (width != 1) + _DASHES[dashes]
            colour = shades.line[stroke]
            return f'<path{_class(role)} d="{path}" fill="none" stroke="{colour}"{pen}/>'
        case Circle((x, y), radius, stroke):
            return (
                f'<circle cx="{_n(x)}" cy="{_n(y)}" r="{_n(radius)}" '
                f'fill="{shades.paper}" '
                f'stroke="{shades.line[stroke]}"/>'
            )
        case Polygon(points, fill, role):
            colour = shades.line[fill]
            return f'<polygon{_class(role)} points="{_points(points)}" fill="{colour}"/>'
    raise TypeError(f"the SVG writer lacks the shape {type(shape).__name__}")
