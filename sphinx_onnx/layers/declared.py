"""A custom operator keeps its name in the layer that it was declared to be."""

from collections.abc import Iterable, Iterator

from sphinx_onnx.layers.net import Step
from sphinx_onnx.wording.phrases import Phrase, phrase
from sphinx_onnx.wording.spelling import operator_name

_MOST_NAMES = 3


def _names(steps: Iterable[Step]) -> Iterator[str]:
    for step in steps:
        if step.layer:
            yield from _names(step.layer.parts)
        elif step.node.declared:
            yield operator_name(step.node)


def declared_names(steps: Iterable[Step]) -> list[Phrase]:
    return [phrase(name) for name in list(dict.fromkeys(_names(steps)))[:_MOST_NAMES]]
