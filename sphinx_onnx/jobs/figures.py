"""The products that are drawn."""

from collections.abc import Sequence

from sphinx_onnx.diff.findings import Findings
from sphinx_onnx.diff.panes import diff_figure
from sphinx_onnx.drawing.alt import described
from sphinx_onnx.drawing.diagram import Diagram, Room
from sphinx_onnx.drawing.dot import full_dot
from sphinx_onnx.figure.dimensions import Dimensions
from sphinx_onnx.figure.explorer import Explorer
from sphinx_onnx.figure.graph import DiagramMaker, TracedDiagram
from sphinx_onnx.figure.scenes import Scene
from sphinx_onnx.jobs.request import Medium, Product
from sphinx_onnx.layout.geometry import lay_out, measure, page_size
from sphinx_onnx.layout.svg import write_svg
from sphinx_onnx.model.graph import Model
from sphinx_onnx.options import Options
from sphinx_onnx.parts.choosing import graph_to_show
from sphinx_onnx.trees.figure import tree_figure
from sphinx_onnx.trees.forest import Forest

_PAPER = Room(height=820)  # shrunk to a page's text block, its text stays above 6 pt


def _room(medium: Medium) -> Room:
    return _PAPER if medium == "paper" else Room()


def _product(diagram: Diagram, pictures: Sequence[TracedDiagram], medium: Medium) -> Product:
    def svg_of(shown: Diagram) -> str:
        return described(write_svg(shown, lay_out(shown)), shown.alt)

    geometry = lay_out(diagram)
    return Product(
        svg=write_svg(diagram, geometry),
        dot=full_dot(diagram, geometry.width),
        alt=diagram.alt,
        size=list(page_size(diagram, geometry)),
        data=diagram.data(),
        viewer=Explorer(pictures, svg_of).json() if medium == "viewer" else "",
    )


def graph(model: Model, options: Options, medium: Medium) -> Product:
    shown, options = graph_to_show(model, options)
    maker = DiagramMaker(model, Dimensions([shown]), measure)
    picture = maker.figure(Scene(shown, options, prefix=shown.prefix), _room(medium))
    product = _product(picture.diagram, [picture], medium)
    product.notices = picture.scene.part.notices
    return product


def tree(model: Model, options: Options, medium: Medium) -> Product:
    return _product(tree_figure(Forest(model, options), measure), [], medium)


def diff(findings: Findings, medium: Medium) -> Product:
    product = _product(*diff_figure(findings, measure, _room(medium)), medium)
    product.notices = findings.notices
    product.data |= findings.data()
    return product
