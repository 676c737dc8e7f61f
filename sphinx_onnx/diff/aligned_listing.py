"""The `text` view of a diff: the two listings side by side, paired nodes on one row."""

import collections
import itertools
import textwrap
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.diff import sentences
from sphinx_onnx.diff.difference import GraphDiff
from sphinx_onnx.diff.edit_words import edit_phrase
from sphinx_onnx.diff.findings import Findings
from sphinx_onnx.folding.likeness import Interner
from sphinx_onnx.folding.repeats import periodic_stretches
from sphinx_onnx.listing.links import ListedLine
from sphinx_onnx.listing.views import chain_order, cut, node_text
from sphinx_onnx.options import Options
from sphinx_onnx.selection.part import Part, choose_part
from sphinx_onnx.wording import spelling

_FEWEST_FOLDED = 12  # rows; fewer are quicker to read than a remark about them
_LONGEST_NAME = 16


class _ListedRow(NamedTuple):
    sign: str
    left: str
    right: str | None = None  # None: `left` runs across both columns


class _Hunk(NamedTuple):
    """A node with its remarks, or a run of unchanged ones. Equal keys tell the same change."""

    entries: list[_ListedRow]
    key: Hashable
    nodes: int = 1


def _paired(diff: GraphDiff, parts: Sequence[Part]) -> list[tuple[int | None, int | None]]:
    """List the nodes of both parts as pairs, in the second's order; None where one is absent.

    A removed node comes after the paired one that it followed.
    """
    olds, news = ([index for index, _ in chain_order(part)] for part in parts)
    removed: dict[int | None, list[int]] = collections.defaultdict(list)
    last = None
    for a in olds:
        if diff.partners.get(a) in parts[1].links:
            last = diff.partners[a]
        elif a not in diff.partners:
            removed[last].append(a)
    origin = {b: a for a, b in diff.partners.items()}
    pairs: list[tuple[int | None, int | None]] = [(a, None) for a in removed[None]]
    for b in news:
        pairs += [(origin.get(b), b), *((a, None) for a in removed.get(b, ()))]
    return pairs


def _cell(part: Part, index: int, options: Options) -> str:
    """Write a node as a line of the listing, with `%N` for a long name that node N makes."""

    def alias(name: str) -> str:
        maker = part.flow.maker.get(name)
        if maker is None or options.names or len(name) <= _LONGEST_NAME:
            return shorten(name, spelling.NAME_WIDTH if options.names else 24) or '""'
        output = part.flow.nodes[maker].outputs.index(name)
        return f"%{maker}.{output}" if output else f"%{maker}"

    return node_text(part, index, options, alias)


def _inner_rows(title: str, diff: GraphDiff, options: Options) -> list[_ListedRow]:
    """List the changes in a subgraph or a function, indented under `title`; nothing if none."""
    if not any(diff.items()):
        return []
    parts = [choose_part(graph, Options(plumbing="show")) for graph in (diff.before, diff.after)]
    rows = (
        row._replace(left=row.left and f"  {row.left}", right=row.right and f"  {row.right}")
        for row in _rows(diff, parts, options)
    )
    return [_ListedRow(" ", f"{shorten(title, 80)}:"), *rows]


def _rows(diff: GraphDiff, parts: Sequence[Part], options: Options) -> Iterator[_ListedRow]:
    """List the changed nodes with their context, and count the unchanged runs between them."""
    pairs = _paired(diff, parts)
    below: dict[int, list[_ListedRow]] = {}
    for position, (a, b) in enumerate(pairs):
        if a is None or b is None:
            below[position] = []
            continue
        rows = [_ListedRow(" ", f"  ^ {edit_phrase(edit)}") for edit in diff.edits.get(a, ())]
        rows += (
            row
            for name, inner in diff.inner.get(a, {}).items()
            for row in _inner_rows(f"  {name}", inner, options)
        )
        if rows:
            below[position] = rows
    reach = min(options.context_nodes, len(pairs))
    kept = {near for position in below for near in range(position - reach, position + reach + 1)}
    passages = []
    for is_kept, group in itertools.groupby(range(len(pairs)), kept.__contains__):
        run = list(group)
        if not is_kept and len(run) > 1:
            gap = _ListedRow(" ", f"… {len(run):,} unchanged nodes")
            passages.append(_Hunk([gap], gap, len(run)))
            continue
        for position in run:
            a, b = pairs[position]
            sign = "+" if a is None else "-" if b is None else "~" if position in below else " "
            sides = list(zip(parts, (a, b)))
            left, right = ("" if i is None else _cell(part, i, options) for part, i in sides)
            ops = (None if i is None else part.flow.nodes[i].op for part, i in sides)
            remarks = below.get(position, ())
            passages.append(_Hunk([_ListedRow(sign, left, right), *remarks], (*ops, *remarks)))
    return _folded(passages)


def _folded(passages: Sequence[_Hunk]) -> Iterator[_ListedRow]:
    """List once what repeats with the same operators and the same edits."""
    numbers = Interner()
    stretches = periodic_stretches([numbers[passage.key] for passage in passages])
    repeats: dict[int, tuple[int, int]] = {}  # by start: the period, and the rounds
    taken = [False] * len(passages)
    for start, stop, period in sorted(stretches, key=lambda s: s[0] - s[1] + s[2]):
        free = next((k for k in range(start, stop) if not taken[k]), stop)
        end = next((k for k in range(free, stop) if taken[k]), stop)
        rounds = (end - free) // period
        if (rounds - 1) * period >= _FEWEST_FOLDED:
            repeats[free] = period, rounds
            taken[free : free + rounds * period] = [True] * (rounds * period)
    position = 0
    while position < len(passages):
        period, rounds = repeats.get(position, (1, 1))
        first = passages[position : position + period]
        yield from _folded(first) if period > 1 else first[0].entries
        if rounds > 1:
            nodes = spelling.counted(sum(passage.nodes for passage in first), "node")
            again = spelling.counted(rounds - 1, "more time")
            yield _ListedRow(" ", f"… the same changes as in the last {nodes}, {again}")
        position += period * rounds


def _columns(rows: Sequence[_ListedRow], line_width: int) -> tuple[int, int]:
    """Return the widths of both columns. One that needs less than half leaves the rest."""
    room = line_width - len("+  | ")
    paired = [row for row in rows if row.right is not None]
    left, right = max(len(row.left) for row in paired), max(len(row.right or "") for row in paired)
    width = min(left, max(room // 2, room - right))
    return width, room - width


def _lines(row: _ListedRow, widths: tuple[int, int]) -> Iterator[str]:
    """Wrap a row's two cells to these widths, and yield its lines."""
    if row.right is None:
        yield f"{row.sign} {row.left}"
        return
    cells = (
        textwrap.wrap(text, max(width, 8), subsequent_indent="    ")
        for text, width in zip((row.left, row.right), widths)
    )
    for number, (left, right) in enumerate(itertools.zip_longest(*cells, fillvalue="")):
        yield f"{' ' if number else row.sign} {left:{widths[0]}} | {right}".rstrip()


def aligned_text(findings: Findings) -> str:
    """Return the summary of a diff, followed by the two listings side by side."""
    options = findings.options
    lines = sentences.summary_lines(findings)
    if not findings.items:
        return "\n".join(lines)
    rows = [_ListedRow(" ", *(shorten(label, 40) for label in options.labels))]
    rows += _rows(findings.difference.graph, findings.parts, options)
    for name, diff in findings.functions.items():
        rows += _inner_rows(f"function {name}", diff, options)
    widths = _columns(rows, options.line_width)
    listed = [ListedLine(text) for row in rows for text in _lines(row, widths)]
    hidden = max(len(part.hidden) for part in findings.parts)
    footer = [f"# {spelling.counted(hidden, 'node')} hidden"] if hidden else []
    room = options.line_limit - len(lines) - 1 - len(footer)
    return "\n".join([*lines, "", *(line.text for line in cut(listed, room)), *footer])
