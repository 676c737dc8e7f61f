"""Choose, of the sizes that are offered to several models, those that apply to the ones at hand."""

from collections.abc import Sequence

from sphinx_onnx.model import sizes
from sphinx_onnx.model.graph import Model, Type
from sphinx_onnx.options import InputShapes, Offer

_Axes = list[set[str]]  # the names in each size of an input, in lower case


def settled(models: Sequence[Model], own: Offer, offers: Sequence[Offer]) -> Offer:
    """Add to a directive's `own` sizes those offered. A size that is given first stays."""
    ports = _input_axes(models)
    known = {name for axes in ports.values() for axis in axes for name in axis}
    dims: dict[str, int] = {}
    shapes: dict[str, tuple[int | None, ...]] = {}
    for offer in (own, *offers):
        given = _named_by(dims, tuple(shapes.items()), ports)
        shaped = {name.lower() for name in shapes}
        for name, size in offer.dims:
            if name.lower() not in given and (offer.insists or name.lower() in known):
                dims[name] = size
        for name, shape in offer.inputs:
            if name.lower() not in shaped and (offer.insists or name.lower() in ports):
                is_given = {k for k, axis in enumerate(ports.get(name.lower(), ())) if axis & given}
                shapes[name] = tuple(None if k in is_given else n for k, n in enumerate(shape))
    return Offer(tuple(dims.items()), tuple(shapes.items()))


def _input_axes(models: Sequence[Model]) -> dict[str, _Axes]:
    types: dict[str, Type] = {}
    for graph in (model.graph for model in models):
        types |= {name: graph.types.get(name, Type()) for name in graph.inputs}
        types |= graph.defaults
    return {
        name.lower(): [
            {atom.name.lower() for atom in sizes.atoms_in(size) if atom.name}
            for size in (found.inner or found).shape or ()
        ]
        for name, found in types.items()
    }


def _named_by(dims: dict[str, int], shapes: InputShapes, ports: dict[str, _Axes]) -> set[str]:
    """Return the names of the sizes that have a value, by themselves or by an input's shape."""
    pairs = (pair for name, shape in shapes for pair in zip(ports.get(name.lower(), ()), shape))
    implied = (name for axis, size in pairs if size is not None for name in axis)
    return {*map(str.lower, dims), *implied}
