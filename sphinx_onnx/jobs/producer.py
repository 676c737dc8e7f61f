"""Get the product of a request: from the cache, else from a job worker."""

import functools
import importlib.metadata
import multiprocessing

from sphinx_onnx import workers
from sphinx_onnx.cache import key_of
from sphinx_onnx.diagnostics import Error, Subtype
from sphinx_onnx.drawing.engine import Engine
from sphinx_onnx.jobs.request import Product, Request
from sphinx_onnx.model import limits
from sphinx_onnx.version import code_digest

_MAKER = "sphinx_onnx.jobs.maker"
_PACKAGES = ("onnx", "onnx-ir", "onnx-shape-inference", "graphviz")


@functools.cache
def _versions() -> list[str]:
    return [code_digest(), *map(importlib.metadata.version, _PACKAGES)]


def warm() -> None:
    """Importing onnx takes a second, which can pass while a snippet runs."""
    if multiprocessing.parent_process() is None:  # the readers of -j do no jobs
        workers.warm(_MAKER)


def produce(request: Request, engine: Engine) -> tuple[Product, bool]:
    """Return the product, and whether the cache had it."""
    key = key_of(
        (request.command, repr(request.options), [source.digest for source in request.sources]),
        request.draws and (request.medium, engine.identity),
        _versions(),
    )
    if stored := engine.cache.get_json(key):
        return Product(**stored), True
    product = _make(request, engine)
    engine.cache.put_json(key, vars(product))
    return product, False


def _make(request: Request, engine: Engine) -> Product:
    """A worker may be killed from outside. Inference that crashes twice costs only the shapes."""
    timeout = limits.JOB_SECONDS + 2 * engine.timeout
    for effort in ("refine", "refine", "declared"):
        try:
            product: Product = workers.call(
                _MAKER, "make", request, engine, effort, timeout=timeout
            )
            return product
        except workers.Stopped as stop:
            cause = stop
            if isinstance(stop, workers.Expired):
                break
    labels = " and ".join(source.label for source in request.sources)
    raise Error(Subtype.LOAD, f"the work on {labels} {cause}; check the model with onnx.checker")
