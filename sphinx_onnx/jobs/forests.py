"""The products of `onnx-tree`."""

from collections.abc import Sequence

from sphinx_onnx.jobs import fitting
from sphinx_onnx.jobs.figures import drawing_of
from sphinx_onnx.jobs.products import Listing, Product
from sphinx_onnx.jobs.request import Request
from sphinx_onnx.layout.geometry import measure
from sphinx_onnx.model.graph import Model
from sphinx_onnx.trees.figure import TreeFigure
from sphinx_onnx.trees.forest import Forest
from sphinx_onnx.trees.listing import forest_text


def make(models: Sequence[Model], request: Request) -> Product:
    options, medium = request.options, request.medium
    forest = Forest(models[0], options)
    if not request.draws:
        return Listing(forest_text(forest), wrap_past=0)
    traced = TreeFigure(forest, measure, fitting.room_for(options, medium)).figure()
    return drawing_of(traced.diagram, [traced], options, medium)
