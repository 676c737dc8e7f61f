"""Stretch two sheets that stand side by side, so that paired boxes are level."""

import functools
from collections.abc import Sequence

from sphinx_onnx.diagram.diagram import FRAME_MARGIN, Diagram, text_size
from sphinx_onnx.layout.sheet import STACK, Geometry, Sheet


def _cut_above(diagram: Diagram, sheet: Sheet, box: str) -> float | None:
    """Find a height above a box at which a sheet can be parted without cutting text."""
    top = sheet.rects[box].top
    solids = [place for (kind, _), place in sheet.labels.items() if kind != "head"]
    others = [place for (kind, _), place in sheet.labels.items() if kind == "head"]
    for each in diagram.boxes:
        rect = sheet.rects[each.id]
        if each.kind == "frame":
            others.append(
                rect._replace(bottom=rect.top + text_size(each.rows)[1] + FRAME_MARGIN / 2)
            )
            rect = rect._replace(top=rect.bottom)
        solids.append(rect)
    highest = max((rect.bottom for rect in solids if rect.bottom < top), default=-1) + 0.25
    cuts = (highest, top - 0.25)
    return next((y for y in cuts if not any(r.top < y < r.bottom for r in solids + others)), None)


def levelled(
    panels: Sequence[Diagram], parts: Sequence[Geometry], pairs: Sequence[tuple[str, str]]
) -> list[Geometry]:
    """Stretch panels so that each pair's tops are level, where no text would be cut."""
    sheets, settled = [part.sheet for part in parts], -2.0
    home = {box: k for k, sheet in enumerate(sheets) for box in sheet.rects}

    def top(box: str) -> float:
        return sheets[home[box]].rects[box].top

    for pair in sorted(pairs, key=lambda pair: sum(map(top, pair))):
        upper, lower = sorted(pair, key=top)
        side, gap = home[upper], top(lower) - top(upper)
        if gap > 0.1:
            cut = _cut_above(panels[side], sheets[side], upper)
            if cut is None or cut <= settled:
                continue
            sheets[side] = sheets[side].mapped(functools.partial(_pushed_down, cut, gap))
        settled = max(settled, top(lower))
    return (
        [Geometry(p.width, s.extent().bottom + STACK, s) for p, s in zip(parts, sheets)]
        if pairs
        else list(parts)
    )


def _pushed_down(cut: float, gap: float, x: float, y: float) -> tuple[float, float]:
    """Return a point, moved down by `gap` if it lies below `cut`."""
    return x, y + gap if y > cut else y
