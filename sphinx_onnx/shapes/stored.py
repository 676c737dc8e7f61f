"""The shapes that a file states. They may be stale, so they only fill what inference leaves."""

import collections
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from sphinx_onnx.model import sizes
from sphinx_onnx.model.graph import Dim, Graph, Shape, Type
from sphinx_onnx.model.knowledge import Knowledge
from sphinx_onnx.model.sizes import Atom, Extent, Size


def substituted(size: Dim, values: Mapping[str, int]) -> Dim:
    """Put numbers in place of the symbols of these names."""
    if not isinstance(size, Size):
        return size
    known = Knowledge()

    def replacement(atom: Atom) -> Extent:
        if not atom.args and atom.name in values:
            return values[atom.name]
        return known.rebuilt(atom, [substituted(arg, values) or 0 for arg in atom.args])

    found = sizes.replaced(size, replacement)
    return found if isinstance(found, int | Size) else None


def sized(found: Type, values: Mapping[str, int]) -> Type:
    if not values:
        return found
    shape = found.shape and tuple(substituted(size, values) for size in found.shape)
    return Type(found.kind, found.dtype, shape, found.inner and sized(found.inner, values))


def _unheeded(graph: Graph, inputs: Mapping[str, Type]) -> dict[str, set[tuple[int, Dim]]]:
    """Return, by value, the axis and size of each free size that the stored shapes never name."""
    made = {name for node in graph.nodes for name in node.outputs}.difference(graph.outputs)
    stated = {size for name in made for size in graph.types.get(name, Type()).shape or ()}
    atoms = {atom for size in stated for atom in sizes.atoms_in(size)}
    found: dict[str, set[tuple[int, Dim]]] = collections.defaultdict(set)
    if None in stated or any(atom.kind == "unnamed" for atom in atoms):
        return found  # any of them may stand for it
    for name, given in inputs.items():
        pairs = enumerate(zip(graph.types.get(name, Type()).shape or (), given.shape or ()))
        for axis, (old, new) in pairs:
            if not isinstance(old, int) and atoms.isdisjoint(sizes.atoms_in(old)):
                found[name].add((axis, new))
    for node in map(graph.nodes.__getitem__, graph.running_order()):
        reaching = {pair for name in node.reads for pair in found.get(name, ())}
        found.update((name, reaching) for name in node.outputs if name)
    return found


def _doubted(shape: Shape, free: set[tuple[int, Dim]]) -> Shape:
    """Suspect a 1 on a free axis. In a shape of only numbers, any 1 and any free axis."""
    axes, given = zip(*free)
    is_suspect = any if all(isinstance(size, int) for size in shape) else all
    return tuple(
        None if size not in given and is_suspect((size == 1, axis in axes)) else size
        for axis, size in enumerate(shape)
    )


def without_stale(graph: Graph, inputs: Mapping[str, Type]) -> Graph:
    """Blank the stored numbers that may date from before an input's size was made free."""
    blanked = {}
    for name, free in _unheeded(graph, inputs).items():
        stated = graph.types.get(name, Type())
        if name in inputs or not (free and stated.shape):
            continue
        shape = _doubted(stated.shape, free)
        if shape != stated.shape:
            blanked[name] = replace(stated, shape=shape)
    return replace(graph, types={**graph.types, **blanked}) if blanked else graph


@dataclass
class Stored:
    """`taken` holds the symbols that have a meaning already, such as those of the inputs."""

    values: Mapping[str, int]
    taken: set[Atom] = field(default_factory=set)
    is_trusted: bool = True
    was_used: bool = False
    was_wrong: bool = False

    def completed(self, found: Type, stated: Type, known: Knowledge) -> Type:
        dtype = found.dtype or stated.dtype
        if not self.is_trusted:
            stated = Type(stated.kind, stated.dtype, None, stated.inner)
        if found.kind != "tensor" or stated.kind != "tensor":
            is_blank = found == Type() or (found.kind == stated.kind and found.inner is None)
            return sized(stated, self.values).as_stated if is_blank else found
        if stated.shape is None:
            return found if found.dtype else Type("tensor", dtype, found.shape)
        if found.shape is None:
            self.was_used = True
            shape = (self._size(known.fresh(), size, known) for size in stated.shape)
            return Type("tensor", dtype, tuple(shape))
        if found.shape == stated.shape and found.dtype:
            return found
        if len(found.shape) != len(stated.shape):
            self.was_wrong |= bool(stated.shape)  # some tools write an unknown rank as a scalar
            return found
        pairs = zip(found.shape, stated.shape)
        return Type("tensor", dtype, tuple(self._size(a, b, known) for a, b in pairs))

    def _size(self, found: Dim, stated: Dim, known: Knowledge) -> Dim:
        if stated == 0 or not sizes.can_be_stated(stated) or found is None:
            return found  # a stored 0 often means unknown
        named = [atom for atom in sizes.atoms_in(stated) if not atom.args]
        is_new_name = isinstance(stated, Size) and stated.atom and stated.atom not in self.taken
        stated = substituted(stated, self.values) if self.values else stated
        found = known.resolve(found)
        if isinstance(stated, int) and not named and sizes.can_be_stated(found):
            self.was_wrong |= found != stated
        atom = found.atom if isinstance(found, Size) else None
        if atom is None or stated is None or atom.kind not in ("lost", "data"):
            return found
        if is_new_name or (atom.kind == "lost" and self.taken.issuperset(named)):
            self.taken.update(named)
            self.was_used = True
            return known.equal(found, stated)
        return found
