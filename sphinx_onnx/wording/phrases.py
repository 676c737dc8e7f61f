"""Text that still knows its numbers and size names, so that it never has to be parsed."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(slots=True, unsafe_hash=True)  # it never changes, but a frozen class is slow to make
class Number:
    text: str
    value: float


@dataclass(frozen=True, slots=True)
class Letter:
    """A short name for a size, which a legend must explain."""

    text: str


Piece = str | Number | Letter


@dataclass(slots=True, unsafe_hash=True)  # likewise
class Phrase:
    pieces: tuple[Piece, ...] = ()

    def __str__(self) -> str:
        return "".join([piece if isinstance(piece, str) else piece.text for piece in self.pieces])

    def __bool__(self) -> bool:
        return bool(self.pieces)

    @property
    def letters(self) -> set[str]:
        return {piece.text for piece in self.pieces if isinstance(piece, Letter)}


Wording = Piece | Phrase


def phrase(*parts: Wording) -> Phrase:
    pieces: list[Piece] = []
    for part in parts:
        if isinstance(part, Phrase):
            pieces += part.pieces
        elif part:
            pieces.append(part)
    return Phrase(tuple(pieces))


def joined(separator: str, parts: Iterable[Wording]) -> Phrase:
    """Join the parts that are not empty."""
    pieces: list[Piece] = []
    for part in parts:
        if own := part.pieces if isinstance(part, Phrase) else part and (part,):
            pieces += (separator, *own) if pieces and separator else own
    return Phrase(tuple(pieces))


def whole(value: int) -> Number:
    return Number(str(value), value)


def merge(phrases: Sequence[Phrase], unlike: str = "varies", rising: bool = False) -> Phrase:
    """Return one phrase that is true of all.

    Numbers that differ become a range, which runs as they do unless it must be `rising`.
    """
    distinct = list(dict.fromkeys(phrases))
    if len(distinct) == 1:
        return distinct[0]
    merged: list[Piece] = []
    for column in itertools.zip_longest(*(each.pieces for each in distinct)):
        numbers = [piece for piece in column if isinstance(piece, Number)]
        if len(set(column)) == 1:
            merged.append(column[0])
        elif len(numbers) == len(column):
            falls = not rising and numbers[0].value > numbers[-1].value
            numbers.sort(key=lambda number: number.value, reverse=falls)
            merged += (numbers[0], "…", numbers[-1])
        else:
            while merged and not (isinstance(merged[-1], str) and merged[-1].endswith(" ")):
                merged.pop()  # or half a word would stay
            return phrase(*merged, "varies" if merged else unlike)
    return Phrase(tuple(merged))


def merge_lists(lists: Sequence[Sequence[Phrase]], rising: bool = False) -> list[Phrase]:
    if len({len(phrases) for phrases in lists}) > 1:
        return [each for each in lists[0] if all(each in phrases for phrases in lists)]
    return [merge(phrases, rising=rising) for phrases in zip(*lists)]
