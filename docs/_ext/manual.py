"""Directives for this manual: live examples, and reference tables made from the code."""

from docutils import nodes
from docutils.statemachine import StringList
from sphinx.util.docutils import SphinxDirective

from sphinx_onnx.diagnostics import Subtype
from sphinx_onnx.ext.page_options import PAGE_OPTIONS
from sphinx_onnx.ext.settings import SETTINGS
from sphinx_onnx.options import SnippetOptions, specs


class Example(SphinxDirective):
    """Show the content as source, then build it."""

    has_content = True

    def run(self):
        source = "\n".join(self.content)
        return [nodes.literal_block(source, source, language="rst"), *self.parse_content_to_nodes()]


def default_text(value):
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ", ".join(value) if isinstance(value, tuple) else "" if value is None else str(value)


def meaning(spec):
    default = default_text(spec.default)
    return f"{spec.help} *Values:* {spec.kind.description}." + f" *Default:* {default}." * bool(
        default
    )


def reference(topic):
    """Return a table's headings and rows. The first column is code."""
    if topic == "settings":
        return ("Setting", "Meaning"), [
            (name, f"{s.help} Default: ``{s.default!r}``.") for name, s in SETTINGS.items()
        ]
    if topic == "warnings":
        return ("Type", "Cause"), [(f"onnx.{kind.name.lower()}", kind.value) for kind in Subtype]
    shared = {"page": PAGE_OPTIONS, "snippet": specs("dot", SnippetOptions)}
    found = shared.get(topic) or specs(topic)
    return ("Option", "Meaning"), [(spec.name, meaning(spec)) for spec in found.values()]


class Reference(SphinxDirective):
    required_arguments = 1

    def run(self):
        headings, rows = reference(self.arguments[0])
        lines = [".. list-table::", "   :header-rows: 1", ""]
        for first, *rest in [headings, *((f"``{name}``", *more) for name, *more in rows)]:
            lines += [f"   * - {first}", *(f"     - {cell}" for cell in rest)]
        holder = nodes.Element()
        self.state.nested_parse(StringList(lines), 0, holder)
        return holder.children


def setup(app):
    app.add_directive("example", Example)
    app.add_directive("reference", Reference)
    return {"parallel_read_safe": True}
