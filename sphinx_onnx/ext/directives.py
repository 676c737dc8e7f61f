"""The directives. They only record a job and leave a placeholder, which suits any builder."""

import dataclasses
import re
from collections.abc import Callable
from typing import Any, ClassVar

from docutils import nodes
from docutils.parsers.rst import directives
from docutils.parsers.rst.states import RSTState
from sphinx.util.docutils import SphinxDirective

from sphinx_onnx.commands import TABLE, draws
from sphinx_onnx.diagnostics import Error, Subtype, own_bugs
from sphinx_onnx.ext import tabling
from sphinx_onnx.ext.model_options import options_for
from sphinx_onnx.ext.origins import Finder
from sphinx_onnx.ext.page_options import PAGE_OPTIONS
from sphinx_onnx.ext.pages import Job, Origin, Page, Shown, pages_of
from sphinx_onnx.ext.placeholders import Placeholder
from sphinx_onnx.ext.reporting import report
from sphinx_onnx.jobs.tabling.table import part_options
from sphinx_onnx.options import Options, SnippetOptions, option_name, parse_values, specs

_LOOKS_LIKE_CODE = re.compile(r"\n|=|^(import|from|def|class) |^[#<>]")


class _AnyOption(dict[str, Callable[[str], Any]]):
    """Lets every option through, so that a wrong one gets a typed warning of ours."""

    def __missing__(self, name: str) -> Callable[[str], Any]:
        return lambda value: "" if value is None else value


class _OnnxDirective(SphinxDirective):
    command: ClassVar[str]
    has_content = True
    optional_arguments = 1
    final_argument_whitespace = True
    option_spec: ClassVar[dict[str, Callable[[str], Any]]] = _AnyOption(
        caption=directives.unchanged
    )

    def run(self) -> list[nodes.Node]:
        page = pages_of(self.env).setdefault(self.env.docname, Page())
        self._own = {option_name(name): value for name, value in self.options.items()}
        given = self.config.onnx_defaults.get(self.command, {}) | self._own
        placeholder = Placeholder(
            "", "", language="none", job=None, table=None, in_table=False, texts=[]
        )
        self.set_source_info(placeholder)
        self._shown: list[tuple[str, str]] = []
        try:
            with own_bugs():
                self._record(page, given, placeholder)
        except Error as error:
            source, line = self.get_source_info()
            report(error, f"{source}:{error.line or line}")
            self.env.note_reread()  # or a second build would pass with -W
        if not (placeholder["job"] or placeholder["table"]):
            page.failed.append(nodes.fully_normalize_name(str(given.get("name", ""))))
        view = option_name(given.get("view") or TABLE[self.command].views[0])
        wrapped = self._wrap(placeholder, given, draws(self.command, view))
        return [*(self._code_block(*shown) for shown in self._shown), wrapped]

    def _record(self, page: Page, given: dict[str, Any], placeholder: Placeholder) -> None:
        """Add what is asked for to the page, and tell the placeholder where it is."""
        if job := self._job(page, given):
            placeholder["job"] = self.env.docname, len(page.jobs)
            placeholder["texts"] = [entry.text for entry in job.options.texts]
            page.jobs.append(job)

    def _job(self, page: Page, given: dict[str, Any]) -> Job | None:
        """Parse the options and find the models. Return None if a borrowed model had failed."""
        name = str(given.get("id", "")).strip().removeprefix("@").lower()
        snippet_specs = specs(self.command, SnippetOptions)
        snippet = SnippetOptions(
            **parse_values(snippet_specs, {n: v for n, v in given.items() if n in snippet_specs})
        )
        finder = Finder(self.env, page, snippet, TABLE[self.command].models)
        self._shown = finder.shown if snippet.show_source else []
        origins: list[Origin | None] = [None]
        try:
            origins = self._find(finder)
        finally:
            if name:
                page.named[name] = Shown(origins[-1], finder.paths[-1:], is_alone=finder.count == 1)
        given, offers = options_for(self.env, self.command, finder.paths, self._own)
        own = specs(self.command)
        values = parse_values(own | snippet_specs | PAGE_OPTIONS, given)
        options = Options(
            **{field: value for field, value in values.items() if option_name(field) in own},
            offers=offers,
            common_operators=self.config.onnx_operators,
            common_colors=self.config.onnx_colors if "colors" in own else (),
        )
        if name:
            page.named[name] = page.named[name]._replace(options=part_options(options))
        found = tuple(origin for origin in origins if origin is not None)
        if len(found) < len(origins):
            return None  # the directive that it borrows from has warned
        if options.overlay:
            try:
                options = dataclasses.replace(options, measured=finder.overlay(options.overlay))
            except Error as error:  # a bad file costs the values, and not the figure
                report(error, self.get_location())
                self.env.note_reread()
        label = nodes.fully_normalize_name(values["name"])
        return Job(self.command, options, found, self.get_location(), finder.borrows, label)

    def _find(self, finder: Finder) -> list[Origin | None]:
        """Return the models that the argument or the body gives."""
        argument, body = "".join(self.arguments).strip(), "\n".join(self.content)
        is_rst = isinstance(self.state, RSTState)
        starts_below = is_rst and self.block_text.partition("\n")[0].rstrip().endswith("::")
        if starts_below and argument and (body.strip() or _LOOKS_LIKE_CODE.search(argument)):
            message = "the body starts right under the directive; put a blank line before it"
            raise Error(Subtype.OPTION, message)
        if argument and body.strip():
            message = "there is both a path and a body; give one, with no blank line before options"
            raise Error(Subtype.OPTION, message)
        if argument:
            return finder.from_argument(argument)
        if not body.strip():
            raise Error(Subtype.OPTION, "there is no model; give a path, an @id, or a body")
        source, line = self.get_source_info()
        # reST counts from the top of the file, MyST from the directive.
        offset = self.content_offset - self.lineno if is_rst else self.content_offset
        return finder.from_body(body + "\n", source or "", (line or 0) + offset + 1)

    def _code_block(self, language: str, code: str) -> nodes.literal_block:
        block = nodes.literal_block(code.rstrip(), code.rstrip(), language=language, force=True)
        self.set_source_info(block)
        return block

    def _wrap(
        self, placeholder: nodes.Element, given: dict[str, Any], is_figure: bool
    ) -> nodes.Element:
        """Give the placeholder its caption, name and classes, and return the outermost node.

        A directive that failed keeps them too, or references to it would break.
        """
        look: dict[str, Any] = {}
        for name, spec in PAGE_OPTIONS.items():
            try:
                look |= parse_values({name: spec}, {name: given.get(name)})
            except Error:
                look[name] = spec.default
        placeholder.attributes.update(alt=look["alt"], width=look["width"], align=look["align"])
        placeholder["key"] = nodes.fully_normalize_name(look["name"] or look["id"])
        outer = placeholder
        if look["caption"]:
            is_table = self.command in ("summary", "table")
            inline, messages = self.parse_inline(look["caption"], lineno=self.lineno)
            heading = (nodes.title if is_table else nodes.caption)(
                look["caption"], "", *inline, *messages
            )
            self.set_source_info(heading)
            if is_figure:
                outer = nodes.figure("", placeholder, heading, align=look["align"])
            elif is_table:
                body = nodes.tbody("", nodes.row("", nodes.entry("", placeholder)))
                column = nodes.colspec(colwidth=60)  # at 1, Sphinx 8.1's text writer hangs
                outer = nodes.table("", heading, nodes.tgroup("", column, body, cols=1))
                placeholder["in_table"] = True
            else:  # as a code block's, which Sphinx's own helper fails to make of some captions
                outer = nodes.container("", heading, placeholder, literal_block=True)
                outer["classes"].append("literal-block-wrapper")
            self.set_source_info(outer)
        outer["classes"] += look["class"]
        self.options = {"name": look["name"]} if look["name"] else {}
        self.add_name(outer)
        return outer


class TableDirective(_OnnxDirective):
    command = "table"

    def _record(self, page: Page, given: dict[str, Any], placeholder: Placeholder) -> None:
        if not (text := "\n".join([*self.arguments, *self.content]).strip()):
            raise Error(
                Subtype.OPTION, "there is no model; give paths, or a pattern such as *.onnx"
            )
        finder = Finder(self.env, page, SnippetOptions(), 1)
        table = tabling.record(finder, text, self._own, self.get_location())
        if table.members:
            placeholder["table"] = self.env.docname, len(page.tables)
            page.tables.append(table)


def directive_for(command: str) -> type[SphinxDirective]:
    return type(f"Onnx{command.title()}", (_OnnxDirective,), {"command": command})
