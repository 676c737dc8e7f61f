"""Our SVG as PNG or PDF. Graphviz paints it: shapes as a graph's background, texts as nodes."""

import json
import re
from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from sphinx_onnx.drawing import metrics
from sphinx_onnx.output.dot import escaped
from sphinx_onnx.output.engine import Engine

_FONT = ",".join((*metrics.FONTS, "sans-serif"))
_SAMPLE = "Conv MatMul 1 x 384 parameters, layers.0"
_PNG_DPI, _MOST_PIXELS = 192, 12_000
_CHUNK = 2000  # characters; a DOT string has a limit of about 16 kB
_CORNER = 0.448  # of the radius: where a Bézier curve's handles make a quarter circle
_NUMBER = re.compile(r"-?[\d.]+")


def render(svg: str, file_format: str, engine: Engine) -> bytes:
    root = ElementTree.fromstring(svg)
    left, top, width, height = map(float, root.attrib["viewBox"].split())
    writer = _XdotWriter(left, top + height, _font_scale(engine))
    shapes = " ".join(step for element in root.iter() for step in writer.shape(element))
    background = " + ".join(f'"{shapes[i : i + _CHUNK]}"' for i in range(0, len(shapes), _CHUNK))
    dpi = min(_PNG_DPI, 72 * _MOST_PIXELS / max(width, height)) if file_format == "png" else 72
    page = f'pos="{width / 2},{height / 2}" width={width / 72:.4f} height={height / 72:.4f}'
    lines = [
        f"layout=nop notranslate=true dpi={dpi:.1f} pad=0 margin=0 _background={background}",
        f'node [shape=plain fontname="{_FONT}"]',
        f'page [shape=box style=invis label="" {page}]',
        *(f"t{n} [{writer.text(element)}]" for n, element in enumerate(root.findall(".//{*}text"))),
    ]
    return engine.render("digraph {\n" + "\n".join(lines) + "\n}", file_format)


def _font_scale(engine: Engine) -> float:
    """Shrink the text where the machine has only a wider font than the boxes were sized for."""
    node = f'n [shape=plain fontsize=100 fontname="{_FONT}" label="{_SAMPLE}"]'
    inches = float(
        json.loads(engine.render(f"digraph {{ {node} }}", "json0"))["objects"][0]["width"]
    )
    return min(1.0, metrics.width(_SAMPLE, False) * 100 / (inches * 72))


def _counted(text: str) -> str:
    return f"{len(text)} -{text}"


class _XdotWriter:
    """Turns SVG elements into xdot operations, whose y runs up."""

    def __init__(self, left: float, bottom: float, font_scale: float) -> None:
        self._left, self._bottom, self._font_scale = left, bottom, font_scale

    def _place(self, x: float, y: float) -> str:
        return f"{x - self._left:.2f} {self._bottom - y:.2f}"

    def _points(self, numbers: Sequence[float]) -> str:
        return " ".join([str(len(numbers) // 2), *map(self._place, numbers[::2], numbers[1::2])])

    def shape(self, element: ElementTree.Element) -> Iterator[str]:
        tag, look = element.tag.partition("}")[2], element.attrib
        if tag in ("rect", "path", "polygon"):
            yield from _pen(look)
            numbers = [float(n) for n in _NUMBER.findall(look.get("d") or look.get("points", ""))]
            if tag == "rect":
                yield f"b {self._points(_rounded(look))}"
            elif tag == "polygon":
                yield f"P {self._points(numbers)}"
            else:
                yield f"B {self._points(_cubic(look['d']))}"

    def text(self, element: ElementTree.Element) -> str:
        look, text = element.attrib, escaped(element.text or "")
        size = float(look["font-size"])
        middle = float(look["x"]) + float(look["textLength"]) / 2, float(look["y"]) - 0.3 * size
        label = f"<b>{text}</b>" if "font-weight" in look else text
        font = f'fontsize={size * self._font_scale:.2f} fontcolor="{look["fill"]}"'
        return f'pos="{self._place(*middle).replace(" ", ",")}" {font} label=<{label}>'


def _cubic(path: str) -> list[float]:
    """Return a path of straight and quadratic pieces as cubic ones."""
    numbers: list[float] = []
    for command, text in re.findall(r"([MLQ])([^MLQ]*)", path):
        given = [float(number) for number in _NUMBER.findall(text)]
        if command == "M":
            numbers += given
        elif command == "Q":
            numbers += [*given[:2], *given]
        else:
            for x, y in zip(given[::2], given[1::2]):
                numbers += [*numbers[-2:], x, y, x, y]
    return numbers


def _pen(look: dict[str, str]) -> Iterator[str]:
    for operation, name in (("c", "stroke"), ("C", "fill")):
        colour = look.get(name, "none")
        alpha = round(255 * float(look.get(f"{name}-opacity", 1)))
        yield f"{operation} {_counted('#ffffff00' if colour == 'none' else f'{colour}{alpha:02x}')}"
    dashes = {"": "solid", "1": "dotted"}.get(look.get("stroke-dasharray", "")[:1], "dashed")
    width = look.get("stroke-width", "1")
    yield f"S {_counted(dashes)} S {_counted(f'setlinewidth({width})')}"


def _rounded(look: dict[str, str]) -> list[float]:
    """Return a rectangle as Bézier pieces: a corner, then the side after it, four times."""
    x, y, width, height, radius = (
        float(look.get(n, 0)) for n in ("x", "y", "width", "height", "rx")
    )
    corners = [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]
    ways = [(0, 1), (-1, 0), (0, -1), (1, 0)]  # from each corner back to the one before
    numbers = [x, y + radius]
    for k, ((cx, cy), (bx, by)) in enumerate(zip(corners, ways)):
        (nx, ny), (dx, dy) = corners[(k + 1) % 4], ways[(k + 1) % 4]
        leaves, arrives = [cx - dx * radius, cy - dy * radius], [nx + dx * radius, ny + dy * radius]
        handle = _CORNER * radius
        numbers += [cx + bx * handle, cy + by * handle, cx - dx * handle, cy - dy * handle, *leaves]
        numbers += [*leaves, *arrives, *arrives]
    return numbers
