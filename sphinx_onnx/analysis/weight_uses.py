"""What each value ends up as: a weight, a start state, or a setting such as a scale.

A constant is judged by the inputs that it reaches, through whatever only prepares it.
"""

import collections
import enum
import functools
from collections.abc import Iterable, Sequence, Set
from fractions import Fraction
from typing import NamedTuple

from sphinx_onnx.analysis.fillers import is_filler
from sphinx_onnx.model import sizes
from sphinx_onnx.model.graph import Graph, Node, Shape, Type
from sphinx_onnx.model.knowledge import Unknown
from sphinx_onnx.operators import table
from sphinx_onnx.operators.macs import call_in

_LEARNING = ("linear", "attention", "embedding", "normalization")
_GATING = ("Mul", "Sub", "Add")
_FEWEST_STEPS = 3  # of a recurrence
_CODE_TYPES = {f"{kind}{bits}" for kind in ("int", "uint") for bits in (2, 4, 8, 16)}


class Role(enum.IntEnum):
    """What a constant serves as. Of several roles, the highest holds."""

    SETTING = 0
    STATE = 1  # taken to be zeros, unless its values show that it was learned
    OPERAND = 2  # where data usually is: a weight, unless its values show a state of zeros
    WEIGHT = 3


class Use(NamedTuple):
    """How a value is used, which decides whether a constant counts as parameters."""

    role: Role = Role.SETTING
    learns_one_number: bool = False  # one element is a weight, not a scalar in all but rank
    takes_integers: bool = False  # int32 is a weight, not an index
    is_statistic: bool = False
    is_of_layer: bool = False  # a product, a norm or a lookup applies it, not mere arithmetic
    packing: Fraction | int = 1  # parameters for each element
    is_on_all_heads: bool = False  # the same table is added to the scores of each head


_NO_TYPE = Type()
_NO_USE, _WEIGHT = Use(), Use(Role.WEIGHT)


def _merged(first: Use, second: Use) -> Use:
    """Return the use of a value that is used in both ways."""
    if first.role is Role.SETTING or second.role is Role.SETTING:
        return max(first, second)
    return Use(*map(max, first, second))  # type: ignore[arg-type]


class Uses:
    """The use of each value in a graph (`of_value`), and of each node's reads (`of_reads`).

    `fixed` names the constants that the graph is handed, and `results` are its outputs' uses.
    `data` names inputs that hold no constant. Nodes that read only such values, or what is made of
    them, pass no use back to a constant, and are left out.
    """

    def __init__(
        self,
        graph: Graph,
        fixed: Iterable[str],
        results: Sequence[Use] = (),
        data: Iterable[str] = (),
    ) -> None:
        self.graph = graph
        self._fixed = {*fixed, *graph.weights}
        self._constants: dict[str, Node] = {}
        self._dynamic_scales: set[str] = set()
        self._products: set[str] = set()
        self._scores: set[str] = set()  # what a softmax reads
        self._unscaled = {name for name in self._fixed if self._type(name).dtype in _CODE_TYPES}
        self._data = {*data} - self._fixed | {""}
        judged = []
        for index in graph.running_order():
            node = graph.nodes[index]
            self._follow(node)
            if not self._reads_only_data(node):
                judged.append(index)
        self.results = [*results, *[_WEIGHT] * (len(graph.outputs) - len(results))]
        self.of_value: dict[str, Use] = {}
        self.of_reads: dict[int, list[Use]] = {}
        self.inner: dict[tuple[int, str], Uses] = {}
        self._applied_to_data: set[str] = set()
        # How many factors a value has yet to meet, along sums and products of its own shape.
        self._gates_ahead: collections.Counter[str] = collections.Counter()
        self._add_uses(graph.outputs, self.results)
        for index in reversed(judged):
            node = graph.nodes[index]
            uses = self._enter(index, node) if node.inner else self._input_uses(node)
            self.of_reads[index] = uses
            self._add_uses(node.reads, uses)

    def _reads_only_data(self, node: Node) -> bool:
        """Tell whether no constant reaches a node's inputs, and note the same of its results."""
        if node.inner or self._data.isdisjoint(filter(None, node.inputs)):
            return False
        if table.operator_of(node).value_inputs is not None:
            return False
        is_pure = self._data.issuperset(node.inputs)
        if is_pure or not (table.only_moves(node) or table.plain_name(node) in _GATING):
            self._data.update(node.outputs)
        return is_pure

    def _add_uses(self, names: Iterable[str], uses: Iterable[Use]) -> None:
        for name, use in zip(names, uses):
            if name not in self._data:
                self.of_value[name] = _merged(self._use(name), use)

    def _use(self, name: str) -> Use:
        return self.of_value.get(name, _NO_USE)

    def _type(self, name: str) -> Type:
        return self.graph.types.get(name, _NO_TYPE)

    def _shape_made(self, node: Node) -> Shape | None:
        return self._type("".join(node.outputs[:1])).shape

    def _prepares_constant(self, node: Node) -> bool:
        """Tell whether a node only makes constants from constants or shapes, and is no layer."""
        if not self._fixed.issuperset(filter(None, table.values_read(node))):
            return False
        return table.category(node) not in (*_LEARNING, "control", "other")

    def _follow(self, node: Node) -> None:
        """Note which of a node's results are constants, products, and integers without a scale."""
        plain, made = table.plain_name(node), node.outputs[:1]
        if self._prepares_constant(node):
            self._fixed.update(node.outputs)
            self._constants.update(dict.fromkeys(made, node))
        scales_product = plain in ("Cast", "Mul") and not self._products.isdisjoint(node.inputs[:1])
        if scales_product or table.category(node) == "linear":
            self._products.update(made)
        if plain == "Softmax":
            self._scores.update(node.inputs)
        if plain == "DynamicQuantizeLinear":
            self._dynamic_scales.update(node.outputs[1:2])
        elif made and self._lacks_scale(node):
            self._unscaled.update(made)

    def _lacks_scale(self, node: Node) -> bool:
        """Tell whether a node gives a weight's integer codes, or sums of products with them."""
        dtype = self._type(node.outputs[0]).dtype
        if table.category(node) == "linear":
            return dtype == "int32"
        if node.outputs[0] in self._fixed and dtype in _CODE_TYPES:
            return True
        if self._unscaled.isdisjoint(node.inputs):
            return False
        plain = table.plain_name(node)
        if table.category(node) == "layout" or plain in ("Sub", "Unpack"):
            return not self._unscaled.isdisjoint(node.inputs[:1])
        is_partly_scaled = plain == "Mul" and not self._dynamic_scales.isdisjoint(node.inputs)
        return is_partly_scaled or (plain == "Add" and dtype == "int32")

    def _is_scale(self, node: Node, slot: int) -> bool:
        """Tell whether an input is a scale or a zero point, where dequantising is spelt out."""
        plain = table.plain_name(node)
        if plain in ("Sub", "Div"):
            return slot == 1 and node.inputs[0] in self._unscaled
        if plain != "Mul" or node.inputs[slot] in self._unscaled:
            return False
        return any(n in self._unscaled or n in self._dynamic_scales for n in node.inputs)

    def _input_uses(self, node: Node) -> list[Use]:
        """Return the use of each of a node's inputs, without looking into its subgraphs."""
        entry = table.operator_of(node)
        passes_on = table.only_moves(node) or self._prepares_constant(node)
        uses, read = [], len(table.values_read(node))
        for slot in range(len(node.inputs)):
            may_be_weight = slot < read and entry.takes_weights(slot)
            if slot in entry.states:
                use = Use(Role.STATE)
            elif is_filler(self.graph, node, slot, self._constants.get):
                use = _NO_USE
            elif may_be_weight and not self._is_scale(node, slot):
                use = self._passed_on(node, slot) if passes_on else self._applied(node, slot)
            else:
                use = _NO_USE
            if slot in entry.unpacked:
                use = use._replace(packing=use.packing * self._packing(node, slot))
            uses.append(use)
        return uses

    def _passed_on(self, node: Node, slot: int) -> Use:
        """Return the use of an input that a node only moves, converts or prepares."""
        use = functools.reduce(_merged, map(self._use, node.outputs), _NO_USE)
        plain, is_moved = table.plain_name(node), table.only_moves(node)
        if use.role is Role.SETTING:
            return use
        meets_data = self._fixed.isdisjoint(node.outputs)
        is_lookup = plain == "Gather" and meets_data
        least = Role.WEIGHT if is_lookup else Role.OPERAND if meets_data else Role.STATE
        is_one = is_moved and all(size == 1 for size in self._shape_made(node) or ())
        keeps_type = is_moved and (plain == "Concat" if slot else plain not in ("Cast", "CastLike"))
        return use._replace(
            role=max(least, use.role),
            is_of_layer=use.is_of_layer or is_lookup,
            learns_one_number=use.learns_one_number and is_one,
            takes_integers=plain == "DequantizeLinear" or (use.takes_integers and keeps_type),
        )

    def _applied(self, node: Node, slot: int) -> Use:
        """Return the use of an input that a node computes with."""
        plain, category = table.plain_name(node), table.category(node)
        is_bias = plain == "Add" and not self._products.isdisjoint(node.inputs)
        shape = self._shape_made(node) or ()
        return Use(
            self._role(node, slot),
            category in _LEARNING or plain == "PRelu" or (is_bias and 1 in shape[-1:] + shape[1:2]),
            category == "linear" or is_bias,
            slot in table.operator_of(node).statistics,
            category in _LEARNING,
            is_on_all_heads=plain == "Add" and self._is_on_all_heads(node, slot),
        )

    def _is_on_all_heads(self, node: Node, slot: int) -> bool:
        """Tell whether a term of a sum is broadcast over the heads of attention's scores."""
        scores, own = self._shape_made(node) or (), self._type(node.inputs[slot]).shape or ()
        has_heads = len(scores) == 4 and scores[1] != 1 and node.outputs[0] in self._scores
        return has_heads and own[-3:-2] in ((), (1,))

    def _role(self, node: Node, slot: int) -> Role:
        """Return the role of an input that a node computes with.

        Readers must have been seen first, so that the start of an unrolled recurrence is a state.
        """
        name, shape = node.inputs[slot], self._shape_made(node) or ()
        if table.category(node) == "linear":
            weight = "".join(node.inputs[1:2])
            if slot or weight not in self._fixed:
                return Role.WEIGHT
            if name not in self._fixed:
                self._applied_to_data.add(weight)
                return Role.OPERAND
            return Role.STATE if weight in self._applied_to_data else Role.OPERAND
        plain = table.plain_name(node)
        if plain not in _GATING or len(shape) < 2 or self._type(name).shape != shape:
            return Role.WEIGHT
        gates = self._gates_ahead[node.outputs[0]] + (plain == "Mul")
        self._gates_ahead[name] = max(self._gates_ahead[name], gates)
        if plain == "Add":
            return Role.WEIGHT
        return Role.STATE if name in self._fixed and gates >= _FEWEST_STEPS else Role.OPERAND

    def _packing(self, node: Node, slot: int) -> Fraction | int:
        """Return the number of parameters in each element of a packed input; 1 if unknown."""
        call = call_in(self.graph, node)
        try:
            count = table.operator_of(node).unpacked[slot](call)
            ratio = sizes.exact_quotient(count, sizes.product(call.shape(slot)))
        except Unknown:
            return 1
        return ratio if isinstance(ratio, int | Fraction) and ratio >= 0 else 1

    def _enter(self, index: int, node: Node) -> list[Use]:
        """Return the uses of a node's reads, from those inside its subgraphs or its function."""
        results = list(map(self._use, node.outputs))
        inputs = self._input_uses(node)
        captured = [_NO_USE] * len(node.captures)
        for name, graph in node.inner:
            fixed = self._fixed.intersection(node.captures)
            if graph is node.body:
                handed = (f for f, given in zip(graph.inputs, node.inputs) if given in self._fixed)
                inner = Uses(graph, handed, results)
                inputs = [inner._use(formal) for formal in graph.inputs[: len(inputs)]]
                inputs += [_NO_USE] * (len(node.inputs) - len(inputs))
            elif table.plain_name(node) in ("Loop", "Scan"):
                inner, inputs = _through_rounds(node, graph, fixed, results)
            else:
                inner = Uses(graph, fixed, results if table.plain_name(node) == "If" else ())
            if graph is not node.body:
                captured = list(map(_merged, captured, map(inner._use, node.captures)))
            self.inner[index, name] = inner
        return inputs + captured


def _through_rounds(
    node: Node, body: Graph, fixed: Set[str], results: Sequence[Use]
) -> tuple[Uses, list[Use]]:
    """Return the uses in the body of a Loop or a Scan, and those of the node's inputs.

    What a round hands on unchanged is used as in the body. What it changes is a state.
    """
    is_loop = node.op == "Loop"
    scanned = 0 if is_loop else node.attribute("num_scan_inputs")
    formals = body.inputs[2 * is_loop :]
    carried = formals[: len(formals) - scanned] if isinstance(scanned, int) else ()
    copies = {n.inputs + n.outputs for n in body.nodes if table.plain_name(n) == "Identity"}
    passed = zip(carried, body.outputs[is_loop:])
    changed = {old for old, new in passed if old != new and (old, new) not in copies}
    returned = [_WEIGHT if old in changed else use for old, use in zip(carried, results)]
    uses = Uses(body, fixed, [*[_NO_USE] * is_loop, *returned, *results[len(returned) :]])
    given = [Use(Role.STATE) if f in changed else uses._use(f) for f in formals]
    return uses, [*[_NO_USE] * (len(node.inputs) - len(given)), *given][: len(node.inputs)]
