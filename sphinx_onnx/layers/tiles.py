"""Read from reshapes, transposes and slices how they trade positions for channels."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from sphinx_onnx.layers.axes import (
    Axis,
    Layout,
    common_role,
    factors_of,
    new_axis,
    size_of,
    sources_of,
)
from sphinx_onnx.layers.cuts import cuts_of
from sphinx_onnx.layers.net import Net, Step, Value
from sphinx_onnx.layers.tracing import layout_of, rearranged
from sphinx_onnx.layers.walks import is_closed, upstream
from sphinx_onnx.model.knowledge import Unknown


class Tiling(NamedTuple):
    steps: list[Step]  # the last one first
    name: str  # shuffle, unshuffle or patches
    sides: list[int]  # of a tile


def _joined_channels(image: Value) -> Layout:
    """An exporter may leave out the reshape that joins the channels of an earlier step."""
    layout: list[Axis] = []
    for role, axes in itertools.groupby(layout_of(image), common_role):
        run = list(axes)
        layout += [tuple(factors_of(run))] if role == "channels" else run
    return tuple(layout)


def _channel_axes(layout: Layout) -> list[int]:
    """An input does not say which its channels are. They come after the batch, or last."""
    roles = [common_role(axis) for axis in layout]
    known = [k for k, role in enumerate(roles) if role == "channels"]
    ends = [k for k in (1, len(roles) - 1) if roles[k] == "" and len(roles) > 3]
    return known if len(known) == 1 else [] if known else ends


def _shuffled(old: Layout, new: Layout, channels: int) -> list[object]:
    """Each side must be the old one, with a part of the channels inside each of its steps."""
    places = [k for k in range(1, len(old)) if k != channels]
    own = sources_of(old[channels])
    if len(old) != len(new) or not sources_of(new[channels]) <= own:
        return []
    are_spread = all(len(new[k]) == 2 and new[k][:1] == old[k] for k in places)
    is_from_channels = are_spread and all(new[k][1].source in own for k in places)
    return [new[k][1].size for k in places] if is_from_channels else []


def _gathered(old: Layout, vector: Axis, channels: int) -> list[object]:
    """The vector must have all channels, and the innermost part of each side."""
    sides = [axis for k, axis in enumerate(old) if k and k != channels]
    inner = [[f for f in vector if f.source in sources_of(axis)] for axis in sides]
    are_tiles = all(
        len(found) == 1 and found[0].stride == 1 and found[0].size != size_of(axis)
        for found, axis in zip(inner, sides)
    )
    is_whole = set(old[channels]) <= set(vector) and len(vector) == len(old[channels]) + len(sides)
    return [found[0].size for found in inner] if are_tiles and is_whole else []


def _by_transpose(turn: Step) -> Tiling | None:
    first, last = turn.input(0).made_by("Reshape"), turn.output.only_reader
    if not (first and last and last.op in ("Reshape", "Flatten")):
        return None
    steps, image = [last, turn, first], first.input(0)
    if len(image.shape or ()) < 3 or not image.is_data or not is_closed(steps, last.output):
        return None
    layout = _joined_channels(image)
    new = old = tuple(new_axis(size_of(axis)) for axis in layout)
    for step in reversed(steps):
        new = rearranged(step, new)
    for channels in _channel_axes(layout) if len(layout) > 2 and new else ():
        found = {"shuffle": _shuffled(old, new, channels) if new[0] == old[0] else []}
        if len(old) == len(new) and new[0] == old[0]:
            is_in_place = all(
                sources_of(new[k]) == sources_of(old[k]) for k in range(len(old)) if k != channels
            )
            found["unshuffle"] = _gathered(old, new[channels], channels) if is_in_place else []
        found["patches"] = _gathered(old, new[-1], channels) if len(old) > 3 else []
        for name, sides in found.items():
            whole = [side for side in sides if isinstance(side, int)]
            if sides and whole == sides:
                return Tiling(steps, name, whole)
    return None


def _by_slices(joint: Step) -> Tiling | None:
    """Match the joined slices that take each place of a tile."""
    if len(joint.inputs) < 4:
        return None
    ends = [upstream(value, ("Slice",)) for value in joint.inputs]
    image, rank = ends[0][0], len(joint.output.shape or ())
    if rank < 4 or any(root is not image for root, _ in ends):
        return None
    pieces = [
        sorted((c for s in passed for c in cuts_of(s)), key=lambda c: c.axis) for _, passed in ends
    ]
    axes, sides = [cut.axis for cut in pieces[0]], [cut.step for cut in pieces[0]]
    channels = joint.setting("axis")
    whole = [side for side in sides if isinstance(side, int) and 1 < side <= len(pieces)]
    if whole != sides or channels not in range(-rank, rank):
        return None
    if axes != [k for k in range(1, rank) if k != channels % rank] or len(axes) > 3:
        return None
    wanted = {tuple(zip(axes, starts, whole)) for starts in itertools.product(*map(range, whole))}
    found = [tuple((cut.axis, cut.start, cut.step) for cut in piece) for piece in pieces]
    steps = [joint, *(step for _, passed in ends for step in passed)]
    covers = all(
        image.size(k) in (None, (joint.output.size(k) or 0) * n) for k, n in zip(axes, whole)
    )
    if len(found) == len(wanted) and set(found) == wanted and covers:
        return Tiling(steps, "unshuffle", whole) if is_closed(steps, joint.output) else None
    return None


def tilings(net: Net, *names: str) -> Iterator[Tiling]:
    for step in net.each("Transpose", "Concat"):
        try:
            if step.op == "Concat":
                found = _by_slices(step)
            else:  # attention's transposes are many, and have fewer axes
                found = _by_transpose(step) if len(step.output.shape or ()) > 4 else None
        except Unknown:
            continue
        if found and found.name in names:
            yield found
