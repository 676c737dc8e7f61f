"""A ModelProto becomes a Model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sphinx_onnx.model import limits
from sphinx_onnx.model.graph import NO_METADATA, Attribute, Function, Graph, Model, Node, Type
from sphinx_onnx.operators.qonnx import precision_named
from sphinx_onnx.reading.parsing import graphs_of, subgraphs, text_of
from sphinx_onnx.reading.protos import pb
from sphinx_onnx.reading.schemas import Schema, schema_of
from sphinx_onnx.reading.values import dtype_name, sparse_tensor_of, tensor_of, type_of, value_of

Declared = Mapping[tuple[str, str], str]  # the standard operator, by a custom one's domain and name
_FunctionKey = tuple[str, str, str]
_NEWEST = 10_000  # the version of a domain that the model does not import
_LONGEST_SHARED = 1024  # bytes of attributes
_NO_VERSION = 0, 2**63 - 1  # of a model; onnxruntime writes the second


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else text_of(name)


def _called(node: pb.NodeProto) -> _FunctionKey:
    return _domain(node.domain), node.op_type, node.overload


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(text_of, names))


def _function_name(key: _FunctionKey) -> str:
    domain, name, overload = _names(key)
    return (f"{domain}.{name}" if domain else name) + (f":{overload}" if overload else "")


def _opsets(imports: Iterable[pb.OperatorSetIdProto]) -> dict[str, int]:
    return {_domain(opset.domain): opset.version for opset in imports}


def _metadata(entries: Iterable[pb.StringStringEntryProto]) -> dict[str, str]:
    return {text_of(entry.key): text_of(entry.value) for entry in entries}


def _functions(model: pb.ModelProto) -> dict[_FunctionKey, pb.FunctionProto]:
    return {(_domain(f.domain), f.name, f.overload): f for f in model.functions}


def check_size(model: pb.ModelProto) -> None:
    """Refuse a model that is too large or too deep once its calls are expanded."""
    functions = _functions(model)
    measured: dict[_FunctionKey, tuple[int, int]] = {}

    def measure(nodes: Sequence[pb.NodeProto], level: int) -> tuple[int, int]:
        size, depth = len(nodes), 0
        for node in nodes if level <= limits.MAX_NESTING else ():
            if not (node.attribute or functions):
                continue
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


def convert(proto: pb.ModelProto, declared: Declared | None = None) -> Model:
    opsets = _opsets(proto.opset_import)
    converter = _Converter(proto, declared or {})
    graph = converter.graph(proto.graph, _Inherited(opsets))
    annotations = proto.graph.quantization_annotation
    has_precisions = any(tensor.precision for tensor in graph.weights.values())
    unshown = {
        "training information": proto.training_info,
        "quantization annotations": annotations and not has_precisions,
        "further quantization annotations": has_precisions and _say_more(annotations, graph),
        "device configurations": proto.configuration,
    }
    facts = {
        "domain": text_of(proto.domain),
        "model_version": "" if proto.model_version in _NO_VERSION else str(proto.model_version),
    }
    return Model(
        graph,
        tuple(opsets.items()),
        tuple(converter.function(key) for key in converter.functions),
        proto.ir_version,
        f"{text_of(proto.producer_name)} {text_of(proto.producer_version)}".strip(),
        text_of(proto.doc_string),
        {name: text for name, text in facts.items() if text} | _metadata(proto.metadata_props),
        tuple(name for name, present in unshown.items() if present),
    )


def _precision(annotation: pb.TensorAnnotation) -> str:
    return precision_named(_metadata(annotation.quant_parameter_tensor_names).get("finn_datatype"))


def _say_more(annotations: Iterable[pb.TensorAnnotation], graph: Graph) -> bool:
    """Tell whether any is about something else than the precision of a weight."""
    return any(
        text_of(a.tensor_name) not in graph.weights or not _precision(a) for a in annotations
    )


def _declared_opset(standard: str, proto: pb.NodeProto, imported: int) -> int:
    """Take the model's version of the operator, unless only the newest has such inputs."""
    schema = schema_of(standard, "", imported)
    return imported if schema != Schema() and len(proto.input) in schema.input_counts else _NEWEST


class _NodeForm(NamedTuple):
    """All of a node but its names and metadata. Most nodes have the form of an earlier one."""

    op: str
    domain: str
    attributes: tuple[Attribute, ...]
    slots: tuple[str, ...]
    graphs: tuple[tuple[str, Graph], ...]
    captures: tuple[str, ...]
    function: str
    body: Graph | None
    opset: int
    overload: str
    declared: str


class _Names(dict[str, str]):
    """Gives each name as text, and as one object however often the file has it."""

    def __missing__(self, name: str) -> str:
        text = self[name] = text_of(name)
        return text


@dataclass(frozen=True)
class _Inherited:
    """What a graph inherits from where it stands."""

    opsets: Mapping[str, int]
    calls: tuple[_FunctionKey, ...] = ()
    expands_calls: bool = True
    given: Mapping[str, pb.AttributeProto] = field(default_factory=dict)  # by the call
    forms: dict[object, _NodeForm] = field(default_factory=dict)  # of the nodes read here so far


def _about(proto: pb.GraphProto | pb.ValueInfoProto) -> dict[str, str]:
    entries = {"description": text_of(proto.doc_string), **_metadata(proto.metadata_props)}
    return {key: text for key, text in entries.items() if text}


class _Converter:
    def __init__(self, model: pb.ModelProto, declared: Declared) -> None:
        self.model, self.declared = model, declared
        self.functions = _functions(model)
        self.bodies: dict[object, Graph] = {}
        self._types: dict[bytes, Type | None] = {}  # a model has few distinct types
        self._name = _Names().__getitem__

    def _declared_types(self, graph: pb.GraphProto) -> dict[str, Type]:
        types = {}
        for value in (*graph.value_info, *graph.output, *graph.input):
            key = value.type.SerializeToString()
            if key not in self._types:
                self._types[key] = type_of(value.type)
            if found := self._types[key]:
                types[self._name(value.name)] = found
        return types

    def graph(self, proto: pb.GraphProto, place: _Inherited) -> Graph:
        weights = {self._name(t.name): tensor_of(t) for t in proto.initializer}
        weights |= {text_of(t.values.name): sparse_tensor_of(t) for t in proto.sparse_initializer}
        for annotation in proto.quantization_annotation:
            name, precision = text_of(annotation.tensor_name), _precision(annotation)
            if name in weights and precision not in ("", weights[name].dtype):
                weights[name] = replace(weights[name], precision=precision)
        inputs = _names(value.name for value in proto.input)
        # Before IR 4 every initializer had to be listed as an input.
        replaceable = inputs if self.model.ir_version >= 4 else ()
        about = {"": _about(proto)} | {
            text_of(v.name): _about(v) for v in (*proto.input, *proto.output)
        }
        declared = self._declared_types(proto)
        kinds = {(t.dtype, t.shape, t.sparse): t for t in weights.values()}
        types = {kind: tensor.type for kind, tensor in kinds.items()}
        return Graph(
            text_of(proto.name),
            tuple(self.node(node, place) for node in proto.node),
            tuple(name for name in inputs if name not in weights),
            _names(value.name for value in proto.output),
            weights,
            declared | {name: types[t.dtype, t.shape, t.sparse] for name, t in weights.items()},
            {name: declared.get(name, Type()) for name in replaceable if name in weights},
            about={name: entries for name, entries in about.items() if entries},
        )

    def node(self, proto: pb.NodeProto, place: _Inherited) -> Node:
        inputs = tuple(map(self._name, proto.input[:]))  # a slice is much quicker to go through
        stated = [attribute.SerializeToString() for attribute in proto.attribute[:]]
        if sum(map(len, stated)) > _LONGEST_SHARED:
            del stated
            form = self._form(proto, place)
        else:
            key = proto.op_type, proto.domain, proto.overload, len(inputs), *stated
            form = place.forms.get(key) or self._form(proto, place)
            if not form.graphs:
                place.forms[key] = form
        return Node(
            form.op,
            inputs,
            tuple(map(self._name, proto.output[:])),
            form.domain,
            text_of(proto.name),
            form.attributes,
            form.slots,
            _metadata(entries) if (entries := proto.metadata_props[:]) else NO_METADATA,
            form.graphs,
            form.captures,
            form.function,
            form.body,
            form.opset,
            form.overload,
            form.declared,
        )

    def _form(self, proto: pb.NodeProto, place: _Inherited) -> _NodeForm:
        op, domain = text_of(proto.op_type), _domain(proto.domain)
        opset = place.opsets.get(domain) or _NEWEST
        schema = schema_of(op, domain, opset)
        if (declared := self.declared.get((domain, op), "")) not in ("", "Identity"):
            opset = _declared_opset(declared, proto, place.opsets.get("") or _NEWEST)
            schema = schema_of(declared, "", opset)
        filled = [(a, place.given.get(a.ref_attr_name, a)) for a in proto.attribute]
        function, body = "", None
        if self.functions and (key := _called(proto)) in self.functions:
            function, schema = _function_name(key), Schema(_names(self.functions[key].input))
            stated = {
                a.name for a, value in filled if not (place.expands_calls and value.ref_attr_name)
            }
            filled += ((a, a) for a in self.functions[key].attribute_proto if a.name not in stated)
            if key not in place.calls and place.expands_calls:
                body = self.body(key, {a.name: value for a, value in filled}, place)
        attributes = []
        graphs: list[tuple[str, Graph]] = []
        for attribute, value in filled:
            if value.HasField("g") or value.graphs:
                graphs += ((n, self.graph(g, place)) for n, g in graphs_of(attribute.name, value))
            else:
                attributes.append(_attribute(attribute, value, schema))
        return _NodeForm(
            op,
            domain,
            tuple(attributes),
            schema.slots(len(proto.input)),
            tuple(graphs),
            tuple(dict.fromkeys(name for _, graph in graphs for name in graph.free_names())),
            function,
            body,
            opset,
            text_of(proto.overload),
            declared,
        )

    def function(self, key: _FunctionKey) -> Function:
        proto = self.functions[key]
        place = _Inherited(_opsets(proto.opset_import), calls=(key,), expands_calls=False)
        attributes = [Attribute(text_of(name), None) for name in proto.attribute]
        attributes += [_attribute(a, a, Schema()) for a in proto.attribute_proto]
        return Function(
            _function_name(key),
            self.graph(_as_graph(proto), place),
            tuple(attributes),
            place.opsets,
        )

    def body(
        self, key: _FunctionKey, given: Mapping[str, pb.AttributeProto], place: _Inherited
    ) -> Graph:
        """Return a function's body for one call, whose attributes fill its references."""
        memo = key, place.calls, *((name, a.SerializeToString()) for name, a in given.items())
        if memo not in self.bodies:
            function = self.functions[key]
            opsets = {**place.opsets, **_opsets(function.opset_import)}
            inside = _Inherited(opsets, (*place.calls, key), given=given)
            self.bodies[memo] = self.graph(_as_graph(function), inside)
        return self.bodies[memo]


def _attribute(proto: pb.AttributeProto, filled: pb.AttributeProto, schema: Schema) -> Attribute:
    """`filled` is the attribute itself or, for a reference, what the call gave."""
    name, ref = text_of(proto.name), text_of(proto.ref_attr_name)
    if filled.ref_attr_name:
        return Attribute(name, None, ref)
    value = value_of(filled)
    label = dtype_name(value) if name in schema.element_types and isinstance(value, int) else ""
    return Attribute(name, value, ref, not ref and schema.is_default(name, value), label)


def _as_graph(function: pb.FunctionProto) -> pb.GraphProto:
    graph = pb.GraphProto(name=function.name, node=function.node, value_info=function.value_info)
    graph.input.extend(pb.ValueInfoProto(name=name) for name in function.input)
    graph.output.extend(pb.ValueInfoProto(name=name) for name in function.output)
    return graph
