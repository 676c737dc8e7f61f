"""Tags: a side input that many boxes read is marked on them with a letter, and not wired."""

import collections
import re
from collections.abc import Callable, Collection, Mapping, Sequence

from sphinx_onnx.diagram.diagram import Box, Diagram, Edge
from sphinx_onnx.figure.canvas import Canvas
from sphinx_onnx.model.graph import Shape
from sphinx_onnx.model.walks import reach
from sphinx_onnx.scene.views import View

_MOST_TAGS = 4
_LETTERS = "abcdefghkmnpqrstuvwyz"  # none that looks like a digit, or like a sign in a circle
_MOST_WORK = 0.25  # the share of all MACs that may lead to a side input


def sources(diagram: Diagram, canvas: Canvas, view: View) -> list[str]:
    """Return the boxes whose edges become tags, as the `tags` option asks."""
    scene, authored = view.scene, view.scene.part.authored
    own = {box: [t.at for t in twins if t.scene is scene] for box, twins in canvas.twins.items()}
    if scene.options.tags != "auto":
        return [
            box.id
            for box in diagram.boxes
            if authored.tagged.intersection(scene.part.spelt_out(own.get(box.id, ())))
            or (box.kind == "input" and authored.tagged_inputs.intersection(box.values))
        ]
    if not scene.units or scene.marks or scene.options.direction:
        return []
    macs = scene.counts.macs
    work = {box: sum([macs[node].rough for node in nodes]) for box, nodes in own.items()}
    types, resolutions = scene.graph.types, scene.hierarchy.wiring.resolutions

    plan = view.floor_plan
    spots = plan.spots() if plan and plan.side else {}
    banded = {
        box for box, nodes in own.items() if nodes and spots.get(nodes[0]) != (plan and plan.side)
    }
    first = min(banded, key=lambda box: spots[own[box][0]], default="")
    leading = reach([first], lambda box: (e.source for e in diagram.edges if e.target == box))
    # Beside bands, whatever does not lead to the first of them is a side input.
    aside = {box.id for box in diagram.boxes} - banded - leading if spots else set()

    def shape(name: str) -> Shape | None:
        return types[name].shape if name in types else None

    def is_stream(edge: Edge) -> bool:
        """Tell whether it brings a feature map, or what its reader passes on."""
        if edge.source in aside:
            return False
        names = {name for (_, name), _, _ in edge.passages()}
        last = max(own.get(edge.target, ()), key=scene.part.flow.position.__getitem__, default=None)
        made = scene.graph.nodes[last].outputs[:1] if last is not None else ()
        is_map = any(resolutions[name].axes for name in names if name in resolutions)
        return is_map or not {*map(shape, names)}.isdisjoint(map(shape, made))

    return _side_inputs(diagram, work, is_stream, 2 if view.floor_plan else 3)


def letters(diagram: Diagram, canvas: Canvas) -> dict[int | str, str]:
    """Return the letter of each tagged box, under each of its nodes or the names of its inputs."""
    found: dict[int | str, str] = {}
    tagged = {edge.source: edge.tag for edge in diagram.edges if edge.tag}
    for box in (box for box in diagram.boxes if box.id in tagged):
        nodes = (twin.at for twin in canvas.twins.get(box.id, ()))
        found |= dict.fromkeys((*box.values, *nodes), tagged[box.id])
    return found


def _side_inputs(
    diagram: Diagram,
    work: Mapping[str, int],
    is_stream: Callable[[Edge], bool],
    fewest_readers: int,
) -> list[str]:
    """Return the side inputs, the most read first. `work` has each box's MACs.

    Little work leads to a side input, it is the stream of few readers, and what follows it joins
    a stream from elsewhere. So neither the main path nor a skip is one.
    """
    before: dict[str, list[str]] = collections.defaultdict(list)
    after: dict[str, list[str]] = collections.defaultdict(list)
    for edge in filter(_is_wire, diagram.edges):
        before[edge.target].append(edge.source)
        after[edge.source].append(edge.target)
    kinds = {box.id: box.kind for box in diagram.boxes}
    chosen: list[str] = []
    for source in sorted(after, key=lambda box: -len(after[box])):
        readers = after[source]
        ends = {kinds[box] for box in (source, *readers)}
        if len(readers) < fewest_readers or not ends.isdisjoint(("frame", "output")):
            continue
        leading, following = reach([source], before.__getitem__), reach([source], after.__getitem__)
        is_minor = sum(work.get(b, 0) for b in leading) <= _MOST_WORK * sum(work.values())
        keeps_wires = all(
            before[r] == [source] or set(before[r]) - {source, *chosen} for r in readers
        )
        own = {*following, *leading, *chosen}
        joining = (e for e in diagram.edges if e.target in following and e.source not in own)
        if is_minor and keeps_wires and any(map(is_stream, joining)):
            streams = sum(is_stream(edge) for edge in diagram.edges if edge.source == source)
            chosen += [source] * (2 * streams < len(readers))
    return chosen[:_MOST_TAGS]


def tag(diagram: Diagram, sources: Sequence[str]) -> None:
    """Turn the edges from these boxes into tags, and show each letter after its source."""
    boxes, taken = {box.id: box for box in diagram.boxes}, set[str]()
    for source in sources[: len(_LETTERS)]:
        edges = [e for e in diagram.edges if e.source == source and _is_wire(e)]
        if edges := [edge for edge in edges if boxes[edge.target].kind != "output"]:
            taken.add(letter := _letter(_origin(diagram, boxes, source).title, taken))
            for edge in edges:
                edge.tag = letter
            diagram.boxes.append(
                Box(f"{source}t", "tag", letter, [], boxes[source].parent, sign=letter)
            )
            diagram.edges.append(Edge(source, f"{source}t", "pointer"))


def _is_wire(edge: Edge) -> bool:
    return edge.drawn and edge.kind != "carry"


def _origin(diagram: Diagram, boxes: Mapping[str, Box], box: str) -> Box:
    """Return the first input that a box is made from, or else the box itself."""
    leading = reach([box], lambda b: (edge.source for edge in diagram.edges if edge.target == b))
    return next((b for b in diagram.boxes if b.kind == "input" and b.id in leading), boxes[box])


def _letter(name: str, taken: Collection[str]) -> str:
    """Return the first free initial of a name's words, from the last, or else another letter."""
    initials: list[str] = [word[0] for word in re.findall("[a-z]+", name.lower())[::-1]]
    return next(
        letter
        for letter in (*initials, *name.lower(), *_LETTERS)
        if letter in _LETTERS and letter not in taken
    )
