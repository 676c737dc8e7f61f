"""A diagram in words, for those who cannot see it."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.diagram.diagram import Box, Diagram
from sphinx_onnx.figure import architecture
from sphinx_onnx.figure.canvas import Canvas
from sphinx_onnx.scene.views import View
from sphinx_onnx.wording import spelling

_MOST_STEPS, _MOST_IN_BAND, _MOST_ENDS = 12, 3, 4


def describe(diagram: Diagram, canvas: Canvas, view: View) -> str:
    """Return the subject, inputs, steps, tags and outputs of a diagram with no insets.

    The steps of an arranged one are told by tower, or by pass and band.
    """
    name = shorten(view.scene.graph.name, 60)
    subject = f"ONNX graph {name}".strip() if view.is_root else "Part of an ONNX graph"
    nodes = view.scene.part.chosen if view.is_root else view.block.nodes
    # The inputs and outputs of an inside have other names in each round.
    is_one = view.is_root or len(view.nodes_by_round) == 1
    inputs, outputs = (
        _titles([box for box in diagram.boxes if box.kind == kind and is_one], _MOST_ENDS)
        for kind in ("input", "output")
    )
    stops = architecture.stops(diagram, canvas, view.floor_plan)
    steps = _stages(stops) if stops else [("Steps", _steps(diagram.boxes, _MOST_STEPS))]
    tags = "; ".join(_tags(diagram))
    sentences = ("Inputs", inputs), *steps, ("Tags", tags), ("Outputs", outputs)
    said = (f"{topic}: {text}." for topic, text in sentences if text)
    return " ".join([f"{subject}, {spelling.counted(len(nodes), 'node')}.", *said])


def describe_insets(diagram: Diagram) -> str:
    """Return a sentence for each inset of a diagram, each after a space."""
    said = ""
    for frame in (box for box in diagram.boxes if box.inset and not box.parent):
        own = [box for box in diagram.boxes if box.inset == frame.inset]
        said += f" Inset {frame.inset}, {_title(frame)}: {_steps(own, _MOST_STEPS)}."
    return said


def _title(box: Box) -> str:
    return " ".join(box.title.split())


def _titles(boxes: Sequence[Box], most: int) -> str:
    rest = f" and {len(boxes) - most} more" if boxes[most:] else ""
    return ", ".join(map(_title, boxes[:most])) + rest


def _steps(boxes: Iterable[Box], most: int) -> str:
    return _titles([box for box in boxes if box.kind in ("op", "group") or box.repeat > 1], most)


def _stages(stops: Sequence[architecture.Stop]) -> Iterator[tuple[str, str]]:
    """Yield each pass or tower, with its steps."""
    for stage, run in itertools.groupby(stops, lambda stop: stop.stage):
        told = (
            f"{stop.band}: {_steps(stop.boxes, _MOST_IN_BAND)}"
            if stop.band
            else _steps(stop.boxes, _MOST_STEPS)
            for stop in run
        )
        yield stage.capitalize(), "; ".join(told)


def _tags(diagram: Diagram) -> Iterator[str]:
    boxes = {box.id: box for box in diagram.boxes}
    tagged = [(edge.tag, edge.source) for edge in diagram.edges if edge.tag]
    for tag, source in dict.fromkeys(tagged):
        readers = spelling.counted(tagged.count((tag, source)), "step")
        yield f"{tag} from {_title(boxes[source])} to {readers}"
