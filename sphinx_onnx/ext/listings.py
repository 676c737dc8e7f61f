"""The node of a listing in HTML. It is a literal block, so that captions and numbers still work."""

from docutils import nodes
from sphinx.writers.html5 import HTML5Translator

from sphinx_onnx.viewer.listings import listing_html


class ListingNode(nodes.literal_block):
    """A listing for HTML. Its attribute `wrap_past` is that of its product."""


def visit(translator: HTML5Translator, node: ListingNode) -> None:
    opening = translator.starttag(node, "div", suffix="", CLASS="highlight-none notranslate")
    listing = listing_html(node.astext(), node["wrap_past"])
    translator.body.append(f'{opening}<div class="highlight">{listing}</div></div>\n')
    raise nodes.SkipNode
