"""Lines in the margin, from each value to its readers."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

MAX_LANES = 64
# At the left end of a row's stroke, and along it.
_STARTS, _PASSES, _ENDS = "┌┬", "├┼", "└┴"


@dataclass(eq=False)
class ListedLine:
    text: str
    sources: Sequence[ListedLine] = ()  # the lines that define what this one reads


def draw_links(lines: Sequence[ListedLine]) -> Iterator[str]:
    """A lane is free again on the row after its last reader."""
    last_reader = {source: line for line in lines for source in line.sources}
    lanes: dict[ListedLine, int] = {}
    free = list(range(MAX_LANES))
    rows: list[dict[int, str]] = []
    unlinked = 0
    for line in lines:
        linked = (source for source in line.sources if source in lanes)
        joints = {lanes[s]: _ENDS if last_reader[s] is line else _PASSES for s in linked}
        if line in last_reader and free:
            lanes[line] = heapq.heappop(free)
            joints[lanes[line]] = _STARTS
        elif line in last_reader:
            unlinked += 1
        for lane, joint in joints.items():
            if joint == _ENDS:
                heapq.heappush(free, lane)
        rows.append(joints)
    busy = [False] * (max(lanes.values(), default=-1) + 1)
    for line, joints in zip(lines, rows):
        leftmost = max(joints, default=-1)
        margin = ""
        for lane in reversed(range(len(busy))):
            if lane in joints:
                margin += joints[lane][lane != leftmost]
                busy[lane] = joints[lane] != _ENDS
            else:
                margin += "│" if busy[lane] else "─" if lane < leftmost else " "
        yield f"{margin}{'─' if joints else ' '} {line.text}".rstrip()
    if unlinked:
        yield f"# {unlinked:,} values have no line: all {MAX_LANES} lanes were in use"
