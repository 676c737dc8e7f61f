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


def stride(steps: list[int] | None) -> Phrase:
    if not steps or set(steps) == {1}:
        return phrase()
    return phrase("stride ", number(steps[0]) if len(set(steps)) == 1 else sides(steps))
