"""Which pages must be read or written again, for reasons that Sphinx cannot see.

Sphinx misses a file that is replaced by an older one or that appears, a link that is redirected,
and a page that another builder, or a build that was cut off, has read since it was written.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment

from sphinx_onnx.cache import Cache, key_of
from sphinx_onnx.diagnostics import Error, own_bugs
from sphinx_onnx.ext import settings
from sphinx_onnx.ext.pages import ModelFile, pages_of, writers_of
from sphinx_onnx.ext.reporting import report
from sphinx_onnx.jobs import producer
from sphinx_onnx.reading import file_states
from sphinx_onnx.reading.file_states import FileQuery, Seen
from sphinx_onnx.snippets import client
from sphinx_onnx.snippets.history import History, left_by


def history_of(env: BuildEnvironment, interpreter: str, last: str | None = None) -> History:
    timeout = env.config.onnx_snippet_timeout
    return History(writers_of(env, last), interpreter, settings.cache_of(env), timeout)


def _changed_pages(
    env: BuildEnvironment, only: Mapping[FileQuery, str] | None = None
) -> Iterator[str]:
    """Yield the pages whose files have changed. With `only`, consider just those queries."""
    assumed: Seen = {}
    for name, page in sorted(pages_of(env).items()):
        seen = {look: state for look, state in page.seen.items() if only is None or look in only}
        if any(file_states.changes(seen, assumed)):
            yield name
        assumed |= left_by(page.writers)


def outdated(
    app: Sphinx, env: BuildEnvironment, added: set[str], changed: set[str], removed: set[str]
) -> list[str]:
    """Name the pages to read again, as their files or their snippets' Python have changed."""
    pages = pages_of(env)
    ran_in = {name: page.interpreter for name, page in pages.items() if page.interpreter}
    interpreter = client.interpreter_key() if ran_in else ""
    return [*_changed_pages(env), *(name for name in ran_in if ran_in[name] != interpreter)]


def catch_up(app: Sphinx, env: BuildEnvironment) -> list[str]:
    """Read again the pages that use a file which another page's snippet has just changed."""
    again: list[str] = []
    if writers_of(env):
        _restore_model_files(env)
    while left := left_by(writers_of(env)):
        touched = left | {FileQuery("stamp", look.path): "" for look in left}
        touched |= {q: "" for p in pages_of(env).values() for q in p.seen if q.how == "matches"}
        name = next((name for name in _changed_pages(env, touched) if name not in again), None)
        if name is None:
            break
        again.append(name)
        app.emit("env-purge-doc", env, name)
        env.clear_doc(name)
        app.builder.read_doc(name)
    # A build that is cut off can leave a newer doctree beside an older environment.
    for name, page in pages_of(env).items():
        doctree = Path(env.doctreedir, f"{name}.doctree")
        page.watch(file_states.see([FileQuery("stamp", str(doctree))]))
    return again


def _restore_model_files(env: BuildEnvironment) -> None:
    """Bring back the model files that pages show and snippets write, even on later pages."""
    origins = (o for page in pages_of(env).values() for job in page.jobs for o in job.origins)
    paths = {str(origin.path) for origin in origins if isinstance(origin, ModelFile)}
    try:
        with own_bugs():
            history_of(env, client.interpreter_key()).restore(paths)
    except Error as error:
        report(error, None)


class Written:
    """The edition of each page that one builder last wrote, whole and with no warning.

    While a build runs the record is empty, so one that is cut off vouches for nothing.
    """

    def __init__(self, app: Sphinx, record: str = "pages") -> None:
        self._store = Cache(Path(app.doctreedir, "onnx-written"))
        self._key = key_of(app.builder.name, str(app.outdir), record)
        stored = self._store.get_json(self._key) or {}
        self._store.put_json(self._key, {})
        self._tools = key_of(
            producer.versions(), settings.engine_of(app.env).identity, app.config.onnx_operator_url
        )
        self.editions: dict[str, str] = stored.get(self._tools, {})

    def save(self) -> None:
        self._store.put_json(self._key, {self._tools: self.editions})


class Quotations:
    """Has every page written again when a value in a title or a caption changes.

    Any page may show that text, in its sidebar or in a reference, and Sphinx does not say which.
    """

    def __init__(self) -> None:
        self._written: Written | None = None
        self._edition = ""

    def outdated(self, app: Sphinx, env: BuildEnvironment) -> list[str]:
        quoted = [
            (name, page.quoted) for name, page in sorted(pages_of(env).items()) if page.quoted
        ]
        self._written = written = Written(app, "quotations") if quoted else None
        self._edition = key_of(quoted)
        if written is None:
            return []
        return [name for name in env.found_docs if written.editions.get(name) != self._edition]

    def note_written(self, app: Sphinx, doctree: nodes.document, docname: str) -> None:
        if self._written:
            self._written.editions[docname] = self._edition

    def finish(self, app: Sphinx, error: Exception | None) -> None:
        if self._written and error is None:
            self._written.save()
