"""The `dims` and `inputs` options: give the inputs their sizes, then infer the rest."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence, Set

from sphinx_onnx.diagnostics import Error, Subtype, shorten, suggest
from sphinx_onnx.model import sizes
from sphinx_onnx.model.graph import Dim, Graph, Model, Type
from sphinx_onnx.model.sizes import Size
from sphinx_onnx.options import InputShapes
from sphinx_onnx.shapes import inference
from sphinx_onnx.shapes.stored import sized, substituted


def _types(graph: Graph) -> Iterator[Type]:
    yield from (*graph.types.values(), *graph.defaults.values())
    for node in graph.nodes:
        for _, inner in node.graphs:
            yield from _types(inner)


def _size_names(model: Model) -> set[str]:
    shapes = {(found.inner or found).shape or () for found in _types(model.graph)}
    atoms = (atom for shape in shapes for size in shape for atom in sizes.atoms_in(size))
    return {atom.name for atom in atoms if atom.name}


def _spelt_as_known(option: str, noun: str, name: str, known: Sequence[str]) -> str:
    matches = [name] if name in known else [k for k in known if k.lower() == name.lower()]
    if len(matches) != 1:
        message = f"{option}: no {noun} is named '{shorten(name, 80)}'; {suggest(name, known)}"
        raise Error(Subtype.SELECT, message)
    return matches[0]


def with_shapes(
    models: Sequence[Model], dims: Sequence[tuple[str, int]], inputs: InputShapes
) -> list[Model]:
    """Each name in `dims` and in `inputs` must be in at least one of the models."""
    names = sorted({name for model in models for name in _size_names(model)}) if dims else []
    values = {_spelt_as_known("dims", "dimension", name, names): size for name, size in dims}
    graphs = [model.graph for model in models]
    ports = list(dict.fromkeys(name for g in graphs for name in (*g.inputs, *g.defaults)))
    shapes = {_spelt_as_known("inputs", "input", name, ports): shape for name, shape in inputs}
    return [_sized_model(model, values, shapes) for model in models]


def _declared(graph: Graph, name: str) -> Type:
    """A size with no name gets a symbol, so that it can be followed and asked for."""
    found = graph.types.get(name, Type())
    shape = found.shape and tuple(
        sizes.symbol("unnamed", f"{name}[{axis}]") if size is None else size
        for axis, size in enumerate(found.shape)
    )
    return dataclasses.replace(found, shape=shape)


def _pairs(name: str, found: Type, shape: Sequence[int | None]) -> list[tuple[Dim, int | None]]:
    if found.kind != "tensor":
        raise Error(Subtype.OPTION, f"inputs: '{name}' is no tensor; size it with dims")
    if found.shape is not None and len(found.shape) != len(shape):
        message = f"inputs: '{name}' has {len(found.shape)} axes, not {len(shape)}"
        raise Error(Subtype.OPTION, f"{message}; give a size for each")
    return list(zip(found.shape or [None] * len(shape), shape))


def _outgrows_default(graph: Graph, name: str, values: Mapping[str, int]) -> bool:
    pairs = zip(graph.defaults[name].shape or (), graph.weights[name].shape)
    return any(substituted(size, values) not in (size, stored) for size, stored in pairs)


def _without_defaults(graph: Graph, names: Set[str]) -> Graph:
    """Make inputs of the initializers that the author gives other sizes."""
    if not names:
        return graph
    types = {name: found for name, found in graph.defaults.items() if name in names}
    return dataclasses.replace(
        graph,
        inputs=(*graph.inputs, *types),
        weights={name: tensor for name, tensor in graph.weights.items() if name not in names},
        defaults={name: found for name, found in graph.defaults.items() if name not in names},
        types={**graph.types, **types},
    )


def _sized_model(
    model: Model, values: Mapping[str, int], shapes: Mapping[str, Sequence[int | None]]
) -> Model:
    graph = _without_defaults(model.graph, model.graph.defaults.keys() & shapes.keys())
    types = {name: _declared(graph, name) for name in graph.inputs}
    given = {name: _pairs(name, types[name], shapes[name]) for name in types if name in shapes}
    pairs = [(old, new) for each in given.values() for old, new in each if new is not None]
    # A size that is given for one input goes for the others that have its name.
    implied: dict[str, set[int]] = {}
    for old, new in pairs:
        if isinstance(old, Size) and old.atom and old.atom.name:
            implied.setdefault(old.atom.name, set()).add(new)
    for name in implied.keys() & values.keys():
        if implied[name] != {values[name]}:
            message = f"dims and inputs give '{shorten(name, 80)}' different sizes; drop one"
            raise Error(Subtype.OPTION, message)
    values = {name: min(found) for name, found in implied.items() if len(found) == 1} | dict(values)
    graph = _without_defaults(
        graph, {n for n in graph.defaults if _outgrows_default(graph, n, values)}
    )
    types = {name: _declared(graph, name) for name in graph.inputs}
    for name, each in given.items():
        shape = tuple(old if new is None else new for old, new in each)
        types[name] = dataclasses.replace(types[name], shape=shape)
    trusts = all(old == new for old, new in pairs if isinstance(old, int))
    inputs = {name: sized(found, values) for name, found in types.items() if found != Type()}
    typed, misfit = inference.infer(graph, inputs, values, trusts)
    as_declared = {name: _declared(graph, name) for name in inputs}
    if misfit and given and not inference.infer(graph, as_declared, {}, True).misfit:
        node = shorten(f"{misfit.op} '{misfit.name or ''.join(misfit.outputs[:1])}'", 120)
        message = f"inputs: {node} cannot run on these sizes; give sizes that the model accepts"
        raise Error(Subtype.OPTION, message)
    functions = tuple(
        dataclasses.replace(f, graph=inference.infer(f.graph, {}, values, True).graph)
        for f in model.functions
    )
    return dataclasses.replace(model, graph=typed, functions=functions)
