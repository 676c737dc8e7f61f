"""What must be true of the symbols if the nodes seen so far can run."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from sphinx_onnx.model import sizes
from sphinx_onnx.model.sizes import Atom, Extent, Size

_DEEPEST_PROOF = 3
_MOST_ATOMS = 16  # nobody reads a longer size, and work on it would grow without bound
_LEAST_KNOWN_FIRST = ("lost", "data", "max", "min", "unnamed")


class Unknown(Exception):
    """A rule lacks what it needs, or its node is malformed."""


class Mismatch(Unknown):
    """The node cannot run on these sizes."""


def _weight(value: Extent) -> tuple[bool, int]:
    return not sizes.can_be_stated(value), sum(1 for _ in sizes.atoms_in(value))


@dataclass
class Knowledge:
    """The sizes of inputs are taken to be at least 1."""

    made: list[Size] = field(default_factory=list)  # the fresh symbols, shared with copies
    seen: set[Size] = field(default_factory=set)  # of tensors; shared too
    _least: dict[Atom, int] = field(default_factory=dict)
    _equals: dict[Atom, Extent] = field(default_factory=dict)
    _stand_ins: dict[object, Size] = field(default_factory=dict)
    _resolved: dict[Size, Extent] = field(default_factory=dict)
    lessons: int = 0  # rises whenever it learns a bound or an equality

    def copy(self) -> Knowledge:
        """What a branch or a loop's body shows need not hold outside it."""
        return Knowledge(
            self.made, self.seen, dict(self._least), dict(self._equals), self._stand_ins
        )

    @property
    def has_equalities(self) -> bool:
        return bool(self._equals)

    def fresh(self, kind: Literal["data", "lost"] = "lost") -> Size:
        self.made.append(sizes.symbol(kind, str(len(self.made))))
        return self.made[-1]

    def _stand_in(self, key: object, *parts: Extent) -> Size:
        if key not in self._stand_ins:
            kinds = {atom.kind for part in parts for atom in sizes.atoms_in(part)}
            self._stand_ins[key] = self.fresh("data" if "data" in kinds else "lost")
        return self._stand_ins[key]

    def tamed(self, size: Size) -> Size:
        """Put a symbol in place of a size that has grown too long."""
        atom = size.atom
        is_short = (atom and not atom.args) or _weight(size)[1] <= _MOST_ATOMS
        return size if is_short else self._stand_in(size, size)

    def resolve(self, value: Extent) -> Extent:
        """Restate a size with all the equalities that are known by now."""
        if not (self._equals and isinstance(value, Size)):
            return value
        if value not in self._resolved:
            is_touched = any(atom in self._equals for atom in sizes.atoms_in(value))
            found = sizes.replaced(value, self._resolve_atom) if is_touched else value
            self._resolved[value] = self.tamed(found) if isinstance(found, Size) else int(found)
        return self._resolved[value]

    def _resolve_atom(self, atom: Atom) -> Extent:
        if atom in self._equals:
            target = self._equals[atom]
            while isinstance(target, Size) and target.atom and target.atom in self._equals:
                target = self._equals[target.atom]  # a chain can be as long as the model
            self._equals[atom] = target
            return self.resolve(target)
        return self.rebuilt(atom, [self.resolve(arg) for arg in atom.args])

    def rebuilt(self, atom: Atom, args: list[Extent]) -> Extent:
        if not args or (atom.kind == "floor" and args[1] == 0):
            return sizes.size_of(atom)
        if atom.kind == "floor":
            return sizes.floor_of(*args)
        return self.min(*args) if atom.kind == "min" else self.max(*args)

    def _range(self, atom: Atom) -> tuple[Any, Any]:
        least = self._least.get(atom, -math.inf)
        if not atom.args:
            return max(least, int(atom.kind in ("named", "unnamed"))), math.inf
        (low, high), (other_low, other_high) = map(self._interval, atom.args)
        if atom.kind == "min":
            low, high = min(low, other_low), min(high, other_high)
        elif atom.kind == "max":
            low, high = max(low, other_low), max(high, other_high)
        elif isinstance(by := atom.args[1], int):
            low, high = (end if math.isinf(end) else end // by for end in (low, high))
        else:
            low, high = 0 if min(low, other_low) >= 0 else -math.inf, math.inf
        return max(least, low), high

    def _interval(self, value: Extent) -> tuple[Any, Any]:
        lowest: Any = 0
        highest: Any = 0
        for atoms, factor in sizes.terms_of(value):
            lows, highs = zip(*map(self._range, atoms)) if atoms else ((), ())
            if len(atoms) > 1 and min(lows) < 0:
                return -math.inf, math.inf
            low, high = math.prod(lows), 0 if 0 in highs else math.prod(highs)
            low, high = (low, high) if factor > 0 else (high, low)
            lowest, highest = lowest + factor * low, highest + factor * high
        return lowest, highest

    def at_least(self, value: Extent, bound: Extent, depth: int = _DEEPEST_PROOF) -> bool:
        """Tell whether `value >= bound` can be shown."""
        gap = value - bound
        if not isinstance(gap, Size):
            return gap >= 0
        if self._interval(gap)[0] >= 0:
            return True
        for atoms, factor in gap.terms if depth else ():
            if len(atoms) == 1 and atoms[0].args:
                return self._holds_for_cases(gap, atoms[0], factor, depth - 1)
        return False

    def _holds_for_cases(
        self, gap: Size, atom: Atom, factor: sizes.Coefficient, depth: int
    ) -> bool:
        rest = gap - sizes.size_of(atom) * factor
        if atom.kind == "floor":
            inner, by = atom.args
            if isinstance(by, Size):
                return False
            nearest = inner - (by - 1) if factor > 0 else inner
            return self.at_least(rest * by + _times(nearest, factor), 0, depth)
        cases = (self.at_least(rest + _times(arg, factor), 0, depth) for arg in atom.args)
        return all(cases) if (atom.kind == "min") == (factor > 0) else any(cases)

    def min(self, first: Extent, second: Extent) -> Extent:
        if self.at_least(second, first):
            return first
        if self.at_least(first, second):
            return second
        return sizes.applied("min", *sorted((first, second), key=repr))

    def max(self, first: Extent, second: Extent) -> Extent:
        if self.at_least(first, second):
            return first
        if self.at_least(second, first):
            return second
        return sizes.applied("max", *sorted((first, second), key=repr))

    def note_size(self, size: Size) -> None:
        """Learn from a tensor's size, which cannot be negative."""
        if len(size.terms) == 2:
            (constant, shift), (atoms, factor) = size.terms
            if not constant and shift < 0 < factor and len(atoms) == 1:
                least = max(self._least.get(atoms[0], 0), -(shift // factor))
                self.lessons += least != self._least.get(atoms[0])
                self._least[atoms[0]] = least

    def equal(self, first: Extent, second: Extent) -> Extent:
        """Learn that two sizes are one, and return its plainer form."""
        if first == second:
            return first
        pair = self.resolve(first), self.resolve(second)
        if not isinstance(gap := pair[0] - pair[1], Size):
            if gap:
                raise Mismatch
            return pair[0]
        for kind in _LEAST_KNOWN_FIRST:
            for size, other in (pair[::-1], pair):
                atom = size.atom if isinstance(size, Size) else None
                if atom and atom.kind == kind and atom not in sizes.atoms_in(other):
                    self._equals[atom] = other
                    self._resolved = {}
                    self.lessons += 1
                    return other
        return min(pair, key=_weight)

    def is_never_one(self, value: Extent) -> bool:
        if not isinstance(value, Size):
            return value != 1
        factors = [factor for _, factor in value.terms]
        if all(isinstance(k, int) for k in factors) and math.gcd(*map(int, factors)) > 1:
            return True
        # A cache's length may be 0, so the symbols' own least sizes must not count here.
        constant = value.terms[0][1] if not value.terms[0][0] else 0
        return constant > 1 and self.at_least(value - int(constant), 0)

    def broadcast(self, first: Extent, second: Extent) -> Extent:
        if first == second or second == 1:
            return first
        if first == 1:
            return second
        fixed = [size for size in (first, second) if self.is_never_one(size)]
        if len(fixed) == 2 or _is_capped(first, second) or _is_capped(second, first):
            return self.equal(first, second)
        if fixed:
            return fixed[0]
        larger = self.max(first, second)
        if all(self.at_least(size, 1) for size in (first, second)):
            return larger
        smaller = {first: second, second: first}.get(larger)
        if smaller is not None and not self._may_be_empty(smaller, larger):
            return larger
        return self._stand_in(frozenset((first, second)), first, second)

    def _may_be_empty(self, smaller: Extent, larger: Extent) -> bool:
        """An empty axis beats one of size 1. Tell whether that is more than a remote case."""
        atom = larger.atom if isinstance(larger, Size) else None
        if atom is None or atom.args:
            return True
        trial = self.copy()
        trial._equals[atom] = 1
        kinds = {each.kind for each in sizes.atoms_in(smaller)}
        return "data" in kinds or trial.resolve(smaller) == 0


def _times(value: Extent, factor: sizes.Coefficient) -> Extent:
    return sizes.from_terms((atoms, k * factor) for atoms, k in sizes.terms_of(value))


def _is_capped(size: Extent, whole: Extent) -> bool:
    """Tell whether a size is `min(whole, n)` with n above 1: it is 1 only if `whole` is."""
    atom = size.atom if isinstance(size, Size) else None
    if atom is None or atom.kind != "min" or whole not in atom.args:
        return False
    return any(isinstance(arg, int) and arg > 1 for arg in atom.args)
