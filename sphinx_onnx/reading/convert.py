"""A ModelProto becomes a Model."""

import collections
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import onnx

from sphinx_onnx.model import limits
from sphinx_onnx.model.graph import Attribute, Function, Graph, Model, Node, Type
from sphinx_onnx.reading import inference, standins
from sphinx_onnx.reading.parsing import all_nodes, subgraphs, text_of
from sphinx_onnx.reading.schemas import Schema, schema_of
from sphinx_onnx.reading.values import dtype_name, sparse_tensor_of, tensor_of, value_of

_FunctionKey = tuple[str, str, str]
_REFERENCE = "sphinx_onnx.ref:"


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else text_of(name)


def _called(node: onnx.NodeProto) -> _FunctionKey:
    return _domain(node.domain), node.op_type, node.overload


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(text_of, names))


def _function_name(key: _FunctionKey) -> str:
    domain, name, overload = _names(key)
    return (f"{domain}.{name}" if domain else name) + (f":{overload}" if overload else "")


def _opsets(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {_domain(opset.domain): opset.version for opset in imports}


def _metadata(entries: Iterable[onnx.StringStringEntryProto]) -> dict[str, str]:
    return {text_of(entry.key): text_of(entry.value) for entry in entries}


def _functions(model: onnx.ModelProto) -> dict[_FunctionKey, onnx.FunctionProto]:
    return {(_domain(f.domain), f.name, f.overload): f for f in model.functions}


def check_size(model: onnx.ModelProto) -> None:
    """Refuse a model that is too large or too deep once its calls are expanded."""
    functions = _functions(model)
    measured: dict[_FunctionKey, tuple[int, int]] = {}

    def measure(nodes: Sequence[onnx.NodeProto], level: int) -> tuple[int, int]:
        size, depth = len(nodes), 0
        for node in nodes if level <= limits.MAX_NESTING else ():
            inner = [measure(graph.node, level + 1) for _, graph in subgraphs(node)]
            if functions and (key := _called(node)) in functions:
                if key not in measured:
                    measured[key] = (0, -1)  # a recursive call is not expanded
                    measured[key] = measure(functions[key].node, level + 1)
                inner.append(measured[key])
            for inner_size, inner_depth in inner:
                size, depth = size + inner_size, max(depth, inner_depth + 1)
        if level + depth > limits.MAX_NESTING:
            raise limits.refusal("the nesting of subgraphs and calls", limits.MAX_NESTING, "levels")
        if size > limits.MAX_NODES:
            raise limits.refusal("the model", limits.MAX_NODES, "nodes")
        return size, depth

    measure(model.graph.node, 0)


def convert(proto: onnx.ModelProto, infers: bool) -> Model:
    opsets = _opsets(proto.opset_import)
    ir_version = proto.ir_version
    originals = {}
    if infers:
        originals = standins.put_in(proto.graph)
        proto = inference.infer(proto)
    types = inference.declared_types(proto.graph)
    if infers:
        inference.refine(proto, types)
    standins.take_out(proto.graph, originals)
    converter = _Converter(proto, infers)
    graph = converter.graph(proto.graph, _Place(_opsets(proto.opset_import)), types)
    unshown = {
        "inferred shapes": not infers,
        "training information": proto.training_info,
        "quantization annotations": proto.graph.quantization_annotation,
        "device configurations": proto.configuration,
    }
    facts = {
        "domain": text_of(proto.domain),
        "model_version": str(proto.model_version or ""),
    }
    return Model(
        graph,
        tuple(opsets.items()),
        tuple(converter.function(key) for key in converter.functions),
        ir_version,
        f"{text_of(proto.producer_name)} {text_of(proto.producer_version)}".strip(),
        text_of(proto.doc_string),
        {name: text for name, text in facts.items() if text} | _metadata(proto.metadata_props),
        tuple(name for name, present in unshown.items() if present),
    )


@dataclass(frozen=True)
class _Place:
    """What a graph inherits from where it stands."""

    opsets: Mapping[str, int]
    outer: Mapping[str, onnx.TypeProto] = field(default_factory=dict)
    outer_types: Mapping[str, Type] = field(default_factory=dict)
    calls: tuple[_FunctionKey, ...] = ()
    expands_calls: bool = True


class _Converter:
    def __init__(self, model: onnx.ModelProto, infers: bool) -> None:
        self.model, self.infers = model, infers
        self.functions = _functions(model)
        self.bodies: dict[object, Graph] = {}

    def graph(
        self, proto: onnx.GraphProto, place: _Place, types: dict[str, Type] | None = None
    ) -> Graph:
        types = types or inference.declared_types(proto)
        weights = {text_of(t.name): tensor_of(t) for t in proto.initializer}
        weights |= {text_of(t.values.name): sparse_tensor_of(t) for t in proto.sparse_initializer}
        types |= {name: tensor.type for name, tensor in weights.items()}
        visible = collections.ChainMap(types, place.outer_types) if place.outer_types else types  # type: ignore[arg-type]
        place = replace(place, outer_types=visible)
        if self.functions:
            own = {v.name: v.type for v in (*proto.value_info, *proto.output, *proto.input)} | {
                t.name: onnx.helper.make_tensor_type_proto(t.data_type, t.dims)
                for t in proto.initializer
            }
            place = replace(place, outer=collections.ChainMap(own, place.outer))  # type: ignore[arg-type]
        inputs = _names(value.name for value in proto.input)
        # Before IR 4 every initializer had to be listed as an input.
        replaceable = inputs if self.model.ir_version >= 4 else ()
        return Graph(
            text_of(proto.name),
            tuple(self.node(node, place) for node in proto.node),
            tuple(name for name in inputs if name not in weights),
            _names(value.name for value in proto.output),
            weights,
            visible,
            frozenset(name for name in replaceable if name in weights),
        )

    def node(self, proto: onnx.NodeProto, place: _Place) -> Node:
        op, domain = text_of(proto.op_type), _domain(proto.domain)
        schema = schema_of(op, domain, place.opsets.get(domain))
        function, body = "", None
        if self.functions and (key := _called(proto)) in self.functions:
            function, schema = _function_name(key), Schema(_names(self.functions[key].input))
            if key not in place.calls and place.expands_calls:
                body = self.body(key, proto, place)
        graphs = tuple((name, self.graph(graph, place)) for name, graph in subgraphs(proto))
        return Node(
            op,
            _names(proto.input),
            _names(proto.output),
            domain,
            text_of(proto.name),
            tuple(
                _attribute(a, schema) for a in proto.attribute if not (a.HasField("g") or a.graphs)
            ),
            schema.slots(len(proto.input)),
            _metadata(proto.metadata_props),
            graphs,
            tuple(dict.fromkeys(name for _, graph in graphs for name in graph.free_names())),
            function,
            body,
        )

    def function(self, key: _FunctionKey) -> Function:
        proto = self.functions[key]
        place = _Place(_opsets(proto.opset_import), calls=(key,), expands_calls=False)
        attributes = [Attribute(text_of(name), None) for name in proto.attribute]
        attributes += [_attribute(attribute, Schema()) for attribute in proto.attribute_proto]
        return Function(
            _function_name(key),
            self.graph(_as_graph(proto), place),
            tuple(attributes),
            place.opsets,
        )

    def body(self, key: _FunctionKey, call: onnx.NodeProto, place: _Place) -> Graph:
        """Type the function's body for one call, whose attributes fill its references."""
        function = self.functions[key]
        given = {a.name: a for a in (*function.attribute_proto, *call.attribute)}
        operands = [place.outer.get(name, onnx.TypeProto()) for name in call.input]
        memo = key, place.calls, *(p.SerializeToString() for p in (*operands, *given.values()))
        if memo not in self.bodies:
            graph = _as_graph(function)
            for value, operand in zip(graph.input, operands):
                value.type.CopyFrom(operand)
            for attribute in (a for node in all_nodes(graph.node) for a in node.attribute):
                if attribute.ref_attr_name in given:
                    name, reference = attribute.name, attribute.ref_attr_name
                    attribute.CopyFrom(given[reference])
                    attribute.name = name
                    # Inference wants no reference here; the label still does.
                    attribute.ClearField("ref_attr_name")
                    attribute.doc_string = _REFERENCE + text_of(reference)
            if self.infers:
                used = {_called(node) for node in all_nodes(graph.node)} & self.functions.keys()
                alone = onnx.ModelProto(
                    graph=graph,
                    opset_import=function.opset_import,
                    functions=self.model.functions if used else (),
                )
                graph = inference.infer(alone).graph
            inside = _Place(_opsets(function.opset_import), calls=(*place.calls, key))
            self.bodies[memo] = self.graph(graph, inside)
        return self.bodies[memo]


def _attribute(proto: onnx.AttributeProto, schema: Schema) -> Attribute:
    name = text_of(proto.name)
    if proto.ref_attr_name:
        return Attribute(name, None, text_of(proto.ref_attr_name))
    value = value_of(proto)
    if (note := text_of(proto.doc_string)).startswith(_REFERENCE):
        return Attribute(name, value, note.removeprefix(_REFERENCE))
    label = dtype_name(value) if name in schema.element_types and isinstance(value, int) else ""
    return Attribute(name, value, is_default=schema.is_default(name, value), label=label)


def _as_graph(function: onnx.FunctionProto) -> onnx.GraphProto:
    graph = onnx.GraphProto(name=function.name, node=function.node, value_info=function.value_info)
    graph.input.extend(onnx.ValueInfoProto(name=name) for name in function.input)
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in function.output)
    return graph
