"""The file's own values behind the links of a part.

Among layers a tensor has one name, however it is cast or quantised. The value that really
passes from one box to another may have another.
"""

import collections
import functools
from collections.abc import Container, Hashable, Iterable

from sphinx_onnx.selection.part import Link, Part

Way = tuple[int, bool, int]  # a slot, whether only a shape is read, and which of such links


class Crossings:
    """Finds the names, as in the file, of the values that pass between the nodes of a part."""

    def __init__(self, part: Part) -> None:
        self._part, self._base = part, part.base or part
        self._owners = part.owners
        self.ways = functools.cache(self._ways)
        self.read = functools.cache(self._values_read)
        self._reaching = functools.cache(
            lambda out: self._by_tensor(self._base.outputs.get(out, ()))
        )

    def _tensor(self, source: int | None, name: str) -> Hashable:
        """Return a key that is the same for a value and its casts within one layer's box."""
        if source not in self._owners:
            return source, name
        return self._owners[source], self._base.net.values.get(name, name)

    def _by_tensor(self, links: Iterable[Link]) -> dict[Hashable, dict[str, None]]:
        """Group the names of the links' values by their tensor."""
        found: dict[Hashable, dict[str, None]] = {}
        for link in links:
            found.setdefault(self._tensor(*link[:2]), {})[link.value] = None
        return found

    def _ways(self, reader: int) -> dict[Link, Way]:
        """Give each of a node's links a key that is the same for that link of an equal node."""
        seen: dict[Hashable, int] = collections.defaultdict(int)
        ways = {}
        for link in self._part.links[reader]:
            kind = link.slot, link.via == "shape"
            ways[link] = *kind, seen[kind]
            seen[kind] += 1
        return ways

    def _values_read(self, reader: int) -> dict[Way, list[str]]:
        """Return the values that reach a node by each of its links."""
        members = self._part.spelt_out([reader])
        names = self._by_tensor(link for node in members for link in self._base.links[node])
        return {way: [*names[self._tensor(*k[:2])]] for k, way in self.ways(reader).items()}

    def result(self, output: str, position: int) -> list[str]:
        """Return the values that reach an output of the part by one of its links."""
        names = self._reaching(output)
        links = self._part.outputs.get(output, [])[position : position + 1]
        return [name for link in links for name in names.get(self._tensor(*link[:2]), [link.value])]

    @functools.cached_property
    def _readers(self) -> dict[Hashable, list[tuple[str, int | None]]]:
        """Return each tensor's readings, as the value's name and the reader; None is an output."""
        found = collections.defaultdict(list)
        ends = ((None, links) for links in self._base.outputs.values())
        for reader, links in (*self._base.links.items(), *ends):
            owner = None if reader is None else self._owners.get(reader, reader)
            for link in links:
                found[self._tensor(*link[:2])].append((link.value, owner))
        return found

    def leaving(self, source: int, name: str, inside: Container[int | None]) -> list[str]:
        """Return the values by which an output of a node is read by anything not `inside`."""
        readers = self._readers.get(self._tensor(source, name), ())
        return list({value: None for value, reader in readers if reader not in inside})
