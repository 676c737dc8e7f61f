"""Carry out one job for one builder. Nothing here logs, so that it can run in a thread."""

import contextlib
import functools
import hashlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sphinx.builders import Builder

from sphinx_onnx.cache import Cache, write_atomically
from sphinx_onnx.commands import TABLE
from sphinx_onnx.diagnostics import Error, Subtype, own_bugs
from sphinx_onnx.ext.pages import Job, ModelFile
from sphinx_onnx.ext.reporting import prefixed
from sphinx_onnx.jobs import producer
from sphinx_onnx.jobs.formats import FORMATS, JobResult
from sphinx_onnx.jobs.products import Product
from sphinx_onnx.jobs.request import Medium, Request
from sphinx_onnx.jobs.tabling.table import about
from sphinx_onnx.output.engine import Engine
from sphinx_onnx.reading import committed, files
from sphinx_onnx.reading.committed import Address
from sphinx_onnx.reading.file_states import Seen
from sphinx_onnx.reading.source import Source

Form = str  # "inline", "text", or an image's suffix
_IMAGE_FORMS = {each.mime_type: suffix for suffix, each in FORMATS.items() if each.mime_type}
Load = Callable[[ModelFile | Address, bool], Source]


def read_model(cache: Cache, origin: ModelFile | Address, hash_weights: bool) -> Source:
    if isinstance(origin, Address):
        return committed.from_address(cache, origin, hash_weights)
    return files.from_file_cached(cache, *origin, hash_weights)


def form_of(builder: Builder) -> Form:
    """Say how a builder takes a figure."""
    if builder.format == "html" and not builder.name.startswith("epub"):
        return "inline"
    forms = map(_IMAGE_FORMS.get, builder.supported_image_types)
    return next(filter(None, forms), "text")


def extracts_messages(builder: Builder) -> bool:
    """Tell whether a builder only collects texts to translate, and so needs no result."""
    return builder.name == "gettext"


@dataclass
class Outcome:
    """What came of one job. A figure that failed may have both an `error` and a listing."""

    product: Product | None = None
    found: Product = field(default_factory=Product)  # the nodes of the links to it
    image: Path | None = None
    size: tuple[float, float] = (0, 0)  # of the image, in points
    error: Error | None = None
    seen: Seen = field(default_factory=dict)  # external data
    name: str = "model"
    is_cached: bool = False
    seconds: float = 0


def carry_out(
    job: Job, form: Form, engine: Engine, images: Path, load: Load, sought: Sequence[str]
) -> Outcome:
    """Load a job's models and make its result in `form`. An error is returned, not raised.

    `sought` are the selectors of the links to it.
    """
    name = files.name_of(Path(o.path) for o in job.origins if not isinstance(o, Source))
    outcome, start = Outcome(name=name), time.perf_counter()
    try:
        with own_bugs():
            sources = tuple(
                o if isinstance(o, Source) else load(o, TABLE[job.command].models > 1)
                for o in job.origins
            )
            for origin, source in zip(job.origins, sources):
                if isinstance(origin, ModelFile):
                    outcome.seen |= source.seen
            request = Request(job.command, job.options, sources, _medium(job, form), name)
            if request.draws and form != "text":
                _draw(request, form, engine, images, outcome)
            else:
                text = request.as_text()
                outcome.product, outcome.is_cached = producer.produce(text, engine.cache)
            if sought:
                request = Request("links", job.options, sources, selectors=tuple(sought))
                outcome.found, _ = producer.produce(request, engine.cache)
    except Error as error:
        outcome.error = error
    if job.member:
        _name_model(outcome, about(job.member))
    outcome.seconds = time.perf_counter() - start
    return outcome


def _name_model(outcome: Outcome, prefix: str) -> None:
    """The jobs of a table share one line of the page, so their warnings must tell them apart."""
    outcome.error = outcome.error and prefixed(outcome.error, prefix)
    if product := outcome.product:
        product.notices = [n._replace(message=prefix + n.message) for n in product.notices]


def _medium(job: Job, form: Form) -> Medium:
    if form == "inline" and job.options.has_viewer:
        return "viewer"
    return "paper" if form == ".pdf" else "screen"


def _draw(request: Request, form: Form, engine: Engine, images: Path, outcome: Outcome) -> None:
    """Put a figure into `outcome`. If painting fails, put the listing there and raise."""
    try:
        product, outcome.is_cached = producer.produce(request, engine.cache)
        if form == "inline" and request.options.arrange == "graphviz":
            form = ".svg"  # as an image it keeps its ids and styles to itself
        if form != "inline":
            result = JobResult(
                request, product, engine, functools.partial(setattr, outcome, "error")
            )
            data = FORMATS[form].write(result, outcome.name)
            outcome.image, outcome.size = _store(images, form, data), result.size
        outcome.product = product
    except Error as error:
        if error.subtype in (Subtype.LAYOUT, Subtype.OUTPUT):
            with contextlib.suppress(Error):
                outcome.product, _ = producer.produce(request.as_text(), engine.cache)
        raise


def _store(images: Path, suffix: str, data: bytes) -> Path:
    """Write an image under a name that its content gives."""
    path = images / f"{hashlib.sha256(data).hexdigest()}{suffix}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, data)
    except OSError as error:
        message = f"the image cannot be written ({error.strerror}); check the build folder"
        raise Error(Subtype.OUTPUT, message) from None
    return path
