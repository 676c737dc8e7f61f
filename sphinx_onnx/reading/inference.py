"""Best-effort shapes: onnx's own inference, refined symbolically where it gives up."""

import ast
import contextlib
import dataclasses
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import onnx

from sphinx_onnx.model.graph import SYMBOL, Dim, Type
from sphinx_onnx.reading.parsing import all_nodes, complete_header, subgraphs, text_of
from sphinx_onnx.reading.values import dim_of, type_of

MAX_REFINED_NODES = 5_000  # refining costs about a millisecond a node
_FUNCTIONS: dict[object, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    "floor": math.floor,
    "ceiling": math.ceil,
    "max": max,
    "min": min,
}


def infer(model: onnx.ModelProto) -> onnx.ModelProto:
    complete_header(model)
    infer_shapes = onnx.shape_inference.infer_shapes
    with contextlib.suppress(Exception):  # it raises many types on models that we still draw
        return infer_shapes(model, data_prop=True)
    return model


def declared_types(graph: onnx.GraphProto) -> dict[str, Type]:
    types = {}
    known: dict[bytes, Type | None] = {}  # a model has few distinct types
    for value in (*graph.value_info, *graph.output, *graph.input):
        key = value.type.SerializeToString()
        if key not in known:
            known[key] = type_of(value.type)
        if found := known[key]:
            types[text_of(value.name)] = found
    return types


def refine(model: onnx.ModelProto, types: dict[str, Type]) -> None:
    """Fill unknown dimensions of the main graph with what follows from the inputs' own."""
    graph = model.graph
    made = (types.get(name) for node in graph.node for name in node.output if name)
    if len(graph.node) > MAX_REFINED_NODES or all(map(_is_complete, made)):
        return
    import onnx_ir
    import onnx_shape_inference

    symbols = {s for dim in _dims(graph.input) for s in SYMBOL.findall(text_of(dim.dim_param))}
    try:
        refined = onnx_ir.from_proto(model)
    except onnx_ir.serde.SerdeError:
        return  # it rejects some valid models
    for value in (value for node in refined.graph for value in node.outputs):
        if not _is_complete(types.get(value.name or "")):
            value.shape = None  # onnx's invented names would win the merge
    with contextlib.suppress(Exception):  # what it found before it stopped still holds
        onnx_shape_inference.infer_symbolic_shapes(refined, warn_on_missing=False)
    for value in (value for node in refined.graph for value in node.outputs):
        if value.shape is not None and value.name:
            found = tuple(_trusted(dim, symbols) for dim in value.shape)
            old = types.get(value.name, Type())
            if old.kind == "tensor" and (old.shape is None or len(old.shape) == len(found)):
                pairs = zip(old.shape or found, found)
                shape = tuple(new if dim is None else dim for dim, new in pairs)
                types[value.name] = dataclasses.replace(old, shape=shape)


def _is_complete(found: Type | None) -> bool:
    if found is None:
        return False
    return found.kind != "tensor" or (found.shape is not None and None not in found.shape)


def _trusted(dim: Any, symbols: set[str]) -> Dim:
    if isinstance(dim, int):
        return dim if dim >= 0 else None
    name = dim.value or ""
    used = set(SYMBOL.findall(name))
    return name if used and used <= symbols and "unk__" not in name else None


def _dims(values: Iterable[onnx.ValueInfoProto]) -> Iterator[onnx.TensorShapeProto.Dimension]:
    for value in values:
        yield from value.type.tensor_type.shape.dim


def fix_dims(model: onnx.ModelProto, sizes: Mapping[str, int]) -> set[str]:
    """Put sizes in place of symbols, in expressions too. Return the symbols that were there."""
    inner = (graph for node in all_nodes(model.graph.node) for _, graph in subgraphs(node))
    symbols = set()
    for graph in (model.graph, *inner):
        for dim in _dims((*graph.input, *graph.value_info, *graph.output)):
            name = dim_of(dim)
            if isinstance(name, str):
                symbols |= {name, *SYMBOL.findall(name)}
                text = SYMBOL.sub(lambda m: str(sizes.get(m[0], m[0])), name)
                dim.dim_param = text
                with contextlib.suppress(
                    SyntaxError, KeyError, ArithmeticError, TypeError, ValueError
                ):
                    size = (
                        sizes[name]
                        if name in sizes
                        else _evaluate(ast.parse(text, mode="eval").body)
                    )
                    if size == int(size):
                        dim.dim_value = int(size)
    return symbols


def _evaluate(tree: ast.expr) -> Any:
    match tree:
        case ast.Constant(value=int(number)):
            return number
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_evaluate(operand)
        case ast.BinOp(left=left, op=op, right=right):
            return _FUNCTIONS[type(op)](_evaluate(left), _evaluate(right))
        case ast.Call(func=ast.Name(id=name), args=args):
            return _FUNCTIONS[name.lower()](*map(_evaluate, args))
    raise ValueError
