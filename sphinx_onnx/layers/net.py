"""A graph as plain steps, which recognisers match and then replace by layers."""

from __future__ import annotations

import enum
import math
import operator
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sphinx_onnx.analysis.flow import Flow
from sphinx_onnx.layers.axes import Layout
from sphinx_onnx.model.graph import Node, Shape, Type
from sphinx_onnx.model.knowledge import Knowledge
from sphinx_onnx.model.walks import T
from sphinx_onnx.operators.call import Call, inferred_fact
from sphinx_onnx.operators.table import operator_of
from sphinx_onnx.wording.phrases import Phrase, phrase

_FEW_READERS = 8
_NO_ROLES: Mapping[Step, str] = {}


class Trait(enum.Flag):
    """What folding, labels and diffs know of a kind. They ask for these, never for its name."""

    NONE = 0
    PRODUCT = enum.auto()  # one product with weights, and a bias; a batch norm can fold into it
    SPATIAL = enum.auto()  # has weights for feature maps, so a row of them makes a stage
    CONVOLUTION = PRODUCT | SPATIAL  # has the facts of `conv`
    FEED_FORWARD = enum.auto()  # may follow attention in a transformer layer
    ATTENTION = enum.auto()
    LOOKUP = enum.auto()  # takes rows from a table; has the facts of `embedding`
    POOL = enum.auto()  # has the facts of `pool`
    RESIZE = enum.auto()
    POSITIONAL = enum.auto()  # its table has a row for each position
    NORM = enum.auto()
    ACTIVATION = enum.auto()
    SIDE_INPUT = enum.auto()  # serves attention, so its shape is not that of the data
    MASK = enum.auto()  # is made of all its inputs alike; a fusion may drop or add it
    WRAPPER = enum.auto()  # only names the layers in it, which another file may have bare
    SPANNING = enum.auto()  # leaves its steps in sight
    MIXING = enum.auto()  # counts as a layer with weights, but has only those of the layers in it
    UNOPENED = enum.auto()  # says enough for a figure, however few boxes that has
    STEPWISE = enum.auto()  # carries a state along a sequence; has the fact `steps`
    MINOR = enum.auto()  # may close with the operators around it
    OPAQUE = enum.auto()  # equal facts and weights do not show that two compute the same
    NAMED_BY_TITLE = enum.auto()  # a sentence calls it by its title instead of its noun


@dataclass(frozen=True, eq=False)
class Kind:
    """An entry of the catalogue: how a kind of layer is found, named and treated."""

    name: str
    find: Callable[[Net], None]
    title: Callable[[Layer], Phrase]
    details: Callable[[Layer], list[Phrase]] = lambda layer: []
    noun: str = ""  # for counting them: "3 convolutions"
    hue: str = "linear"
    has_weights: bool = False
    traits: Trait = Trait.NONE
    gist: Callable[[Layer], Phrase] = lambda layer: phrase()  # follows its title in a closed block
    short_title: Callable[[Layer], Phrase] = lambda layer: phrase()  # with no width and no stride
    # The facts that may differ between the rounds of a repeat. Any other keeps them apart.
    sizes: Collection[str] = ()
    settings: Mapping[str, str] = field(default_factory=dict)  # each with its plural


@dataclass(eq=False, slots=True)
class Layer:
    kind: Kind
    facts: dict[str, Any]  # JSON; None is unknown. Equal layers share it, so it never changes
    nodes: tuple[int, ...]
    parts: Sequence[Step] = ()
    precision: str = ""
    masks: Sequence[Value] = ()  # of attention
    shortcut: Sequence[Step] = ()  # of a residual, among its parts
    biases: Sequence[Value] = ()  # of attention: what it adds to its scores for their positions
    pattern: str = ""  # of attention: tells apart masks that the facts do not describe
    apart: Sequence[str] = ()  # what else keeps equal layers out of one repeat: a shared table, say
    is_mask_read: bool = True  # of attention: so a null `causal` or `window` means that it has none
    sources: Sequence[Value] = ()  # of attention: what its queries, keys and values are made of
    is_opaque: bool = False  # as if its kind had that trait
    leading: Sequence[Step] = ()  # parts whose roles give them an order, as queries before keys
    roles: Mapping[Step, str] = field(default_factory=lambda: _NO_ROLES)  # of its projections

    @property
    def type(self) -> str:
        return self.facts.get("type") or ""

    def has(self, trait: Trait) -> bool:
        wanted = trait._value_  # `in` is several times slower
        return self.kind.traits._value_ & wanted == wanted

    def nested(self) -> Iterator[Layer]:
        """Yield itself and the layers in it."""
        yield self
        for part in self.parts:
            if part.layer:
                yield from part.layer.nested()

    def in_order(self) -> list[Layer]:
        """List itself and the layers in it, so that those of two equal layers correspond."""
        parts = dict.fromkeys((*self.leading, *self.parts))
        return [self, *(x for part in parts if part.layer for x in part.layer.in_order())]


@dataclass(eq=False, slots=True)
class Value:
    """A tensor, through all that only changes how it is stored."""

    name: str
    type: Type | None
    is_data: bool = True  # not a weight, a constant or a size
    is_fixed: bool = False  # the same in every run
    numbers: Sequence[Any] | None = None
    stored_as: str = ""  # its narrowest type
    narrowed_to: str = ""  # the type that it is rounded to for all its readers, as a float
    maker: Step | None = None
    readers: tuple[Step, ...] | dict[Step, None] = ()  # a dict only for many, as it is larger
    carriers: tuple[int, ...] = ()  # the nodes that cast or quantise it
    is_output: bool = False
    is_learned: bool = False  # weights have had a part in it
    layout: Layout | None = None

    def add_reader(self, step: Step) -> None:
        if isinstance(self.readers, dict):
            self.readers[step] = None
        elif step not in self.readers:
            readers = (*self.readers, step)
            self.readers = readers if len(readers) <= _FEW_READERS else dict.fromkeys(readers)

    def drop_reader(self, step: Step) -> None:
        if isinstance(self.readers, dict):
            self.readers.pop(step, None)
        elif step in self.readers:
            at = self.readers.index(step)
            self.readers = self.readers[:at] + self.readers[at + 1 :]

    @property
    def shape(self) -> Shape | None:
        return self.type.shape if self.type else None

    def size(self, axis: int) -> int | None:
        """Return one size, if it is a number."""
        shape = self.shape or ()
        size = shape[axis] if -len(shape) <= axis < len(shape) else None
        return size if isinstance(size, int) else None

    @property
    def scalar(self) -> float | None:
        if self.is_data or self.numbers is None or len(self.numbers) != 1:
            return None
        number = self.numbers[0]
        return float(number) if isinstance(number, int | float) else None

    @property
    def is_weight(self) -> bool:
        """A weight may be cut from a larger one by sizes that the graph works out."""
        shape = self.shape
        return not self.is_data and shape is not None and all(type(size) is int for size in shape)

    @property
    def only_reader(self) -> Step | None:
        return next(iter(self.readers)) if len(self.readers) == 1 and not self.is_output else None

    def made_by(self, *ops: str) -> Step | None:
        return self.maker if self.maker and self.maker.op in ops else None


NOTHING = Value("", None, is_data=False, is_fixed=True)


@dataclass(eq=False, slots=True)
class Step:
    """A standard operator, or a layer; then `op` is its kind, in lower case."""

    op: str
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    node: Node
    nodes: tuple[int, ...]
    first: int  # the positions of its first and last plain step
    last: int
    layer: Layer | None = None
    data: tuple[Value, ...] = field(init=False)  # those of its inputs that are

    def __post_init__(self) -> None:
        self.data = self.inputs
        for value in self.inputs:
            if not value.is_data:
                self.data = tuple([value for value in self.inputs if value.is_data])
                break

    def input(self, slot: int) -> Value:
        return self.inputs[slot] if slot < len(self.inputs) else NOTHING

    @property
    def output(self) -> Value:
        return self.outputs[0]

    def other(self, value: Value) -> Value:
        """Return the operand of a binary step that is not `value`."""
        return self.input(1) if self.input(0) is value else self.input(0)

    def setting(self, name: str, default: Any = None) -> Any:
        """Return an attribute, or else the default of the runtime's operator, or else `default`."""
        return self.node.attribute(name, operator_of(self.node).defaults.get(name, default))

    def number(self, name: str, default: float | None = None) -> float | None:
        """Return such a setting if it is a number, to the digits that float32 keeps."""
        found = self.setting(name, default)
        return rounded(found) if isinstance(found, int | float) else None

    def wholes(self, name: str) -> list[int] | None:
        found = self.node.attribute(name)
        is_list = isinstance(found, tuple) and all(type(each) is int for each in found)
        return list(found) if is_list else None

    def call(self) -> Call:
        """Return the step as its operator's rules see it."""
        known = Knowledge()
        facts = [
            None if value is NOTHING else inferred_fact(value.type, value.numbers, known)
            for value in self.inputs
        ]
        return Call(self.node, facts, known)

    def has(self, trait: Trait, *types: str) -> bool:
        """Tell whether it is a layer with this trait and, if any are given, one of these types."""
        layer = self.layer
        return layer is not None and layer.has(trait) and (not types or layer.type in types)


by_end = operator.attrgetter("last")  # the order in which steps run


def rounded(number: float | None, digits: int = 6) -> float | None:
    return float(f"{number:.{digits}g}") if number is not None and math.isfinite(number) else None


class Net:
    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.steps: dict[Step, None] = {}  # those that are in no layer, layers included
        self.ops: set[str] = set()  # of all steps that it has ever had
        self.values: dict[str, Value] = {}  # by each of their names
        self.spanning: list[Layer] = []  # layers that leave their steps in sight: residuals
        self.typed_constants: set[int] = set()  # nodes that take no more of data than its type
        self.bodies: dict[Step, Net] = {}  # of its small loops
        # If it is a loop's body: each state with its next value, and what its inputs are outside.
        self.carried: dict[Value, Value] = {}
        self.handed: dict[Value, Value] = {}
        self._facts: dict[str, dict[str, Any]] = {}

    def add(self, step: Step) -> None:
        """Take in a step, as the maker of its outputs and a reader of its data."""
        self.steps[step] = None
        self.ops.add(step.op)
        for value in step.data:
            value.add_reader(step)
        for value in step.outputs:
            value.maker = step

    def each(self, *ops: str) -> Iterator[Step]:
        """Yield the steps of these operators in order, unless a layer has taken them meanwhile."""
        wanted = self.ops.intersection(ops)
        found = [step for step in self.steps if step.op in wanted] if wanted else []
        found.sort(key=by_end)
        return (step for step in found if step in self.steps)

    def dissolve(self, whole: Step) -> Sequence[Step]:
        """Put a layer's steps back in its place, and return them."""
        assert whole.layer
        del self.steps[whole]
        for value in whole.inputs:
            value.drop_reader(whole)
        for step in whole.layer.parts:
            self.add(step)
        return whole.layer.parts

    def replace(
        self,
        steps: Iterable[Step],
        kind: Kind,
        result: Value,
        facts: dict[str, Any],
        **more: Any,
    ) -> Step:
        """Make one step of several. `result` is its first output."""
        inside = set(steps)
        parts = tuple(sorted(inside, key=by_end))
        inputs: dict[Value, None] = {}
        outputs = {result: None}
        nodes: set[int] = set()
        for step in parts:
            nodes.update(step.nodes)
            for value in step.data:
                if value.maker not in inside:
                    inputs[value] = None
            for value in step.outputs:
                if value.is_output or not inside.issuperset(value.readers):
                    outputs[value] = None
                elif value is not result:
                    nodes.update(value.carriers)
        first, last = parts[0], parts[-1]
        facts = self._facts.setdefault(repr(facts), facts)
        layer = Layer(kind, facts, _reusing(sorted(nodes), first.nodes), parts, **more)
        whole = Step(
            kind.name,
            _reusing(inputs, first.data),
            _reusing(outputs, last.outputs),
            first.node,
            layer.nodes,
            min([step.first for step in parts]),
            last.last,
            layer,
        )
        for step in parts:
            del self.steps[step]
            for value in step.data:
                if value in inputs or value in outputs:
                    value.drop_reader(step)
        self.add(whole)
        return whole


def _reusing(items: Iterable[T], known: tuple[T, ...]) -> tuple[T, ...]:
    """Return the items as a tuple: as the `known` one if that is equal, to save memory."""
    found = tuple(items)
    return known if found == known else found
