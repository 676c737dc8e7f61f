"""Sizes as people write them: `past + seq`, `ceil(height/32)`, `(length - 80)//320`."""

from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.model import sizes
from sphinx_onnx.model.sizes import Atom, Coefficient, Extent, Monomial, Size
from sphinx_onnx.wording.phrases import Letter, Number, Phrase, Wording, joined, phrase

# In a figure, "H/32" stands for ceil(H/32). This piece tells the legend to say so.
ROUNDED_UP = Letter("/")
_POWERS = {2: "²", 3: "³"}


def _own_name(atom: Atom) -> Wording:
    return shorten(atom.name, 60)


class Notation(NamedTuple):
    name: Callable[[Atom], Wording] = _own_name
    times: str = "*"
    is_terse: bool = False  # 2S and H/32
    has_commas: bool = False  # 1,024, and S² for S × S

    def size(self, value: Extent) -> Phrase:
        if isinstance(value, int) and value >= 0:
            return Phrase((self._number(value),))
        terms = sizes.terms_of(value)
        if len(terms) == 2 and (joined_up := self._shifted(*terms)):
            return joined_up
        ordered = terms if self.has_commas else sorted(terms, key=lambda t: (t[1] < 0, not t[0]))
        parts: list[Wording] = []
        for atoms, factor in ordered:
            sign = " - " if factor < 0 else " + "
            parts += (sign if parts else sign.strip(" +"), self._term(atoms, max(factor, -factor)))
        return phrase(*parts)

    def factor(self, value: Extent) -> Phrase:
        """Write a size so that it can stand in a product."""
        text, terms = self.size(value), sizes.terms_of(value)
        is_sum = len(terms) > 1 and not (len(terms) == 2 and self._shifted(*terms))
        return phrase("(", text, ")") if is_sum else text

    def _shifted(self, constant: sizes.Term, term: sizes.Term) -> Phrase | None:
        """`(L + 240)//320 - 1` reads better as `(L - 80)//320`."""
        atoms, factor = term
        if constant[0] or factor != 1 or len(atoms) != 1 or atoms[0].kind != "floor":
            return None
        inner, by = atoms[0].args
        if isinstance(by, Size) or constant[1] >= 0 or _rounded_up(atoms[0]) is not None:
            return None
        return phrase(self.factor(inner + by * int(constant[1])), "//", self._number(by))

    def _number(self, value: int) -> Number:
        return Number(f"{value:,}" if self.has_commas else str(value), value)

    def _term(self, atoms: Monomial, factor: Coefficient) -> Phrase:
        top, bottom = Fraction(factor).as_integer_ratio()
        is_alone = len(atoms) == 1 and factor == 1
        factors: list[Wording] = []
        for atom in dict.fromkeys(atoms):
            text, power = self._atom(atom, is_alone), atoms.count(atom)
            is_raised = power in _POWERS and (self.has_commas or self.is_terse)
            factors += [phrase(text, _POWERS[power])] if is_raised else [text] * power
        body = joined(self.times, factors)
        if top != 1 or not atoms:
            gap = "" if self.is_terse or not atoms else self.times
            body = phrase(self._number(top), gap, body)
        return body if bottom == 1 else phrase(body, "/", self._number(bottom))

    def _atom(self, atom: Atom, is_alone: bool) -> Wording:
        if not atom.args:
            return self.name(atom)
        if atom.kind != "floor":
            args = sorted(atom.args, key=lambda arg: isinstance(arg, int))
            return phrase(f"{atom.kind}(", joined(", ", map(self.size, args)), ")")
        inner, by = atom.args
        divisor = self.size(by)
        if isinstance(by, Size) and not (by.atom and not by.atom.args):
            divisor = phrase("(", divisor, ")")
        if (whole := _rounded_up(atom)) is None:
            text = phrase(self.factor(inner), "//", divisor)
        elif self.is_terse:
            text = phrase(self.factor(whole), ROUNDED_UP, divisor)
        else:
            return phrase("ceil(", self.factor(whole), "/", divisor, ")")
        return text if is_alone else phrase("(", text, ")")


def _rounded_up(atom: Atom) -> Extent | None:
    """Return x if a floor is `ceil(x / divisor)` for an x with no constant."""
    inner, by = atom.args
    atoms, constant = sizes.terms_of(inner)[0]
    return inner - int(constant) if not atoms and constant == by - 1 else None


PLAIN = Notation()
COUNT = Notation(times=" × ", has_commas=True)
