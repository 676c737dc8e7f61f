"""The viewer's files and its data, added only to the pages that need them."""

import zlib
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.builders import Builder

from sphinx_onnx.ext.outcomes import form_of
from sphinx_onnx.viewer import markup

NEEDS_ASSETS = "onnx_needs_assets"  # an attribute of the nodes that do
_STYLESHEET, _SCRIPT, _FOR_SEARCH = "sphinx-onnx.css", "sphinx-onnx.js", "sphinx-onnx-search.js"
VIEWER_DATA = "onnx_viewer_data"  # likewise: a figure's data, by its stand-in


def stand_in_for(data: str) -> str:
    """Return a short text that stands for a figure's data until `link_files` swaps it in.

    The data joins a page last, since Sphinx takes the repr of each body that it passes on.
    """
    return f"onnx-viewer-data-{zlib.crc32(data.encode())}."


def write_files(app: Sphinx, builder: Builder) -> None:
    """Write the viewer's stylesheet and script into `_static`, for HTML builders."""
    if form_of(builder) == "inline":
        folder = Path(app.outdir, "_static")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _STYLESHEET).write_text(markup.stylesheet(), encoding="utf-8")
        (folder / _SCRIPT).write_text(markup.script(), encoding="utf-8")
        (folder / _FOR_SEARCH).write_text(markup.search_script(), encoding="utf-8")


def link_files(
    app: Sphinx,
    pagename: str,
    template: str,
    context: dict[str, Any],
    doctree: nodes.document | None,
) -> None:
    """Put the figures' data into a page, and link the stylesheet and script if it needs them."""
    if form_of(app.builder) != "inline":
        return
    needy = [n for n in doctree.findall(nodes.Element) if NEEDS_ASSETS in n] if doctree else []
    for node in needy:
        waiting: dict[str, str] = node.get(VIEWER_DATA, {})
        for stand_in, data in waiting.items():
            context["body"] = context["body"].replace(stand_in, data)
    if pagename == "search":
        app.add_js_file(_FOR_SEARCH, loading_method="defer")
    always = app.registry.html_assets_policy == "always"
    if always or needy:
        app.add_css_file(_STYLESHEET)
    if always or any(VIEWER_DATA in node for node in needy):
        app.add_js_file(_SCRIPT, loading_method="defer")
