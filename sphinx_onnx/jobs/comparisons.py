"""The products of `onnx-diff`."""

from sphinx_onnx.diff.alignment import aligned_text
from sphinx_onnx.diff.difference import compare_models
from sphinx_onnx.diff.findings import Findings
from sphinx_onnx.diff.panes import diff_figure
from sphinx_onnx.diff.telling import summary_lines
from sphinx_onnx.jobs import fitting
from sphinx_onnx.jobs.figures import product_of
from sphinx_onnx.jobs.request import Product, Request
from sphinx_onnx.layout.geometry import measure
from sphinx_onnx.model.graph import Model
from sphinx_onnx.parts.choosing import main_or_function


def make(before: Model, after: Model, request: Request) -> Product:
    findings = _compare(before, after, request)
    options, medium = findings.options, request.medium
    if request.draws:
        drawn = diff_figure(findings, measure, fitting.room_for(options, medium))
        product = product_of(*drawn, options, medium)
    elif options.view == "summary":
        product = Product("\n".join(summary_lines(findings)), wraps=True)
    else:
        product = Product(aligned_text(findings))
    product.notices += findings.notices
    product.data |= findings.data()
    return product


def _compare(before: Model, after: Model, request: Request) -> Findings:
    """Always match in the same direction, so that the distance is the same in both."""
    options, (first, second) = request.options, request.sources
    is_swapped = second.digest < first.digest
    models: tuple[Model, Model] = (after, before) if is_swapped else (before, after)
    graphs = (
        main_or_function(models[0], options.function),
        main_or_function(models[1], options.function),
    )
    difference = compare_models(*models, graphs)
    return Findings(difference.reversed() if is_swapped else difference, options)
