"""A figure as HTML: for a page that loads the viewer's files, or with them inside."""

import base64
import html
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sphinx_onnx.diagnostics import printable
from sphinx_onnx.diagram import palette
from sphinx_onnx.output.picture import Picture
from sphinx_onnx.output.svg import write_svg
from sphinx_onnx.viewer import listings

OPERATOR_URL = "https://onnx.ai/onnx/operators/onnx_{domain}_{op}.html"
LINK_FORMAT = "onnx1"
_STATIC = Path(__file__).parent / "static"
_MODULES = (
    *("elements", "camera", "catalogue", "places", "edges", "addresses", "search", "surroundings"),
    *("floating", "details", "finder", "toolbar", "lights", "main_path", "stage"),
    *("keys", "viewer", "main"),
)
_UNREAD = "mathjax_ignore tex2jax_ignore"  # a name may look like TeX
_MODULE_SYNTAX = re.compile(r"^import .*\n|^export |^ */\*\*(?s:.*?)\*/\n", re.MULTILINE)


def stylesheet() -> str:
    """Return all the CSS that figures, listings and tables need."""
    return (
        palette.stylesheet()
        + listings.letter_rules()
        + (_STATIC / "viewer.css").read_text(encoding="utf-8")
    )


def script() -> str:
    """Join the modules into one classic script, as a page on disk cannot import modules."""
    source = "".join((_STATIC / f"{name}.js").read_text(encoding="utf-8") for name in _MODULES)
    return f'(() => {{\n"use strict";\n{_MODULE_SYNTAX.sub("", source)}}})();\n'


def search_script() -> str:
    """Return the script for the site's search page."""
    return (_STATIC / "excerpts.js").read_text(encoding="utf-8")


class Embedding(NamedTuple):
    """How a figure stands in its page. With a `key`, the address holds the reader's place."""

    name: str = "model"  # for downloads
    key: str = ""
    classes: Sequence[str] = ()
    width: str = ""
    operator_url: str = OPERATOR_URL
    selections: Mapping[str, Sequence[str]] = {}  # the nodes of each selector that a link has


def embed(picture: Picture, viewer: str, look: Embedding) -> str:
    """Return a figure as HTML. `viewer` is the viewer's data, or "" for a still picture."""
    data = ""
    if viewer:
        facts = {"name": look.name, "key": look.key, "operator-url": look.operator_url}
        if look.selections:
            facts["selections"] = json.dumps(look.selections, separators=(",", ":"))
        written = "".join(f' data-{name}="{html.escape(text)}"' for name, text in facts.items())
        data = f'<script{written} type="application/json">{viewer}</script>'
    names = html.escape(
        " ".join(["ox-figure", *look.classes, *["ox-sized"] * bool(look.width), _UNREAD])
    )
    stage = f'<div class="ox-stage">{write_svg(picture, look.width)}</div>'
    return f'<div class="{names}" dir="ltr" translate="no">{stage}{data}</div>'


def embed_image(svg: str, alt: str) -> str:
    """Return an SVG that is not ours as HTML. As an image it keeps its ids and styles to itself."""
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
    image = f'<img class="ox-image" src="{source}" alt="{html.escape(printable(alt))}">'
    return f'<div class="ox-figure">{image}</div>'


def self_contained(body: str) -> str:
    """Wrap a result for a page that does not have our files."""
    code = f"<script>{script()}</script>" if 'type="application/json"' in body else ""
    wrapped = f'<div class="ox-output {_UNREAD}" dir="ltr">{body}</div>'
    return f"<style>{stylesheet()}</style>{wrapped}{code}"


def standalone(figure: str, title: str) -> str:
    """Return a whole HTML document around a figure's HTML."""
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        f'<link rel="icon" href="data:,"><title>{html.escape(title)}</title></head>'
        '<body data-theme="auto" style="background:var(--onnx-paper);margin:3em 1em">'
        f"{self_contained(figure)}</body></html>\n"
    )
