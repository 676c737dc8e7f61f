"""What the author's groups, titles, notes and `collapse` pick in one graph."""

import fnmatch
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from sphinx_onnx.diagnostics import Error, Notice
from sphinx_onnx.entries import Entry
from sphinx_onnx.options import Options
from sphinx_onnx.selection.analysed import Analysis
from sphinx_onnx.selection.selectors import Selectors, parse_pattern


class Remark(NamedTuple):
    """One of the author's titles or notes, with what its selector picks."""

    option: Literal["titles", "notes"]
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
        names = {entry.text.lower() for entry in options.groups}

        def holds_groups(entry: Entry) -> bool:
            globs = {parse_pattern(pattern, ())[1].lower() for pattern in entry.selector}
            return bool(globs & names - {entry.text.lower()})

        for name, selector in sorted(options.groups, key=holds_groups):
            members = self._find("groups", selector)
            holders = members or set().union(*map(self.deep.matching, selector))
            self.groups[options.worded(name)] = members
            self.own.add_scope(name, members)
            self.deep.add_scope(name, holders)
        self.collapsed = [self._find("collapse", [pattern]) for pattern in options.collapse]
        self.remarks = [self._remark("titles", entry, options) for entry in options.titles]
        self.remarks += (self._remark("notes", entry, options) for entry in options.notes)

    def _find(self, option: str, selector: Iterable[str]) -> set[int]:
        """Return the nodes that the patterns pick here, and note each that matches nowhere."""
        found: set[int] = set()
        for pattern in selector:
            found |= (nodes := self.own.matching(pattern))
            try:
                nodes or self.deep.find(option, pattern)
            except Error as error:
                self.notices.append(Notice("select", str(error), f"{option} {pattern}"))
        return found

    def _remark(self, option: Literal["titles", "notes"], entry: Entry, options: Options) -> Remark:
        ends = {pattern: self._ends(pattern) for pattern in entry.selector}
        nodes = self._find(option, (pattern for pattern, names in ends.items() if not names))
        values = frozenset(name for names in ends.values() for name in names)
        return Remark(option, options.worded(entry.text), frozenset(nodes), values)

    def _ends(self, pattern: str) -> Sequence[str]:
        """Return the inputs and outputs that a pattern means."""
        fields, glob = parse_pattern(pattern, ())
        graph = self.flow.graph
        names = [*filter(self.flow.is_fed, graph.inputs), *graph.outputs]
        if glob in names and fields in ((), ("value",)):
            return [glob]
        alike = (name for name in names if fnmatch.fnmatchcase(name.lower(), glob.lower()))
        return list(alike) if fields == ("value",) else []
