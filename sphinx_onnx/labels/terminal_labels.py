"""Boxes for the inputs and outputs of a picture. Values of one family share a box."""

import math
import re
from collections.abc import Hashable, Mapping, Sequence

from sphinx_onnx.diagnostics import shorten
from sphinx_onnx.labels.dimensions import Dimensions
from sphinx_onnx.labels.operator_labels import NAME_WIDTH, Label
from sphinx_onnx.scene.scene import Scene
from sphinx_onnx.wording import spelling
from sphinx_onnx.wording.phrases import merge, phrase

_NUMBER = re.compile(r"\d{1,9}")
_MEMBER = re.compile(r"(\.\d+)\.\D+$")
_FEW = 6
# How far boxes are shared, from the least to the last resort.
FAMILIES, NEIGHBOURS, ALL = range(3)
NEVER = -1


def share_boxes(neighbours: Mapping[str, frozenset[str]], crowding: int) -> list[list[str]]:
    """Group the values that are to share a box, given the boxes that each is joined to.

    `crowding` is NEVER, FAMILIES (alike in name and neighbours), NEIGHBOURS or ALL.
    """
    if crowding == NEVER or (len(neighbours) <= _FEW and crowding == FAMILIES):
        return [[name] for name in neighbours]
    groups: dict[Hashable, list[str]] = {}
    for name, boxes in neighbours.items():
        key = (_stem(_NUMBER.sub("0", name)), boxes), boxes, None
        groups.setdefault(key[crowding], []).append(name)
    return list(groups.values())


def families(kinds: Mapping[str, Hashable]) -> dict[str, list[str]]:
    """Group the names of one kind that differ only in numbers, under the name of their family.

    A few names stay apart, and so do those whose numbers leave gaps.
    """
    groups: dict[Hashable, list[str]] = {}
    for name, kind in kinds.items():
        groups.setdefault((_NUMBER.sub("0", name), kind), []).append(name)
    found: dict[str, list[str]] = {}
    for names in groups.values():
        columns = [set(column) for column in zip(*(map(int, _NUMBER.findall(n)) for n in names))]
        is_whole = math.prod(max(column) - min(column) + 1 for column in columns) == len(names)
        family = _family_name(names) if len(kinds) > _FEW and is_whole else None
        found |= {family: names} if family else {name: [name] for name in names}
    return found


def _stem(name: str) -> str:
    """Replace what follows a layer's number by a star: `past.0.key` becomes `past.0.*`."""
    return _MEMBER.sub(r"\1.*", name)


def _family_name(names: Sequence[str]) -> str | None:
    """Merge names that differ only in numbers, as in `past.0–5.key`; None if they differ more."""
    if len({_NUMBER.sub("0", name) for name in names}) > 1:
        return None
    columns = iter(zip(*(map(int, _NUMBER.findall(name)) for name in names)))

    def numbers_at(match: re.Match[str]) -> str:
        numbers = set(next(columns))
        low, high = min(numbers), max(numbers)
        dash = "–" if high - low + 1 == len(numbers) else "…"
        return match[0] if low == high else f"{low}{dash}{high}"

    return _NUMBER.sub(numbers_at, names[0])


def _short(name: str, scene: Scene) -> str:
    """Shorten a value's name. Of an inner value's long path, only the last two levels stay."""
    flow = scene.part.flow
    if name in flow.inputs or name in flow.outputs or name.count("/") < 3:
        return shorten(name, NAME_WIDTH)
    return shorten("…/" + "/".join(name.split("/")[-2:]), NAME_WIDTH)


def _origin(value: str, scene: Scene) -> str:
    """Name the module that a value comes from, or the input that a short chain makes it of."""
    part, operators = scene.part, scene.spelt_out.part
    index = part.flow.maker[value]
    if path := operators.scopes.paths[operators.flow.maker[value]] or part.scopes.paths[index]:
        return ".".join(path)
    for _ in range(_FEW):
        fed = [
            (p, name)
            for p, name in part.flow.operands(index)
            if p in part.roles.data or (p is None and part.flow.is_fed(name))
        ]
        if len(fed) != 1:
            break
        if fed[0][0] is None:
            return fed[0][1]
        index = fed[0][0]
    return ""


def terminal_label(names: Sequence[str], kind: str, scene: Scene, dims: Dimensions) -> Label:
    """Label the box of one or more values. `kind` is their noun, such as "input"."""
    if not names:
        return Label("none in this round")
    types = dict.fromkeys(scene.graph.types.get(name) for name in names)
    details = [merge([dims.type(found) for found in types], "types vary")] if all(types) else []
    if len(names) > 1:
        family = _family_name(names) or _family_name(list(map(_stem, names)))
        title = _short(family, scene) if family else f"{_short(names[0], scene)}, …"
        return Label(title, spelling.counted(len(names), kind), details)
    name, makers = names[0], scene.part.flow.maker
    is_defined = name in scene.part.flow.inputs or name in scene.graph.weights or name in makers
    if not is_defined and scene.outer is None:
        details.append(phrase("not defined"))
    shows_modules = scene.options.detail == "full"
    if kind == "input" and shows_modules and name in makers and (origin := _origin(name, scene)):
        details.insert(0, phrase(f"from {shorten(origin, NAME_WIDTH)}"))
    return Label(_short(name, scene) or '""', "", details)
