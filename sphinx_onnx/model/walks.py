"""Walks through any graph, without recursion."""

from collections.abc import Callable, Iterable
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


def reach(starts: Iterable[T], step: Callable[[T], Iterable[T]], limit: int = -1) -> set[T]:
    """Return what lies within `limit` steps, or any number of them."""
    found = set(starts)
    frontier = set(found)
    while frontier and limit:
        frontier = {other for item in frontier for other in step(item)} - found
        found |= frontier
        limit -= 1
    return found
