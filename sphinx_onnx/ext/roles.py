"""`onnx-node`, which links to nodes of a figure, and `onnx-op`, to an operator's specification."""

import re
import urllib.parse

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.util.docutils import ReferenceRole

from sphinx_onnx.commands import draws
from sphinx_onnx.diagnostics import Error, Subtype, shorten, suggest
from sphinx_onnx.ext.outcomes import extracts_messages, form_of
from sphinx_onnx.ext.pages import NodeLink, Page, pages_of
from sphinx_onnx.ext.reporting import report
from sphinx_onnx.ext.scheduler import Scheduler
from sphinx_onnx.viewer.markup import LINK_FORMAT

_TARGET = re.compile(r'(?:"([^"]+)"|(\S+))\s*(.*)')
_LINK = "onnx_link"  # an attribute of the node around the reference
_Made = tuple[list[nodes.Node], list[nodes.system_message]]


class NodeRole(ReferenceRole):
    """`onnx-node`: a `ref` to a figure, to which `aim_all` adds the selector in HTML."""

    def run(self) -> _Made:
        match = _TARGET.fullmatch(" ".join(self.target.split()))
        name, selector = (match[1] or match[2], match[3]) if match else ("", "")
        link = NodeLink(nodes.fully_normalize_name(name), selector, self.get_location())
        pages_of(self.env).setdefault(self.env.docname, Page()).links.append(link)
        text = self.title if self.has_explicit_title else selector or name
        reference = addnodes.pending_xref(
            self.rawtext,
            nodes.inline(text, text),
            refdoc=self.env.docname,
            refdomain="std",
            reftype="ref",
            reftarget=link.label,
            refexplicit=True,
        )
        self.set_source_info(reference)
        outer = nodes.inline(self.rawtext, "", reference, classes=["onnx-node"])
        outer[_LINK] = self.env.docname, link
        return [outer], []


def aim_all(scheduler: Scheduler, app: Sphinx, doctree: nodes.document, docname: str) -> None:
    """Add its selector to each `onnx-node` link of a page, and warn of those with no figure."""
    if extracts_messages(app.builder):
        return
    is_inline = form_of(app.builder) == "inline"
    for node in [node for node in doctree.findall(nodes.inline) if _LINK in node]:
        origin, link = node[_LINK]
        scheduler.note_placed(origin)
        figures = scheduler.links.figures
        if (job := figures.get(link.label)) is None:
            if link.label in scheduler.links.failed:
                continue  # its directive has warned
            remedy = suggest(link.label, figures) if figures else "give the directive a :name:"
            cause = f"onnx-node: no figure has the name '{shorten(link.label, 60)}'"
            scheduler.fail(origin, Error(Subtype.SELECT, f"{cause}; {remedy}"), link.location)
        elif link.selector and is_inline and draws(job.command, job.options.view):
            for reference in node.findall(nodes.reference):
                _add_query(reference, link)


def _add_query(reference: nodes.reference, link: NodeLink) -> None:
    address = f"#{reference['refid']}" if "refid" in reference else reference["refuri"]
    page, anchor = address.partition("#")[0], address.rpartition("#")[2]
    query = urllib.parse.urlencode({f"{LINK_FORMAT}.{link.label}.select": link.selector})
    reference["refuri"] = f"{page}?{query}#{anchor}"
    reference.attributes.pop("refid", None)


class OperatorRole(ReferenceRole):
    def run(self) -> _Made:
        from sphinx_onnx.operators import specifications  # other pages are spared the table

        text = nodes.Text(self.title) if self.has_explicit_title else None
        try:
            name, url = specifications.look_up(
                self.target.strip().removeprefix("!"), self.config.onnx_operator_url
            )
        except Error as error:
            report(error, self.get_location())
            self.env.note_reread()
            name, url = self.target, ""
        url = "" if self.disabled else url
        shown = text or nodes.literal(name, name, classes=["onnx-op"])
        return [nodes.reference(self.rawtext, "", shown, refuri=url) if url else shown], []
