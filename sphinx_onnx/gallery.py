"""The image scraper for Sphinx-Gallery."""

import ast
import dataclasses
import os
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sphinx_onnx.options import parse_options
from sphinx_onnx.results import Comparison, Figure, Summary, scraping, write_file
from sphinx_onnx.snippets.cells import is_python

_THUMBNAIL = parse_options("dot", {"fit": "700x490"}).fit  # px, in the proportions of the gallery's


def scrape(block: Sequence[Any], variables: Mapping[str, Any], conf: Mapping[str, Any]) -> str:
    """Show each figure that a block of an example drew, and the result that the block ends in."""
    statements = ast.parse(block[1]).body if is_python(block[1]) else []  # it may have failed
    has_result = statements and isinstance(statements[-1], ast.Expr)
    result = ending = variables["example_globals"].get("___") if has_result else None
    scraping.shown = []
    if isinstance(result, Comparison) and result._request.draws:
        ending = result.figure
    figures = [*scraping.drawn, *([ending] if isinstance(ending, Figure) else [])]
    parts = [
        _figure(figure, Path(next(variables["image_path_iterator"])), conf["src_dir"])
        for figure in dict.fromkeys(figures)
    ]
    if isinstance(ending, Summary | Comparison):
        text = _directive("code-block:: none", ending.text)
        parts.append(_by_builder(ending._repr_html_(), text))
    scraping.drawn, scraping.shown = [], [result]
    return "".join(parts)


def _directive(head: str, body: str) -> str:
    return f"\n.. {head}\n\n{textwrap.indent(body, '   ')}\n"


def _by_builder(html: str, otherwise: str) -> str:
    inline = _directive("only:: html and not epub", _directive("raw:: html", html))
    return inline + _directive("only:: epub or not html", otherwise)


def _figure(figure: Figure, thumbnail: Path, source_folder: str) -> str:
    """The gallery's own image only serves as the thumbnail, so it is planned for that shape."""
    request = figure._result.request
    options = dataclasses.replace(request.options, fit=_THUMBNAIL, footnotes=False)
    write_file(thumbnail, figure._painted("png", dataclasses.replace(request, options=options)))
    stem = thumbnail.with_name(f"{thumbnail.stem}_whole")
    for suffix in (".svg", ".png"):
        figure.save(f"{stem}{suffix}")
    write_file(Path(f"{stem}.pdf"), figure._for_paper())
    path = Path(os.path.relpath(stem, source_folder)).as_posix().replace(" ", "\\ ")
    return _by_builder(
        figure._repr_html_(), f".. image:: /{path}.*\n   :alt: {figure._drawing.picture.alt}"
    )
