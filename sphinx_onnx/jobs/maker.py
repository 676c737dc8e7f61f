"""The call that the job worker answers."""

import dataclasses
import functools
import gc

from sphinx_onnx.diagnostics import Error, Subtype
from sphinx_onnx.jobs import figures, listings
from sphinx_onnx.jobs.request import Product, Request
from sphinx_onnx.model.graph import Model
from sphinx_onnx.options import InputShapes
from sphinx_onnx.reading import reader
from sphinx_onnx.reading.files import NO_MODEL, Source
from sphinx_onnx.shapes import sizing

gc.freeze()


@functools.lru_cache(maxsize=1)  # a page shows one model in several ways
def _read(
    sources: tuple[Source, ...],
    dims: tuple[tuple[str, int], ...],
    inputs: InputShapes,
    infers: bool,
) -> list[Model]:
    present = [source for source in sources if source != NO_MODEL]
    if not present:
        raise Error(Subtype.OPTION, "/dev/null stands for no model; give one model at least")
    models = [reader.read(source) for source in present]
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
    """Figures and listings are imported while Sphinx reads; the rarer products when asked for."""
    options = request.options
    if options.view == "onnx" and not options.sought:
        return listings.syntax(request.sources[0], options)
    *others, model = _read(request.sources, options.dims, options.inputs, infers)
    if options.sought:
        return listings.sought(model, options)
    match request.command:
        case "diff":
            from sphinx_onnx.jobs import comparisons

            return comparisons.make([*others, model], request)
        case "tree":
            from sphinx_onnx.jobs import forests

            return forests.make(model, request)
        case "summary":
            from sphinx_onnx.jobs import cards

            return cards.make(model, options)
        case "dot":
            return figures.graph(model, options, request.medium)
    return listings.graph(model, options)
