"""The call that the job worker answers."""

import dataclasses
import functools
import gc
import importlib

from sphinx_onnx import commands
from sphinx_onnx.diagnostics import Error, Notice, Subtype
from sphinx_onnx.entries import Declaration
from sphinx_onnx.jobs import declaring, figures, listings  # noqa: F401  (loaded while Sphinx reads)
from sphinx_onnx.jobs.products import Product
from sphinx_onnx.jobs.request import Request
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
    operators: tuple[tuple[Declaration, ...], ...],
    infers: bool,
) -> tuple[list[Model], list[Notice]]:
    """Return the sources that are present as models; with `infers`, with their shapes."""
    present = [source for source in sources if source != NO_MODEL]
    if not present:
        raise Error(Subtype.OPTION, "/dev/null stands for no model; give one model at least")
    if infers:
        models, notices = declaring.read(present, *operators)
        return sizing.with_shapes(models, dims, inputs), notices
    models = [reader.read(source) for source in present]
    return [dataclasses.replace(m, unshown=("inferred shapes", *m.unshown)) for m in models], []


def make(request: Request, infers: bool) -> Product:
    """Do a request. Without `infers`, only the shapes in the file are used."""
    gc.disable()  # a job's objects live as long as it does, so collecting would only cost time
    try:
        return _make(request, infers)
    finally:
        gc.enable()


def _make(request: Request, infers: bool) -> Product:
    """Hand the request to its command's module, which is imported on first use."""
    options = request.options
    if (request.command, options.view) == ("text", "onnx"):
        return listings.syntax(request.sources[0], options)
    operators = options.operators, options.common_operators
    models, notices = _read(request.sources, options.dims, options.inputs, operators, infers)
    job = importlib.import_module(f"sphinx_onnx.jobs.{commands.TABLE[request.command].job}")
    product: Product = job.make(models, request)
    product.notices = notices + product.notices
    return product
