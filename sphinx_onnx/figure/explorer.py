"""What the viewer needs: the inside of each closed box, and the facts of each node."""

import collections
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.drawing.diagram import Diagram
from sphinx_onnx.figure.graph import TracedDiagram
from sphinx_onnx.figure.scenes import Twin
from sphinx_onnx.folding.likeness import Interner
from sphinx_onnx.model import limits
from sphinx_onnx.wording import spelling

_MOST_LISTED = 64  # inputs or outputs of one node
_VALUE_WIDTH = 300


class Explorer:
    """View 0 is the figure itself. Others are made breadth first, until the budget is spent."""

    def __init__(
        self, pictures: Sequence[TracedDiagram], write_svg: Callable[[Diagram], str]
    ) -> None:
        self._strings = Interner()
        self._views: list[dict[str, Any]] = [{"opens": {}}]
        self._places: dict[str, tuple[Twin, int, str, bool]] = {}  # by reference; the deepest wins
        waiting = collections.deque((0, picture) for picture in pictures)
        size = 0
        while waiting:
            number, picture = waiting.popleft()
            self._note_places(picture, number)
            titles = {box.id: box.title for box in picture.diagram.boxes}
            for box, view in picture.canvas.closed.items():
                opens = self._views[number]["opens"]
                opens[box] = None
                if len(self._views) <= limits.MAX_VIEWS and size < limits.MAX_VIEW_BYTES:
                    inside = picture.maker.inside(view)
                    svg = write_svg(inside.diagram)
                    size += len(svg) * (svg not in self._strings)
                    opens[box] = len(self._views)
                    waiting.append((len(self._views), inside))
                    self._views.append(
                        {
                            "opens": {},
                            "svg": self._strings[svg],
                            "title": titles[box],
                            "parent": number,
                            "box": box,
                        }
                    )
        for picture in pictures:
            for index in sorted(picture.scene.part.chosen):
                twin = Twin(picture.scene, index)
                self._places.setdefault(twin.ref, (twin, 0, "", False))

    def _note_places(self, picture: TracedDiagram, view: int) -> None:
        groups = {box.id for box in picture.diagram.boxes if box.kind == "group"}
        for box, twins in picture.canvas.twins.items():
            for twin in twins:
                self._places[twin.ref] = twin, view, box, box not in groups

    def json(self) -> str:
        """Texts are positions in `strings`. Nodes that have a box of their own come first."""
        nodes = []
        size = 0
        for twin, view, box, is_own in sorted(
            self._places.values(), key=lambda p: (not p[3], not p[2])
        ):
            if size > limits.MAX_DETAIL_BYTES:
                break
            node, known = twin.node, len(self._strings)
            texts = [[shorten(text, 400) for text in row] for row in _facts(twin)]
            heading = [
                shorten(text, 400) for text in (node.op, node.domain, node.name, node.function)
            ]
            facts = [[self._strings[text] for text in row] for row in (heading, *texts)]
            nodes.append([twin.ref, view, box, int(is_own), *facts])
            fresh = {t for row in (heading, *texts) for t in row if self._strings[t] >= known}
            size += len(json.dumps(nodes[-1])) + sum(map(len, fresh))
        data = {"strings": list(self._strings), "views": self._views, "nodes": nodes}
        return json.dumps(
            data | {"unlisted": len(self._places) - len(nodes)}, separators=(",", ":")
        )


def _facts(twin: Twin) -> Iterator[tuple[str, str, str]]:
    """Yield the rows of a node's details: section, label and value."""
    node, flow = twin.node, twin.scene.part.flow
    types = flow.graph.types
    for attribute in node.attributes:
        yield "Attributes", attribute.name, str(spelling.attribute_phrase(attribute, _VALUE_WIDTH))
    for slot, producer, name in zip(
        node.slots[:_MOST_LISTED], flow.producers[twin.at], node.inputs
    ):
        tensor = flow.stored(producer, name)
        values = (
            f" = {spelling.tensor_values(tensor)}" if tensor and spelling.is_small(tensor) else ""
        )
        if name:
            yield "Inputs", f"{slot}: {name}", spelling.type_text(types.get(name)) + values
    for name in filter(None, node.outputs[:_MOST_LISTED]):
        yield "Outputs", name, spelling.type_text(types.get(name))
    for section, names in (("Inputs", node.inputs), ("Outputs", node.outputs)):
        if len(names) > _MOST_LISTED:
            yield section, "…", f"{len(names) - _MOST_LISTED:,} more"
