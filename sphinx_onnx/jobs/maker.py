"""The call that the job worker answers."""

import dataclasses
import functools
import gc

from sphinx_onnx.diff.difference import compare_models
from sphinx_onnx.diff.findings import Findings
from sphinx_onnx.jobs import figures, listings
from sphinx_onnx.jobs.request import Product, Request
from sphinx_onnx.model.graph import Model
from sphinx_onnx.options import InputShapes
from sphinx_onnx.parts.choosing import main_or_function
from sphinx_onnx.reading import reader
from sphinx_onnx.reading.files import Source
from sphinx_onnx.shapes import sizing

gc.freeze()


@functools.lru_cache(maxsize=1)  # a page shows one model in several ways
def _read(
    sources: tuple[Source, ...],
    dims: tuple[tuple[str, int], ...],
    inputs: InputShapes,
    infers: bool,
) -> list[Model]:
    models = [reader.read(source) for source in sources]
    if infers:
        return sizing.with_shapes(models, dims, inputs)
    return [dataclasses.replace(m, unshown=("inferred shapes", *m.unshown)) for m in models]


def make(request: Request, infers: bool) -> Product:
    gc.disable()  # a job's objects live as long as it does, so collecting would only cost time
    try:
        return _make(request, infers)
    finally:
        gc.enable()


def _make(request: Request, infers: bool) -> Product:
    options = request.options
    if options.sought:
        models = _read(request.sources, options.dims, options.inputs, infers)
        return listings.sought(models[-1], options)
    if options.view == "onnx":
        return listings.syntax(request.sources[0], options)
    if request.command == "diff":
        findings = _compare(request, infers)
        if request.draws:
            return figures.diff(findings, request.medium)
        return listings.diff(findings)
    (model,) = _read(request.sources, options.dims, options.inputs, infers)
    if request.draws:
        draw = figures.graph if request.command == "dot" else figures.tree
        return draw(model, options, request.medium)
    write = {"text": listings.graph, "tree": listings.tree, "summary": listings.summary}
    return write[request.command](model, options)


def _compare(request: Request, infers: bool) -> Findings:
    """Always match in the same direction, so that the distance is the same in both."""
    options = request.options
    first, second = request.sources
    before, after = _read(request.sources, options.dims, options.inputs, infers)
    is_swapped = second.digest < first.digest
    models: tuple[Model, Model] = (after, before) if is_swapped else (before, after)
    graphs = (
        main_or_function(models[0], options.function),
        main_or_function(models[1], options.function),
    )
    difference = compare_models(*models, graphs)
    return Findings(difference.reversed() if is_swapped else difference, options)
