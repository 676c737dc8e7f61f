"""Shapes as figures show them, with long names and formulas cut to a letter."""

import functools
import re
import string
from collections.abc import Iterable

from sphinx_onnx.diagnostics import printable, shorten
from sphinx_onnx.diagram.diagram import Text, note_rows
from sphinx_onnx.model import sizes
from sphinx_onnx.model.graph import Dim, Graph, Type
from sphinx_onnx.model.sizes import Atom, Size
from sphinx_onnx.wording import formulas, spelling
from sphinx_onnx.wording.phrases import Letter, Phrase, Wording, joined, phrase

_LONGEST_NAME, _LONGEST_FORMULA = 6, 16
_MOST_AXES = 12
_MOST_LINES, _MOST_ENTRIES = 3, 12  # of a legend


class Dimensions:
    """Writes the sizes and types of one figure, and keeps track of the letters that it gives."""

    def __init__(self, graphs: Iterable[Graph]) -> None:
        self._letters: dict[Size, Letter] = {}
        self.type = functools.cache(self._type)
        self._notation = formulas.Notation(self._name, "·", is_terse=True)
        graphs = list(graphs)
        found = {dim for graph in graphs for t in graph.types.values() for dim in t.shape or ()}
        self._taken = {atom.name for dim in found for atom in sizes.atoms_in(dim)}
        for graph in graphs:  # the inputs get the first choice of letters
            for name in graph.inputs:
                self.type(graph.types.get(name))

    def _letter(self, size: Size) -> Letter:
        """Return a size's letter. A new size gets a free one, if possible its own initial."""
        if size not in self._letters:
            words = re.findall(r"[A-Za-z]+", size.atom.name) if size.atom else []
            initials = [word[0].upper() for word in words]
            wishes = (*initials, *string.ascii_uppercase[3:], f"D{len(self._letters)}")
            letter = next((w for w in wishes if w not in self._taken), wishes[-1])
            self._letters[size] = Letter(letter)
            self._taken.add(letter)
        return self._letters[size]

    def _name(self, atom: Atom) -> Wording:
        """Return a symbol's own name if that is short and plain, and else its letter."""
        is_plain = len(atom.name) <= _LONGEST_NAME and atom.name.isidentifier()
        return printable(atom.name) if is_plain else self._letter(sizes.size_of(atom))

    def slot(self, name: str) -> str:
        """Write the name of an operator's input, after "input" if a size has the same name."""
        return f"input {name}" if name in self._taken else shorten(name, 20)

    def size(self, dim: Dim) -> Wording:
        """Write one dimension: a number, a short formula, a letter, or "?" if it is unknown."""
        if dim is None or not sizes.can_be_stated(dim):
            return "?"
        text = self._notation.factor(dim)
        is_long = len(str(text)) > _LONGEST_FORMULA
        return self._letter(dim) if is_long and isinstance(dim, Size) else text

    def _type(self, found: Type | None, with_dtype: bool = True) -> Phrase:
        """Write a type, as in "float32 N × 3 × 224 × 224"."""

        def tensor(of: Type) -> Phrase:
            dtype = of.dtype if with_dtype or of is not found else ""
            if of.shape is None:
                return joined(" ", [dtype, "any rank"])
            dims = [self.size(dim) for dim in of.shape[:_MOST_AXES]]
            if len(of.shape) > _MOST_AXES:
                dims.append("…")
            # A lone number would read as a value.
            shape = phrase("[", dims[0], "]") if len(dims) == 1 else joined(" × ", dims)
            return joined(" ", [dtype, shape or "scalar"])

        return spelling.type_phrase(found, tensor)

    def _meaning(self, size: Size) -> Phrase:
        """Return the name or the formula that a size's letter stands for."""
        if size.atom and not size.atom.args:
            return phrase(shorten(size.atom.name, 32))
        return self._notation.size(size)

    def legend(self, used: set[str]) -> list[str]:
        """Explain the `used` letters, names before formulas, as far as three lines allow."""
        if not used:
            return []
        shown = [size for size, letter in self._letters.items() if letter.text in used]
        used = used.union(*(self._meaning(size).letters for size in shown))
        shown = [size for size, letter in self._letters.items() if letter.text in used]
        shown.sort(key=lambda size: not size.atom or bool(size.atom.args))
        entries = [f"{self._letters[size].text} = {self._meaning(size)}" for size in shown]
        rounding = ["/ rounds up"] if formulas.ROUNDED_UP.text in used else []
        for count in range(min(len(entries), _MOST_ENTRIES), -1, -1):
            rest = shorten(", ".join(self._letters[size].text for size in shown[count:]), 20)
            legend = [*entries[:count], *rounding, *([f"{rest}: other sizes"] if rest else [])]
            if len(note_rows([(Text(entry),) for entry in legend], 0)) <= _MOST_LINES:
                break
        return legend
