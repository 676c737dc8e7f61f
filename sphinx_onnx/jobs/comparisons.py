"""The products of `onnx-diff`."""

import dataclasses
import functools
from collections.abc import Sequence

from sphinx_onnx.diff import sentences
from sphinx_onnx.diff.aligned_listing import aligned_text
from sphinx_onnx.diff.difference import NO_GRAPH, compare_models
from sphinx_onnx.diff.findings import Findings
from sphinx_onnx.diff.panes import diff_figure
from sphinx_onnx.jobs import fitting
from sphinx_onnx.jobs.figures import drawing_of
from sphinx_onnx.jobs.products import Drawing, Listing, Product, Review
from sphinx_onnx.jobs.request import Request
from sphinx_onnx.layout.geometry import measure
from sphinx_onnx.model.graph import Model
from sphinx_onnx.reading.source import NO_MODEL
from sphinx_onnx.selection.chosen_graph import main_or_function


def make(models: Sequence[Model], request: Request) -> Product:
    """Return a diff's figure, listing or review. `models` has one if the other side is absent."""
    findings = _compare(models[0], models[1], request) if models[1:] else _lone(models[0], request)
    options, medium = findings.options, request.medium
    product: Product | None = None
    if request.draws:
        drawn = diff_figure(findings, measure, fitting.room_for(options, medium))
        product = drawing_of(*drawn, options, medium)
    if request.command == "review":
        unshown = dict.fromkeys(name for model in models if models[1:] for name in model.unshown)
        product = Review(
            aligned_text(findings),
            headline=sentences.headline(findings),
            caveats=sentences.caveats(findings) + [f"not compared: {name}" for name in unshown],
            events=sentences.event_lines(findings),
            outside=sentences.outside_nodes(findings),
            picture=product.of_kind(Drawing).picture if product else None,
        )
    elif options.view == "summary":
        product = Listing("\n".join(sentences.summary_lines(findings)), wrap_past=0)
    product = product or Listing(aligned_text(findings), options.line_width)
    product.notices += findings.notices
    product.data |= findings.data()
    return product


class _Lone(Findings):
    """A model against none. It has no callers yet, or fails them all."""

    is_deleted: bool

    @functools.cached_property
    def breaking(self) -> list[dict[str, str]]:
        return [{"what": "model", "name": "deleted model", "reason": "deleted"}] * self.is_deleted

    @functools.cached_property
    def lacks_values(self) -> bool:
        return False  # there is nothing to compare them with


def _lone(model: Model, request: Request) -> Findings:
    """Compare a model with an empty one of the same header, so that only its graph is told."""
    graph = main_or_function(model, request.options.function)
    nothing = dataclasses.replace(model, graph=NO_GRAPH, functions=())
    difference = compare_models(nothing, model, (NO_GRAPH, graph))
    is_deleted = request.sources[1] == NO_MODEL
    findings = _Lone(difference.reversed() if is_deleted else difference, request.options)
    findings.is_deleted = is_deleted
    return findings


def _compare(before: Model, after: Model, request: Request) -> Findings:
    """Compare two models. They are matched in one fixed order, so swapping keeps the distance."""
    options, (first, second) = request.options, request.sources
    is_swapped = second.digest < first.digest
    models: tuple[Model, Model] = (after, before) if is_swapped else (before, after)
    graphs = (
        main_or_function(models[0], options.function),
        main_or_function(models[1], options.function),
    )
    difference = compare_models(*models, graphs)
    return Findings(difference.reversed() if is_swapped else difference, options)
