"""The `text` view of a diff: the two listings side by side, paired nodes on one row."""

import collections
import itertools
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.diff import telling
from sphinx_onnx.diff.difference import GraphDiff
from sphinx_onnx.diff.findings import Findings
from sphinx_onnx.listing.links import Line
from sphinx_onnx.listing.views import chain_order, cut, node_text
from sphinx_onnx.options import Options
from sphinx_onnx.parts.part import Part, choose_part
from sphinx_onnx.wording import spelling

_COLUMN = 40
_LONGEST_NAME = 16


class _Entry(NamedTuple):
    sign: str
    left: str
    right: str | None = None  # None: `left` runs across both columns


def _paired(diff: GraphDiff, parts: Sequence[Part]) -> list[tuple[int | None, int | None]]:
    """Follow the second graph. A removed node comes after the paired one that it followed."""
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
    """A long name would fill the column, so the position of the value's node stands for it."""

    def alias(name: str) -> str:
        maker = part.flow.maker.get(name)
        if maker is None or options.names or len(name) <= _LONGEST_NAME:
            return shorten(name, spelling.NAME_WIDTH if options.names else 24) or '""'
        output = part.flow.nodes[maker].outputs.index(name)
        return f"%{maker}.{output}" if output else f"%{maker}"

    return node_text(part, index, options, alias)


def _inner_rows(title: str, diff: GraphDiff, options: Options) -> list[_Entry]:
    if not any(diff.items()):
        return []
    parts = [choose_part(graph, Options(plumbing="show")) for graph in (diff.before, diff.after)]
    rows = (
        row._replace(left=row.left and f"  {row.left}", right=row.right and f"  {row.right}")
        for row in _rows(diff, parts, options)
    )
    return [_Entry(" ", f"{shorten(title, 80)}:"), *rows]


def _rows(diff: GraphDiff, parts: Sequence[Part], options: Options) -> Iterator[_Entry]:
    pairs = _paired(diff, parts)
    below: dict[int, list[_Entry]] = {}
    for position, (a, b) in enumerate(pairs):
        if a is None or b is None:
            below[position] = []
            continue
        rows = [_Entry(" ", f"  ^ {telling.edit_phrase(edit)}") for edit in diff.edits.get(a, ())]
        rows += (
            row
            for name, inner in diff.inner.get(a, {}).items()
            for row in _inner_rows(f"  {name}", inner, options)
        )
        if rows:
            below[position] = rows
    reach = min(options.context_nodes, len(pairs))
    kept = {near for position in below for near in range(position - reach, position + reach + 1)}
    for is_kept, group in itertools.groupby(range(len(pairs)), kept.__contains__):
        run = list(group)
        if not is_kept and len(run) > 1:
            yield _Entry(" ", f"… {len(run):,} unchanged nodes")
            continue
        for position in run:
            a, b = pairs[position]
            sign = "+" if a is None else "-" if b is None else "~" if position in below else " "
            left, right = (
                "" if i is None else _cell(part, i, options) for part, i in zip(parts, (a, b))
            )
            yield _Entry(sign, left, right)
            yield from below.get(position, ())


def _lines(row: _Entry, width: int) -> Iterator[str]:
    if row.right is None:
        yield f"{row.sign} {row.left}"
        return
    cells = (
        textwrap.wrap(text, _COLUMN, subsequent_indent="    ") for text in (row.left, row.right)
    )
    for number, (left, right) in enumerate(itertools.zip_longest(*cells, fillvalue="")):
        yield f"{' ' if number else row.sign} {left:{width}} | {right}".rstrip()


def aligned_text(findings: Findings) -> str:
    options = findings.options
    lines = telling.summary_lines(findings)
    if not findings.items:
        return "\n".join(lines)
    rows = [_Entry(" ", *(shorten(label, _COLUMN) for label in options.labels))]
    rows += _rows(findings.difference.graph, findings.parts, options)
    for name, diff in findings.functions.items():
        rows += _inner_rows(f"function {name}", diff, options)
    width = min(_COLUMN, max(len(row.left) for row in rows if row.right is not None))
    listed = [Line(text) for row in rows for text in _lines(row, width)]
    hidden = max(len(part.hidden) for part in findings.parts)
    footer = [f"# {spelling.counted(hidden, 'node')} hidden"] if hidden else []
    room = options.line_limit - len(lines) - 1 - len(footer)
    return "\n".join([*lines, "", *(line.text for line in cut(listed, room)), *footer])
