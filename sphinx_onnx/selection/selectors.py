"""Match glob patterns against operator types, node names, value names, scopes and positions.

`A .. B` is both, and what lies between them. `!A` takes nodes out of those that the patterns before
it picked or, if it is the first, out of all. It means the same nodes in every option.
"""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.analysis.scopes import Path
from sphinx_onnx.diagnostics import Error, Subtype, shorten, suggest
from sphinx_onnx.layers.catalogue import KINDS, inner_layers, layers_of
from sphinx_onnx.model.graph import Node
from sphinx_onnx.model.walks import reach
from sphinx_onnx.operators.table import TABLE
from sphinx_onnx.options import for_inner_graphs
from sphinx_onnx.selection.analysed import Analysis
from sphinx_onnx.selection.name_index import NameIndex

NAMED = ("op", "node", "value", "scope")  # what a pattern with no field is matched against
FIELDS = (*NAMED, "index", "layer")
_KIND_NAMES = {kind.name for kind in KINDS}
_OPERATORS = {
    name for domain, ops in TABLE.items() for op in ops for name in (op, f"{domain}.{op}")
}
_SUGGESTING = 5_000  # names that misses are compared with, after which they get no suggestion
_RANGE = re.compile(r"(\d{1,9})\s*[-–]\s*(\d{1,9})")
_NUMBERED = re.compile(r"(.*\.)(\d{1,3})[-–](\d{1,3})")  # as figures name a repeat
_BETWEEN = re.compile(r"(.*?[^\s.])\s*(?:\.\.\.?|…)\s*([^\s.].*)")


def parse_pattern(pattern: str, default: tuple[str, ...]) -> tuple[tuple[str, ...], str]:
    """Split `field:glob` into the fields to search and the glob. With no field, use `default`."""
    field, colon, glob = pattern.partition(":")
    if colon and field.strip().lower() in FIELDS:
        return (field.strip().lower(),), glob.strip()
    return default, pattern


def _dotted_prefixes(path: Path) -> list[str]:
    return [".".join(path[: end + 1]) for end in range(len(path))]


def _inner_paths(node: Node) -> Iterator[Path]:
    """Yield the module path of each node in a node's subgraphs, at any depth."""
    for graph in (graph for inner in node.with_inner() for _, graph in inner.graphs):
        yield from Analysis(Flow(graph)).scopes.paths


def _by_name(names: Iterable[tuple[int, Iterable[str]]]) -> dict[str, list[int]]:
    """Turn the names of each node into the nodes of each name."""
    table: dict[str, list[int]] = {}
    for index, own in names:
        for name in filter(None, own):
            table.setdefault(name, []).append(index)
    return table


class Selectors:
    """Finds a graph's nodes by pattern. With `deep`, a node also has the names in its subgraphs."""

    def __init__(self, analysis: Analysis, deep: bool = False) -> None:
        self._analysis, self._flow, self._deep = analysis, analysis.flow, deep
        self._tables: dict[str, dict[str, list[int]]] = {}
        self._indexes: dict[str, NameIndex] = {}
        self._added: dict[str, list[int]] = {}
        self._compared = 0

    def add_scope(self, name: str, nodes: Iterable[int]) -> None:
        """Let a name select these nodes, as if they were a module."""
        self._table("scope")[name] = self._added[name] = list(nodes)
        if "scope" in self._indexes:
            self._indexes["scope"].add(name)

    def select(self, selector: Sequence[str], default: tuple[str, ...] = NAMED) -> set[int]:
        """Return the nodes that a whole selector picks, maybe none."""
        return set().union(*self.picks(selector, default))

    def picks(self, selector: Sequence[str], default: tuple[str, ...] = NAMED) -> list[set[int]]:
        """Return the nodes that each pattern adds, without those that a later one takes out."""
        if self._deep and any(self._taken_out(pattern, default) for pattern in selector):
            return [self._with_holders(selector, default)]
        picks, removed = [], set[int]()
        for position, pattern in reversed(list(enumerate(selector))):
            if position and (rest := self._taken_out(pattern, default)):
                removed |= self._matching(rest)
            else:
                picks.append(self.matching(pattern, default) - removed)
        return picks[::-1]

    def misses(
        self, option: str, selector: Sequence[str], default: tuple[str, ...] = NAMED
    ) -> dict[str, Error]:
        """Return an error about `option` for each pattern that matches nothing."""
        errors = {}
        for pattern in selector:
            try:
                self.find(option, pattern, default)
            except Error as error:
                errors[pattern] = error
        return errors

    def find(self, option: str, pattern: str, default: tuple[str, ...] = NAMED) -> None:
        """Look for a pattern, and raise an error about `option` if nothing matches.

        An operator that is taken out may be absent, so that one list serves many models.
        """
        rest = self._taken_out(pattern, default)
        fields, glob = parse_pattern(rest, NAMED)
        if not (rest and (fields == ("op",) or ("op" in fields and glob in _OPERATORS))):
            self._require(option, rest or pattern, NAMED if rest else default)

    def matching(self, pattern: str, default: tuple[str, ...] = NAMED) -> set[int]:
        """Return the nodes of a selector of one pattern, maybe none."""
        if rest := self._taken_out(pattern, default):
            return set(range(len(self._flow.nodes))) - self._matching(rest)
        return self._matching(pattern, default)

    def _taken_out(self, pattern: str, default: tuple[str, ...]) -> str:
        """Return what follows a leading "!", unless the whole pattern is a name."""
        if not pattern.startswith("!") or any(pattern in self._table(field) for field in default):
            return ""
        return pattern[1:].strip()

    def _with_holders(self, selector: Sequence[str], default: tuple[str, ...]) -> set[int]:
        """Select in each graph alone, as a name in a subgraph must not take out all of it."""
        own = Selectors(self._analysis)
        for name, nodes in self._added.items():
            own.add_scope(name, nodes)
        inside = for_inner_graphs(selector)
        holders = (index for index, inner in self._inner if inner.select(inside, default))
        return own.select(selector, default).union(holders)

    @functools.cached_property
    def _inner(self) -> list[tuple[int, "Selectors"]]:
        nodes = enumerate(self._flow.nodes)
        return [(k, Selectors(Analysis(Flow(g)), True)) for k, node in nodes for _, g in node.inner]

    def _require(self, option: str, pattern: str, default: tuple[str, ...]) -> None:
        """Raise if nothing matches. The first errors suggest a name, which takes reading all."""
        if self._matching(pattern, default):
            return
        for end in self._ends(pattern):
            self._require(option, end, NAMED)
        remedy = "check the name"
        if self._compared < _SUGGESTING:
            fields, glob = parse_pattern(pattern, default)
            known = [name for field in fields for name in self._table(field)]
            self._compared += len(known)
            remedy = suggest(glob, known)
        raise Error(Subtype.SELECT, f"{option}: nothing matches '{shorten(pattern, 80)}'; {remedy}")

    def _matching(self, pattern: str, default: tuple[str, ...] = NAMED) -> set[int]:
        """Return the nodes that match, maybe none. Exact text wins, then a glob, then any case."""
        fields, glob = parse_pattern(pattern, default)
        if fields == ("index",) and (ends := _RANGE.fullmatch(glob)):
            return set(range(len(self._flow.nodes))[int(ends[1]) : int(ends[2]) + 1])
        found: set[int] = next(filter(None, self._attempts(fields, glob)), set())
        if not found and "scope" in fields and (run := _NUMBERED.fullmatch(glob)):
            low, high = sorted(map(int, run.groups()[1:]))
            return set().union(*(self.matching(f"scope:{run[1]}{k}") for k in range(low, high + 1)))
        sides = [] if found else list(map(self._matching, self._ends(pattern)))
        return self._between(*sides) if sides and all(sides) else found

    def _ends(self, pattern: str) -> list[str]:
        """Return the two patterns of `A .. B`, or none. In `index:3 .. 9`, both get the field."""
        if not (match := _BETWEEN.fullmatch(pattern)):
            return []
        first, last = match.groups()
        fields = parse_pattern(first, ())[0]
        alike = f"{fields[0]}:{last}" if fields else ""
        return [first, alike if alike and self.matching(alike) else last]

    def _between(self, first: set[int], last: set[int]) -> set[int]:
        """Return both, the ways from one to the other, and the plumbing that serves only those."""
        flow = self._flow
        data, found = self._analysis.roles.data, first | last
        for start, stop in ((first, last), (last, first)):
            found |= self._ways(start, stop)
        waiting = [source for index in found for source in flow.before[index]]
        for index in waiting:
            if index not in data and index not in found and found.issuperset(flow.after[index]):
                found.add(index)
                waiting += flow.before[index]
        return found

    def _ways(self, start: set[int], stop: set[int]) -> set[int]:
        """Return the nodes on ways from `start` to `stop`. From data, they go on only as data."""
        flow, data = self._flow, self._analysis.roles.data
        places = [flow.position[index] for index in (*start, *stop)]
        near = range(len(flow.nodes)) if flow.cyclic else range(min(places), max(places) + 1)
        leading = reach(stop, lambda i: (n for n in flow.before[i] if flow.position[n] in near))
        return reach(
            start & leading,
            lambda i: (n for n in flow.after[i] if n in leading and (n in data or i not in data)),
        )

    def _attempts(self, fields: tuple[str, ...], glob: str) -> Iterator[set[int]]:
        """Yield the matches of a glob under each reading of it, from the strictest."""
        yield {index for field in fields for index in self._table(field).get(glob, ())}
        yield self._globbed(fields, glob, 0)
        if "value" in fields and glob.startswith("%"):
            yield set(self._table("index").get(glob[1:], ()))
        if "scope" in fields:
            # Figures drop the outer levels of a path, and Netron shows it with slashes.
            dotted = glob.strip("/").replace("/", ".")
            yield self._globbed(("scope",), dotted, 0)
            yield self._globbed(("scope",), f"*.{dotted}", 0)
        yield self._globbed(fields, glob, re.IGNORECASE)
        if "scope" in fields:
            yield self._globbed(("scope",), f"*.{glob}", re.IGNORECASE)

    def _globbed(self, fields: tuple[str, ...], glob: str, flags: int) -> set[int]:
        found: set[int] = set()
        for field in fields:
            table = self._table(field)
            if field not in self._indexes:
                self._indexes[field] = NameIndex(table)
            found.update(*(table[name] for name in self._indexes[field].matching(glob, flags)))
        return found

    def _table(self, field: str) -> dict[str, list[int]]:
        """Return the nodes of each name in a field."""
        if field not in self._tables:
            by_node = enumerate(self._names(field, index) for index in range(len(self._flow.nodes)))
            table = _by_name(self._layer_names() if field == "layer" else by_node)
            if field == "scope":
                paths = (_dotted_prefixes(path or ()) for path in self._analysis.scopes.written)
                table |= {n: at for n, at in _by_name(enumerate(paths)).items() if n not in table}
            self._tables[field] = table
        return self._tables[field]

    def _layer_names(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each node of each layer, with the layer's kind and type."""
        flow, roles = self._flow, self._analysis.roles
        found = [(index, layer) for layer in layers_of(self._analysis.net) for index in layer.nodes]
        for index in range(len(flow.nodes)) if self._deep else ():
            found += ((index, layer) for _, layer in inner_layers(flow, roles, [index], ""))
        for index, layer in found:
            # A bilinear resize has the type "linear", which is the name of a kind.
            yield index, [layer.kind.name, "" if layer.type in _KIND_NAMES else layer.type]

    def _names(self, field: str, index: int) -> Iterable[str]:
        """Return the names that a node has in a field other than "layer"."""
        node = self._flow.nodes[index]
        nodes = list(node.with_inner()) if self._deep else [node]
        match field:
            case "op":
                return [name for n in nodes for name in (n.op, n.domain and f"{n.domain}.{n.op}")]
            case "node":
                return [n.name for n in nodes]
            case "value":  # a value is its producer's; an input or weight is its readers'
                given = (name for maker, name in self._flow.operands(index) if maker is None)
                return [*given, *(name for n in nodes for name in n.outputs)]
            case "scope":
                own = self._analysis.scopes.paths[index]
                paths = {own, *(_inner_paths(node) if self._deep else ())}
                return {name for path in paths for name in _dotted_prefixes(path)}
        return [str(index)]
