"""Spell a graph in plain steps: fused nodes fall apart, and casts and quantisers drop out."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

from sphinx_onnx.analysis.fillers import spread
from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.analysis.plumbing import Roles, by_values
from sphinx_onnx.layers.narrowing import has_one_reader, is_sign, narrowed_to
from sphinx_onnx.layers.net import NOTHING, Net, Step, Value
from sphinx_onnx.model.graph import Attribute, Node, Type, bits_of
from sphinx_onnx.operators import table
from sphinx_onnx.operators.quantisers import packed_as

_CARRIERS = (
    "Identity",
    "QuantizeLinear",
    "DequantizeLinear",
    "ReorderInput",
    "ReorderOutput",
    "Quant",
)
_NEUTRAL = {"Mul": 1, "Div": 1, "Add": 0, "Sub": 0}
_FILLINGS = {"ones": 1, "zeros": 0}
_CONVERTING = ("DynamicQuantizeLinear", "Cast", "CastLike", "Reshape", "Expand", "Dropout")
_MAY_CARRY = {*_CARRIERS, *_NEUTRAL, *_CONVERTING}
_WEIGHT_CARRIERS = (
    "Identity",
    "Cast",
    "Transpose",
    "Reshape",
    "Squeeze",
    "Unsqueeze",
    "DequantizeLinear",
    "QuantizeLinear",
)
_LEARNING = ("linear", "attention", "embedding", "normalization", "control")
_ACTIVATION_SETTINGS = {"Clip": ("min", "max"), "Gelu": ("approximate",)}
Fusion = Callable[["Lowering", Node], None]  # adds the plain steps of a fused node


def _is_float(found: Type | None) -> bool:
    return found is not None and found.dtype in ("float16", "bfloat16", "float32", "float64")


def narrow_name(dtype: str, block: object = None) -> str:
    """Name a precision as people do."""
    bits = bits_of(dtype)
    name = f"{bits}-bit" if 0 < bits < 8 else dtype
    return f"{name}, blocks of {block}" if isinstance(block, int) and block > 1 else name


class Lowering:
    def __init__(self, flow: Flow, roles: Roles) -> None:
        self.flow, self.roles, self.graph = flow, roles, flow.graph
        self.net = Net(flow)
        self.scales: dict[str, Value] = {}  # of dynamic quantisation, and the value that each is of
        self.index = 0

    def value(self, name: str) -> Value:
        if not name:
            return NOTHING
        if (value := self.net.values.get(name)) is None:
            maker = self.flow.maker.get(name)
            is_data = self.flow.is_fed(name) if maker is None else maker in self.roles.data
            value = self.net.values[name] = Value(
                name,
                self.graph.types.get(name),
                is_data,
                not is_data and maker not in self.roles.varying,
                self.graph.constants.get(name),
                self._stored_as(name, is_data),
            )
        return value

    def _stored_as(self, name: str, is_data: bool) -> str:
        block = None
        while True:
            found, maker = self.graph.types.get(name), self.flow.maker.get(name)
            tensor = self.flow.stored(maker, name)
            dtype = (tensor.precision if tensor else "") or (found.dtype if found else "")
            node = None if maker is None or is_data else self.flow.nodes[maker]
            if node and table.plain_name(node) in ("Unpack", "DequantizePacked"):
                return narrow_name(packed_as(node), block)
            if node and table.plain_name(node) == "Quant":
                return narrow_name(narrowed_to(self.graph, node))
            if not node or not node.inputs or table.plain_name(node) not in _WEIGHT_CARRIERS:
                return narrow_name(dtype, block)
            if table.plain_name(node) == "QuantizeLinear":
                return narrow_name(dtype, block)
            name, block = node.inputs[0], block or node.attribute("block_size")

    def _uniform(self, value: Value) -> float | None:
        """Return the number that a constant holds: as a scalar, or as repeated ones or zeros."""
        if value.scalar is not None:
            return value.scalar
        return _FILLINGS.get(spread(self.graph, value.name, self.flow.node_making))

    def _carried(self, node: Node, op: str) -> Value | None:
        """Return the value that a node passes on unchanged, if it does."""
        if op not in _MAY_CARRY or not node.inputs or not node.outputs:
            return None
        if op == "Mul" and any(name in self.scales for name in node.inputs):
            tensors = [n for n in node.inputs if n not in self.scales and self.value(n).is_data]
            if not tensors:
                self.scales[node.outputs[0]] = next(filter(None, map(self.scales.get, node.inputs)))
            return self.value(tensors[0]) if tensors else self.scales[node.outputs[0]]
        inputs = self._plain_inputs(node)
        source, types = inputs[0] if inputs else NOTHING, self.graph.types
        old, new = types.get(node.inputs[0]), types.get(node.outputs[0])
        if op in _NEUTRAL:
            if len(inputs) != 2 or inputs[0].is_data == inputs[1].is_data:
                return None
            source, other = inputs if inputs[0].is_data else inputs[::-1]
            is_neutral = self._uniform(other) == _NEUTRAL[op] and (
                op in ("Mul", "Add") or inputs[0].is_data
            )
            return source if is_neutral and new and source.shape == new.shape else None
        if op == "DynamicQuantizeLinear":
            self.scales |= dict.fromkeys(node.outputs[1:], source)
            return source
        if op in ("Cast", "CastLike"):
            is_rescaled = _is_float(new) and (_is_float(old) or source.made_by("MatMul", "Conv"))
            is_index = old and new and {old.dtype, new.dtype} <= {"int32", "int64"}
            is_same = is_rescaled or is_index or (old and new and old.dtype == new.dtype)
            return source if is_same else None
        if op in ("Reshape", "Expand"):
            is_same = old and new and old.shape is not None and old.shape == new.shape
            return source if is_same and not any(each.is_data for each in inputs[1:]) else None
        is_inference = op == "Dropout" and not any(node.outputs[1:]) and len(node.inputs) < 3
        moves_channels = node.op.startswith("Reorder") and node.attribute("channels_last")
        is_plain = not any(each.is_data for each in inputs[1:]) and not moves_channels
        return source if (op in _CARRIERS or is_inference) and is_plain else None

    def _passed_on(self, node: Node) -> list[Value]:
        """Return the results of an If whose condition is known, and whose branch does nothing."""
        known = self.graph.constants.get("".join(node.inputs[:1])) if node.op == "If" else None
        branch = dict(node.graphs).get("then_branch" if known and known[0] else "else_branch")
        if not (known and branch) or any(each.op != "Identity" for each in branch.nodes):
            return []
        renamed = {"".join(each.outputs): "".join(each.inputs) for each in branch.nodes}
        names = [renamed.get(name, name) for name in branch.outputs]
        return list(map(self.value, names)) if set(names) <= set(node.captures) else []

    def add(self, index: int, fusions: Mapping[str, Fusion]) -> None:
        """Add the steps of one node; none if it only passes a value on."""
        self.index, node = index, self.flow.nodes[index]
        op = "" if node.inner else table.plain_name(node)
        precision = narrowed_to(self.graph, node)
        if precision and is_sign(self.graph, node):
            op = "BipolarQuant"
        if (carried := self._carried(node, op)) and carried.is_data:
            self.carry(node, carried)
            if table.category(node) == "quantization" and op != "DequantizeLinear":
                carried.stored_as = self._stored_as(node.outputs[0], True)
        elif node.graphs and (passed := self._passed_on(node)) and passed[-1].is_data:
            passed[-1].carriers += (index,)
            self.net.values |= {name: value for name, value in zip(node.outputs, passed) if name}
        elif op and (fusion := fusions.get(node.acts_as)) and any(node.outputs[:1]):
            fusion(self, node)
        else:
            self.keep(node, op)
        if node.outputs and precision:
            made = self.value(node.outputs[0])
            if made is not carried or all(
                has_one_reader(self.flow, name) for name in (made.name, node.inputs[0])
            ):
                made.narrowed_to = precision

    def carry(self, node: Node, value: Value) -> None:
        """Let the current node's outputs be other names of a value."""
        value.carriers += (self.index,)
        self.net.values |= dict.fromkeys(filter(None, node.outputs), value)

    def keep(self, node: Node, op: str) -> None:
        """Add the current node as one step."""
        if outputs := [self.value(name) for name in node.outputs if name]:
            inputs = self._plain_inputs(node) + self._tied(node)
            self.step(op, *inputs, node=node, into=outputs)

    def _plain_inputs(self, node: Node) -> list[Value]:
        """Return the operands of the plain operator that a node is a form of."""
        if table.operator_of(node).operands is None:
            return list(map(self.value, node.inputs))
        return [self._dequantised(node, name) for name in table.in_plain_order(node, node.inputs)]

    def _tied(self, node: Node) -> list[Value]:
        """Return the other values that tie a node to their makers.

        Those are its captures, and scales that are worked out from the data.
        """
        found = [self._dequantised(node, name) for name in node.captures]
        if table.operator_of(node).operands is not None:
            known = *table.in_plain_order(node, node.inputs), *node.captures
            others = (
                n for n in dict.fromkeys(node.inputs) if n not in known and n not in self.scales
            )
            found += (value for value in map(self.value, others) if value.is_data)
        return found

    def _dequantised(self, node: Node, name: str) -> Value:
        """A quantised sum or product has each operand's scale and zero point after it."""
        value, entry = self.value(name), table.operator_of(node)
        if value.scalar is None or entry.operands is None or entry.category != "arithmetic":
            return value
        start = node.inputs.index(name) + 1
        scale, zero = (
            self.value(each).scalar for each in (*node.inputs, "", "")[start : start + 2]
        )
        numbers = None if scale is None else [(value.scalar - (zero or 0)) * scale]
        return dataclasses.replace(value, numbers=numbers)

    def step(
        self, op: str, *inputs: Value, node: Node | None = None, into: Sequence[Value] = ()
    ) -> Value:
        """Add a step of the current node, and return its first output."""
        own = self.flow.nodes[self.index]
        outputs = tuple(into) or (Value("", self.graph.types.get(own.outputs[0])),)
        position = len(self.net.steps)
        node = node or Node(op, (), (), opset=23)
        step = Step(op, inputs, outputs, node, (self.index,), position, position)
        self.net.add(step)
        is_learned = True in [value.is_learned for value in inputs]
        is_learned = is_learned or table.category(node) in _LEARNING
        if op == "Gather":
            is_learned |= not step.input(0).is_data and _is_float(outputs[0].type)
            is_learned |= step.input(0).stored_as.startswith(("int8", "uint8", "4-bit"))
        for value in outputs:
            value.is_learned = is_learned
        return outputs[0]

    def norm(self, op: str, node: Node, *operands: Value) -> Value:
        """Add the norm that is part of a fused node."""
        epsilon = node.attribute("epsilon", table.operator_of(node).defaults.get("epsilon"))
        plain = Node(op, (), (), attributes=(Attribute("epsilon", epsilon),), opset=23)
        return self.step(op, *operands, node=plain)

    def operands(self, node: Node, count: int) -> list[Value]:
        return [self.value(name) for name in (*node.inputs, *[""] * count)[:count]]

    def plus(self, value: Value, *others: Value) -> Value:
        for other in others:
            value = value if other is NOTHING else self.step("Add", value, other)
        return value

    def activated(self, value: Value, op: object, settings: object = ()) -> Value:
        if not isinstance(op, str) or not op:
            return value
        if op == "FastGelu":
            op, settings = "Gelu", ("tanh",)
        names = _ACTIVATION_SETTINGS.get(op, ("alpha", "beta"))
        given = zip(names, settings if isinstance(settings, tuple) else ())
        node = Node(op, (), (), attributes=tuple(Attribute(*pair) for pair in given), opset=23)
        return self.step(op, value, node=node)

    def gives(self, node: Node, position: int, value: Value) -> None:
        if name := "".join(node.outputs[position : position + 1]):
            value.name, value.type = name, self.graph.types.get(name)
            value.stored_as = self._stored_as(name, True)
            self.net.values[name] = value


def lower(flow: Flow, roles: Roles, fusions: Mapping[str, Fusion]) -> Net:
    """Return the data nodes of a graph as plain steps. `fusions` are by operator name."""
    lowering = Lowering(flow, by_values(flow, roles))
    lowering.net.typed_constants = roles.data - lowering.roles.data
    if not (flow.cyclic or flow.redefined):  # an invalid graph computes nothing with a name
        for index in flow.order:
            if index in lowering.roles.data:
                lowering.add(index, fusions)
        for name in flow.graph.outputs:
            if name:
                lowering.value(name).is_output = True
    return lowering.net
