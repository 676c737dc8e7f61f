"""What the viewer needs: the inside of each closed box, and the facts of each node."""

import collections
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.drawing.diagram import Diagram
from sphinx_onnx.figure.graph import TracedDiagram
from sphinx_onnx.figure.scenes import Twin
from sphinx_onnx.folding.likeness import Interner
from sphinx_onnx.model import limits
from sphinx_onnx.operators.table import reference
from sphinx_onnx.trees.figure import TreePicture
from sphinx_onnx.wording import spelling

_MOST_LISTED = 64  # inputs or outputs of one node
_VALUE_WIDTH = 300
_NODE_COLUMNS = (
    *("ref", "view", "box", "hasOwnBox", "op", "domain", "name", "reference"),
    *("attributes", "inputs", "outputs"),
)


Picture = TracedDiagram | TreePicture


class _Place(NamedTuple):
    twin: Twin
    view: int = 0
    box: str = ""
    is_own_box: bool = False


class Explorer:
    """View 0 is the figure itself. Others are made breadth first, until the budget is spent."""

    def __init__(self, pictures: Sequence[Picture], write_svg: Callable[[Diagram], str]) -> None:
        self._strings = Interner()
        self._views: list[dict[str, Any]] = [{"opens": {}}]
        self._places: dict[str, _Place] = {}  # by reference; the deepest wins
        waiting = collections.deque((0, picture) for picture in pictures)
        size = 0
        while waiting:
            number, picture = waiting.popleft()
            if isinstance(picture, TracedDiagram):
                self._note_places(picture, number)
            titles = {box.id: box.title for box in picture.diagram.boxes}
            for box, draw_inside in picture.insides.items():
                opens = self._views[number]["opens"]
                opens[box] = None
                if len(self._views) <= limits.MAX_VIEWS and size < limits.MAX_VIEW_BYTES:
                    inside = draw_inside()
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
        for picture in (each for each in pictures if isinstance(each, TracedDiagram)):
            for index in sorted(picture.scene.part.chosen):
                twin = Twin(picture.scene.spelt_out, index)
                self._places.setdefault(twin.ref, _Place(twin))

    def _note_places(self, picture: TracedDiagram, view: int) -> None:
        groups = {box.id for box in picture.diagram.boxes if box.kind == "group"}
        for box, twins in picture.canvas.twins.items():
            for twin in twins:
                for member in twin.scene.part.spelt_out([twin.at]):
                    own = Twin(twin.scene.spelt_out, member)
                    self._places[own.ref] = _Place(own, view, box, box not in groups)

    def json(self) -> str:
        """Nodes and facts are tables, by column. Their texts are positions in `strings`."""
        nodes: dict[str, list[Any]] = {name: [] for name in _NODE_COLUMNS}
        facts = Interner()
        size = 0

        def text(value: str) -> int:
            nonlocal size
            value = shorten(value, 400)
            size += 0 if value in self._strings else len(value)
            return self._strings[value]

        places = sorted(self._places.values(), key=lambda p: (not p.is_own_box, not p.box))
        for twin, view, box, is_own_box in places:
            if size > limits.MAX_DETAIL_BYTES:
                break
            node = twin.node
            row: list[Any] = [twin.ref, view, box, int(is_own_box)]
            row += map(text, (spelling.short_name(node), node.domain, node.name, reference(node)))
            for section in (_attributes, _inputs, _outputs):
                row.append([facts[text(label), text(value)] for label, value in section(twin)])
            size += len(json.dumps(row))
            for column, cell in zip(nodes.values(), row):
                column.append(cell)
        data = {
            "strings": list(self._strings),
            "views": self._views,
            "nodes": nodes,
            "facts": dict(zip(("label", "value"), zip(*facts))),
            "unlisted": len(places) - len(nodes["ref"]),
        }
        # With no "<", nothing in it can end the element that holds it.
        return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")


def _attributes(twin: Twin) -> Iterator[tuple[str, str]]:
    for attribute in twin.node.attributes:
        yield attribute.name, str(spelling.attribute_phrase(attribute, _VALUE_WIDTH))


def _inputs(twin: Twin) -> Iterator[tuple[str, str]]:
    node, flow = twin.node, twin.scene.part.flow
    for slot, producer, name in zip(
        node.slots[:_MOST_LISTED], flow.producers[twin.at], node.inputs
    ):
        text, tensor = spelling.type_text(flow.graph.types.get(name)), flow.stored(producer, name)
        if tensor and spelling.is_small(tensor):
            text += f" = {spelling.tensor_values(tensor)}"
        if name:
            yield f"{slot}: {name}", text
    yield from _rest(node.inputs)


def _outputs(twin: Twin) -> Iterator[tuple[str, str]]:
    for name in filter(None, twin.node.outputs[:_MOST_LISTED]):
        yield name, spelling.type_text(twin.scene.graph.types.get(name))
    yield from _rest(twin.node.outputs)


def _rest(names: Sequence[str]) -> Iterator[tuple[str, str]]:
    if len(names) > _MOST_LISTED:
        yield "…", f"{len(names) - _MOST_LISTED:,} more"
