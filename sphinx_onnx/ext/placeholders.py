"""The node that stands for a result until a builder is known."""

from docutils import nodes
from sphinx import addnodes


class Placeholder(nodes.literal_block, addnodes.translatable):
    """Attributes: `job` (page and position; None if it failed), `in_table` (it is the only cell
    of a captioned table), `key` (its name in links), and the options `alt`, `width` and `align`.
    """

    def preserve_original_messages(self) -> None:
        self["original_alt"] = self["alt"]

    def extract_original_messages(self) -> list[str]:
        return [self["original_alt"]] if self["original_alt"] else []

    def apply_translated_message(self, original_message: str, translated_message: str) -> None:
        self["alt"] = translated_message
