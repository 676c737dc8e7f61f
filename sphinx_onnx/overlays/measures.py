"""A number or a text for each node: from an overlay, or the bytes of its outputs."""

import collections
import math
import re
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from sphinx_onnx.diagnostics import Notice, shorten, suggest
from sphinx_onnx.model import limits
from sphinx_onnx.model.graph import Model
from sphinx_onnx.model.overlay import MEMORY, PROVIDER, TIME, Overlay, Record
from sphinx_onnx.options import Options
from sphinx_onnx.overlays.matching import match
from sphinx_onnx.selection.nested_parts import Found, every_part
from sphinx_onnx.selection.part import Part
from sphinx_onnx.wording import spelling

SHARED_EVENLY = "≈ a row of several nodes is shared evenly"
# Each way to join values, with what the result is called.
_JOINS: dict[str, tuple[Callable[[list[float]], float], str]] = {
    "max": (max, "largest"),
    "min": (min, "smallest"),
    "mean": (statistics.fmean, "mean"),
}
_UNIT = re.compile(r"\s*[([][^()[\]]*[])]$")  # at the end of a heading
Gap = Literal["", "NaN", "missing"]
_Matches = Sequence[Sequence[str]]  # the references of each record's nodes


class Sum(NamedTuple):
    value: float | None  # None if a gap leaves none
    is_exact: bool = True  # no record is shared with nodes elsewhere
    gap: Gap = ""  # the worst of the records that have no number


@dataclass
class Quantity:
    """One measured number, such as time, in records that each belong to some nodes.

    In a sum, a record of several nodes is shared evenly among them. In any other `aggregate`, each
    of them has its whole value, it counts once, and there is no total.

    NaN is the worst result. A sum shows it beside the other values, and it replaces any other join.
    """

    name: str
    unit: str
    runs: int = 0
    remarks: Sequence[str] = ()
    aggregate: str = "sum"
    total: float = 0
    unmatched: float = 0
    unknown: int = 0  # nodes
    has_shares: bool = True  # no value is negative, infinite, or a share already
    overlaps: bool = False  # a node is in several rows of a table
    _lost: int = 0  # records that found no node
    _ends: tuple[float, ...] = ()  # the least and the greatest value of the others
    _records: list[tuple[float, int]] = field(default_factory=list)  # value and number of nodes
    _own: dict[str, list[int]] = field(default_factory=lambda: collections.defaultdict(list))
    _inner: dict[str, list[int]] = field(default_factory=lambda: collections.defaultdict(list))
    _gaps: dict[int, Gap] = field(default_factory=dict)  # by record

    @property
    def is_sum(self) -> bool:
        return self.aggregate == "sum"

    def add(self, value: float | None, refs: Sequence[str]) -> None:
        """Add a record for the nodes with these references; with none it is unmatched.

        An empty cell adds nothing to a sum. Elsewhere it may be the value that matters.
        """
        if value is None and (self.is_sum or not refs):
            return
        if value is None or math.isnan(value):
            self._gaps[len(self._records)] = "missing" if value is None else "NaN"
            value = 0
        elif self.is_sum:
            self.total += value
            self.unmatched += 0 if refs else value
        elif refs:
            self._ends = min((value, *self._ends)), max((value, *self._ends))
        else:
            self._lost += 1
        self.has_shares &= 0 <= value < math.inf and self.unit != "%"
        for ref in refs:
            self.overlaps |= ref in self._own and not self.runs
            self._own[ref].append(len(self._records))
            levels = ref.split("/")
            for end in range(1, len(levels) - 1):
                self._inner["/".join(levels[:end])].append(len(self._records))
        self._records.append((value, len(refs)))

    def of(self, refs: Iterable[str], closed: Iterable[str] = ()) -> Sum | None:
        """Join the values of some nodes and of all inside `closed` ones; None with no record."""
        counts = collections.Counter(k for ref in refs for k in self._own.get(ref, ()))
        counts.update(k for ref in closed for k in self._inner.get(ref, ()))
        if not counts:
            return None
        gaps = {self._gaps.get(k) for k in counts}
        gap: Gap = "NaN" if "NaN" in gaps else "missing" if "missing" in gaps else ""
        parts = [(*self._records[k], count) for k, count in counts.items() if k not in self._gaps]
        if not parts or (gap == "NaN" and not self.is_sum):
            return Sum(None, gap=gap)
        if not self.is_sum:
            return Sum(_JOINS[self.aggregate][0]([whole for whole, _, _ in parts]), gap=gap)
        value = math.fsum(whole * (count / nodes) for whole, nodes, count in parts)
        return Sum(value, all(count == nodes for _, nodes, count in parts), gap)

    def text(self, value: float) -> str:
        return (spelling.measurement if self.is_sum else spelling.closeness)(value, self.unit)

    def urgency(self, found: Sum) -> float | None:
        """Return a number that is larger for the values that a reader looks for, if it has any."""
        if found.gap == "NaN":
            return math.inf
        return -found.value if self.aggregate == "min" and found.value else found.value

    def stands_out(self, found: Sum, share: float = 0) -> bool:
        """Tell whether a value is worth a row. A sum is not, up to this share of the total."""
        least = share * abs(self.total) if math.isfinite(self.total) else 0
        return not self.is_sum or bool(found.gap) or abs(found.value or 0) > least

    def share(self, value: float) -> float | None:
        """Return a value's fraction of the total, or None where fractions make no sense."""
        return value / self.total if self.has_shares and self.total else None

    def told(self, found: Sum | None) -> str:
        """Write a sum with its unit, after "≈" if it is not exact."""
        if found is None:
            return ""
        if found.value is None:
            return found.gap
        rest = {"": "", "NaN": " + NaN", "missing": ", some missing"}[found.gap]
        return f"{'' if found.is_exact else '≈ '}{self.text(found.value)}{rest}"

    def with_share(self, found: Sum) -> str:
        """Write a sum, with its percentage of the total if that makes sense."""
        share, text = None if found.gap else self.share(found.value or 0), self.told(found)
        return text if share is None else f"{text} ({spelling.percent(share)})"

    def account(self, shown: float | None, rest: str = "nodes not shown") -> list[str]:
        """Return notes that account for the total. `shown` is the part that the reader sees."""
        runs = f", median of {self.runs:,} runs" if self.runs > 2 else ""
        whole = f"{self.text(self.total)} in all" if self.is_sum else self._range()
        said = [f"{shorten(self.name, 40)}: {whole}{runs}"]
        if not self.is_sum:
            said.append(f"of several values, the {_JOINS[self.aggregate][1]} is shown")
        gaps = collections.Counter(self._gaps.values())
        if gaps["NaN"]:
            said.append(
                f"NaN in {spelling.counted(gaps['NaN'], 'row')}{', not added' * self.is_sum}"
            )
        if gaps["missing"]:
            said.append(
                f"no value in {spelling.counted(gaps['missing'], 'row')}, which may mean NaN"
            )
        if self._lost:
            said.append(f"{spelling.counted(self._lost, 'value')} found no node")
        if self.unmatched:
            said.append(f"{self.with_share(Sum(self.unmatched))} found no node")
        if self.overlaps and self.is_sum:
            said.append("some nodes are in several rows, which add up")
        if shown is not None and (hidden := self.hidden(shown)):
            said.append(f"{self.with_share(Sum(hidden))} in {rest}")
        if self.unknown:
            said.append(f"{spelling.counted(self.unknown, 'node')} of unknown size; give inputs")
        return [*said, *self.remarks]

    def _range(self) -> str:
        ends = " to ".join(dict.fromkeys(map(self.text, self._ends)))
        return f"{ends} in the model" if ends else "no value"

    def hidden(self, shown: float) -> float | None:
        """Return how much was matched to nodes but is not in `shown`, rounding errors aside.

        None if there is no finite total to take it from.
        """
        if not (self.is_sum and math.isfinite(self.total)):
            return None
        rest = self.total - self.unmatched - shown
        return rest if abs(rest) > 1e-9 * abs(self.total) else 0

    def data(self) -> dict[str, Any]:
        named = {"name": self.name, "unit": self.unit, "aggregate": self.aggregate}
        sums = {"total": self.total, "unmatched": self.unmatched}
        return named | (sums if self.is_sum else dict.fromkeys(sums))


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
    columns = overlay.columns if overlay else ()
    column = _position(wanted, columns) if wanted else 0
    if kind == MEMORY and column is None:
        return Measures(_output_bytes(graphs, options.aggregate))
    if column is None and (overlay or not options.overlay):
        cause = f"the overlay has no column '{shorten(wanted, 60)}'; {suggest(wanted, columns)}"
        cause = cause if overlay else "these colours come from a file; give one as overlay"
        found.notices.append(Notice("option", f"color-by: {cause}"))
    if overlay and column is not None:
        matches = match(overlay, model, graphs)
        _report_unmatched(found, overlay, matches, part)
        _fill(found, overlay, column, matches, options.aggregate)
        if overlay.empty and found.quantity and not found.quantity.is_sum:
            records = tuple(Record(key, ()) for key in overlay.empty)
            for refs in match(overlay._replace(records=records), model, graphs):
                found.quantity.add(None, refs)
    return found


def _position(wanted: str, columns: Sequence[str]) -> int | None:
    """Find a column by its heading or, if that leaves no doubt, by the heading without its unit."""
    name, headings = wanted.casefold(), [column.casefold() for column in columns]
    if name in headings:
        return headings.index(name)
    alike = [k for k, heading in enumerate(headings) if _UNIT.sub("", heading) == name]
    return alike[0] if len(alike) == 1 else None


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


def _fill(
    found: Measures, overlay: Overlay, column: int, matches: _Matches, aggregate: str
) -> None:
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
        if aggregate in ("sum", "mean") and {math.inf, -math.inf} <= set(cells[k]):
            cause = (
                f"overlay: '{shorten(name, 40)}' has both inf and -inf, which have no {aggregate}"
            )
            found.notices.append(Notice("option", f"{cause}; set aggregate to max or min"))
            return
        found.quantity = Quantity(name, unit, overlay.runs, overlay.remarks, aggregate)
        for value, refs in zip(cells[k], matches):
            found.quantity.add(value, refs)


def _output_bytes(graphs: Sequence[Found], aggregate: str) -> Quantity:
    """Measure the bytes that each chosen data node puts out."""
    quantity = Quantity(MEMORY, "B", aggregate=aggregate)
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
