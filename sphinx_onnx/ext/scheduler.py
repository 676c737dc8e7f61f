"""Run the jobs of a build on several cores, between reading and writing."""

import collections
import concurrent.futures
import functools
import os
import queue
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.display import status_iterator

from sphinx_onnx import workers
from sphinx_onnx.cache import Cache
from sphinx_onnx.diagnostics import Subtype
from sphinx_onnx.drawing.engine import GraphvizMissing
from sphinx_onnx.ext import settings
from sphinx_onnx.ext.outcomes import Outcome, carry_out, form_of
from sphinx_onnx.ext.pages import Job, ModelFile, pages_of
from sphinx_onnx.ext.reporting import logger, report, warn
from sphinx_onnx.reading.files import from_file_cached

_MOST_THREADS = 4  # each keeps a process with onnx and a model in it
_SLOWEST_LISTED = 5


class Scheduler:
    def __init__(self, app: Sphinx) -> None:
        self._app = app
        self._outcomes: dict[Job, Outcome] = {}
        self._said: set[object] = set()

    @property
    def _images(self) -> Path:
        return Path(self._app.doctreedir, "onnx-images")

    def run_pending(self, app: Sphinx, env: BuildEnvironment) -> list[str]:
        """A job stays pending while it warns, so the warning comes on every build."""
        form = form_of(app.builder)
        pending: dict[Job, str] = {}
        for docname, page in sorted(pages_of(env).items()):
            is_stale = page.has_changed_files  # another page's snippet may have just written one
            pending |= {job: docname for job in page.jobs if is_stale or form not in job.settled}
        if not pending:
            return []
        finished = self._run_all(list(pending))
        for _ in status_iterator(
            finished,
            "making ONNX views... ",
            "darkgreen",
            len(pending),
            app.verbosity,
            pending.__getitem__,
        ):
            pass
        for job, docname in pending.items():
            outcome = self._outcomes[job]
            self._warn(job, outcome, docname)
            if outcome.product and not (outcome.error or outcome.product.notices):
                job.settled.add(form)
            pages_of(env)[docname].watch(outcome.files)
        self._log_times(list(pending))
        return sorted(set(pending.values()))

    def outcome(self, job: Job, docname: str) -> Outcome:
        if job not in self._outcomes:  # settled in an earlier build, so most likely in the cache
            (_,) = self._run_group([job])
            self._warn(job, self._outcomes[job], docname)
        return self._outcomes.pop(job)

    def finish(self, app: Sphinx, error: Exception | None) -> None:
        workers.close_all()
        settings.cache_of(app.env).prune()
        Cache(self._images).prune()
        self._outcomes.clear()
        self._said.clear()

    def _run_group(self, group: Sequence[Job]) -> Iterator[Job]:
        form, engine, load = (
            form_of(self._app.builder),
            settings.engine_of(self._app.env),
            functools.cache(functools.partial(from_file_cached, settings.cache_of(self._app.env))),
        )
        for job in group:
            self._outcomes[job] = carry_out(job, form, engine, self._images, load)
            yield job

    def _run_all(self, jobs: Sequence[Job]) -> Iterator[Job]:
        """Yield the jobs as they end. Those of one model run in a row, so it is read once."""
        groups: dict[object, list[Job]] = collections.defaultdict(list)
        for job in jobs:
            groups[
                tuple(o.path if isinstance(o, ModelFile) else o for o in job.origins),
                job.options.dims,
            ].append(job)
        ended: queue.SimpleQueue[Job | BaseException] = queue.SimpleQueue()
        abandoned = threading.Event()

        def work(group: Sequence[Job]) -> None:
            try:
                for job in self._run_group(group):
                    ended.put(job)
                    if abandoned.is_set():
                        break
            except BaseException as error:
                ended.put(error)

        pool = concurrent.futures.ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1))
        try:
            for group in groups.values():
                pool.submit(work, group)
            for _ in jobs:
                if isinstance(done := ended.get(), BaseException):
                    raise done
                yield done
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)

    def _warn(self, job: Job, outcome: Outcome, docname: str) -> None:
        if error := outcome.error:
            topic = GraphvizMissing if isinstance(error, GraphvizMissing) else (docname, str(error))
            is_shared = topic is GraphvizMissing or (job.borrows and error.subtype is Subtype.LOAD)
            if not (is_shared and topic in self._said):
                report(error, job.location)
            self._said.add(topic)
        elif outcome.product:
            for subtype, message in outcome.product.notices:
                warn(subtype, message, job.location)

    def _log_times(self, jobs: Sequence[Job]) -> None:
        made = [job for job in jobs if not self._outcomes[job].is_cached]
        logger.verbose("onnx: %d of %d views came from the cache", len(jobs) - len(made), len(jobs))
        for job in sorted(made, key=lambda job: -self._outcomes[job].seconds)[:_SLOWEST_LISTED]:
            logger.verbose(
                "onnx: %.2f s for onnx-%s at %s",
                self._outcomes[job].seconds,
                job.command,
                job.location,
            )
