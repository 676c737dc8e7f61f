"""A drawing's accessible name. It is added last, because an author may choose it."""

import html

from sphinx_onnx.diagnostics import printable


def described(svg: str, alt: str) -> str:
    return f'<svg aria-label="{html.escape(printable(alt))}"{svg.removeprefix("<svg")}'
