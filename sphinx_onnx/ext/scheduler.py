"""Run the jobs of a build on several cores, between reading and writing."""

import collections
import contextlib
import functools
import math
import queue
import re
import threading
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment
from sphinx.util.display import status_iterator

from sphinx_onnx import commands, workers
from sphinx_onnx.cache import Cache
from sphinx_onnx.diagnostics import Error, Subtype
from sphinx_onnx.ext import settings
from sphinx_onnx.ext.links import Links
from sphinx_onnx.ext.outcomes import (
    Load,
    Outcome,
    carry_out,
    extracts_messages,
    form_of,
    read_model,
)
from sphinx_onnx.ext.pages import Job, ModelFile, pages_of
from sphinx_onnx.ext.reporting import logger, report, warn
from sphinx_onnx.ext.staleness import Written
from sphinx_onnx.jobs import producer
from sphinx_onnx.jobs.unused_options import idle_options
from sphinx_onnx.output.engine import GraphvizMissing
from sphinx_onnx.reading.committed import Address
from sphinx_onnx.reading.source import Source

_SLOWEST_LISTED = 5
_DIRECTIVE = re.compile(rb"(\.\. +|[{:])onnx-[a-z]+(::|}|:`)")


def _has_directive(app: Sphinx) -> bool:
    """Glance at the pages near the top. A job that this misses starts its worker later."""
    for pattern in ("*.rst", "*.md", "*/*.rst", "*/*.md"):
        for page in Path(app.srcdir).glob(pattern):
            with contextlib.suppress(OSError):
                if _DIRECTIVE.search(page.read_bytes()):
                    return True
    return False


class _Batch(NamedTuple):
    """The jobs of one model. They run in a row, so that `load` reads it once."""

    jobs: list[Job]
    load: Load

    def effort(self) -> float:
        """Guess at how long they take. Diffs and files in git are slow even to read."""
        draws = any(commands.draws(job.command, job.options.view) for job in self.jobs)
        match self.jobs[0].origins:
            case [ModelFile() as file] if draws:
                with contextlib.suppress(Error):  # the job will report it
                    return self.load(file, False).effort
            case [Source() as source] if draws:
                return source.effort
            case [Address()] | [_, _]:
                return math.inf
        return -1


class Scheduler:
    """Runs a build's jobs, holds their outcomes until they are placed, and gives their warnings."""

    def __init__(self, app: Sphinx) -> None:
        self._app = app
        self._outcomes: dict[Job, Outcome] = {}
        self._said: set[object] = set()
        self._written: Written | None = None
        self._placed: set[str] = set()  # pages
        self._warned: set[str] = set()
        self.links: Links

    @property
    def _images(self) -> Path:
        return Path(self._app.doctreedir, "onnx-images")

    def prepare(self, app: Sphinx, config: Config) -> None:
        """Start the workers early if there are jobs and nothing is cached."""
        kept = (config.onnx_cache_dir, Path(app.doctreedir, "environment.pickle"))
        if not any(path and Path(path).exists() for path in kept) and _has_directive(app):
            producer.warm(workers.THREADS)

    def run_pending(self, app: Sphinx, env: BuildEnvironment) -> list[str]:
        """Run the jobs of the pages that this builder has yet to write, and name those pages.

        A page stays pending while it warns, so the warning comes on every build.
        """
        if extracts_messages(app.builder) or not pages_of(env):
            return []
        self._written = Written(app)
        editions, pages = self._written.editions, pages_of(env)
        self.links = Links(env)
        docnames = sorted(n for n in pages if editions.get(n) != self.links.edition(n))
        pending = {job: docname for docname in docnames for job in pages[docname].jobs}
        if not pending:
            return docnames
        with contextlib.closing(self._run_all(list(pending))) as finished:
            title, name_of = "making ONNX views... ", pending.__getitem__
            for _ in status_iterator(
                finished, title, "darkgreen", len(pending), app.verbosity, name_of
            ):
                pass
        for job, docname in pending.items():
            self._warn(job, self._outcomes[job], docname)
            pages[docname].watch(self._outcomes[job].seen)
        self._log_times(list(pending))
        return docnames

    def outcome(self, docname: str, position: int) -> Outcome:
        """Hand over the outcome of a page's job, running it now if it was not pending."""
        job = pages_of(self._app.env)[docname].jobs[position]
        if job not in self._outcomes:  # Sphinx writes it for a reason of its own
            (_,) = self._run_batch(self._batch([job]))
            self._warn(job, self._outcomes[job], docname)
        self.note_placed(docname)
        return self._outcomes.pop(job)

    def note_placed(self, docname: str) -> None:
        self._placed.add(docname)

    def fail(self, docname: str, error: Error, location: str) -> None:
        """Warn of an error, and keep the page pending so that the next build warns again."""
        report(error, location)
        self._warned.add(docname)

    def finish(self, app: Sphinx, error: Exception | None) -> None:
        """End the workers, record the pages written without a warning, and prune the caches."""
        workers.close_all()
        if self._written and error is None:
            for docname in pages_of(app.env):
                if docname in self._warned:
                    self._written.editions.pop(docname, None)
                elif docname in self._placed:
                    self._written.editions[docname] = self.links.edition(docname)
            self._written.save()
        settings.cache_of(app.env).prune()
        Cache(self._images).prune()
        for notes in (self._outcomes, self._said, self._placed, self._warned):
            notes.clear()

    def _batch(self, jobs: list[Job]) -> _Batch:
        cache = settings.cache_of(self._app.env)
        return _Batch(jobs, functools.cache(functools.partial(read_model, cache)))

    def _run_batch(self, batch: _Batch) -> Iterator[Job]:
        form, engine = form_of(self._app.builder), settings.engine_of(self._app.env)
        for job in batch.jobs:
            sought = sorted({link.selector for link in self.links.to(job) if link.selector})
            self._outcomes[job] = carry_out(job, form, engine, self._images, batch.load, sought)
            yield job

    def _run_all(self, jobs: Sequence[Job]) -> Generator[Job, None, None]:
        """Yield the jobs as they end. The longest start first, so that the cores end together."""
        groups: dict[object, list[Job]] = collections.defaultdict(list)
        for job in jobs:
            models = tuple(o.path if isinstance(o, ModelFile) else o for o in job.origins)
            groups[models, job.options.dims, job.options.inputs].append(job)
        ended: queue.SimpleQueue[Job | BaseException] = queue.SimpleQueue()
        abandoned = threading.Event()

        def work(batch: _Batch) -> None:
            try:
                for job in self._run_batch(batch):
                    ended.put(job)
                    if abandoned.is_set():
                        break
            except BaseException as error:
                ended.put(error)

        ordered = sorted(map(self._batch, reversed(groups.values())), key=_Batch.effort)
        with workers.in_threads(work, (ordered.pop() for _ in groups)):  # to free each source
            try:
                for _ in jobs:
                    if isinstance(done := ended.get(), BaseException):
                        raise done
                    yield done
            finally:
                abandoned.set()

    def _warn(self, job: Job, outcome: Outcome, docname: str) -> None:
        if outcome.error or (outcome.product and outcome.product.notices):
            self._warned.add(docname)
        idle = outcome.product.idle if outcome.product else []
        for text in (*idle_options(job.command, job.options), *idle):
            logger.verbose("onnx: %s: %s", job.location, text)
        for link in self.links.to(job):
            for notice in (n for n in outcome.found.notices if n.topic == link.selector):
                warn(notice.subtype, notice.message, link.location)
                self._warned.add(docname)
        if error := outcome.error:
            topic = GraphvizMissing if isinstance(error, GraphvizMissing) else (docname, str(error))
            is_shared = topic is GraphvizMissing or (job.borrows and error.subtype is Subtype.LOAD)
            if not (is_shared and topic in self._said):
                report(error, job.location)
            self._said.add(topic)
        if outcome.product and (outcome.image or not error):  # a stand-in would only repeat it
            for notice in outcome.product.notices:
                warn(notice.subtype, notice.message, job.location)

    def _log_times(self, jobs: Sequence[Job]) -> None:
        made = [job for job in jobs if not self._outcomes[job].is_cached]
        logger.verbose("onnx: %d of %d views came from the cache", len(jobs) - len(made), len(jobs))
        for job in sorted(made, key=lambda job: -self._outcomes[job].seconds)[:_SLOWEST_LISTED]:
            seconds = self._outcomes[job].seconds
            logger.verbose("onnx: %.2f s for onnx-%s at %s", seconds, job.command, job.location)
