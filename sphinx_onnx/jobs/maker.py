"""The call that the job worker answers."""

import dataclasses
import functools
import gc
import importlib
import time

from sphinx_onnx import commands
from sphinx_onnx.diagnostics import Error, Notice, Subtype
from sphinx_onnx.entries import Declaration
from sphinx_onnx.jobs import declaring, figures, listings, offers  # noqa: F401  (loaded early)
from sphinx_onnx.jobs.products import Product
from sphinx_onnx.jobs.request import Request
from sphinx_onnx.model.graph import Model
from sphinx_onnx.options import Offer
from sphinx_onnx.reading import reader
from sphinx_onnx.reading.source import NO_MODEL, Source
from sphinx_onnx.shapes import sizing

_COLLECTING_SECONDS = 3  # of work between two searches for garbage
gc.freeze()


@functools.lru_cache(maxsize=1)  # a page shows one model in several ways
def _read(
    sources: tuple[Source, ...],
    own: Offer,
    offered: tuple[Offer, ...],
    operators: tuple[tuple[Declaration, ...], ...],
    infers: bool,
) -> tuple[list[Model], Offer, list[Notice]]:
    """Return the sources that are present as models, and the sizes that apply to them.

    With `infers`, the models have their shapes.
    """
    present = [source for source in sources if source != NO_MODEL]
    if not present:
        raise Error(Subtype.OPTION, "/dev/null stands for no model; give one model at least")
    if infers:
        models, notices = declaring.read(present, *operators)
        sizes = offers.settled(models, own, offered)
        return sizing.with_shapes(models, sizes.dims, sizes.inputs), sizes, notices
    models = [reader.read(source) for source in present]
    plain = [dataclasses.replace(m, unshown=("inferred shapes", *m.unshown)) for m in models]
    return plain, offers.settled(models, own, offered), []


@functools.lru_cache(maxsize=1)
def _collect_in(period: float) -> None:
    """Collect garbage once in each period but the first, which is all that most builds take."""
    if period:
        gc.collect()


def make(request: Request, infers: bool) -> Product:
    """Do a request. Without `infers`, only the shapes in the file are used."""
    gc.disable()  # a job's objects live as long as it does, so collecting would only cost time
    _collect_in(time.process_time() // _COLLECTING_SECONDS)
    options = request.options
    if (request.command, options.view) == ("text", "onnx"):
        return listings.syntax(request.sources[0], options)
    operators = options.operators, options.common_operators
    own = Offer(options.dims, options.inputs, insists=True)
    models, sizes, notices = _read(request.sources, own, options.offers, operators, infers)
    options = dataclasses.replace(options, dims=sizes.dims, inputs=sizes.inputs)
    job = importlib.import_module(f"sphinx_onnx.jobs.{commands.TABLE[request.command].job}")
    product: Product = job.make(models, dataclasses.replace(request, options=options))
    product.notices = notices + product.notices
    return product
