"""Which stored tensors are parameters, and which nodes use them."""

import collections
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np

from sphinx_onnx.analysis.weight_uses import Role, Use, Uses
from sphinx_onnx.model.graph import Tensor
from sphinx_onnx.operators import table
from sphinx_onnx.operators.layout import constant_value
from sphinx_onnx.selection.part import Part

_INDEX_TYPES = ("int64", "int32", "uint64", "bool", "string")
_HIDING = -1e4  # a score this low has no share in a softmax
_ByName = Mapping[str, tuple[str, Tensor]]  # by name: a key that is the same for every reader


class Weight(NamedTuple):
    """A stored tensor that counts as parameters. `key` is the same for all of its readers."""

    key: str
    dtype: str
    size: int
    nbytes: int
    is_statistic: bool = False  # measured during training, not learned
    is_matrix: bool = False  # of a layer


GENERATED = Weight("", "", 0, 0)  # made at run time, so the file does not hold it


@dataclass
class Tally:
    parameters: int = 0
    statistics: int = 0  # of those
    bytes_by_type: dict[str, int] = field(default_factory=dict)
    has_generated: bool = False
    shared: int = 0  # of the parameters: other nodes of the part read them too
    shares_matrix: bool = False
    portion: float = 0  # the parameters, with each shared one split evenly among its readers
    unread: int = 0  # elements of stored tensors that nothing reads, and so no parameters

    @property
    def nbytes(self) -> int:
        return sum(self.bytes_by_type.values())


def tally(weights: Iterable[Weight]) -> Tally:
    """Add up weights, each only once."""
    total = Tally()
    for weight in {weight.key: weight for weight in weights}.values():
        if weight is GENERATED:
            total.has_generated = True
        else:
            total.parameters += weight.size
            total.statistics += weight.size if weight.is_statistic else 0
            nbytes = total.bytes_by_type.get(weight.dtype, 0) + weight.nbytes
            total.bytes_by_type[weight.dtype] = nbytes
    return total


def could_be_weight(tensor: Tensor) -> bool:
    """Tell whether a tensor is no scalar, and of no type that is used for indices or text."""
    return bool(tensor.shape) and tensor.dtype not in _INDEX_TYPES


def _is_mask(tensor: Tensor, use: Use) -> bool:
    """Tell whether a table only hides scores: with a huge negative number, or as a triangle.

    A learned bias differs by head. So a table for all heads is a mask too, if it hides nothing or
    its values are in another file.
    """
    if len(tensor.shape) < 2 or min(tensor.shape[-2:]) < 2:
        return False
    if use.is_on_all_heads and (tensor.filling == "zeros" or tensor.is_absent):
        return True
    if tensor.values is None:
        return False
    values = np.asarray(tensor.values).reshape(tensor.shape)
    if values.dtype.kind != "f":
        return False
    if (least := values.min(initial=0)) <= _HIDING:
        return bool(np.all((values == least) | (values == 0)))
    return not use.is_of_layer and bool(
        np.all(values == np.tri(tensor.shape[-2], tensor.shape[-1]))
    )


def _weight(key: str, tensor: Tensor, use: Use) -> Weight | None:
    """Return a tensor as a weight, or None if its use shows that it holds no parameters."""
    is_integer_weight = tensor.dtype == "int32" and tensor.shape and use.takes_integers
    if use.role is Role.SETTING or not (could_be_weight(tensor) or is_integer_weight):
        return None
    if tensor.size == 1 and not (use.learns_one_number or use.packing > 1):
        return None
    if use.role < Role.WEIGHT:
        is_unread_operand = use.role is Role.OPERAND and tensor.values is None
        is_learned = is_unread_operand or tensor.filling in ("ones", "other")
        if not is_learned:
            return None
    if _is_mask(tensor, use):
        return None
    size = round(tensor.size * use.packing)
    is_wide = use.packing > 1 or sum(length > 1 for length in tensor.shape) > 1
    is_matrix = is_wide and use.is_of_layer
    return Weight(key, tensor.dtype, size, tensor.nbytes, use.is_statistic, is_matrix)


def _weights(
    uses: Uses, outer: _ByName, prefix: str = "", site: str = ""
) -> list[tuple[Weight, ...]]:
    """Return the parameters that each node reads, in its subgraphs and function too.

    A last list has those that the graph returns, though no node makes them.
    """
    graph = uses.graph
    stored = dict(outer) | {name: (prefix + name, t) for name, t in graph.weights.items()}
    generated = set()
    for node in (node for node in graph.nodes if node.outputs):
        made, source = node.outputs[0], node.inputs[0] if node.inputs else ""
        if tensor := constant_value(node):
            # A function's calls share its constants, but not those that each call hands it.
            stored[made] = (site if node.attributes[0].ref else prefix) + made, tensor
        elif source in stored and table.plain_name(node) == "Identity":
            stored[made] = stored[source]
        elif source in stored and table.plain_name(node) == "ConstantOfShape":
            generated.add(made)

    def among(pairs: Iterable[tuple[str, Use]]) -> list[Weight]:
        return [w for name, use in pairs if name in stored and (w := _weight(*stored[name], use))]

    found: list[tuple[Weight, ...]] = [()] * len(graph.nodes)
    returned = dict(zip(graph.outputs, uses.results))
    for index in sorted(uses.of_reads):
        node = graph.nodes[index]
        reads = list(zip(node.reads, uses.of_reads[index]))
        is_alias = table.plain_name(node) == "Identity" and stored.keys() & node.outputs
        weights = [] if is_alias else among(reads)
        weights += among((name, returned.pop(name)) for name in node.outputs if name in returned)
        if (
            generated
            and table.category(node) in ("linear", "normalization")
            and any(name in generated and use.role is Role.WEIGHT for name, use in reads)
        ):
            weights.append(GENERATED)
        for name, inner in node.inner:
            place = f"{index}/{name}/"
            owner = f"{node.function}/" if inner is node.body else prefix + place
            weights += chain(*_weights(uses.inner[index, name], {}, owner, site + place))
        found[index] = tuple(weights)
    return [*found, tuple(among(returned.items()))]


def _unread(uses: Uses) -> int:
    """Count the elements of the initializers that could be weights, but that nothing reads."""
    tensors = (t for name, t in uses.graph.weights.items() if name not in uses.of_value)
    return sum(tensor.size for tensor in tensors if could_be_weight(tensor) and tensor.size > 1)


def _handing_on(part: Part) -> set[int]:
    """Return the plumbing that is left out, or that only moves constants to other nodes."""
    flow = part.flow
    return {
        index
        for index, node in enumerate(flow.nodes)
        if index not in part.roles.data
        and (index not in part.links or (flow.after[index] and table.only_moves(node)))
    }


class _Holdings:
    """The weights that each operator of a part reads, or that plumbing hands it."""

    def __init__(self, part: Part) -> None:
        flow = part.flow
        is_valid = not (flow.cyclic or flow.redefined)
        uses = Uses(part.graph, flow.outer, data=part.graph.inputs if is_valid else ())
        outer = {name: (f"outer/{name}", tensor) for name, tensor in flow.outer.items() if tensor}
        *self._by_node, returned = _weights(uses, outer)
        handing_on = _handing_on(part)
        self._feeders: dict[int, list[int]] = {}  # of plumbing, whose lists would be quadratic
        for index in flow.in_order({reader for p in handing_on for reader in flow.after[p]}):
            reads = zip(flow.producers[index], uses.of_reads.get(index, ()))
            feeders = [p for p, use in reads if p in handing_on and use.role is not Role.SETTING]
            self._feeders[index] = [p for p in feeders if p is not None]
            if index not in handing_on:
                self._by_node[index] = tuple(dict.fromkeys(self._reaching([index])))
                del self._feeders[index]
        chosen = self._reaching(sorted(part.chosen))
        self.total = tally(chain(chosen, returned if part.is_whole else ()))
        self.total.unread = _unread(uses) if part.is_whole else 0
        self._passing = handing_on & part.links.keys()  # shown, but their readers have the weights
        self._readers = part.links.keys()
        readings = self._readings(self._readers)
        self.shared = {key: count for key, count in readings.items() if count > 1}

    def _reaching(self, nodes: Sequence[int]) -> Iterator[Weight]:
        """Yield the weights that these nodes read, or that plumbing hands them."""
        seen: set[int] = set()
        waiting = list(reversed(nodes))
        while waiting:
            yield from self._by_node[index := waiting.pop()]
            if index in self._feeders and index not in seen:
                seen.add(index)
                waiting += reversed(self._feeders[index])

    def _readings(self, nodes: Set[int]) -> dict[str, int]:
        """Count, for each weight's key, how many of these nodes are shown and read it."""
        counts: dict[str, int] = collections.defaultdict(int)
        for index in nodes:
            if self._by_node[index] and index in self._readers and index not in self._passing:
                for key in {weight.key for weight in self._by_node[index]}:
                    counts[key] += 1
        return counts

    def of(self, operators: Iterable[int]) -> Tally:
        members = [
            index
            for index in operators
            if (self._by_node[index] or index in self._feeders) and index not in self._passing
        ]
        if not members:
            return Tally()
        weights = {weight.key: weight for weight in self._reaching(members)}
        found = tally(weights.values())
        for key, count in self._readings(set(members)).items():
            everywhere = self.shared.get(key, 1)
            found.portion += weights[key].size * count / everywhere
            if count < everywhere:
                found.shared += weights[key].size
                found.shares_matrix |= weights[key].is_matrix
        return found


_KNOWN: "weakref.WeakKeyDictionary[Part, _Holdings]" = weakref.WeakKeyDictionary()


class Parameters:
    """The parameters of a part, in `total` and by node.

    What plumbing reads counts for the nodes that it feeds. A part in layers shares the work with
    the part of its operators.
    """

    def __init__(self, shown: Part) -> None:
        self._shown, part = shown, shown.base or shown
        if part not in _KNOWN:
            _KNOWN[part] = _Holdings(part)
        self._held = _KNOWN[part]
        self.total = self._held.total

    @property
    def has_shared(self) -> bool:
        """Tell whether several shown nodes read any one weight."""
        return bool(self._held.shared)

    def of(self, nodes: Iterable[int]) -> Tally:
        """Count the parameters of some nodes, and how many of them other nodes read too."""
        return self._held.of(self._shown.spelt_out(nodes))
