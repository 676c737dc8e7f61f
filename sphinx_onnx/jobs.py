"""Get the product of a request: from the cache, else from a job worker."""

import functools
import importlib.metadata

from sphinx_onnx import workers
from sphinx_onnx.cache import key_of
from sphinx_onnx.diagnostics import Error, Subtype
from sphinx_onnx.layout.engine import Engine
from sphinx_onnx.model import limits
from sphinx_onnx.products.request import Product, Request
from sphinx_onnx.version import code_digest

_MAKER = "sphinx_onnx.products.maker"
_PACKAGES = ("onnx", "onnx-ir", "onnx-shape-inference", "graphviz")


@functools.cache
def _versions() -> list[str]:
    return [code_digest(), *map(importlib.metadata.version, _PACKAGES)]


def produce(request: Request, engine: Engine) -> tuple[Product, bool]:
    """Return the product, and whether the cache had it."""
    key = key_of(
        (request.command, repr(request.options), [source.digest for source in request.sources]),
        request.draws and (request.medium, engine.identity),
        _versions(),
    )
    if stored := engine.cache.get_json(key):
        return Product(**stored), True
    product: Product
    timeout = limits.JOB_SECONDS + 2 * engine.timeout
    try:
        product = workers.call(_MAKER, "make", request, engine, "refine", timeout=timeout)
    except workers.Stopped:
        product = _without_inference(request, engine, timeout)
        return product, False  # the worker may have been killed from outside, so do not keep it
    engine.cache.put_json(key, vars(product))
    return product, False


def _without_inference(request: Request, engine: Engine, timeout: float) -> Product:
    """Shape inference that crashes costs the shapes, not the model."""
    try:
        product: Product = workers.call(
            _MAKER, "make", request, engine, "declared", timeout=timeout
        )
    except workers.Stopped as stop:
        labels = " and ".join(source.label for source in request.sources)
        message = f"the work on {labels} {stop}; check the model with onnx.checker"
        raise Error(Subtype.LOAD, message) from None
    return product
