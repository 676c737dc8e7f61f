"""Get the product of a request: from the cache, else from a job worker."""

import functools
import importlib.metadata
import multiprocessing

from sphinx_onnx import workers
from sphinx_onnx.cache import Cache, key_of
from sphinx_onnx.diagnostics import Error, Notice, Subtype, own_bugs
from sphinx_onnx.jobs.products import Product, unpack
from sphinx_onnx.jobs.request import Request
from sphinx_onnx.model import limits
from sphinx_onnx.version import code_digest

_MAKER = "sphinx_onnx.jobs.maker"
_PACKAGES = ("onnx", "graphviz")
# Jobs multiply no large matrices, and NumPy's threads would spin while the other workers start.
workers.ENVIRONMENTS[_MAKER] = {"OPENBLAS_NUM_THREADS": "1"}


@functools.cache
def versions() -> list[str]:
    """Return what identifies our code and its libraries, for the cache key."""
    return [code_digest(), *map(importlib.metadata.version, _PACKAGES)]


def warm(count: int = 1) -> None:
    """Start workers early, so that their imports pass while Sphinx reads or a snippet runs."""
    if multiprocessing.parent_process() is None:  # the readers of -j do no jobs
        workers.warm(_MAKER, count)


@own_bugs()
def produce(request: Request, cache: Cache) -> tuple[Product, bool]:
    """Return the product, and whether the cache had it."""
    product, is_cached = _cached(request, cache)
    product.notices += (Notice("load", t) for source in request.sources for t in source.troubles)
    return product, is_cached


def _cached(request: Request, cache: Cache) -> tuple[Product, bool]:
    """Return the product, and whether the cache had it. A new one is stored."""
    key = key_of(
        (request.command, repr(request.options), [source.digest for source in request.sources]),
        request.medium if request.draws else request.selectors,
        request.name if request.command == "summary" else "",  # a card names its model
        versions(),
    )
    if stored := cache.get(key):
        return unpack(stored), True
    try:
        product = _make(request, infers=True)
    except workers.Stopped as stop:
        return _without_shapes(request, stop), False
    cache.put(key, product.pack())
    return product, False


def _make(request: Request, infers: bool) -> Product:
    """Have a worker do the request, within the time limit."""
    product: Product = workers.call(_MAKER, "make", request, infers, timeout=limits.JOB_SECONDS)
    return product


def _without_shapes(request: Request, stop: workers.Stopped) -> Product:
    """Do the request again without shape inference, and warn. The result is never cached."""
    labels = " and ".join(source.label for source in request.sources)
    try:
        product = _make(request, infers=False)
    except workers.Stopped:
        message = f"the work on {labels} {stop}; check the model with onnx.checker, and the memory"
        raise Error(Subtype.LOAD, message) from None
    message = (
        f"the work on {labels} {stop}, so only the shapes stored in the file are shown; "
        "try again, or check the model with onnx.checker"
    )
    product.notices.append(Notice("shapes", message))
    return product
