"""Shapes as figures show them, with long dimension names cut to a letter."""

import re
import string
from collections.abc import Iterable

from sphinx_onnx.diagnostics import printable
from sphinx_onnx.model.graph import SYMBOL, Dim, Graph, Type
from sphinx_onnx.wording import spelling
from sphinx_onnx.wording.phrases import Letter, Phrase, Wording, joined, phrase, whole

_LONGEST_NAME, _LONGEST_EXPRESSION = 6, 12
_MOST_AXES = 12


class Dimensions:
    def __init__(self, graphs: Iterable[Graph]) -> None:
        self._short: dict[str, str] = {}
        self._long: dict[str, str] = {}
        graphs = list(graphs)
        shapes = {t.shape for graph in graphs for t in graph.types.values() if t.shape}
        self._taken = {
            s for shape in shapes for d in shape if isinstance(d, str) for s in SYMBOL.findall(d)
        }
        for graph in graphs:  # the inputs get the first choice of letters
            for name in graph.inputs:
                self.type(graph.types.get(name))

    def _letter(self, name: str) -> Letter:
        if name not in self._short:
            words = re.findall(r"[A-Za-z]+", name) if SYMBOL.fullmatch(name) else []
            initials = [word[0].upper() for word in words]
            wishes = (*initials, *string.ascii_uppercase[3:], f"D{len(self._short)}")
            letter = next((w for w in wishes if w not in self._taken), wishes[-1])
            self._short[name], self._long[letter] = letter, name
            self._taken.add(letter)
        return Letter(self._short[name])

    def _dim(self, dim: Dim) -> Wording:
        if not isinstance(dim, str):
            return "?" if dim is None else whole(dim)
        is_long = len(SYMBOL.sub(lambda m: m[0][:1], dim)) > _LONGEST_EXPRESSION
        if "(" in dim or (len(dim) > _LONGEST_NAME and is_long):
            return self._letter(dim)
        between = [printable(text.replace(" ", "")) for text in SYMBOL.split(dim)]
        names = [n if len(n) <= _LONGEST_NAME else self._letter(n) for n in SYMBOL.findall(dim)]
        text = phrase(*(part for pair in zip(between, [*names, ""]) for part in pair))
        return phrase("(", text, ")") if re.search(r"\w *[-+/]", dim) else text

    def type(self, found: Type | None, with_dtype: bool = True) -> Phrase:
        def tensor(of: Type) -> Phrase:
            dtype = of.dtype if with_dtype or of is not found else ""
            if of.shape is None:
                return joined(" ", [dtype, "any rank"])
            dims = [self._dim(dim) for dim in of.shape[:_MOST_AXES]]
            if len(of.shape) > _MOST_AXES:
                dims.append("…")
            # A lone number would read as a value.
            shape = phrase("[", dims[0], "]") if len(dims) == 1 else joined(" × ", dims)
            return joined(" ", [dtype, shape or "scalar"])

        return spelling.type_phrase(found, tensor)

    def legend(self, used: set[str]) -> list[str]:
        return [
            f"{short} = {spelling.dim_text(name)}"
            for short, name in self._long.items()
            if short in used
        ]
