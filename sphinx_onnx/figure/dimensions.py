"""Shapes as figures show them, with long dimension names cut to a letter."""

import re
import string
from collections.abc import Iterable

from sphinx_onnx.model.graph import Dim, Graph, Type
from sphinx_onnx.wording import spelling

_SYMBOL = re.compile(r"[^\W\d][\w.]*(?![\w.(])")
_LONGEST_NAME, _LONGEST_EXPRESSION = 6, 12


class Dimensions:
    """`used` collects the short names that were given out since it was last cleared."""

    def __init__(self, graphs: Iterable[Graph]) -> None:
        self._short: dict[str, str] = {}
        self._long: dict[str, str] = {}
        self.used: set[str] = set()
        graphs = list(graphs)
        shapes = {t.shape for graph in graphs for t in graph.types.values() if t.shape}
        self._taken = {
            s for shape in shapes for d in shape if isinstance(d, str) for s in _SYMBOL.findall(d)
        }
        for graph in graphs:  # the inputs get the first choice of letters
            for name in graph.inputs:
                self.type(graph.types.get(name))

    def _letter(self, name: str) -> str:
        if name not in self._short:
            words = re.findall(r"[A-Za-z]+", name) if _SYMBOL.fullmatch(name) else []
            initials = [word[0].upper() for word in words]
            wishes = (*initials, *string.ascii_uppercase[3:], f"D{len(self._short)}")
            letter = next((w for w in wishes if w not in self._taken), wishes[-1])
            self._short[name], self._long[letter] = letter, name
            self._taken.add(letter)
        self.used.add(self._short[name])
        return self._short[name]

    def _dim(self, dim: Dim) -> str:
        if not isinstance(dim, str):
            return spelling.dim_text(dim)
        if "(" in dim:
            return self._letter(dim)
        if (
            len(dim) > _LONGEST_NAME
            and len(_SYMBOL.sub(lambda m: m[0][:1], dim)) > _LONGEST_EXPRESSION
        ):
            return self._letter(dim)
        text = _SYMBOL.sub(
            lambda m: m[0] if len(m[0]) <= _LONGEST_NAME else self._letter(m[0]), dim
        )
        text = spelling.dim_text(text.replace(" ", ""))
        return f"({text})" if re.search(r"\w[-+/]", text) else text

    def type(self, found: Type | None, with_dtype: bool = True) -> str:
        def tensor(of: Type) -> str:
            dtype = of.dtype if with_dtype or of is not found else ""
            if of.shape is None:
                return f"{dtype} any rank".strip()
            dims = [self._dim(dim) for dim in of.shape[:12]] + ["…"] * (len(of.shape) > 12)
            # A lone number would read as a value.
            shape = f"[{dims[0]}]" if len(dims) == 1 else " × ".join(dims) or "scalar"
            return f"{dtype} {shape}".strip()

        return spelling.type_text(found, tensor)

    def legend(self, used: set[str]) -> list[str]:
        return [
            f"{short} = {spelling.dim_text(name)}"
            for short, name in self._long.items()
            if short in used
        ]
