"""`onnx-table`: a job for each model while its page is read, and the table when it is written."""

import dataclasses
import urllib.parse
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.errors import NoUri
from sphinx.util import docname_join, url_re
from sphinx.util.nodes import make_refnode

from sphinx_onnx import workers
from sphinx_onnx.diagnostics import Error, Subtype, shorten, suggest
from sphinx_onnx.ext import settings
from sphinx_onnx.ext.model_options import options_for
from sphinx_onnx.ext.origins import Finder
from sphinx_onnx.ext.outcomes import read_model
from sphinx_onnx.ext.page_options import PAGE_OPTIONS
from sphinx_onnx.ext.pages import Job, Origin, TableRequest, pages_of
from sphinx_onnx.ext.reporting import as_error, report
from sphinx_onnx.ext.scheduler import Scheduler
from sphinx_onnx.jobs import producer
from sphinx_onnx.jobs.products import Index, ModelRow
from sphinx_onnx.jobs.request import Request
from sphinx_onnx.jobs.tabling.naming import names_of
from sphinx_onnx.jobs.tabling.table import TableMember, make_table, row_options
from sphinx_onnx.options import Options, option_name, parse_values, specs
from sphinx_onnx.reading.source import Source

_MOST_NAMED = 5
RowJob = tuple[Origin, Options]


def _options(env: BuildEnvironment, models: Sequence[Path], own: Mapping[str, object]) -> Options:
    given, offers = options_for(env, "table", models, own)
    values = parse_values(specs("table") | PAGE_OPTIONS, given)
    return Options(
        **{field: value for field, value in values.items() if option_name(field) in specs("table")},
        offers=offers,
        common_operators=env.config.onnx_operators,
    )


def row_options_for(env: BuildEnvironment, models: Sequence[Path]) -> Options:
    """Return the options of a model's row in a table that gives none of its own."""
    return row_options(_options(env, models, {}))


def rows_of(env: BuildEnvironment, jobs: Iterable[RowJob]) -> dict[RowJob, ModelRow | Error]:
    """Make some models' rows at once, without waiting for the scheduler."""
    cache = settings.cache_of(env)

    def row_of(job: RowJob) -> ModelRow | Error:
        origin, options = job
        try:
            source = origin if isinstance(origin, Source) else read_model(cache, origin, False)
            return producer.produce(Request("table", options, (source,)), cache)[0].of_kind(
                ModelRow
            )
        except Error as error:
            return error

    distinct = list(dict.fromkeys(jobs))
    with workers.in_threads(row_of, distinct) as futures:
        return {job: future.result() for job, future in zip(distinct, futures)}


def record(finder: Finder, text: str, own: Mapping[str, object], location: str) -> TableRequest:
    """Find the models that `text` lists, and add their jobs to the page."""
    env, jobs, sheet = finder.env, finder.page.jobs, None
    options = _options(env, [], own)

    def pass_over(error: Error) -> None:
        report(error, location)
        env.note_reread()  # or a second build would pass with -W

    found = finder.from_patterns(text, pass_over)
    try:
        sheet = finder.extra(options.extra) if options.extra else None
    except Error as error:  # a bad file costs its columns, and not the table
        pass_over(error)
    members = []
    for name, (origin, path) in zip(names_of(list(found)), found.values()):
        members.append((name, path, len(jobs)))
        for_row = row_options(_options(env, [path], own))
        jobs.append(Job("table", for_row, (origin,), location, False, member=name))
    if options.link and not url_re.match(options.link):
        targets = (options.link.replace("{name}", name) for name, _, _ in members)
        finder.page.linked += (_page_at(env, env.docname, target) for target in targets)
    return TableRequest(options, members, sheet, location)


def _page_at(env: BuildEnvironment, docname: str, target: str) -> str:
    """Name a page as the `doc` role does. Its file's suffix may be given too."""
    suffix = next((s for s in (*env.config.source_suffix, ".html") if target.endswith(s)), "")
    return docname_join(docname, target.removesuffix(suffix))


def assemble(scheduler: Scheduler, app: Sphinx, docname: str, position: int) -> Index | None:
    """Put a page's table together, and give its warnings. Return None if no model has a row."""
    asked = pages_of(app.env)[docname].tables[position]
    members = []
    for name, path, job in asked.members:
        product = scheduler.outcome(docname, job).product
        members.append(TableMember(name, path, product.of_kind(ModelRow) if product else None))
    if not any(member.row for member in members):
        return None
    table = make_table(members, asked.options, asked.sheet)
    for notice in table.notices:
        scheduler.fail(docname, as_error(notice), asked.location)
    if url_re.match(asked.options.link):
        safe = "/:?&=#%+@,;"
        links = {cell: urllib.parse.quote(url, safe) for cell, url in table.links.items()}
        return dataclasses.replace(table, links=links)
    pages = {cell: _page_at(app.env, docname, target) for cell, target in table.links.items()}
    if absent := [page for page in dict.fromkeys(pages.values()) if page not in app.env.found_docs]:
        named = ", ".join(f"'{shorten(page, 80)}'" for page in absent[:_MOST_NAMED])
        named += f" and {len(absent) - _MOST_NAMED:,} more" if absent[_MOST_NAMED:] else ""
        message = (
            f"link: there is no page {named}; {suggest(absent[0], sorted(app.env.found_docs))}"
        )
        scheduler.fail(docname, Error(Subtype.SELECT, message), asked.location)
    return dataclasses.replace(table, links={c: p for c, p in pages.items() if p not in absent})


def link_to(app: Sphinx, written: str, target: str, content: nodes.Node) -> nodes.Node:
    """Make a link from the page that is being `written` to another, or to an address."""
    if target not in app.env.found_docs:
        return nodes.reference("", "", content, refuri=target)
    try:
        return make_refnode(app.builder, written, target, None, content)
    except NoUri:  # the page is no part of this book
        return content
