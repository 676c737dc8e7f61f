"""Write a `Picture` as PNG or PDF. Graphviz paints shapes as a background, and texts as nodes."""

import itertools
import json
from collections.abc import Sequence

from sphinx_onnx.diagram import metrics
from sphinx_onnx.layout.sheet import Point, Rect
from sphinx_onnx.output.dot import escaped
from sphinx_onnx.output.engine import Engine
from sphinx_onnx.output.picture import (
    Circle,
    Graphic,
    Picture,
    Polygon,
    Polyline,
    Rectangle,
    TextSpan,
    curve_of,
)

_SAMPLE = "Conv MatMul 1 x 384 parameters, layers.0"
_PNG_DPI, _MOST_PIXELS = 192, 12_000
_CHUNK = 2000  # characters; a DOT string has a limit of about 16 kB
_CORNER = 0.448  # of the radius: where a Bézier curve's handles make a quarter circle
_ZOOM = 2  # Graphviz rounds each letter's width to a pixel, so it paints larger and then shrinks
_CLEAR = "#ffffff00"


def render(picture: Picture, file_format: str, engine: Engine) -> bytes:
    """Return the file, which is a `png` or a `pdf`."""
    width, height = picture._replace(scale=_ZOOM).size
    shapes = [shape for group in picture.groups for shape in group.shapes]
    texts = [shape for shape in shapes if isinstance(shape, TextSpan)]
    shapes.insert(0, Rectangle(picture.page, 0, "paper", 0, "paper", 0, opacity=0))
    xdot = " ".join(_xdot(shape, picture) for shape in shapes if not isinstance(shape, TextSpan))
    background = " + ".join(f'"{xdot[i : i + _CHUNK]}"' for i in range(0, len(xdot), _CHUNK))
    dpi = _dpi(file_format, picture.size) * picture.scale / _ZOOM
    page = f'pos="{width / 2},{height / 2}" width={width / 72:.4f} height={height / 72:.4f}'
    font_scale = _font_scale(engine)
    lines = [
        f"layout=nop notranslate=true dpi={dpi:.4f} pad=0 margin=0 _background={background}",
        f'node [shape=plain fontname="{metrics.FONT_FAMILY}"]',
        f'page [shape=box style=invis label="" {page}]',
        *(f"t{n} [{_text_node(text, picture, font_scale)}]" for n, text in enumerate(texts)),
    ]
    return engine.render("digraph {\n" + "\n".join(lines) + "\n}", file_format)


def render_dot(dot: str, size: Point, file_format: str, engine: Engine) -> bytes:
    """Return the `png` or `pdf` that Graphviz draws of our DOT source, at this size in points."""
    body = dot.rstrip().removesuffix("}")
    return engine.render(f"{body}dpi={_dpi(file_format, size):.1f} margin=0\n}}", file_format)


def _dpi(file_format: str, size: Point) -> float:
    return min(_PNG_DPI, 72 * _MOST_PIXELS / max(size)) if file_format == "png" else 72


def _font_scale(engine: Engine) -> float:
    """Return by how much text must shrink, where the machine has only a wider font than ours."""
    node = f'n [shape=plain fontsize=100 fontname="{metrics.FONT_FAMILY}" label="{_SAMPLE}"]'
    laid_out = json.loads(engine.render(f"digraph {{ {node} }}", "json0"))
    return min(
        1.0, metrics.width(_SAMPLE, False) * 100 / (float(laid_out["objects"][0]["width"]) * 72)
    )


def _place(point: Point, picture: Picture, between: str = " ") -> str:
    """Write a point as Graphviz has it, with y running up from the page's bottom."""
    x, y = _ZOOM * (point[0] - picture.page[0]), _ZOOM * (picture.page[3] - point[1])
    return f"{x:.2f}{between}{y:.2f}"


def _text_node(span: TextSpan, picture: Picture, font_scale: float) -> str:
    """Return the attributes of a node that shows a text in its place."""
    middle = _place((span.x + span.length / 2, span.y - 0.3 * span.size), picture, ",")
    label = escaped(span.text).replace("  ", "\N{NO-BREAK SPACE} ")
    colour = picture.shades.text[span.fill]
    font = f'fontsize={_ZOOM * span.size * font_scale:.2f} fontcolor="{colour}"'
    return f'pos="{middle}" {font} label=<{f"<b>{label}</b>" if span.is_bold else label}>'


def _xdot(shape: Graphic, picture: Picture) -> str:
    """Return the xdot operations that paint a shape."""
    shades = picture.shades

    def painted(
        operation: str, points: Sequence[Point], stroke: str, fill: str, width: float, dashes: str
    ) -> str:
        pen = zip("cCSS", (stroke, fill, dashes, f"setlinewidth({_ZOOM * width})"))
        places = (_place(point, picture) for point in points)
        return " ".join(
            [*(f"{k} {len(v)} -{v}" for k, v in pen), f"{operation} {len(points)}", *places]
        )

    match shape:
        case Rectangle(rect, radius, hue, tint, stroke, width, dashes, opacity):
            colour = f"{shades.line[stroke]}{round(255 * opacity):02x}"
            fill = shades.fill(hue, tint)
            return painted("b", _rounded(rect, radius), colour, fill, width, dashes)
        case Polyline(_, stroke, width, dashes):
            return painted("B", curve_of(shape), shades.line[stroke], _CLEAR, width, dashes)
        case Circle((x, y), radius, stroke):
            ring = _rounded(Rect(x, y, x, y).grown(radius), radius)
            colours = shades.line[stroke], shades.paper
            return painted("b", ring, *colours, 1, "solid")
        case Polygon(points, fill):
            return painted("P", points, _CLEAR, shades.line[fill], 1, "solid")
    raise TypeError(f"the PDF and PNG writer lacks the shape {type(shape).__name__}")


def _rounded(rect: Rect, radius: float) -> list[Point]:
    """Return a rectangle as Bézier pieces: a corner, then the side after it, four times."""
    left, top, right, bottom = rect
    corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
    ways = [(0, 1), (-1, 0), (0, -1), (1, 0), (0, 1)]  # from each corner back to the one before
    points, handle = [(left, top + radius)], _CORNER * radius
    for ((x, y), (bx, by)), ((nx, ny), (dx, dy)) in itertools.pairwise(zip(corners, ways)):
        leaves, arrives = (x - dx * radius, y - dy * radius), (nx + dx * radius, ny + dy * radius)
        points += (x + bx * handle, y + by * handle), (x - dx * handle, y - dy * handle), leaves
        points += leaves, arrives, arrives
    return points
