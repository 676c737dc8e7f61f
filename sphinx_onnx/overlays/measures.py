"""A number or a text for each node: from an overlay, or the bytes of its outputs."""

import collections
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sphinx_onnx.diagnostics import Notice, shorten, suggest
from sphinx_onnx.model import limits
from sphinx_onnx.model.graph import Model
from sphinx_onnx.model.overlay import MEMORY, PROVIDER, TIME, Overlay
from sphinx_onnx.options import Options
from sphinx_onnx.overlays.matching import match
from sphinx_onnx.selection.nested_parts import Found, every_part
from sphinx_onnx.selection.part import Part
from sphinx_onnx.wording import spelling

SHARED_EVENLY = "≈ a row of several nodes is shared evenly"
_Matches = Sequence[Sequence[str]]  # the references of each record's nodes


class Sum(NamedTuple):
    value: float
    is_exact: bool = True  # no record is shared with nodes elsewhere


@dataclass
class Quantity:
    """One measured number, such as time, in records that each belong to some nodes.

    A record of several nodes is shared evenly among them.
    """

    name: str
    unit: str
    runs: int = 0
    remarks: Sequence[str] = ()
    total: float = 0
    unmatched: float = 0
    unknown: int = 0  # nodes
    has_shares: bool = True  # no value is negative, or a share already
    overlaps: bool = False  # a node is in several rows of a table
    _records: list[tuple[float, int]] = field(default_factory=list)  # value and number of nodes
    _own: dict[str, list[int]] = field(default_factory=lambda: collections.defaultdict(list))
    _inner: dict[str, list[int]] = field(default_factory=lambda: collections.defaultdict(list))

    def add(self, value: float, refs: Sequence[str]) -> None:
        """Add a record for the nodes with these references; with none it is unmatched."""
        self.total += value
        self.unmatched += 0 if refs else value
        self.has_shares &= value >= 0 and self.unit != "%"
        for ref in refs:
            self.overlaps |= ref in self._own and not self.runs
            self._own[ref].append(len(self._records))
            levels = ref.split("/")
            for end in range(1, len(levels) - 1):
                self._inner["/".join(levels[:end])].append(len(self._records))
        self._records.append((value, len(refs)))

    def of(self, refs: Iterable[str], closed: Iterable[str] = ()) -> Sum | None:
        """Sum the values of some nodes and of all inside the `closed` ones; None with no record."""
        counts = collections.Counter(k for ref in refs for k in self._own.get(ref, ()))
        counts.update(k for ref in closed for k in self._inner.get(ref, ()))
        parts = [(*self._records[k], count) for k, count in counts.items()]
        value = math.fsum(whole * (count / nodes) for whole, nodes, count in parts)
        return Sum(value, all(count == nodes for _, nodes, count in parts)) if parts else None

    def text(self, value: float) -> str:
        return spelling.measurement(value, self.unit)

    def share(self, value: float) -> float | None:
        """Return a value's fraction of the total, or None where fractions make no sense."""
        return value / self.total if self.has_shares and self.total else None

    def told(self, found: Sum | None) -> str:
        """Write a sum with its unit, after "≈" if it is not exact."""
        return f"{'' if found.is_exact else '≈ '}{self.text(found.value)}" if found else ""

    def with_share(self, found: Sum) -> str:
        """Write a sum, with its percentage of the total if that makes sense."""
        share, text = self.share(found.value), self.told(found)
        return text if share is None else f"{text} ({spelling.percent(share)})"

    def account(self, shown: float | None, rest: str = "nodes not shown") -> list[str]:
        """Return notes that account for the total. `shown` is the part that the reader sees."""
        runs = f", median of {self.runs:,} runs" if self.runs > 2 else ""
        said = [f"{shorten(self.name, 40)}: {self.text(self.total)} in all{runs}"]
        if self.unmatched:
            said.append(f"{self.with_share(Sum(self.unmatched))} found no node")
        if self.overlaps:
            said.append("some nodes are in several rows, which add up")
        if shown is not None and (hidden := self.hidden(shown)):
            said.append(f"{self.with_share(Sum(hidden))} in {rest}")
        if self.unknown:
            said.append(f"{spelling.counted(self.unknown, 'node')} of unknown size; give inputs")
        return [*said, *self.remarks]

    def hidden(self, shown: float) -> float:
        """Return how much was matched to nodes but is not in `shown`, rounding errors aside."""
        rest = self.total - self.unmatched - shown
        return rest if abs(rest) > 1e-9 * abs(self.total) else 0

    def data(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("name", "unit", "total", "unmatched")}


@dataclass
class Measures:
    """What an overlay or `color-by` gives the nodes: a quantity, text tags, or both."""

    quantity: Quantity | None = None
    tag_name: str = ""
    tags: dict[str, set[str]] = field(default_factory=lambda: collections.defaultdict(set))
    notices: list[Notice] = field(default_factory=list)
    idle: list[str] = field(default_factory=list)


def measures_of(model: Model, part: Part, options: Options) -> Measures:
    """Return the measures that the options ask for; empty if they ask for none."""
    overlay, found = options.measured, Measures()
    kind, _, name = options.color_by.partition(":")
    wanted = name if kind == "column" else kind if kind in (TIME, MEMORY, PROVIDER) else ""
    if not (overlay or wanted):
        return found
    graphs = list(every_part(part, options, part.graph.prefix))
    columns = [column.casefold() for column in overlay.columns] if overlay else []
    if kind == MEMORY and MEMORY not in columns:
        return Measures(_output_bytes(graphs))
    if wanted and wanted.casefold() not in columns and (overlay or not options.overlay):
        cause = f"the overlay has no column '{shorten(wanted, 60)}'; {suggest(wanted, columns)}"
        cause = cause if overlay else "these colours come from a file; give one as overlay"
        found.notices.append(Notice("option", f"color-by: {cause}"))
    if overlay:
        matches = match(overlay, model, graphs)
        _report_unmatched(found, overlay, matches, part)
        column = columns.index(wanted.casefold()) if wanted.casefold() in columns else 0
        _fill(found, overlay, column, matches)
    return found


def _report_unmatched(found: Measures, overlay: Overlay, matches: _Matches, part: Part) -> None:
    """Add a remark on the records that found no node, and a notice if none found any."""
    if not any(matches):
        key = overlay.records[0].key
        if overlay.runs:
            remedy = "give a profile of this model"
        elif len(overlay.records) > limits.MAX_SELECTOR_ROWS:
            remedy = f"past {limits.MAX_SELECTOR_ROWS:,} rows, give the whole names of nodes"
        else:
            remedy = suggest(key, (node.name or node.op for node in part.flow.nodes))
        message = f"overlay: nothing in {overlay.label} matches, such as '{shorten(key, 60)}'"
        found.notices.append(Notice("select", f"{message}; {remedy}"))
    if lost := [record.key for record, refs in zip(overlay.records, matches) if not refs]:
        found.idle.append(f"overlay: no node was found for {shorten(', '.join(lost), 300)}")


def _fill(found: Measures, overlay: Overlay, column: int, matches: _Matches) -> None:
    """Fill in the quantity from a column of the overlay.

    A column of text gives the tags instead, and the first numeric column the quantity.
    """
    cells = list(zip(*(record.cells for record in overlay.records)))
    numeric = [k for k, each in enumerate(cells) if not any(isinstance(c, str) for c in each)]
    if column not in numeric:
        found.tag_name = overlay.columns[column]
        for text, refs in zip(cells[column], matches):
            for ref in refs if text else ():
                levels = ref.split("/")
                for end in range(len(levels)):
                    found.tags["/".join(levels[: end + 1])].add(text)
    for k in [column] if column in numeric else numeric[:1]:
        name, unit = overlay.columns[k], overlay.units[k]
        found.quantity = Quantity(name, unit, overlay.runs, overlay.remarks)
        for value, refs in zip(cells[k], matches):
            if value is not None:
                found.quantity.add(value, refs)


def _output_bytes(graphs: Sequence[Found]) -> Quantity:
    """Measure the bytes that each chosen data node puts out."""
    quantity = Quantity(MEMORY, "B")
    for prefix, part in graphs:
        for index in sorted(part.chosen & part.roles.data):
            node = part.flow.nodes[index]
            types = (part.graph.types.get(name) for name in node.outputs if name)
            sizes = [found.nbytes if found else None for found in types]
            if None in sizes:
                quantity.unknown += 1
            elif node.body is None:  # a call's outputs are those of its body
                quantity.add(sum(filter(None, sizes)), [f"{prefix}{index}"])
    return quantity
