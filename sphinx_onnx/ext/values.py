"""`onnx-value`, which puts a model's number into a sentence.

Values are worked out as soon as their page is parsed, and not with the other jobs, since Sphinx
then copies titles and captions to other pages.
"""

import re
from typing import Any, NamedTuple

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.transforms import SphinxTransform
from sphinx.util.docutils import SphinxRole

from sphinx_onnx.diagnostics import Error, Subtype, own_bugs, printable, shorten, suggest
from sphinx_onnx.ext.origins import Finder
from sphinx_onnx.ext.pages import Page, Shown, pages_of
from sphinx_onnx.ext.reporting import as_error, prefixed, report
from sphinx_onnx.ext.scheduler import Scheduler
from sphinx_onnx.ext.tabling import RowJob, row_options_for, rows_of
from sphinx_onnx.ext.typesetting import speller
from sphinx_onnx.jobs.products import ModelRow
from sphinx_onnx.jobs.tabling import columns
from sphinx_onnx.options import SnippetOptions
from sphinx_onnx.reading import files

_TARGET = re.compile(r"(.+?),?\s+(metadata\s*:.+|\S+)", re.IGNORECASE)
_ASKED, _PAGE = "onnx_asked", "onnx_value_of"  # attributes of its node, before and after
_NO_VALUE = "?"
# What Sphinx copies into tables of contents, and into the text of references.
_QUOTABLE = nodes.title, nodes.caption, nodes.rubric, nodes.term, nodes.field_name


_WHY_ABSENT = dict.fromkeys(
    ("parameters", "macs", "flops"),
    "it is a classical model, such as trees, and no network; use 'size', or onnx-summary",
) | {"precision": "it stores no weights; leave the value out"}


class _Asked(NamedTuple):
    source: str
    field: str
    location: str
    model: Shown | Error | None = None  # if it had to be found at once


class ValueRole(SphinxRole):
    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        match = _TARGET.fullmatch(" ".join(self.text.split()))
        source, field = match.groups() if match else ("", self.text)
        asked = _Asked(source, field, self.get_location())
        page = pages_of(self.env).get(self.env.docname)
        if page and page.writers and not source.startswith("@"):
            # A later snippet may save another model under the same name.
            asked = asked._replace(model=_find(self.env, asked))
        node = nodes.inline(self.rawtext, self.text, classes=["onnx-value"])
        node[_ASKED] = asked
        return [node], []


class FillValues(SphinxTransform):
    """Give each value of a page its text. One model costs one job, and one warning at most."""

    default_priority = 400  # after translation and substitution, before the contents are listed

    def apply(self, **kwargs: Any) -> None:
        self._said: set[str] = set()
        found = [node for node in self.document.findall(nodes.inline) if _ASKED in node]
        asked: dict[nodes.inline, _Asked] = {node: node.attributes.pop(_ASKED) for node in found}
        models = {
            node: each.model or _find(self.env, each)
            for node, each in asked.items()
            if not _is_in(node, (nodes.substitution_definition,))  # which every page may have
        }
        rows = rows_of(self.env, filter(None, map(_job_of, models.values())))
        for node, model in models.items():
            job = _job_of(model)
            content = self._content(asked[node], model, rows[job] if job else None)
            node[:] = [content or nodes.Text(_NO_VALUE)]
            node.attributes.update({_PAGE: self.env.docname, "support_smartquotes": False})
            if _is_in(node, _QUOTABLE):
                pages_of(self.env)[self.env.docname].quoted.append(node.astext())

    def _content(
        self, asked: _Asked, model: Shown | Error, row: ModelRow | Error | None
    ) -> nodes.Node | None:
        if isinstance(model, Error):
            self._warn(model, asked)
            return None
        troubles = map(as_error, row.notices) if isinstance(row, ModelRow) else filter(None, [row])
        for error in troubles:
            meets_it_too = model.is_alone or error.subtype is Subtype.LOAD  # its directive does
            self._warn(error, asked, is_said=asked.source.startswith("@") and meets_it_too)
        if not isinstance(row, ModelRow):
            return None
        texts = row.texts | {"name": printable(files.name_of(model.paths[-1:]))}
        known = columns.of_models(texts)
        if not (column := columns.find(asked.field, known)):
            cause = f"'{shorten(asked.source, 80)}' has no '{shorten(asked.field, 60)}'"
            nearest = suggest(asked.field, (each.key for each in known))
            self._warn(Error(Subtype.SELECT, f"{cause}; {nearest}"), asked)
            return None
        if not (text := texts[column.key]):
            cause = f"'{shorten(asked.source, 80)}' has no '{shorten(asked.field, 60)}'"
            why = _WHY_ABSENT.get(column.key, "its file gives none; leave the value out")
            self._warn(Error(Subtype.SELECT, f"{cause}, as {why}"), asked)
            return None
        return nodes.literal(text, text) if column.kind == "code" else nodes.Text(text)

    def _warn(self, error: Error, asked: _Asked, is_said: bool = False) -> None:
        if not (is_said or str(error) in self._said):
            report(prefixed(error, "onnx-value: "), asked.location)
            self._said.add(str(error))
        self.env.note_reread()  # or a second build would pass with -W


def _is_in(node: nodes.Node, kinds: tuple[type[nodes.Element], ...]) -> bool:
    parent = node.parent
    return bool(parent) and (isinstance(parent, kinds) or _is_in(parent, kinds))


def _find(env: BuildEnvironment, asked: _Asked) -> Shown | Error:
    page = pages_of(env).setdefault(env.docname, Page())
    if not asked.source:
        cause = f"'{shorten(asked.field, 80)}' is not a model and a field"
        return Error(Subtype.OPTION, f"{cause}; write both, as in 'net.onnx parameters'")
    if asked.source.startswith("@"):
        name = asked.source[1:].strip().lower()
        if name in page.named:
            return page.named[name]
        remedy = suggest(name, page.named) if page.named else "give that :id: to a directive"
        return Error(Subtype.OPTION, f"no directive of the page has the id '{name}'; {remedy}")
    try:
        with own_bugs():
            finder = Finder(env, page, SnippetOptions(), 1)
            (origin,) = finder.from_argument(asked.source)
            return Shown(origin, finder.paths, row_options_for(env, finder.paths))
    except Error as error:
        return error


def _job_of(model: Shown | Error) -> RowJob | None:
    if isinstance(model, Error) or model.origin is None or model.options is None:
        return None
    return model.origin, model.options


def spell_all(scheduler: Scheduler, app: Sphinx, doctree: nodes.document, docname: str) -> None:
    """Make each value of a page safe for the builder's typesetter."""
    spell = speller(app.builder)
    for node in (node for node in doctree.findall(nodes.inline) if _PAGE in node):
        scheduler.note_placed(node[_PAGE])
        for text in list(node.findall(nodes.Text)):
            text.parent.replace(text, nodes.Text(spell(text.astext())))
