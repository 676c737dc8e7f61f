"""Make the two pictures of a diff open alike, and find the boxes that should stand level."""

import collections
from collections.abc import Mapping, Sequence

from sphinx_onnx.diagram.diagram import Room
from sphinx_onnx.diff.matching import one_to_one
from sphinx_onnx.figure.candidates import Candidate
from sphinx_onnx.figure.diagram_maker import TracedDiagram

Counterparts = Sequence[Mapping[int, int]]  # from each side to the other
_MOSTLY = 0.75  # a block stays closed if one box of the other picture holds this much of it


def _boxes_by_node(picture: TracedDiagram) -> dict[int, str]:
    scene = picture.scene
    return {
        node: box
        for box, twins in picture.canvas.twins.items()
        for node in scene.part.spelt_out(twin.at for twin in twins if twin.scene is scene)
    }


def _following(
    picture: TracedDiagram, lead: TracedDiagram, to_lead: Mapping[int, int], room: Room, adds: bool
) -> TracedDiagram | None:
    """Redraw `picture` with the blocks open that `lead` has open; None if it does not fit.

    With `adds`, what is open already stays so.
    """
    boxes, scene = _boxes_by_node(lead), picture.scene

    def wanted(item: Candidate) -> bool:
        if item.scene is not scene or (adds and item.block in picture.plan.opened):
            return item.block in picture.plan.opened
        if item.block.kind == "op":  # open, it has a frame and no box
            other = to_lead.get(item.block.nodes[0])
            return other in lead.scene.part.links and other not in boxes
        members = (scene.part.spelt_out([at]) for at in item.block.nodes)
        holders = ([boxes[to_lead[n]] for n in each if to_lead.get(n) in boxes] for each in members)
        places = collections.Counter(each[0] for each in holders if each)
        if not places:
            return item.block in picture.plan.opened
        share = 1 if adds and item.block.kind == "span" else _MOSTLY
        return max(places.values()) < share * places.total()

    return picture.maker.reopened(picture, room, wanted)


def alike(
    pictures: list[TracedDiagram], counterparts: Counterparts, room: Room
) -> list[TracedDiagram]:
    """Return the two pictures with the same blocks open, as far as the room allows.

    Each opens what the other does. If that does not fit, one follows the other exactly.
    """
    if any(picture.plan.merged for picture in pictures):
        return pictures

    def follower(side: int, adds: bool) -> TracedDiagram | None:
        return _following(pictures[side], pictures[1 - side], counterparts[side], room, adds)

    if (old := follower(0, True)) and (new := follower(1, True)):
        return [old, new]
    side = 1 if not old else 0
    for own in (side, 1 - side):
        if closed := follower(own, False):
            return [pictures[0], closed] if own else [closed, pictures[1]]
    return pictures


def level_boxes(
    pictures: Sequence[TracedDiagram], counterparts: Counterparts
) -> list[tuple[str, str]]:
    """Pair the boxes that mostly hold each other's nodes, and the inputs and outputs."""
    olds, news = map(_boxes_by_node, pictures)
    shared = collections.Counter(
        (box, news[counterparts[0][node]])
        for node, box in olds.items()
        if counterparts[0].get(node) in news
    )
    for kind in ("input", "output"):
        ends = ([box.id for box in each.diagram.boxes if box.kind == kind] for each in pictures)
        shared.update(zip(*ends))
    return list(one_to_one(pair for pair, _ in shared.most_common()).items())
