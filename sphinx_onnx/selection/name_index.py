"""Find the names that match each of many globs, without reading all names for each."""

import collections
import fnmatch
import re
from collections.abc import Collection, Iterable

_WILD = re.compile(r"\[.*\]|[*?]", re.DOTALL)
_RUN = 4  # characters
_SCANS = 30  # cost about as much as making the index


def _folded(text: str) -> str:
    """Mark both ends, and drop the letter case."""
    return f"\0\0{text.casefold()}\0\0"


def _runs(text: str) -> Iterable[str]:
    return (text[start : start + _RUN] for start in range(len(text) - _RUN + 1))


class NameIndex:
    """Names by each run of a few characters in them. The first globs do without it."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = {name: _folded(name) for name in names}
        self._by_run: dict[str, list[str]] = collections.defaultdict(list)
        self._unindexed = list(names)
        self._asked = 0

    def add(self, name: str) -> None:
        self._names[name] = _folded(name)
        self._unindexed.append(name)

    def matching(self, glob: str, flags: int) -> list[str]:
        """Return the names that match. Only those that hold the glob's plain text are tried."""
        pieces = _WILD.split(_folded(glob))
        self._asked += 1
        names = self._candidates(pieces) if self._asked > _SCANS else self._names
        longest = max(pieces, key=len)
        if not (likely := [name for name in names if longest in self._names[name]]):
            return []
        return list(filter(re.compile(fnmatch.translate(glob), flags).match, likely))

    def _candidates(self, pieces: Iterable[str]) -> Collection[str]:
        """Return the names that hold the rarest run of these texts."""
        while self._unindexed:
            name = self._unindexed.pop()
            for run in set(_runs(self._names[name])):
                self._by_run[run].append(name)
        holders = (self._by_run.get(run, ()) for piece in pieces for run in _runs(piece))
        return min(holders, key=len, default=self._names)
