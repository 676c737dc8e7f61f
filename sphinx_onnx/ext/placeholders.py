"""The node that stands for a result until a builder is known."""

import dataclasses

from docutils import nodes
from sphinx import addnodes

from sphinx_onnx.ext.pages import pages_of


class Placeholder(nodes.literal_block, addnodes.translatable):
    """Attributes: `job` or `table` (page and position; None if it failed), `in_table` (it is the
    only cell of a captioned table), `key` (its name in links), `texts` (the author's own words),
    and the options `alt`, `width` and `align`.
    """

    def preserve_original_messages(self) -> None:
        self["original_alt"] = self["alt"]

    def extract_original_messages(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (self["original_alt"], *self["texts"]))))

    def apply_translated_message(self, original_message: str, translated_message: str) -> None:
        if original_message == self["original_alt"]:
            self["alt"] = translated_message
        if original_message in self["texts"] and self.document:
            docname, position = self["job"]
            job = pages_of(self.document.settings.env)[docname].jobs[position]
            pairs = (*job.options.translations, (original_message, translated_message))
            job.options = dataclasses.replace(job.options, translations=pairs)
