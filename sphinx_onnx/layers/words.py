"""Numbers in the words of a layer."""

from collections.abc import Iterable

from sphinx_onnx.wording.phrases import Number, Phrase, Wording, joined, phrase


def number(value: int | None) -> Wording:
    return "?" if value is None else Number(f"{value:,}", value)


def arrows(sizes: Iterable[int | None]) -> list[Phrase]:
    listed = list(sizes)
    return [joined(" → ", map(number, listed))] if any(listed) else []


def sides(sizes: Iterable[int | None]) -> Phrase:
    return joined("×", map(number, sizes))


def per_axis(word: str, steps: list[int] | None) -> Phrase:
    """Give a stride or a dilation, unless it is 1. One number stands for all axes."""
    if not steps or set(steps) == {1}:
        return phrase()
    return phrase(f"{word} ", number(steps[0]) if len(set(steps)) == 1 else sides(steps))


def stride(steps: list[int] | None) -> Phrase:
    return per_axis("stride", steps)
