"""What the numbers of leaves mean, and how a figure shows that."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from sphinx_onnx.diagram.diagram import SERIES, Row, Text, gauge, swatch
from sphinx_onnx.operators.ensembles import Leaf
from sphinx_onnx.trees.forest import Forest
from sphinx_onnx.wording import spelling

_MOST_SCORES, _MOST_SWATCHES = 3, 20
_BAR = 46.0
_HUES = [f"series{number + 1}" for number in range(SERIES)]
_UNLIKE_PATH = [hue for hue in _HUES if hue != "series5"]  # that pink is nearly a sample's
_FAINTEST, _STRONGEST = 0.05, 0.3


class Face(NamedTuple):
    """A leaf's phrases and its colour."""

    phrases: list[Row]
    hue: str = "neutral"
    strength: float = 0  # from 0 to 1

    @property
    def tint(self) -> float:
        return _FAINTEST + (_STRONGEST - _FAINTEST) * min(1, self.strength)


def _weights(leaves: Sequence[Leaf]) -> list[float]:
    return [weight for leaf in leaves for _, weight in leaf.scores if math.isfinite(weight)]


class NumberLeaves:
    """Shows leaves as the numbers that are stored. A leaf's only number is coloured by its size."""

    def __init__(self, forest: Forest, leaves: Sequence[Leaf]) -> None:
        self.forest = forest
        self.low, self.high = (end(_weights(leaves), default=0) for end in (min, max))
        self.is_single = not forest.picks_rows and all(len(leaf.scores) == 1 for leaf in leaves)

    def number(self, value: float) -> str:
        return self.forest.number(value, self.forest.ensemble.leaf_dtype)

    def face(self, leaf: Leaf) -> Face:
        scores = self.forest.scores(leaf)
        phrases: list[Row] = [
            (Text(f"{s.target}: {s.text}" if s.target else s.text, "strong"),) for s in scores
        ]
        if not (self.is_single and self.low < self.high and _weights([leaf])):
            return Face(_capped(phrases, _MOST_SCORES + 2))
        place = 2 * (scores[0].value - self.low) / (self.high - self.low) - 1
        return Face(phrases, "series2" if place >= 0 else "series1", abs(place))

    def range_of(self, leaves: Sequence[Leaf]) -> str:
        """Say what the leaves of a cut part hold."""
        weights = _weights(leaves) if self.is_single else []
        ends = (self.number(end(weights)) for end in (min, max) if weights)
        return " to ".join(dict.fromkeys(ends))

    def legend(self, shown: Sequence[Leaf]) -> list[Row]:
        is_coloured = self.is_single and self.low < self.high
        return [swatch("series1", "lower"), swatch("series2", "higher")] if is_coloured else []


class Pushes(NumberLeaves):
    """Shows the leaves of boosted trees, each of which raises or lowers a running score."""

    def number(self, value: float) -> str:
        return ("+" if value > 0 else "−" if value < 0 else "") + super().number(abs(value))

    def face(self, leaf: Leaf) -> Face:
        ((target, weight),) = leaf.scores
        ensemble, hue = self.forest.ensemble, "series2" if weight > 0 else "series1"
        arrow = Text("▲ " if weight > 0 else "▼ " if weight < 0 else "", "plain", hue)
        phrases: list[Row] = [(arrow, Text(self.number(weight), "strong"))]
        if ensemble.targets > 1 and not ensemble.is_binary:
            phrases.append((Text(self.forest.class_name(target), "plain"),))
        if not weight or not math.isfinite(weight):
            return Face(phrases)
        return Face(phrases, hue, abs(weight) / max(self.high, -self.low))

    def legend(self, shown: Sequence[Leaf]) -> list[Row]:
        ensemble = self.forest.ensemble
        whose = self.forest.class_name(1) if ensemble.is_binary else "its class"
        what = f"the score of {whose}" if ensemble.labels else "the sum"
        up, down = f"raises {what}", "lowers it"
        if ensemble.is_binary and not self.forest.steps:
            up, down = (f"pushes towards {self.forest.class_name(target)}" for target in (1, 0))
        return [(Text("▲ ", hue="series2"), Text(up)), (Text("▼ ", hue="series1"), Text(down))]


class Probabilities(NumberLeaves):
    """Shows leaves as class probabilities, which the file holds divided by the number of trees."""

    def _hue(self, target: int) -> str:
        hues = _HUES if self.forest.sample is None else _UNLIKE_PATH
        return hues[target % len(hues)]

    def _shares(self, leaf: Leaf) -> dict[int, float]:
        count = len(self.forest.ensemble.ids)
        shares = {target: round(weight * count, 6) for target, weight in leaf.scores}
        if self.forest.ensemble.is_binary:
            second = min(1, shares.get(1, 0))
            return {0: round(1 - second, 6), 1: second}
        return {target: share for target, share in shares.items() if share > 0}

    def _favoured(self, leaf: Leaf) -> int | None:
        """Return a leaf's likeliest class, or None on a tie."""
        shares = self._shares(leaf)
        most = max(shares.values(), default=0)
        best = [target for target, share in shares.items() if share == most]
        return best[0] if len(best) == 1 else None

    def number(self, value: float) -> str:
        if self.forest.options.precision != "auto":
            return f"{self.forest.number(round(100.0 * value, 4))}%"
        return "<1%" if 0 < value < 0.01 else ">99%" if 0.99 < value < 1 else f"{value:.0%}"

    def face(self, leaf: Leaf) -> Face:
        shares, best, name = self._shares(leaf), self._favoured(leaf), self.forest.class_name
        phrases: list[Row] = [
            (Text(f"{name(t)}: {self.number(shares[t])}", "strong" if t == best else "plain"),)
            for t in sorted(shares, key=lambda t: -shares[t])
            if shares[t]
        ]
        bar = gauge(((self._hue(target), share) for target, share in shares.items()), _BAR)
        phrases = [*filter(None, [bar]), *_capped(phrases, _MOST_SCORES)] or [(Text("0"),)]
        if best is None:
            return Face(phrases)
        return Face(phrases, self._hue(best), 0.6 * shares[best] ** 3)

    def range_of(self, leaves: Sequence[Leaf]) -> str:
        favoured = set(map(self._favoured, leaves))
        names = list(map(self.forest.class_name, sorted(t for t in favoured if t is not None)))
        if len(favoured) == len(names) == 1:
            return f"all favour {names[0]}"
        if self.forest.ensemble.is_binary:
            shares = [self._shares(leaf)[1] for leaf in leaves]
            least, most = self.number(min(shares)), self.number(max(shares))
            return f"{self.forest.class_name(1)}: {least} to {most}"
        return " or ".join(names) if len(names) < 3 else f"{len(names):,} classes"

    def legend(self, shown: Sequence[Leaf]) -> list[Row]:
        targets = sorted({target for leaf in shown for target in self._shares(leaf)})
        return [swatch(self._hue(t), self.forest.class_name(t)) for t in targets[:_MOST_SWATCHES]]


def _capped(phrases: list[Row], most: int) -> list[Row]:
    rest = spelling.counted(len(phrases) - most + 1, "other")
    return phrases if len(phrases) <= most else [*phrases[: most - 1], (Text(f"… {rest}"),)]


def reading_of(forest: Forest, leaves: Sequence[Leaf]) -> NumberLeaves:
    """Choose how to show leaves. `leaves` are all those of the trees that are drawn."""
    ensemble, values = forest.ensemble, NumberLeaves(forest, leaves)
    if forest.holds_probabilities:
        return Probabilities(forest, leaves)
    least, most = ensemble.weight_range
    is_boosted = any(ensemble.base_values) or (len(ensemble.ids) > 1 and least < 0 < most)
    is_summed = ensemble.aggregation == "sum" and (is_boosted or ensemble.labels)
    return Pushes(forest, leaves) if values.is_single and is_summed else values
