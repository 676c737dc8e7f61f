"""Sizes that are not numbers: polynomials over symbols, in one canonical form.

Equal forms mean equal sizes. A size with no symbol is always a plain number.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal

# named: the file names it. unnamed: an input's size with no name. data: the values decide it.
# lost: we could not follow it.
SymbolKind = Literal["named", "unnamed", "data", "lost"]
Coefficient = int | Fraction
_LONGEST_DIVISION = 32


@dataclass(frozen=True, slots=True, order=True)
class Atom:
    """A symbol, or a function of `args`. A `floor` is of the first divided by the second."""

    key: str
    kind: SymbolKind | Literal["floor", "min", "max"] = field(compare=False)
    name: str = field(default="", compare=False)
    args: tuple[Extent, ...] = field(default=(), compare=False)


Monomial = tuple[Atom, ...]
Term = tuple[Monomial, Coefficient]


class Size:
    """`terms` are sorted, with the constant first. A fraction in them marks an exact division."""

    __slots__ = ("_hash", "terms")

    def __init__(self, terms: tuple[Term, ...]) -> None:
        self.terms = terms
        self._hash = hash(terms)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Size) and self.terms == other.terms)

    def __repr__(self) -> str:
        return "+".join("*".join([str(k), *(a.key for a in atoms)]) for atoms, k in self.terms)

    def __add__(self, other: Size | Coefficient) -> Extent:
        return self if other == 0 else from_terms([*self.terms, *terms_of(other)])

    def __mul__(self, other: Size | Coefficient) -> Extent:
        if other == 1:
            return self
        return from_terms(
            (tuple(sorted(a + b)), j * k) for a, j in self.terms for b, k in terms_of(other)
        )

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Extent:
        return self * -1

    def __sub__(self, other: Extent) -> Extent:
        return self + -other

    def __rsub__(self, other: Extent) -> Extent:
        return -self + other

    def __floordiv__(self, other: Extent) -> Extent:
        return self if other == 1 else floor_of(self, other)

    def __rfloordiv__(self, other: Extent) -> Extent:
        return floor_of(other, self)

    @property
    def atom(self) -> Atom | None:
        """Return the atom that is all of this size, if there is one."""
        (atoms, factor), *others = self.terms
        return atoms[0] if len(atoms) == 1 and factor == 1 and not others else None


Extent = int | Size


def terms_of(value: Size | Coefficient) -> tuple[Term, ...]:
    return value.terms if isinstance(value, Size) else (((), value),)


def _rank(term: Term) -> tuple[int, Monomial]:
    return len(term[0]), term[0]


def from_terms(terms: Iterable[Term]) -> Extent:
    """A lone fraction comes back as it is; only a division that cannot be exact makes one."""
    sums: dict[Monomial, Any] = {}
    for atoms, factor in terms:
        sums[atoms] = sums.get(atoms, 0) + factor
    kept = [(atoms, int(k) if k.denominator == 1 else k) for atoms, k in sums.items() if k]
    if len(kept) == 1 and not kept[0][0]:
        return kept[0][1]
    return Size(tuple(sorted(kept, key=_rank))) if kept else 0


def size_of(atom: Atom) -> Size:
    return Size((((atom,), 1),))


def symbol(kind: SymbolKind, name: str) -> Size:
    return size_of(Atom(f"{kind}:{name!r}", kind, name))


def applied(kind: Literal["floor", "min", "max"], *args: Extent) -> Size:
    return size_of(Atom(f"{kind}{args!r}", kind, args=args))


def atoms_in(value: Extent | None) -> Iterator[Atom]:
    """Yield the atoms at every depth."""
    for atoms, _ in value.terms if isinstance(value, Size) else ():
        for atom in atoms:
            yield atom
            for arg in atom.args:
                yield from atoms_in(arg)


def can_be_stated(value: Extent | None) -> bool:
    """Tell whether a size is a number, or follows from the sizes that the file names."""
    return value is not None and all(a.args or a.kind == "named" for a in atoms_in(value))


def replaced(size: Size, replacement: Callable[[Atom], Extent]) -> Extent:
    products = (math.prod(map(replacement, atoms), start=factor) for atoms, factor in size.terms)
    return from_terms(term for product in products for term in terms_of(product))


def product(values: Iterable[Extent]) -> Extent:
    return math.prod(values, start=1)


def ceil_of(value: Extent, divisor: Extent) -> Extent:
    return value if divisor == 1 else (value + divisor - 1) // divisor


def exact_quotient(value: Extent, divisor: Extent) -> Extent | None:
    """Divide as polynomials; None if something is left over."""
    if divisor == 0:
        return None
    lead_atoms, lead = terms_of(divisor)[-1]
    quotient: Extent = 0
    for _ in range(_LONGEST_DIVISION):
        if value == 0:
            return quotient
        atoms, factor = terms_of(value)[-1]
        left = list(atoms)
        for atom in lead_atoms:
            if atom not in left:
                return None
            left.remove(atom)
        step = from_terms([(tuple(left), Fraction(factor) / lead)])
        quotient, value = quotient + step, value - step * divisor
    return None


def floor_of(value: Extent, divisor: Extent = 1) -> Extent:
    """Return floor(value / divisor), with no floor directly in a floor."""
    if isinstance(divisor, Size):
        quotient = exact_quotient(value, divisor)
        return applied("floor", value, divisor) if quotient is None else floor_of(quotient)
    if not isinstance(value, Size):
        return value // divisor
    scale = math.lcm(*(factor.denominator for _, factor in value.terms))
    scale = -scale if divisor < 0 else scale
    divisor *= scale
    outside, inside = [], []
    for atoms, factor in value.terms:
        # The smallest remainder, so that -H and H stay recognisable.
        times = (factor * scale + ((divisor - 1) // 2 if atoms else 0)) // divisor
        outside.append((atoms, times))
        inside.append((atoms, int(factor * scale - times * divisor)))
    return from_terms(outside) + _floor_of_remainder(from_terms(inside), divisor)


def _floor_of_remainder(rest: Extent, divisor: int) -> Extent:
    if not isinstance(rest, Size):
        return 0
    if rest.terms[-1][1] < 0:
        return -floor_of(divisor - 1 - rest, divisor)
    shared = math.gcd(divisor, *(int(factor) for atoms, factor in rest.terms if atoms))
    if shared > 1:
        return floor_of(from_terms((a, k // shared) for a, k in rest.terms), divisor // shared)
    for atoms, factor in rest.terms:
        if factor == 1 and len(atoms) == 1 and atoms[0].kind == "floor":
            inner, by = atoms[0].args
            if isinstance(by, int):
                return floor_of(inner + (rest - size_of(atoms[0])) * by, by * divisor)
    return applied("floor", rest, divisor)
