"""Lay out each frame, innermost first. To the frame around it, it is one box with ports."""

import collections
from collections.abc import Hashable

from sphinx_onnx.diagram.diagram import FRAME_MARGIN, LEADER, Box, text_size
from sphinx_onnx.layout.column import ordering, ports, x_positions, y_positions
from sphinx_onnx.layout.column.graph import ColumnGraph
from sphinx_onnx.layout.column.ranks import Line, Ranking, Sink, Slot
from sphinx_onnx.layout.column.routing import FrameLayout, Router
from sphinx_onnx.layout.sheet import Rect, Sheet, corners_of, moved

_LOOP = 12.0  # how far an edge from a box to itself swings out
_PORT_GAP = 20.0
TITLE_INSET = 7.0, 4.0


class FrameArranger:
    """Runs the phases of the layout on each frame of a graph, and puts the results together."""

    def __init__(self, graph: ColumnGraph) -> None:
        self.graph = graph
        # For each frame: the edge, the child that it leaves and the one that it enters.
        self._passing: dict[str | None, list[tuple[int, str, str]]] = collections.defaultdict(list)
        for number, (source, target) in graph.ends.items():
            depth = graph.parting(source, target)
            up, down = graph.lineage[source], graph.lineage[target]
            self._passing[up[depth - 1] if depth else None].append((number, up[depth], down[depth]))
            for frame, child in zip(up[depth:], up[depth + 1 :]):
                self._passing[frame].append((number, child, ""))
            for frame, child in zip(down[depth:], down[depth + 1 :]):
                self._passing[frame].append((number, "", child))

    def arrange(self) -> Sheet:
        """Return the whole layout, running downwards, with each route from its edge's source."""
        sheet = self._lay(None).sheet
        for number, points in sheet.routes.items():
            sheet.routes[number] = corners_of(
                points[::-1] if number in self.graph.returns else points
            )
        return sheet

    def _slot(self, box: Box, inner: FrameLayout | None) -> Slot:
        """Return the slot for a box. `inner` is the layout of its inside, if it is a frame."""
        if inner:
            slot = Slot(box.id, inner.left, inner.right, inner.height, is_frame=True)
        else:
            across, along = self.graph.box_extent(box)
            slot = Slot(box.id, across / 2, across / 2, along, across / 2, is_join=bool(box.sign))
        slot.right += _LOOP if box.id in self.graph.loops else 0
        slot.has_note = bool(box.beside)
        return slot

    def _note(self, slot: Slot) -> Rect:
        """Return where a box's note stands, measured from the middle of the box's top."""
        across, along = self.graph.label_extent(self.graph.boxes[slot.box].beside)
        left = slot.half + LEADER + _LOOP * (slot.box in self.graph.loops)
        return Rect(0, 0, across, along).moved(left, (slot.height - along) / 2)

    def _ranking(self, frame: str | None, inner: dict[str, FrameLayout]) -> Ranking:
        """Return a frame's children as slots, and the edges that pass through it as lines."""
        graph = self.graph
        slots = {box.id: self._slot(box, inner.get(box.id)) for box in graph.children[frame]}
        lines: dict[Hashable, Line] = {}
        sinks: dict[tuple[Hashable, str], Sink] = {}
        ranking = Ranking(list(slots.values()), [], [], [], [])
        for number, leaves, enters in self._passing[frame]:
            key, (source, target) = graph.line_key(number), graph.ends[number]
            tail, head = map(graph.label_extent, graph.end_labels(number))
            if key not in lines:
                line = lines[key] = Line(key, slots[leaves] if leaves else Slot())
                line.label = tail if leaves == source else (0, 0)
                line.is_return = number in graph.returns
                if not leaves:
                    ranking.entries.append(line.origin)
                elif leaves in inner:
                    line.dx = _port(inner[leaves].exits, key, inner[leaves], tail[0])
            if (key, enters) not in sinks:
                sink = sinks[key, enters] = Sink(slots[enters] if enters else Slot(), [], 0)
                lines[key].sinks.append(sink)
                if not enters:
                    ranking.exits.append(sink.slot)
                elif enters in inner:
                    sink.dx = _port(inner[enters].entries, key, inner[enters], head[0])
            sink = sinks[key, enters]
            sink.edges.append(number)
            sink.weight = max(sink.weight, graph.weights[number])
            sink.length = graph.diagram.edges[number].length if leaves and enters else 1
            sink.label = head if enters == target else sink.label
        ranking.lines = list(lines.values())
        ranking.stacked = [(slots[a], slots[b]) for a, b in graph.column.stacked if a in slots]
        return ranking

    def _lay(self, frame: str | None) -> FrameLayout:
        """Lay out a frame's inside, and first the frames in it. None is the whole diagram."""
        graph, is_tree = self.graph, self.graph.column.is_ordered
        children = graph.children[frame]
        inner = {box.id: self._lay(box.id) for box in children if box.kind == "frame"}
        ranking = self._ranking(frame, inner)
        captions = {
            slot: graph.label_extent(box.caption)
            for slot, box in zip(ranking.slots, children)
            if box.caption
        }
        ranking.assign_ranks(graph.column.most_abreast)
        ranking.open_dummies()
        ordering.order_ranks(ranking, is_tree)
        ranking.close_blocked_sides()
        starts = ports.place_ports(ranking, captions)
        notes = {slot: self._note(slot) for slot in ranking.slots if slot.has_note}
        for slot, note in notes.items():
            slot.right = max(slot.right, note.right)
        x_positions.place_across(ranking, is_tree, graph.column.is_tight, graph.column.is_packed)
        ports.straighten(ranking)
        tracks, length = y_positions.place_along(ranking, frame is not None)
        laid = FrameLayout(height=length)
        for slot in ranking.slots:
            if slot.is_frame:
                own = inner[slot.box]
                laid.sheet.insert(own.sheet, slot.x, slot.y)
            reach = (own.left, own.right) if slot.is_frame else (slot.half, slot.half)
            rect = Rect(slot.x - reach[0], slot.y, slot.x + reach[1], slot.y + slot.height)
            laid.sheet.rects[slot.box] = rect
            if slot in notes:
                laid.sheet.labels["note", slot.box] = notes[slot].moved(slot.x, slot.y)
            if slot in captions:
                place = Rect(0, 0, *captions[slot]).moved(slot.x + starts[slot], rect.bottom + 1)
                laid.sheet.labels["caption", slot.box] = place
            for number in graph.loops.get(slot.box, ()):
                y, far = slot.y + slot.height / 2, rect.right + _LOOP
                corners = (rect.right, 4), (far, 4), (far, -4), (rect.right, -4)
                laid.sheet.routes[number] = moved(corners, 0, y)
        Router(ranking, tracks, inner, laid).route()
        self._enclose(frame, ranking, laid)
        return laid

    def _enclose(self, frame: str | None, ranking: Ranking, laid: FrameLayout) -> None:
        """Make room for the title, which no line may cross, and centre on the main line."""
        if frame is None:
            return
        slots = [slot for rank in ranking.ranks for slot in rank] or [Slot()]
        left = min(slot.x - slot.left for slot in slots) - FRAME_MARGIN
        right = max(slot.x + slot.right for slot in slots) + FRAME_MARGIN
        width, height = text_size(self.graph.boxes[frame].rows)
        width, height = width + 2 * TITLE_INSET[0], height + TITLE_INSET[1]
        if self.graph.is_turned:
            left, top = left - height + FRAME_MARGIN / 2, FRAME_MARGIN / 2
            laid.height = max(laid.height, width - top)
        else:
            spare = max(0, width - (right - left))
            left, right, top = left - spare / 2, right + spare / 2, height
            is_up = self.graph.column.direction == "up"  # then the title stands at the exits
            left = min(
                [left, *(x - width for x in (laid.exits if is_up else laid.entries).values())]
            )
            if is_up:
                top, laid.height = FRAME_MARGIN / 2, laid.height + height - FRAME_MARGIN / 2
        heaviest = max(ranking.lines, key=lambda k: max(s.weight for s in k.sinks), default=None)
        middle = heaviest.origin.x + heaviest.dx if heaviest else (left + right) / 2
        laid.sheet = laid.sheet.shifted(-middle, top)
        laid.left, laid.right, laid.height = middle - left, right - middle, laid.height + top
        for paths in (laid.heads, laid.tails):
            paths.update({key: moved(points, -middle, top) for key, points in paths.items()})  # type: ignore[misc]
        for places in (laid.entries, laid.exits):
            places.update({key: x - middle for key, x in places.items()})


def _port(places: dict[Hashable, float], key: Hashable, frame: FrameLayout, label: float) -> float:
    """Return the x at which a line meets a frame's border, and note it in `places`.

    An edge of the frame itself gets a place where neither it nor its label meets another.
    """
    if key not in places:
        room = _PORT_GAP + label
        wishes = 0, *range(int(frame.right) - 12, -int(frame.left), -4)
        free = (x for x in wishes if all(abs(x - other) > room for other in places.values()))
        places[key] = next(free, frame.right - 4)
    return places[key]
