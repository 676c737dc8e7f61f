"""The lines above a figure of trees: the forest's size, its output, and what it tests most."""

import collections
from collections.abc import Hashable

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.diagram.diagram import Row, Text, gauge
from sphinx_onnx.trees.forest import Forest
from sphinx_onnx.wording import spelling

_MOST_FEATURES = 5
_BAR = 70.0


def size_text(forest: Forest) -> str:
    depths, leaves = forest.ensemble.depths()
    deep = " to ".join(dict.fromkeys(f"{end(depths):,}" for end in (min, max)))
    ends = f"{leaves:,} {'leaves' if leaves > 1 else 'leaf'}"
    # A figure reads a chain of equality tests as one, so it may show fewer.
    stored = " as stored" if forest.ensemble.tests_equality else ""
    return f"{spelling.counted(len(depths), 'tree')}, depth {deep}, {ends}{stored}"


def _formula(forest: Forest) -> str:
    """Say in one line how the leaves make the output."""
    ensemble = forest.ensemble
    aggregation = "mean" if forest.holds_probabilities else shorten(ensemble.aggregation, 40)
    text = "the leaf reached"
    if len(ensemble.ids) > 1:
        text = f"{aggregation} of the leaves reached"
    if len(bases := set(ensemble.base_values)) > 1:
        text += " + base value"
    elif base := sum(bases):
        text += f" {'−' if base < 0 else '+'} {forest.number(abs(base))}"
    if ensemble.transform != "none":
        text = f"{shorten(ensemble.transform, 40)}({text})"
    subject = "probabilities" if forest.holds_probabilities else "output"
    if ensemble.is_binary and not forest.holds_probabilities:
        what = "probability" if ensemble.transform == "logistic" else "score"
        subject = f"{what} of {forest.class_name(1)}"
    if not forest.steps:
        return f"{subject} = {text}"
    return f"output: {text}, then {', '.join(forest.steps)}"


def _features(forest: Forest) -> list[Row]:
    """Return a bar for each of the most tested features, under a title; nothing for one."""
    counts: collections.Counter[Hashable] = collections.Counter()
    for column, count in forest.ensemble.tests_by_feature.items():
        counts[forest.features.of_column(column)] += count
    ranked, total = counts.most_common(_MOST_FEATURES), counts.total()
    rows: list[Row] = []
    for feature, count in ranked:
        share, name = count / ranked[0][1], shorten(forest.features.name(feature), 40)
        bar = gauge([("line", share), ("", 1 - share)], _BAR)
        rows.append((*bar, Text(f"  {name}", "plain"), Text(f"  {count / total:.0%}")))
    which = f"{len(ranked)} most tested of " if len(counts) > len(ranked) else ""
    title = f"share of all tests, {which}{spelling.counted(len(counts), 'feature')}:"
    return [(Text(title),), *rows] if len(rows) > 1 else []


def overview(forest: Forest) -> list[Row]:
    rows: list[Row] = [(Text(size_text(forest), "title"),), (Text(_formula(forest), "plain"),)]
    if len(forest.ensemble.ids) > 1:
        rows += _features(forest)
    if outcome := forest.outcome:
        subject = Text(f"► sample's {outcome.subject}: ", "strong", "highlight")
        rows.append((subject, Text(outcome.text, "strong")))
    return rows
