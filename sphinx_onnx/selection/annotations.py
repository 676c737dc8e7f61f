"""What the author's groups, words, colours, `open` and `collapse` pick in one graph."""

import difflib
import fnmatch
from collections.abc import Sequence
from typing import Literal, NamedTuple

from sphinx_onnx.diagnostics import Notice, shorten
from sphinx_onnx.diagram.palette import COLOURS, palette_name
from sphinx_onnx.entries import Entry, Paint, filled_items
from sphinx_onnx.options import Options
from sphinx_onnx.selection.analysed import Analysis
from sphinx_onnx.selection.selectors import Selectors, parse_pattern

RemarkOption = Literal["titles", "subtitles", "notes", "colors"]


class Remark(NamedTuple):
    """One of the author's texts or colours, with what its selector picks."""

    option: RemarkOption
    text: str
    nodes: frozenset[int]
    values: frozenset[str]  # inputs and outputs of the graph


class Authored:
    """The author's groups, remarks and collapsed nodes in one graph.

    `own` selects in this graph alone. `deep` also looks into subgraphs, so that a pattern that
    matches only there costs no notice.
    """

    def __init__(self, analysis: Analysis, options: Options) -> None:
        self.flow = analysis.flow
        self.own, self.deep = Selectors(analysis), Selectors(analysis, deep=True)
        self.groups: dict[str, set[int]] = {}
        self.notices: list[Notice] = []
        self.inset: set[int] = set()
        self.tagged: set[int] = set()
        self.tagged_inputs: set[str] = set()
        names = {entry.text.lower() for entry in options.groups}

        def holds_groups(entry: Entry) -> bool:
            globs = {parse_pattern(p.lstrip("! "), ())[1].lower() for p in entry.selector}
            return bool(globs & names - {entry.text.lower()})

        for name, selector in sorted(options.groups, key=holds_groups):
            members = self._find("groups", selector, name)
            holders = members or self.deep.select(selector)
            self.groups[options.worded(name)] = members
            self.own.add_scope(name, members)
            self.deep.add_scope(name, holders)
        if not isinstance(options.insets, str):
            self.inset = self._find("insets", options.insets)
        if not isinstance(options.tags, str):
            self.tagged, self.tagged_inputs = self._nodes_and_ends("tags", options.tags)
        self._find("collapse", options.collapse)
        self.collapsed = self.own.picks(options.collapse)
        self.remarks = [self._remark("titles", entry, options) for entry in options.titles]
        self.remarks += (self._remark("subtitles", entry, options) for entry in options.subtitles)
        self.remarks += (self._remark("notes", entry, options) for entry in options.notes)
        self._find("open", options.open)
        self.opened = self.own.picks(options.open)
        self.painted: dict[Paint, Remark] = {}
        for paint in (*options.common_colors, *options.colors):
            if not palette_name(paint.name, dict(options.groups)):
                known = len(self.notices)
                entry = Entry(paint.name, filled_items(paint.name))
                self.painted[paint] = self._remark("colors", entry, options)
                if paint not in options.colors:  # a site's colour need not be in every model
                    del self.notices[known:]

    def _find(self, option: str, selector: Sequence[str], text: str = "") -> set[int]:
        """Return the nodes that a selector picks here. Note each pattern that matches nowhere.

        `text` is the other side of the selector's entry, if it has one.
        """
        unsure = [p for p in selector if p.startswith("!") or not self.own.matching(p)]
        for pattern, error in self.deep.misses(option, unsure).items():
            message = f"{error}{self._hint(option, pattern, selector, text)}"
            self.notices.append(Notice("select", message, f"{option} {pattern}"))
        return self.own.select(selector)

    def _hint(self, option: str, pattern: str, selector: Sequence[str], text: str) -> str:
        """Return what else a pattern with no match may mean: a colour's name, or the text."""
        if option == "colors":
            near = difflib.get_close_matches(pattern.lower(), COLOURS, n=1, cutoff=0.7)
            return f"; or did you mean the palette's {near[0]}?" if near else ""
        others = filled_items(text)
        if not others or not all(self._ends(p) or self.deep.matching(p) for p in others):
            return ""
        swapped = shorten(f"{', '.join(selector)} = {text}", 80)
        return f"; or swap the sides, as your text comes first: '{swapped}'"

    def _nodes_and_ends(
        self, option: str, selector: Sequence[str], text: str = ""
    ) -> tuple[set[int], set[str]]:
        """Return the nodes, and the inputs and outputs, that a selector picks."""
        ends: set[str] = set()
        others: list[str] = []
        for position, pattern in enumerate(selector):
            if names := self._ends(pattern):
                ends.update(names)
            elif not (position and pattern.startswith("!")):
                others.append(pattern)
            elif names := self._ends(pattern[1:].strip()):
                ends.difference_update(names)
            elif others:
                others.append(pattern)
        return self._find(option, others, text), ends

    def _remark(self, option: RemarkOption, entry: Entry, options: Options) -> Remark:
        nodes, ends = self._nodes_and_ends(option, entry.selector, entry.text)
        return Remark(option, options.worded(entry.text), frozenset(nodes), frozenset(ends))

    def _ends(self, pattern: str) -> Sequence[str]:
        """Return the inputs and outputs that a pattern means."""
        fields, glob = parse_pattern(pattern, ())
        graph = self.flow.graph
        names = [*filter(self.flow.is_fed, graph.inputs), *graph.outputs]
        if glob in names and fields in ((), ("value",)):
            return [glob]
        alike = (name for name in names if fnmatch.fnmatchcase(name.lower(), glob.lower()))
        return list(alike) if fields == ("value",) else []
