"""A figure as HTML: for a page that loads the viewer's files, or with them inside."""

import html
import re
from collections.abc import Sequence
from pathlib import Path

from sphinx_onnx.drawing import palette

OPERATOR_URL = "https://onnx.ai/onnx/operators/onnx_{domain}_{op}.html"
_STATIC = Path(__file__).parent / "static"
_MODULES = ("elements", "camera", "catalogue", "details", "toolbar", "viewer", "main")
_MODULE_SYNTAX = re.compile(r"^import .*\n|^export |^ */\*\*(?s:.*?)\*/\n", re.MULTILINE)


def stylesheet() -> str:
    return palette.stylesheet() + (_STATIC / "viewer.css").read_text(encoding="utf-8")


def script() -> str:
    """Join the modules into one classic script, as a page on disk cannot import modules."""
    source = "".join((_STATIC / f"{name}.js").read_text(encoding="utf-8") for name in _MODULES)
    return f'(() => {{\n"use strict";\n{_MODULE_SYNTAX.sub("", source)}}})();\n'


def embed(
    svg: str,
    viewer: str,
    operator_url: str = OPERATOR_URL,
    classes: Sequence[str] = (),
    width: str = "",
) -> str:
    data = ""
    if viewer:
        url = html.escape(operator_url)
        data = f'<script data-operator-url="{url}" type="application/json">{viewer}</script>'
    style = ""
    if width:
        classes, style = [*classes, "ox-sized"], f' style="--ox-width:{html.escape(width)}"'
    names = html.escape(" ".join(["ox-figure", *classes]))
    return f'<div class="{names}"{style}><div class="ox-stage">{svg}</div>{data}</div>'


def self_contained(figure: str) -> str:
    return f"<style>{stylesheet()}</style>{figure}<script>{script()}</script>"


def standalone(figure: str, title: str) -> str:
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        f'<link rel="icon" href="data:,"><title>{html.escape(title)}</title></head>'
        '<body data-theme="auto" style="background:var(--onnx-paper);margin:3em 1em">'
        f"{self_contained(figure)}</body></html>\n"
    )
