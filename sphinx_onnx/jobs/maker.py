"""The call that the job worker answers."""

import functools
import gc

from sphinx_onnx.diff.difference import compare_models
from sphinx_onnx.diff.findings import Findings
from sphinx_onnx.drawing.engine import Engine
from sphinx_onnx.graph.parts import graph_to_show
from sphinx_onnx.jobs import figures, listings
from sphinx_onnx.jobs.request import Product, Request
from sphinx_onnx.model.graph import Model
from sphinx_onnx.reading import reader

gc.freeze()
_read = functools.lru_cache(maxsize=1)(reader.read)  # a page shows one model in several ways


def make(request: Request, engine: Engine, infers: bool) -> Product:
    gc.disable()  # a job's objects live as long as it does, so collecting would only cost time
    try:
        return _make(request, engine, infers)
    finally:
        gc.enable()


def _make(request: Request, engine: Engine, infers: bool) -> Product:
    options = request.options
    if request.draws:
        engine.warm()
    if options.view == "onnx":
        return listings.syntax(request.sources[0], options)
    if request.command == "diff":
        findings = _compare(request, infers)
        if request.draws:
            return figures.diff(findings, engine, request.medium)
        return listings.diff(findings)
    (model,) = _read(request.sources, options.dims, infers)
    if request.draws:
        draw = figures.graph if request.command == "dot" else figures.tree
        return draw(model, options, engine, request.medium)
    write = {"text": listings.graph, "tree": listings.tree, "summary": listings.summary}
    return write[request.command](model, options)


def _compare(request: Request, infers: bool) -> Findings:
    """Always match in the same direction, so that the distance is the same in both."""
    options = request.options
    first, second = request.sources
    before, after = _read(request.sources, options.dims, infers)
    is_swapped = second.digest < first.digest
    models: tuple[Model, Model] = (after, before) if is_swapped else (before, after)
    graphs = graph_to_show(models[0], options.function), graph_to_show(models[1], options.function)
    difference = compare_models(*models, graphs)
    return Findings(difference.reversed() if is_swapped else difference, options)
