"""What the viewer needs: the inside of each closed box, and where each node is drawn."""

import collections
import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from sphinx_onnx.drawing.diagram import Box, Diagram
from sphinx_onnx.figure import terminals
from sphinx_onnx.figure.graph import TracedDiagram
from sphinx_onnx.figure.register import Register
from sphinx_onnx.model import limits

if TYPE_CHECKING:
    from sphinx_onnx.trees.figure import TreePicture

Picture: TypeAlias = "TracedDiagram | TreePicture"


class _Place(NamedTuple):
    """The innermost box that holds a node. `round` counts through all the repeats around it."""

    view: int = -1
    box: int = -1
    round: int = 0


class Explorer:
    """View 0 is the figure itself. Others are made breadth first, until the budget is spent."""

    def __init__(
        self, figure: Diagram, pictures: Sequence[Picture], write_svg: Callable[[Diagram], str]
    ) -> None:
        self._register = Register()
        self._places: dict[str, _Place] = {}  # by reference
        self._views = [self._view(figure, pictures)]
        waiting = collections.deque((0, figure, picture) for picture in pictures)
        size = 0
        while waiting:
            number, diagram, picture = waiting.popleft()
            positions = {box.id: position for position, box in enumerate(diagram.boxes)}
            if isinstance(picture, TracedDiagram):
                self._note_places(picture, number, positions)
            for box, draw_inside in picture.insides.items():
                if len(self._views) <= limits.MAX_VIEWS and size < limits.MAX_VIEW_BYTES:
                    inside = draw_inside()
                    svg = write_svg(inside.diagram)
                    size += len(svg) * (svg not in self._register.strings)
                    waiting.append((len(self._views), inside.diagram, inside))
                    origin = {"parent": number, "box": positions[box]}
                    origin["svg"] = self._register.strings[svg]
                    self._views.append(self._view(inside.diagram, [inside]) | origin)
        for picture in pictures:
            if isinstance(picture, TracedDiagram):
                self._register.add(picture.scene)

    def _view(self, diagram: Diagram, pictures: Sequence[Picture]) -> dict[str, Any]:
        text, first = self._register.text, pictures[0]
        positions = {box.id: position for position, box in enumerate(diagram.boxes)}

        def row(box: Box) -> list[Any]:
            parent = positions.get(box.parent or "", -1)
            facts = [box.id, box.kind, text(box.title), text(box.words), parent, box.repeat]
            facts += text(box.real_title), len(box.note)
            if not (box.values and isinstance(first, TracedDiagram)):
                return facts
            rounds = terminals.by_round(box, first.plan.view, first.canvas.dims)
            return [*facts, [[text(title), *map(text, names)] for title, names in rounds]]

        branch = {} if isinstance(first, TracedDiagram) else {"branch": first.path}
        return {"boxes": list(map(row, diagram.boxes)), **branch}

    def _note_places(self, picture: TracedDiagram, view: int, positions: dict[str, int]) -> None:
        numbers = picture.plan.view.numbers
        for box, twins in picture.canvas.twins.items():
            rounds = picture.canvas.rounds.get(box, len(twins))
            for position, twin in enumerate(twins):
                number = numbers[position % rounds] if numbers else position % rounds
                self._places |= dict.fromkeys(twin.refs, _Place(view, positions[box], number))

    def json(self) -> str:
        register = self._register
        places = [self._places.get(ref, _Place()) for ref in register.refs]
        data: dict[str, Any] = register.tables() | {
            "views": self._views,
            "strings": list(register.strings),
        }
        data["nodes"] |= {
            name: [place[k] for place in places] for k, name in enumerate(_Place._fields)
        }
        # With no "<", nothing in it can end the element that holds it.
        return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
