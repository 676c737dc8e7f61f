"""Walks through any graph, without recursion."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")


def postorder(roots: Iterable[T], before: Callable[[T], Iterable[T]]) -> list[T]:
    """List each item after those that come `before` it, as far as cycles allow."""
    seen: set[T] = set()
    order = []
    for root in roots:
        if root in seen:
            continue
        seen.add(root)
        stack = [(root, iter(before(root)))]
        while stack:
            item, waiting = stack[-1]
            for other in waiting:
                if other not in seen:
                    seen.add(other)
                    stack.append((other, iter(before(other))))
                    break
            else:
                order.append(item)
                stack.pop()
    return order


@functools.lru_cache(maxsize=4)
def indices(count: int) -> Sequence[int]:
    """Return the numbers below `count`. Unlike a range, all who use them share their memory."""
    return tuple(range(count))


def points_back(before: Iterable[tuple[int, Iterable[int | None]]]) -> bool:
    """Tell whether each numbered item has only lower numbers before it, or None."""
    for item, sources in before:
        for source in sources:
            if source is not None and source >= item:
                return False
    return True


def reach(starts: Iterable[T], step: Callable[[T], Iterable[T]], limit: int = -1) -> set[T]:
    """Return what lies within `limit` steps, or any number of them."""
    found = set(starts)
    frontier = list(found)
    while frontier and limit:
        reached = []
        for item in frontier:
            for other in step(item):
                if other not in found:
                    found.add(other)
                    reached.append(other)
        frontier = reached
        limit -= 1
    return found
