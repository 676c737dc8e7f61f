"""Stretch two sheets that stand side by side, so that paired boxes are level."""

from collections.abc import Sequence

from sphinx_onnx.drawing.diagram import FRAME_MARGIN, Diagram, text_size
from sphinx_onnx.layout.sheet import Rect, Sheet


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


def _stretched(sheet: Sheet, cut: float, gap: float) -> Sheet:
    def moved(y: float) -> float:
        return y + gap if y > cut else y

    def grown(rect: Rect) -> Rect:
        return rect._replace(top=moved(rect.top), bottom=moved(rect.bottom))

    return Sheet(
        {box: grown(rect) for box, rect in sheet.rects.items()},
        {edge: [(x, moved(y)) for x, y in points] for edge, points in sheet.routes.items()},
        {key: grown(rect) for key, rect in sheet.labels.items()},
    )


def levelled(
    panels: Sequence[Diagram], given: Sequence[Sheet], pairs: Sequence[tuple[str, str]]
) -> list[Sheet]:
    sheets, settled = list(given), -2.0
    for pair in sorted(pairs, key=lambda pair: sum(s.rects[b].top for s, b in zip(given, pair))):
        tops = [sheet.rects[box].top for sheet, box in zip(sheets, pair)]
        side, gap = tops.index(min(tops)), max(tops) - min(tops)
        cut = _cut_above(panels[side], sheets[side], pair[side]) if gap > 0.1 else None
        if cut is not None and cut > settled:
            sheets[side] = _stretched(sheets[side], cut, gap)
        elif gap > 0.1:
            continue
        settled = max(settled, *tops)
    return sheets
