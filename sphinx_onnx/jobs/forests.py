"""The products of `onnx-tree`."""

from sphinx_onnx.jobs import fitting
from sphinx_onnx.jobs.figures import product_of
from sphinx_onnx.jobs.request import Product, Request
from sphinx_onnx.layout.geometry import measure
from sphinx_onnx.model.graph import Model
from sphinx_onnx.trees.figure import TreeFigure
from sphinx_onnx.trees.forest import Forest
from sphinx_onnx.trees.listing import forest_text


def make(model: Model, request: Request) -> Product:
    options, medium = request.options, request.medium
    forest = Forest(model, options)
    if not request.draws:
        return Product(forest_text(forest), wraps=True)
    picture = TreeFigure(forest, measure, fitting.room_for(options, medium)).figure()
    return product_of(picture.diagram, [picture], options, medium)
