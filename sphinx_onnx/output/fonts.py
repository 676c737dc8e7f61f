"""Find the characters for which Graphviz has no font, and would paint a box with a number."""

import json

from sphinx_onnx.diagnostics import Error, Subtype, shorten
from sphinx_onnx.diagram import metrics
from sphinx_onnx.output.engine import Engine
from sphinx_onnx.output.picture import Picture, TextSpan

# Unicode assigns neither, so they come out as the two sizes of such a box: four digits and six.
_NO_LETTERS = "\u0378\U00050000"


def missing_font(picture: Picture, engine: Engine) -> Error | None:
    """Return a warning if a text of the picture cannot be painted on this machine."""
    spans = (s for group in picture.groups for s in group.shapes if isinstance(s, TextSpan))
    used = dict.fromkeys(letter for span in spans for letter in span.text)
    rare = [letter for letter in used if letter.isprintable() and not metrics.is_common(letter)]
    if not rare:
        return None
    font = f'shape=plain fontsize=1000 fontname="{metrics.FONT_FAMILY}"'
    nodes = " ".join(f'n{n} [label="{letter}"]' for n, letter in enumerate([*_NO_LETTERS, *rare]))
    afresh = Engine(engine.command, engine.timeout)  # no cache, as a font may be new
    laid_out = json.loads(afresh.render(f"digraph {{ node [{font}] {nodes} }}", "json0"))
    short, long, *sizes = ((node["width"], node["height"]) for node in laid_out["objects"])
    are_boxes = short[1] == long[1] and short[0] != long[0]  # and no font's signs for them
    lacking = "".join(letter for letter, size in zip(rare, sizes) if size in (short, long))
    if not (lacking and are_boxes):
        return None
    cause = f"no installed font has '{shorten(lacking, 20)}', so a PDF or PNG shows boxes there"
    return Error(Subtype.OUTPUT, f"{cause}; install one that has, such as a Noto font, or use SVG")
