"""The trees that the options choose, in words. The listing and the figure both start here."""

import contextlib
import functools
import json
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.diagnostics import Error, Place, Subtype, shorten
from sphinx_onnx.model.graph import Graph, Model
from sphinx_onnx.operators import ensembles
from sphinx_onnx.operators.ensembles import Ensemble, Leaf, Split
from sphinx_onnx.operators.table import operator_of
from sphinx_onnx.options import Options
from sphinx_onnx.selection.analysed import Analysis
from sphinx_onnx.selection.selectors import Selectors
from sphinx_onnx.trees import post_processing, prediction
from sphinx_onnx.trees.features import Features
from sphinx_onnx.trees.walk import TreeWalk, Visit
from sphinx_onnx.wording import spelling

_DEFAULT_TREES, _DEFAULT_DEPTH = 3, 6
_MOST_IN_ROW = 12
_ZEROS_SHOWN = 4  # with more classes, a leaf lists only those that it scores
_DRAW_INSTEAD: dict[Place, str] = {
    "page": "onnx-dot instead",
    "command": "'sphinx-onnx dot' instead",
    "python": "draw instead",
}


def _graphs(graph: Graph) -> Iterator[Graph]:
    yield graph
    for node in graph.nodes:
        for _, inner in node.inner:
            yield from _graphs(inner)


def _find_ensembles(model: Model, patterns: tuple[str, ...]) -> list[tuple[Flow, int]]:
    """Return the graph and position of each ensemble that the patterns select, or raise."""
    found, errors = [], list[Error]()
    for graph in _graphs(model.graph):
        indices = {i for i, n in enumerate(graph.nodes) if operator_of(n).estimator == "trees"}
        if indices:
            flow = Flow(graph)
            selectors = Selectors(Analysis(flow))
            fields = "op", "node", "value"
            if missed := selectors.misses("node", patterns, fields):
                errors += missed.values()
                continue
            indices &= selectors.select(patterns, fields) if patterns else indices
            found += [(flow, index) for index in sorted(indices)]
    if errors and not found:
        raise errors[0]
    if not found:
        where = "the nodes that 'node' selects have" if patterns else "the model has"
        message = f"{where} no tree ensemble ({', '.join(ensembles.OPERATORS)}); use "
        raise Error(Subtype.TREE, message, endings=_DRAW_INSTEAD)
    return found


def _stored_names(model: Model) -> tuple[str, ...]:
    """Return the feature names in the model's metadata, given as JSON or with commas."""
    text = model.metadata.get("feature_names", "")
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        return tuple(map(str, json.loads(text)))
    return tuple(name.strip() for name in text.split(",")) if text else ()


class Score(NamedTuple):
    target: str  # empty where the model has only one
    text: str
    value: float

    def __str__(self) -> str:
        return f"{self.target}={self.text}" if self.target else self.text


class Prediction(NamedTuple):
    """What a sample gives. With no `scores`, it is not known."""

    scores: list[Score]
    is_final: bool = False  # the model's output, not only the ensemble's

    @property
    def subject(self) -> str:
        return "output" if self.is_final or not self.scores else "scores before the later steps"

    @property
    def text(self) -> str:
        if not self.scores:
            return "unknown, as runtimes disagree on such an ensemble"
        ranked = sorted(self.scores, key=lambda score: -score.value)
        is_short = len(ranked) <= _MOST_IN_ROW
        return ", ".join(map(str, self.scores if is_short else [*ranked[:_MOST_IN_ROW], "…"]))


class Forest:
    """One ensemble of a model, with the names, the sample and the trees that the options give."""

    def __init__(self, model: Model, options: Options) -> None:
        self.options = options
        self._found = _find_ensembles(model, options.node)
        flow, self.index = self._found[0]
        self._flow, self._is_main = flow, flow.graph is model.graph
        self.ensemble = ensemble = Ensemble(flow.nodes[self.index])
        self.features = Features(flow, self.index, ensemble, self._is_main)
        self.steps = post_processing.steps_after(flow, self.index)
        is_one_tree = len(ensemble.ids) == 1 and not any(ensemble.base_values)
        is_lookup = is_one_tree and ensemble.labels and not ensemble.is_binary
        self.table = post_processing.table_after(flow, self.index) if is_lookup else None
        is_key = is_one_tree and ensemble.targets == 1 and not ensemble.labels
        is_key = is_key and ensemble.transform == "none"
        self.lookups = post_processing.lookups_after(flow, self.index) if is_key else []
        names = options.feature_names
        if not self.features.name_inputs(names or _stored_names(model)) and names:
            self.features.name_own_columns(names)
        if options.class_names and len(options.class_names) != ensemble.targets:
            message = f"class-names lists {len(options.class_names)} names for {ensemble.targets}"
            raise Error(Subtype.OPTION, f"{message} classes or targets; give one name for each")
        self.sample = self.features.row(options.sample) if options.sample else None
        self.ids = self._chosen_ids()
        self.marks_missing = ensemble.tracks_missing or self.features.imputes

    def _chosen_ids(self) -> list[int]:
        ids, ranges = self.ensemble.ids, self.options.trees
        if isinstance(ranges, str) or not ranges:
            return list(ids if ranges else ids[:_DEFAULT_TREES])
        chosen = []
        for first, last in ranges:
            inside = [tree for tree in ids if first <= tree <= last]
            if not inside:
                message = f"trees: there is no tree {first}; the last is tree {ids[-1]}"
                raise Error(Subtype.OPTION, message)
            chosen += inside
        return list(dict.fromkeys(chosen))

    def walks(self) -> Iterator[tuple[int, TreeWalk]]:
        return ((tree, TreeWalk(self.ensemble.tree(tree), self.features)) for tree in self.ids)

    @property
    def max_depth(self) -> float:
        depth = self.options.max_depth
        return depth if isinstance(depth, int) else math.inf if depth == "all" else _DEFAULT_DEPTH

    @property
    def picks_rows(self) -> bool:
        """Tell whether a leaf is only a key into tables that later nodes hold."""
        return bool(self.table or self.lookups)

    def class_name(self, target: int) -> str:
        name = self.target_name(target)
        return f"class {name}" if name.lstrip("-").isdigit() else name

    def target_name(self, target: int) -> str:
        names = self.options.class_names or self.ensemble.labels
        return shorten(str(names[target]), 60) if 0 <= target < len(names) else f"y{target}"

    def number(self, value: object, dtype: str = "float32", auto_digits: int | None = 4) -> str:
        """Write a value to the chosen precision; "auto" means `auto_digits`, or exact if None."""
        digits = auto_digits if self.options.precision == "auto" else self.options.precision
        if isinstance(value, str | bytes):
            return shorten(str(value), 60)
        if digits and isinstance(digits, int) and isinstance(value, float):
            return spelling.significant(value, digits)
        return spelling.number(value, dtype)

    def scores(self, leaf: Leaf) -> list[Score]:
        """Return what a leaf shows: its scores, or the row of a table that it picks."""
        dtype, scores = self.ensemble.leaf_dtype, leaf.scores
        if self.table and scores:
            return [self._row(self.table, *max(scores, key=lambda score: score[1]))]
        if self.lookups and scores and all(scores[0][1] in table for table in self.lookups):
            return [self._listed([t[scores[0][1]] for t in self.lookups], "float32", scores[0][1])]
        is_single = self.ensemble.targets == 1 and not self.ensemble.labels and len(scores) == 1
        if len(scores) > _ZEROS_SHOWN and self.ensemble.aggregation in ("sum", "average"):
            scores = tuple(score for score in scores if score[1])
        return [
            Score("" if is_single else self.target_name(target), self.number(w, dtype), w)
            for target, w in scores
        ] or [Score("", "0", 0)]

    @functools.cached_property
    def outcome(self) -> Prediction | None:
        """Return what the model gives for the sample; None if there is no sample."""
        if self.sample is None:
            return None
        ensemble = self.ensemble
        trees = map(ensemble.tree, ensemble.ids)
        leaves = [prediction.leaf_reached(tree, self.features, self.sample) for tree in trees]
        if self.picks_rows:
            return Prediction(self.scores(leaves[0]))
        with np.errstate(all="ignore"):
            own = prediction.scores_of(ensemble, leaves) or []
            goes_on = own and self._is_main
            final = post_processing.output_after(self._flow, self.index, own) if goes_on else None
        is_single = len(own) == 1 and not ensemble.labels
        scores = [
            Score("" if is_single else self.class_name(t), self.number(v, ensemble.leaf_dtype), v)
            for t, v in enumerate(final or own)
        ]
        return Prediction(scores, bool(final))

    @functools.cached_property
    def holds_probabilities(self) -> bool:
        """Tell whether each tree gives an equal part of the class probabilities."""
        ensemble = self.ensemble
        least, most = ensemble.weight_range
        is_plain = ensemble.transform == "none" and not any(ensemble.base_values)
        is_share = least >= 0 and most * len(ensemble.ids) < 1.001
        return bool(ensemble.labels) and is_plain and is_share and not self.table

    def _row(self, table: post_processing.LabelTable, target: int, weight: float) -> Score:
        label = self.ensemble.labels[target] if 0 <= target < len(self.ensemble.labels) else "?"
        if (row := table.row(label)) is None:
            return Score("", f"row {shorten(str(label), 20)}", weight)
        return self._listed(row, table.tensor.dtype, weight)

    def _listed(self, row: list[object], dtype: str, weight: float) -> Score:
        numbers = [self.number(value, dtype) for value in row[:_MOST_IN_ROW]]
        return Score("", f"[{', '.join(numbers + ['…'] * (len(row) > _MOST_IN_ROW))}]", weight)

    def test(self, split: Split, signs: Mapping[str, str] | None = None) -> str:
        """Put a test in words. `signs` replace the ASCII comparisons."""
        signs = signs or {}
        name = shorten(self.features.name(split.feature), 60)
        if split.test not in ("in", "==", "!="):
            threshold = self.number(split.values[0], split.dtype, None)
            return f"{name} {signs.get(split.test, split.test)} {threshold}"
        # Rounding a member would name another category.
        members = [
            shorten(v, 60) if isinstance(v, str) else spelling.number(v, split.dtype)
            for v in split.values
        ]
        if len(members) == 1:
            sign = "!=" if split.test == "!=" else "=="
            return f"{name} {signs.get(sign, sign)} {members[0]}"
        return f"{name} in {{{', '.join(_runs(split.values, members))}}}"

    def branch(self, row: Visit, missing: str) -> str:
        """Name the branch that leads to a row, with `missing` added if missing values take it."""
        marked = row.takes_missing and (self.marks_missing or row.branch)
        return str(row.branch).lower() + (missing if marked else "")

    @property
    def base_values(self) -> list[str]:
        ensemble = self.ensemble
        bases = [spelling.number(v, ensemble.dtype("base_values")) for v in ensemble.base_values]
        if len(bases) > 1 or ensemble.labels:
            first = int(ensemble.is_binary and len(bases) == 1)
            return [f"{self.target_name(t)}={base}" for t, base in enumerate(bases, first)]
        return bases

    def caveats(self) -> list[str]:
        """Return the remarks that a reader needs to take leaves and features rightly."""
        lines, features = [], self.features
        if self.table:
            lines.append(f"leaves: rows of a table of {spelling.type_text(self.table.tensor.type)}")
        if self.lookups:
            tables = spelling.counted(len(self.lookups), "LabelEncoder")
            lines.append(f"leaves: what is looked up for each in {tables}")
        if not features.all_followed and not features.is_direct:
            lines.append(f"features: x0, x1, … are columns of '{shorten(features.source, 60)}'")
        if len(self._found) > 1:
            which = f"index:{self.index}, the first of {len(self._found)}"
            lines.append(f"ensemble: {which}; 'node' selects another")
        return lines


def _runs(values: tuple[object, ...], texts: list[str]) -> list[str]:
    """Write a long run of whole numbers by its ends."""
    numbers = sorted(v for v in values if isinstance(v, int | float) and v % 1 == 0)
    if len(numbers) < len(values) or len(values) <= 16:
        return texts
    runs: list[list[int]] = []
    for value in map(int, numbers):
        if runs and value == runs[-1][-1] + 1:
            runs[-1].append(value)
        else:
            runs.append([value])
    return [f"{r[0]}..{r[-1]}" if len(r) > 3 else ", ".join(map(str, r)) for r in runs]
